"""`${VAR}` in the settings of a model or an MCP server, whose values may be secret."""

import os
import re
import threading
from collections.abc import Callable

REDACTED = "[redacted]"
_VARIABLE = re.compile(r"\$\{(\w+)\}")

# Listing `os.environ` raises if a variable vanishes meanwhile, and pytest removes one in every
# teardown. So a teardown holds this, as does whatever may list them in another thread.
ENVIRONMENT_LOCK = threading.RLock()


def copy_of_environment() -> dict[str, str]:
    """Returns a copy of the environment's variables. Any thread may call it."""
    with ENVIRONMENT_LOCK:
        return dict(os.environ)


def expand(text: str, look_up: Callable[[str], str]) -> str:
    """Returns the text with each `${VAR}` replaced by what `look_up` gives for its name."""
    return _VARIABLE.sub(lambda match: look_up(match[1]), text)


def variables_in(text: str) -> list[str]:
    return _VARIABLE.findall(text)


def header_problem(headers: dict[str, str]) -> str | None:
    """Says which header can't be sent, if any. It never repeats a value, as libraries do."""
    for name, value in headers.items():
        if not ((name + value).isascii() and (name + value).isprintable()):
            return f"the header {name} would hold a line break or a character outside ASCII"
    return None
