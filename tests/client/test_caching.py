"""Prompt caching: which requests are marked, when they are sent, and what the run says of it."""

import json
import re
from collections.abc import Iterator

import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from botocore.session import get_session
from botocore.validate import validate_parameters
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter
from support import bedrock, bodies
from support.endpoint import Raw, call
from support.project import tool

SYSTEM = "You help shoppers."
PRICE = {"input": 100, "cached_input": 10, "cache_write": 125, "output": 0}
CLAUDE = {"model": "claude-sonnet-4-5", "api": "messages"}
GPT = {"model": "gpt-6.1-terra", "api": "responses"}
MARKED = {
    "cache_control": [CLAUDE],
    "prompt_cache_breakpoint": [GPT, {"model": "openai/gpt-5.6-terra"}],
    "cachePoint": [{"model": "us.anthropic.claude-sonnet-4-5-v1:0", "api": "converse"}],
    "prompt_cache_key": [{"model": "gpt-5.4"}, {"model": "o3", "api": "responses"}],
}
SDK_TYPES = {
    "messages": MessageCreateParamsNonStreaming,
    "responses": ResponseCreateParamsNonStreaming,
    "chat": CompletionCreateParamsNonStreaming,
}
REJECTION = Raw({"error": {"message": "Extra inputs are not permitted."}}, 400)


def long_tools(edit=""):
    return [tool(f"tool_{n}", f"Does job {n}{edit}. " + "Long. " * 700) for n in range(5)]


def write(project, model, cases=4, *, own_system=False, **keys):
    entries = []
    for number in range(cases):
        entries.append({"id": f"c{number}", "prompt": f"Hello {number}", "expect": "no_tool"})
        if own_system:
            said = {"role": "user", "content": entries[-1].pop("prompt")}
            entries[-1]["messages"] = [{"role": "system", "content": f"Day {number}."}, said]
    project.suite(entries, **{"catalogue": long_tools(), "model": model, **keys})


def marks(endpoint, key="cache_control"):
    return [json.dumps(request.body).count(f'"{key}"') for request in endpoint.requests]


def slowly(request):
    return Raw(bodies.render(request.path, ["Hello."], request.body), delay=0.2)


def texts(value):
    """Every text that the model reads in a part of a body, in order."""
    if isinstance(value, str):
        return [value] if value else []
    if isinstance(value, list):
        return [text for item in value for text in texts(item)]
    keys = ("system", "instructions", "messages", "input", "content", "text")
    return texts([value[key] for key in keys if key in value])


def listed(value):
    """Pydantic checks an `Iterable` only as it is read, and drops the keys that it doesn't know."""
    if isinstance(value, dict):
        return {key: listed(item) for key, item in value.items()}
    if isinstance(value, list | Iterator):
        return [listed(item) for item in value]
    return value


@pytest.fixture(scope="module")
def check_with_sdk():
    adapters = {api: TypeAdapter(kind) for api, kind in SDK_TYPES.items()}
    converse = get_session().get_service_model("bedrock-runtime").operation_model("Converse")

    def check(api, body):
        if api == "converse":
            validate_parameters(body | {"modelId": "any"}, converse.input_shape)
        else:
            assert listed(adapters[api].validate_python(body)) == body

    return check


@pytest.mark.parametrize("prompt", [{"system": SYSTEM}, {}, {"own_system": True}], ids=str)
@pytest.mark.parametrize(("key", "model"), [(k, m) for k in MARKED for m in MARKED[k]], ids=str)
def test_marks_suit_the_sdk_and_change_no_text_or_recording(
    project, endpoint, check_with_sdk, key, model, prompt
):
    if key == "cachePoint":
        endpoint.script = bedrock.response({"text": "Hello."})
    write(project, model, 2, **prompt)
    project.record().assert_outcomes(passed=2)
    marked = [request.body for request in endpoint.requests]
    assert marks(endpoint, key) == [1, 1]
    for body in marked:
        check_with_sdk(model.get("api", "chat"), body)
    assert key.encode() not in b"".join(project.files("cassettes").values())

    write(project, model | {"cache": False}, 2, **prompt)
    project.run().assert_outcomes(passed=2)
    endpoint.requests.clear()
    project.run("--misroute=live")
    plain = [request.body for request in endpoint.requests]
    assert "cache" not in json.dumps(plain)
    assert sorted(map(texts, marked)) == sorted(map(texts, plain))


def test_tools_are_marked_where_system_prompts_differ(project, endpoint):
    write(project, CLAUDE, own_system=True)
    project.record()
    assert ["cache_control" in each.body["tools"][-1] for each in endpoint.requests] == [True] * 4


