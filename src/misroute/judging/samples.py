"""Decides from a case's samples whether it passes.

A recheck is more samples of a failing case. A retest compares it with an older configuration, and
is the engine's job.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from misroute.core.answers import Outcome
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
    if any(map(_is_fatal, samples)):
        return False
    return tally(case, samples).passed is False


def tally(case: Case, samples: Sequence[Sample]) -> Tally:
    """Counts a case's samples. A case that fails gets its commonest failing outcome.

    If only a forbidden or an unconfirmed call fails it, it gets the outcome of that call's sample.
    """
    unscored = []
    failures = []
    selections = 0
    for sample in samples:
        if not sample.outcome.scored:
            unscored.append(sample.outcome)
        if sample.outcome is not Outcome.PASS:
            failures.append(sample)
        if sample.outcome.selected:
            selections += 1
    if unscored:
        first = min(unscored, key=lambda outcome: outcome.rank)
        return Tally(first, passed=None, selected=None, flaky=False)
    passes = len(samples) - len(failures)
    needed = _passes_needed(case, samples)
    if passes >= needed:
        failures = list(filter(_is_fatal, failures))
    return Tally(
        _commonest_outcome(failures),
        passed=not failures,
        selected=selections >= needed and not _has_forbidden_call(samples),
        flaky=0 < passes < len(samples),
    )


def deciding_rule(case: Case, samples: Sequence[Sample]) -> str | None:
    """Names the rule that failed a case, where the count of its samples doesn't explain it."""
    sampling = case.sampling
    if sampling.pass_rate < 1 or sampling.recheck:
        if _has_forbidden_call(samples):
            return "a forbidden call in any sample fails the case"
        if any(sample.unconfirmed for sample in samples):
            return "an unconfirmed call in any sample fails the case"
    if _was_rechecked(case, samples) and sampling.is_rate_written:
        needed = _passes_needed(case, samples)
        if needed > _majority(samples):
            rate = f"{float(sampling.pass_rate):.3g}"
            return f"`pass_rate: {rate}` needs {needed}, and a recheck never lowers it"
    return None


def _passes_needed(case: Case, samples: Sequence[Sample]) -> int:
    """Returns how many samples must pass.

    After a recheck, that is more than half of them, and no fewer than a written `pass_rate` asks.
    """
    by_rate = math.ceil(case.sampling.pass_rate * len(samples))  # a Fraction, so exact
    if not _was_rechecked(case, samples):
        return by_rate
    if case.sampling.is_rate_written:
        return max(by_rate, _majority(samples))
    return _majority(samples)


def _majority(samples: Sequence[Sample]) -> int:
    return len(samples) // 2 + 1


def _commonest_outcome(failures: Sequence[Sample]) -> Outcome:
    """Returns the failures' commonest outcome, the first in the table of a tie, or else a pass."""
    counts = Counter(sample.outcome for sample in failures)
    return min(counts, key=lambda failure: (-counts[failure], failure.rank), default=Outcome.PASS)


def _has_forbidden_call(samples: Sequence[Sample]) -> bool:
    return any(sample.forbidden for sample in samples)


def _is_fatal(sample: Sample) -> bool:
    """Says whether a sample fails its case, however many others pass."""
    return sample.forbidden or sample.unconfirmed


def _was_rechecked(case: Case, samples: Sequence[Sample]) -> bool:
    return len(samples) > case.sampling.samples
