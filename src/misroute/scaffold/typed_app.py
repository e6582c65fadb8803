"""Reads `--app` and `--env`, as they were typed, into the keys of a suite's `app`."""

import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

import yaml

from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject
from misroute.suites.specs import AppSpec

_MAPPING = re.compile(r"""\s*\{\s*["']?\w+["']?\s*:""")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_SHELL_WORDS = ("|", "||", "&&", "&", ";", "<", ">", ">>", "2>&1")
_SECRET_NAME = re.compile(r"\w*(KEY|TOKEN|SECRET|PASSWORD)", re.IGNORECASE)
_LONGEST_DUMMY = 12  # characters


def typed_keys(text: str, variables: Sequence[str]) -> JsonObject:
    """Returns the keys that were given. `text` is a command, or a YAML mapping of keys."""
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
