"""A diff's first screen: is it worse, which cases, and which edit did it."""

import json
import re

import pytest
from support.branches import branch, cases, catalogue, model, says
from support.project import tool
from support.reports import report, result, write_sides

NAMES = ["get_order", "lookup", *(f"t{n}" for n in range(60))]


def configuration(edited=(), names=NAMES, **parts):
    tools = [tool(name, f"Does {name} anew." if name in edited else None) for name in names]
    return {"tools": tools, "system": "Help.", "model": {"model": "m"}, **parts}


def write_edit(project, head, broken=1, outcome="wrong_tool"):
    """Cases that expected get_order, and now call lookup."""
    sides = {"baseline": ("pass", configuration()), "latest": (outcome, head)}
    for name, (now, settings) in sides.items():
        own = {"configuration": name, "expected_tools": ["get_order"]}
        results = [result(f"c{n:02}", now, **own) for n in range(broken)]
        project.write(f"reports/{name}.json", report(results, configurations={name: settings}))


def causes(project, *args):
    return project.misroute("diff", "--format", "json", *args).json["comparisons"][0]["causes"]


@pytest.mark.parametrize("format", ["terminal", "markdown"])
def test_the_answers_come_first_however_much_changed(project, format):
    write_edit(project, configuration(edited=NAMES), broken=40)
    out = project.misroute("diff", "--format", format).out
    first = " ".join(" ".join(out.splitlines()[:34]).replace("`", "").replace("*", "").split())
    assert "Worse: 40 of 40 cases broke 62 edits: 62 changed descriptions." in first
    assert re.search(r"c00 (- )?before:? get_order\(\) (- )?now:? lookup\(\)", first)
    assert "The description of lookup changed: the likely cause of 40 broken cases" in first
    assert "Does lookup anew." in first
    assert "To prove the cause: misroute blame" in first
    assert "t59" not in first


def test_the_headline_calls_nothing_broken_or_fixed_that_is_not(project):
    sides = {
        "baseline": [result("edited", "wrong_arguments"), result("partly", "wrong_tool")],
        "latest": [
            result("edited", "wrong_tool", expectation_hash="new"),
            result("partly", "wrong_arguments"),
        ],
    }
    for name, results in sides.items():
        project.write(f"reports/{name}.json", report(results))
    found = project.misroute("diff", "--fail-on=lost")
    assert found.status == 0
    assert " ".join(found.out.split()).startswith(
        "No worse: 0 of 2 cases broke, 1 was edited while already failing, and 1 was partly fixed"
    )


def test_a_new_case_that_fails_is_shown_as_red_until_it_is_accepted(project):
    project.suite([{"id": "old", "prompt": "Hello", "expect": "no_tool"}])
    project.endpoint.script = "Hi."
    project.accept()
    project.write("main.json", project.report("baseline"))
    project.suite(
        [
            {"id": "old", "prompt": "Hello", "expect": "no_tool"},
            {"id": "fine", "prompt": "Thanks", "expect": "no_tool"},
            {"id": "wrong", "prompt": "My order?", "expect": "get_order"},
        ],
        retest=True,
    )
    project.record().stdout.fnmatch_lines(["*more times; it never passed"])
    shown = project.misroute("diff", "main.json", "--fail-on=lost")
    out = " ".join(shown.out.split())
    assert shown.status == 0
    assert out.startswith("No worse: 0 of 1 case broke; 1 of 2 new cases fails")
    assert "the check is red until" in out
    assert "prompt My order? expected get_order got no call" in out
    project.accept()
    out = " ".join(project.misroute("diff", "main.json").out.split())
    assert out.startswith("No worse: 0 of 1 case broke; 2 new cases, with 1 known failure")
    assert "is red" not in out


def test_a_deleted_critical_case_comes_before_the_cut(project):
    many = [result(f"c{n:03}") for n in range(300)]
    project.write("reports/baseline.json", report([*many, result("vital", critical=True)]))
    project.write("reports/latest.json", report(many[:1]))
    assert "vital, critical" in project.misroute("diff").out


