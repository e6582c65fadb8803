"""The pages of the cases that need a person, and the decisions that they send."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from itertools import chain
from typing import Any, NamedTuple

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from misroute.core.answers import NO_TOOL
from misroute.core.errors import InputError
from misroute.core.jsontext import digest
from misroute.core.matchers import ABSENT
from misroute.core.tool import Tool
from misroute.review import showing
from misroute.review.agreeing import agreeing
from misroute.review.arguments import Field, arguments_field
from misroute.review.decisions import Decision, Subject
from misroute.review.expecting import with_args, with_calls
from misroute.review.guard import current_desk
from misroute.review.prompts import recording_of
from misroute.review.queue import Queue

pages = Blueprint("cases", __name__)
_Page = Callable[[Queue, Subject], ResponseReturnValue]


class Choice(NamedTuple):
    """A button that decides a case."""

    label: str
    key: str
    decision: Decision
    loss: str
    note: str  # what the label leaves unsaid


def _about_a_case(page: _Page) -> Callable[[], ResponseReturnValue]:
    """Gives a page the case that its address names. A form must be of the case as it is now."""

    @wraps(page)
    def view() -> ResponseReturnValue:
        desk = current_desk()
        with desk.lock:
            queue = desk.queue()
            case_id = request.args.get("id", "")
            if case_id not in queue.loaded.cases:
                error = InputError(f"The case {case_id} is no longer there.", "Nothing was saved.")
                return _first(queue, error), 409
            subject = Subject(queue, case_id)
            if request.method == "POST" and request.args.get("seen") != subject.stamp:
                problem = "This case has changed since you saw it, so nothing was saved."
                error = InputError(problem, "Here it is as it is now.")
                return _case_page(queue, subject, error), 409
            try:
                return page(queue, subject)
            except InputError as refusal:
                return _case_page(queue, subject, refusal), 422

    return view


@pages.get("/")
def first() -> str:
    desk = current_desk()
    with desk.lock:
        return _first(desk.queue())


@pages.route("/case", methods=["GET", "POST"])
@_about_a_case
def case(queue: Queue, subject: Subject) -> ResponseReturnValue:
    if request.method != "POST":
        return _case_page(queue, subject)
    choice = _choices(subject)[0].get(request.form["choice"])
    if choice is None:
        raise InputError("That can't be decided for this case.", "Nothing was saved.")
    return _decide(queue, subject, choice.decision)


@pages.route("/case/tool", methods=["GET", "POST"])
@_about_a_case
def tool(queue: Queue, subject: Subject) -> ResponseReturnValue:
    step = request.args.get("step", subject.step_in_doubt, type=int)
    if step not in range(len(subject.steps)):
        abort(404)
    if request.method == "POST":
        return _decide(queue, subject, subject.picking(request.form["tool"], step))
    expected = {pattern.tool for pattern, _ in subject.expected(step)}
    is_loss = False
    for other in [name for name in subject.tools if name not in expected][:3] or [NO_TOOL]:
        with suppress(InputError):  # a tool that the case forbids
            is_loss = is_loss or bool(subject.loss(subject.picking(other, step)))
    tools = showing.tools_to_pick(subject, request.args.get("search", ""))
    return _render("tool.html", queue, subject, step=step, tools=tools, is_loss=is_loss)


@pages.route("/case/arguments", methods=["GET", "POST"])
@_about_a_case
def arguments(queue: Queue, subject: Subject) -> ResponseReturnValue:
    forms = [_argument_fields(subject, step) for step in range(len(subject.steps))]
    if request.method != "POST":
        return _render("arguments.html", queue, subject, forms=forms, loss="")
    expects = {}
    for step, fields in enumerate(forms):
        calls = []
        for field, (_, call) in zip(fields, subject.expected(step), strict=True):
            args = field.take(request.form)
            if args is not field.written:
                call = with_args(call, None if args is ABSENT else args)
            calls.append(call)
        if fields:
            expects[step] = with_calls(subject.expect(step), iter(calls))
    error, loss = None, ""
    try:
        for field in chain.from_iterable(forms):
            field.check()
        decision = subject.expecting(expects, "has its arguments saved")
        loss = subject.loss(decision)
        if not loss or request.form.get("loss") == digest(loss):
            return _decide(queue, subject, decision)
    except InputError as refusal:
        error = refusal
    values = {"forms": forms, "error": error, "loss": loss, "loss_stamp": digest(loss)}
    return _render("arguments.html", queue, subject, **values), 422


@pages.get("/case/seen")
@_about_a_case
def seen(queue: Queue, subject: Subject) -> ResponseReturnValue:
    return _render("seen.html", queue, subject)


def _decide(queue: Queue, subject: Subject, decision: Decision) -> ResponseReturnValue:
    case_id = subject.case.id
    files = subject.files_after(decision)
    said = f"{showing.quoted(subject.case)} {decision.said}."
    if files.new == files.old:
        said = f"{showing.quoted(subject.case)} stays as it is."
    elif subject.loss(decision):
        said += " CI will count that as a loss."
    current_desk().write(files, said, url_for(".case", id=case_id), case_id)
    if following := queue.after(case_id):
        return redirect(url_for(".case", id=following), 303)
    return redirect(url_for(".first"), 303)


def _choices(subject: Subject) -> tuple[dict[str, Choice], list[str]]:
    """Returns the decisions that take one key, and why an answer can't be called right."""
    if subject.entry is None:
        return {}, []
    offers = {}
    notes = {}
    hindrances = []
    if subject.case.draft:
        offers["confirm"] = ("Confirm what it expects", "c", subject.confirming())
    else:
        offers["confirm"] = ("The case is right", "c", subject.confirming())
    for number, answered in enumerate(subject.answers, start=1):
        answer, key = "The model's answer", "a"
        if len(subject.answers) > 1:
            answer, key = f"The answer of the model {answered.result.model}", str(number)
        try:
            decision = agreeing(subject, answered)
        except InputError as error:
            hindrances.append(f"{answer} would fail even if it were expected: {error.problem}")
            continue
        if decision:
            notes[f"answer-{number}"] = showing.will_check(subject, answered, decision)
            offers[f"answer-{number}"] = (
                f"{answer} is right",
                key if number < 10 else "",
                decision,
            )
    for name in subject.second_labels[:1]:
        with suppress(InputError):
            label = f"Expect {showing.tool_name(name)} instead"
            offers["second"] = (label, "o", subject.picking(name, 0))
            notes["second"] = "a model chose that when it double-checked this draft."
    offers["delete"] = ("Delete", "d", subject.deleting())
    choices = {}
    for name, (label, key, decision) in offers.items():
        loss = ""
        with suppress(InputError):
            loss = subject.loss(decision)
        choices[name] = Choice(label, key, decision, loss, notes.get(name, ""))
    return choices, hindrances


