"""The four stages of a broken case: reproduce it, find a cause, try the revert, narrow it."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from misroute.client.budget import Budget, OutOfBudgetError
from misroute.core.configuration import Configuration
from misroute.core.edits import Edit
from misroute.core.errors import CaseError
from misroute.core.text import listing
from misroute.diffing.changes import edit_identity
from misroute.diffing.pairing import Pair
from misroute.experiments.blame.mixtures import (
    NOTHING,
    Mixer,
    Mixture,
    SentenceChange,
    edit_numbers,
    joined,
)
from misroute.experiments.blame.search import CONFIRMING, Ask, Search, UnsteadyError, rank_suspects
from misroute.experiments.experiment import Experiment
from misroute.experiments.limits import Account

Cause = list[Mixture]  # edits that break the case together, each whole or narrowed to sentences

OUT_OF_BUDGET = "the request budget ran out"
_MOST_CAUSES = 3
NO_EDITS = Mixer(Configuration([], None, {}), Configuration([], None, {}))

# Requests that one case is unlikely to pass: for its first two stages, and for either later one.
_FOR_A_CAUSE = 40
_FOR_A_LATER_STAGE = 15


@dataclass
class Conclusion:
    """What is known of one broken case."""

    pair: Pair
    mixer: Mixer = NO_EDITS  # for a case that could not be asked at all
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
        return self.mixer.edits_of(self.guilty_pieces)

    @property
    def reverts(self) -> list[tuple[Edit, Any]]:
        """Each edit to undo, with the value that its part is to have then."""
        kept = self.mixer.everything - self.revert
        reverts = []
        for number in edit_numbers(self.revert):
            reverts.append((self.mixer.edits[number], self.mixer.value(number, kept)))
        return reverts

    def reverted_sentences(self, position: int) -> list[SentenceChange]:
        """The sentences to undo in the edit at this position of `reverts`."""
        number = edit_numbers(self.revert)[position]
        pieces = frozenset(piece for piece in self.revert if piece.edit == number)
        return self.mixer.sentences_of(pieces)

    def identity_of(self, mixture: Mixture) -> list[str]:
        """What these pieces change, without the text around it, which may differ by case."""
        identities = []
        for number in edit_numbers(mixture):
            made = replace(self.mixer.edits[number], after=self.mixer.value(number, mixture))
            identities.append(edit_identity(made))
        return identities


@dataclass
class Blamed:
    """A conclusion for each broken case, and what it took."""

    conclusions: list[Conclusion]
    edits: list[Edit]  # between the broken cases' configurations
    not_compared: int  # cases that have no score on one side, or other messages
    errors: list[str]  # why the model could not be asked
    account: Account
    outside: list[str]  # the cases that fail with the old request too, so none was examined


class Diagnosis:
    """Works out one case's `conclusion`. Each stage is run through `attempt`, in order."""

    def __init__(
        self,
        pair: Pair,
        mixer: Mixer,
        ask: Ask,
        unseen_change: Callable[[], str | None] = lambda: None,
    ) -> None:
        """`unseen_change` names a change besides the edits, once the base has been asked again."""
        self.conclusion = Conclusion(pair, mixer)
        self.search = Search(ask)
        self._mixer = mixer
        self._unseen_change = unseen_change
        self._ranked: list[Mixture] = []  # the edits, the most suspect first

    def attempt(self, stage: Callable[["Diagnosis"], None]) -> None:
        """Runs a stage, unless an earlier one ended the diagnosis. If this one does, notes why."""
        if self.conclusion.reason:
            return
        try:
            stage(self)
        except UnsteadyError:
            self.conclusion.flaky = not self.conclusion.causes
            self._give_up("its answers disagree too often")
        except OutOfBudgetError:
            self._give_up(OUT_OF_BUDGET)
        except CaseError as error:
            self._give_up(" ".join(str(error).splitlines()))

    def reproduce(self) -> None:
        """Checks that the case breaks with every edit, and holds with none."""
        conclusion = self.conclusion
        side_edits = self._mixer.side_edits
        if side_edits and not (self._mixer.edits and self._breaks_by_its_edits()):
            titles = listing([edit.title for edit in side_edits])
            conclusion.reason = f"a side request has changed, which blame can't undo: {titles}"
            conclusion.suspects = side_edits
        elif not self.search.breaks(self._mixer.everything, CONFIRMING):
            conclusion.flaky = True
            conclusion.reason = "asked again, it holds with every edit made"
        elif self.search.breaks(NOTHING, CONFIRMING):
            conclusion.reason = "asked again, it fails without the edits too"
            if unseen := self._unseen_change():
                conclusion.reason += f", but {unseen}, which blame can't undo"
            else:
                conclusion.flaky = True

    def _breaks_by_its_edits(self) -> bool:
        if not self.search.breaks(self._mixer.everything, CONFIRMING):
            return False
        return not self.search.breaks(NOTHING, CONFIRMING)

    def find_cause(self, culprits: Collection[str]) -> None:
        """Bisects the edits. `culprits` holds the identities of those that broke other cases."""
        self._ranked, likely = rank_suspects(self._mixer, self.conclusion.pair.head, culprits)
        cause = self.search.smallest(self._ranked, likely=likely)
        self.conclusion.causes = [cause]
        self.conclusion.revert = cause[0]

    def try_revert(self) -> None:
        """Undoes one edit of the cause. If that does not mend the case, finds another cause."""
        conclusion = self.conclusion
        while self.search.breaks(self._mixer.everything - conclusion.revert):
            conclusion.revert_mends = False
            if len(conclusion.causes) == _MOST_CAUSES:
                return
            kept = [whole for whole in self._ranked if not whole <= conclusion.revert]
            cause = self.search.smallest(kept)
            conclusion.causes = sorted([*conclusion.causes, cause], key=len)
            conclusion.revert |= cause[0]
            conclusion.revert_mends = None
        conclusion.revert_mends = True

    def narrow(self) -> None:
        """Narrows each guilty text to its sentences, and the revert too if that still mends."""
        conclusion = self.conclusion
        for cause in conclusion.causes:
            for position, whole in enumerate(cause):
                if len(self._mixer.sentences_of(whole)) > 1:
                    others = joined(cause) - whole
                    sentences = [frozenset([piece]) for piece in sorted(whole)]
                    cause[position] = joined(self.search.smallest(sentences, others))
        smaller = conclusion.revert & conclusion.guilty_pieces
        if conclusion.revert_mends and not self.search.breaks(self._mixer.everything - smaller):
            conclusion.revert = smaller

    def _give_up(self, reason: str) -> None:
        self.conclusion.reason = reason
        if self.conclusion.undecided:
            left = self.search.smallest_known() or self._mixer.everything
            self.conclusion.suspects = self._mixer.edits_of(left)


