"""A FastCGI client: one request on one connection."""

import socket
import struct
from pathlib import Path
from typing import Mapping

from .processes import PATIENCE

BEGIN_REQUEST, END_REQUEST, PARAMS, STDIN, STDOUT, STDERR = 1, 3, 4, 5, 6, 7
RESPONDER = 1
HEADER = struct.Struct(">BBHHBx")  # version, type, request id, content length, padding length
MAX_CONTENT = 65535


def _record(kind: int, content: bytes = b"") -> bytes:
    return HEADER.pack(1, kind, 1, len(content), 0) + content


def _pair(name: str, value: str) -> bytes:
    texts = [text.encode(errors="surrogateescape") for text in (name, value)]
    sizes = [len(text) for text in texts]
    prefixes = [bytes([n]) if n < 128 else struct.pack(">I", n | 1 << 31) for n in sizes]
    return b"".join(prefixes + texts)


def head(params: Mapping[str, str]) -> bytes:
    """All of a request but its body."""
    records = [_record(BEGIN_REQUEST, struct.pack(">HB5x", RESPONDER, 0))]
    records += [_record(PARAMS, _pair(name, value)) for name, value in params.items()]
    return b"".join(records) + _record(PARAMS)


def request(address: Path, params: Mapping[str, str], body: bytes = b"") -> tuple[bytes, bytes]:
    """Returns the response with its headers, and what the application logged."""
    records = [head(params)]
    records += [_record(STDIN, body[i:][:MAX_CONTENT]) for i in range(0, len(body), MAX_CONTENT)]
    records.append(_record(STDIN))
    streams = {STDOUT: b"", STDERR: b""}
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
        connection.settimeout(PATIENCE)
        connection.connect(str(address))
        connection.sendall(b"".join(records))
        while header := replies.read(HEADER.size):
            _, kind, _, length, padding = HEADER.unpack(header)
            content = replies.read(length + padding)[:length]
            if kind == END_REQUEST:
                return streams[STDOUT], streams[STDERR]
            streams[kind] += content
    raise ConnectionError(f"the response was cut short: {streams}")
