"""Turns what an application sent into a request that is the same in every run.

Secrets are masked, the keys that no model sees are dropped, and what varies is pinned. The prompt
becomes a placeholder, so that cases share what they can.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from misroute.apis import wire
from misroute.apis.credentials import masked_params
from misroute.apis.serving import RawRequest, Sent
from misroute.apis.table import APIS
from misroute.apis.template import (
    CALLS_HASH,
    HANDOFF,
    OTHER_RESULTS,
    argument_placeholder,
    calls_and_results,
    entries_of,
    has_placeholder,
    plain_texts,
    result_in,
    role_of,
    with_placeholders,
)
from misroute.apis.toolsets import read_tools
from misroute.core.answers import Answer, Call
from misroute.core.jsontext import JsonObject, compact, digest, map_texts, only, without
from misroute.core.messages import SYSTEM_ROLES
from misroute.suites.app import Application

PINNED_ID = "00000000-0000-4000-8000-000000000000"
# No model sees these, and they often differ from run to run.
UNSEEN_KEYS = ("user", "metadata", "prompt_cache_key", "safety_identifier", "requestMetadata")
_DISTINCT_LENGTH = 12  # a shorter text may stand in a request by coincidence
_PAST = {"⟦past⟧": None}  # keeps the place of the earlier turns


@dataclass
class Past:
    """What the application has been given in one play of a case."""

    prompt: str
    id: str = PINNED_ID
    answers: list[Answer] = field(default_factory=list)  # to requests with tools
    messages: list[str] = field(default_factory=list)  # the user's later ones
    call: Call | None = None  # the one that leads to the next request
    renames: Mapping[str, str] = field(default_factory=dict)  # a variant's, by the old names


class Framed(NamedTuple):
    whole: Sent  # as it was sent
    bare: Sent  # with one entry in the place of the earlier turns, as apis/template.py describes


class Framer:
    """Frames the requests of one application. Safe to share between threads."""

    def __init__(self, app: Application) -> None:
        self._app = app
        self._tools: dict[str, list[JsonObject]] = {}  # by their text as it was sent

    def chat(self, sent: Sent, past: Past) -> Framed:
        api = APIS[sent.api]
        key = api.serving.conversation_key
        fields = self._unpinned(sent.fields, past)
        entries = entries_of(api, fields)
        start, end = _span_of_past(entries, past)
        turns = entries[start:end]
        if turns:
            fields[key] = [*entries[:start], _PAST, *entries[end:]]
        fields = self._pinned(_with_prompt_marked(fields, key, past.prompt), past)
        whole = replace(sent, tools=self._seen_tools(sent, past), fields=fields)
        bare = replace(whole, fields=_with_arguments_marked(fields, past, is_hidden=not turns))
        if not turns:
            return Framed(whole, bare)
        turns = [self._past_entry(entry, past) for entry in turns]
        handoff = _handoff_entry(turns, past)
        if past.call and past.call.arguments and not self._app.hands_off(past.call.name):
            handoff[CALLS_HASH] = digest(", ".join(map(str, past.answers[-1].calls)))
        return Framed(_with_past(whole, key, turns), _with_past(bare, key, [handoff]))

    def raw(self, raw: RawRequest, past: Past) -> tuple[JsonObject, JsonObject]:
        """Returns the body with a placeholder for the prompt, and with those for arguments too."""
        body = self._unpinned(raw.body, past)
        rest = without(body, ["model"])
        body |= self._pinned(with_placeholders(rest, past.prompt), past)
        return body, _with_arguments_marked(body, past, is_hidden=True)

    def _unpinned(self, fields: JsonObject, past: Past) -> JsonObject:
        fields = map_texts(without(fields, UNSEEN_KEYS), _id_pinner(past))
        return masked_params(fields, self._app.vault, "app")

    def _pinned(self, value: Any, past: Past) -> Any:
        """Applies `pin` to all but the user's own words."""
        if not self._app.pin:
            return value

        def pin(text: str) -> str:
            for message in past.messages:
                if message and message in text:
                    return message.join(map(pin, text.split(message)))
            return self._app.pin_text(text)

        return map_texts(value, pin)

    def _past_entry(self, entry: Any, past: Past) -> Any:
        """The model's own words are not pinned, and its calls get a variant's names back."""
        entry = map_texts(entry, str)
        holders = [holder for _, holder in calls_and_results(entry)]
        for holder in holders:
            named = wire.as_object(holder.get("function", holder))
            if named.get("name") in past.renames:
                named["name"] = past.renames[named["name"]]
        is_a_result = any(result_in(holder) is not None for holder in holders)
        if is_a_result or role_of(wire.as_object(entry)) in ("user", *SYSTEM_ROLES):
            return self._pinned(entry, past)
        return entry

    def _seen_tools(self, sent: Sent, past: Past) -> list[JsonObject]:
        """Equal tools give the same list."""
        text = _id_pinner(past)(compact([sent.api, sent.tools]))
        if text not in self._tools:
            tools = map_texts(sent.tools, _id_pinner(past))
            tools = self._app.pinned(self._app.masked(replace(sent, tools=tools, fields={}))).tools
            if self._app.sort_tools:
                tools = _sorted(tools, sent)
            self._tools[text] = tools
        return self._tools[text]


