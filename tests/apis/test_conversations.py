"""Histories, steps and detours, in each API's own shape."""

import json

import pytest
from support.bodies import chunk, completion, sse
from support.endpoint import Raw, call
from support.project import shop_tools

STEPS = """
    - id: c
      prompt: How many Z9?
      steps:
        - expect: {tool: get_inventory, args: {product_id: Z9}, returns: null}
        - {expect: no_tool, reply: {$contains: nothing}}
        - {user: And A1?, expect: get_inventory}
"""
STOCK = call("get_inventory", product_id="Z9")
ORDER = call("get_order", order_id="A1")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_steps_run_and_replay_in_every_api(project, endpoint, api, stream):
    project.suite(STEPS, system="Be kind.", model={"api": api, "stream": stream})
    endpoint.script = iter([STOCK, "I found nothing.", STOCK])
    project.record().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)
    last = endpoint.requests[-1]
    arguments = json.dumps(STOCK.arguments)
    function = {"name": "get_inventory", "arguments": arguments}
    use = {"type": "tool_use", "id": "call_0", "name": "get_inventory", "input": STOCK.arguments}
    result = {"type": "tool_result", "tool_use_id": "call_0", "content": "null"}
    expected = {
        "chat": [
            {
                "role": "assistant",
                "content": None,
                "tool_calls": [{"id": "call_0", "type": "function", "function": function}],
            },
            {"role": "tool", "tool_call_id": "call_0", "content": "null"},
        ],
        "responses": [
            {"type": "function_call", "call_id": "call_0", **function},
            {"type": "function_call_output", "call_id": "call_0", "output": "null"},
        ],
        "messages": [
            {"role": "assistant", "content": [use]},
            {"role": "user", "content": [result]},
        ],
    }
    assert last.messages[-4:-2] == expected[api]
    assert last.messages[-1] == {"role": "user", "content": "And A1?"}
    assert last.body.get("stream", False) is stream
    assert last.path == {"chat": "/v1/chat/completions"}.get(api, f"/v1/{api}")


def test_a_request_holds_what_was_written_and_nothing_more(project, endpoint):
    params = {"temperature": 0, "seed": 7, "stop": ["NO"]}
    project.suite("[{prompt: hi, expect: no_tool}]", system="Be kind.", model={"params": params})
    project.record()
    assert json.dumps(endpoint.requests[0].body) == json.dumps(
        {
            "model": "scripted",
            "messages": [
                {"role": "system", "content": "Be kind."},
                {"role": "user", "content": "hi"},
            ],
            **params,
            "tools": [{"type": "function", "function": tool} for tool in shop_tools()],
        }
    )


def test_a_case_overrides_tools_and_system(project, endpoint):
    project.suite("[{prompt: hi, expect: no_tool, tools: [], system: null}]", system="Be kind.")
    project.record().assert_outcomes(passed=1)
    messages = [{"role": "user", "content": "hi"}]
    assert endpoint.requests[0].body == {"model": "scripted", "messages": messages}


HISTORY = """
    - messages:
        - {role: system, content: Be terse.}
        - {role: user, content: 1.10}
        - role: assistant
          tool_calls: [{id: 1, function: {name: get_order, arguments: {order_id: A1}}}]
        - {role: tool, tool_call_id: 1, content: {total: 5}}
        - {role: user, content: Thanks}
      expect: no_tool
"""


def test_a_history_is_translated_for_responses(project, endpoint):
    project.suite(HISTORY, system="Be kind.", model={"api": "responses"})
    project.record().assert_outcomes(passed=1)
    body = endpoint.requests[0].body
    assert body["instructions"] == "Be kind."
    assert body["input"][1:4] == [
        {"role": "user", "content": "1.10"},
        {
            "type": "function_call",
            "call_id": "1",
            "name": "get_order",
            "arguments": '{"order_id": "A1"}',
        },
        {"type": "function_call_output", "call_id": "1", "output": '{"total": 5}'},
    ]
    assert body["tools"][0] == {"type": "function", **shop_tools()[0], "strict": False}


def test_a_history_is_translated_for_messages(project, endpoint):
    project.suite(HISTORY, system="Be kind.", model={"api": "messages"})
    project.record().assert_outcomes(passed=1)
    body = endpoint.requests[0].body
    assert (body["system"], body["max_tokens"]) == ("Be kind.\n\nBe terse.", 4096)
    assert [message["role"] for message in body["messages"]] == ["user", "assistant", "user"]
    assert body["messages"][1]["content"][0]["input"] == {"order_id": "A1"}
    assert [block["type"] for block in body["messages"][2]["content"]] == ["tool_result", "text"]
    assert body["tools"][0]["input_schema"] == shop_tools()[0]["parameters"]


SIGNED = {"extra_content": {"google": {"thought_signature": "sig"}}}
ENTRY = {"id": "", "function": {"name": "search_orders", "arguments": ""}, **SIGNED}
DETAIL = {"type": "reasoning.text", "index": 0}
THINKING = {"type": "thinking", "thinking": "hm", "signature": "sig"}
USE = {"type": "tool_use", "id": "t", "name": "search_orders", "input": {}}
REASONING = {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "sig"}
FUNCTION_CALL = {"type": "function_call", "call_id": "t", "name": "search_orders", "arguments": ""}


def block_delta(**delta):
    return {"type": "content_block_delta", "index": 0, "delta": delta}


