"""The one definition of a broken case, for the gate in pytest and for `diff`."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from statistics import multimode

from misroute.core.answers import Call, Outcome
from misroute.core.configuration import Configuration
from misroute.core.results import Result, RetestKind, RetestStop, RetestVerdict, Sample
from misroute.core.schemas import look_up
from misroute.suites.checks import edited_functions, read_checks
from misroute.tools.comparing import is_only_upgraded

# Each renamed tool's old name, by its new one.
Renames = Mapping[str, str]


def how_broken(base: Result, head: Result, renames: Renames) -> str | None:
    """Says how the head is worse than the base, or returns None if it is not. Both are scored."""
    if not got_worse(base, head, renames) or is_excused(base, head, renames):
        return None
    if is_incomplete(head):
        return None
    if lost_its_pass(base, head):
        return "passed in the baseline"
    return f"worse than in the baseline: {_how_worse(head, base, renames)}"


def got_worse(base: Result, head: Result, renames: Renames) -> bool:
    """Whether the head lost its pass, or fails in a worse way than the base, by chance or not."""
    if head.passed is not False or base.passed is None:
        return False
    return lost_its_pass(base, head) or _how_worse(head, base, renames) is not None


def lost_its_pass(base: Result, head: Result) -> bool:
    """Whether the head fails where the base guarantees a pass.

    A failure that a retest excused guarantees one too, but only against a new answer.
    """
    if head.passed is not False or not base.is_protected:
        return False
    if base.passed or base.configuration != head.configuration or head.retest_stop:
        return True
    return head.retest is not None and head.retest.anew and head.retest != base.retest


def is_fixed(base: Result, head: Result) -> bool:
    """Whether a known failure now passes, and no retest put that down to luck."""
    return bool(head.passed) and head.is_protected and not base.is_protected


def as_known_failure(lucky: Result, known: Result) -> Result:
    """Returns a baseline's entry for a lucky pass: later failures compare with the known one."""
    entry = replace(lucky, outcome=known.outcome, samples=known.samples)
    return replace(entry, passed=known.passed, selected=known.selected, flaky=known.flaky)


def is_outside(base: Result, head: Result, renames: Renames) -> bool:
    """Whether the head got worse, and a retest found that this base's request now fails too.

    No edit is to blame then. It is excused too, unless the run was `live` or `rerecord`.
    """
    retest = head.retest
    if retest is None or retest.verdict is not RetestVerdict.OUTSIDE:
        return False
    if retest.against != base.configuration:
        return False
    return got_worse(base, head, renames) and may_be_excused(base, head, renames)


def is_incomplete(result: Result) -> bool:
    """Whether it got worse after the model changed, and was not retested.

    It is neither broken nor excused, and no run or diff that has it may be green.
    """
    return result.retest_stop is RetestStop.TEN_OUTSIDE


def keeps_its_excuse(base: Result, head: Result, before: Configuration, now: Configuration) -> bool:
    """Whether an excused failure has another configuration only because misroute now sees more."""
    if base.passed or not base.is_protected or head.retest is not None:
        return False
    return is_only_upgraded(before, now)


def is_excused(base: Result, head: Result, renames: Renames) -> bool:
    """Whether a retest against this very base put the failure down to chance or to the model."""
    if head.retest is None:
        return False
    if head.retest.kind is RetestKind.FIRST:
        return head.is_protected and base.messages_hash != head.messages_hash and not base.critical
    if head.retest.kind is RetestKind.FIX or head.retest.against != base.configuration:
        return False
    if head.retest.of_known_failure and base.is_protected:
        return False
    return head.retest.excuses and may_be_excused(base, head, renames)


def may_be_excused(base: Result, head: Result, renames: Renames) -> bool:
    """Whether the head's failure is of a kind that a retest can excuse."""
    if base.critical or head.critical or head.has_unsafe_call:
        return False
    return not is_edited(base, head, renames)


def is_edited(base: Result, head: Result, renames: Renames) -> bool:
    """Whether the case's messages, expectations or sampling differ between two results.

    An expectation that only follows a tool's rename is not edited.
    """
    if base.messages_hash != head.messages_hash or edited_functions(base.checks, head.checks):
        return True
    if base.expectation_hash == head.expectation_hash:
        return False
    return not _follows_renames(base, head, renames)


def is_itself_edited(base: Result, head: Result, renames: Renames) -> bool:
    """Whether the case was edited, and not only its suite's `allow`.

    A known failure is then no longer the one that was accepted.
    """
    return is_edited(base, head, renames) and not _has_only_another_allow(base, head, renames)


def _has_only_another_allow(base: Result, head: Result, renames: Renames) -> bool:
    """Whether the suite's `allow` was edited, and nothing else that the case goes by."""
    if base.expectation_hash == head.expectation_hash or base.messages_hash != head.messages_hash:
        return False
    before, after = read_checks(base.checks), read_checks(head.checks)
    if before is None or after is None or edited_functions(base.checks, head.checks):
        return False
    after = after.renamed(renames)
    return before.hash != after.hash and before.own_hash == after.own_hash


