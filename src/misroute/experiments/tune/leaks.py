"""Finds the names and values in prompts, which don't belong in a description."""

import re
from collections import Counter
from collections.abc import Sequence

from misroute.core.words import FILLER, is_unspaced, word_set, words
from misroute.experiments.tune.cautions import SENTENCE_END

COMMON = FILLER | word_set(
    """about also anything ask asked asking asks best between both can could does each example find
    first from give have help here how into know like look looking make many more most much need
    only other please provide question should show some such tell than them then there these they
    user using want what when where whether which who will would you your i i'm i'd i've i'll"""
)

_LETTER = r"[^\W\u3040-\u30ff\u3400-\u9fff]"
_TOKEN = re.compile(rf"{_LETTER}(?:{_LETTER}|[@./'’-])*")
_VALUE = re.compile(r"[\d@]|\w\w\.\w\w")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]+")
# Where a name stands: "from zentrix", "zentrix's", 在北京, 张伟先生.
_AS_NAME = re.compile(
    r"\b(?:at|from|in|near|via|named|called|name is|mr|mrs|ms|dr)\.? (?!\w+ing\b)([^\W\d]+)"
    r"|\b([^\W\d]+)['’]s\b"
    r"|[在从叫去往]([\u3400-\u9fff]{2})|([\u3400-\u9fff]{2})(?=先生|女士|公司|市|省)"
)
_UNSPACED_NAME = 3  # characters


class Names:
    """What may be a name or a value, in the training prompts."""

    def __init__(self, prompts: Sequence[str], vocabulary: str) -> None:
        """`vocabulary` is the text of all tools. What it has in lower case is an ordinary word."""
        self._said: Counter[str] = Counter()
        marked: Counter[str] = Counter()
        placed: Counter[str] = Counter()
        for prompt in prompts:
            self._said.update(_terms(prompt))
            marked.update(_marked(prompt))
            placed.update(set(map("".join, _AS_NAME.findall(prompt.casefold()))))
        ordinary = _terms(vocabulary) - _marked(vocabulary)
        self._names = set()
        for term, prompts_with_it in self._said.items():
            is_phrase = is_unspaced(term) and len(term) == _UNSPACED_NAME
            is_rare_phrase = is_phrase and prompts_with_it == 1
            is_name = marked[term] > 0 or placed[term] == prompts_with_it or is_rare_phrase
            if _VALUE.search(term) or (is_name and term not in ordinary):
                self._names.add(term)
        self._ordinary = ordinary

    def in_text(self, text: str, known: str) -> set[str]:
        """Returns those that a text has, and the tool's own `known` text has not."""
        new = _terms(text).difference(_terms(known), words(known), COMMON)
        capitalised = _marked(text).intersection(self._said) - self._ordinary
        return new & (self._names | capitalised)


def _terms(text: str) -> set[str]:
    """Returns the words and, of Chinese and Japanese, each two and three characters in a row."""
    terms = set(map(_bare, _TOKEN.findall(text)))
    for run in _UNSPACED.findall(text):
        for length in (2, _UNSPACED_NAME):
            for start in range(len(run) - length + 1):
                terms.add(run[start : start + length])
    return terms


def _bare(token: str) -> str:
    return re.sub(r"['’]s$", "", token.rstrip("./'’-")).casefold()


def _marked(text: str) -> set[str]:
    """Returns the words with a capital, other than at a sentence's start."""
    found = set()
    for sentence in SENTENCE_END.split(text):
        for position, token in enumerate(_TOKEN.findall(sentence)):
            letters = token if position else token[1:]
            if letters != letters.lower():
                found.add(_bare(token))
    return found
