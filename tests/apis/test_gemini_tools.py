"""Gemini's shapes of tools as sources, and its own tools."""

import pytest
from support.apps import printed
from support.endpoint import Raw, call
from support.gemini import response

from misroute.apis import toolsets

IN_DIALECT = {
    "type": "OBJECT",
    "properties": {
        "order_id": {"nullable": True, "type": "STRING"},
        "any_of": {"type": "ARRAY", "min_items": "1", "items": {"type": "INTEGER"}},
    },
    "required": ["order_id"],
}
PLAIN = {
    "type": "object",
    "properties": {
        "order_id": {"type": ["string", "null"]},
        "any_of": {"type": "array", "minItems": 1, "items": {"type": "integer"}},
    },
    "required": ["order_id"],
}
ORDER = {"name": "get_order", "description": "Gets one order."}
CASES = """
    - {id: good, prompt: good, expect: get_order}
    - {id: bad, prompt: bad, expect: get_order}
"""


@pytest.mark.parametrize(
    "entry",
    [
        {"functionDeclarations": [ORDER | {"parameters": IN_DIALECT}]},
        {"function_declarations": [ORDER | {"parameters_json_schema": PLAIN}]},
        ORDER | {"parameters": IN_DIALECT},
        ORDER | {"parametersJsonSchema": PLAIN},
    ],
)
def test_a_declaration_goes_to_gemini_as_written_and_to_others_as_json_schema(
    project, endpoint, entry
):
    endpoint.script = {
        "good": call("get_order", order_id=None),
        "bad": call("get_order", order_id="A1", any_of=[]),
    }
    for api in ("chat", "gemini"):
        project.suite(CASES, catalogue=[entry], model={"api": api})
        project.record()
        assert project.outcomes() == {"good": "pass", "bad": "invalid_arguments"}
    assert endpoint.requests[0].tools == {"get_order": ORDER | {"parameters": PLAIN}}
    if "name" in entry:
        entry = {"functionDeclarations": [entry]}
    assert endpoint.requests[-1].body["tools"] == [entry]


def test_its_own_tools_are_sent_as_written_and_listed_when_they_ran(project, endpoint):
    tools = [
        {"functionDeclarations": [ORDER], "googleSearch": {"excludeDomains": ["x.test"]}},
        {"code_execution": {}, "urlContext": {}},
    ]
    cases = [{"id": name, "prompt": name, "expect": "no_tool"} for name in ("web", "code", "none")]
    project.suite(cases, catalogue=tools, model={"api": "gemini"})
    said = {"text": "It is 4."}
    endpoint.script = {
        "web": Raw(response(said, groundingMetadata={"webSearchQueries": ["2+2"]})),
        "code": Raw(response({"executableCode": {"code": "print(2+2)"}}, said)),
        "none": Raw(response(said, groundingMetadata={})),
    }
    project.record().assert_outcomes(passed=3)
    assert endpoint.requests[0].body["tools"] == tools
    hosted = {}
    for name, result in project.results().items():
        hosted[name] = result["samples"][0]["steps"][0].get("hosted", [])
    assert hosted == {"web": ["googleSearch"], "code": ["codeExecution"], "none": []}

    project.suite(cases, catalogue=tools, model={"api": "chat"})
    assert "googleSearch is a provider's own tool" in printed(project.record())
    assert len(endpoint.requests) == 3


def test_keys_that_are_null_count_as_not_set():
    declaration = ORDER | {"parameters": {"type": "OBJECT", "any_of": None}, "response": None}
    entries = [
        {"function_declarations": [declaration], "google_search": None},
        {"function_declarations": None, "google_search": {}},
    ]
    order, search = toolsets.read_tools(entries, "gemini")
    assert (order.parameters, search.name) == ({"type": "object"}, "googleSearch")
