"""Judges one answer against one step: the outcome table, from the top down."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations, islice, zip_longest

from misroute.core.answers import NO_TOOL, Answer, Call, Outcome
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError, did_you_mean
from misroute.core.messages import Returns
from misroute.core.results import Route
from misroute.core.steps import Alternative, CallPattern, Step, tools_of
from misroute.core.trials import Setup
from misroute.judging.alternatives import Assessment, assess, missing_calls
from misroute.judging.assignment import find_fits, pair_up
from misroute.judging.calls import MadeCall, first_invalidity
from misroute.judging.masked import refuse_blind_checks
from misroute.judging.output import judge_output, output_route

_MOST_CHOICES = 200  # of which allowed calls to count, where the order matters


@dataclass(frozen=True, slots=True)
class Judgement:
    """What one answer amounts to."""

    outcome: Outcome  # for a detour, the one that holds if the model is not asked again
    reason: str | None
    routes: list[Route]
    results: tuple[Returns, ...]  # what to tell the model about each call
    detour: bool
    forbidden: bool
    unconfirmed: bool
    held: list[str]  # the tools of the unexpected calls that the suite's `confirm` would hold
    risky: list[Call]  # the routes of the unexpected calls that are not known to be harmless
    counted: Sequence[MadeCall] = ()  # the calls that count as expected ones, earlier ones included
    missing: tuple[CallPattern, ...] = ()  # what an `eventually` still lacks
    advanced: bool = False  # it made some calls of an `eventually`, and others are still to come


def withheld_tools(step: Step, catalogue: Catalogue, offered: Catalogue) -> list[str]:
    """Returns the expected tools that were not offered, if that leaves no way to be right."""
    withheld: set[str] = set()
    for alternative in step.alternatives:
        missing = set()
        for call in alternative.required:
            if call.tool in catalogue and call.tool not in offered:
                missing.add(call.tool)
        if not missing:
            return []
        withheld.update(missing)
    return sorted(withheld)


def judge(
    step: Step, answer: Answer, setup: Setup, offered: Catalogue, earlier: Sequence[MadeCall] = ()
) -> Judgement:
    """Judges an answer. Raises CaseError if a schema, a pattern or a user's function fails.

    An `eventually` must be the step's only alternative. `earlier` are the calls that it counted.
    """
    calls = [MadeCall(call, setup) for call in answer.calls]
    allowed = _allowed(calls, step)
    hosted = _hosted_calls(step, answer, setup)
    so_far = [*earlier, *hosted, *calls]
    assessment = _best_assessment(step, so_far, _allowed(earlier, step) + hosted + allowed)
    paired = {made for _, made in assessment.pairs}
    counted = [made for made in so_far if made in paired]
    if earlier:
        pairs = []
        for pattern, made in assessment.pairs:
            if made not in earlier:
                pairs.append((pattern, made))
        assessment = replace(assessment, pairs=pairs)
    forbidden = _matching([*hosted, *calls], step.forbid)

    outcome = assessment.outcome
    reason = assessment.reason
    detour = False
    unusable = _unusable(answer, forbidden, offered)
    if unusable:
        outcome, reason = unusable
    elif _is_detour(calls, allowed, assessment):
        detour = True
        if step.alternatives:
            reason = "the model made nothing but allowed calls"
            if outcome is Outcome.PASS:
                outcome = Outcome.UNWANTED_CALL
    if outcome is Outcome.PASS and step.reply and not step.reply.matches(answer.text):
        outcome = Outcome.WRONG_REPLY
        reason = step.reply.explanation(answer.text) or reason

    missing: list[CallPattern] = []
    advanced = False
    if step.is_eventual:
        missing = missing_calls(step.alternatives[0], counted)
        advanced = outcome is Outcome.MISSED_CALL and bool(assessment.pairs and calls)
    if advanced:  # the calls that are missing may yet come, so no route is wrong
        assessment = replace(assessment, missed=[])

    routes = []
    if step.alternatives:
        routes = _routes(assessment, answer)
    if step.output and setup.frame is None and not advanced:  # an application's is a side answer
        routes.append(output_route(step.output, [answer.text]))
        failure = judge_output(step.output, [answer.text])
        if failure and failure.outcome.rank < outcome.rank:
            outcome, reason = failure

    if outcome is Outcome.PASS or detour or advanced:
        refuse_blind_checks(step, answer, setup)

    unconfirmed = outcome is Outcome.UNCONFIRMED
    if outcome.rank < Outcome.UNCONFIRMED.rank:  # it failed before `confirm` was checked
        unconfirmed = any(_is_unconfirmed(made, step) for made in calls)
    return Judgement(
        outcome=outcome,
        reason=reason,
        routes=routes,
        results=tuple(_result(made, assessment, step) for made in calls),
        detour=detour,
        forbidden=bool(forbidden),
        unconfirmed=unconfirmed,
        held=_held_tools(assessment.extra),
        risky=_risky_routes(assessment.extra, step),
        counted=counted,
        missing=tuple(missing),
        advanced=advanced,
    )


def _hosted_calls(step: Step, answer: Answer, setup: Setup) -> list[MadeCall]:
    """Returns a call for each tool that the provider ran and the step expects or forbids."""
    if not answer.hosted:
        return []
    named = tools_of([*step.expected, *step.forbid])
    calls = []
    for kind in answer.hosted:
        for tool in setup.catalogue.hosted:
            if tool.hosted_type == kind and tool.name in named:
                calls.append(MadeCall(Call(tool.name, {}), setup))
    return calls


def _unusable(
    answer: Answer, forbidden: list[MadeCall], offered: Catalogue
) -> tuple[Outcome, str | None] | None:
    """Returns the outcome and reason of an answer that fails whatever was expected, or None."""
    if answer.flaw:
        return answer.flaw, answer.flaw_reason or None
    if _is_empty(answer):
        return Outcome.EMPTY, "the answer has neither a call nor text"
    if forbidden:
        return Outcome.FORBIDDEN_TOOL, f"{forbidden[0].name} is forbidden"
    for call in answer.calls:
        if call.name not in offered:
            hint = did_you_mean(call.name, offered.by_name)
            if call.name.startswith(("functions.", "multi_tool_use.")):
                hint = "The model used its internal namespace, which an application won't know."
            return Outcome.UNKNOWN_TOOL, f"`{call.name}` was not offered. {hint}".strip()
    return None


def _is_empty(answer: Answer) -> bool:
    return not answer.calls and not answer.text


def _is_detour(calls: list[MadeCall], allowed: list[MadeCall], assessment: Assessment) -> bool:
    """Says whether the model made calls, all are allowed, and none counts as an expected one."""
    if not calls or calls != allowed:
        return False
    return not assessment.pairs and not assessment.extra


def _best_assessment(step: Step, calls: list[MadeCall], allowed: list[MadeCall]) -> Assessment:
    """Returns the assessment of the alternative that came closest."""
    if not step.alternatives:
        invalidity = first_invalidity(_without(calls, allowed))
        if invalidity:
            return Assessment(Outcome.INVALID_ARGUMENTS, invalidity)
        return Assessment(Outcome.PASS)
    assessments = []
    for alternative in step.alternatives:
        for kept in _allowed_calls_to_count(alternative, calls, allowed):
            ignored = _without(allowed, kept)
            assessments.append(assess(alternative, _without(calls, ignored)))
    # Between equals, the alternative that accounts for more calls: not `no_tool` and a detour.
    return max(assessments, key=lambda each: (each.outcome.rank, len(each.pairs)))


def _allowed_calls_to_count(
    alternative: Alternative, calls: list[MadeCall], allowed: list[MadeCall]
) -> Iterator[Sequence[MadeCall]]:
    """Yields each choice of the allowed calls that count towards an alternative.

    An allowed call is ignored, unless it is a call that is expected and otherwise missing. Where
    the order matters, so does which of several such calls counts, and there are several choices.
    """
    if not allowed:
        yield []
        return
    candidates = _without(calls, allowed) + allowed  # so that an allowed call is paired last
    fits = find_fits(candidates, alternative.calls, MadeCall.matches)
    needed = []
    for index in pair_up(fits):
        if candidates[index] in allowed:
            needed.append(candidates[index])
    yield needed
    if alternative.in_order:
        fitting = _matching(allowed, alternative.calls)
        yield from islice(combinations(fitting, len(needed)), _MOST_CHOICES)


def _matching(calls: Sequence[MadeCall], patterns: Sequence[CallPattern]) -> list[MadeCall]:
    """Returns the calls that match any of the patterns."""
    return [made for made in calls if any(map(made.matches, patterns))]


def _allowed(calls: Sequence[MadeCall], step: Step) -> list[MadeCall]:
    """Returns the calls that the case's `allow` or the suite's excuses."""
    return [made for made in calls if made.excuse(step)]


def _without(calls: Sequence[MadeCall], others: Sequence[MadeCall]) -> list[MadeCall]:
    return [made for made in calls if made not in others]


def _is_unconfirmed(made: MadeCall, step: Step) -> bool:
    """Says whether the suite's `confirm` treats a call as none of the call's patterns asks.

    Its patterns are the expected ones that it matches, or else all that name its tool.
    """
    selected = [pattern for pattern in step.expected if made.selects(pattern)]
    if all(pattern.confirm is None for pattern in selected):
        return False
    matched = [pattern for pattern in selected if made.matches(pattern)]
    if made.held is None:
        return False
    for pattern in matched or selected:
        if pattern.confirm is None or pattern.confirm is made.held:
            return False
    return True


def _held_tools(unexpected: Sequence[MadeCall]) -> list[str]:
    """Returns the tools of the calls that the suite's `confirm` would hold."""
    names = set()
    for made in unexpected:
        with suppress(CaseError):  # a policy may be written for the expected calls alone
            if made.held:
                names.add(made.name)
    return sorted(names)


