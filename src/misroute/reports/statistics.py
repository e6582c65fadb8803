"""Tests and intervals for counts of cases. Everything is two-sided, at 95%."""

import math
from collections.abc import Collection, Sequence
from functools import lru_cache

ALPHA = 0.05
# The normal distribution's 97.5% point. `NormalDist.inv_cdf` is off in the last digit, which would
# show in every interval of a report.
_Z = 1.959963984540054

Interval = tuple[float, float]


def percentile(values: Collection[float], rank: int) -> float:
    """Returns a percentile, on the line between the two values nearest to it."""
    ordered = sorted(values)
    place = (len(ordered) - 1) * (rank / 100)
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return below + (above - below) * (place % 1)


def share_interval(hits: int, total: int) -> Interval:
    """Returns Wilson's score interval for the share `hits / total`."""
    centre = hits + _Z**2 / 2
    reach = _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4)
    low = (centre - reach) / (total + _Z**2)
    high = (centre + reach) / (total + _Z**2)
    # At the ends, rounding would leave the bound a hair beside 0 or 1.
    if hits == 0:
        low = 0.0
    if hits == total:
        high = 1.0
    return (low, high)


def delta_interval(broken: float, fixed: float, total: int) -> Interval:
    """Returns Bonett and Price's interval for a paired difference.

    It adds one case that broke and one that was fixed, which keeps its coverage when few cases
    flip, where the plain Wald interval shrinks to a point.
    """
    down = (broken + 1) / (total + 2)
    up = (fixed + 1) / (total + 2)
    reach = _Z * math.sqrt((up + down - (up - down) ** 2) / (total + 2))
    return (max(-1.0, up - down - reach), min(1.0, up - down + reach))


@lru_cache(maxsize=4096)
def mcnemar(broken: int, fixed: int) -> float:
    """Returns the exact p-value: how often fair coins would split the flipped cases so unevenly."""
    if abs(broken - fixed) <= 1:
        return 1.0
    flips = broken + fixed
    fewer = min(broken, fixed)
    ways = math.comb(flips, fewer)
    tail = 0
    for heads in range(fewer, -1, -1):
        tail += ways
        ways = ways * heads // (flips - heads + 1)  # comb(flips, heads - 1)
        if ways < tail >> 100:  # the terms only shrink, and the rest are too small for a float
            break
    return 2 * tail / (1 << flips)


def tarone_holm(flips: Sequence[tuple[int, int]]) -> list[bool]:
    """Says which of several (broken, fixed) counts are significant, allowing for their number.

    As in Holm's method, each finding eases the bar for the rest. As in Tarone's, a count too
    small ever to reach the bar does not raise it, so a hundred quiet tools hide nothing.
    """
    significant = [False] * len(flips)
    # For each count that is still open, its p-value if all its flips had gone one way.
    least_p_values = {}
    for index, (broken, fixed) in enumerate(flips):
        least = mcnemar(broken + fixed, 0)
        if least <= ALPHA:
            least_p_values[index] = least
    while least_p_values:
        bar = _tarone_bar(least_p_values.values())
        found = [index for index in least_p_values if mcnemar(*flips[index]) <= bar]
        if not found:
            break
        for index in found:
            significant[index] = True
            del least_p_values[index]
    return significant


def _tarone_bar(least_p_values: Collection[float]) -> float:
    """Returns the highest `ALPHA / tests` that no more than `tests` counts could reach."""
    tests = 1
    while sum(least <= ALPHA / tests for least in least_p_values) > tests:
        tests += 1
    return ALPHA / tests
