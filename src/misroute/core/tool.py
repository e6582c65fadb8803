"""One tool, in no API's shape.

A function in a namespace is a tool too, and bears a copy of its namespace's own keys.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from misroute.core.errors import did_you_mean, suggest
from misroute.core.jsontext import JsonObject, compact, without_none
from misroute.core.text import estimate_tokens, shorten

Api = str  # a key of the table in apis/table.py

SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
AS_SENT = "as_sent"  # whatever else an application sent with it; see apis/shapes.py
HOSTED = "hosted"  # of a provider's own tool: `{"api": ..., "entry": ...}`, the entry as written
FREE_TEXT = "free_text"  # of OpenAI's `custom` tool: its other keys, such as `format`
IN_NAMESPACE = "in_namespace"  # the keys of its namespace, less `type` and `tools`
IN_INPUT = "in_input"  # the number of its item; see apis/responses/tools.py
CACHE_POINT = "cache_point"  # what an entry after this tool says of caching, as Bedrock has it
IS_SKILL = "is_skill"  # marks a tool that reaches a model as core/catalogue.py describes
# Each API's shape says which of these it takes. MCP's own keys go to none.
_PROVIDER_KEYS = (
    "cache_control",
    "defer_loading",
    "output_schema",
    "allowed_callers",
    "input_examples",
    "eager_input_streaming",
)
# The marks above that are mappings, each with the keys that it always has.
_MAPPING_MARKS: dict[str, set[str]] = {
    AS_SENT: {"api"},
    HOSTED: {"api", "entry"},
    IN_NAMESPACE: {"name"},
    FREE_TEXT: set(),
    CACHE_POINT: set(),
}
_MARKS = (*_MAPPING_MARKS, IN_INPUT, IS_SKILL)
_KNOWN_KEYS = {"name", "description", "strict", "annotations", *SCHEMA_KEYS, *_PROVIDER_KEYS}
_UNSENT_KEYS = {"type", "title", "outputSchema", "icons", "execution", "_meta"}


TOOL_SEARCH = "tool_search"
# The types whose calls an application carries out, so that they have arguments to judge.
CLIENT_TYPES = frozenset(
    {"apply_patch", "bash", "computer", "local_shell", "memory", "shell", "text_editor"}
)
_SUFFIX = re.compile(r"(_use)?(_preview|_toolset|_call)?(_\d{8}|_\d{4}_\d\d_\d\d)?$")


class ShapeError(Exception):
    """A tool's definition is unusable. Whoever knows where it was written makes an InputError."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy


