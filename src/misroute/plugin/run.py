"""Ties the engine's runner to pytest: its flags, and the hooks of a run."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from misroute.cassettes.store import Mode
from misroute.core.errors import InputError, shown_path
from misroute.core.results import Key
from misroute.core.trials import Trial
from misroute.core.variables import ENVIRONMENT_LOCK
from misroute.engine.options import Options
from misroute.engine.rulings import Ruling
from misroute.engine.runner import Runner
from misroute.files.overwriting import refuse_kept_file
from misroute.files.project import Project
from misroute.plugin import PASSED_OVER
from misroute.plugin.terminal import (
    Progress,
    repeats_folded,
    report_gap,
    write_section,
)


class Participant(ABC):
    """What tests need from the process that they run in."""

    NAME = "misroute-run"

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.runner = Runner(read_options(config))
        self.trials: dict[str, Trial] = {}  # by pytest's node id
        self.runner.passed_over = config.stash.setdefault(PASSED_OVER, [])

    def selected(self, session: pytest.Session) -> dict[str, Trial]:
        """The trials that pytest is going to run, by node id."""
        selected = {}
        for item in session.items:
            if item.nodeid in self.trials and not item.get_closest_marker("skip"):
                selected[item.nodeid] = self.trials[item.nodeid]
        return selected

    @abstractmethod
    def ruling(self, nodeid: str) -> Ruling: ...

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if report.skipped and isinstance(report.longrepr, tuple) and item.nodeid in self.trials:
            at = self.trials[item.nodeid].case.at  # instead of the line that called pytest.skip
            report.longrepr = (str(at.path), at.line, report.longrepr[2])
        return report


class Leader(Participant):
    """The controlling process: the only one that asks models and writes files."""

    def __init__(self, config: pytest.Config) -> None:
        super().__init__(config)
        self._progress = Progress(config, self.runner)
        self.runner.say = self._progress.say
        self._interrupted = False

    def ruling(self, nodeid: str) -> Ruling:
        return self.runner.play_and_rule(self.trials[nodeid])

    def show_progress(self) -> None:
        if self.runner.options.mode is not Mode.REPLAY:
            self._progress.show()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        trial = self.trials.get(report.nodeid)
        if trial and report.when == "call":
            self.runner.include(trial)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest and pytest-xdist stop a run of their own accord with subclasses.
        self._interrupted = excinfo.type in (KeyboardInterrupt, pytest.exit.Exception)

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        """Ends the run before other plugins write their files, and sets the status after them."""
        is_green = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
        has_problems = self.end(session)
        yield
        if is_green and has_problems:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def end(self, session: pytest.Session) -> bool:
        """Returns whether anything went wrong outside the cases."""
        self.runner.stop(wait=not self._interrupted)
        option = self.config.option
        if self.runner.options.dry_run or option.collectonly or option.setuponly:
            return False
        crashed = session.exitstatus == pytest.ExitCode.INTERNAL_ERROR
        ending = self.runner.end(interrupted=self._interrupted or crashed)
        for gap in ending.gaps:
            report_gap(session, gap)
        return bool(ending.problems or ending.gaps)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None]:
        with repeats_folded(terminalreporter, self.trials) as notes:
            yield
        write_section(terminalreporter, [*notes, *self.runner.lines], self.runner.warnings)


class LocalRun(Leader):
    """A run without pytest-xdist, where the controlling process also runs the tests."""

    _is_asking_over = False

    def ruling(self, nodeid: str) -> Ruling:
        self._wait_for(self.trials[nodeid].key)
        return super().ruling(nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        option = self.config.option
        self.runner.had_collection_error = session.testsfailed > 0
        if self.runner.had_collection_error and not option.continue_on_collection_errors:
            return None
        runs_no_test = option.collectonly or option.setuponly
        trials = list(self.selected(session).values())
        if runs_no_test and not self.runner.options.dry_run:  # no application is started for that
            trials = [trial for trial in trials if not (trial.needs_app or trial.setup.model.host)]
        with as_usage_error():
            self.runner.begin(trials)
        if self.runner.options.dry_run:
            return True
        if not runs_no_test:
            with as_usage_error():
                self.runner.play_in_threads(option.maxfail or 0)
        return None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        """Holds another kind of test back until the asking is over, or its mocks be recorded.

        As the outermost wrapper, it waits before pytest-timeout starts that test's clock. So does
        a case that is asked out of turn, as it may have to wait for all the others.
        """
        trial = self.trials.get(item.nodeid)
        if trial and self.runner.schedule.may_wait_long(trial):
            self._wait_for(trial.key)
        if item.nodeid not in self.trials and not self._is_asking_over:
            for key in self.runner.futures:
                self._wait_for(key)
            self._is_asking_over = True
        return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Generator[None]:
        with ENVIRONMENT_LOCK:
            return (yield)

    def _wait_for(self, key: Key) -> None:
        """Shows progress until the trial has ended, if a thread plays it."""
        future = self.runner.futures.get(key)
        self.show_progress()
        while future and wait([future], timeout=0.5).not_done:
            self.show_progress()


@contextmanager
def as_usage_error() -> Iterator[None]:
    """Turns bad input into the error that pytest shows without a traceback."""
    try:
        yield
    except InputError as error:
        raise pytest.UsageError(str(error)) from None


def read_options(config: pytest.Config) -> Options:
    root, option = config.rootpath, config.option
    cassettes = root / config.getini("misroute_cassettes")
    reports = root / config.getini("misroute_reports")
    project = Project(root, cassettes, reports)
    report = None
    with as_usage_error():
        if option.misroute_report:
            report = config.invocation_params.dir / option.misroute_report
            refuse_kept_file("--misroute-report", report, project, is_run=True)
        return Options(
            project=project,
            report=report,
            mode=Mode(option.misroute),
            accept=option.misroute_accept,
            prune=option.misroute_prune,
            dry_run=option.misroute_dry_run,
            models=option.misroute_model or [],
            variants=option.misroute_variant or [],
            concurrency=option.misroute_concurrency,
            gate=option.misroute_gate == "on",
            skip_stale=option.misroute_stale == "skip",
            batch=option.misroute_batch,
            quick=option.misroute_quick,
            max_cost=option.misroute_max_cost,
            against=option.misroute_against,
            program=("misroute", "run") if _command(config) else ("pytest",),
            paths=_given_paths(config),
            keyword=option.keyword,
            last_failed=config.getoption("lf", False),
            has_ini=config.inipath is not None,
        )


def _command(config: pytest.Config) -> Any:
    """The plugin by which `misroute run` chooses the suites, if that is what started pytest."""
    return config.pluginmanager.get_plugin("misroute-command")


def _given_paths(config: pytest.Config) -> list[str]:
    command = _command(config)
    if config.args_source is not config.ArgsSource.ARGS or (command and command.chose_suites):
        return []
    return [shown_path(Path(arg)) if Path(arg).is_absolute() else arg for arg in config.args]
