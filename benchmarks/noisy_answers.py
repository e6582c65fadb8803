"""Seeded answers for one pull request, and what the retest's rule makes of them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from misroute.core.results import USUAL_PAIRS, Retest
from misroute.diffing.sequential import SequentialTest

PASS, WRONG_TOOL, WRONG_ARGUMENTS = range(3)
BASE, HEAD = range(2)
# The cases that a harmful edit breaks. They passed 95% of the time, and then pass 5% or 60%.
HARD_BREAKS = range(5)
SOFT_BREAKS = range(5, 10)


class Setting(NamedTuple):
    cases: int
    flips: int  # the percentage of answers that fail by chance
    coin_tosses: bool = False  # whether a tenth of the cases pass only half the time
    two_kinds: bool = False  # whether half of the failures are wrong arguments, not wrong tools


@dataclass
class Verdicts:
    """What became of a pull request. Cases go by their numbers."""

    newly_worse: set[int]  # the cases that would be red without a retest
    red: set[int]
    retests: dict[int, Retest]  # with no configuration's hash, and no remark
    further_requests: int


class Answers:
    """Every answer that the model would give, drawn before anything is asked.

    `table[case, side, n]` is the answer to the nth time that the case is asked under that side.
    """

    def __init__(self, setting: Setting, seed: int, number: int) -> None:
        self.is_harmful = number % 4 == 0
        rates = np.full((setting.cases, 2, 1), 1 - setting.flips / 100)
        if setting.coin_tosses:
            rates[-setting.cases // 10 :] = 0.5
        if self.is_harmful:
            rates[HARD_BREAKS, :, 0] = (0.95, 0.05)
            rates[SOFT_BREAKS, :, 0] = (0.95, 0.60)
        random = np.random.default_rng([seed, number, *setting])
        draws = random.random((setting.cases, 2, 1 + USUAL_PAIRS))
        self.table = (draws >= rates).astype(np.int8)  # PASS or WRONG_TOOL
        if setting.two_kinds:
            self.table[draws >= (1 + rates) / 2] = WRONG_ARGUMENTS

    def simulate(self, most_pairs: int) -> Verdicts:
        """The verdicts by the sequential test alone, with no suite, cassette or report."""
        base, head = self.table[:, BASE, 0], self.table[:, HEAD, 0]
        lost_its_pass = np.flatnonzero((base == PASS) & (head != PASS)).tolist()
        lost_its_tool = np.flatnonzero((base == WRONG_ARGUMENTS) & (head == WRONG_TOOL)).tolist()
        suspects = max(1, np.count_nonzero(base == PASS) // 10)
        verdicts = Verdicts({*lost_its_pass, *lost_its_tool}, set(), {}, 0)
        for case in verdicts.newly_worse:
            retest = self._retest(case, SequentialTest(most_pairs, suspects))
            verdicts.retests[case] = retest
            verdicts.further_requests += retest.base[1] + retest.head[1]
            if not retest.excuses:
                verdicts.red.add(case)
        return verdicts

    def _retest(self, case: int, test: SequentialTest) -> Retest:
        base, head = self.table[case].tolist()
        good_enough = (PASS, base[0])
        verdict = None
        while verdict is None:
            test.add(base[1 + test.pairs] in good_enough, head[1 + test.pairs] in good_enough)
            verdict = test.verdict
        counts = (test.base_passes, test.pairs), (test.head_passes, test.pairs)
        return Retest(verdict, *counts, against="", of_known_failure=base[0] != PASS)


def bare(retest: Retest) -> Retest:
    """A recorded retest in the form that `Verdicts` holds."""
    return replace(retest, against="", remark=None)
