"""The gate: a failing case stops the run, unless the baseline knows it to fail that way."""

from misroute.core.results import Result
from misroute.diffing.broken import Renames, how_broken, is_edited, lost_its_pass, may_be_excused


def objection(result: Result, known: Result | None, renames: Renames | None = None) -> str | None:
    """Says why a failing result stops the run, or returns None if it is a known failure or chance.

    `known` is the baseline's result for the same case, if it has one.
    """
    renames = renames or {}
    if result.critical:
        return "critical"
    if known is None or known.passed is None:
        return "not in the baseline"
    if not lost_its_pass(known, result):
        if is_edited(known, result, renames):
            return "edited since the baseline"
        if result.retest and result.retest.excuses and may_be_excused(known, result, renames):
            return None
    elif result.is_protected and may_be_excused(known, result, renames):
        return None  # also if --misroute-against made the retest against another baseline
    return how_broken(known, result, renames)