def _argument_fields(subject: Subject, step: int) -> list[Field]:
    made = [call for answered in subject.answers for call in answered.calls]
    fields = []
    for number, (pattern, written) in enumerate(subject.expected(step)):
        given = [call.arguments for call in made if call.name == pattern.tool]
        fields.append(
            arguments_field(
                f"call-{step}-{number}",
                subject.tools.get(pattern.tool, Tool(pattern.tool)),
                written.get("args") or ABSENT,
                given[0] if len(given) == 1 else ABSENT,
            )
        )
    return fields


def _first(queue: Queue, error: InputError | None = None) -> str:
    if left := queue.left:
        return _case_page(queue, Subject(queue, left[0]), error)
    return _render("done.html", queue, None, error=error)


def _case_page(queue: Queue, subject: Subject, error: InputError | None = None) -> str:
    choices, hindrances = _choices(subject)
    values = {"error": error, "choices": choices, "hindrances": hindrances}
    job = recording_of(current_desk(), subject.case.id)
    has_ended = job is not None and job.ended.is_set()
    return _render("case.html", queue, subject, job=job, has_ended=has_ended, **values)


def _render(template: str, queue: Queue, subject: Subject | None, **values: Any) -> str:
    return render_template(template, queue=queue, subject=subject, showing=showing, **values)
