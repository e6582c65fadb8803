"""Gives an experiment its suite: with trials that can be played without the application."""

from collections.abc import Iterable
from pathlib import Path

from misroute.cassettes.store import AnswerStore, Mode
from misroute.core.results import Result
from misroute.core.trials import Trial
from misroute.engine.player import Player
from misroute.engine.seeing import with_requests
from misroute.files.project import Project
from misroute.suites.loading import read_suite
from misroute.suites.suite import Suite


def load_played(path: Path, project: Project, *, drafts: Path | None = None) -> Suite:
    """Reads a suite. If it has an application, its cases are replayed through that once."""
    suite = read_suite(path, project.root, drafts=drafts)
    return with_requests(suite, project, stand_ins=drafts is not None)


def replay(project: Project, suite: Suite, trials: Iterable[Trial]) -> list[Result]:
    """Returns what the trials' cassettes say today. It sends nothing and writes nothing."""
    player = Player(AnswerStore(project, Mode.REPLAY), project.root)
    return [suite.replayed.get(trial.key) or player.play(trial) for trial in trials]
