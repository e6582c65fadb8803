"""A case that passed and fails after an edit is asked again, under both configurations."""

import itertools
import json
import random
import shutil
import time
from collections import Counter

import pytest
from support.endpoint import Raw, call
from support.project import shop_tools

import misroute
from misroute.core.results import Retest, RetestVerdict
from misroute.diffing.sequential import SequentialTest
from misroute.plugin import terminal

RIGHT = call("get_order", order_id="A1")
WRONG = call("search_orders")
WRONG_ARGUMENTS = call("get_order", order_id="B2")
FORBIDDEN = call("cancel_order", order_id="A1")
FAULT = Raw({"error": {"message": "no"}}, 400)
CASE = {"id": "order-status", "prompt": "order", "expect": "get_order", "forbid": "cancel_order"}
OTHER = {"id": "hello", "prompt": "hello", "expect": "no_tool"}


class Branch:
    """A project with an accepted, committed baseline under the system prompt `A`."""

    def __init__(self, project, **keys):
        self.project = project
        self.keys = {"retest": None, **keys}
        self.answers = {}
        project.endpoint.script = self.route
        self.edit("A", cases=keys.get("cases", [CASE, OTHER]))
        project.accept()
        project.git("init")
        project.git("add", ".")
        project.git("commit", "-m", "base")

    def route(self, request):
        if request.prompt != "order":
            return "Hello."
        return next(self.answers.get(request.messages[0]["content"], iter([])), RIGHT)

    def edit(self, system, *first, then=RIGHT, **keys):
        """Sets the system prompt, and what the case is answered under it."""
        self.says(system, *first, then=then)
        self.project.suite(**{"system": system, **self.keys, "cases": None, **keys})
        self.project.endpoint.requests.clear()

    def says(self, system, *first, then=RIGHT):
        self.answers[system] = itertools.chain(first, itertools.repeat(then))

    @property
    def retest(self):
        return self.project.results()["order-status"].get("retest")

    @property
    def asked(self):
        orders = [each for each in self.project.endpoint.requests if each.prompt == "order"]
        return Counter(each.messages[0]["content"] for each in orders)

    def is_red(self, *flags):
        """By pytest and by `diff main`, which must agree."""
        by_pytest = self.project.run(*flags).ret
        assert self.project.misroute("diff", "main", "--fail-on", "broken").status == by_pytest
        return by_pytest == 1


@pytest.fixture
def branch(project):
    return Branch(project)


def test_a_real_break_is_red_and_says_so(project, branch):
    branch.edit("B", then=WRONG)
    result = project.record()
    result.assert_outcomes(passed=1, failed=1)
    words = "passed 4 of 4 times before and 0 of 5 now; that is not chance"
    result.stdout.fnmatch_lines([f"  retest    {words}", f"  order-status[[]main[]]: {words}"])
    against = project.results("baseline")["order-status"]["configuration"]
    assert branch.retest == {"verdict": "real", "base": [4, 4], "head": [0, 5], "against": against}
    assert branch.asked == {"A": 4, "B": 6}
    assert branch.is_red()


@pytest.mark.parametrize("mode", ["record", "rerecord", "live"])
def test_a_failure_by_chance_is_excused(project, branch, mode):
    branch.edit("B", WRONG)
    assert not branch.is_red(f"--misroute={mode}")
    assert (branch.retest["verdict"], branch.retest["head"]) == ("noise", [6, 6])
    assert project.results()["order-status"]["passed"] is False  # accuracy takes the first answer


def test_replay_agrees_before_and_after_an_accept_and_a_prune(project, branch):
    branch.edit("B", WRONG)
    project.record()
    recorded, files = project.report(), project.files("cassettes")
    project.endpoint.requests.clear()
    for flags in ([], ["--misroute=record"], ["--misroute-accept"], ["-k", "not nothing"]):
        assert not branch.is_red(*flags)
        assert project.report() == recorded
    assert project.files("cassettes") == files
    assert not branch.is_red("--misroute-prune")
    assert not branch.is_red()
    assert project.misroute("diff", "--fail-on", "change").status == 0
    assert project.endpoint.requests == []


