"""`misroute settle`, after two branches have each edited a tool."""

import subprocess

import pytest
from support.branches import cases, catalogue, model, says
from support.reports import report, result

from misroute.engine.merging import merged_baseline
from misroute.reports.files import read_report


@pytest.fixture(autouse=True)
def _only_our_plugin(project, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p misroute.plugin")


def diverge(project, on_main, on_topic, how="merge"):
    def accept(descriptions):
        project.suite(cases(2), catalogue=catalogue(**descriptions))
        project.accept("--misroute-prune")
        project.git("add", "--all")
        project.git("commit", "-m", "change")

    project.git("init")
    project.write(".gitignore", "latest.json\n")
    accept({})
    project.git("branch", "topic")
    accept(on_main)
    project.git("switch", "topic")
    accept(on_topic)
    with pytest.raises(subprocess.CalledProcessError):
        project.git(how, "main")
    project.endpoint.requests.clear()


def unmerged(project):
    return project.git("diff", "--name-only", "--diff-filter=U").stdout.split()


def test_one_command_settles_them_but_accepts_no_break_unasked(project, endpoint):
    def only_both_break(case, request):
        return case == "c1" and says(request, "t0", "main") and says(request, "t9", "topic")

    endpoint.script = model(only_both_break)
    diverge(project, {"t0": "From main."}, {"t9": "From topic."})
    assert {"reports/baseline.json", "cassettes/shop/main/c0.json"} <= set(unmerged(project))

    stopped = project.misroute("settle")
    assert (stopped.status, "misroute settle --accept" in stopped.out) == (1, True)
    assert unmerged(project)
    assert project.misroute("diff").out.startswith("Worse: 1 of")

    assert project.misroute("settle", "--accept").status == 0
    assert len(endpoint.requests) == 2
    assert unmerged(project) == []
    project.git("commit", "--no-edit")
    assert project.git("status", "--porcelain").stdout == ""
    assert len(project.files("cassettes")) == 3  # two cases, and one catalogue
    project.run().assert_outcomes(passed=1, xfailed=1)
    assert project.misroute("diff", "--fail-on", "change").status == 0


def test_in_a_rebase_ones_own_files_come_first_and_no_answer_is_bought_twice(project, endpoint):
    endpoint.script = model(lambda *_: False)
    diverge(project, {"t0": "From main."}, {"t0": "From topic."}, "rebase")
    refused = project.misroute("settle")
    assert refused.status == 2
    assert "evals/tools.json still holds a merge conflict" in refused.err

    project.suite(catalogue=catalogue(t0="From topic."))
    assert project.misroute("settle").status == 0
    assert endpoint.requests == []
    assert unmerged(project) == ["evals/tools.json"]
    project.run().assert_outcomes(passed=2)


def test_outside_git_it_says_so(project):
    refused = project.misroute("settle")
    assert (refused.status, "there is no merge to settle" in refused.err) == (2, True)


def test_the_baseline_keeps_what_either_side_accepted(project):
    def side(**passes):
        results = [result(case, "pass" if ok else "wrong_tool") for case, ok in passes.items()]
        return read_report(project.write("side.json", report(results)))

    merged = merged_baseline(
        side(we_fixed=False, they_fixed=False, we_broke=True, they_broke=True),
        side(we_fixed=True, they_fixed=False, we_broke=False, they_broke=True, ours=True),
        side(we_fixed=False, they_fixed=True, we_broke=True, they_broke=False, theirs=True),
    )
    passing = {each.case for each in merged.results if each.passed}
    assert (len(merged.results), passing) == (6, {"we_fixed", "they_fixed", "ours", "theirs"})
