"""Recording through OpenAI's and Anthropic's batch API."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterable

import pytest
from pydantic import TypeAdapter
from support import bodies
from support.batches import BatchEndpoint
from support.endpoint import Endpoint, Raw, call
from support.project import shop_tools, tool

import misroute
from misroute.apis.table import APIS
from misroute.client.batches import jobs
from misroute.engine.cost import batches as rounds

BATCH = "--misroute-batch"
PRICE = {"input": 1000, "output": 0}
every_api = pytest.mark.parametrize("api", ["chat", "responses", "messages"])
both_makers = pytest.mark.parametrize("api", ["chat", "messages"])


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setattr(jobs, "LISTING_DELAY", 0)
    server = BatchEndpoint()
    server.script = lambda seen: call("get_order", order_id=seen.prompt)
    yield server
    server.close()


def cases(number=3):
    """Each passes only with the answer to its own prompt."""
    return [
        {
            "id": f"c{n}",
            "prompt": f"o{n}",
            "expect": {"tool": "get_order", "args": {"order_id": f"o{n}"}},
        }
        for n in range(number)
    ]


def two_steps():
    steps = [
        {"expect": "get_order", "returns": {"status": "open"}},
        {"expect": "get_order"},
    ]
    return [*cases(2), {"id": "long", "prompt": "long", "steps": steps}]


def left_over(project):
    return project.files(".misroute/batches")


def said(result):
    return result.stdout.str() + result.stderr.str()


def stopped_at(project, stage, sent=signal.SIGKILL, *flags, nth=1):
    """Records in a process of its own, which gets the signal at a call to the server."""
    endpoint = project.endpoint
    before = len(endpoint.calls)

    def stop(latest):
        stages = [each.stage for each in endpoint.calls[before:]]
        if latest.stage == stage and stages.count(stage) == nth:
            process.send_signal(sent)
            return Raw(status=None)
        return None

    endpoint.on = stop
    command = [sys.executable, "-m", "pytest", "evals", "-p", "misroute.plugin", BATCH]
    process = subprocess.Popen(
        [*command, *(flags or ["--misroute=record"])],
        cwd=project.path,
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    output = process.communicate(timeout=120)[0]
    endpoint.on = lambda latest: None
    assert process.returncode in (-signal.SIGKILL, pytest.ExitCode.INTERRUPTED), output
    return output


@every_api
def test_a_round_for_each_step_and_a_streamed_label_replays(project, endpoint, api):
    project.suite(two_steps(), model={"api": api, "stream": True})
    project.record(BATCH).assert_outcomes(passed=3)
    assert (endpoint.sizes, endpoint.requests) == ([3, 1], [])
    assert not any("stream" in key for seen in endpoint.batched for key in seen.body)
    assert not left_over(project)
    calls = len(endpoint.calls)
    project.run().assert_outcomes(passed=3)
    project.record(BATCH).assert_outcomes(passed=3)
    assert len(endpoint.calls) == calls


def test_rerecording_and_each_sample_buy_their_own_answers(project, endpoint):
    project.suite(cases(2), samples=2)
    project.record(BATCH).assert_outcomes(passed=2)
    endpoint.script = "No."
    project.run("--misroute=rerecord", BATCH).assert_outcomes(failed=2)
    project.run().assert_outcomes(failed=2)
    assert (endpoint.sizes, endpoint.requests) == ([4, 4], [])


def test_retests_are_asked_directly(project, endpoint):
    project.suite(cases(1), retest=None)
    project.accept()
    del endpoint.requests[:]
    project.suite(cases(1), retest=None, system="Be brief.")
    right = endpoint.script
    endpoint.script = lambda seen: "No." if "Be brief." in str(seen.body) else right(seen)
    project.record(BATCH).assert_outcomes(failed=1)
    assert endpoint.sizes == [1]
    assert endpoint.requests
    assert project.results()["c0"]["retest"]


@both_makers
@pytest.mark.parametrize("fate", ["errored", "expired"])
def test_what_failed_is_asked_directly(project, endpoint, api, fate):
    endpoint.fate = lambda prompt: fate if prompt == "o1" else "succeeded"
    endpoint.ending = {"errored": "completed"}.get(fate, fate)
    project.suite(cases(), model={"api": api})
    result = project.record(BATCH)
    result.assert_outcomes(passed=3)
    assert "2 answered; 1 failed or expired" in said(result)
    assert (endpoint.sizes, endpoint.prompts) == ([3], ["o1"])


@both_makers
def test_a_cancelled_batch_keeps_its_answers_and_buys_no_more(project, endpoint, api):
    endpoint.fate = lambda prompt: "canceled" if prompt == "o1" else "succeeded"
    endpoint.ending = "cancelled"
    project.suite(cases(), model={"api": api})
    result = project.record(BATCH, "--misroute-accept")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert "3 requests to main (batch_0) was cancelled" in said(result)
    assert "asked the model: 2 requests" in said(result)
    assert not endpoint.requests
    assert not (project.path / "reports/baseline.json").exists()
    project.run().assert_outcomes(passed=2, failed=1)
    project.record().assert_outcomes(passed=3)
    assert endpoint.prompts == ["o1"]


def test_a_failed_batch_gives_the_reason(project, endpoint):
    endpoint.ending = "failed"
    project.suite(cases())
    assert "failed: Enqueued token limit reached." in said(project.record(BATCH))
    assert not endpoint.requests
    endpoint.ending = "completed"
    project.record(BATCH).assert_outcomes(passed=3)


@both_makers
def test_it_splits_at_the_limits(project, endpoint, monkeypatch, api):
    project.suite(cases(5), model={"api": api})
    monkeypatch.setattr(APIS[api].batches, "most_requests", 3)
    project.record(BATCH).assert_outcomes(passed=5)
    size = len(json.dumps(endpoint.batched[0].body, separators=(",", ":")))
    monkeypatch.setattr(APIS[api].batches, "most_bytes", size * 3)
    project.run("--misroute=rerecord", BATCH).assert_outcomes(passed=5)
    assert endpoint.sizes == [3, 2, 2, 2, 1]


@pytest.mark.parametrize(
    ("api", "stage"),
    [("chat", "upload")]
    + [(api, stage) for api in ("chat", "messages") for stage in ("create", "poll", "download")],
)
def test_a_killed_run_buys_nothing_twice(project, endpoint, api, stage):
    project.suite(two_steps(), model={"api": api})
    stopped_at(project, stage)
    project.record(BATCH).assert_outcomes(passed=3)
    assert (endpoint.sizes, endpoint.requests) == ([3, 1], [])
    assert not left_over(project)


def test_a_killed_rerecording_keeps_its_earlier_rounds(project, endpoint):
    project.suite(two_steps())
    project.record(BATCH)
    stopped_at(project, "create", signal.SIGKILL, "--misroute=rerecord", nth=2)
    project.run("--misroute=rerecord", BATCH).assert_outcomes(passed=3)
    assert (endpoint.sizes, endpoint.requests) == ([3, 1, 3, 1], [])


def test_an_unnoted_batch_is_told_from_others_of_its_size(project, endpoint):
    def foreign(name):
        body = {"messages": [{"role": "user", "content": name}]}
        items = [{"custom_id": f"{name}{n}", "params": body} for n in range(3)]
        return endpoint.add(items, "/v1/messages")

    project.suite(cases(), model={"api": "messages"})
    earlier = foreign("earlier")
    endpoint.page = 1
    stopped_at(project, "create")
    own = endpoint.batches.pop("batch_1")
    foreign("theirs")
    endpoint.add([{"custom_id": k, "params": v} for k, v in own.items.items()], own.path)
    later = foreign("later")
    project.record().assert_outcomes(passed=3)
    assert (endpoint.requests, earlier.polls, later.polls) == ([], 0, 0)
    assert "theirs" not in str(project.files("cassettes", ".misroute"))


def test_a_batch_that_never_arrived_is_sent_again(project, endpoint):
    project.suite(cases(), model={"api": "messages"})
    stopped_at(project, "create")
    endpoint.batches.clear()
    project.record(BATCH).assert_outcomes(passed=3)
    assert (endpoint.sizes, endpoint.requests) == ([3], [])


def test_ctrl_c_says_how_to_go_on_and_an_edit_does_not_wait(project, endpoint):
    project.suite(cases())
    endpoint.is_held = True
    output = stopped_at(project, "poll", signal.SIGINT)
    assert "3 requests to main (batch_0) goes on" in output
    assert "To fetch it: pytest evals --misroute=record --misroute-batch" in output
    assert f"{endpoint.url}/batches/batch_0/cancel" in output

    project.suite(cases(), system="Edited.")
    assert "needs nothing from an earlier one" in said(project.record())
    project.suite(cases())
    endpoint.is_held = False
    project.record().assert_outcomes(passed=3)
    assert (endpoint.sizes, len(endpoint.requests)) == ([3], 3)


@both_makers
@pytest.mark.parametrize("stage", ["create", "poll", "download"])
def test_a_lost_response_buys_nothing_twice(project, endpoint, monkeypatch, api, stage):
    monkeypatch.setattr("misroute.client.client.FIRST_DELAY", 0)
    faults = iter([Raw(status=None)])
    endpoint.on = lambda latest: next(faults, None) if latest.stage == stage else None
    project.suite(cases(), model={"api": api, "retries": 1})
    project.record(BATCH).assert_outcomes(passed=3)
    assert (endpoint.sizes, endpoint.requests) == ([3], [])


def test_a_batch_that_the_server_forgot_names_its_note(project, endpoint):
    gone = Raw({"error": {"message": "No such batch."}}, 404)
    endpoint.on = lambda latest: gone if latest.stage == "poll" else None
    project.suite(cases())
    text = said(project.record(BATCH))
    (note,) = left_over(project)
    assert "No such batch." in text
    assert f"To give it up, delete {note}" in text


@pytest.mark.parametrize(
    ("keys", "flags", "message"),
    [
        ({"model": {"api": "gemini"}}, [], "only OpenAI's and Anthropic's"),
        ({"model": {"api": "converse"}}, ["--misroute-dry-run"], "only OpenAI's and Anthropic's"),
        ({"app": {"command": [sys.executable, "-c", "pass"]}}, [], "`app` can't use batches"),
        ({}, ["--misroute=live"], "can't go with --misroute=live"),
        ({}, ["--misroute=replay"], "can't go with --misroute=replay"),
    ],
)
def test_a_suite_that_cannot_is_told_first(project, endpoint, keys, flags, message):
    project.suite(cases(), **keys)
    if "app" in keys:
        path = project.path / "evals/shop.eval.yaml"
        path.write_text(path.read_text().replace("tools: tools.json\n", ""))
    result = project.record(BATCH, *flags)
    assert result.ret != 0
    assert message in said(result)
    assert endpoint.calls + endpoint.requests == []


def test_a_server_without_batches_is_told_before_any_is_sent(project, endpoint):
    plain = Endpoint()
    project.suite(cases(), models={"a": project.model(), "b": project.model(base_url=plain.url)})
    result = project.record(BATCH)
    plain.close()
    assert "the server of b offers no batches" in said(result)
    assert [*endpoint.files, *endpoint.requests, *plain.requests] == []


def test_another_server_of_results_gets_no_key(project, endpoint, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "sk-shop-0123456789abcdef")
    other = BatchEndpoint()
    other.batches, endpoint.results_at = endpoint.batches, other.url
    endpoint.on = lambda latest: Raw("", 404) if latest.stage == "download" else None
    project.suite(cases(), model={"api": "messages", "api_key_env": "SHOP_KEY"})
    result = project.record(BATCH)
    other.close()
    result.assert_outcomes(passed=3)
    assert all(each.headers["x-api-key"] == "sk-shop-0123456789abcdef" for each in endpoint.calls)
    (download,) = other.calls
    assert "sk-shop" not in str(download.headers)


@both_makers
def test_secrets_are_sent_and_never_stored(project, endpoint, monkeypatch, api):
    secret, key = "tok-9f8e7d6c5b4a3210", "sk-shop-0123456789abcdef"
    monkeypatch.setenv("SHOP_TOKEN", secret)
    project.write(".env", f"SHOP_TOKEN={secret}\n")
    monkeypatch.setenv("SHOP_KEY", key)
    endpoint.script = f"It is {secret}, \u2028 and {key}."
    project.suite(
        [{"id": "c", "prompt": "Hi", "expect": "no_tool"}],
        model={"api": api, "api_key_env": "SHOP_KEY"},
        system=f"Use {secret}.",
    )
    stored = []
    endpoint.on = lambda latest: stored.append(project.files(".misroute"))
    project.record(BATCH).assert_outcomes(passed=1)
    assert secret in str(endpoint.batched[0].body)
    stored.append(project.files(".misroute", "cassettes", "reports"))
    assert secret not in str(stored)
    assert key not in str(stored)


def test_the_closing_line_has_the_batch_rate(project, endpoint):
    project.suite(cases(), model={"price": PRICE})
    text = said(project.record(BATCH))
    tokens = sum(len(json.dumps(seen.body)) // 4 for seen in endpoint.batched)
    assert f"${tokens / 2000:.4f}" in text


def test_the_limit_on_cost_holds_before_a_batch_is_sent(project, endpoint):
    project.suite(cases(12), model={"price": PRICE})
    result = project.record(BATCH, "--misroute-max-cost=0.8")
    tokens = sum(len(json.dumps(seen.body)) // 4 for seen in endpoint.batched)
    assert 0.5 < tokens / 2000 <= 0.8
    assert len(endpoint.batched) < 12
    assert not endpoint.requests
    assert result.ret != 0
    assert "--misroute-max-cost" in said(result)


def test_python_and_xdist(project, endpoint):
    project.suite(cases())
    misroute.evaluate(project.path / "evals", "record", batch=True)
    result = project.pytester.runpytest_subprocess("evals", "--misroute=rerecord", BATCH, "-n1")
    result.assert_outcomes(passed=3)
    assert (endpoint.sizes, endpoint.requests) == ([3, 3], [])


def long_suite(project, api, number):
    model = {"messages": "claude-sonnet-4-5"}.get(api, "gpt-5.6-terra")
    catalogue = [*shop_tools(), tool("help", "Explains the shop. " * 400)]
    settings = {"api": api, "model": model, "stream": True}
    project.suite(cases(number), catalogue=catalogue, system="Be brief.", model=settings)


@every_api
def test_items_have_cache_marks_and_one_goes_ahead_of_many(project, endpoint, monkeypatch, api):
    long_suite(project, api, 3)
    project.record(BATCH).assert_outcomes(passed=3)
    monkeypatch.setattr(rounds, "_MANY", 3)
    project.run("--misroute=rerecord", BATCH).assert_outcomes(passed=3)
    assert endpoint.sizes == [3, 1, 2]
    mark = {"messages": "cache_control"}.get(api, "prompt_cache_breakpoint")
    assert all(mark in str(seen.body) for seen in endpoint.batched)
    project.run().assert_outcomes(passed=3)


def accepted(kind, value):
    """Returns the value as the SDK's type has it: without any key that the type doesn't know."""

    def unrolled(part):
        if isinstance(part, dict):
            return {key: unrolled(item) for key, item in part.items()}
        if isinstance(part, Iterable) and not isinstance(part, str):
            return [unrolled(item) for item in part]
        return part

    adapter = TypeAdapter(kind)
    return unrolled(adapter.validate_python(value))


@every_api
def test_the_makers_sdks_accept_every_call(project, endpoint, api):
    long_suite(project, api, 2)
    project.record(BATCH).assert_outcomes(passed=2)
    ours = {each.stage: each for each in endpoint.calls}
    endpoint.batches.clear()
    endpoint.files.clear()
    del endpoint.calls[:]
    created = ours["create"].body
    if api == "messages":
        import anthropic
        from anthropic.types.messages import BatchCreateParams

        with anthropic.Anthropic(api_key="k", base_url=endpoint.url.removesuffix("/v1")) as sdk:
            batches = sdk.messages.batches
            batches.list(limit=100)
            batches.retrieve(batches.create(**created).id)
            assert len(list(batches.results("batch_0"))) == 2
    else:
        import openai
        from openai.types import BatchCreateParams
        from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
        from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

        kind = {"chat": CompletionCreateParamsNonStreaming}.get(
            api, ResponseCreateParamsNonStreaming
        )
        for item in map(json.loads, ours["upload"].body["file"].splitlines()):
            assert (item["method"], item["url"]) == ("POST", created["endpoint"])
            assert accepted(kind, item["body"]) == item["body"]
        with openai.OpenAI(api_key="k", base_url=endpoint.url) as sdk:
            sdk.batches.list(limit=100)
            sdk.files.create(file=("misroute.jsonl", ours["upload"].body["file"]), purpose="batch")
            sdk.batches.retrieve(sdk.batches.create(**created).id)
            sdk.files.content(sdk.batches.retrieve("batch_0").output_file_id)
    assert accepted(BatchCreateParams, created) == created
    theirs = {each.stage: (each.path, each.body) for each in endpoint.calls}
    assert theirs == {stage: (each.path, each.body) for stage, each in ours.items()}


def test_a_request_that_never_repeats_goes_into_one_batch(project, endpoint):
    project.write(
        "cases/clock.py", "import time\n\ndef now(arguments):\n    return str(time.time())\n"
    )
    steps = [
        {"expect": "get_order", "returns": {"$python": "clock.py:now"}},
        {"expect": "get_order"},
    ]
    project.suite([{"id": "long", "prompt": "long", "steps": steps}])
    project.record(BATCH).assert_outcomes(passed=1)
    assert (endpoint.sizes, len(endpoint.requests)) == ([1, 1], 1)


def leave_a_batch(project, *flags):
    """Ends a run when its batch is paid for, and not yet fetched."""
    project.endpoint.on = lambda latest: Raw("{}", 400) if latest.stage == "download" else None
    result = project.record(BATCH, *flags)
    project.endpoint.on = lambda latest: None
    return result


@pytest.mark.parametrize("since", ["nothing", "rerecord", "served_by"])
def test_an_answer_that_was_left_lying_goes_out_of_date(project, endpoint, since, monkeypatch):
    served, render = {"model": "may"}, bodies.render
    monkeypatch.setattr(
        bodies, "render", lambda *args: json.dumps(json.loads(render(*args)) | served)
    )
    project.suite(cases(), system="A")
    project.accept()
    project.suite(cases(), system="B")
    leave_a_batch(project)
    project.suite(cases(), system="A")
    project.record()
    endpoint.script = "I can't."
    if since == "rerecord":
        project.run("--misroute=rerecord")
    if since == "served_by":
        served["model"] = "june"
        project.suite(cases(), system="C")
        project.record()
    project.suite(cases(), system="B")
    result = project.record()
    if since == "nothing":
        result.assert_outcomes(passed=3)
        assert "Reused 3 answers" in said(result)
    else:
        result.assert_outcomes(failed=3)
    assert not left_over(project)


def test_a_rerecording_takes_no_answer_that_a_recording_left(project, endpoint):
    project.suite(cases())
    endpoint.ending = "cancelled"
    project.record(BATCH)
    endpoint.script = "I can't."
    project.run("--misroute=rerecord").assert_outcomes(failed=3)


def test_a_report_has_the_batch_rate_and_no_latency(project):
    project.suite(cases(), model={"price": PRICE})
    closing = said(project.record(BATCH))
    project.run()
    (summary,) = project.misroute("report", "--format", "json").json["summaries"]
    assert f"${summary['usage']['cost']:.4f}" in closing
    assert summary["latency"] is None


def test_going_on_keeps_the_limit_and_counts_the_earlier_batch(project, endpoint):
    project.suite(cases(12), model={"price": PRICE})
    limit = "--misroute-max-cost=0.8"
    assert f"To fetch it: pytest evals --misroute=record {BATCH} {limit}" in said(
        leave_a_batch(project, limit)
    )
    result = project.record(BATCH, limit)
    assert sum(len(json.dumps(seen.body)) // 4 for seen in endpoint.batched) / 2000 <= 0.8
    assert f"To buy only the rest: pytest evals --misroute=record {BATCH}" in said(result)
