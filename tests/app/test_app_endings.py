"""An application's end passes only if it is its own decision, and its crash is told once."""

import time

import pytest
from support.apps import printed
from support.endpoint import Raw, call
from support.staged import HELLO, REFUND, model, ran, write_staged


@pytest.mark.parametrize("tools", [["refund"], []], ids=["judged", "side"])
def test_an_apology_for_a_slow_model_is_not_taken_for_no_call(project, endpoint, tools):
    code = f"""
    def answer(prompt):
        connection = connect()
        connection.timeout = 1.2
        try:
            chat("You help.", prompt, {tools}, connection=connection)
        except TimeoutError:
            connection.close()
            return "Sorry, try again later."
        agent(prompt)
    """
    endpoint.script = lambda request: time.sleep(2.5) or model(request)
    write_staged(project, code, [REFUND | {"expect": "no_tool"}])
    assert "stopped waiting before its model had answered" in printed(project.record())
    assert project.outcomes() == {"refund": "error"}
    endpoint.script = model
    project.record()
    assert project.outcomes() == {"refund": "unwanted_call"}
    assert len(endpoint.requests) == 2 - len(tools)  # the slow answer was kept


def test_a_crash_is_told_once_for_each_place_whatever_it_prints(project, endpoint):
    code = """
    def answer(prompt):
        side("Guard", prompt)
        if "5" in prompt:
            raise KeyError("elsewhere")
        raise KeyError(prompt, time.time())
    """
    cases = [HELLO | {"id": f"c{n}", "prompt": f"Question number {n}"} for n in range(6)]
    write_staged(project, code, cases)
    output = printed(project.record())
    assert output.count("Traceback") == 2
    assert "4 more cases failed for the same reason" in output


def test_of_several_choices_only_the_judged_one_reaches_the_application(project, endpoint):
    choices = []
    for index, name in enumerate(["search", "refund"]):
        called = {"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}}
        message = {"role": "assistant", "tool_calls": [called]}
        choices.append({"index": index, "finish_reason": "tool_calls", "message": message})
    endpoint.script = Raw({"choices": choices})
    code = """
    def answer(prompt):
        body = {"model": "m", "n": 2, "messages": [{"role": "user", "content": prompt}]}
        for choice in post(body | {"tools": [tool("search"), tool("refund")]})["choices"]:
            open("ran.log", "a").write(choice["message"]["tool_calls"][0]["function"]["name"] + " ")
    """
    write_staged(project, code, [REFUND | {"allow": ["search"]}], run=["search"])
    project.record()
    assert ran(project) == ["search"]


@pytest.mark.parametrize("checks", [{}, {"output": {"blocked": False}}])
def test_a_guardrail_whose_block_would_go_unseen_is_warned_of(project, endpoint, checks):
    code = """
    def answer(prompt):
        body = {"model": "m", "stream": True, "tools": [tool("refund")]}
        body["messages"] = [{"role": "user", "content": prompt}]
        path = urlsplit(os.environ["OPENAI_BASE_URL"]).path + "/chat/completions"
        connection = connect()
        connection.request("POST", path, json.dumps(body), {"user-agent": "Agents/Python 1.0"})
        side("Guard", prompt)
        connection.getresponse()
    """

    def script(request):
        time.sleep(0.2)
        return call("refund") if request.tools else '{"blocked": false}'

    endpoint.script = script
    write_staged(project, code, [REFUND | checks])
    for result in (project.record(), project.run()):
        result.assert_outcomes(passed=1)
        assert ("`run_in_parallel=False`" in printed(result)) == (not checks)


def test_a_tool_that_comes_from_a_set_keeps_its_place_in_every_process(project, endpoint):
    code = "def answer(prompt): agent(prompt, tools={'refund', *'abcdefgh'})"
    endpoint.script = model
    write_staged(project, code, [REFUND], way="command")
    project.record().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)
