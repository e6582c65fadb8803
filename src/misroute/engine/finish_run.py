"""What a run leaves behind: its report and, if asked, a new baseline and fewer cassettes."""

import os
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from misroute.cassettes import pruning
from misroute.cassettes.cassette import Cassette, retest_key, start_key
from misroute.cassettes.folder import CassetteFolder
from misroute.cassettes.index import Question
from misroute.cassettes.recordings import Slot
from misroute.cassettes.store import Mode
from misroute.core.errors import InputError, shown_path
from misroute.core.jsontext import compact
from misroute.core.results import Key, Report, Result
from misroute.core.text import count
from misroute.core.trials import Trial
from misroute.engine.baseline import Baseline, Declared, is_acceptable
from misroute.engine.losses import Gap, refuse_changes
from misroute.engine.offering import first_request
from misroute.engine.options import Options
from misroute.engine.summary import case_names
from misroute.files.disk import ignore_latest, locked
from misroute.files.overwriting import refuse_input, refuse_named_file
from misroute.reports.files import NewerFormatError, write_report
from misroute.suites.finding import find_suites
from misroute.suites.suite import Suite

_MOST_UNUSED = 3  # cassettes that are named


@dataclass
class Ending:
    """Each step adds to `lines` what to tell the user, or raises InputError."""

    options: Options
    report: Report
    declared: Declared
    disturbance: str | None  # why what is declared, or what ran, can't be relied on
    suites: Collection[Suite]  # those that were loaded
    baseline: Baseline  # as it was when the run began
    unread: list[Gap]  # files whose cassettes and results only seem to be unused
    gaps: list[Gap]  # each fails like a case
    lines: list[str] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)  # any of them makes the run red

    @property
    def path(self) -> Path:
        return self.options.report or self.options.project.latest

    @property
    def label(self) -> str:
        """What the report is called where it is shown."""
        return shown_path(self.path)

    def carry_out(self) -> None:
        """Takes the steps that the options ask for. One that fails doesn't stop the others."""
        options = self.options
        steps: list[Callable[[], object]] = [self.write_report]
        if options.accept:
            steps.append(self.accept)
        if options.prune:
            steps.append(self.prune)
        elif self.report.complete and not self.unread:
            steps.append(self.mention_unused_cassettes)
        for step in steps:
            try:
                step()
            except InputError as error:
                self.problems.append(error)
                self.lines += [f"{error.problem}.", f"  {error.remedy}"]

    def write_report(self) -> None:
        if not self.report.all_results and self.options.report is None:
            return  # the latest run stays the last one that had a case
        if self.options.report:
            inputs = [self.options.project.root / name for name in self.report.inputs]
            if self.options.against:
                inputs.append(Path(self.options.against))
            refuse_input("--misroute-report", self.path, inputs)
            if os.path.isfile(self.path):
                suites = find_suites(self.options.project.root, everywhere=True)
                refuse_named_file("--misroute-report", self.path, suites)
        try:
            if self.options.report is None:
                ignore_latest(self.options.project)
            write_report(self.path, self.report)
        except OSError as error:
            raise _unwritable(self.path, error) from None

    def accept(self) -> bool:
        """Writes the results into the baseline as it is now, and returns whether it wrote any.

        Another run may have changed it. The cases that such a run added are kept.
        """
        project = self.options.project
        self._require_calm("accept")
        if self.options.mode is Mode.LIVE:
            problem = "a live run can't be accepted, as no cassette would back the baseline"
            raise InputError(problem, "Use the mode `rerecord`.")
        accepted = [result for result in self.report.results if is_acceptable(result)]
        # Even a baseline without results is written then, so that a diff has a base.
        only_drafts_ran = self.report.drafts and not self.report.results
        try:
            with locked(project, "baseline"):
                baseline = self.baseline
                declared = self.declared
                if not baseline.is_current(project.baseline):
                    baseline = self._current_baseline()
                    baseline.follow_renames(declared.trials, declared)
                    added_since = baseline.results.keys() - self.baseline.results.keys()
                    declared = replace(declared, keys=declared.keys | added_since)
                changes = bool(accepted or baseline.removed(declared) or only_drafts_ran)
                if changes:
                    next_baseline = baseline.accept(self.report, declared)
                    write_report(project.baseline, next_baseline, as_baseline=True)
        except OSError as error:
            raise _unwritable(project.baseline, error) from None
        if changes:
            failing = [result.key for result in accepted if not result.is_protected]
            failures = count(len(failing), "known failure")
            taken = count(len(accepted), "result")
            path = shown_path(project.baseline)
            self.lines.append(f"Accepted {taken} into {path}, with {failures}.")
            if failing:
                self.lines.append(f"Known failures: {case_names(failing)}")
        if self.report.drafts:
            self.lines.append("Drafts stay out of the baseline until they are confirmed.")
        waiting = [result.key for result in self.report.results if result.retest_stop]
        if refused := len(self.report.results) - len(accepted) - len(waiting):
            results = count(refused, "result")
            self.lines.append(
                f"Not accepted, as critical and failing, or with no answer: {results}."
            )
        if waiting:
            command = self.options.command("--misroute=record", "--misroute-accept")
            self.lines.append(f"Not accepted, as their retests are not done: {case_names(waiting)}")
            self.lines.append(f"  Run: {command}")
        return changes

    def prune(self) -> None:
        self._require_calm("prune")
        folder = self.options.project.cassettes
        unused, needed = self._unused_cassettes()
        try:
            files = pruning.prune(folder, unused)
        except OSError as error:
            raise _unwritable(Path(error.filename or folder), error) from None
        self.lines.append(f"Pruned {count(len(unused), 'cassette')}.")
        if files > len(unused):
            self.lines.append(
                f"  Deleted {count(files, 'file')} in all, with the copies of tools and the other "
                "files that no cassette needs."
            )
        if needed:
            self.lines.append(
                f"Kept {count(len(needed), 'cassette')} with answers that a renamed case has yet "
                "to copy. Record that case, with its variants, and prune again."
            )

    def mention_unused_cassettes(self) -> None:
        unused, _ = self._unused_cassettes()
        if unused:
            command = self.options.command("--misroute-prune")
            self.lines.append(f"{count(len(unused), 'unused cassette')}. To delete: {command}")
            for path in unused[:_MOST_UNUSED]:
                self.lines.append(f"  {shown_path(path)}")
            if len(unused) > _MOST_UNUSED:
                self.lines.append(f"  and {len(unused) - _MOST_UNUSED:,} more")

    def _unused_cassettes(self) -> tuple[list[Path], set[Path]]:
        """The cassettes of no declared trial: those that can go, and those that are needed."""
        folder = self.options.project.cassettes
        used = [*self.declared.keys, *self._other_cassettes()]
        unused = pruning.find_unused(folder, used, self.declared.other_suites)
        if not unused:
            return [], set()
        recorded: set[Key] = set()
        if self.options.mode is not Mode.LIVE:
            recorded = {each.key for each in self.report.all_results if each.passed is not None}
        others = [trial for trial in self.declared.trials if trial.key not in recorded]
        needed = _still_needed(unused, others, CassetteFolder(folder))
        return [path for path in unused if path not in needed], needed

    def _other_cassettes(self) -> list[Key]:
        """The keys of applications' starts, and of the retests that a verdict rests on, or may."""
        settled = {result.key for result in self.report.all_results if _needs_no_retest(result)}
        keys = []
        for suite in self.suites:
            if suite.app:
                keys.append(start_key(suite.name))
            for trial in suite.trials:
                is_retested = trial.case.sampling.retest and trial.key.variant is None
                if is_retested and trial.key not in settled:
                    keys.append(retest_key(trial.key))
        return keys

    def _require_calm(self, flag: str) -> None:
        if self.options.quick:
            problem = f"a quick run skips most cases, so it can't {flag} anything"
            raise InputError(problem, "Run it again without `quick`.")
        if self.disturbance:
            problem = f"--misroute-{flag} was refused after {self.disturbance}"
            raise InputError(problem, "Give the flag again in a run that ends without one.")
        refuse_changes(self.unread, f"--misroute-{flag}")

    def _current_baseline(self) -> Baseline:
        """A damaged baseline counts as empty, if this run has a score for every case."""
        path = self.options.project.baseline
        try:
            return Baseline.load(path)
        except NewerFormatError:
            raise
        except InputError:
            is_scored = all(result.passed is not None for result in self.report.results)
            if self.report.complete and is_scored:
                return Baseline()
        remedy = "Only a run in which every case has an answer can rewrite it."
        raise InputError(f"{shown_path(path)} is still damaged", remedy)


