"""The workflow that `init --github` writes."""

import json
import os
import shutil
import subprocess

import pytest
import yaml

from misroute.scaffold.workflow import Installation

URL = "http://127.0.0.1:1/v1"


def steps(project, *args):
    assert project.misroute("init", "--github", *args).status == 0
    workflow = yaml.safe_load((project.path / ".github/workflows/misroute.yml").read_text())
    return {step.get("name"): step for job in workflow["jobs"].values() for step in job["steps"]}


def secrets(*names):
    return {name: "${{ secrets.%s }}" % name for name in names}  # noqa: UP031


@pytest.mark.parametrize(
    ("args", "names"),
    [
        ([], ["OPENAI_API_KEY"]),
        (["--model", "m", "--api", "messages"], ["ANTHROPIC_API_KEY"]),
        (["--model", "m", "--base-url", URL, "--api-key-env", "MY_KEY"], ["MY_KEY"]),
        (["--model", "m", "--base-url", URL], []),
    ],
)
def test_it_names_the_new_models_key(project, args, names):
    assert steps(project, *args)["Ask the model"].get("env", {}) == secrets(*names)


def test_it_names_the_variables_of_suites_that_exist(project):
    models = {
        "a": {"model": "m", "api": "messages"},
        "b": {"model": "m", "base_url": "${URL}", "headers": {"X-Key": "Bearer ${TOKEN}"}},
    }
    project.suite([], models=models)
    assert steps(project)["Ask the model"]["env"] == secrets("ANTHROPIC_API_KEY", "TOKEN", "URL")


def test_a_label_lets_a_loss_through(project):
    step = steps(project)["Compare with main"]
    assert "--fail-on lost" in step["run"]
    assert "labels.*.name, 'misroute-allow-loss'" in step["continue-on-error"]


LISTED = '["misroute @ git+https://example.invalid/misroute"]'
FROM_VARIABLE = '"${MISROUTE_SOURCE:?set this repository variable}"'
UV_PATH = 'echo "$PWD/.venv/bin" >> "$GITHUB_PATH"'
POETRY_PATH = 'echo "$(poetry env info --path)/bin" >> "$GITHUB_PATH"'
PROJECTS = [
    ({}, [f"pip install {FROM_VARIABLE}"]),
    (
        {"requirements.txt": "openai\n# misroute\n"},
        ["pip install -r requirements.txt", f"pip install {FROM_VARIABLE}"],
    ),
    (
        {"requirements.txt": "openai", "requirements-dev.txt": "./misroute-0.1.0.tar.gz"},
        ["pip install -r requirements-dev.txt -r requirements.txt"],
    ),
    (
        {"pyproject.toml": f"[project.optional-dependencies]\ntest = {LISTED}"},
        ["pip install -e '.[test]'"],
    ),
    (
        {"uv.lock": "", "pyproject.toml": f"[dependency-groups]\nevals = {LISTED}"},
        ["uv sync --locked --group evals", UV_PATH],
    ),
    (
        {"pyproject.toml": "[project]\nname = 'misroute-demo'\n[tool.uv]"},
        ["uv sync", UV_PATH, f"uv pip install {FROM_VARIABLE}"],
    ),
    (
        {"pyproject.toml": "[tool.poetry.group.test.dependencies]\nmisroute = {git = 'x'}"},
        ["pipx install poetry", "poetry install --with test", POETRY_PATH],
    ),
    (
        {"package.json": '{"scripts": {"build": "tsc"}}', "package-lock.json": "{}"},
        [f"pip install {FROM_VARIABLE}", "npm ci", "npm run build --if-present"],
    ),
    (
        {"package.json": "{}", "uv.lock": "", "pyproject.toml": f"project.dependencies = {LISTED}"},
        ["uv sync --locked", UV_PATH, "npm install"],
    ),
]


@pytest.mark.parametrize(("files", "commands"), PROJECTS)
def test_it_installs_the_project_as_the_project_does(project, monkeypatch, files, commands):
    monkeypatch.setattr("misroute.scaffold.workflow._own_source", lambda: None)
    for name, text in files.items():
        project.write(name, text)
    printed = project.misroute("init", "--github").out
    path = project.path / ".github/workflows/misroute.yml"
    jobs = yaml.safe_load(path.read_text())["jobs"]
    for job in (jobs["replay"], jobs["drift"]):
        unnamed = [step for step in job["steps"] if "run" in step and "name" not in step]
        assert [step["run"] for step in unnamed] == commands
    assert ("MISROUTE_SOURCE" in printed) == (FROM_VARIABLE in " ".join(commands))
    if shutil.which("actionlint"):
        subprocess.run(["actionlint", path], check=True)


@pytest.mark.parametrize(
    ("url", "source"),
    [
        ("https://example.invalid/m.git", "git+https://example.invalid/m.git@abc"),
        ("https://me:token@example.invalid/m.git", FROM_VARIABLE),
        ("file:///home/me/m", FROM_VARIABLE),
    ],
)
def test_misroute_comes_from_where_it_was_installed_from(project, monkeypatch, url, source):
    project.write("site/misroute-1.dist-info/METADATA", "Name: misroute\nVersion: 1\n")
    origin = {"url": url, "vcs_info": {"commit_id": "abc"}}
    project.write("site/misroute-1.dist-info/direct_url.json", origin)
    monkeypatch.syspath_prepend(project.path / "site")
    assert f"- run: pip install {source}" in Installation(project.path).steps


@pytest.mark.skipif(not shutil.which("jq"), reason="the stand-in for gh needs jq")
@pytest.mark.parametrize(
    ("author", "request_line"),
    [("Bot", "PATCH issues/comments/2"), ("User", "POST issues/7/comments")],
)
def test_one_comment_is_kept_up_to_date(project, author, request_line):
    script = steps(project)["Keep one comment up to date"]["run"]
    comments = [
        {"id": 1, "user": {"type": "Bot"}, "body": "Coverage fell."},
        {"id": 2, "user": {"type": author}, "body": "<!-- misroute -->\nold"},
    ]
    project.write("comments.json", json.dumps(comments))
    gh = '#!/bin/sh\nif [ "$2" = --paginate ]; then jq "$5" comments.json; else echo "$4 $5"; fi\n'
    project.write("bin/gh", gh).chmod(0o755)
    project.write("diff.md", "## `$(echo x)` 100%s")
    env = {"PATH": f"bin:{os.environ['PATH']}", "ISSUES": "issues", "NUMBER": "7", "RUN": "run"}
    ran = subprocess.run(["bash", "-ec", script], env=env, capture_output=True, text=True)
    assert ran.stdout == f"{request_line}\n"
    posted = (project.path / "comment.md").read_text()
    assert posted.startswith("<!-- misroute -->\n## `$(echo x)` 100%s\n")
