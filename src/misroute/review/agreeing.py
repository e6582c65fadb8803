"""Makes a case expect what a model answered, if the case would then pass that answer."""

from dataclasses import replace
from typing import Any

from misroute.core.answers import Answer, Call, Outcome
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError, InputError
from misroute.core.results import Sample, Turn
from misroute.core.steps import Step, tools_of
from misroute.core.trials import Setup
from misroute.judging.calls import MadeCall
from misroute.judging.output import judge_output, structured
from misroute.judging.steps import judge
from misroute.review.answers import Answered
from misroute.review.decisions import Decision, Subject
from misroute.review.expecting import expectation_of, form_of, mended, with_arguments_of
from misroute.review.pinning import Pinning
from misroute.views import terms

# Any other failure is one whatever the case expects.
_MAY_BE_RIGHT = (
    Outcome.UNWANTED_CALL,
    Outcome.MISSED_CALL,
    Outcome.WRONG_TOOL,
    Outcome.WRONG_ARGUMENTS,
)
_REMEDY = "To accept it all the same, change the case in its file."


def agreeing(subject: Subject, answered: Answered) -> Decision | None:
    """Returns None if the answer can't be right. Raises InputError if it would still fail."""
    sample = answered.result.typical_sample
    if sample is None:
        return None
    is_met_draft = subject.case.draft and sample.outcome is Outcome.PASS
    if not (is_met_draft or sample.outcome in _MAY_BE_RIGHT):
        return None
    setup = replace(
        answered.trial.setup,
        catalogue=Catalogue(answered.tools.values()),
        confirm=subject.suite.confirm,
        route_by=subject.suite.route_by,
    )
    try:
        if is_met_draft:
            expects = _with_arguments(subject, sample, setup, {})
            decision = subject.expecting(expects, "is confirmed with the model's answer")
            subject.keep_pass(answered, decision)
        else:
            decision = _decision(subject, sample, setup)
    except CaseError as error:
        raise InputError(str(error), _REMEDY) from None
    if answered.result.flaky:
        return replace(decision, said=f"{decision.said}. The model does not always give it")
    return decision


def _decision(subject: Subject, sample: Sample, setup: Setup) -> Decision:
    number = sample.failed_step or 0
    step, written = subject.steps[number], subject.written(number)
    text = ""
    if sample.steps:
        text = sample.steps[-1].text or ""
    texts = [each.text or "" for each in sample.side] or [text]
    calls = _calls_of(_turns_by_step(sample)[-1], step, setup)

    said = "now expects the model's answer"
    expects = {}
    if step.alternatives:
        expect = written.get("expect")
        pinning = Pinning(setup.catalogue.by_name, subject.case.prompt)
        expects[number] = expectation_of(calls, pinning, expect, step.expected)
        if form_of(expect) == "any_of":
            said = "now also accepts the model's answer"
        said += f", {' and '.join(call.name for call in calls) or 'no tool'}"
    if subject.case.draft:
        expects = _with_arguments(subject, sample, setup, expects)
    decision = subject.expecting(expects, said)
    if step.output:
        output = _output_of(step, written["output"], texts)
        values = {**(decision.values or {}), (*subject.keys_of(number), "output"): output}
        decision = replace(decision, values=values)

    after = subject.trials_after(decision)[0].steps[number]
    if after.output and (failure := judge_output(after.output, texts)):
        raise InputError(failure.reason, _REMEDY)
    if not after.has_only_output:
        answer = Answer(tuple(calls), text or " ")  # an application may have asked nothing
        judgement = judge(replace(after, output=None), answer, setup, setup.catalogue)
        if judgement.outcome is not Outcome.PASS:
            raise InputError(judgement.reason or terms.OUTCOMES[judgement.outcome], _REMEDY)
    return decision


def _with_arguments(
    subject: Subject, sample: Sample, setup: Setup, expects: dict[int, Any]
) -> dict[int, Any]:
    """Adds the answer's arguments. Only for a draft: elsewhere, someone chose to leave them out."""
    pinning = Pinning(setup.catalogue.by_name, subject.case.prompt)
    steps = subject.trials_after(subject.expecting(expects, ""))[0].steps
    completed = dict(expects)
    for number, (step, turns) in enumerate(zip(steps, _turns_by_step(sample), strict=False)):
        expect = expects.get(number, subject.expect(number))
        completed[number] = with_arguments_of(_calls_of(turns, step, setup), pinning, expect, step)
    return completed


def _turns_by_step(sample: Sample) -> list[list[Turn]]:
    """Returns the turns that count for each step that was reached."""
    steps: list[list[Turn]] = [[]]
    for turn in sample.steps[:-1]:
        if turn.advanced:  # an `eventually` went on
            steps[-1].append(turn)
        elif not (turn.detour or turn.paused):
            steps[-1].append(turn)
            steps.append([])
    steps[-1] += sample.steps[-1:]
    return steps


def _calls_of(turns: list[Turn], step: Step, setup: Setup) -> list[Call]:
    """Returns a step's calls. One that is only allowed counts if there is no other."""
    calls = [call for turn in turns for call in turn.calls]
    chosen = []
    for call in calls:
        if call.name in tools_of(step.expected) or not MadeCall(call, setup).excuse(step):
            chosen.append(call)
    return chosen or calls


def _output_of(step: Step, written: Any, texts: list[str]) -> Any:
    """Returns `output` as the first structured answer with a wrong value has it."""
    assert step.output is not None
    for text in texts:
        failure = judge_output(step.output, [text])
        if failure and failure.outcome is Outcome.WRONG_TOOL:
            return mended(step.output, written, structured(text))
    return written
