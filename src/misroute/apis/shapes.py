"""How an API writes one tool, and how such an entry is read back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from misroute.apis import wire
from misroute.core.jsontext import JsonObject, only, without, without_none
from misroute.core.tool import AS_SENT, Api, ShapeError, Tool

ANY_OBJECT = {"type": "object", "properties": {}}


@dataclass(frozen=True)
class Dialect:
    """An API's own way of writing a schema."""

    to_json_schema: Callable[[JsonObject], JsonObject]
    from_json_schema: Callable[[JsonObject], JsonObject]


@dataclass(frozen=True)
class Shape:
    """Where an API's request holds its tools, and how it writes one of the application's."""

    schema_keys: tuple[str, ...]  # the one that misroute writes, and then others that it reads
    place: tuple[str, ...] = ("tools",)  # the keys that lead to the list in a body
    group_keys: tuple[str, ...] = ()  # if functions stand in lists of their own: under which key
    has_type: bool = False  # whether an entry says `type: function`
    function_key: str | None = None  # under which an entry holds the name and all the rest
    schema_inside: str | None = None  # a further key between the schema's key and the schema
    defaults: Mapping[str, Any] = field(default_factory=dict)  # for `parameters` and `strict`
    takes_strict: bool = True
    takes_empty_description: bool = True
    cache_point_key: str | None = None  # of an entry that marks the tool before it
    own_keys: tuple[str, ...] = ()  # those of Tool.extras that it knows
    takes_custom: bool = False  # OpenAI's tools that take free text
    takes_namespaces: bool = False  # and `additional_tools`
    # Gives the name of an entry that is one of the provider's own tools, and None for any other.
    hosted_name: Callable[[JsonObject], str | None] = lambda entry: None
    # Whether a function that stands alone in a source has a shape that only this API writes.
    is_own_function: Callable[[JsonObject], bool] = lambda entry: False
    dialects: Mapping[str, Dialect] = field(default_factory=dict)  # by the schema's key


def write_function(tool: Tool, api: Api, shape: Shape) -> JsonObject:
    """Returns the tool's entry. One that was read with `read_function` gives that very JSON."""
    as_sent = tool.extras.get(AS_SENT)
    if isinstance(as_sent, dict) and as_sent.get("api") == api:
        bare = _bare(tool, shape, as_sent.get("schema_key", shape.schema_keys[0]))
        return _filled_up(bare, as_sent.get("keys"), shape.function_key)
    changes = {}
    for key, default in shape.defaults.items():
        if getattr(tool, key) is None:
            changes[key] = default
    entry = _bare(replace(tool, **changes), shape, shape.schema_keys[0])
    if shape.has_type:
        return {"type": "function", **entry}
    return entry


def read_function(entry: Any, api: Api, shape: Shape, *, lenient: bool = False) -> Tool:
    """Reads an entry in the API's own shape. Whatever misroute has no word for is kept as sent.

    That goes under `as_sent`, as `{"api": ..., "keys": ..., "schema_key": ...}`. A schema in a
    dialect is kept there too, as `schema`, if it would be spelt differently when written back.
    """
    fields = entry
    if shape.function_key and isinstance(entry, dict):
        fields = entry.get(shape.function_key)
    if not isinstance(fields, dict) or entry.get("type") not in (None, "function", "custom"):
        kind = wire.as_object(entry).get("type")
        problem = f"`{kind or str(entry)[:60]}` is no tool that misroute knows of `api: {api}`"
        raise ShapeError(problem, "Leave it out.")
    schema_key = next(filter(fields.get, shape.schema_keys), shape.schema_keys[0])
    schema = fields.get(schema_key)
    if shape.schema_inside and isinstance(schema, dict):
        schema = schema.get(shape.schema_inside)
    spelling = {}
    if isinstance(schema, dict) and (dialect := shape.dialects.get(schema_key)):
        written, schema = schema, dialect.to_json_schema(schema)
        if dialect.from_json_schema(schema) != written:
            spelling["schema"] = written
    plain = {"name": fields.get("name"), "description": fields.get("description")}
    plain["parameters"] = schema
    if shape.takes_strict:
        plain["strict"] = fields.get("strict")
    plain |= only(entry, shape.own_keys)
    tool = replace(Tool.read(plain, lenient=lenient), given_under=_given_under(shape))
    if write_function(tool, api, shape) == entry:
        return tool
    rest = _rest_of(entry, _bare(tool, shape, schema_key), shape.function_key)
    as_sent = {"api": api, "keys": rest, **spelling}
    if schema_key != shape.schema_keys[0]:
        as_sent["schema_key"] = schema_key
    return replace(tool, extras=tool.extras | {AS_SENT: as_sent})


def _given_under(shape: Shape) -> str:
    """Returns the shape in which a user's filter gets the tool, as `Tool.shaped_as` names it."""
    if shape.function_key == "function":
        return "function"
    if shape.schema_keys[0] == "input_schema":
        return "input_schema"
    return "parameters"


def _bare(tool: Tool, shape: Shape, schema_key: str) -> JsonObject:
    """Returns what the tool itself says, with no default filled in."""
    schema = tool.parameters
    if schema is not None and schema_key in shape.dialects:
        schema = _in_dialect(schema, shape.dialects[schema_key], tool.extras.get(AS_SENT, {}))
    if shape.schema_inside and schema is not None:
        schema = {shape.schema_inside: schema}
    given = {"name": tool.name, "description": tool.description, schema_key: schema}
    entry = without_none(given)
    if shape.takes_strict and tool.strict is not None:
        entry["strict"] = tool.strict
    extras = only(tool.extras, shape.own_keys)
    if shape.function_key:
        return {shape.function_key: entry, **extras}
    return entry | extras


def _in_dialect(schema: JsonObject, dialect: Dialect, as_sent: JsonObject) -> JsonObject:
    """Returns the schema in the dialect: as its source spelt it, unless it was edited since."""
    written = as_sent.get("schema")
    if isinstance(written, dict) and dialect.to_json_schema(written) == schema:
        return written
    return dialect.from_json_schema(schema)


def _rest_of(entry: JsonObject, bare: JsonObject, function_key: str | None) -> JsonObject:
    """Returns the keys of an entry that its bare shape lacks, also under the function's key."""
    rest = without(entry, bare)
    if function_key:
        rest[function_key] = _rest_of(entry[function_key], bare[function_key], None)
    return rest


def _filled_up(bare: JsonObject, rest: Any, function_key: str | None) -> JsonObject:
    """Puts back what `_rest_of` gave, where the bare shape has nothing else to say."""
    if not isinstance(rest, dict):
        return bare
    entry = rest | bare
    if function_key:
        entry[function_key] = _filled_up(bare[function_key], rest.get(function_key), None)
    return entry
