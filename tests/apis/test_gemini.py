"""`api: gemini`: requests, outcomes, conversations and faults."""

import json
import logging

import pytest
from support.apps import printed, shows_change
from support.bodies import sse
from support.endpoint import Raw, call
from support.gemini import response

GEMINI = {"api": "gemini"}
HI = "[{id: hi, prompt: hi, expect: no_tool}]"
STOCK = {"functionCall": {"name": "get_inventory", "args": {"product_id": "Z9"}}}
SAID = {"text": "Hello."}
PNG = b"\x89PNG\r\n\x1a\n"


def error(code, message, *details):
    return Raw({"error": {"code": code, "message": message, "details": list(details)}}, code)


def over_quota(quota, *details):
    return error(429, "You exceeded your current quota.", {"violations": [quota]}, *details)


def test_a_request_has_the_model_in_its_address_and_the_key_in_a_header(
    project, endpoint, monkeypatch, caplog
):
    key = "AIza-not-a-real-key-0123456789"
    monkeypatch.setenv("GEMINI_API_KEY", key)
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", endpoint.url.removesuffix("/v1"))
    caplog.set_level(logging.DEBUG)
    forced = {"toolConfig": {"functionCallingConfig": {"mode": "NONE"}}}
    params = {"generationConfig": {"temperature": 0}}
    model = GEMINI | {"model": "models/gemini-2.5-flash", "base_url": None, "params": params}
    cases = [{"id": "hi", "prompt": "hi", "expect": "no_tool", "params": forced}]
    project.suite(cases, system="Be kind.", model=model)
    usage = {"promptTokenCount": 900, "cachedContentTokenCount": 100, "thoughtsTokenCount": 70}
    endpoint.script = Raw(response({"text": key}, usage=usage | {"candidatesTokenCount": 5}))
    result = project.record()
    result.assert_outcomes(passed=1)

    [seen] = endpoint.requests
    assert seen.path == "/v1beta/models/gemini-2.5-flash:generateContent"
    assert (seen.headers["x-goog-api-key"], seen.headers.get("authorization")) == (key, None)
    assert seen.body.keys() == {"contents", "systemInstruction", "tools", *params, *forced}
    assert seen.body | params | forced == seen.body
    assert seen.tools["get_order"]["parametersJsonSchema"]["required"] == ["order_id"]
    [step] = project.results()["hi"]["samples"][0]["steps"]
    assert step["usage"] == {"input": 900, "cached_input": 100, "output": 75}
    assert "$0.000" in printed(result)
    written = b"".join(project.files("cassettes", "reports").values()).decode()
    assert key not in written + caplog.text + printed(result)


ENDINGS = {
    "reply": (response({"text": "Hm.", "thought": True}, SAID), "pass"),
    "new_reason": (response(SAID, finish="DONE_FOR_NOW"), "pass"),
    "call": (response(STOCK), "unwanted_call"),
    "only_thought": (response({"text": "Hm.", "thought": True}), "empty"),
    "no_content": ({"candidates": [{"finishReason": "STOP"}]}, "empty"),
    "cut": (response(SAID, finish="MAX_TOKENS"), "truncated"),
    "prompt": ({"promptFeedback": {"blockReason": "OTHER"}}, "blocked"),
    "leak": (response({"text": 'print(default_api.get_order(order_id="A1"))'}), "malformed_call"),
    "other": (response(SAID, finish="OTHER"), "error"),
    "unfinished": (response(SAID, finish=None), "error"),
    "unreadable": (response(SAID, "functionCall"), "error"),
}
for _reason in ("SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII", "RECITATION", "MODEL_ARMOR"):
    ENDINGS[_reason.lower()] = (response(SAID, finish=_reason), "blocked")
for _reason in ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS"):
    ENDINGS[_reason.lower()] = (response(finish=_reason), "malformed_call")


@pytest.mark.parametrize("stream", [False, True])
def test_each_ending_has_its_outcome_when_recorded_and_replayed(project, endpoint, stream):
    cases = [{"id": name, "prompt": name, "expect": "no_tool"} for name in ENDINGS]
    project.suite(cases, model=GEMINI | {"stream": stream})
    endpoint.script = {}
    for name, (body, _) in ENDINGS.items():
        endpoint.script[name] = Raw(sse([body]) if stream else body)
    expected = {name: outcome for name, (_, outcome) in ENDINGS.items()}
    project.record()
    assert project.outcomes() == expected
    project.run()
    assert project.outcomes() == {k: v.replace("error", "unrecorded") for k, v in expected.items()}


