"""An edit of prose, cut into changes of one sentence each, which can be made one by one."""

import difflib
from collections.abc import Container, Iterable
from itertools import product, zip_longest
from typing import NamedTuple

from misroute.core.text import sentences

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
