"""Names and descriptions as words. Chinese and Japanese, which have no spaces, come in pairs."""

import re
import unicodedata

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
VERBS = {verb: group.split()[0] for group in _SYNONYMS for verb in group.split()}


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


GRAMMAR = word_set(
    "a an the of to for in on at by with from and or is are be it its this that as all any"
)
# Words that would fit any tool, and placeholders.
FILLER = GRAMMAR | word_set(
    "get do doe run call execute perform handle process use used return new given specific tool "
    "function func fn method api helper util data info information detail value thing stuff "
    "something result item action operation task request string text parameter param argument arg "
    "input description todo tbd fixme xxx none na n misc foo bar my"
)


def words(text: str) -> list[str]:
    """In lower case and the singular, with `camelCase` and `snake_case` taken apart."""
    found = []
    for run in _RUN.findall(_HUMP.sub(" ", unicodedata.normalize("NFKC", text))):
        if _IS_UNSPACED.match(run):
            found += [run[index : index + 2] for index in range(max(len(run) - 1, 1))]
        else:
            found.append(_singular(run.casefold()))
    return found


def adds_nothing(description: str, name: str) -> bool:
    """Whether a description has only the words of the name, their synonyms, and filler."""
    known = {VERBS.get(word, word) for word in words(name)} | FILLER
    said = words(_UNSPACED_FILLER.sub(" ", description))
    new = [word for word in said if word not in known and VERBS.get(word, word) not in known]
    if new:  # a single Chinese word can do no more than translate the name
        return len(new) == 1 and is_unspaced(new[0])
    # A long name says enough, and a description may well make a sentence of it.
    telling = len(set(said) - FILLER)
    bare = [word for word in said if word not in ("a", "an", "the")]
    return telling <= 1 or (telling == 2 and (len(bare) <= _SHORT_PHRASE or bare == words(name)))


def is_unspaced(word: str) -> bool:
    return _IS_UNSPACED.match(word) is not None


def identifiers(text: str) -> set[str]:
    """All that could be a tool's name, with and without its dotted parts."""
    found = set(_IDENTIFIER.findall(text))
    return found | {part for each in found for part in each.split(".")}


def listing(names: list[str], most: int = 3) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _singular(word: str) -> str:
    if len(word) > 4 and word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("ches", "shes", "sses", "xes")):
        return word[:-2]
    is_plural = len(word) > 2 and word.endswith("s") and not word.endswith(("ss", "us", "is"))
    return word[:-1] if is_plural else word
