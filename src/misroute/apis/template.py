"""A frame is what an application's request holds around the prompt and the system prompt.

    {"system": [{"type": "text", "text": "⟦system⟧", "cache_control": {"type": "ephemeral"}}],
     "messages": [{"role": "user", "content": "Question: ⟦prompt⟧"}]}

It is in the shape of the application's own API. After a handoff, one of its entries is
`{"⟦handoff⟧": RESULT}`: the model's turns stand there, and the handoff returned RESULT. If a
frame has no such entry, the application hides those turns from the next agent.

An application may trim the prompt or escape it on its way into a template. A placeholder says
which, as in `⟦prompt|strip|json⟧`, so that every case's prompt is treated alike. After a handoff,
`⟦argument:transfer.task⟧` stands for what the model wrote in that argument of its call.
"""

import copy
import html
import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from markupsafe import escape

from misroute.apis import wire
from misroute.apis.conversation import Conversation, PastAnswer
from misroute.apis.spec import ApiSpec
from misroute.core.answers import Call
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject, compact, map_texts, only, without
from misroute.core.messages import SYSTEM_ROLES, text_of
from misroute.core.models import ModelSettings

SYSTEM = "⟦system⟧"
HANDOFF = "⟦handoff⟧"
OTHER_RESULTS = "⟦results⟧"  # beside HANDOFF: those of the same answer's other calls, by tool
CALLS_HASH = "⟦calls⟧"  # beside HANDOFF too: tells which arguments its results are for

_GEMINI_KEYS = ("functionCall", "functionResponse", "function_call", "function_response")
_ID_KEYS = ("tool_call_id", "call_id", "tool_use_id", "toolUseId", "id")
_TEXT_KEYS = ("content", "text", "parts")

# A text's place in a JSON value: the object that holds it, and its key there.
_TextPlace = tuple[JsonObject, str]


_PLACEHOLDER = re.compile(r"⟦prompt[|\w]*⟧")
_ARGUMENT = re.compile(r"⟦argument:[^⟧]*⟧")
_TRIMS: dict[str, Callable[[str], str]] = {
    "": str,
    "|rstrip": str.rstrip,
    "|lstrip": str.lstrip,
    "|strip": str.strip,
}
_ESCAPES: dict[str, Callable[[str], str]] = {
    "": str,
    "|json": lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    "|ascii_json": lambda text: json.dumps(text)[1:-1],
    "|repr": repr,
    "|html": html.escape,
    "|jinja_html": lambda text: str(escape(text)),
}


def cut_frame(api: ApiSpec, fields: JsonObject) -> tuple[JsonObject, str | None, JsonObject]:
    """Cuts a request's fields into the frame, the system prompt and the parameters.

    Of several system texts the longest is the system prompt. The others stay in the frame.
    """
    frame_keys = (api.serving.system_key, api.serving.conversation_key, "stream", "tools")
    fields = dict(sorted(fields.items()))
    frame = copy.deepcopy(only(fields, frame_keys))
    params = without(fields, frame_keys)
    places = list(_system_places(api, frame))
    if not places:
        return frame, None, params
    holder, key = max(places, key=lambda place: len(place[0][place[1]]))
    system = holder[key]
    holder[key] = SYSTEM
    return frame, system, params


def entries_of(api: ApiSpec, fields: JsonObject) -> list[Any]:
    """Returns the entries of the conversation. The Responses API takes a bare text for one."""
    entries = fields.get(api.serving.conversation_key)
    if isinstance(entries, str):
        return [{"role": "user", "content": entries}]
    if isinstance(entries, list):
        return list(entries)
    return []


def role_of(entry: JsonObject) -> Any:
    """Returns an entry's role, or None. A turn of Gemini's that names none is the user's."""
    if "parts" in entry:
        return entry.get("role") or "user"
    return entry.get("role")


def handoff_result(api: ApiSpec, frame: JsonObject) -> str | None:
    """Returns what the handoff to this frame's agent returns, or None if the agent can't see it."""
    if handoff := _handoff_in(entries_of(api, frame)):
        return str(handoff[HANDOFF])
    return None


def other_results(api: ApiSpec, frame: JsonObject) -> JsonObject:
    """Returns what the calls that were made together with the handoff returned, by tool."""
    return wire.as_object(_handoff_in(entries_of(api, frame)).get(OTHER_RESULTS))


