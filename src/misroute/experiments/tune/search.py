"""The search: a few rounds of rewording each confused tool, and keeping what helps.

The training cases show what is confused, and the validation cases decide what is kept.

It starts with the tool that has a part in most training failures, whether it was missed or drew
another's requests, as the mend for a missed case often lies in another tool. A wording is kept if
a retest confirms a validation case that it fixed, and it gains over all of them. No model may lose
more cases than it gains.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum

from misroute.core.catalogue import Catalogue
from misroute.core.results import Result, RetestVerdict, Route
from misroute.core.trials import Trial
from misroute.diffing.sequential import SequentialTest
from misroute.experiments.tune.candidates import Candidate, Confusion, Proposer
from misroute.experiments.tune.router import Flips, Results, Router, Wording, is_guard

_MOST_ROUNDS = 3
_MOST_RETESTS = 3  # of the cases that a candidate fixed
_MOST_PAIRS = 12  # in each retest
_MERGE_FROM = 2  # cases in each direction


@dataclass
class Search:
    """Looks for edits that help. It never sees a held-out case."""

    router: Router
    proposer: Proposer
    tools: Collection[str]  # whose descriptions may change
    training: list[Trial]
    validation: list[Trial]
    kept: list[tuple[Candidate, Flips]] = field(default_factory=list)
    tried: int = 0  # candidates

    @property
    def wording(self) -> dict[str, str]:
        return {candidate.tool: candidate.text for candidate, _ in self.kept}

    def run(self) -> None:
        """Raises OutOfBudgetError or CaseError. What was kept until then stands."""
        for round_number in range(_MOST_ROUNDS):
            kept_before = len(self.kept)
            training = self.router.ask(self.wording, self.training)
            confusions = list(_confusions(training, self.tools).values())
            confusions.sort(key=lambda confusion: len(confusion.trials), reverse=True)
            for confusion in confusions:
                if confusion.trials:
                    self._mend(confusion.tool, confusion.trials, round_number)
            if len(self.kept) == kept_before:
                return

    def _mend(self, tool: str, failed: list[Trial], round_number: int) -> None:
        """Keeps the tool's first candidate that helps, if earlier edits have left it confused."""
        in_validation = self._confusion(tool, self.validation)
        if not in_validation.trials:
            return
        in_training = self._confusion(tool, failed)
        if not in_training.trials:
            return
        for candidate in self.proposer.candidates(in_training, self.wording, round_number):
            self.tried += 1
            wording = self.wording | {tool: candidate.text}
            if self._helps(wording, in_validation.trials):
                self.kept.append((candidate, self._flips(wording, self.validation)))
                return

    def _helps(self, wording: Wording, confused: list[Trial]) -> bool:
        """Whether to keep a wording. The cheapest way to rule it out comes first."""
        fixed = self._flips(wording, confused).fixed
        if not any(self._is_real_fix(wording, trial) for trial in fixed[:_MOST_RETESTS]):
            return False
        if not self._flips(wording, self.validation).is_better:
            return False
        guards = list(filter(is_guard, self.training))
        return not self._flips(wording, guards).vetoes

    def _is_real_fix(self, wording: Wording, trial: Trial) -> bool:
        """Runs a retest the other way round: does going back to the wording so far break it?"""
        test = SequentialTest(_MOST_PAIRS)
        while test.verdict is None:
            with_edit = self.router.passes_again(wording, trial, test.pairs)
            without_edit = self.router.passes_again(self.wording, trial, test.pairs)
            test.add(with_edit, without_edit)
        return test.verdict is RetestVerdict.REAL and not test.is_hopeless

    def _flips(self, wording: Wording, trials: list[Trial]) -> Flips:
        so_far = self.router.ask(self.wording, trials)
        return Flips.between(so_far, self.router.ask(wording, trials))

    def _confusion(self, tool: str, trials: list[Trial]) -> Confusion:
        return _confusions(self.router.ask(self.wording, trials), [tool])[tool]


def _confusions(results: Results, tools: Collection[str]) -> dict[str, Confusion]:
    confusions = {name: Confusion(name) for name in tools}
    for trial, result in results.items():
        for expected, got in _wrong_routes(result):
            if expected and expected in confusions:
                confusions[expected].missed.append(trial)
                if got:
                    confusions[expected].rivals.append(got)
            if got and got in confusions:
                confusions[got].drawn.append(trial)
                if expected:
                    confusions[got].rivals.append(expected)
    return confusions


def _wrong_routes(result: Result) -> list[Route]:
    """Returns which tool took the place of which, in the answer that failed."""
    sample = result.typical_sample
    if result.selected or sample is None or not sample.steps:
        return []
    turn = sample.steps[-1]
    if not turn.routes:  # the case only forbids
        return [(None, call.name) for call in turn.calls]
    return [(expected, got) for expected, got in turn.routes if expected != got]


class Suspicion(StrEnum):
    MISLABELLED = "mislabelled"
    MERGE = "merge"  # the two tools are taken for each other


@dataclass(frozen=True)
class Unfixed:
    expected: str | None
    got: str | None
    cases: list[str]
    suspicion: Suspicion


def find_unfixed(router: Router, wording: Wording, tools: Catalogue) -> list[Unfixed]:
    """Groups the cases that never passed by their route under `wording`, the largest group first.

    A case is left out unless it was asked under a new description of a tool on that route.
    """
    cases: dict[Route, dict[str, None]] = defaultdict(dict)
    for trial, result in router.known(wording).items():
        routes = _wrong_routes(result)
        if trial in router.ever_passed or not routes:
            continue
        if router.tried[trial].intersection(routes[0]):
            cases[routes[0]][result.case] = None
    found = []
    for (expected, got), ids in cases.items():
        suspicion = Suspicion.MISLABELLED
        is_mutual = min(len(ids), len(cases.get((got, expected), ()))) >= _MERGE_FROM
        if is_mutual and {expected, got} <= tools.by_name.keys():
            suspicion = Suspicion.MERGE
        found.append(Unfixed(expected, got, list(ids), suspicion))
    return sorted(found, key=lambda each: -len(each.cases))
