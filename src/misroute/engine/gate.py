"""The gate: a failing case stops the run, unless the baseline knows it to fail that way."""

from fractions import Fraction
from statistics import multimode

from misroute.core.outcomes import Outcome
from misroute.core.results import Result


def objection(result: Result, known: Result | None) -> str | None:
    """Says why a failing result stops the run, or returns None if it is a known failure.

    `known` is the baseline's result for the same case, if it has one.
    """
    if result.critical:
        return "critical"
    if known is None or known.passed is None:
        return "not in the baseline"
    if known.passed:
        return "passed in the baseline"
    if is_edited(result, known):
        return "edited since the baseline"
    how = _how_worse(result, known)
    if how is None:
        return None
    return f"worse than in the baseline: {how}"


def is_edited(result: Result, known: Result) -> bool:
    """Says whether the case's messages, expectations or sampling differ between two results."""
    if result.messages_hash != known.messages_hash:
        return True
    return result.expectation_hash != known.expectation_hash


def _how_worse(result: Result, known: Result) -> str | None:
    """Says how one failure is worse than the known one, or returns None if it is no worse."""
    if _has_forbidden_call(result) and not _has_forbidden_call(known):
        return "a forbidden call"
    if _has_unconfirmed_call(result) and not _has_unconfirmed_call(known):
        return "an unconfirmed call"
    steps = _failing_steps(result)
    known_steps = _failing_steps(known)
    for pick in (min, _commonest):
        step = pick(steps)
        known_step = pick(known_steps)
        if step < known_step:
            return f"it fails at step {step + 1}, not {known_step + 1}"
    if min(steps) == min(known_steps) and known.selected and not result.selected:
        return "it had the right tool"
    known_share = _passing_share(known)
    if known_share > 0 and _passing_share(result) <= known_share / 2:
        return "half of its passing samples are lost"
    return None


def _has_forbidden_call(result: Result) -> bool:
    return any(sample.forbidden for sample in result.samples)


def _has_unconfirmed_call(result: Result) -> bool:
    return any(sample.unconfirmed for sample in result.samples)


def _failing_steps(result: Result) -> list[int]:
    """Returns the step at which each failing sample failed, or the first step if none says."""
    steps = []
    for sample in result.samples:
        if sample.failed_step is not None:
            steps.append(sample.failed_step)
    return steps or [0]


def _commonest(steps: list[int]) -> int:
    """Returns the step that occurs most often, and the earliest of those that tie."""
    return min(multimode(steps))


def _passing_share(result: Result) -> Fraction:
    if not result.samples:
        return Fraction(0)
    passes = sum(sample.outcome is Outcome.PASS for sample in result.samples)
    return Fraction(passes, len(result.samples))
