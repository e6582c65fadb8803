import subprocess

import pytest
from support.endpoint import call
from support.project import shop_tools, tool
from support.reports import report, result


@pytest.fixture(autouse=True)
def _repository(project):
    project.git("init")
    project.write(".gitignore", "latest.json\n")


def commit(project, *outcomes, path="reports/baseline.json"):
    if outcomes:
        project.write(path, report([result(f"c{n}", each) for n, each in enumerate(outcomes)]))
    project.git("add", "--all")
    project.git("commit", "--allow-empty", "-m", "change")


def broken(project, *args):
    shown = project.misroute("diff", "--format", "json", *args)
    assert shown.status == 0, shown.err
    return shown.json["comparisons"][0]["overall"]["broken"]


def refusal(project, *args):
    shown = project.misroute("diff", *args)
    assert shown.status == 2
    return shown.err


def test_a_branch_cannot_accept_what_its_new_tool_took(project, endpoint):
    orders = [{"prompt": f"Order {n}", "expect": "get_order"} for n in range(8)]
    project.suite(orders + [{"prompt": f"Hi {n}", "expect": "no_tool"} for n in range(32)])

    def answer(seen):
        if seen.prompt.startswith("Hi"):
            return "Hello."
        return call("lookup") if "lookup" in seen.tools else call("get_order", order_id="A1")

    endpoint.script = answer
    project.accept()
    commit(project)
    project.git("switch", "-c", "lookup")
    project.suite(catalogue=[*shop_tools(), tool("lookup", "Look up anything.")])
    project.accept()
    commit(project)
    assert project.misroute("diff", "--fail-on", "broken").status == 0
    shown = project.misroute("diff", "main...", "--fail-on", "significant", "--all")
    assert shown.status == 1
    in_order = [
        "Worse: 8 of 40 cases broke",
        "the new tool lookup",
        'before    get_order(order_id="A1")',
        "now       lookup()",
        "0.0078",
        "8 cases: called lookup instead of get_order",
        "Tokens and cost",
    ]
    places = [shown.out.index(said) for said in in_order]
    assert places == sorted(places)
    assert not project.git("status", "--porcelain").stdout


def test_the_documented_way_out_of_a_merge_conflict(project):
    def accept_with(system):
        project.suite("- {prompt: Hi, expect: no_tool}", system=system)
        project.accept()
        commit(project)

    accept_with("Be helpful.")
    project.git("branch", "topic")
    accept_with("Be kind.")
    project.git("switch", "topic")
    accept_with("Be brief.")
    with pytest.raises(subprocess.CalledProcessError):
        project.git("merge", "main")
    assert any(b"<<<<<<<" in data for data in project.files("cassettes").values())
    assert "merge conflict" in refusal(project)
    project.suite(system="Be kind and brief.")
    project.git("checkout", "main", "--", "reports/baseline.json")
    project.accept("--misroute-prune").assert_outcomes(passed=1)
    assert not any(b"<<<<<<<" in data for data in project.files("cassettes", "reports").values())
    assert project.misroute("diff", "--fail-on", "change").status == 0
    assert broken(project, "main") == []


def test_revisions_ranges_and_the_merge_base(project):
    commit(project, "pass", "wrong_tool")
    project.git("branch", "topic")
    commit(project, "pass", "pass")
    project.git("switch", "topic")
    commit(project, "wrong_tool", "wrong_tool")
    project.write("reports/latest.json", project.report("baseline"))
    (project.path / "main").mkdir()
    assert broken(project, "main") == broken(project, "main..topic") == ["c0", "c1"]
    assert broken(project, "main...") == broken(project, "HEAD~1", "HEAD") == ["c0"]
    assert broken(project, "main:reports/baseline.json") == ["c0", "c1"]
    project.git("switch", "main")
    assert broken(project, "main...topic") == ["c0"]
    assert "one too many" in refusal(project, "main...topic", "HEAD")


def test_a_project_in_a_subfolder_with_its_own_reports_folder(project, monkeypatch):
    project.write("apps/商店/pytest.ini", "[pytest]\nmisroute_reports = out\n")
    commit(project, "wrong_tool")
    commit(project, "pass", path="apps/商店/out/baseline.json")
    project.write("apps/商店/out/latest.json", report([result("c0", "wrong_tool")]))
    monkeypatch.chdir(project.path / "apps/商店/out")
    assert broken(project, "main") == broken(project, "../out/baseline.json") == ["c0"]
    assert "has no baseline at apps/商店/out/baseline.json" in refusal(project, "main~1")


def test_a_reports_folder_that_moved_since_the_revision(project):
    commit(project, "pass")
    project.git("mv", "reports", "results")
    project.write("pytest.ini", "[pytest]\nmisroute_reports = results\n")
    project.write("results/latest.json", report([result("c0", "wrong_tool")]))
    assert broken(project, "main") == ["c0"]
    assert "reports/baseline.json" in project.misroute("diff", "main").out


def test_revisions_that_give_no_report(project):
    commit(project)
    assert "commit the baseline" in refusal(project, "main")
    assert "neither a file nor a git revision" in refusal(project, "mian")
    assert "neither a file nor a git revision" in refusal(project, "--", "--all")
    project.write("reports/baseline.json", "<<<<<<< HEAD\n")
    commit(project)
    assert ":reports/baseline.json:1: the report holds a merge conflict" in refusal(project, "main")
    project.write("reports/baseline.json", {"format": 2})
    commit(project)
    assert "Upgrade misroute" in refusal(project, "main")


def test_a_shallow_clone_is_told_to_deepen(project, monkeypatch):
    commit(project, "pass")
    project.git("branch", "topic")
    commit(project, "wrong_tool")
    project.git("clone", "--depth=1", "--no-single-branch", project.path.as_uri(), "clone")
    monkeypatch.chdir(project.path / "clone")
    assert "fetch-depth: 0" in refusal(project, "origin/topic...")
    assert "fetch-depth: 0" in refusal(project, "HEAD~1")
    assert "Did you mean `origin/topic`?" in refusal(project, "topic")


def test_without_git_files_still_compare(project, monkeypatch):
    commit(project, "pass")
    (project.path / ".git").rename(project.path / "hidden")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(project.path.parent))
    assert "inside the project's git repository" in refusal(project, "main")
    monkeypatch.setenv("PATH", "")
    assert "Install git" in refusal(project, "main")
    assert broken(project, "reports/baseline.json", "reports/baseline.json") == []
