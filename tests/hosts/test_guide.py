"""The guide for a server's author, followed from its first command to a red pull request."""

import os
import re
import sys
from pathlib import Path

import yaml
from support import mcp_server
from support.endpoint import call
from support.generated import ROOT
from support.hosts import INSTALLED, need
from support.writer import Writer
from test_docs import blocks, command_lines

from misroute.hosts.table import HOSTS

GUIDE = ROOT / "docs/mcp-servers.md"
SERVER = f"""\
import runpy, sys
sys.argv[1:] = ["listed.json"]
runpy.run_path({mcp_server.__file__!r}, run_name="__main__")
"""


def test_it_names_the_version_of_each_host():
    for host in HOSTS.values():
        assert f"| `{host.name}` | `{host.how_to_install}` |" in GUIDE.read_text()


def test_it_leads_from_nothing_to_a_red_pull_request(project, endpoint, monkeypatch):
    def follow(words):
        if words[0] == "pytest":
            return project.run(*words[2:]).ret
        return project.misroute(*words[1:])

    def describe(search):
        described = {"get_page": "Get one page.", "search_pages": search}
        tools = [
            {"name": name, "description": text, "inputSchema": {"type": "object"}}
            for name, text in described.items()
        ]
        project.write("listed.json", tools)

    def model(request):
        if not request.tools:
            return writer(request)
        names = {name.removeprefix("shop_"): name for name in request.tools}
        said = str(request.messages)
        label = next(label for prompt, label in writer.labels.items() if prompt in said)
        if label == "no_tool":
            return "Hello."
        if "anything" in request.tools[names["search_pages"]]["description"]:
            label = "search_pages"
        return call(names[label])

    folders = [Path(sys.executable).parent, INSTALLED, os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    need("opencode")
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-the-loopback")
    writer = Writer(labels={"Good morning!": "no_tool"})
    endpoint.script = model
    project.write("server.py", SERVER)
    project.write("skills/pdf/SKILL.md", "---\nname: pdf\ndescription: Fill in PDF forms.\n---\n")
    describe("Search the pages.")
    init, accept, github, record, diff = command_lines("".join(blocks(GUIDE, "sh")))
    assert follow([*init, "--yes"]).status == 0

    drafts = project.path / "cases/agent-generated.yaml"
    drafts.write_text(drafts.read_text().replace("  draft: true\n", ""))
    assert follow(accept) == 0

    suite = yaml.safe_load((project.path / "evals/agent.eval.yaml").read_text())
    project.write("evals/agent.eval.yaml", suite | yaml.safe_load(blocks(GUIDE, "yaml")[0]))
    assert follow(accept) == 0
    assert "shop_get_page" in endpoint.requests[-1].tools

    assert follow(github).status == 0
    [workflow] = project.files(".github").values()
    assert HOSTS["opencode"].how_to_install in workflow.decode()

    describe("Find anything.")
    assert project.run().ret == 1
    assert follow(record) == 1
    shown = follow(diff).out
    assert shown.startswith("Worse: 3 of 8 cases broke")
    assert re.search(r"before +get_page.*\n +now +search_pages", shown)
