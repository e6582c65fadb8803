"""A view as one HTML file that needs no network."""

import json
import math
import re
from bisect import bisect_left
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from misroute.core.jsontext import JsonObject
from misroute.core.text import printable
from misroute.views import terms, wording
from misroute.views.model import Plot, Text, View, spans
from misroute.views.page import Page, address

_MOST_ENTRIES = 200  # the table of cases has them all
# In JSON: an escape other than that of a line break or a quote, or a run of what is not ASCII.
_NOT_PLAIN = re.compile(r"\\[\\btfr]|\\u00..|[^ -~]+")
_REACHES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)


class _Axis(NamedTuple):
    low: float
    high: float
    deltas: bool

    @property
    def ticks(self) -> list[float]:
        middle = (self.low + self.high) / 2
        return [self.low, (self.low + middle) / 2, middle, (middle + self.high) / 2, self.high]

    def place(self, value: float) -> str:
        return f"{(value - self.low) / (self.high - self.low):.2%}"

    def label(self, value: float) -> str:
        if self.deltas:
            return wording.points(round(value, 6))
        return wording.percent(value)


def render(view: View) -> str:
    """The view as a whole page."""
    page = Page(view)
    template = _environment().get_template("page.html")
    return template.render(view=view, page=page, data=_script_data(view, page))


def render_fragment(view: View) -> str:
    """The view's text and tables, with no script and no page around them, for a notebook."""
    return _environment().get_template("fragment.html").render(view=view, page=Page(view))


def _script_data(view: View, page: Page) -> JsonObject:
    """What the page's script needs to list, filter and open the cases."""
    cells = []
    for part in page.all_parts:
        for heat_map in part.heat_maps:
            for (expected, got), cases in heat_map.cases.items():
                cells.append((part.section.subject, expected, got, cases))
    return {
        "rows": view.cases.rows if view.cases else [],
        "cells": cells,
        "models": list(page.models.items()),
        "meanings": terms.OUTCOMES | terms.STATUSES,
    }


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_function"] = _shown_json
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters.update(spans=spans, plain=_plain, shown=_shown, axis=_axis, shade=_shade)
    environment.globals.update(address=address, most_entries=_MOST_ENTRIES)
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment


def _shown(text: str) -> str:
    return printable(text, multiline=True)


def _plain(text: Text) -> str:
    return _shown("".join(span.text for span in spans(text)))


def _shown_json(data: object, **options: Any) -> str:
    """JSON whose texts are as they are shown. One pass over it is quicker than one for each."""

    def spell(match: re.Match[str]) -> str:
        shown = _shown(json.loads(f'"{match[0]}"'))
        return json.dumps(shown, **options)[1:-1]

    return _NOT_PLAIN.sub(spell, json.dumps(data, **options))


def _axis(plot: Plot) -> _Axis:
    if not plot.deltas:
        return _Axis(0, 1, deltas=False)
    widest = 0.0
    for estimate in plot.items:
        widest = max(widest, -estimate.low, estimate.high)
    reach = _REACHES[bisect_left(_REACHES, widest)]
    return _Axis(-reach, reach, deltas=True)


def _shade(cases: int, most: int) -> str:
    """How dark a cell of the heat map is.

    The root keeps one case visible beside hundreds, and the cap keeps the figure legible.
    """
    return f"{0.1 + 0.5 * math.sqrt(cases / most):.0%}"
