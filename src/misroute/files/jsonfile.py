"""JSON on the way in: strict, and bounded in size and nesting."""

import json
import math
from pathlib import Path
from typing import Any

from misroute.core import limits
from misroute.core.errors import InputError, Location
from misroute.files.disk import read_bytes


def read_json(path: Path, at: Location | None = None) -> Any:
    try:
        return parse_json(read_bytes(path, at))
    except json.JSONDecodeError as error:
        from misroute.files.mistakes import find_bad_paste  # it would load PyYAML for everyone

        if cause := find_bad_paste(path):
            raise cause from None
        remedy = "Mend it: JSON needs double quotes, and allows no comments or trailing commas."
        where = Location(path, error.lineno)
        raise InputError(f"not valid JSON: {error.msg}", remedy, where) from None
    except ValueError as error:
        remedy = "Save it as UTF-8 JSON, within the limits in docs/limits.md."
        raise InputError(f"unusable JSON: {error}", remedy, Location(path)) from None


def parse_json(text: str | bytes, *, most_values: int = limits.VALUES) -> Any:
    """Returns the value. Raises ValueError for what is not JSON, like NaN, or is past a limit."""
    # Containers cost the most memory, so they are counted before any is built.
    data = text.encode("utf-8", "replace") if isinstance(text, str) else text
    containers = data.count(b"{") + data.count(b"[")
    if containers > most_values:
        raise ValueError(f"it holds more than {most_values:,} values")
    try:
        value = json.loads(text, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise ValueError(f"it nests more than {limits.NESTING} levels deep") from None
    # Reports hold tools and arguments a few levels down, so they get more room.
    room = limits.NESTING
    if most_values != limits.VALUES:
        room *= 2
    if containers > room and nests_deeper(value, room):
        raise ValueError(f"it nests more than {limits.NESTING} levels deep")
    return value


def nests_deeper(value: Any, levels: int) -> bool:
    """Whether lists and dicts lie within each other more than so many levels deep."""
    if not isinstance(value, dict | list):
        return False
    layer: list[Any] = [value]
    for _ in range(levels):
        parents, layer = layer, []
        for children in parents:
            if type(children) is dict:
                children = children.values()
            for child in children:
                if type(child) is dict or type(child) is list:
                    layer.append(child)
        if not layer:
            return False
    return True


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{text} is not a JSON number")
    return number
