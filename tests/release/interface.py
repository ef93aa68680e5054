"""What scripts can rely on, as a set of lines. A later phpperf may add lines, and lose none."""

import json
import re
import urllib.error
from contextlib import suppress
from pathlib import Path
from typing import Any, Iterator

from harness.agent import Agent
from harness.profiler import Phpperf
from harness.receiver import SINKS, Receiver
from harness.servers import http_get, new_folder

from .content import Pprof

ROUTES = ["/metrics", "/healthz"]
FORMATS = ["pprof", "folded", "svg", "html", "speedscope", "callgrind"]
# Whether a process has these depends on where the tests run.
HOST_LABELS = {"unit", "container", "pod"}


def of_commands(phpperf: Phpperf, profile: Path) -> Iterator[str]:
    for command in re.findall(r"^  ([a-z]\S*)", phpperf.run("--help").stdout, re.M):
        yield f"command {command}"
        text = phpperf.run(command, "--help").stdout
        for short, name, value in re.findall(r"^  (?:(-.),|   ) (--[\w-]+)(=?)", text, re.M):
            for flag in (short, name) if short else (name,):
                yield f"flag {command} {flag}{' VALUE' if value else ''}"
    for name in FORMATS:
        if not phpperf.run("report", profile, "-f", name, "-o", "-", check=False).returncode:
            yield f"format {name}"


def json_keys(path: str, value: Any) -> Iterator[str]:
    yield f"key {path}"
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from json_keys(f"{path}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from json_keys(f"{path}[]", inner)
    elif value is not None:
        yield f"key {path} is {type(value).__name__}"


def of_outputs(phpperf: Phpperf, pid: int, php: Path) -> Iterator[str]:
    """`pid` is that of a pool with a stuck request, and no other."""
    folder = new_folder(phpperf.folder, "outputs")
    target = ("-p", pid, "--mode", "wall", "-d", "200ms")
    files = ("-o", folder / "run.pb.gz", "--stats", folder / "stats.json")
    phpperf.run("record", *target, "--slower-than", "1ms", *files)
    yield from json_keys("stats", json.loads((folder / "stats.json").read_text()))
    profile = Pprof((folder / "run.pb.gz").read_bytes())
    yield from (f"pprof type {name} in {unit}" for name, unit in profile.types)
    yield from (f"pprof label {name}" for name in profile.label_names() - HOST_LABELS)

    header, *samples = phpperf.run("trace", "--json", *target).stdout.splitlines()
    lines = [*json_keys("trace header", json.loads(header))]
    lines += json_keys("trace sample", json.loads(samples[0]))
    lines += json_keys(
        "oneshot", json.loads(phpperf.run("oneshot", "--json", "--args", pid).stdout)
    )
    lines += json_keys("offsets", json.loads(phpperf.run("offsets", php).stdout))
    of_host = re.compile(rf"labels\.({'|'.join(HOST_LABELS)})\b|\.({'|'.join(HOST_LABELS)}) is ")
    yield from (line for line in lines if not of_host.search(line))


def of_agent(phpperf: Phpperf, pid: int) -> Iterator[str]:
    with Receiver() as receiver:
        sinks = ("--dir", new_folder(phpperf.folder, "profiles"), *receiver.start().flags())
        agent = Agent(phpperf, "-p", pid, "--mode", "wall", "--interval", "200ms", *sinks)
        for route in ROUTES:
            with suppress(urllib.error.HTTPError):
                http_get(agent.port, route)
                yield f"route GET {route}"
        page = http_get(agent.port, "/metrics")
        agent.process.wait_until(lambda: all(map(receiver.uploads, SINKS)), "a profile in each")
        agent.stop()
    yield from (f"pushes to {request.target}" for request in receiver.accepted)
    for name, kind in re.findall(r"^# TYPE (\S+) (\S+)", page, re.M):
        yield f"metric {name} is a {kind}"
    for series in re.findall(r"^([^#].*) \S+$", page, re.M):
        yield "metric " + re.sub(r'version="[^"]*"', "version", series)
