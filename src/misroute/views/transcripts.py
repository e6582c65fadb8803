"""A result as the conversation that it was: what the user said, and what the model answered."""

from collections import Counter

from misroute.core.answers import Outcome
from misroute.core.results import Result, Sample, Turn
from misroute.core.text import count
from misroute.reports.usage import requests_of
from misroute.views.model import Labelled, Transcript

_SPEAKERS = {"assistant": "model, earlier", "tool": "result"}


def transcripts(result: Result, side: str = "") -> list[Transcript]:
    """The first sample of each outcome, beginning with the result's own outcome."""
    firsts: dict[Outcome, Sample] = {}
    for sample in sorted(result.samples, key=lambda sample: sample.outcome is not result.outcome):
        firsts.setdefault(sample.outcome, sample)
    times = Counter(sample.outcome for sample in result.samples)
    found = []
    for outcome, sample in firsts.items():
        share = ""
        if len(result.samples) > 1:
            share = f"{times[outcome]:,} of {count(len(result.samples), 'sample')}"
        found.append(Transcript(side, outcome.value, share, _lines(result, sample)))
    return found


def _lines(result: Result, sample: Sample) -> list[Labelled]:
    lines = _opening(result)
    steps = _turns_by_step(result, sample)
    agent = None
    for number in range(max(len(steps), len(result.expected))):
        if said := _user_turn(result, number):
            lines.append(Labelled("user", said))
        if number < len(result.expected):
            lines.append(Labelled("expected", result.expected[number]))
        if number >= len(steps):
            lines.append(Labelled("note", "not reached"))
            continue
        for turn in steps[number]:
            if turn.agent and turn.agent != agent:
                lines.append(Labelled("agent", turn.agent))
            agent = turn.agent
            lines += _answer(turn)
        if number == len(steps) - 1 and sample.reason:
            lines.append(Labelled("because", sample.reason))
    return lines


def _opening(result: Result) -> list[Labelled]:
    """What the case says before the model's first answer."""
    if not result.history:
        return [Labelled("user", result.prompt)]
    lines = []
    for role, text in result.history:
        lines.append(Labelled(_SPEAKERS.get(role, role), text))
    return lines


def _turns_by_step(result: Result, sample: Sample) -> list[list[Turn]]:
    """The turns of each step that was reached."""
    last = len(result.expected) - 1
    if sample.failed_step is not None:
        last = sample.failed_step
    steps: list[list[Turn]] = [[]]
    has_ended = False
    for turn in requests_of(sample):
        if has_ended and len(steps) <= last:
            steps.append([])
        steps[-1].append(turn)
        has_ended = not (turn.detour or turn.advanced or turn.paused)
    if has_ended and len(steps) <= last and sample.outcome is not Outcome.PASS:
        steps.append([])  # it ended on a step that got no answer
    return steps


def _user_turn(result: Result, number: int) -> str | None:
    """What the user says before a step, if anything, and if the report holds it."""
    match result.checks:
        case {"steps": list(steps)} if number < len(steps):
            match steps[number]:
                case {"user": str(said)}:
                    return said
    return None


def _answer(turn: Turn) -> list[Labelled]:
    lines = []
    if turn.hosted:
        lines.append(Labelled("provider ran", ", ".join(turn.hosted)))
    if turn.found:
        lines.append(Labelled("search found", ", ".join(turn.found)))
    if turn.text:
        lines.append(Labelled("reply", turn.text))
    for number, call in enumerate(turn.calls):
        lines.append(Labelled("allowed call" if turn.detour else "call", str(call)))
        if number < len(turn.returned):
            lines.append(Labelled("result", turn.returned[number]))
    if turn.text is None and not turn.calls:
        lines.append(Labelled("note", "no call (a baseline keeps no replies)"))
    elif not lines:
        lines.append(Labelled("note", "no call and no reply"))
    return lines
