"""Renamed suites, model labels and case ids, in `diff` and in pytest's gate."""

import random

import pytest
from support.endpoint import call
from support.reports import report, result, write_sides

from misroute.core.answers import Outcome
from misroute.core.configuration import Configuration
from misroute.core.results import Report, Result
from misroute.diffing.pairing import pair_reports

RIGHT, WRONG = call("get_order", order_id="A1"), call("search_orders")
ORDER = {"id": "order", "prompt": "Look up A1", "expect": "get_order"}
SUM = {"id": "sum", "prompt": "1+1?", "expect": "no_tool"}


def saying(messages, case, outcome="pass", **fields):
    return result(case, outcome, messages_hash=messages, **fields)


def diff(project, *args):
    return project.misroute("diff", "--format", "json", *args)


@pytest.mark.parametrize("suite", ["shop", "store"])
@pytest.mark.parametrize("model", ["main", "best"])
@pytest.mark.parametrize("case", ["a", "z"])
def test_a_rename_hides_no_break(project, suite, model, case):
    head = [
        saying("1", case, "wrong_tool", suite=suite, model=model),
        saying("2", "b", suite=suite, model=model),
    ]
    write_sides(project, [saying("1", "a"), saying("2", "b")], head)
    output = diff(project, "--fail-on", "broken")
    assert output.status == 1
    [comparison] = output.json["comparisons"]
    assert (comparison["paired"], comparison["added"], comparison["removed"]) == (2, [], [])
    assert comparison["overall"]["broken"] == [case]
    assert comparison["base_model"] == "main"
    old = {"suite": "shop", "model": "main", "case": "a"}
    new = {"suite": suite, "model": model, "case": case}
    assert ({"old": old, "new": new} in comparison["renamed"]) == (old != new)


def test_swapped_ids_pair_by_their_messages(project):
    base = [saying("1", "a"), saying("2", "b", "wrong_tool")]
    write_sides(project, base, [saying("1", "b"), saying("2", "a", "wrong_tool")])
    output = diff(project, "--fail-on", "broken")
    assert (output.status, output.json["verdict"]) == (0, "unchanged")
    assert "a is now b" in project.misroute("diff").out
    assert "2 cases renamed" in project.misroute("diff", "--fail-on", "change").err


def test_a_renamed_column_takes_its_reworded_and_removed_cases_along(project):
    base = [saying("1", "a"), saying("2", "b"), saying("3", "c")]
    write_sides(project, base, [saying("1", "a", suite="store"), saying("9", "b", suite="store")])
    [comparison] = diff(project).json["comparisons"]
    assert (comparison["suite"], comparison["edited"]) == ("store", ["b"])
    assert (comparison["added"], comparison["removed"]) == ([], ["c"])
    assert "shop[main] is now store[main]" in project.misroute("diff").out
    assert project.misroute("diff", "--format", "html").status == 0


def test_a_case_that_did_not_run_was_not_renamed(project):
    write_sides(project, [saying("1", "a")], [saying("1", "a", model="cheap")], complete=False)
    cheap, main = diff(project).json["comparisons"]
    assert (cheap["added"], cheap["renamed"], main["not_run"]) == (["a"], [], ["a"])


def test_a_variant_is_not_taken_for_its_base(project):
    base = [saying("1", "a", variant="vague"), saying("2", "b")]
    write_sides(project, base, [saying("1", "z"), saying("2", "b")])
    assert diff(project).json["comparisons"][0]["added"] == ["z"]


def test_two_labels_are_told_apart_by_their_models_though_the_tools_changed(project):
    def side(system, **models):
        results, configurations = [], {}
        for label, name in models.items():
            results.append(saying("1", "a", model=label, configuration=system + name))
            configurations[system + name] = {
                "tools": [],
                "system": system,
                "model": {"model": name},
            }
        return report(results, configurations=configurations)

    project.write("reports/baseline.json", side("old", a="big", b="small"))
    project.write("reports/latest.json", side("new", x="small", y="big"))
    assert [each["base_model"] for each in diff(project).json["comparisons"]] == ["b", "a"]


