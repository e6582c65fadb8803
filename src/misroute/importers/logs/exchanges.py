"""What every format of log comes down to: a request to a model, and its response."""

from dataclasses import dataclass, field
from typing import Any

from misroute.core.errors import Location
from misroute.core.jsontext import JsonObject, compact
from misroute.core.text import well_formed
from misroute.core.tool import Api
from misroute.files.jsonfile import parse_json

NO_MODEL_CALL = "it is no call to a chat model"
NO_CONTENT = "the messages were not recorded, or were masked or cut short"
FAILED = "the response is an error, or holds no answer"


class NoRoutingError(Exception):
    """The record shows no choice of the model's that a case could pin. The text says why."""


@dataclass
class Record:
    """What an envelope holds, in whichever dialect. Lists have alternatives, the best first."""

    kind: str  # `model`, `tool`, `trace`, `example` (a whole conversation) or any other
    inputs: list[Any]
    outputs: list[Any]
    at: Location = field(init=False)
    tools: list[Any] = field(default_factory=list)
    params: JsonObject = field(default_factory=dict)  # in the tracer's own words
    provider: str | None = None  # None where no tracer stood between, so the API is as logged
    url: str = ""
    status: int = 200
    keeps_tools: bool = False  # whether the logger is known to keep the tools of every request
    shows_call: bool = False  # whether anything but the output says that the model made a call
    left_out: str = ""  # why it is no case
    trace_id: str = ""  # as the user's tool shows it; these five are empty if the log lacks them
    id: str = ""  # of the observation, run or span
    parent_id: str = ""
    started: str = ""  # in ISO 8601 and UTC, so that texts sort by time
    user_words: str = ""  # what the user said to the application, for the whole trace


@dataclass(frozen=True)
class Exchange:
    record: Record
    api: Api
    model: str
    messages: list[JsonObject]  # in the Chat Completions shape, the system prompt included
    tools: Any  # as logged
    fields: JsonObject  # the request's other keys, as `api` names them
    response: Any  # as logged: a body, a stream or a bare message


def decoded(value: Any) -> Any:
    """Returns what a text stands for if it is JSON, as loggers often keep it. Else the value."""
    for _ in range(2):  # some exports encode it twice
        if not isinstance(value, str) or not value.lstrip().startswith(("{", "[", '"')):
            break
        try:
            parsed = parse_json(value)
            if "\\ud" in value.lower():  # an escape may be half of a surrogate pair
                parsed = parse_json(well_formed(compact(parsed)))
        except ValueError:
            break
        value = parsed
    return value


def decoded_object(value: Any) -> JsonObject:
    value = decoded(value)
    if isinstance(value, dict):
        return value
    return {}


def first_of(holder: JsonObject, *keys: str) -> Any:
    """Returns the first value under these keys that is not empty, or None."""
    for key in keys:
        if holder.get(key):
            return holder[key]
    return None


def dig(value: Any, *keys: str) -> Any:
    """Returns what lies under these keys, one within the other, or None."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value
