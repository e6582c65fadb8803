"""The search for a smallest mixture that breaks a case, with a model that sometimes errs."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from misroute.core.edits import Edit
from misroute.core.results import Result
from misroute.diffing.causes import called_tools
from misroute.diffing.pairing import edit_identity
from misroute.experiments.blame.mixtures import NOTHING, Mixer, Mixture, joined

# A mixture is asked about until one verdict leads the other by so many answers. If one answer in
# twenty flips, a lead of 2 misleads once in 360 times, and a lead of 3 once in 6,900.
SEARCHING, CONFIRMING = 2, 3
_MOST_ANSWERS = 11  # about one mixture
_MOST_ROUNDS = 4
# A case is like a coin if at least so many of its answers, and more than this share, are outvoted.
_COIN_ANSWERS, _COIN_SHARE = 5, 0.23

# Plays the case under a mixture, once for each sample's number, and says of each whether it broke.
Ask = Callable[[Mixture, range], list[bool]]


class UnsteadyError(Exception):
    """The answers disagree too often for any verdict."""


@dataclass
class _Votes:
    """The answers about one mixture."""

    broke: int = 0
    held: int = 0

    @property
    def total(self) -> int:
        return self.broke + self.held

    @property
    def lead(self) -> int:
        return abs(self.broke - self.held)


class Search:
    """Finds what breaks one case. It remembers every answer, so no verdict is paid for twice."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._votes: dict[Mixture, _Votes] = defaultdict(_Votes)

    @property
    def answers(self) -> int:
        """The number of answers so far."""
        return sum(votes.total for votes in self._votes.values())

    def breaks(self, mixture: Mixture, lead: int = SEARCHING) -> bool:
        """Whether the mixture breaks the case. Raises UnsteadyError if no verdict gets the lead."""
        votes = self._votes[mixture]
        while votes.lead < lead:
            wanted = self._surely_needed(votes, lead)
            if wanted == 0:
                raise UnsteadyError
            answers = self._ask(mixture, range(votes.total, votes.total + wanted))
            votes.broke += answers.count(True)
            votes.held += answers.count(False)
        return votes.broke > votes.held

    def smallest(
        self, parts: Sequence[Mixture], fixed: Mixture = NOTHING, likely: int = 0
    ) -> list[Mixture]:
        """Parts that break the case, on top of `fixed`, and of which none can be spared.

        All of them together must break it. They are tried in order, the first `likely` ones first.
        """
        for round_number in range(_MOST_ROUNDS):
            cause = self._bisect(parts, fixed, likely, SEARCHING + round_number)
            if not self.breaks(fixed | joined(cause), CONFIRMING + round_number):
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
        for mixture, votes in self._votes.items():
            if votes.broke - votes.held >= SEARCHING:
                breaking.append(mixture)
        return min(breaking, key=len, default=None)

    def _bisect(
        self, parts: Sequence[Mixture], fixed: Mixture, likely: int, lead: int
    ) -> list[Mixture]:
        """Returns parts that together break the case.

        The shortest run of parts that breaks it ends in one that is needed. If that one is not
        enough, the next is found among those before it.
        """
        cause: list[Mixture] = []
        while parts:
            made = fixed | joined(cause)
            if cause and self.breaks(made, lead):
                break
            holding, breaking = 0, len(parts)  # lengths of runs
            while breaking - holding > 1:
                middle = (holding + breaking) // 2
                if holding < likely < breaking:
                    middle = likely
                if self.breaks(made | joined(parts[:middle]), lead):
                    breaking = middle
                else:
                    holding = middle
            cause.insert(0, parts[breaking - 1])
            parts = parts[: breaking - 1]
        return cause

    def _surely_needed(self, votes: _Votes, lead: int) -> int:
        """How many more answers are needed, whatever they say. These can be asked for at once."""
        most = min(lead - votes.lead, _MOST_ANSWERS - votes.total)
        needed = 0
        while needed < most and not self._is_like_a_coin(more_outvoted=needed):
            needed += 1
        return needed

    def _is_like_a_coin(self, more_outvoted: int) -> bool:
        outvoted = more_outvoted
        for votes in self._votes.values():
            outvoted += min(votes.broke, votes.held)
        return outvoted >= _COIN_ANSWERS and outvoted > _COIN_SHARE * (self.answers + more_outvoted)


_CULPRIT, _WRONGLY_CALLED, _EXPECTED, _LIKELY = 4, 3, 2, 1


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