def test_the_rest_is_behind_a_flag_or_folded_and_each_case_is_named_once(project):
    write_edit(project, configuration(edited=NAMES), broken=40)
    brief = project.misroute("diff").out
    assert len(brief.splitlines()) <= 80
    assert "--all also shows: another 28 broken cases; other edits" in brief
    whole = project.misroute("diff", "--all").out
    assert ("of t59" in whole, "--all" in whole) == (True, False)
    folded = project.misroute("diff", "--format", "markdown").out
    assert "t59" in folded.partition("<summary>Other edits")[2].partition("</details>")[0]
    for text in (whole, folded):
        assert re.findall(r"\bc\d\d\b", text) == [f"c{n:02}" for n in range(40)]


@pytest.mark.parametrize("format", ["terminal", "markdown", "html"])
def test_a_release_is_counted_by_kind_and_has_no_marks(project, format):
    head = configuration(NAMES[2:20], [*NAMES[:-1], *(f"new{n}" for n in range(12))])
    long = " ".join(f"Sentence {n} says more." for n in range(30))
    head["tools"][1]["description"] = long
    head["tools"][30]["parameters"] = {"type": "object", "required": ["a"], "title": "A b"}
    for added in head["tools"][-12:]:
        added["parameters"] = {"type": "object", "properties": {added["name"]: {}}}
    write_edit(project, head)
    out = " ".join(project.misroute("diff", "--all", "--format", format).out.split())
    tally = "12 new tools, 1 removed tool, 19 changed descriptions, 1 changed parameter list."
    assert f"33 edits: {tally}" in out
    assert "No case covers 12 new tools" in out
    assert long in re.sub("</?(ins|code)>", "", out)
    assert not re.search(r"\{\+|\[-|~ ", out.partition("<script")[0].rpartition("</style>")[2])


def test_a_new_tool_that_no_case_covers_is_named_and_stays_green(project):
    write_edit(project, configuration(names=[*NAMES, "refund", "covered"]), outcome="pass")
    latest = project.report("latest")
    latest["results"].append(result("new", prompt="p", expected_tools=["covered"]))
    project.write("reports/latest.json", latest)
    shown = project.misroute("diff", "--fail-on", "lost")
    assert shown.status == 0
    said = "No case covers the new tool refund. To add cases: misroute generate shop --tool=refund"
    assert shown.out.splitlines()[3] == said
    [found] = project.misroute("diff", "--format", "json").json["comparisons"]
    assert found["uncovered_tools"] == ["refund"]


def test_a_forbidden_call_comes_first_and_a_case_that_never_passed_is_not_lost(project):
    others = [f"c{n}" for n in range(20)]
    base = [*map(result, others), result("z", "wrong_tool")]
    head = [*(result(case, "wrong_tool") for case in others), result("z", "forbidden_tool")]
    head[-1]["samples"][0]["forbidden"] = True
    write_sides(project, base, head)
    assert "Broken cases\n  z, made a forbidden call\n" in project.misroute("diff").out
    page = project.misroute("diff", "--format", "html").out
    assert re.search('href="#case=(\\w+)', page)[1] == "z"
    rows = json.loads(re.search('id="data">(.*?)</script>', page)[1])["rows"]
    assert [row[0] for row in rows if "lost" not in row[5]] == ["z"]


@pytest.mark.parametrize(
    ("head", "nearest"),
    [
        (
            configuration(["get_order", "lookup", "t1"], system="Other."),
            ["description lookup", "description get_order", "system None"],
        ),
        (configuration(["lookup"], NAMES[1:]), ["removed get_order", "description lookup"]),
        (configuration(["lookup"], model={"model": "n"}), ["model None", "description lookup"]),
        (configuration(["t1"]), ["description t1"]),
        (configuration(["t1", "t2"]), []),
    ],
)
def test_the_nearest_edits_likeliest_first(project, head, nearest):
    write_edit(project, head)
    [found] = causes(project)
    assert [f"{edit['kind']} {edit['tool']}" for edit in found["nearest"]] == nearest


