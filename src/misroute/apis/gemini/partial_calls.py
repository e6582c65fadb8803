"""Puts together a call whose arguments Vertex streams value by value, as `partialArgs`."""

import re
from itertools import pairwise
from typing import Any

from misroute.apis import wire
from misroute.core import limits
from misroute.core.jsontext import JsonObject, without

# A step of a JSON path: `.name`, `[0]`, `['name']` or `["name"]`.
_STEP = re.compile(r"""\.([^.\[]+)|\[(\d{1,9})\]|\['([^']*)'\]|\["([^"]*)"\]""")
_MARKS = ("partialArgs", "willContinue")


def with_calls_joined(parts: list[JsonObject], *, is_cut: bool) -> list[JsonObject]:
    """Returns the parts with one for each call. Raises Fault for pieces that don't add up."""
    joined: list[JsonObject] = []
    whole: JsonObject | None = None  # the part of the call that goes on
    open_texts: set[str] = set()  # the paths of its texts that go on
    for part in parts:
        piece = wire.as_object(part.get("functionCall"))
        if "functionCall" not in part or (whole is None and piece.keys().isdisjoint(_MARKS)):
            joined.append(part)
            continue
        if whole is None or piece.get("name") not in (None, "", whole["functionCall"].get("name")):
            whole = {"functionCall": {"args": {}}}
            joined.append(whole)
            open_texts.clear()
        whole |= without(part, ["functionCall"])
        call = whole["functionCall"]
        call["args"] |= wire.as_object(piece.get("args"))
        for key, value in without(piece, [*_MARKS, "args"]).items():
            if value:
                call[key] = value
        for argument in wire.as_objects(piece.get("partialArgs")):
            _put(call["args"], argument, open_texts)
        if not piece.get("willContinue"):
            whole = None
    if whole is not None and open_texts and not is_cut:
        raise wire.broken_stream("ends inside a call's argument")
    return joined


def _put(arguments: JsonObject, piece: JsonObject, open_texts: set[str]) -> None:
    path = wire.as_text(piece.get("jsonPath"))
    steps: list[str | int] = []
    for found in _STEP.finditer(path):
        steps.append(int(found[2]) if found[2] else found[found.lastindex or 0])
    if not 0 < len(steps) <= limits.NESTING or _STEP.sub("", path) != "$":
        raise wire.broken_stream("holds an argument with an unreadable path")
    holder: Any = arguments
    for step, following in pairwise(steps):
        _make_room(holder, step)
        if holder[step] is None:
            holder[step] = [] if isinstance(following, int) else {}
        holder = holder[step]
    last = steps[-1]
    _make_room(holder, last)
    if "stringValue" in piece or path in open_texts:
        start = wire.as_text(holder[last]) if path in open_texts else ""
        holder[last] = start + wire.as_text(piece.get("stringValue"))
    else:
        holder[last] = piece.get("numberValue", piece.get("boolValue"))
    open_texts.discard(path)
    if piece.get("willContinue"):
        open_texts.add(path)


def _make_room(holder: Any, step: str | int) -> None:
    if isinstance(holder, dict) and isinstance(step, str):
        holder.setdefault(step, None)
    elif isinstance(holder, list) and isinstance(step, int) and step <= len(holder):
        if step == len(holder):
            holder.append(None)
    else:
        raise wire.broken_stream("holds an argument that does not fit the earlier ones")
