"""Recordings with --calls, and the programs in fixtures/calls/ that say what these must hold."""

import dataclasses
import json
import os
import re
import shutil
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

from . import FIXTURES
from .folded import Profile, Stack
from .php import Php
from .processes import Process
from .profiler import Phpperf, Recording
from .servers import new_folder

SCRIPTS = FIXTURES / "calls"
SECRET = "hunter2"
MARK = "[file /dev/null]"  # of mark() in common.php
KINDS = "sql|http|redis|memcached|file|lock|exec|hook|event|template|own"


def private_copy(php: Php, parent: Path) -> Php:
    """The same build in files of its own.

    A probe is on a file. On a shared one, a hot loop in any other test would have it dropped.
    """
    folder = new_folder(parent, "php")
    copies: dict[str, Any] = {}
    for part in ("binary", "fpm"):
        if original := getattr(php, part):
            copies[part] = Path(shutil.copy(original, folder))
    if php.extension_dir:
        copies["extension_dir"] = shutil.copytree(php.extension_dir, folder / "extensions")
    return dataclasses.replace(php, **copies)


def markers(stack: Stack, kinds: str = KINDS) -> Stack:
    return tuple(frame for frame in stack if re.match(rf"\[({kinds})[] ]", frame))


class Calls:
    """Once the recording has ended: `counts`, the time in `profile`, and `stats` on the calls."""

    def __init__(self, phpperf: Phpperf) -> None:
        self._phpperf = phpperf
        self.path = new_folder(phpperf.folder, "calls") / "run.pb.gz"
        self.flags = ("--calls", "-o", self.path)
        self.process: Process

    def take(self, recording: Recording) -> "Calls":
        self.process, self.profile = recording.process, recording.profile
        self.stats: dict[str, Any] = recording.stats["calls"]
        self.counts = self.report() if self.stats["kept"] else Profile()
        return self

    def report(self, *flags: object) -> Profile:
        options = ("--value", "calls", "-f", "folded", "-o", "-", *flags)
        return Profile.parse(self._phpperf.run("report", self.path, *options).stdout)

    def by_marker(self) -> Counter[str]:
        return Counter({leaf: n for (leaf,), n in self.counts.mapped(lambda s: s[-1:]).items()})

    def by_line(self) -> Counter[Stack]:
        """The form of expected(). Files that a library opens for itself are left out."""
        found: Counter[Stack] = Counter()
        for stack, count in self.report("--lines").items():
            if not (stack[-1].startswith("[file") and "(/usr/share/php/" in stack[-3]):
                lines = re.findall(r"/calls/(?!common)(\w+\.php:\d+)", ";".join(stack))
                found[(*lines[-1:], *markers(stack))] += count
        return found

    def assert_exact(self) -> None:
        assert (self.stats["counts"], self.stats["lost"]) == ("exact", 0), self.process


@contextmanager
def counting(phpperf: Phpperf, *arguments: object, **options: Any) -> Iterator[Calls]:
    """Records for the length of a `with` block."""
    calls = Calls(phpperf)
    with phpperf.recording(*calls.flags, *arguments, **options) as recording:
        calls.process = recording.process
        yield calls
    calls.take(recording)


def count(phpperf: Phpperf, *arguments: object, **options: Any) -> Calls:
    """A recording that ends by itself."""
    calls = Calls(phpperf)
    return calls.take(phpperf.record(*calls.flags, *arguments, **options))


def expected(output: str, with_uncounted: bool = False) -> Counter[Stack]:
    """How often a script says that it made each call: its place, then the markers on its stack."""
    errors = re.sub(r"(?m)^\[.*\]\n", "", output)
    assert not errors, errors
    lines = map(json.loads, output.splitlines())
    return Counter(tuple(call) for is_counted, *call in lines if is_counted or with_uncounted)


def assert_same(found: Counter[Any], wanted: Counter[Any]) -> None:
    lines = [f"{count} too few: {call}" for call, count in (wanted - found).items()]
    lines += [f"{count} too many: {call}" for call, count in (found - wanted).items()]
    assert wanted and not lines, "\n" + "\n".join(sorted(lines, key=lambda s: s.partition(":")[2]))


def breakpoints(pid: int) -> set[str]:
    """The names of the files whose code is not the same in the process as on the disk."""
    changed = set()
    code = re.compile(r"^(\w+)-(\w+) r-xp (\w+) \S+ \d+ +(/.*)", re.M)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for *numbers, path in code.findall(Path(f"/proc/{pid}/maps").read_text()):
            start, end, offset = (int(number, 16) for number in numbers)
            with open(path, "rb") as file:
                stored = os.pread(file.fileno(), end - start, offset)
            if os.pread(memory.fileno(), len(stored), start) != stored:
                changed.add(Path(path).name)
    return changed
