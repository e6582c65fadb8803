"""How many requests a broken case is expected to take, for a dry run."""

from functools import partial

from misroute.experiments.blame.broken_case import BrokenCase
from misroute.experiments.blame.diagnosis import Diagnosis
from misroute.experiments.blame.mixtures import Mixture
from misroute.experiments.blame.suspects import rank_suspects


def expected_answers(case: BrokenCase) -> int:
    """Counts the answers of a rehearsal, in which the edit of middling suspicion is the cause."""
    ranked, _ = rank_suspects(case.mixer, case.pair.head, culprits=())
    cause = set()
    if ranked:
        cause.add(max(ranked[len(ranked) // 2]))

    def ask(mixture: Mixture, samples: range) -> list[bool]:
        return [cause <= mixture] * len(samples)

    rehearsal = Diagnosis(case.pair, case.mixer, ask)
    rehearsal.attempt(Diagnosis.reproduce)
    rehearsal.attempt(partial(Diagnosis.find_cause, culprits=()))
    rehearsal.attempt(Diagnosis.try_revert)
    rehearsal.attempt(Diagnosis.narrow)
    return rehearsal.search.answers