@pytest.mark.parametrize(
    ("base", "head", "answer", "reason"),
    [
        ([result("a")], [result("a")], "No worse", "0 of 1 case broke"),
        ([result("a")], [result("a", "wrong_tool")], "Worse", "Not asked again."),
        (
            [result("a")],
            [result("a", "wrong_tool", critical=True)],
            "Worse",
            "may not fail even once",
        ),
        ([result("a"), result("b")], [result("a"), result("b", "stale")], "Incomplete", "ask a"),
    ],
)
def test_the_title_says_whether_it_is_worse_and_the_next_lines_why(
    project, base, head, answer, reason
):
    write_sides(project, base, head)
    lines = project.misroute("diff").out.splitlines()
    assert lines[0].startswith(f"{answer}: ")
    assert reason in " ".join(lines[:10])


def test_a_case_that_failed_before_and_a_fixed_case_that_fails_are_explained(project):
    before = {"args": "pass", "worse": "wrong_arguments", "half": "wrong_tool"}
    now = {"args": "wrong_arguments", "worse": "wrong_tool", "half": "wrong_arguments"}
    write_sides(project, *([result(*each) for each in side.items()] for side in (before, now)))
    out = project.misroute("diff", "--all").out
    assert out.startswith("Worse: 2 of 3 cases broke, and 1 was partly fixed")
    assert "It now picks the right tool, but still fails." in out
    assert "It failed before too, but now in a worse way: it had the right tool." in out


def test_the_heading_says_that_a_variant_is_compared_within_one_report(project):
    results = [result("a"), result("a", "wrong_tool", variant="x")]
    project.write("reports/baseline.json", report(results))
    project.git("init")
    project.git("add", "--all")
    project.git("commit", "-m", "accept")
    out = project.misroute("diff", "main", "--variant", "x", "--format", "markdown").out
    assert ": with the variant `x`, " in out.splitlines()[0]
    assert "Both sides are from `main" in out


def test_blames_finding_stands_beside_the_case_while_it_is_true(project):
    edits = {"t1": "Does t1. Use it kindly.", "t7": "Does t7. Use it well. Always."}

    def breaks(case, request):
        return case == "c1" and says(request, "t7", "Always")

    branch(project, breaks, number=2, catalogue=catalogue(**edits), retest=True)
    out = project.misroute("diff", "--format", "markdown").out
    assert out.startswith("## **Worse**: 1 of 2 cases broke")
    assert "inconclusive" not in out
    assert project.misroute("diff", "--format", "json").json["verdict"] == "inconclusive"
    assert "with the old wording. Likely cause: the description of `t1`." in out
    project.misroute("blame", "--max-requests", "1")
    assert causes(project)[0]["blame"] is None

    project.misroute("blame")
    out = project.misroute("diff", "--format", "markdown").out
    assert "Cause, as misroute blame proved: the description of `t7`." in out
    assert "The sentence to blame: `Always.`" in out
    assert "Likely cause:" not in out
    found = causes(project)[0]["blame"]
    assert found["edits"] == [{"tool": "t7", "kind": "description"}]
    assert found["sentences"] == [{"before": "", "after": "Always."}]

    project.write("old.json", project.report("baseline"))
    project.accept()
    assert causes(project, "old.json", "reports/baseline.json")[0]["blame"] == found
    [kept] = (project.path / ".misroute/blame").iterdir()
    project.suite(catalogue=catalogue(**edits, t3="Other."))
    project.record()
    assert causes(project, "old.json")[0]["blame"] is None
    kept.write_text("[]")
    assert causes(project, "old.json", "reports/baseline.json")[0]["blame"] is None


@pytest.mark.parametrize("path", ["evals", "evals/shop.eval.yaml"])
def test_a_variant_runs_on_the_cases_that_failed_last(project, endpoint, monkeypatch, path):
    project.suite(cases(3), catalogue=catalogue(), variants={"x": {"system": "Try."}})
    endpoint.script = model(lambda case, request: case == "c1" and len(request.messages) == 1)
    project.record().assert_outcomes(passed=2, failed=1)
    endpoint.requests.clear()
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    flags = ["-p", "misroute.plugin", "--lf", "--misroute-variant=x", "--misroute=record"]
    project.pytester.runpytest_inprocess(path, *flags).assert_outcomes(passed=1, failed=1)
    assert endpoint.prompts == ["c1"]
    assert "1 case was fixed" in project.misroute("diff", "--variant", "x").out
