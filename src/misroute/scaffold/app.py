"""Captures the application that `init --app` names, and says what its new suite should hold."""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import yaml

from misroute.app.agents import Agents
from misroute.app.capturing import Capturer
from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, shown_path
from misroute.core.jsontext import JsonObject, readable
from misroute.core.text import count
from misroute.core.trials import Setup
from misroute.core.vault import Vault
from misroute.files.dotenv import dotenv_variables
from misroute.scaffold.models import ModelOptions, NewModel, new_model
from misroute.suites.app import Application, read_app
from misroute.suites.models import read_models
from misroute.suites.specs import AppSpec

_FIRST_PROMPT = "Good morning!"
_LIKE_A_HANDOFF = re.compile(r"(transfer|hand_?off|delegate)[_-]?to|hand_?off", re.IGNORECASE)
_OTHER_KEYS = (
    "Give init a variable as --env 'LLM_URL={url}', and any other key as "
    """--app '{command: [node, agent.js, "{prompt}"], timeout: 120}'."""
)

_MAPPING = re.compile(r"""\s*\{\s*["']?\w+["']?\s*:""")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_SHELL_WORDS = ("|", "||", "&&", "&", ";", "<", ">", ">>", "2>&1")
_SECRET_NAME = re.compile(r"\w*(KEY|TOKEN|SECRET|PASSWORD)", re.IGNORECASE)
_LONGEST_DUMMY = 12  # characters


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
        keys = _typed_keys(given.typed, given.variables)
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
    model = new_model(options.given(), setup.model.settings)  # the application gives the rest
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


def _typed_keys(text: str, variables: Sequence[str]) -> JsonObject:
    """Reads `--app` and `--env` into the keys of a suite's `app`."""
    keys: JsonObject = _read_mapping(text) if _MAPPING.match(text) else {"command": _split(text)}
    words = list(keys.get("command", []))
    env = dict(keys.get("env", {}))
    while words and _ASSIGNMENT.fullmatch(words[0]):  # as a shell takes them
        variables = [words.pop(0), *variables]
    for variable in variables:
        assignment = _ASSIGNMENT.fullmatch(variable)
        if assignment is None:
            raise InputError("--env takes NAME=VALUE", "Write it as in --env 'LLM_URL={url}'.")
        env[assignment[1]] = assignment[2]
    if not words:
        raise InputError("--app has no command", "Write it as in --app 'node agent.js {prompt}'.")
    if words[0] == sys.executable:
        words[0] = "{python}"
    keys["command"] = words
    if env:
        _refuse_secrets(env)
        keys["env"] = env
    return keys


def _read_mapping(text: str) -> JsonObject:
    try:
        content = yaml.load(text, Loader=yaml.CBaseLoader)  # every scalar stays text
    except (yaml.YAMLError, UnicodeError):
        remedy = """Write it as in '{command: [node, agent.js, "{prompt}"], per_case: true}'."""
        raise InputError("--app starts like a YAML mapping, but is none", remedy) from None
    spec = AppSpec.read(content, Location(Path()), "--app")
    if spec.saved:
        raise InputError("--app takes no `saved`", "Add it to the suite once that is written.")
    keys = spec.model_dump(exclude_unset=True)
    if "timeout" in keys and keys["timeout"].is_integer():
        keys["timeout"] = int(keys["timeout"])
    return keys


def _split(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        problem = f"--app can't be split into words: {str(error).lower()}"
        raise InputError(problem, "Quote it as you would for a shell.") from None
    for word in words:
        if word in _SHELL_WORDS:
            remedy = 'Put those steps into a script, and name that: --app "sh run.sh {prompt}".'
            raise InputError(f"--app runs with no shell, so it can't take `{word}`", remedy)
    return words


def _refuse_secrets(env: dict[str, str]) -> None:
    """Refuses a value that looks like a real secret, since the suite would hold it."""
    for name, value in env.items():
        if _SECRET_NAME.fullmatch(name) and len(value) > _LONGEST_DUMMY and "${" not in value:
            remedy = (
                f"If any value will do, give --env {name}=dummy. If not, set the variable, and "
                f"give --env '{name}=${{{name}}}' in single quotes."
            )
            raise InputError(f"{name} looks like a secret, and a suite holds none", remedy)
