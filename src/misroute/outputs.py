"""What the functions of the Python API return, and the command prints."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from misroute.core.errors import InputError
from misroute.core.jsontext import JsonObject
from misroute.core.results import Key, Report, Result
from misroute.core.text import count
from misroute.views.model import Entries, Entry, Section, Span, View

if TYPE_CHECKING:
    import pandas as pd

    from misroute.diffing.comparison import Difference
    from misroute.engine.finish_run import Ending
    from misroute.engine.rulings import Ruling
    from misroute.experiments.blame import Blamed
    from misroute.experiments.generate import Drafted
    from misroute.experiments.mutate import Mutated
    from misroute.experiments.tune import Tuned
    from misroute.linting.linter import Linter


class Output(ABC):
    """Gives the command's JSON from `to_dict`, its text from `str`, and HTML in a notebook."""

    @abstractmethod
    def _document(self) -> JsonObject: ...

    @abstractmethod
    def _view(self) -> View: ...

    def _page(self) -> View:
        """The view for an HTML page, which has room for more."""
        return self._view()

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--format json`, as plain data."""
        data: dict[str, Any] = json.loads(json.dumps(self._document()))
        return data

    def render(self, format: str = "terminal", *, colour: bool = False) -> str:
        """What the command prints with `--format terminal`, `markdown`, `json` or `html`."""
        from misroute.views.formats import render

        view = self._page if format == "html" else self._view
        return render(format, self._document, view, colour=colour)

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
        self._ending = ending
        self.results: list[Result] = ending.report.results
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
            problem = "nothing was accepted, as every result is unscored, or critical and failing"
            raise InputError(problem, "Print the run to see why. To record, use the mode `record`.")

    @property
    def _failures(self) -> list[str]:
        from misroute.engine.rulings import Status

        return [ruling.text for ruling in self.rulings if ruling.status is Status.FAILED]

    def _document(self) -> JsonObject:
        from misroute.reports.summary import report_document, summarise

        return report_document(self._ending.label, self.report.complete, summarise(self.report))

    def _view(self) -> View:
        from misroute.reports.summary import summarise
        from misroute.views.report import report_view

        view = report_view(self._ending.label, self.report, summarise(self.report))
        verdict = Span("Green", "good") if self.ok else Span("Red", "bad")
        view.title = [
            verdict,
            f": {len(self._failures):,} of {count(len(self.results), 'case')} failed",
        ]
        if self.problems:
            view.title.append(f", and the run has {count(len(self.problems), 'problem')}")
        view.sections[1:1] = [
            _texts("Failures", self._failures + self.problems),
            _texts("Warnings", self.warnings),
        ]
        return view

    def _page(self) -> View:
        from misroute.views.cases import report_cases

        return replace(self._view(), cases=report_cases(self.report))


class Diff(Output):
    """What `misroute.diff` found."""

    def __init__(self, difference: "Difference", everything: bool = False) -> None:
        self._everything = everything
        self._difference = difference
        self.warnings: list[str] = difference.warnings  # that files changed since the latest run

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

    def _document(self) -> JsonObject:
        from misroute.diffing.documents import diff_document

        return diff_document(self._difference)

    def _view(self) -> View:
        from misroute.views.diff import diff_view

        return diff_view(self._difference, everything=self._everything)

    def _page(self) -> View:
        from misroute.views.diff import diff_page

        return diff_page(self._difference, everything=self._everything)


class Blame(Output):
    """What `misroute.blame` found."""

    def __init__(self, blamed: "Blamed") -> None:
        self._blamed = blamed
        self.errors: list[str] = blamed.errors  # why the model could not be asked

    @cached_property
    def cases(self) -> list[dict[str, Any]]:
        """Each broken case with its cause, as in the command's JSON."""
        return list(self.to_dict()["cases"])

    def _document(self) -> JsonObject:
        from misroute.experiments.blame import blame_document

        return blame_document(self._blamed)

    def _view(self) -> View:
        from misroute.experiments.blame import blame_view

        return blame_view(self._blamed)


class Drafts(Output):
    """What `misroute.generate` kept and dropped."""

    def __init__(self, drafted: "Drafted") -> None:
        self._drafted = drafted
        self.output: Path = drafted.output  # the case file
        self.errors: list[str] = drafted.errors  # why the writer could not be asked

    @cached_property
    def kept(self) -> list[dict[str, Any]]:
        """Each case that was appended, as in the command's JSON."""
        return list(self.to_dict()["kept"])

    @cached_property
    def dropped(self) -> list[dict[str, Any]]:
        """Each draft that was dropped, with `why`."""
        return list(self.to_dict()["dropped"])

    def _document(self) -> JsonObject:
        from misroute.experiments.generate import generate_document

        return generate_document(self._drafted)

    def _view(self) -> View:
        from misroute.experiments.generate import generate_view

        return generate_view(self._drafted)


class Mutation(Output):
    """What `misroute.mutate` found."""

    def __init__(self, mutated: "Mutated") -> None:
        self._mutated = mutated
        self.score: float = mutated.score  # the share of the tools that are protected
        self.errors: list[str] = mutated.errors  # why the model could not be asked

    @cached_property
    def tools(self) -> list[dict[str, Any]]:
        """Each tool with its mutants, as in the command's JSON."""
        return list(self.to_dict()["tools"])

    def _document(self) -> JsonObject:
        from misroute.experiments.mutate import mutate_document

        return mutate_document(self._mutated)

    def _view(self) -> View:
        from misroute.experiments.mutate import mutate_view

        return mutate_view(self._mutated)


class Tuning(Output):
    """What `misroute.tune` found."""

    def __init__(self, tuned: "Tuned") -> None:
        self._tuned = tuned
        self.verdict: str = tuned.held_out.verdict.value  # as of a diff, on the held-out cases
        self.applied: list[Path] = tuned.applied  # the files that were written
        self.errors: list[str] = tuned.errors  # why a model could not be asked

    @cached_property
    def edits(self) -> list[dict[str, Any]]:
        """Each new description, as in the command's JSON."""
        return list(self.to_dict()["edits"])

    def _document(self) -> JsonObject:
        from misroute.experiments.tune import tune_document

        return tune_document(self._tuned)

    def _view(self) -> View:
        from misroute.experiments.tune import tune_view

        return tune_view(self._tuned)


class Lint(Output):
    """What `misroute.lint` found."""

    def __init__(self, linter: "Linter", everything: bool, fail_on: str) -> None:
        self._fail_on = fail_on
        self._linter = linter
        self._everything = everything

    @property
    def ok(self) -> bool:
        """False if a finding is as severe as `fail_on`, which is when the command exits with 1."""
        if self._fail_on == "warning":
            return not self._linter.findings
        return not self._linter.errors

    @cached_property
    def findings(self) -> list[dict[str, Any]]:
        """Each finding, as in the command's JSON."""
        return list(self.to_dict()["findings"])

    def _document(self) -> JsonObject:
        from misroute.linting.view import lint_document

        return lint_document(self._linter)

    def _view(self) -> View:
        from misroute.linting.view import lint_view

        return lint_view(self._linter, everything=self._everything)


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
