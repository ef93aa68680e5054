"""Compares what var_export() wrote with the same on one line."""

import re

_TOKEN = re.compile(
    rb"""\s*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|(=>|[(),]|[^\s(),'"]+))""", re.DOTALL
)
_ESCAPES = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"0": b"\0"}


def _unescape(match: re.Match[bytes]) -> bytes:
    return bytes.fromhex(match[1].decode()) if match[1] else _ESCAPES.get(match[2], match[2])


def tokens(source: bytes) -> list[str | bytes]:
    """Strings are bytes, with their parts joined. Layout and a class's first \\ are dropped."""
    found: list[str | bytes] = []
    for match in _TOKEN.finditer(source):
        single, double, word = match.groups()
        if word:
            if word == b")" and found[-1] == ",":
                found.pop()
            found.append(word.decode().lstrip("\\"))
            continue
        if double is None:
            text = re.sub(rb"\\(['\\])", rb"\1", single)
        else:
            text = re.sub(rb"\\(?:x(..)|(.))", _unescape, double)
        if found[-1:] == ["."]:
            before = found[-2]
            assert isinstance(before, bytes)
            found[-2:] = [before + text]
        else:
            found.append(text)
    return found
