"""The pages on which a person asks a new prompt and keeps it, or has a case recorded."""

from functools import partial
from typing import Any

from flask import Blueprint, abort, request, url_for
from flask.typing import ResponseReturnValue

from misroute.core.answers import NO_TOOL
from misroute.core.errors import InputError, shown_path, suggest
from misroute.core.jsontext import compact
from misroute.core.results import Result
from misroute.review.guard import current_desk
from misroute.review.job_pages import (
    find_job,
    labels_beside,
    readable_suite,
    render_job,
    run_command,
    to_page_of,
    typed_text,
)
from misroute.review.jobs import Job
from misroute.review.prompts import (
    Asked,
    CaseToRecord,
    NewPrompt,
    as_case,
    ask_prompt,
    record_case,
    same_case,
    usual_input,
)
from misroute.suites.matchers import call_pattern, expectation, literal

pages = Blueprint("prompts", __name__)
_ANSWER, _RECORDED = "prompts.answer", "prompts.recorded"
_INPUT = "input."  # starts the name of each field of an application's `input`


@pages.get("/prompt")
def form() -> ResponseReturnValue:
    desk = current_desk()
    fields = []
    for key, value in usual_input(desk.suite).items():
        fields.append((key, value if isinstance(value, str) else compact(value)))
    asked = [job for job in desk.jobs.newest_first() if job.kind == _ANSWER]
    typed = NewPrompt(request.args.get("label", ""), "", tuple(fields))
    return _render("prompt.html", None, typed, asked=asked)


@pages.post("/prompt")
def ask() -> ResponseReturnValue:
    desk = current_desk()
    fields = []
    for name in request.form:
        if name.startswith(_INPUT):
            fields.append((name.removeprefix(_INPUT), typed_text(name)))
    typed = NewPrompt(request.form["label"], typed_text("prompt"), tuple(fields))
    try:
        if not typed.prompt:
            raise InputError("the prompt is empty", "Type what a user would say.")
        suite = desk.suite
        same = same_case(suite, typed)
    except InputError as error:
        return _render("prompt.html", None, typed, error=error), 422
    if same and "anyway" not in request.form:
        return _render("prompt.html", None, typed, same=same)
    return to_page_of(desk.jobs.start(_ANSWER, typed, partial(ask_prompt, suite)))


@pages.get("/prompt/<job_id>")
def answer(job_id: str) -> ResponseReturnValue:
    return _render_answer(find_job(job_id, _ANSWER))


@pages.post("/prompt/<job_id>")
def keep(job_id: str) -> ResponseReturnValue:
    desk = current_desk()
    job: Job[NewPrompt, Asked] = find_job(job_id, _ANSWER)
    if job.value is None:
        abort(404)
    try:
        expect = _chosen_expectation(job.value)
        with desk.lock:
            suite = desk.suite
            if same_case(suite, job.typed):  # as after a double click
                return to_page_of(job.next or job)
            case_id, files = as_case(suite, desk.project, job.typed, expect)
            said = f"Kept the case {case_id} in {shown_path(next(iter(files.new)))}."
            desk.write(files, said, url_for(_ANSWER, job_id=job.id))
            job.next = _start_recording(CaseToRecord(case_id, job.typed.label))
    except InputError as error:
        return _render_answer(job, error=error), 422
    return to_page_of(job.next)


@pages.post("/record")
def record() -> ResponseReturnValue:
    """Asks each model that has no current recording of the case that the field `case` names."""
    return to_page_of(_start_recording(CaseToRecord(request.form["case"])))


@pages.get("/record/<job_id>")
def recorded(job_id: str) -> ResponseReturnValue:
    job: Job[CaseToRecord, list[Result]] = find_job(job_id, _RECORDED)
    answered = {result.model for result in job.value or [] if result.passed is not None}
    unasked = [label for label in labels_beside(job.typed.label or "") if label not in answered]
    command = run_command("--misroute=record", "--misroute-accept")
    return render_job("recorded.html", job, unasked=unasked, command=command)


def _start_recording(case: CaseToRecord) -> Job[CaseToRecord, list[Result]]:
    desk = current_desk()
    return desk.jobs.start(_RECORDED, case, partial(record_case, desk.path))


def _chosen_expectation(asked: Asked) -> Any:
    """Returns `expect` as the pressed button has it. Raises InputError."""
    how, tool = request.form.get("how"), request.form.get("tool", "")
    if how == "answer" and asked.calls is not None:
        return expectation([[call_pattern(c.name, literal(c.arguments)) for c in asked.calls]])
    if tool == NO_TOOL:
        return NO_TOOL
    if tool not in asked.tools:
        raise InputError(f"the model was not offered `{tool}`", suggest(tool, asked.tools))
    return call_pattern(tool)


def _render_answer(job: Job[NewPrompt, Asked], **context: Any) -> str:
    same = None
    if job.value and (suite := readable_suite()):
        same = same_case(suite, job.typed)
    return _render("answer.html", job, job.typed, kept=same, **context)


def _render(template: str, job: Job[Any, Any] | None, typed: NewPrompt, **context: Any) -> str:
    return render_job(template, job, typed=typed, labels=labels_beside(typed.label), **context)
