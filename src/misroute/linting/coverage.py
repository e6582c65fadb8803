"""What a suite's cases leave untested."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from misroute.core.answers import NO_TOOL
from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import readable
from misroute.core.messages import text_of
from misroute.core.results import Result
from misroute.core.steps import Step, tools_of
from misroute.core.text import listing
from misroute.core.tool import Tool
from misroute.core.trials import Case
from misroute.judging.allowing import allowing
from misroute.linting import parts, rules
from misroute.linting.findings import Finding, Offer, agents_of, own_tools
from misroute.linting.parameters import is_date
from misroute.reports.coverage import cases_per_tool
from misroute.reports.drafts import guards_nothing
from misroute.suites.checks import expectation_hash, messages_hash
from misroute.suites.suite import Suite
from misroute.tools.words import VERBS, word_set, words

_DESTRUCTIVE = word_set(
    "delete remove destroy erase drop purge wipe cancel refund revoke terminate transfer pay"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"\d{4}\s?[-/.年]\s?\d\d?\s?[-/.月]\s?\d|\d\d?[-/.]\d\d?[-/.]\d{4}|"
    rf"\b{_MONTH} \d\d?\w{{0,2}},? \d{{4}}|\b\d\d?\w{{0,2}}\.? (?:of |de )?\w+,? (?:de )?20\d\d\b",
    re.IGNORECASE,
)


def check(suite: Suite, offers: list[Offer], accepted: list[Result]) -> Iterator[Finding]:
    """Finds what no case tests. `offers` has the suite's tools, or those of each of its agents."""
    confirmed = [case for case in suite.cases if not case.draft]
    if suite.cases and not confirmed:
        yield Finding(rules.ONLY_DRAFTS, guards_nothing(suite.name))
    yield from _untested(replace(suite, cases=confirmed), offers, accepted)
    if suite.app:
        yield from _undated_agents(suite)
    else:
        yield from _undated_tools(suite)


def _untested(suite: Suite, offers: list[Offer], accepted: list[Result]) -> Iterator[Finding]:
    steps: list[Step] = []
    for case in suite.cases:
        for step in case.steps:
            steps.append(step.renamed(suite.catalogue.aliases))
    yield from _untested_tools(suite, offers, steps)
    yield from _only_known_failures(suite, offers, accepted)
    if not any(map(_expects_no_tool, suite.cases)):
        yield Finding(rules.NO_TOOL_UNTESTED, f"no case of {suite.name} expects no_tool")
    for offer in offers:
        yield from _untested_pairs(suite, offer, steps)


def _untested_tools(suite: Suite, offers: list[Offer], steps: list[Step]) -> Iterator[Finding]:
    expected = cases_per_tool(suite.cases, suite.catalogue.aliases)
    confirmed = set()
    for step in steps:
        for call in step.expected:
            if call.confirm is not None:
                confirmed.add(call.tool)

    for tool in own_tools(offers).values():
        message = f"no case of {suite.name} expects {tool.name}"
        if tool.name not in expected:
            yield Finding(rules.UNTESTED_TOOL, message, tool)
        if suite.app and suite.app.hands_off(tool.name):
            continue  # `transfer_to_billing` moves no money
        if _is_destructive(tool) and tool.name not in confirmed:
            yield Finding(rules.UNTESTED_CONFIRM, f"{message} with `confirm`", tool)


def _expects_no_tool(case: Case) -> bool:
    return set(case.steps[0].expected_tools()) == {NO_TOOL}


def _is_destructive(tool: Tool) -> bool:
    """Whether its MCP annotations say so or, without them, the first verb in its name."""
    if tool.is_skill:
        return False
    if "readOnlyHint" in tool.annotations or "destructiveHint" in tool.annotations:
        return tool.destructive
    for word in words(tool.name):
        if word in _DESTRUCTIVE:
            return True
        if word in VERBS:
            return False
    return False


