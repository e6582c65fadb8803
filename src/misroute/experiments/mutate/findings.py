"""What `mutate` found: which tools the suite protects, and why it doesn't protect the others."""

from dataclasses import dataclass
from enum import StrEnum

from misroute.experiments.account import Account
from misroute.experiments.mutate.hunt import OUT_OF_BUDGET
from misroute.experiments.mutate.mutants import Kind, Mutant


class Why(StrEnum):
    """Why a tool is not protected."""

    NO_PASSING_CASE = "no_passing_case"
    NAME_ALONE = "name_alone"
    NO_DESCRIPTION = "no_description"
    UNFINISHED = "unfinished"


@dataclass(frozen=True)
class Protection:
    """How well the suite protects one tool."""

    tool: str
    mutants: list[Mutant]
    cases: int  # that expect it
    passing: int  # of those
    command: str  # drafts more cases for it

    @property
    def is_protected(self) -> bool:
        return any(mutant.caught_by for mutant in self._telling)

    @property
    def why(self) -> Why | None:
        if self.is_protected:
            return None
        if not self.passing:
            return Why.NO_PASSING_CASE
        if any(mutant.unfinished for mutant in self._telling):
            return Why.UNFINISHED
        if not any(mutant.trials for mutant in self._telling):
            return Why.NO_DESCRIPTION
        return Why.NAME_ALONE

    @property
    def _telling(self) -> list[Mutant]:
        """The mutants that its own cases are asked about."""
        return [mutant for mutant in self.mutants if mutant.kind is not Kind.GREEDY]


@dataclass(frozen=True)
class Mutated:
    suite: str
    model: str
    tools: list[Protection]
    unrecorded: int  # cases that have no current recording, and so were left out
    account: Account

    @property
    def protected(self) -> int:
        return sum(tool.is_protected for tool in self.tools)

    @property
    def score(self) -> float:
        return self.protected / len(self.tools)

    @property
    def errors(self) -> list[str]:
        """Why the model could not be asked."""
        reasons: list[str] = []
        for tool in self.tools:
            for mutant in tool.mutants:
                if mutant.unfinished and mutant.unfinished != OUT_OF_BUDGET:
                    reasons.append(mutant.unfinished)
        return list(dict.fromkeys(reasons))
