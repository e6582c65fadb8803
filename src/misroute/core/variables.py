"""`${VAR}` in the settings of a model or an MCP server, whose values may be secret."""

import re
from collections.abc import Callable

REDACTED = "[redacted]"
_VARIABLE = re.compile(r"\$\{(\w+)\}")


def expand(text: str, look_up: Callable[[str], str]) -> str:
    return _VARIABLE.sub(lambda match: look_up(match[1]), text)


def variables_in(text: str) -> list[str]:
    return _VARIABLE.findall(text)


def header_problem(headers: dict[str, str]) -> str | None:
    """Never repeats a value, as an HTTP library's own error would."""
    for name, value in headers.items():
        if not ((name + value).isascii() and (name + value).isprintable()):
            return f"the header {name} would hold a line break or a character outside ASCII"
    return None
