"""The findings of recordings, and the application in fixtures/findings/ that causes them."""

import json
import re
import shutil
from pathlib import Path
from typing import Any, Callable

from . import FIXTURES
from .cache import cached
from .debian import Suite
from .php import Php
from .processes import Process
from .profiler import Phpperf, Recording
from .servers import load, new_folder

SCRIPTS = FIXTURES / "findings"
APP = SCRIPTS / "app.php"

Findings = dict[str, dict[str, Any]]  # by id, largest first


def printed(process: Process) -> str:
    return process.stderr.partition("What to change")[2]


def printed_ids(process: Process) -> list[str]:
    return re.findall(
        r"^ *(?:[a-z ]*[\d.]+%|unknown)  .* \((\w+)\)$", printed(process), re.MULTILINE
    )


def of_file(phpperf: Phpperf, path: Path, *flags: object) -> Findings:
    document = json.loads(phpperf.run("report", path, "-f", "json", *flags).stdout)
    return {finding["id"]: finding for finding in document["findings"]}


class Run:
    """Give `flags` to a recording, and that to take() once it has ended."""

    def __init__(self, phpperf: Phpperf, *flags: object) -> None:
        self._phpperf = phpperf
        self.path = new_folder(phpperf.folder, "findings") / "run.pb.gz"
        self.flags = ("-F", 999, "-o", self.path, *flags)
        self.findings: Findings = {}

    def take(self, recording: Recording) -> "Run":
        """Checks that there were samples enough for a finding, and that the file gives the same."""
        assert recording.profile.total() >= 100, recording.process
        self.findings = of_file(self._phpperf, self.path)
        assert printed(self._phpperf.run("report", self.path)) == printed(recording.process)
        assert list(self.findings) == printed_ids(recording.process)
        return self

    def of_command(self, *command: object) -> "Run":
        return self.take(self._phpperf.record(*self.flags, "--", *command))

    def under_load(
        self,
        server: Process,
        send: Callable[[], object],
        cpu_seconds: float = 0.4,
        requests: int = 0,
        clients: int = 1,
    ) -> "Run":
        """Until the server has used that CPU time, and has answered that many requests."""
        answers: list[object] = []
        with self._phpperf.recording(*self.flags, "-p", server.pid) as recording:
            with load(lambda: answers.append(send()), clients):
                server.wait_for_cpu(cpu_seconds)
                server.wait_until(lambda: len(answers) >= requests, f"{requests} answers")
        return self.take(recording)

    def ids(self) -> list[str]:
        """Less the wait for a CPU, which any run in wall mode has on a busy machine."""
        return [name for name in self.findings if name != "cpu_wait"]


def write_classes(parent: Path, count: int, methods: int) -> Path:
    """A folder for the application, with Class0.php and so on."""
    folder = new_folder(parent, "app")
    body = "".join(
        f"function m{i}($a) {{ foreach ($a as $k => $v) $a[$k] = [$v + {i}, f($k)]; return $a; }}\n"
        for i in range(methods)
    )
    for i in range(count):
        (folder / f"Class{i}.php").write_text(f"<?php class Class{i} {{\n{body}}}")
    return folder


def xdebug_for(php: Php) -> Path:
    """Installing its package would turn it on for every PHP of the machine."""
    suite = {"7.4": "bullseye", "8.2": "bookworm", "8.4": "trixie"}[php.name]
    package = "php-xdebug" if suite == "bullseye" else f"php{php.name}-xdebug"

    def unpack(folder: Path) -> None:
        with Suite(suite) as packages:
            packages.unpack(folder / "root", [], alone=[package])
        shutil.move(next(folder.glob("root/usr/lib/php/*/xdebug.so")), folder)
        shutil.rmtree(folder / "root")

    return cached(f"xdebug-{suite}", unpack) / "xdebug.so"
