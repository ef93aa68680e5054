"""What MariaDB says that it ran, reduced to shapes with none of phpperf's code."""

import re
from collections import Counter
from contextlib import contextmanager
from typing import Iterator

from .servers import MariaDb

_ENTRY = re.compile(r"^(?:\d{6} +\d+:\d\d:\d\d|\t)\t *\d+ ([A-Z][\w ]*)\t", re.M)
_TOKEN = re.compile(
    r"""(?P<comment>/\*.*?\*/)|`[^`]*`
    |(?P<literal>x?'(?:\\.|''|[^'\\])*'|"(?:\\.|""|[^"\\])*"|(?<![\w)] )-?\b\d[\d.]*\b|\b\d[\d.]*\b)
    |\w+""",
    re.S | re.X,
)


def squeezed(statement: str) -> str:
    return "".join(statement.split())


def shape(statement: str) -> str:
    """With no spaces at all."""
    text = squeezed(
        _TOKEN.sub(lambda m: "?" if m["literal"] else "" if m["comment"] else m[0], statement)
    )
    text = re.sub(r"IN\([?,]+\)", "IN(?)", text)
    return re.sub(r"VALUES\((\?|NULL|,|\),\()+\)", "VALUES(?)", text)


@contextmanager
def statements(database: MariaDb) -> Iterator[Counter[str]]:
    """After the `with` block, holds how often each shape was run within it."""
    start = database.general_log.stat().st_size
    found: Counter[str] = Counter()
    yield found
    parts = _ENTRY.split(database.general_log.read_bytes()[start:].decode(errors="replace"))
    found.update(shape(text) for kind, text in zip(parts[1::2], parts[2::2]) if kind == "Query")
