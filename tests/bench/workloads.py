"""The busy PHP that the profilers are pointed at."""

import signal
import time
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable, Iterator, NamedTuple

from harness import builds
from harness.php import Ini
from harness.processes import Env, Process, Processes, wait_for
from harness.servers import load
from harness.wordpress import WordPress

from .context import HERE

OPCACHE = {"opcache": "opcache", "plain": "no opcache"}


class Progress(NamedTuple):
    work: int  # laps or requests
    at_ns: int  # when that much was done
    undisturbed_ns: int = 0  # see stack.php
    excimer_samples: int = 0

    def rate_since(self, earlier: "Progress") -> float:
        return (self.work - earlier.work) / max(self.at_ns - earlier.at_ns, 1) * 1e9


@dataclass
class Target:
    pid: int | None  # None stands for the whole host
    workers: list[int]
    progress: Callable[[], Progress] = lambda: Progress(0, 0)
    busy: int = 1  # workers in a request at one time


def ask(process: Process, request: Callable[[], object]) -> list[int]:
    """Returns the numbers on the line that a process prints in answer to `request`."""
    lines = process.stdout.count("\n")
    request()
    while process.stdout.count("\n") == lines:
        assert process.returncode is None, process
        time.sleep(0.0005)
    return [int(word) for word in process.stdout.splitlines()[-1].split()]


class Workload(ABC):
    name: str

    @abstractmethod
    def running(self, ini: Ini, env: Env) -> AbstractContextManager[Target]:
        """Keeps it busy for the length of a `with` block."""


class Stack(Workload):
    """One cli process, always `frames` deep."""

    def __init__(self, folder: Path, frames: int, recursion: bool, mode: str) -> None:
        self.name = f"{frames} {'recursive' if recursion else 'distinct'} frames, {OPCACHE[mode]}"
        self._levels, self._frames, self._mode = folder / f"{frames}-{recursion}.php", frames, mode
        calls = {1: 1} if recursion else {level: level + 1 for level in range(1, frames - 1)}
        functions = (
            f"function level{caller}($left)"
            f" {{ return 1 + ($left > 1 ? level{callee}($left - 1) : leaf()); }}\n"
            for caller, callee in calls.items()
        )
        self._levels.write_text("<?php\n" + "".join(functions) + 'echo "ready\\n";\n')

    @contextmanager
    def running(self, ini: Ini, env: Env) -> Iterator[Target]:
        arguments = (HERE / "stack.php", self._levels, self._frames)
        with Processes() as processes:
            php = processes.start(
                builds.get("8.2").command(*arguments, mode=self._mode, ini=ini), env
            )
            php.wait_for_output("ready")

            def progress() -> Progress:
                asked = time.monotonic_ns()
                laps, *others = ask(php, lambda: php.popen.send_signal(signal.SIGUSR1))
                return Progress(laps, asked, *others)

            yield Target(php.pid, [php.pid], progress)


class Site(Workload):
    """WordPress's front page. The servers start at the first use, and end with `processes`."""

    def __init__(self, processes: Processes, folder: Path, workers: int, mode: str) -> None:
        self.name = f"WordPress, {OPCACHE[mode]}, {workers} worker{'s' * (workers > 1)}"
        self._start = partial(WordPress, processes, folder, workers, mode)
        self._site: WordPress | None = None
        self._busy = min(workers, 2)

    @contextmanager
    def running(self, ini: Ini, env: Env) -> Iterator[Target]:
        assert not ini and not env, "the pool is shared, so its settings cannot change"
        site = self._site = self._site or self._start()
        finished: list[int] = []

        def request() -> None:
            site.front_page()
            finished.append(time.monotonic_ns())

        def progress() -> Progress:
            """As of the next request to end, so that a window holds only whole ones."""
            before = len(finished)
            wait_for(lambda: len(finished) > before, "a request")
            return Progress(before, finished[before])

        with load(request, clients=2):
            yield Target(site.fpm.pid, site.fpm.workers(), progress, self._busy)
