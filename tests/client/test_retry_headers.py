"""What a provider's errors and headers say about asking again."""

import json
import time
from datetime import UTC, datetime

import pytest
from support.bodies import completion
from support.endpoint import Raw
from support.reading import answer_in

from misroute.apis.faults import Fault, KeyRefused
from misroute.client.rate_limit import read_retry_headers
from misroute.core.answers import Outcome

CASES = [{"id": f"c{n}", "prompt": f"Hello {n}", "expect": "no_tool"} for n in range(2)]


def fault_of(status, **error):
    with pytest.raises(Fault) as raised:
        answer_in(json.dumps({"error": error}), status=status)
    return raised.value


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (429, {"details": {"error_code": "enforced_spend_limit_reached"}}),
        (429, {"error_code": "contract_spend_limit_reached"}),
        (429, {"code": "project_spend_limit_exceeded"}),
        (429, {"code": "credit_balance_exhausted"}),
        (429, {"message": "Your project has exceeded its monthly spending cap."}),
        (400, {"message": "You have reached your specified API usage limits."}),
    ],
)
def test_a_spending_cap_stops_the_model(status, error):
    fault = fault_of(status, **{"type": "rate_limit_error", "message": "No."} | error)
    assert isinstance(fault, KeyRefused)
    assert (fault.fatal, fault.transient) == (True, False)


@pytest.mark.parametrize("raw", ["bad schema", json.dumps({"error": {"message": "bad schema"}})])
def test_the_words_that_a_gateway_passes_on_are_shown(raw):
    fault = fault_of(400, message="Provider returned error", metadata={"raw": raw})
    assert fault.detail == "HTTP 400: Provider returned error: bad schema"


@pytest.mark.parametrize("code", ["bio_policy", "misalignment_policy_violation"])
def test_an_error_that_names_a_policy_is_blocked(code):
    body = {"status": "failed", "error": {"code": code, "message": "No."}}
    assert answer_in(json.dumps(body), "responses").flaw is Outcome.BLOCKED


def test_a_failed_schema_is_a_malformed_call():
    body = {"content": [], "stop_reason": "schema_enforcement_failed"}
    assert answer_in(json.dumps(body), "messages").flaw is Outcome.MALFORMED_CALL


@pytest.mark.parametrize(
    ("name", "reset"),
    [
        ("x-ratelimit-{}-requests", lambda at: "1m30s"),
        ("x-ratelimit-{}-tokens", lambda at: "90"),
        ("x-ratelimit-{}", lambda at: str(int(at * 1000))),
        ("anthropic-ratelimit-tokens-{}", lambda at: datetime.fromtimestamp(at, UTC).isoformat()),
    ],
)
def test_a_limit_that_is_used_up_says_how_long_to_wait(name, reset):
    headers = {name.format("reset"): reset(time.time() + 90), name.format("remaining"): "0"}
    assert read_retry_headers(429, headers).wait == pytest.approx(90, abs=5)
    assert read_retry_headers(429, headers | {"retry-after": "3"}).wait == 3
    assert read_retry_headers(200, headers | {name.format("remaining"): "7"}).used_up_for is None
    assert read_retry_headers(429, headers | {name.format("reset"): "soon"}).wait is None


def test_no_request_is_sent_while_a_limit_is_used_up(project, endpoint):
    headers = {"X-RateLimit-Remaining-Requests": "0", "X-RateLimit-Reset-Requests": "700ms"}
    endpoint.script = iter([Raw(completion(content="Hi."), headers=headers), "Hi."])
    project.suite(CASES)
    project.record("--misroute-concurrency=1").assert_outcomes(passed=2)
    first, second = endpoint.requests
    assert second.time - first.time >= 0.7


def test_a_request_is_not_repeated_against_the_servers_word(project, endpoint):
    headers = {"x-should-retry": "false"}
    endpoint.script = {"Hello 0": Raw("No.", 429, headers), "Hello 1": Raw("No.", 503, headers)}
    project.suite(CASES, model={"retries": 3})
    project.record()
    assert sorted(endpoint.prompts) == ["Hello 0", "Hello 1"]
    assert set(project.outcomes().values()) == {"error"}
