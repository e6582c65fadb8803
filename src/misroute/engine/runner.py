"""A run from its first suite to its summary. pytest and `misroute.evaluate` both drive it."""

import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from misroute.cassettes.store import AnswerStore, Mode
from misroute.client.budget import Budget
from misroute.core.errors import InputError
from misroute.core.results import Key, Report, Result
from misroute.core.text import count, printable
from misroute.core.trials import Trial
from misroute.diffing.sides import load_side
from misroute.engine import summary
from misroute.engine.baseline import Baseline, Declared, find_declared, refuse_namesakes
from misroute.engine.cost.foresight import announce
from misroute.engine.cost.schedule import Schedule
from misroute.engine.finish_run import Ending
from misroute.engine.losses import (
    Gap,
    find_misnamed,
    find_unread_cases,
    refuse_changes,
    removed_cases,
)
from misroute.engine.models import Models
from misroute.engine.options import Options
from misroute.engine.player import Player, StoppedError
from misroute.engine.retesting import Retester
from misroute.engine.rulings import Ruling, Status, rule
from misroute.files.garbage import garbage_collector_paused
from misroute.files.inputs import from_root, note_input, noting_inputs
from misroute.files.project import suite_name
from misroute.reports.files import NewerFormatError
from misroute.suites.finding import find_suites
from misroute.suites.loading import read_suite
from misroute.suites.suite import Suite

if TYPE_CHECKING:
    from misroute.engine.app_trials import AppTrials


