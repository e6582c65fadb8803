"""Cases that can't pass, or that pass too easily."""

from collections.abc import Iterator

from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import compact
from misroute.core.matchers import Matcher
from misroute.core.steps import Alternative, Step
from misroute.core.tool import Tool
from misroute.core.trials import Case
from misroute.judging.allowing import allowing
from misroute.linting import rules
from misroute.linting.findings import Finding, agents_of
from misroute.linting.parts import prose_of
from misroute.suites.suite import Suite
from misroute.tools.words import is_unspaced, padded, word_runs, words

_SHORTEST_PROMPT = 3  # words
_SHORTEST_UNSPACED = 5  # overlapping pairs, so six characters


def check(suite: Suite) -> Iterator[Finding]:
    for trial in suite.trials:
        if trial.problem:
            message = f"{trial.case.id}: {trial.problem}"
            yield Finding(
                rules.UNKNOWN_IN_CASE, message, at=trial.case.at, harmless=trial.case.draft
            )
    yield from _copied_prompts(suite)
    yield from _conflicts(suite)


def _copied_prompts(suite: Suite) -> Iterator[Finding]:
    indexes: dict[Catalogue, _PhraseIndex] = {}
    later: list[Catalogue] = []  # those of an application's further agents
    for name, setup in agents_of(suite):
        if name and setup.catalogue not in later:
            later.append(setup.catalogue)
    for case in suite.cases:
        prompt = words(case.prompt)
        shortest = _SHORTEST_PROMPT
        if any(map(is_unspaced, prompt)):
            shortest = _SHORTEST_UNSPACED
        if len(prompt) < shortest:
            continue

        for catalogue in [suite.catalogue_of(case), *later]:
            if catalogue not in indexes:
                indexes[catalogue] = _PhraseIndex(catalogue)
            tool = indexes[catalogue].find(prompt)
            if tool:
                message = f"the prompt of {case.id} stands in the description of {tool.name}"
                yield Finding(rules.PROMPT_IN_DESCRIPTION, message, tool, at=case.at)


class _PhraseIndex:
    """A catalogue's descriptions, indexed by every three words in a row."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._texts: dict[Tool, str] = {}
        self._tools_with: dict[tuple[str, ...], list[Tool]] = {}
        for tool in catalogue:
            prose = words(prose_of(tool))
            self._texts[tool] = padded(prose)
            for triple in word_runs(prose, _SHORTEST_PROMPT):
                self._tools_with.setdefault(triple, []).append(tool)

    def find(self, phrase: list[str]) -> Tool | None:
        """Returns the first tool whose descriptions hold the phrase, of three words or more."""
        candidates = []
        for triple in word_runs(phrase, _SHORTEST_PROMPT):
            candidates.append(self._tools_with.get(triple, []))
        text = padded(phrase)
        for tool in min(candidates, key=len):
            if text in self._texts[tool]:
                return tool
        return None


def _conflicts(suite: Suite) -> Iterator[Finding]:
    first_with: dict[tuple[str, str | None, str | None, str, str], Case] = {}
    for case in suite.cases:
        step = case.steps[0]
        if not step.alternatives and not step.output:
            continue
        system = case.overrides.get("system", suite.system)
        tools = suite.catalogue_of(case).hash
        settings = compact([case.params, case.input])
        request = (compact(case.messages), step.user, system, tools, settings)
        first = first_with.setdefault(request, case)
        if not _can_agree(first.steps[0], step, suite.catalogue_of(case)):
            message = (
                f"{case.id} expects {step}, but {first.id} ({first.at}) has the same prompt "
                f"and expects {first.steps[0]}"
            )
            yield Finding(rules.CONFLICTING_CASES, message, at=case.at)


def _can_agree(one: Step, other: Step, tools: Catalogue) -> bool:
    """Whether one answer could pass both steps."""
    if not _could_both_match(one.output, other.output):
        return False
    if not one.alternatives or not other.alternatives:
        return True
    for ours in one.alternatives:
        for theirs in other.alternatives:
            if ours.eventually and _can_start_with(one, ours, theirs, tools):
                return True
            if theirs.eventually and _can_start_with(other, theirs, ours, tools):
                return True
            if _accepts_calls(one, ours, theirs, tools) and _accepts_calls(
                other, theirs, ours, tools
            ):
                return True
    return False


def _can_start_with(step: Step, own: Alternative, other: Alternative, tools: Catalogue) -> bool:
    """Whether an `eventually` could go on after the calls that pass the other alternative."""
    return bool(other.calls) and _accepts_calls(step, own, other, tools)


def _accepts_calls(step: Step, own: Alternative, other: Alternative, tools: Catalogue) -> bool:
    """Whether a step's alternative expects or allows each call that the other one needs."""
    for call in other.required:
        accepted = [pattern for pattern in own.calls if pattern.tool == call.tool]
        accepted += allowing(step, tools.find(call.tool) or Tool(call.tool, None))
        if not any(_could_both_match(call.args, pattern.args) for pattern in accepted):
            return False
    return True


def _could_both_match(one: Matcher | None, other: Matcher | None) -> bool:
    ours = _scalar_members(one)
    theirs = _scalar_members(other)
    return all(ours[key] == theirs[key] for key in ours.keys() & theirs.keys())


def _scalar_members(mapping: Matcher | None) -> dict[str, str]:
    """Returns the members that the matcher fixes to one plain value, as text."""
    scalars = {}
    if mapping and mapping.kind == "object":
        for key, matcher in mapping.operand.items():
            if matcher.kind == "scalar":
                scalars[key] = str(matcher.operand)
    return scalars
