"""Credentials for the servers that a provider calls stand in a body, and reach no file."""

import pytest
from support.apps import write_app
from support.endpoint import Raw

TOKEN = "hush-0123456789"
CASES = [{"id": "hello", "prompt": "Hello", "expect": "no_tool"}]
WIKI = {"type": "url", "name": "wiki", "url": "https://wiki.example/mcp?lang=en"}


def write_suite(project, **server):
    project.suite(CASES, model={"api": "messages", "params": {"mcp_servers": [WIKI | server]}})


def assert_sent_but_not_kept(project, endpoint, monkeypatch):
    assert "MCP_WIKI_TOKEN, which `mcp_servers` uses, is not set" in project.record().stdout.str()
    monkeypatch.setenv("MCP_WIKI_TOKEN", TOKEN)
    endpoint.script = iter([Raw({"error": {"message": f"bad {TOKEN}"}}, 400), f"It is {TOKEN}."])
    output = project.record("--showlocals").stdout.str()
    assert "bad [redacted]" in output
    assert TOKEN not in output
    project.record().assert_outcomes(passed=1)
    assert endpoint.requests[-1].body["mcp_servers"] == [WIKI | {"authorization_token": TOKEN}]
    for content in project.files("cassettes", "reports", ".misroute").values():
        assert TOKEN.encode() not in content
    monkeypatch.delenv("MCP_WIKI_TOKEN")
    project.run().assert_outcomes(passed=1)


def test_a_servers_token_comes_from_a_variable(project, endpoint, monkeypatch):
    write_suite(project, authorization_token="${MCP_WIKI_TOKEN}")
    assert_sent_but_not_kept(project, endpoint, monkeypatch)


def test_an_applications_token_is_captured_as_a_variable(project, endpoint, monkeypatch):
    body = {"model": "m", "mcp_servers": [WIKI | {"authorization_token": TOKEN}]}
    body["tools"] = [{"type": "mcp_toolset", "mcp_server_name": "wiki"}]
    code = f"""
    said = {{"messages": [{{"role": "user", "content": prompt}}]}}
    post({body} | said, "/v1/messages", "ANTHROPIC_BASE_URL")
    """
    write_app(project, code)
    assert_sent_but_not_kept(project, endpoint, monkeypatch)
    shown = project.misroute("capture", "evals/shop.eval.yaml")
    assert shown.status == 0
    assert TOKEN not in shown.out


@pytest.mark.parametrize(
    "server", [{"authorization_token": TOKEN}, {"url": f"https://a.example/?a=1&api_key={TOKEN}"}]
)
def test_a_token_in_a_suite_is_refused(project, endpoint, server):
    write_suite(project, **server)
    output = project.record().stdout.str()
    assert "`mcp_servers` has credentials" in output
    assert TOKEN not in output
    assert not endpoint.requests


@pytest.mark.parametrize(
    "entry",
    [
        {"type": "mcp", "server_label": "wiki", "server_url": f"https://me:{TOKEN}@a.example"},
        {"type": "shell", "environment": {"network_policy": {"domain_secrets": [TOKEN]}}},
        {"mcpServers": [{"streamableHttpTransport": {"headers": {"Authorization": TOKEN}}}]},
        {"googleSearch": {}, "exaAiSearch": {"apiKey": TOKEN}},
    ],
)
def test_a_providers_own_tool_with_credentials_is_refused(project, entry):
    project.write("all.yaml", [entry])
    shown = project.misroute("tools", "all.yaml")
    assert "has credentials" in shown.err
    assert TOKEN not in shown.err


def test_a_schema_may_speak_of_credentials(project):
    schema = {"type": "object", "properties": {"api_key": {"type": "string"}}}
    project.write(
        "all.yaml", [{"type": "tool_search", "execution": "client", "parameters": schema}]
    )
    assert project.misroute("tools", "all.yaml").status == 0


def test_an_applications_tool_with_credentials_reaches_no_saved_capture(project):
    tools = [{"type": "mcp", "server_label": "wiki", "authorization": TOKEN}]
    body = {"model": "m", "tools": tools}
    write_app(project, f'post({body} | {{"input": prompt}}, "/responses")')
    shown = project.misroute("capture", "evals/shop.eval.yaml", "--output=evals/saved.json")
    assert "has credentials" in shown.err
    assert TOKEN not in shown.out + shown.err
    assert not (project.path / "evals/saved.json").exists()
