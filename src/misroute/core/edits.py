"""What changed between two configurations. Stale cases, `diff` and `blame` all speak of edits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from misroute.core.jsontext import JsonObject, compact, readable
from misroute.core.text import marked_diff, printable, shorten

if TYPE_CHECKING:
    from misroute.core.results import Configuration

EditKind = Literal[
    "added",
    "removed",
    "renamed",
    "description",
    "parameters",
    "order",
    "system",
    "model",
    "params",
    "base_url",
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
    A renamed tool goes by its new name, but by its old one in `order`.
    """

    kind: EditKind
    tool: str | None
    before: Any
    after: Any
    # Of an added tool: the names among which it stands, its own too. Without them it goes last.
    among: Sequence[str] = field(default=(), compare=False, repr=False)
    annotations: JsonObject = field(default_factory=dict, compare=False, repr=False)  # likewise

    @property
    def title(self) -> str:
        if self.tool is None:
            names = {"order": "order of the tools", "system": "system prompt"}
            return f"~ {names.get(self.kind, self.kind)}"
        if self.kind == "added":
            return printable(f"+ tool {self.tool}")
        if self.kind == "removed":
            return printable(f"- tool {self.tool}")
        if self.kind == "renamed":
            return printable(f"~ tool {self.before} renamed to {self.tool}")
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
            if not description:
                return []
            return [printable(shorten(description, 300))]
        if self.kind == "order":
            return [marked_diff(", ".join(self.before), ", ".join(self.after))]
        if self.kind == "renamed":
            return []
        if self.kind in ("filter", "base_url"):
            return [printable(f"{self.before or 'none'} -> {self.after or 'none'}")]
        return changes_by_path(self.before, self.after)

    def to_dict(self) -> JsonObject:
        """What names the edit in a command's JSON."""
        entry = {"tool": self.tool, "kind": self.kind}
        if self.kind == "renamed":
            entry["old"] = self.before
        return entry


def find_edits(base: "Configuration", head: "Configuration") -> list[Edit]:
    """The edits that turn the base into the head: added, removed and renamed tools first."""
    old, new = _by_name(base.tools), _by_name(head.tools)
    renames = tool_renames(base, head)
    old_names = {}  # of the tools that both have, by their new names
    new_names = list(new)
    edits = []
    for name in new:
        if name in old or name in renames:
            old_names[name] = renames.get(name, name)
        else:
            hints = _annotations_of(head, name)
            edits.append(Edit("added", name, None, new[name], among=new_names, annotations=hints))
    kept = dict.fromkeys(old_names.values())
    for name in old:
        if name not in kept:
            edits.append(Edit("removed", name, old[name], None))

    candidates = []
    for name, old_name in renames.items():
        candidates.append(Edit("renamed", name, old_name, name))
    for name, old_name in old_names.items():
        before, after = old[old_name], new[name]
        candidates += [
            Edit("description", name, before.get("description"), after.get("description")),
            Edit("parameters", name, _signature(before), _signature(after)),
        ]
        if base.annotations is not None and head.annotations is not None:
            old_hints, new_hints = _annotations_of(base, old_name), _annotations_of(head, name)
            candidates.append(Edit("annotations", name, old_hints, new_hints))
    candidates += [
        Edit("order", None, _shared_keys(old, kept), list(kept)),
        Edit("system", None, base.system, head.system),
        Edit("model", None, _identity(base.model), _identity(head.model)),
        Edit("params", None, base.model.get("params", {}), head.model.get("params", {})),
        Edit("base_url", None, base.model.get("base_url"), head.model.get("base_url")),
        Edit("filter", None, base.filter, head.filter),
    ]
    for edit in candidates:
        # Compared as text, because a model sees the order of keys, and tells 1 from true.
        if compact(edit.before) != compact(edit.after):
            edits.append(edit)
    return edits


def tool_renames(base: "Configuration", head: "Configuration") -> dict[str, str]:
    """The old name of each tool whose name alone changed, by its new name."""
    old, new = _by_name(base.tools), _by_name(head.tools)
    gone: dict[str, list[str]] = {}
    for name in old:
        if name not in new:
            gone.setdefault(compact(old[name] | {"name": ""}), []).append(name)
    renames = {}
    for name in new:
        if name not in old and (alike := gone.get(compact(new[name] | {"name": ""}))):
            renames[name] = alike.pop(0)
    return renames


