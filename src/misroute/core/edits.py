"""One change between two configurations: how it reads, and how it is made.

Stale cases, `diff` and `blame` all speak of edits. tools/comparing.py finds them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from misroute.core.jsontext import JsonObject, compact, readable, without
from misroute.core.text import before_and_now, printable, shorten
from misroute.core.tool import HOSTED, described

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
    "frame",
    "agent",
    "namespace",
    "side",
    "app_model",
    "host",
]

ABSENT = object()
# The words that name each kind of edit, before the name of its tool.
_NAMES = {
    "added": "the new tool ",
    "removed": "the removal of the tool ",
    "renamed": "the renaming of ",
    "description": "the description of ",
    "parameters": "the parameters of ",
    "annotations": "the annotations of ",
    "namespace": "the description of the namespace ",
    "system": "the system prompt",
    "order": "the order of the tools",
    "model": "the model",
    "app_model": "the application's own model",
    "params": "the model's parameters",
    "base_url": "the model's address",
    "filter": "the filter",
    "frame": "the text around the prompt",
    "host": "the host",
}


class Place(NamedTuple):
    """Where two JSON values differ. Two mappings here differ only in the order of their keys."""

    path: str
    before: Any  # or ABSENT
    after: Any


class SidePlace(NamedTuple):
    """One of a case's side requests."""

    position: int  # among the base's; of one that was added, among the head's
    name: str


@dataclass(frozen=True)
class Edit:
    """One change between two configurations.

    `before` and `after` hold the part that changed, or None where there was none.
    That part is a whole definition for `added` and `removed`, a definition without its name and
    description for `parameters`, the names for `order`, and otherwise the text or the settings.
    A renamed tool goes by its new name, but by its old one in `order`. An edit of the kind `agent`
    adds or removes a whole agent, and holds its configuration. One of the kind `namespace` is to a
    namespace's description, and `tool` is the namespace's name. One of the kind `side` adds or
    removes a side request, and holds it.
    """

    kind: EditKind
    tool: str | None
    before: Any
    after: Any
    # Of an added tool: the names among which it stands, its own too. Without them it goes last.
    among: Sequence[str] = field(default=(), compare=False, repr=False)
    annotations: JsonObject = field(default_factory=dict, compare=False, repr=False)  # likewise
    agent: str | None = None  # the one that it belongs to, unless that is an application's first
    # Of an edit to a tool that was also renamed: its name wherever the rename is not made.
    old_name: str | None = field(default=None, compare=False, repr=False)
    side: SidePlace | None = None  # the side request that it belongs to
    others: int = 0  # the edits of this part for other cases that it stands for

    @property
    def title(self) -> str:
        """One line that names the edit, such as "the description of get_order"."""
        return printable("".join(words + name for words, name in self.title_parts))

    @property
    def title_parts(self) -> list[tuple[str, str]]:
        """The title as our own words, each with the name that follows them, if one does."""
        how = "the new" if self.after else "the removal of the"
        if self.kind == "agent":
            return [(f"{how} agent ", self.agent or "")]
        if self.side and self.kind == "side":
            return [(f"{how} side request ", self.side.name)]
        parts = [(_NAMES[self.kind], self.tool or "")]
        if self.kind == "renamed":
            parts = [(_NAMES[self.kind], self.before), (" to ", self.after)]
        if self.side:
            parts.append((" of the side request ", self.side.name))
        elif self.agent:
            parts += [(" (agent ", self.agent), (")", "")]
        return parts

    @property
    def is_prose(self) -> bool:
        return self.kind in ("description", "system", "namespace")

    @property
    def details(self) -> list[str]:
        """The change itself, as lines of plain text."""
        if self.is_prose:
            return before_and_now(self.before or "", self.after or "")
        if self.kind in ("added", "removed"):
            description = (self.after or self.before).get("description")
            if not description:
                return []
            return [printable(shorten(description, 300))]
        if self.kind == "order":
            return before_and_now(", ".join(self.before), ", ".join(self.after))
        if self.kind in ("renamed", "agent", "side"):
            return []
        if self.kind in ("filter", "base_url", "app_model", "host"):
            return before_and_now(str(self.before or ""), str(self.after or ""))
        return _lines(self.places)

    @property
    def places(self) -> list[Place]:
        """Where an edit to a JSON value changed it."""
        if self.kind == "frame":
            return _places(self.before or {}, self.after or {}, "", into_lists=True)
        if self.kind == "parameters" and HOSTED in self.before and HOSTED in self.after:
            old, new = self.before[HOSTED].get("entry"), self.after[HOSTED].get("entry")
            if places := _places(old, new, "", into_lists=False):
                return places
        return _places(self.before, self.after, "", into_lists=False)

    def to_dict(self) -> JsonObject:
        """Returns what names the edit in a command's JSON."""
        entry: JsonObject = {"tool": self.tool, "kind": self.kind}
        if self.kind == "renamed":
            entry["old"] = self.before
        if self.agent:
            entry["agent"] = self.agent
        if self.side:
            entry["side"] = self.side.name
        if self.others:
            entry["others"] = self.others
        return entry


