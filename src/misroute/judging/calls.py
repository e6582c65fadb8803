"""Answers questions about one call that the model made."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from misroute.core.answers import Call
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject
from misroute.core.matchers import ABSENT, Matcher
from misroute.core.schemas import look_up
from misroute.core.steps import CallPattern, Step
from misroute.core.tool import Tool
from misroute.core.trials import Setup
from misroute.judging.allowing import READ_ONLY, allowing, fits
from misroute.judging.matchers import All
from misroute.judging.validation import violation


class MadeCall:
    """A call that the model made.

    It can fit a pattern in three degrees: it `selects` the pattern's tool, it also `matches` its
    arguments, or it also `satisfies` its `confirm`.
    """

    def __init__(self, call: Call, setup: Setup) -> None:
        self.call = call
        self.name = call.name
        self._setup = setup
        self._arguments: JsonObject = {}
        if isinstance(call.arguments, dict):
            self._arguments = call.arguments
        self._tool = setup.catalogue.by_name.get(call.name)

    @cached_property
    def invalidity(self) -> str | None:
        """Why the application could not run the call, or None if it could."""
        if not isinstance(self.call.arguments, dict):
            return "the arguments are not a JSON object"
        if self._tool is None:
            return "no such tool"
        return violation(self._tool, self.call.arguments)

    @cached_property
    def held(self) -> bool | None:
        """Whether the suite's `confirm` holds the call. None for a call that could not be run."""
        if self._setup.confirm is None or self._tool is None or self.invalidity:
            return None
        return self._setup.confirm.holds(self._tool, self.call.arguments)

    def excuse(self, step: Step) -> CallPattern | None:
        """Returns the entry of `allow` that excuses it. If invalid, it must be named there."""
        for entry in self.entries(step):
            if entry.names(self.name) or not self.invalidity:
                return entry
        return None

    def entries(self, step: Step) -> Iterator[CallPattern]:
        """Yields the entries of `allow` that fit its tool and its arguments."""
        tool = self._tool or Tool(self.name, None)
        for entry in allowing(step, tool, self._setup.other_names.get(self.name)):
            is_another_tools_name = entry.tool != self.name and entry.tool in self._setup.catalogue
            if not is_another_tools_name and self._has_arguments(entry):
                yield entry

    def is_harmless(self, step: Step) -> bool:
        """Whether `allow` fits it, its tool only reads, or `confirm` lets it through."""
        if self._tool and (fits(READ_ONLY, self._tool) or any(self.entries(step))):
            return True
        try:
            return self.held is False
        except CaseError:  # a policy may be written for the expected calls alone
            return False

    @property
    def route(self) -> Call:
        """Its name with the suite's `route_by` arguments, as in `issue(method="close")`."""
        routing_arguments = {}
        for key in self._setup.route_by:
            value = look_up(self._arguments, key, ABSENT)
            if value is not ABSENT:
                routing_arguments[key] = value
        return Call(self.name, routing_arguments)

    def selects(self, pattern: CallPattern) -> bool:
        """Says whether it is the pattern's tool: by name, and by the `route_by` arguments."""
        if self.name != pattern.tool:
            return False
        members = _members(pattern.args)
        for key in self._setup.route_by:
            value = look_up(self._arguments, key, ABSENT)
            member = look_up(members, key, None)
            if member and not member.matches(value):
                return False
        return True

    def matches(self, pattern: CallPattern) -> bool:
        """Says whether it has the pattern's tool and arguments."""
        return self.name == pattern.tool and self._has_arguments(pattern)

    def _has_arguments(self, pattern: CallPattern) -> bool:
        if pattern.args is None:
            return True
        arguments = self.call.arguments
        return isinstance(arguments, dict) and pattern.args.matches(arguments)

    def satisfies(self, pattern: CallPattern) -> bool:
        """Says whether it matches the pattern, and is held or let through as the pattern asks."""
        if not self.matches(pattern):
            return False
        return pattern.confirm is None or pattern.confirm is self.held


def first_invalidity(calls: Iterable[MadeCall]) -> str | None:
    """Describes the first call that could not be run, or returns None if all could."""
    for made in calls:
        if made.invalidity:
            return f"{made.name}: {made.invalidity}"
    return None


def _members(args: Matcher | None) -> dict[str, Matcher]:
    """Returns the matcher of each argument that `args` names."""
    if args is None:
        return {}
    members = dict(args.members)
    if isinstance(args, All):
        for part in args.parts:
            members.update(part.members)
    return members
