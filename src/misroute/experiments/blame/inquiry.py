"""The inquiry into one broken case: does it reproduce, which edits do it, and what mends it."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from misroute.core.edits import Edit
from misroute.core.outcomes import Outcome
from misroute.core.results import Configuration
from misroute.experiments.blame.mixing import Mixer, Mixture
from misroute.experiments.blame.search import CONFIRMING, Search
from misroute.reports.pairing import Pair, edit_identity

_MOST_CAUSES = 3

Cause = list[Mixture]  # edits that break the case together, each whole or narrowed to sentences


@dataclass
class Conclusion:
    pair: Pair
    mixer: Mixer | None = None
    causes: list[Cause] = field(default_factory=list)  # each is enough alone; the smallest first
    revert: Mixture = frozenset()
    revert_mends: bool | None = None  # None if it was not tried
    flaky: bool = False
    reason: str | None = None  # why there is no cause, or why the inquiry is unfinished
    suspects: list[Edit] = field(default_factory=list)  # of an undecided case

    @property
    def undecided(self) -> bool:
        return not (self.flaky or self.causes)


class Inquiry:
    """`ask` plays the case once under a configuration, and says whether it broke."""

    def __init__(self, pair: Pair, mixer: Mixer, ask: Callable[[Configuration], bool]) -> None:
        self.conclusion = Conclusion(pair, mixer)
        self._mixer = mixer
        self._search = Search(lambda mixture: ask(mixer.configuration(mixture)))
        self._parts: list[Mixture] = []

    @property
    def guilty_edits(self) -> list[Edit]:
        return self._mixer.edits_of(self._guilty_pieces)

    @property
    def _guilty_pieces(self) -> Mixture:
        return frozenset().union(*(part for cause in self.conclusion.causes for part in cause))

    def reproduce(self) -> None:
        conclusion = self.conclusion
        if not self._search.breaks(self._mixer.everything, CONFIRMING):
            conclusion.flaky, conclusion.reason = True, "asked again, it holds with every edit made"
        elif self._search.breaks(frozenset(), CONFIRMING):
            unseen = self._unseen_change()
            conclusion.flaky = unseen is None
            conclusion.reason = "asked again, it fails without the edits too"
            conclusion.reason += f", but {unseen}, which blame can't undo" if unseen else ""

    def find_cause(self, culprits: Collection[str]) -> None:
        """`culprits` holds the identities of the edits that have broken other cases."""
        mixer = self._mixer
        ranks = {
            whole: max(self._suspicion(edit, culprits) for edit in mixer.edits_of(whole))
            for whole in mixer.wholes
        }
        self._parts = sorted(mixer.wholes, key=lambda whole: ranks[whole], reverse=True)
        likely = sum(rank >= 1 for rank in ranks.values())
        cause = self._search.smallest(self._parts, likely=likely)
        self.conclusion.causes, self.conclusion.revert = [cause], cause[0]

    def try_revert(self) -> None:
        """Undoing one edit of a cause should mend the case. If it doesn't, there is another."""
        conclusion = self.conclusion
        while self._search.breaks(self._mixer.everything - conclusion.revert):
            conclusion.revert_mends = False
            if len(conclusion.causes) == _MOST_CAUSES:
                return
            cause = self._search.smallest([p for p in self._parts if not p <= conclusion.revert])
            conclusion.causes = sorted([*conclusion.causes, cause], key=len)
            conclusion.revert |= cause[0]
            conclusion.revert_mends = None
        conclusion.revert_mends = True

    def narrow(self) -> None:
        """From the guilty descriptions to their sentences, and the revert with them if it can."""
        conclusion = self.conclusion
        for cause in conclusion.causes:
            for position, whole in enumerate(cause):
                if len(self._mixer.sentences_of(whole)) > 1:
                    others = frozenset().union(*cause) - whole
                    sentences = [frozenset([piece]) for piece in sorted(whole)]
                    cause[position] = frozenset().union(*self._search.smallest(sentences, others))
        smaller = conclusion.revert & self._guilty_pieces
        if conclusion.revert_mends and not self._search.breaks(self._mixer.everything - smaller):
            conclusion.revert = smaller

    def give_up(self, reason: str) -> None:
        self.conclusion.reason = reason
        if self.conclusion.undecided:
            left = self._search.smallest_known() or self._mixer.everything
            self.conclusion.suspects = self._mixer.edits_of(left)

    def _unseen_change(self) -> str | None:
        """A change that is not in the configurations, and could be why the base fails now."""
        base, head = self.conclusion.pair
        has_other_filter = any(edit.kind == "filter" for edit in self._mixer.edits)
        if head.outcome is Outcome.FILTERED_OUT or (has_other_filter and base.key == head.key):
            return "the filter has changed"
        if head.outcome is Outcome.UNCONFIRMED:
            return "the gate or an annotation has changed"
        return (
            "its expectation has changed"
            if base.expectation_hash != head.expectation_hash
            else None
        )

    def _suspicion(self, edit: Edit, culprits: Collection[str]) -> float:
        """1 or more for a likely suspect. Below that, by the words that the prompt shares."""
        head = self.conclusion.pair.head
        called = {call.name for each in head.samples for step in each.steps for call in step.calls}
        if edit_identity(edit) in culprits:
            return 4
        if edit.tool in called.difference(head.expected_tools):
            return 3
        if edit.tool in head.expected_tools:
            return 2
        if edit.kind in ("system", "model", "params", "filter"):
            return 1
        shared = _words(head.prompt) & (_words(str(edit.before)) ^ _words(str(edit.after)))
        return len(shared) / (len(shared) + 1)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\u3400-\u9fff]|\w{3,}", text.lower()))
