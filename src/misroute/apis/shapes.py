"""How an API writes its list of tools, and how such a list is read back."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from misroute.apis import wire
from misroute.apis.credentials import credential_in
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject, only, without, without_none
from misroute.core.tool import AS_SENT, CACHE_POINT, HOSTED, Api, ShapeError, Tool

ANY_OBJECT = {"type": "object", "properties": {}}


@dataclass(frozen=True)
class Dialect:
    """An API's own way of writing a schema."""

    to_json_schema: Callable[[JsonObject], JsonObject]
    from_json_schema: Callable[[JsonObject], JsonObject]


@dataclass(frozen=True)
class Reader:
    """How the entries of one list are to be read."""

    lenient: bool  # as `Tool.read` takes it
    read_any_shape: Callable[[Any], list[Tool]]  # for a nest's member, which may be in any API's


@dataclass(frozen=True)
class Shape:
    """How an API writes its list of tools: here, as one entry for each function.

    An API that has further kinds of tools, or that groups them, overrides methods.
    """

    api: Api
    schema_keys: tuple[str, ...]  # the one that misroute writes, and then others that it reads
    place: tuple[str, ...] = ("tools",)  # the keys that lead to the list in a body
    has_type: bool = False  # whether an entry says `type: function`
    function_key: str | None = None  # under which an entry holds the name and all the rest
    schema_inside: str | None = None  # a further key between the schema's key and the schema
    defaults: Mapping[str, Any] = field(default_factory=dict)  # for `parameters` and `strict`
    takes_strict: bool = True
    cache_point_key: str | None = None  # of an entry that marks the tool before it
    own_keys: tuple[str, ...] = ()  # those of Tool.extras that it knows
    dialects: Mapping[str, Dialect] = field(default_factory=dict)  # by the schema's key

    def hosted_name(self, entry: JsonObject) -> str | None:
        """Returns the name of one of the provider's own tools, and None for any other entry."""
        return None

    def is_own(self, entry: JsonObject) -> bool:
        """Whether an entry has this API's shape, and none of those that `Tool.read` takes."""
        return bool(self.hosted_name(entry))

    def is_nest(self, entry: Any) -> bool:
        """Whether an entry holds further entries under `tools`."""
        return False

    def write(self, tools: Iterable[Tool]) -> list[JsonObject]:
        """Returns a request's list of tools. Raises CaseError for one that the API can't take."""
        entries = []
        for tool in tools:
            entries.append(self.write_entry(tool))
            if self.cache_point_key and CACHE_POINT in tool.extras:
                entries.append({self.cache_point_key: tool.extras[CACHE_POINT]})
        return entries

    def write_entry(self, tool: Tool) -> JsonObject:
        if tool.is_hosted:
            return _hosted_entry(tool, self.api)
        if tool.namespace:
            raise CaseError(
                f"{tool.own_name} stands in the namespace {tool.namespace}, and `api: {self.api}` "
                "doesn't know namespaces.\nUse `api: responses`, or a suite without it."
            )
        if tool.is_free_text:
            raise CaseError(
                f"{tool.name} is a `custom` tool, which takes free text and which "
                f"`api: {self.api}` doesn't know.\n"
                "Give it a schema, or give this model a suite without it."
            )
        return write_function(tool, self)

    def body_with_tools(self, body: JsonObject, tools: Catalogue) -> JsonObject | None:
        """Returns the whole body, if its tools don't simply stand in one list at `place`."""
        return None

    def read(self, entries: Iterable[Any], reader: Reader) -> list[Tool]:
        """Reads a request's list of tools, so that `write` gives it back. Raises ShapeError."""
        tools: list[Tool] = []
        for entry in entries:
            if tools and (marked := self.with_cache_point(tools[-1], entry)):
                tools[-1] = marked
            else:
                tools += self.read_entry(entry, reader)
        return tools

    def read_entry(self, entry: Any, reader: Reader) -> list[Tool]:
        if isinstance(entry, dict) and (name := self.hosted_name(entry)):
            return [hosted_tool(name, {"api": self.api, "entry": entry})]
        return [read_function(entry, self, lenient=reader.lenient)]

    def with_cache_point(self, tool: Tool, next_entry: Any) -> Tool | None:
        """Returns the tool with the cache point that follows it, or None if none does."""
        key = self.cache_point_key
        if key and isinstance(next_entry, dict) and next_entry.keys() == {key}:
            return replace(tool, extras=tool.extras | {CACHE_POINT: next_entry[key]})
        return None

    def names_in(self, entries: Any) -> list[str]:
        """Returns the names in a list of tools."""
        names = [wire.as_text(entry.get("name")) for entry in wire.as_objects(entries)]
        return list(filter(None, names))


def hosted_tool(name: str, hosted: JsonObject) -> Tool:
    if key := credential_in(hosted["entry"]):
        problem = f"the tool {name} has credentials in `{key}`, which cassettes would keep"
        remedy = "Remove them. To offer an MCP server's tools, write `{mcp: URL}` instead."
        raise ShapeError(problem, remedy)
    return Tool(name, extras={HOSTED: hosted})


def _hosted_entry(tool: Tool, api: Api) -> JsonObject:
    hosted = tool.extras[HOSTED]
    if hosted["api"] != api:
        raise CaseError(
            f"{tool.name} is a provider's own tool of `api: {hosted['api']}`, which `api: {api}` "
            "doesn't know.\nGive this model a suite without it."
        )
    entry: JsonObject = hosted["entry"]
    return entry


def write_function(tool: Tool, shape: Shape) -> JsonObject:
    """Returns the tool's entry. One that was read with `read_function` gives that very JSON."""
    as_sent = tool.extras.get(AS_SENT)
    if isinstance(as_sent, dict) and as_sent.get("api") == shape.api:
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


def read_function(entry: Any, shape: Shape, *, lenient: bool) -> Tool:
    """Reads an entry in the API's own shape. Whatever misroute has no word for is kept as sent.

    That goes under `as_sent`, as `{"api": ..., "keys": ..., "schema_key": ...}`. A schema in a
    dialect is kept there too, as `schema`, if it would be spelt differently when written back.
    """
    fields = entry
    if shape.function_key and isinstance(entry, dict):
        fields = entry.get(shape.function_key)
    if not isinstance(fields, dict) or entry.get("type") not in (None, "function", "custom"):
        kind = wire.as_object(entry).get("type") or str(entry)[:60]
        problem = f"`{kind}` is no tool that misroute knows of `api: {shape.api}`"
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
    if write_function(tool, shape) == entry:
        return tool
    rest = _rest_of(entry, _bare(tool, shape, schema_key), shape.function_key)
    as_sent = {"api": shape.api, "keys": rest, **spelling}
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
