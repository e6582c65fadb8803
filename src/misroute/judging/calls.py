"""Judges an answer's calls against one alternative of the expectation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from misroute.core.answers import Call
from misroute.core.matchers import Matcher
from misroute.core.outcomes import Outcome
from misroute.core.schemas import SchemaView
from misroute.core.steps import Alternative, CallPattern
from misroute.core.trials import Setup
from misroute.judging.assignment import Fits, pair_in_order, pair_up, pairs_in_order
from misroute.judging.matching import ABSENT, matches, mismatch
from misroute.judging.validation import violation


class MadeCall:
    """A call that the model made. Each question about it is answered once."""

    def __init__(self, call: Call, setup: Setup) -> None:
        self.call = call
        self.name = call.name
        self._setup = setup
        self._arguments = call.arguments if isinstance(call.arguments, dict) else {}
        self._tool = setup.catalogue.by_name.get(call.name)
        self.schema = SchemaView.of(self._tool) if self._tool else SchemaView(None, [])

    @cached_property
    def invalidity(self) -> str | None:
        if not isinstance(self.call.arguments, dict):
            return "the arguments are not a JSON object"
        return violation(self._tool, self.call.arguments) if self._tool else "no such tool"

    @cached_property
    def held(self) -> bool | None:
        """The gate's answer. It is only asked about calls that the application could run."""
        if self._setup.confirm is None or self._tool is None or self.invalidity:
            return None
        return self._setup.confirm(self._tool, self.call.arguments)

    @property
    def route(self) -> str:
        """Its name with the suite's `route_by` arguments, as in `issue(method="close")`."""
        given = self._arguments
        return str(
            Call(self.name, {key: given[key] for key in self._setup.route_by if key in given})
        )

    def selects(self, pattern: CallPattern) -> bool:
        """Whether it is the pattern's tool: by name, and by the suite's `route_by` arguments."""
        if self.name != pattern.tool:
            return False
        members = _members(pattern.args)
        return all(
            matches(members[key], self._arguments.get(key, ABSENT), self.schema.member(key))
            for key in self._setup.route_by
            if key in members
        )

    def matches(self, pattern: CallPattern) -> bool:
        if self.name != pattern.tool or pattern.args is None:
            return self.name == pattern.tool
        arguments = self.call.arguments
        return isinstance(arguments, dict) and matches(pattern.args, arguments, self.schema)

    def satisfies(self, pattern: CallPattern) -> bool:
        return self.matches(pattern) and (pattern.confirm is None or pattern.confirm is self.held)


@dataclass(frozen=True)
class Assessment:
    outcome: Outcome
    reason: str | None = None
    pairs: list[tuple[CallPattern, MadeCall]] = field(default_factory=list)
    missed: list[CallPattern] = field(default_factory=list)
    extra: list[MadeCall] = field(default_factory=list)


def assess(alternative: Alternative, calls: Sequence[MadeCall]) -> Assessment:
    pairing = _Assignment(alternative, calls)
    if (pairs := pairing.complete(MadeCall.selects)) is None:
        return pairing.wrong_selection()
    if problem := first_invalidity(calls):
        return Assessment(Outcome.INVALID_ARGUMENTS, problem, pairs)
    if (matching := pairing.complete(MadeCall.matches)) is None:
        return Assessment(Outcome.WRONG_ARGUMENTS, pairing.wrong_arguments(pairs), pairs)
    if all(pattern.confirm is None for pattern in alternative.calls):
        return Assessment(Outcome.PASS, None, matching)
    if (confirmed := pairing.complete(MadeCall.satisfies)) is not None:
        return Assessment(Outcome.PASS, None, confirmed)
    made = next(made for pattern, made in matching if not made.satisfies(pattern))
    verb = "holds" if made.held else "does not hold"
    return Assessment(Outcome.UNCONFIRMED, f"the gate {verb} {made.call}", matching)


def first_invalidity(calls: Sequence[MadeCall]) -> str | None:
    return next((f"{made.name}: {made.invalidity}" for made in calls if made.invalidity), None)


def _members(args: Matcher | None) -> dict[str, Matcher]:
    if args is not None and args.kind == "all":
        return {key: m for part in args.operand for key, m in _members(part).items()}
    return args.operand if args is not None and args.kind in ("object", "$exact") else {}


Fit = Callable[[MadeCall, CallPattern], bool]
Pairs = list[tuple[CallPattern, MadeCall]]


class _Assignment:
    def __init__(self, alternative: Alternative, calls: Sequence[MadeCall]) -> None:
        self._patterns = alternative.calls
        self._in_order = alternative.in_order
        self._calls = calls
        self._optional = [i for i, pattern in enumerate(self._patterns) if pattern.optional]
        self._required = [i for i, pattern in enumerate(self._patterns) if not pattern.optional]

    def complete(self, fit: Fit) -> Pairs | None:
        """A pairing of every call and every required pattern, if there is one."""
        fits = self._fits(fit)
        if self._in_order:
            pairs = pair_in_order(fits, len(self._calls), self._optional)
        else:
            pairs = self._largest(fits)
        if pairs is None or len(pairs) < len(self._calls) or set(self._required) - pairs.keys():
            return None
        return self._listed(pairs)

    def wrong_selection(self) -> Assessment:
        fits = self._fits(MadeCall.selects)
        pairs = self._largest(fits)
        missed = [self._patterns[i] for i in self._required if i not in pairs]
        paired = set(pairs.values())
        extra = [made for j, made in enumerate(self._calls) if j not in paired]
        outcome, reason = Outcome.WRONG_TOOL, None
        if bool(missed) != bool(extra) and self._keeps_order(fits, has_extra=bool(extra)):
            outcome = Outcome.UNWANTED_CALL if extra else Outcome.MISSED_CALL
        elif not (missed and extra):
            reason = "the calls are in another order"
        return Assessment(outcome, reason, self._listed(pairs), missed, extra)

    def wrong_arguments(self, by_name: Pairs) -> str:
        """Blames a call that no pattern can have, rather than one that was merely misplaced."""
        right = self._listed(self._largest(self._fits(MadeCall.matches)))
        patterns = [p for p in self._patterns if not any(p is pattern for pattern, _ in right)]
        calls = [made for made in self._calls if not any(made is call for _, call in right)]
        leftovers = [(p, made) for p in patterns for made in calls if made.selects(p)]
        for pattern, made in [*leftovers, *by_name]:
            if pattern.args and not made.matches(pattern):
                return f"{made.name}: {mismatch(pattern.args, made.call.arguments, made.schema)}"
        return "the arguments fit the calls in another order"

    def _keeps_order(self, fits: Fits, *, has_extra: bool) -> bool:
        if not self._in_order:
            return True
        if has_extra:
            return pairs_in_order([fits[i] for i in self._required])
        return pair_in_order(fits, len(self._calls), range(len(fits))) is not None

    def _fits(self, fit: Fit) -> Fits:
        calls = list(enumerate(self._calls))
        return [[j for j, made in calls if fit(made, pattern)] for pattern in self._patterns]

    def _largest(self, fits: Fits) -> dict[int, int]:
        return pair_up(fits, self._required + self._optional)

    def _listed(self, pairs: dict[int, int]) -> Pairs:
        return [(self._patterns[i], self._calls[j]) for i, j in sorted(pairs.items())]
