"""Drops a candidate that is untrue or that leaks a prompt, before any case is asked about it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum

from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import readable
from misroute.core.tool import Tool
from misroute.core.words import FILLER, word_set, words

LONGEST = 1024  # characters: the limit for a skill, and the lowest that a provider sets

_CLAUSE_END = re.compile(r"[.,;:!?](?=\s|$)|[\n()—。，；：！？（）]")
_SENTENCE_END = re.compile(r"[.;!?](?=\s|$)|[\n。；！？]")
_CAUTION = re.compile(
    r"\b(not|no|never|only|must|cannot|unless|except|without|warn\w*|caution|danger\w*|careful\w*"
    r"|irreversibl\w*|permanent\w*|destructive|deprecated|requir\w*|confirm\w*|approv\w*|limit\w*"
    r"|max|maximum|minimum|at most|at least|up to|before|costs|charges|billed|slow)\b"
    r"|n['’]t\b|\d|[不仅只勿禁]|必须|最多|至少|警告|注意|永久",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"\b(not|never|cannot|no|rather than|instead of)\b|n['’]t\b|[不勿]", re.I)
_CONTRAST = re.compile(r"\b(but|and (?=can|also|it|will))|但", re.IGNORECASE)
_TOKEN = re.compile(r"[A-Za-z\u00c0-\u052f\d][\w@./'’-]*", re.ASCII)
# Verbs that change something. Those of one line vouch for each other.
_ACTIONS = """
    cancel cancelling cancellation abort
    delete deleting remove removing erase destroy purge
    create creating add adding make insert
    update updating edit editing modify modifying change changing
    refund refunding reimburse
    pay paying charge transfer
    buy buying purchase checkout
    book booking reserve reserving reservation schedule scheduling
    send sending notify publish
    merge merging
    deploy install
    upload
    execute executing
    translate translating translation
"""
_COMMON = FILLER | word_set(
    """about also anything ask asked asking asks best between both can could does each example find
    first from give have help here how into know like look looking make many more most much need
    only other please provide question should show some such tell than them then there these they
    user using want what when where whether which who will would you your"""
)


class Dropped(StrEnum):
    """Why a candidate is not tried."""

    UNUSABLE = "unusable"
    TOO_LONG = "too_long"
    LOSES_WARNING = "loses_warning"
    LEAKS = "leaks"
    UNSUPPORTED = "unsupported"


def cautions(description: str) -> list[str]:
    """Returns the clauses that warn or set a limit. A new description must keep their words."""
    clauses = [clause.strip() for clause in _CLAUSE_END.split(description)]
    return [clause for clause in clauses if _CAUTION.search(clause)]


def quote(prompt: str) -> str:
    """Returns a prompt as a description quotes it."""
    return '"' + " ".join(prompt.split()) + '"'


class Truth:
    """Holds a candidate against the tool as its authors wrote it, and the training prompts."""

    def __init__(self, tools: Catalogue, prompts: Iterable[str]) -> None:
        self._tools = tools
        self._prompts = list(prompts)
        self._said: set[str] = set()
        self._values: set[str] = set()
        for prompt in self._prompts:
            self._said.update(_tokens(prompt))
            self._values.update(_names_and_values(prompt))

    def quoted(self, text: str) -> list[str]:
        """Returns the training prompts that a text quotes whole."""
        flat = " ".join(text.split()).replace("“", '"').replace("”", '"')
        found = []
        for prompt in dict.fromkeys(self._prompts):
            if quote(prompt) in flat or quote(prompt).replace('"', "'") in flat:
                found.append(prompt)
        return found

    def objection(
        self, tool: Tool, text: str, own: Sequence[str], foreign: Sequence[str]
    ) -> Dropped | None:
        """`own` are the training prompts that expect the tool, and `foreign` those that it drew."""
        if len(text) > max(LONGEST, len(tool.description or "")):
            return Dropped.TOO_LONG
        if self._loses_caution(tool, text):
            return Dropped.LOSES_WARNING
        claimed = _affirmed(text, self.quoted(text), foreign)
        prose = " ".join(text.split())
        for prompt in self.quoted(text):
            prose = prose.replace(quote(prompt)[1:-1], "")
        known = f"{tool.name} {tool.description or ''} {readable(tool.parameters)}"
        if self._leaks(prose, known):
            return Dropped.LEAKS
        if _claims_more(claimed, known, own, foreign):
            return Dropped.UNSUPPORTED
        return None

    def _loses_caution(self, tool: Tool, text: str) -> bool:
        new = f" {' '.join(words(text))} "
        for clause in cautions(tool.description or ""):
            if f" {' '.join(words(clause))} " not in new:
                return True
        return False

    def _leaks(self, prose: str, known: str) -> bool:
        new = set(_tokens(prose)).difference(_tokens(known), words(known), _COMMON)
        new -= {name.casefold() for name in self._tools.by_name}
        names = self._values | self._said.intersection(_names_and_values(prose))
        return not new.isdisjoint(names)


def _tokens(text: str) -> list[str]:
    return [_bare(token) for token in _TOKEN.findall(text)]


def _bare(token: str) -> str:
    return re.sub(r"['’]s$", "", token.rstrip("./'’-")).casefold()


def _names_and_values(text: str) -> set[str]:
    """Returns what has a digit, an `@` or a dot, or a capital other than at a sentence's start."""
    found = set()
    for sentence in _SENTENCE_END.split(text):
        for position, token in enumerate(_TOKEN.findall(sentence)):
            letters = token if position else token[1:]
            if letters != letters.lower() or re.search(r"[\d@]|\w\w\.\w\w", token):
                found.add(_bare(token))
    return found - {"i", "i'm", "i'd", "i've", "i'll"}


def _affirmed(text: str, quoted: Sequence[str], foreign: Sequence[str]) -> set[str]:
    """Returns the words that say what the tool does, and not what it is not for."""
    text = " ".join(text.split())
    for prompt in quoted:
        stand_in = " ".join(words(prompt)) if prompt in foreign else ""
        text = text.replace(quote(prompt)[1:-1], stand_in)
    affirmed = set()
    for sentence in _SENTENCE_END.split(text):
        if re.match(r"\s*for\b.*\buse\b|.*\binstead\s*$", sentence, re.IGNORECASE):
            continue  # it points to another tool
        for clause in _CONTRAST.split(sentence):
            affirmed.update(words(_NEGATION.split(clause or "")[0]))
    return affirmed


def _claims_more(claimed: set[str], known: str, own: Sequence[str], foreign: Sequence[str]) -> bool:
    """Whether it claims a new action, or a subject that only wrongly drawn prompts have."""
    supported = set(words(known))
    asked_for: Counter[str] = Counter()
    for prompt in own:
        asked_for.update(set(words(prompt)))
    for verbs in map(str.split, _ACTIONS.splitlines()):
        is_supported = not supported.isdisjoint(verbs) or sum(asked_for[each] for each in verbs) > 1
        if not is_supported and not claimed.isdisjoint(verbs):
            return True
    borrowed = claimed.intersection(words(" ".join(foreign)))
    return any(len(word) > 1 for word in borrowed.difference(supported, asked_for, _COMMON))
