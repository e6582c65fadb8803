"""An experiment's answers are kept in `.misroute/`, for the server that gave them."""

import pytest
from support.branches import branch, catalogue, model, says
from support.endpoint import Endpoint


def breaks(case, request):
    return says(request, "t5", "Always")


@pytest.mark.parametrize(
    ("variable", "base_url"), [("SERVER", "${SERVER}"), ("OPENAI_BASE_URL", None)]
)
def test_another_server_behind_the_same_variable_is_asked(
    project, endpoint, monkeypatch, variable, base_url
):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    monkeypatch.setenv(variable, endpoint.url)
    settings = {"model": "scripted"}
    if base_url:
        settings["base_url"] = base_url
    monkeypatch.setattr(project, "model", lambda **_: settings)
    branch(project, breaks, 1, catalogue=catalogue(t5="Always.", t6="Other."))

    def asked_and_reused():
        found = project.misroute("blame", "--format", "json").json
        return found["requests"], found["reused"]

    asked, _ = asked_and_reused()
    assert asked == len(endpoint.requests) > 0
    other = Endpoint()
    try:
        other.script = model(breaks)
        monkeypatch.setenv(variable, other.url)
        assert asked_and_reused() == (asked, 0)
        assert len(other.requests) == asked
    finally:
        other.close()
    monkeypatch.setenv(variable, endpoint.url)
    assert asked_and_reused() == (0, asked)


def test_a_damaged_answer_is_asked_again(project):
    branch(project, breaks, 1, catalogue=catalogue(t5="Always.", t6="Other."))
    project.misroute("blame")
    project.write(next(iter(project.files(".misroute/answers"))), "{")
    assert project.misroute("blame", "--format", "json").json["requests"] == 1
    assert project.misroute("blame", "--format", "json").json["requests"] == 0
