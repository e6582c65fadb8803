"""Gives an experiment its suite: with trials that can be played without the application."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from misroute.app.loading import with_capture
from misroute.cassettes.store import AnswerStore, Mode
from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, shown_path
from misroute.core.models import Model
from misroute.core.results import Result
from misroute.core.tool import Tool
from misroute.core.trials import Setup, Trial
from misroute.engine.app_trials import replay_through_app
from misroute.engine.player import Player
from misroute.files.project import Project
from misroute.suites.loading import read_suite
from misroute.suites.suite import Suite


def load_played(path: Path, project: Project, *, drafts: Path | None = None) -> Suite:
    """Reads a suite. If it has an application, its cases are replayed through that once."""
    suite = read_suite(path, project.root, drafts=drafts)
    if suite.app is None:
        return suite
    if suite.app.saved or not suite.cases:
        return with_capture(suite, suite.cases, verify=False)
    played = replay_through_app(suite, suite.trials, project)
    asking = [trial for trial, _ in played if not (trial.setup.asks_nothing or trial.key.variant)]
    if not asking:
        problem = f"the application of {suite.name} offered no tools in any recorded case"
        raise InputError(problem, f"Record them first: pytest {shown_path(path)} --misroute=record")
    tools: dict[str, Tool] = {}
    models: dict[str, Model] = {}
    handoffs: dict[tuple[str, str | None], dict[str, Setup]] = {}
    for trial in asking:
        tools = tools | trial.setup.catalogue.by_name | tools
        models.setdefault(trial.key.model, trial.setup.model)
        for name, agent in trial.setup.agents.items():
            if suite.app.hands_off(name.partition("(")[0]):
                handoffs.setdefault((trial.key.model, None), {}).setdefault(name, agent)
    trials = []
    for trial, _ in played:
        # Under an edit, the model may take a handoff that only another case has taken so far.
        others = handoffs.get((trial.key.model, trial.key.variant), {})
        if not trial.setup.asks_nothing and not others.keys() <= trial.setup.agents.keys():
            trial = replace(trial, setup=replace(trial.setup, agents=others | trial.setup.agents))
        trials.append(trial)
    return replace(
        suite,
        catalogue=Catalogue(tools.values()),
        system=asking[0].setup.system,
        models=suite.models | models,
        located=[(tool, suite.app.at) for tool in tools.values()],
        trials=sorted(trials, key=lambda trial: trial.setup.asks_nothing),
        replayed={trial.key: result for trial, result in played},
    )


def replay(project: Project, suite: Suite, trials: Iterable[Trial]) -> list[Result]:
    """Returns what the trials' cassettes say today. It sends nothing and writes nothing."""
    player = Player(AnswerStore(project, Mode.REPLAY), project.root)
    return [suite.replayed.get(trial.key) or player.play(trial) for trial in trials]
