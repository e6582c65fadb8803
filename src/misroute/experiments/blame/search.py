"""The search for a smallest mixture that breaks a case, with a model that sometimes errs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from misroute.experiments.blame.mixing import Mixture

# A mixture is asked about until one verdict leads the other by so many answers. If one answer in
# twenty flips, a lead of 2 misleads once in 360 times, and a lead of 3 once in 6,900.
SEARCHING, CONFIRMING = 2, 3
_MOST_ANSWERS = 11  # about one mixture
_MOST_ROUNDS = 4


class UnsteadyError(Exception):
    """The answers disagree too often for any verdict."""


class Search:
    """About one case. `ask` plays it once under a mixture, and says whether it broke."""

    def __init__(self, ask: Callable[[Mixture], bool]) -> None:
        self._ask = ask
        self._answers: dict[Mixture, Counter[bool]] = defaultdict(Counter)

    def breaks(self, mixture: Mixture, lead: int = SEARCHING) -> bool:
        answers = self._answers[mixture]
        while abs(answers[True] - answers[False]) < lead:
            if answers.total() >= _MOST_ANSWERS or self._is_like_a_coin():
                raise UnsteadyError
            answers[self._ask(mixture)] += 1
        return answers[True] > answers[False]

    def smallest(
        self, parts: Sequence[Mixture], fixed: Mixture = frozenset(), likely: int = 0
    ) -> list[Mixture]:
        """Parts that break the case, on top of `fixed`, and of which none can be spared.

        All of them together must break it. They are tried in order, the first `likely` ones first.
        """
        for round_number in range(_MOST_ROUNDS):
            cause = self._bisect(parts, fixed, likely, SEARCHING + round_number)
            if not self.breaks(fixed.union(*cause), CONFIRMING + round_number):
                continue  # a flipped answer led the search astray: it runs again, asking more
            for part in list(cause):
                rest = [other for other in cause if other != part]
                if self.breaks(fixed.union(*rest), CONFIRMING):
                    cause = rest
            if cause:
                return cause
        raise UnsteadyError

    def smallest_known(self) -> Mixture | None:
        """The smallest mixture that has been seen to break the case."""
        broken = [m for m, n in self._answers.items() if n[True] - n[False] >= SEARCHING]
        return min(broken, key=len, default=None)

    def _bisect(
        self, parts: Sequence[Mixture], fixed: Mixture, likely: int, lead: int
    ) -> list[Mixture]:
        """The shortest run of parts that breaks the case ends in one that is needed. If that one
        is not enough, the next is found among those before it."""
        cause: list[Mixture] = []
        while parts and not (cause and self.breaks(fixed.union(*cause), lead)):
            sound, broken = 0, len(parts)
            while broken - sound > 1:
                middle = likely if sound < likely < broken else (sound + broken) // 2
                if self.breaks(fixed.union(*cause, *parts[:middle]), lead):
                    broken = middle
                else:
                    sound = middle
            cause.insert(0, parts[broken - 1])
            parts = parts[: broken - 1]
        return cause

    def _is_like_a_coin(self) -> bool:
        outvoted = sum(min(n[True], n[False]) for n in self._answers.values())
        return outvoted >= 5 and outvoted > 0.23 * sum(n.total() for n in self._answers.values())