@pytest.mark.parametrize("stream", [False, True])
def test_a_later_step_echoes_the_whole_turn_with_its_signatures(project, endpoint, stream):
    project.write("cases/shelf.png", PNG)
    cases = """
        - prompt: How many Z9, and where is A1?
          steps:
            - expect:
                - {tool: get_inventory, returns: {$file: shelf.png}}
                - {tool: get_order, returns: {status: lost}}
            - {expect: no_tool, reply: {$contains: Two left}}
            - {user: Thanks, expect: no_tool}
    """
    project.suite(cases, model=GEMINI | {"stream": stream})
    order = {"functionCall": {"id": "x7", "name": "get_order", "args": {"order_id": "A1"}}}
    turn = [{"text": "Hm.", "thought": True}, STOCK | {"thoughtSignature": "c2ln"}, order]
    first = response(*turn)
    if stream:
        first = sse([*(response(part, finish=None) for part in turn), response({"text": ""})])
    endpoint.script = iter([Raw(first), "Two left.", "Bye."])
    project.record().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)

    _, echoed, results, image, reply, thanks = endpoint.requests[-1].body["contents"]
    assert echoed == {"role": "model", "parts": turn}
    stock, lost = [part["functionResponse"] for part in results["parts"]]
    assert (stock["name"], "id" in stock) == ("get_inventory", False)
    assert lost == {"id": "x7", "name": "get_order", "response": {"status": "lost"}}
    assert image["parts"] == [{"inlineData": {"data": "iVBORw0KGgo=", "mimeType": "image/png"}}]
    assert reply == {"role": "model", "parts": [{"text": "Two left."}]}
    assert thanks == {"role": "user", "parts": [{"text": "Thanks"}]}
    method = "streamGenerateContent?alt=sse" if stream else "generateContent"
    assert endpoint.requests[-1].path == f"/v1/models/scripted:{method}"


def test_a_stream_keeps_the_query_of_its_base_url(project, endpoint):
    project.suite(HI, model=GEMINI | {"stream": True, "base_url": f"{endpoint.url}?team=7"})
    project.record().assert_outcomes(passed=1)
    assert sorted(endpoint.requests[0].path.partition("?")[2].split("&")) == ["alt=sse", "team=7"]


def test_a_history_that_has_no_place_is_refused_by_name(project, endpoint):
    hi = {"role": "user", "content": "hi"}
    detailed = {"type": "image_url", "image_url": {"url": "https://x.test/a.png", "detail": "low"}}
    histories = {
        "system message midway": [hi, {"role": "system", "content": "Be brief."}, hi],
        "`detail`": [{"role": "user", "content": [detailed]}],
        "`file_id`": [{"role": "user", "content": [{"type": "file", "file": {"file_id": "f"}}]}],
        "`reasoning`": [hi, {"role": "assistant", "content": "Yes?", "reasoning": "Hm."}, hi],
    }
    cases = []
    for number, messages in enumerate(histories.values()):
        cases.append({"id": f"c{number}", "messages": messages, "expect": "no_tool"})
    project.suite(cases, model=GEMINI)
    project.record().assert_outcomes(failed=4)
    assert not endpoint.requests
    for number, what in enumerate(histories):
        assert what in json.dumps(project.results()[f"c{number}"])


def test_a_stale_recording_says_what_changed(project, endpoint):
    project.suite("[{id: c, prompt: Hi Ann, expect: no_tool}]", system="Be kind.", model=GEMINI)
    project.record().assert_outcomes(passed=1)
    project.suite(system="Be kind.", model=GEMINI | {"model": "newer"})
    assert "newer" in printed(project.run())
    assert project.outcomes() == {"c": "stale"}
    project.suite("[{id: c, prompt: Hi Bob, expect: no_tool}]", system="Be rude.", model=GEMINI)
    said = printed(project.run())
    assert shows_change(said, "user: Hi Ann", "user: Hi Bob")
    assert shows_change(said, "kind", "rude")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (error(400, "API key not valid. Please pass a valid API key."), "key error"),
        (error(400, "API key expired. Please renew the API key."), "key error"),
        (error(404, "models/scripted is not found for API version v1"), "model is named at"),
        (error(400, "User location is not supported for the API use."), "from a region"),
        (over_quota({"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}), "no quota left"),
        (error(429, "Quota exceeded for metric: free_tier_requests, limit: 0"), "no quota left"),
    ],
)
def test_a_lasting_fault_stops_the_model_at_once(project, endpoint, fault, words):
    cases = [{"prompt": f"hi {number}", "expect": "no_tool"} for number in range(3)]
    project.suite(cases, model=GEMINI | {"retries": 2})
    endpoint.script = fault
    assert words in printed(project.record("--misroute-concurrency=1"))
    assert len(endpoint.requests) == 1


def test_the_quota_of_a_minute_is_waited_out_for_as_long_as_the_body_says(project, endpoint):
    project.suite("[{prompt: hi, expect: get_order}]", model=GEMINI)
    quota = {"quotaId": "GenerateRequestsPerMinutePerProjectPerModel", "quotaValue": "10"}
    refusal = over_quota(quota, {"retryDelay": "1.2s"})
    endpoint.script = iter([refusal, call("get_order", order_id="A1")])
    project.record().assert_outcomes(passed=1)
    first, second = endpoint.requests
    assert second.time - first.time >= 1.2


def test_init_writes_a_suite_for_gemini(project):
    project.write("tools.json", [{"functionDeclarations": [{"name": "get_order"}]}])
    model = ["--api", "gemini", "--model", "gemini-2.5-flash"]
    made = project.misroute("init", "--tools", "tools.json", *model)
    assert (made.status, "GEMINI_API_KEY" in made.out) == (0, True)
    suite = b"".join(project.files("evals").values())
    assert b"api: gemini" in suite
    assert b"generationConfig" in suite
