"""Reads a suite's `app`, and gives the capture that serves a prompt."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from misroute.app.application import Application, Capture
from misroute.app.capturing import Capturer, differences
from misroute.app.saved import SavedCaptures
from misroute.core.errors import InputError, Location, shown_path
from misroute.core.models import Model
from misroute.core.secrets import is_secret_name
from misroute.core.variables import variables_in
from misroute.core.vault import Vault
from misroute.files.disk import with_slashes
from misroute.files.dotenv import dotenv_variables
from misroute.files.yamlfile import locate
from misroute.suites.specs import AppSpec

# What an application may well treat in a way of its own.
_AWKWARD = [r"\n", '"', "'", "[{}]", r"\\", "[<&]", r"[^\x00-\x7f]", r"^\s|\s$", r"\d", "[A-Z]"]


def read_app(entry: Any, at: Location, models: Iterable[Model], vault: Vault) -> Application:
    spec = AppSpec.read(entry, at, "`app`")
    if not spec.command and not spec.saved:
        remedy = 'Say how to start it, as in `command: [node, agent.js, "{prompt}"]`.'
        raise InputError("`app` needs `command` or `saved`", remedy, at)
    pin = {}
    for pattern, text in spec.pin.items():
        try:
            pin[re.compile(pattern)] = text
        except re.error as error:
            problem = f"`{pattern}` under `pin` is no regular expression: {error}"
            remedy = "Correct it, and keep it in single quotes."
            raise InputError(problem, remedy, locate(entry, "pin", pattern, default=at)) from None
    folder = at.path.parent
    saved = None
    if spec.saved:
        saved = folder / with_slashes(spec.saved)
    cwd = (folder / with_slashes(spec.cwd)).resolve()
    _learn_secrets(spec, cwd, vault)
    return Application(
        at=at,
        command=spec.command,
        cwd=cwd,
        env=spec.env,
        pin=pin,
        handoffs=spec.handoffs,
        reply=spec.reply,
        per_case=spec.per_case,
        timeout=spec.timeout,
        saved=saved,
        key_variables=frozenset(_key_variables(models)),
        vault=vault,
    )


def _learn_secrets(spec: AppSpec, cwd: Path, vault: Vault) -> None:
    """Tells the vault of the `.env` in the application's folder, and of that beside its script."""
    folders = [cwd]
    for word in spec.command[1:]:
        if os.path.isfile(cwd / word):
            folders.append((cwd / word).parent)
    for folder in dict.fromkeys(folders):
        for variables in dotenv_variables(folder):
            vault.learn(variables)
    for name, text in spec.env.items():
        if is_secret_name(name):
            vault.learn_keys(variables_in(text))


def captures_for(
    app: Application, prompts: Sequence[str], models: Iterable[Model], *, verify: bool
) -> dict[str, Capture]:
    """Returns the capture that serves each prompt: the saved one, or else a fresh one."""
    captures = {}
    if app.saved:
        saved = SavedCaptures.read(app.saved, app.at)
        app.vault.allow(saved.secrets)
        masked = {}  # an earlier release may have saved secrets
        for prompt in prompts:
            capture = saved.for_prompt(prompt, app.saved, app.at)
            if capture.hash not in masked:
                masked[capture.hash] = capture.changed(app.masked)
            captures[prompt] = masked[capture.hash]
    else:
        fresh = capture_afresh(app, prompts, models, verify=verify)
        for prompt in prompts:
            captures[prompt] = fresh.capture or fresh.per_case[prompt]
    return captures


def check_saved(app: Application, captures: dict[str, Capture]) -> list[str]:
    """Raises InputError if the application no longer sends these saved captures.

    Returns a warning if it can't be started here.
    """
    if not app.saved or not app.command:
        return []
    name = shown_path(app.saved)
    prompt = max(captures, key=_awkwardness)
    try:
        current = Capturer(app).capture(prompt)
    except InputError as error:
        reason = error.problem.splitlines()[0]
        return [f"{app.at}: {name} may be out of date, as it could not be checked: {reason}."]
    lines = differences(captures[prompt], current)
    if lines:
        problem = f"the application no longer sends what {name} holds:"
        remedy = f"Save it again: misroute capture {shown_path(app.at.path)} --output {name}"
        raise InputError("\n    ".join([problem, *lines]), remedy, app.at)
    return []


def capture_afresh(
    app: Application, prompts: Sequence[str], models: Iterable[Model], *, verify: bool
) -> SavedCaptures:
    """Starts the application. With `verify` it starts it again, with the most awkward prompt."""
    if not app.command:
        remedy = "Add `command` beside `saved`. Runs will go on using the saved capture."
        raise InputError("`app` has no `command` to capture", remedy, app.at)
    capturer = Capturer(app)
    if app.per_case:
        captures = SavedCaptures()
        for prompt in prompts:
            captures.per_case[prompt] = capturer.capture(prompt)
    else:
        captures = SavedCaptures(capturer.capture(prompts[0]))
    if verify:
        overridden = set.intersection(*[set(model.settings.params) for model in models])
        capturer.verify(max(prompts, key=_awkwardness), overridden)
    return replace(captures, secrets=app.vault.names_to_record(""))


def _awkwardness(prompt: str) -> tuple[int, int]:
    kinds = sum(re.search(pattern, prompt) is not None for pattern in _AWKWARD)
    return kinds, len(prompt)


def _key_variables(models: Iterable[Model]) -> set[str]:
    """Returns the variables in which the models' settings look for a secret."""
    names = set()
    for model in models:
        if model.settings.api_key_env:
            names.add(model.settings.api_key_env)
        for value in model.settings.headers.values():
            names.update(variables_in(value))
        names.update(variables_in((model.settings.base_url or "").partition("?")[2]))
    return names
