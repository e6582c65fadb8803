"""What the HTML page holds of each case. No browser is needed."""

import re
from html import unescape

from support.apps import TRIAGE, write_app
from support.endpoint import call
from support.pages import cases_in
from support.reports import report, result, write_sides

ORDER = call("get_order", order_id="A1")
CANCEL = call("cancel_order", order_id="A1")
LONG_REPLY = "Let me explain. " * 200 + "The end."


def page(project, command="report"):
    output = project.misroute(command, "--format", "html")
    assert output.status == 0, output.err
    return output.out


def test_a_conversation_is_whole_and_the_baseline_stays_small(project, endpoint):
    project.suite("""
        - id: c
          messages:
            - {role: user, content: Hello}
            - {role: assistant, content: How can I help?}
            - {role: user, content: Check A1}
          steps:
            - expect: {tool: get_order, returns: shipped}
              allow: [{tool: search_orders, returns: one order}]
            - expect: no_tool
            - {user: Cancel it, expect: cancel_order}
            - {user: Thanks, expect: no_tool}
    """)
    endpoint.script = iter([call("search_orders"), ORDER, LONG_REPLY, "No."])
    project.accept()
    before, after = cases_in(page(project, "diff"))["c"]["talks"]
    assert after == [
        "now missed_call",
        "user: Hello",
        "model, earlier: How can I help?",
        "user: Check A1",
        "expected: get_order",
        "allowed call: search_orders()",
        "result: one order",
        'call: get_order(order_id="A1")',
        "result: shipped",
        "expected: no_tool",
        f"reply: {LONG_REPLY}",
        "user: Cancel it",
        "expected: cancel_order",
        "reply: No.",
        "user: Thanks",
        "expected: no_tool",
        "note: not reached",
    ]
    assert "user: Cancel it" in before
    assert "note: no call (a baseline keeps no replies)" in before
    assert not re.search("history|returned", str(project.report("baseline")))
    assert project.misroute("diff", "--fail-on", "change").status == 0


def test_the_turns_of_an_eventually_stay_in_their_step(project, endpoint):
    steps = [
        {"expect": {"eventually": ["get_order", "cancel_order"]}, "returns": "x" * 5000},
        {"user": "Thanks", "expect": "no_tool"},
    ]
    project.suite([{"id": "c", "prompt": "Cancel A1", "steps": steps}])
    endpoint.script = iter([ORDER, CANCEL, "Welcome."])
    project.record().assert_outcomes(passed=1)
    [talk] = cases_in(page(project))["c"]["talks"]
    labels = [line.partition(":")[0] for line in talk[1:]]
    assert " ".join(labels) == "user expected call result call result user expected reply"
    assert talk[4] == f"result: {'x' * 999}…"


def test_a_handoff_names_the_agent(project, endpoint):
    steps = [{"expect": "transfer_to_billing"}, {"expect": "no_tool"}]
    cases = [{"id": "c", "prompt": "p", "steps": steps}]
    write_app(project, TRIAGE, cases, handoffs=["transfer_to_*"])
    endpoint.script = iter([call("transfer_to_billing"), "Hello."])
    project.record().assert_outcomes(passed=1)
    [talk] = cases_in(page(project))["c"]["talks"]
    assert talk[-2:] == ["agent: transfer_to_billing", "reply: Hello."]


def test_each_outcome_of_the_samples_is_shown_with_what_the_provider_ran(project):
    searched = {"calls": [], "text": "Hm.", "hosted": ["tool_search"], "found": ["get_rate"]}
    missed = {"outcome": "missed_call", "steps": [searched], "reason": "it replied"}
    passed = {"outcome": "pass", "steps": [{"calls": [{"name": "get_rate", "arguments": {}}]}]}
    flaky = result("c", "missed_call", prompt="p", samples=[passed, missed, missed])
    project.write("reports/latest.json", report([flaky]))
    assert cases_in(page(project))["c"]["talks"] == [
        [
            "missed_call 2 of 3 samples",
            "user: p",
            "provider ran: tool_search",
            "search found: get_rate",
            "reply: Hm.",
            "because: it replied",
        ],
        ["pass 1 of 3 samples", "user: p", "call: get_rate()"],
    ]


