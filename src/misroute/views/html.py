"""A view as one HTML file that needs no network."""

import json
import math
import re
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from misroute.core.jsontext import map_texts
from misroute.core.text import printable
from misroute.views import terms, wording
from misroute.views.model import (
    CaseTable,
    Chart,
    HeatMap,
    Plot,
    Section,
    Span,
    Table,
    Text,
    View,
    spans,
)

_MOST_ENTRIES = 200  # the table of cases has them all
_REACHES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)
_MOST_ROWS = 15


@dataclass
class Part:
    """A section in its place."""

    section: Section
    id: str
    terms: dict[str, str]  # those that no open part above it explains

    @property
    def is_folded(self) -> bool:
        """Whether it starts closed: it is a detail, or has a long table."""
        if self.section.essential:
            return False
        for block in self.section.listings:
            if isinstance(block, Table) and len(block.items) > _MOST_ROWS:
                return True
        return self.section.folded and not self.heat_maps

    @property
    def heat_maps(self) -> list[HeatMap]:
        return [block for block in self.section.blocks if isinstance(block, HeatMap)]


class Page:
    """A view's sections in their places. The templates call its methods."""

    def __init__(self, view: View) -> None:
        self._cases = view.cases or CaseTable("", [], [], {})
        self._case_ids = {row.case for row in self._cases.rows}
        self.models = self._cases.models
        self.parts: list[Part] = []
        # Among several models, each has its own parts, which are folded until it is picked.
        self.parts_by_model: dict[str, list[Part]] = {}
        self._ids: Counter[str] = Counter(cases=1)  # the table of cases has that one
        for section in view.sections:
            self._add(section, section.title or view.title)

    @property
    def all_parts(self) -> list[Part]:
        parts = list(self.parts)
        for own in self.parts_by_model.values():
            parts += own
        return parts

    def model_in(self, text: Text) -> str:
        """The first model's label that the text quotes, or else nothing."""
        for span in spans(text):
            if span.style == "quoted" and span.text in self.models:
                return span.text
        return ""

    def models_of(self, block: Table | Plot) -> list[str]:
        """The model that each row is about, or else nothing. The picker hides those of others."""
        models: list[str] = []
        if isinstance(block, Plot):  # whose labels are as `shop[main] overall`
            for estimate in block.items:
                model, _, _ = estimate.label.rpartition("] ")
                models.append(self.model_in(Span(f"{model}]")))
            return models
        for first, *_ in block.items:
            if models and not spans(first):  # the row above goes on
                models.append(models[-1])
            elif isinstance(first, Span):
                models.append(self.model_in(first))
            else:
                models.append("")
        return models

    def with_addresses(self, text: Text, subject: str | None) -> list[tuple[Span, str]]:
        """Each span of a text, with the address of the case that it names, or else nothing.

        A name that is also a tool's is taken for a case's only at the start of the text.
        """
        parts = spans(text)
        model = self.model_in(text) or subject or ""
        found = []
        for number, span in enumerate(parts):
            is_case = span.style == "quoted" and span.text in self._case_ids
            is_tool = number > 0 and span.text in self._cases.tools
            if is_case and not is_tool and parts[0].text not in self._cases.left_out:
                found.append((span, address(case=span.text, of=model)))
            else:
                found.append((span, ""))
        return found

    def _add(self, section: Section, heading: Text) -> None:
        part = Part(section, self._new_id(section.title), terms.terms_in(section, heading))
        if not section.listings and not part.heat_maps:
            return
        siblings = self.parts
        if len(self.models) > 1 and section.subject in self.models:
            siblings = self.parts_by_model.setdefault(section.subject, [])
        for earlier in siblings:
            if not earlier.is_folded:
                for term in earlier.terms:
                    part.terms.pop(term, None)
        siblings.append(part)

    def _new_id(self, title: str) -> str:
        name = "-".join(re.findall("[a-z]+", title.lower())) or "summary"
        self._ids[name] += 1
        if self._ids[name] == 1:
            return name
        return f"{name}-{self._ids[name]}"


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
    template = environment().get_template("page.html")
    return template.render(view=view, page=page, data=_script_data(view, page))


def render_fragment(view: View) -> str:
    """The view's text and tables, with no script and no page around them, for a notebook."""
    return environment().get_template("fragment.html").render(view=view, page=Page(view))


def _script_data(view: View, page: Page) -> Any:
    """What the page's script needs to list, filter and open the cases."""
    cells = []
    for part in page.all_parts:
        for heat_map in part.heat_maps:
            for (expected, got), cases in heat_map.cases.items():
                cells.append((part.section.subject, expected, got, cases))
    data = {
        "rows": view.cases.rows if view.cases else [],
        "cells": cells,
        "models": list(page.models.items()),
        "meanings": terms.OUTCOMES | terms.STATUSES,
    }
    return map_texts(json.loads(json.dumps(data)), _shown)  # as JSON, its tuples are lists


def environment() -> Environment:
    jinja = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    jinja.filters.update(spans=spans, plain=_plain, shown=_shown, axis=_axis, shade=_shade)
    jinja.globals.update(address=address, most_entries=_MOST_ENTRIES)
    jinja.filters["svg"] = _svg
    jinja.filters["kind"] = lambda block: type(block).__name__
    return jinja


def _svg(chart: Chart) -> str:
    from misroute.views.charts import as_svg  # which few pages need

    return as_svg(chart)


def _shown(text: str) -> str:
    return printable(text, multiline=True)


def _plain(text: Text) -> str:
    return _shown("".join(span.text for span in spans(text)))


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


def address(**state: str) -> str:
    """A link to a state of the page, as templates/address.js reads it."""
    pairs = []
    for key, value in state.items():
        if value:
            pairs.append((key, printable(value, multiline=True)))
    return f"#{urlencode(pairs)}"
