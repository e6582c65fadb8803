"""Writes a model's answer as a case's `expect`, and finds the calls in one that was written."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from misroute.core.answers import NO_TOOL, Call
from misroute.core.jsontext import JsonObject, only, without
from misroute.core.matchers import ABSENT, Matcher
from misroute.core.schemas import SchemaView
from misroute.core.steps import CallPattern
from misroute.core.tool import Tool
from misroute.suites.matchers import call_pattern, expectation, literal

_FORMS = ("any_of", "in_order", "eventually")


def expectation_of(
    calls: Sequence[Call],
    tools: Mapping[str, Tool] | None = None,
    expected: Sequence[tuple[CallPattern, JsonObject]] = (),
) -> Any:
    """Returns an `expect` that these calls meet. Their values stay data, whatever their keys.

    `expected` has the calls that were expected so far, as read and as written. One that was
    made changes only where it was not met.
    """
    waiting = list(expected)
    written = []
    for call in calls:
        arguments = call.arguments if isinstance(call.arguments, dict) else {}
        if tools and call.name in tools:
            arguments = only(arguments, SchemaView.of(tools[call.name]).keys or arguments)
        same = [each for each in waiting if each[0].tool == call.name]
        if not same:
            written.append(call_pattern(call.name, literal(arguments)))
            continue
        met = [each for each in same if not each[0].args or each[0].args.matches(arguments)]
        pattern, entry = (met or same)[0]
        waiting.remove((pattern, entry))
        if pattern.args:
            entry = with_args(entry, _mended(pattern.args, entry["args"], arguments))
        written.append(shortest(without(entry, ["optional"])))
    return expectation([written])


def _mended(matcher: Matcher, written: Any, value: Any) -> Any:
    if matcher.matches(value):
        return written
    if matcher.kind != "object" or not isinstance(value, dict):
        return literal(value)
    members = {}
    for key, member in matcher.members.items():
        if key in value or member.matches(ABSENT):
            members[key] = _mended(member, written[key], value.get(key, ABSENT))
    return members


def calls_in(expect: Any) -> list[JsonObject]:
    """Returns each call of a written `expect` as a mapping, in the order of `Step.expected`."""
    if expect is None or expect == NO_TOOL:
        return []
    if isinstance(expect, str):
        return [{"tool": expect}]
    if isinstance(expect, list):
        return [call for entry in expect for call in calls_in(entry)]
    for form in _FORMS:
        if form in expect:
            return calls_in(expect[form])
    return [expect]


def with_calls(expect: Any, calls: Iterator[JsonObject]) -> Any:
    """Returns a written `expect` with the next of these calls in the place of each of its own."""
    if not calls_in(expect):
        return expect
    if isinstance(expect, str):
        return shortest(next(calls))
    if isinstance(expect, list):
        return [with_calls(entry, calls) for entry in expect]
    for form in _FORMS:
        if form in expect:
            return {form: with_calls(expect[form], calls)}
    return next(calls)


def with_args(call: JsonObject, args: Any) -> JsonObject:
    if args:
        return call | {"args": args}
    return without(call, ["args"])


def shortest(call: JsonObject) -> Any:
    if len(call) == 1:
        return call_pattern(call["tool"])
    return call
