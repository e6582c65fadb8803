"""JSON Schemas of suite and case files, for editors. They are generated from `suites.specs`."""

import json
from typing import Any, Literal

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from misroute.core.jsontext import JsonObject
from misroute.judging.matchers import MATCHER_FORM
from misroute.judging.operators import OPERATORS
from misroute.suites.specs import CaseSpec, SuiteSpec

FileKind = Literal["suite", "cases"]

_REFERENCE = "#/definitions/{model}"
_TEXT = {"type": ["string", "number"]}  # an editor takes `id: 17` for a number; misroute doesn't


def schema_text(kind: FileKind) -> str:
    """Returns the schema of a suite or of a case file, as JSON."""
    shape: Any = SuiteSpec
    if kind == "cases":
        shape = list[CaseSpec] | None
    schema = TypeAdapter(shape).json_schema(ref_template=_REFERENCE, schema_generator=_Generator)
    definitions = schema.pop("$defs")
    for definition in definitions.values():
        properties = definition["properties"]
        if "tool" in properties:
            properties["args"] |= {"type": ["object", "null"], "allOf": [MATCHER_FORM]}
        if "reply" in properties and "command" not in properties:  # an app's is plain text
            properties["reply"] |= {"allOf": [MATCHER_FORM]}
        if "output" in properties and "expect" in properties:  # a price has one too
            properties["output"] |= {"type": ["object", "null"], "allOf": [MATCHER_FORM]}
    definitions["Matcher"] = _matcher_schema()

    schema.pop("title", None)  # the name of the class
    document = {
        # Draft 7 is the latest that every editor's YAML support knows.
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": f"misroute {kind}",
        **schema,
        "definitions": definitions,
    }
    return json.dumps(document, indent=2) + "\n"


def _matcher_schema() -> JsonObject:
    operators = {}
    for key, matcher in OPERATORS.items():
        operators[key] = matcher.form | {"description": f"The value {matcher.meaning}."}
    return {
        "properties": operators,
        "propertyNames": {"anyOf": [{"enum": list(operators)}, {"not": {"pattern": r"^\$"}}]},
        "additionalProperties": MATCHER_FORM,
        "items": MATCHER_FORM,
    }


class _Generator(GenerateJsonSchema):
    """Allows what the readers allow: text that looks like a number, and keys left empty."""

    def str_schema(self, schema: Any) -> JsonObject:
        return super().str_schema(schema) | _TEXT

    def datetime_schema(self, schema: Any) -> JsonObject:
        return {"type": "string"}  # `date-time` would demand seconds and a zone

    def list_schema(self, schema: Any) -> JsonObject:
        return super().list_schema(schema) | {"type": ["array", "null"]}

    def dict_schema(self, schema: Any) -> JsonObject:
        return super().dict_schema(schema) | {"type": ["object", "null"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False
