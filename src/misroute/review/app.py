"""The web application: its pages, its templates and what every page can do."""

import re
from importlib.resources import files
from typing import Any

from flask import Flask, Response, redirect, render_template, request
from flask.typing import ResponseReturnValue
from jinja2 import ChoiceLoader, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from werkzeug.exceptions import HTTPException

from misroute.core.errors import InputError
from misroute.core.secrets import scrub
from misroute.core.text import printable
from misroute.review import case_pages, job_pages, prompt_pages, rewording_pages
from misroute.review.guard import current_desk
from misroute.views import html
from misroute.views.model import View

_BLUEPRINTS = [case_pages.pages, job_pages.pages, prompt_pages.pages, rewording_pages.pages]
# The links at the top of each page: endpoint, label and key.
_LINKS = [
    ("cases.first", "Review", "r"),
    ("prompts.form", "New prompt", "n"),
    ("rewording.form", "Try a description", "t"),
]


def create_app() -> Flask:
    app = Flask(__package__)
    shared = html.environment()
    app.jinja_options = {
        "loader": ChoiceLoader([PackageLoader(__package__), PackageLoader("misroute.views")]),
        "undefined": StrictUndefined,
        "trim_blocks": True,
        "lstrip_blocks": True,
    }
    app.jinja_env.filters.update(shared.filters, with_code=_with_code)
    app.jinja_env.globals.update(shared.globals, links=_LINKS, page=html.Page(View("review", "")))
    app.context_processor(_of_every_page)
    app.add_url_rule("/look.css", "look", _look)
    app.add_url_rule("/undo", "undo", _undo, methods=["POST"])
    app.register_error_handler(InputError, _refusal)
    app.register_error_handler(HTTPException, _no_page)
    app.after_request(_scrubbed)
    for blueprint in _BLUEPRINTS:
        app.register_blueprint(blueprint)
    return app


def _of_every_page() -> dict[str, Any]:
    return {"desk": current_desk(), "desks": request.environ["misroute.desks"]}


def _with_code(message: str) -> Markup:
    """Shows what a message has between backticks as code."""
    text = escape(scrub(printable(message, multiline=True)))
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(text)))


def _look() -> Response:
    """The style of the HTML diff."""
    folder = files("misroute.views") / "templates"
    sheets = [(folder / name).read_text("utf-8") for name in ("page.css", "narrow.css")]
    return Response("".join(sheets), mimetype="text/css")


def _undo() -> ResponseReturnValue:
    change = current_desk().undo(request.form.get("change", 0, type=int))
    return redirect(change.back, 303)


def _refusal(error: InputError) -> ResponseReturnValue:
    return render_template("base.html", error=error), 409


def _no_page(error: HTTPException) -> ResponseReturnValue:
    problem = InputError(error.name, "Go on with Review, at the top.")
    return render_template("base.html", error=problem), error.code or 500


def _scrubbed(response: Response) -> Response:
    if response.mimetype == "text/html" and not response.is_streamed:
        response.set_data(scrub(response.get_data(as_text=True)))
    return response
