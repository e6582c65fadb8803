"""The baseline learns only what was confirmed, and drift is red at night."""

import itertools
import re

import pytest
from support.endpoint import Raw, call
from test_retest import CASE, FORBIDDEN, OTHER, RIGHT, WRONG, WRONG_ARGUMENTS, Branch

FLAGS_THAT_CHANGE_NOTHING = [[], ["--misroute=record"], ["-k", "order"]]


@pytest.fixture
def branch(project):
    return Branch(project)


def begin(project, *first, then):
    """A project whose first recording has these answers."""
    answers = itertools.chain(first, itertools.repeat(then))
    project.endpoint.script = lambda request: next(answers)
    project.suite([CASE], system="A", retest=None)
    return project.accept()


def answer(project, system, *first, then):
    answers = itertools.chain(first, itertools.repeat(then))
    project.endpoint.script = lambda request: (
        next(answers) if system in str(request.messages) else RIGHT
    )
    project.suite(system=system, retest=None)


def replays_alike(project, status):
    """Before and after an accept and a prune, and with no request."""
    retest = project.results()["order-status"]["retest"]
    project.endpoint.requests.clear()
    for flags in FLAGS_THAT_CHANGE_NOTHING:
        assert project.run(*flags).ret == status
        assert project.results()["order-status"]["retest"] == retest
    project.run("--misroute-accept", "--misroute-prune")
    baseline = project.files("reports")["reports/baseline.json"]
    for flags in [*FLAGS_THAT_CHANGE_NOTHING, ["--misroute-accept"]]:
        assert project.run(*flags).ret == 0
        assert project.results()["order-status"]["retest"] == retest
    assert project.files("reports")["reports/baseline.json"] == baseline
    assert project.endpoint.requests == []


def test_a_first_failure_by_chance_is_protected(project):
    begin(project, WRONG, then=RIGHT).stdout.fnmatch_lines(
        ["*passed 3 of 3 more times; it mostly passes"]
    )
    replays_alike(project, 0)
    answer(project, "Edited", then=WRONG)
    assert project.record().ret == 1
    assert project.misroute("diff", "--fail-on", "lost").status == 1


def test_a_steady_first_failure_is_asked_twice_more_and_never_again(project):
    begin(project, then=WRONG)
    assert len(project.endpoint.requests) == 3
    replays_alike(project, 0)
    answer(project, "Edited", then=WRONG)
    assert project.record().ret == 0
    assert len(project.endpoint.requests) == 1


def test_a_reworded_case_that_mostly_passes_is_not_lost(project, branch):
    branch.edit("A", WRONG, cases=[CASE | {"prompt": "reworded"}, OTHER])
    answers = iter([WRONG])
    project.endpoint.script = lambda request: next(answers, RIGHT)
    assert project.record().ret == 0
    assert project.misroute("diff", "main", "--fail-on", "lost").status == 0


def test_a_lucky_pass_stays_a_known_failure(project):
    begin(project, then=WRONG)
    answer(project, "Lucky", RIGHT, RIGHT, then=WRONG)
    output = project.record().stdout
    output.fnmatch_lines(["*the pass was luck*"])
    output.no_fnmatch_line("*1 fixed*")
    replays_alike(project, 0)
    assert project.results("baseline")["order-status"]["passed"] is False
    assert project.misroute("diff", "--fail-on", "change").status == 0
    answer(project, "Harmless", then=WRONG)
    assert project.record().ret == 0


def test_a_forbidden_call_in_the_retest_of_a_fix_is_red(project):
    begin(project, then=WRONG)
    answer(project, "Lucky", RIGHT, then=FORBIDDEN)
    project.record().stdout.fnmatch_lines(["*worse than in the baseline: a forbidden call*"])
    assert project.misroute("diff", "--fail-on", "lost").status == 1
    replays_alike(project, 1)


def test_a_confirmed_fix_is_protected(project):
    begin(project, then=WRONG)
    answer(project, "Mended", then=RIGHT)
    project.record().stdout.fnmatch_lines(
        ["1 case got fixed:", "*passed 4 of 4 more times; it is*"]
    )
    replays_alike(project, 0)
    answer(project, "Broken", then=WRONG)
    assert project.record().ret == 1


def test_a_fall_to_a_coin_toss_is_real(project, branch):
    branch.edit("B")
    branch.answers["B"] = itertools.cycle([WRONG, RIGHT])
    assert branch.is_red("--misroute=record")
    assert branch.retest["verdict"] == "real"


