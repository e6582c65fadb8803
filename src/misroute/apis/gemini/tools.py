"""Gemini's tools: function declarations, their dialect of schemas, and the provider's own tools."""

import re
from collections.abc import Callable
from typing import Any

from misroute.apis import wire
from misroute.apis.shapes import Dialect, Shape
from misroute.core.jsontext import JsonObject, map_values

_JSON_SCHEMA_KEYS = ("parametersJsonSchema", "parameters_json_schema")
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


def _hosted_name(entry: JsonObject) -> str | None:
    if "name" in entry or "type" in entry:
        return None
    for key, value in entry.items():
        if _camel(key) in _HOSTED and value is not None:
            return _camel(key).replace("googleSearchRetrieval", "googleSearch")
    return None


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


def _is_declaration(entry: JsonObject) -> bool:
    """Whether an entry that stands in no list is one that only Gemini writes."""
    if not entry.keys().isdisjoint(_JSON_SCHEMA_KEYS):
        return True
    return "type" not in entry and wire.as_object(entry.get("parameters")).get("type") == "OBJECT"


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


SHAPE = Shape(
    schema_keys=(*_JSON_SCHEMA_KEYS, "parameters"),
    group_keys=("functionDeclarations", "function_declarations"),
    takes_strict=False,
    hosted_name=_hosted_name,
    is_own_function=_is_declaration,
    dialects={"parameters": Dialect(to_json_schema, from_json_schema)},
)