def _untested_pairs(suite: Suite, offer: Offer, steps: list[Step]) -> Iterator[Finding]:
    expecting: dict[str, list[Step]] = defaultdict(list)
    for step in steps:
        for name in set(step.expected_tools()):
            expecting[name].append(step)

    for pair in offer.look_alikes:
        first, second = pair.first.name, pair.second.name
        if _would_fail(pair.second, expecting[first]) and _would_fail(
            pair.first, expecting[second]
        ):
            continue
        if _is_forbidden(second, expecting[first]) or _is_forbidden(first, expecting[second]):
            continue
        message = f"no case of {suite.name} tells {first} from {second}"
        yield Finding(rules.UNTESTED_PAIR, message, pair.first, pair.second)


def _would_fail(tool: Tool, steps: list[Step]) -> bool:
    """Whether one of the steps neither expects nor allows a call to this tool."""
    for step in steps:
        if tool.name not in tools_of(step.expected) and not allowing(step, tool):
            return True
    return False


def _is_forbidden(name: str, steps: list[Step]) -> bool:
    for step in steps:
        for call in step.forbid:
            if call.tool == name:
                return True
    return False


def _undated_tools(suite: Suite) -> Iterator[Finding]:
    """Finds the tools that take a date, in cases that don't say what day it is."""
    checked: set[Catalogue] = set()
    for case in suite.cases:
        catalogue = suite.catalogue_of(case)
        if catalogue in checked or _is_told_the_date(case, suite):
            continue
        checked.add(catalogue)
        yield from _taking_dates(suite, catalogue)


def _undated_agents(suite: Suite) -> Iterator[Finding]:
    """Finds the tools that take a date, in agents whose request doesn't say what day it is."""
    for _, setup in agents_of(suite):
        if not _DATE.search(readable([setup.system, setup.frame])):
            yield from _taking_dates(suite, setup.catalogue)


def _taking_dates(suite: Suite, catalogue: Catalogue) -> Iterator[Finding]:
    for tool in catalogue:
        for value in parts.parameters_of(tool):
            if is_date(value):
                message = f"{tool.name} takes {value.label}, but {suite.name} gives no date"
                yield Finding(rules.NO_DATE_IN_SYSTEM, message, tool)
                break


def _is_told_the_date(case: Case, suite: Suite) -> bool:
    """Whether the suite's system prompt or one of the case's own holds a date.

    The suite's counts even if the case replaces it: leaving the date out is then its point.
    """
    texts = [suite.system, case.overrides.get("system")]
    for message in case.messages:
        if message["role"] in ("system", "developer"):
            texts.append(text_of(message.get("content")))
    return any(_DATE.search(text) for text in texts if text)


def _only_known_failures(
    suite: Suite, offers: list[Offer], accepted: list[Result]
) -> Iterator[Finding]:
    """Finds the tools that only failing cases expect."""
    failing = _known_failures(suite, accepted)
    if not failing:
        return
    expecting: dict[str, list[Case]] = defaultdict(list)
    for case in suite.cases:
        names: set[str] = set()
        for step in case.steps:
            names.update(step.renamed(suite.catalogue.aliases).expected_tools())
        for name in sorted(names):
            expecting[name].append(case)

    tools = own_tools(offers)
    for name, cases in expecting.items():
        if (name in tools or name == NO_TOOL) and failing.issuperset(cases):
            ids = listing([case.id for case in cases])
            message = f"every case of {suite.name} that expects {name} is a known failure: {ids}"
            yield Finding(rules.ONLY_KNOWN_FAILURES, message, tools.get(name), at=cases[0].at)


def _known_failures(suite: Suite, accepted: list[Result]) -> set[Case]:
    """Returns the cases that the baseline holds as they are now, and that pass with no model.

    They are known by their content, so a renamed case or suite is found too.
    """
    own = [result for result in accepted if result.suite == suite.name] or accepted
    failed, passed = set(), set()
    for result in own:
        content = (result.messages_hash, result.expectation_hash)
        if result.is_protected:
            passed.add(content)
        else:
            failed.add(content)
    failed -= passed
    if not failed:
        return set()
    cases = set()
    for trial in suite.trials:
        if trial.key.variant is None and (messages_hash(trial), expectation_hash(trial)) in failed:
            cases.add(trial.case)
    return cases
