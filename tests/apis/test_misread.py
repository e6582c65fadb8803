"""Answers that look clean and are not, or the other way round: live, and replayed."""

import json

import pytest
from support import bodies
from support.bodies import completion, sse
from support.endpoint import Raw, call
from support.project import tool
from support.reading import answer_in

from misroute.apis.faults import Fault
from misroute.core.tool import Tool
from misroute.judging.validation import violation

TOOLS = [tool("search", required=["query"], query="string")]
LIMITS = {
    "chat": "max_completion_tokens",
    "responses": "max_output_tokens",
    "messages": "max_tokens",
}
UNREADABLE = [
    "error parsing tool call: raw='{\"query\":', err=unexpected end of JSON input",
    "XML syntax error on line 3: element <parameter> closed by </function>",
    "Failed to parse input at pos 12: <tool_call>",
    "Failed to parse tool call arguments as JSON: parse error at line 1",
    "The model produced output that does not match the expected peg-native format",
    'unexpected tokens remaining in message header: Some("to=functions.search")',
    "1 validation error for list[function-wrap[x()]]\n  Invalid JSON: EOF while parsing an object",
]
FLAGGED = {"code": 403, "message": "no", "metadata": {"reasons": ["x"], "flagged_input": "a"}}


@pytest.mark.parametrize("stream", [False, True])
def test_every_api_records_and_replays_these_alike(project, endpoint, stream):
    def failure(error, status):
        return Raw(sse([{"error": error}])) if stream else Raw({"error": error}, status)

    rows = {
        "leak": ("call:search{query:tea}", "malformed_call"),
        "thought": ("<thought>I should look this up.</thought>", "empty"),
        "manifest": ('```json\n{"name": "search", "version": "1.2.0"}\n```', "pass"),
        "unreadable": (failure({"message": UNREADABLE[0]}, 500), "malformed_call"),
        "flagged": (failure(FLAGGED, 403), "blocked"),
        "cut": (call("search"), "truncated"),
    }
    models = {}
    for api, key in LIMITS.items():  # a scripted answer counts 10 output tokens
        models[api] = project.model(api=api, stream=stream, params={key: 10}, retries=2)
    cases = [{"id": name, "prompt": f"row {name}", "expect": "no_tool"} for name in rows]
    project.suite(json.dumps(cases), catalogue=TOOLS, models=models)
    asked = []

    def script(request):
        asked.append(request)
        return next(row[0] for name, row in rows.items() if f"row {name}" in str(request.body))

    endpoint.script = script
    expected = {(name, api): row[1] for name, row in rows.items() for api in LIMITS}
    for run in (project.record, project.run):
        run()
        results = project.report()["results"]
        assert {(each["case"], each["model"]): each["outcome"] for each in results} == expected
        assert len(asked) == len(expected)


@pytest.mark.parametrize("message", UNREADABLE)
def test_a_call_that_the_server_cannot_read_is_malformed(message):
    for body in (json.dumps({"error": message}), json.dumps({"message": message}), message):
        answer = answer_in(body, status=500)
        assert (answer.flaw, answer.flaw_reason) == ("malformed_call", " ".join(message.split()))


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (500, "Failed to parse tools: missing type"),
        (500, "llama runner process has terminated"),
        (400, "Invalid 'messages[1].tool_calls[0].id': too long"),
        (403, "Your key is not allowed to use this model"),
    ],
)
def test_other_errors_stay_faults(status, message):
    with pytest.raises(Fault):
        answer_in(json.dumps({"error": {"message": message}}), status=status)


def ending_with(api, reason):
    plain, events = getattr(bodies, api)("Hi", [], 1, bodies.halves)
    if api == "responses":
        plain["status"] = events[-1]["response"]["status"] = reason
        return [json.dumps(plain), sse(events)]
    usual = json.dumps({"chat": "stop", "messages": "end_turn"}[api])
    return [body.replace(usual, json.dumps(reason)) for body in (json.dumps(plain), sse(events))]


