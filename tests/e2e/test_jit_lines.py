"""Under the tracing JIT, the leaf has the line at which its trace starts."""

import re
from collections import Counter

import pytest

from harness import CASES, FOREVER, builds, chance
from harness.oracle import Frame
from harness.processes import cpu_seconds

HOT_LINES, LOOPS = CASES / "hot_lines.php", CASES / "jit_loops.php"
START = ("[jit trace start]", "[jit]")
LOG_TRACE_STARTS = 1 << 12
JITS = [
    pytest.param(name, marks=() if name in ("8.2", "8.4") else pytest.mark.long)
    for name, mode in builds.with_modes()
    if mode == "jit-tracing"
]


def starts(profile):
    """The samples by the leaf's frame, of those that have a trace's line."""
    return profile.ending(*START).mapped(lambda stack: (Frame.parse(stack[-3]),))


def in_function(profile, name):
    return profile.where(lambda stack: name in (Frame.parse(text).name for text in stack))


@pytest.mark.parametrize("php", JITS, indirect=True)
def test_hot_lines_is_in_its_loop(phpperf, php):
    command = php.command(HOT_LINES, FOREVER, mode="jit-tracing")
    profile = phpperf.profile("-F", 4999, "--lines", "--", *command, samples=1000)
    hot = in_function(profile, "hot")
    chance.assert_part(hot.ending(f"hot ({HOT_LINES}:11)", *START), hot, (0.95, 1), within=0.1)
    assert {stack[0] for stack in hot} == {f"{HOT_LINES} ({HOT_LINES}:19)"}


@pytest.mark.parametrize("php", JITS, indirect=True)
def test_loops_side_traces_and_inlined_calls(phpperf, processes, php):
    ini = {"opcache.jit_debug": LOG_TRACE_STARTS}
    process = processes.start(php.command(LOOPS, FOREVER, mode="jit-tracing", ini=ini))
    process.wait_for_output("(side trace 3/")  # the loops have ended often enough
    process.wait_for_cpu(0.1)
    profile = phpperf.profile("-F", 4999, "--lines", "-p", process.pid, samples=6000)

    logged = re.findall(r"TRACE \d+ start \(.+?\) (\S+)\(\) \S.*:(\d+)$", process.stderr, re.M)
    named = {(name if name != "$main" else str(LOOPS), int(line)) for name, line in logged}
    assert {(frame.name, frame.line) for (frame,) in starts(profile)} <= named, profile

    def lines(function):
        part = in_function(profile, function)
        return Counter({frame.line: n for (frame,), n in starts(part).items()}), part

    hits, loops = lines("loops")
    expected = {9: 0.6, 12: 0.3, 15: 0.1}
    shares = {line: chance.around(share, 0.04) for line, share in expected.items()}
    chance.assert_shares(hits, loops.total(), shares, within=0.1)

    hits, nested = lines("nested")
    chance.assert_share(hits[29], hits.total(), (0.85, 1), 0.1, nested)
    assert hits.total() > nested.total() / 3, nested  # 8.0 leaves part of it to the interpreter

    hits, branches = lines("branches")
    side = branches.ending(f"branches ({LOOPS})", "[jit side trace from line 38]", "[jit]")
    chance.assert_part(side, branches, (0.3, 0.7), within=0.15)
    chance.assert_share(hits[38], branches.total(), (0.3, 0.7), 0.15, branches)

    calls = in_function(profile, "calls")
    inlined = calls.ending(f"calls ({LOOPS}:57)", f"step ({LOOPS})", "[jit]")
    chance.assert_part(inlined, calls, (0.6, 1), within=0.15)


@pytest.mark.parametrize("php", ["8.2", pytest.param("8.4", marks=pytest.mark.long)], indirect=True)
def test_lines_stay_true_when_opcache_restarts(phpperf, start_fpm, workdir):
    """Each script's trace takes the id, the code's address and the oplines of the last one's."""
    lines = {"aaa": 2, "bbb": 7}
    for name, line in lines.items():
        (workdir / f"{name}.php").write_text(
            f"<?php function {name}() {{{chr(10) * (line - 1)}"
            "for ($i = 0, $x = 1; $i < 3000000; $i++) $x = ($x * 31 + $i) % 1000003; return $x; }\n"
            f"{name}(); echo opcache_get_status(false)['opcache_statistics']['manual_restarts'];"
            "opcache_reset();"
        )
    ini = {"opcache.memory_consumption": 16, "opcache.interned_strings_buffer": 1}
    fpm = start_fpm(workers=2, mode="jit-tracing", ini=ini)
    restarts = 0
    with phpperf.recording("-F", 4999, "--lines", "-p", fpm.pid) as recording:
        while restarts < 10 or sum(map(cpu_seconds, fpm.workers())) < 0.6:
            restarts = [int(fpm.request(workdir / f"{name}.php") or 0) for name in lines][-1]
    profile = recording.profile
    for name, line in lines.items():
        part = in_function(profile, name)
        assert {frame.line for (frame,) in starts(part)} == {line}, profile
        assert starts(part).total() > part.total() / 2, profile
