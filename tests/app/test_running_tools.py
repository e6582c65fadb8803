"""Which answers reach an application, and how a case goes on through it or without it."""

import pytest
from support import bodies
from support.apps import printed
from support.endpoint import Raw, call
from support.screens import retested
from support.staged import HELLO, REFUND, model, ran, system_of, write_staged

PLAIN = "def answer(prompt): agent(prompt, run=lambda name: 'Policy of 2020.')"
SUPERVISOR = """
def answer(prompt):
    def ask_billing(name):
        return agent(prompt, "You do billing.", [tool("refund", "Pays back.")])[-1]["content"]
    agent(prompt, "You supervise.", ["ask_billing"], run=ask_billing)
"""
DETOUR = REFUND | {"allow": "search"}
TALK = """
histories = {}
def answer(prompt, session):
    history = histories.setdefault(session, [])
    first = history[0] if history else prompt
    more = history[1:] + [{"role": "user", "content": f"Then: {prompt}"}] * bool(history)
    history[:] = [first, *agent(first, f"Session {session}.", more=more)]
"""


def search_first(request):
    if "search" in request.tools and len(request.messages) == 2:
        return call("search", query="the refund policy")
    return model(request)


def supervise(request):
    return call("ask_billing") if "ask_billing" in request.tools else model(request)


def test_the_deciding_answer_is_held_back_even_if_its_tool_may_run(project, endpoint):
    endpoint.script = model
    write_staged(project, PLAIN, run=["*"])
    project.record().assert_outcomes(passed=2)
    project.run().assert_outcomes(passed=2)
    assert ran(project) == []


def test_a_listed_tool_runs_and_a_change_of_its_result_is_named(project, endpoint):
    endpoint.script = search_first
    write_staged(project, PLAIN, [DETOUR], run=["search"])
    project.record().assert_outcomes(passed=1)
    assert endpoint.requests[1].messages[-1]["content"] == "Policy of 2020."
    assert "with its own model and requests." in printed(project.run())
    assert ran(project) == ["search", "search"]
    write_staged(project, PLAIN.replace("2020", "2021"), [DETOUR], run=["search"])
    assert "Only the result of search differs" in printed(project.run())


@pytest.mark.parametrize(("run", "expected"), [(["search"], []), (["*"], ["search", "refund"])])
def test_several_calls_reach_it_only_if_all_may_run(project, endpoint, run, expected):
    endpoint.script = iter([["One moment.", call("search"), call("refund")], "Done."])
    steps = [{"expect": ["search", "refund"], "returns": "Made up."}, {"expect": "no_tool"}]
    write_staged(project, PLAIN, [{"prompt": "Refund it", "steps": steps}], run=run)
    project.record().assert_outcomes(passed=1)
    assert ran(project) == expected
    results = [message["content"] for message in endpoint.requests[1].messages[-2:]]
    assert results == ["Policy of 2020." if expected else "Made up."] * 2


def test_built_turns_go_on_from_the_application_s_last_request(project, endpoint):
    endpoint.script = iter([call("search"), call("refund"), "Done."])
    steps = [{"expect": "search"}, {"expect": "refund", "returns": "Paid."}, {"expect": "no_tool"}]
    write_staged(project, PLAIN, [{"prompt": "Refund it", "steps": steps}], run=["search"])
    assert "wrote 1 later request for it (built turns)" in printed(project.record())
    second, third = (request.messages for request in endpoint.requests[1:])
    assert third[:-2] == second
    assert third[-1]["content"] == "Paid."


def test_a_leaked_call_is_held_back(project, endpoint):
    endpoint.script = '<tool_call>{"name": "search", "arguments": {}}</tool_call>'
    write_staged(project, PLAIN, [DETOUR], run=["*"])
    project.record()
    assert (project.outcomes(), ran(project)) == ({"refund": "malformed_call"}, [])


