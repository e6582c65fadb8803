"""`api: converse`: what is sent, how answers and errors are read, and what they cost."""

import base64

import pytest
from support.apps import printed, write_app
from support.bedrock import HELLO, MODEL, PATH, first_text, response, result, use, write_suite
from support.endpoint import Raw
from support.project import tool
from support.reading import answer_in

from misroute.apis.faults import Fault, RateLimited
from misroute.client.prices import cost
from misroute.core.answers import Usage
from misroute.core.jsontext import compact

THOUGHT = {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "c2lnbmVk"}}}
HI = {"text": "Hi."}
PNG = b"\x89PNG\r\n\x1a\n" + bytes(16)
SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}}
SPEC = {"toolSpec": {"name": "get_order", "description": "Gets.", "inputSchema": {"json": SCHEMA}}}
CACHE_POINT = {"cachePoint": {"type": "default"}}


def test_every_outcome_is_recorded_and_replayed(project, endpoint):
    invalid = "Model produced invalid sequence as part of ToolUse."
    filtered = "The model returned the following errors: Output blocked by content filtering policy"
    cited = {"citationsContent": {"content": [HI], "citations": []}}
    rows = {
        "reply": (response(THOUGHT, HI), "pass"),
        "cited": (response(cited), "pass"),
        "thought": (response(THOUGHT), "empty"),
        "stray tag": (response({"text": " <think> It is warm."}), "pass"),
        "tagged": (response({"text": "<think>Hm.</think>"}), "empty"),
        "call": (response(use("get_order", order_id="A1")), "unwanted_call"),
        "leak": (response({"text": 'get_order(order_id="A1")'}), "malformed_call"),
        "lost call": (response(HI, stop="tool_use"), "malformed_call"),
        "bad use": (response(HI, stop="malformed_tool_use"), "malformed_call"),
        "bad output": (response(stop="malformed_model_output"), "malformed_call"),
        "bad sequence": (Raw({"message": invalid}, 424), "malformed_call"),
        "long": (response(HI, stop="max_tokens"), "truncated"),
        "window": (response(HI, stop="model_context_window_exceeded"), "truncated"),
        "guarded": (response(HI, stop="guardrail_intervened"), "blocked"),
        "filtered": (Raw({"stopReason": "content_filtered"}), "blocked"),
        "refused": (Raw({"message": filtered}, 400), "blocked"),
    }
    endpoint.script = lambda request: rows[first_text(request)][0]
    ids = {prompt: prompt.replace(" ", "-") for prompt in rows}
    write_suite(project, [{"id": ids[each], "prompt": each, "expect": "no_tool"} for each in rows])
    for run in (project.record, project.run):
        run()
        assert project.outcomes() == {ids[prompt]: row[1] for prompt, row in rows.items()}
    assert [request.path for request in endpoint.requests] == [PATH] * len(rows)


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"stopReason": "end_turn"},
        {"output": {"message": {"content": [HI]}}},
        {"output": {"message": {"content": [HI, "toolUse"]}}, "stopReason": "end_turn"},
    ],
)
def test_half_an_answer_is_a_fault(body):
    with pytest.raises(Fault, match="the response has no") as caught:
        answer_in(compact(body), "converse")
    assert caught.value.transient


def test_a_later_step_echoes_the_whole_turn_with_its_results(project, endpoint):
    calls = [use("get_order", "a", order_id="A1"), use("get_inventory", "b", product_id="P1")]
    typed = {"toolUse": calls[1]["toolUse"] | {"type": "tool_use"}}
    hidden = {"reasoningContent": {"redactedContent": "c2VjcmV0"}}
    turn = response(THOUGHT, hidden, {"text": "\n"}, HI, calls[0], typed)
    endpoint.script = iter([turn, response(HI)])
    project.write("cases/shelf.png", PNG)
    expected = [
        {"tool": "get_order", "returns": "Shipped."},
        {"tool": "get_inventory", "returns": {"$file": "shelf.png"}},
    ]
    steps = [{"expect": expected}, {"expect": "no_tool"}]
    write_suite(project, [{"prompt": "Both", "steps": steps}])
    project.record().assert_outcomes(passed=1)
    image = {"image": {"format": "png", "source": {"bytes": base64.b64encode(PNG).decode()}}}
    assert endpoint.requests[1].body["messages"][1:] == [
        {"role": "assistant", "content": [THOUGHT, hidden, HI, *calls]},
        {"role": "user", "content": [result("a", {"text": "Shipped."}), result("b", image)]},
    ]
    project.run().assert_outcomes(passed=1)


