"""Finds out what a case checked in a report that has only the hash of its expectation.

It undoes one or two tightenings of the head's checks, and looks for that hash.
"""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import TypeVar

from misroute.core.errors import Location
from misroute.core.matchers import Matcher
from misroute.core.outcomes import NO_TOOL
from misroute.core.results import Result
from misroute.core.steps import Alternative, CallPattern, Step
from misroute.reports.weakening import without_results
from misroute.suites.checks import Checks

_MOST_GUESSES = 500  # for one case

Item = TypeVar("Item")


def recover_checks(base: Result, head: Checks) -> Checks | None:
    """Returns the checks that have the base's hash, or None if no guess has it."""
    for guess in islice(_guesses(head, base), _MOST_GUESSES):
        if guess.hash == base.expectation_hash:
            return guess
    return None


def _guesses(checks: Checks, base: Result) -> Iterator[Checks]:
    samples = len(base.samples)
    yield checks
    yield from _looser_checks(checks, samples)
    yield from _looser_sampling(checks)
    if len(checks.steps) == 1:
        step = replace(checks.steps[0], alternatives=_any_of(base.expected_tools))
        yield replace(checks, steps=(step,))
    for once in _looser_checks(checks, samples):
        yield from _looser_checks(once, samples)


def _looser_sampling(checks: Checks) -> Iterator[Checks]:
    """Yields the checks with each usual lower `pass_rate`, and with a few more rechecks."""
    sampling = checks.sampling
    rates = {Fraction(twentieths, 20) for twentieths in range(1, 20)}
    if sampling.samples <= 20:
        rates.update(Fraction(passes, sampling.samples) for passes in range(1, sampling.samples))
    for rate in sorted(rates):
        if rate < sampling.pass_rate:
            yield replace(checks, sampling=replace(sampling, pass_rate=rate))
    for more in range(1, 5):
        yield replace(checks, sampling=replace(sampling, recheck=sampling.recheck + more))


def _any_of(tools: list[str]) -> tuple[Alternative, ...]:
    """The alternatives of a step that takes any one of these tools."""
    alternatives = []
    for tool in tools:
        if tool == NO_TOOL:
            alternatives.append(Alternative(()))
        else:
            alternatives.append(Alternative((CallPattern(tool, Location(Path())),)))
    return tuple(alternatives)


def _looser_checks(checks: Checks, samples: int) -> Iterator[Checks]:
    """Yields the checks with one tightening undone. The base had so many `samples`."""
    steps = checks.steps
    if samples != checks.sampling.samples:
        yield replace(checks, sampling=replace(checks.sampling, samples=samples))
    for index, step in enumerate(steps):
        for looser in _looser_steps(step):
            yield replace(checks, steps=_with(steps, index, looser))
    if len(steps) < 2:
        return
    yield replace(checks, steps=steps[:-1])
    yield replace(checks, steps=(*steps[:-2], without_results(steps[-2])))
    for shared in steps[0].forbid:  # a case's own `forbid` stands in all of its steps
        yield replace(checks, steps=tuple(_without_forbid(step, shared) for step in steps))


def _looser_steps(step: Step) -> Iterator[Step]:
    for forbidden in step.forbid:
        yield _without_forbid(step, forbidden)
    if len(step.forbid) > 1:
        yield replace(step, forbid=())
    if step.reply:
        yield replace(step, reply=None)
    if step.forbid and step.alternatives:
        yield replace(step, alternatives=())
    for index, alternative in enumerate(step.alternatives):
        for looser in _looser_alternatives(alternative):
            yield replace(step, alternatives=_with(step.alternatives, index, looser))


def _looser_alternatives(alternative: Alternative) -> Iterator[Alternative]:
    if alternative.in_order:
        yield replace(alternative, in_order=False)
    for index, call in enumerate(alternative.calls):
        for looser in _looser_calls(call):
            yield replace(alternative, calls=_with(alternative.calls, index, looser))


def _looser_calls(call: CallPattern) -> Iterator[CallPattern]:
    if call.confirm is not None:
        yield replace(call, confirm=None)
    if not call.optional:
        yield replace(call, optional=True)
    if call.args is None:
        return
    yield replace(call, args=None)
    if call.args.kind == "object":
        for key in call.args.operand:
            members = dict(call.args.operand)
            del members[key]
            yield replace(call, args=Matcher("object", members))


def _without_forbid(step: Step, forbidden: CallPattern) -> Step:
    return replace(step, forbid=tuple(call for call in step.forbid if call != forbidden))


def _with(items: tuple[Item, ...], index: int, item: Item) -> tuple[Item, ...]:
    return (*items[:index], item, *items[index + 1 :])
