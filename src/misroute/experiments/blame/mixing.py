"""Configurations between a base and a head: the base, with some of the edits made."""

from dataclasses import replace
from typing import Any, NamedTuple

from misroute.core.edits import Edit, find_edits
from misroute.core.results import Configuration
from misroute.experiments.blame.sentences import Rewrite, SentenceChange


class Piece(NamedTuple):
    """The smallest thing that is tried alone: a sentence of an edit of prose, or any other edit."""

    edit: int
    sentence: int | None


Mixture = frozenset[Piece]


class Mixer:
    def __init__(
        self, base: Configuration, head: Configuration, renames: dict[str, str] | None = None
    ) -> None:
        """`renames` has each old name by its new one. The two halves of a rename go together."""
        self._base, self._head = base, head
        self.edits = find_edits(base, head)
        self._rewrites = {
            number: Rewrite(edit.before or "", edit.after or "")
            for number, edit in enumerate(self.edits)
            if edit.is_prose
        }
        self._pieces = [self._cut(number) for number in range(len(self.edits))]
        by_name = {
            (e.kind, e.tool): pieces for e, pieces in zip(self.edits, self._pieces, strict=True)
        }
        for new, old in (renames or {}).items():
            by_name["added", new] |= by_name.pop(("removed", old))
        self.wholes = list(by_name.values())  # the edits, as they are tried
        self.everything: Mixture = frozenset().union(*self.wholes)

    def edits_of(self, pieces: Mixture) -> list[Edit]:
        return [self.edits[number] for number in sorted({piece.edit for piece in pieces})]

    def sentences_of(self, pieces: Mixture) -> list[SentenceChange]:
        chosen = (piece for piece in sorted(pieces) if piece.sentence is not None)
        return [self._rewrites[piece.edit].changes[piece.sentence or 0] for piece in chosen]

    def value(self, number: int, mixture: Mixture) -> Any:
        """What the part that an edit touches is, in a mixture."""
        edit, made = self.edits[number], self._pieces[number] & mixture
        if not made or made == self._pieces[number]:
            return edit.after if made else edit.before
        return self._rewrites[number].text_with({piece.sentence for piece in made})

    def configuration(self, mixture: Mixture) -> Configuration:
        """With no piece it is exactly the base, and with all of them exactly the head."""
        numbers = sorted({piece.edit for piece in mixture})
        return self._base.apply(
            replace(self.edits[number], after=self.value(number, mixture)) for number in numbers
        )

    def _cut(self, number: int) -> Mixture:
        changes = self._rewrites[number].changes if number in self._rewrites else {}
        return frozenset([Piece(number, position) for position in changes] or [Piece(number, None)])
