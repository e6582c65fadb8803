"""The habits of single frameworks and tracers: each imports rightly, or is counted as left out."""

import json

import pytest
from support.logs import EXPECTED, TOOLS, read

ASKED = {"role": "user", "content": "Where is A1?"}
ARGS = {"order_id": "A1"}
CALL = {"id": "c", "function": {"name": "get_order", "arguments": json.dumps(ARGS)}}
CALLED = {"role": "assistant", "tool_calls": [CALL]}
USE = {"toolUse": {"toolUseId": "c", "name": "get_order", "input": ARGS}}
BLOCK = {"block_type": "tool_call", "tool_call_id": "c", "tool_name": "get_order"}
GEMINI_CALL = {"role": "model", "parts": [{"function_call": {"name": "get_order", "args": ARGS}}]}
GEMINI_REPLY = {"role": "model", "parts": [{"text": "It was sent."}]}


def generation(given, answer, second=0, **fields):
    logged = {"type": "GENERATION", "id": f"g{second}", "traceId": "t", "model": "m"}
    logged |= {"startTime": f"2026-01-01T00:00:0{second}Z", "metadata": {"tools": TOOLS}}
    return logged | {"input": given, "output": answer} | fields


def expected(folder, *records):
    return [case.checks["expect"] for case in read(folder, list(records)).cases]


def text_block(text):
    return [{"block_type": "text", "text": text}]


HISTORIES = {
    "langchain.js": [ASKED, CALLED, {"role": "get_order", "content": "Sent"}],
    "capitals": [ASKED | {"role": "USER"}, CALLED, {"role": "Tool", "content": "Sent"}],
    "typescript": [
        ASKED,
        {"role": "assistant", "toolCalls": [CALL]},
        {"role": "tool", "toolCallId": "c", "content": "Sent"},
    ],
    "llamaindex": [
        {"role": "user", "blocks": text_block("Where is A1?")},
        {"role": "assistant", "blocks": [BLOCK | {"tool_kwargs": ARGS}]},
        {"role": "tool", "blocks": text_block("Sent")},
    ],
    "strands": [
        {"role": "user", "content": json.dumps([{"text": "Where is A1?"}])},
        {"role": "assistant", "content": json.dumps([{"text": "Wait."}, USE])},
        {"role": "tool", "content": json.dumps([{"toolResult": {"content": [{"text": "Sent"}]}}])},
    ],
}


@pytest.mark.parametrize("framework", HISTORIES)
def test_a_call_and_its_result_are_read(tmp_path, framework):
    turns = HISTORIES[framework]
    [case] = read(tmp_path, [generation(turns, turns[1])]).cases
    asked, called, result = case.messages
    assert (asked, case.checks["expect"]) == (ASKED, EXPECTED)
    assert json.loads(called["tool_calls"][0]["function"]["arguments"]) == ARGS
    assert (result["role"], result["tool_call_id"], result["content"]) == ("tool", "c", "Sent")


def test_a_response_in_camel_case_keeps_its_call(tmp_path):
    message = {"role": "assistant", "content": "Wait.", "toolCalls": [CALL]}
    response = {"choices": [{"message": message, "finishReason": "tool_calls"}]}
    logged = {"request": {"messages": [ASKED], "tools": TOOLS}, "response": response}
    assert expected(tmp_path, logged) == [EXPECTED]


@pytest.mark.parametrize(
    "answer",
    [
        "None",
        "null",
        "assistant: None",
        "[REDACTED]",
        {"role": "assistant", "content": "<masked>"},
        'Thought: I must look.\nAction: Look up an order\nAction Input: {"order_id": "A1"}',
        {
            "candidates": [{"content": GEMINI_REPLY, "finish_reason": "STOP"}],
            "automatic_function_calling_history": [GEMINI_CALL],
        },
    ],
)
def test_what_stands_in_for_a_call_is_not_no_tool(tmp_path, answer):
    assert expected(tmp_path, generation([ASKED], "None of them.")) == ["no_tool"]
    assert expected(tmp_path, generation([ASKED], answer)) == []


def test_a_reply_is_not_no_tool_if_the_next_request_shows_its_call(tmp_path):
    later = generation(HISTORIES["langchain.js"], "It was sent.", 1)
    [case] = read(tmp_path, [generation([ASKED], "Wait."), later]).cases
    assert len(case.messages) == 3


@pytest.mark.parametrize(
    ("content", "ending", "cases"),
    [(GEMINI_CALL, 1, [EXPECTED]), (GEMINI_REPLY, 1, ["no_tool"]), (GEMINI_REPLY, 2, [])],
)
def test_vertex_s_protobuf_is_read(tmp_path, content, ending, cases):
    unset = {"format_": "", "enum": [], "max_length": "0", "nullable": False}
    schema = unset | {"type_": 6, "properties": {"order_id": unset | {"type_": 1}}}
    tools = [{"function_declarations": [{"name": "get_order", "parameters": schema}]}]
    given = {"contents": [{"role": "user", "parts": [{"text": "A1?"}]}], "tools": tools}
    answer = {"candidates": [{"content": content, "finish_reason": ending}]}
    assert expected(tmp_path, generation(given, answer)) == cases


def test_a_masked_prompt_is_no_case(tmp_path):
    assert expected(tmp_path, generation([ASKED | {"content": "[REDACTED]"}], CALLED)) == []


def test_a_conversation_in_one_text_is_taken_apart(tmp_path):
    lines = "system: Be brief.\nuser: Where is A1?"
    [case] = read(tmp_path, [generation(lines, CALLED)]).cases
    assert (case.system, case.messages) == ("Be brief.", [ASKED])
    assert expected(tmp_path, generation(f"{lines}\nassistant: None\ntool: Sent", "Sent.")) == []


def test_the_comment_keeps_no_personal_data_of_an_id(tmp_path):
    logged = generation([ASKED], CALLED, traceId="jane@shop.org/7c1e", id="Jane-1")
    [case] = read(tmp_path, [logged], redact=["Jane"]).cases
    assert case.comments[0].startswith("From trace person1@example.com/7c1e, record [redacted]-1 ")
