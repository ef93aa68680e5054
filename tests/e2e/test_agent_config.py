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


@pytest.mark.sanitized
def test_the_same_file_as_people_type_it(check):
    for variant in [
        "\ufeff" + GOOD.replace("\n", "\r\n"),
        GOOD.replace("\n", "\r").rstrip(),
        GOOD.replace("\n", " \t\n\n    "),
        GOOD.replace("\n", "  # why\n; " + "long " * 2000 + "\n"),
        GOOD.replace(" = ", "="),
        GOOD.replace(" = ", "\u00a0:\t"),
        re.sub(r" = (.*)", r' = "\1"', GOOD),
        GOOD.replace("[agent]", "[ Agent ]").replace("interval", "INTERVAL"),
        GOOD.replace("30s", "0.5 m").replace("1.5GB", "1536 MiB").replace("0.5%", ".50 %"),
    ]:
        assert check(variant) == check(GOOD), variant


@pytest.mark.sanitized
def test_errors_name_the_line(offline, path):
    start = "version = 1\n[agent]\n"
    for text, line, message in [
        ("", 1, "must start with the line 'version = 1'"),
        ("# hello\n[agent]\n", 2, "must start with the line"),
        ("version = 2\n", 1, "reads version 1 of the file, not 2"),
        ("version = 1\nrate = 5\n", 2, "after a heading"),
        (start + "\n[agnet]\n", 4, "[agent]"),
        (start + "rate\nrate = x\n", 3, "expected 'name = value'"),
        (start + "rtae = 5\n", 3, "no setting 'rtae'; it has interval, rate"),
        (start + "rate = 5\nRate = 6\n", 4, "set on line 3 too"),
        (start + "rate = 0\n", 3, "from 1 to 10000, not '0'"),
        (start + "rate =\n", 3, "no value"),
        (start + "interval = 1,5s\n", 3, "such as 15s"),
        (start + "cpu_budget = 0.5\n", 3, "percent sign"),
        (start + "mode = offcpu\n", 3, "cpu, or wall"),
        (start + "metrics = 9464\n", 3, "127.0.0.1:9464"),
        (start + 'host = "a\n', 3, "quotes"),
        (start + "host = \x1b[2J\n", 3, "control characters"),
        (start + f"host = {'x' * 5000}\n", 3, "bytes long"),
        (start + "[labels]\nmy-label = 1\n", 4, "letters, digits and _"),
        (start + "[labels]\nendpoint = 1\n", 4, "sets the label 'endpoint' itself"),
        (start + "[labels]\n" + "".join(f"l{n} = 1\n" for n in range(17)), 20, "more than 16"),
        (start + "[services]\nshop = /srv/shop\n", 4, "shop = pool shop-*"),
        (start + "[otlp]\n", 3, "no url"),
        (start + "[otlp]\nurl = collector:4318\n", 4, "http://HOST:PORT"),
        (start + "[otlp]\nurl = http://127.0.0.1:99999\n", 4, "host and port"),
        (start + "[otlp]\nurl = http://me:hunter2@127.0.0.1\n", 4, "password_file"),
        (RECEIVER + "password = hunter2\n", 4, "password_file"),
        (RECEIVER + "token_file = hunter2\n", 4, "No such file"),
        (RECEIVER + "token_env = hunter2\n", 4, "not set"),
        (RECEIVER + f"token_file = {path}\n", 4, "not one line"),
        (RECEIVER + "token_file = a\ntoken_env = B\n", 5, "keep one"),
        (RECEIVER + "password_env = PATH\n", 4, "needs a user"),
        (RECEIVER + "user = me\n", 4, "needs password_file"),
        (RECEIVER + f"ca_file = {path}\n", 4, "no certificate"),
        (GOOD.encode("utf-16").decode("latin-1"), 1, "save the file as UTF-8"),
    ]:
        path.write_text(text, "latin-1")
        error = offline.error("agent", "--check", "--config", path)
        assert f"{path}:{line}: " in error and message in error, (text, error)
        assert "hunter2" not in error and "\x1b" not in error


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
