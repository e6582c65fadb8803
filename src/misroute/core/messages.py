"""Messages in the Chat Completions shape, which is how cases hold them, and tools' results."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from misroute.core.jsontext import JsonObject, digest
from misroute.core.text import shorten

SYSTEM_ROLES = ("system", "developer")
TEXT_PARTS = ("text", "input_text", "output_text")  # the types of the parts that hold text

_LONGEST_RESULT = 1000  # characters that a report keeps of a tool's result


@dataclass(frozen=True)
class Image:
    media_type: str  # such as image/png
    data: str = field(repr=False)  # in base64

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"

    @cached_property
    def digest(self) -> str:
        return digest(self.data)


@dataclass(frozen=True, slots=True)
class Illustrated:
    """A real tool's result that has images, and may have text."""

    text: str
    images: tuple[Image, ...]


class Unstated(str):
    """The result of a call that its case gives none. To the model it is text like any other."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Computed:
    """A result that a function makes of the call's arguments. A report has only its source."""

    source: str
    function: Callable[[JsonObject], str] | None = field(default=None, compare=False)
    code: str | None = field(default=None, compare=False)  # a digest of the function's code


ToolResult = str | Image | Illustrated  # what the model is told
Returns = str | Image | Computed  # what a case says


def text_and_images(result: ToolResult) -> tuple[str, tuple[Image, ...]]:
    if isinstance(result, Illustrated):
        return result.text, result.images
    if isinstance(result, Image):
        return "", (result,)
    return result, ()


def text_of(content: Any) -> str:
    """Returns the text of a message's content, be it a string or a list of parts."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "".join(map(text_of, content))
    if isinstance(content, dict) and content.get("type") in TEXT_PARTS:
        return text_of(content.get("text"))
    return ""


def last_prompt(messages: tuple[JsonObject, ...]) -> str:
    """Returns what the user said last, or the last message if none is the user's."""
    for message in reversed(messages):
        if message["role"] == "user":
            return text_of(message.get("content"))
    return text_of(messages[-1].get("content"))


def history(messages: tuple[JsonObject, ...]) -> tuple[tuple[str, str], ...]:
    """Returns each message's role and text, for a report. A prompt alone is no history."""
    if len(messages) == 1:
        return ()
    said = []
    for message in messages:
        text = text_of(message.get("content"))
        if message["role"] == "tool":
            text = brief_result(text)
        lines = [text, *map(_call_text, message.get("tool_calls") or [])]
        said.append((str(message["role"]), "\n".join(filter(None, lines))))
    return tuple(said)


def brief_result(result: ToolResult) -> str:
    """Returns as much of a tool's result as a report keeps."""
    text, images = text_and_images(result)
    parts = [shorten(text, _LONGEST_RESULT), *(f"({image.media_type})" for image in images)]
    return " ".join(filter(None, parts))


def _call_text(call: Any) -> str:
    match call:
        case {"function": {"name": name, "arguments": arguments}}:
            return f"{name}({arguments})"
    return str(call)
