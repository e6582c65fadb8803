"""Reads `init --app` and `--env` into the keys of a suite's `app`."""

import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject
from misroute.files.yamlfile import parse_yaml
from misroute.scaffold.typed_secrets import refuse_secrets
from misroute.suites.specs import AppSpec

_FUNCTION = re.compile(r"[^\s{}=]+:[A-Za-z_]\w*(\.\w+)*")
_MAPPING = re.compile(r"""\s*\{\s*["']?\w+["']?\s*:""")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_SHELL_WORDS = ("|", "||", "&&", "&", ";", "<", ">", ">>", "2>&1")


@dataclass(frozen=True)
class AppOptions:
    """What the user has said about the application."""

    typed: str  # a command, a function, or a YAML mapping of the keys of `app`
    variables: Sequence[str] = ()  # each is NAME=VALUE


def typed_keys(given: AppOptions) -> JsonObject:
    """Returns the keys, first the one that says how the application is started."""
    keys: JsonObject
    if _MAPPING.match(given.typed):
        keys = _read_mapping(given.typed)
    else:
        keys = {"command": _split(given.typed)}
    way = "serve" if keys.get("serve") else "command"
    words = list(keys.pop(way, []))
    variables = list(given.variables)
    while words and _ASSIGNMENT.fullmatch(words[0]):  # as a shell takes them
        variables.insert(0, words.pop(0))
    for variable in variables:
        assignment = _ASSIGNMENT.fullmatch(variable)
        if assignment is None:
            raise InputError("--env takes NAME=VALUE", "Write it as in --env 'LLM_URL={url}'.")
        keys.setdefault("env", {})[assignment[1]] = assignment[2]
    refuse_secrets(keys | {way: words}, "--app")
    if not words and keys.get("function"):
        return {"function": keys["function"]} | keys
    if not words:
        remedy = "Write it as in --app 'node agent.js {prompt}', or --app agent.py:answer."
        raise InputError("--app has no command", remedy)
    if way == "command" and words[1:] in ([], ["{prompt}"]) and _FUNCTION.fullmatch(words[0]):
        return {"function": words[0]} | keys
    if words[0] == sys.executable:
        words[0] = "{python}"
    return {way: words} | keys


def _read_mapping(text: str) -> JsonObject:
    try:
        content = parse_yaml(text, Path())
    except (yaml.YAMLError, UnicodeError):
        remedy = """Write it as in '{command: [node, agent.js, "{prompt}"], timeout: 120}'."""
        raise InputError("--app starts like a YAML mapping, but is none", remedy) from None
    spec = AppSpec.read(content, Location(Path()), "--app")
    if spec.saved:
        raise InputError("--app takes no `saved`", "Add it to the suite once that is written.")
    keys = spec.model_dump(exclude_unset=True, exclude_none=True, by_alias=True)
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
