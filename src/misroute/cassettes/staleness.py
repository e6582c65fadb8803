"""Says whether a recording still answers a request, and why not."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from misroute.apis import wire
from misroute.apis.request import HOST, Request
from misroute.apis.table import APIS
from misroute.apis.template import entries_of, plain_texts, role_of, tools_with_other_results
from misroute.apis.toolsets import read_tools, write_tools
from misroute.cassettes.folder import CassetteFolder
from misroute.cassettes.index import Question
from misroute.cassettes.recordings import Recording, Slot
from misroute.core.answers import Answered
from misroute.core.catalogue import Catalogue, unfolded
from misroute.core.configuration import Configuration
from misroute.core.edits import Edit
from misroute.core.jsontext import JsonObject, compact, map_values, readable, without, without_none
from misroute.core.models import server_of
from misroute.core.results import Result
from misroute.core.schemas import with_required_sorted
from misroute.core.secrets import hide_replaced, scrub
from misroute.core.text import before_and_now
from misroute.core.trials import Setup
from misroute.files.jsonfile import parse_json
from misroute.tools.comparing import find_edits

_MOST_LINES = 45
_SAME_SITTING = timedelta(hours=1)  # a provider need not say that it has changed its model
_HOLDS_A_SECRET = "the recording holds a secret. A new one won't, but have the secret replaced"
_ONLY_THE_ORDER = (
    "Only the order of the tools differs. If it varies by run, set `sort_tools: true` under `app`, "
    "or beside `mcp` for an MCP server."
)
_ONLY_REQUIRED = (
    "Only the order of the names under `required` differs, and perhaps that of the tools. If an "
    "MCP server varies it by run, set `sort_tools: true` beside `mcp`."
)
_HOST_DIFFERS = (
    "what the host makes of your sources, as after an edit to a server's name, an annotation or "
    "a skill's other settings"
)
_ONLY_A_RESULT = (
    "Only the result of {} differs. A tool under `run` must give the same result each time, so "
    "point it at test data."
)


def explain(recording: Recording, request: Request, folder: CassetteFolder) -> str:
    """Returns what changed. Cases that are stale for one reason get one text, to be shown once."""
    try:
        recorded = dict(parse_json(recording.identity))
    except (ValueError, TypeError):
        return "the recorded request is unreadable"
    request = request.stored
    hide_replaced(recorded, parse_json(request.identity))
    if scrub(recording.identity) != recording.identity:
        return _HOLDS_A_SECRET
    if recording.api not in APIS:
        return f"it was recorded with `api: {recording.api}`, which this misroute doesn't speak"
    before, old_messages = _split(recording.api, recorded)
    after, new_messages = _split(request.api, request.in_address | request.body)
    lines = _lines(find_edits(before, after))
    if recording.api == request.api:  # another API has another shape for everything
        if recorded.get("tools") != parse_json(request.identity).get("tools"):
            lines = _tool_lines(recording, request.tools, folder) + lines
        if compact(old_messages) != compact(new_messages):
            lines.append("the messages")
            lines += [f"  {line}" for line in _messages_diff(old_messages, new_messages)]
    was, now = server_of(recording.url), server_of(request.url)
    if was != now:
        lines += ["base_url names another server", f"  recorded at {was}, now {now}"]
    if not lines and recorded.get(HOST) != request.body.get(HOST):
        return _HOST_DIFFERS
    if not lines:
        return "the order of the request's keys"
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} more lines"]
    return "\n".join(lines)


def still_answers(recording: Recording, slot: Slot, setup: Setup, request: Request) -> bool:
    """An application and misroute may write the model's earlier turns differently, to no effect."""
    recorded, asked = Question.of(recording, slot.sample), Question.of(request, slot.sample)
    if recorded == asked:
        return True
    if setup.frame is None or not slot.turn or recorded[:2] != asked[:2]:
        return False
    return _says_the_same(recording, request)


def _says_the_same(recording: Recording, request: Request) -> bool:
    """Whether they differ only in how their messages are written, which no model sees."""
    try:
        recorded = dict(parse_json(recording.identity))
    except (ValueError, TypeError):
        return False
    now = parse_json(request.identity)
    key = APIS[request.api].serving.conversation_key
    if compact(without(recorded, [key])) != compact(without(now, [key])):
        return False
    return bool(_meaning(recorded.get(key)) == _meaning(now.get(key)))


