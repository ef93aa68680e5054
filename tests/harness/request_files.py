"""Writes .requests files as docs/formats.md describes them, with none of phpperf's code."""

import struct
import zlib
from typing import Any, Iterable

from . import proto

MAGIC = b"\x89phpperf requests\n"
MS = 10**6
EPOCH = 1772373909 * 10**9  # 2026-03-01T14:05:09Z
RUNNING, RUNNABLE, BLOCKED, CALL = 0, 1, 2, 4

_NUMBERS = dict(pid=3, tid=4, duration_ns=6, client_ns=7, cpu_ns=8, blocked_ns=9, runnable_ns=10)
_NUMBERS |= dict(status=11, peak_bytes=12, are_calls_exact=13, failure=16, failure_line=19)
_NUMBERS |= dict(signal=20, trace_id=21, span_id=22, request_id=23, is_unfinished=24)
_NUMBERS |= dict(is_approximate=25, dropped_events=26)
_TEXTS = dict(endpoint=1, failure_class=17, failure_file=18)
STRINGS, FUNCTIONS, FRAMES, STACKS, LABEL_SETS = 3, 4, 6, 7, 8


def chunk(content: bytes, compressed: bool = False) -> bytes:
    stored = zlib.compress(content) if compressed else content
    return struct.pack("<III", len(stored), len(content), zlib.crc32(stored)) + stored


class Part:
    """A stack is frames from the root, joined by "|"; each is "name" or "name@file@line"."""

    def __init__(self, period_ns: int = 10 * MS, is_selection: bool = False) -> None:
        header = proto.encode([(1, [(1, period_ns), (2, int(is_selection))])])
        self.data = MAGIC + b"\1" + chunk(header)
        self._tables: dict[int, dict[Any, int]] = {}
        self._new: proto.Fields = []
        self._new_strings = b""

    def _row(self, table: int, row: Any) -> int:
        rows = self._tables.setdefault(table, {})
        if row not in rows and table == STRINGS:
            self._new_strings += row.encode(errors="surrogateescape") + b"\0"
        elif row not in rows:
            self._new += [(table, number) for number in row]
        return rows.setdefault(row, len(rows) + 1)

    def _text(self, text: str) -> int:
        return self._row(STRINGS, text) if text else 0

    def _stack(self, frames: str) -> int:
        stack = 0
        for frame in frames.split("|"):
            name, file, line = (*frame.split("@"), "", "0")[:3]
            kind = 0 if file else 4 if name.startswith("[") else 1
            function = self._row(FUNCTIONS, (self._text(name), self._text(file), 0, kind))
            stack = self._row(STACKS, (stack, self._row(FRAMES, (function, int(line), 0, 0))))
        return stack

    def add(
        self, start_ns: int, events: Iterable[tuple[int, str, int]] = (), **fields: Any
    ) -> "Part":
        """An event is a state, a stack and a length. It follows the one before."""
        pool = self._row(LABEL_SETS, (1, self._text("pool"), self._text("shop")))
        request: proto.Fields = [(2, pool)]
        if "last_stack" in fields:
            request.append((15, self._stack(fields.pop("last_stack"))))
        for key, value in (dict(pid=41, tid=41, status=200, are_calls_exact=1) | fields).items():
            if key in _TEXTS:
                request.append((_TEXTS[key], self._text(str(value))))
            else:
                request.append((_NUMBERS[key], value.encode() if isinstance(value, str) else value))
        for state, frames, ns in events:
            request += [(14, 2 * number) for number in (ns, ns, self._stack(frames), state)]
        body = proto.encode(request) + struct.pack("<Bq", 5 << 3 | 1, EPOCH + start_ns)
        self.data += chunk(proto.encode([(2, body), (STRINGS, self._new_strings), *self._new]))
        self._new, self._new_strings = [], b""
        return self
