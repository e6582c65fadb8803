"""How a view is laid out as a page: its parts, their addresses, and what links to what."""

import re
from collections import Counter
from dataclasses import dataclass
from urllib.parse import urlencode

from misroute.core.text import printable
from misroute.views.model import (
    CaseTable,
    HeatMap,
    Plot,
    Section,
    Span,
    Table,
    Text,
    View,
    spans,
)
from misroute.views.terms import terms_in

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
                model, _, _ = estimate.label.rpartition(" ")
                models.append(self.model_in(Span(model)))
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
        part = Part(section, self._new_id(section.title), terms_in(section, heading))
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


def address(**state: str) -> str:
    """A link to a state of the page, as templates/address.js reads it."""
    pairs = []
    for key, value in state.items():
        if value:
            pairs.append((key, printable(value, multiline=True)))
    return f"#{urlencode(pairs)}"
