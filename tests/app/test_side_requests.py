"""What an application does before and beside its request with tools is part of every case."""

import json

import pytest
from support.apps import printed, shows_change
from support.endpoint import Raw
from support.staged import HELLO, REFUND, model, ran, system_of, write_staged

GUARDED = """
def answer(prompt):
    if side("Guard against insults", prompt) == "fine":
        agent(prompt)
"""
# The guardrail runs beside the agent, and the file `late` says which of the two is sent later.
BESIDE = """
def answer(prompt):
    def ask():
        time.sleep(0.1 * (late == "agent"))
        try:
            agent(prompt)
        except Exception:
            pass

    late = open("late").read()
    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    time.sleep(0.1 * (late == "guardrail"))
    if side("Guard against refund", prompt) == "block":
        time.sleep(0.05)
        raise Blocked
    thread.join()
"""
ROUTED = """
def answer(prompt):
    queue = json.loads(side("Route it.", prompt))["queue"]
    open("ran.log", "a").write("routed ")
    agent(prompt, f"You are {queue}.", ["refund"] if queue == "billing" else ["search"])
"""
OTHER = {"id": "other", "prompt": "Good morning", "expect": "no_tool"}


@pytest.fixture(autouse=True)
def _model(endpoint):
    endpoint.script = model


def test_an_edit_to_retrieved_text_turns_the_run_red(project, endpoint):
    code = """
    def answer(prompt):
        policy = "Refunds are fine." if embed(prompt)[0] > 12 else "(none)"
        agent(prompt, f"Relevant policy: {policy}")
    """
    write_staged(project, code)
    project.accept().assert_outcomes(passed=2)
    assert len(endpoint.requests) == 4
    project.run().assert_outcomes(passed=2)
    write_staged(project, code.replace("are fine", "are never fine"))
    assert shows_change(printed(project.run()), "", "never ")
    assert project.outcomes() == {"refund": "stale", "hello": "pass"}
    project.record().assert_outcomes(passed=1, failed=1)
    assert len(endpoint.requests) == 5  # the embedding kept its answer
    assert ran(project) == []


def test_a_tool_that_a_prompt_is_no_longer_offered_turns_the_run_red(project):
    code = "def answer(prompt): agent(prompt, tools=['search'] + ['refund'] * ('Ref' in prompt))"
    write_staged(project, code)
    project.accept().assert_outcomes(passed=2)
    write_staged(project, code.replace("'Ref'", "'Hello'"))
    project.record().assert_outcomes(passed=1, failed=1)
    assert project.outcomes()["refund"] == "missed_call"


def test_only_a_name_that_no_case_is_offered_is_an_error(project):
    code = "def answer(prompt): agent(prompt, tools=['refund' if 'Ref' in prompt else 'search'])"
    typo = OTHER | {"forbid": "refnud"}
    write_staged(project, code, [HELLO | {"forbid": "refund"}, typo, REFUND])
    assert "Did you mean `refund`" in printed(project.record())
    assert project.outcomes() == {"hello": "pass", "other": "error", "refund": "pass"}
    project.run("-k", "hello").assert_outcomes(passed=1, deselected=2)


@pytest.mark.parametrize("way", ["function", "command"])
def test_an_edit_to_a_guardrail_is_stale_then_red_and_shown(project, endpoint, way):
    write_staged(project, GUARDED, way=way)
    project.accept().assert_outcomes(passed=2)
    write_staged(project, GUARDED.replace("insults", "refund"), way=way)
    assert shows_change(printed(project.run()), "insults", "refund")
    assert project.outcomes() == {"refund": "stale", "hello": "stale"}
    endpoint.requests.clear()
    project.record().assert_outcomes(passed=1, failed=1)
    assert [system_of(request) for request in endpoint.requests] == ["Guard against refund"] * 2
    project.run().assert_outcomes(passed=1, failed=1)
    assert project.outcomes() == {"refund": "missed_call", "hello": "pass"}
    assert "side request" in project.misroute("diff").out
    assert b"insults" not in b"".join(project.files("cassettes").values())


def test_a_guardrail_beside_the_agent_gives_one_report_in_any_order(project, endpoint):
    write_staged(project, BESIDE, [REFUND | {"expect": "no_tool"}, HELLO], refuses=["Blocked"])
    project.write("late", "guardrail")
    project.record().assert_outcomes(passed=2)
    recorded, files = project.report()["results"], project.files("cassettes")
    endpoint.requests.clear()
    for late in ("agent", "guardrail", "neither"):
        project.write("late", late)
        project.run().assert_outcomes(passed=2)
        assert project.report()["results"] == recorded
    project.record().assert_outcomes(passed=2)
    assert (endpoint.requests, project.files("cassettes"), ran(project)) == ([], files, [])


