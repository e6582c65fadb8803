"""Damaged responses of every API: no reader raises, and no damaged call passes as "no tool"."""

import json
import random
import re

import pytest
from support import bedrock, bodies, gemini
from support.project import tool
from support.reading import answer_in

from misroute.apis.faults import Fault
from misroute.apis.table import APIS

TOOLS = [tool("weather", city="string")]
CALL = bodies.Call("weather", {"city": "Paris"})
VALUES = [None, True, 7, -1.5, "", "x", [], [None], [[]], {}, {"a": []}]
END_KEYS = ("finish_reason", "stop_reason", "finishReason", "stopReason", "status")
BLOCK_KEYS = ("functionCall", "toolUse")  # two APIs name a block by its key


def converse(text, calls, tokens, cut):
    uses = [bedrock.use(each.name, **each.arguments) for each in calls]
    return bedrock.response({"text": text}, *uses).body, None


def whole(api, stream, calls):
    """Returns a response with some text, which would pass if the calls were overlooked."""
    shape = {"gemini": gemini.answer, "converse": converse}.get(api) or getattr(bodies, api)
    plain, events = shape("Let me look.", calls, 1, bodies.halves)
    return events if stream else plain


def places(value):
    """Yields each container inside the value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def damage(rng, response):
    found = list(places(response))
    kind = rng.choice(["missing", "wrong type", "wrapped", "unknown name", "unknown block"])
    if kind == "unknown name":
        found = [each for each in found if each[1] in ("type", *END_KEYS, *BLOCK_KEYS)]
    if not found:
        return
    holder, key = rng.choice(found)
    if kind == "missing":
        del holder[key]
    elif kind == "wrong type":
        others = [each for each in VALUES if type(each) is not type(holder[key])]
        holder[key] = json.loads(json.dumps(rng.choice(others)))
    elif kind == "wrapped":
        holder[key] = rng.choice([[holder[key]], json.dumps(holder[key])])
    elif key in BLOCK_KEYS:
        holder["novelBlock"] = holder.pop(key)
    elif kind == "unknown name":
        holder[key] = "novel"
    elif isinstance(holder, list):
        holder.insert(key, {"type": "novel", "novelBlock": {"a": 1}})


def written(response, stream):
    if stream:
        return bodies.sse(each if each == "[DONE]" else json.dumps(each) for each in response)
    return json.dumps(response)


def reading(text, api):
    try:
        answer = answer_in(text, api, tools=TOOLS)
    except Fault:
        return "fault"
    if answer.flaw:
        return "flawed"
    if answer.calls:
        return "calls"
    return "no tool" if answer.text else "empty"


FORMS = [(api, False) for api in APIS] + [(api, True) for api in APIS if api != "converse"]


@pytest.mark.parametrize(("api", "stream"), FORMS)
def test_what_is_left_of_a_call_never_passes_as_no_tool(api, stream):
    rng, readings = random.Random(f"{api} {stream}"), set()
    for _ in range(1500):
        response = json.loads(json.dumps(whole(api, stream, [CALL])))
        for _ in range(rng.randint(1, 3)):
            damage(rng, response)
        text = written(response, stream)
        readings.add(found := reading(text, api))
        # Where nothing of the call is left, the response is a sound reply.
        if "weather" in text or "Paris" in text:
            assert found != "no tool", text
    assert readings >= {"calls", "flawed", "fault"}


@pytest.mark.parametrize(("api", "stream"), FORMS)
def test_a_response_that_is_cut_short_never_passes_as_no_tool(api, stream):
    text = written(whole(api, stream, [CALL]), stream)
    readings = {reading(text[:length], api) for length in range(len(text) + 1)}
    assert readings == {"fault", "calls"}


@pytest.mark.parametrize(("api", "stream"), FORMS)
def test_a_reply_still_passes_beside_a_block_of_an_unknown_kind(api, stream):
    response = whole(api, stream, [])
    assert reading(written(response, stream), api) == "no tool"
    for holder, key in list(places(response)):
        if key in ("content", "output", "parts") and isinstance(holder[key], list) and holder[key]:
            holder[key].append({"type": "novel", "novelBlock": {"a": 1}})
    assert reading(written(response, stream), api) == "no tool"


@pytest.mark.parametrize(("api", "reason"), [("chat", "tool_calls"), ("messages", "tool_use")])
@pytest.mark.parametrize("stream", [False, True])
def test_an_end_reason_may_be_all_that_is_left_of_a_call(api, reason, stream):
    text = written(whole(api, stream, []), stream)
    text = text.replace('"stop"', f'"{reason}"').replace('"end_turn"', f'"{reason}"')
    answer = answer_in(text, api, tools=TOOLS)
    assert answer.flaw == "malformed_call"
    assert f"is `{reason}`" in answer.flaw_reason


def test_blank_fields_and_further_choices_are_no_sign_of_a_call():
    blank = {"tool_calls": [], "function_call": {"name": "", "arguments": ""}}
    body = bodies.completion(content="Hi", **blank)
    body["choices"].append(whole("chat", False, [CALL])["choices"][0] | {"index": 1})
    assert reading(json.dumps(body), "chat") == "no tool"


@pytest.mark.parametrize("api", APIS)
def test_a_tag_that_is_never_closed_hides_no_call(api):
    def read(text, *, is_cut=False):
        body = json.dumps(whole(api, False, [])).replace("Let me look.", f" <think> {text}")
        if is_cut:
            body = re.sub('"(stop|end_turn|STOP|completed)"', '"max_tokens"', body)
        return answer_in(body, api, tools=TOOLS)

    assert read("It is warm.").text == ("" if api == "chat" else "It is warm.")
    assert read("It is warm.", is_cut=True).text == ""
    assert read("I should call weather now.").text == ""
    assert read("weather(city='Paris')").flaw == "malformed_call"
    assert read("<tool_call>forecast(city='Paris')").flaw == "malformed_call"


def test_a_call_in_geminis_own_code_is_no_reply():
    code = {"language": "PYTHON", "code": "print(default_api.weather(city='Paris'))"}
    body = gemini.response({"text": "One moment."}, {"executableCode": code})
    assert reading(json.dumps(body), "gemini") == "flawed"
    for leak in ("call:default_api:weather{}", "call:default_api:weather{city:Paris}"):
        assert reading(json.dumps(gemini.response({"text": leak})), "gemini") == "flawed"


def test_a_call_is_not_lost_beside_what_the_provider_ran():
    parts = [{"executableCode": {"language": "PYTHON", "code": "1"}}, {"text": "Hi"}]
    assert reading(json.dumps(gemini.response(*parts)), "gemini") == "no tool"
    parts.append({"novelBlock": {"name": CALL.name, "args": CALL.arguments}})
    assert reading(json.dumps(gemini.response(*parts)), "gemini") == "flawed"
