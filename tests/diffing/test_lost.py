"""`diff --fail-on lost`: a passing case is broken, removed or weakened."""

import itertools
import shutil
from pathlib import Path

import pytest
from support.endpoint import call
from support.project import shop_tools
from support.reports import result, write_sides

import misroute

RIGHT, WRONG = call("get_order", order_id="A1"), call("search_orders")
ORDER = {"id": "order", "prompt": "order", "expect": "get_order"}
HELLO = {"id": "hello", "prompt": "hello", "expect": "no_tool"}


def expecting(**keys):
    return {"expect": {"tool": "get_order", **keys}}


def with_id(matcher):
    return expecting(args={"order_id": matcher})


@pytest.fixture(autouse=True)
def _model(endpoint):
    endpoint.script = lambda request: RIGHT if request.prompt.startswith("order") else "Hello."


def accept(project, *cases, variants=None, **keys):
    """Accepts a suite of these cases, and keeps the baseline as base.json."""
    project.suite([*cases, HELLO], variants=variants or {}, **keys)
    assert project.accept(*["--misroute-variant=all"] * bool(variants)).ret == 0
    shutil.copy(project.path / "reports/baseline.json", project.path / "base.json")


def edit(project, *cases, **keys):
    project.suite([*cases, HELLO], **keys)
    project.accept()


def lost(project, base="base.json"):
    output = project.misroute("diff", base, "--fail-on", "lost", "--format", "json")
    found = {}
    for comparison in output.json["comparisons"]:
        found |= {loss["case"]: loss["why"] for loss in comparison["lost"]}
    assert output.status == bool(found), output.err
    return found


def forget_checks(project):
    """Makes base.json what the first release wrote."""
    report = project.report("../base")
    for each in report["results"]:
        del each["checks"]
    project.write("base.json", report)


# A case's looser form, its tighter form, and what is said when it goes from tight to loose.
EDITS = [
    ({}, {"critical": True}, "lost its `critical` mark"),
    ({}, {"forbid": "cancel_order"}, "lost the `forbid` of cancel_order"),
    ({}, expecting(confirm=True), "lost a `confirm`"),
    ({}, with_id("A1"), "`expect` changed"),
    ({"samples": 3, "pass_rate": "2/3"}, {"samples": 3}, "`pass_rate` fell"),
    ({}, {"samples": 2}, "`samples` fell"),
    ({"samples": 4, "pass_rate": 0.5}, {"samples": 8, "pass_rate": 0.5}, "`samples` fell"),
    ({"recheck": 2}, {}, "`recheck` rose"),
    ({"expect": {"any_of": ["get_order", "search_orders"]}}, {}, "`expect` changed"),
    ({"expect": None, "forbid": "cancel_order"}, {"forbid": "cancel_order"}, "lost its `expect`"),
    (with_id({"$one_of": ["A1", "B2"]}), with_id("A1"), "`expect` changed"),
    (with_id({"$contains": "A"}), with_id("A1"), "`expect` changed"),
    ({"allow": ["search_orders"]}, {}, "`allow` of search_orders"),
]


def order(keys):
    return {key: value for key, value in (ORDER | keys).items() if value is not None}


@pytest.mark.parametrize("row", EDITS)
def test_loosening_is_a_loss_and_tightening_is_none(project, row):
    loose, tight, said = row
    accept(project, order(loose), confirm="annotations")
    project.suite([order(tight), HELLO], confirm="annotations")
    project.record().assert_outcomes(passed=2)
    assert lost(project) == {}

    accept(project, order(tight), confirm="annotations")
    project.suite([order(loose), HELLO], confirm="annotations")
    run = project.record()
    run.assert_outcomes(passed=1, failed=1)
    assert said in run.stdout.str()
    project.accept().assert_outcomes(passed=2)
    project.run().assert_outcomes(passed=2)
    assert said in lost(project)["order"]
    forget_checks(project)
    assert lost(project)["order"].startswith("weakened")


def test_more_samples_must_not_let_a_larger_share_fail(project):
    accept(project, order({"pass_rate": 0.5}))
    edit(project, order({"pass_rate": 0.5, "samples": 2}))
    assert "1 of 2 `samples` must pass" in lost(project)["order"]


def test_expecting_the_wrong_tool_hides_no_break(project, endpoint):
    accept(project, ORDER)
    endpoint.script = lambda request: WRONG if request.prompt == "order" else "Hello."
    edit(project, order({"expect": "search_orders"}), system="New.")
    assert lost(project) == {
        "order": "weakened: its `expect` changed from get_order to search_orders"
    }


def test_a_removal_is_in_every_format_and_in_python(project):
    accept(project, ORDER)
    edit(project)
    assert lost(project) == {"order": "removed"}
    for form in ("terminal", "markdown", "html"):
        output = project.misroute("diff", "base.json", "--format", form)
        assert output.status == 0
        assert "Deleted or weakened cases" in output.out
        assert "1 case was deleted" in output.out
    change = misroute.diff("base.json")
    assert change.lost == [
        {"suite": "shop", "model": "main", "variant": None, "case": "order", "why": "removed"}
    ]
    assert "1 case lost" in change.failures("lost")["lost"]
    assert change.failures("broken") == {}


