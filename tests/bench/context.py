"""What every part of the benchmark is given."""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from harness.processes import Processes
from harness.profiler import BINARY, Phpperf

from .figures import Figures

HERE = Path(__file__).parent


@dataclass
class Bench:
    folder: Path
    rounds: int
    seconds: float  # the shortest window; a scenario with few samples takes a multiple
    scenarios: str
    profilers: str
    phpspy: Path | None
    otel: Path | None
    other_phpperf: Path | None
    figures: Figures = field(default_factory=Figures)

    def phpperf(self, processes: Processes, binary: Path = BINARY) -> Phpperf:
        return Phpperf(processes, self.folder, binary)

    def wants(self, scenario: str) -> bool:
        return bool(re.search(self.scenarios, scenario))


def progress(text: str) -> None:
    print(f"  {text}", file=sys.stderr, flush=True)
