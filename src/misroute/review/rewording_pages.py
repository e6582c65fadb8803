"""The pages on which a person tries another description of a tool."""

from functools import partial
from typing import Any

from flask import Blueprint, abort, request, url_for
from flask.typing import ResponseReturnValue

from misroute.core.errors import InputError
from misroute.core.text import well_formed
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
from misroute.review.rewording import (
    Findings,
    Plan,
    Rewording,
    as_variant,
    carry_out,
    descriptions_of,
    make_plan,
    variant_with,
)

pages = Blueprint("rewording", __name__)
_COST, _FINDINGS = "rewording.cost", "rewording.findings"


@pages.get("/description")
def form() -> ResponseReturnValue:
    """A case's page links here with `tool`, `case` and `label`."""
    desk, given = current_desk(), request.args
    tool, case = given.get("tool", ""), given.get("case", "")
    descriptions = descriptions_of(desk.suite, desk.project)
    if tool in descriptions:
        description = well_formed(descriptions[tool])
        typed = Rewording(desk.path, given.get("label", ""), tool, description, case)
        return _render("rewording.html", None, typed)
    tried = []
    for job in desk.jobs.newest_first():
        if job.kind == _FINDINGS or (job.kind == _COST and job.next is None):
            tried.append(job)
    return render_job("tools.html", None, descriptions=descriptions, case=case, tried=tried)


@pages.post("/description")
def plan() -> ResponseReturnValue:
    desk, given = current_desk(), request.form
    typed = Rewording(
        desk.path, given["label"], given["tool"], typed_text("description"), given.get("case", "")
    )
    if not typed.description:
        error = InputError("the description is empty", "Say what the tool is for.")
        return _render("rewording.html", None, typed, error=error), 422
    return to_page_of(desk.jobs.start(_COST, typed, make_plan))


@pages.get("/description/<job_id>/cost")
def cost(job_id: str) -> ResponseReturnValue:
    job: Job[Rewording, Plan] = find_job(job_id, _COST)
    if job.next:
        return to_page_of(job.next)
    return _render("cost.html", job, job.typed)


@pages.post("/description/<job_id>/cost")
def agree(job_id: str) -> ResponseReturnValue:
    """Only this sends anything, and only once for each cost that was shown."""
    jobs = current_desk().jobs
    job: Job[Rewording, Plan] = find_job(job_id, _COST)
    if job.value is None:
        abort(404)
    with jobs.lock:
        if job.next is None:
            job.next = jobs.start(_FINDINGS, job.typed, partial(carry_out, job.value))
    return to_page_of(job.next)


@pages.get("/description/<job_id>/findings")
def findings(job_id: str) -> ResponseReturnValue:
    job: Job[Rewording, Findings] = find_job(job_id, _FINDINGS)
    return _render_findings(job)


@pages.post("/description/<job_id>/findings")
def keep(job_id: str) -> ResponseReturnValue:
    desk = current_desk()
    job: Job[Rewording, Findings] = find_job(job_id, _FINDINGS)
    name = typed_text("name")
    try:
        with desk.lock:
            if variant_with(desk.suite, job.typed) is None:
                said = f"Kept the description as the variant {name}."
                desk.write(as_variant(job.typed, name), said, url_for(_FINDINGS, job_id=job.id))
    except InputError as error:
        return _render_findings(job, name=name, error=error), 422
    return to_page_of(job)


def _render_findings(job: Job[Rewording, Findings], **context: Any) -> str:
    kept = None
    if suite := readable_suite():
        kept = variant_with(suite, job.typed)
    command = current_desk().command(f"--misroute-variant={kept}")
    return _render("findings.html", job, job.typed, kept=kept, command=command, **context)


def _render(template: str, job: Job[Any, Any] | None, typed: Rewording, **context: Any) -> str:
    return render_job(template, job, typed=typed, labels=labels_beside(typed.label), **context)