@pytest.mark.parametrize(
    ("api", "body", "echoed"),
    [
        (
            "chat",
            completion(reasoning_content="hm", tool_calls=[ENTRY]),
            [{"reasoning_content": "hm"}, SIGNED],
        ),
        (
            "chat",
            sse(
                [
                    chunk(reasoning_content="h", reasoning_details=[DETAIL | {"text": "h"}]),
                    chunk(reasoning_content="m", reasoning_details=[DETAIL | {"text": "m"}]),
                    chunk("stop", tool_calls=[ENTRY]),
                ]
            ),
            [{"reasoning_content": "hm"}, SIGNED, DETAIL | {"text": "hm"}, {"arguments": "{}"}],
        ),
        ("messages", {"content": [THINKING, {"type": "text", "text": ""}, USE]}, [[THINKING, USE]]),
        (
            "messages",
            sse(
                [
                    {
                        "type": "content_block_start",
                        "index": 0,
                        "content_block": {"type": "thinking"},
                    },
                    block_delta(type="thinking_delta", thinking="hm"),
                    block_delta(type="signature_delta", signature="sig"),
                    {"type": "content_block_start", "index": 1, "content_block": USE},
                    {"type": "message_stop"},
                ]
            ),
            [[THINKING, USE]],
        ),
        ("responses", {"output": [REASONING, FUNCTION_CALL]}, [REASONING, {"arguments": "{}"}]),
    ],
)
def test_reasoning_is_echoed_as_providers_demand(project, endpoint, api, body, echoed):
    cases = "[{prompt: a, steps: [{expect: search_orders}, {expect: no_tool}]}]"
    project.suite(cases, model={"api": api})
    endpoint.script = iter([Raw(body), "Done."])
    project.record().assert_outcomes(passed=1)
    sent = json.dumps(endpoint.requests[1].messages)
    assert all(json.dumps(part)[1:-1] in sent for part in echoed)


def test_each_call_gets_its_own_result_and_a_distinct_id(project, endpoint):
    project.write("cases/page.txt", b"\xef\xbb\xbfline 1\r\nline 2")
    project.suite(
        """
        - prompt: a
          steps:
            - expect:
                - {tool: get_order, args: {order_id: A}, returns: {total: 1.10, zip: 00123}}
                - {tool: get_order, args: {order_id: B}, returns: {$file: page.txt}}
                - search_orders
            - expect: no_tool
        """
    )
    functions = [
        ("get_order", {"order_id": "B"}),
        ("search_orders", {}),
        ("get_order", {"order_id": "A"}),
    ]
    entries = [
        {"id": "x", "function": {"name": name, "arguments": args}} for name, args in functions
    ]
    endpoint.script = iter([Raw(completion(tool_calls=entries)), "Done."])
    project.record().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)
    _, assistant, *results = endpoint.requests[1].messages
    assert [each["content"] for each in results] == [
        "line 1\nline 2",
        "ok",
        '{"total": 1.10, "zip": "00123"}',
    ]
    ids = [each["id"] for each in assistant["tool_calls"]]
    assert [each["tool_call_id"] for each in results] == ids
    assert len(set(ids)) == 3


def test_steps_stop_at_the_first_that_fails_and_name_a_loop(project, endpoint):
    project.suite(STEPS)
    endpoint.script = STOCK
    project.record().stdout.fnmatch_lines(["  step      2 of 3", "  because   the model loops*"])
    assert len(endpoint.requests) == 2
    assert project.results()["c"]["samples"][0]["looped"] is True


def test_forbid_holds_at_every_step(project, endpoint):
    project.suite(STEPS + "      forbid: [get_order]\n")
    endpoint.script = iter([STOCK, ORDER])
    project.record()
    assert project.outcomes() == {"c": "forbidden_tool"}


def test_a_changed_result_makes_only_the_later_steps_stale(project, endpoint):
    project.suite(STEPS)
    endpoint.script = iter([STOCK, "nothing", STOCK, "nothing", STOCK])
    project.record()
    project.suite(STEPS.replace("returns: null", "returns: none"))
    project.run().stdout.fnmatch_lines(["*before *tool: null", "*now *tool: none"])
    project.record().assert_outcomes(passed=1)
    assert len(endpoint.requests) == 5


@pytest.mark.parametrize(
    ("expect", "answers", "outcome"),
    [
        ("get_order", [[STOCK, ORDER]], "pass"),
        ("get_order", [STOCK, STOCK, STOCK, ORDER], "pass"),
        ("get_order", [STOCK] * 4, "missed_call"),
        ("get_order", [[STOCK, call("search_orders")]], "wrong_tool"),
        ("no_tool", [STOCK, "Eight."], "pass"),
        ("no_tool", [STOCK] * 4, "unwanted_call"),
        ("get_inventory", [[STOCK, STOCK]], "pass"),
        ("{any_of: [no_tool, get_inventory]}", [STOCK], "pass"),
    ],
)
def test_allowed_detours_are_answered_three_times_at_most(
    project, endpoint, expect, answers, outcome
):
    project.suite(
        f"[{{prompt: a, expect: {expect}, allow: [{{tool: get_inventory, returns: 8}}]}}]"
    )
    endpoint.script = iter(answers)
    project.record()
    project.run()
    assert project.outcomes() == {"a": outcome}
    assert len(endpoint.requests) == len(answers)
    assert all(request.messages[-1]["content"] == "8" for request in endpoint.requests[1:])
