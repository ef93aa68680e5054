"""Protobuf's wire format, to look into pprof files and to make them as other producers do."""

import gzip
from pathlib import Path
from typing import Any

# A value is an int, bytes, or for encode() the Fields of an inner message.
Fields = list[tuple[int, Any]]

SAMPLE_TYPE, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING = 1, 2, 3, 4, 5, 6
START_TIME, DURATION, PERIOD_TYPE, PERIOD, COMMENT = 9, 10, 11, 12, 13


def _varint(number: int) -> bytes:
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def encode(fields: Fields) -> bytes:
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [_varint(number << 3), _varint(value)]
        else:
            body = value if isinstance(value, bytes) else encode(value)
            parts += [_varint(number << 3 | 2), _varint(len(body)), body]
    return b"".join(parts)


def _take_varint(data: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while True:
        number |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return number, at


def decode(data: bytes) -> Fields:
    fields: Fields = []
    at = 0
    while at < len(data):
        tag, at = _take_varint(data, at)
        value, at = _take_varint(data, at)
        assert tag & 7 in (0, 2), "pprof has only varints and sized fields"
        if tag & 7 == 2:
            start, at = at, at + value
            fields.append((tag >> 3, data[start:at]))
        else:
            fields.append((tag >> 3, value))
    return fields


def numbers(packed: bytes) -> list[int]:
    found, at = [], 0
    while at < len(packed):
        number, at = _take_varint(packed, at)
        found.append(number)
    return found


def load(path: Path) -> Fields:
    return decode(gzip.decompress(path.read_bytes()))


def save(path: Path, fields: Fields) -> Path:
    path.write_bytes(gzip.compress(encode(fields)))
    return path


def every(fields: Fields, wanted: int) -> list[Any]:
    return [value for number, value in fields if number == wanted]


def without(fields: Fields, *unwanted: int) -> Fields:
    return [field for field in fields if field[0] not in unwanted]
