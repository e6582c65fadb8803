"""The four stages of one broken case: reproduce it, find a cause, try the revert, narrow it."""

from collections.abc import Callable, Collection

from misroute.core.errors import CaseError
from misroute.diffing.pairing import Pair
from misroute.engine.budget import OutOfBudgetError
from misroute.experiments.blame.conclusions import Conclusion
from misroute.experiments.blame.mixtures import NOTHING, Mixer, Mixture, joined
from misroute.experiments.blame.search import CONFIRMING, Ask, Search, UnsteadyError
from misroute.experiments.blame.suspects import rank_suspects

OUT_OF_BUDGET = "the request budget ran out"
_MOST_CAUSES = 3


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
        if not self.search.breaks(self._mixer.everything, CONFIRMING):
            conclusion.flaky = True
            conclusion.reason = "asked again, it holds with every edit made"
        elif self.search.breaks(NOTHING, CONFIRMING):
            conclusion.reason = "asked again, it fails without the edits too"
            if unseen := self._unseen_change():
                conclusion.reason += f", but {unseen}, which blame can't undo"
            else:
                conclusion.flaky = True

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
