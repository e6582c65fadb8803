import errno
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from support.endpoint import Raw, call
from support.screens import screen

from misroute.client import client, rate_limit
from misroute.plugin import terminal

KEY = "sk-secret/0123456789"


def cases(number):
    return [{"prompt": f"p{n}", "expect": "no_tool"} for n in range(number)]


def error(status, message="no", headers=None, **fields):
    return Raw({"error": {"message": message, **fields}}, status, headers or {})


@pytest.fixture(autouse=True)
def _quick_back_off(monkeypatch):
    monkeypatch.setattr(client, "FIRST_DELAY", 0.01)
    monkeypatch.setattr(rate_limit, "FIRST_PAUSE", 0.01)


def test_transient_faults_are_retried_and_never_recorded(project, endpoint):
    project.suite(cases(1), model={"retries": 6, "timeout": 1})
    faults = [error(429), error(503), Raw(status=None), Raw(" "), error(200), Raw("{}", delay=3)]
    endpoint.script = iter([*faults, "Hello."])
    project.record().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)
    assert len(endpoint.requests) == 7


@pytest.mark.parametrize("header", [{"Retry-After": "1"}, {"retry-after-ms": "1000"}])
def test_a_retry_waits_as_long_as_the_server_asks(project, endpoint, header):
    project.suite(cases(1), model={"retries": 1})
    endpoint.script = iter([error(429, headers=header), "Hello."])
    project.record().assert_outcomes(passed=1)
    assert endpoint.requests[1].time - endpoint.requests[0].time >= 0.99