def test_a_case_that_always_wavered_is_not_tried_as_a_steady_one(project):
    begin(project, WRONG, WRONG, then=RIGHT)
    assert project.results("baseline")["order-status"]["steadiness"] == [3, 5]
    answer(project, "Edited", WRONG, RIGHT, WRONG, RIGHT, then=WRONG)
    assert project.accept().ret == 0
    assert project.results()["order-status"]["retest"]["head"] == [2, 3]
    assert project.results("baseline")["order-status"]["steadiness"] == [5, 9]


def test_drift_is_outside_and_stays_red_at_night_until_a_rerecord_is_accepted(project, branch):
    branch.edit("B", then=WRONG)
    branch.says("A", then=WRONG)
    assert not branch.is_red("--misroute=record")
    project.run().stdout.fnmatch_lines(
        ["1 case failed, but not because*", "*0 of 8 times before and 0 of 8*"]
    )
    replays_alike(project, 0)
    for flags in (["--misroute=live"], ["--misroute=rerecord"], []):
        assert project.run(*flags).ret == 1
    project.run("--misroute=rerecord", "--misroute-accept")
    assert project.run().ret == project.run("--misroute=live").ret == 0


@pytest.mark.parametrize("mode", ["live", "rerecord"])
def test_outside_excuses_nothing_when_all_is_asked_anew(project, branch, mode):
    branch.edit("B", then=WRONG)
    branch.says("A", then=WRONG)
    assert branch.is_red(f"--misroute={mode}")


def test_a_worse_failure_is_not_outside(project):
    expect = {"tool": "get_order", "args": {"order_id": "A1"}}
    branch = Branch(project, cases=[CASE | {"expect": expect}, OTHER])
    branch.edit("B", then=WRONG)
    branch.says("A", then=WRONG_ARGUMENTS)
    assert branch.is_red("--misroute=record")
    assert "worse" in branch.retest["remark"]


def test_another_address_is_not_outside(project, branch):
    branch.edit("B", then=WRONG, model={"base_url": project.endpoint.url + "/other"})
    branch.says("A", then=WRONG)
    assert branch.is_red("--misroute=record")
    assert "address" in branch.retest["remark"]


def test_an_edit_to_a_filter_is_not_outside(project):
    code = "def pick(prompt, tools):\n    return {}\n"
    project.write("evals/picking.py", code.format(["get_order", "search_orders"]))
    branch = Branch(project, filter="picking.py:pick")
    project.write("evals/picking.py", code.format(["get_order", "search_orders", "get_inventory"]))
    branch.edit("B", then=WRONG)
    branch.says("A", then=WRONG)
    assert branch.is_red("--misroute=record")
    assert "filter" in branch.retest["remark"]
    assert branch.is_red()


@pytest.mark.parametrize("mode", ["live", "rerecord"])
@pytest.mark.parametrize(
    ("first", "then", "is_red"),
    [(WRONG, RIGHT, False), (WRONG, WRONG, True), (FORBIDDEN, RIGHT, True)],
    ids=["noise", "steady", "forbidden"],
)
def test_the_night_retests(project, branch, mode, first, then, is_red):
    branch.says("A", first, then=then)
    assert branch.is_red(f"--misroute={mode}") is is_red
    assert branch.is_red() is (is_red and mode == "rerecord")


def test_a_critical_case_is_red_at_night_at_once(project):
    branch = Branch(project, cases=[CASE | {"critical": True}, OTHER])
    branch.says("A", WRONG)
    assert branch.is_red("--misroute=live")


def many_fail(project, *, has_drifted):
    cases = [{"id": f"c{n}", "prompt": f"order {n}", "expect": "get_order"} for n in range(13)]
    project.endpoint.script = lambda request: call("get_order", order_id="A1")
    project.suite(cases, system="A", retest=None)
    project.accept()
    project.suite(system="B", retest=None)
    project.endpoint.script = lambda request: (
        WRONG if has_drifted or request.messages[0]["content"] == "B" else RIGHT
    )


