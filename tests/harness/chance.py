"""Bounds for counts of samples, derived from how many there are.

Samples are taken to be independent. A timer spreads them more evenly than that, unless a program
falls in step with it, so the bounds err on the safe side.
"""

import itertools
import math
from typing import Mapping, TypeVar

from .folded import Profile

K = TypeVar("K")
Expected = float | tuple[float, float]

# Of one comparison. A hundred of them together still fail by chance at most once in 10,000 runs.
FALSE_FAILURE = 1e-6


def _least_hits(total: int, share: float) -> int:
    """The binomial quantile: fewer hits than this happen with half the chance of FALSE_FAILURE."""
    if not 0 < share < 1:
        return total if share >= 1 else 0
    mean = total * share
    # Chernoff's bound leaves less than 1e-20 below this start.
    hits, below = max(0, int(mean - 10 * math.sqrt(mean))), 0.0
    while True:
        ways = math.lgamma(total + 1) - math.lgamma(hits + 1) - math.lgamma(total - hits + 1)
        below += math.exp(ways + hits * math.log(share) + (total - hits) * math.log1p(-share))
        if below > FALSE_FAILURE / 2:
            return hits
        hits += 1


def _ends(expected: Expected) -> tuple[float, float]:
    return expected if isinstance(expected, tuple) else (expected, expected)


def share_bounds(total: int, expected: Expected) -> tuple[float, float]:
    """The least and greatest share of `total` samples that chance explains."""
    low, high = _ends(expected)
    return _least_hits(total, low) / total, 1 - _least_hits(total, 1 - high) / total


def assert_share(
    hits: int, total: int, expected: Expected, within: float, about: object = ""
) -> None:
    """`hits` of `total` samples fit the true share `expected`, or one in that range (low, high).

    The bound comes from `total`. `within` is the widest that it may be: with too few samples
    to tell that much the test fails, instead of passing for want of evidence.
    """
    assert total, f"there are no samples\n{about}"
    (low, high), (least, most) = _ends(expected), share_bounds(total, expected)
    margin = max(low - least, most - high)
    assert margin <= within, f"{total} samples tell {margin:.4f}, not {within}: take more\n{about}"
    assert (
        least - 1e-12 <= hits / total <= most + 1e-12
    ), f"{hits} of {total} is {hits / total:.4f}, not {least:.4f} to {most:.4f}\n{about}"


def assert_shares(
    hits: Mapping[K, int], total: int, expected: Mapping[K, Expected], within: float
) -> None:
    """assert_share() for each key of `expected`."""
    for key, share in expected.items():
        assert_share(hits.get(key, 0), total, share, within, f"for {key}, in {hits}")


def assert_part(part: Profile, whole: Profile, expected: Expected, within: float) -> None:
    """assert_share() for some of the stacks of a profile."""
    assert_share(part.total(), whole.total(), expected, within, whole)


def around(share: float, bias: float) -> Expected:
    """For a share that is known only to `bias`, which no number of samples makes up for."""
    return share - bias, share + bias


def mean_to_find(stacks: int) -> float:
    """The samples that each of so many stacks must expect, for none of them to be missed."""
    return math.log(stacks / FALSE_FAILURE)


def least_count(mean: float) -> int:
    """The fewest samples that chance explains, where the CPU time and the rate promise `mean`."""
    many = 10**8  # so rare a hit makes the binomial distribution Poisson's
    return _least_hits(many, mean / many)


def mean_for(samples: int) -> float:
    """How many samples to aim for, to be sure of `samples`."""
    means = (samples + step * math.sqrt(samples) for step in itertools.count(5))
    return next(mean for mean in means if least_count(mean) >= samples)