def with_results_of(frame: JsonObject | None, other: JsonObject | None) -> JsonObject | None:
    """Returns the frame with the other's results, if the two are for calls with other arguments."""
    for key, entries in (frame or {}).items():
        own, theirs = _handoff_in(entries), _handoff_in((other or {}).get(key))
        if frame and own and theirs and own.get(CALLS_HASH) != theirs.get(CALLS_HASH):
            return frame | {key: [theirs if _is_handoff(each) else each for each in entries]}
    return frame


def plain_texts(entry: Any) -> list[str]:
    """Returns the texts of a message, whichever API's shape it has."""
    return [holder[key] for holder, key in _text_places({"content": entry}, "content")]


def calls_and_results(value: Any) -> Iterator[tuple[str, JsonObject]]:
    """Yields each call and each result in entries of any API, with the id that ties the two.

    Gemini's need no id, and go by their tool's name.
    """
    if isinstance(value, list):
        for item in value:
            yield from calls_and_results(item)
    if not isinstance(value, dict):
        return
    for key in _GEMINI_KEYS:
        if isinstance(value.get(key), dict):
            yield str(value[key].get("id") or value[key].get("name")), value[key]
            return
    for key in _ID_KEYS:
        is_call = key != "id" or not value.keys().isdisjoint(("function", "custom", "input"))
        if isinstance(value.get(key), str) and is_call:
            yield value[key], value
            return
    yield from calls_and_results(list(value.values()))


def result_in(holder: JsonObject) -> str | None:
    """Returns the text of a result that `calls_and_results` gave, or None for a call."""
    for key in ("content", "output", "response"):
        if isinstance(holder.get(key), dict):
            return compact(holder[key])
        if "json" in (block := wire.first_object(holder.get(key))):  # as Bedrock takes a result
            return compact(block["json"])
        if key in holder:
            return "".join(plain_texts(holder[key]))
    return None


def tools_with_other_results(before: list[Any], after: list[Any]) -> list[str]:
    """Names the tools whose results differ, if the entries differ in nothing else."""
    if len(before) != len(after):
        return []
    names = {}
    for call_id, holder in calls_and_results(after):
        if name := wire.as_object(holder.get("function", holder)).get("name"):
            names[call_id] = str(name)
    tools = []
    for old, new in zip(before, after, strict=True):
        pairs = zip(calls_and_results(old), calls_and_results(new), strict=False)
        differing = [now[0] for then, now in pairs if result_in(then[1]) != result_in(now[1])]
        if old != new and not differing:
            return []
        tools += [names.get(call_id, "a tool") for call_id in differing]
    return list(dict.fromkeys(tools))


def framed_body(
    api: ApiSpec,
    settings: ModelSettings,
    frame: JsonObject,
    system: str | None,
    conversation: Conversation,
) -> JsonObject:
    """Returns the body that the application would send for the conversation, without the tools.

    The prompt goes where the application puts it, and a case's earlier messages just before it.
    """
    earlier, prompt, later = _around_prompt(conversation)
    body = api.build(settings, None, []) | _with_system(api, settings, frame, system)
    if settings.stream and "stream" in frame:
        body["stream"] = True
    entries = entries_of(api, body)
    prompt_position = len(entries) - 1
    for position, entry in enumerate(entries):
        if has_placeholder(entry) and not _is_handoff(entry):
            prompt_position = position
    body = with_prompt(body, prompt)
    if not earlier and not later:
        return body

    entries = entries_of(api, body)
    roles_alternate = api.serving.join(entries) == entries  # if not, its model doesn't mind
    later_entries = _rendered(api, settings, later)
    if handoff := _handoff_in(entries):
        position = entries.index(handoff)
        entries[position : position + 1] = later_entries
    else:
        entries += later_entries
    entries[prompt_position:prompt_position] = _rendered(api, settings, earlier)
    if roles_alternate:
        entries = api.serving.join(entries)
    return body | {api.serving.conversation_key: entries}


def _around_prompt(conversation: Conversation) -> tuple[Conversation, str, Conversation]:
    """Returns the prompt, with what precedes and follows it.

    The prompt is what the user said last before the model's first answer. Its images and files
    follow it in a message of their own, as the application was only ever given text.
    """
    found: tuple[int, JsonObject] | None = None
    for position, entry in enumerate(conversation):
        if isinstance(entry, PastAnswer):
            break
        if entry["role"] == "user":
            found = (position, entry)
    if found is None:
        raise CaseError("an application needs a prompt, and `messages` has none from the user")
    position, message = found
    later = conversation[position + 1 :]
    attachments = [part for part in wire.as_objects(message["content"]) if not text_of(part)]
    if attachments:
        later.insert(0, {"role": "user", "content": attachments})
    return conversation[:position], text_of(message["content"]), later


