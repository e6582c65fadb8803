import json
import re
import sys

import pytest
import yaml
from jsonschema import Draft7Validator
from support.endpoint import call
from support.project import shop_tools, tool
from support.screens import screen

from misroute.scaffold.app_options import AppOptions, typed_keys

SERVER = """
    from mcp.server import MCPServer

    server = MCPServer("shop")

    @server.tool()
    def get_order(order_id: str) -> str:
        "Get one order."

    server.run()
"""


@pytest.fixture
def init(project, endpoint):
    (project.path / "pytest.ini").unlink()
    model = ("--model", "scripted", "--base-url", endpoint.url)
    return lambda *args: project.misroute("init", *model, *args)


def run_printed(project, command):
    program, *args = command.split()
    if program == "misroute":
        return project.misroute(*args)
    return project.pytester.runpytest_inprocess(*args, "-p", "no:langsmith_plugin")


@pytest.mark.parametrize("args", [[], ["--tools=tools.json"]], ids=["empty", "tools"])
def test_the_screens_of_a_first_and_a_second_init(project, init, snapshot, args):
    project.write("tools.json", shop_tools())
    assert screen(init(*args)) == snapshot
    assert screen(init(*args)) == snapshot


def test_the_printed_commands_lead_from_an_empty_folder_to_a_diff(project, endpoint, init):
    accept, record, diff = re.findall(r"^  (\S.*)", init().out, re.M)
    endpoint.script = {"Where is my order B2040?": call("get_order", order_id="B2040")}
    assert run_printed(project, accept).ret == 0
    assert {"order-status", "greeting"} <= {c for c, o in project.outcomes().items() if o == "pass"}
    tools = project.path / "evals/tools.yaml"
    tools.write_text(tools.read_text().replace("Get the status and", "Get"))
    found = call("get_order", order_id="B2040")
    endpoint.script = lambda each: found if "Get the status and" in str(each.body) else "Sorry."
    assert run_printed(project, record).ret == 1
    output = run_printed(project, diff)
    assert output.status == 0
    assert "order-status" in output.out
    assert "get_order" in output.out


@pytest.mark.parametrize("source", ["app/tools.json", "./app/tools.py:TOOLS", "app.tools:TOOLS"])
def test_a_source_is_found_from_the_suite(project, endpoint, init, source):
    project.write("app/tools.json", shop_tools())
    project.write("app/tools.py", f"TOOLS = {shop_tools()}")
    assert init("--tools", source).status == 0
    endpoint.script = {'Please get order, with order id "A1001".': call("get_order", order_id="A")}
    project.record()
    outcomes = project.outcomes()
    assert outcomes["use-get_order"] == outcomes["greeting"] == "pass"
    assert outcomes["use-cancel_order"] == "missed_call"
    assert not (project.path / "evals/tools.yaml").exists()


def test_an_mcp_servers_script_is_found_from_the_suite(project, init):
    project.write("server.py", SERVER)
    assert init("--tools", json.dumps({"mcp": [sys.executable, "server.py"]})).status == 0
    suite = yaml.safe_load((project.path / "evals/agent.eval.yaml").read_text())
    assert suite["tools"] == {"mcp": [sys.executable, "server.py"], "cwd": ".."}


def test_any_catalogue_gets_cases_that_run_and_copy_no_description(project, endpoint, init):
    odd = ["no_tool", "123", "a: b # c", "查询", "{{ x }}", "getUser", "get_user"]
    tools = [tool(name, "Secret wording.", ["a"], a={"enum": [1]}) for name in odd]
    tools += [tool(f"hard_{n}", "Secret wording.", ["a"], a="object") for n in range(3)]
    project.write("tools.json", [*tools, {"name": "bare"}])
    init("--tools", "tools.json")
    assert project.accept().ret == 0
    assert list(project.outcomes().values()).count("missed_call") == 8
    assert not any("Secret" in prompt for prompt in endpoint.prompts)
    assert "#   hard_0, hard_1, hard_2\n" in (project.path / "cases/agent.yaml").read_text()


def test_each_file_fits_the_schema_that_its_header_names(project, init):
    init()
    for path in (project.path / "evals/agent.eval.yaml", project.path / "cases/agent.yaml"):
        schema = re.match(r"# yaml-language-server: \$schema=(.*)", path.read_text())[1]
        validator = Draft7Validator(json.loads((path.parent / schema).read_text()))
        assert validator.is_valid(yaml.safe_load(path.read_text()))
        assert not validator.is_valid("other")


def test_a_second_run_adds_only_what_is_new(project, init):
    init()
    project.write("evals/agent.eval.yaml", "mine")
    (project.path / "cases/agent.yaml").unlink()
    project.write("requirements.txt", "wheels/misroute-0.1.0-py3-none-any.whl")
    before = project.files(".")
    output = init("--github")
    after = project.files(".")
    assert b"pip install -r requirements.txt" in after.pop(".github/workflows/misroute.yml")
    assert after == before
    assert re.search(r"kept +evals/agent.eval.yaml", output.out)
    assert "Its tools and model are unchanged" in output.out