def test_an_accepted_break_stays_red_against_main(project, branch):
    branch.edit("B", then=WRONG)
    project.accept()
    project.run().assert_outcomes(passed=1, xfailed=1)
    assert branch.retest["verdict"] == "real"
    assert project.misroute("diff", "main", "--fail-on", "broken").status == 1


@pytest.mark.parametrize("loses_its_retest", [False, True])
def test_an_excused_case_stays_protected(project, branch, loses_its_retest):
    branch.edit("B", WRONG)
    project.accept()
    if loses_its_retest:
        for path in project.path.glob("cassettes/shop/main/*.retest.*"):
            path.unlink()
        project.accept()
    branch.edit("C", then=WRONG)
    project.record().assert_outcomes(passed=1, failed=1)
    assert branch.retest["verdict"] == "real"
    assert branch.asked == {"B": 4, "C": 6}
    assert project.misroute("diff", "--fail-on", "broken").status == 1


@pytest.fixture
def known_failure(project):
    """A branch whose base, `B`, has the right tool and the wrong arguments."""
    expect = {"tool": "get_order", "args": {"order_id": "A1"}}
    branch = Branch(project, cases=[{**CASE, "expect": expect}, OTHER])
    branch.edit("B", then=WRONG_ARGUMENTS)
    project.accept()
    project.git("add", ".")
    project.git("commit", "-m", "a known failure")
    return branch


@pytest.mark.parametrize(("then", "verdict"), [(WRONG_ARGUMENTS, "noise"), (WRONG, "real")])
def test_a_known_failure_that_gets_worse_is_retested(project, known_failure, then, verdict):
    known_failure.edit("C", WRONG, then=then)
    finding = {"noise": "the failure was chance", "real": "that is not chance"}[verdict]
    project.record().stdout.fnmatch_lines([f"*: did no worse than the known failure *; {finding}"])
    recorded = project.report()
    assert known_failure.is_red() is (verdict == "real")
    project.accept()
    assert project.run().ret == 0
    assert project.report() == recorded
    assert project.misroute("diff", "main", "--fail-on", "broken").status == (verdict == "real")


def test_an_excused_known_failure_does_not_have_to_pass_later(project, known_failure):
    known_failure.edit("C", WRONG, then=WRONG_ARGUMENTS)
    project.accept()
    known_failure.edit("D", then=WRONG_ARGUMENTS)
    assert project.record().ret == 0
    assert known_failure.asked == {"D": 1}


def test_the_retest_of_a_known_failure_excuses_no_lost_pass(project, known_failure):
    known_failure.edit("C", WRONG, then=WRONG_ARGUMENTS)
    project.record()
    baseline = project.report("baseline")
    for result in baseline["results"]:
        result.update(passed=True, outcome="pass")
    (project.path / "reports/baseline.json").write_text(json.dumps(baseline))
    assert project.misroute("diff", "--fail-on", "broken").status == 1
    assert project.run().ret == 1


def test_a_diff_honours_only_a_retest_against_its_base(project, branch):
    branch.edit("B")
    project.accept()
    branch.edit("C", WRONG)
    assert project.record().ret == 0
    refused = project.misroute("diff", "main", "--fail-on", "broken")
    assert refused.status == 1
    assert "--misroute-against" in refused.out
    project.endpoint.requests.clear()
    assert not branch.is_red("--misroute=record", "--misroute-against=main")
    assert branch.asked == {}  # the head's answers are not bought again
    for flags in ([], ["--misroute=record"], ["--misroute-accept"], []):
        assert not branch.is_red(*flags)


def test_a_retest_against_a_revision_follows_a_renamed_case(project, branch):
    branch.edit("B", cases=[CASE | {"id": "other-id"}, OTHER])
    project.accept()
    branch.edit("C", WRONG)
    assert not branch.is_red("--misroute=record", "--misroute-against=main")
    assert branch.asked == {"C": 7}


