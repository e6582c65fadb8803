"""What `import logs` reads in each format, and which requests it keeps."""

import copy
import gzip
import json
import random
from collections import Counter

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from support.endpoint import call
from support.logs import EXPECTED, ORDER, TOOLS, as_lines, line, read, request, response

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError
from misroute.core.tool import Tool
from misroute.importers.logs import sample as sampling

ASKED = request("Look up A1")
ANSWER = response(ORDER)
MESSAGE = ANSWER["choices"][0]["message"]
FUNCTIONS = [each["function"] for each in TOOLS]
ARGUMENTS = {"order_id": "A1"}
SOURCE = Catalogue(map(Tool.read, TOOLS))
GEN_AI = {
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "logged",
    "gen_ai.system_instructions": [{"type": "text", "content": "Be brief."}],
    "gen_ai.input.messages": [
        {"role": "user", "parts": [{"type": "text", "content": "Look up A1"}]}
    ],
    "gen_ai.output.messages": [
        {
            "role": "assistant",
            "parts": [{"type": "tool_call", "name": "get_order", "arguments": ARGUMENTS}],
        }
    ],
    "gen_ai.tool.definitions": [{"type": "function", **each} for each in FUNCTIONS],
}
CALLED = "llm.output_messages.0.message.tool_calls.0.tool_call.function"
OPENINFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.model_name": "logged",
    "llm.input_messages.10.message.role": "user",
    "llm.input_messages.10.message.content": "Look up A1",
    "llm.input_messages.2.message.role": "system",
    "llm.input_messages.2.message.content": "Be brief.",
    f"{CALLED}.name": "get_order",
    f"{CALLED}.arguments": json.dumps(ARGUMENTS),
    **{f"llm.tools.{n}.tool.json_schema": json.dumps(each) for n, each in enumerate(TOOLS)},
}
LANGCHAIN_ANSWER = AIMessage("", tool_calls=[{"name": "get_order", "args": ARGUMENTS, "id": "c"}])
USE = {"toolUseId": "c", "name": "get_order"}
CONVERSE = {
    "system": [{"text": "Be brief."}],
    "messages": [{"role": "user", "content": [{"text": "Look up A1"}]}],
    "toolConfig": {
        "tools": [
            {"toolSpec": {"name": each["name"], "inputSchema": {"json": each["parameters"]}}}
            for each in FUNCTIONS
        ]
    },
}


def typed(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [typed(item) for item in value]}}
    return {"stringValue": value} if isinstance(value, str) else {"boolValue": value}


def pairs(members):
    return [{"key": key, "value": typed(value)} for key, value in members.items()]


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def litellm(**parameters):
    logged = {"call_type": "acompletion", "model": "logged", "messages": ASKED["messages"]}
    return logged | {"model_parameters": parameters, "response": ANSWER}


RECORDS = {
    "genai, structured": {"attributes": GEN_AI},
    "genai, typed": otlp({"attributes": pairs(GEN_AI)}),
    "genai, in an event": {"spanId": "1", "events": [{"attributes": pairs(GEN_AI)}]},
    "openinference": {"attributes": OPENINFERENCE},
    "langfuse": {
        "type": "GENERATION",
        "provided_model_name": "logged",
        "model_parameters": '{"max_tokens": "Infinity"}',
        "input": json.dumps({"messages": ASKED["messages"], "tools": TOOLS}),
        "output": json.dumps(MESSAGE),
    },
    "langfuse, of langchain": {
        "type": "GENERATION",
        "model": "logged",
        "input": ASKED["messages"] + [{"role": "tool", "content": each} for each in TOOLS],
        "output": {"role": "assistant", "content": "", "tool_calls": LANGCHAIN_ANSWER.tool_calls},
    },
    "langsmith": {"run_type": "llm", "inputs": ASKED, "outputs": ANSWER},
    "langsmith, of langchain": {
        "run_type": "llm",
        "inputs": {"messages": [dumpd([SystemMessage("Be brief."), HumanMessage("Look up A1")])]},
        "outputs": {"generations": [[{"text": "", "message": dumpd(LANGCHAIN_ANSWER)}]]},
        "extra": {"invocation_params": {"model": "logged", "tools": TOOLS}},
    },
    "litellm": litellm(tools=TOOLS),
    "litellm, spend logs": {
        "messages": {},
        "proxy_server_request": json.dumps(ASKED),
        "response": json.dumps(ANSWER),
    },
    "fine-tuning": ASKED | {"messages": [*ASKED["messages"], MESSAGE]},
    "converse": {
        "path": "/model/logged/converse",
        "request": CONVERSE,
        "response": {
            "output": {"message": {"content": [{"toolUse": USE | {"input": ARGUMENTS}}]}},
            "stopReason": "tool_use",
        },
    },
    "converse, streamed": {
        "request": CONVERSE | {"modelId": "logged"},
        "response": [
            {"messageStart": {"role": "assistant"}},
            {"contentBlockStart": {"start": {"toolUse": USE}}},
            {"contentBlockDelta": {"delta": {"toolUse": {"input": '{"order_id":'}}}},
            {"contentBlockDelta": {"delta": {"toolUse": {"input": '"A1"}'}}}},
            {"messageStop": {"stopReason": "tool_use"}},
        ],
    },
}