@pytest.mark.parametrize(
    ("answer", "kind", "remedy"),
    [
        (error(401), "key", "Check the key in SHOP_KEY"),
        (error(403), "key", "SHOP_KEY"),
        (error(402), "key", "no quota"),
        (error(429, code="insufficient_quota"), "key", "no quota"),
        (error(400, "API key not valid"), "key", "SHOP_KEY"),
        (error(404), "rejected request", "`model`"),
        (error(400, "Model Not Exist"), "rejected request", "`model`"),
        (Raw("", 307, {"location": "/elsewhere"}), "rejected request", "`base_url`"),
        (error(429, headers={"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}), "server", "later"),
    ],
)
def test_a_lasting_fault_stops_that_model_alone(
    project, endpoint, monkeypatch, answer, kind, remedy
):
    monkeypatch.setenv("SHOP_KEY", KEY)
    bad = project.model(model="bad", api_key_env="SHOP_KEY", retries=3)
    project.suite(cases(5), models={"bad": bad, "good": project.model()})
    endpoint.script = lambda request: answer if request.body["model"] == "bad" else "Hello."
    result = project.record("--misroute-concurrency=1")
    result.assert_outcomes(passed=5, failed=5)
    assert len(endpoint.requests) == 6
    assert result.stdout.str().count(f"{kind} error: ") == 1
    assert remedy in result.stdout.str()


def test_a_server_that_is_down_stops_the_model(project):
    with socket.socket() as unused:  # bound but not listening, so connections are refused
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        project.suite(cases(5), model={"base_url": url, "retries": 20})
        result = project.record()
    result.assert_outcomes(failed=5)
    assert result.stdout.str().count("network error: can't connect") == 1


def test_a_server_that_keeps_failing_stops_the_model(project, endpoint, snapshot):
    project.suite(cases(5), model={"retries": 1})
    endpoint.script = error(500)
    result = project.record("--misroute-concurrency=1")
    assert len(endpoint.requests) == 2 * client.FAILURES_TO_STOP
    assert screen(result) == snapshot


def test_a_server_error_that_asks_for_a_long_wait_stops_the_model(project, endpoint, snapshot):
    project.suite(cases(2), model={"retries": 3})
    endpoint.script = error(503, headers={"retry-after": "3600"})
    result = project.record("--misroute-concurrency=1")
    assert len(endpoint.requests) == 1
    assert screen(result) == snapshot


def test_a_rejected_request_shows_the_providers_words_and_costs_one_case(
    project, endpoint, snapshot
):
    project.suite(cases(3), model={"retries": 3})
    endpoint.script = {"p0": error(400, "Unsupported parameter: 'temperature' with this model.")}
    result = project.record("--misroute-concurrency=1")
    assert screen(result) == snapshot
    assert len(endpoint.requests) == 3


@pytest.mark.parametrize(
    ("settings", "variable"),
    [
        ({"api_key_env": "UNSET_KEY"}, "UNSET_KEY"),
        ({"headers": {"x-team": "${UNSET_TEAM}"}}, "UNSET_TEAM"),
        ({"base_url": None}, "OPENAI_API_KEY"),
        ({"base_url": None, "api": "messages"}, "ANTHROPIC_API_KEY"),
    ],
)
def test_a_missing_variable_is_named_once_and_nothing_is_sent(
    project, endpoint, settings, variable
):
    project.suite(cases(3), model=settings)
    result = project.record()
    result.assert_outcomes(failed=3)
    assert result.stdout.str().count(variable) == 1
    assert not endpoint.requests


@pytest.mark.parametrize(
    ("api", "prefix", "header"),
    [
        ("chat", "OPENAI", {"authorization": f"Bearer {KEY}"}),
        ("messages", "ANTHROPIC", {"x-api-key": KEY}),
    ],
)
def test_the_usual_key_goes_only_to_the_usual_host(
    project, endpoint, monkeypatch, api, prefix, header
):
    monkeypatch.setenv(f"{prefix}_API_KEY", KEY + "\n")
    monkeypatch.setenv(f"{prefix}_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_ORG_ID", "org-secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: gate-secret")
    models = {"usual": {"model": "m", "api": api}, "named": project.model(api=api)}
    project.suite(cases(1), models=models)
    project.record("--misroute-concurrency=1").assert_outcomes(passed=2)
    usual, named = (request.headers for request in endpoint.requests)
    assert header.items() <= usual.items()
    assert "secret" not in str(named)
    assert "authorization" not in named


@pytest.mark.parametrize("status", [200, 401, 500])
def test_no_secret_reaches_a_file_or_the_terminal(project, endpoint, monkeypatch, status):
    monkeypatch.setenv("SHOP_KEY", KEY)
    monkeypatch.setenv("TEAM", "team-secret-1")
    monkeypatch.setenv("GATEWAY", endpoint.url)
    headers = {"X-Team": "id ${TEAM}", "X-Plain": "plain-secret-2"}
    base_url = "${GATEWAY}?token=query-secret-3"
    project.suite(
        cases(1), model={"api_key_env": "SHOP_KEY", "headers": headers, "base_url": base_url}
    )

    def echo(request):
        heard = " ".join(
            [request.path, *(request.headers[k] for k in ("authorization", "x-team", "x-plain"))]
        )
        return heard if status == 200 else error(status, f"{heard} sk-secret****6789")

    endpoint.script = echo
    result = project.accept("--junitxml=reports/junit.xml", "--log-level=DEBUG", "-rA")
    assert endpoint.requests[0].headers["x-team"] == "id team-secret-1"
    assert endpoint.requests[0].path == "/v1/chat/completions?token=query-secret-3"
    written = b"".join(project.files("cassettes", "reports", ".pytest_cache").values()).decode()
    assert "[redacted]" in written
    for secret in ("sk-secret", "team-secret", "plain-secret", "query-secret", endpoint.url):
        assert secret not in written + result.stdout.str()


@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_stopped_recording_resumes_where_it_was(project, endpoint, stop):
    steps = [{"expect": "no_tool"}, {"user": "hang", "expect": "no_tool"}]
    project.suite([*cases(3), {"prompt": "last", "steps": steps}])
    hanging, released = threading.Event(), threading.Event()

    def hang(request):
        if request.prompt == "hang":
            hanging.set()
            released.wait(120)
        return "Hello."

    endpoint.script = hang
    flags = ["--misroute=record", "--misroute-accept", "--misroute-concurrency=1"]
    with subprocess.Popen(
        [sys.executable, "-m", "pytest", "evals", *flags],
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            assert hanging.wait(60)
            process.send_signal(getattr(signal, stop))
            assert process.wait(60) != 0
        finally:
            released.set()
            process.kill()
    assert not (project.path / "reports/baseline.json").exists()
    project.record().assert_outcomes(passed=4)
    assert endpoint.prompts == ["p0", "p1", "p2", "last", "hang", "hang"]


def test_a_full_disk_is_named_stops_the_asking_and_loses_no_recording(
    project, endpoint, monkeypatch
):
    project.suite(cases(5))
    project.record()
    before = project.files("cassettes")
    open_file = Path.open

    def fill_up(path, mode="r", *args, **kwargs):
        if mode != "wb":
            return open_file(path, mode, *args, **kwargs)
        with open_file(path, mode) as file:
            file.write(b"{")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "open", fill_up)
    result = project.run("--misroute=rerecord", "--misroute-concurrency=1")
    result.stdout.fnmatch_lines(
        [
            "*can't save cassettes/shop/main/p0.json: No space left*",
            "can't write reports/latest.json*",
        ]
    )
    assert len(endpoint.requests) == 6
    assert project.files("cassettes") == before


def test_exitfirst_stops_asking(project, endpoint):
    project.suite([{"prompt": "first", "expect": "get_order"}, *cases(30)])
    project.record("-x", "--misroute-concurrency=1").assert_outcomes(failed=1)
    assert endpoint.prompts == ["first"]


def test_a_long_recording_shows_progress_tokens_and_cost(project, endpoint, monkeypatch):
    monkeypatch.setattr(terminal, "INTERVAL", 0)
    project.suite(cases(2), model={"price": {"input": 0, "output": 1000}})
    endpoint.script = lambda request: time.sleep(1.2 if request.prompt == "p1" else 0) or "Hello."
    project.record().stdout.fnmatch_lines(
        [
            "misroute: 1 of 2 cases done; 1 request, * tokens in, 10 out, $0.0100; 0% cached",
            "Asked the model: 2 requests, * tokens in, 20 out, $0.0200; 0% cached.",
        ]
    )


def test_saves_that_keep_failing_stop_the_asking(project, endpoint):
    project.suite(cases(20))
    project.write("cassettes", "a file")
    project.record("--misroute-concurrency=1").assert_outcomes(failed=20)
    assert len(endpoint.requests) == client.FAILURES_TO_STOP


def test_an_ordinary_header_value_in_an_answer_is_left_alone(project, endpoint):
    expect = {"tool": "get_order", "args": {"order_id": "production"}}
    project.suite([{"prompt": "a", "expect": expect}], model={"headers": {"X-Env": "production"}})
    endpoint.script = call("get_order", order_id="production")
    project.record().assert_outcomes(passed=1)