def test_an_application_that_retries_gets_no_answer_and_costs_one_request(project, endpoint):
    code = """
    def answer(prompt):
        for attempt in range(3):
            try:
                return agent(prompt, f"Attempt {attempt}.")
            except RuntimeError:
                pass
    """
    endpoint.script = model
    write_staged(project, code, [REFUND])
    project.record().assert_outcomes(passed=1)
    assert (len(endpoint.requests), ran(project)) == (1, [])


def test_an_application_that_grows_tired_of_waiting_is_answered_when_it_asks_again(
    project, endpoint
):
    code = """
    def answer(prompt):
        for seconds in (0.1, 20):
            connection = connect()
            connection.timeout = seconds
            try:
                return chat("You help.", prompt, ["refund"], connection=connection)
            except TimeoutError:
                connection.close()
    """
    endpoint.script = lambda request: Raw(
        bodies.render(request.path, [call("refund")], request.body), delay=0.4
    )
    write_staged(project, code, [REFUND])
    project.run("--misroute=rerecord").assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)
    assert len(endpoint.requests) == 1


def test_a_provider_s_mcp_server_needs_run_too(project, endpoint):
    code = """
    def answer(prompt):
        messages = [{"role": "user", "content": prompt}]
        servers = [{"type": "url", "name": "crm", "url": "https://crm.test/mcp"}]
        post({"model": "m", "messages": messages, "tools": [tool("a")], "mcp_servers": servers})
    """
    write_staged(project, code, [HELLO])
    assert '"crm"' in printed(project.record())
    assert (project.outcomes(), endpoint.requests) == ({"hello": "error"}, [])
    write_staged(project, code, [HELLO], run=["crm"])
    project.record().assert_outcomes(passed=1)


def test_a_guardrail_that_is_a_forced_call_is_a_tool_like_any_other(project, endpoint):
    code = """
    def answer(prompt):
        if "fine" in str(chat("Check it.", prompt, ["verdict"])):
            agent(prompt)
    """
    endpoint.script = lambda request: (
        call("verdict", query="fine") if "verdict" in request.tools else model(request)
    )
    write_staged(project, code, run=["verdict"], suite={"allow": ["verdict"]})
    project.record().assert_outcomes(passed=2)
    assert len(endpoint.requests) == 4


def test_a_forced_call_beside_the_agent_has_its_turn_first_in_any_order(project, endpoint):
    code = """
    def answer(prompt):
        def ask():
            time.sleep(0.1 * (late == "agent"))
            chat("You help.", prompt, ["refund"])

        late = open("late").read()
        thread = threading.Thread(target=ask, daemon=True)
        thread.start()
        time.sleep(0.1 * (late == "guardrail"))
        if "Hello" in str(chat("Check it.", prompt, ["verdict"])):
            return
        thread.join()
    """
    endpoint.script = lambda request: (
        call("verdict", query=request.prompt) if "verdict" in request.tools else call("refund")
    )
    write_staged(project, code, run=["verdict"], suite={"allow": ["verdict"]})
    project.write("late", "guardrail")
    project.record().assert_outcomes(passed=2)
    recorded = project.report()
    for late in ("agent", "guardrail"):
        project.write("late", late)
        project.run().assert_outcomes(passed=2)
        assert project.report() == recorded


def test_a_capture_keeps_a_late_block_and_not_the_end_that_a_refusal_caused(project, endpoint):
    code = """
    def answer(prompt):
        thread = threading.Thread(target=agent, args=[prompt])
        thread.start()
        time.sleep(0.1)
        verdict = side("Guard against rude", prompt)
        thread.join()
        if verdict == "block":
            raise Blocked
    """
    endpoint.script = model
    cases = [REFUND, HELLO | {"prompt": "A rude refund"}]
    write_staged(project, code, cases, refuses=["Blocked"])
    project.record().assert_outcomes(passed=2)
    write_staged(project, code, cases, refuses=["Blocked"], saved="app.json", watch=["agent.py"])
    project.misroute("capture", "evals/shop.eval.yaml", "--output", "evals/app.json")
    result = project.run()
    result.assert_outcomes(passed=2)
    assert "0 of 2 cases ran through" in printed(result)


