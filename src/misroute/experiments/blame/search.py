"""The search for a smallest mixture that breaks a case, with a model that sometimes errs."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from misroute.core.edits import Edit
from misroute.core.results import Result, RetestVerdict
from misroute.diffing.causes import called_tools
from misroute.diffing.changes import edit_identity
from misroute.diffing.sequential import SequentialTest
from misroute.experiments.blame.mixtures import NOTHING, Mixer, Mixture, joined

# The odds at which a verdict on a mixture is taken. They need a lead of two and of three answers.
SEARCHING, CONFIRMING = 100, 1000
_STRICTER = 20  # times the odds in each further round, which needs one more answer
_MOST_ANSWERS = 11  # about one mixture
_MOST_ROUNDS = 4
# A case is like a coin if at least so many of its answers, and more than this share, are outvoted.
_COIN_ANSWERS, _COIN_SHARE = 5, 0.23

# Plays the case under a mixture, once for each sample's number, and says of each whether it broke.
Ask = Callable[[Mixture, range], list[bool]]

_CULPRIT, _WRONGLY_CALLED, _EXPECTED, _LIKELY = 4, 3, 2, 1


class UnsteadyError(Exception):
    """The answers disagree too often for any verdict."""


class Search:
    """Finds what breaks one case. It remembers every answer, so no verdict is paid for twice."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._tests: dict[Mixture, SequentialTest] = {}

    @property
    def answers(self) -> int:
        """The number of answers so far."""
        return sum(test.pairs for test in self._tests.values())

    def breaks(self, mixture: Mixture, odds: int = SEARCHING) -> bool:
        """Whether the mixture breaks the case. Raises UnsteadyError if neither gets these odds."""
        test = self._tests.setdefault(mixture, SequentialTest(_MOST_ANSWERS))
        test.odds = odds
        while test.verdict not in (RetestVerdict.REAL, RetestVerdict.NOISE):
            wanted = self._surely_needed(test)
            if wanted == 0:
                raise UnsteadyError
            for broke in self._ask(mixture, range(test.pairs, test.pairs + wanted)):
                test.add(base_passed=True, head_passed=not broke)
        return test.verdict is RetestVerdict.REAL

    def smallest(
        self, parts: Sequence[Mixture], fixed: Mixture = NOTHING, likely: int = 0
    ) -> list[Mixture]:
        """Parts that break the case, on top of `fixed`, and of which none can be spared.

        All of them together must break it. They are tried in order, the first `likely` ones first.
        """
        for round_number in range(_MOST_ROUNDS):
            stricter = _STRICTER**round_number
            cause = self._bisect(parts, fixed, likely, SEARCHING * stricter)
            if not self.breaks(fixed | joined(cause), CONFIRMING * stricter):
                continue  # a flipped answer led the search astray: it runs again, asking more
            for part in list(cause):
                rest = list(cause)
                rest.remove(part)
                if self.breaks(fixed | joined(rest), CONFIRMING):
                    cause = rest
            if cause:
                return cause
        raise UnsteadyError

    def smallest_known(self) -> Mixture | None:
        """The smallest mixture that has been seen to break the case."""
        breaking = []
        for mixture, test in self._tests.items():
            if replace(test, odds=SEARCHING).verdict is RetestVerdict.REAL:
                breaking.append(mixture)
        return min(breaking, key=len, default=None)

    def _bisect(
        self, parts: Sequence[Mixture], fixed: Mixture, likely: int, odds: int
    ) -> list[Mixture]:
        """Returns parts that together break the case.

        The shortest run of parts that breaks it ends in one that is needed. If that one is not
        enough, the next is found among those before it.
        """
        cause: list[Mixture] = []
        while parts:
            made = fixed | joined(cause)
            if cause and self.breaks(made, odds):
                break
            holding, breaking = 0, len(parts)  # lengths of runs
            while breaking - holding > 1:
                middle = (holding + breaking) // 2
                if holding < likely < breaking:
                    middle = likely
                if self.breaks(made | joined(parts[:middle]), odds):
                    breaking = middle
                else:
                    holding = middle
            cause.insert(0, parts[breaking - 1])
            parts = parts[: breaking - 1]
        return cause

    def _surely_needed(self, test: SequentialTest) -> int:
        """How many more answers are needed, whatever they say. These can be asked for at once."""
        most = test.fewest_more
        needed = 0
        while needed < most and not self._is_like_a_coin(more_outvoted=needed):
            needed += 1
        return needed

    def _is_like_a_coin(self, more_outvoted: int) -> bool:
        outvoted = more_outvoted
        for test in self._tests.values():
            outvoted += min(test.head_passes, test.pairs - test.head_passes)
        return outvoted >= _COIN_ANSWERS and outvoted > _COIN_SHARE * (self.answers + more_outvoted)


def rank_suspects(
    mixer: Mixer, broken: Result, culprits: Collection[str]
) -> tuple[list[Mixture], int]:
    """Returns the edits, the most suspect first, and how many of them are likely causes.

    `culprits` holds the identities of the edits that have broken other cases.
    """
    wrongly_called = called_tools(broken).difference(broken.expected_tools)
    prompt_words = _words(broken.prompt)

    def suspicion(edit: Edit) -> float:
        if edit_identity(edit) in culprits:
            return _CULPRIT
        if edit.tool in wrongly_called:
            return _WRONGLY_CALLED
        if edit.tool in broken.expected_tools:
            return _EXPECTED
        if edit.kind in ("system", "frame", "model", "params", "filter", "namespace"):
            return _LIKELY
        changed_words = _words(str(edit.before)) ^ _words(str(edit.after))
        shared = len(prompt_words & changed_words)
        return shared / (shared + 1)  # always below _LIKELY

    suspicions = {}
    likely = 0
    for whole in mixer.wholes:
        suspicions[whole] = max(map(suspicion, mixer.edits_of(whole)))
        if suspicions[whole] >= _LIKELY:
            likely += 1
    ranked = sorted(mixer.wholes, key=lambda whole: suspicions[whole], reverse=True)
    return ranked, likely


def _words(text: str) -> set[str]:
    """The words of three letters or more. Each Chinese character counts as one."""
    return set(re.findall(r"[\u3400-\u9fff]|\w{3,}", text.lower()))
