"""Any dialect of message imports from any envelope, and what can't be read is never `no_tool`."""

import json
import random

import pytest
from support.logs import as_lines, read

from misroute.core.errors import InputError
from misroute.importers.logs import traces
from misroute.importers.logs.requests import read_record
from misroute.scaffold.models import ModelOptions

ASKED = "Where is A1?"
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
FUNCTION = {"name": "find", "parameters": SCHEMA}
ARGS = {"order": "A1"}
TEXT = json.dumps(ARGS)
EXPECTED = {"tool": "find", "args": ARGS}
CHAT_CALL = {"id": "c", "type": "function", "function": {"name": "find", "arguments": TEXT}}
USE = {"type": "tool_use", "id": "c", "name": "find", "input": ARGS}
VERCEL = {"toolCallId": "c", "toolName": "find"}
USER = {"role": "user", "content": ASKED}


def said(role, *parts, key="content"):
    return {"role": role, key: list(parts)}


def constructed(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", kind], "kwargs": fields}


# In each dialect: the user's turn, a call, and its result.
TURNS = {
    "chat": [
        USER,
        {"role": "assistant", "tool_calls": [CHAT_CALL]},
        {"role": "tool", "tool_call_id": "c", "content": "Sent"},
    ],
    "responses": [
        said("user", {"type": "input_text", "text": ASKED}),
        {"type": "function_call", "call_id": "c", "name": "find", "arguments": TEXT},
        {"type": "function_call_output", "call_id": "c", "output": "Sent"},
    ],
    "anthropic": [
        USER,
        said("assistant", USE),
        said("user", {"type": "tool_result", "tool_use_id": "c", "content": "Sent"}),
    ],
    "gemini": [
        said("user", {"text": ASKED}, key="parts"),
        said("model", {"functionCall": {"name": "find", "args": ARGS}}, key="parts"),
        said("user", {"function_response": {"name": "find", "response": "Sent"}}, key="parts"),
    ],
    "bedrock": [
        said("user", {"text": ASKED}),
        said("assistant", {"toolUse": {"toolUseId": "c", "name": "find", "input": ARGS}}),
        said("user", {"toolResult": {"toolUseId": "c", "content": [{"text": "Sent"}]}}),
    ],
    "langchain": [
        constructed("HumanMessage", content=ASKED),
        constructed(
            "AIMessage", content="", tool_calls=[{"name": "find", "args": ARGS, "id": "c"}]
        ),
        constructed("ToolMessage", content="Sent", tool_call_id="c"),
    ],
    "vercel": [
        USER,
        said("assistant", VERCEL | {"type": "tool-call", "input": ARGS}),
        said("tool", VERCEL | {"type": "tool-result", "output": {"type": "text", "value": "Sent"}}),
    ],
    "genai": [
        said("user", {"type": "text", "content": ASKED}, key="parts"),
        said("assistant", {"type": "tool_call", "name": "find", "arguments": TEXT}, key="parts"),
        said("tool", {"type": "tool_call_response", "result": "Sent"}, key="parts"),
    ],
    "koog": [USER, said("tool", CHAT_CALL), {"role": "tool", "content": "Sent"}],
}
ANSWERS = [turns[1] for turns in TURNS.values()] + [
    {"choices": [{"message": TURNS["chat"][1], "finish_reason": "tool_calls"}]},
    {"object": "response", "status": "completed", "output": [TURNS["responses"][1]]},
    {"content": [USE], "stop_reason": "tool_use"},
    {"content": [{"type": "text", "text": "Wait."}], "stop_reason": "x", "tool_calls": [CHAT_CALL]},
    {"candidates": [{"content": TURNS["gemini"][1], "finish_reason": "STOP"}]},
    {"content": said("model", {"function_call": {"name": "find", "args": ARGS}}, key="parts")},
    {"output": {"message": TURNS["bedrock"][1]}, "stopReason": "tool_use"},
    {"generations": [[{"text": "", "message": TURNS["langchain"][1]}]]},
    {"role": "assistant", "content": "", "additional_kwargs": {"tool_calls": [CHAT_CALL]}},
    {"role": "assistant", "content": "Wait.", "tool_calls": json.dumps([VERCEL | {"args": TEXT}])},
    {"index": 0, "message": TURNS["chat"][1]},
    [VERCEL | {"input": TEXT}],
    [{"type": "text", "text": "Wait."}, USE],
    [TURNS["genai"][1]],
]
TOOLS = [
    [{"type": "function", "function": FUNCTION}],
    [{"type": "function", "function": FUNCTION | {"requires_confirmation": False}}],
    [{"type": "function", **FUNCTION}],
    [{"name": "find", "input_schema": SCHEMA}],
    [{"function_declarations": [FUNCTION]}],
    [{"functionDeclarations": [FUNCTION]}],
    [{"toolSpec": {"name": "find", "inputSchema": {"json": SCHEMA}}}],
    [json.dumps({"type": "function", "name": "find", "inputSchema": SCHEMA})],
    {"function_tools": [{"name": "find", "parameters_json_schema": SCHEMA, "kind": "function"}]},
]


def generation(given, answer, tools=TOOLS[0], **fields):
    metadata = {"attributes": {"gen_ai.tool.definitions": json.dumps(tools)}}
    logged = {"type": "GENERATION", "id": "g", "traceId": "t", "model": "m", "metadata": metadata}
    return logged | {"input": json.dumps(given), "output": json.dumps(answer)} | fields


def download(*logged):
    hollow = generation(None, None)
    return {"trace": {"id": "t", "observations": [hollow]}, "observations": [generation(*logged)]}


def run(given, answer, tools):
    extra = {"invocation_params": {"tools": tools}}
    return {"run_type": "LLM", "inputs": {"messages": given}, "outputs": answer, "extra": extra}


def attributes(names, logged, wrap=lambda text: {"stringValue": text}):
    pairs = [{"key": "gen_ai.operation.name", "value": wrap("chat")}]
    for name, value in zip([*names.split(), "gen_ai.tool.definitions"], logged, strict=True):
        pairs.append({"key": name, "value": wrap(json.dumps(value))})
    return pairs


def otlp(names, outer="resourceSpans", inner="scopeSpans"):
    return lambda *logged: {
        outer: [{inner: [{"spans": [{"attributes": attributes(names, logged)}]}]}]
    }


def jaeger(*logged):
    span = {"traceID": "t", "spanID": "s", "tags": attributes(GEN_AI, logged, str)}
    return {"data": [{"traceID": "t", "spans": [span], "processes": {}}]}


def litellm(given, answer, tools, **fields):
    logged = {"call_type": "acompletion", "messages": given, "response": answer}
    return logged | {"model_parameters": {"tools": tools}} | fields


GEN_AI = "gen_ai.input.messages gen_ai.output.messages"
ENVELOPES = {
    "langfuse download": download,
    "langfuse trace": lambda *logged: {"id": "t", "observations": [generation(*logged)]},
    "langfuse page": lambda *logged: {"data": [generation(*logged)], "meta": {}},
    "langfuse otlp": otlp("langfuse.observation.input langfuse.observation.output"),
    "langsmith page": lambda *logged: {"items": [run(*logged)], "next_cursor": None},
    "langsmith nested": lambda *logged: {"run_type": "chain", "child_runs": [run(*logged)]},
    "otlp": otlp(GEN_AI),
    "openinference": otlp("input.value output.value"),
    "tempo": otlp(GEN_AI, "batches", "instrumentationLibrarySpans"),
    "tempo v2": lambda *logged: {"trace": otlp(GEN_AI)(*logged)},
    "jaeger": jaeger,
    "litellm": litellm,
    "pair": lambda given, answer, tools: {
        "request": {"messages": given, "tools": tools},
        "response": answer,
    },
}


def expected(folder, records):
    return [case.checks["expect"] for case in read(folder, records).cases]


@pytest.mark.parametrize("envelope", ENVELOPES)
def test_any_dialect_imports_from_any_envelope(tmp_path, envelope):
    choose = random.Random(envelope)
    for answer in ANSWERS:
        logged = (choose.choice(list(TURNS.values())), answer, choose.choice(TOOLS))
        text = json.dumps(ENVELOPES[envelope](*logged), indent=choose.choice([None, 1]))
        imported = read(tmp_path, text, model=ModelOptions(model="m"))
        assert [case.checks["expect"] for case in imported.cases] == [EXPECTED], imported.notes
        asked, called, result = imported.cases[0].messages
        [call] = called["tool_calls"]
        assert (asked, json.loads(call["function"]["arguments"])) == (USER, ARGS)
        assert result == {"role": "tool", "tool_call_id": call["id"], "content": "Sent"}


@pytest.mark.parametrize("envelope", ENVELOPES)
def test_only_a_plain_reply_is_no_tool(tmp_path, envelope):
    reply = {"role": "assistant", "content": "Wait."}
    unread = [
        reply | {"toolCalls": [{"what": "find"}]},
        reply | {"finish_reason": "tool-calls"},
        reply | {"tool_calls": '[{"name": "fi'},
        said("assistant", {"type": "text", "text": "Wait."}, {"type": "action", "do": "find"}),
        said("assistant", {"text": "Wait."}, {"invoke": "find"}, key="parts"),
        {"verdict": "Wait."},
        [USER, reply],
        "Message(content='Wait.', calls=[Call(name='find')])",
        json.dumps(TURNS["chat"][1])[:-9],
    ]
    wrap = ENVELOPES[envelope]
    assert expected(tmp_path, [wrap([USER], reply, TOOLS[0])]) == ["no_tool"]
    for answer in unread:
        assert expected(tmp_path, [wrap([USER], answer, TOOLS[0])]) == [], answer


def at(second, **fields):
    return {"traceId": "t", "startTime": f"2026-01-01T00:00:0{second}Z", **fields}


def test_a_reply_that_a_tool_follows_is_not_no_tool(tmp_path):
    reply = generation([USER], "Action: find", **at(1))
    assert expected(tmp_path, [at(0, type="TOOL"), reply]) == ["no_tool"]
    assert expected(tmp_path, [at(2, type="TOOL"), reply]) == []


def test_the_last_reply_of_a_whole_run_is_not_no_tool(tmp_path):
    whole = generation([USER], "It was sent.", **at(1))
    step = at(2, type="SPAN", id="s", parentObservationId="g")
    inner = generation([USER], ANSWERS[0], **at(3, id="h", parentObservationId="s"))
    tool = at(4, type="TOOL", id="u", parentObservationId="s")
    assert expected(tmp_path, [whole, step, inner, tool]) == [EXPECTED]


@pytest.mark.parametrize(("ending", "cases"), [("stop", ["no_tool"]), ("tool-calls", [])])
def test_the_finish_reason_of_a_span_shows_a_lost_call(tmp_path, ending, cases):
    span = {"ai.operationId": "ai.streamText.doStream", "ai.prompt.tools": TOOLS[0]}
    span |= {"ai.prompt.messages": json.dumps([USER]), "ai.response.text": "Wait."}
    span["ai.response.finishReason"] = ending
    assert expected(tmp_path, [{"attributes": span}]) == cases


def test_tools_that_a_trace_lists_once_hold_for_its_later_calls(tmp_path):
    first = generation({"messages": [USER], "tools": TOOLS[0]}, ANSWERS[0], None, **at(1))
    second = generation(TURNS["chat"], ANSWERS[0], None, **at(2, id="h"))
    assert expected(tmp_path, [first, second]) == [EXPECTED, EXPECTED]


def test_an_answer_with_a_record_for_each_block_is_one_case(tmp_path):
    first = generation(USER, said("assistant", {"type": "text", "text": "Wait."}), **at(1))
    second = generation({"content": "role"}, said("assistant", USE), **at(2, id="h"))
    assert expected(tmp_path, [second, first]) == [EXPECTED]


def test_a_call_that_two_nested_spans_record_is_one_case(tmp_path):
    outer = generation({"prompt": ASKED, "system": "Be brief."}, ANSWERS[0], **at(1))
    inner = generation([USER], ANSWERS[0], None, **at(2, id="h", parentObservationId="g"))
    assert expected(tmp_path, [inner, outer]) == [EXPECTED]


def test_a_request_of_nothing_but_a_result_is_no_case(tmp_path):
    assert expected(tmp_path, [generation(TURNS["genai"][2:], "It was sent.")]) == []


def test_an_exchange_knows_its_trace_and_the_words_of_the_user(tmp_path):
    inner = generation([{"role": "user", "content": "Find A1."}], ANSWERS[0], **at(2))
    root = at(1, type="SPAN", id="r", input={"args": [ASKED], "kwargs": {}})
    path = tmp_path / "log.jsonl"
    path.write_text(as_lines([inner | {"parentObservationId": "r"}, root]))
    [found] = read_record(list(traces.read_records(path))[-1])
    assert (found.record.trace_id, found.record.id, found.record.user_words) == ("t", "g", ASKED)
    assert found.record.started == "2026-01-01T00:00:02.000000+00:00"


def test_parameters_that_were_logged_as_text_get_their_types_or_go(tmp_path):
    logged = {"parallel_tool_calls": "true", "temperature": "0.5", "reasoning": "{}", "seed": ""}
    logged |= {"max_tokens": -1, "stop_sequences": '{"arrayValue":{}}'}
    imported = read(tmp_path, [generation([USER], ANSWERS[0], modelParameters=logged)])
    assert imported.model["params"] == {"parallel_tool_calls": True, "temperature": 0.5}
    assert "params" not in imported.cases[0].checks


@pytest.mark.parametrize(
    ("logged", "model"),
    [
        ("anthropic/claude-haiku-4-5", {"model": "claude-haiku-4-5", "api": "messages"}),
        ("gemini-2.5-flash", {"model": "gemini-2.5-flash", "api": "gemini"}),
        ("bedrock/amazon.nova-pro-v1:0", {"model": "amazon.nova-pro-v1:0", "api": "converse"}),
        ("openai/gpt-5", {"model": "gpt-5"}),
    ],
)
def test_a_model_goes_to_its_own_provider(tmp_path, logged, model):
    answer = {"choices": [{"message": ANSWERS[0]}]}
    for envelope in (generation, litellm):
        assert read(tmp_path, [envelope([USER], answer, TOOLS[0], model=logged)]).model == model


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ('id,traceId,input\n1,t,"{}"\n', "a CSV export"),
        (b"PAR1\x15\x04", "a Parquet export"),
        (b"\n\xd2\x04\n\x1c\x12\x07service", "protobuf"),
        ("<!DOCTYPE html>\n<p>Sign in", "a web page"),
        ('{\n "resourceMetrics": []\n}', "metrics"),
        ('{"data": [{"id": "t", "observations": ["g"]}]}', "traces without their observations"),
    ],
)
def test_a_file_of_another_kind_is_named(tmp_path, content, named):
    with pytest.raises(InputError, match=f"(?s){named}.*Export JSON"):
        read(tmp_path, content)
