"""Where an MCP server runs, and what a host would make of its answers."""

import json
import sys

import mcp  # noqa: F401  (pytester would forget it, and it is slow to import again)
import pytest
from support import mcp_server

from misroute.suites.loading import read_suite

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
    ("fault", "keys", "names"),
    [
        ("empty_between", {"as_host": False}, ["shown", "redraw"]),
        ("empty_between", {"as_host": True}, ["shown", "last"]),
        ("empty_between", {}, ["shown", "last"]),
        ("empty_between", {"sort_tools": True}, ["last", "shown"]),
        ("empty_at_end", {"as_host": False}, ["shown", "redraw", "last"]),
        ("empty_at_end", {}, ["shown", "last"]),
        ("empty_refused", {}, ["shown", "last"]),
    ],
)
def test_hidden_tools_are_left_out_and_an_empty_cursor_is_followed(project, fault, keys, names):
    source = json.dumps({"mcp": [*SERVER, fault], **keys})
    output = project.misroute("tools", source, "--format", "json")
    assert [tool["name"] for tool in output.json["tools"]] == names
    assert output.err == ""


@pytest.mark.parametrize(
    ("source", "remedy"),
    [
        ({"mcp": SERVER, "cwd": ".."}, "add `as_host: false` beside `mcp`"),
        ("../listed.json", "add `model` to its `_meta.ui.visibility`"),
    ],
)
def test_a_case_that_names_a_hidden_tool_is_told_so(project, source, remedy):
    own_tools = f"- {{prompt: Draw, forbid: redraw, tools: {json.dumps(source)}}}"
    project.suite(f"- {{prompt: Redraw, expect: redraw}}\n{own_tools}", tools=source)
    suite = read_suite(project.path / "evals/shop.eval.yaml", project.path)
    for line, trial in enumerate(suite.trials, start=1):
        assert trial.problem.startswith(f"hosts hide the tool `redraw` (line {line})")
        assert trial.problem.endswith(f"{remedy}.")
    assert line == 2


def test_instructions_follow_the_system_prompt_also_from_a_saved_copy(project, endpoint):
    source = {"mcp": SERVER, "cwd": ".."}
    project.suite(CASE, tools=source, system="Be brief.")
    project.record().assert_outcomes(passed=1)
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
def test_a_saved_list_leaves_out_tools_that_a_host_would_hide(project, endpoint, name):
    project.write(f"evals/{name}", {"result": {"tools": TOOLS}})
    project.suite(CASE, tools=name)
    assert "warning" not in project.record().stdout.str()
    assert list(endpoint.requests[0].tools) == ["shown", "last"]


def test_a_prefix_tells_apart_the_tools_of_two_servers(project):
    source = {"mcp": SERVER, "cwd": ".."}
    project.suite(CASE, tools=[source, source])
    output = project.misroute("tools", "evals/shop.eval.yaml")
    assert "a second tool is named shown" in output.err
    assert "`prefix: wiki_`" in output.err

    project.suite(CASE, tools=[source, source | {"prefix": "wiki_", "sort_tools": True}])
    suite = read_suite(project.path / "evals/shop.eval.yaml", project.path)
    assert list(suite.catalogue.by_name) == ["shown", "last", "wiki_last", "wiki_shown"]
    plain, prefixed = suite.catalogue.notes.listings
    assert (plain.name, plain.instructions, plain.tools) == ("shop", mcp_server.INSTRUCTIONS, TOOLS)
    assert [tool["name"] for tool in prefixed.tools] == ["wiki_last", "wiki_redraw", "wiki_shown"]


def test_a_skill_that_is_linked_into_two_folders_is_one_skill(project):
    project.write("evals/own/pdf/SKILL.md", "---\nname: pdf\ndescription: Read a PDF.\n---\n")
    (project.path / "evals/linked").mkdir()
    (project.path / "evals/linked/pdf").symlink_to(project.path / "evals/own/pdf")
    project.suite(CASE, tools=[{"skills": "own"}, {"skills": "linked"}])
    catalogue = read_suite(project.path / "evals/shop.eval.yaml", project.path).catalogue
    assert [tool.name for tool in catalogue] == ["pdf"]
    assert catalogue.notes.skill_files == {"pdf": project.path / "evals/own/pdf/SKILL.md"}


@pytest.mark.parametrize("version", [{"openapi": "3.1.0"}, {"swagger": "2.0"}])
@pytest.mark.parametrize("name", ["api.json", "api.yaml"])
def test_an_openapi_file_is_called_what_it_is(project, name, version):
    project.write(name, version | {"paths": {"/orders": {"get": {"operationId": "orders"}}}})
    output = project.misroute("tools", name)
    assert output.status == 2
    assert "OpenAPI" in output.err
    assert "`app`" in output.err
