"""A running `phpperf requests --json`, and tests/fixtures/requests/mixed.php."""

import json
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

from . import FIXTURES
from .profiler import Phpperf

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


class Mixed:
    """A copy of the script, with its log beside it."""

    def __init__(self, folder: Path) -> None:
        self.script = Path(shutil.copy(FIXTURES / "requests/mixed.php", folder / "index.php"))
        self._log = folder / "own.log"
        self._log.touch()
        self._log.chmod(0o666)

    def own_figures(self) -> dict[str, Any]:
        """By request id."""
        return {each["id"]: each for each in map(json.loads, self._log.read_text().splitlines())}

    def line_of(self, comment: str) -> int:
        lines = self.script.read_text().splitlines()
        return next(n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))
