"""CPU for each kept sample, samples kept, slowdown and memory: phpperf beside the others."""

from itertools import product
from typing import NamedTuple, Sequence

from harness.processes import Processes

from .contenders import ALONE, EMPTY, EXCIMER, NATIVE, OTEL, OTHER, OURS, PER_FIELD, PHPSPY, choose
from .context import Bench, progress
from .figures import Round, number
from .window import measure
from .workloads import Site, Stack, Workload

DEPTHS = (8, 32, 200, 1000)
MODES = ("opcache", "plain")
COLUMNS = {
    "bpf": "BPF µs",
    "user": "user µs",
    "cpu": "both µs",
    "with_timer": "with the interrupt µs",
    "kept_percent": "kept %",
    "slowdown_percent": "slowdown %",
    "mb": "MB",
    "first_sample_ms": "first sample ms",
}


class Scenario(NamedTuple):
    workload: Workload
    hz: int
    windows: int  # its window is this many times --seconds
    profilers: Sequence[str]

    @property
    def name(self) -> str:
        return f"{self.workload.name}, {self.hz} Hz"


def scenarios(bench: Bench, processes: Processes) -> list[Scenario]:
    """The peers are slow to measure, so they take part in only some."""
    ours = (OURS, OTHER)
    most = (ALONE, EMPTY, *ours, NATIVE, PER_FIELD, PHPSPY, OTEL)
    stacks = {key: Stack(bench.folder, *key) for key in product(DEPTHS, (False, True), MODES)}
    sites = {key: Site(processes, bench.folder, *key) for key in product((1, 64), MODES)}
    stack, site = stacks.pop((32, False, "opcache")), sites.pop((1, "opcache"))
    return [
        Scenario(stack, 999, 2, (*most, EXCIMER)),
        Scenario(stack, 99, 2, (*ours, PER_FIELD, PHPSPY)),
        Scenario(site, 99, 4, most),
        Scenario(site, 999, 2, (*ours, PER_FIELD)),
        *(Scenario(each, 99, 2, (*ours, PHPSPY)) for each in sites.values()),
        *(
            Scenario(each, 999, 1, (*ours, PER_FIELD) if key[1:] == (False, "opcache") else ours)
            for key, each in stacks.items()
        ),
    ]


def against(values: Round, alone: Round) -> Round:
    """What a profiler changed in the target, given the same round's run without one."""
    changes = {"slowdown_percent": 100 * (1 - values["work_a_second"] / alone["work_a_second"])}
    if "disturbed_share" in values and values["samples"]:
        taken_ns = (values["disturbed_share"] - alone["disturbed_share"]) * values["target_ns"]
        changes["with_timer"] = taken_ns / values["samples"] / 1e3 + values.get("user", 0)
    return changes


def run_round(bench: Bench, scenario: Scenario, backwards: bool) -> None:
    factories = list(choose(bench, scenario.profilers).items())
    results = {}
    for name, factory in reversed(factories) if backwards else factories:
        seconds = bench.seconds * scenario.windows
        results[name] = measure(bench, factory, scenario.workload, scenario.hz, seconds)
        if "cpu" in results[name]:
            progress(f"{scenario.name}: {name}, {number(results[name]['cpu'])} µs")
    for name, values in results.items():
        compared = against(values, results[ALONE]) if ALONE in results and name != ALONE else {}
        bench.figures.add(scenario.name, name, values | compared)


def run(bench: Bench) -> None:
    with Processes() as processes:
        chosen = [each for each in scenarios(bench, processes) if bench.wants(each.name)]
        for index, scenario in product(range(bench.rounds), chosen):
            run_round(bench, scenario, backwards=bool(index % 2))
    print("CPU for each kept sample")
    bench.figures.print([scenario.name for scenario in chosen], COLUMNS)
