"""What wall mode costs where processes switch all the time."""

import os
import sys
import time
from contextlib import contextmanager
from itertools import product
from typing import Iterator, Sequence

from harness import builds
from harness.php import Ini
from harness.processes import Env, Processes, descendants
from harness.switching import SCRIPT, share_errors

from . import meters
from .contenders import OTHER_WALL, OURS, WALL
from .context import Bench
from .throughput import measure_slowdown
from .window import Scenario, interleave
from .workloads import Progress, Target, Workload

PING_PONG = """
import os, socket
near, far = socket.socketpair()
near.send(b"x")
end = near if os.fork() else far
while end.send(end.recv(1)):
    pass
"""
COLUMNS = {
    "work_a_second": "switches a second",
    "hooks_ns_for_work": "BPF ns a switch",
    "core_percent": "BPF and user, % of a core",
}
NOT_PHP, SLOWDOWN, SHARES = "not PHP, --all", "PHP's switches", "shares of PHP that switches"
ROUNDS_FOR_SHARES = 100


def on_one_core(argv: Sequence[str]) -> list[str]:
    return ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0))), *argv]


class Switching(Workload):
    """Two processes that take turns on one core. If they are not PHP, the host is the target."""

    def __init__(self, name: str, argv: Sequence[str], is_php: bool) -> None:
        self.name, self._argv, self._is_php = name, argv, is_php

    @contextmanager
    def running(self, ini: Ini, env: Env) -> Iterator[Target]:
        with Processes() as processes:
            first = processes.start(on_one_core(self._argv))
            pids = [first.pid, *first.wait_until(lambda: descendants(first.pid), "its fork")]
            yield Target(
                first.pid if self._is_php else None,
                pids,
                lambda: Progress(meters.switches(*pids), time.monotonic_ns()),
            )


def run(bench: Bench) -> None:
    """the cost of wall mode"""
    php = builds.get("8.2").command(SCRIPT, 10**9)
    pool = Switching("PHP that switches", php, is_php=True)
    others = Switching(NOT_PHP, [sys.executable, "-c", PING_PONG], is_php=False)
    scenarios = [Scenario(each, 99, 1, (OURS, WALL, OTHER_WALL)) for each in (pool, others)]
    with meters.bpf_statistics():
        interleave(bench, scenarios, COLUMNS)
    with Processes() as processes:
        subjects = {WALL: bench.phpperf(processes)}
        if bench.other_phpperf:
            subjects[OTHER_WALL] = bench.phpperf(processes, bench.other_phpperf)
        with pool.running({}, {}) as target:
            measure_slowdown(bench, SLOWDOWN, target, subjects, "--mode", "wall")
        command = on_one_core(builds.get("8.2").command(SCRIPT, ROUNDS_FOR_SHARES))
        for _, subject in product(range(bench.rounds), subjects):
            errors = share_errors(subjects[subject].record("--mode", "wall", "--", *command))
            largest = max(abs(each) for each in errors.values())
            bench.figures.add(SHARES, subject, {"error": largest})
    bench.figures.print([SHARES], {"error": "largest error, in points"})
