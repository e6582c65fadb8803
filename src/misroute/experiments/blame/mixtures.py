"""Configurations between a base and a head: the base, with some of the edits made."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from misroute.core.edits import Edit, find_edits
from misroute.core.results import Configuration
from misroute.experiments.blame.sentences import Rewrite, SentenceChange


class Piece(NamedTuple):
    """The smallest thing that is tried alone: a sentence of an edit of prose, or any other edit."""

    edit: int  # a position in Mixer.edits
    sentence: int | None


Mixture = frozenset[Piece]  # the pieces that are made
NOTHING: Mixture = frozenset()


def joined(mixtures: Iterable[Mixture]) -> Mixture:
    return NOTHING.union(*mixtures)


def edit_numbers(mixture: Mixture) -> list[int]:
    return sorted({piece.edit for piece in mixture})


class Mixer:
    """Cuts the edits from a base to a head into pieces, and makes any mixture of them."""

    def __init__(
        self, base: Configuration, head: Configuration, renames: Mapping[str, str] | None = None
    ) -> None:
        """`renames` has each old name by its new one. The two halves of a rename go together.

        A change of `base_url` is left out, as requests go only where the working tree says.
        """
        self.edits: list[Edit] = []
        for edit in find_edits(base, head):
            if edit.kind != "base_url":
                self.edits.append(edit)
        self.renames = renames or {}
        self._base = base
        self._rewrites: dict[int, Rewrite] = {}
        self._pieces: list[Mixture] = []
        wholes = {}
        for number, edit in enumerate(self.edits):
            if edit.is_prose:
                self._rewrites[number] = Rewrite(edit.before or "", edit.after or "")
            self._pieces.append(self._cut(number))
            wholes[edit.kind, edit.tool, edit.agent] = self._pieces[number]
        for new, old in self.renames.items():
            if ("added", new, None) in wholes and ("removed", old, None) in wholes:
                wholes["added", new, None] |= wholes.pop(("removed", old, None))
        self.wholes = list(wholes.values())  # the edits, as they are tried
        self.everything = joined(self.wholes)

    def edits_of(self, mixture: Mixture) -> list[Edit]:
        return [self.edits[number] for number in edit_numbers(mixture)]

    def sentences_of(self, mixture: Mixture) -> list[SentenceChange]:
        changes = []
        for piece in sorted(mixture):
            if piece.sentence is not None:
                changes.append(self._rewrites[piece.edit].changes[piece.sentence])
        return changes

    def value(self, number: int, mixture: Mixture) -> Any:
        """What the part that an edit touches is, in a mixture."""
        made = self._pieces[number] & mixture
        if not made:
            return self.edits[number].before
        if made == self._pieces[number]:
            return self.edits[number].after
        return self._rewrites[number].text_with({piece.sentence for piece in made})

    def configuration(self, mixture: Mixture) -> Configuration:
        """The base with these pieces made. With all of them it is the head."""
        edits = []
        for number in edit_numbers(mixture):
            edits.append(replace(self.edits[number], after=self.value(number, mixture)))
        return self._base.apply(edits)

    def _cut(self, number: int) -> Mixture:
        rewrite = self._rewrites.get(number)
        if rewrite is None or not rewrite.changes:
            return frozenset([Piece(number, None)])
        return frozenset(Piece(number, position) for position in rewrite.changes)
