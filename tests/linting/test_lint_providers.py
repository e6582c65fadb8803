"""Each provider's own limits."""

import pytest
from support.linting import ID, closed, findings, sound

EITHER = {"anyOf": [{"required": ["product_id"]}]}
DEFINED = {"$defs": {"id": ID}}
UNION = ID | {"type": ["string", "null"]}


def messages(project, tools, *args, rule):
    project.write("tools.json", tools)
    found = findings(project, "tools.json", *args)
    return [finding["message"] for finding in found if finding["rule"] == rule]


def many(number, schema):
    return {f"id_{n}": schema for n in range(number)}


@pytest.mark.parametrize(
    ("tool", "rule", "refusing"),
    [
        (sound(schema=EITHER), "invalid_schema", ["openai", "anthropic"]),
        (sound("shop.stock:get"), "invalid_name", ["openai", "anthropic", "bedrock"]),
        (sound("3d_model"), "invalid_name", ["gemini"]),
        (sound("a" * 65), "invalid_name", ["openai", "bedrock"]),
        (sound(description=""), "provider_limit", ["bedrock"]),
        (sound(**{"product-id": ID}), "provider_limit", ["gemini"]),
        (sound() | {"parameters": {"properties": {}}}, "invalid_schema", ["gemini", "bedrock"]),
    ],
)
def test_a_limit_holds_for_its_providers_alone(project, tool, rule, refusing):
    for provider in ["openai", "anthropic", "gemini", "bedrock"]:
        found = messages(project, [tool], "--provider", provider, rule=rule)
        assert len(found) == (provider in refusing), provider


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        (ID | {"format": "uri"}, "format uri"),
        ({"type": "array", "items": ID, "uniqueItems": True}, "`uniqueItems`"),
        ({"$ref": "#/$defs/id", "description": "An id."}, "beside a `$ref`"),
        (ID | {"pattern": "^(?!x).+$"}, "look-around"),
        (ID | {"pattern": r"^\(?=[(?!]$", "format": "uuid"}, None),
        ({"$ref": "#/$defs/id"}, None),
    ],
)
def test_openais_strict_mode(project, schema, said):
    tools = [sound(schema=DEFINED, product=schema)]
    found = messages(project, tools, "--strict-mode", "openai", rule="strict_mode")
    assert [said in message for message in found] == ([True] if said else [])


@pytest.mark.parametrize("beyond", [0, 1])
def test_anthropic_counts_over_all_strict_tools(project, beyond):
    tools = [sound(f"tool_{n}") for n in range(17 + beyond)]
    tools.append(sound("unions", **many(16 + beyond, UNION)))
    for name, number in (("first", 12), ("second", 12 + beyond)):
        tools.append(sound(name, schema=closed(**many(number, ID)) | {"required": []}))
    found = messages(project, tools, "--strict-mode", "anthropic", rule="strict_mode")
    assert len(found) == 3 * beyond


def test_where_a_union_may_stand_at_the_top_its_branches_may_require_the_properties(project):
    project.write("tools.json", [sound(schema=EITHER | {"required": []})])
    assert findings(project, "tools.json", "--provider", "gemini") == []
