import pytest
from support.endpoint import Raw, call
from support.project import shop_tools, tool

import misroute

ORDER = {"id": "order", "prompt": "Look up A1", "expect": "get_order"}
SUM = {"id": "sum", "prompt": "1+1?", "expect": "no_tool"}
AGREED = {"id": "agreed", "prompt": "Look up B2", "expect": "get_order", "draft": True}
DISPUTED = {"id": "disputed", "prompt": "Look up C3", "expect": "search_orders", "draft": True}
NEVER_RED = [
    AGREED,
    DISPUTED,
    DISPUTED | {"id": "critical", "prompt": "Look up D4", "critical": True},
    {"id": "forbidden", "prompt": "Look up E5", "forbid": "get_order", "draft": True},
    DISPUTED | {"id": "gone", "prompt": "Look up F6", "expect": "no_such_tool"},
    DISPUTED | {"id": "refused", "prompt": "Refuse this"},
]


@pytest.fixture(autouse=True)
def _model(endpoint):
    def answer(request):
        prompt = request.body["messages"][-1]["content"]
        if prompt.startswith("Refuse"):
            return Raw(b'{"error": {"message": "no such thing"}}', status=400)
        if prompt.startswith("Look up"):
            return call("get_order", order_id="A1")
        return "2"

    endpoint.script = answer


def diff(project, *args):
    return project.misroute("diff", "--fail-on", "lost", "--format", "json", *args)


def test_a_draft_is_shown_and_is_never_red_counted_retested_or_accepted(project, endpoint):
    project.suite([ORDER, *NEVER_RED], retest=None)
    result = project.accept("-x")
    result.assert_outcomes(passed=2, xfailed=5)
    result.stdout.fnmatch_lines(
        [
            "shop [[]main[]]  passed 1/1 (100.0%)  right tool 1/1 (100.0%)",
            "6 drafts, not counted: the model disagrees with 3, and 2 got no result.*review*",
            "  cases/shop.yaml:*: expected search_orders*, got get_order(*",
            "  cases/shop.yaml:*: refused[[]main[]]: error: *no such thing*",
        ]
    )
    assert len(endpoint.requests) == 6
    assert project.results()["disputed"]["draft"] is True
    assert list(project.results("baseline")) == ["order"]
    assert project.report("baseline")["complete"]

    found = diff(project, "--fail-on", "change")
    assert (found.status, found.json["status"], len(found.json["drafts"])) == (0, "no_worse", 6)
    [summary] = project.misroute("report", "--format", "json").json["summaries"]
    assert summary["cases"] == 1
    assert "search_orders" in summary["coverage"]["no_case"]
    assert "--tool=get_inventory --tool=cancel_order" in project.misroute("report").out
    for command in ("report", "diff"):
        for format in ("terminal", "markdown", "html"):
            shown = project.misroute(command, "--format", format).out
            assert "6 drafts" in shown
            assert "Look up C3" in shown


def test_drafts_change_no_byte_of_the_baseline_and_keep_their_cassettes(project):
    project.suite([ORDER])
    project.accept()
    baseline = project.files("reports")["reports/baseline.json"]
    project.suite([ORDER, AGREED, DISPUTED | {"system": "Be brief."}])
    project.accept()
    cassettes = project.files("cassettes")
    for selection in ([], ["-k", "order"]):
        assert project.run("--misroute-accept", "--misroute-prune", *selection).ret == 0
        assert project.files("reports")["reports/baseline.json"] == baseline
        assert project.files("cassettes") == cassettes
        assert project.report()["complete"]


def test_an_unrecorded_or_stale_draft_is_skipped(project):
    project.suite([ORDER, AGREED])
    project.accept()
    project.suite([ORDER, AGREED | {"prompt": "Look up Z9"}, DISPUTED])
    result = project.run()
    result.assert_outcomes(passed=1, skipped=2)
    result.stdout.fnmatch_lines(["To record the drafts: pytest evals --misroute=record"])
    assert diff(project).status == 0


def test_a_confirmed_draft_is_a_new_case_with_its_recording(project, endpoint):
    project.suite([ORDER, AGREED, DISPUTED], retest=None)
    project.accept()
    project.suite([ORDER, AGREED | {"draft": False}, DISPUTED | {"draft": False}], retest=None)
    result = project.run()
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["*wrong_tool (not in the baseline)"])
    assert project.run("--misroute-accept").ret == 0
    assert len(project.results("baseline")) == len(endpoint.requests) == 3


@pytest.mark.parametrize(
    "cases",
    [
        [ORDER | {"draft": True}, SUM],
        [ORDER | {"draft": True, "id": "renamed"}, SUM],
        [ORDER | {"draft": True, "prompt": "Not recorded"}, SUM],
        [{"prompts": [ORDER["prompt"]], "expect": "get_order", "draft": True}, SUM],
        [ORDER | {"draft": True}, SUM | {"draft": True}],
    ],
)
def test_making_a_protected_case_a_draft_is_a_loss_until_it_is_accepted(project, cases):
    project.suite([ORDER, SUM])
    project.accept()
    project.write("base.json", project.report("baseline"))
    project.suite(cases)
    result = project.run()
    assert result.ret == 1
    result.stdout.fnmatch_lines(["cases/shop.yaml:1: weakened (*order*was made a draft)"])

    assert project.run("--misroute-accept").ret == 0
    assert "order" not in project.results("baseline")
    assert project.run().ret == diff(project).status == 0
    found = diff(project, "base.json")
    assert (found.status, found.json["status"]) == (1, "worse")
    lost = found.json["comparisons"][0]["lost"]
    assert {"case": "order", "why": "weakened: it was made a draft"} in lost