@pytest.mark.parametrize(("model", "firsts"), [(CLAUDE, 1), ({"model": "deepseek-flash"}, 2)])
def test_one_request_goes_first_and_the_rest_together(project, endpoint, model, firsts):
    endpoint.script = slowly
    write(project, model)
    project.record().assert_outcomes(passed=4)
    assert endpoint.requests[1].time - endpoint.requests[0].time >= 0.2
    assert endpoint.most_at_once == 4 - firsts


@pytest.mark.parametrize(
    ("model", "keys"), [(CLAUDE, {"catalogue": None}), ({}, {}), (CLAUDE | {"cache": False}, {})]
)
def test_nothing_waits_or_is_marked_where_nothing_is_cached(project, endpoint, model, keys):
    endpoint.script = slowly
    write(project, model, **keys)
    project.record()
    assert (endpoint.most_at_once, marks(endpoint)) == (4, [0] * 4)


def test_a_prefix_that_is_sent_once_is_not_written(project, endpoint):
    write(project, CLAUDE, 2)
    project.record()
    write(project, CLAUDE, 3)
    project.record()
    assert marks(endpoint) == [1, 1, 0]

    write(project, GPT, 1)
    project.record()
    assert endpoint.requests[-1].body["prompt_cache_options"] == {"mode": "explicit"}
    assert marks(endpoint, "prompt_cache_breakpoint")[-1] == 0


def test_the_users_own_marks_stand_alone(project, endpoint):
    tools = long_tools()
    tools[1]["cache_control"] = {"type": "ephemeral", "ttl": "1h"}
    write(project, CLAUDE, catalogue=tools, system=SYSTEM)
    project.record()
    assert marks(endpoint) == [1] * 4
    assert endpoint.requests[0].body["system"] == SYSTEM


@pytest.mark.parametrize("refusal", [REJECTION, Raw({"message": "No prompt caching."}, 403)])
def test_a_server_that_rejects_marks_is_asked_without(project, endpoint, refusal):
    endpoint.script = lambda seen: refusal if "cache_control" in str(seen.body) else "Hello."
    write(project, CLAUDE)
    result = project.record()
    result.assert_outcomes(passed=4)
    assert marks(endpoint) == [1, 0, 0, 0, 0]
    result.stdout.fnmatch_lines(["Asked the model: 4 requests, *% cached.", "*rejects the marks*"])


def test_a_request_that_is_rejected_for_itself_leaves_the_marks_on(project, endpoint):
    endpoint.script = iter([REJECTION, REJECTION, "Hello.", "Hello.", "Hello."])
    write(project, CLAUDE)
    project.record().assert_outcomes(passed=3, failed=1)
    assert marks(endpoint) == [1, 0, 1, 1, 1]


def test_retests_are_marked(project, endpoint):
    write(project, CLAUDE, 2, retest=None)
    project.accept()
    endpoint.requests.clear()
    endpoint.script = lambda seen: call("tool_0") if "now" in str(seen.tools) else "Hello."
    write(project, CLAUDE, 2, retest=None, catalogue=long_tools(" now"))
    project.record().assert_outcomes(failed=2)
    assert len(endpoint.requests) > 4
    assert set(marks(endpoint)) == {1}


def test_an_applications_requests_are_marked(project, endpoint):
    project.write("evals/offered.json", [{**each, "type": "function"} for each in long_tools()])
    application = """
        import json, pathlib, openai

        def answer(prompt):
            tools = json.loads(pathlib.Path(__file__).with_name("offered.json").read_text())
            asked = {"model": "gpt-6.1-terra", "instructions": "Help.", "input": prompt}
            return openai.OpenAI().responses.create(tools=tools, **asked).output_text
    """
    project.write("evals/agent.py", application)
    cases = [{"prompt": f"Hello {number}", "expect": "no_tool"} for number in range(3)]
    project.write("cases/shop.yaml", cases)
    suite = {"app": {"function": "agent.py:answer"}, "cases": "../cases/shop.yaml"}
    project.write("evals/shop.eval.yaml", suite | {"models": {"main": {"base_url": endpoint.url}}})
    project.record().assert_outcomes(passed=3)
    assert marks(endpoint, "prompt_cache_breakpoint") == [1, 1, 1]
    project.run().assert_outcomes(passed=3)


def billed(kind):
    """An answer to 10,000 tokens, of which 9,900 were read from the cache or written to it."""
    usage = {"input_tokens": 100, "output_tokens": 5, f"cache_{kind}_input_tokens": 9900}
    content = [{"type": "text", "text": "Hello."}]
    return Raw({"content": content, "stop_reason": "end_turn", "usage": usage})


