"""What real endpoints send, and how it must read: live, and replayed."""

import json
import random

import pytest
from support import bodies
from support.bodies import chunk, completion, sse
from support.endpoint import Raw, call
from support.project import tool
from support.reading import answer_in

from misroute.core.answers import Usage

TOOLS = [tool("weather", city="string"), tool("time"), tool("time_zone")]
PARIS, ROME = ("weather", {"city": "Paris"}), ("weather", {"city": "Rome"})
TIME = ("time", {})
P, R = json.dumps(PARIS[1]), json.dumps(ROME[1])
LEAK = '{"name": "weather", "arguments": {"city": "Paris"}}'


def entry(name=None, arguments=None, **outer):
    function = {"name": name, "arguments": arguments}
    return {
        **outer,
        "function": {key: value for key, value in function.items() if value is not None},
    }


def calls(*entries, finish="tool_calls"):
    return completion(finish, tool_calls=list(entries))


def fragments(*entries):
    return sse([*(chunk(tool_calls=[each]) for each in entries), "[DONE]"])


def said(text):
    return completion(content=text)


def failed(code, status=400):
    return Raw({"error": {"code": code, "message": "no"}}, status)


def message(text):
    return {"type": "message", "content": [{"type": "output_text", "text": text}]}


def incomplete(reason):
    return {"status": "incomplete", "incomplete_details": {"reason": reason}, "output": []}


CUT = sse([chunk(content="Let me")])

