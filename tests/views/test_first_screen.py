"""A diff's first screen: is it worse, which cases, is it noise, and which edit did it."""

import pytest
from support.branches import branch, cases, catalogue, model, says
from support.project import tool
from support.reports import report, result, write_flips, write_sides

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
    first = "\n".join(out.splitlines()[:25]).replace("`", "").replace("*", "")
    assert "Worse: 40 of 40 cases broke" in first.splitlines()[0]
    assert "More cases fell than noise explains. None was retested" in first
    assert "this regression is beyond noise" in first
    assert "c00: get_order -> lookup; guess: ~ description of lookup" in first
    assert "… and 35 more: c05" in first
    assert "For proof: misroute blame" in first
    assert "anew" in first
    assert "t59" not in first


def test_the_rest_is_behind_a_flag_or_folded(project):
    write_edit(project, configuration(edited=NAMES), broken=40)
    brief = project.misroute("diff").out
    assert len(brief.splitlines()) <= 62
    assert "--all also shows: broken cases in full; edits" in brief
    whole = project.misroute("diff", "--all").out
    assert (whole.count("pass -> wrong_tool"), "of t59" in whole) == (40, True)
    assert "--all" not in whole
    folded = project.misroute("diff", "--format", "markdown").out
    assert "of t59" in folded.partition("<details><summary>Edits")[2].partition("</details>")[0]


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
        ([result("a")], [result("a")], "No worse", "100.0% -> 100.0%"),
        ([result("a")], [result("a", "wrong_tool")], "Worse", "chance is not ruled out"),
        ([result("a")], [result("a", "wrong_tool", critical=True)], "Worse", "is no excuse"),
        ([result("a"), result("b")], [result("a"), result("b", "stale")], "Incomplete", "record"),
    ],
)
def test_the_title_says_whether_it_is_worse_and_the_next_line_why(
    project, base, head, answer, reason
):
    write_sides(project, base, head)
    title, _, why, *_ = project.misroute("diff").out.splitlines()
    assert title.startswith(f"{answer}: ")
    assert reason in why


def test_counts_that_differ_and_a_fixed_case_that_fails_are_explained(project):
    before = {"args": "pass", "worse": "wrong_arguments", "half": "wrong_tool"}
    now = {"args": "wrong_arguments", "worse": "wrong_tool", "half": "wrong_arguments"}
    write_sides(project, *([result(*each) for each in side.items()] for side in (before, now)))
    out = project.misroute("diff", "--all").out
    assert out.startswith("Worse: 2 of 3 cases broke, and 1 was fixed")
    assert "Fixed only in the choice of tool, and still failing: half" in out
    assert "Broken overall, but not in selection (1): args" in out
    assert "Broken, but not overall, having failed before too (1): worse" in out
    write_flips(project, 5, 2, 1)
    assert "Broken overall" not in project.misroute("diff", "--all").out


def test_the_heading_says_that_a_variant_is_compared_within_one_report(project):
    results = [result("a"), result("a", "wrong_tool", variant="x")]
    project.write("reports/baseline.json", report(results))
    project.git("init")
    project.git("add", "--all")
    project.git("commit", "-m", "accept")
    out = project.misroute("diff", "main", "--variant", "x", "--format", "markdown").out
    assert "the variant `x` against no variant, both within `main" in out.splitlines()[0]


def test_blames_finding_stands_beside_the_case_while_it_is_true(project):
    edits = {"t1": "Does t1. Use it kindly.", "t7": "Does t7. Use it well. Always."}

    def breaks(case, request):
        return case == "c1" and says(request, "t7", "Always")

    branch(project, breaks, number=2, catalogue=catalogue(**edits), retest=True)
    out = project.misroute("diff").out
    top = out.partition("Broken cases")[0]
    assert top.startswith("Worse: 1 of 2 cases broke")
    assert "Asking again confirmed 1 of 1 broken case." in top
    assert "inconclusive" not in top
    assert project.misroute("diff", "--format", "json").json["verdict"] == "inconclusive"
    assert "c1: t1 -> no call; retest: real; guess: ~ description of t1" in out
    project.misroute("blame", "--max-requests", "1")
    assert causes(project)[0]["blame"] is None

    project.misroute("blame")
    out = project.misroute("diff").out
    assert "c1: t1 -> no call; retest: real; blame: ~ description of t7" in out
    assert "guess" not in out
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
