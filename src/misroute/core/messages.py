"""The text of messages in the Chat Completions shape, which is how cases hold them."""

from typing import Any

from misroute.core.jsontext import JsonObject


def text_of(content: Any) -> str:
    """The text of a message's content, be it a string or a list of parts."""
    if isinstance(content, list):
        return "".join(text_of(part) for part in content)
    if isinstance(content, dict):
        is_text = content.get("type") in ("text", "input_text", "output_text")
        return text_of(content.get("text")) if is_text else ""
    return content if isinstance(content, str) else ""


def last_prompt(messages: tuple[JsonObject, ...]) -> str:
    users = [message for message in messages if message["role"] == "user"] or list(messages)
    return text_of(users[-1].get("content"))
