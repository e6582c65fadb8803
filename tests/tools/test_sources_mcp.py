import json
import os
import sys
from pathlib import Path

import mcp  # noqa: F401  (pytester would forget it, and it is slow to import again)
import pytest
from support import mcp_server
from support.endpoint import call

SERVER = [sys.executable, "-S", mcp_server.__file__]
CASES = """
    - {id: read, prompt: Read, expect: {tool: tool_0, confirm: false}}
    - {id: wipe, prompt: Wipe, expect: {tool: tool_4, confirm: true}}
"""
SCHEMA = {
    "required": [],
    "properties": {"z": {"default": None, "type": ["string", "null"]}, "a": {"x-unit": "kg"}},
    "type": "object",
}
TOOLS = [
    {"name": f"tool_{n}", "inputSchema": SCHEMA, "annotations": {"readOnlyHint": n < 4, "own": n}}
    for n in range(5)
]


@pytest.fixture(autouse=True)
def _listed(project, endpoint):
    project.write("evals/listed.json", TOOLS)
    endpoint.script = {"Read": call("tool_0"), "Wipe": call("tool_4")}


def typed(*args, **keys):
    return json.dumps({"mcp": [*SERVER, "evals/listed.json", *args], **keys})


def assert_gone(pid_file):
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid_file.read_text()), 0)


def assert_sent_untouched(endpoint):
    sent = [{"name": tool["name"], "parameters": SCHEMA} for tool in TOOLS]
    assert json.dumps(list(endpoint.requests[0].tools.values())) == json.dumps(sent)


@pytest.mark.parametrize("capture", ["fd", "sys"])
def test_a_command_runs_beside_its_suite_and_gives_every_page(project, endpoint, capture):
    project.suite(CASES, tools={"mcp": [*SERVER, "listed.json"]}, confirm="annotations")
    result = project.record(f"--capture={capture}")
    result.assert_outcomes(passed=2)
    assert_sent_untouched(endpoint)
    assert "starting with" not in result.stdout.str() + result.stderr.str()
    assert_gone(project.path / "evals/server.pid")


def test_a_url_gives_every_page_and_takes_a_token_from_a_variable(project, endpoint, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "token-of-the-shop")
    with mcp_server.HttpServer(TOOLS, token="token-of-the-shop") as server:
        source = {"mcp": server.url, "headers": {"Authorization": "Bearer ${SHOP_TOKEN}"}}
        project.suite(CASES, tools=[source], confirm="annotations")
        project.record().assert_outcomes(passed=2)
    assert_sent_untouched(endpoint)
    assert server.methods.count("tools/list") == 3
    assert "tools/call" not in server.methods
    assert b"token-of" not in b"".join(project.files("cassettes", "reports").values())


def test_a_server_of_the_official_sdk_is_read(project):
    script = Path(mcp_server.__file__).with_name("mcp_sdk_server.py")
    source = json.dumps({"mcp": [sys.executable, str(script)]})
    [tool] = project.misroute("tools", source, "--format", "json").json["tools"]
    assert (tool["name"], tool["annotations"]) == ("get_order", {"readOnlyHint": True})
    assert tool["inputSchema"]["required"] == ["order_id"]


def test_a_banner_on_stdout_is_passed_over_and_annotations_are_kept_whole(project, caplog):
    output = project.misroute("tools", typed("banner"), "--format", "json")
    assert output.json["tools"] == TOOLS
    assert (output.err, caplog.text) == ("", "")


def test_a_crash_shows_the_servers_stderr_without_its_secrets(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "token-of-the-shop")
    source = {"mcp": [*SERVER, "listed.json", "crash"], "env": {"SHOP_TOKEN": "${TOKEN}"}}
    project.suite(CASES, tools=source, confirm="annotations")
    result = project.run()
    assert result.ret != 0
    result.stdout.fnmatch_lines(
        ["*shop.eval.yaml:*MCP server*stopped*", "*starting with [[]redacted]", "*is locked"]
    )
    assert "token-of" not in result.stdout.str()


def test_a_server_is_not_given_the_models_key(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "not-for-the-server")
    assert "starting with None" in project.misroute("tools", typed("crash")).err


def test_a_server_that_hangs_is_ended(project):
    output = project.misroute("tools", typed("hang", timeout=1))
    assert output.status == 2
    assert "within 1 s" in output.err
    assert_gone(project.path / "server.pid")


@pytest.mark.parametrize(
    ("fault", "message"),
    [("circle", "the same `nextCursor`"), ("endless", "1,000 pages"), ("no_tools", "not found")],
)
def test_a_server_that_never_finishes_its_list_is_refused(project, fault, message):
    output = project.misroute("tools", typed(fault))
    assert output.status == 2
    assert message in output.err
    assert_gone(project.path / "server.pid")


def test_http_failures_name_the_cause_and_no_secret(project):
    with mcp_server.HttpServer(TOOLS, token="right") as server:
        url = server.url.replace("//", "//me:hidden-word@") + "?key=hidden-key"
        refused = project.misroute("tools", url)
    closed = project.misroute("tools", url)
    assert f"at {server.url} answered with HTTP 401" in refused.err
    assert "Check that it is running" in closed.err
    assert (refused.status, closed.status) == (2, 2)
    assert "hidden" not in refused.err + closed.err


def test_a_schema_that_mcp_forbids_is_a_finding_of_lint(project):
    project.write("evals/listed.json", [{"name": "odd", "inputSchema": {"type": "array"}}])
    output = project.misroute("lint", typed(), "--format", "json")
    assert (output.status, output.json["findings"][0]["rule"]) == (1, "invalid_schema")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{mcp: [./no-such-server]}", "`./no-such-server` could not be started"),
        ("{mcp: python server.py}", "neither a list nor an http"),
        ("{mcp: []}", "must list a command"),
        ("{mcp: [a], timout: 1}", "Did you mean `timeout`?"),
        ("{mcp: [a], timeout: soon}", "number of seconds"),
        ("{mcp: [a], env: [A]}", "must map names to text"),
        ('{mcp: [a], env: {A: "${NOT_SET_HERE}"}}', "NOT_SET_HERE, which `env` uses, is not set"),
        ("{mcp: [npx, @scope/server]}", "double quotes"),
    ],
)
def test_a_bad_declaration_is_explained(project, source, message):
    output = project.misroute("tools", source)
    assert output.status == 2
    assert message in output.err


def test_without_the_package_the_extra_is_named(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert "misroute[mcp]" in project.misroute("tools", typed()).err
