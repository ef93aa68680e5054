"""The agent's configuration file and options. None of this needs privileges."""

import re

import pytest

from harness import ROOT

GOOD = """\
version = 1
[agent]
interval = 30s
cpu_budget = 0.5%
route = /users/{name}
[labels]
region = Zürich
[services]
shop = script /srv/my shop/*
[folder]
max_size = 1.5GB
[parca]
url = http://127.0.0.1:7070/#fragment
"""
RECEIVER = "version = 1\n[parca]\nurl = http://127.0.0.1:1\n"


@pytest.fixture
def path(workdir):
    return workdir / "agent.conf"


@pytest.fixture
def check(offline, path):
    def run(text, *flags):
        path.write_bytes(text.encode())
        return offline.run("agent", "--check", "--config", path, *flags).stdout

    return run


def test_defaults(offline):
    settings = offline.run("agent", "--check").stdout
    assert re.findall(r"\[(\w+)\]", settings) == ["agent", "folder"]
    for line in ("interval = 15s", "rate = 19", "cpu_budget = 1%", "path = /var/lib/phpperf"):
        assert line in settings.splitlines()
    assert "metrics" not in settings


def test_values_and_overrides(check):
    settings = check(GOOD, "--interval", "1m", "--label", "tier=a=b")
    expected = {"interval = 60s", "cpu_budget = 0.5%", "max_size = 1536MB", "tier = a=b"}
    expected |= {"region = Zürich", "shop = script /srv/my shop/*", "route = /users/{name}"}
    assert expected | {"url = http://127.0.0.1:7070/#fragment"} <= set(settings.splitlines())
    assert check(settings) == settings
    assert "[folder]" not in check(RECEIVER) and "[folder]" in check(RECEIVER + "[folder]")


def test_an_error_names_the_file_and_line(offline, path):
    path.write_text(RECEIVER + "timeout = soon\n")
    assert f"{path}:4: timeout must be" in offline.error("agent", "--check", "--config", path)


def test_bad_options(offline, path):
    path.touch()
    for flags, message in [
        (["--interval", "soon"], "such as 15s"),
        (["--label", "region"], "no value"),
        (["--parca", "http://127.0.0.1:1", "--parca", "http://127.0.0.1:2"], "give it once"),
        (["--all", "-p", 1], "only one target"),
        (["--config", "missing.conf"], "cannot read 'missing.conf'"),
        (["--config", "/dev/zero"], "not a configuration"),
        (["--dir", path], "Not a directory"),
    ]:
        assert message in offline.error("agent", *flags)


def test_the_example_holds_with_and_without_its_comments(check):
    example = (ROOT / "packaging" / "agent.conf").read_text()
    assert check(example) == check("version = 1")
    settings = check(re.sub(r"^# (\[\w+\]$|[a-z_]+ = )", r"\1", example, flags=re.M))
    assert "[pyroscope]" in settings and "billing = script" in settings
    assert set(check(example).splitlines()) <= set(settings.splitlines())
