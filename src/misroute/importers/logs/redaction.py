"""Takes what `--redact` matches out of everything that an import would write."""

from collections.abc import Sequence
from typing import Any

import regex

from misroute.core.errors import InputError
from misroute.core.jsontext import JsonObject, compact, readable
from misroute.core.limits import PATTERN_SECONDS
from misroute.importers.logs.exchanges import decoded
from misroute.judging.texts import too_slow

MARK = "[redacted]"
# Texts under these keys are words of a protocol or a schema, and no request works without them.
_STRUCTURE = ("role", "type", "format", "required", "$ref", "$schema", "mode", "tool_choice")
_SAMPLE_VALUES = ("default", "example", "examples", "input_examples")
_CALL_IDS = ("id", "tool_call_id")
_MARKS = regex.compile(regex.escape(MARK))
_BASE64 = regex.compile(r"data:[\w/+.-]+;base64,[\w+/=-]*")


class Redactor:
    def __init__(self, patterns: Sequence[str]) -> None:
        self.unmatched = dict.fromkeys(patterns)
        self._call_ids: dict[str, str] = {}  # what stands for each, in one conversation
        self._patterns = []
        for pattern in patterns:
            try:
                self._patterns.append(regex.compile(pattern))
            except regex.error as error:
                problem = f"--redact `{pattern}` is not a regular expression: {error}"
                raise InputError(problem, "Mend it, and put it in single quotes.") from None

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def text(self, text: str) -> str:
        """Returns the text with a mark for each match. Matches that overlap share one."""
        if _BASE64.fullmatch(text):
            return text
        pieces = []
        done = 0
        for start, end in sorted(self._matches(text)):
            if start >= done:
                pieces += [text[done:start], MARK]
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def data(self, value: Any) -> Any:
        """Redacts a user's own JSON, such as arguments: its texts, its keys and its numbers."""
        if isinstance(value, dict):
            return {self.text(key): self.data(member) for key, member in value.items()}
        if isinstance(value, list):
            return list(map(self.data, value))
        if isinstance(value, str):
            return self.text(self._json_text(value))
        if type(value) in (int, float) and self._matches(compact(value)):
            return MARK
        return value

    def definitions(self, value: Any, key: str = "") -> Any:
        """Redacts tools or parameters. Their keys and the tools' names stay."""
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
            return self.text(value)
        return value

    def _message(self, message: JsonObject) -> JsonObject:
        """Redacts a message, one of its calls or one of its parts."""
        redacted = {}
        for key, value in message.items():
            if key in _STRUCTURE and isinstance(value, str):
                pass
            elif key in _CALL_IDS:
                if self._matches(str(value)):  # a call and its result must still find each other
                    value = self._call_id(str(value))
            elif key == "function" and isinstance(value, dict):
                value = value | {"arguments": self._arguments(value.get("arguments"))}
            elif key in ("tool_calls", "content") and _are_typed(value, key):
                value = list(map(self._message, value))
            elif key == "name" and self._matches(str(value)):
                continue  # the APIs allow no brackets in it
            elif key in ("image_url", "file", "source"):
                value = self.definitions(value)
            else:
                value = self.data(value)
            redacted[key] = value
        return redacted

    def messages(self, messages: list[JsonObject]) -> list[JsonObject]:
        self._call_ids = {}
        return list(map(self._message, messages))

    def _call_id(self, logged: str) -> str:
        return self._call_ids.setdefault(logged, f"redacted_{len(self._call_ids)}")

    def _arguments(self, arguments: Any) -> Any:
        if isinstance(arguments, str) and isinstance(decoded(arguments), dict):
            arguments = self._json_text(arguments)
            if self._matches(arguments):  # a pattern that spans key and value
                return "{}"
            return arguments
        return self.data(arguments)

    def _json_text(self, text: str) -> str:
        """Redacts a text that is JSON by its values, as an escape could hide a match."""
        value = decoded(text)
        if not isinstance(value, dict | list):
            return text
        redacted = self.data(value)
        if redacted == value:
            return text
        return readable(redacted)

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
