"""The workflow's shell steps, run in a clone as GitHub would run them, less those that install."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from support.endpoint import call
from support.project import shop_tools

pytestmark = pytest.mark.skipif(
    not (shutil.which("bash") and shutil.which("jq")), reason="the steps need bash, and our gh jq"
)
FOLDER = "apps/shop"
MARK = "<!-- misroute-apps-shop -->"
GH = """\
#!/bin/sh
if [ "$2" = --paginate ]; then jq "$5" comments.json; else echo "$4 $5" > request; fi
"""
CASES = [{"id": "order", "prompt": "My order?", "expect": "get_order"}]


def evaluate(expression, context, workspace):
    """Returns the value of one of GitHub's expressions, of the few kinds that the workflow has."""
    code = expression.removeprefix("${{").removesuffix("}}").replace("!cancelled()", "True")
    code = code.replace("&&", "and").replace("||", "or")
    code = re.sub(r"\b(github|steps|secrets)\.[\w.]+", lambda m: repr(context.get(m[0], "")), code)
    return eval(code, {"hashFiles": lambda name: "hash" * (workspace / name).exists()})


@dataclass
class Run:
    is_green: bool
    summary: str
    comment: str | None = None
    request: str | None = None


class GitHub:
    """A repository on `master` with a project in a subfolder, and the machine for its workflow."""

    def __init__(self, project, scratch):
        self.project, self.top, self.scratch = project, project.path, scratch
        self.comments = []
        project.git("init", "--initial-branch=master")
        project.git("commit", "--allow-empty", "-m", "first")
        project.git("checkout", "-b", "change")
        project.path = self.top / FOLDER
        project.write("pytest.ini", "[pytest]\n")
        os.chdir(project.path)
        project.suite(CASES)
        project.endpoint.script = call("get_order", order_id="A1")
        project.accept()
        assert project.misroute("init", "--github").status == 0
        path = self.top / ".github/workflows/misroute-apps-shop.yml"
        self.jobs = yaml.safe_load(path.read_text())["jobs"]

    def commit(self):
        self.project.git("add", "--all", self.top)
        self.project.git("commit", "--allow-empty", "-m", "change")

    def merge(self):
        self.commit()
        self.project.git("branch", "--force", "master")

    def reword(self, description):
        tools = shop_tools()
        tools[-1]["description"] = description
        self.project.suite(catalogue=tools)

    def pull_request(self, action="synchronize", label="", source="us/shop"):
        self.commit()
        context = {
            "github.event_name": "pull_request",
            "github.event.action": action,
            "github.event.label.name": label,
            "github.event.pull_request.number": "7",
            "github.event.pull_request.head.repo.full_name": source,
            "github.repository": "us/shop",
        }
        clone = self._clone()
        run = self._job("replay", clone, context)
        if evaluate(self.jobs["comment"]["if"], context, clone):
            folder = self.scratch.mktemp("comment")
            for pattern in self.jobs["replay"]["steps"][-1]["with"]["path"].splitlines():
                for path in clone.glob(pattern):
                    shutil.copy(path, folder)
            (folder / "comments.json").write_text(json.dumps(self.comments))
            assert self._job("comment", folder, context).is_green
            run.comment = (folder / "comment.md").read_text()
            run.request = (folder / "request").read_text().strip()
        return run

    def night(self):
        return self._job("drift", self._clone(), {"github.event_name": "schedule"})

    def _clone(self):
        clone = self.scratch.mktemp("clone")
        self.project.git("clone", self.top, clone)
        return clone

    def _job(self, name, workspace, context):
        def fill(found):
            value = evaluate(found[0], context, workspace)
            return json.dumps(value) if isinstance(value, bool) else value

        job = self.jobs[name]
        assert evaluate(job["if"], context, workspace)
        temporary = self.scratch.mktemp("runner")
        (temporary / "gh").write_text(GH)
        (temporary / "gh").chmod(0o755)
        (temporary / "summary").touch()
        machine = {
            "PATH": os.pathsep.join(
                [str(temporary), str(Path(sys.executable).parent), os.environ["PATH"]]
            ),
            "GITHUB_STEP_SUMMARY": str(temporary / "summary"),
            "GITHUB_BASE_REF": "master",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # looking for the others takes most of a run
            "PYTEST_ADDOPTS": "-p misroute.plugin",
        }
        folder = workspace / job.get("defaults", {}).get("run", {}).get("working-directory", ".")
        is_green = True
        for step in job["steps"]:
            if "name" not in step or not evaluate(
                step.get("if", str(is_green)), context, workspace
            ):
                continue
            env = {k: re.sub(r"\$\{\{.*?\}\}", fill, v) for k, v in step.get("env", {}).items()}
            command = ["bash", "-eo", "pipefail", "-c", step["run"]]
            status = subprocess.run(command, cwd=folder, env=os.environ | machine | env).returncode
            context[f"steps.{step.get('id')}.outcome"] = "failure" if status else "success"
            is_green = is_green and not status
        return Run(is_green, (temporary / "summary").read_text())


