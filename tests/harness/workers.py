"""Real queue workers with the jobs of tests/fixtures/jobs/work.php, and those jobs' own log."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence

from . import FIXTURES, Missing
from .laravel import LIBRARIES, Laravel, library_ini
from .php import Php
from .processes import Process, Processes, is_idle
from .services import Redis

JOBS = FIXTURES / "jobs"
Job = tuple[str, float]  # its class in App\Jobs, and its cost in ms


@dataclass
class Run:
    endpoint: str
    start: float
    end: float
    cpu: float


class Worker:
    """It has run one job, so that it has loaded its code, and waits for more."""

    process: Process

    def __init__(self, folder: Path) -> None:
        self.log = folder / "jobs.log"
        self.log.touch()

    def _queue(self, jobs: Sequence[tuple[str, float]]) -> None:
        raise NotImplementedError

    def runs(self) -> list[Run]:
        lines = map(str.split, self.log.read_text().splitlines())
        return [Run(f"job {name}", *map(float, numbers)) for name, *numbers in lines]

    def run(self, jobs: Sequence[Job]) -> list[Run]:
        self.log.write_text("")
        self._queue([(f"App\\Jobs\\{name}", ms) for name, ms in jobs])
        self.process.wait_until(lambda: len(self.runs()) == len(jobs), "the jobs")
        sleep = Path(f"/proc/{self.process.pid}/wchan")
        self.process.wait_until(
            lambda: is_idle(self.process.pid) and "nanosleep" in sleep.read_text(), "its sleep"
        )
        return self.runs()


class LaravelWorker(Worker):
    def __init__(self, processes: Processes, folder: Path, php: Php, mode: str = "plain") -> None:
        super().__init__(folder)
        self.app = Laravel(processes, folder, php, JOBS / "work.php", JOBS / "laravel_jobs.php")
        self._choose_queue(processes, folder)
        env = {**self.app.env, "JOB_LOG": self.log}
        self.process = processes.start(self.app.worker_command(mode=mode), env)
        self.run([("Ping", 0)])

    def _choose_queue(self, processes: Processes, folder: Path) -> None:
        """The application's own is its database."""

    def _queue(self, jobs: Sequence[tuple[str, float]]) -> None:
        self.app.dispatch(jobs)
        self.app.wait_until_done(self.process)


class RedisWorker(LaravelWorker):
    def _choose_queue(self, processes: Processes, folder: Path) -> None:
        self.app.env["REDIS_SOCKET"] = Redis(processes, folder).socket


class MessengerWorker(Worker):
    def __init__(self, processes: Processes, folder: Path, php: Php, mode: str = "plain") -> None:
        super().__init__(folder)
        if not (LIBRARIES / "Symfony/Component/Messenger").exists():
            raise Missing("messenger", "install the package php-symfony-messenger")
        self._lines = folder / "queue"
        self._lines.touch()
        arguments = [JOBS / "messenger.php", "messenger:consume", "lines", "--sleep=0.05", "-q"]
        command = php.command(*arguments, mode=mode, ini=library_ini(processes, php, "intl"))
        self.process = processes.start(command, {"JOB_LOG": self.log, "JOB_QUEUE": self._lines})
        self.run([("Ping", 0)])

    def _queue(self, jobs: Sequence[tuple[str, float]]) -> None:
        longer = self._lines.with_suffix(".new")
        longer.write_text(self._lines.read_text() + "".join(json.dumps(j) + "\n" for j in jobs))
        longer.replace(self._lines)


WORKERS = {"laravel": LaravelWorker, "redis": RedisWorker, "messenger": MessengerWorker}
