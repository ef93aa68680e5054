"""WordPress's requests a second with and without phpperf, in many short pairs of windows."""

import statistics
import time
from itertools import product
from typing import Mapping

from harness.processes import Processes
from harness.profiler import Phpperf

from .contenders import OURS
from .context import Bench
from .figures import Figures
from .workloads import Site, Target

SCENARIO = "WordPress throughput, 99 Hz"
PAIRS_A_ROUND = 10


def rate(target: Target, seconds: float) -> float:
    before = target.progress()
    time.sleep(seconds)
    return target.progress().rate_since(before)


def slowdown(figures: Figures, scenario: str, subject: str) -> tuple[float, float]:
    """The mean in percent, and two standard errors of it."""
    pairs = figures.rounds(scenario, subject, "slowdown_percent")
    return statistics.mean(pairs), 2 * statistics.stdev(pairs) / len(pairs) ** 0.5


def measure_slowdown(
    bench: Bench, scenario: str, target: Target, subjects: Mapping[str, Phpperf], *flags: str
) -> None:
    """Each profiled window is set against its two unprofiled neighbours."""
    seconds = bench.seconds / 2
    before = rate(target, seconds)
    for _, subject in product(range(bench.rounds * PAIRS_A_ROUND), subjects):
        with subjects[subject].recording(*flags, "-p", target.pid):
            profiled = rate(target, seconds)
        after = rate(target, seconds)
        alone, before = (before + after) / 2, after
        values = {"alone": alone, "slowdown_percent": 100 * (1 - profiled / alone)}
        bench.figures.add(scenario, subject, values)
    for subject in subjects:
        mean, noise = slowdown(bench.figures, scenario, subject)
        alone = bench.figures.median(scenario, subject, "alone")
        print(f"{scenario}: {alone:,.1f} a second alone; {subject} takes {mean:.2f}% ±{noise:.2f}")


def run(bench: Bench) -> None:
    """WordPress with opcache and one worker, at 99 Hz"""
    with Processes() as processes:
        with Site(processes, bench.folder, 1, "opcache").running({}, {}) as target:
            measure_slowdown(bench, SCENARIO, target, {OURS: bench.phpperf(processes)})
