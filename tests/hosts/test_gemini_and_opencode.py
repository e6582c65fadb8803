"""What is particular to Gemini CLI and to opencode. test_real_hosts.py has what all hosts share."""

import os
import re

import pytest
from support.endpoint import call
from support.hosts import INSTALLED, need
from support.project import tool


@pytest.fixture
def host(request, monkeypatch):
    monkeypatch.setenv("PATH", f"{INSTALLED}{os.pathsep}{os.environ['PATH']}")
    need(request.param)
    return request.param


@pytest.mark.parametrize(
    ("host", "api", "model", "path"),
    [
        ("gemini", "chat", "org/qwen3:8b", "/chat/completions"),
        ("opencode", "chat", "org/qwen3:8b", "/chat/completions"),
        ("opencode", "messages", "claude-sonnet-4-6", "/messages"),
        ("opencode", "gemini", "gemini-2.5-pro", "/gemini-2.5-pro:"),
    ],
    indirect=["host"],
)
def test_a_label_chooses_the_api_and_the_model(project, endpoint, host, api, model, path):
    name = "wiki.get_" + "long" * 15 + "_page"  # each host alters it in its own way
    endpoint.script = lambda request: call(next(n for n in request.tools if n.endswith("_page")))
    cases = [{"prompt": "Show it.", "expect": name}]
    project.suite(cases, catalogue=[tool(name)], model={"api": api, "model": model}, host=host)
    project.record().assert_outcomes(passed=1)
    [request] = endpoint.requests
    assert path in request.path
    assert request.body.get("model", model) == model


@pytest.mark.parametrize("host", ["gemini"], indirect=True)
def test_many_skills_keep_one_order(project, endpoint, host):
    names = [f"skill-{number:03}" for number in range(150)]
    for name in names:
        matter = f"name: {name}\ndescription: Does a job."
        project.write(f"skills/{name}/SKILL.md", f"---\n{matter}\n---\n")
    project.suite(
        [{"prompt": "Hi.", "expect": "no_tool"}], tools={"skills": "../skills"}, host=host
    )
    project.record().assert_outcomes(passed=1)
    listed = re.findall(r"<name>(skill-\d+)", str(endpoint.requests[0].body))
    assert listed in (names, names[::-1])