def test_an_unknown_revision_stops_the_run_before_any_request(project, branch):
    branch.edit("B")
    assert project.record("--misroute-against=nowhere").ret == pytest.ExitCode.USAGE_ERROR
    assert project.endpoint.requests == []


@pytest.mark.parametrize(
    ("base_passes", "head_passes", "is_red"), [(13, 11, True), (12, 0, False), (24, 12, False)]
)
def test_an_undecided_retest_is_red_if_most_say_so(base_passes, head_passes, is_red):
    retest = Retest(RetestVerdict.UNDECIDED, (base_passes, 24), (head_passes, 24), "")
    assert retest.excuses is not is_red


@pytest.mark.parametrize(("written", "limit"), [(12, 24), (23, 24), (True, 48), (26, 26)])
def test_a_limit_that_gives_false_alarms_is_raised(project, written, limit):
    branch = Branch(project, retest=written)
    branch.edit("B", WRONG, *[WRONG, RIGHT, RIGHT, RIGHT, RIGHT] * 10)  # too good to be a break
    project.record()
    assert branch.retest["head"][1] == limit


def test_a_suite_that_does_not_mention_retests_has_them(project, branch):
    branch.edit("B", WRONG)
    assert "retest" not in (project.path / "evals/shop.eval.yaml").read_text()
    project.record().assert_outcomes(passed=1, xfailed=1)


@pytest.mark.parametrize(("side", "rest"), [("A", {"A": 2, "B": 2}), ("B", {"A": 1, "B": 2})])
def test_a_retest_that_is_cut_short_is_red_and_goes_on_later(project, branch, side, rest):
    branch.edit("B", then=WRONG)
    if side == "A":
        branch.says("A", RIGHT, RIGHT, FAULT)
    else:
        branch.says("B", *[WRONG] * 4, FAULT, then=WRONG)
    assert branch.is_red("--misroute=record")
    project.run().stdout.fnmatch_lines(["  retest    it was cut short. To go on: *record"])
    assert branch.is_red("--misroute-prune")
    assert project.run("--misroute-accept").ret == 1
    assert project.results("baseline")["order-status"]["passed"]
    project.endpoint.requests.clear()
    project.record()
    assert (branch.retest["verdict"], branch.asked) == ("real", rest)


@pytest.mark.parametrize(
    ("first", "keys"),
    [
        (FORBIDDEN, {}),
        (WRONG, {"cases": [CASE | {"critical": True}, OTHER]}),
        (WRONG, {"cases": [CASE | {"forbid": "get_inventory"}, OTHER]}),
        (WRONG, {"retest": False}),
        (WRONG, {"model": {"model": "other", "base_url": "ELSEWHERE"}}),
    ],
    ids=["forbidden", "critical", "edited", "switched off", "the base's host is gone"],
)
def test_what_no_retest_excuses(project, branch, first, keys):
    keys = json.loads(json.dumps(keys).replace("ELSEWHERE", project.endpoint.url + "/other"))
    branch.edit("B", first, **keys)
    assert branch.is_red("--misroute=record")
    assert branch.asked == {"B": 1}


def test_a_failure_that_is_recorded_anew_without_an_edit_is_not_excused(project, branch):
    (project.path / "cassettes/shop/main/order-status.json").unlink()
    project.git("commit", "-am", "without its cassette")
    shutil.rmtree(project.path / ".misroute")
    branch.says("A", WRONG)
    project.record().assert_outcomes(passed=1, failed=1)
    assert branch.retest is None


def test_a_forbidden_call_in_a_retest_makes_it_real(project, branch):
    branch.edit("B", WRONG, RIGHT, FORBIDDEN)
    assert branch.is_red("--misroute=record")
    assert "forbidden" in branch.retest["remark"]


def test_a_case_with_samples_is_retested_with_all_of_them(project):
    branch = Branch(project, samples=2)
    branch.edit("B")
    branch.answers["B"] = itertools.cycle([RIGHT, WRONG])
    assert branch.is_red("--misroute=record")
    assert (branch.retest["head"], branch.asked) == ([0, 5], {"A": 8, "B": 12})
    assert branch.is_red()


