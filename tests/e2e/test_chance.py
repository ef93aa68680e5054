"""The bounds of harness/chance.py, against sums of exact binomial terms."""

import math
from fractions import Fraction

import pytest

from harness import chance


@pytest.mark.parametrize("total, percent", [(30, 50), (400, 2), (400, 75), (1000, 90)])
def test_each_bound_is_the_narrowest_that_keeps_the_promise(total, percent):
    ways = [
        math.comb(total, hits) * percent**hits * (100 - percent) ** (total - hits)
        for hits in range(total + 1)
    ]
    allowed = Fraction(chance.FALSE_FAILURE / 2) * 100**total
    least, most = (round(total * end) for end in chance.share_bounds(total, percent / 100))
    assert sum(ways[:least]) <= allowed < sum(ways[: least + 1])
    assert sum(ways[most + 1 :]) <= allowed < sum(ways[most:])


@pytest.mark.parametrize(
    "hits, total, complaint", [(0, 0, "no samples"), (5, 10, "take more"), (4700, 10000, "0.4700")]
)
def test_a_share_fails_when_wrong_or_unproven(hits, total, complaint):
    with pytest.raises(AssertionError, match=complaint):
        chance.assert_share(hits, total, 0.5, within=0.05)
