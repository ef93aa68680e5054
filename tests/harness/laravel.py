"""Debian's Laravel, with a database queue on SQLite and the jobs that a test gives it."""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any, Sequence

from . import FIXTURES, Missing, Unavailable
from .php import Ini, Php
from .processes import PATIENCE, Process, Processes
from .servers import new_folder

LIBRARIES = Path("/usr/share/php")
EXTENSIONS = "pdo pdo_sqlite mbstring ctype".split()
SCHEMA = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, queue, payload, attempts INTEGER,
                       reserved_at INTEGER, available_at INTEGER, created_at INTEGER);
    CREATE TABLE orders (id INTEGER PRIMARY KEY, note);
"""


def library_ini(processes: Processes, php: Php, *more: str) -> dict[str, object]:
    """What Debian's PHP libraries and SQLite need, in a build that may have some built in."""
    built_in = processes.run(php.command("-m")).stdout.lower().split()
    wanted = [name for name in [*EXTENSIONS, *more] if name not in built_in]
    for name in wanted:
        if not php.extension_dir or not (php.extension_dir / f"{name}.so").exists():
            raise Unavailable(f"PHP {php.name} lacks the extension {name}")
    return {"extension": wanted, "include_path": LIBRARIES}


class Laravel:
    """
    app = Laravel(processes, workdir, php, FIXTURES / "my_jobs.php")  # classes with ShouldQueue
    app.dispatch([("App\\Jobs\\Send", 17)] * 100)                     # a class and its arguments
    worker = app.start_worker()
    app.wait_until_done(worker)
    """

    def __init__(self, processes: Processes, parent: Path, php: Php, *jobs: Path) -> None:
        if not (LIBRARIES / "Illuminate/Foundation").exists():
            raise Missing("laravel", "install the package php-laravel-framework")
        self.processes, self.php = processes, php
        self.ini = library_ini(processes, php)
        self.folder = new_folder(parent, "laravel")
        self.env = {"APP_FOLDER": self.folder}
        shutil.copytree(FIXTURES / "jobs/laravel", self.folder, dirs_exist_ok=True)
        for name in "app", "bootstrap/cache", "jobs":
            (self.folder / name).mkdir(parents=True)
        for file in jobs:
            shutil.copy(file, self.folder / "jobs")
        # Laravel takes the application's namespace from this.
        (self.folder / "composer.json").write_text('{"autoload": {"psr-4": {"App\\\\": "app/"}}}')
        with self._database() as database:
            database.executescript(SCHEMA)

    def _database(self) -> "closing[sqlite3.Connection]":
        return closing(sqlite3.connect(self.folder / "app.sqlite", timeout=PATIENCE))

    def artisan(self, *arguments: object, mode: str = "plain", ini: Ini | None = None) -> list[str]:
        """A command line, which needs `self.env`."""
        settings = {**self.ini, **(ini or {})}
        return self.php.command(self.folder / "artisan.php", *arguments, mode=mode, ini=settings)

    def dispatch(self, jobs: Sequence[Sequence[object]]) -> None:
        """Queues them all at once."""
        with tempfile.TemporaryFile("w+") as file:
            json.dump(jobs, file)
            file.seek(0)
            self.processes.run(self.artisan("dispatch"), self.env, stdin=file)

    def worker_command(self, *flags: object, **options: Any) -> list[str]:
        """`queue:work`, which looks for a job 20 times a second. Options are those of artisan()."""
        standard = ["--sleep=0.05", "--memory=4096", "--quiet"]
        return self.artisan("queue:work", *standard, *flags, **options)

    def start_worker(self, *flags: object, **options: Any) -> Process:
        return self.processes.start(self.worker_command(*flags, **options), self.env)

    def jobs_left(self) -> int:
        with self._database() as database:
            return int(database.execute("SELECT count(*) FROM jobs").fetchone()[0])

    def wait_until_done(self, worker: Process) -> None:
        worker.wait_until(lambda: not self.jobs_left(), "the queue to be empty")