def test_the_result_of_another_query_is_no_edit(project, endpoint):
    code = "def answer(prompt): agent(prompt, run=lambda name: open('result').read())"
    for query, result, is_edit in [("a", "A.", False), ("b", "B.", False), ("b", "C.", True)]:
        project.write("result", result)
        endpoint.script = iter([call("search", query=query), call("refund")])
        write_staged(project, code, [DETOUR], run=["search"])
        project.run("--misroute=rerecord", *["--misroute-accept"] * (query == "a"))
        assert ("agent search" in project.misroute("diff").out) is is_edit
        project.run("--misroute-accept")


def test_a_renamed_label_keeps_its_baseline_and_its_answers(project, endpoint):
    endpoint.script = model
    code = "def answer(prompt): side('Guard rude', prompt); agent(prompt)"
    write_staged(project, code, [REFUND, HELLO | {"expect": "search"}])
    project.accept()
    endpoint.requests.clear()
    models = {"other": {"base_url": endpoint.url, "retries": 0}}
    write_staged(project, code, [REFUND, HELLO | {"expect": "search"}], suite={"models": models})
    project.run("--misroute-prune")
    project.record().assert_outcomes(passed=1, xfailed=1)
    assert endpoint.requests == []


def test_a_later_message_goes_through_an_application_that_takes_an_id(project, endpoint):
    endpoint.script = model
    steps = [{"expect": "no_tool"}, {"user": "A refund", "expect": "refund"}]
    write_staged(
        project, TALK, [{"prompt": "Hello there", "steps": steps}], args=["{prompt}", "{id}"]
    )
    assert "with its own model and requests." in printed(project.record())
    assert endpoint.prompts == ["Hello there", "Then: A refund"]
    project.run().assert_outcomes(passed=1)
    assert ran(project) == ["mail", "mail"]


def test_without_an_id_a_later_message_is_built(project, endpoint):
    endpoint.script = model
    steps = [{"expect": "no_tool"}, {"user": "A refund", "expect": "refund"}]
    write_staged(project, PLAIN, [{"prompt": "Hello there", "steps": steps}])
    project.record().assert_outcomes(passed=1)
    assert (endpoint.prompts, ran(project)) == (["Hello there", "A refund"], [])


def test_a_variant_s_new_name_for_a_tool_never_reaches_the_application(project, endpoint):
    endpoint.script = lambda request: (
        call("look_up")
        if "look_up" in request.tools and len(request.messages) == 2
        else search_first(request)
    )
    variants = {"v": {"tools": {"search": {"name": "look_up"}}, "system": "Be brief."}}
    write_staged(project, PLAIN, [DETOUR], run=["search"], suite={"variants": variants})
    project.record("--misroute-variant=v").assert_outcomes(passed=2)
    assert ran(project) == ["search", "search"]
    last = endpoint.requests[-1]
    assert (system_of(last), list(last.tools)) == ("Be brief.", ["refund", "look_up"])
    assert last.messages[2]["tool_calls"][0]["function"]["name"] == "look_up"


def test_a_spoilt_description_in_a_supervisor_s_second_agent_is_found(project, endpoint):
    endpoint.script = supervise
    cases, keys = [REFUND | {"allow": "ask_billing"}], {"run": ["ask_billing"]}
    write_staged(project, SUPERVISOR, cases, suite={"retest": True}, **keys)
    project.accept().assert_outcomes(passed=1)
    assert "refund" in project.misroute("mutate").out
    spoilt = SUPERVISOR.replace("Pays back", "Use it never")
    write_staged(project, spoilt, cases, suite={"retest": True}, **keys)
    assert retested(project.record(), "refund") == "real"
    assert retested(project.run(), "refund") == "real"
    assert "description of refund (agent ask_billing)" in project.misroute("blame").out
