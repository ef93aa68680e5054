"""How phpperf grows with the number of workers, and what it costs processes that are not PHP."""

from contextlib import contextmanager
from typing import Iterator

from harness import CASES, builds
from harness.php import Ini
from harness.processes import Env, Processes
from harness.servers import Fpm, load

from .contenders import EMPTY, LOOK_UP, OURS
from .context import Bench
from .window import Scenario, interleave
from .workloads import Target, Workload

WORKERS = (500, 5000)
COLUMNS = {
    "first_sample_ms": "first sample ms",
    "start_cpu_ms": "CPU ms to start",
    "mb": "MB",
    "descriptors": "descriptors",
}


class Pool(Workload):
    """FPM, with one request at a time."""

    def __init__(self, bench: Bench, processes: Processes, workers: int) -> None:
        self.name = f"{workers} workers, --all"
        self._fpm = Fpm(processes, bench.folder, builds.get("8.2"), workers)

    @contextmanager
    def running(self, ini: Ini, env: Env) -> Iterator[Target]:
        with load(lambda: self._fpm.request(CASES / "front_controller.php", "/products")):
            yield Target(None, self._fpm.workers())


class Spinner(Workload):
    name = "a busy process that is not PHP, --all"

    @contextmanager
    def running(self, ini: Ini, env: Env) -> Iterator[Target]:
        with Processes() as processes:
            yield Target(None, [processes.start(["sh", "-c", "while :; do :; done"]).pid])


def run(bench: Bench) -> None:
    """many workers, and other processes"""
    for workers in WORKERS:
        # One pool at a time, as --all would see both.
        with Processes() as processes:
            interleave(bench, [Scenario(Pool(bench, processes, workers), 99, 1, [OURS])], COLUMNS)
    spinner = Scenario(Spinner(), 999, 1, (EMPTY, LOOK_UP, OURS))
    interleave(bench, [spinner], {"tick_ns": "BPF ns a tick"})
