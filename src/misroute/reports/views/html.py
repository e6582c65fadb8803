"""A view as one HTML file that needs no network."""

import math
from bisect import bisect_left
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from misroute.core.text import printable
from misroute.reports.views import wording
from misroute.reports.views.model import Plot, View, spans

_MOST_ENTRIES = 200  # the table of cases has them all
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
    rows = []
    if view.cases:
        for row in view.cases.rows:
            rows.append([_shown(cell) for cell in row])
    page = _environment().get_template("page.html")
    return page.render(view=view, rows=rows, most_entries=_MOST_ENTRIES)


def render_fragment(view: View) -> str:
    """The view's text and tables, with no script and no page around them, for a notebook."""
    fragment = _environment().get_template("fragment.html")
    return fragment.render(view=view, most_entries=_MOST_ENTRIES)


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters.update(spans=spans, shown=_shown, axis=_axis, shade=_shade)
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment


def _shown(text: str) -> str:
    return printable(text, multiline=True)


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