def test_making_a_known_failure_a_draft_is_a_loss_too(project):
    project.suite([ORDER, DISPUTED | {"draft": False}])
    project.accept()
    project.suite([ORDER, DISPUTED])
    result = project.run()
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*weakened (*disputed*was made a draft)"])
    found = diff(project)
    assert (found.status, found.json["status"]) == (1, "worse")
    assert project.run("--misroute-accept").ret == 0
    assert project.run().ret == diff(project).status == 0


def test_a_python_case_can_be_a_draft(project):
    project.write("evals/made.py", f"CASES = {[ORDER, DISPUTED]!r}")
    project.write("evals/tools.json", shop_tools())
    suite = {"tools": "tools.json", "models": {"main": project.model()}, "cases": "made.py:CASES"}
    project.write("evals/shop.eval.yaml", suite)
    project.record().assert_outcomes(passed=1, xfailed=1)


def test_a_draft_with_the_same_prompt_does_not_disturb_a_rename(project):
    project.suite([ORDER])
    project.accept()
    project.suite([ORDER | {"id": "copy", "draft": True}, ORDER | {"id": "renamed"}])
    assert project.record().ret == diff(project).status == 0


def test_a_suite_of_only_drafts_says_that_it_guards_nothing(project):
    project.suite([AGREED, DISPUTED])
    warning = "The suite shop has only drafts, so it guards nothing."
    result = project.accept()
    assert result.ret == 0
    assert warning in result.outlines
    assert project.report("baseline")["results"] == []
    for command in (["report"], ["diff", "--fail-on", "lost"], ["lint"]):
        shown = project.misroute(*command)
        assert shown.status == 0
        assert warning in " ".join(shown.out.split())
    for command in ("report", "diff"):
        assert warning in project.misroute(command, "--format", "html").out
    project.git("init")
    project.git("add", ".")
    project.git("commit", "-m", "Add drafts")
    assert project.misroute("history").status == 0

    project.suite([AGREED | {"draft": False}, DISPUTED])
    assert warning not in project.run().outlines
    assert diff(project, "main").status == 0


def test_a_draft_counts_once_among_labels_and_variants(project):
    models = {"main": project.model(), "cheap": project.model(model="small")}
    project.suite([AGREED, DISPUTED], models=models, variants={"terse": {"system": "Be terse."}})
    result = project.record("--misroute-variant=all")
    result.assert_outcomes(passed=4, xfailed=4)
    result.stdout.fnmatch_lines(["2 drafts, not counted: the model disagrees with 1. *"])
    assert diff(project, "--models", "main", "cheap").status == 0
    assert diff(project, "--variant", "terse").status == 0


def test_drafts_under_xdist(project):
    project.suite([ORDER, *NEVER_RED])
    result = project.record("-p", "xdist.plugin", "-n", "1", "-x")
    result.assert_outcomes(passed=2, xfailed=5)
    result.stdout.fnmatch_lines(["6 drafts, not counted: *"])


def test_a_quick_run_spends_nothing_on_drafts_before_cases(project):
    cases = [ORDER | {"id": f"case{n}", "prompt": f"Look up {n}"} for n in range(3)]
    project.suite([AGREED, DISPUTED, *cases])
    project.accept()
    project.suite(catalogue=[*shop_tools(), tool("lookup")])
    project.record("--misroute-quick").assert_outcomes(passed=3, skipped=2)
    assert set(project.results()) == {"case0", "case1", "case2"}


def test_the_python_api_has_the_drafts_among_its_results(project):
    project.suite([ORDER, DISPUTED])
    run = misroute.evaluate(mode="record")
    assert run.ok
    assert {each.case: each.draft for each in run.results} == {"order": False, "disputed": True}
    assert list(run.frame().query("draft")["status"]) == ["excused"]
    assert run.to_dict()["drafts"][0]["called_tools"] == ["get_order"]


def test_lint_counts_no_draft_as_a_test_or_an_error(project):
    project.suite([ORDER, *NEVER_RED])
    found = project.misroute("lint", "--format", "json")
    assert found.status == 0
    rules = [(each["rule"], each["tool"]) for each in found.json["findings"]]
    assert ("untested_tool", "search_orders") in rules
    assert ("unknown_in_case", None) in rules


def test_mutate_counts_drafts_and_tune_does_not(project):
    drafts = [DISPUTED | {"id": f"d{n}", "prompt": f"Look up {n}"} for n in range(60)]
    project.suite([AGREED, *drafts])
    project.record("-k", "agreed")
    mutated = project.misroute("mutate", "--tool", "get_order", "--format", "json").json
    assert mutated["tools"][0]["why"] == "name_alone"
    assert "only once you have confirmed it" in project.misroute("tune", "--dry-run").out
