"""Makes edits to tools' definitions and annotations, for `Configuration.apply`."""

from collections.abc import Iterator
from dataclasses import replace

from misroute.core.edits import Edit, by_name, signature_of
from misroute.core.jsontext import JsonObject
from misroute.core.namespaces import described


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
