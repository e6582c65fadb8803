"""The application's own gate, filter and system prompt; and variants."""

import pytest
from support.endpoint import call
from support.project import shop_tools, tool

CANCEL = call("cancel_order", order_id="A1")


@pytest.mark.parametrize(
    ("body", "confirm", "outcome"),
    [
        ("return arguments['order_id'] == 'A1'", True, "pass"),
        ("return name != 'cancel_order'", True, "unconfirmed"),
        ("return True", False, "unconfirmed"),
        ("return arguments.clear()", False, "pass"),
        ("raise SystemExit(__file__)", True, "error"),
    ],
)
@pytest.mark.parametrize("kind", ["def", "async def"])
def test_the_gate_must_give_the_cases_answer(project, endpoint, kind, body, confirm, outcome):
    project.write("evals/policy.py", f"{kind} held(name, arguments):\n    {body}\n")
    expect = {"tool": "cancel_order", "args": {"order_id": "A1"}, "confirm": confirm}
    project.suite([{"prompt": "a", "expect": expect}], confirm="policy.py:held")
    endpoint.script = CANCEL
    project.record()
    assert project.outcomes() == {"a": outcome}
    assert str(project.path) not in str(project.report())


def test_annotations_hold_a_call_unless_they_say_it_is_safe(project, endpoint):
    hints = {"read": {"readOnlyHint": True}, "add": {"destructiveHint": False}, "bare": {}}
    catalogue = [tool(name) | {"annotations": each} for name, each in hints.items()]
    cases = [{"prompt": name, "expect": {"tool": name, "confirm": True}} for name in hints]
    project.suite(cases, catalogue=catalogue, confirm="annotations")
    endpoint.script = lambda request: call(request.prompt)
    project.record()
    assert project.outcomes() == {"read": "unconfirmed", "add": "unconfirmed", "bare": "pass"}
    assert "annotations" not in str(endpoint.requests[0].body)


ROUTER = """
    def shortlist(messages, tools):
        return {tool["name"] for tool in tools if tool["name"] in messages[-1]["content"]}
"""


def test_the_filter_runs_before_each_request(project, endpoint):
    project.write("evals/router.py", ROUTER)
    project.suite(
        """
        - id: kept
          prompt: cancel_order get_order
          steps:
            - expect: {tool: cancel_order, returns: search_orders}
            - expect: search_orders
        - {id: lost, prompt: get_inventory, expect: get_order}
        - {id: either, prompt: none, expect: {any_of: [get_order, no_tool]}}
        - {id: guessed, prompt: guess, expect: no_tool}
        """,
        filter="router.py:shortlist",
    )
    answers = {"cancel_order get_order": iter([CANCEL, call("search_orders")]), "guess": CANCEL}
    endpoint.script = answers
    project.record("--misroute-concurrency=1")
    outcomes = {"kept": "pass", "lost": "filtered_out", "either": "pass", "guessed": "unknown_tool"}
    assert project.outcomes() == outcomes
    offered = [list(request.tools) for request in endpoint.requests]
    assert offered == [["get_order", "cancel_order"], ["search_orders"], [], []]
    shortlist = project.results()["lost"]["samples"][0]["steps"][0]["shortlist"]
    assert (shortlist["offered"], shortlist["needed"], shortlist["kept"]) == (1, 1, 0)
    assert len(list((project.path / "cassettes/_catalogues").iterdir())) == 1

    tools = shop_tools()
    tools[0]["description"] = "Never offered."
    project.suite(catalogue=tools, filter="router.py:shortlist")
    project.run()
    assert project.outcomes() == outcomes
    tools[1]["description"] = "Offered once."
    project.suite(catalogue=tools, filter="router.py:shortlist")
    result = project.run()
    assert project.outcomes() == outcomes | {"kept": "stale"}
    assert "description of get_inventory" not in result.stdout.str()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 1 / 0", "raised ZeroDivisionError*router.py:2*"),
        ("return None", "must return a list of tool names*"),
        ("return tools", "must return a list of tool names*"),
        ("yield 'get_ordr'", "returned `get_ordr`*Did you mean `get_order`?"),
    ],
)
def test_a_faulty_filter_is_the_cases_error(project, endpoint, body, message):
    project.write("evals/router.py", f"def shortlist(messages, tools):\n    {body}\n")
    project.suite("[{prompt: a, expect: no_tool}]", filter="router.py:shortlist")
    project.record().stdout.fnmatch_lines([f"  router.py:shortlist {message}"])
    assert not endpoint.requests


