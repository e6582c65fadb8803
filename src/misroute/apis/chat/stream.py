"""Puts a Chat Completions stream together into the response that it stands for."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from misroute.apis import wire
from misroute.core.jsontext import JsonObject, compact
from misroute.core.messages import text_of
from misroute.files.jsonfile import parse_json

_GROWING = ("content", "reasoning", "reasoning_content", "refusal")
_MOST_NAME_PARTS = 128


@dataclass
class _PartialCall:
    id: str
    index: Any
    name_parts: list[str] = field(default_factory=list)
    argument_parts: list[str] = field(default_factory=list)
    extras: JsonObject = field(default_factory=dict)

    @property
    def has_whole_arguments(self) -> bool:
        if not (self.argument_parts and self.argument_parts[-1].rstrip().endswith("}")):
            return False
        try:
            parse_json("".join(self.argument_parts))
        except ValueError:
            return False
        return True

    def name(self, offered: Collection[str]) -> str:
        """Returns the name. Its parts are pieces of it, or else the whole again and again."""
        joined = "".join(self.name_parts)
        if len(set(self.name_parts)) == 1 and joined not in offered:
            return self.name_parts[0]
        return joined

    def as_entry(self, offered: Collection[str]) -> JsonObject:
        """Returns the call as an entry of a message's `tool_calls`."""
        text = "".join(self.argument_parts)
        if "custom" in self.extras:
            return {"id": self.id, "custom": {"name": self.name(offered), "input": text}}
        function = {"name": self.name(offered), "arguments": text}
        return {"id": self.id, **self.extras, "function": function}


class _Calls:
    """Sorts fragments into calls. Servers misuse both `index` and `id`, so neither is trusted."""

    def __init__(self, offered: Collection[str]) -> None:
        self._offered = offered
        self._calls: list[_PartialCall] = []
        self._latest: dict[Any, _PartialCall] = {}  # by index, and under None the very latest
        self._by_id: dict[tuple[str, Any], _PartialCall] = {}

    def add(self, fragment: JsonObject) -> None:
        function = wire.as_object(fragment.get("function"))
        if custom := wire.as_object(fragment.get("custom")):
            function = {"name": custom.get("name"), "arguments": custom.get("input")}
        call_id = wire.as_text(fragment.get("id"))
        name = wire.as_text(function.get("name"))
        text = _argument_text(function.get("arguments"))
        index = fragment.get("index")
        if not isinstance(index, int):
            index = None
        call = self._by_id.get((call_id, index)) or self._latest.get(index)
        if call is None or self._starts_another(call, call_id, name, text):
            call = _PartialCall(call_id, index)
            self._calls.append(call)
        call.id = call.id or call_id
        if name and call.name_parts != [name, name] and len(call.name_parts) < _MOST_NAME_PARTS:
            call.name_parts.append(name)
        if text:
            call.argument_parts.append(text)
        for key, value in fragment.items():
            if value and key not in ("id", "function"):
                call.extras[key] = value
        self._latest[index] = call
        self._latest[None] = call
        if call_id:
            self._by_id[call_id, index] = call

    def _starts_another(self, call: _PartialCall, call_id: str, name: str, text: str) -> bool:
        """Returns whether a fragment begins a new call, rather than continuing `call`."""
        if not (name and call.name_parts):
            return False
        so_far = call.name(self._offered)
        new_id = bool(call_id and call.id) and self._by_id.get((call_id, call.index)) is not call
        looks_new = name != so_far or text.lstrip().startswith("{") or (new_id and not text)
        if looks_new and call.has_whole_arguments:
            return True
        if call.argument_parts:
            wants_value = call.argument_parts[-1].rstrip().endswith((":", ",", "["))
            return new_id and (name != so_far or (text.startswith("{") and not wants_value))
        # No arguments so far: more of the name, the name again, or a call after one without any.
        if name == so_far:
            return new_id and not text
        if any(tool.startswith(so_far + name) for tool in self._offered):
            return False
        return new_id or (so_far in self._offered and name in self._offered)

    def finished(self) -> list[JsonObject]:
        calls = self._calls
        if all(call.index is not None for call in calls):
            calls = sorted(calls, key=lambda call: call.index)
        return [call.as_entry(self._offered) for call in calls]


def _argument_text(arguments: Any) -> str:
    """Returns a fragment's arguments as text. Some servers send them as an object."""
    if isinstance(arguments, str | None):
        return arguments or ""
    return compact(arguments)


def assemble(events: Iterable[JsonObject | str], offered: Collection[str]) -> JsonObject:
    message: JsonObject = {}
    texts: dict[str, list[str]] = {}
    calls = _Calls(offered)
    finish = native_finish = usage = model = fingerprint = tier = None
    done = answered = False
    for event in events:
        if not isinstance(event, dict):
            done = True
            continue
        if event.get("error"):
            return event
        usage = event.get("usage") or wire.as_object(event.get("x_groq")).get("usage") or usage
        model = event.get("model") or model
        tier = event.get("service_tier") or tier
        fingerprint = event.get("system_fingerprint") or fingerprint
        for choice in wire.as_objects(event.get("choices")):
            if choice.get("error"):
                return choice
            if choice.get("index"):  # with `n` above 1, the first choice is the answer
                continue
            answered = True
            finish = choice.get("finish_reason") or finish
            native_finish = choice.get("native_finish_reason") or native_finish
            _absorb(wire.as_object(choice.get("delta")), message, texts, calls)
    if not (done or finish):
        raise wire.broken_stream()
    if not answered:
        return {"choices": [], "usage": usage}
    for key, parts in texts.items():
        message[key] = "".join(parts)
    message["tool_calls"] = calls.finished()
    choice = {"message": message, "finish_reason": finish, "native_finish_reason": native_finish}
    served = {"model": model, "system_fingerprint": fingerprint, "service_tier": tier}
    return {"choices": [choice], "usage": usage, **served}


def _absorb(
    delta: JsonObject, message: JsonObject, texts: dict[str, list[str]], calls: _Calls
) -> None:
    for key, value in delta.items():
        if value is None:
            continue
        if key == "tool_calls":
            for fragment in wire.as_objects(value):
                calls.add(fragment)
        elif key in _GROWING:
            texts.setdefault(key, []).append(text_of(value))
        elif key == "reasoning_details":
            for detail in wire.as_objects(value):
                _add_detail(message.setdefault(key, []), detail)
        elif key in ("extra_content", "thought_signature", "function_call"):
            message.setdefault(key, value)


def _add_detail(details: list[JsonObject], detail: JsonObject) -> None:
    """Adds a piece of a reasoning block. OpenRouter streams pieces, and wants each block whole."""
    if not details or "data" in detail or _block_of(details[-1]) != _block_of(detail):
        details.append(dict(detail))
        return
    last = details[-1]
    for key, value in detail.items():
        if key in ("text", "summary"):
            last[key] = wire.as_text(last.get(key)) + wire.as_text(value)
        elif value:
            last[key] = value


def _block_of(detail: JsonObject) -> tuple[Any, Any]:
    return detail.get("type"), detail.get("index")