@pytest.fixture
def github(project, tmp_path_factory):
    return GitHub(project, tmp_path_factory)


def test_the_first_baseline_passes(github):
    github.comments = [
        {"id": 1, "user": {"type": "Bot"}, "body": "<!-- misroute -->\nof another project"},
        {"id": 2, "user": {"type": "User"}, "body": f"{MARK}\nquoted"},
    ]
    run = github.pull_request("opened")
    assert run.is_green
    assert run.comment.startswith(MARK)
    assert "no baseline yet" in run.comment
    assert run.request == "POST repos/us/shop/issues/7/comments"


def test_a_harmless_edit_passes_and_its_comment_is_rewritten(github):
    github.merge()
    github.reword("Cancel `$(echo x)` 100%s.")
    github.project.accept()
    github.comments = [{"id": 3, "user": {"type": "Bot"}, "body": f"{MARK}\nold"}]
    run = github.pull_request()
    assert run.is_green
    assert "100%s" in run.summary
    assert run.summary.strip() in run.comment
    assert run.request == "PATCH repos/us/shop/issues/comments/3"


def test_an_accepted_break_is_red_but_for_the_commit_that_gets_the_label(github):
    github.merge()
    github.reword("Do anything.")
    github.project.endpoint.script = call("cancel_order", order_id="A1")
    github.project.accept()
    allowed = github.pull_request("labeled", "misroute-allow-loss")
    assert allowed.is_green
    assert "for this commit only" in allowed.comment
    later = github.pull_request()
    assert not later.is_green
    assert "--fail-on" not in later.comment
    assert re.search("(?s)1 of 1 case broke.*mend the edit.*ask a reviewer", later.comment)


def test_an_unrecorded_edit_is_red_even_with_the_label_and_the_comment_says_why(github):
    github.merge()
    github.reword("Do anything.")
    run = github.pull_request("labeled", "misroute-allow-loss")
    assert not run.is_green
    assert run.comment.count("pytest evals/ --misroute=record") == 1
    assert "because tests fail" not in run.comment


def test_a_red_replay_is_explained_once(github):
    github.merge()
    github.project.suite([*CASES, {"id": "new", "prompt": "Cancel it", "expect": "cancel_order"}])
    github.project.record()
    run = github.pull_request()
    assert not run.is_green
    assert "the check is red until" in run.comment
    assert "because tests fail" not in run.comment
    github.project.accept()
    github.project.write("evals/test_other.py", "def test_other():\n    assert False\n")
    run = github.pull_request()
    assert "New known failures" in run.comment
    assert "because tests fail" in run.comment


def test_a_fork_is_compared_and_gets_no_comment(github):
    github.merge()
    shutil.rmtree(github.project.path / "reports")
    github.project.suite([CASES[0] | {"expect": "cancel_order"}])
    github.project.accept()
    run = github.pull_request(source="them/shop")
    assert not run.is_green
    assert "1 of 1 case broke" in run.summary
    assert run.comment is None


def test_the_night_is_red_for_drift_and_shows_it(github):
    github.merge()
    github.project.endpoint.script = call("cancel_order", order_id="A1")
    run = github.night()
    assert not run.is_green
    assert "The live run: failure" in run.summary
    assert "cancel_order" in run.summary.replace("\\", "")


def test_a_merge_conflict_in_the_baseline_names_settle(project):
    project.suite(CASES)
    project.write("reports/baseline.json", "<<<<<<< HEAD\n{}\n=======\n{}\n>>>>>>> other\n")
    ran = project.run()
    assert ran.ret != 0
    assert "misroute settle" in f"{ran.stdout}{ran.stderr}"
