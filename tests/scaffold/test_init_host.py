"""`init --host` starts a suite for a host. The real programs are in tests/hosts."""

import json
import sys

import pytest
import yaml
from jsonschema import Draft7Validator
from support.project import shop_tools

from misroute.hosts.table import HOSTS

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")


@pytest.fixture
def install(project, tmp_path, monkeypatch):
    """Returns a function that installs a program which only says its version."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("misroute.scaffold.installation._own_source", lambda: None)
    project.write("tools.json", shop_tools())

    def install(name, version):
        (tmp_path / name).write_text(f"#!/bin/sh\necho {version}\n")
        (tmp_path / name).chmod(0o755)

    return install


def written_suite(project):
    suite = yaml.safe_load((project.path / "evals/agent.eval.yaml").read_text())
    schema = json.loads((project.path / "evals/schemas/suite.schema.json").read_text())
    Draft7Validator(schema).validate(suite)
    return suite


def steps(project, job):
    workflow = yaml.safe_load((project.path / ".github/workflows/misroute.yml").read_text())
    return workflow["jobs"][job]["steps"]


def npm_lines(project):
    found = []
    for job in ("replay", "drift"):
        lines = [step.get("run") or step["uses"] for step in steps(project, job)]
        found.append([line for line in lines if line.startswith(("npm", "actions/setup-node"))])
    assert found[0] == found[1]
    return found[0]


def test_the_suite_has_the_hosts_own_model_and_api(project, install):
    install("claude", "9.1.0")
    output = project.misroute("init", "--host", "Claude", "--tools", "tools.json", "--github")
    assert written_suite(project) == {
        "host": "claude",
        "tools": "../tools.json",
        "models": {"main": {"model": HOSTS["claude"].model, "api": "messages"}},
        "cases": ["../cases/*.yaml"],
    }
    assert "Cases run in claude 9.1.0." in output.out
    assert "set ANTHROPIC_API_KEY, then record" in output.out
    assert "expect: cancel_order" in (project.path / "cases/agent.yaml").read_text()
    assert npm_lines(project) == [
        "actions/setup-node@v6",
        "npm install --global @anthropic-ai/claude-code@9.1.0",
    ]
    night = next(step for step in steps(project, "drift") if step.get("id") == "live")
    assert list(night["env"]) == ["ANTHROPIC_API_KEY"]


def test_the_options_name_another_model(project, install, endpoint):
    install("codex", "9.1.0")
    options = ["--model", "small", "--api", "chat", "--base-url", endpoint.url]
    assert (
        project.misroute("init", "--host", "codex", "--tools", "tools.json", *options).status == 0
    )
    model = {"model": "small", "api": "chat", "base_url": endpoint.url}
    assert written_suite(project)["models"] == {"main": model}


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["codex", "--app", "agent.py:answer"], "--app and --host don't go together"),
        (["codex"], "--host needs --tools"),
        (["cluade", "--tools", "tools.json"], "there is no host `cluade`"),
        (["claude", "--tools", "tools.json"], HOSTS["claude"].how_to_install),
        (["codex", "--tools", "tools.json"], "has the version 0.1.0, which is too old"),
    ],
)
def test_a_refusal_writes_nothing(project, install, args, message):
    install("codex", "0.1.0")
    before = sorted(project.path.iterdir())
    output = project.misroute("init", "--host", *args)
    assert output.status == 2
    assert message in output.err
    assert sorted(project.path.iterdir()) == before


def test_the_workflow_installs_the_host_of_each_label(project, install):
    install("codex", "9.1.0")
    project.write("package.json", {})
    models = {"a": None, "b": {"host": "claude"}}
    project.suite([], host="codex", models=models)
    assert project.misroute("init", "--github").status == 0
    assert npm_lines(project) == [
        "actions/setup-node@v6",
        "npm install",
        f"npm install --global @anthropic-ai/claude-code@{HOSTS['claude'].version}",
        "npm install --global @openai/codex@9.1.0",
    ]
    night = next(step for step in steps(project, "drift") if step.get("id") == "live")
    assert list(night["env"]) == ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"]


def test_the_workflow_prefers_the_version_of_the_baseline(project, install, endpoint):
    install("codex", "9.1.0")
    project.suite([{"prompt": "Hello", "expect": "no_tool"}])
    project.accept().assert_outcomes(passed=1)
    baseline = project.report("baseline")
    for configuration in baseline["configurations"].values():
        configuration["model"]["host"] = "codex 8.0.1"
    project.write("reports/baseline.json", baseline)
    project.suite(host="codex")
    assert project.misroute("init", "--github").status == 0
    assert npm_lines(project)[-1] == "npm install --global @openai/codex@8.0.1"
