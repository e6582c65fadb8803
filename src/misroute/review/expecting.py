"""Writes a model's answer as a case's `expect`, and finds the calls in one that was written."""

from collections.abc import Iterator, Sequence
from typing import Any

from misroute.core.answers import NO_TOOL, Call
from misroute.core.jsontext import JsonObject, without
from misroute.core.matchers import ABSENT, Matcher
from misroute.core.schemas import look_up
from misroute.core.steps import CallPattern, Step
from misroute.judging.assignment import find_fits, pair_up
from misroute.review.pinning import Pinning
from misroute.suites.matchers import call_pattern, expectation, literal

_FORMS = ("any_of", "in_order", "eventually")


def expectation_of(
    calls: Sequence[Call],
    pinning: Pinning,
    expect: Any = None,
    patterns: Sequence[CallPattern] = (),
) -> Any:
    """Returns an `expect` that these calls meet.

    `expect` and `patterns` are what was expected so far, as written and as read. That changes
    only where it was not met. An `any_of` gains an alternative, and loses none.
    """
    form = form_of(expect)
    if form == "any_of":
        return {form: _with_alternative(calls, pinning, expect[form], patterns)}
    entries = calls_in(expect)
    paired = _paired(calls, patterns)
    is_extended = bool(paired)  # and not replaced: every required call was made
    for index, pattern in enumerate(patterns):
        if not pattern.optional and index not in paired.values():
            is_extended = False

    written = []
    for number, call in enumerate(calls):
        arguments = call.arguments if isinstance(call.arguments, dict) else {}
        if number not in paired:
            written.append((len(patterns), call_pattern(call.name, pinning.args(call))))
            continue
        index = paired[number]
        entry = entries[index]
        if matcher := patterns[index].args:
            entry = with_args(entry, mended(matcher, entry["args"], arguments))
        if not is_extended:  # or else no call at all might pass
            entry = without(entry, ["optional"])
        written.append((index, shortest(entry)))
    for index, pattern in enumerate(patterns):
        if paired and pattern.optional and index not in paired.values():
            written.insert(index, (index, entries[index]))
    if form != "in_order":
        written.sort(key=lambda each: each[0])
    listed = [entry for _, entry in written]
    if form and listed:
        return {form: listed}
    return expectation([listed])


def with_arguments_of(calls: Sequence[Call], pinning: Pinning, expect: Any, step: Step) -> Any:
    """Returns an `expect` that these calls meet, made to check their other arguments too."""
    entries = calls_in(expect)
    start = 0
    for alternative in step.alternatives:
        paired = pair_up(find_fits(alternative.calls, calls, _is_met))
        if alternative.in_order:
            paired = dict(zip(sorted(paired), sorted(paired.values()), strict=True))
        is_made = all(each.optional or n in paired for n, each in enumerate(alternative.calls))
        if paired and is_made:
            for index, number in paired.items():
                entry, matcher = entries[start + index], alternative.calls[index].args
                args = pinning.args(calls[number])
                if matcher is None:
                    entries[start + index] = with_args(entry, args)
                elif matcher.kind == "object" and "$literal" not in args:
                    added = without(args, matcher.members)
                    entries[start + index] = with_args(entry, entry["args"] | added)
            break
        start += len(alternative.calls)
    return with_calls(expect, iter(entries))


def _with_alternative(
    calls: Sequence[Call], pinning: Pinning, listed: Any, patterns: Sequence[CallPattern]
) -> list[Any]:
    """The new one is modelled on the first that has the same tools, if any has."""
    if not isinstance(listed, list):
        listed = [listed]
    names = sorted(call.name for call in calls)
    start = 0
    for expect in listed:
        own = patterns[start : start + len(calls_in(expect))]
        start += len(own)
        if sorted(pattern.tool for pattern in own) == names:
            return [*listed, expectation_of(calls, pinning, expect, own)]
    return [*listed, expectation_of(calls, pinning)]


def _paired(calls: Sequence[Call], patterns: Sequence[CallPattern]) -> dict[int, int]:
    """Returns the pattern of each call: one that it meets, or else one of its tool."""
    paired = {}
    for index, number in pair_up(find_fits(patterns, calls, _is_met)).items():
        paired[number] = index
    for number, call in enumerate(calls):
        for index, pattern in enumerate(patterns):
            if pattern.tool == call.name and index not in paired.values():
                paired.setdefault(number, index)
    return paired


def _is_met(pattern: CallPattern, call: Call) -> bool:
    return pattern.tool == call.name and (not pattern.args or pattern.args.matches(call.arguments))


def mended(matcher: Matcher, written: Any, value: Any) -> Any:
    """Returns a written matcher that the value meets. It still checks all that it checked."""
    if matcher.matches(value):
        return written
    if value is ABSENT:
        return {"$absent": True}
    if matcher.kind == "object" and isinstance(value, dict):
        members = {}
        for key, member in matcher.members.items():
            members[key] = mended(member, written[key], look_up(value, key, ABSENT))
        return members
    if matcher.kind == "$exact" and isinstance(value, dict):
        members = {key: literal(member) for key, member in value.items()}
        for key, member in matcher.members.items():
            if key in value:
                members[key] = mended(member, written["$exact"][key], value[key])
        return {"$exact": members}
    if matcher.kind == "list" and isinstance(value, list) and len(value) == len(written):
        return list(map(mended, matcher.operand, written, value))
    if value == {}:  # which would match any object
        return {"$exact": {}}
    return literal(value)


def form_of(expect: Any) -> str | None:
    """Returns the key under which a written `expect` has its calls, if it has one."""
    for form in _FORMS:
        if isinstance(expect, dict) and form in expect:
            return form
    return None


def calls_in(expect: Any) -> list[JsonObject]:
    """Returns each call of a written `expect` as a mapping, in the order of `Step.expected`."""
    if expect is None or expect == NO_TOOL:
        return []
    if isinstance(expect, str):
        return [{"tool": expect}]
    if isinstance(expect, list):
        return [call for entry in expect for call in calls_in(entry)]
    if form := form_of(expect):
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
    if form := form_of(expect):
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