def _rendered(api: ApiSpec, settings: ModelSettings, conversation: Conversation) -> list[Any]:
    body = api.build(settings, None, conversation)
    if api.serving.system_key in body:
        raise CaseError(
            f"`messages` has a system message, and `api: {settings.api}` has room only for the "
            "application's own. Remove it from the case."
        )
    return entries_of(api, body)


def _with_system(
    api: ApiSpec, settings: ModelSettings, frame: JsonObject, system: str | None
) -> JsonObject:
    """Returns the frame with the system prompt, which a variant may have added or removed."""
    if system is None:
        return _without_system(frame)
    if SYSTEM in compact(frame):
        filled: JsonObject = map_texts(frame, lambda text: text.replace(SYSTEM, system))
        return filled
    own = api.build(settings, system, [])
    system_key = api.serving.system_key
    if system_key and system_key in own:
        return frame | {system_key: own[system_key]}
    return frame | {api.serving.conversation_key: entries_of(api, own) + entries_of(api, frame)}


def _without_system(frame: JsonObject) -> JsonObject:
    kept = {}
    for key, value in frame.items():
        if SYSTEM not in compact(value):
            kept[key] = value
        elif isinstance(value, list) and len(value) > 1:
            kept[key] = [entry for entry in value if SYSTEM not in compact(entry)]
    return kept


def _system_places(api: ApiSpec, frame: JsonObject) -> Iterator[_TextPlace]:
    if api.serving.system_key:
        yield from _text_places(frame, api.serving.system_key)
    for entry in wire.as_objects(frame.get(api.serving.conversation_key)):
        if entry.get("role") in SYSTEM_ROLES:
            yield from _text_places(entry, "content")


def _text_places(holder: JsonObject, key: str) -> Iterator[_TextPlace]:
    """Yields the place of the text under a key, or of each text in the parts that stand there."""
    value = holder.get(key)
    if isinstance(value, str) and value:
        yield holder, key
    parts = wire.as_objects(value)
    if isinstance(value, dict):
        parts = [value]
    for part in parts:
        for inner_key in _TEXT_KEYS:
            yield from _text_places(part, inner_key)


def _is_handoff(entry: Any) -> bool:
    return isinstance(entry, dict) and HANDOFF in entry


def _handoff_in(entries: Any) -> JsonObject:
    return next(filter(_is_handoff, wire.as_objects(entries)), {})


def with_prompt(fields: JsonObject, prompt: str) -> JsonObject:
    """Returns a copy of a request's fields, with the prompt in the place of each placeholder."""
    spellings = _spellings(prompt)

    def fill(text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: spellings.get(match[0], match[0]), text)

    filled: JsonObject = map_texts(fields, fill)
    return filled


def with_placeholders(value: Any, prompt: str) -> Any:
    """Returns a copy of a JSON value, with a placeholder wherever the prompt stands."""
    placeholders: dict[str, str] = {}
    for placeholder, spelling in _spellings(prompt).items():
        if spelling:
            placeholders.setdefault(spelling, placeholder)
    longest_first = sorted(placeholders, key=len, reverse=True)

    def mark(text: str) -> str:
        present = [spelling for spelling in longest_first if spelling in text]
        if len(present) == 1:  # the usual, and a pattern for each prompt is slow to compile
            return text.replace(present[0], placeholders[present[0]])
        if present:
            return re.sub("|".join(map(re.escape, present)), lambda m: placeholders[m[0]], text)
        return text

    return map_texts(value, mark)


def has_placeholder(value: Any) -> bool:
    return _PLACEHOLDER.search(json.dumps(value, ensure_ascii=False)) is not None


def argument_placeholder(tool: str, name: str) -> str:
    return f"⟦argument:{tool}.{name}⟧"


def with_arguments(value: Any, handoffs: Sequence[Call]) -> Any:
    """Returns a copy of a JSON value, with the calls' arguments in the place of placeholders."""
    texts = {}
    for call in handoffs:
        for name, argument in wire.as_object(call.arguments).items():
            texts[argument_placeholder(call.name, name)] = str(argument)

    def fill(text: str) -> str:
        return _ARGUMENT.sub(lambda match: texts.get(match[0], ""), text)

    return map_texts(value, fill)


def _spellings(prompt: str) -> dict[str, str]:
    """Returns what each placeholder stands for, the plainest first."""
    spellings = {}
    for escape_name, escaped in _ESCAPES.items():
        for trim_name, trimmed in _TRIMS.items():
            spellings[f"⟦prompt{trim_name}{escape_name}⟧"] = escaped(trimmed(prompt))
    return spellings
