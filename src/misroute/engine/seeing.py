"""Sees what a suite's application sends, with no model: for `lint`, `capture` and experiments."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from misroute.apis.serving import Sent
from misroute.app.agents import Agents
from misroute.app.framing import Framer, Past
from misroute.app.launch.running import Running
from misroute.app.looking import look_for_tools
from misroute.app.shortcuts.captures import case_key
from misroute.app.shortcuts.saved import Notes
from misroute.app.stand_ins import stand_in
from misroute.cassettes.folder import CassetteFolder
from misroute.cassettes.store import AnswerStore, Mode
from misroute.core.answers import Outcome
from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, shown_path
from misroute.core.models import Model
from misroute.core.results import Result
from misroute.core.tool import Tool
from misroute.core.trials import Case, Setup, Trial
from misroute.engine.app_trials import play_through_app, replay_through_app
from misroute.engine.applications import StartedApp
from misroute.engine.player import Player
from misroute.engine.pool import Pool
from misroute.files.project import Project, suite_name
from misroute.suites.app import Application
from misroute.suites.finding import suites_at
from misroute.suites.loading import read_suite
from misroute.suites.suite import Suite

_LOOKS_AT_ONCE = 8


def load_seen(path: Path, project: Project, *, lenient: bool = False) -> Suite:
    """Reads a suite, with the tools that recordings or stand-ins lead its application to."""
    secrets = CassetteFolder(project.cassettes).secrets_of(suite_name(path))
    suite = read_suite(path, project.root, lenient=lenient, recorded_secrets=secrets)
    return with_requests(suite, project, stand_ins=True)


def with_requests(suite: Suite, project: Project, *, stand_ins: bool) -> Suite:
    """Replays a suite through its application, so that its trials can be played without that.

    With `stand_ins`, those answer the side requests for which there is no recording.
    """
    if suite.app is None:
        return suite
    played = []
    if suite.cases:
        played = replay_through_app(suite, suite.trials, project)
    if stand_ins:
        played = _with_stand_ins(suite, suite.app, played)
    asking = [trial for trial, _ in played if not (trial.setup.asks_nothing or trial.key.variant)]
    if not asking:
        raise _no_tools(suite, played)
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


def _no_tools(suite: Suite, played: Sequence[tuple[Trial, Result]]) -> InputError:
    problem = f"the application of {suite.name} offered no tools in any case"
    if not played:
        return InputError(problem, "Write a case first.", Location(suite.path))
    if reason := played[0][1].samples[0].reason:
        problem += f". In the first: {reason}"
    return InputError(
        problem, f"Record them first: pytest {shown_path(suite.path)} --misroute=record"
    )


def _with_stand_ins(
    suite: Suite, app: Application, played: list[tuple[Trial, Result]]
) -> list[tuple[Trial, Result]]:
    """Gives the trials that a missing answer kept from any tools their first request with tools."""
    cases: dict[Case, None] = {}
    for trial, result in played:
        is_kept = trial.setup.asks_nothing and result.passed is None
        if is_kept and (trial.setup.side or result.samples[0].outcome is Outcome.UNRECORDED):
            cases[trial.case] = None
    if not cases or not app.can_start:
        return played
    framer, agents = Framer(app), Agents(app)

    def first_request(case: Case) -> Sent | None:
        seen = look_for_tools(running, case.prompt, case.input)
        return seen.main and framer.chat(seen.main, Past(case.prompt, seen.id)).bare

    at_start = partial(stand_in, attempt=0, reply=app.reply)
    with Running(app, at_start, suite.cases[0].input) as running:
        found = dict(zip(cases, Pool(_LOOKS_AT_ONCE).map(first_request, list(cases)), strict=True))
    seen = []
    for trial, result in played:
        sent = found.get(trial.case)
        if sent and trial.setup.asks_nothing and not trial.key.variant:
            trial = replace(trial, setup=agents.agent(sent, suite.models[trial.key.model]))
        seen.append((trial, result))
    return seen


def capture_suite(
    path: Path, project: Project, output: Path | None, secrets: Collection[str] = ()
) -> tuple[Suite, Notes]:
    """Replays each case through the application, even if that has a saved capture."""
    path = suites_at([path.absolute()], project.root)[0]
    secrets = {*secrets, *CassetteFolder(project.cassettes).secrets_of(suite_name(path))}
    suite = read_suite(path, project.root, recorded_secrets=secrets)
    if suite.app is None:
        remedy = "Name a suite that has one. `misroute tools` saves the tools of any other."
        raise InputError("this suite has no `app`", remedy, Location(suite.path))
    if not suite.app.can_start:
        remedy = "Add `command`, `serve` or `function` beside `saved`."
        raise InputError("`app` has no `command` to capture", remedy, suite.app.at)
    suite = replace(suite, app=replace(suite.app, saved=output and output.absolute()))
    notes = Notes(suite, project)
    player = Player(AnswerStore(project, Mode.REPLAY))
    try:
        player.apps[suite.name] = StartedApp(suite, player.store, notes)
        player.apps[suite.name].start()
        played = play_through_app(player, suite, suite.trials)
    finally:
        player.stop()
    for trial, result in played:
        for sample in result.samples:
            is_lost = sample.outcome is Outcome.ERROR or case_key(trial.case) not in notes.scripts
            if notes.has_failed and is_lost and not trial.problem:
                problem = f"this case can't be captured: {sample.reason}"
                raise InputError(problem, "Nothing was saved.", trial.case.at)
    return suite, notes
