"""What becomes of a log's records with `--into`: drafts, `--expect`, and the account."""

import re

import pytest
from support.endpoint import call
from support.generated import ROOT
from support.logs import ORDER, as_lines, line, request, response
from support.project import shop_tools, tool
from test_docs import blocks, command_lines

from misroute.files.yamlfile import as_json, read_yaml

GUIDE = ROOT / "docs/incidents.md"
OLD = [{"id": "old", "prompt": "Hello", "expect": "no_tool"}]
SEARCH = call("search_orders", start="1", end="2")
STOCK = call("get_inventory", product_id="P1")


def trace(*events, name="7c1e", ids=("a41f", "b07c", "c9d2", "d", "e", "f"), **keys):
    """Langfuse's generations, newest first. A text is the user's, and a list a model's answer."""
    messages, records = [], []
    for event in events:
        if isinstance(event, str):
            messages.append({"role": "user", "content": event})
            continue
        answer = response(*event)["choices"][0]["message"]
        records.append(
            {
                "type": "GENERATION",
                "id": ids[len(records)],
                "traceId": name,
                "startTime": f"2026-01-01T00:00:0{len(records)}Z",
                "input": request(list(messages), **keys),
                "output": answer,
            }
        )
        messages.append(answer)
        for made in answer.get("tool_calls") or []:
            messages.append({"role": "tool", "tool_call_id": made["id"], "content": "Done"})
    return records[::-1]


@pytest.fixture
def run_import(project):
    project.suite(OLD)

    def run(records, *args):
        project.write("log.jsonl", as_lines(records))
        output = project.misroute("import", "logs", "log.jsonl", "--into=shop", *args)
        if output.status == 0:
            counts = re.findall(r"(?m)^ +(\d+)  (?:Left out|Merged|Became)", output.out)
            assert sum(map(int, counts)) == len(records)
        return output

    return run


def added(project):
    return as_json(read_yaml(project.path / "cases/shop.yaml"))[1:]


def test_the_guide_leads_from_a_trace_to_a_red_case_and_a_green_run(project, endpoint):
    def model(seen):
        said = seen.messages[-1]["content"]
        if said == "Hello":
            return "Hi."
        if "no longer" in seen.tools["cancel_order"]["description"]:
            return call("cancel_order", order_id="A1001")
        return ORDER

    def describe(text):
        project.write("evals/tools.json", [shop_tools()[1], tool("cancel_order", text)])

    project.suite(OLD)
    describe("Cancel an order.")
    endpoint.script = model
    project.accept().assert_outcomes(passed=1)
    project.write("trace.json", trace("I no longer want order A1001", [ORDER], ["It is due."]))
    project.write("day.jsonl", as_lines([line("Where is A1?", ORDER)]))
    incident, red, green, accept, day = command_lines("".join(blocks(GUIDE, "sh")))
    output = project.misroute(*incident[1:])
    assert output.out.splitlines()[-1].split() == red
    assert "accept" not in output.out
    assert (project.path / "cases/shop.yaml").read_text().endswith(blocks(GUIDE, "yaml")[0])
    project.run(*red[1:]).assert_outcomes(passed=1, failed=1)
    describe("Cancel an order. Use it when the customer no longer wants one.")
    project.run(*green[1:]).assert_outcomes(passed=2)
    assert project.run(*accept[1:]).ret == 0
    assert project.misroute(*day[1:]).status == 0
    assert project.record().ret == 0  # though the model disagrees with the draft


@pytest.mark.parametrize(
    ("events", "expect", "messages"),
    [
        (["Stock?", [ORDER], ["Sorry."]], "get_inventory", 1),
        (["Stock?", ["I can't say."]], "get_inventory", 1),
        (["Thanks", [ORDER], ["Here."]], "no_tool", 1),
        (["Hi", ["Hi."], "Stock?", [ORDER], ["Sorry."]], "get_inventory", 3),
        (["Stock?", [ORDER], [ORDER], [STOCK], ["Two."]], "get_inventory", 1),
        (["Stock?", [STOCK], ["Two."], "And P2?", ["No idea."]], "get_inventory", 5),
        (["Stock?", [call("invented")], ["Sorry."]], "get_inventory", 1),
        (["Stock?", [STOCK], ["Two."]], "get_inventory", 1),
    ],
)
def test_expect_is_about_one_decision(project, run_import, events, expect, messages):
    output = run_import(trace(*events), "--expect", expect)
    [case] = added(project)
    assert (case["expect"], len(case.get("messages", "1"))) == (expect, messages)
    assert case.keys().isdisjoint(["draft", "system", "tools", "params"])
    assert f"`{expect}` is expected" in output.out
    assert "is there, and expects" in run_import(trace(*events), "--expect", expect).out
    assert added(project) == [case]