# Each row: a response, and the calls, the reply (in a tuple) or the outcome that it is.
CHAT = {
    "finish stop": (calls(entry("weather", P), finish="stop"), [PARIS]),
    "finish blank": (calls(entry("weather", P), finish=""), [PARIS]),
    "finish absent": (calls(entry("weather", P), finish=None), [PARIS]),
    "same ids": (calls(entry("weather", P, id=""), entry("weather", R, id="")), [PARIS, ROME]),
    "no arguments": (calls(entry("time", ""), entry("time")), [TIME, TIME]),
    "object arguments": (calls(entry("weather", {"city": "Paris"})), [PARIS]),
    "bad arguments": (calls(entry("weather", "{city")), "invalid_arguments"),
    "namespace": (calls(entry("functions.weather", P)), "unknown_tool"),
    "parallel wrapper": (calls(entry("multi_tool_use.parallel", "{}")), "unknown_tool"),
    "parts": (said([{"type": "thinking", "text": "hm"}, {"type": "text", "text": "Hi"}]), ("Hi",)),
    "think": (said(f"<think><tool_call>{LEAK}</tool_call></think>\nHi"), ("Hi",)),
    "think opened in the prompt": (said("hm</think>Hi"), ("Hi",)),
    "only thinking": (said("<think>hm</think>"), "empty"),
    "leak in open thinking": (said(f"<think><tool_call>{LEAK}"), "malformed_call"),
    "hermes leak": (said(f"<tool_call>{LEAK}</tool_call>"), "malformed_call"),
    "mistral leak": (said("[TOOL_CALLS]weather"), "malformed_call"),
    "llama leak": (said("<function=weather>{}</function>"), "malformed_call"),
    "dsml leak": (said("<｜DSML｜function_calls>"), "malformed_call"),
    "harmony leak": (said("commentary to=functions.weather {}"), "malformed_call"),
    "bare leak": (said(LEAK), "malformed_call"),
    "fenced leak": (said(f"Sure:\n```json\n{LEAK}\n```"), "malformed_call"),
    "pythonic leak": (said('[weather(city="Paris")]'), "malformed_call"),
    "other json": (said('{"name": "Ada"}'), ('{"name": "Ada"}',)),
    "a mention": (
        said("I can call weather(city) for you."),
        ("I can call weather(city) for you.",),
    ),
    "refusal": (completion(refusal="I can't."), ("I can't.",)),
    "length": (completion("length", content="It"), "truncated"),
    "filter": (completion("content_filter"), "blocked"),
    "azure filter": (failed("content_filter"), "blocked"),
    "groq failed call": (failed("tool_use_failed"), "malformed_call"),
    "groq failed call, streamed": (
        sse([chunk(content="a"), failed("tool_use_failed").body]),
        "malformed_call",
    ),
    "padded": ("\n \n" + json.dumps(said("Hi")), ("Hi",)),
    "error in a 200": (failed("oops", 200), "error"),
    "null choices": ({"choices": None}, "error"),
    "no choices": ({"choices": []}, "error"),
    "html": ("<html>Bad gateway</html>", "error"),
    "white space": (" \n\n", "error"),
    "overloaded": (completion("insufficient_system_resource", content="a"), "error"),
    "finish error": (completion("error", content="a"), "error"),
    "error array": (Raw([{"error": {"message": "no"}}], 400), "error"),
    "no index": (
        fragments(entry("weather", P[:5]), entry(None, P[5:]), entry("weather", R)),
        [PARIS, ROME],
    ),
    "all at index 0": (
        fragments(
            entry("time", id="a", index=0),
            entry("time", id="b", index=0),
            entry("weather", P, id="c", index=0),
        ),
        [TIME, TIME, PARIS],
    ),
    "fresh ids": (
        fragments(
            entry("weather", "", id="a", index=0),
            entry(None, P[:5], id="b", index=0),
            entry(None, P[5:], id="c", index=0),
        ),
        [PARIS],
    ),
    "repeated name": (
        fragments(*(entry("weather", part, index=0) for part in ("", P[:5], P[5:], ""))),
        [PARIS],
    ),
    "repeated name, fresh ids": (
        fragments(
            *(entry("weather", part, index=0, id=str(len(part))) for part in ("", P[:5], P[5:]))
        ),
        [PARIS],
    ),
    "split name": (fragments(entry("time", index=0), entry("_zone", index=0)), [("time_zone", {})]),
    "interleaved": (
        fragments(
            entry("weather", P[:5], index=0),
            entry("weather", R[:9], index=1),
            entry(None, P[5:], index=0),
            entry(None, R[9:], index=1),
        ),
        [PARIS, ROME],
    ),
    "interleaved by id": (
        fragments(
            entry("weather", P[:5], id="a"),
            entry("weather", R[:9], id="b"),
            entry(None, P[5:], id="a"),
            entry(None, R[9:], id="b"),
        ),
        [PARIS, ROME],
    ),
    "comments": (
        ": ping\r\n\r\n" + sse([{"choices": []}, chunk(content="a\u2028b"), "[DONE]"]),
        ("a\u2028b",),
    ),
    "no end marker": (sse([chunk("stop", content="Hi")]).rstrip(), ("Hi",)),
    "cut stream": (sse([chunk(content="Hi")]), "error"),
    "cut event": (sse([chunk(content="Hi")]) + 'data: {"cho', "error"),
    "error event": (CUT + 'event: error\ndata: {"message": "no"}\n\n' + sse(["[DONE]"]), "error"),
    "error event in words": (CUT + "event: error\ndata: no\n\n" + sse(["[DONE]"]), "error"),
    "error object": (CUT + sse([{"object": "error"}, "[DONE]"]), "error"),
    "error line": (CUT + 'error: {"code": 500}\n\n' + sse(["[DONE]"]), "error"),
    "aborted": (CUT + sse([chunk("abort"), "[DONE]"]), "error"),
    "data over several lines": (CUT + 'data: {"choices":\ndata: []}\n\ndata: [DONE]', ("Let me",)),
    "call syntax in prose": (said("time() it is (soon)"), ("time() it is (soon)",)),
    "empty stream": (sse(["[DONE]"]), "error"),
}
RESPONSES = {
    "text": (
        {
            "output": [
                {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "hm"}]},
                message("Hi"),
            ]
        },
        ("Hi",),
    ),
    "refusal": (
        {"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "No"}]}]},
        ("No",),
    ),
    "leak": ({"output": [message(LEAK)]}, "malformed_call"),
    "cut off": (incomplete("max_output_tokens"), "truncated"),
    "cut off, streamed": (
        sse([{"type": "response.incomplete", "response": incomplete("max_output_tokens")}]),
        "truncated",
    ),
    "filter": (incomplete("content_filter"), "blocked"),
    "nothing": ({"status": "completed", "output": []}, "empty"),
    "failed": (
        sse([{"type": "response.failed", "response": {"error": {"message": "no"}}}]),
        "error",
    ),
    "error event": (sse([{"type": "error", "message": "no"}]), "error"),
    "cut stream": (sse([{"type": "response.output_text.delta", "delta": "Hi"}]), "error"),
}
MESSAGES = {
    "thinking": (
        {"content": [{"type": "thinking", "thinking": LEAK}, {"type": "text", "text": "Hi"}]},
        ("Hi",),
    ),
    "max tokens": ({"content": [], "stop_reason": "max_tokens"}, "truncated"),
    "context": ({"content": [], "stop_reason": "model_context_window_exceeded"}, "truncated"),
    "refusal": ({"content": [], "stop_reason": "refusal"}, "blocked"),
    "nothing": ({"content": [], "stop_reason": "end_turn"}, "empty"),
    "overloaded": (
        "event: error\n" + sse([{"type": "error", "error": {"type": "overloaded_error"}}]),
        "error",
    ),
    "cut stream": (sse([{"type": "message_start", "message": {}}]), "error"),
}


def reading(result):
    if result["outcome"] != "pass":
        return result["outcome"]
    step = result["samples"][0]["steps"][0]
    return [(each["name"], each["arguments"]) for each in step["calls"]] or (step["text"],)