@dataclass(frozen=True, eq=False)
class Tool:
    """A function, a skill or a provider's own tool. The marks in `extras` tell which."""

    name: str
    description: str | None = None
    parameters: JsonObject | None = None
    strict: bool | None = None
    annotations: JsonObject = field(default_factory=dict)  # MCP's; never sent
    extras: JsonObject = field(default_factory=dict)
    given_under: str = "function"  # the key that marks the shape in which its source gave it
    schema_fault: str | None = None  # why a lenient reading left `parameters` out

    @classmethod
    def read(cls, entry: Any, *, lenient: bool = False) -> "Tool":
        """Reads a tool in the Chat Completions, Responses, Anthropic or MCP shape.

        `lenient` lets an empty name and a schema that is no object through, for lint to report.
        """
        fields = _flatten(entry)
        name = fields.get("name")
        if not isinstance(name, str) or not (name or lenient):
            raise ShapeError("a tool has no name", "Give it a `name`, as text.")
        _check_keys(name, fields)
        schema = fields.get(_first_key(fields, SCHEMA_KEYS))
        schema_fault = None
        if lenient and not isinstance(schema, dict | None):
            schema, schema_fault = None, f"it is {shorten(compact(schema), 40)}, not an object"
        for key, value, kind, wanted in (
            ("description", fields.get("description"), str, "text"),
            ("parameters", schema, dict, "a JSON Schema object"),
            ("strict", fields.get("strict"), bool, "true or false"),
            ("annotations", fields.get("annotations"), dict, "a mapping"),
        ):
            if value is not None and not isinstance(value, kind):
                raise ShapeError(
                    f"`{key}` of the tool {name} is not {wanted}", f"Make it {wanted}."
                )
        extras = {}
        for key, value in fields.items():
            if key in _PROVIDER_KEYS or _is_our_mark(key, value):
                extras[key] = value
        return cls(
            name=name,
            description=fields.get("description"),
            parameters=schema,
            strict=fields.get("strict"),
            annotations=fields.get("annotations") or {},
            extras=extras,
            given_under=_first_key(entry, ("function", *SCHEMA_KEYS)),
            schema_fault=schema_fault,
        )

    @property
    def definition(self) -> JsonObject:
        """All that can reach a model, in no API's shape. `Tool.read` reads it back."""
        return self._fields("parameters") | self.extras

    @property
    def saved(self) -> JsonObject:
        """The tool in its source's own shape, with all that `Tool.read` needs to give it back."""
        if self.extras.keys() == {HOSTED} and self.extras[HOSTED].keys() == {"api", "entry"}:
            return self.hosted_entry
        return self._with_annotations(self.shaped_as(self) | self.extras)

    @property
    def is_skill(self) -> bool:
        return self.extras.get(IS_SKILL) is True

    @property
    def is_from_mcp(self) -> bool:
        """Whether it came in MCP's shape, from a server or from a copy of its list."""
        return self.given_under == "inputSchema"

    @property
    def destructive(self) -> bool:
        """Whether a call may destroy something. As in MCP, it may unless annotations deny it."""
        if self.is_skill:  # to load one changes nothing
            return False
        hints = self.annotations
        return hints.get("readOnlyHint") is not True and hints.get("destructiveHint") is not False

    @property
    def is_hosted(self) -> bool:
        """Whether it is a provider's own tool, such as a web search, and not the application's."""
        return HOSTED in self.extras

    @property
    def hosted_entry(self) -> JsonObject:
        """A provider's own tool as it was written. Empty for any other."""
        entry: JsonObject = self.extras.get(HOSTED, {}).get("entry", {})
        return entry

    @property
    def hosted_type(self) -> str | None:
        """How a step's `hosted` lists it, if it is a provider's own tool."""
        if not self.is_hosted:
            return None
        kind = hosted_type(str(self.hosted_entry.get("type", "")))
        if kind in ("", "mcp"):
            return self.name
        return kind

    @property
    def is_run_by_provider(self) -> bool:
        """Whether its use shows only in `hosted`, and never as a call with arguments."""
        if not self.is_hosted or self.hosted_entry.get("execution") == "client":
            return False
        return self.hosted_type not in CLIENT_TYPES

    @property
    def is_free_text(self) -> bool:
        """Whether it is OpenAI's `custom` tool, whose one argument is `input`."""
        return self.extras.get(FREE_TEXT) is not None

    @property
    def is_deferred(self) -> bool:
        """Whether it is meant to be hidden until a search finds it."""
        holders = (self.extras, self.extras.get(IN_NAMESPACE) or {}, self.hosted_entry)
        return any(holder.get("defer_loading") is True for holder in holders)

    @property
    def namespace(self) -> str:
        """The name of the namespace that it stands in, or an empty text."""
        return str((self.extras.get(IN_NAMESPACE) or {}).get("name", ""))

    @property
    def own_name(self) -> str:
        """Its name in a request, where `name` may be `namespace.name`."""
        if self.namespace:
            return self.name.removeprefix(f"{self.namespace}.")
        return self.name

    @property
    def full_name(self) -> str:
        """`namespace.name`, or its name if it stands in none."""
        if self.namespace:
            return f"{self.namespace}.{self.own_name}"
        return self.name

    @property
    def as_function(self) -> JsonObject:
        """The tool in the shape of Chat Completions, which most code and people know."""
        function = self._fields("parameters")
        entry = {"type": "function", "function": function}
        if "cache_control" in self.extras:
            entry["cache_control"] = self.extras["cache_control"]
        return entry

    @cached_property
    def estimated_tokens(self) -> int:
        return estimate_tokens(compact(self.hosted_entry or self.as_function))

    def shaped_as(self, other: "Tool") -> JsonObject:
        """Returns the tool in the shape of `other`, which is the one that its application reads."""
        if other.given_under == "function":
            return self.as_function
        return self._with_annotations(self._fields(other.given_under))

    def _with_annotations(self, fields: JsonObject) -> JsonObject:
        if self.annotations:
            return fields | {"annotations": self.annotations}
        return fields

    def _fields(self, schema_key: str) -> JsonObject:
        """Returns what every API's shape has, with the schema under this key."""
        named = {"name": self.name, "description": self.description}
        return without_none({**named, schema_key: self.parameters, "strict": self.strict})


