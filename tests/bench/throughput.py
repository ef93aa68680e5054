"""WordPress's requests a second with and without phpperf, in many short pairs of windows."""

import statistics
import time

from harness.processes import Processes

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


def slowdown(figures: Figures) -> tuple[float, float]:
    """The mean in percent, and two standard errors of it."""
    pairs = figures.rounds(SCENARIO, OURS, "slowdown_percent")
    return statistics.mean(pairs), 2 * statistics.stdev(pairs) / len(pairs) ** 0.5


def run(bench: Bench) -> None:
    """WordPress with opcache and one worker, at 99 Hz"""
    seconds = bench.seconds / 2
    with Processes() as processes:
        phpperf = bench.phpperf(processes)
        with Site(processes, bench.folder, 1, "opcache").running({}, {}) as target:
            before = rate(target, seconds)
            for _ in range(bench.rounds * PAIRS_A_ROUND):
                with phpperf.recording("-p", target.pid):
                    profiled = rate(target, seconds)
                after = rate(target, seconds)
                alone, before = (before + after) / 2, after
                values = {"alone": alone, "slowdown_percent": 100 * (1 - profiled / alone)}
                bench.figures.add(SCENARIO, OURS, values)
    mean, noise = slowdown(bench.figures)
    alone = bench.figures.median(SCENARIO, OURS, "alone")
    print(f"\n{alone:.1f} requests a second alone; slowdown {mean:.2f}% ±{noise:.2f}")