def test_duplicates_pair_by_their_expectations_or_are_called_ambiguous(project):
    base = [saying("1", "a", expectation_hash="e"), saying("1", "b", expectation_hash="f")]
    head = [saying("1", "x", expectation_hash="f"), saying("1", "y", expectation_hash="e")]
    write_sides(project, base, head)
    renamed = diff(project).json["comparisons"][0]["renamed"]
    assert [each["old"]["case"] for each in renamed] == ["b", "a"]

    write_sides(project, [saying("1", "a"), saying("1", "b")], [saying("1", "x"), saying("1", "y")])
    [comparison] = diff(project).json["comparisons"]
    assert (comparison["added"], comparison["removed"]) == (["x", "y"], ["a", "b"])
    assert "new or renamed" in project.misroute("diff").out


def test_any_mix_of_renames_pairs_each_case_with_itself():
    def run(suites, labels, ids):
        results, configurations = [], {}
        for model, label in enumerate(labels):
            configurations[str(model)] = Configuration([], None, {"model": str(model)})
            for number, case in enumerate(ids):
                facts = (suites[number], case, label, None, Outcome.PASS, True, True, False, [])
                results.append(Result(*facts, configuration=str(model), messages_hash=str(number)))
        return Report(True, results, configurations)

    rng = random.Random(1)
    base = run("sssttt", "ab", "123456")
    for _ in range(200):
        labels = rng.choice(["ab", "xb", "ay", "xy"])
        head = run(rng.choices("stu", k=6), labels, rng.sample("123456789", 6))
        pairs = [pair for group in pair_reports(base, head).groups for pair in group.pairs]
        assert len(pairs) == 12
        assert all(old.configuration == new.configuration for old, new in pairs)


def rename_everything(project, cases):
    project.suite(cases, models={"best": project.model()}, system="Be brief.")
    (project.path / "evals/shop.eval.yaml").rename(project.path / "evals/store.eval.yaml")


def test_the_gate_follows_renames(project, endpoint):
    project.suite([ORDER, SUM])
    endpoint.script = RIGHT
    project.accept()
    rename_everything(project, [ORDER | {"id": "sum"}, SUM | {"id": "order"}])
    endpoint.script = {ORDER["prompt"]: WRONG, SUM["prompt"]: RIGHT}
    run = project.record()
    run.assert_outcomes(failed=1, xfailed=1)
    run.stdout.fnmatch_lines(
        ["*wrong_tool (passed in the baseline)", "1 case broke: sum[[]best[]]"]
    )
    run.stdout.no_fnmatch_line("* removed: *")


def test_a_partial_accept_keeps_a_renamed_case_that_did_not_run(project, endpoint):
    project.suite([ORDER, SUM])
    endpoint.script = {ORDER["prompt"]: RIGHT}
    project.accept()
    rename_everything(project, [ORDER | {"id": "status"}, SUM])
    project.accept("-k", "sum")
    kept = project.results("baseline")["status"]
    assert (kept["suite"], kept["model"], kept["passed"]) == ("store", "best", True)
    assert len(project.report("baseline")["results"]) == 2


def test_an_accept_of_one_suite_keeps_a_renamed_suite_that_was_not_loaded(project, endpoint):
    project.suite([SUM])
    shop = project.path / "evals/shop.eval.yaml"
    project.write("evals/old.eval.yaml", shop.read_text())
    project.accept()
    (project.path / "evals/old.eval.yaml").rename(project.path / "evals/new.eval.yaml")
    project.accept("--ignore=evals/new.eval.yaml")
    assert [each["suite"] for each in project.report("baseline")["results"]] == ["old", "shop"]
    project.accept()
    assert [each["suite"] for each in project.report("baseline")["results"]] == ["new", "shop"]