@pytest.mark.parametrize(
    ("now", "today"),
    [
        ("2026-08-20T23:30:00Z", "2026-08-20"),
        ("2026-08-21T01:00:00+08:00", "2026-08-21"),
        ("2026-08-20", "2026-08-20"),
    ],
)
def test_sources_see_the_suites_clock_in_any_time_zone(project, endpoint, monkeypatch, now, today):
    project.write("app/util/clock.py", "from datetime import date\nLOADED = date.today()\n")
    project.write(
        "app/prompts.py",
        """
        from datetime import datetime
        from app.util.clock import LOADED

        def build(shop):
            return f"{shop} {LOADED} {datetime.now():%F}"
        """,
    )
    system = {"from": "app.prompts:build", "args": {"shop": "Acme"}}
    project.suite("[{prompt: a, expect: no_tool}]", system=system, now=now)
    project.record()
    assert endpoint.requests[0].messages[0]["content"] == f"Acme {today} {today}"
    monkeypatch.setenv("TZ", "Pacific/Auckland")
    project.pytester.runpytest_subprocess("evals").assert_outcomes(passed=1)


def test_two_suites_each_get_their_own_helper_module(project, endpoint):
    for name in ("one", "two"):
        project.write(f"evals/{name}/words.py", f"WORD = '{name}'")
        project.write(f"evals/{name}/prompt.py", "from words import WORD")
        suite = {
            "system": {"from": "prompt.py:WORD"},
            "models": {"main": project.model()},
            "cases": [{"prompt": name, "expect": "no_tool"}],
        }
        project.write(f"evals/{name}/{name}.eval.yaml", suite)
    project.record().assert_outcomes(passed=2)
    assert all(each.messages[0]["content"] == each.prompt for each in endpoint.requests)


def test_a_system_prompt_can_come_from_a_text_file(project, endpoint):
    project.write("evals/prompt.md", b"\xef\xbb\xbfBe\r\nkind.")
    project.suite("[{prompt: a, expect: no_tool}]", system={"from": "prompt.md"})
    project.record()
    assert endpoint.requests[0].messages[0]["content"] == "Be\nkind."


VARIANTS = {
    "patched": {
        "system": "Be brief.",
        "tools": {
            "get_order": {
                "description": "Get.",
                "parameters": {"properties": {"n": {"type": "integer"}}},
            },
            "search_orders": None,
            "lookup": {"description": "Anything."},
        },
    },
    "renamed": {"tools": {"search_orders": {"name": "query_1"}}},
}


def test_a_variant_patches_the_tools_and_never_fails_the_run(project, endpoint):
    project.suite("[{prompt: a, expect: search_orders, critical: true}]", variants=VARIANTS)
    endpoint.script = lambda request: call(
        "lookup" if "lookup" in request.tools else list(request.tools)[2]
    )
    project.record().assert_outcomes(passed=1)
    project.run("--misroute-variant=patched").assert_outcomes(passed=1, failed=1)  # unrecorded
    project.record("--misroute-variant=patched").assert_outcomes(passed=1, xfailed=1)
    sent = endpoint.requests[1]
    assert list(sent.tools) == ["get_inventory", "get_order", "cancel_order", "lookup"]
    assert list(sent.tools["get_order"]["parameters"]["properties"]) == ["order_id", "n"]
    assert sent.messages[0]["content"] == "Be brief."
    project.record("--misroute-variant=all").assert_outcomes(passed=2, xfailed=1)
    assert [each["variant"] for each in project.report()["results"]] == [None, "patched", "renamed"]


def test_a_case_says_what_is_right_under_a_variant(project, endpoint):
    project.suite(
        """
        - prompt: a
          expect: no_tool
          variants: {patched: {expect: lookup}, pached: {expect: lookup}}
        """,
        variants=VARIANTS,
    )
    endpoint.script = lambda request: call("lookup") if "lookup" in request.tools else "Hi."
    result = project.record("--misroute-variant=patched")
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["warning: *no variant `pached`. Did you mean `patched`?"])


def test_a_gate_that_imports_when_called_gets_its_own_suites_modules(project, endpoint):
    gate = """
        import rules
        rules.FILLED = True

        def held(*_):
            import rules
            return rules.FILLED and rules.HOLD
    """
    for name, hold in (("one", True), ("two", False)):
        project.write(f"evals/{name}/rules.py", f"FILLED = False\nHOLD = {hold}")
        project.write(f"evals/{name}/gate.py", gate)
        suite = {
            "tools": shop_tools(),
            "confirm": "gate.py:held",
            "models": {"main": project.model()},
            "cases": [{"prompt": name, "expect": {"tool": "cancel_order", "confirm": hold}}],
        }
        project.write(f"evals/{name}/{name}.eval.yaml", suite)
    endpoint.script = CANCEL
    project.record().assert_outcomes(passed=2)


def test_the_clock_reaches_a_module_that_another_test_imported_first(project, endpoint):
    project.write("evals/clock.py", "from datetime import date\nTODAY = str(date.today())")
    project.write("evals/prompt.py", "from clock import TODAY")
    test = """
        import clock

        def test_own():
            import clock as again
            assert again is clock and clock.TODAY > "2021"
    """
    project.write("evals/conftest.py", "import clock")
    project.write("evals/test_own.py", test)
    project.suite(
        "[{prompt: a, expect: no_tool}]", system={"from": "prompt.py:TODAY"}, now=20200102
    )
    project.record().assert_outcomes(passed=2)
    assert endpoint.requests[0].messages[0]["content"] == "2020-01-02"