def _id_pinner(past: Past) -> Callable[[str], str]:
    return lambda text: text.replace(past.id, PINNED_ID)


def _sorted(tools: list[JsonObject], sent: Sent) -> list[JsonObject]:
    """Sorts tools by name, also where an entry holds several, as in Gemini."""
    entries = []
    for entry in tools:
        entry = dict(entry)
        for key in ("functionDeclarations", "function_declarations", "tools"):
            if isinstance(entry.get(key), list):
                entry[key] = sorted(
                    entry[key], key=lambda tool: str(wire.as_object(tool).get("name"))
                )
        entries.append(entry)

    def place(entry: JsonObject) -> tuple[bool, list[str]]:
        names = [tool.name for tool in read_tools([entry], sent.api)]
        return not names, names  # a mark for caching stays behind the tools

    return sorted(entries, key=place)


def _span_of_past(entries: list[Any], past: Past) -> tuple[int, int]:
    """Returns where the model's earlier turns begin and end, with their results and messages."""
    ids: set[str] = set()
    replies = set()
    for answer in past.answers:
        ids.update(answer.call_ids, [call.name for call in answer.calls])
        replies.add(answer.text.strip())
    ids.update(old for old, new in past.renames.items() if new in ids)
    own = []
    for position, entry in enumerate(entries):
        if not past.answers or not isinstance(entry, dict):
            continue
        text = "".join(plain_texts(entry)).strip()
        is_reply = role_of(entry) in ("assistant", "model") and text and text in replies
        has_call = any(call_id in ids for call_id, _ in calls_and_results(entry))
        if is_reply or has_call or entry.get("type") == "reasoning":
            own.append(position)
    if past.messages:
        for position in reversed(range(max(own, default=-1) + 1, len(entries))):
            entry = wire.as_object(entries[position])
            if role_of(entry) == "user" and past.messages[-1] in "".join(plain_texts(entry)):
                own.append(position)
                break
    if not own:
        return 0, 0
    return own[0], own[-1] + 1


def _with_prompt_marked(fields: JsonObject, key: str, prompt: str) -> JsonObject:
    """A short prompt is marked only in the last message of the user's that holds it."""
    entries = fields.get(key)
    if len(prompt) >= _DISTINCT_LENGTH:
        return dict(with_placeholders(fields, prompt))
    if not isinstance(entries, list):
        return fields | dict(with_placeholders(only(fields, [key]), prompt))
    entries = list(entries)
    for position in reversed(range(len(entries))):
        entry = wire.as_object(entries[position])
        if role_of(entry) != "user":
            continue
        entries[position] = entry | with_placeholders(without(entry, ["role", "type"]), prompt)
        if has_placeholder(entries[position]):
            break
    return fields | {key: entries}


def _with_arguments_marked(fields: JsonObject, past: Past, *, is_hidden: bool) -> JsonObject:
    """Puts a placeholder where the request repeats a text argument of the call that led to it.

    To an agent from which that call is hidden, an argument that repeats the prompt is passed on.
    """
    if past.call is None:
        return fields
    placeholders = {}
    for name, value in wire.as_object(past.call.arguments).items():
        if isinstance(value, str) and value:
            placeholder = argument_placeholder(past.call.name, name)
            placeholders[value] = placeholder
            if past.prompt in value and (is_hidden or value != past.prompt):
                placeholders[with_placeholders(value, past.prompt)] = placeholder

    def mark(text: str) -> str:
        for value, placeholder in placeholders.items():
            if text == value or len(value) >= _DISTINCT_LENGTH or has_placeholder(value):
                text = text.replace(value, placeholder)
        return text

    marked = dict(fields)
    for key, value in fields.items():
        if isinstance(value, list | str) or key in ("system", "systemInstruction"):
            marked[key] = map_texts(value, mark)
    return marked


def _handoff_entry(turns: list[Any], past: Past) -> JsonObject:
    """Returns the entry that stands for the earlier turns: what the last calls returned."""
    if past.call is None:
        return {HANDOFF: ""}
    results = {}
    for call_id, holder in calls_and_results(turns):
        if (result := result_in(holder)) is not None:
            results[call_id] = result
    answer = past.answers[-1]
    entry: JsonObject = {HANDOFF: ""}
    for call, call_id in zip(answer.calls, answer.call_ids, strict=True):
        result = results.get(call_id, results.get(call.name, ""))
        if call is past.call:
            entry[HANDOFF] = result
        else:
            entry.setdefault(OTHER_RESULTS, {})[call.name] = result
    return entry


def _with_past(sent: Sent, key: str, turns: list[Any]) -> Sent:
    entries = list(sent.fields[key])
    position = entries.index(_PAST)
    entries[position : position + 1] = turns
    return replace(sent, fields=sent.fields | {key: entries})