class Runner:
    """Call `load` for each suite, `begin`, `ruling` and `include` for each trial, then `end`."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.suites: dict[str, Suite] = {}
        self.futures: dict[Key, Future[None]] = {}  # of the trials that are played in threads
        self.lines: list[str] = []  # the summary
        self.had_collection_error = False
        self.passed_over: list[Path] = []  # files that were seen, and not taken for suites
        self.say: Callable[[str], None] = _say  # shows a line at once, as a batch takes long
        self._inputs: dict[Path, str] = {}
        self._models = Models(Budget(max_cost=options.max_cost))
        self._store = AnswerStore(options.project, options.mode, self._models.ask)
        concurrency = options.concurrency
        if options.mode is Mode.REPLAY:
            concurrency = 1
        self._player = Player(self._store, concurrency)
        self._app_trials: list[AppTrials] = []
        self._retester: Retester | None = None
        self._baseline = Baseline()
        self._declared: Declared | None = None
        self._unread: list[Gap] = []
        self._begun: dict[Key, Trial] = {}  # with what their application sends, if they have one
        self._results: dict[Key, Result] = {}
        self._included: dict[Key, Result] = {}  # the results that go into the report
        self.schedule = Schedule(options, self._player, self._baseline, [])

    def run(self, paths: Iterable[Path]) -> tuple[Ending, dict[Key, Ruling]]:
        """Takes every step in turn, for a caller that has nothing to do in between."""
        trials = []
        for path in paths:
            trials += self.load(path)
        rulings = {}
        try:
            self.begin(trials)
            self.play_in_threads()
            for trial in trials:
                rulings[trial.key] = self.play_and_rule(trial)
                self.include(trial)
        except BaseException:
            self.stop(wait=False)
            raise
        self.stop()
        return self.end(), rulings

    @garbage_collector_paused()
    def load(self, path: Path) -> list[Trial]:
        """Reads a suite, and returns the trials that the options select. Raises InputError."""
        name = suite_name(path)
        if name not in self.suites:
            secrets: set[str] = set()
            if self.options.mode is Mode.REPLAY:
                secrets = self._store.folder.secrets_of(name)
            with noting_inputs(self._inputs):
                self.suites[name] = read_suite(
                    path, self.options.project.root, recorded_secrets=secrets
                )
        refuse_namesakes([self.suites[name]], [path])
        return [trial for trial in self.suites[name].trials if self.options.selects(trial.key)]

    def begin(self, trials: Sequence[Trial]) -> None:
        """Makes ready for these trials. Raises InputError if the run can't be made."""
        options = self.options
        if not self.had_collection_error:
            options.check_names(list(self.suites.values()))
        self._begun = {trial.key: trial for trial in trials}
        if options.batch:
            from misroute.engine.cost.batches import refuse_unbatchable

            refuse_unbatchable(trials)
        if any(trial.setup.model.host for trial in trials):
            from misroute.engine.host_dialogue import start_hosts

            start_hosts(trials)
        if options.dry_run and options.quick:
            self._load_baseline(trials)
            Schedule(options, self._player, self._baseline, []).order(trials)
            trials = [trial for trial in trials if trial.key not in self._store.withheld]
        if options.dry_run:
            from misroute.engine.forecast import dry_run_lines

            self.lines += dry_run_lines(trials, self.suites, options)
            return
        if options.writes:
            refuse_namesakes(list(self.suites.values()), find_suites(options.project.root))
        if options.mode is not Mode.REPLAY:
            self._models.budget.require_prices(trial.setup for trial in trials)
        announce(trials, self._models.cache, self._store)
        self._load_baseline(trials)
        self.schedule = Schedule(options, self._player, self._baseline, list(self._begun))
        against = self._load_against()
        self._retester = Retester(
            options, self.suites, self._player, self._baseline, against, self._begun
        )
        for name, suite in self.suites.items():
            own = [trial for trial in trials if trial.needs_app and trial.key.suite == name]
            if own:
                from misroute.engine.app_trials import AppTrials

                with noting_inputs(self._inputs):
                    self._app_trials.append(AppTrials(self._player, suite, own))

    def play_in_threads(self, most_failures: int = 0, *, replays_too: bool = False) -> None:
        """Starts the trials. The asking stops once `most_failures` have failed, unless that is 0.

        A replay that needs no application is quicker without a thread. It is left to
        `play_and_rule`, unless `replays_too` is set.
        """
        self.schedule.most_failures = most_failures
        trials = self.schedule.order([each for each in self._begun.values() if not each.needs_app])
        self._record_in_batches(trials)
        for app_trials in self._app_trials:
            self.futures.update(app_trials.futures)
            app_trials.start(self._finish, self.schedule)
        if self.options.mode is Mode.REPLAY and not replays_too:
            return
        for trial in trials:
            self.futures[trial.key] = self._player.pool.submit(self._play, trial)

    def play_and_rule(self, trial: Trial) -> Ruling:
        """Plays the trial, or waits for the thread that does, and rules on its result."""
        key = trial.key
        if key in self.futures:
            self.futures[key].result()
        elif key not in self._results:
            self._play(self._begun[key])
        if key in self.schedule.left_out:
            return Ruling(Status.SKIPPED, "not among the likeliest to break (--misroute-quick)")
        return rule(self._begun[key], self._results.get(key), self._baseline, self.options)

    def include(self, trial: Trial) -> None:
        """Puts the trial's result into the report, if it has one. A second call adds nothing."""
        if trial.key in self._results:
            self._included[trial.key] = self._results[trial.key]

    def progress(self) -> str:
        done = f"{len(self._results):,} of {count(len(self._begun), 'case')} done"
        if self._retester and self._retester.under_way:
            done += f", {len(self._retester.under_way):,} being retested"
        return f"{done}; {self._models.status()}"

    @property
    def warnings(self) -> list[str]:
        warnings = []
        for suite in self.suites.values():
            warnings += suite.warnings
        for app_trials in self._app_trials:
            warnings += app_trials.warnings
        for app in self._player.apps.values():
            warnings += app.agents.warnings
        return [*warnings, *self._store.warnings.values()]

    def stop(self, *, wait: bool = True) -> None:
        """Sends nothing more. Waiting lets the answers that are on their way be saved."""
        self._models.stop()
        try:
            self._player.stop(patience=None if wait else 0)
        finally:
            self._models.close()

    @garbage_collector_paused()
    def end(self, *, interrupted: bool = False) -> Ending:
        """After `stop`: writes the report, accepts and prunes if asked, and fills in `lines`."""
        disturbance = self._disturbance(interrupted)
        if not disturbance:
            self._store.batched.discard_saved()
        declared = self._declared or Declared()
        played = [self._begun.get(trial.key, trial) for trial in declared.trials]
        declared = replace(declared, trials=played)
        is_complete = not disturbance and declared.is_covered_by(self._included)
        report = Report(is_complete, list(self._included.values()))
        about_captures = [] if disturbance else self._update_captures()
        report.inputs = from_root(self._inputs, self.options.project.root)
        if report.complete:
            report.variants = declared.variants
        for key in self._included:
            setup = self._begun[key].setup
            # A variant that patches only annotations has the suite's hash, and must not replace it.
            if key.variant is None or setup.hash not in report.configurations:
                report.configurations[setup.hash] = setup.configuration
        removed = []
        if not (disturbance or self._unread):
            removed = self._baseline.removed(declared)

        self.lines += summary.accuracy_lines(report.results)
        self.lines += summary.draft_lines(report, declared, self.options)
        self.lines += summary.coverage_lines(report, self._in_app)
        self.lines += summary.change_lines(report, self._baseline, declared, removed)
        self.lines += summary.new_tool_lines(report, self._baseline, declared)
        self.lines += summary.reuse_lines(self._store.reused, self.options.mode)
        if self._models.spending.requests:
            self.lines.append(f"Asked the model: {self._models.status()}.")
            self.lines += self._models.cache.notes
        if stopped := self._models.given_up:
            self.lines.append(f"Stopped asking {', '.join(stopped)} after the error above.")
        self.lines += about_captures
        gaps = [] if disturbance else self._gaps(report, declared)
        ending = Ending(
            self.options,
            report,
            declared,
            disturbance,
            self.suites.values(),
            self._baseline,
            self._unread,
            gaps,
        )
        ending.carry_out()
        self.lines += ending.lines
        advice = summary.advice_lines(report, self._baseline, self.options)
        if self._models.budget.is_spent:
            ending.problems.append(summary.over_budget(self._models.budget, self.options))
            self.lines += str(ending.problems[-1]).splitlines()
        else:
            self.lines += self.schedule.lines or advice
        return ending

    def _record_in_batches(self, trials: Sequence[Trial]) -> None:
        """Any recording collects the batches that an earlier one left. Raises InputError."""
        has_batches = self.options.batch or self._store.batched.may_have_any
        if not (self.options.mode.records and has_batches):
            return
        from misroute.engine.cost.batches import Batches

        try:
            Batches(self.options, self._player, self._models, self.say).record(trials)
        except InputError:
            self._declared = None  # so the run counts as ended by an error
            raise

    def _play(self, trial: Trial) -> None:
        self.schedule.wait_to_begin(trial.key)
        with suppress(StoppedError):
            self._finish(trial, self._player.play(trial))

    def _finish(self, trial: Trial, result: Result) -> None:
        """Retests a trial that was played, if that is due, and keeps its result."""
        assert self._retester is not None  # the run has begun
        if self.schedule.leaves_out(result):
            return
        with ExitStack() as stack, suppress(StoppedError):
            if self._counts_as_failure(trial, result):
                stack.enter_context(self.schedule.suspecting(trial.key))
            result = self._retester.retest(trial, result)
            self._begun[trial.key] = trial
            self._results[trial.key] = result
            if self._counts_as_failure(trial, result):
                self.schedule.note_failure(trial.key)

    def _counts_as_failure(self, trial: Trial, result: Result) -> bool:
        """Whether it is red, in a run that is to stop after some failures."""
        if not self.schedule.most_failures:
            return False
        return rule(trial, result, self._baseline, self.options).status is Status.FAILED

    def _gaps(self, report: Report, declared: Declared) -> list[Gap]:
        """A run that deselects every case, as for another test's sake, has none."""
        if self.suites and not self._begun:
            return []
        if self._unread or self.options.accept or not self.options.gate:
            return self._unread
        return list(removed_cases(report, self._baseline, declared, self.options))

    @garbage_collector_paused()
    def _load_baseline(self, selected: Sequence[Trial]) -> None:
        """A damaged baseline stops the run, unless the run is to rewrite all of it."""
        project = self.options.project
        damage = None
        try:
            self._baseline = Baseline.load(project.baseline)
        except InputError as error:
            damage = error
        declared = find_declared(list(self.suites.values()), self._baseline.results, project)
        if damage:
            is_full = declared.is_covered_by({trial.key for trial in selected})
            if not (self.options.accept and is_full) or isinstance(damage, NewerFormatError):
                raise damage
        self._baseline.follow_renames(declared.trials, declared)
        self._find_unread(declared)
        self._declared = declared

    def _find_unread(self, declared: Declared) -> None:
        """Raises InputError if a file is unread, and the run is to accept or to prune."""
        options, suites = self.options, list(self.suites.values())
        if self.had_collection_error:  # the suite that didn't load may be the one to read it
            return
        removed = self._baseline.removed(declared)
        self._unread = find_misnamed(suites, self.passed_over, declared, removed, options.project)
        self._unread += find_unread_cases(suites, self._inputs, removed, options.project.root)
        if options.accept:
            refuse_changes(self._unread, "--misroute-accept")
        if options.prune:
            refuse_changes(self._unread, "--misroute-prune")

    def _load_against(self) -> Baseline | None:
        """The baseline of the revision or file that retests are to be made against."""
        if self.options.against is None:
            return None
        report = load_side(self.options.against, self.options.project).report
        against = Baseline({result.key: result for result in report.results}, report.configurations)
        declared = self._declared or Declared()
        against.follow_renames(declared.trials, declared)
        return against

    def _update_captures(self) -> list[str]:
        """Returns what there is to say about it. The report notes each file as it then is."""
        lines = []
        for app in self._player.apps.values():
            if app.saved:
                lines += app.saved.update(is_recording=self._store.may_ask)
                self._inputs.pop(app.saved.path, None)
                with noting_inputs(self._inputs):
                    note_input(app.saved.path)
        return lines

    @property
    def _in_app(self) -> set[Key]:
        """The trials that were to be played through an application, and took no shortcut."""
        keys: set[Key] = set()
        for app_trials in self._app_trials:
            keys.update(app_trials.futures)
        for app in self._player.apps.values():
            keys -= app.scripted
        return keys

    def _disturbance(self, interrupted: bool) -> str | None:
        if self.had_collection_error:
            return "a collection error"
        if interrupted:
            return "an interrupt"
        if self._declared is None:
            return "an error"
        return None


def _say(line: str) -> None:
    sys.stderr.write(printable(f"misroute: {line}\n", multiline=True))
