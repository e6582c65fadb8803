"""Which arguments a case checks, once a person has said that a call is right."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from misroute.core.answers import Call
from misroute.core.jsontext import JsonObject, only
from misroute.core.schemas import SchemaView
from misroute.core.steps import Step
from misroute.core.tool import Tool
from misroute.suites.matchers import literal

_WORD = re.compile(r"[^\W\d_]{2,}")
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{8}")  # Thai, Japanese, Chinese


@dataclass(frozen=True)
class Pinning:
    """Every argument is checked but free text, which a model seldom words the same way twice.

    That is text of several words that neither the prompt nor the schema's `enum` has.
    """

    tools: Mapping[str, Tool]
    prompt: str

    def args(self, call: Call) -> JsonObject:
        """Returns `args` as a case writes it. The values stay data, whatever their keys."""
        if not isinstance(call.arguments, dict):
            return {}
        arguments, schema = call.arguments, SchemaView({}, [])
        if call.name in self.tools:
            schema = SchemaView.of(self.tools[call.name])
        pinned = {}
        for key, value in only(arguments, schema.keys or arguments).items():
            if not self._has_free_text(value, schema.member(key)):
                pinned[key] = value
        written: JsonObject = literal(pinned)
        return written

    def _has_free_text(self, value: Any, schema: SchemaView) -> bool:
        if isinstance(value, dict):
            return any(self._has_free_text(value[key], schema.member(key)) for key in value)
        if isinstance(value, list):
            return any(self._has_free_text(item, schema.element()) for item in value)
        if not isinstance(value, str) or schema.lists(value):
            return False
        words = [part for part in value.split() if _WORD.search(part)]
        is_wordy = len(words) > 1 or bool(_UNSPACED.search(value))
        return is_wordy and value.casefold() not in self.prompt.casefold()


def unchecked(steps: Sequence[Step], calls: Iterable[Call]) -> list[str]:
    """Returns the arguments of these calls that may have any value, though the tool is expected."""
    patterns = [pattern for step in steps for pattern in step.expected]
    names: list[str] = []
    for call in calls:
        matchers = [pattern.args for pattern in patterns if pattern.tool == call.name]
        if not matchers or not isinstance(call.arguments, dict):
            continue
        for key in call.arguments:
            if not any(
                each and (each.kind != "object" or key in each.members) for each in matchers
            ):
                names.append(key)
    return list(dict.fromkeys(names))