@pytest.mark.parametrize("name", RECORDS)
def test_each_format_gives_the_same_case(tmp_path, name):
    imported = read(tmp_path, [RECORDS[name]])
    [case] = imported.cases
    assert (case.system, case.messages) == ("Be brief.", ASKED["messages"][1:])
    assert case.checks == {"expect": EXPECTED, "draft": True}
    assert list(case.catalogue.by_name) == list(SOURCE.by_name)
    assert imported.model["model"] == "logged"


def damaged(record, choose):
    """Returns a copy with one value replaced."""
    record = holder = copy.deepcopy(record)
    while True:
        key = choose.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (holder[key] and isinstance(holder[key], dict | list)) or choose.random() < 0.3:
            holder[key] = choose.choice([None, 7, "x", "", [], {}, [7], [{}], {"type": []}, [[]]])
            return record
        holder = holder[key]


def test_a_damaged_record_is_counted_and_never_a_crash(tmp_path):
    choose = random.Random(3)
    records = [damaged(record, choose) for record in RECORDS.values() for _ in range(100)]
    imported = read(tmp_path, records, skip_bad_lines=True, redact=["brief"])
    assert any("the line is bad" in note for note in imported.notes)
    assert imported.cases


@pytest.mark.parametrize(
    "save",
    [
        lambda spans: json.dumps(otlp(*spans)),
        lambda spans: json.dumps(otlp(*spans), indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda spans: as_lines([otlp(*spans[:2]), otlp(*spans[2:])]),
        lambda spans: json.dumps([otlp(*spans)]),
        lambda spans: json.dumps(spans),
        lambda spans: '{"data": [\n' + ",\n".join(map(json.dumps, spans)) + '], "meta": {}}',
        lambda spans: "\n".join(json.dumps(span, indent=4) for span in spans),
        lambda spans: gzip.compress(as_lines(spans).encode()),
        lambda spans: as_lines(spans).encode("utf-16"),
    ],
)
@pytest.mark.parametrize("padding", [0, 2_500_000])
def test_each_way_of_saving_gives_the_same_records(tmp_path, save, padding):
    spans = [{"spanId": "1"}, {"attributes": GEN_AI}, {"attributes": {"pad": "x" * padding}}]
    imported = read(tmp_path, save(spans))
    assert [case.checks["expect"] for case in imported.cases] == [EXPECTED]
    assert imported.notes[0] == "Read 3 records."
    assert "2  Left out, as it is no call to a chat model" in imported.notes[1]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (json.dumps([line("Hi", "Hi.")], indent=1)[:-40], "not valid JSON"),
        ("[" * 100_000, "nests more than"),
        ('[{"a": 1e999}]', "too large"),
        (gzip.compress(as_lines([line("Hi", "Hi.")]).encode())[:-20], "cut off"),
        (b'{"a": "\xe9"}', "not UTF-8"),
    ],
    ids=range(5),
)
def test_a_damaged_file_is_refused_with_the_cause(tmp_path, content, said):
    with pytest.raises(InputError, match=said):
        read(tmp_path, content)