def _meaning(value: Any) -> Any:
    """Returns messages without their null members, and without the `index` of a call."""
    if isinstance(value, list):
        return [_meaning(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "function" in value:
        value = without(value, ["index"])
    return map_values(without_none(value), _meaning)


def find_hints(
    recording: Recording, setup: Setup, request: Request, folder: CassetteFolder
) -> list[str]:
    """Returns what to do if a request differs only in a way that may vary by run."""
    has_app, request = setup.frame is not None, request.stored
    if not has_app and not any(tool.is_from_mcp for tool in request.tools):
        return []
    try:
        recorded = dict(parse_json(recording.identity))
    except (ValueError, TypeError):
        return []
    if recording.api != request.api:
        return []
    api = APIS[request.api]
    now = parse_json(request.identity)
    changed = {key for key in recorded | now if recorded.get(key) != now.get(key)}
    changed.discard(HOST)
    if changed == {"tools"} and recording.catalogue:
        before = folder.load_catalogue(recording.catalogue, recording.api)
        was = before.definitions if before else []
        sent = _as_sent(request.tools, request.api).definitions
        if _in_any_order(was) == _in_any_order(sent):
            return [_ONLY_THE_ORDER]
        if _in_any_order(with_required_sorted(was)) == _in_any_order(with_required_sorted(sent)):
            return [_ONLY_REQUIRED]
    if has_app and changed == {api.serving.conversation_key}:
        old, new = entries_of(api, recorded), entries_of(api, now)
        if tools := tools_with_other_results(old, new):
            return [_ONLY_A_RESULT.format(" and ".join(tools))]
    return []


def most_like(request: Request, recordings: Sequence[Recording]) -> Recording | None:
    """Returns the recording that a side request may be an edit of."""
    words = set(re.findall(r"\w+", request.identity))

    def likeness(recording: Recording) -> float:
        own = set(re.findall(r"\w+", recording.identity))
        return len(words & own) / len(words | own)

    alike = [each for each in recordings if _is_raw(each.identity) == _is_raw(request.identity)]
    return max(alike, key=likeness, default=None)


def _is_raw(identity: str) -> bool:
    return identity.startswith('{"request":')


def _in_any_order(definitions: list[JsonObject]) -> list[str]:
    return sorted(map(compact, definitions))


@lru_cache(maxsize=64)
def _as_sent(catalogue: Catalogue, api: Any) -> Catalogue:
    """An API's shape may fill in a default."""
    return Catalogue(unfolded(read_tools(write_tools(catalogue.on_wire, api), api)))


def _split(api: str, body: JsonObject) -> tuple[Configuration, list[Any]]:
    """Returns a request's configuration, without the tools, and its messages."""
    serving = APIS[api].serving
    messages = [each for each in entries_of(APIS[api], body) if isinstance(each, dict)]
    system = body.get(serving.system_key or "")
    if serving.system_key is None and messages and messages[0].get("role") == "system":
        system = messages.pop(0).get("content")
    not_params = ("model", "stream", "tools", HOST, serving.system_key, serving.conversation_key)
    params = {key: value for key, value in body.items() if key not in not_params}
    stream = body.get("stream") is True
    model = {"model": body.get("model"), "api": api, "stream": stream, "params": params}
    if HOST in body:
        model["host"] = wire.as_object(body[HOST]).get("name")
    return Configuration([], "".join(plain_texts(system)) or None, model), messages


def _tool_lines(recording: Recording, offered: Catalogue, folder: CassetteFolder) -> list[str]:
    recorded: Catalogue | None = Catalogue([])
    if recording.catalogue:
        recorded = folder.load_catalogue(recording.catalogue, recording.api)
    if recorded is None:
        return [f"the tools (their recorded copy, {recording.catalogue}.json, is lost or damaged)"]
    if recording.offered is not None:
        recorded = recorded.shortlist(map(str, recording.offered))
    return _catalogue_lines(recorded, offered, recording.api)


@lru_cache(maxsize=64)
def _catalogue_lines(recorded: Catalogue, offered: Catalogue, api: Any) -> list[str]:
    text = compact(recorded.definitions)
    if scrub(text) != text:
        return [_HOLDS_A_SECRET]
    before = Configuration(recorded.definitions, None, {})
    after = Configuration(_as_sent(offered, api).definitions, None, {})
    return _lines(find_edits(before, after))


def _lines(edits: list[Edit]) -> list[str]:
    lines = []
    for edit in edits:
        lines.append(edit.title)
        for detail in edit.details:
            lines.append(f"  {detail}")
    return lines


def _messages_diff(before: list[JsonObject], after: list[JsonObject]) -> list[str]:
    old, new = _transcript(before), _transcript(after)
    if old == new:  # they differ in something that a transcript leaves out
        return before_and_now(readable(before), readable(after))
    return before_and_now(old, new)


def _transcript(messages: list[JsonObject]) -> str:
    parts = []
    for message in messages:
        is_plain = message.keys() <= {"role", "content", "tool_call_id"}
        if is_plain and isinstance(message.get("content"), str):
            parts.append(f"{message.get('role')}: {message['content']}")
        elif _has_only_texts(message):
            parts.append(f"{role_of(message)}: {' '.join(plain_texts(message))}")
        else:
            parts.append(readable(message))
    return " | ".join(parts)


def _has_only_texts(turn: JsonObject) -> bool:
    """Whether it is a turn of Gemini's or Bedrock's with nothing but text in its parts."""
    parts = wire.as_objects(turn.get("parts") or turn.get("content"))
    return bool(parts) and all(part.keys() == {"text"} for part in parts)


def predates(found: Answered, result: Result) -> bool:
    """Whether an answer may be of an earlier model than the one that gave this result."""
    response, answer = found
    times = [turn.recorded_at or "" for sample in result.samples for turn in sample.steps]
    try:
        latest = datetime.fromisoformat(max(times))
        age = latest - datetime.fromisoformat(response.recorded_at)
    except (TypeError, ValueError):  # a time is not known
        return False
    if answer.served_by and result.served_by and answer.served_by not in result.served_by:
        return age >= timedelta(0)
    return age > _SAME_SITTING