def test_a_retest_that_is_not_recorded_yet_names_the_command(project):
    branch = Branch(project, retest=False)
    branch.edit("B", WRONG)
    project.record().assert_outcomes(passed=1, failed=1)
    branch.edit("B", retest=None)
    project.run().stdout.fnmatch_lines(["  retest    not recorded yet. Run: *--misroute=record"])
    assert not branch.is_red("--misroute=record")
    assert branch.asked == {"B": 6}


def test_a_retest_follows_renames_of_the_case_and_its_tool(project, branch):
    tools = shop_tools()
    tools[1]["name"] = "find_order"
    case = CASE | {"expect": "find_order"}
    renamed = call("find_order", order_id="A1")
    branch.edit(
        "B",
        WRONG,
        renamed,
        renamed,
        *[WRONG] * 3,
        then=renamed,
        catalogue=tools,
        cases=[case, OTHER],
    )
    assert not branch.is_red("--misroute=record")
    assert branch.retest["base"][0] == branch.retest["base"][1] >= 3
    project.accept()
    branch.edit("B", catalogue=tools, cases=[case | {"id": "other-id"}, OTHER])
    assert not branch.is_red("--misroute=record", "--misroute-prune")
    assert not branch.is_red()
    assert project.endpoint.requests == []


def test_prune_takes_a_retest_that_nothing_rests_on(project, branch):
    branch.edit("B", WRONG)
    project.accept()
    project.run("--misroute-prune", "-k", "hello")
    assert len([name for name in project.files("cassettes") if "retest" in name]) == 2
    branch.edit("C")
    project.record("--misroute-prune")
    names = project.files("cassettes")
    assert [name for name in names if "retest" in name or "_configurations" in name] == []


def test_python_and_xdist_retest_too(project, branch):
    branch.edit("B", WRONG)
    result = project.pytester.runpytest_subprocess("-n2", "--misroute=record")
    result.assert_outcomes(passed=1, xfailed=1)
    run = misroute.evaluate(against="main")
    assert run.ok
    assert run.results[0].retest.verdict == "noise"


@pytest.mark.parametrize("value", [11, 1, "often", 1001, [24]])
def test_a_bad_value_is_refused_with_its_line(project, value):
    project.suite([CASE], retest=value)
    project.run().stdout.fnmatch_lines(["*shop.eval.yaml:*: `retest` should be true, false or*12*"])


def verdicts(base_rate, head_rate, suspects, runs=4000):
    chance = random.Random(1)
    found = Counter()
    for _ in range(runs):
        test = SequentialTest(24, suspects)
        while test.verdict is None:
            test.add(chance.random() < base_rate, chance.random() < head_rate)
        found[test.verdict] += 1
    return found


def test_a_long_test_of_an_unsteady_case_ends_as_noise():
    assert SequentialTest(24, 200, pairs=12, base_passes=9, head_passes=4).verdict is None
    assert SequentialTest(24, 200, pairs=13, base_passes=10, head_passes=4).verdict == "noise"


@pytest.mark.parametrize("suspects", [1, 20])
def test_the_sequential_test_keeps_its_error_rates(suspects):
    for rate in (0.5, 0.7, 0.95):
        assert verdicts(rate, rate, suspects)["real"] <= 4000 / 100 / suspects + 2
    assert verdicts(0.95, 0.05, suspects)["real"] >= 0.99 * 4000


def test_progress_says_that_a_case_is_being_retested(project, monkeypatch):
    branch = Branch(project, cases=[CASE])
    branch.edit("B", then=WRONG, cases=[CASE])
    monkeypatch.setattr(terminal, "INTERVAL", 0)
    project.endpoint.script = lambda request: time.sleep(0.3) or branch.route(request)
    project.record().stdout.fnmatch_lines(["misroute: 0 of 1 case done, 1 being retested; *"])
