"""Decodes what the agent sends with Google's protobuf library, as strictly as its receivers."""

import base64
import functools
import gzip
import importlib
import json
import re
import subprocess
import time
import uuid
from dataclasses import dataclass
from typing import Any, Iterable

from . import FIXTURES
from .folded import Profile, Stack
from .servers import require_program

Labels = dict[str, str]

UNITS = {"cpu": "nanoseconds", "wall": "nanoseconds", "calls": "count"}

TRACE_KEYS = {"trace_id", "span_id"}

# OpenTelemetry's names for three of the labels.
CONVENTIONS = {
    "service.name": "service_name",
    "host.name": "host",
    "k8s.namespace.name": "namespace",
    "process.runtime.version": "php_version",
}


@dataclass
class Upload:
    """One profile. The labels of a sample include those of its series."""

    kind: str  # "cpu", "wall" or "calls"
    start_ns: int
    duration_ns: int
    samples: list[tuple[Stack, Labels, int]]
    id: str = ""


def merged(uploads: Iterable[Upload], kind: str = "cpu", **wanted: str) -> Profile:
    """Nanoseconds or calls by stack, of the samples that have the wanted labels."""
    profile = Profile()
    for upload in uploads:
        for stack, labels, ns in upload.samples:
            if upload.kind == kind and wanted.items() <= labels.items():
                profile[stack] += ns
    return profile


def label_values(uploads: Iterable[Upload], name: str) -> set[str]:
    return {labels[name] for one in uploads for _, labels, _ in one.samples if name in labels}


def _protobuf(module: str) -> Any:
    return importlib.import_module(f"google.protobuf.{module}")


@functools.cache
def message_types() -> dict[str, Any]:
    protoc = require_program("protoc", "protobuf-compiler")
    argv = [protoc, "--descriptor_set_out=/dev/stdout", "wire.proto"]
    schema = subprocess.check_output(argv, cwd=FIXTURES / "agent")
    files = _protobuf("descriptor_pb2").FileDescriptorSet.FromString(schema).file
    return dict(_protobuf("message_factory").GetMessages(files))


def _parse(name: str, data: bytes) -> Any:
    message = message_types()[f"wire.{name}"].FromString(data)
    whole = message.SerializeToString()
    message.DiscardUnknownFields()
    assert message.SerializeToString() == whole, f"{name} has unknown fields"
    return message


def _labels(pairs: Iterable[tuple[str, str]]) -> Labels:
    labels: Labels = {}
    for name, value in pairs:
        assert name not in labels, f"the label {name} comes twice"
        assert re.fullmatch(r"[a-zA-Z_]\w*", name, re.ASCII), name
        assert 0 < len(value.encode()) <= 2048, name
        labels[name] = value
    assert len(labels) <= 30
    return labels


def _within_limits(upload: Upload, size: int) -> Upload:
    """Pyroscope's defaults. A profile larger than its burst would get 429 for ever."""
    assert size <= 2_000_000 and 0 < len(upload.samples) <= 16_000
    assert -600 < time.time() - upload.start_ns / 1e9 < 3600 and upload.duration_ns > 0
    for stack, labels, ns in upload.samples:
        assert 0 < len(stack) <= 1000 and all(stack) and ns > 0
        assert "service_name" in labels and not {"pid", "thread"} & labels.keys()
    return upload


def read_pprof(data: bytes, series: Iterable[tuple[str, str]] = ()) -> Upload:
    profile = _parse("Pprof", gzip.decompress(data))
    text = profile.string_table
    assert text[0] == "" and profile.period > 0
    for table in (profile.mapping, profile.function, profile.location):
        assert [row.id for row in table] == list(range(1, len(table) + 1)), "Parca counts ids up"
    types = [(text[each.type], text[each.unit]) for each in profile.sample_type]
    kind = text[profile.period_type.type]
    assert types[-1] == (kind, UNITS[kind]) and text[profile.period_type.unit] == UNITS[kind]
    assert all(re.fullmatch(r"\w+", name) for name, _ in types)
    return pprof_upload(profile, series)


def pprof_upload(profile: Any, series: Iterable[tuple[str, str]] = ()) -> Upload:
    text = profile.string_table
    types = [text[each.type] for each in profile.sample_type]
    names = {function.id: text[function.name] for function in profile.function}
    frames = {location.id: names[location.line[0].function_id] for location in profile.location}
    samples = []
    for sample in profile.sample:
        assert len(sample.value) == len(types)
        labels = _labels([*series, *((text[each.key], text[each.str]) for each in sample.label)])
        stack = tuple(frames[location] for location in reversed(sample.location_id))
        samples.append((stack, labels, sample.value[-1]))
    return Upload(types[-1], profile.time_nanos, profile.duration_nanos, samples)


