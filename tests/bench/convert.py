"""Whether converting a million distinct stacks costs ten times what a hundred thousand do."""

import os
import random
import tempfile
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from harness.profiler import BINARY

SIZES = (100_000, 1_000_000)
FUNCTIONS = 5000
# The second row reads what the first writes.
CONVERSIONS = (
    ("folded", "pprof"),
    ("pprof", "folded"),
    ("folded", "speedscope"),
    ("folded", "callgrind"),
    ("folded", "svg"),
    ("folded", "html"),
)


class Cost(NamedTuple):
    cpu_seconds: float
    peak_mib: float


def write_stacks(path: Path, count: int) -> None:
    """Twelve frames deep. A stack's number, digit by digit, chooses six of them."""
    names = [f"App\\Module{n % 50}\\Class{n}::run" for n in range(FUNCTIONS)]
    trunk = ";".join(names[:6])
    counts = random.Random(1)
    with path.open("w") as out:
        for number in range(count):
            digits = f"{number:06}"
            frames = (names[int("1" + digits[:depth]) % FUNCTIONS] for depth in range(1, 7))
            out.write(f"{trunk};{';'.join(frames)} {counts.randint(1, 9)}\n")


def convert(source: Path, target: Path, form: str) -> Cost:
    argv = [str(word) for word in (BINARY, "report", source, "-f", form, "-o", target)]
    _, status, usage = os.wait4(os.posix_spawn(argv[0], argv, os.environ), 0)
    if status:
        raise RuntimeError(f"{' '.join(argv)} failed")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def measure(folder: Path, source: str, form: str) -> tuple[Cost, Cost]:
    """The small one runs before and after the large one, as the machine's speed drifts."""

    def once(size: int) -> Cost:
        target = folder / f"{size}.{form}" if form == "pprof" else Path(os.devnull)
        return convert(folder / f"{size}.{source}", target, form)

    few, many = SIZES
    costs = [once(size) for size in (few, few, many, few, few)]
    large = costs.pop(2)
    return Cost(*map(fmean, zip(*costs))), large


def run() -> None:
    with tempfile.TemporaryDirectory(prefix="phpperf-convert-") as folder:
        for size in SIZES:
            write_stacks(Path(folder, f"{size}.folded"), size)
        costs = [measure(Path(folder), source, form) for source, form in CONVERSIONS]
    print(f"Distinct stacks: {SIZES[0]:,} and {SIZES[1]:,}. A ratio of 10 is proportional.")
    print(f"{'':22}{'CPU s':>8}{'CPU s':>8}{'ratio':>7}{'MiB':>8}{'MiB':>8}{'ratio':>7}")
    for (source, form), (few, many) in zip(CONVERSIONS, costs):
        print(
            f"{source + ' to ' + form:22}{few.cpu_seconds:8.2f}{many.cpu_seconds:8.2f}"
            f"{many.cpu_seconds / few.cpu_seconds:7.1f}{few.peak_mib:8.0f}{many.peak_mib:8.0f}"
            f"{many.peak_mib / few.peak_mib:7.1f}"
        )