@pytest.mark.parametrize(("has_drifted", "red"), [(False, 13), (True, 3)])
def test_retests_stop_after_ten_unless_the_run_is_accepted(project, has_drifted, red):
    many_fail(project, has_drifted=has_drifted)
    recorded = project.record()
    recorded.assert_outcomes(failed=red, xfailed=13 - red)
    assert ("Record the main branch again" in recorded.stdout.str()) is has_drifted
    results = project.results()
    assert sum("retest" in result for result in results.values()) == 10
    project.endpoint.requests.clear()
    for flags in ([], ["--misroute=record"], ["--misroute-prune"], []):
        project.run(*flags).assert_outcomes(failed=red, xfailed=13 - red)
        assert project.results() == results
    assert project.endpoint.requests == []
    for kind in ("broken", "lost"):
        assert project.misroute("diff", "--fail-on", kind).status != 0
    project.run("--misroute-accept").assert_outcomes(failed=3, xfailed=10)
    assert project.accept().ret == 0
    assert all("retest" in result for result in project.results("baseline").values())


@pytest.mark.parametrize("setting", ["headers", "query"])
def test_other_headers_or_another_query_are_not_outside(project, branch, setting):
    models = {
        "headers": {"headers": {"x-route": "cheap"}},
        "query": {"base_url": project.endpoint.url + "?route=cheap"},
    }
    branch.edit("B", then=WRONG, model=models[setting])
    branch.says("A", then=WRONG)
    assert branch.is_red("--misroute=record")
    assert "headers" in branch.retest["remark"]
    replays_alike(project, 1)


def test_a_rotated_key_is_no_other_header(project):
    branch = Branch(project, model={"headers": {"x-route": "a", "api-key": "one"}})
    branch.edit("B", then=WRONG, model={"headers": {"x-route": "a", "api-key": "two"}})
    branch.says("A", then=WRONG)
    assert not branch.is_red("--misroute=record")


def age_answers(project):
    for folder in ("cassettes", ".misroute"):
        for name, data in project.files(folder).items():
            project.write(name, re.sub(rb"(recorded_at\W+)\d{4}", rb"\g<1>2020", data))


@pytest.mark.parametrize(("before", "now"), [(RIGHT, WRONG), (WRONG, RIGHT)])
def test_an_earlier_retest_does_not_speak_for_the_old_request_today(project, branch, before, now):
    branch.edit("B", then=WRONG)
    branch.says("A", then=before)
    project.record()
    age_answers(project)
    branch.edit("C", then=WRONG)
    branch.says("A", then=now)
    assert branch.is_red("--misroute=record") is (now is RIGHT)
    replays_alike(project, int(now is RIGHT))


def test_the_next_wording_reuses_the_old_request_s_answers(project, branch):
    for system in "BC":
        branch.edit(system, then=WRONG)
        assert branch.is_red("--misroute=record")
    assert branch.asked == {"C": 6}


def serve(project, branch, model):
    def script(request):
        reply = branch.route(request)
        message = {"role": "assistant", "content": "Hello."}
        if request.prompt == "order":
            function = {"name": "search_orders", "arguments": "{}"}
            if reply is RIGHT:
                function = {"name": "get_order", "arguments": '{"order_id": "A1"}'}
            message["tool_calls"] = [{"id": "c", "type": "function", "function": function}]
        return Raw({"model": model, "choices": [{"message": message, "finish_reason": "stop"}]})

    project.endpoint.script = script


def test_an_earlier_model_does_not_speak_for_the_old_request(project, branch):
    serve(project, branch, "m-1")
    branch.edit("B", then=WRONG)
    assert branch.is_red("--misroute=record")
    serve(project, branch, "m-2")
    branch.edit("C", then=WRONG)
    branch.says("A", then=WRONG)
    assert not branch.is_red("--misroute=record")
    replays_alike(project, 0)


@pytest.mark.parametrize("model", ["m-1", "m-2"])
def test_no_edit_is_guessed_for_a_critical_case_if_the_model_changed(project, model):
    branch = Branch(project, cases=[CASE | {"critical": True}, OTHER])
    serve(project, branch, "m-1")
    project.run("--misroute=rerecord", "--misroute-accept")
    serve(project, branch, model)
    branch.edit("B", then=WRONG)
    assert project.record().ret == 1
    output = project.misroute("diff", "--fail-on", "lost")
    assert output.status == 1
    assert ("likely cause of" in output.out) is (model == "m-1")


def test_a_case_that_always_wavered_is_red_at_night_only_if_it_never_passes(project):
    begin(project, WRONG, WRONG, then=RIGHT)
    answer(project, "A", *[WRONG] * 20, RIGHT, then=WRONG)
    assert project.run("--misroute=live").ret == 0
    assert project.run("--misroute=live").ret == 1