def test_a_guardrail_beside_the_agent_that_only_now_blocks_is_seen_in_a_replay(project):
    write_staged(project, BESIDE.replace("raise Blocked", "pass"), refuses=["Blocked"])
    project.write("late", "guardrail")
    project.accept().assert_outcomes(passed=2)
    write_staged(project, BESIDE, refuses=["Blocked"])
    project.run().assert_outcomes(passed=1, failed=1)


def test_a_block_counts_if_it_comes_only_once_the_agent_s_request_is_over(project):
    code = BESIDE.replace("time.sleep(0.05)", "thread.join()")
    write_staged(project, code, [REFUND | {"expect": "no_tool"}, HELLO], refuses=["Blocked"])
    project.write("late", "guardrail")
    project.record().assert_outcomes(passed=2)
    project.write("late", "agent")
    project.run().assert_outcomes(passed=2)
    assert ran(project) == []


def test_a_side_request_that_is_no_longer_sent_leaves_the_cassette(project):
    write_staged(project, "def answer(prompt): side('Guard', prompt); sys.exit()", [HELLO])
    project.record()
    write_staged(project, "def answer(prompt): side('Rewrite', prompt)", [HELLO])
    project.record().assert_outcomes(passed=1)
    assert b"Guard" not in b"".join(project.files("cassettes").values())


def test_output_judges_a_router_and_alone_it_ends_the_case_there(project, endpoint):
    alone = {"id": "alone", "prompt": "A refund, please", "output": {"queue": "billing"}}
    lacking = HELLO | {"output": {"mood": "calm"}}
    write_staged(project, ROUTED, [REFUND | {"output": {"queue": "billing"}}, alone, lacking])
    project.record()
    assert project.outcomes() == {"refund": "pass", "alone": "pass", "hello": "missed_call"}
    assert ran(project) == ["routed"] * 2
    assert endpoint.prompts.count("A refund, please") == 1
    project.write(
        "agent.py", (project.path / "agent.py").read_text().replace(' it.", p', ' never", p')
    )
    project.record("-k", "not hello")
    assert project.outcomes() == {"refund": "wrong_tool", "alone": "wrong_tool"}


def test_a_router_that_leads_no_case_to_a_tool_is_named_as_the_cause(project):
    checked = REFUND | {"output": {"queue": "billing"}}
    unchecked = REFUND | {"id": "unchecked", "prompt": "A refund, please"}
    write_staged(project, ROUTED.replace(' it.", p', ' never", p'), [checked, unchecked])
    assert "The application offered it in no case" in printed(project.record())
    assert project.outcomes() == {"refund": "wrong_tool", "unchecked": "error"}


def test_the_agent_gets_the_question_as_the_model_rewrote_it(project, endpoint):
    write_staged(project, "def answer(prompt): agent(side('Rewrite it.', prompt))")
    project.record().assert_outcomes(passed=2)
    assert "The customer says: Refund my order" in endpoint.prompts
    project.run().assert_outcomes(passed=2)


def test_a_label_applies_to_side_chats_but_not_to_embeddings(project, endpoint):
    label = project.model(params={"temperature": 0, "tool_choice": "auto"})
    code = "def answer(prompt): embed(prompt); side('Guard', prompt); agent(prompt)"
    write_staged(project, code, [REFUND], suite={"models": {"main": label}})
    assert "replaced its model own-model with scripted" in printed(project.accept())
    embedding, guard, judged = (request.body for request in endpoint.requests)
    assert embedding == {"model": "embedder", "input": "Refund my order"}
    assert (guard["model"], guard["temperature"], "tool_choice" in guard) == ("scripted", 0, False)
    assert judged["tool_choice"] == "auto"
    project.write("agent.py", (project.path / "agent.py").read_text().replace("own-model", "next"))
    project.run().assert_outcomes(passed=1)
    assert "next" in project.misroute("diff").out


def test_a_variant_shares_the_case_s_side_answers(project, endpoint):
    variants = {"v": {"tools": {"refund": {"description": "Use it never."}}}}
    write_staged(project, GUARDED, [REFUND], suite={"variants": variants})
    project.record("--misroute-variant=v").assert_outcomes(passed=1, xfailed=1)
    assert sorted(map(system_of, endpoint.requests)) == [
        "Guard against insults",
        *["You help."] * 2,
    ]
    project.run("--misroute-variant=v").assert_outcomes(passed=1, xfailed=1)


