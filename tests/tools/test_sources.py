import json

import pytest
from support.project import shop_tools

CASE = "- {id: hello, prompt: Hello, expect: no_tool}"
SCHEMA = {
    "type": "object",
    "properties": {"zip": {"type": "string", "enum": ["00123", "NO"]}, "at": {"type": "integer"}},
    "required": ["zip"],
}
FIELDS = {"name": "find_store", "description": "查找门店 near a zip code."}
SHAPES = {
    "chat": {"type": "function", "function": {**FIELDS, "parameters": SCHEMA}},
    "responses": {"type": "function", **FIELDS, "parameters": SCHEMA},
    "anthropic": {**FIELDS, "input_schema": SCHEMA},
    "mcp": {**FIELDS, "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_is_sent_alike_from_json_yaml_and_python(project, endpoint, shape):
    tools = [SHAPES[shape]]
    project.write("evals/list.json", tools)
    project.write("evals/keyed.yaml", {"tools": tools})
    project.write("evals/value.py", f"TOOLS = {tools!r}")
    project.write("shop_app/__init__.py", "")
    project.write("shop_app/built.py", f"async def build():\n    return {{'tools': {tools!r}}}")
    sources = ["list.json", "keyed.yaml", "value.py:TOOLS", "shop_app.built:build", tools]
    cases = [{"prompt": f"Hi {n}", "expect": "no_tool", "tools": s} for n, s in enumerate(sources)]
    project.suite(tools=[])
    project.write("evals/shop.eval.yaml", {"models": {"main": project.model()}, "cases": cases})
    project.record().assert_outcomes(passed=5)
    sent = [json.dumps(request.body["tools"]) for request in endpoint.requests]
    assert sent == [json.dumps([SHAPES["chat"]])] * 5


def test_a_saved_reply_to_tools_list_is_a_source(project, endpoint):
    project.suite(CASE, catalogue={"jsonrpc": "2.0", "id": 1, "result": {"tools": [SHAPES["mcp"]]}})
    project.record().assert_outcomes(passed=1)
    assert endpoint.requests[0].body["tools"] == [SHAPES["chat"]]


@pytest.mark.parametrize("edited", ["evals/app.py", "evals/texts.py"])
def test_a_source_loads_afresh_after_an_edit_of_one_character(project, edited):
    project.write("evals/texts.py", "TEXT = 'Step 1.'")
    project.write(
        "evals/app.py",
        "from texts import TEXT\nTOOLS = [{'name': 'go', 'description': TEXT + ' Part 1.'}]",
    )
    project.suite(CASE, tools="app.py:TOOLS")
    project.record().assert_outcomes(passed=1)
    path = project.path / edited
    path.write_text(path.read_text().replace("1", "2"))
    project.run().stdout.fnmatch_lines(["*before *Step 1. Part 1.", "*now *2.*"])
    assert project.outcomes() == {"hello": "stale"}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("\nTOOLS = 1 / 0", "*raised ZeroDivisionError*"),
        ("def TOOLS():\n    raise SystemExit('no database')", "*SystemExit: no database*"),
        ("def TOOLS():\n    yield {}['key']", "*raised KeyError*"),
        ("\nimport not_installed", "*No module named 'not_installed'*"),
    ],
)
def test_a_source_that_raises_is_named_with_its_line(project, code, message):
    project.write("evals/app.py", code.encode())
    project.suite(CASE, tools="app.py:TOOLS")
    result = project.run()
    assert result.ret != 0
    result.stdout.fnmatch_lines([f"*shop.eval.yaml:1: {message}", "*raised at evals/app.py:2*"])
    result.stdout.no_fnmatch_line("*Traceback*")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.json", '[\n{"name": "a"},\n{"description": "b"}]', "t.json:3: a tool has no name"),
        ("t.json", '[{"name": "a"},\n{"name": "a"}]', "t.json:2: a second tool is named a (the"),
        ("t.json", '[{"name": "a", "description": "\\ud83d\\ude00"}, {}]', "a tool has no name"),
        ("t.json", '{"tools": [], "nextCursor": "2"}', "only one page"),
        ("t.json", '{"mcpServers": {}}', "{mcp: [command"),
        ("t.yaml", "- name: a\n- name: b\n  paramters: {}", "t.yaml:2: the tool b has the unkn"),
        ("t.yaml", "- {name: a, inputSchema: {}, annotation: {}}", "Did you mean `annotations`?"),
        ("t.yaml", "- {name: a, parameters: [x]}", "is not a JSON Schema object"),
        ("t.py", "T = []", "`t.py:NAME`"),
        ("t.py:T", "def look(): ...\nT = [look]", "`look` is a bare function"),
        ("t.py:T", "T = None", "the type NoneType is not a tool"),
        ("t.py:T", "T = [{'name': 'a', 'parameters': {'enum': {1}}}]", "not JSON serializable"),
    ],
)
def test_a_bad_source_is_explained(project, name, content, message):
    project.write(name.removesuffix(":T"), content)
    output = project.misroute("tools", name)
    assert output.status == 2
    assert message in output.err


def test_sources_and_inline_tools_are_joined_in_order(project, endpoint):
    project.write("evals/more.py", "TOOLS = ({'name': name} for name in ['one', 'two'])")
    project.suite(CASE, tools=["more.py:TOOLS", {"name": "inline"}, "tools.json"])
    project.record().assert_outcomes(passed=1)
    names = ["one", "two", "inline", *(tool["name"] for tool in shop_tools())]
    assert list(endpoint.requests[0].tools) == names
