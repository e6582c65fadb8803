"""Goes from confusion to confusion, the costliest first, and keeps each edit that wins its race."""

from collections.abc import Collection
from dataclasses import dataclass, field

from misroute.core.trials import Trial
from misroute.experiments.tune.candidates import Candidate, Proposer
from misroute.experiments.tune.confusions import Trouble, find_troubles, trouble_of
from misroute.experiments.tune.race import Race
from misroute.experiments.tune.router import Flips, Results, Router, is_guard

_MOST_LAPS = 3


@dataclass
class Search:
    """Looks for edits that help, on the training and validation cases alone."""

    router: Router
    proposer: Proposer
    tools: Collection[str]  # whose descriptions may change
    training: list[Trial]
    validation: list[Trial]
    kept: list[tuple[Candidate, Flips]] = field(default_factory=list)
    raced: int = 0  # candidates

    @property
    def wording(self) -> dict[str, str]:
        return {candidate.tool: candidate.text for candidate, _ in self.kept}

    def run(self) -> None:
        """Raises OutOfBudgetError or CaseError. What was kept until then stands."""
        for lap in range(_MOST_LAPS):
            kept_before = len(self.kept)
            training = self.router.ask(self.wording, self.training)
            for trouble in find_troubles(training, self.tools):
                self._mend(trouble, lap)
            if len(self.kept) == kept_before:
                return

    def _mend(self, earlier: Trouble, lap: int) -> None:
        """Tries to mend what is left of a tool's trouble, after the edits to other tools."""
        wording = self.wording
        validation = self.router.ask(wording, self.validation)
        provable = trouble_of(earlier.tool, validation)
        if provable is None:
            return
        trouble = trouble_of(earlier.tool, self.router.ask(wording, earlier.trials))
        if trouble is None:
            return
        candidates = self.proposer.candidates(trouble, wording, lap)
        self.raced += len(candidates)
        race = Race(self.router, wording, validation, self._guards())
        if winner := race.winner(candidates, provable):
            self.kept.append(winner)

    def _guards(self) -> Results:
        return self.router.ask(self.wording, list(filter(is_guard, self.training)))