def dollars(result, start):
    return float(re.search(rf"{start}.*?\$([\d.]*\d)", result.stdout.str())[1])


def test_the_dry_run_counts_caching_as_the_model_did(project, endpoint):
    endpoint.script = iter([billed("creation"), *[billed("read")] * 9])
    write(project, CLAUDE | {"price": PRICE}, 10, retest=None)
    recorded = project.record()
    recorded.stdout.fnmatch_lines(["Asked the model: 10 requests, *, $2.23; 89% cached."])
    assert "is low" not in recorded.stdout.str()

    write(project, CLAUDE | {"price": PRICE}, 10, retest=None, catalogue=long_tools(" now"))
    dry_run = project.run("--misroute-dry-run")
    assert dollars(dry_run, "estimated") == pytest.approx(2.23, rel=0.05)
    assert dollars(dry_run, "Retests") == pytest.approx(1.25 + 19 * 0.109, rel=0.05)
    in_batches = project.record("--misroute-dry-run", "--misroute-batch")
    assert dollars(in_batches, "estimated") == pytest.approx(2.23 / 2, rel=0.05)


def test_the_dry_run_prices_every_sample_of_a_retest_and_gives_its_real_limit(project, endpoint):
    model = CLAUDE | {"price": PRICE, "cache": False}
    write(project, model, 1, retest=30, samples=3)
    dry_run = project.run("--misroute-dry-run")
    one_play = dollars(dry_run, "estimated")
    assert dollars(dry_run, "Retests") == pytest.approx(20 * one_play, rel=0.02)
    dry_run.stdout.fnmatch_lines(["Retests usually *. An unsteady case can take up to 60."])


def test_a_low_share_is_pointed_out(project, endpoint):
    write(project, CLAUDE)
    project.record().stdout.fnmatch_lines(["*; 0% cached.", "The cached share is low: main *"])


@pytest.mark.parametrize(
    ("asked", "served", "factor"),
    [("flex", None, 0.5), ("auto", "priority", 2), ("priority", "default", 1)],
)
def test_an_answer_costs_what_its_tier_does(project, endpoint, monkeypatch, asked, served, factor):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    choice = {"message": {"content": "Hello."}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 100_000, "completion_tokens": 0}
    endpoint.script = Raw({"choices": [choice], "usage": usage, "service_tier": served})
    amounts = []
    for tier in (asked, "default"):
        model = {"model": "gpt-5.6-terra", "base_url": None, "params": {"service_tier": tier}}
        write(project, model, 1)
        amounts.append(dollars(project.record(), "Asked the model"))
        endpoint.script = Raw({"choices": [choice], "usage": usage})
    assert amounts[0] == pytest.approx(factor * amounts[1])


def test_no_capacity_in_groqs_flex_tier_is_tried_again(project, endpoint):
    endpoint.script = iter([Raw({"error": "capacity_exceeded"}, 498, {"retry-after": 0}), "Hi."])
    write(project, {"retries": 1}, 1)
    project.record().assert_outcomes(passed=1)


def test_an_experiments_requests_are_marked(project, endpoint):
    write(project, CLAUDE, 2)
    project.accept()
    endpoint.script = lambda seen: call("tool_0") if "1 now" in str(seen.tools) else "Hello."
    write(project, CLAUDE, 2, catalogue=long_tools(" now"))
    project.record()
    endpoint.requests.clear()
    assert "tool_1" in project.misroute("blame").out
    mixtures = {
        str([each["description"] for each in seen.tools.values()]) for seen in endpoint.requests
    }
    # A mixture's first request may not know that more will follow.
    assert sum(marks(endpoint)) >= len(endpoint.requests) - len(mixtures) > 0


def test_an_experiments_dry_run_counts_caching(project, endpoint):
    written = set()

    def bill(request):
        tools = json.dumps(request.body["tools"])
        answer = billed("read" if tools in written else "creation")
        written.add(tools)
        answer.body["content"] = [{"type": "tool_use", "id": "a", "name": "tool_0", "input": {}}]
        answer.body["stop_reason"] = "tool_use"
        return answer

    endpoint.script = bill
    cases = [{"id": f"c{n}", "prompt": f"Job {n}", "expect": "tool_0"} for n in range(12)]
    project.suite(cases, catalogue=long_tools(), model=CLAUDE | {"price": PRICE})
    project.accept()
    found = []
    for flags in (["--dry-run"], []):
        said = project.misroute("mutate", "--tool=tool_0", *flags).out
        found.append(re.search(r"out, \$([\d.]+); \d+% cached", said))
    assert float(found[0][1]) == pytest.approx(float(found[1][1]), rel=0.1)
