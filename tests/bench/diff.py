"""How often `diff --fail-over 5%` fails equal runs, and how often it names a regression of 15%."""

import json
import os
import resource
import shutil
import statistics
from collections import Counter
from typing import Any

from harness import builds
from harness.processes import Processes
from harness.profiler import Phpperf

from .context import HERE, Bench, progress
from .figures import print_table

PAIRS = int(os.environ.get("PHPPERF_BENCH_PAIRS", "100"))
RUNS = int(os.environ.get("PHPPERF_BENCH_RUNS", "3"))
REGRESSION = 0.15
# Of all the runs of one side. A bound of 5% takes 7,200 samples to decide.
RATE, SAMPLES = 10_000, 7_500
TRIAL_PAGES = 200


def children_cpu_ns() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e9


class Shop:
    """Its length, and the factor that makes each step add 15%, come from PHP's own clock."""

    def __init__(self, processes: Processes) -> None:
        self.command = builds.get("8.2").command(HERE / "shop.php")
        start = children_cpu_ns()
        times = json.loads(processes.run([*self.command, TRIAL_PAGES, "time"]).stdout)
        self.pages = round(SAMPLES / RUNS / RATE * 1e9 / (children_cpu_ns() - start) * TRIAL_PAGES)
        costs = {step: statistics.median(each) for step, each in times.items()}
        total = sum(costs.values())
        self.factors = {step: 1 + REGRESSION * total / cost for step, cost in costs.items()}

    def record_pair(self, phpperf: Phpperf, step: str | None) -> None:
        """Into the folders before and after, by turns. No run is in two pairs."""
        sides = {"before": (), "after": (step, self.factors[step]) if step else ()}
        for side in sides:
            shutil.rmtree(phpperf.folder / side, ignore_errors=True)
            (phpperf.folder / side).mkdir()
        for number in range(RUNS):
            for side, slower in sides.items():
                command = (*self.command, self.pages, *slower)
                phpperf.run("record", "-F", RATE, "-o", f"{side}/{number}.pb.gz", "--", *command)


def judge(phpperf: Phpperf, file: str, step: str | None) -> dict[str, Any]:
    flags = ("--fail-over", "5%", "-f", "json")
    result = phpperf.run("diff", f"before/{file}", f"after/{file}", *flags, check=False)
    verdict: dict[str, Any] = json.loads(result.stdout)["verdict"]
    assert result.returncode == (2 if verdict["outcome"] == "regressed" else 0), result
    named = [cause["name"] for cause in verdict["causes"][:1]] == [step]
    if not named if step else result.returncode:
        progress(f"wrong for {step or 'equal runs'} in {file or 'the folders'}: {verdict}")
    return verdict | {"named": named, "failed": result.returncode == 2}


def summary(name: str, verdicts: list[dict[str, Any]]) -> list[str]:
    outcomes = Counter(verdict["outcome"] for verdict in verdicts)
    counts = [len(verdicts), *(outcomes[each] for each in ("passed", "undecided", "regressed"))]
    totals = sorted(verdict["total_growth"] for verdict in verdicts)
    return [
        name,
        *map(str, [*counts, sum(verdict["named"] for verdict in verdicts)]),
        f"{statistics.median(verdict['growth'] for verdict in verdicts):+.1%}",
        f"{statistics.median(totals):+.1%} ({totals[0]:+.1%} to {totals[-1]:+.1%})",
        str(sum(total > 0.05 for total in totals)),
    ]


def run(bench: Bench) -> None:
    """how often `diff --fail-over` is right"""
    files = {"one run a side": "0.pb.gz"} | ({f"{RUNS} runs a side": ""} if RUNS > 1 else {})
    verdicts: dict[str, list[dict[str, Any]]] = {}
    with Processes() as processes:
        phpperf, shop = bench.phpperf(processes), Shop(processes)
        steps = list(shop.factors)
        for pair in range(PAIRS):
            for kind, step in ("equal", None), ("15% more", steps[pair % len(steps)]):
                shop.record_pair(phpperf, step)
                for how, file in files.items():
                    verdict = judge(phpperf, file, step)
                    verdicts.setdefault(f"{kind}, {how}", []).append(verdict)
                    bench.figures.add(kind, how, {key: verdict[key] for key in ("failed", "named")})
            if pair % 10 == 9:
                progress(f"{pair + 1} of {PAIRS} pairs of each kind")
    headings = ["runs", "pairs", "passed", "undecided", "failed", "named first", "median growth"]
    headings += ["change of the total", "totals over 5%"]
    print_table([headings, *(summary(name, each) for name, each in verdicts.items())])
