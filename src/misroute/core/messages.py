"""The text of messages in the Chat Completions shape, which is how cases hold them."""

from typing import Any

from misroute.core.jsontext import JsonObject


def text_of(content: Any) -> str:
    """The text of a message's content, be it a string or a list of parts."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "".join(map(text_of, content))
    if isinstance(content, dict) and content.get("type") in ("text", "input_text", "output_text"):
        return text_of(content.get("text"))
    return ""


def last_prompt(messages: tuple[JsonObject, ...]) -> str:
    """Returns what the user said last, or the last message if none is the user's."""
    for message in reversed(messages):
        if message["role"] == "user":
            return text_of(message.get("content"))
    return text_of(messages[-1].get("content"))
