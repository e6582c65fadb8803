"""From a case's samples to its verdict."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from misroute.core.outcomes import Outcome
from misroute.core.results import Sample
from misroute.core.trials import Case


class Tally(NamedTuple):
    outcome: Outcome
    passed: bool | None
    selected: bool | None
    flaky: bool


def needs_recheck(case: Case, samples: Sequence[Sample]) -> bool:
    """Whether the first round failed in a way that earns a second."""
    if not case.sampling.recheck or case.critical or len(samples) > case.sampling.samples:
        return False
    return tally(case, samples).passed is False and not any(each.forbidden for each in samples)


def tally(case: Case, samples: Sequence[Sample]) -> Tally:
    outcomes = Counter(sample.outcome for sample in samples)
    if unscored := [outcome for outcome in outcomes if not outcome.scored]:
        return Tally(min(unscored, key=lambda outcome: outcome.rank), None, None, flaky=False)
    passes = outcomes.pop(Outcome.PASS, 0)
    selections = sum(sample.outcome.selected for sample in samples)
    needed = math.ceil(case.sampling.pass_rate * len(samples))  # a Fraction, so exact
    if len(samples) > case.sampling.samples:  # rechecked: most decide, but none may be forbidden
        forbidden = any(sample.forbidden for sample in samples)
        needed = len(samples) if forbidden else len(samples) // 2 + 1
    passed = passes >= needed
    outcome = Outcome.PASS if passed else min(outcomes, key=lambda o: (-outcomes[o], o.rank))
    return Tally(outcome, passed, selections >= needed, flaky=0 < passes < len(samples))