@pytest.mark.parametrize("messages", [None, '[{"role": "us', [{"role": "user", "parts": []}]])
def test_a_span_without_its_messages_is_left_out(tmp_path, messages):
    imported = read(tmp_path, [{"attributes": GEN_AI | {"gen_ai.input.messages": messages}}])
    assert not imported.cases
    assert "were not recorded" in imported.notes[1]


def test_litellm_shows_what_was_not_freely_chosen(tmp_path):
    forced = {"type": "function", "function": {"name": "get_order"}}
    assert not read(tmp_path, [litellm()], SOURCE).cases
    assert not read(tmp_path, [litellm(tools=TOOLS, tool_choice=forced)], SOURCE).cases
    [case] = read(tmp_path, [litellm(tools=TOOLS, tool_choice="required")], SOURCE).cases
    assert case.checks["params"] == {"tool_choice": "required"}


def test_a_source_stands_in_only_if_no_request_lists_tools(tmp_path):
    bare = line("Hello", "Hi.", tools=None)
    assert len(read(tmp_path, [bare], SOURCE).cases) == 1
    imported = read(tmp_path, [bare, line("Look up A1", ORDER)], SOURCE)
    assert [case.at.line for case in imported.cases] == [2]
    assert "1  Left out, as no tools were offered: line 1." in imported.notes[1]


def test_a_fine_tuning_line_has_a_case_for_each_answer_to_the_user(tmp_path):
    messages = [
        {"role": "user", "content": "Look up A1"},
        MESSAGE,
        {"role": "tool", "tool_call_id": "call_0", "content": "Shipped"},
        {"role": "assistant", "content": "It has shipped."},
        {"role": "user", "content": "Thanks"},
        {"role": "assistant", "content": "Any time."},
        {"role": "user", "content": "Bye"},
        {"role": "assistant", "content": "Go away.", "weight": 0},
    ]
    cases = read(tmp_path, [{"messages": messages, "tools": TOOLS}]).cases
    found = [(len(case.messages), case.checks["expect"]) for case in cases]
    assert found == [(1, EXPECTED), (5, "no_tool")]


def test_a_tool_that_the_provider_ran_is_expected(tmp_path):
    asked = {"model": "logged", "input": "News?", "tools": [{"type": "web_search"}]}
    output = [{"type": "web_search_call", "id": "w", "status": "completed"}]
    pair = {"request": asked, "response": {"status": "completed", "output": output}}
    assert read(tmp_path, [pair]).cases[0].checks["expect"] == "web_search"


def skewed_log():
    lines = [line(f"Order {n}", call("get_order", order_id=str(n))) for n in range(200)]
    return lines + [line(f"Hello {n}", "Hi.") for n in range(3)]


def prompts(imported):
    return {case.messages[0]["content"] for case in imported.cases}


def test_a_sample_is_even_seeded_and_independent_of_order(tmp_path):
    imported = read(tmp_path, skewed_log(), per_tool=5)
    sample = prompts(imported)
    assert Counter(prompt.split()[0] for prompt in sample) == {"Order": 5, "Hello": 3}
    assert "195  Left out of the sample" in imported.notes[1]
    assert prompts(read(tmp_path, skewed_log()[::-1], per_tool=5)) == sample
    assert prompts(read(tmp_path, skewed_log(), per_tool=5, seed=1)) != sample


def test_a_log_without_room_is_sampled_and_keeps_every_answer_of_a_case(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "WHOLE", sampling.Budget(20, 10**6, 10**6))
    again = [line(f"Order {n}", call("search_orders", start="1", end="2")) for n in range(200)]
    imported = read(tmp_path, skewed_log() + again)
    tags = Counter(case.checks.get("tags", ["none"])[-1] for case in imported.cases)
    assert tags == {"none": 3, "inconsistent": len(imported.cases) - 3}
    assert 18 <= len(imported.cases) <= 20
    assert any("The suite is a sample" in note for note in imported.notes)