def test_files_that_were_there_are_kept_and_left_out(project, init):
    project.write("cases/legal.yaml", "not: cases")
    project.write("evals/tools.yaml", [tool("mine")])
    init()
    assert project.accept().ret == 0
    assert set(project.outcomes()) == {"use-mine", "greeting", "thanks"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"dist", b"dist\nreports/latest.json\n"),
        (b"caf\xe9\r\n", b"caf\xe9\r\nreports/latest.json\r\n"),
        (b"/reports/latest.json\n", b"/reports/latest.json\n"),
    ],
)
def test_the_ignore_rule_is_added_once(project, init, before, after):
    path = project.write(".gitignore", before)
    init()
    init()
    assert path.read_bytes() == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, b"cassettes/** linguist-generated\n"),
        (b"* text\r\n*.png -text", b"* text\r\n*.png -text\r\ncassettes/** linguist-generated\r\n"),
        (b"/cassettes/** -linguist-generated\n", b"/cassettes/** -linguist-generated\n"),
    ],
)
def test_cassettes_are_marked_as_generated_once(project, init, before, after):
    if before is not None:
        project.write(".gitattributes", before)
    init()
    init()
    assert (project.path / ".gitattributes").read_bytes() == after


def test_git_reads_the_mark_of_a_folder_with_a_space(project, init):
    project.write("pytest.ini", "[pytest]\nmisroute_cassettes = my tapes\n")
    init()
    project.git("init")
    asked = project.git("check-attr", "linguist-generated", "my tapes/agent/main/a.json")
    assert asked.stdout.endswith(": set\n")


def test_pytest_ini_is_written_only_where_the_rootdir_needs_it(project, init, monkeypatch):
    project.write("loose/README.md", "")
    project.write("rooted/pyproject.toml", "[tool.pytest.ini_options]\nmisroute_reports = 'out'\n")
    project.write("rooted/agent/README.md", "")
    for folder in ("loose", "rooted/agent"):
        monkeypatch.chdir(project.path / folder)
        init()
    assert list(project.path.rglob("pytest.ini")) == [project.path / "loose/pytest.ini"]
    assert (project.path / "rooted/.gitignore").read_text() == "out/latest.json\n"


def test_the_key_that_is_needed_is_named(project):
    assert "set OPENAI_API_KEY, then record" in project.misroute("init").out


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--tools", "missing.json"], "can't read missing.json"),
        (["--tools", "empty.json"], "holds no tools"),
        (["--tools", "no.such:TOOLS"], "loading no.such:TOOLS raised"),
        (["--base-url", "localhost:11434"], "not an http or https URL"),
        (["--tools", "torn.json"], "not well-formed text"),
        (["--github"], "can't write .github"),
    ],
)
def test_bad_input_writes_nothing(project, init, args, said):
    project.write("empty.json", [])
    project.write("torn.json", [{"name": "half\ud83d"}])
    project.write(".github", "a file")
    before = sorted(project.path.rglob("*"))
    output = init(*args)
    assert (output.status, sorted(project.path.rglob("*"))) == (2, before)
    assert said in output.err


SECRET = "Zq81vXk3Lm90TtRb"


@pytest.mark.parametrize(
    "args",
    [
        ["--app", "python a.py", "--env", f"DATABASE_URL=postgres://me:{SECRET}@127.0.0.1/shop"],
        ["--app", "python a.py", "--env", f"GITHUB_PAT={SECRET}"],
        ["--app", f"SHOP_KEY_2={SECRET} python a.py"],
        ["--app", f"python a.py --api-key {SECRET}"],
        ["--app", f"python a.py --token={SECRET}"],
        ["--tools", f"python server.py --header 'Authorization: Bearer {SECRET}'"],
        ["--tools", f"{{mcp: [python, server.py], env: {{SHOP_TOKEN: {SECRET}}}}}"],
        ["--tools", f"http://HOST/mcp?api_key={SECRET}"],
        ["--base-url", f"http://me:{SECRET}@HOST/v1"],
    ],
)
def test_a_typed_secret_reaches_no_suite(project, endpoint, init, args):
    output = init(*(arg.replace("HOST", endpoint.url.split("/")[2]) for arg in args))
    assert (output.status, (project.path / "evals").exists()) == (2, False)
    assert "looks like a secret" in output.err
    assert SECRET not in output.err


def test_a_secret_that_the_shell_filled_in_is_told_by_its_variable(project, init, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    output = init("--tools", f"python server.py {SECRET}")
    assert (output.status, (project.path / "evals").exists()) == (2, False)
    assert "Write ${SHOP_TOKEN} in its place" in output.err


def test_what_only_resembles_a_secret_may_be_typed():
    env = ["SORT_KEY=created_at_desc", "API_KEY=sk-dummy-123", "SHOP_TOKEN=${SHOP_API_TOKEN}"]
    env.append("DATABASE_URL=postgres://postgres:postgres@127.0.0.1/test")
    command = "node a.js --no-auth --experimental-fetch --key ./keys/test.pem --auth {input.name}"
    keys = typed_keys(AppOptions(command, env))
    assert (keys["command"], len(keys["env"])) == (command.split(), 4)
