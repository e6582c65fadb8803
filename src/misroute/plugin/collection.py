"""A suite file is a pytest collector, and each of its trials a test."""

from pathlib import Path
from typing import Any

import pytest

from misroute.core.errors import InputError
from misroute.core.results import Key
from misroute.core.text import printable
from misroute.core.trials import Trial
from misroute.engine.rulings import Status
from misroute.files.garbage import garbage_collector_paused
from misroute.plugin.distributed import Worker
from misroute.plugin.run import LocalRun, Participant
from misroute.plugin.terminal import Failure


def participant(session: pytest.Session) -> Participant:
    plugins = session.config.pluginmanager
    if not plugins.has_plugin(Participant.NAME):
        is_worker = hasattr(session.config, "workerinput")
        plugins.register((Worker if is_worker else LocalRun)(session.config), Participant.NAME)
    found = plugins.get_plugin(Participant.NAME)
    assert isinstance(found, Participant)
    return found


@garbage_collector_paused()
def collect_trials(file: pytest.File) -> list["TrialItem"]:
    run = participant(file.session)
    try:
        trials = run.runner.load(file.path)
    except InputError as error:
        raise file.CollectError(str(error)) from None
    items = {}
    for trial in trials:
        name = printable(f"{trial.key.case}[{trial.key.column}]")
        # Left to pytest 9.2, the id would not equal the one that --lf reads back.
        nodeid = f"{file.nodeid}::{name}"
        item = TrialItem.from_parent(file, name=name, nodeid=nodeid, trial=trial, run=run)
        items[trial.key] = item
    if file.config.getoption("lf", False):
        _rerun_variants(file.config, items)
    return list(items.values())


def _rerun_variants(config: pytest.Config, items: dict[Key, "TrialItem"]) -> None:
    """Has --lf choose a case's variants along with the case. pytest knows them as other tests."""
    plugin: Any = config.pluginmanager.get_plugin("lfplugin")
    for key, item in items.items():
        base = items.get(key._replace(variant=None))
        if base is not None and _id_of(base) in plugin.lastfailed:
            plugin.lastfailed[_id_of(item)] = True


def _id_of(item: pytest.Item) -> Any:
    """What pytest knows a test by: its `id` since pytest 9.2, and before that its `nodeid`."""
    return getattr(item, "id", item.nodeid)


class _FailedError(Exception):
    pass


class TrialItem(pytest.Item):
    def __init__(self, *, trial: Trial, run: Participant, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._trial = trial
        self._run = run
        self.extra_keyword_matches.update(trial.case.tags)
        run.trials[self.nodeid] = trial

    def runtest(self) -> None:
        ruling = self._run.ruling(self.nodeid)
        if ruling.status is Status.FAILED:
            raise _FailedError(ruling.text)
        if ruling.status is Status.EXCUSED:
            pytest.xfail(ruling.text)
        if ruling.status is Status.SKIPPED:
            pytest.skip(ruling.text)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, _FailedError | pytest.xfail.Exception):
            return Failure(str(excinfo.value))
        if isinstance(excinfo.value, pytest.fail.Exception):  # as from pytest-timeout
            return Failure(f"{self._trial.case.at}: {excinfo.value}")
        return super().repr_failure(excinfo, "short")  # "long" shows arguments, keys among them

    def reportinfo(self) -> tuple[Path, int, str]:
        at = self._trial.case.at
        return at.path, (at.line or 1) - 1, self.name
