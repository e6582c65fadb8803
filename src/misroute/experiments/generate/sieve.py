"""Drops the drafts that would make poor cases, before anything is paid to check their labels."""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable
from enum import StrEnum

from misroute.core.outcomes import NO_TOOL
from misroute.core.tool import Tool
from misroute.core.words import FILLER, identifiers, is_unspaced, word_runs, words
from misroute.engine.writing import is_refusal
from misroute.experiments.generate.gaps import Gap
from misroute.experiments.generate.language import Language

_LONGEST = 2000  # characters
_REPEAT = 0.8  # the share of two prompts' words that both have
_ECHO = 0.75  # the share of a prompt's, or of a description's, telling words that the other has
_ECHO_RUN = 6  # words in a row
_PLACEHOLDER = re.compile(r"\[[a-z][a-z _-]+\](?!\()|<[a-z]+[ _][a-z _]+>|\{[a-z_]+\}", re.I)


class Dropped(StrEnum):
    """Why a draft is not kept."""

    UNUSABLE = "unusable"
    REFUSAL = "refusal"
    REPEAT = "repeat"
    NAMES_TOOL = "names_tool"
    ECHO = "echo"
    PLACEHOLDER = "placeholder"
    LANGUAGE = "language"
    DISAGREEMENT = "disagreement"


class Sieve:
    """Tells poor drafts, and those that repeat a case. Safe to share between threads."""

    def __init__(self, prompts: Iterable[str], language: Language) -> None:
        self._language = language
        self._sizes: list[int] = []  # of each prompt so far, in different words
        self._prompts_with: dict[str, list[int]] = defaultdict(list)
        self._lock = threading.Lock()
        for prompt in prompts:
            self._remember(set(words(prompt)))

    def objection(self, prompt: str, gap: Gap) -> Dropped | None:
        """Returns why a draft is to be dropped, going by its text and the cases so far."""
        if not words(prompt) or len(prompt) > _LONGEST:
            return Dropped.UNUSABLE
        if is_refusal(prompt):
            return Dropped.REFUSAL
        if _names(prompt, gap):
            return Dropped.NAMES_TOOL
        if _echoes(prompt, gap.tool):
            return Dropped.ECHO
        if _PLACEHOLDER.search(prompt):
            return Dropped.PLACEHOLDER
        if not self._language.fits(prompt):
            return Dropped.LANGUAGE
        with self._lock:
            if self._repeats(set(words(prompt))):
                return Dropped.REPEAT
        return None

    def admit(self, prompt: str) -> bool:
        """Counts a draft as a case, unless another thread has just kept one like it."""
        said = set(words(prompt))
        with self._lock:
            if self._repeats(said):
                return False
            self._remember(said)
        return True

    def _remember(self, said: set[str]) -> None:
        for word in said:
            self._prompts_with[word].append(len(self._sizes))
        self._sizes.append(len(said))

    def _repeats(self, said: set[str]) -> bool:
        shared: Counter[int] = Counter()
        for word in said:
            shared.update(self._prompts_with.get(word, ()))
        for number, common in shared.items():
            if common >= _REPEAT * (len(said) + self._sizes[number] - common):
                return True
        return False


def _names(prompt: str, gap: Gap) -> bool:
    """Whether the prompt holds any tool's name as code would write it, or its own tool's in words.

    A name of one everyday word, such as `weather`, counts only where it is called a tool.
    """
    written = set(map(str.casefold, identifiers(prompt)))
    for tool in gap.shown:
        if len(words(tool.name)) > 1 and tool.name.casefold() in written:
            return True
    name = words(gap.tool.name)
    if len(name) > 1:
        return gap.label != NO_TOOL and tuple(name) in word_runs(words(prompt), len(name))
    escaped = re.escape(gap.tool.name)
    pattern = rf"\b(use|call|run) (the )?{escaped}\b|\b{escaped}(`|\(| (tool|function|skill)\b)"
    return re.search(pattern, prompt, re.IGNORECASE) is not None


def _echoes(prompt: str, tool: Tool) -> bool:
    said, described = words(prompt), words(tool.description or "")
    length = _ECHO_RUN
    if any(map(is_unspaced, said)):
        length *= 2  # such text comes in overlapping pairs of characters
    if word_runs(said, length) & word_runs(described, length):
        return True
    if len(described) > 2 and tuple(described) in word_runs(said, len(described)):
        return True
    own, its = set(said) - FILLER, set(described) - FILLER
    shared = len(own & its)
    return shared >= 3 and shared >= _ECHO * min(len(own), len(its))