def test_rewording_is_a_loss_only_with_another_configuration(project):
    accept(project, ORDER)
    edit(project, order({"prompt": "order, please"}))
    assert lost(project) == {}
    edit(project, order({"prompt": "order, please"}), system="New.")
    assert "reworded" in lost(project)["order"]


@pytest.mark.parametrize("is_old", [False, True])
def test_following_a_renamed_tool_is_no_loss(project, endpoint, is_old):
    accept(project, ORDER)
    if is_old:
        forget_checks(project)
    tools = shop_tools()
    tools[1]["name"] = "fetch"
    answers = {"order": call("fetch", order_id="A1"), "hello": "Hello."}
    endpoint.script = lambda request: answers[request.prompt]
    project.suite([order({"expect": "fetch"}), HELLO], catalogue=tools)
    project.record().assert_outcomes(passed=2)
    assert lost(project) == {}


def test_a_case_that_a_retest_excused_counts_as_passing(project, endpoint):
    accept(project, ORDER, retest=True)
    answers = itertools.chain([WRONG], itertools.repeat(RIGHT))
    endpoint.script = lambda request: next(answers) if request.prompt == "order" else "Hello."
    edit(project, ORDER, retest=True, system="New.")
    assert project.results()["order"]["retest"]["verdict"] == "noise"
    assert lost(project) == lost(project, "reports/baseline.json") == {}
    shutil.copy(project.path / "reports/baseline.json", project.path / "base.json")
    edit(project, retest=True, system="New.")
    assert lost(project) == {"order": "removed"}


def test_a_removed_variant_is_listed_and_is_no_loss(project):
    variants = {"terse": {"system": "Be brief."}}
    accept(project, ORDER, variants=variants)
    edit(project, ORDER, variants=variants)
    assert lost(project) == {}
    assert "did not run" in project.misroute("diff", "base.json").out
    edit(project, ORDER)
    assert lost(project) == {}
    assert "a variant that was removed" in project.misroute("diff", "base.json").out
    assert project.misroute("diff", "--variant", "terse", "--fail-on", "lost").status == 2


@pytest.mark.parametrize(
    ("rate", "is_lost"),
    [({"pass_rate": 1}, True), ({"pass_rate": 0.8}, True), ({"pass_rate": 0.6}, False)],
)
def test_a_written_rate_beside_a_recheck_can_be_lost(project, rate, is_lost):
    sampling = {"samples": 3, "recheck": 2}
    accept(project, order(sampling | rate))
    edit(project, order(sampling))
    assert ("written `pass_rate`" in lost(project).get("order", "")) is is_lost


def test_a_recheck_that_can_pass_nothing_is_no_loss(project):
    accept(project, ORDER)
    edit(project, order({"pass_rate": 1, "recheck": 2}))
    assert lost(project) == {}


@pytest.mark.parametrize("own", [{"system": "Old."}, {"tools": shop_tools()[1:2]}])
def test_a_case_cannot_leave_the_suites_configuration_unseen(project, own):
    accept(project, ORDER, system="Old.")
    edit(project, order(own), system="New.")
    assert f"its own `{next(iter(own))}`" in lost(project)["order"]
    accept(project, order(own), system="Old.")
    edit(project, order(own), system="New.")
    assert lost(project) == {}


def test_a_known_failure_is_lost_only_if_it_gets_worse(project, endpoint):
    case = order({"forbid": "cancel_order"})
    endpoint.script = {"order": WRONG}
    accept(project, case)
    edit(project, order({"forbid": ["cancel_order", "search_orders"]}))
    assert lost(project) == {}
    edit(project)
    assert lost(project) == {}
    endpoint.script = {"order": call("cancel_order", order_id="A1")}
    edit(project, case, system="New.")
    assert lost(project) == {"order": "broken"}


@pytest.mark.parametrize("gone", [{"suite": "legal"}, {"model": "cheap"}])
def test_a_removed_suite_or_label_loses_its_passing_cases(project, gone):
    base = [result("a"), result("b", **gone), result("c", "wrong_tool", **gone)]
    write_sides(project, base, [result("a")])
    assert list(lost(project, "reports/baseline.json")) == ["b"]


def test_replacing_every_case_is_a_loss_though_nothing_pairs(project):
    write_sides(project, [result("a")], [result("z")])
    assert list(lost(project, "reports/baseline.json")) == ["a"]


def test_an_incomplete_head_is_not_judged(project):
    write_sides(project, [result("a"), result("b")], [result("a")], complete=False)
    output = project.misroute("diff", "--fail-on", "lost", "--format", "json")
    assert (output.status, output.json["comparisons"][0]["lost"]) == (2, [])


@pytest.mark.parametrize(("outcomes", "losses"), [("pass pass", 0), ("pass wrong_tool", 1)])
def test_renamed_twins_are_lost_only_if_fewer_pass(project, outcomes, losses):
    base = [result(case, messages_hash="same") for case in "ab"]
    head = [
        result(case, outcome, messages_hash="same")
        for case, outcome in zip("yz", outcomes.split(), strict=True)
    ]
    write_sides(project, base, head)
    assert len(lost(project, "reports/baseline.json")) == losses


def test_a_stored_report_is_a_valid_base(project):
    shutil.copytree(Path(__file__).parents[1] / "stored/format-1", project.path, dirs_exist_ok=True)
    project.run()
    assert lost(project, "reports/baseline.json") == {}
