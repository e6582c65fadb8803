"""Keeps a secret on the command line out of a new suite, also one that the shell filled in."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from misroute.core.errors import InputError
from misroute.core.secrets import PASSWORD, is_secret_name, read_variable
from misroute.core.vault import Vault
from misroute.files.dotenv import dotenv_variables

_LONGEST_DUMMY = 12  # characters
_PLACEHOLDER = re.compile(r"\{[\w.]+\}")  # `${NAME}` has one too
_NAMED = re.compile(r"([\w-]+)(?:=|: )(.*)", re.DOTALL)  # --token=VALUE, or a header


def refuse_secrets(declared: Any, flag: str) -> None:
    """Raises InputError, which never shows the value, if what a flag gave holds a secret."""
    variables = Vault(dotenv_variables(Path())).finder
    for name, text in _named_texts(declared, flag):
        value = text.removeprefix("Bearer ")
        if len(value) <= _LONGEST_DUMMY:
            continue
        if found := variables.find(value):
            variable = variables.names[found[0][0]].partition(PASSWORD)[0]
            problem = f"{flag} has the secret of the variable {variable}, and a suite holds none"
            raise InputError(problem, f"Write ${{{variable}}} in its place, in single quotes.")
        if _PLACEHOLDER.search(value):
            continue
        for secret, _ in read_variable(name, value).secrets:
            if PASSWORD in secret or is_secret_name(name):
                remedy = (
                    "Put it into a variable, and write ${NAME} in its place, in single quotes. "
                    "If any value will do, write `dummy`."
                )
                raise InputError(f"{name} looks like a secret, and a suite holds none", remedy)


def _named_texts(value: Any, name: str) -> Iterator[tuple[str, str]]:
    """Yields each text with its key or, in a command, with the option that it belongs to."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _named_texts(item, str(key))
    elif isinstance(value, list):
        for previous, item in zip([None, *value], value, strict=False):
            if isinstance(item, str) and (named := _NAMED.fullmatch(item)):
                yield named[1], named[2]
            elif re.fullmatch(r"--[\w-]+", str(previous)) and not str(item).startswith("--"):
                yield from _named_texts(item, str(previous))
            else:
                yield from _named_texts(item, name)
    elif isinstance(value, str):
        yield name, value
