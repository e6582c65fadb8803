"""Configurations between a base and a head: the base, with some of the edits made.

An edit of prose is cut into changes of one sentence each. The two halves of a rename stay joined.
"""

import difflib
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from itertools import product, zip_longest
from typing import Any, NamedTuple

from misroute.core.configuration import Configuration
from misroute.core.edits import Edit
from misroute.core.text import sentences
from misroute.diffing.pairing import Pair
from misroute.tools.comparing import find_edits

_MOST_COMPARISONS = 400  # of sentences; beyond it, they are paired in order


class SentenceChange(NamedTuple):
    before: str  # empty for a sentence that was added
    after: str  # empty for one that was removed


class Rewrite:
    """Two texts, sentence by sentence. `changes` has the sentences that differ, by position."""

    def __init__(self, before: str, after: str) -> None:
        old, new = sentences(before), sentences(after)
        matcher = difflib.SequenceMatcher(None, _stripped(old), _stripped(new))
        self._pairs: list[tuple[str, str]] = []
        for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            self._pairs += _aligned(old[old_start:old_end], new[new_start:new_end])
        self.changes: dict[int, SentenceChange] = {}
        for position, pair in enumerate(self._pairs):
            change = SentenceChange(*_stripped(pair))
            if change.before != change.after:
                self.changes[position] = change

    def text_with(self, made: Container[int | None]) -> str:
        """The old text, with the changes at these positions."""
        text = ""
        for position, (before, after) in enumerate(self._pairs):
            text += after if position in made else before
            # A sentence that was last has no space after it, and may not be last any more.
            if text and not text[-1].isspace() and text[-1] not in "。！？":
                text += " "
        return text.strip()


def _stripped(texts: Iterable[str]) -> list[str]:
    return list(map(str.strip, texts))


def _aligned(old: list[str], new: list[str]) -> list[tuple[str, str]]:
    """Pairs a reworded sentence with what it was, so that one added beside it stands alone."""
    if len(old) == len(new) or not 0 < len(old) * len(new) <= _MOST_COMPARISONS:
        return list(zip_longest(old, new, fillvalue=""))

    def likeness(positions: tuple[int, int]) -> float:
        return difflib.SequenceMatcher(None, old[positions[0]], new[positions[1]]).ratio()

    in_old, in_new = max(product(range(len(old)), range(len(new))), key=likeness)
    earlier = _aligned(old[:in_old], new[:in_new])
    later = _aligned(old[in_old + 1 :], new[in_new + 1 :])
    return [*earlier, (old[in_old], new[in_new]), *later]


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

        A change of `base_url` or `host` is left out, as only the working tree's can be asked.
        So are `side_edits`, as only the old application could act on an old side request's answer.
        """
        self.edits: list[Edit] = []
        self.side_edits: list[Edit] = []
        agents = head.agents | base.agents  # a mixture may take either side's path
        for edit in find_edits(base, head):
            if edit.side:
                self.side_edits.append(edit)
            elif edit.kind not in ("base_url", "app_model", "host"):
                self.edits.append(edit)
            if edit.kind == "agent" and edit.agent and edit.after:
                del agents[edit.agent]
        self.renames = renames or {}
        self._base = replace(base, agents=agents)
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


def find_renames(edits: list[Edit], pair: Pair) -> dict[str, str]:
    """Returns each renamed tool's old name by its new one.

    A tool was renamed if the case's expectation followed it, or if nothing but its name differs.
    """
    newly_expected = _among_edits(pair.head.expected_tools, edits, "added")
    formerly_expected = _among_edits(pair.base.expected_tools, edits, "removed")
    renames = dict(pair.renames)
    if len(newly_expected) == len(formerly_expected):
        renames.update(zip(newly_expected, formerly_expected, strict=True))
    return renames


def _among_edits(tools: list[str], edits: list[Edit], kind: str) -> list[str]:
    """Returns those of the tools that have an edit of this kind."""
    edited = set()
    for edit in edits:
        if edit.kind == kind:
            edited.add(edit.tool)
    return [name for name in tools if name in edited]