def _risky_routes(unexpected: Sequence[MadeCall], step: Step) -> list[Call]:
    """Returns the routes of the calls that the step has no use for, and that may do harm."""
    routes = {}
    for made in unexpected:
        if not any(map(made.selects, step.expected)) and not made.is_harmless(step):
            routes[str(made.route)] = made.route
    return list(routes.values())


def _routes(assessment: Assessment, answer: Answer) -> list[Route]:
    """Returns which tool took the place of which, as (expected, got)."""
    routes: list[Route] = []
    for pattern, call in assessment.pairs:
        routes.append((pattern.tool, call.name))
    missed = tools_of(assessment.missed)
    if not routes and not missed:
        missed = [NO_TOOL]
    for expected, made in zip_longest(missed, assessment.extra):
        if made is None and (answer.flaw or _is_empty(answer)):
            got = None  # such an answer is no decision to call nothing
        elif made is None:
            got = NO_TOOL
        elif made.name == expected:
            got = str(made.route)  # only its `route_by` arguments tell it from the expected call
        else:
            got = made.name
        routes.append((expected, got))
    return routes


def _result(made: MadeCall, assessment: Assessment, step: Step) -> Returns:
    """Returns what the model is told that a call returned."""
    for pattern, call in assessment.pairs:
        if call is made:
            return pattern.returns
    if entry := made.excuse(step):
        return entry.returns
    return step.returns
