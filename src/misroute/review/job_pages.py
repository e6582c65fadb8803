"""What the pages that ask a model share: following a job, and stopping it."""

from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from misroute.client.prices import dollars
from misroute.core.errors import InputError
from misroute.core.secrets import scrub
from misroute.core.text import count
from misroute.engine.rulings import describe_answer
from misroute.review.guard import current_desk
from misroute.review.jobs import Job
from misroute.suites.suite import Suite
from misroute.views import wording

pages = Blueprint("jobs", __name__)


def typed_text(name: str) -> str:
    """A form's field, with the line ends that were typed, and `${NAME}` for each secret."""
    return scrub(request.form.get(name, "").replace("\r\n", "\n").strip())


def readable_suite() -> Suite | None:
    """None while its files have a mistake. A page then still shows what was typed."""
    try:
        return current_desk().suite
    except InputError:
        return None


def labels_beside(chosen: str) -> list[str]:
    if suite := readable_suite():
        return list(suite.models)
    return [chosen]


def find_job(job_id: str, *kinds: str) -> Job[Any, Any]:
    job = current_desk().jobs.by_id.get(job_id)
    if job is None or (kinds and job.kind not in kinds):
        remedy = "Ask it again. An answer that was paid for is not bought twice."
        raise InputError("This page is no longer kept.", remedy)
    return job


def to_page_of(job: Job[Any, Any]) -> ResponseReturnValue:
    """A job's kind is the endpoint of its page."""
    return redirect(url_for(job.kind, job_id=job.id), 303)


def render_job(template: str, job: Job[Any, Any] | None, **context: Any) -> str:
    """Until its job has ended, the page follows it."""
    return render_template(
        template,
        job=job,
        has_ended=job is not None and job.ended.is_set(),
        count=count,
        dollars=dollars,
        wording=wording,
        describe_answer=describe_answer,
        **context,
    )


@pages.get("/jobs/<job_id>")
def progress(job_id: str) -> ResponseReturnValue:
    """For static/review.js."""
    job = find_job(job_id)
    return {"ended": job.ended.is_set(), "text": job.progress}


@pages.post("/jobs/<job_id>/stop")
def stop(job_id: str) -> ResponseReturnValue:
    job = find_job(job_id)
    job.stop()
    return to_page_of(job)
