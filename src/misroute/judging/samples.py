"""Decides from a case's samples whether it passes."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from misroute.core.outcomes import Outcome
from misroute.core.results import Sample
from misroute.core.trials import Case


class Tally(NamedTuple):
    """What a case's samples amount to. `passed` and `selected` are None if one has no score."""

    outcome: Outcome
    passed: bool | None
    selected: bool | None
    flaky: bool


def needs_recheck(case: Case, samples: Sequence[Sample]) -> bool:
    """Says whether the first round of samples failed in a way that earns a second."""
    if not case.sampling.recheck or case.critical or _was_rechecked(case, samples):
        return False
    if _has_forbidden_call(samples):
        return False
    return tally(case, samples).passed is False


def tally(case: Case, samples: Sequence[Sample]) -> Tally:
    """Counts a case's samples. A case that fails gets its commonest failing outcome."""
    counts = Counter(sample.outcome for sample in samples)
    unscored = [outcome for outcome in counts if not outcome.scored]
    if unscored:
        first = min(unscored, key=lambda outcome: outcome.rank)
        return Tally(first, passed=None, selected=None, flaky=False)
    passes = counts.pop(Outcome.PASS, 0)
    selections = sum(sample.outcome.selected for sample in samples)
    needed = _passes_needed(case, samples)
    outcome = Outcome.PASS
    if passes < needed:
        outcome = min(counts, key=lambda failure: (-counts[failure], failure.rank))
    return Tally(
        outcome,
        passed=passes >= needed,
        selected=selections >= needed,
        flaky=0 < passes < len(samples),
    )


def _passes_needed(case: Case, samples: Sequence[Sample]) -> int:
    """Returns how many samples must pass.

    After a recheck, that is more than half of them, and no majority excuses a forbidden call.
    """
    if not _was_rechecked(case, samples):
        return math.ceil(case.sampling.pass_rate * len(samples))  # a Fraction, so exact
    if _has_forbidden_call(samples):
        return len(samples)
    return len(samples) // 2 + 1


def _has_forbidden_call(samples: Sequence[Sample]) -> bool:
    return any(sample.forbidden for sample in samples)


def _was_rechecked(case: Case, samples: Sequence[Sample]) -> bool:
    return len(samples) > case.sampling.samples
