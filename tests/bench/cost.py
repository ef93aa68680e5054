"""CPU for each kept sample, samples kept, slowdown and memory: phpperf beside the others."""

from itertools import product

from harness.processes import Processes

from .contenders import ALONE, EMPTY, EXCIMER, NATIVE, OTEL, OTHER, OURS, PER_FIELD, PHPSPY
from .context import Bench
from .window import Scenario, interleave
from .workloads import Site, Stack

DEPTHS = (8, 32, 200, 1000)
MODES = ("opcache", "plain")
STACK, SITE = "32 distinct frames, opcache, 999 Hz", "WordPress, opcache, 1 worker, 99 Hz"
RARE, UNCACHED = "WordPress, opcache, 1 worker, 19 Hz", "WordPress, no opcache, 1 worker, 99 Hz"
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


def scenarios(bench: Bench, processes: Processes) -> list[Scenario]:
    """The peers are slow to measure, so they take part in only some."""
    most = (ALONE, EMPTY, OURS, NATIVE, PER_FIELD, PHPSPY, OTEL)
    stacks = {key: Stack(bench.folder, *key) for key in product(DEPTHS, (False, True), MODES)}
    sites = {key: Site(processes, bench.folder, *key) for key in product((1, 64), MODES)}
    stack, site = stacks.pop((32, False, "opcache")), sites.pop((1, "opcache"))
    in_turn = [
        Scenario(stack, 999, 2, (*most, EXCIMER)),
        Scenario(stack, 99, 2, (OURS, PER_FIELD, PHPSPY)),
        Scenario(site, 99, 15, most),
        Scenario(site, 19, 30, (OURS,)),
        Scenario(site, 999, 2, (OURS, PER_FIELD)),
        *(Scenario(each, 99, 2, (OURS, PHPSPY)) for each in sites.values()),
        *(
            Scenario(each, 999, 1, (OURS, PER_FIELD) if key[1:] == (False, "opcache") else (OURS,))
            for key, each in stacks.items()
        ),
    ]
    # Two builds differ by less than two windows do on a shared host.
    pairs = [each._replace(profilers=(OURS, OTHER), at_once=True) for each in in_turn]
    return in_turn + pairs if bench.other_phpperf else in_turn


def run(bench: Bench) -> None:
    """CPU for each kept sample"""
    with Processes() as processes:
        interleave(bench, scenarios(bench, processes), COLUMNS)
