"""The ways in which an edited case checks less than it did.

An edit is no weakening only if it provably passes no answers that failed before.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

from misroute.core.jsontext import JsonObject
from misroute.core.steps import DEFAULT_RESULT, Alternative, CallPattern, Step
from misroute.core.trials import Sampling
from misroute.diffing.widened import UNKNOWN_TOOLS, ToolChanges, includes, widenings
from misroute.judging.assignment import pair_in_order, pair_up
from misroute.judging.matchers import narrows
from misroute.suites.checks import Checks


def weakenings(
    old: Checks, new: Checks, *, critical: bool, tools: ToolChanges = UNKNOWN_TOOLS
) -> Iterator[str]:
    """Yields each way in which `new` is weaker. Both must call the tools by the same names.

    `critical` is the new case's mark. What the user says in a later turn is not compared.
    """
    yield from _of_sampling(old.sampling, new.sampling, critical)
    if len(new.steps) < len(old.steps):
        yield f"its steps fell from {len(old.steps)} to {len(new.steps)}"
    for number, (before, after) in enumerate(zip(old.steps, new.steps, strict=False), start=1):
        is_last = number == len(old.steps)
        if is_last and not after.is_eventual:  # the model is never told what the last calls return
            before, after = _without_results(before), _without_results(after)
        for how in _of_step(before, after, is_last, tools):
            if len(old.steps) > 1:
                how += f" in step {number}"
            yield how
    yield from _of_params(old.params, new.params)
    if old.confirm and new.confirm and old.confirm != new.confirm:
        yield f"the suite's `confirm` changed from {old.confirm} to {new.confirm}"
    for key in new.own:
        if key not in old.own:
            yield f"it now has its own `{key}`, so it no longer tests the suite's"
    for key in old.route_by:
        if key not in new.route_by and key in _argument_names(old.steps):
            yield f"the suite's `route_by` lost {key}"


def _of_params(old: JsonObject, new: JsonObject) -> Iterator[str]:
    """Any parameter can make a case easier, and so can its absence."""
    changed = []
    for key in sorted(old.keys() | new.keys()):
        if key not in old or key not in new or old[key] != new[key]:
            changed.append(key)
    if changed:
        yield f"its `params` changed: {', '.join(changed)}"


def _of_sampling(old: Sampling, new: Sampling, critical: bool) -> Iterator[str]:
    if critical or (new.is_rate_written and new.pass_rate == 1):  # no recheck can pass it
        new = replace(new, recheck=0)
    if new.pass_rate < old.pass_rate:
        yield f"its `pass_rate` fell from {float(old.pass_rate):.4g} to {float(new.pass_rate):.4g}"
    elif new.samples < old.samples:
        yield f"its `samples` fell from {old.samples} to {new.samples}"
    elif new.recheck > old.recheck:
        yield f"its `recheck` rose from {old.recheck} to {new.recheck}"
    elif _lost_its_written_rate(old, new):
        yield "it lost its written `pass_rate`, so a majority passes it after a `recheck`"
    elif Fraction(_needed(new), new.samples) < Fraction(_needed(old), old.samples):
        yield (
            f"{_needed(new)} of {new.samples} `samples` must pass, "
            f"where it was {_needed(old)} of {old.samples}"
        )


def _lost_its_written_rate(old: Sampling, new: Sampling) -> bool:
    """Whether a majority now does after a recheck, where a written `pass_rate` asked for more."""
    if not new.recheck or new.is_rate_written or not old.is_rate_written:
        return False
    asked = new.samples + new.recheck
    return math.ceil(old.pass_rate * asked) > asked // 2 + 1


def _needed(sampling: Sampling) -> int:
    """How many of the samples must pass."""
    return math.ceil(sampling.pass_rate * sampling.samples)


def _of_step(old: Step, new: Step, is_last: bool, tools: ToolChanges) -> Iterator[str]:
    for forbidden in old.forbid:
        if not any(_covers(call, forbidden) for call in new.forbid):
            yield f"it lost the `forbid` of {forbidden}"
    if not narrows(new.reply, old.reply):
        yield f"it lost the `reply` {old.reply}"
    if new.output is None and old.output:
        yield f"it lost the `output` {old.output}"
    elif not narrows(new.output, old.output):
        yield f"its `output` changed from {old.output} to {new.output}"
    if (old.user is None) != (new.user is None):
        yield "a `user` turn was added or removed"
    yield from _of_expect(old, new)
    yield from widenings(old, new, tools)
    yield from _of_lost_allow(old, new, tools)
    yield from _of_detours(old, new)
    if _may_end_later(new, old) and (old.reply or old.output or not is_last):
        yield "its `eventually` can end at a later answer, so that other answers are checked"


def _of_detours(old: Step, new: Step) -> Iterator[str]:
    allows = new.allowed
    if new.detours > old.detours and (allows or not old.allowed):
        yield f"its `detours` rose from {old.detours} to {new.detours}"
    elif new.detours < old.detours and allows and not new.alternatives:
        # A step that only forbids passes at the end of its detours.
        yield f"its `detours` fell from {old.detours} to {new.detours}, so less is checked"


def _may_end_later(new: Step, old: Step) -> bool:
    """Whether a tighter `eventually` may go on after an answer that ended the old step."""
    if not new.is_eventual or not _is_strictly_tighter(new, old):
        return False
    return len(old.alternatives) != 1 or any(call.optional for call in old.expected)


def _of_expect(old: Step, new: Step) -> Iterator[str]:
    if not old.alternatives:
        results = {new.returns} | {call.returns for call in new.expected}
        if results != {old.returns}:
            yield "its `returns` changed"
    elif not new.alternatives:
        yield "it lost its `expect`"
    elif not _tightens(new, old):
        if _tightens(_without_results(new), _without_results(old)):
            yield "its `returns` changed"
        elif _tightens(_without_confirm(new), _without_confirm(old)):
            yield "it lost a `confirm`"
        else:
            yield f"its `expect` changed from {_expectation(old)} to {_expectation(new)}"


def _of_lost_allow(old: Step, new: Step, tools: ToolChanges) -> Iterator[str]:
    """Less `allow` or a tighter `expect` can turn a detour into a pass, or a failure into one."""
    expected = {call.tool for call in old.expected + new.expected}
    for call in old.allowed:
        is_expected = call.tool in expected and not call.of_suite
        if not is_expected and (new.alternatives or new.has_only_output):
            continue  # otherwise it only forbids, and is checked until its detours end
        if not includes(new, call, tools):
            yield f"it lost the `allow` of {call}, so that such a call can end the step"
        elif is_expected and _is_strictly_tighter(new, old):
            yield f"its `expect` changed, and {call.tool} is both expected and allowed"


def _is_strictly_tighter(new: Step, old: Step) -> bool:
    if not old.alternatives:
        return bool(new.alternatives)
    return _tightens(new, old) and not _tightens(old, new)


def _covers(wider: CallPattern, call: CallPattern) -> bool:
    """Whether every call that matches `call` matches `wider` too."""
    return wider.tool == call.tool and narrows(call.args, wider.args)


def _tightens(new: Step, old: Step) -> bool:
    """Whether each new alternative lies within one of the old."""
    for alternative in new.alternatives:
        if not any(_lies_within(alternative, wider) for wider in old.alternatives):
            return False
    return True


def _lies_within(new: Alternative, old: Alternative) -> bool:
    """Whether each new call has an old one of its own, and no required old call is left over."""
    if new.eventually and not old.eventually:
        return False
    fits = []
    required, optional = [], []
    for position, wider in enumerate(old.calls):
        fits.append([index for index, call in enumerate(new.calls) if _refines(call, wider)])
        if wider.optional:
            optional.append(position)
        else:
            required.append(position)
    if old.in_order and len(new.calls) > 1:
        return new.in_order and pair_in_order(fits, len(new.calls), optional) is not None
    pairs = pair_up(fits, required + optional)
    return len(pairs) == len(new.calls) and pairs.keys() >= set(required)


def _refines(new: CallPattern, old: CallPattern) -> bool:
    if new.optional and not old.optional:
        return False
    if old.confirm is not None and new.confirm is not old.confirm:
        return False
    return new.returns == old.returns and _covers(old, new)


def _without_results(step: Step) -> Step:
    """The step as if it gave no `returns` for its expected calls."""
    return replace(_with_each_call(step, returns=DEFAULT_RESULT), returns=DEFAULT_RESULT)


def _without_confirm(step: Step) -> Step:
    return _with_each_call(step, confirm=None)


def _with_each_call(step: Step, **changes: Any) -> Step:
    alternatives = []
    for alternative in step.alternatives:
        calls = tuple(replace(call, **changes) for call in alternative.calls)
        alternatives.append(replace(alternative, calls=calls))
    return replace(step, alternatives=tuple(alternatives))


def _expectation(step: Step) -> str:
    return " or ".join(map(str, step.alternatives))


def _argument_names(steps: Sequence[Step]) -> set[str]:
    """The arguments that the expected calls name."""
    names: set[str] = set()
    for step in steps:
        for call in step.expected:
            if call.args and isinstance(call.args.operand, dict):
                names.update(call.args.operand)
    return names
