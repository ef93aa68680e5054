"""Measures phpperf. docs/performance.md has the method."""

import argparse
import importlib
import json
import os
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Callable

from harness import Unavailable
from harness.profiler import require_bpf
from harness.servers import new_folder

from . import (
    accuracy,
    calls,
    chart,
    cost,
    diff,
    fibers,
    jobs,
    losses,
    memory,
    requests,
    scale,
    startup,
    switches,
    targets,
    throughput,
    variables,
)
from .context import Bench
from .meters import bpf_statistics

FORMAT_VERSION = 1
PARTS: dict[str, Callable[[Bench], None]] = {
    module.__name__.rpartition(".")[2]: module.run
    for module in (cost, losses, throughput, accuracy, startup, switches, scale, calls, requests)
}
# Like those, but run only when named.
SLOW_PARTS: dict[str, Callable[[Bench], None]] = {
    "diff": diff.run,
    "fibers": fibers.run,
    "jobs": jobs.run,
    "memory": memory.run,
    "variables": variables.run,
}
# These take long or need a browser, and their figures are on other pages of the docs.
ON_REQUEST = ("agent", "convert", "heap", "page", "request_page")
# These measure a slowdown, to which the kernel's timing of each BPF run would add its own.
UNTIMED = ("throughput", "switches")


def program(text: str) -> Path:
    if not (path := shutil.which(text)):
        raise argparse.ArgumentTypeError(f"{text} is not a program; give its path")
    return Path(path).resolve()


def output_file(text: str) -> Path:
    """It is written only at the end, which may be an hour away."""
    path = Path(text).resolve()
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"cannot write {path}; name a file in an existing folder")
    return path


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./dev bench", description=__doc__)
    add = parser.add_argument
    parts = (
        f"{', '.join(PARTS)} (the default is all of these); {', '.join([*SLOW_PARTS, *ON_REQUEST])}"
    )
    add("parts", nargs="*", metavar="PART", help=parts)
    add("--rounds", type=int, default=3, help="repeat each measurement (default 3)")
    add("--seconds", type=float, default=1, help="the shortest window (default 1)")
    add("--scenarios", default="", metavar="REGEX", help="only these, such as '^32 d.*999'")
    add("--profilers", default="", metavar="REGEX", help="only these, such as 'phpperf$|field'")
    for name, what in (("phpspy", "phpspy"), ("otel", "OpenTelemetry's ebpf-profiler")):
        variable = f"PHPPERF_BENCH_{name.upper()}"
        default = os.environ.get(variable) or None
        add(f"--{name}", type=program, default=default, help=f"{what} (default: ${variable})")
    add("--other-phpperf", type=program, metavar="PATH", help="a second build to compare with")
    add("--json", type=output_file, metavar="FILE", help="keep the figures of every round")
    add("--chart", type=output_file, metavar="FILE", help="draw the costs as SVG")
    options = parser.parse_args()
    if unknown := set(options.parts) - {*PARTS, *SLOW_PARTS, *ON_REQUEST}:
        parser.error(f"there is no part {unknown.pop()}; the parts are {parts}")
    if options.rounds < 1 or not options.seconds > 0:
        parser.error("--rounds and --seconds must be above 0")
    if options.chart and "cost" not in (options.parts or PARTS):
        parser.error("--chart needs the part cost")
    return options


def main() -> None:
    options = parse_arguments()
    parts = options.parts or list(PARTS)
    bench = Bench(
        new_folder(None, "phpperf-bench"),
        *(options.rounds, options.seconds, options.scenarios, options.profilers),
        *(options.phpspy, options.otel, options.other_phpperf),
    )
    for name in ("phpspy", "otel"):
        if not getattr(options, name) and {"cost", "accuracy"} & set(parts):
            print(f"Leaving out {name}: give its path with --{name}.")
    try:
        for part in parts:
            if part in ON_REQUEST:
                importlib.import_module(f"bench.{part}").run()
                continue
            require_bpf()
            run = (PARTS | SLOW_PARTS)[part]
            print(f"\n{part}: {run.__doc__}", flush=True)
            with nullcontext() if part in UNTIMED else bpf_statistics():
                run(bench)
        targets.print_targets(bench.figures)
        if options.chart:
            options.chart.write_text(chart.draw(bench.figures))
    finally:
        shutil.rmtree(bench.folder)
        if options.json:
            document = {"format_version": FORMAT_VERSION, "figures": bench.figures}
            options.json.write_text(json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    try:
        main()
    except Unavailable as reason:
        sys.exit(f"bench: {reason}")