def _needs_no_retest(result: Result) -> bool:
    return result.passed is not None and not (result.retest or result.retest_problem)


def _unwritable(path: Path, error: OSError) -> InputError:
    problem = f"can't write {shown_path(path)}: {error.strerror}"
    return InputError(problem, "Mend that, and run it again.")


def _still_needed(
    unused: Collection[Path], trials: Iterable[Trial], folder: CassetteFolder
) -> set[Path]:
    """Returns the cassettes that answer the first request of a trial whose own cassette doesn't."""
    holders: dict[Question, list[Path]] = {}
    identities: dict[Path, str] = {}
    for path in unused:
        cassette = Cassette(str(path))
        identities[path] = "".join(each.identity for each in cassette.of_sample(0).values())
        if question := _first_recorded(cassette):
            holders.setdefault(question, []).append(path)
    needed: set[Path] = set()
    for trial in trials:
        if trial.needs_app or trial.setup.asks_nothing:  # what it will ask is not known yet
            if not folder.open(trial.key._replace(variant=None)).recordings:
                prompt = compact(trial.case.prompt)[1:-1]
                needed.update(path for path in unused if prompt in identities[path])
            continue
        if trial.problem or (request := first_request(trial)) is None:
            continue
        question = Question.of(request, 0)
        if question not in holders:
            continue
        # A variant that changes nothing for a case can copy the case's own answers.
        keys = (trial.key, trial.key._replace(variant=None))
        if all(_first_recorded(folder.open(key)) != question for key in keys):
            needed.update(holders[question])
    return needed


def _first_recorded(cassette: Cassette) -> Question | None:
    recording = cassette.recordings.get(Slot(0, 0))
    if recording is None:
        return None
    return Question.of(recording, 0)
