"""Captures the application that `init --app` names, and says what its new suite should hold."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from misroute.app.agents import Agents
from misroute.app.capturing import Capturer
from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, shown_path
from misroute.core.jsontext import JsonObject, readable
from misroute.core.text import count
from misroute.core.trials import Setup
from misroute.core.vault import Vault
from misroute.files.dotenv import dotenv_variables
from misroute.scaffold.models import ModelOptions, NewModel, app_model
from misroute.scaffold.typed_app import typed_keys
from misroute.suites.app import Application, read_app
from misroute.suites.models import read_models

_FIRST_PROMPT = "Good morning!"
_LIKE_A_HANDOFF = re.compile(r"(transfer|hand_?off|delegate)[_-]?to|hand_?off", re.IGNORECASE)
_OTHER_KEYS = (
    "Give init a variable as --env 'LLM_URL={url}', and any other key as "
    """--app '{command: [node, agent.js, "{prompt}"], timeout: 120}'."""
)


@dataclass(frozen=True)
class AppOptions:
    """What the user has said about the application."""

    typed: str  # a command, or a YAML mapping of the keys of `app`
    variables: Sequence[str] = ()  # each is NAME=VALUE


@dataclass(frozen=True)
class NewApp:
    declared: JsonObject  # the value of the suite's `app`
    catalogue: Catalogue  # of its first agent
    model: NewModel
    likely_handoffs: list[str]  # by their names alone: none of them has been called
    notes: list[str]


def load_app(given: AppOptions, options: ModelOptions, suite: Path, root: Path) -> NewApp:
    """Captures the application just as the suite will. The suite's folder must exist."""
    at = Location(suite)
    try:
        keys = typed_keys(given.typed, given.variables)
        cwd = shown_path(Path(keys.pop("cwd", ".")).resolve(), suite.parent)
        declared = {"command": keys.pop("command"), "cwd": cwd} | keys
        vault = Vault(dotenv_variables(root))
        label = read_models({"main": options.given()}, at, root, vault, has_app=True)["main"]
        app = read_app(declared, at, [label], vault)
    except InputError as error:  # the suite is not written yet, so it is no place to look
        raise InputError(error.problem, error.remedy) from None
    agents = Agents(app)
    try:
        setup = agents.setup(Capturer(app).capture(_FIRST_PROMPT), label)
    except InputError as error:
        raise InputError(error.problem, f"{error.remedy} {_OTHER_KEYS}") from None
    agents.check_handoffs()

    likely_handoffs = _likely_handoffs(app, setup)
    notes = [_summary(setup), *agents.warnings, *_passing_texts(setup, app)]
    if likely_handoffs:
        notes.append(
            f"These look like handoffs: {', '.join(likely_handoffs)}. If they only pass control to "
            "another agent, list them under `handoffs` in the suite."
        )
    model = app_model(options, setup.model.settings)
    return NewApp(declared, setup.catalogue, model, likely_handoffs, notes)


def _summary(setup: Setup) -> str:
    settings = setup.model.settings
    summary = f"Captured a request with {count(len(setup.catalogue), 'tool')}"
    if setup.agents:
        summary += f", and {count(len(setup.agents), 'more agent')}"
    return f"{summary}. Cases go to {settings.model}, with `api: {settings.api}`."


def _likely_handoffs(app: Application, setup: Setup) -> list[str]:
    names = set()
    for catalogue in setup.catalogues:
        for name in catalogue.by_name:
            if _LIKE_A_HANDOFF.match(name) and not app.hands_off(name):
                names.add(name)
    return sorted(names)


def _passing_texts(setup: Setup, app: Application) -> list[str]:
    """Returns a note for each text in the request that would differ on another day or machine."""
    request = readable([setup.system, setup.frame, setup.catalogue.definitions])
    notes = []
    today = date.today().isoformat()
    if today in request and not any(today in text for text in app.pin.values()):
        notes.append(
            "The request holds today's date, so its recordings would be stale tomorrow. Add "
            rf"`pin: {{'\d{{4}}-\d\d-\d\d': {today}}}` under `app`."
        )
    folder = os.getcwd()
    if folder in request and folder != Path(folder).anchor:
        notes.append(
            "The request holds the path of this folder, so its recordings would be stale in "
            "another. Replace it with `pin: {REGEX: TEXT}` under `app`."
        )
    return notes
