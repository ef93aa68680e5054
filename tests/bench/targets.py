"""The project's targets for cost, each against its figure from this run."""

import math
import statistics
from typing import Iterator, NamedTuple

from . import calls, losses, memory, startup, switches, throughput
from .contenders import EXCIMER, NATIVE, OTEL, OTHER, OTHER_WALL, OURS, PER_FIELD, PHPSPY, WALL
from .cost import RARE, SITE, STACK, UNCACHED
from .figures import Figures, number, print_table
from .window import AT_ONCE

VERDICTS = {True: "met", False: "missed", None: "undecided"}


class Target(NamedTuple):
    measure: str
    goal: str
    value: float  # NaN if this run did not measure it
    figure: str
    met: bool | None  # None if the noise hides the answer


def fraction(
    figures: Figures, scenario: str, peer: str, times: int, measure: str, subject: str = OURS
) -> Target:
    """By the ratio within each round. It is undecided if they fall on both sides of the goal."""
    rounds = zip(*(figures.rounds(scenario, name, measure) for name in (peer, subject)))
    # A cost that is found by difference can come out at 0 or less.
    ratios = [theirs / ours if ours > 0 else math.inf for theirs, ours in rounds] or [math.nan]
    ratio, least, most = statistics.median(ratios), min(ratios), max(ratios)
    figure = f"1/{number(ratio)} (rounds: {number(least)} to {number(most)})"
    met = None if least < times <= most else ratio >= times
    title = f"{scenario}: {subject}" + (", with the interrupt" if measure == "with_timer" else "")
    return Target(title, f"1/{times} of {peer}", ratio, figure, met)


def at_most(measure: str, limit: int, unit: str, value: float) -> Target:
    return Target(measure, f"{limit} {unit}", value, f"{number(value)} {unit}", value <= limit)


def is_within(goal: float, mean: float, noise: float, least: float = -math.inf) -> bool | None:
    """`least` is a part of the cost that was metered, and so has no such noise."""
    if max(mean - noise, least) > goal:
        return False
    return True if mean + noise <= goal else None


def worst(values: list[float]) -> float:
    return max((value for value in values if not math.isnan(value)), default=math.nan)


def all_targets(figures: Figures) -> Iterator[Target]:
    yield fraction(figures, STACK, PHPSPY, 100, "cpu")
    yield fraction(figures, STACK, OTEL, 10, "cpu")
    yield fraction(figures, STACK, EXCIMER, 4, "with_timer")
    yield fraction(figures, STACK, PER_FIELD, 3, "cpu")
    yield fraction(figures, SITE, PHPSPY, 35, "cpu")
    yield fraction(figures, SITE, OTEL, 25, "cpu")
    yield fraction(figures, SITE, OTEL, 8, "cpu", NATIVE)
    # These are meant for the first release as the other build.
    for scenario, times in ((SITE, 2), (RARE, 2), (STACK, 1), (UNCACHED, 1)):
        yield fraction(figures, scenario + AT_ONCE, OTHER, times, "cpu")
    yield fraction(figures, f"{switches.NOT_PHP}, 99 Hz", OTHER_WALL, 2, "hooks_ns_for_work", WALL)
    if switches.SLOWDOWN in figures:
        mean, noise = throughput.slowdown(figures, switches.SLOWDOWN, WALL)
        rate = figures.median(switches.SLOWDOWN, WALL, "alone")
        figure = f"{mean:.2f}% ±{noise:.2f} at {rate:,.0f} switches a second"
        met = is_within(3, mean, noise)
        yield Target("wall mode: slowdown of PHP that switches", "3%", mean, figure, met)
    error = figures.median(switches.SHARES, WALL, "error")
    yield at_most("wall mode: error of its shares", 1, "point", error)

    few, many = (
        figures.median(f"{frames} distinct frames, opcache, 999 Hz", OURS, "cpu")
        for frames in (32, 1000)
    )
    yield at_most("each further frame, 32 to 1,000", 60, "ns", (many - few) / (1000 - 32) * 1e3)
    lost = [each for n in losses.DEPTHS for each in figures.rounds(losses.name(n), OURS, "lost")]
    yield at_most("lost at 9,999 Hz on all cores, worst run", 0, "samples", worst(lost))
    if throughput.SCENARIO in figures:
        mean, noise = throughput.slowdown(figures, throughput.SCENARIO, OURS)
        figure, met = f"{mean:.2f}% ±{noise:.2f}", mean <= max(0.5, noise)
        yield Target("WordPress slowdown, 99 Hz", "0.5%, or the noise", mean, figure, met)
    for scenario, goal in (calls.GOALS | memory.GOALS).items():
        if scenario in figures:
            mean, noise = calls.added(figures, scenario)
            metered = figures.median(scenario, OURS, "metered_percent")
            figure = f"{mean:.2f}% ±{noise:.2f}; metered {metered:.2f}%"
            yield Target(scenario, f"{goal}%", mean, figure, is_within(goal, mean, noise, metered))
    for subject in (OURS, WALL, NATIVE):
        size = worst([figures.median(scenario, subject, "mb") for scenario in figures])
        yield at_most(f"resident memory with maps, worst scenario: {subject}", 16, "MB", size)

    for subject, limit in ((startup.TABLE, 100), (startup.DWARF, 500)):
        ms = figures.median(startup.FIRST_SAMPLE, subject, "ms")
        yield at_most(f"first sample: {subject}", limit, "ms", ms)
    blocked = figures.get(startup.ONESHOT, {})
    durations = [figures.median(startup.ONESHOT, subject, "ms") for subject in blocked]
    yield at_most("`oneshot` on a blocked process, slowest kind", 200, "ms", worst(durations))


def print_targets(figures: Figures) -> None:
    rows = [
        [target.measure, target.goal, target.figure, VERDICTS[target.met]]
        for target in all_targets(figures)
        if not math.isnan(target.value)
    ]
    if rows:
        print("\nThe targets that this run measured")
        print_table([["measure", "at most", "figure", ""], *rows])
