"""Finds the tools that only failing cases expect."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from misroute.core.answers import NO_TOOL
from misroute.core.errors import InputError
from misroute.core.results import Result
from misroute.core.text import listing
from misroute.core.trials import Case
from misroute.linting import rules
from misroute.linting.findings import Finding, Offer, own_tools
from misroute.reports.files import read_report
from misroute.suites.checks import expectation_hash, messages_hash
from misroute.suites.suite import Suite


def accepted_results(baseline: Path) -> list[Result]:
    """Returns the baseline's results without a variant. pytest reports a damaged baseline."""
    try:
        return [result for result in read_report(baseline).results if result.variant is None]
    except InputError:
        return []


def check(suite: Suite, offers: list[Offer], accepted: list[Result]) -> Iterator[Finding]:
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
