"""What a suite's cases leave untested."""

import re
from collections.abc import Iterator

from misroute.core.messages import text_of
from misroute.core.outcomes import NO_TOOL
from misroute.core.steps import Step
from misroute.core.tool import Tool
from misroute.core.trials import Case
from misroute.linting import parts, rules
from misroute.linting.findings import Finding, Offer
from misroute.linting.parameters import is_date
from misroute.linting.words import VERBS, word_set, words
from misroute.suites.suite import Suite

_DESTRUCTIVE = word_set(
    "delete remove destroy erase drop purge wipe cancel refund revoke terminate transfer pay"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"\d{4}\s?[-/.年]\s?\d\d?\s?[-/.月]\s?\d|\d\d?[-/.]\d\d?[-/.]\d{4}|"
    rf"\b{_MONTH} \d\d?\w{{0,2}},? \d{{4}}|\b\d\d?\w{{0,2}}\.? (?:of |de )?\w+,? (?:de )?20\d\d\b",
    re.IGNORECASE,
)


def check(suite: Suite, offer: Offer) -> Iterator[Finding]:
    steps = [step for case in suite.cases for step in case.steps]
    calls = [call for step in steps for call in step.expected]
    expected = {call.tool for call in calls if not call.optional}
    confirmed = {call.tool for call in calls if call.confirm is not None}
    in_suite = f"no case of {suite.name}"
    for tool in suite.catalogue.by_name.values():
        if tool.name not in expected:
            yield Finding(rules.UNTESTED_TOOL, f"{in_suite} expects {tool.name}", tool)
        if _is_destructive(tool) and tool.name not in confirmed:
            message = f"{in_suite} expects {tool.name} with `confirm`"
            yield Finding(rules.UNTESTED_CONFIRM, message, tool)
    if not any(set(case.steps[0].expected_tools()) == {NO_TOOL} for case in suite.cases):
        yield Finding(rules.NO_TOOL_UNTESTED, f"{in_suite} expects no_tool")
    yield from _pairs(suite, offer, steps)
    yield from _dates(suite)


def _is_destructive(tool: Tool) -> bool:
    if tool.annotations.keys() & {"readOnlyHint", "destructiveHint"}:
        return tool.destructive
    verb = next((word for word in words(tool.name) if word in _DESTRUCTIVE or word in VERBS), None)
    return verb in _DESTRUCTIVE


def _pairs(suite: Suite, offer: Offer, steps: list[Step]) -> Iterator[Finding]:
    wanting: dict[str, list[Step]] = {}
    for step in steps:
        for name in set(step.expected_tools()):
            wanting.setdefault(name, []).append(step)

    def would_fail(wanted: Tool, other: Tool) -> bool:
        return any(
            all(call.tool != other.name for call in [*step.expected, *step.allow])
            for step in wanting.get(wanted.name, [])
        )

    def is_forbidden(wanted: Tool, other: Tool) -> bool:
        return any(c.tool == other.name for s in wanting.get(wanted.name, []) for c in s.forbid)

    for pair in offer.look_alikes:
        both_ways = ((pair.first, pair.second), (pair.second, pair.first))
        if all(would_fail(*two) for two in both_ways) or any(is_forbidden(*t) for t in both_ways):
            continue
        message = f"no case of {suite.name} tells {pair.first.name} from {pair.second.name}"
        yield Finding(rules.UNTESTED_PAIR, message, pair.first, pair.second)


def _dates(suite: Suite) -> Iterator[Finding]:
    undated = (case for case in suite.cases if not _is_told_the_date(case, suite))
    for catalogue in dict.fromkeys(c.overrides.get("catalogue", suite.catalogue) for c in undated):
        for tool in catalogue:
            if dates := [value for value in parts.parameters_of(tool) if is_date(value)]:
                message = f"{tool.name} takes {dates[0].label}, but {suite.name} gives no date"
                yield Finding(rules.NO_DATE_IN_SYSTEM, message, tool)


def _is_told_the_date(case: Case, suite: Suite) -> bool:
    own = [text_of(m.get("content")) for m in case.messages if m["role"] in ("system", "developer")]
    if "system" in case.overrides and suite.system and _DATE.search(suite.system):
        return True  # leaving the date out is then the point of the case
    return any(
        _DATE.search(text or "") for text in [case.overrides.get("system", suite.system), *own]
    )
