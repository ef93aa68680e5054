"""Every sample is a stack that PHP's own backtrace shows, and each such stack is found."""

import os
import re

import pytest

from harness import CASES, FIXTURES, FOREVER, builds
from harness.chance import assert_part, mean_to_find
from harness.folded import Profile
from harness.oracle import Oracle
from harness.random_programs import write_program

HZ = 9973
BLIND_US = 1000  # the most that burn() runs while timers are held back
# By default, each version with opcache and its hardest mode, and Debian 12's in every mode.
USUAL_MODES = ("opcache", "jit-tracing")
MODES = [
    pytest.param(name, mode, marks=() if name == "8.2" or mode in USUAL_MODES else pytest.mark.long)
    for name, mode in builds.with_modes()
]
EVERY_MODE = pytest.mark.parametrize("php, mode", MODES, indirect=["php"])

# PHPPERF_SEEDS=500 tries that many programs instead of one for each build and mode.
SEEDS = range(int(os.environ.get("PHPPERF_SEEDS", len(builds.with_modes()))))


@pytest.fixture
def backtraces(processes, workdir):
    def log(command):
        processes.run(command, {"ORACLE": workdir / "oracle.log"})
        return (workdir / "oracle.log").read_text()

    return log


@pytest.fixture
def check_program(phpperf, backtraces):
    def check(php, mode, script, seconds):
        oracle = Oracle(backtraces(php.command(script, 0, 0, mode=mode)))
        burn_us = round(mean_to_find(len(oracle.seen)) / HZ * 1e6) + BLIND_US
        command = php.command(script, seconds, burn_us, mode=mode)
        recording = phpperf.record("-F", HZ, "--lines", "--", *command)
        profile = recording.profile
        assert recording.ticks_accounted_for() == recording.stats["ticks"]
        impossible = oracle.impossible(profile)
        assert not impossible.total(), str(impossible)
        assert oracle.missing(profile) == set(), recording.process.stderr
        assert_part(oracle.incomplete(profile), profile, (0, 0.003), within=0.007)

    return check


@EVERY_MODE
def test_every_construct(check_program, php, mode):
    check_program(php, mode, FIXTURES / "truth/constructs.php", 0.6)


@pytest.mark.parametrize("php", ["8.2-zts-stripped", "8.2-musl"], indirect=True)
def test_every_construct_on_other_kinds_of_build(check_program, php):
    check_program(php, "plain", FIXTURES / "truth/constructs.php", 0.6)


@pytest.mark.sanitized
def test_every_construct_on_debians_php(check_program, php):
    check_program(php, "opcache", FIXTURES / "truth/constructs.php", 0.6)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_program(check_program, workdir, seed):
    name, mode = builds.with_modes()[seed % len(builds.with_modes())]
    php = builds.get(name)
    check_program(php, mode, write_program(seed, php.version, workdir), 0.25)


@EVERY_MODE
def test_control_flow_without_lines(phpperf, backtraces, php, mode):
    """cases/oracle.php leaves out files, and the places of closures and anonymous classes."""

    def reduced(stack):
        functions = [name for name in stack[: stack.index("burn") + 1] if name[0] != "/"]
        return tuple(re.sub(r":/[^:]*:\d+", "", name) for name in functions)

    script = CASES / "control_flow.php"
    expected = {tuple(line.split(";")) for line in backtraces(php.command(script, 0)).split()}
    command = php.command(script, FOREVER, mode=mode)
    profile = phpperf.profile("-F", HZ, "--", *command, samples=1500)
    assert set(profile.under("burn").mapped(reduced)) == expected


def test_the_oracle_refuses_what_never_ran(backtraces, php):
    script = FIXTURES / "truth/constructs.php"
    log = backtraces(php.command(script, 0, 0))
    oracle = Oracle(log)
    true = next(tuple(line.split(";")) for line in log.splitlines() if ";usort;" in line)
    assert [name.split(" ")[0] for name in true[-4:]] == [
        "Truth\\callbacks",
        "usort",
        "Truth\\plain",
        "burn",
    ]
    false = [
        true[1:],
        true[:1] + true[2:],
        true[:-3] + true[-2:],
        true[:-3] + true[-2:-1],
        true[:-3] + ("array_map",),
        true[:-2] + (f"Truth\\plain ({script}:1)", "burn"),
        ("[unreadable]", "usort", "Truth\\files"),
    ]
    possible = [true, true[:-2], true[:-2] + ("[gc]",), ("[unreadable]", *true[-3:])]
    assert set(oracle.impossible(Profile(false + possible))) == set(false)
    assert oracle.missing(Profile([true])) < oracle.seen
