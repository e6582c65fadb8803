"""What the functions of the Python API return, and the command prints.

A list of dicts among their attributes is that of the command's JSON.
"""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from misroute.core.errors import InputError, suggest
from misroute.core.jsontext import JsonObject
from misroute.core.results import Key, Report, Result
from misroute.core.secrets import scrub
from misroute.core.text import count
from misroute.views.model import Entries, Entry, Section, Span, View

if TYPE_CHECKING:
    import pandas as pd

    from misroute.diffing.comparison import Difference
    from misroute.engine.finish_run import Ending
    from misroute.engine.rulings import Ruling


@dataclass(repr=False, eq=False)
class Output:
    """Gives the command's JSON from `to_dict`, its text from `str`, and HTML in a notebook.

    It builds only what a format needs, and imports only that format's renderer.
    """

    _document: Callable[[], JsonObject]
    _view: Callable[[], View]
    # The view for an HTML page, if that has more.
    _page: Callable[[], View] | None = field(default=None, kw_only=True)

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--format json`, as plain data."""
        return plain(self._document())

    def render(self, format: str = "terminal", *, colour: bool = False) -> str:
        """What the command prints with `--format terminal`, `markdown`, `json` or `html`."""
        if format == "json":
            return scrub(json.dumps(self._document(), indent=2, ensure_ascii=False))
        if format == "html":
            from misroute.views import html

            return html.render((self._page or self._view)())
        if format == "markdown":
            from misroute.views import markdown

            return markdown.render(self._view())
        if format == "terminal":
            from misroute.views import terminal

            return terminal.render(self._view(), colour=colour)
        hint = suggest(format, ["terminal", "markdown", "json", "html"])
        raise InputError(f"there is no format `{format}`", hint)

    def __str__(self) -> str:
        return self.render()

    def __repr__(self) -> str:
        return f"<misroute.{type(self).__name__}: {self.render().splitlines()[0]}>"

    def _repr_html_(self) -> str:
        from misroute.views import html

        return html.render_fragment(self._view())


class Run(Output):
    """The results of `misroute.evaluate`, and the ruling on each."""

    def __init__(self, ending: "Ending", rulings: "dict[Key, Ruling]", warnings: list[str]) -> None:
        super().__init__(self._run_document, self._run_view, _page=self._run_page)
        self._ending = ending
        self.results: list[Result] = ending.report.all_results
        self.rulings: list[Ruling] = [rulings[result.key] for result in self.results]
        self.warnings = warnings
        self.problems: list[str] = [str(problem) for problem in ending.problems]
        self.problems += [str(gap.error) for gap in ending.gaps]

    @property
    def ok(self) -> bool:
        """False where pytest would be red."""
        return not self.problems and not self._failures

    @property
    def report(self) -> Report:
        return self._ending.report

    def frame(self) -> "pd.DataFrame":
        """A table with one row for each result."""
        from misroute.reports import dataframes

        frame = dataframes.results(self.results)
        frame["status"] = [ruling.status.value for ruling in self.rulings]
        return frame

    def accept(self) -> None:
        """Writes the results into the baseline, as `--misroute-accept` does."""
        if not self._ending.accept():
            problem = "nothing was accepted: each case has no answer, or is critical and fails"
            raise InputError(problem, "Print the run to see why. To record, use the mode `record`.")

    @property
    def _failures(self) -> list[str]:
        from misroute.engine.rulings import Status

        return [ruling.text for ruling in self.rulings if ruling.status is Status.FAILED]

    def _run_document(self) -> JsonObject:
        from misroute.reports.summary import report_document, summarise

        return report_document(self._ending.label, self.report, summarise(self.report))

    def _run_view(self) -> View:
        from misroute.reports.summary import summarise
        from misroute.views.report import report_view

        view = report_view(self._ending.label, self.report, summarise(self.report))
        verdict = Span("Green", "good") if self.ok else Span("Red", "bad")
        view.title = [
            verdict,
            f": {len(self._failures):,} of {count(len(self.report.results), 'case')} failed",
        ]
        if self.problems:
            view.title.append(f", and the run has {count(len(self.problems), 'problem')}")
        view.sections[1:1] = [
            _texts("Failures", self._failures + self.problems),
            _texts("Warnings", self.warnings),
        ]
        return view

    def _run_page(self) -> View:
        from misroute.views.cases import report_cases

        return replace(self._view(), cases=report_cases(self.report))


@dataclass(repr=False, eq=False)
class Diff(Output):
    """What `misroute.diff` found."""

    _difference: "Difference"
    warnings: list[str]  # that files changed since the latest run

    @property
    def status(self) -> str:
        """`worse`, `no_worse`, `better` or `incomplete`, as the headline says."""
        from misroute.diffing.fail_on import find_status

        return find_status(self._difference).value

    @property
    def verdict(self) -> str | None:
        """`regression`, `improvement`, `inconclusive` or `unchanged`; None if no case pairs."""
        verdict = self._difference.verdict
        if verdict is None:
            return None
        return verdict.value

    @property
    def lost(self) -> list[JsonObject]:
        """The passing cases now broken, removed or weakened, each with its column and `why`."""
        found = []
        for column, losses in self._difference.losses.items():
            for loss in losses:
                found.append(column._asdict() | loss._asdict())
        return found

    def failures(self, *fail_on: str) -> dict[str, str]:
        """What `--fail-on` finds, in words, for each of these values that finds something.

        Raises MisrouteError where the command would exit with 2, as for an incomplete head.
        """
        from misroute.diffing.fail_on import find_failures

        return find_failures(fail_on, self._difference)


@dataclass(repr=False, eq=False)
class Blame(Output):
    """What `misroute.blame` found."""

    cases: list[dict[str, Any]]  # each broken case with its cause
    errors: list[str]  # why the model could not be asked


@dataclass(repr=False, eq=False)
class Drafts(Output):
    """What `misroute.generate` kept and dropped."""

    kept: list[dict[str, Any]]
    dropped: list[dict[str, Any]]  # each with `why`
    output: Path  # the case file
    errors: list[str]  # why the writer could not be asked


@dataclass(repr=False, eq=False)
class Mutation(Output):
    """What `misroute.mutate` found."""

    tools: list[dict[str, Any]]  # each with its mutants
    score: float  # the share of the tools that are protected
    errors: list[str]  # why the model could not be asked


@dataclass(repr=False, eq=False)
class Tuning(Output):
    """What `misroute.tune` found."""

    edits: list[dict[str, Any]]  # each new description
    verdict: str  # as of a diff, on the held-out cases
    applied: list[Path]  # the files that were written
    errors: list[str]  # why a model could not be asked


@dataclass(repr=False, eq=False)
class Lint(Output):
    """What `misroute.lint` found."""

    findings: list[dict[str, Any]]
    ok: bool  # false if a finding is as severe as `fail_on`, as when the command exits with 1


def plain(document: JsonObject) -> dict[str, Any]:
    """Returns a copy of a document with nothing in it but JSON's own types."""
    data: dict[str, Any] = json.loads(json.dumps(document))
    return data


def _texts(title: str, texts: Iterable[str]) -> Section:
    """A section that shows each different text once, line by line."""
    entries = []
    for text in dict.fromkeys(texts):
        first, _, rest = text.partition("\n")
        entry = Entry(Span(first), [])
        for line in rest.splitlines():
            entry.rows.append(("", Span(line.strip())))
        entries.append(entry)
    return Section(title, [Entries(entries)], essential=True)
