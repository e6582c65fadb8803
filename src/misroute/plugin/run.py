"""A pytest run's share of the work, from the first suite that it meets to its summary."""

import gc
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable
from concurrent.futures import Future, wait
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from misroute.core.environment import ENVIRONMENT_LOCK
from misroute.core.errors import InputError
from misroute.core.project import suite_name
from misroute.core.results import Report, Result
from misroute.core.trials import Trial
from misroute.engine.baseline import Baseline, Declared
from misroute.engine.recorder import Mode
from misroute.engine.running import Runner
from misroute.plugin import garbage_collector_paused, summary
from misroute.plugin.declared import find_declared, refuse_namesakes
from misroute.plugin.ending import Ending
from misroute.plugin.options import Options
from misroute.plugin.progress import Progress
from misroute.plugin.rulings import Ruling, Status, decide
from misroute.plugin.terminal import repeats_folded, write_section
from misroute.reports.files import NewerFormatError
from misroute.suites.loading import find_suites, load_suite
from misroute.suites.suite import Suite


class Participant(ABC):
    """What tests need from the process that they run in."""

    NAME = "misroute-run"

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.options = Options.of(config)
        self.suites: dict[str, Suite] = {}
        self.trials: dict[str, Trial] = {}  # by pytest's node id

    def load(self, path: Path) -> Suite:
        name = suite_name(path)
        if name not in self.suites:
            with garbage_collector_paused():
                self.suites[name] = load_suite(path, self.options.project.root)
        refuse_namesakes([self.suites[name]], [path])
        return self.suites[name]

    def selected(self, session: pytest.Session) -> list[str]:
        ours = (item for item in session.items if item.nodeid in self.trials)
        return [item.nodeid for item in ours if not item.get_closest_marker("skip")]

    @abstractmethod
    def ruling(self, nodeid: str) -> Ruling: ...

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if report.skipped and isinstance(report.longrepr, tuple) and item.nodeid in self.trials:
            at = self.trials[item.nodeid].case.at  # instead of the line that called pytest.skip
            report.longrepr = (str(at.path), at.line, report.longrepr[2])
        return report


