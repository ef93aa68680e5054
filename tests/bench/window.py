"""Measures one profiler on one workload, over a window that leaves its start out."""

import time
from typing import NamedTuple

from harness.processes import Processes

from . import meters
from .contenders import Factory
from .context import Bench
from .figures import Round
from .meters import BpfUse
from .profilers import Profiler, Window
from .workloads import Progress, Target, Workload


class Reading(NamedTuple):
    progress: Progress
    ns: int
    target_ns: int
    user_ns: int = 0
    timer: BpfUse = BpfUse(0, 0)
    others: BpfUse = BpfUse(0, 0)


def read(profiler: Profiler, target: Target) -> Reading:
    profiler.mark()
    common = target.progress(), time.monotonic_ns(), meters.cpu_ns(*target.workers)
    if not (pid := profiler.pid):
        return Reading(*common)
    return Reading(
        *common, meters.cpu_ns(pid), meters.bpf_use(pid, True), meters.bpf_use(pid, False)
    )


def measure(bench: Bench, factory: Factory, workload: Workload, hz: int, seconds: float) -> Round:
    """Times are in microseconds for each kept sample, unless their name says otherwise."""
    with Processes() as processes:
        profiler = factory(bench, processes, hz)
        with workload.running(*profiler.target_settings()) as target:
            profiler.start(target)
            profiler.warm_up()
            first = read(profiler, target)
            profiler.hold(seconds)
            last = read(profiler, target)
            values: Round = (
                {"mb": meters.resident_bytes(profiler.pid) / 1e6} if profiler.pid else {}
            )
            profiler.stop()

    target_ns, timer = last.target_ns - first.target_ns, last.timer.since(first.timer)
    # A timer that falls behind skips ticks.
    ticks = min(hz * target_ns / 1e9, timer.runs or float("inf"))
    window = Window((last.ns - first.ns) / 1e9, ticks)
    work, work_ns, undisturbed_ns, _ = (b - a for a, b in zip(first.progress, last.progress))
    kept = profiler.kept(window)
    values |= {"work_a_second": work / work_ns * 1e9 if work else 0, "samples": kept}
    values["target_ns"] = target_ns
    if undisturbed_ns:
        values["disturbed_share"] = 1 - undisturbed_ns / target_ns
    if kept:
        values["kept_percent"] = 100 * kept / profiler.due(window)
    if kept and profiler.pid:
        values["user"] = (last.user_ns - first.user_ns) / kept / 1e3
        if timer.runs:
            values["bpf"] = (timer.ns + last.others.since(first.others).ns) / kept / 1e3
        values["cpu"] = values["user"] + values.get("bpf", 0)
    if profiler.first_sample_ns:
        values["first_sample_ms"] = profiler.first_sample_ns / 1e6
    return values