def by_name(definitions: list[JsonObject]) -> dict[str, JsonObject]:
    return {definition["name"]: definition for definition in definitions}


def signature_of(definition: JsonObject) -> JsonObject:
    """Returns a tool's definition without its name and description."""
    return without(definition, ("name", "description"))


def edited_tools(definitions: list[JsonObject], edits: list[Edit]) -> list[JsonObject]:
    """Returns the tools' definitions after the edits. Those that were given stay as they are."""
    tools = by_name(definitions)
    names = list(tools)
    for edit in edits:
        if edit.kind == "order":
            names = _reordered(names, edit.after)
    for edit in edits:
        if edit.kind == "renamed":
            names[names.index(edit.before)] = edit.after
            tools[edit.after] = tools[edit.before] | {"name": edit.after}
    descriptions = {}  # of namespaces
    for edit in _by_current_names(edits):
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
                tools[name] = _definition(name, edit.after, signature_of(tools[name]))
            case "parameters":
                tools[name] = _definition(name, tools[name].get("description"), edit.after)
            case "namespace":
                descriptions[name] = edit.after
    return [described(tools[name], descriptions) for name in names]


def edited_annotations(before: dict[str, JsonObject], edits: list[Edit]) -> dict[str, JsonObject]:
    """Returns the annotations of each tool that has any after the edits."""
    after = dict(before)
    for edit in edits:
        if edit.kind == "renamed":
            after[edit.after] = after.pop(edit.before, {})
    for edit in _by_current_names(edits):
        if edit.tool and edit.kind in ("added", "removed"):
            after[edit.tool] = edit.annotations
        elif edit.tool and edit.kind == "annotations":
            after[edit.tool] = edit.after
    return {name: hints for name, hints in after.items() if hints}


def _by_current_names(edits: list[Edit]) -> Iterator[Edit]:
    """Yields the edits. One to a renamed tool goes to its old name, unless the rename is made."""
    renamed = {edit.tool for edit in edits if edit.kind == "renamed"}
    for edit in edits:
        if edit.old_name is None or edit.tool in renamed:
            yield edit
        else:
            yield replace(edit, tool=edit.old_name)


def _reordered(names: list[str], order: list[str]) -> list[str]:
    """Returns the names in that order. One that the order lacks keeps its place."""
    moved = set(order).intersection(names)
    arrivals = (name for name in order if name in moved)
    reordered = list(names)
    for position, name in enumerate(names):
        if name in moved:
            reordered[position] = next(arrivals)
    return reordered


def _place_of(added: Edit, names: list[str]) -> int:
    """Returns where an added tool goes: after the nearest tool that precedes it in the head."""
    if added.tool not in added.among:
        return len(names)
    present = set(names)
    for earlier in reversed(added.among[: added.among.index(added.tool)]):
        if earlier in present:
            return names.index(earlier) + 1
    return 0


def _definition(name: str, description: str | None, signature: JsonObject) -> JsonObject:
    if description is None:
        return {"name": name, **signature}
    return {"name": name, "description": description, **signature}


def changes_by_path(
    before: Any, after: Any, path: str = "", *, into_lists: bool = False
) -> list[str]:
    """Returns lines that show each place at which two JSON values differ.

    With `into_lists`, two lists of one length are compared entry by entry.
    """
    return _lines(_places(before, after, path, into_lists))


def _places(before: Any, after: Any, path: str, into_lists: bool) -> list[Place]:
    if before is ABSENT or after is ABSENT:
        return [Place(path, before, after)]
    if compact(before) == compact(after):
        return []
    are_lists = isinstance(before, list) and isinstance(after, list)
    if are_lists and into_lists and len(before) == len(after):
        before, after = dict(enumerate(before)), dict(enumerate(after))
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return [Place(path, before, after)]
    places = []
    for key in {**before, **after}:
        inner = f"{path}.{key}" if path else str(key)
        places += _places(before.get(key, ABSENT), after.get(key, ABSENT), inner, into_lists)
    if shared_keys(before, after) != shared_keys(after, before):
        places.append(Place(path, before, after))
    return places


def _lines(places: list[Place]) -> list[str]:
    lines = []
    for path, before, after in places:
        place = printable(path) or "the top level"
        if before is ABSENT:
            lines.append(f"added     {place}: {_brief(after)}")
        elif after is ABSENT:
            lines.append(f"removed   {place}: {_brief(before)}")
        elif isinstance(before, dict) and isinstance(after, dict):
            lines.append(f"changed   the order of the keys in {place}")
        else:
            lines.append(f"changed   {place}")
            lines += before_and_now(as_text(before, after), as_text(after, before))
    return lines


def as_text(value: Any, other: Any) -> str:
    """A text needs its quotes only beside a value of another type, or if it is empty."""
    if value and isinstance(value, str) and isinstance(other, str):
        return value
    return readable(value)


def shared_keys(first: JsonObject, second: JsonObject) -> list[str]:
    """Returns the keys that both have, in the order of the first."""
    return [key for key in first if key in second]


def _brief(value: Any) -> str:
    return printable(shorten(readable(value), 200))
