"""Traces that the real instrumentation writes, and pairs that misroute's own APIs exchange."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import bodies
from support.endpoint import call
from support.logs import EXPECTED, ORDER, as_lines, history, line, read, request

APP = Path(__file__).parents[1] / "support/traced_app.py"
SCRIPT = {"Look up A1": ORDER, "Both": [ORDER, call("get_order", order_id="B2")], "Hello": "Hi."}


@pytest.mark.parametrize("convention", ["opentelemetry", "openinference"])
def test_real_traces_make_cases_that_pass(project, endpoint, convention):
    requests = [
        request("Look up A1", max_tokens=90),
        request("Both", stream=True),
        request([*history("call_1"), {"role": "user", "content": "Hello"}]),
    ]
    endpoint.script = SCRIPT
    command = [sys.executable, APP, convention, endpoint.url, json.dumps(requests)]
    subprocess.run(command, cwd=project.path, check=True)
    for file in ("otlp.jsonl", "console.json"):
        output = project.misroute(
            "import", "logs", file, "--out=evals", "--reviewed", "--base-url", endpoint.url
        )
        assert "Imported 3 cases" in output.out
        assert "1  Left out, as it is no call to a chat model" in output.out

    endpoint.requests.clear()
    project.record("--misroute-concurrency=1").assert_outcomes(passed=6)
    del requests[1]["stream"]
    assert [seen.body for seen in endpoint.requests[:3]] == requests
    endpoint.script = call("get_order", order_id="C3")
    project.run("--misroute=live").assert_outcomes(failed=6)


@pytest.mark.parametrize("api", ["responses", "messages", "gemini"])
def test_a_request_of_another_api_is_sent_again_as_it_was_logged(project, endpoint, api):
    said = [*history("call_1"), {"role": "user", "content": "Look up A1"}]
    project.write("first.jsonl", as_lines([line(said, ORDER, tool_choice="required", stop=None)]))
    options = ("--out=evals", "--base-url", endpoint.url)
    project.misroute("import", "logs", "first.jsonl", f"--api={api}", *options)
    endpoint.script = ORDER
    project.record().assert_outcomes(passed=1)
    [first] = endpoint.requests

    logged = []
    for path, stream in ((first.path, False), (first.path.replace(":g", ":streamG"), True)):
        answer = bodies.render(path, [ORDER], first.body | {"stream": stream})
        logged.append({"url": path, "request": first.body, "response": answer})
    [case] = read(project.path, logged).cases
    assert case.checks["expect"] == EXPECTED
    assert case.comments[0].startswith("From lines 1, 2 ")
    project.misroute("import", "logs", "log.jsonl", *options)
    project.run("--misroute=live", "-k", "log.eval").assert_outcomes(passed=1)
    assert (endpoint.requests[-1].path, endpoint.requests[-1].body) == (first.path, first.body)
    assert len(endpoint.requests) == 2
