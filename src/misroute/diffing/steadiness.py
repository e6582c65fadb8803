"""When a retest has asked enough, given how steady the case has been. docs/running.md explains it.

The case's record only chooses which falls to look for. An edit is blamed on fresh answers of both
sides alone: if they pass at one rate, whichever it is, the falls get R times as likely as that
with a probability of at most 1/R, however long the retest goes on.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from misroute.core.results import Result, RetestKind, RetestVerdict
from misroute.diffing.sequential import REAL_RATIO, log_likelihood


class Counts(NamedTuple):
    passed: int = 0
    asked: int = 0

    @property
    def failed(self) -> int:
        return self.asked - self.passed

    @property
    def seldom_passes(self) -> bool:
        return 4 * self.passed <= self.asked

    @property
    def is_steady(self) -> bool:
        """One failure is no sign of wavering."""
        return self.passed > 0 and (self.failed < 2 or self.passed >= 0.85 * self.asked)

    def plus(self, passed: int, asked: int = 1) -> "Counts":
        return Counts(self.passed + passed, self.asked + asked)

    def likelihood(self, rate: float) -> float:
        """Returns its logarithm."""
        return log_likelihood(self.passed, self.asked, rate)


_ALWAYS, _MOSTLY, _HALF, _NEVER = 0.97, 0.6, 0.5, 0.03
# The rate before, the rate now, and the weight of that fall among the others.
_FALLS_OF_STEADY = [(_ALWAYS, _NEVER, 0.45), (_ALWAYS, _HALF, 0.45), (_MOSTLY, _NEVER, 0.1)]
_FALLS_OF_WAVERING = [(_ALWAYS, _NEVER, 0.3), (_MOSTLY, _NEVER, 0.7)]
_STEADY = 0.95

# By the head's answers alone, how many times as likely a fall must be as none...
_NO_DOUBT = math.log(1 / 25)  # at most, for noise
_DOUBT = math.log(100)  # for the base to be asked
_FAILS_STEADILY = math.log(2000)  # for a verdict where there is no base to ask: 12 failures
# And by both sides' answers.
_NO_DIFFERENCE = math.log(1 / 50)
_SOME_DIFFERENCE = math.log(10)

_OUTSIDE_ANSWERS = 8  # of the base, at least
_LONG_RECORD = 16  # answers; fewer can't stand in for the base's
_LONGEST_RECORD = 64  # then its counts are halved, so that later answers weigh more
_PASSES_OF_A_FIX = 4
_BEST_OF = 5  # answers of a new case, with its first


@dataclass
class BreakTest:
    """Is a case that failed worse than it was? The first failure is not among its answers."""

    record: Counts
    most_pairs: int
    suspects: int  # how many cases of a run may get such a test, each with its chance to err
    has_base: bool = True  # False if nothing was edited, so that only the record can compare

    def needs_base(self, base: Counts, head: Counts) -> bool:
        """Whether the next answer is to be the base's. Most retests end without one."""
        if not self.has_base or base.asked >= head.asked:
            return False
        return base.asked > 0 or self._doubt(head) > _DOUBT

    def verdict(self, base: Counts, head: Counts) -> RetestVerdict | None:
        """None while another answer is needed."""
        if self._doubt(head) < _NO_DOUBT:
            return RetestVerdict.NOISE
        if not self.has_base:
            return self._verdict_by_record(head)
        evidence = self._evidence(base, head)
        if evidence > math.log(REAL_RATIO * self.suspects):
            return RetestVerdict.REAL
        if self.needs_base(base, head):
            return None
        both_fail = base.seldom_passes and head.seldom_passes
        if base.asked and evidence < _NO_DIFFERENCE:
            if both_fail and base.asked >= _OUTSIDE_ANSWERS:
                return RetestVerdict.OUTSIDE
            if head.passed and not both_fail:
                return RetestVerdict.NOISE
        if head.asked < self.most_pairs:
            return None
        if evidence > _SOME_DIFFERENCE or not head.passed:
            return RetestVerdict.UNDECIDED
        return RetestVerdict.NOISE

    def _verdict_by_record(self, head: Counts) -> RetestVerdict | None:
        bound = _FAILS_STEADILY
        if not self.record.is_steady:
            if head.passed:  # it has not fallen to nothing, and may always have been this poor
                return RetestVerdict.NOISE
            bound *= 2
        if head.likelihood(_NEVER) - head.likelihood(_HALF) > bound:
            return RetestVerdict.REAL
        evidence = self._evidence(self.record, head)
        if self._was_steady and evidence > math.log(REAL_RATIO * self.suspects):
            return RetestVerdict.REAL
        if head.asked < self.most_pairs:
            return None
        if head.seldom_passes and self.record.is_steady:
            return RetestVerdict.REAL
        return RetestVerdict.NOISE

    @property
    def _was_steady(self) -> bool:
        """Whether a fall to a coin toss could be told from how the case always was."""
        return self.record.is_steady and (self.has_base or self.record.asked >= _LONG_RECORD)

    def _doubt(self, head: Counts) -> float:
        """How much better a fall explains the head's answers than the case's usual rate does."""
        if self._was_steady:
            return head.likelihood(_HALF) - head.likelihood(_STEADY)
        return head.likelihood(_NEVER) - head.likelihood(_HALF)

    def _evidence(self, base: Counts, head: Counts) -> float:
        """How much better the falls explain both sides' answers than the best single rate does."""
        falls = _FALLS_OF_STEADY if self._was_steady else _FALLS_OF_WAVERING
        terms = []
        for before, now, weight in falls:
            terms.append(math.log(weight) + base.likelihood(before) + head.likelihood(now))
        largest = max(terms)
        fallen = largest + math.log(sum(math.exp(term - largest) for term in terms))
        both = base.plus(*head)
        if not (both.passed and both.failed):
            return fallen  # the best single rate explains every answer
        return fallen - both.likelihood(both.passed / both.asked)


def verdict_on_first_failure(more: Counts) -> RetestVerdict | None:
    """A new case's failure is noise if most of its answers pass."""
    if 2 * more.passed > _BEST_OF:
        return RetestVerdict.NOISE
    if 2 * (1 + more.failed) > _BEST_OF:
        return RetestVerdict.REAL
    return None


def verdict_on_fix(more: Counts) -> RetestVerdict | None:
    if more.failed:
        return RetestVerdict.NOISE
    if more.passed >= _PASSES_OF_A_FIX:
        return RetestVerdict.REAL
    return None


def record_of(known: Result) -> Counts:
    """What a baseline knows of a case's answers. A protected case has passed at least once."""
    if known.steadiness:
        return Counts(*known.steadiness)
    return Counts(int(known.is_protected), 1)


def record_with(record: Counts, result: Result) -> Counts:
    """Adds a new result's answers to a case's record. A confirmed change begins it anew."""
    retest = result.retest
    if retest and retest.verdict is RetestVerdict.OUTSIDE and retest.excuses:
        return record  # the night is to compare with how the case was
    if retest and not retest.of_known_failure:
        if retest.kind is RetestKind.BREAK and not retest.excuses:
            record = Counts()
        elif retest.kind is RetestKind.FIX and result.is_protected and record.passed < 2:
            record = Counts()  # otherwise it has wavered, and may have been lucky again
        record = record.plus(*retest.head)
    record = record.plus(bool(result.passed))
    while record.asked > _LONGEST_RECORD:
        failed = record.failed // 2
        passed = record.passed // 2
        record = Counts(passed, passed + failed)
    return record