def test_control_characters_are_spelt_out_and_all_else_is_kept(project):
    kept = '两件 🙂 "C:\\temp\\u0007"\n'
    prompt = kept + "\t\x1b\x7f\u202e\ud800"
    project.write("reports/latest.json", report([result("c", prompt=prompt)]))
    [talk] = cases_in(page(project))["c"]["talks"]
    assert talk[1] == f"user: {kept}" + r"\t\x1b\x7f\u202e\ud800"


def test_a_diff_says_what_became_of_each_case(project):
    retest = {"verdict": "noise", "base": [3, 3], "head": [3, 3], "against": "A"}
    sides = {
        "broken": (result("broken"), result("broken", "wrong_tool")),
        "excused": (
            result("excused", configuration="A"),
            result("excused", "wrong_tool", configuration="B", retest=retest),
        ),
        "fixed": (result("fixed", "wrong_tool"), result("fixed")),
        "partly fixed": (result("partly", "wrong_tool"), result("partly", "wrong_arguments")),
    }
    base, head = zip(*sides.values(), strict=True)
    write_sides(project, [*base, result("gone", prompt="old")], [*head, result("new", prompt="p")])
    cases = cases_in(page(project, "diff"))
    assert {case: found["status"] for case, found in cases.items()} == {
        "broken": "broken",
        "gone": "deleted",
        "excused": "failed by chance",
        "fixed": "fixed",
        "partly": "partly fixed",
        "new": "new",
    }
    assert cases["gone"]["facts"] == {"note": "It was deleted."}
    assert cases["excused"]["facts"] == {
        "note": "Asked again, it passed 3 of 3 times, and 3 of 3 before this change."
    }


def test_every_sentence_has_its_cell_among_many_tools(project):
    def confused(case, expected, got):
        sample = {"outcome": "wrong_tool", "steps": [{"calls": [], "routes": [[expected, got]]}]}
        return result(case, "wrong_tool", samples=[sample])

    results = []
    for pair in range(10):  # the commonest confusions, between tools that have no others
        results += [confused(f"{pair}-{n}", f"a{pair}", f"b{pair}") for n in range(2)]
    for one in range(5):  # tools with more mistakes in all
        results += [confused(f"x{one}{other}", f"x{one}", f"y{other}") for other in range(5)]
    project.write("reports/latest.json", report(results))
    html = page(project)
    sentences = re.findall(r"(\d+) cases?: called <code>(\w+)</code> instead of <code>(\w+)<", html)
    assert len(sentences) == 10
    for cases, got, expected in sentences:
        assert f'aria-label="{cases}: expected {expected}, got {got}"' in html


def test_a_tool_is_not_taken_for_the_case_of_that_name(project):
    for name, outcome in (("baseline", "pass"), ("latest", "wrong_tool")):
        tools = {"A": {"tools": [{"name": "lookup", "description": name}], "model": {}}}
        tools["A"]["system"] = None
        results = [result("a", outcome, configuration="A"), result("lookup", configuration="A")]
        project.write(f"reports/{name}.json", report(results, configurations=tools))
    html = page(project, "diff")
    assert "<code>lookup</code>" in html
    assert set(re.findall('href="#case=([a-z]+)', html)) == {"a"}


def test_terms_are_explained_in_the_section_that_uses_them(project):
    project.write("reports/latest.json", report([result("a"), result("flaky", "wrong_tool")]))
    terms = {}
    for name, section in re.findall(r'<section id="(.*?)">(.*?)</section>', page(project), re.S):
        terms[name] = dict(re.findall("<dt>(.*?)</dt> <dd>(.*?)</dd>", unescape(section)))
    assert "price: {input" in terms["summary"]["unknown"]
    assert list(terms["outcomes"]) == ["wrong_tool", "95%"]


def test_a_diff_needs_no_legend(project):
    write_sides(project, [result("a")], [result("a", "empty")])
    html = page(project, "diff")
    assert "neither a call nor a reply" in html.split('<section id="broken-cases">')[1][:900]
    assert re.findall("<dt>(.*?)</dt>", html) == ["unknown"]  # which says how to set a price
