"""Splits a suite's cases into the three parts. A case's part depends on the seed and its prompt."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from misroute.core.jsontext import compact, digest
from misroute.core.trials import Case, Trial
from misroute.core.words import words

_HELD_OUT_SHARE = 0.35
_VALIDATION_SHARE = 0.3


class Part(StrEnum):
    HELD_OUT = "held_out"
    TRAINING = "training"
    VALIDATION = "validation"


@dataclass(frozen=True)
class Split:
    """The part that each case belongs to. A whole family goes into one part.

    A *family* is a case with its paraphrases, and any other case with the same words.
    """

    families: dict[Case, str]  # the name of each case's family
    parts: dict[str, Part]  # by family

    def trials(self, trials: Iterable[Trial], part: Part) -> list[Trial]:
        return [trial for trial in trials if self.parts[self.family_of(trial)] is part]

    def family_of(self, trial: Trial) -> str:
        return self.families[trial.case]

    @property
    def sizes(self) -> dict[Part, int]:
        """The number of families in each part."""
        sizes = dict.fromkeys(Part, 0)
        for part in self.parts.values():
            sizes[part] += 1
        return sizes


def split_cases(cases: Sequence[Case], seed: int) -> Split:
    families = _families(cases)
    draws: dict[str, float] = {}
    by_tool: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for case, family in families.items():
        if family not in draws:
            draws[family] = int(digest(compact([seed, family]))[:8], 16) / 16**8
            by_tool[tuple(case.expected_tools[:1])].append(family)
    parts: dict[str, Part] = {}
    for names in by_tool.values():
        members: dict[Part, list[str]] = {part: [] for part in Part}
        for name in sorted(names, key=draws.__getitem__):
            members[_drawn_part(draws[name])].append(name)
        _fill_empty_parts(members)
        for part in Part:
            parts |= dict.fromkeys(members[part], part)
    return Split(families, parts)


def plain_prompt(prompt: str) -> str:
    """Returns a prompt without its punctuation and letter case."""
    return " ".join(words(prompt)) or prompt


def _families(cases: Sequence[Case]) -> dict[Case, str]:
    """Names each family after its first prompt, which stays the first as more are appended."""
    prompts = {}
    order: dict[str, int] = {}
    for case in cases:
        prompts[case] = plain_prompt(case.prompt)
        order.setdefault(prompts[case], len(order))
    joined: dict[str, str] = {}  # a prompt, and an earlier one of its family

    def first_of(prompt: str) -> str:
        while prompt in joined:
            prompt = joined[prompt]
        return prompt

    entries: dict[str, str] = {}
    for case, prompt in prompts.items():
        if case.paraphrases:
            sibling = entries.setdefault(case.paraphrases[0], prompt)
            earlier, later = sorted([first_of(sibling), first_of(prompt)], key=order.__getitem__)
            if earlier != later:
                joined[later] = earlier
    return {case: first_of(prompt) for case, prompt in prompts.items()}


def _drawn_part(draw: float) -> Part:
    if draw < _HELD_OUT_SHARE:
        return Part.HELD_OUT
    if draw < _HELD_OUT_SHARE + _VALIDATION_SHARE:
        return Part.VALIDATION
    return Part.TRAINING


def _fill_empty_parts(members: dict[Part, list[str]]) -> None:
    """Gives each part one of a tool's families, where another part can spare it."""
    for part in Part:
        largest = max(members.values(), key=len)
        if not members[part] and len(largest) > 1:
            members[part].append(largest.pop())
