"""What --calls costs: short windows with it, each between two without."""

import statistics
from typing import Callable, Sequence

from harness import builds
from harness.calls import private_copy
from harness.processes import Processes
from harness.profiler import Phpperf
from harness.wordpress import WordPress

from .contenders import OURS
from .context import HERE, Bench
from .figures import Figures, summary
from .meters import cpu_ns, profiler_ns
from .workloads import ask

SITE = "`--calls --mode wall`: CPU added to a WordPress request"
LOOP = "`--calls --mode wall`: slowdown of 200,000 SQLite calls a second"
GOALS = {SITE: 1.5, LOOP: 5}
FLAGS = ("--calls", "--mode", "wall")
PAIRS_A_ROUND = 10
# Gives the ns for one piece of work, with the CPU time of these further processes.
Meter = Callable[[list[int]], float]


def added(figures: Figures, scenario: str) -> tuple[float, float]:
    """The mean in percent, and two standard errors of it."""
    pairs = figures.rounds(scenario, OURS, "added_percent")
    return statistics.mean(pairs), 2 * statistics.stdev(pairs) / len(pairs) ** 0.5


def note_metered(bench: Bench, scenario: str, share: float) -> None:
    """Far steadier than a difference, but without the traps and the timer's interrupts."""
    bench.figures.add(scenario, OURS, {"metered_percent": 100 * share})


def compare(
    bench: Bench,
    phpperf: Phpperf,
    scenario: str,
    pid: int,
    meter: Meter,
    flags: Sequence[str] = FLAGS,
) -> None:
    before = meter([])
    for _ in range(bench.rounds * PAIRS_A_ROUND):
        with phpperf.recording(*flags, "-p", pid) as recording:
            profiled = meter([recording.process.pid])
        after = meter([])
        alone, before = (before + after) / 2, after
        assert recording.stats.get("calls", recording.stats)["kept"], recording.process
        values = {"alone_ns": alone, "added_percent": 100 * (profiled / alone - 1)}
        bench.figures.add(scenario, OURS, values)
    mean, noise = added(bench.figures, scenario)
    alone = bench.figures.median(scenario, OURS, "alone_ns") / 1000
    print(f"\n{scenario}: {mean:.2f}% ±{noise:.2f}, of {alone:,.1f} µs alone")
    metered = summary(bench.figures.rounds(scenario, OURS, "metered_percent"))
    print(f"metered in BPF and in phpperf: {metered}%")


def measure_site(
    bench: Bench, processes: Processes, scenario: str = SITE, flags: Sequence[str] = FLAGS
) -> None:
    php = private_copy(builds.get("8.2"), bench.folder)
    site = WordPress(processes, bench.folder, workers=1, php=php)

    def meter(profilers: list[int]) -> float:
        """The worker's time holds that of the probes. phpperf's own is added to it."""
        site.front_page()  # the first has every name to read
        pids = [*site.fpm.workers(), *profilers]
        start, requests, own = cpu_ns(*pids), 0, sum(map(profiler_ns, profilers))
        while (used := cpu_ns(*pids) - start) < bench.seconds * 1e9:
            site.front_page()
            requests += 1
        if profilers:
            note_metered(bench, scenario, (sum(map(profiler_ns, profilers)) - own) / used)
        return used / requests

    compare(bench, bench.phpperf(processes), scenario, site.fpm.pid, meter, flags)


def measure_loop(bench: Bench, processes: Processes) -> None:
    php = private_copy(builds.get("8.2"), bench.folder)
    command = php.command(HERE / "calls.php", ini={"extension": "sqlite3"})
    loop = processes.start(command, stdin=-1, bufsize=0)
    assert loop.popen.stdin
    calls, send = int(400_000 * bench.seconds), loop.popen.stdin.write

    def meter(profilers: list[int]) -> float:
        """From the first call, so with the burst that comes before the probe is dropped."""
        own = sum(map(profiler_ns, profilers))
        used = ask(loop, lambda: send(b"%d\n" % calls))[0]
        if profilers:
            note_metered(bench, LOOP, (sum(map(profiler_ns, profilers)) - own) / used)
        return used / calls

    compare(bench, bench.phpperf(processes), LOOP, loop.pid, meter)


def run(bench: Bench) -> None:
    """--calls on WordPress with opcache and one worker, and on a hot loop"""
    measures: dict[str, Callable[[Bench, Processes], None]]
    measures = {SITE: measure_site, LOOP: measure_loop}
    for scenario, measure in measures.items():
        if bench.wants(scenario):
            with Processes() as processes:
                measure(bench, processes)
