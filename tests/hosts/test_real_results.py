"""`run` on an MCP source, in each real host."""

import json
import os
import sys

import pytest
from support import mcp_server
from support.hosts import INSTALLED, ROWS, need

SCHEMA = {"type": "object", "properties": {}}


@pytest.mark.parametrize("name", ROWS)
def test_a_hosts_model_gets_the_real_result(name, project, endpoint, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{INSTALLED}")
    need(name)
    row = ROWS[name]
    tools = [{"name": each, "description": each, "inputSchema": SCHEMA} for each in ("ls", "rm")]
    project.write("evals/listed.json", tools)
    server = {"mcp": [sys.executable, mcp_server.__file__, "listed.json"], "prefix": "wiki_"}
    case = "- {prompt: Tidy up, expect: wiki_rm, allow: wiki_ls}"
    project.suite(case, tools=server | {"run": "ls"}, model={"model": row.model, "host": name})
    endpoint.script = iter([row.tool("wiki_ls"), row.tool("wiki_rm")])

    project.record().assert_outcomes(passed=1)
    assert "ls at " in json.dumps(endpoint.requests[-1].body)
    project.run().assert_outcomes(passed=1)
    assert len((project.path / "evals/calls.log").read_text().splitlines()) == 1