def _is_our_mark(key: str, value: Any) -> bool:
    """Whether misroute wrote this key of a tool. A user's own `hosted: true` is just not sent."""
    if key == IS_SKILL:
        return value is True
    if key == IN_INPUT:
        return type(value) is int
    if key not in _MAPPING_MARKS or not isinstance(value, dict):
        return False
    return _MAPPING_MARKS[key] <= value.keys()


def _first_key(fields: JsonObject, keys: tuple[str, ...]) -> str:
    """Returns the first of the keys that a tool has, or else `parameters`."""
    for key in keys:
        if key in fields:
            return key
    return "parameters"


def _flatten(entry: Any) -> JsonObject:
    """Returns a tool's keys, with those under `function` brought to the top."""
    if not isinstance(entry, dict):
        remedy = "Write it as a mapping with `name`, `description` and `parameters`."
        raise ShapeError(f"a tool can't be of the type {type(entry).__name__}", remedy)
    if entry.get("type") not in (None, "function", "custom"):
        remedy = "Write `type: function`, or a provider's own tool just as its API takes it."
        raise ShapeError(f"a tool of the type `{entry['type']}` is not a function", remedy)
    if isinstance(entry.get("function"), dict):
        outer = dict(entry)
        inner = outer.pop("function")
        return {**outer, **inner}
    return entry


def _check_keys(name: str, fields: JsonObject) -> None:
    """Refuses a misspelt key, which would silently cost the tool its description or schema."""
    has_schema = not fields.keys().isdisjoint(SCHEMA_KEYS)
    missing = [key for key in ("description", "strict", "annotations") if key not in fields]
    for key in sorted(fields.keys() - _KNOWN_KEYS - _UNSENT_KEYS - set(_MARKS)):
        hint = did_you_mean(key, missing)
        if not has_schema:
            hint = suggest(key, [*missing, *SCHEMA_KEYS])
        if hint:
            raise ShapeError(f"the tool {name} has the unknown key `{key}`", hint)


def hosted_type(written: str) -> str:
    """Returns a tool's or a call's type without version or suffix, the same at every provider."""
    if written.startswith(TOOL_SEARCH):
        return TOOL_SEARCH
    if written.endswith("_code_execution"):  # the commands of Anthropic's sandbox
        return "code_execution"
    return _SUFFIX.sub("", written, count=1)


def qualified(tools: Sequence[Tool]) -> list[Tool]:
    """Returns the tools, with `namespace.name` as the name of each whose own is not unique."""
    uses = Counter(tool.own_name for tool in tools)
    named = []
    for tool in tools:
        if tool.namespace and uses[tool.own_name] > 1:
            tool = replace(tool, name=tool.full_name)
        named.append(tool)
    return named


def descriptions_of(definitions: Iterable[JsonObject]) -> dict[str, str | None]:
    """Returns the description of each namespace, by its name."""
    descriptions: dict[str, str | None] = {}
    for definition in definitions:
        if namespace := definition.get(IN_NAMESPACE):
            descriptions.setdefault(namespace.get("name"), namespace.get("description"))
    return descriptions


def described(definition: JsonObject, descriptions: Mapping[Any, str | None]) -> JsonObject:
    """Returns a tool's definition with its namespace's description from these, if they have it."""
    namespace = dict(definition.get(IN_NAMESPACE) or {})
    if namespace.get("name") not in descriptions:
        return definition
    namespace.pop("description", None)
    if descriptions[namespace["name"]] is not None:
        namespace["description"] = descriptions[namespace["name"]]
    return definition | {IN_NAMESPACE: namespace}
