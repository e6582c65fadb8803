"""Writes a conversation as the Converse API's messages, and refuses what has no place there."""

import re
from typing import Any

from misroute.apis.conversation import Conversation, PastAnswer
from misroute.apis.converse.blocks import (
    cache_points,
    image_block,
    reasoning_blocks,
    refusal,
    write_blocks,
)
from misroute.apis.message_parts import (
    BOOKKEEPING,
    REASONING_KEYS,
    other_keys,
    replacement_id,
    written_call,
)
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject
from misroute.core.messages import SYSTEM_ROLES, Image, ToolResult

_CALL_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")  # what every model takes


def write_turns(conversation: Conversation) -> tuple[list[JsonObject], list[JsonObject]]:
    """Returns the blocks of the leading system messages, and the messages. Raises CaseError."""
    turns = _Turns()
    for entry in conversation:
        if isinstance(entry, PastAnswer):
            turns.add_answer(entry)
        else:
            turns.add_written(entry)
    return turns.system, turns.messages


class _Turns:
    def __init__(self) -> None:
        self.system: list[JsonObject] = []
        self.messages: list[JsonObject] = []
        self._ids: dict[str, str] = {}  # what the latest written call with each id is sent as

    def add_answer(self, past: PastAnswer) -> None:
        """Adds the model's turn as it came, and the results of its calls."""
        if past.results and not any("toolUse" in block for block in past.answer.echo):
            raise CaseError("`api: converse` can't be told of calls made through another API")
        self._append("assistant", past.answer.echo)
        for call_id, result in past.results_by_id:
            self._append("user", [_result(call_id, [_result_block(result)])])

    def add_written(self, message: JsonObject) -> None:
        """Adds one of a case's own messages, which have the Chat Completions shape."""
        role = message["role"]
        reasoning = reasoning_blocks(message)
        _check_keys(message, has_reasoning=bool(reasoning))
        blocks = write_blocks(message.get("content"))
        if role in SYSTEM_ROLES:
            self._add_system(role, blocks)
            self.system += cache_points(message)
            return
        if role == "tool":
            role = "user"
            blocks = self._written_result(str(message["tool_call_id"]), blocks)
        for call in message.get("tool_calls") or []:
            blocks.append(self._tool_use(call))
        self._append(role, [*reasoning, *blocks, *cache_points(message)])

    def _add_system(self, role: str, blocks: list[JsonObject]) -> None:
        if self.messages:
            raise refusal(f"a {role} message midway", "Move it to the start.")
        for block in blocks:
            if not block.keys() & {"text", "cachePoint", "guardContent"}:
                raise refusal(f"more than text in a {role} message")
        self.system += blocks

    def _tool_use(self, written: JsonObject) -> JsonObject:
        call = written_call(written, "converse")
        for key, value in (written | written["function"]).items():
            if value and key not in ("function", "name", "arguments", *BOOKKEEPING):
                raise refusal(f"a call's `{key}`")
        given = call_id = str(written["id"])
        if given in self._ids or not _CALL_ID.fullmatch(given):
            call_id = replacement_id(given, self._ids.get(given))
        self._ids[given] = call_id
        return {"toolUse": {"toolUseId": call_id, "name": call.name, "input": call.arguments}}

    def _written_result(self, given_id: str, blocks: list[JsonObject]) -> list[JsonObject]:
        """Returns a result's block, and after it the cache points, which it can't hold."""
        if given_id not in self._ids:
            what = f"a result for `{given_id}` without its call"
            raise refusal(what, "Add the call before it, or correct `tool_call_id`.")
        content, points = [], []
        for block in blocks:
            if "cachePoint" in block:
                points.append(block)
            else:
                content.append(block)
        return [_result(self._ids[given_id], content or [{"text": ""}]), *points]

    def _append(self, role: str, blocks: list[Any]) -> None:
        """Adds blocks. Roles must alternate, so they join the last message if it has their role."""
        if self.messages and self.messages[-1]["role"] == role:
            self.messages[-1]["content"] += blocks
        elif blocks:
            self.messages.append({"role": role, "content": list(blocks)})


def _result(call_id: str, content: list[JsonObject]) -> JsonObject:
    """Returns a call's result. It has no `status`, which only some models take."""
    return {"toolResult": {"toolUseId": call_id, "content": content}}


def _result_block(result: ToolResult) -> JsonObject:
    if isinstance(result, Image):
        return image_block(result.media_type, result.data)
    return {"text": result}


def _check_keys(message: JsonObject, *, has_reasoning: bool) -> None:
    keys = other_keys(message)
    if has_reasoning:
        keys = other_keys(message, REASONING_KEYS)
    if keys:
        raise refusal(f"a message's `{keys[0]}`")