def diagnose(diagnoses: Sequence[Diagnosis], experiment: Experiment) -> None:
    """Takes every diagnosis through its stages, so that a short budget goes where it says most.

    Every case gets its cause before any has its revert tried, or its sentence found. Cases take a
    stage together as far as the budget surely covers them, and otherwise one after another.

    The search for a cause is always one case after another, as each starts with the culprits of
    those before it. So neither timing nor concurrency changes what is asked.
    """
    culprits: set[str] = set()
    for batch in _batches(diagnoses, experiment.budget, _FOR_A_CAUSE):
        experiment.doing = "asking both ends again"
        experiment.map(partial(Diagnosis.attempt, stage=Diagnosis.reproduce), batch)
        experiment.doing = "searching the edits"
        for diagnosis in batch:
            diagnosis.attempt(partial(Diagnosis.find_cause, culprits=culprits))
            culprits.update(map(edit_identity, diagnosis.conclusion.culprits))

    for doing, stage in (
        ("trying the reverts", Diagnosis.try_revert),
        ("narrowing to sentences", Diagnosis.narrow),
    ):
        experiment.doing = doing
        for batch in _batches(diagnoses, experiment.budget, _FOR_A_LATER_STAGE):
            experiment.map(partial(Diagnosis.attempt, stage=stage), batch)


def _batches(
    diagnoses: Sequence[Diagnosis], budget: Budget, requests_each: int
) -> Iterator[list[Diagnosis]]:
    """Yields them in order: each time as many as the budget then covers, and at least one."""
    batch: list[Diagnosis] = []
    for diagnosis in diagnoses:
        if batch and not budget.covers((len(batch) + 1) * requests_each):
            yield batch
            batch = []
        batch.append(diagnosis)
    yield batch
