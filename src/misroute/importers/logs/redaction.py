"""Rewrites every text of a request that an import would write, as `--redact` does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import regex

from misroute.core.errors import InputError
from misroute.core.jsontext import JsonObject, compact, readable
from misroute.core.limits import PATTERN_SECONDS
from misroute.importers.keys import MARK, replaced
from misroute.importers.logs.exchanges import decoded
from misroute.judging.texts import too_slow

# Texts under these keys are words of a protocol or a schema, and no request works without them.
_STRUCTURE = ("role", "type", "format", "required", "$ref", "$schema", "mode", "tool_choice")
_SAMPLE_VALUES = ("default", "example", "examples", "input_examples")
_CALL_IDS = ("id", "tool_call_id")
_MARKS = regex.compile(regex.escape(MARK))
_NUMBER = regex.compile(r"[\d.e+-]+")
_BASE64 = regex.compile(r"data:[\w/+.-]+;base64,[\w+/=-]*")


class Rewriter(ABC):
    """Goes through the parts of a request, and changes no text that its structure needs."""

    def __init__(self) -> None:
        self._call_ids: dict[str, str] = {}  # what stands for each, in one conversation

    @abstractmethod
    def text(self, text: str, name: str = "") -> str:
        """Returns what is written for a text. `name` is the key under which it stands."""

    def data(self, value: Any, name: str = "") -> Any:
        """Rewrites a user's own JSON, such as arguments: its texts, its keys and its numbers."""
        if isinstance(value, dict):
            members = {}
            for key, member in value.items():
                is_vague = key in ("number", "value")  # as in {"phone": {"number": ...}}
                members[self.text(key)] = self.data(member, name if is_vague and name else key)
            return members
        if isinstance(value, list):
            return [self.data(item, name) for item in value]
        if isinstance(value, str) and not _BASE64.fullmatch(value):
            return self._json_text(value, name)
        if type(value) in (int, float):
            text = self.text(compact(value), name)
            if not _NUMBER.fullmatch(text):
                return MARK
            if text != compact(value):
                return type(value)(text)
        return value

    def definitions(self, value: Any, key: str = "") -> Any:
        """Rewrites tools or parameters. Their keys and the tools' names stay."""
        if key in _SAMPLE_VALUES:
            return self.data(value)
        if isinstance(value, dict):
            members = {}
            for inner, member in value.items():
                members[inner] = self.definitions(member, inner)
            return members
        if isinstance(value, list):
            return [self.definitions(item, key) for item in value]
        if isinstance(value, str) and key not in (*_STRUCTURE, "name"):
            return self.data(value)
        return value

    def _message(self, message: JsonObject) -> JsonObject:
        """Rewrites a message, one of its calls or one of its parts."""
        redacted = {}
        for key, value in message.items():
            if key in _STRUCTURE and isinstance(value, str):
                pass
            elif key in _CALL_IDS:
                if self._changes(value):  # a call and its result must still find each other
                    value = self._call_id(str(value))
            elif key == "function" and isinstance(value, dict):
                value = value | {"arguments": self._arguments(value.get("arguments"))}
            elif key in ("tool_calls", "content") and _are_typed(value, key):
                value = list(map(self._message, value))
            elif key == "name" and self._changes(value):
                continue  # the APIs allow no brackets in it
            elif key in ("image_url", "file", "source"):
                value = self.definitions(value)
            else:
                value = self.data(value, key)
            redacted[key] = value
        return redacted

    def messages(self, messages: list[JsonObject]) -> list[JsonObject]:
        self._call_ids = {}
        return list(map(self._message, messages))

    def _call_id(self, logged: str) -> str:
        return self._call_ids.setdefault(logged, f"redacted_{len(self._call_ids)}")

    def _changes(self, value: Any) -> bool:
        return self.text(str(value)) != str(value)

    def _arguments(self, arguments: Any) -> Any:
        return self.data(arguments)

    def _json_text(self, text: str, name: str) -> str:
        """Rewrites a text that is JSON by its values, as an escape could hide a match."""
        value = decoded(text)
        if not isinstance(value, dict | list):
            return self.text(text, name)
        rewritten = self.data(value)
        if rewritten == value:
            return text
        return readable(rewritten)


class Redactor(Rewriter):
    """Takes out what `--redact` matches."""

    def __init__(self, patterns: Sequence[str]) -> None:
        super().__init__()
        self.unmatched = dict.fromkeys(patterns)
        self._patterns = []
        for pattern in patterns:
            try:
                self._patterns.append(regex.compile(pattern))
            except regex.error as error:
                problem = f"--redact `{pattern}` is not a regular expression: {error}"
                raise InputError(problem, "Mend it, and put it in single quotes.") from None

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def text(self, text: str, name: str = "") -> str:
        return replaced(text, [(start, end, MARK) for start, end in self._matches(text)])

    def _json_text(self, text: str, name: str) -> str:
        return self.text(super()._json_text(text, name))  # a pattern may span key and value

    def _arguments(self, arguments: Any) -> Any:
        redacted = self.data(arguments)
        if isinstance(decoded(arguments), dict) and not isinstance(decoded(redacted), dict):
            return "{}"
        return redacted

    def _matches(self, text: str) -> list[tuple[int, int]]:
        spans = []
        marks = [found.span() for found in _MARKS.finditer(text)]
        for pattern in self._patterns:
            try:
                found = [each.span() for each in pattern.finditer(text, timeout=PATTERN_SECONDS)]
            except TimeoutError:
                raise SlowPatternError(str(too_slow(pattern.pattern, "a logged text"))) from None
            for start, end in found:
                if start < end and not any(left <= start and end <= right for left, right in marks):
                    spans.append((start, end))
                    self.unmatched.pop(pattern.pattern, None)
        return spans


class SlowPatternError(Exception):
    """A pattern ran out of time. It ends the import, and is no fault of one line."""


def _are_typed(value: Any, key: str) -> bool:
    """Whether it is a list of calls or of parts, and not a tool's result as data."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        return False
    return key == "tool_calls" or all("type" in item for item in value)
