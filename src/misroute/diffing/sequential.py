"""Is a flip real or chance? The plain sequential test, for a case of which nothing is known.

`blame`, `mutate` and `tune` use it, and so does a retest whose plan has no record of steadiness.

It weighs two accounts of the answers so far. By one, the case passed 95% of the time under the
base and passes 5% of the time under the head. By the other, both sides pass at one rate: the one
that fits best. If the edit made no difference, the first account gets R times as likely as the
second with a probability of at most 1/R, however long the test goes on.

`blame` makes many tests of one case, so it doesn't pay for the base's answers in each. It takes
the base's rate as known, and the second account is then that the head passes 95% of the time too.
"""

import math
from dataclasses import dataclass

from misroute.core.results import RetestVerdict

PLAIN_PAIRS = 24  # enough to see a fall to nothing
HOPELESS_PAIRS = 8  # if neither side has passed by then, the cause is in neither configuration

# After any edit, about one passing case in twenty fails by chance. The test allows for twice that.
_CASES_PER_SUSPECT = 10
_STEADY = 0.95
REAL_RATIO = 100  # for each case that is expected to be retested
_NOISE_RATIO = 0.002
# A test that lasts longer is mostly of an unsteady case, which may end red if it stays undecided.
_EARLY_PAIRS = 12
_LATE_NOISE_RATIO = 0.02


@dataclass
class SequentialTest:
    most_pairs: int
    suspects: int = 1  # how many cases of a run may get such a test, each with its chance to err
    pairs: int = 0
    base_passes: int = 0
    head_passes: int = 0
    # If set, the base is known to pass, and either account wins by being this many times as likely.
    odds: float | None = None

    @staticmethod
    def suspects_among(cases: int) -> int:
        """Returns how many of so many passing cases to allow for."""
        return max(1, cases // _CASES_PER_SUSPECT)

    def add(self, base_passed: bool, head_passed: bool) -> None:
        self.pairs += 1
        self.base_passes += base_passed
        self.head_passes += head_passed

    @property
    def verdict(self) -> RetestVerdict | None:
        """None while another pair is needed."""
        evidence = self._log_ratio()
        noise_ratio, real_ratio = self._bounds()
        if evidence > math.log(real_ratio) or self.is_hopeless:
            return RetestVerdict.REAL
        if evidence < math.log(noise_ratio) and self.head_passes > 0:
            return RetestVerdict.NOISE
        if self.pairs >= self.most_pairs:
            return RetestVerdict.UNDECIDED
        return None

    @property
    def is_hopeless(self) -> bool:
        return self.pairs >= HOPELESS_PAIRS and self.base_passes + self.head_passes == 0

    @property
    def fewest_more(self) -> int:
        """How many more pairs it takes at least, whatever they say. They can be asked at once."""
        if self.odds is None:
            return 1  # the rate that fits best may jump with any pair
        distance = math.log(self.odds) - abs(self._log_ratio())
        step = math.log(_STEADY / (1 - _STEADY))
        return min(math.ceil(distance / step), self.most_pairs - self.pairs)

    def _bounds(self) -> tuple[float, float]:
        """Returns the ratio below which it is chance, and the one above which it is real."""
        if self.odds is not None:
            return 1 / self.odds, self.odds
        if self.pairs <= _EARLY_PAIRS:
            return _NOISE_RATIO, REAL_RATIO * self.suspects
        return _LATE_NOISE_RATIO, REAL_RATIO * self.suspects

    def _log_ratio(self) -> float:
        answers = 2 * self.pairs
        as_if_broken = self.base_passes + self.pairs - self.head_passes
        broken = log_likelihood(as_if_broken, answers, _STEADY)
        passes = self.base_passes + self.head_passes
        if self.odds is not None:
            return broken - log_likelihood(passes, answers, _STEADY)
        if passes in (0, answers):
            return broken  # the best single rate explains every answer
        return broken - log_likelihood(passes, answers, passes / answers)


def log_likelihood(hits: int, trials: int, rate: float) -> float:
    return hits * math.log(rate) + (trials - hits) * math.log(1 - rate)
