"""A view as one HTML file that needs no network."""

import math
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
        return [self.low + (self.high - self.low) * quarter / 4 for quarter in range(5)]

    def place(self, value: float) -> str:
        return f"{(value - self.low) / (self.high - self.low):.2%}"

    def label(self, value: float) -> str:
        return wording.points(round(value, 6)) if self.deltas else wording.percent(value)


def render(view: View) -> str:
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
    rows = [list(map(_shown, row)) for row in view.cases.rows] if view.cases else []
    page = environment.get_template("page.html")
    return page.render(view=view, rows=rows, most_entries=_MOST_ENTRIES)


def _shown(text: str) -> str:
    return printable(text, multiline=True)


def _axis(plot: Plot) -> _Axis:
    if not plot.deltas:
        return _Axis(0, 1, deltas=False)
    widest = max(max(-each.low, each.high) for each in plot.items)
    reach = next(each for each in _REACHES if each >= widest)
    return _Axis(-reach, reach, deltas=True)


def _shade(cases: int, most: int) -> str:
    """The root keeps one case visible beside hundreds, and the cap keeps the figure legible."""
    return f"{0.1 + 0.5 * math.sqrt(cases / most):.0%}"