class Run(Participant):
    """The controlling process: the only one that asks models and writes files."""

    def __init__(self, config: pytest.Config) -> None:
        super().__init__(config)
        self.runner = Runner(self.options.project, self.options.mode, self.options.concurrency)
        self.futures: dict[str, Future[Result | None]] = {}
        self.had_collection_error = False
        self._baseline = Baseline()
        self._baseline_is_damaged = False
        self._declared: Declared | None = None
        self._results: dict[str, Result] = {}
        self._reported: list[Result] = []
        self._finished: list[int] = []  # positions, in the order in which they finished
        self._failed: list[int] = []
        self._progress = Progress(self.runner.recorder)
        self._interrupted = False
        self._lines: list[str] = []

    def begin(self, nodeids: Iterable[str], *, in_background: bool) -> None:
        """Raises UsageError, before any request, if the flags or the baseline are unusable."""
        selected = {nodeid: self.trials[nodeid] for nodeid in nodeids}
        if not self.had_collection_error:
            self.options.check_names(list(self.suites.values()))
        if self.options.dry_run:
            self._lines += summary.dry_run_lines(list(selected.values()), self.options)
            return
        try:
            if self.options.writes:
                refuse_namesakes(list(self.suites.values()), find_suites(self.options.project.root))
            self._load_baseline(selected.values())
        except InputError as error:
            raise pytest.UsageError(str(error)) from None
        for position, (nodeid, trial) in enumerate(selected.items() if in_background else ()):
            self.futures[nodeid] = self.runner.submit(trial)
            self.futures[nodeid].add_done_callback(partial(self._on_done, nodeid, position))

    def ruling(self, nodeid: str) -> Ruling:
        trial = self.trials[nodeid]
        result = self.futures[nodeid].result() if nodeid in self.futures else self.runner.run(trial)
        if result is not None:
            self._results[nodeid] = result
        return decide(trial, result, self._baseline, self.options)

    def show_progress(self) -> None:
        terminal = self.config.pluginmanager.get_plugin("terminalreporter")
        asks = self.options.mode is not Mode.REPLAY
        if (
            terminal
            and asks
            and (line := self._progress.line(len(self._finished), len(self.futures)))
        ):
            terminal.write(f"\n{line}\n", flush=True)

    def _load_baseline(self, selected: Iterable[Trial]) -> None:
        project, suites = self.options.project, list(self.suites.values())
        damage = None
        try:
            self._baseline = Baseline.load(project.baseline)
        except InputError as error:
            damage = error
        declared = find_declared(suites, self._baseline, project)
        if damage:
            is_full = declared.is_covered_by({trial.key for trial in selected})
            if not (self.options.accept and is_full) or isinstance(damage, NewerFormatError):
                raise damage
        self._declared, self._baseline_is_damaged = declared, damage is not None

    def _on_done(self, nodeid: str, position: int, future: "Future[Result | None]") -> None:
        """Under -x, stops asking once the run is bound to stop, not when pytest gets there."""
        self._finished.append(position)
        most = self.config.option.maxfail
        if most and not future.exception() and self.ruling(nodeid).status is Status.FAILED:
            self._failed.append(position)
            if len(self._failed) >= most:
                self.runner.stop_after(sorted(self._failed)[most - 1])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and report.nodeid in self._results:
            self._reported.append(self._results.pop(report.nodeid))

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest and pytest-xdist stop a run of their own accord with subclasses.
        self._interrupted = excinfo.type in (KeyboardInterrupt, pytest.exit.Exception)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.runner.close(wait=not self._interrupted)
        option = self.config.option
        if self.options.dry_run or option.collectonly or option.setuponly:
            return
        results = self._reported
        declared = self._declared or Declared(frozenset(), frozenset())
        disturbance = self._disturbance(session)
        keys = {result.key for result in results}
        setups = {trial.setup for trial in self.trials.values()}
        configurations = {setup.hash: setup.configuration for setup in setups}
        complete = not disturbance and declared.is_covered_by(keys)
        report = Report(complete, results, configurations)
        removed = [] if disturbance else self._baseline.removed(declared)
        ending = Ending(
            self.options, report, declared, self._baseline, self._baseline_is_damaged, disturbance
        )
        self._lines += summary.accuracy_lines(results)
        self._lines += summary.change_lines(results, self._baseline, removed)
        if spent := self._progress.spent:
            self._lines.append(f"Asked the model: {spent}.")
        if stopped := self.runner.recorder.stopped_models:
            self._lines.append(f"Stopped asking {', '.join(stopped)} after the error above.")
        self._lines += ending.carry_out()
        self._lines += summary.advice_lines(results, self._baseline, self.options)
        if ending.failed and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _disturbance(self, session: pytest.Session) -> str | None:
        if self.had_collection_error:
            return "a collection error"
        if self._interrupted or session.exitstatus == pytest.ExitCode.INTERNAL_ERROR:
            return "an interrupt"
        return "an error" if self._declared is None else None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None]:
        with repeats_folded(terminalreporter, self.trials) as notes:
            yield
        warnings = [warning for suite in self.suites.values() for warning in suite.warnings]
        warnings += self.runner.recorder.warnings.values()
        write_section(terminalreporter, [*notes, *self._lines], warnings)


class LocalRun(Run):
    """A run without pytest-xdist, where the controlling process also runs the tests."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        option = self.config.option
        self.had_collection_error = session.testsfailed > 0
        if self.had_collection_error and not option.continue_on_collection_errors:
            return None
        asks = self.options.mode is not Mode.REPLAY and not (option.collectonly or option.setuponly)
        self.begin(self.selected(session), in_background=asks)
        if all(item.nodeid in self.trials for item in session.items):
            gc.freeze()  # what exists now lives to the end, and no other test could mind
        return self.options.dry_run or None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        """Waits here, and not in the test, where pytest would capture the progress lines."""
        if future := self.futures.get(item.nodeid):
            self._wait_for([future])
        elif len(self._finished) < len(self.futures):
            # Another kind of test may patch the environment or HTTP, and its mock be recorded.
            self._wait_for(self.futures.values())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Generator[None]:
        with ENVIRONMENT_LOCK:
            return (yield)

    def _wait_for(self, futures: "Iterable[Future[Result | None]]") -> None:
        self.show_progress()
        while futures := wait(futures, timeout=0.5).not_done:
            self.show_progress()
