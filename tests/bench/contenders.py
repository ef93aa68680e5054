"""The profilers by name."""

import re
from functools import partial
from typing import Callable, Iterable

from harness.processes import Processes

from .context import Bench
from .otel import Otel
from .profilers import Baseline, Excimer, Ours, Phpspy, Profiler

Factory = Callable[[Bench, Processes, int], Profiler]

ALONE, EMPTY, LOOK_UP, PER_FIELD = "no profiler", "empty program", "one look-up", "read per field"
OURS, NATIVE, OTHER = "phpperf", "phpperf --native", "other phpperf"
WALL, OTHER_WALL = "phpperf --mode wall", "other phpperf --mode wall"
EXCIMER, PHPSPY, OTEL = "Excimer", "phpspy", "OpenTelemetry"


def choose(bench: Bench, names: Iterable[str], *flags: str) -> dict[str, Factory]:
    """Those of `names` that are at hand and wanted. `flags` go to phpperf."""
    known: dict[str, Factory] = {
        ALONE: Profiler,
        EMPTY: partial(Baseline, program="empty"),
        LOOK_UP: partial(Baseline, program="look_up"),
        PER_FIELD: partial(Baseline, program="per_field"),
        OURS: partial(Ours, flags=flags),
        NATIVE: partial(Ours, flags=(*flags, "--native")),
        WALL: partial(Ours, flags=(*flags, "--mode", "wall")),
        EXCIMER: Excimer,
    }
    if bench.other_phpperf:
        known[OTHER] = partial(Ours, flags=flags, binary=bench.other_phpperf)
        known[OTHER_WALL] = partial(known[OTHER], flags=(*flags, "--mode", "wall"))
    if bench.phpspy:
        known[PHPSPY] = Phpspy
    if bench.otel:
        known[OTEL] = Otel
    return {
        name: known[name] for name in names if name in known and re.search(bench.profilers, name)
    }
