"""A PHP whose memory lies, beside an honest one: see fixtures/forged_stack.c."""

import json
import re
import resource
import signal
from pathlib import Path

import pytest

from harness import CASES, FIXTURES
from harness.cache import run_tool
from harness.oracle import LEAF_MARKERS
from harness.profiler import BINARY

# What each trick must leave in the forger's stacks.
TRICKS = {
    "endless": "[root not reached]",
    "self-caller": "[root not reached]",
    "no-functions": "[root not reached]",
    "unmapped": "[unreadable frame]",
    "generator-cycle": "[root not reached]",
    "absurd-lengths": "[invalid frame]",
    "new-names": None,
    "new-long-names": None,
    "scrambled": None,
}
HONEST = (str(CASES / "deep.php"), "phase", "down", "down", "leaf")
# Half of it for the profile's share, then the ring, two generations of names, and the program.
PROFILE_MB, MEMORY_CAP_MB, CPU_CAP_S = 8, 64, 10
CAPS = {
    "env": {"PHPPERF_PROFILE_MB": PROFILE_MB},
    "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP_S, CPU_CAP_S)),
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("forger") / "forger.so"
    includes = run_tool("php-config8.2", "--includes").split()
    source = FIXTURES / "forged_stack.c"
    run_tool("gcc", "-shared", "-fPIC", "-D_GNU_SOURCE", *includes, source, "-o", path)
    return path


@pytest.fixture
def start_forger(processes, php, library):
    def start(trick):
        code = f"FFI::cdef('void forge(const char *);', '{library}')->forge('{trick}');"
        forger = processes.start(php.command("-r", code, ini={"extension": "ffi"}))
        forger.wait_for_output("started")
        return forger

    return start


@pytest.fixture
def honest(processes, php):
    """Name it first: once its binary has passed the live check, the forger's is not checked."""
    process = processes.start(php.command(CASES / "deep.php", 600, 2))
    process.wait_for_cpu(0.05)
    return process


def stacks_of(process, recording):
    own = recording.profile.where(lambda stack: re.search(rf"\b{process.pid}\b", stack[0]))
    return own.mapped(lambda stack: stack[1:])


def assert_true_stacks(profile):
    waits = {"[waiting]", "[waiting for cpu]"}
    # On a busy machine the kernel may be moving a page of any process.
    whole = profile.where(lambda stack: not any("[unreadable" in name for name in stack))
    assert whole.total() > 0.9 * profile.total()
    for stack in whole:
        frames = tuple(name for name in stack if name not in {*LEAF_MARKERS, *waits, "microtime"})
        assert frames and frames == HONEST[: len(frames)]
    assert profile.under("leaf").total() >= 5


def assert_little_memory(peak_kb):
    if b"__asan_init" not in BINARY.read_bytes():  # which holds back what is freed
        assert peak_kb < MEMORY_CAP_MB << 10


def peak_kb(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def sanitized_too(*names):
    return [
        pytest.param(trick, marks=[pytest.mark.sanitized] if trick in names else [])
        for trick in TRICKS
    ]


@pytest.mark.parametrize("trick", sanitized_too("scrambled", "new-names"))
def test_ticks_and_waits_of_a_forged_stack(phpperf, honest, start_forger, trick):
    """Wall mode has the timer's walk, the scheduler's, and the one from outside."""
    forger = start_forger(trick)
    flags = ("--mode", "wall", "--by", "pid", "--max-depth", 64, "-p", honest.pid, "-p", forger.pid)
    with phpperf.recording(*flags, **CAPS) as recording:
        honest.wait_for_cpu(0.3)
        assert_little_memory(peak_kb(recording.process))
    assert_true_stacks(stacks_of(honest, recording))
    forged = stacks_of(forger, recording)
    assert forged and (not TRICKS[trick] or TRICKS[trick] in forged.frames())
    assert recording.ticks_accounted_for() == recording.stats["ticks"]


@pytest.mark.parametrize("trick", ["new-names", "new-long-names"])
def test_new_names_fill_only_their_own_share(phpperf, honest, start_forger, trick):
    forger = start_forger(trick)
    flags = ("--by", "pid", "-F", 299, "-p", honest.pid, "-p", forger.pid)
    # Long walks are rationed by time, so even a slow machine's few must fill the share.
    with phpperf.recording(*flags, **CAPS | {"env": {"PHPPERF_PROFILE_MB": 2}}) as recording:
        forger.wait_for_cpu(0.8)
        forger.kill()
        honest.wait_for_cpu(0.2)
        assert_little_memory(peak_kb(recording.process))
    stats = recording.stats
    assert stats["lost"]["profile_full"] and "PHPPERF_PROFILE_MB" in recording.process.stderr
    assert recording.ticks_accounted_for() == stats["ticks"]
    assert_true_stacks(stacks_of(honest, recording))
    assert stacks_of(honest, recording).total() > 0.15 * 299


def test_a_flood_of_names_leaves_room_in_the_ring(phpperf, honest, start_forger):
    forger = start_forger("new-long-names")
    flags = ("--by", "pid", "--max-depth", 8, "-p", honest.pid, "-p", forger.pid)
    with honest.paused(), phpperf.recording(*flags) as recording, recording.process.paused():
        forger.wait_for_cpu(0.3)
        forger.kill()
        honest.popen.send_signal(signal.SIGCONT)
        honest.wait_for_cpu(0.6)
    assert recording.stats["lost"]["ring_full"]
    assert stacks_of(honest, recording).total() > 0.6 * 0.6 * 99


def test_costly_walks_are_rationed(phpperf, honest, start_forger):
    forger = start_forger("unmapped")
    flags = ("--by", "pid", "--max-depth", 8, "-F", 999, "-p", honest.pid, "-p", forger.pid)
    with phpperf.recording(*flags) as recording:
        forger.wait_for_cpu(0.3)
    stats = recording.stats
    assert stats["lost"]["too_costly"] > stacks_of(forger, recording).total() > 0
    assert recording.ticks_accounted_for() == stats["ticks"]
    assert_true_stacks(stacks_of(honest, recording))


def test_a_forger_that_is_checked_first_is_refused_alone(phpperf, honest, start_forger):
    forger = start_forger("absurd-lengths")
    with phpperf.recording("--by", "pid", "-p", forger.pid, "-p", honest.pid) as recording:
        honest.wait_for_cpu(0.2)
        forger.wait_for_cpu(0.1)
    assert_true_stacks(stacks_of(honest, recording))
    assert not stacks_of(forger, recording) and recording.stats["lost"]["refused"]
    assert f"does not fit process {forger.pid}" in recording.process.stderr


@pytest.mark.parametrize("trick", sanitized_too("absurd-lengths"))
def test_arguments_of_a_forged_stack(phpperf, honest, start_forger, trick):
    forger = start_forger(trick)
    for target in honest, forger:
        target.popen.send_signal(signal.SIGSTOP)
    look, peak = phpperf.run_measured(
        "oneshot", "--args", "--json", "-p", honest.pid, "-p", forger.pid, **CAPS
    )
    assert look.returncode == 0, look
    assert_little_memory(peak)
    groups = json.loads(look.stdout)["groups"]
    (own,) = (group for group in groups if group["threads"][0]["pid"] == honest.pid)
    names = tuple(frame["name"] for frame in reversed(own["frames"]))
    assert names and names == HONEST[: len(names)] and len(groups) == 2


def test_a_bad_limit_is_refused(phpperf, honest):
    message = phpperf.error("record", "-p", honest.pid, env={"PHPPERF_PROFILE_MB": "lots"})
    assert "PHPPERF_PROFILE_MB must be a number from 1 to" in message
