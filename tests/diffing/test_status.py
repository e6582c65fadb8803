"""One verdict in every format and in the exit status, and the cases that are not the head's."""

import random
import re

import pytest
from support.project import tool
from support.reports import report, result
from support.screens import screen

import misroute

WORDS = {"worse": "Worse", "no_worse": "No worse", "better": "Better", "incomplete": "Incomplete"}
EXITS = {"worse": 1, "no_worse": 0, "better": 0, "incomplete": 2}


def entry(case, outcome, side, served_by=None, **fields):
    own = {"prompt": case, "expected_tools": ["get_order"], "configuration": side}
    found = result(case, outcome, **own | fields)
    for step in found["samples"][0]["steps"]:
        step["served_by"] = served_by
    return found


def retest(verdict, **fields):
    counts = {"real": (8, 0), "noise": (8, 7), "outside": (0, 0), "undecided": (4, 4)}[verdict]
    base, head = ([passed, 8] for passed in counts)
    return {"verdict": verdict, "base": base, "head": head, "against": "baseline", **fields}


def write(project, base, head, complete=True):
    for name, results in (("baseline", base), ("latest", head)):
        told = {"tools": [tool("get_order", name)], "system": None, "model": {"model": "m"}}
        whole = report(results, complete or name == "baseline", configurations={name: told})
        project.write(f"reports/{name}.json", whole)


def random_sides(chance):
    base, head = [], []
    for number in range(chance.choice([1, 2, 4, 9])):
        case = f"c{number}"
        before = chance.choice(["pass", "pass", "wrong_tool", "wrong_arguments"])
        now = chance.choice([before, before, "pass", "wrong_tool", "wrong_arguments"])
        fields = {}
        verdict = chance.choice(["real", "noise", "outside", "undecided", None])
        if verdict and now != before:
            fields["retest"] = retest(verdict, kind="fix" if now == "pass" else "break")
        oddity = chance.randrange(50)
        if oddity == 0:
            now, fields = "stale", {}
        elif oddity == 1 and now != "pass":
            fields = {"retest_stop": "ten_outside"}
        elif oddity in (2, 3):
            fields["prompt"] = "Reworded."
        elif oddity == 4:
            fields["critical"] = True
        elif oddity == 5:
            fields["expectation_hash"] = "edited"
        if oddity != 6:
            base.append(entry(case, before, "baseline"))
        if oddity not in (7, 8):
            head.append(entry(case, now, "latest", **fields))
    return base, head, chance.random() > 0.05


def test_the_headlines_the_status_and_the_exit_status_agree(project):
    chance = random.Random(0)
    seen = set()
    for number in range(80):
        write(project, *random_sides(chance))
        shown = project.misroute("diff", "--format", "json", "--fail-on", "lost")
        status = shown.json["status"]
        seen.add(status)
        assert shown.status == EXITS[status]
        found = misroute.diff()
        assert found.status == status
        assert found.render("terminal").startswith(f"{WORDS[status]}: ")
        title = found.render("markdown").splitlines()[0].replace("*", "")
        assert title.startswith(f"## {WORDS[status]}: ")
        says_lost = re.search(r"\b[1-9]\d* of \d+ cases? broke|deleted|weakened", title)
        if status == "worse":
            assert says_lost
        if number % 20 == 0:
            assert f"<title>misroute diff: {WORDS[status]}: " in found.render("html")
    assert seen == set(WORDS)


def test_the_headline_is_a_sentence(project):
    base = [entry(f"c{n}", "pass", "baseline") for n in range(61)]
    head = [entry(f"c{n}", "wrong_tool" if n < 3 else "pass", "latest") for n in range(60)]
    write(project, base, head)
    assert project.misroute("diff").out.startswith(
        "Worse: 3 of 60 cases broke, and 1 was deleted\n"
    )


@pytest.mark.parametrize(("verdict", "status"), [("real", "better"), ("noise", "no_worse")])
def test_a_pass_is_a_fix_only_if_its_retest_confirms_it(project, verdict, status):
    head = entry("a", "pass", "latest", retest=retest(verdict, kind="fix"))
    write(project, [entry("a", "wrong_tool", "baseline")], [head])
    found = project.misroute("diff", "--format", "json").json
    is_fixed = status == "better"
    assert (found["status"], found["comparisons"][0]["fixed"]) == (status, ["a"] * is_fixed)
    out = project.misroute("diff", "--all").out
    assert ("1 was fixed" in out, "Fixed cases" in out) == (is_fixed, is_fixed)


def write_drift(project, served_by, **fields):
    base = [entry(case, "pass", "baseline", "m-01") for case in ("drifted", "own", "steady")]
    head = [
        entry("drifted", "wrong_tool", "latest", served_by, retest=retest("outside", **fields)),
        entry("own", "wrong_tool", "latest", served_by, retest=retest("real")),
        entry("steady", "pass", "latest", served_by),
    ]
    write(project, base, head)


def test_outside_cases_stand_apart_with_the_model_that_changed(project, snapshot):
    write_drift(project, "m-02 (fp_2)")
    shown = project.misroute("diff")
    assert screen(shown) == snapshot
    assert shown.out.count("m-02") == 1
    [found] = project.misroute("diff", "--format", "json").json["comparisons"]
    assert (found["outside"], [each["case"] for each in found["lost"]]) == (["drifted"], ["own"])
    assert found["served_by"] == {"base": ["m-01"], "head": ["m-02 (fp_2)"]}


@pytest.mark.parametrize("served_by", ["m-01", None])
def test_without_another_name_the_pass_may_have_been_luck(project, served_by):
    write_drift(project, served_by)
    out = project.misroute("diff").out
    assert ("the pass was luck" in out, "The model changed" in out) == (True, False)


def test_no_edit_is_guessed_or_blamed_for_a_case_that_fails_without_it(project):
    head = entry("a", "wrong_tool", "latest", retest=retest("outside", anew=True))
    write(project, [entry("a", "pass", "baseline")], [head])
    found = project.misroute("diff", "--format", "json").json
    assert (found["status"], found["comparisons"][0]["causes"][0]["nearest"]) == ("worse", [])
    assert "likely cause" not in project.misroute("diff", "--all").out.lower()
    assert "old request too, so no edit is to blame" in project.misroute("blame").out


def test_cases_that_wait_for_main_to_be_recorded_make_it_incomplete(project):
    head = entry("a", "wrong_tool", "latest", retest_stop="ten_outside")
    write(project, [entry("a", "pass", "baseline")], [head])
    shown = project.misroute("diff", "--fail-on", "lost")
    assert (shown.status, shown.out.startswith("Incomplete: ")) == (2, True)
    assert "Record the main branch again" in shown.out


def test_only_a_known_change_of_model_makes_a_baseline_out_of_date(project):
    def status(before):
        for name, served_by in (("baseline", before), ("latest", "m-02")):
            project.write(f"reports/{name}.json", report([entry("a", "pass", "", served_by)]))
        return project.misroute("diff", "--fail-on", "change").status

    assert [status(None), status("m-02"), status("m-01")] == [0, 0, 1]
