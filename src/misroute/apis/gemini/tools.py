"""Gemini's tools: function declarations, their dialect of schemas, and the provider's own tools."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from misroute.apis import wire
from misroute.apis.shapes import Dialect, Reader, Shape, hosted_tool, read_function
from misroute.core.jsontext import JsonObject, map_values, without_none
from misroute.core.tool import AS_SENT, HOSTED, ShapeError, Tool

_JSON_SCHEMA_KEYS = ("parametersJsonSchema", "parameters_json_schema")
_GROUP_KEYS = ("functionDeclarations", "function_declarations")  # each holds a list of functions
_JOINED = "joined"  # marks a provider's own tool that shares its entry with the tool before it
_HOSTED = (
    "googleSearch",
    "googleSearchRetrieval",
    "urlContext",
    "fileSearch",
    "codeExecution",
    "googleMaps",
    "computerUse",
    "enterpriseWebSearch",
    "retrieval",
    "parallelAiSearch",
    "exaAiSearch",
    "mcpServers",
)
_HOSTED_BY_TOOL_TYPE = {
    "GOOGLE_SEARCH_WEB": "googleSearch",
    "GOOGLE_SEARCH_IMAGE": "googleSearch",
    "URL_CONTEXT": "urlContext",
    "FILE_SEARCH": "fileSearch",
    "GOOGLE_MAPS": "googleMaps",
}
_HOSTED_BY_CHUNK = {"retrievedContext": "fileSearch", "maps": "googleMaps"}

# Gemini writes these as text, as its JSON does every 64-bit integer.
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,19}")


def _camel(key: str) -> str:
    """Returns `anyOf` for `any_of`. The API takes both spellings of every key."""
    return re.sub(r"(?<=[a-z])_([a-z])", lambda match: match[1].upper(), key)


def hosted_in(candidate: JsonObject, parts: list[JsonObject]) -> list[str]:
    """Returns the provider's own tools that an answer shows to have run, each once."""
    names = []
    for part in parts:
        if "executableCode" in part:
            names.append("codeExecution")
        if kind := wire.as_text(wire.as_object(part.get("toolCall")).get("toolType")):
            names.append(_HOSTED_BY_TOOL_TYPE.get(kind, _camel(kind.lower())))
    if wire.as_object(candidate.get("urlContextMetadata")).get("urlMetadata"):
        names.append("urlContext")
    grounding = wire.as_object(candidate.get("groundingMetadata"))
    if grounding.get("webSearchQueries") or grounding.get("imageSearchQueries"):
        names.append("googleSearch")
    for chunk in wire.as_objects(grounding.get("groundingChunks")):
        if "web" in chunk and "urlContext" not in names:
            names.append("googleSearch")
        for key, name in _HOSTED_BY_CHUNK.items():
            if key in chunk:
                names.append(name)
    return list(dict.fromkeys(names))


def to_json_schema(schema: JsonObject) -> JsonObject:
    """Returns the JSON Schema that a schema under `parameters` stands for."""
    plain: JsonObject = {}
    for written, value in schema.items():
        if value is None:  # the API takes null for a key that is not set
            continue
        key = _camel(written)
        if key == "type" and isinstance(value, str):
            value = value.lower()
        elif key in _COUNTS:
            value = _number(value)
        elif key == "ref" and isinstance(value, str):
            key, value = "$ref", value.replace("#/defs/", "#/$defs/")
        elif key == "defs":
            key = "$defs"
        plain[key] = value
    plain = _with_inner(plain, to_json_schema)
    if plain.get("type") == "type_unspecified":
        del plain["type"]
    if plain.get("type") in ("integer", "number") and isinstance(plain.get("enum"), list):
        plain["enum"] = [_number(value) for value in plain["enum"]]
    if plain.pop("nullable", None) is True:
        if isinstance(plain.get("type"), str) and plain["type"] != "null":
            plain["type"] = [plain["type"], "null"]
        for key, nothing in (("enum", None), ("anyOf", {"type": "null"})):
            if isinstance(plain.get(key), list) and nothing not in plain[key]:
                plain[key] = [*plain[key], nothing]
    return plain


def from_json_schema(plain: JsonObject) -> JsonObject:
    """Undoes `to_json_schema`, in the spelling that Gemini's reference uses."""
    schema = _with_inner(plain, from_json_schema)
    kind = schema.get("type")
    if isinstance(kind, list) and kind[1:] == ["null"]:
        kind = kind[0]
        schema["nullable"] = True
    if isinstance(kind, str):
        schema["type"] = kind.upper()
    if isinstance(schema.get("enum"), list):
        schema["enum"] = [str(value) for value in schema["enum"] if value is not None]
    if "$ref" in schema:
        schema["ref"] = str(schema.pop("$ref")).replace("#/$defs/", "#/defs/")
    if "$defs" in schema:
        schema["defs"] = schema.pop("$defs")
    return schema