def _read_series(pairs: Any, sample: Any) -> Upload:
    labels = [(pair.name, pair.value) for pair in pairs]
    upload = read_pprof(sample.raw_profile, labels)
    assert dict(labels)["__name__"] == {"cpu": "process_cpu"}.get(upload.kind, upload.kind)
    assert "service_name" in dict(labels) and not TRACE_KEYS & dict(labels).keys()
    return _within_limits(upload, len(gzip.decompress(sample.raw_profile)))


def read_pyroscope(body: bytes) -> Upload:
    [series] = _parse("PushRequest", body).series
    [sample] = series.samples
    upload = _read_series(series.labels, sample)
    assert upload.samples[0][1]["__delta__"] == "false"
    upload.id = uuid.UUID(sample.ID).hex
    return upload


def read_parca(body: bytes) -> Upload:
    request = _protobuf("json_format").Parse(body, message_types()["wire.WriteRawRequest"]())
    [series] = request.series
    [sample] = series.samples
    upload = _read_series(series.labels.labels, sample)
    assert request.normalized
    assert all(len(labels) == len(series.labels.labels) for _, labels, _ in upload.samples)
    return upload


def read_otlp(body: bytes) -> Upload:
    return otlp_upload(_parse("ExportProfilesServiceRequest", body))


def read_otlp_json(line: str) -> Upload:
    """A line from the Collector's file exporter. It writes ids in hex, and interns more text."""
    document = json.loads(line)
    text, [resource] = document["dictionary"]["stringTable"], document["resourceProfiles"]
    for pair in resource["resource"]["attributes"]:
        pair["key"] = text[pair.pop("keyStrindex")]
        pair["value"] = {"stringValue": text[pair["value"]["stringValueStrindex"]]}
    for profile in resource["scopeProfiles"][0]["profiles"]:
        profile["profileId"] = base64.b64encode(bytes.fromhex(profile["profileId"])).decode()
    for link in document["dictionary"].get("linkTable", []):
        for key, digits in link.items():
            link[key] = base64.b64encode(bytes.fromhex(digits)).decode()
    request = message_types()["wire.ExportProfilesServiceRequest"]()
    return otlp_upload(_protobuf("json_format").ParseDict(document, request))


def otlp_upload(request: Any) -> Upload:
    tables = request.dictionary
    text = tables.string_table
    assert text[0] == "" and len(set(text)) == len(text)
    for name in ("mapping", "location", "function", "link", "attribute", "stack"):
        first = getattr(tables, f"{name}_table")[0]
        assert not any(str(value) for _, value in first.ListFields()), f"{name} 0 is not empty"
    [resource] = request.resource_profiles
    [scope] = resource.scope_profiles
    [profile] = scope.profiles
    described = [(pair.key, pair.value.string_value) for pair in resource.resource.attributes]
    assert "service.name" in dict(described)
    series = [(CONVENTIONS.get(key, key), value) for key, value in described]
    kind, unit = text[profile.period_type.type_strindex], text[profile.period_type.unit_strindex]
    values = text[profile.sample_type.type_strindex], text[profile.sample_type.unit_strindex]
    assert unit == UNITS[kind] and profile.period > 0
    # Pyroscope takes nothing else for process_cpu.
    assert values == (("samples", "count") if kind == "cpu" else (kind, unit))
    assert len(profile.profile_id) == 16 and any(profile.profile_id)

    def frame(location: int) -> str:
        [line] = tables.location_table[location].lines
        return str(text[tables.function_table[line.function_index].name_strindex])

    samples = []
    for sample in profile.samples:
        stack = tuple(map(frame, reversed(tables.stack_table[sample.stack_index].location_indices)))
        rows = [tables.attribute_table[index] for index in sample.attribute_indices]
        own = [(text[row.key_strindex], row.value.string_value) for row in rows]
        assert not TRACE_KEYS & dict(series + own).keys(), "OTLP has links for these"
        if sample.link_index:
            link = tables.link_table[sample.link_index]
            assert (len(link.trace_id), len(link.span_id)) == (16, 8)
            own += [("trace_id", link.trace_id.hex()), ("span_id", link.span_id.hex())]
        [value] = sample.values
        samples.append(
            (stack, _labels(series + own), value * profile.period if kind == "cpu" else value)
        )
    upload = Upload(kind, profile.time_unix_nano, profile.duration_nano, samples)
    upload.id = profile.profile_id.hex()
    return _within_limits(upload, request.ByteSize())
