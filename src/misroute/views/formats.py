"""Chooses a renderer by the name of its format."""

import json
from collections.abc import Callable

from misroute.core.errors import InputError, suggest
from misroute.core.jsontext import JsonObject
from misroute.core.secrets import scrub
from misroute.views.model import View


def render(
    format: str, document: Callable[[], JsonObject], view: Callable[[], View], *, colour: bool
) -> str:
    """Builds only what the format needs, and imports only its renderer."""
    if format == "json":
        return scrub(json.dumps(document(), indent=2, ensure_ascii=False))
    if format == "html":
        from misroute.views import html

        return html.render(view())
    if format == "markdown":
        from misroute.views import markdown

        return markdown.render(view())
    if format == "terminal":
        from misroute.views import terminal

        return terminal.render(view(), colour=colour)
    hint = suggest(format, ["terminal", "markdown", "json", "html"])
    raise InputError(f"there is no format `{format}`", hint)
