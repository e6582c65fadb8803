import math
import random
import runpy
from fractions import Fraction
from pathlib import Path

import pytest
from scipy import stats

from misroute.reports.statistics import (
    delta_interval,
    mcnemar,
    percentile,
    share_interval,
    tarone_holm,
)


def test_a_percentile_agrees_with_scipy():
    chance = random.Random(1)
    for size in (1, 2, 3, 10, 101):
        values = [chance.random() for _ in range(size)]
        for rank in (50, 90, 95, 99):
            assert percentile(values, rank) == pytest.approx(stats.scoreatpercentile(values, rank))


def test_mcnemar_is_the_exact_binomial_sum():
    chance = random.Random(1)
    for _ in range(300):
        broken, fixed = chance.randrange(80), chance.randrange(80)
        flips = broken + fixed
        tail = sum(math.comb(flips, k) for k in range(min(broken, fixed) + 1))
        assert mcnemar(broken, fixed) == float(min(1, Fraction(2 * tail, 2**flips)))


@pytest.mark.parametrize(
    ("broken", "fixed"),
    [(6, 0), (3, 5), (30, 70), (900, 40), (5100, 4900), (50_001, 49_999), (49_000, 51_000)],
)
def test_mcnemar_agrees_with_scipy(broken, fixed):
    expected = stats.binomtest(broken, broken + fixed).pvalue
    assert mcnemar(broken, fixed) == pytest.approx(expected, rel=1e-11, abs=0)


def test_a_p_value_too_small_for_a_float_is_zero():
    assert mcnemar(100_000, 0) == 0


def test_a_shares_interval_agrees_with_scipy():
    for hits, total in [(0, 1), (1, 1), (1, 2), (37, 40), (500, 100_000)]:
        expected = stats.binomtest(hits, total).proportion_ci(method="wilson")
        assert share_interval(hits, total) == pytest.approx(tuple(expected), rel=1e-13, abs=0)


def test_a_deltas_interval_keeps_the_digits_that_scipys_z_gives():
    reach = stats.norm.ppf(0.975) * math.sqrt(0.25 / 8)
    assert delta_interval(0, 0, 6) == (-reach, reach)


def test_a_shares_interval_ends_where_the_score_test_rejects():
    chance = random.Random(2)
    for _ in range(200):
        total = chance.randrange(2, 3000)
        hits = chance.randrange(1, total)
        for end in share_interval(hits, total):
            z = abs(hits / total - end) / math.sqrt(end * (1 - end) / total)
            assert z == pytest.approx(1.959964, abs=1e-5)
    assert share_interval(0, 7)[0] == 0
    assert share_interval(7, 7)[1] == 1


def test_a_deltas_interval_holds_its_estimate_and_is_never_a_point():
    for total in (1, 2, 5, 40):
        for broken in range(total + 1):
            for fixed in range(total - broken + 1):
                low, high = delta_interval(broken, fixed, total)
                assert -1 <= low <= (fixed - broken) / total <= high <= 1
                assert low < high
                assert delta_interval(fixed, broken, total) == pytest.approx((-high, -low))


@pytest.mark.parametrize("total", [10, 40])
@pytest.mark.parametrize(("down", "up"), [(0.025, 0.025), (0.05, 0), (0.2, 0.02), (0.3, 0.1)])
def test_a_deltas_interval_covers_the_truth_with_few_cases(total, down, up):
    covered = 0
    for broken in range(total + 1):
        for fixed in range(total - broken + 1):
            low, high = delta_interval(broken, fixed, total)
            ways = math.comb(total, broken) * math.comb(total - broken, fixed)
            share = ways * down**broken * up**fixed * (1 - down - up) ** (total - broken - fixed)
            covered += share * (low <= up - down <= high)
    assert covered >= 0.94


def test_tools_that_could_never_be_significant_hide_nothing():
    assert tarone_holm([(6, 0), *[(1, 0), (2, 3)] * 57]) == [True] + [False] * 114
    assert tarone_holm([(6, 0), (6, 0)]) == [False, False]
    assert tarone_holm([(6, 0), (12, 0)]) == [True, True]


def test_the_correction_lies_between_bonferronis_and_none():
    chance = random.Random(3)
    for _ in range(300):
        flips = [(chance.randrange(14), chance.randrange(4)) for _ in range(chance.randrange(12))]
        for flip, significant in zip(flips, tarone_holm(flips), strict=True):
            assert mcnemar(*flip) <= 0.05 if significant else mcnemar(*flip) > 0.05 / len(flips)


def test_many_noisy_tools_raise_few_alarms():
    chance = random.Random(4)
    alarms = 0
    for _ in range(1000):
        sizes = [chance.randrange(1, 30) for _ in range(40)]
        broken = [chance.getrandbits(size).bit_count() for size in sizes]
        alarms += any(tarone_holm([(b, n - b) for b, n in zip(broken, sizes, strict=True)]))
    assert alarms <= 50


def test_the_gate_is_quiet_on_noise_and_fires_on_a_real_drop():
    simulation = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/noise.py"))
    suite = simulation["Suite"](cases=200, tools=5, seed=5)
    assert suite.rate(drop=0, runs=300) <= 0.05
    assert suite.rate(drop=0.2, runs=20) == 1


def test_a_deltas_interval_is_bonett_and_prices():
    # 10/100 and 30/100 once a case is added to each: 0.2 +- 1.96 * sqrt((0.4 - 0.04) / 100)
    assert delta_interval(9, 29, 98) == pytest.approx((0.082402, 0.317598), abs=1e-6)


def test_a_count_that_cannot_reach_the_corrected_bar_does_not_lower_it():
    # The first has p = 0.021. Six flips could reach 0.05, but not 0.05 / 2.
    assert tarone_holm([(9, 1), (3, 3), (3, 3)]) == [True, False, False]
