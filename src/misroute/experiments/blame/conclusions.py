"""What blame found, for each broken case and in all."""

from dataclasses import dataclass, field
from typing import Any

from misroute.core.edits import Edit
from misroute.diffing.pairing import Pair
from misroute.experiments.account import Account
from misroute.experiments.blame.mixtures import NOTHING, Mixer, Mixture, edit_numbers, joined
from misroute.experiments.blame.sentences import SentenceChange

Cause = list[Mixture]  # edits that break the case together, each whole or narrowed to sentences


@dataclass
class Conclusion:
    """What is known of one broken case."""

    pair: Pair
    mixer: Mixer | None = None  # None if the case could not be asked at all
    causes: list[Cause] = field(default_factory=list)  # each is enough alone; the smallest first
    revert: Mixture = NOTHING
    revert_mends: bool | None = None  # None if it was not tried
    flaky: bool = False
    reason: str | None = None  # why there is no cause, or why the diagnosis is unfinished
    suspects: list[Edit] = field(default_factory=list)  # of an undecided case

    @property
    def undecided(self) -> bool:
        return not (self.flaky or self.causes)

    @property
    def guilty_pieces(self) -> Mixture:
        return joined(map(joined, self.causes))

    @property
    def culprits(self) -> list[Edit]:
        """The edits that take part in any cause."""
        return self.edits_of(self.guilty_pieces)

    @property
    def reverts(self) -> list[tuple[Edit, Any]]:
        """Each edit to undo, with the value that its part is to have then."""
        if self.mixer is None:
            return []
        kept = self.mixer.everything - self.revert
        reverts = []
        for number in edit_numbers(self.revert):
            reverts.append((self.mixer.edits[number], self.mixer.value(number, kept)))
        return reverts

    def edits_of(self, mixture: Mixture) -> list[Edit]:
        if self.mixer is None:
            return []
        return self.mixer.edits_of(mixture)

    def sentences_of(self, mixture: Mixture) -> list[SentenceChange]:
        if self.mixer is None:
            return []
        return self.mixer.sentences_of(mixture)


@dataclass
class Blamed:
    """A conclusion for each broken case, and what it took."""

    conclusions: list[Conclusion]
    edits: list[Edit]  # between the broken cases' configurations
    not_compared: int  # cases that have no score on one side, or other messages
    errors: list[str]  # why the model could not be asked
    account: Account
