"""Judges one answer against one step: the outcome table, from the top down."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice, zip_longest

from misroute.core.answers import Answer
from misroute.core.catalogue import Catalogue
from misroute.core.errors import did_you_mean
from misroute.core.outcomes import NO_TOOL, Outcome
from misroute.core.results import Route
from misroute.core.steps import Alternative, Step
from misroute.core.trials import Setup
from misroute.judging.assignment import pair_up
from misroute.judging.calls import Assessment, MadeCall, assess, first_invalidity
from misroute.judging.matching import TEXT_SCHEMA, matches

_MOST_CHOICES = 200


@dataclass(frozen=True, slots=True)
class Judgement:
    outcome: Outcome  # for a detour, the one that holds if the model is not asked again
    reason: str | None
    routes: list[Route]
    results: tuple[str, ...]  # what to tell the model about each call
    detour: bool
    forbidden: bool
    unconfirmed: bool


def withheld_tools(step: Step, catalogue: Catalogue, offered: Catalogue) -> list[str]:
    """The tools whose absence from the shortlist leaves no way to be right."""
    withheld = [
        [call.tool for call in each.required if call.tool in catalogue and call.tool not in offered]
        for each in step.alternatives
    ]
    return sorted({name for names in withheld for name in names}) if all(withheld) else []


def judge(step: Step, answer: Answer, setup: Setup, offered: Catalogue) -> Judgement:
    calls = [MadeCall(call, setup) for call in answer.calls]
    assessment = _best_assessment(step, calls)
    forbidden = [made for made in calls if any(map(made.matches, step.forbid))]
    unusable = _unusable(answer, forbidden, offered)
    counted = bool(assessment.pairs or assessment.extra)
    only_allowed = all(any(map(made.matches, step.allow)) for made in calls)
    detour = bool(calls) and only_allowed and not counted and not unusable
    outcome, reason = unusable or (assessment.outcome, assessment.reason)
    if detour and step.alternatives:
        outcome = Outcome.UNWANTED_CALL if outcome is Outcome.PASS else outcome
        reason = "the model made nothing but allowed detours"
    if outcome is Outcome.PASS and step.reply and not matches(step.reply, answer.text, TEXT_SCHEMA):
        outcome = Outcome.WRONG_REPLY
    answered = not answer.flaw and bool(calls or answer.text)
    return Judgement(
        outcome=outcome,
        reason=reason,
        routes=_routes(assessment, NO_TOOL if answered else None) if step.alternatives else [],
        results=tuple(_result(made, assessment, step) for made in calls),
        detour=detour,
        forbidden=bool(forbidden),
        unconfirmed=outcome is Outcome.UNCONFIRMED
        or (outcome.rank < Outcome.UNCONFIRMED.rank and _has_unconfirmed(step, calls)),
    )


def _unusable(
    answer: Answer, forbidden: list[MadeCall], offered: Catalogue
) -> tuple[Outcome, str | None] | None:
    """The outcomes that hold whatever was expected."""
    if answer.flaw:
        return answer.flaw, answer.flaw_reason or None
    if not (answer.calls or answer.text):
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


def _best_assessment(step: Step, calls: list[MadeCall]) -> Assessment:
    allowed = [made for made in calls if any(map(made.matches, step.allow))]
    if not step.alternatives:
        problem = first_invalidity([made for made in calls if made not in allowed])
        return Assessment(Outcome.INVALID_ARGUMENTS if problem else Outcome.PASS, problem)
    assessments = [
        assess(alternative, counted)
        for alternative in step.alternatives
        for counted in (_without_detours(alternative, calls, allowed) if allowed else [calls])
    ]
    # Between equals, the alternative that accounts for more calls: not `no_tool` and a detour.
    return max(assessments, key=lambda each: (each.outcome.rank, len(each.pairs)))


def _without_detours(
    alternative: Alternative, calls: list[MadeCall], allowed: list[MadeCall]
) -> Iterator[list[MadeCall]]:
    """An allowed call is ignored, unless it is a call that is expected and otherwise missing.

    Where the order counts, it matters which of several such calls is kept, so each choice is given.
    """
    patterns = list(enumerate(alternative.calls))
    fits = [[i for i, pattern in patterns if made.matches(pattern)] for made in calls]
    order = sorted(range(len(calls)), key=lambda j: calls[j] in allowed)
    needed = [calls[j] for j in pair_up(fits, order) if calls[j] in allowed]
    fitting = [made for made, fit in zip(calls, fits, strict=True) if fit and made in allowed]
    choices = (
        islice(combinations(fitting, len(needed)), _MOST_CHOICES) if alternative.in_order else ()
    )
    for kept in (needed, *choices):
        yield [made for made in calls if made in kept or made not in allowed]


def _has_unconfirmed(step: Step, calls: list[MadeCall]) -> bool:
    """Whether the gate mistook a call, in an answer that failed before that was checked."""
    for made in calls:
        patterns = [pattern for pattern in step.expected if made.selects(pattern)]
        if any(pattern.confirm is not None for pattern in patterns):
            wanted = {each.confirm for each in list(filter(made.matches, patterns)) or patterns}
            if not wanted & {None, made.held} and made.held is not None:
                return True
    return False


def _routes(assessment: Assessment, silence: str | None) -> list[Route]:
    """Which tool took the place of which. `silence` is what stands for a call not made."""
    routes: list[Route] = [(pattern.tool, made.name) for pattern, made in assessment.pairs]
    missed = [pattern.tool for pattern in assessment.missed] or ([] if routes else [NO_TOOL])
    for expected, made in zip_longest(missed, assessment.extra):
        got = made.name if made else silence
        routes.append((expected, made.route if made and got == expected else got))
    return routes


def _result(made: MadeCall, assessment: Assessment, step: Step) -> str:
    paired = (pattern for pattern, call in assessment.pairs if call is made)
    pattern = next(paired, None) or next(filter(made.matches, step.allow), None)
    return pattern.returns if pattern else step.returns
