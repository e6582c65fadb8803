"""Rate limits over real HTTP. test_rate_limiter.py covers the rates themselves."""

import threading
from itertools import chain, repeat
from pathlib import Path

import pytest
from support.endpoint import Raw

from misroute.apis.request import build_request
from misroute.client import client, rate_limit
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError, Location
from misroute.core.trials import Setup
from misroute.core.vault import Vault
from misroute.suites.models import read_models

REFUSAL = Raw({"error": {"message": "Slow down."}}, 429)


def cases(number):
    return [{"prompt": f"p{n}", "expect": "no_tool"} for n in range(number)]


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(rate_limit, "FIRST_PAUSE", 0.01)


@pytest.mark.parametrize(
    "refusal",
    [
        REFUSAL,
        Raw("", 429, {"retry-after": "0"}),
        Raw({"error": {"code": 429, "message": "The upstream is busy."}}),
    ],
)
def test_refusals_use_up_no_retries(project, endpoint, refusal):
    project.suite(cases(3), model={"retries": 0})
    endpoint.script = chain(["Hello."], repeat(refusal, 5), repeat("Hello."))
    project.record("--misroute-concurrency=1").assert_outcomes(passed=3)
    assert len(endpoint.requests) == 8


def test_a_server_that_only_refuses_stops_the_model(project, endpoint):
    project.suite(cases(30))
    endpoint.script = REFUSAL
    result = project.record("--misroute-concurrency=4")
    result.assert_outcomes(failed=30)
    assert result.stdout.str().count("HTTP 429: Slow down. (waiting did not help)") == 1
    assert len(endpoint.requests) < 30


def test_a_request_that_never_fits_the_limit_costs_one_case(project, endpoint):
    project.suite(cases(3))
    endpoint.script = {"p0": Raw({"error": {"message": "Request too large for m"}}, 429)}
    project.record().assert_outcomes(passed=2, failed=1)
    assert len(endpoint.requests) == 3


def test_labels_of_one_model_share_its_pace(project, endpoint):
    project.suite(cases(1), models={"a": project.model(), "b": project.model(timeout=9)})
    endpoint.script = REFUSAL
    project.record("--misroute-concurrency=1").assert_outcomes(failed=2)
    assert len(endpoint.requests) == 4 + 1  # the second label does not wait all over again


def test_a_waiting_client_counts_its_threads_and_can_be_stopped(endpoint):
    settings = {"model": "m", "base_url": endpoint.url}
    at = Location(Path("s.yaml"), 1)
    model = read_models({"main": settings}, at, Path(), Vault(), has_app=False)["main"]
    request = build_request(
        Setup(model, Catalogue([]), None), [{"role": "user", "content": "a"}], Catalogue([])
    )
    endpoint.script = iter([REFUSAL, Raw("", 429, {"retry-after": "100"})])
    asker = client.Client(model, lambda request: None)
    errors = []

    def ask():
        try:
            asker.ask(request)
        except CaseError as error:
            errors.append(str(error))

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    for _ in range(3000):
        if len(endpoint.requests) == 2 and asker.waiting == 1:
            break
        thread.join(0.01)
    assert (asker.waiting, asker.retries) == (1, 1)
    asker.stop()
    thread.join(30)
    asker.close()
    assert errors == ["the run was stopped"]
    assert (asker.waiting, len(endpoint.requests)) == (0, 2)
