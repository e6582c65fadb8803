"""An edit of prose, cut into changes of one sentence each, which can be made one by one."""

import difflib
import re
from collections.abc import Container
from itertools import zip_longest
from typing import NamedTuple

_SENTENCE_START = re.compile(r"(?<=[.!?]\s)(?=\S)|(?<=\n)(?=\S)|(?<=[。！？])(?=\S)")
_ABBREVIATION = re.compile(r"\b(e\.g|i\.e|vs|etc)\.\s$")


class SentenceChange(NamedTuple):
    before: str  # empty for a sentence that was added
    after: str  # empty for one that was removed


class Rewrite:
    def __init__(self, before: str, after: str) -> None:
        old, new = _sentences(before), _sentences(after)
        matcher = difflib.SequenceMatcher(None, [s.strip() for s in old], [s.strip() for s in new])
        self._parts = [
            SentenceChange(*pair)
            for _, i, j, k, m in matcher.get_opcodes()
            for pair in _aligned(old[i:j], new[k:m])
        ]
        self.changes = {
            position: SentenceChange(part.before.strip(), part.after.strip())
            for position, part in enumerate(self._parts)
            if part.before.strip() != part.after.strip()
        }

    def text_with(self, made: Container[int | None]) -> str:
        """The old text, with the changes at these positions."""
        chosen = (part.after if n in made else part.before for n, part in enumerate(self._parts))
        # A sentence that was last has no space after it, and may not be last any more.
        spaced = (s if s[-1].isspace() or s[-1] in "。！？" else f"{s} " for s in chosen if s)
        return "".join(spaced).strip()


def _sentences(text: str) -> list[str]:
    sentences: list[str] = []
    for piece in filter(None, _SENTENCE_START.split(text)):
        if sentences and _ABBREVIATION.search(sentences[-1][-8:]):
            sentences[-1] += piece
        else:
            sentences.append(piece)
    return sentences


def _aligned(old: list[str], new: list[str]) -> list[tuple[str, str]]:
    """Pairs a reworded sentence with what it was, so that one added beside it stands alone."""
    if len(old) == len(new) or not (old and new) or len(old) * len(new) > 400:
        return list(zip_longest(old, new, fillvalue=""))
    i, k = max(
        ((i, k) for i in range(len(old)) for k in range(len(new))),
        key=lambda at: difflib.SequenceMatcher(None, old[at[0]], new[at[1]]).ratio(),
    )
    return [*_aligned(old[:i], new[:k]), (old[i], new[k]), *_aligned(old[i + 1 :], new[k + 1 :])]
