"""A running `phpperf requests --json`, and tests/fixtures/requests/mixed.php."""

import http.client
import json
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

from . import FIXTURES, fastcgi
from .processes import PATIENCE
from .profiler import Phpperf
from .servers import Fpm

Request = dict[str, Any]


def parse(text: str) -> list[Request]:
    header, *requests = map(json.loads, text.splitlines())
    assert header == {"format": "phpperf requests", "version": 1}
    return requests


@contextmanager
def watching(phpperf: Phpperf, *arguments: object, **options: Any) -> Iterator[list[Request]]:
    """The list is filled when the `with` block ends."""
    process = phpperf.start_sampling("requests", "--json", *arguments, **options)
    requests: list[Request] = []
    yield requests
    assert process.stop(signal.SIGINT) == 0, process
    assert "hunter2" not in process.stdout + process.stderr
    requests += parse(process.stdout)


def ask(fpm: Fpm, script: Path, uri: str, **params: str) -> None:
    """Whatever the answer."""
    standard = {"REQUEST_METHOD": "GET", "REQUEST_URI": uri, "SCRIPT_FILENAME": str(script)}
    fastcgi.request(fpm.socket, standard | params)


def visit(port: int, path: str, headers: dict[str, str]) -> None:
    """Whatever the answer."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    connection.request("GET", path, headers=headers)
    connection.getresponse().read()
    connection.close()


class Mixed:
    """A copy of the script, with its log beside it."""

    def __init__(self, folder: Path) -> None:
        self.script = Path(shutil.copy(FIXTURES / "requests/mixed.php", folder / "index.php"))
        self._log = folder / "own.log"
        self._log.touch()
        self._log.chmod(0o666)

    def path(self, number: int) -> str:
        """One of a mixture of quick requests."""
        kinds = "sleep spin large missing moved old-style warning throw fatal".split()
        return f"/{(kinds + ['plain'] * 7)[number % 16]}/{number}"

    def own_figures(self) -> dict[str, Any]:
        """By request id."""
        lines = map(str.split, self._log.read_text().splitlines())
        return {
            id: {"peak": int(peak), "seconds": float(seconds), "script_ns": int(script_ns)}
            for id, peak, seconds, script_ns in lines
        }

    def line_of(self, comment: str) -> int:
        lines = self.script.read_text().splitlines()
        return next(n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))