@pytest.mark.parametrize(
    ("api", "rows"), [("chat", CHAT), ("responses", RESPONSES), ("messages", MESSAGES)]
)
def test_responses_read_as_they_should(project, endpoint, api, rows):
    # A model of its own for each row, so that one's faults don't stop the others.
    models = {name: project.model(model=name, api=api) for name in rows}
    catalogue = [*TOOLS, tool("never")]
    project.suite("[{prompt: a, forbid: never}]", catalogue=catalogue, models=models)
    raws = {name: body if isinstance(body, Raw) else Raw(body) for name, (body, _) in rows.items()}
    endpoint.script = lambda request: raws[request.body["model"]]

    def misread(expected):
        results = {each["model"]: each for each in project.report()["results"]}
        wrong = [name for name in rows if reading(results[name]) != expected[name]]
        return {name: results[name]["samples"] for name in wrong}

    expected = {name: row[1] for name, row in rows.items()}
    project.record()
    assert not (wrong := misread(expected)), json.dumps(wrong)
    project.run()
    expected = {name: "unrecorded" if each == "error" else each for name, each in expected.items()}
    assert not (wrong := misread(expected)), json.dumps(wrong)


@pytest.mark.parametrize(
    ("api", "usage"),
    [
        (
            "chat",
            {
                "prompt_tokens": 9,
                "prompt_tokens_details": {"cached_tokens": 4},
                "completion_tokens": 2,
            },
        ),
        ("chat", {"prompt_tokens": 9, "prompt_cache_hit_tokens": 4, "completion_tokens": 2}),
        (
            "responses",
            {"input_tokens": 9, "input_tokens_details": {"cached_tokens": 4}, "output_tokens": 2},
        ),
        ("messages", {"input_tokens": 5, "cache_read_input_tokens": 4, "output_tokens": 2}),
    ],
)
def test_cached_tokens_are_part_of_the_input(api, usage):
    body = json.dumps(said("Hi") | {"output": [], "content": [], "usage": usage})
    assert answer_in(body, api).usage == Usage(9, 4, 2)


def counting(count):
    """A server that gives a request's number of words to `count`, for its input tokens."""

    def answer(seen):
        words = len(json.dumps(seen.body).split())
        return Raw(completion(content="Hi", usage={"prompt_tokens": count(words)}))

    return answer


LONG = [tool("long", "word " * 4000)]
NO_TOOL = "[{prompt: a, expect: no_tool}, {prompt: b, expect: no_tool}]"


def test_the_answer_to_a_cut_prompt_is_an_error_and_is_not_recorded(project, endpoint):
    project.suite(NO_TOOL, catalogue=LONG)
    endpoint.script = counting(lambda words: min(words, 2048))
    project.record().stdout.fnmatch_lines(["*cuts every prompt to about 2,048 tokens*"])
    assert project.outcomes() == {"a": "error", "b": "error"}
    assert project.files("cassettes") == {}
    assert len(endpoint.requests) == 3

    endpoint.script = counting(lambda words: words)
    result = project.record()
    result.assert_outcomes(passed=2)
    assert "warning:" not in result.stdout.str()


def test_a_count_that_fills_a_context_by_chance_is_recorded(project, endpoint):
    project.suite(NO_TOOL, catalogue=LONG)
    endpoint.script = counting(lambda words: 2048 if words < 5000 else words)
    project.record().assert_outcomes(passed=2)
    project.run().assert_outcomes(passed=2)


@pytest.mark.parametrize("counted", [100, 2000])
def test_a_made_up_count_is_no_proof_of_a_cut(project, endpoint, counted):
    project.suite(NO_TOOL, catalogue=LONG)
    endpoint.script = counting(lambda words: counted)
    result = project.record()
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines([f"warning: main counted {counted:,} input*every tool*"])
    assert len(endpoint.requests) == 2


PATHS = {"chat": "/completions", "responses": "/responses", "messages": "/messages"}


def random_parts(rng):
    def text():
        pieces = ["a", " ", "\n", "中", "😀", '"', "}", "{", "\\", "\u2028", "data: ", "[DONE]"]
        return "".join(rng.choices(pieces, k=rng.randint(0, 12)))

    made = [call(rng.choice(["time", "weather"]), city=text()) for _ in range(rng.randint(0, 3))]
    return [text(), *made]


def read(api, body):
    answer = answer_in(body, api, tools=TOOLS)
    return answer.calls, answer.text, answer.flaw, answer.call_ids, answer.echo, answer.usage.output


@pytest.mark.parametrize("api", PATHS)
def test_however_a_stream_is_cut_it_reads_as_the_plain_response(api):
    rng = random.Random(api)

    def cut(text):
        points = sorted(rng.choices(range(len(text) + 1), k=rng.randint(0, 8)))
        return [text[a:b] for a, b in zip([0, *points], [*points, len(text)], strict=True)]

    for _ in range(300):
        parts = random_parts(rng)
        if any(parts):
            stream = bodies.render(PATHS[api], parts, {"stream": True}, cut)
            stream = stream.replace(
                "\n\n", rng.choice(["\n\n", "\r\n\r\n", "\n\n: ping\n\n", "\n"])
            )
            assert read(api, stream) == read(api, bodies.render(PATHS[api], parts, {}))
