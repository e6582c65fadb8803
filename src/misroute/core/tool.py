"""One tool, read from any of the four shapes and written in the shape of any API."""

from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Literal

from misroute.core.errors import did_you_mean, suggest
from misroute.core.jsontext import JsonObject, compact
from misroute.core.text import shorten

Api = Literal["chat", "responses", "messages"]

SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
# Keys that only one API knows go to that API alone. MCP's own keys go to none.
_API_KEYS: dict[Api, tuple[str, ...]] = {
    "chat": ("cache_control",),
    "responses": ("defer_loading", "output_schema", "allowed_callers"),
    "messages": (
        "cache_control",
        "input_examples",
        "defer_loading",
        "allowed_callers",
        "eager_input_streaming",
    ),
}
# Under this key stands whatever else an application sent with a tool: `{"api": ..., "keys": ...}`.
_AS_SENT = "as_sent"
IS_SKILL = "is_skill"  # marks a tool that reaches a model as core/skills.py describes
_EXTRA_KEYS = {_AS_SENT, IS_SKILL, *chain.from_iterable(_API_KEYS.values())}
_KNOWN_KEYS = sorted({"name", "description", "strict", "annotations", *SCHEMA_KEYS, *_EXTRA_KEYS})
_UNSENT_KEYS = {"type", "title", "outputSchema", "icons", "execution", "_meta"}


class ShapeError(Exception):
    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy


@dataclass(frozen=True, eq=False)
class Tool:
    name: str
    description: str | None = None
    parameters: JsonObject | None = None
    strict: bool | None = None
    annotations: JsonObject = field(default_factory=dict)  # MCP's; never sent
    extras: JsonObject = field(default_factory=dict)
    given_under: str = "function"  # the key that marks the shape in which its source gave it
    schema_fault: str | None = None  # why a lenient reading left `parameters` out
    _texts: dict[Api, str] = field(default_factory=dict, init=False, repr=False)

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
        extras = {key: value for key, value in fields.items() if key in _EXTRA_KEYS}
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

    @classmethod
    def read_sent(cls, entry: Any, api: Api) -> "Tool":
        """Reads a tool of an application's request, so that `shaped(api)` gives that very JSON."""
        fields = _flatten(entry)
        if fields.get("type") == "custom" and api != "messages":
            raise ShapeError("a `custom` tool takes free text", "Leave it out.")
        tool = cls.read({key: value for key, value in fields.items() if key in _KNOWN_KEYS})
        tool = replace(tool, given_under=_first_key(entry, ("function", *SCHEMA_KEYS)))
        if tool.shaped(api) == entry:
            return tool
        as_sent = {"api": api, "keys": _without(entry, tool._bare(api))}
        return replace(tool, extras=tool.extras | {_AS_SENT: as_sent})

    @property
    def definition(self) -> JsonObject:
        """All that can reach a model, in no API's shape. `Tool.read` reads it back."""
        return self._fields("parameters", self.parameters, self.strict) | self.extras

    @property
    def saved(self) -> JsonObject:
        """In its source's own shape, and with all that `Tool.read` needs to give this tool back."""
        return self._with_annotations(self.shaped_as(self) | self.extras)

    @property
    def is_skill(self) -> bool:
        return self.extras.get(IS_SKILL) is True

    @property
    def destructive(self) -> bool:
        """As MCP has it: a tool is destructive unless its annotations say otherwise."""
        if self.is_skill:  # to load one changes nothing
            return False
        hints = self.annotations
        return hints.get("readOnlyHint") is not True and hints.get("destructiveHint") is not False

    def shaped(self, api: Api) -> JsonObject:
        as_sent = self.extras.get(_AS_SENT)
        if isinstance(as_sent, dict) and as_sent.get("api") == api:
            return _filled_up(self._bare(api), as_sent.get("keys"))
        extras = {key: value for key, value in self.extras.items() if key in _API_KEYS[api]}
        if api == "chat":
            function = self._fields("parameters", self.parameters, self.strict)
            return {"type": "function", "function": function, **extras}
        # The other two APIs demand a schema, and Responses is strict unless told otherwise.
        schema = self.parameters
        if schema is None:
            schema = {"type": "object", "properties": {}}
        if api == "responses":
            fields = self._fields("parameters", schema, bool(self.strict))
            return {"type": "function", **fields, **extras}
        return self._fields("input_schema", schema, self.strict) | extras

    def shaped_as(self, other: "Tool") -> JsonObject:
        """Returns the tool in the shape of `other`, which is the one that its application reads."""
        if other.given_under == "function":
            return self.shaped("chat")
        fields = self._fields(other.given_under, self.parameters, self.strict)
        return self._with_annotations(fields)

    def serialised(self, api: Api) -> str:
        if api not in self._texts:
            self._texts[api] = compact(self.shaped(api))
        return self._texts[api]

    def _bare(self, api: Api) -> JsonObject:
        """Returns what the tool itself says, in an API's shape, with no default filled in."""
        extras = {key: value for key, value in self.extras.items() if key in _API_KEYS[api]}
        if api == "chat":
            return {"function": self._fields("parameters", self.parameters, self.strict), **extras}
        key = "parameters" if api == "responses" else "input_schema"
        return self._fields(key, self.parameters, self.strict) | extras

    def _with_annotations(self, fields: JsonObject) -> JsonObject:
        if self.annotations:
            return fields | {"annotations": self.annotations}
        return fields

    def _fields(self, key: str, schema: JsonObject | None, strict: bool | None) -> JsonObject:
        fields = {"name": self.name, "description": self.description, key: schema, "strict": strict}
        return {name: value for name, value in fields.items() if value is not None}


def _without(entry: JsonObject, bare: JsonObject) -> JsonObject:
    """Returns the keys of a tool's entry that its bare shape lacks, also under `function`."""
    rest = {key: value for key, value in entry.items() if key not in bare}
    if "function" in bare and "function" in entry:
        rest["function"] = _without(entry["function"], bare["function"])
    return rest


def _filled_up(bare: JsonObject, rest: Any) -> JsonObject:
    """Puts back what `_without` gave, where the bare shape has nothing else to say."""
    if not isinstance(rest, dict):
        return bare
    entry = rest | bare
    if "function" in bare:
        entry["function"] = _filled_up(bare["function"], rest.get("function"))
    return entry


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
        remedy = "Leave it out: a provider's built-in tools have no definition to test."
        raise ShapeError(f"a tool of the type `{entry['type']}` is not a function", remedy)
    if isinstance(entry.get("function"), dict):
        outer = dict(entry)
        inner = outer.pop("function")
        return {**outer, **inner}
    return entry


def _check_keys(name: str, fields: JsonObject) -> None:
    """Refuses a misspelt key, which would silently cost the tool its description or schema."""
    has_schema = any(key in fields for key in SCHEMA_KEYS)
    missing = [key for key in ("description", "strict", "annotations") if key not in fields]
    for key in sorted(fields.keys() - _KNOWN_KEYS - _UNSENT_KEYS):
        hint = did_you_mean(key, missing) if has_schema else suggest(key, [*missing, *SCHEMA_KEYS])
        if hint:
            raise ShapeError(f"the tool {name} has the unknown key `{key}`", hint)
