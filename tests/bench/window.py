"""Measures profilers on workloads, each over a window that leaves its start out."""

import time
from itertools import product
from typing import Mapping, NamedTuple, Sequence

from harness.processes import Processes, descriptors

from . import meters
from .contenders import ALONE, Factory, choose
from .context import Bench, progress
from .figures import Round
from .meters import BpfUse
from .profilers import Profiler, Window
from .workloads import Progress, Target, Workload

AT_ONCE = ", at once"


class Reading(NamedTuple):
    progress: Progress
    ns: int
    target_ns: int
    user_ns: int = 0
    timer: BpfUse = BpfUse(0, 0)
    others: BpfUse = BpfUse(0, 0)


def read(profiler: Profiler, target: Target) -> Reading:
    done = target.progress()
    profiler.mark()
    common = done, time.monotonic_ns(), meters.cpu_ns(*target.workers)
    if not (pid := profiler.pid):
        return Reading(*common)
    return Reading(
        *common, meters.cpu_ns(pid), meters.bpf_use(pid, True), meters.bpf_use(pid, False)
    )


def use_of_cpu(first: Reading, last: Reading, kept: float) -> Round:
    """What the profiler and its BPF programs used. Without a unit, in µs for each kept sample."""
    timer, others = last.timer.since(first.timer), last.others.since(first.others)
    user_ns, bpf_ns = last.user_ns - first.user_ns, timer.ns + others.ns
    values = {
        "start_cpu_ms": first.user_ns / 1e6,
        "core_percent": 100 * (user_ns + bpf_ns) / (last.ns - first.ns),
    }
    if kept:
        values |= {"user": user_ns / kept / 1e3, "cpu": (user_ns + bpf_ns) / kept / 1e3}
    if kept and timer.runs:
        values["bpf"] = bpf_ns / kept / 1e3
    if timer.runs:
        values["tick_ns"] = timer.ns / timer.runs
    if work := last.progress.work - first.progress.work:
        values["hooks_ns_for_work"] = others.ns / work
    return values


def measure(
    bench: Bench, factories: Mapping[str, Factory], workload: Workload, hz: int, seconds: float
) -> dict[str, Round]:
    """All at once, on one target. Several must be alike in their settings and their warm-up."""
    with Processes() as processes:
        profilers = [factory(bench, processes, hz) for factory in factories.values()]
        with workload.running(*profilers[0].target_settings()) as target:
            for profiler in profilers:
                profiler.start(target)
            profilers[0].warm_up()
            firsts = [read(profiler, target) for profiler in profilers]
            profilers[0].hold(seconds)
            lasts = [read(profiler, target) for profiler in profilers]
            sizes = [size_of(profiler.pid) if profiler.pid else {} for profiler in profilers]
            for profiler in profilers:
                profiler.stop()
    return {
        name: size | figures_of_window(profiler, first, last)
        for name, profiler, first, last, size in zip(factories, profilers, firsts, lasts, sizes)
    }


def size_of(pid: int) -> Round:
    return {"mb": meters.resident_bytes(pid) / 1e6, "descriptors": descriptors(pid)}


def figures_of_window(profiler: Profiler, first: Reading, last: Reading) -> Round:
    target_ns = last.target_ns - first.target_ns
    # A timer that falls behind skips ticks.
    ticks = min(profiler.hz * target_ns / 1e9, last.timer.since(first.timer).runs or float("inf"))
    window = Window((last.ns - first.ns) / 1e9, ticks)
    kept = profiler.kept(window)
    values: Round = {"samples": kept, "target_ns": target_ns}
    values["work_a_second"] = last.progress.rate_since(first.progress)
    if undisturbed_ns := last.progress.undisturbed_ns - first.progress.undisturbed_ns:
        values["disturbed_share"] = 1 - undisturbed_ns / target_ns
    if kept:
        values["kept_percent"] = 100 * kept / profiler.due(window)
    if profiler.first_sample_ns:
        values["first_sample_ms"] = profiler.first_sample_ns / 1e6
    return values | (use_of_cpu(first, last, kept) if profiler.pid else {})


def against(values: Round, alone: Round) -> Round:
    """What a profiler changed in the target, given the same round's run without one."""
    changes = {"slowdown_percent": 100 * (1 - values["work_a_second"] / alone["work_a_second"])}
    if "disturbed_share" in values and values["samples"]:
        taken_ns = (values["disturbed_share"] - alone["disturbed_share"]) * values["target_ns"]
        changes["with_timer"] = taken_ns / values["samples"] / 1e3 + values.get("user", 0)
    return changes


class Scenario(NamedTuple):
    workload: Workload
    hz: int
    windows: float  # its window is this many times --seconds
    profilers: Sequence[str]
    at_once: bool = False  # so that all meet the same noise

    @property
    def name(self) -> str:
        return f"{self.workload.name}, {self.hz} Hz" + AT_ONCE * self.at_once

    def run_round(self, bench: Bench, backwards: bool) -> None:
        factories, seconds = choose(bench, self.profilers), bench.seconds * self.windows
        progress(f"{self.name}: {', '.join(factories)}")
        if not factories:
            return
        order = dict(reversed(factories.items())) if backwards else factories
        groups = [order] if self.at_once else [{name: order[name]} for name in order]
        results: dict[str, Round] = {}
        for group in groups:
            results |= measure(bench, group, self.workload, self.hz, seconds)
        for name, values in results.items():
            compared = against(values, results[ALONE]) if ALONE in results and name != ALONE else {}
            bench.figures.add(self.name, name, values | compared)


def interleave(bench: Bench, scenarios: Sequence[Scenario], columns: Mapping[str, str]) -> None:
    """Each round measures everything once, so that a slow minute spoils only one of each."""
    chosen = [each for each in scenarios if bench.wants(each.name)]
    for index, scenario in product(range(bench.rounds), chosen):
        scenario.run_round(bench, backwards=bool(index % 2))
    bench.figures.print([scenario.name for scenario in chosen], columns)
