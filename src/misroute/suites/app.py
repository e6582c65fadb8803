"""What a suite says under `app`: how to start its application."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from misroute.apis.credentials import masked, masked_params
from misroute.apis.serving import Sent
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import map_texts
from misroute.core.models import Model
from misroute.core.secrets import is_secret_name
from misroute.core.variables import variables_in
from misroute.core.vault import Vault
from misroute.files.disk import with_slashes
from misroute.files.dotenv import USUAL_NAMES, dotenv_files_around, dotenv_variables, read_dotenv
from misroute.files.yamlfile import locate
from misroute.suites.specs import AppSpec


@dataclass(frozen=True, eq=False)
class Application:
    """How to start an application. docs/applications.md describes each key."""

    at: Location
    command: list[str]  # empty if there is only a saved capture
    cwd: Path
    env: dict[str, str] = field(default_factory=dict, repr=False)
    pin: dict[re.Pattern[str], str] = field(default_factory=dict)
    handoffs: list[str] = field(default_factory=list)
    reply: str = "ok"
    per_case: bool = False
    timeout: float = 60
    saved: Path | None = None
    key_variables: frozenset[str] = frozenset()  # those that hold the secrets of the suite's models
    vault: Vault = field(default_factory=Vault)

    def hands_off(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.handoffs)

    def masked(self, sent: Sent) -> Sent:
        """Returns the request with `${NAME}` in the place of each secret."""
        fields = masked_params(sent.fields, self.vault, "app")
        return replace(sent, tools=masked(sent.tools, self.vault, "tools"), fields=fields)

    def pinned(self, sent: Sent) -> Sent:
        """Returns the request with fixed text in the place of what changes from run to run."""
        tools = map_texts(sent.tools, self._pin)
        return replace(sent, tools=tools, fields=map_texts(sent.fields, self._pin))

    def _pin(self, text: str) -> str:
        pieces = re.split("(⟦.*?⟧)", text)  # every second piece is a placeholder, which must stay
        for pattern, fixed in self.pin.items():
            literal = fixed.replace("\\", "\\\\")
            for index in range(0, len(pieces), 2):
                pieces[index] = pattern.sub(literal, pieces[index])
        return "".join(pieces)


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
    """Tells the vault of the `.env` files around the application's folder, and its script's."""
    folders = [cwd]
    for word in spec.command[1:]:
        if os.path.isfile(cwd / word):
            folders.append((cwd / word).parent.resolve())
    for folder in dict.fromkeys(folders):
        for variables in dotenv_variables(folder):
            vault.learn(variables)
        for path in dotenv_files_around(folder):
            vault.learn(read_dotenv(path), are_set=path.name in USUAL_NAMES)
    for name, text in spec.env.items():
        if is_secret_name(name):
            vault.learn_keys(variables_in(text))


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