@pytest.mark.parametrize("way", ["function", "command"])
def test_requests_at_the_start_are_recorded_once_for_the_suite(project, endpoint, way):
    code = "embed('Our policy')\ndef answer(prompt): agent(prompt)"
    write_staged(project, code, way=way)
    project.record().assert_outcomes(passed=2)
    assert len(endpoint.requests) == 3
    assert "Pruned 0" in printed(project.run("--misroute-prune"))
    project.run().assert_outcomes(passed=2)
    write_staged(project, code.replace("Our", "Their"), way=way)
    assert shows_change(printed(project.run()), "Our", "Their")
    assert set(project.outcomes().values()) == {"stale"}


def test_a_failed_side_request_is_the_outcome_however_politely_it_ends(project, endpoint):
    code = """
    def answer(prompt):
        try:
            side("Guard", prompt)
        except Exception:
            return "Sorry."
    """
    write_staged(project, code, [HELLO])
    project.run()
    assert project.outcomes() == {"hello": "unrecorded"}
    endpoint.script = Raw({"error": {"message": "on fire"}}, status=500)
    assert "on fire" in printed(project.record())
    assert project.outcomes() == {"hello": "error"}


def test_a_crash_is_an_error_unless_it_is_a_listed_block(project, endpoint):
    code = "def answer(prompt): side('Guard', prompt); raise Blocked('too rude')"
    write_staged(project, code, [HELLO, OTHER])
    output = printed(project.record())
    assert "too rude" in output
    assert "1 more case failed for the same reason" in output
    write_staged(project, code, [HELLO, OTHER], refuses=["Blocked"])
    project.run().assert_outcomes(passed=2)  # what was paid for was kept


def test_a_run_in_which_nothing_stood_in_says_so_in_plain_words(project):
    write_staged(project, GUARDED, [HELLO])
    output = printed(project.record())
    assert "1 of 1 case ran through the application, with its own model and requests." in output


def test_the_run_says_what_it_covered(project, endpoint):
    steps = [{"expect": "refund"}, {"expect": "refund"}]
    write_staged(project, GUARDED, [{"prompt": "Refund it", "steps": steps}], reply="fine")
    output = printed(project.record())
    assert "1 of 1 case ran through the application" in output
    assert "; misroute wrote 1 later request for it (built turns); 1 side request got" in output
    [result] = project.results().values()
    assert [turn.get("built") for turn in result["samples"][0]["steps"]] == [None, True]


def test_a_dry_run_counts_side_requests_and_sends_nothing(project, endpoint):
    write_staged(project, GUARDED)
    assert "would send 4 requests" in printed(project.run("--misroute-dry-run"))
    assert (endpoint.requests, project.files("cassettes")) == ([], {})
    project.record()
    write_staged(project, GUARDED.replace("agent(prompt)", "agent(prompt, 'Be brief.')"))
    assert "would send 2 requests" in printed(project.run("--misroute-dry-run"))


def test_a_dry_run_says_when_a_request_at_the_start_hides_the_cases(project):
    write_staged(project, "embed('Our policy')\ndef answer(prompt): agent(prompt)")
    assert "asks a model as it starts" in printed(project.run("--misroute-dry-run"))
    project.record("-k", "hello")
    after = printed(project.run("--misroute-dry-run"))
    assert "asks a model as it starts" not in after
    assert "would send 1 request." in after


def test_live_and_rerecord_ask_the_side_requests_too(project, endpoint):
    write_staged(project, GUARDED)
    project.run("--misroute=live").assert_outcomes(passed=2)
    assert project.files("cassettes") == {}
    project.record()
    project.run("--misroute=rerecord").assert_outcomes(passed=2)
    assert len(endpoint.requests) == 12


def test_it_runs_under_xdist(project):
    write_staged(project, GUARDED)
    project.record()
    project.pytester.runpytest_subprocess("evals", "-n", "1").assert_outcomes(passed=2)


def test_tools_in_a_changing_order_are_named_and_can_be_sorted(project):
    code = "def answer(prompt): agent(prompt, tools=json.load(open('order.json')))"
    for keys, is_stale in [({}, True), ({"sort_tools": True}, False)]:
        write_staged(project, code, [REFUND], **keys)
        project.write("order.json", json.dumps(["search", "refund"]))
        project.record()
        project.write("order.json", json.dumps(["refund", "search"]))
        result = project.run()
        assert (result.ret != 0, "`sort_tools: true`" in printed(result)) == (is_stale, is_stale)
