"""What OpenAI's two APIs, Chat Completions and Responses, have in common."""

import re
from dataclasses import replace
from typing import Any

from misroute.apis import wire
from misroute.apis.limits import COMBINATIONS, Provider, StrictSize
from misroute.apis.shapes import Reader, Shape
from misroute.apis.spec import Maker, bearer
from misroute.core.answers import Call
from misroute.core.jsontext import JsonObject
from misroute.core.tool import FREE_TEXT, SCHEMA_KEYS, Tool

OPENAI = Maker(
    default_url="https://api.openai.com/v1",
    url_variable="OPENAI_BASE_URL",
    key_variable="OPENAI_API_KEY",
    headers=bearer,
    takes_sdk_headers=True,
    url_variables={
        "OPENAI_BASE_URL": "https://api.openai.com/v1",
        "OPENAI_API_BASE": "https://api.openai.com/v1",
        "DEEPSEEK_API_BASE": "https://api.deepseek.com/v1",
        "OPENROUTER_API_BASE": "https://openrouter.ai/api/v1",
        "OPENROUTER_BASE_URL": "https://openrouter.ai/api/v1",
        "GROQ_API_BASE": "https://api.groq.com/openai/v1",
        "GROQ_BASE_URL": "https://api.groq.com",
    },
    clashing_variables={"OPENAI_API_BASE": "AZURE_OPENAI_"},  # in LangChain
    choosing_variables={
        "AZURE_OPENAI_ENDPOINT": ("OPENAI_API_VERSION", "AZURE_OPENAI_API_VERSION"),
        "AZURE_API_BASE": ("AZURE_API_VERSION",),
        "HOSTED_VLLM_API_BASE": (),
    },
)
AZURE_DEPLOYMENT = re.compile(r"(?<=/openai/deployments/)[^/]+")
OPENAI_PARAMS = ("temperature", "top_p", "tool_choice", "parallel_tool_calls", "store")

OPENAI_LIMITS = Provider(
    "OpenAI",
    longest_name=64,
    most_tools=128,
    rejected_at_top=COMBINATIONS,
    rejected=(
        "allOf",
        "not",
        "dependentRequired",
        "dependentSchemas",
        "if",
        "then",
        "else",
        "uniqueItems",
    ),
    rejected_formats=("uri",),
    takes_keys_beside_ref=False,
    takes_look_around=False,
    unverified=("oneOf", "default", "minLength"),
    enum_lists_null=True,
    size=StrictSize(properties=5000, levels=10, enum_values=1000, characters=120_000),
)
DEEPSEEK_LIMITS = Provider(
    "DeepSeek",
    longest_name=64,
    most_tools=128,
    rejected=("minLength", "maxLength", "minItems", "maxItems"),
    all_or_none=True,
    formats=("email", "hostname", "ipv4", "ipv6", "uuid"),
)


def provider_at(url: str, otherwise: Provider) -> Provider:
    """Returns the limits at an address that serves OpenAI's APIs."""
    if "api.deepseek.com" not in url:
        return otherwise
    if url.endswith("/beta"):
        return DEEPSEEK_LIMITS
    doubt = "DeepSeek has strict mode only with a `base_url` that ends in /beta"
    return replace(DEEPSEEK_LIMITS, doubt=doubt)


_ONE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}}


class OpenAIShape(Shape):
    """Has `custom` tools too, which take free text."""

    def is_own(self, entry: JsonObject) -> bool:
        return _is_custom(entry) or super().is_own(entry)

    def read_entry(self, entry: Any, reader: Reader) -> list[Tool]:
        if _is_custom(entry):
            return [_read_custom(entry, lenient=reader.lenient)]
        return super().read_entry(entry, reader)


def _is_custom(entry: Any) -> bool:
    """Whether an entry is OpenAI's `custom` tool. Anthropic's has a schema, and is a function."""
    if not isinstance(entry, dict) or entry.get("type") != "custom":
        return False
    return entry.keys().isdisjoint(("function", *SCHEMA_KEYS))


def _read_custom(entry: JsonObject, *, lenient: bool) -> Tool:
    """Reads a `custom` tool of either API as one that has the one argument `input`."""
    rest = dict(wire.as_object(entry.get("custom")) or entry)
    rest.pop("type", None)
    plain: JsonObject = {"parameters": _ONE_TEXT}
    for key in ("name", "description", "defer_loading", "annotations"):
        if key in rest:
            plain[key] = rest.pop(key)
    if grammar := wire.as_object(wire.as_object(rest.get("format")).get("grammar")):
        rest["format"] = {"type": "grammar", **grammar}
    tool = Tool.read(plain | {FREE_TEXT: rest}, lenient=lenient)
    if "custom" in entry:
        return replace(tool, given_under="function")
    return tool


def custom_fields(tool: Tool) -> JsonObject:
    """Returns what the entry of a `custom` tool says in both APIs."""
    fields: JsonObject = {"name": tool.name}
    if tool.description is not None:
        fields["description"] = tool.description
    fields |= tool.extras[FREE_TEXT]
    return fields


def custom_call(fields: JsonObject) -> Call:
    """Returns a call to a `custom` tool. If it lacks its text, its arguments are no object."""
    if "input" not in fields:
        return wire.read_call(fields.get("name"), "null")
    return wire.read_call(fields.get("name"), {"input": fields["input"]})
