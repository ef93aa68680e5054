"""What wall mode costs where processes switch all the time."""

import os
import sys
import time
from contextlib import contextmanager
from typing import Iterator, Sequence

from harness import FIXTURES, builds
from harness.php import Ini
from harness.processes import Env, Processes, descendants

from . import meters
from .contenders import ALONE, OURS, WALL
from .context import Bench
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
    "slowdown_percent": "slowdown %",
}


class Switching(Workload):
    """Two processes that take turns on one core. If they are not PHP, the host is the target."""

    def __init__(self, name: str, argv: Sequence[str], is_php: bool) -> None:
        self.name, self._argv, self._is_php = name, argv, is_php

    @contextmanager
    def running(self, ini: Ini, env: Env) -> Iterator[Target]:
        with Processes() as processes:
            core = max(os.sched_getaffinity(0))
            first = processes.start(["taskset", "--cpu-list", core, *self._argv])
            pids = [first.pid, *first.wait_until(lambda: descendants(first.pid), "its fork")]
            yield Target(
                first.pid if self._is_php else None,
                pids,
                lambda: Progress(meters.switches(*pids), time.monotonic_ns()),
            )


def run(bench: Bench) -> None:
    """the cost of wall mode"""
    php = builds.get("8.2").command(FIXTURES / "switching.php", 10**9)
    workloads = (
        Switching("PHP that switches", php, is_php=True),
        Switching("not PHP, --all", [sys.executable, "-c", PING_PONG], is_php=False),
    )
    interleave(bench, [Scenario(each, 99, 1, (ALONE, OURS, WALL)) for each in workloads], COLUMNS)
