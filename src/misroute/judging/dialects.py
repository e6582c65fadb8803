r"""Rewrites a tool's schema into one that jsonschema-rs reads as its authors meant it.

Tools' schemas use OpenAPI's `nullable`, and patterns such as `[\w-.]` that jsonschema-rs refuses.
So all patterns go to `texts.search`, as a `$regex` does.
"""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from misroute.core.jsontext import JsonObject, compact, composed
from misroute.core.schemas import follow, is_nullable, is_pointer
from misroute.core.text import well_formed
from misroute.judging.texts import search

# Keywords of our own, which `validation` applies.
PATTERN = "x-misroute-pattern"
MISSING = "x-misroute-missing"  # a `$ref` that leads nowhere, and matters only if a call uses it
_TARGETS = "x-misroute-targets"

_LATEST = "https://json-schema.org/draft/2020-12/schema"
_DRAFT = re.compile(r"json-schema\.org/(?:(draft-0[467])|draft/2019-09)/schema")
_HOLD_SCHEMAS = {
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
}
_NAME_SCHEMAS = {"properties", "dependencies", "dependentSchemas", "$defs", "definitions"}
_UNCHECKED = {"contentEncoding", "contentMediaType"}  # like `format`, they only describe


def draft_of(schema: JsonObject) -> str:
    """Returns the address of the draft that a schema names, or else that of 2020-12."""
    named = _DRAFT.search(str(schema.get("$schema")))
    if named is None:
        return _LATEST
    if named[1]:
        return f"http://{named[0]}#"
    return f"https://{named[0]}"


def normalised(value: Any) -> Any:
    """Returns a copy of a JSON value whose texts and keys are well formed and composed."""
    if isinstance(value, str):
        return composed(well_formed(value))
    if isinstance(value, list):
        return [normalised(item) for item in value]
    if isinstance(value, dict):
        return {normalised(key): normalised(item) for key, item in value.items()}
    return value


def rewrite(schema: JsonObject, keys: Sequence[str]) -> JsonObject:
    """Returns the schema to validate with. `keys` are those that `patternProperties` may meet."""
    return _Rewriter(normalised(schema), keys).whole()


class _Rewriter:
    def __init__(self, root: JsonObject, keys: Sequence[str]) -> None:
        self._root = root
        self._keys = keys
        self._pointers: list[str] = []
        # An `$id` changes what a reference means, so jsonschema-rs has to follow those.
        self._has_ids = '"$id":' in compact(root)
        self._has_inner_ids = compact(root).count('"$id":') > ("$id" in root)

    def whole(self) -> JsonObject:
        rewritten = self._keywords(self._root)
        targets = []
        for pointer in self._pointers:  # the list grows on the way
            targets.append(self._schema(follow(pointer, self._root)))
        return rewritten | {"$schema": draft_of(self._root), _TARGETS: targets}

    def _schema(self, schema: Any) -> Any:
        if isinstance(schema, list):
            return [self._schema(each) for each in schema]
        if not isinstance(schema, dict):
            return schema
        if is_nullable(schema):
            return {"anyOf": [{"type": "null"}, self._keywords(schema)]}
        return self._keywords(schema)

    def _keywords(self, schema: JsonObject) -> JsonObject:
        rewritten: JsonObject = {}
        for keyword, operand in schema.items():
            if keyword in _HOLD_SCHEMAS:
                rewritten[keyword] = self._schema(operand)
            elif keyword in _NAME_SCHEMAS and isinstance(operand, dict):
                rewritten[keyword] = {name: self._schema(each) for name, each in operand.items()}
            elif keyword == "patternProperties" and isinstance(operand, dict):
                rewritten[keyword] = self._by_matching_keys(operand)
            elif keyword == "pattern" and isinstance(operand, str):
                rewritten[PATTERN] = operand
            elif keyword == "$ref" and isinstance(operand, str):
                rewritten.update(self._reference(operand))
            elif keyword == "$id" and isinstance(operand, str):
                rewritten[keyword] = _as_uri(operand)
            elif keyword not in _UNCHECKED:
                rewritten[keyword] = operand
        return rewritten

    def _by_matching_keys(self, by_pattern: JsonObject) -> JsonObject:
        """Replaces each pattern with one that spells out the keys that it matches."""
        rewritten = {}
        for index, (pattern, schema) in enumerate(by_pattern.items()):
            spelt = []
            for key in self._keys:
                if search(pattern, key):
                    spelt.append("".join(f"\\x{{{ord(char):x}}}" for char in key))
            if spelt:
                rewritten[f"^(?P<p{index}>{'|'.join(spelt)})$"] = self._schema(schema)
        return rewritten

    def _reference(self, reference: str) -> JsonObject:
        """Points a `$ref` at a copy of its target, as the rewriting may move the original."""
        if is_pointer(reference) and reference != "#" and not self._has_inner_ids:
            if follow(reference, self._root) is None:
                return {MISSING: reference}
            if reference not in self._pointers:
                self._pointers.append(reference)
            return {"$ref": f"#/{_TARGETS}/{self._pointers.index(reference)}"}
        if reference.startswith("#") or self._has_ids or "//json-schema.org/" in reference:
            return {"$ref": _as_uri(reference)}
        return {MISSING: reference}


def _as_uri(text: str) -> str:
    return quote(text, safe="%#/:?@!$&'()*+,;=")
