"""A run from its first suite to its summary. pytest and `misroute.evaluate` both drive it."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import Path

from misroute.app.loading import with_capture
from misroute.cassettes.names import retest_key
from misroute.cassettes.store import Store
from misroute.core.errors import InputError
from misroute.core.garbage import garbage_collector_paused
from misroute.core.project import suite_name
from misroute.core.results import Key, Report, Result
from misroute.core.text import count
from misroute.core.trials import Trial
from misroute.diffing.sides import load_side
from misroute.engine import summary
from misroute.engine.answer_source import AnswerSource
from misroute.engine.background import Background
from misroute.engine.baseline import Baseline
from misroute.engine.cassette_source import CassetteSource
from misroute.engine.declared import Declared, find_declared, refuse_namesakes
from misroute.engine.failures import retest_lines
from misroute.engine.finish_run import Ending
from misroute.engine.losses import Gap, removed_cases
from misroute.engine.model_source import ModelSource
from misroute.engine.options import Mode, Options
from misroute.engine.retesting import Retester
from misroute.engine.rulings import Ruling, Status, rule
from misroute.engine.session import Pending, Session
from misroute.engine.unread import find_misnamed, find_unread_cases, refuse_changes
from misroute.files.inputs import from_root, noting_inputs
from misroute.reports.files import NewerFormatError
from misroute.suites.finding import find_suites
from misroute.suites.loading import read_suite
from misroute.suites.suite import Suite

_RETEST_COST = "Retests are not counted. A case that newly fails is asked about 6 to 20 times more."


class _InTurn:
    """Plays each trial when its result is asked for."""

    done = 0

    def __init__(self, play: "partial[Result]") -> None:
        self._play = play
        self._results: dict[Key, Result] = {}

    def wait(self, keys: Collection[Key], timeout: float) -> bool:
        return True

    def result(self, trial: Trial) -> Result:
        if trial.key not in self._results:
            self._results[trial.key] = self._play(trial)
        return self._results[trial.key]

    def result_so_far(self, key: Key) -> Result | None:
        return self._results.get(key)


class Runner:
    """Call `load` for each suite, `begin`, `ruling` and `include` for each trial, then `end`."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.suites: dict[str, Suite] = {}
        self.pending: dict[Key, Pending] = {}  # the trials that are played in the background
        self.lines: list[str] = []  # the summary
        self.had_collection_error = False
        self.passed_over: list[Path] = []  # files that were seen, and not taken for suites
        self._inputs: dict[Path, str] = {}
        self._begun: dict[Key, Trial] = {}  # with what their application sends, if they have one
        self._model = ModelSource()
        self._source: AnswerSource = self._model
        if options.mode is not Mode.LIVE:
            self._source = CassetteSource(options.project, options.mode, self._model)
        self._session: Session | None = None
        self._player: _InTurn | Background | None = None
        self._baseline = Baseline()
        self._declared: Declared | None = None
        self._unread: list[Gap] = []
        self._included: dict[Key, Result] = {}
        self._retesting: set[Key] = set()

    def run(self, paths: Iterable[Path]) -> tuple[Ending, dict[Key, Ruling]]:
        """Takes every step in turn, for a caller that has nothing to do in between."""
        trials = []
        for path in paths:
            trials += self.load(path)
        rulings = {}
        try:
            self.begin(trials)
            for trial in trials:
                rulings[trial.key] = self.ruling(trial)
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
                secrets = Store(self.options.project.cassettes).secrets_of(name)
            with noting_inputs(self._inputs):
                self.suites[name] = read_suite(
                    path, self.options.project.root, recorded_secrets=secrets
                )
        refuse_namesakes([self.suites[name]], [path])
        return [trial for trial in self.suites[name].trials if self.options.selects(trial.key)]

    @garbage_collector_paused()
    def begin(
        self, trials: Sequence[Trial], *, in_background: bool | None = None, most_failures: int = 0
    ) -> None:
        """Starts the trials. Raises InputError, before any request, if the run can't be made.

        By default they are played in the background only if a model is asked. The asking stops
        once `most_failures` of them have failed, unless that is 0.
        """
        options = self.options
        if not self.had_collection_error:
            options.check_names(list(self.suites.values()))
        trials = self._with_captures(trials)
        self._begun = {trial.key: trial for trial in trials}
        suites = list(self.suites.values())
        if options.dry_run:
            self.lines += summary.dry_run_lines(trials, options)
            if any(trial.case.sampling.retest for trial in trials):
                self.lines.insert(-1, _RETEST_COST)
            return
        if options.writes:
            refuse_namesakes(suites, find_suites(options.project.root))
        self._load_baseline(trials)

        against = self._load_against()
        retester = Retester(options, self.suites, self._source, self._baseline, against)
        self._retesting = retester.under_way
        self._session = Session(self._source, options.project.root, options.concurrency)
        if in_background is None:
            in_background = options.mode is not Mode.REPLAY
        if in_background:
            self._player = Background(
                self._session, trials, retester.follow_up, self._fails, most_failures
            )
            self.pending = self._player.pending
        else:
            play = partial(self._session.play, follow_up=retester.follow_up)
            self._player = _InTurn(play)

    def wait(self, keys: Collection[Key], timeout: float) -> bool:
        """Waits for trials in the background, and returns whether they have all ended."""
        return self._player is None or self._player.wait(keys, timeout)

    def ruling(self, trial: Trial) -> Ruling:
        """Waits for the trial's result, and rules on it."""
        assert self._player is not None
        trial = self._begun[trial.key]
        return rule(trial, self._player.result(trial), self._baseline, self.options)

    def include(self, trial: Trial) -> None:
        """Puts the trial's result into the report, if it has one. A second call adds nothing."""
        if self._player is None:
            return
        result = self._player.result_so_far(trial.key)
        if result is None:
            return
        self._included[trial.key] = result

    def progress(self) -> str:
        ended = self._player.done if self._player else 0
        done = f"{ended:,} of {count(len(self.pending), 'case')} done"
        if self._retesting:
            done += f", {len(self._retesting):,} being retested"
        return f"{done}; {self._model.status()}"

    @property
    def warnings(self) -> list[str]:
        warnings = []
        for suite in self.suites.values():
            warnings += suite.warnings
        return [*warnings, *self._source.warnings.values()]

    def stop(self, *, wait: bool = True) -> None:
        """Sends nothing more. Waiting lets the answers that are on their way be saved."""
        if self._session:
            self._session.close(wait=wait)

    @garbage_collector_paused()
    def end(self, *, interrupted: bool = False) -> Ending:
        """After `stop`: writes the report, accepts and prunes if asked, and fills in `lines`."""
        disturbance = self._disturbance(interrupted)
        declared = self._declared or Declared()
        report = Report(not disturbance and declared.is_covered_by(self._included), [])
        report.inputs = from_root(self._inputs, self.options.project.root)
        if report.complete:
            report.variants = declared.variants
        for key, result in self._included.items():
            setup = self._begun[key].setup
            report.results.append(result)
            report.configurations[setup.hash] = setup.configuration
        removed = []
        if not (disturbance or self._unread):
            removed = [result.key for result in self._baseline.removed(declared)]

        self.lines += summary.accuracy_lines(report.results)
        self.lines += summary.change_lines(report, self._baseline, removed)
        if isinstance(self._source, CassetteSource):
            self.lines += self._source.reuse_lines()
        self.lines += retest_lines(report.results, self._baseline)
        if self._model.spending.requests:
            self.lines.append(f"Asked the model: {self._model.status()}.")
        if stopped := self._model.stopped_models:
            self.lines.append(f"Stopped asking {', '.join(stopped)} after the error above.")
        retests = self._retests_in_use()
        gaps = [] if disturbance else self._gaps(report, declared)
        ending = Ending(
            self.options,
            report,
            declared,
            disturbance,
            retests,
            self._baseline,
            self._unread,
            gaps,
        )
        ending.carry_out()
        self.lines += ending.lines
        self.lines += summary.advice_lines(report, self._baseline, self.options)
        return ending

    def _gaps(self, report: Report, declared: Declared) -> list[Gap]:
        """A run that deselects every case, as for another test's sake, has none."""
        if self.suites and not self._begun:
            return []
        if self._unread or self.options.accept or not self.options.gate:
            return self._unread
        return list(removed_cases(report, self._baseline, declared, self.options))

    def _with_captures(self, trials: Sequence[Trial]) -> list[Trial]:
        """Starts each application that these trials need, and returns them with what it sends."""
        by_suite: dict[str, list[Trial]] = {}
        for trial in trials:
            if self.suites[trial.key.suite].app:
                by_suite.setdefault(trial.key.suite, []).append(trial)
        verify = self.options.mode is not Mode.REPLAY and not self.options.dry_run
        captured = {}
        for name, selected in by_suite.items():
            cases = list(dict.fromkeys(trial.case for trial in selected))
            if any(trial.key.variant for trial in selected):
                cases = self.suites[name].cases
            with noting_inputs(self._inputs):
                self.suites[name] = with_capture(self.suites[name], cases, verify=verify)
            captured.update({trial.key: trial for trial in self.suites[name].trials})
        return [captured.get(trial.key, trial) for trial in trials]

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

    def _retests_in_use(self) -> list[Key]:
        """The keys of the retests that a verdict rests on, or may: not every trial has been run."""
        keys = []
        for suite in self.suites.values():
            for trial in suite.trials:
                if not trial.case.sampling.retest or trial.key.variant is not None:
                    continue
                if trial.key in self._included and _needs_no_retest(self._included[trial.key]):
                    continue
                keys.append(retest_key(trial.key))
        return keys

    def _fails(self, trial: Trial, result: Result | None) -> bool:
        return rule(trial, result, self._baseline, self.options).status is Status.FAILED

    def _disturbance(self, interrupted: bool) -> str | None:
        if self.had_collection_error:
            return "a collection error"
        if interrupted:
            return "an interrupt"
        if self._declared is None:
            return "an error"
        return None


def _needs_no_retest(result: Result) -> bool:
    return result.passed is not None and not (result.retest or result.retest_problem)
