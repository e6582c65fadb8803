"""Cases that can't pass, or that pass too easily."""

from collections.abc import Iterator
from functools import cache

from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import compact
from misroute.core.steps import Alternative, CallPattern, Step
from misroute.core.tool import Tool
from misroute.core.trials import Case
from misroute.linting import rules
from misroute.linting.findings import Finding
from misroute.linting.parts import prose_of
from misroute.linting.words import is_unspaced, words
from misroute.suites.suite import Suite

_SHORTEST_PROMPT = 3  # words
_SHORTEST_UNSPACED = 5  # overlapping pairs, so six characters


def check(suite: Suite) -> Iterator[Finding]:
    for trial in suite.trials:
        if trial.problem:
            message = f"{trial.case.id}: {trial.problem}"
            yield Finding(rules.UNKNOWN_IN_CASE, message, at=trial.case.at)
    yield from _copied(suite)
    yield from _conflicts(suite)


def _copied(suite: Suite) -> Iterator[Finding]:
    phrases_of = cache(_Phrases)
    for case in suite.cases:
        prompt = words(case.prompt)
        shortest = _SHORTEST_UNSPACED if any(map(is_unspaced, prompt)) else _SHORTEST_PROMPT
        phrases = phrases_of(case.overrides.get("catalogue", suite.catalogue))
        if len(prompt) >= shortest and (tool := phrases.find(prompt)):
            message = f"the prompt of {case.id} stands in the description of {tool.name}"
            yield Finding(rules.PROMPT_IN_DESCRIPTION, message, tool, at=case.at)


class _Phrases:
    """A catalogue's descriptions, indexed by every run of three words."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._texts: dict[Tool, str] = {}
        self._having: dict[tuple[str, ...], dict[Tool, None]] = {}
        for tool in catalogue:
            said = words(prose_of(tool))
            self._texts[tool] = f" {' '.join(said)} "
            for run in _runs(said):
                self._having.setdefault(run, {})[tool] = None

    def find(self, phrase: list[str]) -> Tool | None:
        candidates = min((self._having.get(run, {}) for run in _runs(phrase)), key=len)
        return next((t for t in candidates if f" {' '.join(phrase)} " in self._texts[t]), None)


def _runs(said: list[str]) -> Iterator[tuple[str, ...]]:
    return zip(said, said[1:], said[2:], strict=False)


def _conflicts(suite: Suite) -> Iterator[Finding]:
    first_with: dict[tuple[str, str | None, str | None, str], Case] = {}
    for case in suite.cases:
        catalogue = case.overrides.get("catalogue", suite.catalogue)
        system, step = case.overrides.get("system", suite.system), case.steps[0]
        if not step.alternatives:
            continue
        request = (compact(case.messages), step.user, system, catalogue.hash)
        first = first_with.setdefault(request, case)
        if not _can_agree(first.steps[0], step):
            message = (
                f"{case.id} expects {step}, but {first.id} ({first.at}) has the same prompt "
                f"and expects {first.steps[0]}"
            )
            yield Finding(rules.CONFLICTING_CASES, message, at=case.at)


def _can_agree(one: Step, other: Step) -> bool:
    pairs = ((a, b) for a in one.alternatives for b in other.alternatives)
    return any(_admits(a, b, one) and _admits(b, a, other) for a, b in pairs)


def _admits(own: Alternative, other: Alternative, step: Step) -> bool:
    """Whether a step has room for each call that the other alternative needs."""
    room = [*own.calls, *step.allow]
    return all(any(_fits(call, place) for place in room) for call in other.required)


def _fits(one: CallPattern, other: CallPattern) -> bool:
    ours, theirs = _scalars(one), _scalars(other)
    return one.tool == other.tool and all(theirs.get(key, v) == v for key, v in ours.items())


def _scalars(call: CallPattern) -> dict[str, str]:
    members = call.args.operand if call.args and call.args.kind == "object" else {}
    return {key: str(each.operand) for key, each in members.items() if each.kind == "scalar"}
