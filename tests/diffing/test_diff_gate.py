"""What `diff` calls broken, what it makes of retests, and the edits that no model sees."""

import pytest
from support.endpoint import call
from support.project import shop_tools

CASE = {"id": "order-status", "prompt": "order", "expect": "get_order", "forbid": "cancel_order"}


def result(case, passed=True, **fields):
    outcome = "pass" if passed else "wrong_tool"
    return {
        "suite": "shop",
        "case": case,
        "model": "main",
        "variant": None,
        "outcome": outcome,
        "passed": passed,
        "selected": passed,
        "flaky": False,
        "samples": [{"outcome": outcome, "steps": []}],
        "prompt": case,
        "configuration": "A",
        **fields,
    }


def failure(verdict, against="A", **fields):
    head = [3, 3] if verdict == "noise" else [0, 3]
    retest = {"verdict": verdict, "base": [3, 3], "head": head, "against": against}
    return result("c", False, **{"configuration": "B", "retest": retest, **fields})


def diff(project, before, after, form="json"):
    for name, changed in (("baseline", before), ("latest", after)):
        report = {"format": 1, "complete": True, "results": [changed, result("other")]}
        project.write(f"reports/{name}.json", report)
    return project.misroute("diff", "--fail-on", "broken", "--format", form)


def test_a_reworded_case_breaks_outside_the_statistics(project):
    output = diff(project, result("c"), result("c", False, prompt="c."))
    [comparison] = output.json["comparisons"]
    assert output.status == 1
    assert comparison["broken"] == [{"case": "c", "why": "passed in the baseline"}]
    assert (comparison["paired"], comparison["overall"]["broken"]) == (1, [])


def test_a_known_failure_that_got_worse_is_broken(project):
    worse = [{"outcome": "wrong_tool", "steps": [], "forbidden": True}]
    assert diff(project, result("c", False), result("c", False)).status == 0
    assert diff(project, result("c", False), result("c", False, samples=worse)).status == 1


@pytest.mark.parametrize(
    ("head", "status", "honoured"),
    [
        (failure("noise"), 0, True),
        (failure("real"), 1, True),
        (failure("noise", against="Z"), 1, False),
        (failure("noise", critical=True), 1, False),
    ],
)
def test_a_retest_decides_the_gate_but_not_the_statistics(project, head, status, honoured):
    output = diff(project, result("c"), head)
    [comparison] = output.json["comparisons"]
    assert (output.status, len(comparison["broken"])) == (status, status)
    assert comparison["retests"] == [{"case": "c", **head["retest"], "honoured": honoured}]
    assert comparison["overall"]["broken"] == ["c"]


def test_an_accepted_excuse_protects_against_the_next_edit(project):
    assert diff(project, failure("noise"), result("c", False, configuration="B")).status == 0
    assert diff(project, failure("noise"), result("c", False, configuration="C")).status == 1


@pytest.mark.parametrize("form", ["terminal", "markdown", "html"])
@pytest.mark.parametrize("against", ["A", "Z"])
def test_every_view_says_the_retest_in_words(project, form, against):
    text = " ".join(diff(project, result("c"), failure("noise", against), form).out.split())
    assert "it passed 3 of 3 times, and 3 of 3 " in text
    assert ("--misroute-against" in text) == (against == "Z")


def accepted(project, endpoint, **keys):
    endpoint.script = lambda request: call(list(request.tools)[1], order_id="A1")
    project.suite([CASE], **keys)
    project.accept()


def edits(project):
    return project.misroute("diff", "--format", "json").json["comparisons"][0]["edits"]


def test_a_tool_whose_name_alone_changed_is_one_edit(project, endpoint):
    accepted(project, endpoint)
    tools = shop_tools()
    tools[1]["name"] = "find_order"
    project.suite([CASE | {"expect": "find_order"}], catalogue=tools)
    project.record().assert_outcomes(passed=1)
    assert edits(project) == [{"tool": "find_order", "kind": "renamed", "old": "get_order"}]
    assert "renaming of get_order to find_order" in project.misroute("diff").out


def test_a_flipped_annotation_is_an_edit_that_makes_nothing_stale(project, endpoint):
    tools = shop_tools()
    tools[0]["annotations"] = {"destructiveHint": True}
    accepted(project, endpoint, catalogue=tools)
    tools[0]["annotations"] = {"destructiveHint": False}
    project.suite(catalogue=tools)
    project.run().assert_outcomes(passed=1)
    assert edits(project) == [{"tool": tools[0]["name"], "kind": "annotations"}]
    assert "destructiveHint" in project.misroute("diff").out
    assert list(project.report()["configurations"]) == list(
        project.report("baseline")["configurations"]
    )
    assert project.misroute("diff", "--fail-on", "change").status == 1


def test_another_address_is_an_edit_without_its_secrets(project, endpoint):
    accepted(project, endpoint)
    address = endpoint.url.replace("://", "://user:hunter2@") + "/new?key=hunter2"
    project.suite(model={"base_url": address})
    project.record()
    assert edits(project) == [{"tool": None, "kind": "base_url"}]
    shown = project.misroute("diff").out
    assert f"{endpoint.url}/new" in shown
    assert "hunter2" not in shown + str(project.files("reports"))
