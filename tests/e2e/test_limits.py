"""The stack at which PHP reaches its memory or time limit, against its own backtrace."""

import json

import pytest

from harness import FIXTURES
from harness.agent import Agent
from harness.requests import ask, parse, watching
from harness.servers import Fpm

SCRIPT = FIXTURES / "memory/exhaust.php"
QUIET = {"display_errors": 0, "log_errors": 0}


def places(frames):
    return [[frame["name"], frame.get("line")] for frame in frames]


def true_stack(truth):
    return [["str_repeat", None], *json.loads(truth.read_text())]


def long(name):
    return pytest.param(name, marks=pytest.mark.long)


@pytest.mark.parametrize("php", ["7.4", long("8.2"), "8.4"], indirect=True)
def test_a_request_under_fpm_is_reported_with_its_true_stack(phpperf, processes, workdir, own_php):
    fpm, truth = Fpm(processes, workdir, own_php, 2, "opcache", QUIET), workdir / "truth"
    with phpperf.recording("--mode", "memory", "-p", fpm.pid) as recording:
        with watching(phpperf, "-p", fpm.pid, "-o", "kept.requests") as requests:
            for number in range(3):
                ask(fpm, SCRIPT, f"/reports/{number}", TRUTH=str(truth))
    (reached,) = recording.stats["limits_reached"]
    assert (reached["kind"], reached["endpoint"], reached["count"]) == (
        *("memory_limit", "GET /reports/{id}", 3),
    )
    assert places(reached["frames"]) == true_stack(truth)
    assert [places(request["last_stack"]) for request in requests] == [true_stack(truth)] * 3
    assert {request["error"]["line"] for request in requests} == {true_stack(truth)[1][1]}
    for text in (
        recording.process.stderr,
        phpperf.run("requests", "kept.requests", "--status", 500).stdout,
    ):
        assert "[that frame 40 more times]" in text and "array_map" in text, text


@pytest.mark.sanitized
@pytest.mark.parametrize("php", ["8.2", long("8.2-zts-stripped")], indirect=True)
def test_a_script_with_limits_alone(phpperf, workdir, own_php):
    flags = ("--limits", "-o", "a.folded", "--stats", "stats.json")
    truth = workdir / "truth"
    command = own_php.command(SCRIPT)
    run = phpperf.run("record", *flags, "--", *command, env={"TRUTH": str(truth)}, check=False)
    (reached,) = json.loads((workdir / "stats.json").read_text())["limits_reached"]
    assert (run.returncode, reached["count"], places(reached["frames"])) == (
        255,
        1,
        true_stack(truth),
    )


@pytest.mark.long
def test_the_agent_keeps_the_stacks_at_both_limits(phpperf, processes, workdir, own_php):
    fpm = Fpm(processes, workdir, own_php, 1, "opcache", QUIET)
    agent = Agent(phpperf, "-p", fpm.pid, "--dir", "profiles", "--requests", "kept")
    with phpperf.recording("--limits", "-p", fpm.pid) as recording:
        for name in ("memory", "time"):
            ask(fpm, SCRIPT, f"/{name}", TRUTH=str(workdir / name))
    agent.stop()
    truths = [true_stack(workdir / "memory"), true_stack(workdir / "time")[1:]]
    kept = parse(phpperf.run("requests", "--json", "kept").stdout)
    assert [places(request["last_stack"]) for request in kept] == truths
    reached = recording.stats["limits_reached"]
    assert [places(each["frames"]) for each in reached] == truths
    assert [each["kind"] for each in reached] == ["memory_limit", "time_limit"]