def test_a_history_is_translated_or_refused_by_name(project, endpoint):
    def called(call_id, arguments="{}"):
        call = {"id": call_id, "function": {"name": "get_order", "arguments": arguments}}
        answer = {"role": "tool", "tool_call_id": call_id, "content": "None."}
        return [{"role": "assistant", "tool_calls": [call]}, answer]

    def said(*parts):
        return [{"role": "user", "content": list(parts)}]

    pdf = {"filename": "my_bill.pdf", "file_data": "data:application/pdf;base64,JVBERi0="}
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "c2lnbmVk"}
    fine = [
        *said({"type": "file", "file": pdf, "cache_control": {"type": "ephemeral"}}),
        {"role": "assistant", "content": "Hi.", "thinking_blocks": [thought]},
        *called("a|b"),
        *called("a|b"),
    ]
    refused = {
        "a system message midway": [*said("Hi"), {"role": "system", "content": "Be kind."}],
        "an image at a URL": said({"type": "image_url", "image_url": {"url": "https://a.test/b"}}),
        "`file_id`": said({"type": "file", "file": {"file_id": "file-1"}}),
        "a message's `name`": [{"role": "user", "content": "Hi", "name": "ann"}],
    }
    cases = []
    for number, messages in enumerate([fine, *refused.values()]):
        cases.append({"id": f"h{number}", "messages": messages + said("Go"), "expect": "no_tool"})
    endpoint.script = response(HI)
    write_suite(project, cases)
    run = project.record()
    run.assert_outcomes(passed=1, failed=len(refused))
    for what in refused:
        assert f"{what}, which `api: converse` has no place for" in printed(run)

    [request] = endpoint.requests
    turns = [message["content"] for message in request.body["messages"]]
    document = {"format": "pdf", "name": "my bill pdf", "source": {"bytes": "JVBERi0="}}
    first, second = turns[1][2]["toolUse"]["toolUseId"], turns[3][0]["toolUse"]["toolUseId"]
    assert len({first, second, "a|b"}) == 3
    assert turns == [
        [{"document": document}, CACHE_POINT],
        [THOUGHT, HI, use("get_order", first)],
        [result(first, {"text": "None."})],
        [use("get_order", second)],
        [result(second, {"text": "None."}), {"text": "Go"}],
    ]


def test_bedrocks_shapes_are_a_source_and_are_sent_as_written(project, endpoint):
    bare = {"toolSpec": {"name": "ring", "inputSchema": {"json": SCHEMA}, "strict": True}}
    entries = [SPEC, CACHE_POINT, bare, {"systemTool": {"name": "nova_grounding"}}, CACHE_POINT]
    searched = {"toolUse": use("nova_grounding")["toolUse"] | {"type": "server_tool_use"}}
    endpoint.script = response(searched, result("tooluse_1", HI), HI, stop="end_turn")
    choice = {"toolChoice": {"auto": {}}}
    source = {"toolConfig": {"tools": entries}}
    write_suite(project, catalogue=source, params={"toolConfig": choice})
    project.record().assert_outcomes(passed=1)
    assert endpoint.requests[0].body["toolConfig"] == {"tools": entries, **choice}
    assert project.results()["hello"]["samples"][0]["steps"][0]["hosted"] == ["nova_grounding"]

    endpoint.script = "Hi."
    project.suite(tools=[SPEC, CACHE_POINT])
    project.record().assert_outcomes(passed=1)
    function = {"name": "get_order", "description": "Gets.", "parameters": SCHEMA}
    assert endpoint.requests[1].body["tools"] == [{"type": "function", "function": function}]


def test_an_empty_description_is_named_and_none_at_all_is_sent(project, endpoint):
    endpoint.script = response(HI)
    write_suite(project, catalogue=[{"name": "ring", "description": ""}])
    assert "the tool ring has an empty description" in printed(project.record())
    assert not endpoint.requests
    write_suite(project, catalogue=[{"name": "ring"}])
    project.record().assert_outcomes(passed=1)
    spec = {"name": "ring", "inputSchema": {"json": {"type": "object", "properties": {}}}}
    assert endpoint.requests[0].body["toolConfig"] == {"tools": [{"toolSpec": spec}]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"stream": True}, "`stream: true` can't be used with `api: converse`"),
        ({"params": {"toolConfig": {"tools": []}}}, "`tools` doesn't belong in `params`"),
        ({"catalogue": [CACHE_POINT, SPEC]}, "`cachePoint` follows no tool"),
    ],
)
def test_what_cannot_be_sent_is_refused_at_once(project, endpoint, keys, message):
    write_suite(project, **keys)
    assert message in printed(project.record())
    assert not endpoint.requests


def test_a_parameter_in_the_wrong_place_is_refused(project, endpoint):
    endpoint.script = response(HI)
    write_suite(project, params={"temperature": 0})
    assert "`inferenceConfig: {temperature: 0}`" in printed(project.record())
    assert set(project.outcomes().values()) == {"error"}
    assert endpoint.requests == []


