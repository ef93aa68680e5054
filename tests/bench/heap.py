"""What `phpperf heap` takes for a million references and ten million, and how long it pauses."""

import re
import statistics
import tempfile
import time
from pathlib import Path

from harness import FIXTURES, builds
from harness.processes import Processes
from harness.profiler import Phpperf

from .figures import number, print_table

SIZES = (1_000_000, 10_000_000)
SHAPES = ("rows", "web")  # of fixtures/heap/tangles.php
ROUNDS = {1_000_000: 3, 10_000_000: 1}
UNITS = {"us": 0.001, "ms": 1, "s": 1000, "MiB": 1, "GiB": 1024}


def measure(phpperf: Phpperf, pid: int) -> dict[str, float]:
    start = time.monotonic()
    run, peak_kib = phpperf.run_measured("heap", pid, "--pause", "-o", "heap.pb.gz")
    seconds = time.monotonic() - start
    pause = re.search(r"paused for ([\d.]+) (\w+), to copy ([\d.]+) (\w+)", run.stderr)
    references = re.search(r"(\d+) references", run.stderr)
    if run.returncode or not pause or not references:
        raise RuntimeError(f"{run}")
    copy_mb = float(pause[3]) * UNITS[pause[4]] * 2**20 / 1e6
    return {
        "references": int(references[1]),
        "copy, MB": copy_mb,
        "s": seconds,
        "MB beyond the copy": peak_kib * 1024 / 1e6 - copy_mb,
        "pause, ms/MB": float(pause[1]) * UNITS[pause[2]] / copy_mb,
    }


def medians(folder: Path, shape: str, size: int) -> dict[str, float]:
    command = builds.get("8.2").command(
        FIXTURES / "heap/tangles.php", shape, size, ini={"memory_limit": -1}
    )
    with Processes() as processes:
        php = processes.start(command)
        php.wait_for_output("ready")
        rounds = [measure(Phpperf(processes, folder), php.pid) for _ in range(ROUNDS[size])]
    return {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}


def run() -> None:
    rows = []
    with tempfile.TemporaryDirectory(prefix="phpperf-heap-") as folder:
        for shape in SHAPES:
            few, many = (medians(Path(folder), shape, size) for size in SIZES)
            ratio = {name: many[name] / few[name] for name in few}
            for title, values in (shape, few), ("", many), ("ratio", ratio):
                rows.append([title, *map(number, values.values())])
    print_table([["", *few], *rows])
    print("Targets: 0.5 s and 100 MB for a million, ratios of 10, and 1 ms/MB of pause.")