def _with_inner(schema: JsonObject, convert: Callable[[JsonObject], JsonObject]) -> JsonObject:
    """Returns a copy of a schema in which the schemas directly inside it are converted."""

    def converted(inner: Any) -> Any:
        if isinstance(inner, dict):
            return convert(inner)
        return inner

    copy = dict(schema)
    for key, value in schema.items():
        if key in ("items", "additionalProperties"):
            copy[key] = converted(value)
        elif key == "anyOf" and isinstance(value, list):
            copy[key] = [converted(inner) for inner in value]
        elif key in ("properties", "$defs") and isinstance(value, dict):
            copy[key] = map_values(value, converted)
    return copy


def _number(value: Any) -> Any:
    if isinstance(value, str) and _WHOLE_NUMBER.fullmatch(value):
        return int(value)
    return value


class _GeminiShape(Shape):
    """Functions stand in lists of their own, and one entry may hold several of Google's tools."""

    def hosted_name(self, entry: JsonObject) -> str | None:
        if "name" in entry or "type" in entry:
            return None
        for key, value in entry.items():
            if _camel(key) in _HOSTED and value is not None:
                return _camel(key).replace("googleSearchRetrieval", "googleSearch")
        return None

    def is_own(self, entry: JsonObject) -> bool:
        if _group_key(entry) or self.hosted_name(entry) or entry.keys() & _JSON_SCHEMA_KEYS:
            return True
        schema = wire.as_object(entry.get("parameters"))
        return "type" not in entry and schema.get("type") == "OBJECT"

    def write(self, tools: Iterable[Tool]) -> list[JsonObject]:
        entries: list[JsonObject] = []
        open_group = None  # the key and number of the last entry, if it is a list of functions
        for tool in tools:
            entry = self.write_entry(tool)
            if tool.is_hosted:
                if _JOINED in tool.extras[HOSTED] and entries:
                    entry = entries.pop() | entry
                entries.append(entry)
                open_group = None
                continue
            group = self._group_of(tool)
            if group != open_group:
                entries.append({group[0]: []})
            entries[-1][group[0]].append(entry)
            open_group = group
        return entries

    def read(self, entries: Iterable[Any], reader: Reader) -> list[Tool]:
        tools: list[Tool] = []
        groups = 0  # lists of functions in a row
        for entry, is_joined in self._one_key_each(entries):
            if key := _group_key(entry):
                tools += self._read_group(entry, (key, groups), reader)
                groups += 1
                continue
            groups = 0
            if is_joined:
                name = self.hosted_name(entry) or next(iter(entry))
                tools.append(hosted_tool(name, {"api": self.api, "entry": entry, _JOINED: True}))
            else:
                tools += self.read_entry(entry, reader)
        return tools

    def _one_key_each(self, entries: Iterable[Any]) -> Iterator[tuple[Any, bool]]:
        """Yields the entries, split where one holds several tools, each under its key.

        With each comes whether it is to be joined to the one before it again.
        """
        for entry in entries:
            if not (_group_key(entry) or self.hosted_name(wire.as_object(entry))):
                yield entry, False
                continue
            keys = list(without_none(entry))
            keys.sort(key=lambda key: (key not in _GROUP_KEYS, not self.hosted_name({key: {}})))
            for key in keys:
                yield {key: entry[key]}, key != keys[0]

    def _group_of(self, tool: Tool) -> tuple[str, int]:
        """Returns the key and the number of the list of functions in which a tool was read."""
        as_sent = wire.as_object(tool.extras.get(AS_SENT))
        if as_sent.get("api") == self.api and "group" in as_sent:
            key, number = as_sent["group"]
            return key, number
        return _GROUP_KEYS[0], 0

    def _read_group(self, entry: JsonObject, group: tuple[str, int], reader: Reader) -> list[Tool]:
        """Reads a list of functions. Each notes its list, unless that is the usual one."""
        key = group[0]
        if not isinstance(entry[key], list):
            raise ShapeError(f"`{key}` is not a list", "Put the declarations in a list.")
        tools = []
        for function in entry[key]:
            tool = read_function(function, self, lenient=reader.lenient)
            if group != (_GROUP_KEYS[0], 0):
                as_sent = tool.extras.get(AS_SENT, {"api": self.api}) | {"group": list(group)}
                tool = replace(tool, extras=tool.extras | {AS_SENT: as_sent})
            tools.append(tool)
        return tools


def _group_key(entry: Any) -> str | None:
    """Returns the key under which an entry holds a list of functions, if it does."""
    for key in _GROUP_KEYS:
        if wire.as_object(entry).get(key) is not None:
            return key
    return None


SHAPE = _GeminiShape(
    api="gemini",
    schema_keys=(*_JSON_SCHEMA_KEYS, "parameters"),
    takes_strict=False,
    dialects={"parameters": Dialect(to_json_schema, from_json_schema)},
)
