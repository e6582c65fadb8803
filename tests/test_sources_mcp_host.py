"""Where an MCP server runs, and what a host would make of its answers."""

import json
import sys

import mcp  # noqa: F401  (pytester would forget it, and it is slow to import again)
import pytest
from support import mcp_server

CASE = "- {id: hello, prompt: Hello, expect: no_tool}"
SERVER = [sys.executable, "-S", mcp_server.__file__, "listed.json"]
TOOLS = [
    {"name": "shown", "_meta": {"ui": {"visibility": ["model", "app"]}}},
    {"name": "redraw", "_meta": {"ui": {"visibility": ["app"]}}},
    {"name": "last"},
]


@pytest.fixture(autouse=True)
def _listed(project):
    project.write("listed.json", TOOLS)


@pytest.mark.parametrize(
    ("fault", "as_host", "names", "warnings"),
    [
        ("empty_between", False, ["shown", "redraw"], ["visibility", "nextCursor"]),
        ("empty_between", True, ["shown", "last"], []),
        ("empty_at_end", False, ["shown", "redraw", "last"], ["visibility"]),
        ("empty_at_end", True, ["shown", "last"], []),
        ("empty_refused", True, ["shown", "last"], []),
    ],
)
def test_as_host_hides_tools_and_follows_an_empty_cursor(project, fault, as_host, names, warnings):
    source = json.dumps({"mcp": [*SERVER, fault], "as_host": as_host})
    output = project.misroute("tools", source, "--format", "json")
    assert [tool["name"] for tool in output.json["tools"]] == names
    assert [word for word in ("visibility", "nextCursor") if word in output.err] == warnings
    assert output.err.count("`as_host: true`") == len(warnings)


def test_instructions_follow_the_system_prompt_also_from_a_saved_copy(project, endpoint):
    source = {"mcp": SERVER, "cwd": ".."}
    project.suite(CASE, tools=source, system="Be brief.")
    assert "as_host" in project.record().stdout.str()
    project.suite(CASE, tools=source | {"instructions": True}, system="Be brief.")
    project.record().assert_outcomes(passed=1)
    prompts = [request.messages[0]["content"] for request in endpoint.requests]
    assert prompts == ["Be brief.", f"Be brief.\n\n{mcp_server.INSTRUCTIONS}"]
    project.misroute("tools", "evals/shop.eval.yaml", "--format=json", "--output=evals/copy.json")
    project.suite(CASE, tools="copy.json", system="Be brief.")
    project.run().assert_outcomes(passed=1)


def test_a_cwd_that_is_no_folder_is_named(project):
    output = project.misroute("tools", json.dumps({"mcp": SERVER, "cwd": "gone"}))
    assert output.status == 2
    assert "`cwd` is gone, which is no folder" in output.err


@pytest.mark.parametrize("name", ["saved.json", "saved.yaml"])
def test_a_saved_list_warns_of_tools_that_a_host_would_hide(project, endpoint, name):
    project.write(f"evals/{name}", {"result": {"tools": TOOLS}})
    project.suite(CASE, tools=name)
    assert "offered: redraw. Remove" in " ".join(project.record().stdout.str().split())
    assert list(endpoint.requests[0].tools) == ["shown", "redraw", "last"]
