"""Tools' names and descriptions as words.

Chinese and Japanese, which have no spaces, come in pairs of characters.
"""

import re
import unicodedata

from misroute.core.jsontext import readable
from misroute.core.text import shorten

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_RUN = re.compile(rf"[{_UNSPACED}]+|\d+|[^\W\d_{_UNSPACED}]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_IDENTIFIER = re.compile(r"[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+)*")
_UNSPACED_FILLER = re.compile(
    "获取|查询|得到|用于|用来|一个|这个|相关|信息|数据|工具|函数|功能|参数|待补充|的"
)

_SHORT_PHRASE = 3  # words

# Verbs that mean the same in a tool's name, under the first of them.
_SYNONYMS = (
    "get fetch retrieve read show view load",
    "search find query lookup",
    "list",
    "create add new make insert",
    "update edit modify change set patch",
    "write",
    "delete remove destroy erase",
)
VERBS: dict[str, str] = {}
for _group in _SYNONYMS:
    _verbs = _group.split()
    VERBS |= dict.fromkeys(_verbs, _verbs[0])


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_GRAMMAR = word_set(
    "a an the of to for in on at by with from and or is are be it its this that as all any"
)
# Words that would fit any tool, and placeholders.
FILLER = _GRAMMAR | word_set(
    "get do doe run call execute perform handle process use used return new given specific tool "
    "function func fn method api helper util data info information detail value thing stuff "
    "something result item action operation task request string text parameter param argument arg "
    "input description todo tbd fixme xxx none na n misc foo bar my"
)


def words(text: str) -> list[str]:
    """Returns the words in lower case and the singular. `camelCase` and `snake_case` come apart."""
    found = []
    spaced = _HUMP.sub(" ", unicodedata.normalize("NFKC", text))
    for run in _RUN.findall(spaced):
        if not is_unspaced(run):
            found.append(_singular(run.casefold()))
        elif len(run) == 1:
            found.append(run)
        else:
            for index in range(len(run) - 1):
                found.append(run[index : index + 2])
    return found


def plain_words(text: str) -> list[str]:
    """Returns the words, with one verb for all its synonyms: `fetch` becomes `get`."""
    return [VERBS.get(word, word) for word in words(text)]


def word_runs(said: list[str], length: int) -> set[tuple[str, ...]]:
    """Returns every run of so many words in a row."""
    return {tuple(said[start : start + length]) for start in range(len(said) - length + 1)}


def padded(said: list[str]) -> str:
    """Returns the words with a space on each side, so that `in` matches only whole words."""
    return f" {' '.join(said)} "


def last_word(text: str) -> str:
    found = words(text)
    if not found:
        return ""
    return found[-1]


def adds_nothing(description: str, name: str) -> bool:
    """Whether a description has only the words of the name, their synonyms, and filler."""
    known = FILLER.union(plain_words(name))
    said = words(_UNSPACED_FILLER.sub(" ", description))
    new = []
    for word in said:
        if word not in known and VERBS.get(word, word) not in known:
            new.append(word)
    if new:  # a single Chinese word can do no more than translate the name
        return len(new) == 1 and is_unspaced(new[0])

    # A long name says enough, and a description may well make a sentence of it.
    telling_words = set(said) - FILLER
    if len(telling_words) == 2:
        without_articles = [word for word in said if word not in ("a", "an", "the")]
        return len(without_articles) <= _SHORT_PHRASE or without_articles == words(name)
    return len(telling_words) < 2


def is_unspaced(word: str) -> bool:
    return _IS_UNSPACED.match(word) is not None


def identifiers(text: str) -> set[str]:
    """Returns all that could be a tool's name: `math.sum`, and also `math` and `sum`."""
    found = set()
    for identifier in _IDENTIFIER.findall(text):
        found.add(identifier)
        found.update(identifier.split("."))
    return found


def quoted(description: str) -> str:
    """Returns the start of a description, on one line and in quotes."""
    return readable(shorten(re.sub(r"\s+", " ", description), 60))


def _singular(word: str) -> str:
    if len(word) > 4 and word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("ches", "shes", "sses", "xes")):
        return word[:-2]
    if len(word) > 2 and word.endswith("s") and not word.endswith(("ss", "us", "is")):
        return word[:-1]
    return word