def test_in_an_applications_request_roles_alternate_around_a_history(project, endpoint):
    code = f"""
    messages = [{{"role": "user", "content": [{{"text": prompt}}]}}]
    body = {{"messages": messages, "toolConfig": {{"tools": [{SPEC}]}}}}
    post(body | {{"requestMetadata": {{"run": os.getpid()}}}}, {PATH!r})
    """
    call = {"id": "a", "function": {"name": "get_order", "arguments": "{}"}}
    history = [
        {"role": "user", "content": "Mine?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "None."},
        {"role": "user", "content": "Thanks"},
    ]
    cases = [{"messages": history, "expect": "no_tool"}]
    endpoint.script = response(HI)
    write_app(project, code, cases, label={"params": {"top_p": 1}})
    assert "`inferenceConfig: {topP: 0.9}`" in printed(project.record())
    write_app(project, code, cases)
    project.record().assert_outcomes(passed=1)
    last = {"role": "user", "content": [result("a", {"text": "None."}), {"text": "Thanks"}]}
    assert endpoint.requests[0].body["messages"][2:] == [last]
    write_app(project, code, cases, label={"stream": True})
    assert "`stream: true` can't be used with `api: converse`" in printed(project.run())


def test_a_stale_recording_names_each_change(project, endpoint):
    endpoint.script = response(HI)
    write_suite(project, catalogue=[tool("ring", "Rings a bell.")])
    project.record().assert_outcomes(passed=1)
    write_suite(project, catalogue=[tool("ring", "Rings a bell.")], model="amazon.nova-pro-v1:0")
    assert f"before {MODEL} now amazon.nova-pro-v1:0" in " ".join(printed(project.run()).split())
    assert project.outcomes() == {"hello": "stale"}
    write_suite(
        project,
        [HELLO[0] | {"prompt": "Goodbye"}],
        catalogue=[tool("ring", "Rings a gong.")],
        params={"toolConfig": {"toolChoice": {"any": {}}}},
    )
    output = printed(project.run())
    for change in (
        "now       Rings a gong.",
        "before    user: Hello",
        "user: Goodbye",
        "toolChoice",
    ):
        assert change in output


@pytest.mark.parametrize(
    ("status", "body", "remedy"),
    [
        (403, {"message": "The security token included in the request is expired"}, "renew"),
        (403, {"Message": "Bearer Token has expired"}, "renew"),
        (403, {"message": "Signature expired: 20260101T000000Z is now earlier than"}, "clock"),
        (403, {"message": "You don't have access to the model with the specified ID."}, "access"),
        (400, {"message": "The provided model identifier is invalid."}, "`model`"),
        (400, {"message": "Invocation with on-demand throughput isn’t supported."}, "profile"),
        (429, {"message": "Too many tokens per day, please wait before trying again."}, "quota"),
        (200, {"Output": {"__type": "coral.service#UnknownOperationException"}}, "`base_url`"),
    ],
)
def test_a_lasting_fault_stops_the_model_with_its_remedy(status, body, remedy):
    with pytest.raises(Fault) as caught:
        answer_in(compact(body), "converse", status=status)
    assert caught.value.fatal
    assert not isinstance(caught.value, RateLimited)
    assert remedy in caught.value.remedy


def test_throttling_is_waited_for_and_a_failing_model_is_retried(project, endpoint):
    at_once = {"retry-after": "0"}
    throttled = Raw({"message": "Too many requests, please wait before trying."}, 429, at_once)
    as_400 = Raw({"__type": "ThrottlingException", "message": "Rate exceeded"}, 400, at_once)
    failed = Raw({"message": "The system encountered an unexpected error."}, 424, at_once)
    endpoint.script = iter([throttled, as_400, failed, response(HI)])
    write_suite(project, retries=1)
    project.record().assert_outcomes(passed=1)
    assert len(endpoint.requests) == 4


def test_cached_tokens_count_as_input():
    cached = {"cacheReadInputTokens": 1000, "cacheWriteInputTokens": 50}
    details = [{"ttl": "1h", "inputTokens": 20}, {"ttl": "5m", "inputTokens": 30}]
    usage = answer_in(compact(response(HI, **cached, cacheDetails=details).body), "converse").usage
    assert usage == Usage(1150, 1000, 10)
    assert (usage.cache_write, usage.cache_write_1h) == (50, 20)


@pytest.mark.parametrize("url", [None, "https://bedrock-runtime.us-west-2.amazonaws.com"])
@pytest.mark.parametrize("name", [MODEL, "us.amazon.nova-micro-v1:0"])
def test_a_model_has_bedrocks_price(name, url):
    import genai_prices

    tokens = genai_prices.Usage(input_tokens=1000, output_tokens=100, cache_read_tokens=400)
    published = genai_prices.calc_price(tokens, name, provider_id="aws").total_price
    model = {"model": name, "api": "converse", "base_url": url}
    assert cost(model, Usage(1000, 400, 100)) == pytest.approx(float(published))


def test_init_writes_a_suite_for_bedrock(project, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    project.write("tools.json", [SPEC, CACHE_POINT])
    done = project.misroute("init", "--tools", "tools.json", "--api", "converse", "--model", MODEL)
    assert done.status == 0
    assert "AWS_BEARER_TOKEN_BEDROCK" in done.out
    [suite] = project.path.glob("evals/*.eval.yaml")
    assert "api: converse" in suite.read_text()
    assert "# params: {inferenceConfig: {temperature: 0}}" in suite.read_text()
