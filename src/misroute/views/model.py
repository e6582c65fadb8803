"""The view model: what a page says, in no format yet."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Style = Literal["plain", "quoted", "removed", "added", "good", "bad", "unsure"]


class Span(NamedTuple):
    """What a user or a model wrote is `quoted`, `removed` or `added`. The other styles are ours."""

    text: str
    style: Style = "quoted"


class Command(Span):
    """A span to be copied, so a terminal never wraps its line."""


class Wording(Span):
    """Part of an old or a new text that stands whole on its own line."""


Text = str | Span | list[str | Span]  # a bare string is in our own words


class Link(list[str | Span]):
    """A sentence that a page links to the cases of a heat map's cell."""

    cell: dict[str, str]  # its `model`, `expected` and `got`


def spans(text: Text) -> list[Span]:
    """The parts of a text that are not empty, each with its style."""
    if not isinstance(text, list):
        text = [text]
    found = []
    for part in text:
        if isinstance(part, str):
            part = Span(part, "plain")
        if part.text:
            found.append(part)
    return found


@dataclass
class Lines:
    items: Sequence[Text]
    bullets: bool = False


@dataclass
class Table:
    headers: Sequence[Text]
    items: Sequence[Sequence[Text]]
    words: int = 1  # so many columns hold words, and the rest hold figures

    @property
    def alignments(self) -> list[str]:
        """Each column's side: words stand on the left, and figures on the right."""
        return ["left"] * self.words + ["right"] * (len(self.headers) - self.words)


Row = tuple[str, Text]  # of an entry: a label, which may be empty, and its text


@dataclass
class Entry:
    title: Text
    rows: list[Row]


@dataclass
class Entries:
    items: Sequence[Entry]


@dataclass
class Code:
    """Lines to be copied, so they are never wrapped or cut."""

    items: Sequence[str]
    language: str = ""


class Estimate(NamedTuple):
    label: str
    value: float
    low: float
    high: float
    style: Style = "plain"


@dataclass
class Plot:
    """Estimates with their intervals. Only HTML draws them, so a table has the same figures."""

    caption: str
    items: Sequence[Estimate]
    deltas: bool  # around zero, or else from 0 to 100%


@dataclass
class HeatMap:
    """Cases by what was expected (rows) and what was called (columns). Only HTML draws it."""

    caption: str
    rows: list[str]
    columns: list[str]
    cases: dict[tuple[str, str], list[str]]  # their ids


@dataclass
class Chart:
    """A line through labelled values. Only HTML draws it, so a table has the same figures."""

    caption: str
    items: Sequence[tuple[str, float]]
    is_percent: bool = False


Listing = Lines | Table | Entries | Code
Block = Listing | Plot | HeatMap | Chart


@dataclass
class Section:
    title: str
    blocks: list[Block]
    subject: str | None = None  # the suite and model that it is about
    essential: bool = False  # is never folded away
    folded: bool = False  # is detail: a page starts with it closed, and a terminal may leave it out
    pick: str | None = None  # a page shows it only while this model is picked, or with "" none

    @property
    def listings(self) -> list[Listing]:
        """The blocks that text and Markdown can show, and that are not empty."""
        listings = []
        for block in self.blocks:
            if isinstance(block, Listing) and block.items:
                listings.append(block)
        return listings


class Labelled(NamedTuple):
    label: str
    text: str


class Transcript(NamedTuple):
    """One sample's conversation, whole."""

    side: str  # `before` or `now`, in a diff
    outcome: str
    share: str  # how many of the samples had that outcome
    lines: list[Labelled]


class CaseRow(NamedTuple):
    """A case for one model. templates/cases.js reads the fields in this order."""

    case: str
    model: str
    status: str
    outcome: str
    tags: list[str]
    marks: list[str]  # such as `critical` and `lost`
    cells: list[str]  # in brief: the prompt, what was expected, and each side's answer
    facts: list[Labelled]
    transcripts: list[Transcript]


@dataclass
class CaseTable:
    """Every case, for the HTML page to filter, search and open."""

    status_header: str
    answer_headers: list[str]
    rows: list[CaseRow]
    models: dict[str, str]  # the name of the model behind each label, if it is known
    tools: set[str] = field(default_factory=set)  # whose names may be the ids of cases too
    left_out: set[str] = field(default_factory=set)  # the labels of models that have no rows


@dataclass
class View:
    """What one command says. Every renderer passes over a section that is empty."""

    command: str
    title: Text
    sections: list[Section] = field(default_factory=list)
    cases: CaseTable | None = None
    titles: dict[str, Text] = field(default_factory=dict)  # by the model that a page's reader picks


def left_out(number: int) -> str:
    return f"… and {number:,} more"
