"""Runs under pytest-xdist.

The controller runs every trial, just as it would alone, so each request is sent once and the
limits on concurrency hold for the whole run. Workers tell it what they collected, and then only
fetch rulings. They talk through files in a temporary folder, the mailbox.
"""

import json
import shutil
import time
from collections.abc import Generator
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from misroute.cassettes.store import Mode
from misroute.core.jsontext import digest
from misroute.core.results import Key
from misroute.engine.rulings import Ruling, Status
from misroute.files.disk import write_text
from misroute.plugin.run import Leader, Participant, as_usage_error
from misroute.plugin.terminal import Failure

_COLLECTED = "collected.json"


class Worker(Participant):
    def __init__(self, config: pytest.Config) -> None:
        super().__init__(config)
        self._mailbox = Path(config.workerinput["misroute_mailbox"])  # type: ignore[attr-defined]

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        collected = {
            "suites": [str(suite.path) for suite in self.runner.suites.values()],
            "tests": {nodeid: trial.key for nodeid, trial in self.selected(session).items()},
            "passed_over": [str(path) for path in self.runner.passed_over],
            "errors": session.testsfailed,
        }
        self._mailbox.mkdir(mode=0o700, exist_ok=True)
        write_text(self._mailbox / _COLLECTED, json.dumps(collected))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, Any]:
        """Waits before pytest-timeout starts its clock, as the case may be the last to be asked."""
        asks = self.runner.options.mode is not Mode.REPLAY
        if asks and item.nodeid in self.trials and not item.get_closest_marker("skip"):
            self.ruling(item.nodeid)
        return (yield)

    def ruling(self, nodeid: str) -> Ruling:
        if self.runner.options.dry_run:
            return Ruling(Status.SKIPPED, "dry run")
        letter = self._mailbox / digest(nodeid)
        while not letter.exists():
            if not self._mailbox.exists():
                return Ruling(Status.FAILED, "misroute's controller stopped before this case")
            time.sleep(0.01)
        status, text = json.loads(letter.read_bytes())
        return Ruling(Status(status), text)


class Controller(Leader):
    def __init__(self, config: pytest.Config, mailbox: Path) -> None:
        super().__init__(config)
        self._mailbox = mailbox

    @classmethod
    def take_over(cls, config: pytest.Config, mailbox: Path) -> None:
        """Called as each worker finishes collecting. The first call starts the work."""
        if (mailbox / _COLLECTED).exists() and not config.pluginmanager.has_plugin(cls.NAME):
            controller = cls(config, mailbox)
            config.pluginmanager.register(controller, cls.NAME)
            controller.start()

    def start(self) -> None:
        collected = json.loads((self._mailbox / _COLLECTED).read_bytes())
        runner = self.runner
        runner.had_collection_error = collected["errors"] > 0
        runner.passed_over = [Path(path) for path in collected["passed_over"]]
        by_key = {}
        with as_usage_error():
            for path in collected["suites"]:
                by_key.update({trial.key: trial for trial in runner.load(Path(path))})
        for nodeid, key in collected["tests"].items():
            self.trials[nodeid] = by_key[Key(*key)]
        if runner.had_collection_error and not self.config.option.continue_on_collection_errors:
            # pytest-xdist goes on where pytest alone would stop, but nothing is to be asked.
            for nodeid in self.trials:
                self._post(nodeid, Ruling(Status.SKIPPED, "not run after a collection error"))
            return
        with as_usage_error():
            runner.begin(list(self.trials.values()))
        if not runner.options.dry_run:
            with as_usage_error():
                runner.play_in_threads(self.config.option.maxfail or 0, replays_too=True)
            for nodeid, trial in self.trials.items():
                runner.futures[trial.key].add_done_callback(partial(self._deliver, nodeid))

    def _deliver(self, nodeid: str, future: Future[None]) -> None:
        if error := future.exception():
            self._post(nodeid, Ruling(Status.FAILED, repr(error)))
        else:
            self._post(nodeid, self.ruling(nodeid))

    def _post(self, nodeid: str, ruling: Ruling) -> None:
        try:
            if self._mailbox.exists():
                letter = json.dumps([ruling.status, ruling.text])
                write_text(self._mailbox / digest(nodeid), letter)
        except OSError:  # such as a full disk: without a mailbox, the workers stop waiting
            shutil.rmtree(self._mailbox, ignore_errors=True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and report.nodeid in self.trials and isinstance(report.longrepr, str):
            report.longrepr = Failure(report.longrepr)  # type: ignore[assignment]
        super().pytest_runtest_logreport(report)

    def pytest_runtest_logfinish(self) -> None:
        self.show_progress()

    def end(self, session: pytest.Session) -> bool:
        try:
            return super().end(session)
        finally:
            shutil.rmtree(self._mailbox, ignore_errors=True)
