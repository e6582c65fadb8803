"""Where two JSON values differ, in lines for a person to read."""

from typing import Any

from misroute.core.jsontext import JsonObject, compact, readable
from misroute.core.text import marked_diff, printable, shorten

_ABSENT = object()


def changes_by_path(
    before: Any, after: Any, path: str = "", *, into_lists: bool = False
) -> list[str]:
    """Returns a line for each place at which two JSON values differ.

    With `into_lists`, two lists of one length are compared entry by entry.
    """
    label = printable(path)
    if before is _ABSENT:
        return [f"+ {label}: {_brief(after)}"]
    if after is _ABSENT:
        return [f"- {label}: {_brief(before)}"]
    if compact(before) == compact(after):
        return []
    are_lists = isinstance(before, list) and isinstance(after, list)
    if are_lists and into_lists and len(before) == len(after):
        before, after = dict(enumerate(before)), dict(enumerate(after))
    if isinstance(before, dict) and isinstance(after, dict):
        lines = []
        for key in {**before, **after}:
            inner = f"{path}.{key}" if path else str(key)
            old, new = before.get(key, _ABSENT), after.get(key, _ABSENT)
            lines += changes_by_path(old, new, inner, into_lists=into_lists)
        if shared_keys(before, after) != shared_keys(after, before):
            lines.append(f"~ {label or 'top level'}: the order of the keys")
        return lines
    if isinstance(before, str) and isinstance(after, str) and " " in before + after:
        return [f"~ {label}: {marked_diff(before, after)}"]
    if are_lists:
        return [f"~ {label}: {marked_diff(readable(before), readable(after))}"]
    return [f"~ {label}: {_brief(before)} -> {_brief(after)}"]


def shared_keys(first: JsonObject, second: JsonObject) -> list[str]:
    """Returns the keys that both have, in the order of the first."""
    return [key for key in first if key in second]


def _brief(value: Any) -> str:
    return printable(shorten(readable(value), 200))
