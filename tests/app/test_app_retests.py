"""Retests and experiments on an application, whose old side can't be run."""

import itertools

import pytest
from support.endpoint import call
from support.screens import retested
from support.staged import HELLO, REFUND, model, system_of, write_staged

GUARDED = """
def answer(prompt):
    if side("Guard against insults", prompt) == "fine":
        agent(prompt)
"""
RETEST = {"retest": True}


def accept(project, code=GUARDED):
    project.endpoint.script = model
    write_staged(project, code, suite=RETEST)
    project.accept().assert_outcomes(passed=2)
    project.endpoint.requests.clear()


def guards(endpoint):
    return [each for each in endpoint.requests if system_of(each).startswith("Guard")]


def test_an_unchanged_side_request_is_not_asked_again(project, endpoint):
    accept(project)
    write_staged(project, GUARDED.replace("agent(prompt)", "agent(prompt, 'never')"), suite=RETEST)
    assert retested(project.record(), "refund") == "real"
    assert guards(endpoint) == []
    assert {system_of(request) for request in endpoint.requests} == {"You help.", "never"}
    assert retested(project.run(), "refund") == "real"
    assert "system prompt" in project.misroute("blame").out


def test_a_changed_guardrail_is_asked_afresh_and_blamed(project, endpoint):
    accept(project)
    write_staged(project, GUARDED.replace("insults", "refund"), suite=RETEST)
    assert retested(project.record(), "refund") == "real"
    assert len(guards(endpoint)) > 4
    assert {system_of(request) for request in guards(endpoint)} == {"Guard against refund"}
    assert retested(project.run(), "refund") == "real"
    assert "of the side request" in project.misroute("blame").out


def test_a_changed_guardrail_that_blocks_only_by_chance_is_noise(project, endpoint):
    accept(project)
    verdicts = itertools.chain(["block"], itertools.repeat("fine"))

    def unsteady(request):
        is_at_stake = system_of(request).startswith("Guard") and "Refund" in request.prompt
        return next(verdicts) if is_at_stake else model(request)

    endpoint.script = unsteady
    write_staged(project, GUARDED.replace("insults", "rudeness"), suite=RETEST)
    for result in (project.record(), project.run()):
        result.assert_outcomes(passed=1, xfailed=1)
        assert retested(result, "refund") == "noise"


def test_code_that_no_longer_sends_the_request_is_real(project):
    accept(project)
    write_staged(project, GUARDED.replace('"fine"', '"fine" and "Ref" not in prompt'), suite=RETEST)
    project.run().assert_outcomes(passed=1, failed=1)
    assert retested(project.record(), "refund") == "real"


def test_an_unlucky_first_step_is_retested_through_to_the_second_agent(project, endpoint):
    code = """
    def answer(prompt):
        chat("You triage.", prompt, ["transfer"])
        agent(prompt)
    """
    cases = [
        {"id": "a", "prompt": "Refund it", "steps": [{"expect": "transfer"}, {"expect": "refund"}]}
    ]
    endpoint.script = lambda each: call("transfer") if "transfer" in each.tools else model(each)
    write_staged(project, code, cases, handoffs=["transfer"], suite=RETEST)
    project.accept().assert_outcomes(passed=1)
    steady, slips = endpoint.script, iter(["No."])
    endpoint.script = lambda request: next(slips, None) or steady(request)
    write_staged(
        project, code.replace("triage", "sort"), cases, handoffs=["transfer"], suite=RETEST
    )
    assert retested(project.record(), "a") == "noise"
    assert "agent transfer" not in project.misroute("diff").out


def test_mutate_plays_the_recorded_requests_behind_a_guardrail(project, endpoint):
    write_staged(project, GUARDED, [REFUND, HELLO])
    assert "Record them first" in project.misroute("mutate").err
    accept(project)
    assert "refund" in project.misroute("mutate").out
    assert endpoint.requests
    assert guards(endpoint) == []


def drifted(request):
    if "Refund" in request.prompt and request.tools:
        return "No."
    return model(request)


def test_a_change_of_the_model_is_outside(project, endpoint):
    accept(project)
    endpoint.script = drifted
    write_staged(project, GUARDED.replace("agent(prompt)", "agent(prompt, 'Help.')"), suite=RETEST)
    for result in (project.record(), project.run()):
        result.assert_outcomes(passed=1, xfailed=1)
        assert retested(result, "refund") == "outside"


def test_an_edited_side_request_is_never_outside(project, endpoint):
    accept(project)
    endpoint.script = drifted
    code = GUARDED.replace("agent(prompt)", "agent(prompt, 'Help.')")
    write_staged(project, code.replace("insults", "rudeness"), suite=RETEST)
    assert retested(project.record(), "refund") == "real"


@pytest.mark.parametrize(("path", "verdict"), [("", "outside"), ("/other", "real")])
def test_another_server_in_the_code_is_never_outside(project, endpoint, path, verdict):
    code = """
    from urllib.request import Request, urlopen
    def answer(prompt):
        messages = [dict(role="system", content="{}"), dict(role="user", content=prompt)]
        body = json.dumps(dict(model="m", messages=messages, tools=[tool("refund")])).encode()
        urlopen(Request("{}/chat/completions", body, {{"content-type": "application/json"}}))
    """
    suite = RETEST | {"models": {"main": {}}}
    endpoint.script = model
    write_staged(project, code.format("Help.", endpoint.url), suite=suite)
    project.accept().assert_outcomes(passed=2)
    endpoint.script = drifted
    write_staged(project, code.format("Be kind.", endpoint.url + path), suite=suite)
    for result in (project.record(), project.run()):
        assert retested(result, "refund") == verdict
