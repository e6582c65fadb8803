"""What changed between two configurations. Stale cases, `diff` and `blame` all speak of edits."""

from dataclasses import dataclass
from typing import Any, Literal

from misroute.core.jsontext import JsonObject, compact, readable
from misroute.core.results import Configuration
from misroute.core.text import marked_diff, printable, shorten

EditKind = Literal[
    "added",
    "removed",
    "description",
    "parameters",
    "order",
    "system",
    "model",
    "params",
    "filter",
    "annotations",
]

_MODEL_KEYS = ("model", "api", "stream")
_ABSENT = object()


@dataclass(frozen=True)
class Edit:
    """`before` and `after` hold the part that changed, or None where there was none.

    That part is a whole definition for `added` and `removed`, a definition without its name and
    description for `parameters`, the names for `order`, and otherwise the text or the settings.
    """

    kind: EditKind
    tool: str | None
    before: Any
    after: Any

    @property
    def title(self) -> str:
        if self.tool is None:
            names = {"order": "order of the tools", "system": "system prompt"}
            return f"~ {names.get(self.kind, self.kind)}"
        if self.kind in ("added", "removed"):
            return printable(f"{'+' if self.kind == 'added' else '-'} tool {self.tool}")
        return printable(f"~ {self.kind} of {self.tool}")

    @property
    def is_prose(self) -> bool:
        return self.kind in ("description", "system")

    @property
    def details(self) -> list[str]:
        """The change itself, as lines of plain text."""
        if self.is_prose:
            return [marked_diff(self.before or "", self.after or "")]
        if self.kind in ("added", "removed"):
            description = (self.after or self.before).get("description")
            return [printable(shorten(description, 300))] if description else []
        if self.kind == "order":
            return [marked_diff(", ".join(self.before), ", ".join(self.after))]
        if self.kind == "filter":
            return [printable(f"{self.before or 'none'} -> {self.after or 'none'}")]
        return changes_by_path(self.before, self.after)


def find_edits(base: Configuration, head: Configuration) -> list[Edit]:
    old = {tool["name"]: tool for tool in base.tools}
    new = {tool["name"]: tool for tool in head.tools}
    edits = [Edit("added", name, None, new[name]) for name in new if name not in old]
    edits += [Edit("removed", name, old[name], None) for name in old if name not in new]
    kept = [name for name in new if name in old]
    candidates = []
    for name in kept:
        candidates += [
            Edit("description", name, old[name].get("description"), new[name].get("description")),
            Edit("parameters", name, _signature(old[name]), _signature(new[name])),
        ]
    candidates += [
        Edit("order", None, [name for name in old if name in new], kept),
        Edit("system", None, base.system, head.system),
        Edit("model", None, _identity(base.model), _identity(head.model)),
        Edit("params", None, base.model.get("params", {}), head.model.get("params", {})),
        Edit("filter", None, base.filter, head.filter),
    ]
    # Compared as text, because a model sees the order of keys, and tells 1 from true.
    return edits + [edit for edit in candidates if compact(edit.before) != compact(edit.after)]


def changes_by_path(before: Any, after: Any, path: str = "") -> list[str]:
    """One line for each place at which two JSON values differ."""
    label = printable(path)
    if before is _ABSENT or after is _ABSENT:
        sign, value = ("+", after) if before is _ABSENT else ("-", before)
        return [f"{sign} {label}: {_brief(value)}"]
    if compact(before) == compact(after):
        return []
    if isinstance(before, dict) and isinstance(after, dict):
        lines = []
        for key in {**before, **after}:
            inner = f"{path}.{key}" if path else key
            lines += changes_by_path(before.get(key, _ABSENT), after.get(key, _ABSENT), inner)
        if [key for key in before if key in after] != [key for key in after if key in before]:
            lines.append(f"~ {label or 'top level'}: the order of the keys")
        return lines
    if isinstance(before, str) and isinstance(after, str) and " " in before + after:
        return [f"~ {label}: {marked_diff(before, after)}"]
    if isinstance(before, list) and isinstance(after, list):
        return [f"~ {label}: {marked_diff(readable(before), readable(after))}"]
    return [f"~ {label}: {_brief(before)} -> {_brief(after)}"]


def _brief(value: Any) -> str:
    return printable(shorten(readable(value), 200))


def _signature(definition: JsonObject) -> JsonObject:
    return {key: value for key, value in definition.items() if key not in ("name", "description")}


def _identity(model: JsonObject) -> JsonObject:
    return {key: model[key] for key in _MODEL_KEYS if key in model}
