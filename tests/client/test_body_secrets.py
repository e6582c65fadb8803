"""Credentials for the servers that a provider calls stand in a body, and reach no file."""

import json
from itertools import chain, repeat

import pytest
from support.apps import write_app
from support.endpoint import Raw

TOKEN = "hush-0123456789"
CASES = [{"id": "hello", "prompt": "Hello", "expect": "no_tool"}]
WIKI = {"type": "url", "name": "wiki", "url": "https://wiki.example/mcp?lang=en"}


def write_suite(project, **server):
    project.suite(CASES, model={"api": "messages", "params": {"mcp_servers": [WIKI | server]}})


def assert_sent_but_not_kept(project, endpoint, monkeypatch):
    monkeypatch.setenv("MCP_WIKI_TOKEN", TOKEN)
    endpoint.script = iter([Raw({"error": {"message": f"bad {TOKEN}"}}, 400), f"It is {TOKEN}."])
    output = project.record("--showlocals").stdout.str()
    assert "bad ${MCP_WIKI_TOKEN}" in output
    assert TOKEN not in output
    project.record().assert_outcomes(passed=1)
    assert endpoint.requests[-1].body["mcp_servers"] == [WIKI | {"authorization_token": TOKEN}]
    assert_not_kept(project)
    monkeypatch.delenv("MCP_WIKI_TOKEN")
    project.run().assert_outcomes(passed=1)


def test_a_servers_token_comes_from_a_variable(project, endpoint, monkeypatch):
    write_suite(project, authorization_token="${MCP_WIKI_TOKEN}")
    assert "MCP_WIKI_TOKEN, which the request holds, is not set" in project.record().stdout.str()
    assert_sent_but_not_kept(project, endpoint, monkeypatch)


def test_an_applications_token_is_captured_as_a_variable(project, endpoint, monkeypatch):
    body = {"model": "m", "mcp_servers": [WIKI | {"authorization_token": TOKEN}]}
    body["tools"] = [{"type": "mcp_toolset", "mcp_server_name": "wiki"}]
    code = f"""
    said = {{"messages": [{{"role": "user", "content": prompt}}]}}
    post({body} | said, "/v1/messages", "ANTHROPIC_BASE_URL")
    """
    write_app(project, code, run=["wiki"])
    assert_sent_but_not_kept(project, endpoint, monkeypatch)
    shown = project.misroute("capture", "evals/shop.eval.yaml")
    assert shown.status == 0
    assert TOKEN not in shown.out


# A credential in a server's entry, with `%s` in its place, and the variable that stands for it.
WRITTEN = [
    ("authorization_token", "%s", "MCP_WIKI_TOKEN"),
    ("url", "https://a.example/?a=1&api_key=%s&b=2", "MCP_WIKI_API_KEY"),
    ("url", "https://%s@a.example/mcp", "MCP_WIKI_LOGIN"),
    ("headers", {"X-Key": "%s"}, "MCP_WIKI_X_KEY"),
]


def filled(key, form, text):
    return {key: json.loads(json.dumps(form) % text)}


def assert_not_kept(project):
    for content in project.files("cassettes", "reports", ".misroute").values():
        assert TOKEN.encode() not in content


@pytest.mark.parametrize(("key", "form", "variable"), WRITTEN)
def test_a_written_token_is_sent_but_not_kept(project, endpoint, key, form, variable):
    write_suite(project, **filled(key, form, TOKEN))
    endpoint.script = iter([Raw({"error": {"message": f"bad {TOKEN}"}}, 400), f"It is {TOKEN}."])
    output = project.record("--showlocals").stdout.str()
    assert f"bad ${{{variable}}}" in output
    assert TOKEN not in output
    project.accept().assert_outcomes(passed=1)
    assert endpoint.requests[-1].body["mcp_servers"] == [WIKI | filled(key, form, TOKEN)]
    assert_not_kept(project)

    write_suite(project, **filled(key, form, f"${{{variable}}}"))
    project.run().assert_outcomes(passed=1)


def test_the_first_releases_files_replay_and_pass_their_token_on_to_none(project, endpoint):
    write_suite(project, authorization_token=TOKEN)
    endpoint.script = repeat("Hello.")
    project.accept().assert_outcomes(passed=1)
    [key] = project.report()["configurations"]  # which was a hash of the token too
    for name, content in project.files("cassettes", "reports").items():
        content = content.replace(key.encode(), b"0123456789abcdef")
        project.write(name, content.replace(b"${MCP_WIKI_TOKEN}", TOKEN.encode()))

    project.run().assert_outcomes(passed=1)
    shown = project.misroute("diff", "--fail-on", "change")
    assert shown.status == 0
    assert "mcp_servers" not in shown.out

    write_suite(project, authorization_token=TOKEN, url=f"https://b.example/?key={TOKEN}")
    output = project.run().stdout.str()
    assert project.outcomes() == {"hello": "stale"}
    assert TOKEN not in output

    project.write("cases/shop.yaml", [CASES[0] | {"samples": 2}])
    suite = project.path / "evals/shop.eval.yaml"
    suite.write_text(suite.read_text().replace(f"https://b.example/?key={TOKEN}", WIKI["url"]))
    project.accept().assert_outcomes(passed=1)
    assert len(endpoint.requests) == 2
    assert_not_kept(project)


def test_servers_with_like_names_keep_their_own_tokens(project, endpoint):
    servers = [WIKI | {"name": name, "authorization_token": name * 5} for name in ("a-b", "a_b")]
    project.suite(CASES, model={"api": "messages", "params": {"mcp_servers": servers}})
    endpoint.script = repeat("Hello.")
    project.record().assert_outcomes(passed=1)
    assert endpoint.requests[0].body["mcp_servers"] == servers


def test_a_retest_under_other_params_has_the_written_token(project, endpoint):
    params = {"mcp_servers": [WIKI | {"authorization_token": TOKEN}]}
    project.suite(CASES, model={"api": "messages", "params": params}, retest=True)
    endpoint.script = repeat("Hello.")
    project.accept().assert_outcomes(passed=1)
    project.suite(CASES, model={"api": "messages", "params": params | {"top_p": 1}}, retest=True)
    endpoint.script = chain([""], repeat("Hello."))
    project.record()
    assert project.results()["hello"]["retest"]["verdict"] == "noise"
    for request in endpoint.requests:
        assert request.body["mcp_servers"] == params["mcp_servers"]
    assert_not_kept(project)


def test_a_token_in_a_case_is_sent_but_not_kept(project, endpoint):
    params = {"mcp_servers": [WIKI | {"authorization_token": TOKEN}]}
    project.suite([CASES[0] | {"params": params}], model={"api": "messages"})
    project.accept().assert_outcomes(passed=1)
    assert endpoint.requests[0].body["mcp_servers"] == params["mcp_servers"]
    assert_not_kept(project)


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