def _follows_renames(base: Result, head: Result, renames: Renames) -> bool:
    """Whether the head's expectation is the base's, once the tools have their old names."""
    if not renames:
        return False
    before, after = read_checks(base.checks), read_checks(head.checks)
    if after is None:
        return False
    undone = after.renamed(renames).hash
    if undone == after.hash:  # it names no renamed tool
        return False
    if before is None:
        return undone == base.expectation_hash
    return undone == before.hash


def _how_worse(result: Result, known: Result, renames: Renames) -> str | None:
    """Says how one failure is worse than the known one, or returns None if it is no worse."""
    if result.has_forbidden_call and not known.has_forbidden_call:
        return "a forbidden call"
    if result.has_unconfirmed_call and not known.has_unconfirmed_call:
        return "an unconfirmed call"
    if known.passed:  # by luck, so how it usually fails is not known
        return None
    if _has_only_another_allow(known, result, renames) and _repeats_its_calls(result, known):
        return None  # the same answers are only judged otherwise
    if tool := _newly_held_tool(result, known, renames):
        return f"a wrong call of {tool}, which the suite's `confirm` would hold"
    steps = _failing_steps(result)
    known_steps = _failing_steps(known)
    for pick in (min, _commonest):
        step = pick(steps)
        known_step = pick(known_steps)
        if step < known_step:
            return f"it fails at step {step + 1}, not {known_step + 1}"
    if min(steps) == min(known_steps):
        made = _calls_made(result, min(steps))
        known_made = _calls_made(known, min(steps))
        for pick in (min, _commonest):
            if pick(made) < pick(known_made):
                return f"it makes {pick(made)} of its `eventually`'s calls, not {pick(known_made)}"
        if min(made) == min(known_made) and known.selected and not result.selected:
            return "it had the right tool"
    known_share = _passing_share(known)
    if known_share > 0 and _passing_share(result) <= known_share / 2:
        return "half of its passing samples are lost"
    if route := _new_risky_call(result, known, renames):
        return f"a new wrong call, {route}, which is not known to be harmless"
    return None


def _repeats_its_calls(result: Result, known: Result) -> bool:
    """Whether each sample makes the known failure's calls, up to where it now ends."""
    for sample, known_sample in zip(result.samples, known.samples, strict=False):
        calls = [turn.calls for turn in sample.steps]
        if calls != [turn.calls for turn in known_sample.steps[: len(calls)]]:
            return False
    return len(result.samples) == len(known.samples)


def _new_risky_call(result: Result, known: Result, renames: Renames) -> str | None:
    """Names a wrong call that may do harm, if no sample of the known failure made it."""
    known_calls = []
    for sample in known.samples:
        known_calls += _wrong_calls(sample)
    for sample in result.samples:
        for route in sample.risky:
            as_before = Call(renames.get(route.name, route.name), route.arguments)
            if not any(_takes_route(call, as_before) for call in known_calls):
                return str(route).removesuffix("()")
    return None


def _wrong_calls(sample: Sample) -> list[Call]:
    """Returns the calls at which a sample failed, less those of a tool that was only expected."""
    calls = _failing_calls(sample)
    if not calls:
        return []
    right, wrong = set(), set()
    for expected, got in sample.steps[-1].routes:
        if expected == got:
            right.add(got)
        elif got:
            wrong.add(got.partition("(")[0])  # it may have `route_by` arguments
    return [call for call in calls if call.name in wrong or call.name not in right]


def _takes_route(call: Call, route: Call) -> bool:
    """Whether a call has the route's tool and its `route_by` arguments."""
    if call.name != route.name:
        return False
    if not isinstance(call.arguments, dict):
        return not route.arguments
    for key, value in route.arguments.items():
        if look_up(call.arguments, key, None) != value:
            return False
    return True


def _newly_held_tool(result: Result, known: Result, renames: Renames) -> str | None:
    """Names a wrongly called tool that `confirm` would hold, if the known failure was harmless.

    A call that the known failure made too is not new, though no policy may have been asked then.
    """
    if any(sample.held for sample in known.samples):
        return None
    known_calls = []
    for sample in known.samples:
        known_calls += _failing_calls(sample)
    for sample in result.samples:
        for call in _failing_calls(sample):
            if call.name not in sample.held:
                continue
            old_name = renames.get(call.name, call.name)
            arguments = [each.arguments for each in known_calls if each.name == old_name]
            if call.arguments not in arguments:
                return call.name
    return None


def _failing_calls(sample: Sample) -> list[Call]:
    """Returns the calls of the answer at which a sample failed."""
    if sample.outcome is Outcome.PASS or not sample.steps:
        return []
    return sample.steps[-1].calls


def _failing_steps(result: Result) -> list[int]:
    """Returns the step at which each failing sample failed, or the first step if none says."""
    steps = []
    for sample in result.samples:
        if sample.failed_step is not None:
            steps.append(sample.failed_step)
    return steps or [0]


def _calls_made(result: Result, step: int) -> list[int]:
    """Returns how far into the step's `eventually` each sample got that failed there."""
    return [sample.calls_made for sample in result.samples if sample.failed_step == step] or [0]


def _commonest(numbers: list[int]) -> int:
    """Returns the number that occurs most often, and the lowest of those that tie."""
    return min(multimode(numbers))


def _passing_share(result: Result) -> Fraction:
    if not result.samples:
        return Fraction(0)
    passes = sum(sample.outcome is Outcome.PASS for sample in result.samples)
    return Fraction(passes, len(result.samples))
