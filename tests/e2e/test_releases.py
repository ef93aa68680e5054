"""What a release wrote still reads whole, and what it offered is still there."""

import json
import re

import pytest

from release import RELEASES, content, for_this_machine, interface
from release.shop import SCRIPT, stuck_checkout

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def gone(release, kinds, lines):
    stored = (release / "interface.txt").read_text().splitlines()
    promised = {line for line in stored if line.startswith(kinds)}
    assert {line.split()[0] for line in promised} == set(kinds)
    return sorted(promised - set(lines))


@pytest.mark.sanitized
@pytest.mark.parametrize("name", content.PROFILES)
def test_its_profiles_read_whole(offline, release, name):
    expected = (release / f"expected/{name}.txt").read_text()
    labels = set(re.findall(r"(?:^|;)(\w+)=", expected, re.M))
    assert content.as_pprof(offline, release / name).lines(labels) == expected.splitlines()
    folded = (release / f"expected/{name}.folded").read_text()
    assert content.as_folded(offline, release / name) == folded


def test_the_expected_content_is_that_of_the_files_themselves(release):
    stored = content.Pprof((release / "run.pb.gz").read_bytes())
    expected = (release / "expected/run.pb.gz.txt").read_text().splitlines()
    assert stored.lines(stored.label_names()) == expected
    for name in ("run.folded", "kit.folded"):
        expected = (release / f"expected/{name}.folded").read_text().splitlines()
        assert sorted(expected) == sorted((release / name).read_text().splitlines())
    listed = set((release / "interface.txt").read_text().splitlines())
    for name in ("stats", "oneshot"):
        document = json.loads((release / f"{name}.json").read_text())
        assert set(interface.json_keys(name, document)) <= listed


def test_its_agent_configuration_keeps_every_setting(offline, release):
    def settings(text):
        sections = re.findall(r"^\[(\w+)\]\n((?:[^[].*\n|\n)*)", text, re.M)
        return {(name, line) for name, body in sections for line in body.splitlines() if line}

    path = release / "agent.conf"
    checked = offline.run("agent", "--check", "--config", path, env=content.SECRETS)
    assert settings(checked.stdout) >= settings(path.read_text()) > set()


def test_its_layout_file_gives_stacks_and_endpoints(phpperf, start_fpm, release):
    layout, fpm = for_this_machine(release) / "layout.json", start_fpm()
    flags = ("--offsets", layout, "--mode", "wall", "--lines", "--by", "endpoint", "-d", "200ms")
    with stuck_checkout(fpm):
        recording = phpperf.record("-p", fpm.pid, *flags)
    php = (f"{SCRIPT} ({SCRIPT}:20)", f"Shop\\Cart::lock ({SCRIPT}:8)", "sleep")
    assert set(recording.profile) == {("[endpoint POST /checkout]", *php, "[waiting]")}
    assert "layout.json" in recording.stats["runtimes"][0]["layout_source"]
    assert "warning" not in recording.process.stderr


@pytest.mark.parametrize("command", ["oneshot --locals", "oneshot --calls", "heap"])
def test_its_layout_file_is_blamed_for_what_it_lacks(phpperf, processes, php, release, command):
    process = processes.start(php.command("-r", "echo 'ready'; sleep(1000);"))
    process.wait_for_output("ready")
    layout = for_this_machine(release) / "layout.json"
    run = phpperf.run(*command.split(), "--offsets", layout, process.pid, check=False)
    assert "layout.json is too old" in run.stderr


def test_no_command_flag_or_format_has_gone(offline, release):
    lines = interface.of_commands(offline, release / "run.pb.gz")
    assert gone(release, ("command", "flag", "format"), lines) == []


def test_no_key_or_label_has_gone(phpperf, php, start_fpm, release):
    fpm = start_fpm()
    with stuck_checkout(fpm):
        assert (
            gone(release, ("key", "pprof"), interface.of_outputs(phpperf, fpm.pid, php.binary))
            == []
        )


def test_no_metric_or_route_has_gone(phpperf, start_fpm, release):
    fpm = start_fpm()
    with stuck_checkout(fpm):
        assert (
            gone(release, ("metric", "route", "pushes"), interface.of_agent(phpperf, fpm.pid)) == []
        )
