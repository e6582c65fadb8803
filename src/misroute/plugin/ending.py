"""What a run leaves behind: its report and, if asked, a new baseline and fewer cassettes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from misroute.cassettes.store import Store
from misroute.core.errors import shown_path
from misroute.core.results import Report
from misroute.core.text import count
from misroute.engine.baseline import Baseline, Declared, is_acceptable
from misroute.files.disk import write_text
from misroute.plugin.options import Options
from misroute.reports.files import format_report


@dataclass
class Ending:
    options: Options
    report: Report
    declared: Declared
    baseline: Baseline
    baseline_is_damaged: bool
    disturbance: str | None  # why what is declared, or what ran, can't be relied on
    failed: bool = False

    def carry_out(self) -> Iterator[str]:
        """Yields what to tell the user."""
        yield from self._write(self.options.report, self.report)
        if self.disturbance:
            for flag, asked in (("accept", self.options.accept), ("prune", self.options.prune)):
                if asked:
                    yield self._fail(f"--misroute-{flag} was refused after {self.disturbance}.")
            return
        if self.options.accept:
            yield from self._accept()
        if self.options.prune or self.report.complete:
            yield from self._unused_cassettes()

    def _accept(self) -> Iterator[str]:
        path, results = self.options.project.baseline, self.report.results
        if self.baseline_is_damaged and not (
            self.report.complete and all(result.passed is not None for result in results)
        ):
            need = "only a run in which every case is scored can rewrite it"
            yield self._fail(f"{shown_path(path)} is still damaged: {need}.")
            return
        accepted = [result for result in results if is_acceptable(result)]
        if accepted or self.baseline.removed(self.declared):
            if problems := list(
                self._write(path, self.baseline.accept(self.report, self.declared))
            ):
                yield from problems
                return
            failures = count(sum(not result.passed for result in accepted), "known failure")
            taken = count(len(accepted), "result")
            yield f"Accepted {taken} into {shown_path(path)}, with {failures}."
        if refused := len(results) - len(accepted):
            yield f"Not accepted, as unscored or critical and failing: {count(refused, 'result')}."

    def _unused_cassettes(self) -> Iterator[str]:
        store = Store(self.options.project.cassettes)
        try:
            unused = store.unused(self.declared.keys, self.declared.other_suites)
            if self.options.prune:
                store.prune(unused)
                yield f"Pruned {count(len(unused), 'cassette')}."
            elif unused:
                command = self.options.command("--misroute-prune")
                yield f"{count(len(unused), 'unused cassette')}. To delete: {command}"
        except OSError as error:
            yield self._fail(f"can't look through {shown_path(store.folder)}: {error.strerror}")

    def _write(self, path: Path, report: Report) -> Iterator[str]:
        try:
            write_text(path, format_report(report))
        except OSError as error:
            yield self._fail(f"can't write {shown_path(path)}: {error.strerror}")

    def _fail(self, message: str) -> str:
        self.failed = True
        return message
