"""The pages on which a person asks a new prompt and keeps it, or has a case recorded."""

from functools import partial
from typing import Any

from flask import Blueprint, abort, redirect, request, url_for
from flask.typing import ResponseReturnValue

from misroute.core.answers import NO_TOOL
from misroute.core.errors import InputError, shown_path, suggest
from misroute.core.jsontext import compact
from misroute.core.matchers import ABSENT
from misroute.core.results import Result
from misroute.core.text import shorten
from misroute.review.arguments import Field, arguments_field
from misroute.review.expecting import calls_in, expectation_of
from misroute.review.guard import current_desk
from misroute.review.job_pages import (
    find_job,
    labels_beside,
    readable_suite,
    render_job,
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
from misroute.suites.matchers import call_pattern
from misroute.suites.names import unknown_name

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
    job: Job[NewPrompt, Asked] = find_job(job_id, _ANSWER)
    return _render_answer(job, field=_arguments_form(job.value))


@pages.post("/prompt/<job_id>")
def keep(job_id: str) -> ResponseReturnValue:
    desk = current_desk()
    job: Job[NewPrompt, Asked] = find_job(job_id, _ANSWER)
    if job.value is None:
        abort(404)
    field = _arguments_form(job.value)
    try:
        expect = _chosen_expectation(job.value, field)
        with desk.lock:
            suite = desk.suite
            if same_case(suite, job.typed):  # as after a double click
                return to_page_of(job.next or job)
            case_id, files = as_case(suite, desk.project, job.typed, expect)
            steps = desk.loaded.with_texts(files.new).cases[case_id].steps
            if problem := unknown_name(steps, job.value.trial.setup.catalogues):
                raise InputError(problem, "Nothing was saved.")
            path = shown_path(next(iter(files.new)))
            said = f"Kept “{shorten(job.typed.prompt, 70)}” in {path}."
            desk.write(files, said, url_for(_ANSWER, job_id=job.id))
            job.next = _start_recording(CaseToRecord(case_id, job.typed.label))
    except InputError as error:
        return _render_answer(job, field=field, error=error), 422
    return to_page_of(job.next)


@pages.post("/record")
def record() -> ResponseReturnValue:
    """Asks each model that has no current recording of the case that the field `case` names."""
    return to_page_of(_start_recording(CaseToRecord(request.form["case"])))


@pages.get("/record/<job_id>")
def recorded(job_id: str) -> ResponseReturnValue:
    job: Job[CaseToRecord, list[Result]] = find_job(job_id, _RECORDED)
    if job.typed.label is None:  # the case's own page follows it
        return redirect(url_for("cases.case", id=job.typed.id), 303)
    answered = {result.model for result in job.value or [] if result.passed is not None}
    unasked = [label for label in labels_beside(job.typed.label) if label not in answered]
    return render_job("recorded.html", job, unasked=unasked)


def _start_recording(case: CaseToRecord) -> Job[CaseToRecord, list[Result]]:
    desk = current_desk()
    return desk.jobs.start(_RECORDED, case, partial(record_case, desk))


def _chosen_expectation(asked: Asked, field: Field | None) -> Any:
    """Returns `expect` as the pressed button has it. Raises InputError."""
    how, tool = request.form.get("how"), request.form.get("tool", "")
    if how == "answer" and asked.flaw is None:
        return expectation_of(asked.calls, asked.pinning)
    if tool == NO_TOOL:
        return NO_TOOL
    if tool not in asked.tools:
        raise InputError(f"the model was not offered `{tool}`", suggest(tool, asked.tools))
    if field is None:
        return call_pattern(tool)
    arguments = field.take(request.form)
    field.check()
    return call_pattern(tool, None if arguments is ABSENT else arguments)


def _arguments_form(asked: Asked | None) -> Field | None:
    """Returns the form for the tool that the address names. It starts from the model's call."""
    tool = request.args.get("tool", "")
    if asked is None or tool not in asked.tools:
        return None
    written: Any = ABSENT
    for call in asked.calls:
        if call.name == tool:
            written = calls_in(expectation_of([call], asked.pinning))[0].get("args", ABSENT)
    return arguments_field("call-0-0", asked.tools[tool], written, ABSENT)


def _render_answer(job: Job[NewPrompt, Asked], **context: Any) -> str:
    same = None
    if job.value and (suite := readable_suite()):
        same = same_case(suite, job.typed)
    return _render("answer.html", job, job.typed, kept=same, **context)


def _render(template: str, job: Job[Any, Any] | None, typed: NewPrompt, **context: Any) -> str:
    return render_job(template, job, typed=typed, labels=labels_beside(typed.label), **context)
