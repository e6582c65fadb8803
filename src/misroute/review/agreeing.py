"""Makes a case expect what a model answered, if the case would then pass that answer."""

from dataclasses import replace
from typing import Any

from misroute.core.answers import Answer, Call, Outcome
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError, InputError
from misroute.core.results import Sample
from misroute.core.steps import Step, tools_of
from misroute.core.trials import Setup
from misroute.judging.calls import MadeCall
from misroute.judging.output import judge_output, structured
from misroute.judging.steps import judge
from misroute.review.answers import Answered
from misroute.review.decisions import Decision, Subject
from misroute.review.expecting import expectation_of, form_of, mended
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
    if sample is None or sample.outcome not in _MAY_BE_RIGHT:
        return None
    setup = replace(
        answered.trial.setup,
        catalogue=Catalogue(answered.tools.values()),
        confirm=subject.suite.confirm,
        route_by=subject.suite.route_by,
    )
    try:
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
    calls = _calls_of(sample, step, setup)

    said = "now expects the model's answer"
    expects = {}
    if step.alternatives:
        expect = written.get("expect")
        expects[number] = expectation_of(calls, setup.catalogue.by_name, expect, step.expected)
        if form_of(expect) == "any_of":
            said = "now also accepts the model's answer"
        said += f", {' and '.join(call.name for call in calls) or 'no tool'}"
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


def _calls_of(sample: Sample, step: Step, setup: Setup) -> list[Call]:
    """Returns the last step's calls. One that is only allowed counts if there is no other."""
    calls: list[Call] = []
    for turn in sample.steps[:-1]:
        if turn.advanced:  # an `eventually` went on
            calls += turn.calls
        elif not (turn.detour or turn.paused):
            calls = []
    for turn in sample.steps[-1:]:
        calls += turn.calls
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