@pytest.mark.parametrize("api", LIMITS)
def test_an_end_reason_is_read_by_its_words(api):
    flaws = {
        "content_filter: PROHIBITED_CONTENT": "blocked",
        "SAFETY": "blocked",
        "guardrail_intervened": "blocked",
        "function_call_filter: MALFORMED_FUNCTION_CALL": "malformed_call",
        "schema_enforcement_failed": "malformed_call",
        "token_limit": "truncated",
        "context-window-exceeded": "truncated",
        "eos": None,
        "stop_sequence": None,
        None: None,
    }
    for reason, flaw in flaws.items():
        assert [answer_in(body, api).flaw for body in ending_with(api, reason)] == [flaw, flaw]
    for body in ending_with(api, "network_error"):
        with pytest.raises(Fault, match="network_error"):
            answer_in(body, api)


@pytest.mark.parametrize("api", LIMITS)
@pytest.mark.parametrize(
    ("arguments", "limit", "flaw"),
    [('{"query": "te', 10, "truncated"), ('{"query": "te', 11, None), ({"query": "t"}, 10, None)],
)
def test_arguments_are_truncated_only_if_unfinished_at_the_limit(api, arguments, limit, flaw):
    plain, events = getattr(bodies, api)("", [bodies.Call("search", arguments)], 1, bodies.halves)
    for body in (json.dumps(plain), sse(events)):
        assert answer_in(body, api, tools=TOOLS, **{LIMITS[api]: limit}).flaw == flaw


@pytest.mark.parametrize("draft", [{}, {"$schema": "http://json-schema.org/draft-07/schema#"}])
@pytest.mark.parametrize(
    "schema",
    [
        {"type": "string"},
        {"type": "string", "enum": ["a"]},
        {"$ref": "#/definitions/word"},
        {"allOf": [{"$ref": "#/definitions/word"}]},
        {"oneOf": [{"type": "string"}, {"type": "boolean"}]},
    ],
)
def test_nullable_allows_null_and_nothing_else(draft, schema):
    def is_valid(item, value):
        properties = {"a": {"type": "array", "items": item}}
        parameters = {
            **draft,
            "properties": properties,
            "definitions": {"word": {"type": "string"}},
        }
        return violation(Tool("t", parameters=parameters), {"a": [value]}) is None

    nullable = schema | {"nullable": True}
    assert is_valid(nullable, None)
    assert is_valid({"oneOf": [nullable, nullable]}, None)
    assert not is_valid(nullable, 1)
    assert not is_valid(schema | {"nullable": False}, None)


@pytest.mark.parametrize(
    ("counted", "warns"), [(4096, True), (4091, True), (4098, True), (4500, False), (8192, False)]
)
def test_a_count_that_just_fills_a_context_is_noticed(project, endpoint, counted, warns):
    project.suite("[{prompt: a, expect: no_tool}]", catalogue=[tool("long", "word " * 7100)])
    endpoint.script = Raw(completion(content="Hi", usage={"prompt_tokens": counted}))
    assert ("did not see every" in project.record().stdout.str()) == warns


def test_thinking_in_other_tags_reaches_later_requests_and_filters(project, endpoint):
    said = "<thought>Hm.</thought>Which tea?"
    project.write(
        "evals/picking.py",
        "def pick(messages, tools):\n"
        "    return ['search'] if '<thought>' in str(messages) else ['time']\n",
    )
    steps = "[{expect: no_tool}, {user: green, expect: no_tool}]"
    catalogue = [*TOOLS, tool("time")]
    project.suite(f"[{{prompt: a, steps: {steps}}}]", catalogue=catalogue, filter="picking.py:pick")
    endpoint.script = said
    project.record().assert_outcomes(passed=1)
    body = endpoint.requests[-1].body
    assert body["messages"][-2]["content"] == said
    assert [each["function"]["name"] for each in body["tools"]] == ["search"]


def test_a_failure_under_the_same_configuration_says_so(project, endpoint):
    project.suite("[{id: a, prompt: a, expect: no_tool}]", catalogue=TOOLS)
    endpoint.script = "Hello"
    project.record()
    project.accept()
    endpoint.script = 'search(query="tea")'
    lines = ['*because*leaked*: search(query="tea")', "*no tool, system prompt or model changed*"]
    project.run("--misroute=rerecord").stdout.fnmatch_lines(lines)
    project.suite("[{id: a, prompt: b, expect: no_tool}]", catalogue=TOOLS)
    project.record().stdout.no_fnmatch_line(lines[1])
