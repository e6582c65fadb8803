"""`misroute history`, on repositories that the tests write."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support.project import tool
from support.reports import report, result

from misroute.reports.files import format_report, parse_report

BASELINE = "reports/baseline.json"


def text_of(outcomes, description="Gets.", prompts=None):
    """A baseline as misroute lays it out. The outcomes are `pass` or else `wrong_tool`."""
    results = []
    for case, passed in outcomes.items():
        prompt = (prompts or {}).get(case, case)
        outcome = "pass" if passed else "wrong_tool"
        entry = result(case, outcome, prompt=prompt, configuration=description)
        entry["samples"][0]["steps"][0]["usage"] = {"input": 90, "cached_input": 0, "output": 10}
        results.append(entry)
    told = {"tools": [tool("get_order", description)], "system": None, "model": {"model": "m"}}
    data = json.dumps(report(results, configurations={description: told})).encode()
    return format_report(parse_report(data, Path(BASELINE)))


@pytest.fixture
def commit(project):
    project.git("init")

    def commit(outcomes, subject="accept", path=BASELINE, **keys):
        if isinstance(outcomes, dict):
            outcomes = text_of(outcomes, **keys)
        if outcomes is not None:
            (project.path / path).parent.mkdir(parents=True, exist_ok=True)
            (project.path / path).write_bytes(outcomes.encode())
        project.git("add", "--all")
        project.git("commit", "-m", subject, "--date", "2026-08-20T12:00:00Z")
        return project.git("rev-parse", "--short", "HEAD").stdout.strip()

    return commit


def history(project, *args):
    shown = project.misroute("history", "--format", "json", *args)
    assert shown.status == 0, shown.err
    return shown.json


def flips(found):
    return [(each["passed"], each["broken"], each["fixed"]) for each in found["commits"]]


@pytest.fixture
def ids(project, commit):
    ids = [commit({"a": 1, "b": 1, "c": 0}, "Start")]
    ids.append(commit({"a": 0, "b": 1, "c": 0}, "Reword", description="Gets one."))
    commit("Other work.", path="notes.txt")
    ids.append(commit({"a": 1, "b": 1, "c": 1}, "Word it as before"))
    ids.append(commit({"z": 0, "b": 1, "c": 1}, "Rename", prompts={"z": "a"}))
    return ids


def test_each_commit_that_changed_the_baseline_oldest_first(project, ids):
    found = history(project)
    assert [each["commit"] for each in found["commits"]] == ids
    assert flips(found) == [(2, [], []), (1, ["a"], []), (3, [], ["a", "c"]), (2, ["z"], [])]
    assert found["unsteady"] == [{"case": "z", "flips": 3}, {"case": "c", "flips": 1}]
    second = found["commits"][1]
    assert (second["date"], second["scored"]) == ("2026-08-20", 3)
    assert second["tokens"] == {"input": 270, "output": 30}
    assert second["edits"] == [{"tool": "get_order", "kind": "description"}]
    assert flips(history(project, f"{ids[1]}..")) == flips(found)[2:]
    assert history(project, "HEAD..HEAD")["commits"] == []


@pytest.mark.parametrize("case", ["a", "z"])
def test_one_case_under_either_name(project, ids, case):
    found = history(project, "--case", case)
    assert flips(found) == [(1, [], []), (0, ["a"], []), (1, [], ["a"]), (0, ["z"], [])]
    assert found["unsteady"] == [{"case": "z", "flips": 3}]


@pytest.mark.parametrize("args", [[], ["--case", "z"]])
def test_the_screen(project, ids, args, snapshot):
    out = project.misroute("history", *args).out
    for number, commit in enumerate(ids):
        out = out.replace(commit, f"commit{number}")
    assert out == snapshot


def test_a_merge_counts_only_what_it_changed_itself(project, commit):
    commit({"a": 1, "b": 1, "c": 1})
    project.git("checkout", "-b", "topic")
    commit({"z": 0, "b": 1, "c": 1}, prompts={"z": "a"})
    project.git("checkout", "main")
    commit({"a": 1, "b": 0, "c": 1})
    project.git("merge", "--no-commit", "--strategy", "ours", "topic")
    commit({"z": 0, "b": 0, "c": 0}, prompts={"z": "a"})
    found = history(project)
    assert sorted(flips(found)[1:3]) == [(2, ["b"], []), (2, ["z"], [])]
    assert flips(found)[3:] == [(0, ["c"], [])]
    assert found["unsteady"] == [{"case": case, "flips": 1} for case in "bcz"]


def test_other_layouts_are_read_and_unreadable_commits_are_named(project, commit):
    commit(json.dumps(report([result("a", prompt="a")]), indent=2))
    damaged = commit(text_of({"a": 1}).replace('"passed"', "<<<"))
    (project.path / BASELINE).unlink()
    deleted = commit(None)
    commit(text_of({"a": 0}).replace("\n", "\r\n"))
    found = history(project)
    assert flips(found) == [(1, [], []), (0, ["a"], [])]
    assert [each["commit"] for each in found["left_out"]] == [damaged, deleted]
    assert f"{deleted} is left out: it has no baseline" in project.misroute("history").out


def test_a_project_that_moved_into_a_subfolder(project, commit, monkeypatch):
    commit({"a": 1})
    (project.path / "my app").mkdir()
    project.git("mv", "reports", "my app/reports")
    commit("[pytest]\n", path="my app/pytest.ini")
    commit({"a": 0}, path=f"my app/{BASELINE}")
    monkeypatch.chdir(project.path / "my app")
    assert flips(history(project)) == [(1, [], []), (1, [], []), (0, ["a"], [])]


def test_a_shallow_clone_says_so(project, ids, monkeypatch, tmp_path):
    project.git("clone", "--depth", "2", project.path.as_uri(), str(tmp_path / "clone"))
    assert not history(project)["shallow"]
    monkeypatch.chdir(tmp_path / "clone")
    found = history(project)
    assert (found["shallow"], flips(found)) == (True, [(3, [], []), (2, ["z"], [])])
    assert "shallow" in project.misroute("history").out


def test_bad_input_is_named(project, commit):
    def refusal(*args):
        shown = project.misroute("history", *args)
        assert shown.status == 2
        return shown.err

    assert "no commit has a baseline" in refusal()
    commit({"order": 1})
    assert "`order`" in refusal("--case", "ordr")
    assert "nowhere" in refusal("nowhere..")
    shutil.rmtree(project.path / ".git")
    assert "there is no history to read" in refusal()


def test_the_page_has_charts_and_keeps_text_as_text(project, commit):
    hostile = "<script>alert(1)</script>"
    commit({hostile: 1}, hostile)
    assert project.misroute("history", "--format", "html").out.count("<svg") == 2
    commit({hostile: 0}, hostile)
    page = project.misroute("history", "--format", "html").out
    assert (page.count("<svg"), page.count("<path")) == (2, 2)
    assert hostile not in page
    assert not re.search("https?://", page)


def test_an_excused_failure_is_labelled(project, commit):
    commit({"a": 1, "b": 1})
    baseline = json.loads(text_of({"a": 0, "b": 1}, "Gets one."))
    retest = {"verdict": "noise", "base": [3, 3], "head": [3, 3], "against": "Gets."}
    baseline["results"][0]["retest"] = retest
    commit(json.dumps(baseline))
    assert flips(history(project))[1] == (1, [], [])
    assert "not by an edit: `a`" in project.misroute("history", "--format", "markdown").out
    assert "not by an edit" in project.misroute("history", "--case=a", "--format=markdown").out
    assert "not by" not in project.misroute("history", "--case=b", "--format=markdown").out
    assert history(project)["commits"][1]["excused"] == ["a"]
