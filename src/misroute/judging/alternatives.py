"""Judges an answer's calls against one alternative of the expectation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from misroute.core.answers import Outcome
from misroute.core.steps import Alternative, CallPattern
from misroute.judging.assignment import Fits, find_fits, is_subsequence, pair_in_order, pair_up
from misroute.judging.calls import MadeCall, first_invalidity

Fit = Callable[[MadeCall, CallPattern], bool]
Pairs = list[tuple[CallPattern, MadeCall]]


@dataclass(frozen=True)
class Assessment:
    """How an answer's calls compare with one alternative."""

    outcome: Outcome
    reason: str | None = None
    pairs: Pairs = field(default_factory=list)
    missed: list[CallPattern] = field(default_factory=list)  # required, and paired with no call
    extra: list[MadeCall] = field(default_factory=list)  # paired with no pattern


def assess(alternative: Alternative, calls: Sequence[MadeCall]) -> Assessment:
    """Checks the choice of tools, then their arguments, then `confirm`, up to the first fault."""
    assignment = _Assignment(alternative, calls)
    by_tool = assignment.complete(MadeCall.selects)
    if by_tool is None:
        return assignment.wrong_selection()

    invalidity = first_invalidity(calls)
    if invalidity:
        return Assessment(Outcome.INVALID_ARGUMENTS, invalidity, by_tool)

    by_arguments = assignment.complete(MadeCall.matches)
    if by_arguments is None:
        return Assessment(Outcome.WRONG_ARGUMENTS, assignment.wrong_arguments(by_tool), by_tool)

    if all(pattern.confirm is None for pattern in alternative.calls):
        return _without_fault(alternative, by_arguments)
    by_confirm = assignment.complete(MadeCall.satisfies)
    if by_confirm is None:
        return Assessment(Outcome.UNCONFIRMED, _wrong_confirm(by_arguments), by_arguments)
    return _without_fault(alternative, by_confirm)


def missing_calls(alternative: Alternative, calls: Sequence[MadeCall]) -> list[CallPattern]:
    """Returns the required patterns that none of the calls satisfies."""
    return _Assignment(alternative, calls).unsatisfied()


def _without_fault(alternative: Alternative, pairs: Pairs) -> Assessment:
    """Assesses calls that are all right. Only those of an `eventually` can still be too few."""
    if alternative.eventually:
        missed = missing_calls(alternative, [made for _, made in pairs])
        if missed:
            return Assessment(Outcome.MISSED_CALL, None, pairs, missed)
    return Assessment(Outcome.PASS, pairs=pairs)


def _wrong_confirm(pairs: Pairs) -> str:
    """Describes the first call that is not held or let through as its pattern asks."""
    made = next(made for pattern, made in pairs if not made.satisfies(pattern))
    if made.held:
        return f"the suite's `confirm` holds {made.call}"
    return f"the suite's `confirm` does not hold {made.call}"


class _Assignment:
    """Pairs an alternative's patterns (the left side) with an answer's calls (the right side)."""

    def __init__(self, alternative: Alternative, calls: Sequence[MadeCall]) -> None:
        self._patterns = alternative.calls
        self._in_order = alternative.in_order
        self._may_miss = alternative.eventually
        self._calls = calls
        self._optional: list[int] = []
        self._required: list[int] = []
        for index, pattern in enumerate(self._patterns):
            if pattern.optional:
                self._optional.append(index)
            else:
                self._required.append(index)

    def complete(self, fit: Fit) -> Pairs | None:
        """Returns a pairing of every call and every required pattern, or None if there is none.

        For an `eventually`, it has as many required patterns as it can.
        """
        fits = self._fits(fit)
        if self._in_order:
            pairs = pair_in_order(fits, len(self._calls), self._optional)
        else:
            pairs = self._largest(fits)
        if pairs is None or self._extra(pairs):
            return None
        if self._missed(pairs) and not self._may_miss:
            return None
        return self._listed(pairs)

    def unsatisfied(self) -> list[CallPattern]:
        return self._missed(self._largest(self._fits(MadeCall.satisfies)))

    def wrong_selection(self) -> Assessment:
        """Assesses calls that are not the expected tools, or are not in the expected order."""
        fits = self._fits(MadeCall.selects)
        pairs = self._largest(fits)
        missed = self._missed(pairs)
        extra = self._extra(pairs)
        reason = None
        if missed and extra:
            outcome = Outcome.WRONG_TOOL
        elif extra and self._required_are_in_order(fits):
            outcome = Outcome.UNWANTED_CALL
        elif missed and self._calls_are_in_order(fits):
            outcome = Outcome.MISSED_CALL
        else:
            outcome = Outcome.WRONG_TOOL
            reason = "the calls are in another order"
        return Assessment(outcome, reason, self._listed(pairs), missed, extra)

    def wrong_arguments(self, by_tool: Pairs) -> str:
        """Describes a wrong argument.

        It prefers a call that no pattern can have to one that `by_tool` merely paired badly.
        """
        pairs = self._largest(self._fits(MadeCall.matches))
        extra = self._extra(pairs)
        leftovers = []
        for index, pattern in enumerate(self._patterns):
            for made in extra:
                if index not in pairs and made.selects(pattern):
                    leftovers.append((pattern, made))
        for pattern, made in leftovers + by_tool:
            if pattern.args and not made.matches(pattern):
                return f"{made.name}: {pattern.args.mismatch(made.call.arguments)}"
        return "the arguments fit the calls in another order"

    def _required_are_in_order(self, fits: Fits) -> bool:
        """Says whether the order is right, apart from extra calls."""
        if not self._in_order:
            return True
        return is_subsequence([fits[index] for index in self._required])

    def _calls_are_in_order(self, fits: Fits) -> bool:
        """Says whether the order is right, apart from missed calls."""
        if not self._in_order:
            return True
        return pair_in_order(fits, len(self._calls), skippable=range(len(fits))) is not None

    def _fits(self, fit: Fit) -> Fits:
        return find_fits(self._patterns, self._calls, lambda pattern, made: fit(made, pattern))

    def _largest(self, fits: Fits) -> dict[int, int]:
        return pair_up(fits, self._required + self._optional)

    def _missed(self, pairs: dict[int, int]) -> list[CallPattern]:
        missed = []
        for index in self._required:
            if index not in pairs:
                missed.append(self._patterns[index])
        return missed

    def _extra(self, pairs: dict[int, int]) -> list[MadeCall]:
        paired = set(pairs.values())
        extra = []
        for index, made in enumerate(self._calls):
            if index not in paired:
                extra.append(made)
        return extra

    def _listed(self, pairs: dict[int, int]) -> Pairs:
        listed = []
        for left, right in sorted(pairs.items()):
            listed.append((self._patterns[left], self._calls[right]))
        return listed