@pytest.mark.parametrize("pick", ["2", "b07c"])
def test_an_unclear_trace_lists_its_decisions(project, run_import, pick):
    records = trace("Stock?", [SEARCH], [ORDER], ["Sorry."])
    output = run_import(records, "--expect=get_inventory")
    assert (output.status, added(project)) == (2, [])
    assert all(each in output.err for each in blocks(GUIDE, "text")[0].splitlines())
    assert "--pick 9 names no" in run_import(records, "--expect=get_inventory", "--pick=9").err
    run_import(records, "--expect=get_inventory", "--pick", pick)
    [case] = added(project)
    assert [each["role"] for each in case["messages"]] == ["user", "assistant", "tool"]


def test_each_incident_in_a_file_gives_its_case(project, run_import):
    records = trace("One?", [ORDER], ["No."]) + trace("Two?", [SEARCH], ["No."], name="other")
    assert "Did you mean `get_inventory`" in run_import(records, "--expect=get_inventry").err
    run_import(records, "--expect=get_inventory")
    assert [case["id"] for case in added(project)] == ["one", "two"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("  draft: true\n", ""),
        lambda text: text.replace("Ann", "Jo").replace("ann", "jo"),
        lambda text: re.sub("# From.*", "", text).replace("order_id: A1", "order_id: B2"),
    ],
)
def test_a_second_import_adds_nothing_after_an_edit_and_a_move(project, run_import, edit):
    records = trace("I am Ann, ann@mail.test. Where is A1?", [ORDER], ["Due."])
    run_import(records)
    assert [case["draft"] for case in added(project)] == [True, True]
    old = project.path / "cases/shop.yaml"
    project.write("cases/moved.yaml", edit(old.read_text()).encode())
    old.unlink()
    before = project.files("cases", "evals")
    assert run_import(records, "--reviewed").status == 0
    assert project.files("cases", "evals") == before


def test_logged_calls_become_calls_of_the_suites_tools(project, run_import):
    tools = [tool("mcp__my-shop__get_order", order_id="string"), tool("refund")]
    tools.append(tool("get_inventory", sku="string"))
    records = [
        line("A1?", call("mcp__my-shop__get_order", order_id="A1"), tools=tools),
        line("Money back", call("refund"), tools=tools),
        line("Stock?", call("get_inventory", sku="P1"), tools=tools),
        trace("Refund", [call("refund")], ["Done."], tools=tools)[0],
    ]
    output = run_import(records, "--reviewed")
    expected = [{"tool": "get_order", "args": {"order_id": "A1"}}, "get_inventory"]
    assert [case["expect"] for case in added(project)] == expected
    assert "the suite has no tool `refund`: lines 2, 4" in output.out
    assert "(a draft covers none): refund (1 call)." in output.out


def test_per_tool_takes_varied_cases_that_the_suite_lacks(project, run_import):
    project.write("cases/a.yaml", [{"prompt": "Track parcel Z9", "expect": "get_order"}])
    common = [f"{text} A{n}" for text in ("Where is order", "Track parcel") for n in range(60)]
    near = [f"Where is order A1, {word}" for word in ("please", "thanks", "then", "now")]
    rare = ["Has my sofa shipped", "Nothing came yesterday"]
    records = [line(prompt, ORDER) for prompt in common + near + rare]
    run_import(records, "--per-tool=3", "--reviewed")
    cases = added(project)
    assert [case["prompt"].split()[0] for case in cases] == ["Where", "Has", "Nothing"]
    assert run_import(records, "--per-tool=3").status == 0
    assert added(project) == cases


@pytest.mark.parametrize(
    ("flags", "checks"),
    [
        (["--no-args"], {"expect": "search_orders", "draft": True}),
        (["--expect=get_inventory"], {"expect": "get_inventory", "allow": ["search_orders"]}),
    ],
)
def test_an_application_gets_the_users_own_words(project, run_import, flags, checks):
    app = {"function": "agent.py:answer", "handoffs": ["search_*"]}
    project.write("evals/agent.py", "def answer(prompt): ...")
    project.write("evals/shop.eval.yaml", {"app": app, "cases": ["../cases/*.yaml"]})
    root = {"type": "SPAN", "id": "r", "traceId": "7c1e", "input": "Any left?"}
    root["parentObservationId"] = None
    records = trace("Context: a manual. Question: is P1 in stock?", [SEARCH], [ORDER], ["No."])
    run_import([root, *[each | {"parentObservationId": "r"} for each in records]], *flags)
    assert added(project) == [{"id": "any-left", "prompt": "Any left?", **checks}]


def test_requests_with_a_trace_each_are_still_one_turn(project, run_import):
    said = [{"type": "text", "text": "Stock?"}]
    records = trace("Stock?", [ORDER], ["Sorry."])
    for number, record in enumerate(records):
        record["traceId"] = f"own-{number}"
        record["input"]["messages"][1] = {"role": "user", "content": said}
    project.write("evals/agent.py", "def answer(prompt): ...")
    project.write(
        "evals/shop.eval.yaml", {"app": {"function": "agent.py:answer"}, "cases": "../cases"}
    )
    for flag, expect in (("--no-args", "get_order"), ("--expect=get_inventory", "get_inventory")):
        project.write("cases/shop.yaml", OLD)
        run_import(records, flag)
        [case] = added(project)
        assert (case["prompt"], case["expect"], case.get("allow")) == ("Stock?", expect, None)
