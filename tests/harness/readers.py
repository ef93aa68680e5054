"""The real readers of the formats that phpperf writes."""

import functools
import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

from .cache import cached, from_conda, run_tool
from .folded import Profile

SPEEDSCOPE = "speedscope@1.25.0"
TRACE_ENGINE = "@paulirish/trace_engine@0.0.71"
OLDEST_GO = (1, 22)  # Debian 12's 1.19 cannot disassemble a position-independent program


def _from_conda(package: str, program: str) -> Path:
    return from_conda(f"{package}-conda", package) / "bin" / program


def _go_version(go: Path) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", run_tool(go, "env", "GOVERSION"))[:3]))


@functools.cache
def _go() -> Path:
    found = shutil.which("go")
    if found and _go_version(Path(found)) >= OLDEST_GO:
        return Path(found)
    return _from_conda("go-nocgo", "go")


def go_build(name: str, *arguments: object) -> Path:
    """Builds a position-independent Go program once. `name` must change when its source does."""

    def build(folder: Path) -> None:
        settings = ("CGO_ENABLED=0", "GOTOOLCHAIN=local")
        command = (_go(), "build", "-buildmode=pie", "-o", "program", *arguments)
        run_tool("env", *settings, *command, cwd=folder)

    return cached(f"{name}-go{'.'.join(map(str, _go_version(_go())))}", build) / "program"


def pprof(*arguments: object) -> str:
    """`go tool pprof`. Recent releases of Go ship only its source."""
    return run_tool(go_build("pprof", "cmd/pprof"), *arguments)


def pprof_stacks(path: Path, sample_type: str = "samples") -> Profile:
    unit = () if sample_type in ("samples", "calls") else ("-unit=ns",)
    text = pprof("-traces", f"-sample_index={sample_type}", *unit, path)
    profile = Profile()
    for trace in re.split(r"^-+\+-+\n", text, flags=re.MULTILINE)[1:-1]:
        found = re.search(r"^ *(\d+)(?:ns)?   ", trace, flags=re.MULTILINE)
        assert found, trace
        start = found.end()
        leaf, *callers = trace[start:].split("\n")[:-1]
        names = [leaf, *(name.removeprefix(" " * 13) for name in callers)]
        profile[tuple(name.removesuffix(" (inline)") for name in reversed(names))] += int(found[1])
    return profile


def pprof_lines(path: Path, function: str) -> Counter[tuple[int, str]]:
    """The self samples that `-list` shows beside each line's number and text."""
    text = pprof("-sample_index=samples", "-list", function, path)
    rows = re.findall(r"^ *(\d+) +\d+ +(\d+):(.*)$", text, flags=re.MULTILINE)
    return Counter({(int(number), source): int(count) for count, number, source in rows})


def pprof_instructions(function: str, *files: Path) -> list[tuple[str, int]]:
    """Each routine that `-disasm` lists, with the self samples beside its instructions."""
    try:
        text = pprof("-sample_index=samples", "-disasm", function, *files)
    except RuntimeError as failure:
        if "no matches found" in str(failure):
            return []
        raise
    routines = re.split(r"^ROUTINE =+ ", text, flags=re.MULTILINE)[1:]
    counted = re.compile(r"^ *(\d+) +\d+ +[0-9a-f]+: \S", flags=re.MULTILINE)
    return [(part.split("\n")[0], sum(map(int, counted.findall(part)))) for part in routines]


def _node_tool(*argv: object) -> str:
    search = os.environ["PATH"]
    if not (shutil.which("npm") and shutil.which("node")):
        search = f"{_from_conda('nodejs', 'npm').parent}:{search}"
    return run_tool("env", f"PATH={search}", *argv)


def _from_npm(package: str) -> Path:
    def install(folder: Path) -> None:
        quietly = ("--no-audit", "--no-fund", "--ignore-scripts")
        _node_tool("npm", "install", "--prefix", folder, *quietly, package)

    modules = cached(package.replace("/", "-"), install) / "node_modules"
    return modules / package.rsplit("@", 1)[0]


def trace_engine_tracks(path: Path) -> Any:
    """Each thread with its tree of slices, as Chrome's DevTools read a trace."""
    script = Path(__file__).with_name("trace_engine_import.js")
    return json.loads(_node_tool("node", script, _from_npm(TRACE_ENGINE), path))


def speedscope_stacks(path: Path) -> tuple[str, Profile]:
    """The unit, and the weight of each stack, as speedscope's importer reads them."""
    release = _from_npm(SPEEDSCOPE) / "dist/release"
    script = Path(__file__).with_name("speedscope_import.js")
    read = json.loads(_node_tool("node", script, *release.glob("speedscope-*.js"), path))
    profile = Profile()
    for names, weight in read["stacks"]:
        profile[tuple(names)] += weight
    return read["unit"], profile


def callgrind_samples(path: Path, inclusive: bool = False) -> dict[str, int]:
    """The samples that callgrind_annotate gives each "file:function", and "PROGRAM TOTALS"."""
    options = (f"--inclusive={'yes' if inclusive else 'no'}", "--show-percs=no", "--auto=no")
    # It shortens a path below its own folder for a caller but not for a callee, and so splits it.
    everything = ("--show=Samples", "--threshold=100")
    text = run_tool("callgrind_annotate", *everything, *options, path, cwd=path.parent)
    rows = re.findall(r"^ *([\d,]+)  (.*)$", text, flags=re.MULTILINE)
    return {name: int(count.replace(",", "")) for count, name in rows if count != "0"}