def edited_tools(definitions: list[JsonObject], edits: list[Edit]) -> list[JsonObject]:
    """Returns the tools' definitions after the edits. Those that were given stay as they are."""
    tools = _by_name(definitions)
    names = list(tools)
    for edit in edits:
        if edit.kind == "order":
            names = _reordered(names, edit.after)
    for edit in edits:
        if edit.kind == "renamed":
            names[names.index(edit.before)] = edit.after
            tools[edit.after] = tools[edit.before] | {"name": edit.after}
    for edit in edits:
        if edit.tool is None:
            continue
        name = edit.tool
        match edit.kind:
            case "added":
                tools[name] = edit.after
                names.insert(_place_of(edit, names), name)
            case "removed":
                names.remove(name)
            case "description":
                tools[name] = _definition(name, edit.after, _signature(tools[name]))
            case "parameters":
                tools[name] = _definition(name, tools[name].get("description"), edit.after)
    return [tools[name] for name in names]


def edited_annotations(before: dict[str, JsonObject], edits: list[Edit]) -> dict[str, JsonObject]:
    """Returns the annotations of each tool that has any after the edits."""
    after = dict(before)
    for edit in edits:
        if edit.kind == "renamed":
            after[edit.after] = after.pop(edit.before, {})
    for edit in edits:
        if edit.tool and edit.kind in ("added", "removed"):
            after[edit.tool] = edit.annotations
        elif edit.tool and edit.kind == "annotations":
            after[edit.tool] = edit.after
    return {name: hints for name, hints in after.items() if hints}


def changes_by_path(before: Any, after: Any, path: str = "") -> list[str]:
    """One line for each place at which two JSON values differ."""
    label = printable(path)
    if before is _ABSENT:
        return [f"+ {label}: {_brief(after)}"]
    if after is _ABSENT:
        return [f"- {label}: {_brief(before)}"]
    if compact(before) == compact(after):
        return []
    if isinstance(before, dict) and isinstance(after, dict):
        lines = []
        for key in {**before, **after}:
            inner = f"{path}.{key}" if path else key
            lines += changes_by_path(before.get(key, _ABSENT), after.get(key, _ABSENT), inner)
        if _shared_keys(before, after) != _shared_keys(after, before):
            lines.append(f"~ {label or 'top level'}: the order of the keys")
        return lines
    if isinstance(before, str) and isinstance(after, str) and " " in before + after:
        return [f"~ {label}: {marked_diff(before, after)}"]
    if isinstance(before, list) and isinstance(after, list):
        return [f"~ {label}: {marked_diff(readable(before), readable(after))}"]
    return [f"~ {label}: {_brief(before)} -> {_brief(after)}"]


def _reordered(names: list[str], order: list[str]) -> list[str]:
    """The names in that order. One that the order lacks keeps its place."""
    moved = set(order).intersection(names)
    arrivals = (name for name in order if name in moved)
    reordered = list(names)
    for position, name in enumerate(names):
        if name in moved:
            reordered[position] = next(arrivals)
    return reordered


def _place_of(added: Edit, names: list[str]) -> int:
    """Where an added tool goes: right after the nearest of those before it that is there."""
    if added.tool not in added.among:
        return len(names)
    present = set(names)
    for earlier in reversed(added.among[: added.among.index(added.tool)]):
        if earlier in present:
            return names.index(earlier) + 1
    return 0


def _annotations_of(configuration: "Configuration", name: str) -> JsonObject:
    """A tool's annotations, sorted: no model sees their order."""
    annotations = configuration.annotations or {}
    return dict(sorted(annotations.get(name, {}).items()))


def _by_name(definitions: list[JsonObject]) -> dict[str, JsonObject]:
    return {definition["name"]: definition for definition in definitions}


def _shared_keys(first: JsonObject, second: JsonObject) -> list[str]:
    """The keys that both have, in the order of the first."""
    return [key for key in first if key in second]


def _definition(name: str, description: str | None, signature: JsonObject) -> JsonObject:
    if description is None:
        return {"name": name, **signature}
    return {"name": name, "description": description, **signature}


def _brief(value: Any) -> str:
    return printable(shorten(readable(value), 200))


def _signature(definition: JsonObject) -> JsonObject:
    return {key: value for key, value in definition.items() if key not in ("name", "description")}


def _identity(model: JsonObject) -> JsonObject:
    return {key: model[key] for key in _MODEL_KEYS if key in model}
