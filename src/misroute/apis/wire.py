"""What the APIs' readers share: events, arguments, call ids, and tolerance of odd types."""

import re
from collections.abc import Iterator
from typing import Any

from misroute.apis.faults import Fault, FaultKind
from misroute.core.answers import Call
from misroute.core.jsontext import JsonObject, compact, digest
from misroute.core.text import shorten, well_formed
from misroute.files.jsonfile import parse_json

DONE = "[DONE]"
_LINE_END = re.compile(r"\r\n|\n|\r")  # not str.splitlines: JSON text may hold U+2028 unescaped
_EVENT_START = re.compile(r"\s*(data|event|error|id|retry)?:")
DATA_URL = re.compile(r"data:([^;,]+)[^,]*;base64,(.*)", re.S)  # a media type, and the data


def is_stream(body: str) -> bool:
    """Tells a stream by its body, as some servers ignore `stream` or mislabel the content."""
    return _EVENT_START.match(body) is not None


def events(body: str) -> Iterator[JsonObject | str]:
    """Yields each server-sent event: an object, or DONE. Any error has the key `error`."""
    kind = ""
    lines: list[str] = []
    for line in [*_LINE_END.split(body), ""]:
        field, _, value = line.partition(":")
        field, value = field.strip(), value.strip()
        if field == "event":
            kind = value
        elif field == "data" and value:
            lines.append(value)
        elif field == "error" and value:
            kind = "error"
            lines.append(value)
        # An event ends at a blank line. Some servers leave that out after one whole line of data.
        if lines and (not line or len(lines) == 1):
            event = _event(kind, "".join(lines))
            if event is not None:
                yield event
                kind, lines = "", []
            elif not line:
                raise broken_stream("holds an event that is not JSON")


def as_stream(decoded: list[JsonObject]) -> str:
    """Returns the body in which these events came."""
    return "".join(f"data: {compact(event)}\n\n" for event in decoded)


def _event(kind: str, data: str) -> JsonObject | str | None:
    """Returns the event that the data stands for, or None if the data is not whole."""
    if data == DONE:
        return DONE
    try:
        value = parse_json(data)
    except ValueError:
        if kind == "error":
            return {"error": data}
        return None
    if not isinstance(value, dict) and "{" in data and kind != "error":
        raise broken_stream("holds an event that is no JSON object")
    event = as_object(value)
    if "error" in (kind, event.get("object"), event.get("type")):
        return {"error": event.get("error") or event or data}
    return event


def broken_stream(how: str = "stopped before its end") -> Fault:
    return Fault(FaultKind.SERVER, f"the stream {how}", transient=True)


def no_answer(what: str) -> Fault:
    return Fault(FaultKind.SERVER, f"the response has no {what}", transient=True)


def as_object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[JsonObject]:
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, dict)]


def copied_objects(value: Any) -> list[JsonObject]:
    """Returns a copy of each object in a list, which a reader may then change."""
    return [dict(item) for item in as_objects(value)]


def first_object(value: Any) -> JsonObject:
    """Returns the first object in a list, or an empty one."""
    return next(iter(as_objects(value)), {})


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: Any) -> int:
    if isinstance(value, int | float) and 0 < value < 2**40:
        return int(value)
    return 0


def served_by(model: Any, fingerprint: Any = None) -> str | None:
    """Returns who a response says has answered, as in `gpt-5-2026-08-07 (fp_44709d6fcb)`."""
    name = as_text(model).strip()
    if mark := as_text(fingerprint).strip():
        name = f"{name} ({mark})".lstrip()
    return well_formed(shorten(name, 200)) or None


def image_url(part: Any) -> Any:
    """Returns the URL in a Chat Completions image part, or None for any other part."""
    return as_object(as_object(part).get("image_url")).get("url")


def arguments_text(arguments: Any) -> str:
    """Returns a call's arguments as the JSON text to echo. None at all are `{}`."""
    if arguments is None or (isinstance(arguments, str) and not arguments.strip()):
        return "{}"
    if isinstance(arguments, str):
        return well_formed(arguments)
    return well_formed(compact(arguments))


def read_call(name: Any, arguments: Any) -> Call:
    """Returns the call. Arguments that are no JSON object stay text."""
    text = arguments_text(arguments)
    try:
        value = parse_json(text)
        if "\\ud" in text.lower():  # an escape may be half of a surrogate pair
            value = parse_json(well_formed(compact(value)))
    except ValueError:
        value = None
    if not isinstance(value, dict):
        value = text
    return Call(well_formed(as_text(name)), value)


def distinct_ids(given: list[Any], salt: str) -> tuple[str, ...]:
    """Keeps good call ids, and makes stable ones in place of empty and repeated ones."""
    ids: dict[str, None] = {}
    for position, candidate in enumerate(map(as_text, given)):
        if not candidate or candidate in ids:
            candidate = digest(f"{position} {salt}")[:9]  # Mistral wants nine letters or digits
        ids[candidate] = None
    return tuple(ids)


def read_tool_uses(uses: list[JsonObject], id_key: str) -> tuple[tuple[Call, ...], tuple[str, ...]]:
    """Returns the calls in blocks of `name` and `input`, and their ids.

    It gives each block its final id and an object as input, so that it can be sent back.
    """
    calls = []
    given_ids = []
    for use in uses:
        calls.append(read_call(use.get("name"), use.get("input")))
        given_ids.append(use.get(id_key))
    ids = distinct_ids(given_ids, compact(list(map(str, calls))))
    for use, call, call_id in zip(uses, calls, ids, strict=True):
        use |= {id_key: call_id, "input": as_object(call.arguments)}
    return tuple(calls), ids
