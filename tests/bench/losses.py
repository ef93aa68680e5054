"""Whether any sample is lost at the highest rate, with every core busy."""

import os
from contextlib import ExitStack
from itertools import product

from harness.processes import Processes

from .contenders import OURS
from .context import Bench
from .workloads import Stack

HZ = 9999
DEPTHS = (32, 200, 1000)


def name(frames: int) -> str:
    return f"{frames} frames on all cores, {HZ} Hz"


def run(bench: Bench) -> None:
    """samples lost, over whole runs of `record`"""
    for _, frames in product(range(bench.rounds), DEPTHS):
        workload = Stack(bench.folder, frames, False, "opcache")
        with ExitStack() as running, Processes() as processes:
            cores = os.sched_getaffinity(0)
            targets = [running.enter_context(workload.running({}, {})) for _ in cores]
            flags = [f"--pid={target.pid}" for target in targets]
            flags += [f"--frequency={HZ}", f"--duration={2 * bench.seconds}s"]
            stats = bench.phpperf(processes).record(*flags).stats
        values = {"ticks": stats["ticks"], "lost": sum(stats["lost"].values())}
        bench.figures.add(name(frames), OURS, values)
    bench.figures.print(list(map(name, DEPTHS)), {"ticks": "ticks", "lost": "lost"})
