"""The gate: a failing case stops the run, unless the baseline knows it to fail just so."""

from fractions import Fraction

from misroute.core.outcomes import Outcome
from misroute.core.results import Result


def objection(result: Result, known: Result | None) -> str | None:
    """Why a failing result is no known failure, if it isn't."""
    if result.critical:
        return "critical"
    if known is None or known.passed is None:
        return "not in the baseline"
    if known.passed:
        return "passed in the baseline"
    if is_edited(result, known):
        return "edited since the baseline"
    how = _how_worse(result, known)
    return how and f"worse than in the baseline: {how}"


def is_edited(result: Result, known: Result) -> bool:
    same_messages = result.messages_hash == known.messages_hash
    return not (same_messages and result.expectation_hash == known.expectation_hash)


def _how_worse(result: Result, known: Result) -> str | None:
    if any(s.forbidden for s in result.samples) and not any(s.forbidden for s in known.samples):
        return "a forbidden call"
    if any(s.unconfirmed for s in result.samples) and not any(s.unconfirmed for s in known.samples):
        return "an unconfirmed call"
    steps, known_steps = _failing_steps(result), _failing_steps(known)
    for step, known_step in ((f(steps), f(known_steps)) for f in (min, _commonest)):
        if step < known_step:
            return f"it fails at step {step + 1}, not {known_step + 1}"
    if min(steps) == min(known_steps) and known.selected and not result.selected:
        return "it had the right tool"
    if _passing_share(known) and _passing_share(result) <= _passing_share(known) / 2:
        return "half of its passing samples are lost"
    return None


def _failing_steps(result: Result) -> list[int]:
    return [each.failed_step for each in result.samples if each.failed_step is not None] or [0]


def _commonest(steps: list[int]) -> int:
    return min(steps, key=lambda step: (-steps.count(step), step))


def _passing_share(result: Result) -> Fraction:
    passes = sum(sample.outcome is Outcome.PASS for sample in result.samples)
    return Fraction(passes, len(result.samples) or 1)
