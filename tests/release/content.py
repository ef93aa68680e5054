"""All that a profile holds, as lines of text, decoded by Google's protobuf library."""

import gzip
from collections import Counter
from pathlib import Path
from typing import Collection

from harness import wire
from harness.profiler import Phpperf

# What `report` reads of a release's folder.
PROFILES = ["run.pb.gz", "run.folded", "run.trace", "run.jsonl", "kit.folded", "agent"]
BY_EVERY_LABEL = ("--lines", "--by", "pid,thread,pool,script,php_version,endpoint")
# The variables that every_setting.conf names.
SECRETS = {"SHOP_PASSWORD": "password", "SHOP_TOKEN": "token"}


class Pprof:
    def __init__(self, data: bytes) -> None:
        self._profile = wire.message_types()["wire.Pprof"].FromString(gzip.decompress(data))
        self._text = text = self._profile.string_table
        self.types = [(text[each.type], text[each.unit]) for each in self._profile.sample_type]

    def label_names(self) -> set[str]:
        return {self._text[label.key] for sample in self._profile.sample for label in sample.label}

    def _frames(self) -> dict[int, str]:
        functions = {function.id: function for function in self._profile.function}
        frames = {}
        for location in self._profile.location:
            [line] = location.line
            function = functions[line.function_id]
            name, file = self._text[function.name], self._text[function.filename]
            frames[location.id] = f"{name} ({file}:{line.line})" if file else name
        return frames

    def lines(self, labels: Collection[str]) -> list[str]:
        """Of wall time, or of counts if it has no time. Other labels than these are left out."""
        profile, text, frames = self._profile, self._text, self._frames()
        kind = next(t for t in (("wall", "nanoseconds"), ("samples", "count")) if t in self.types)
        values: Counter[str] = Counter()
        for sample in profile.sample:
            pairs = sorted((text[label.key], text[label.str]) for label in sample.label)
            words = [f"{name}={value}" for name, value in pairs if name in labels]
            words += [frames[location] for location in reversed(sample.location_id)]
            values[";".join(words)] += sample.value[self.types.index(kind)]
        span = f"from {profile.time_nanos} for {profile.duration_nanos}"
        head = f"{' in '.join(kind)}, period {profile.period}, {span}"
        return [head, *(f"{stack} {value}" for stack, value in sorted(values.items()) if value)]


def as_pprof(phpperf: Phpperf, path: Path) -> Pprof:
    phpperf.run("report", path, "-o", "read.pb.gz")
    return Pprof((phpperf.folder / "read.pb.gz").read_bytes())


def as_folded(phpperf: Phpperf, path: Path) -> str:
    by = () if path.suffix == ".folded" else BY_EVERY_LABEL
    return phpperf.run("report", path, "-f", "folded", *by).stdout
