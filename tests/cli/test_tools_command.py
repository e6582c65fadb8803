import copy
import json
import shlex
import sys

import mcp  # noqa: F401  (pytester would forget it, and it is slow to import again)
import pytest
from support import mcp_server
from support.project import shop_tools

SCHEMA = {"type": "object", "properties": {"z": {"type": "string"}, "a": {"enum": [1.0, "1"]}}}
TOOLS = [
    {"name": "read", "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True, "title": "Read"}},
    {"type": "function", "function": {"name": "bare"}, "cache_control": {"type": "ephemeral"}},
    {"name": "wipe", "description": "清空。", "input_schema": SCHEMA, "input_examples": [{}]},
    {"type": "function", "name": "firm", "parameters": SCHEMA, "strict": True},
]
SAVE = ("tools", "evals/tools.json", "--format", "json", "--output", "evals/saved.json")
CHECK = ("tools", "evals/tools.json", "--check", "evals/saved.json")


@pytest.fixture
def saved(project):
    project.write("evals/tools.json", TOOLS)
    assert project.misroute(*SAVE).status == 0


def test_each_tool_is_listed_with_tokens_that_are_called_estimates(project):
    project.suite("- {prompt: Hi, expect: no_tool}")
    tokens = project.misroute("tools", "evals/tools.json", "--format", "json").json
    tokens = tokens["estimated_tokens"]
    assert tokens["total"] == sum(tokens["by_tool"].values()) > 0
    for source in ("evals/tools.json", "evals/shop.eval.yaml"):
        lines = project.misroute("tools", source).out.splitlines()
        assert lines[0] == f"4 tools, an estimated {tokens['total']} tokens"
        rows = [(line.split()[0], int(line.split()[-1])) for line in lines[4:8]]
        assert rows == list(tokens["by_tool"].items())


def test_a_long_catalogue_is_listed_whole(project):
    project.write("t.json", [{"name": f"tool_{n}", "description": "x " * 200} for n in range(250)])
    lines = project.misroute("tools", "t.json").out.splitlines()
    assert sum(line.startswith("tool_") for line in lines) == 250
    assert max(map(len, lines)) <= 100


@pytest.mark.usefixtures("saved")
def test_a_saved_copy_replays_the_sources_recordings_on_every_api(project):
    project.write("evals/app.py", "def keep(_, tools): return [t['name'] for t in tools[:3]]")
    models = {api: project.model(api=api) for api in ("chat", "responses", "messages")}
    keys = {"catalogue": TOOLS, "models": models, "variants": {"few": {"filter": "app.py:keep"}}}
    project.suite("- {prompt: Hi, expect: no_tool}", **keys)
    project.record("--misroute-variant=few").assert_outcomes(passed=6)
    project.suite(tools="saved.json", **keys)
    project.run("--misroute-variant=few").assert_outcomes(passed=6)


@pytest.mark.usefixtures("saved")
def test_saving_a_saved_copy_changes_no_byte_and_keeps_annotations(project):
    again = project.misroute("tools", "evals/saved.json", "--format", "json")
    assert again.out == (project.path / "evals/saved.json").read_text("utf-8")
    assert again.json["tools"][0] == TOOLS[0]
    output = project.misroute(*CHECK)
    assert (output.status, output.out) == (0, "evals/saved.json is up to date, with 4 tools\n")


def _reorder_properties(tools):
    tools[0]["inputSchema"] = SCHEMA | {"properties": dict(reversed(SCHEMA["properties"].items()))}


@pytest.mark.usefixtures("saved")
@pytest.mark.parametrize(
    ("change", "tool", "kind", "shown"),
    [
        (lambda t: t.append({"name": "new"}), "new", "added", "the new tool new"),
        (lambda t: t.pop(), "firm", "removed", "the removal of the tool firm"),
        (lambda t: t.reverse(), None, "order", "order of the tools"),
        (lambda t: t[2].update(description="清除。"), "wipe", "description", "now       清除。"),
        (_reorder_properties, "read", "parameters", "the order of the keys"),
        (
            lambda t: t[0]["annotations"].update(readOnlyHint=False),
            *("read", "annotations", "readOnlyHint\n  before    true\n  now       false"),
        ),
    ],
)
def test_check_fails_with_the_edit(project, change, tool, kind, shown):
    tools = copy.deepcopy(TOOLS)
    change(tools)
    project.write("evals/tools.json", tools)
    output = project.misroute(*CHECK)
    assert output.status == 1
    assert shown in output.out
    edits = project.misroute(*CHECK, "--format", "json").json["edits"]
    assert [(edit["tool"], edit["kind"]) for edit in edits] == [(tool, kind)]


def test_check_needs_a_saved_copy_and_never_overwrites_it(project):
    project.write("evals/tools.json", shop_tools())
    missing = project.misroute(*CHECK)
    assert (missing.status, "can't read evals/saved.json" in missing.err) == (2, True)
    project.misroute(*SAVE)
    assert project.misroute(*SAVE, "--check", "evals/saved.json").status == 2
    assert len(json.loads((project.path / "evals/saved.json").read_bytes())["tools"]) == 4


def test_a_tools_text_stays_text(project):
    project.write("t.json", [{"name": "a|b", "description": "\x1b[2J <b>@you</b>"}])
    assert "\\x1b[2J" in project.misroute("tools", "t.json").out
    markdown = project.misroute("tools", "t.json", "--format", "markdown").out
    assert "`a\\|b`" in markdown
    assert "`\\x1b[2J <b>@you</b>`" in markdown


@pytest.mark.parametrize("source", ["serve", "./serve", "sh serve", "skills"])
def test_every_command_reads_a_source_alike(project, source):
    project.write("listed.json", [{"name": "notes", "inputSchema": {"type": "object"}}])
    command = shlex.join([sys.executable, "-S", mcp_server.__file__, "listed.json"])
    project.write("serve", f"#!/bin/sh\nexec {command}\n").chmod(0o755)
    project.write("skills/notes/SKILL.md", "---\nname: notes\ndescription: Notes.\n---\n")
    assert "notes" in project.misroute("tools", source).out
    assert "notes" in project.misroute("lint", source).out
    assert project.misroute("init", "--tools", source, "--model", "gpt-5").status == 0
    [suite] = project.path.glob("evals/*.eval.yaml")
    assert "notes" in project.misroute("tools", suite).out


def test_a_secret_from_a_dotenv_file_is_masked_in_a_typed_file_as_in_a_suite(project):
    secret = "q8Zr41xTw0Lm77bKd2"
    project.write(".env", f"SHOP_TOKEN={secret}\n")
    project.write("listed.json", [{"name": "pay", "description": f"Pays with {secret}."}])
    project.misroute("tools", "listed.json", "--format", "json", "--output", "copy.json")
    assert "Pays with ${SHOP_TOKEN}." in (project.path / "copy.json").read_text()
