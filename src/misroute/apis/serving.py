"""What it takes to stand in for a provider: reading an application's request, and answering it."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from misroute.core.answers import Answer, Call
from misroute.core.jsontext import JsonObject, compact
from misroute.core.models import Destination
from misroute.core.tool import Api


@dataclass(frozen=True)
class Sent:
    """A request that an application sent."""

    api: Api
    model: str
    stream: bool
    tools: list[JsonObject]
    fields: JsonObject  # the rest of its body


@dataclass(frozen=True)
class RawRequest:
    """An application's request that holds no conversation. Its response is served unread."""

    api: Api
    kind: str  # such as `embeddings`
    method: str
    path: str  # what follows the base URL
    body: JsonObject


class Route(NamedTuple):
    """A kind of request. Other services have such paths too, so its body must fit as well."""

    kind: str
    path: str  # a pattern for the end of the path; what comes before it is the base URL
    keys: tuple[str, ...] | None = ()  # those that its body has; None if no body can tell
    method: str = "POST"


@dataclass(frozen=True)
class Routes:
    """The requests that a provider of an API takes."""

    chat: tuple[Route, ...]
    raw: tuple[Route, ...] = ()
    unreadable: tuple[Route, ...] = ()
    hosts: str = "(?!)"  # a pattern for the hosts that serve nothing but models
    header: str = ""  # one that only this API's clients send


class Served(NamedTuple):
    """The body of a response to an application."""

    content_type: str
    body: bytes


@dataclass(frozen=True)
class Serving:
    """An API as an application sees it."""

    read: Callable[[str, JsonObject], Sent | None]  # from a path and a body; None if not this API's
    write: Callable[[Answer, Sent], Served]
    routes: Routes
    conversation_key: str
    system_key: str | None
    common_params: tuple[str, ...] = ()  # those that mean the same in other APIs that list them
    # If its roles must alternate: makes one message of neighbours with the same role.
    join: Callable[[list[Any]], list[Any]] = list
    # Gives the path and the body for a destination, from the usual ones.
    forward: Callable[[Destination, str, JsonObject], tuple[str, JsonObject]] | None = None


def read_sent(api: Api, suffix: str, path: str, body: JsonObject) -> Sent | None:
    """Reads a request to an API that has `model`, `stream` and `tools` in its body."""
    if not path.rstrip("/").endswith(suffix):
        return None
    fields = dict(body)
    model = str(fields.pop("model", ""))
    stream = fields.get("stream") is True
    if stream:
        del fields["stream"]
    tools = pop_tools(fields)
    return Sent(api, model, stream, tools, fields)


def pop_tools(holder: JsonObject) -> list[JsonObject]:
    """Removes and returns the list under `tools`. An empty one stays, to be sent as it was."""
    if not (isinstance(holder.get("tools"), list) and holder["tools"]):
        return []
    tools: list[JsonObject] = holder.pop("tools")
    return tools


def written_arguments(call: Call) -> str:
    """Returns a call's arguments as text. What was no object stays as the model wrote it."""
    if isinstance(call.arguments, str):
        return call.arguments
    return compact(call.arguments)


def as_json(body: JsonObject) -> Served:
    return Served("application/json", json.dumps(body).encode())


def as_events(events: Iterable[JsonObject | str]) -> Served:
    """Returns server-sent events. Each is named by its `type`, if it has one."""
    lines = []
    for event in events:
        if isinstance(event, str):
            lines.append(f"data: {event}\n\n")
            continue
        if "type" in event:
            lines.append(f"event: {event['type']}\n")
        lines.append(f"data: {json.dumps(event)}\n\n")
    return Served("text/event-stream", "".join(lines).encode())
