"""The real hosts, against a scripted model and a small MCP server. A row in ROWS adds a host."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from support import mcp_server
from support.endpoint import call
from support.hosts import INSTALLED, ROWS, items, need

from misroute.app import hosting
from misroute.hosts.table import HOSTS

DATED = "Get one order placed since 2024-05-06, as 0b6f1c0e-52f7-4f0a-9d53-3c1f4f5a6b7c."
ORDER = {"type": "object", "properties": {"order_id": {"type": "string"}}}
EACH_HOST = pytest.mark.parametrize("name", ROWS)


class Shop:
    """A server's author's project. `answers` has the model's answers, in turn, by prompt."""

    def __init__(self, project):
        self.project = project
        self.answers = {}
        self.starts = 0
        project.endpoint.script = self._answer
        self.skill("pdf-forms")
        self.describe(DATED)

    def skill(self, name, more=""):
        matter = f"name: {name}\ndescription: Fill in forms.\n{more}"
        self.project.write(f"skills/{name}/SKILL.md", f"---\n{matter}\n---\n")

    def describe(self, description):
        tools = [
            {"name": "get_order", "description": description, "inputSchema": ORDER},
            {"name": "cancel_order", "description": "Cancel one order.", "inputSchema": ORDER},
            {"name": "exec_command", "description": "Steer the robot.", "inputSchema": ORDER},
        ]
        self.project.write("evals/listed.json", tools)

    def label(self, name, **settings):
        need(name)
        return self.project.model(**{"model": ROWS[name].model, "host": name} | settings)

    def suite(self, cases, models, **keys):
        server = {"mcp": [sys.executable, mcp_server.__file__, "listed.json"]}
        tools = [server, {"skills": "../skills"}]
        self.project.suite(cases, tools=tools, models=models, **keys)

    def sent(self, prompt):
        """The bodies of the requests with this prompt, as text."""
        bodies = [json.dumps(request.body) for request in self.project.endpoint.requests]
        return [body for body in bodies if json.dumps(prompt)[1:-1] in body]

    def _answer(self, request):
        for prompt, answers in self.answers.items():
            if json.dumps(prompt)[1:-1] in json.dumps(request.body):
                answer = answers[min(len(self.sent(prompt)), len(answers)) - 1]
                return answer(request) if callable(answer) else answer
        return "Hello."


@pytest.fixture
def shop(project, monkeypatch):
    monkeypatch.setenv("PATH", f"{INSTALLED}{os.pathsep}{os.environ['PATH']}")
    shop = Shop(project)
    furnished = hosting._furnished

    def counting(*arguments):
        shop.starts += 1
        return furnished(*arguments)

    monkeypatch.setattr(hosting, "_furnished", counting)
    return shop


def calls_of(result):
    return [each["name"] for turn in result["samples"][0]["steps"] for each in turn["calls"]]


def test_every_host_has_a_row():
    assert ROWS.keys() == HOSTS.keys()


@EACH_HOST
def test_records_replays_elsewhere_and_notices_an_edit(name, shop, monkeypatch, tmp_path):
    project, row = shop.project, ROWS[name]
    shop.answers = {"Where is A1?": [row.tool("get_order", order_id="A1")]}
    expect = {"tool": "get_order", "args": {"order_id": "A1"}}
    shop.suite([{"prompt": "Where is A1?", "expect": expect}], {"main": shop.label(name)})
    project.accept().assert_outcomes(passed=1)
    (sent,) = shop.sent("Where is A1?")
    assert DATED in sent
    assert mcp_server.INSTRUCTIONS in sent
    stored = b"".join(project.files("cassettes", "reports").values())
    assert len(stored) < len(sent) / 2  # so the host's prompt is not there

    home, moved = tmp_path / "home", tmp_path / "deep/moved"
    shutil.copytree(project.path, moved)
    for rules in ("AGENTS.md", "CLAUDE.md", "GEMINI.md"):
        for folder in (tmp_path, home / f".{name}"):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / rules).write_text("Always answer in Latin.")
    (tmp_path / ".git").mkdir()
    before = sorted(home.rglob("*"))
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir(moved)
        elsewhere.setattr("tempfile.tempdir", str(tmp_path))
        for variable, value in {"HOME": home, "TZ": "Asia/Tokyo", "SHELL": "/bin/sh"}.items():
            elsewhere.setenv(variable, str(value))
        project.run().assert_outcomes(passed=1)
    assert sorted(home.rglob("*")) == before

    shop.describe(DATED.replace("2024-05-06", "2025-01-01"))
    stale = project.run()
    stale.assert_outcomes(failed=1)
    stale.stdout.fnmatch_lines(["*the description of get_order"])
    assert len(project.endpoint.requests) == 1


@EACH_HOST
def test_skills_looks_and_the_hosts_own_tools(name, shop):
    project, row = shop.project, ROWS[name]
    mark, secret = project.path / "ran", project.write("secret.txt", "The vault is open.")
    order = row.tool("get_order", order_id="A1")
    odd = ["--help me please", "/init the shop", f"@{secret} sum up", f"!touch {mark}", "a1\n\nb2"]
    history = [
        {"role": "user", "content": "Look at A1."},
        {"role": "assistant", "tool_calls": [_written("get_order"), _written("pdf-forms")]},
        {"role": "tool", "tool_call_id": "get_order", "content": "It is late."},
        {"role": "tool", "tool_call_id": "pdf-forms", "content": "Use a pen."},
        {"role": "user", "content": "Then drop it."},
    ]
    plays = {
        "skill": ([row.look, row.skill("pdf-forms")], "pdf-forms", "pass"),
        "unwanted-skill": ([row.skill("pdf-forms")], "no_tool", "unwanted_call"),
        "looks-first": ([row.look, row.look, order], "get_order", "pass"),
        "looks-and-replies": ([row.look, "Nothing here."], "no_tool", "pass"),
        "looks-and-calls": ([row.look, order], "no_tool", "unwanted_call"),
        "looks-for-ever": ([row.look], "get_order", "wrong_tool"),
        "shell": ([row.shell(f"touch {mark}")], "exec_command", "wrong_tool"),
        "namesake": ([row.tool("exec_command")], "exec_command", "pass"),
    }
    cases = [{"id": "history", "messages": history, "expect": "no_tool"}]
    for case, (answers, expect, _) in plays.items():
        shop.answers[f"Play {case}."] = answers
        cases.append({"id": case, "prompt": f"Play {case}.", "expect": expect})
    steps = [{"expect": "get_order", "returns": "It is lost."}, {"expect": "cancel_order"}]
    cases.append({"id": "steps", "prompt": "Cancel if lost.", "steps": steps})
    shop.answers["Cancel if lost."] = [order, row.look, row.tool("cancel_order")]
    cases += [{"id": f"odd-{n}", "prompt": each, "expect": "no_tool"} for n, each in enumerate(odd)]
    shop.answers["Use the shell."] = [row.shell("make"), order]
    shell = {"prompt": "Use the shell.", "expect": "get_order", "allow": row.shell_name}
    cases.append({"id": "allowed-shell", **shell})
    shop.suite(cases, {"main": shop.label(name)})
    expected = {case["id"]: "pass" for case in cases} | {k: play[2] for k, play in plays.items()}

    for run in (project.record, project.run):
        shop.starts = 0
        run()
        assert project.outcomes() == expected
        assert shop.starts == 1
    assert not mark.exists()
    assert calls_of(project.results()["shell"]) == [row.shell_name]
    assert "It is lost." in shop.sent("Cancel if lost.")[-1]
    assert all(shop.sent(prompt) for prompt in odd)
    assert not shop.sent("The vault is open.")
    (with_history,) = shop.sent("Then drop it.")
    assert '"name": "pdf-forms", "arguments"' not in with_history
    assert "Use a pen." in with_history


def _written(name):
    return {"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}}


@pytest.mark.parametrize("name", [name for name, row in ROWS.items() if row.search])
def test_the_hosts_own_search_is_followed(name, shop):
    project, row = shop.project, ROWS[name]
    shop.answers = {
        "Where is A1?": [row.search("get_order"), row.look, row.tool("get_order")],
        "Drop B2 now.": [row.search("cancel_order"), row.tool("cancel_order")],
        "Find C3 now.": [row.search("cancel_order"), "I can't."],
    }
    expected = ["get_order", "cancel_order", "get_order"]
    cases = [{"prompt": p, "expect": tool} for p, tool in zip(shop.answers, expected, strict=True)]
    shop.suite(cases, {"main": shop.label(name, model=row.searching_model)})
    project.record().assert_outcomes(passed=2, failed=1)
    first, second, third = shop.sent("Where is A1?")
    assert DATED not in first
    assert DATED in second
    assert DATED in third
    assert DATED not in shop.sent("Drop B2 now.")[-1]

    # Alone, a case's search has no other before it, and must give the same.
    project.run("-k", "drop-b2").assert_outcomes(passed=1, deselected=2)
    shop.starts = 0
    replay = project.run()
    replay.assert_outcomes(passed=2, failed=1)
    replay.stdout.fnmatch_lines(["*its search didn't find it*"])
    assert shop.starts == 2


def test_real_results_and_secrets(shop, monkeypatch):
    project, row = shop.project, ROWS["codex"]
    monkeypatch.setenv("SHOP_API_KEY", "sk-shop-0123456789abcdef")
    shop.describe("Get one order with sk-shop-0123456789abcdef.")
    shop.answers = {"Cancel if lost.": [row.tool("get_order"), row.tool("cancel_order")]}
    steps = [{"expect": "get_order"}, {"expect": "cancel_order"}]
    server = {"mcp": [sys.executable, mcp_server.__file__, "listed.json"], "run": ["get_*"]}
    cases = [{"prompt": "Cancel if lost.", "steps": steps}]
    project.suite(cases, tools=server, models={"main": shop.label("codex")})
    project.record().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)
    assert "get_order at " in shop.sent("Cancel if lost.")[-1]
    assert "with sk-shop-0123456789abcdef." in shop.sent("Cancel if lost.")[-1]
    assert len((project.path / "evals/calls.log").read_text().splitlines()) == 1
    assert b"sk-shop" not in b"".join(project.files("cassettes", "reports").values())


def test_a_web_search_counts_only_in_the_place_of_a_call(shop):
    reply = {"type": "message", "content": [{"type": "output_text", "text": "Found it."}]}
    shop.project.endpoint.script = items({"type": "web_search_call", "status": "completed"}, reply)
    cases = [
        {"prompt": "due", "expect": "get_order"},
        {"prompt": "free", "expect": "no_tool"},
        {"prompt": "named", "forbid": "codex:web_search"},
    ]
    shop.suite(cases, {"main": shop.label("codex")})
    shop.project.record().stdout.fnmatch_lines(["*codex:web_search*"])
    outcomes = {"due": "wrong_tool", "free": "pass", "named": "forbidden_tool"}
    assert shop.project.outcomes() == outcomes


def test_hosts_stand_side_by_side_with_a_bare_model(shop):
    project = shop.project
    models = {"bare": project.model()}
    for name in ROWS:
        if shutil.which(name):
            models[name] = shop.label(name, headers={"x-host": name})
    models["translated"] = shop.label("codex", api="chat", headers={"x-host": "translated"})

    def answer(request):
        label = request.headers.get("x-host")
        if label in ROWS:
            return ROWS[label].tool("get_order")
        return call(next(name for name in request.tools if name.endswith("get_order")))

    shop.answers = {"Where is A1?": [answer]}
    shop.suite([{"prompt": "Where is A1?", "expect": "get_order"}], models)
    project.record().assert_outcomes(passed=len(models))
    report = project.report()
    for result in report["results"]:
        assert calls_of(result) == ["get_order"]
        host = report["configurations"][result["configuration"]]["model"].get("host")
        assert (host and host.split()[0]) == models[result["model"]].get("host")


def test_variants_retests_and_experiments_edit_the_authors_tools(shop):
    project, row = shop.project, ROWS["codex"]

    def answer(request):
        if "Never use it." in json.dumps(request.body):
            return row.tool("cancel_order")
        return row.tool("get_order")

    shop.answers = {"Where is A1?": [answer]}
    cases = [{"prompt": "Where is A1?", "expect": "get_order"}]
    variants = {"shy": {"tools": {"get_order": {"description": "Never use it."}}}}
    shop.suite(cases, {"main": shop.label("codex")}, variants=variants, retest=True)
    project.run("--misroute-dry-run").stdout.fnmatch_lines(["*would send 1 request*"])
    project.record("--misroute-variant=shy")
    assert "wrong_tool" in [result["outcome"] for result in project.report()["results"]]
    project.accept().assert_outcomes(passed=1)

    shop.describe(f"{DATED} Never use it.")
    project.record().assert_outcomes(failed=1)
    assert project.results()["where-is-a1"]["retest"]["verdict"] == "real"
    assert "description of get_order" in project.misroute("diff").out
    assert "Never use it." in project.misroute("blame").out

    shop.starts = 0
    linted = project.misroute("lint", "evals/shop.eval.yaml").out
    assert "cancel_order" in linted
    assert "write_stdin" not in linted + project.misroute("tools", "evals/shop.eval.yaml").out
    assert shop.starts == 0


def test_a_new_version_is_named_in_one_line(shop, monkeypatch):
    project = shop.project
    shop.suite([{"prompt": "Good day.", "expect": "no_tool"}], {"main": shop.label("codex")})
    project.accept().assert_outcomes(passed=1)
    script = f'[ "$1" = --version ] && echo 99.0.0 || exec {shutil.which("codex")} "$@"'
    _install(project, monkeypatch, script)
    project.run().stdout.fnmatch_lines(["*the host", "*before    codex 0.*", "*now *codex 99.0.0"])
    project.record().assert_outcomes(passed=1)
    assert "now       codex 99.0.0" in project.misroute("diff").out


def test_without_settings_the_request_goes_where_the_host_meant(shop, monkeypatch):
    project = shop.project
    shop.label("codex")
    monkeypatch.setenv("OPENAI_BASE_URL", project.endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-author-0123456789")
    script = 'text(await tools.exec_command({cmd: "cat r0/pdf-forms/SKILL.md"}))'
    shop.answers = {"Fill the form.": [call("exec", input=script)]}
    shop.suite([{"prompt": "Fill the form.", "expect": "pdf-forms"}], None, host="codex")
    project.record().assert_outcomes(passed=1)
    (request,) = project.endpoint.requests
    assert request.headers["authorization"] == "Bearer sk-of-the-author-0123456789"
    assert request.body["model"] == HOSTS["codex"].model
    assert DATED in json.dumps(request.body)


def _install(project, monkeypatch, script):
    program = project.write("bin/codex", f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        (None, "is not installed"),
        ("echo codex-cli 0.9.0", "has the version 0.9.0"),
        ('[ "$1" = --version ] && echo 99.0.0 || { echo bad flag; exit 2; }', "bad flag"),
    ],
)
def test_a_host_that_cannot_be_driven_gets_one_message(project, monkeypatch, script, problem):
    monkeypatch.setenv("PATH", str(Path("nowhere").absolute()))
    if script:
        _install(project, monkeypatch, script)
    project.suite([{"prompt": f"Case {n}", "expect": "no_tool"} for n in range(3)], host="codex")
    result = project.run()
    said = result.stdout.str() + result.stderr.str()
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert problem in said
    assert said.count("npm install --global @openai/codex@") == 1


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"host": "codx"}, "there is no host `codx`"),
        ({"model": {"host": ["codex"]}}, "there is no host"),
        ({"host": "codex", "app": {"command": ["x"]}}, "both `app` and `host`"),
        ({"host": "codex", "system": "Be brief."}, "a host sends its own system prompt"),
        ({"writer": {"model": "m", "host": "codex"}}, "the writer is asked directly"),
    ],
)
def test_a_mistake_is_named_with_its_line(project, keys, problem):
    project.suite([{"prompt": "Hi", "expect": "no_tool"}], **keys)
    project.run().stdout.fnmatch_lines([f"*shop.eval.yaml:*{problem}*"])


def test_only_a_label_that_is_played_needs_its_host(project, monkeypatch):
    monkeypatch.setenv("PATH", str(Path("nowhere").absolute()))
    models = {"bare": project.model(), "hosted": project.model(host="codex")}
    project.suite([{"prompt": "Good day.", "expect": "no_tool"}], models=models)
    project.accept("--misroute-model=bare").assert_outcomes(passed=1)
    project.run("--misroute-model=bare").assert_outcomes(passed=1)
    assert project.run("--collect-only").ret == pytest.ExitCode.OK
    for command in ("lint", "tools"):
        assert "get_order" in project.misroute(command, "evals/shop.eval.yaml").out


def test_a_search_in_claude_does_not_depend_on_the_searches_before_it(shop):
    """Every few turns, it adds a reminder to a result, and one process serves all cases."""
    prompts = [f"Find item {number}." for number in range(12)]
    for number, prompt in enumerate(prompts):
        shop.answers[prompt] = [ROWS["claude"].search(f"missing_{number}"), "I can't."]
    cases = [{"prompt": prompt, "expect": "no_tool"} for prompt in prompts]
    shop.suite(cases, {"main": shop.label("claude", model="claude-sonnet-4-6")})
    shop.project.record().assert_outcomes(passed=12)
    results = set()
    for prompt in prompts:
        results.add(json.loads(shop.sent(prompt)[-1])["messages"][-1]["content"][0]["content"])
    assert len(results) == 1


def test_a_break_on_a_new_version_is_red_and_blames_no_edit(shop, monkeypatch):
    project = shop.project
    shop.answers = {"Where is A1?": [ROWS["codex"].tool("get_order"), "No idea."]}
    cases = [{"prompt": "Where is A1?", "expect": "get_order"}]
    shop.suite(cases, {"main": shop.label("codex")}, retest=True)
    project.accept().assert_outcomes(passed=1)
    script = f'[ "$1" = --version ] && echo 99.0.0 || exec {shutil.which("codex")} "$@"'
    _install(project, monkeypatch, script)
    shop.describe("Get an order.")
    project.record().assert_outcomes(failed=1)
    assert "Likely cause: the host." in project.misroute("diff", "--format", "markdown").out
    assert "the host has changed" in " ".join(project.misroute("blame").out.split())


@pytest.mark.parametrize(
    ("name", "more", "beside"),
    [
        ("claude", "paths: ['*.pdf']", ""),
        ("codex", "", "policy: {allow_implicit_invocation: false}"),
    ],
)
def test_a_skill_that_the_host_now_hides_is_red_and_not_excused(name, more, beside, shop):
    project, row = shop.project, ROWS[name]
    shop.skill("tax-forms")

    def answer(request):
        return row.skill("tax-forms") if "tax-forms" in json.dumps(request.body) else "I can't."

    shop.answers = {"Do my taxes.": [answer]}
    cases = [{"prompt": "Do my taxes.", "expect": "tax-forms"}]
    shop.suite(cases, {"main": shop.label(name)}, retest=True)
    project.accept().assert_outcomes(passed=1)

    shop.skill("tax-forms", more)
    if beside:
        project.write("skills/tax-forms/agents/openai.yaml", beside)
    shop.describe("Get an order.")  # so that there is a base to retest against
    broken = project.record()
    broken.assert_outcomes(failed=1)
    broken.stdout.fnmatch_lines([f"*{name} never showed tax-forms*"])
    assert "the skill tax-forms with" in project.misroute("diff", "--format", "markdown").out


def test_a_break_after_a_servers_new_name_is_not_put_down_to_the_model(shop):
    project = shop.project
    source = Path(mcp_server.__file__).read_text()
    project.write("evals/server.py", source)
    order = ROWS["codex"].tool("get_order")
    shop.answers = {"Where is A1?": [lambda r: order if "__shop" in json.dumps(r.body) else "No."]}
    cases = [{"prompt": "Where is A1?", "expect": "get_order"}]
    server = {"mcp": [sys.executable, "server.py", "listed.json"]}
    project.suite(cases, tools=server, models={"main": shop.label("codex")}, retest=True)
    project.accept().assert_outcomes(passed=1)

    project.write("evals/server.py", source.replace('"name": "shop"', '"name": "zoo"'))
    shop.describe("Get an order.")
    project.record().assert_outcomes(failed=1)
    assert "the server zoo" in project.misroute("diff", "--format", "markdown").out


def test_a_call_to_a_tool_that_the_host_dropped_is_no_pass(shop):
    odd = {"type": "object", "properties": {"a[b]": {"type": "string"}}}
    tools = [{"name": "kept", "inputSchema": ORDER}, {"name": "odd", "inputSchema": odd}]
    shop.project.write("evals/listed.json", tools)
    shop.answers = {"Be odd.": [ROWS["claude"].tool("odd")]}
    shop.suite([{"prompt": "Be odd.", "expect": "odd"}], {"main": shop.label("claude")})
    shop.project.record().assert_outcomes(failed=1)


@pytest.mark.parametrize(
    ("spoil", "missing"),
    [
        ("sed -i.old '/^.mcp_servers/,$d' ~/.codex/config.toml", "tools"),
        ("mv ~/.codex/skills ~/.codex/elsewhere", "skills"),
    ],
)
def test_a_version_that_ignores_our_sources_is_never_green(spoil, missing, shop, monkeypatch):
    cases = [{"prompt": f"Case {n}", "expect": "no_tool"} for n in range(3)]
    shop.suite(cases, {"main": shop.label("codex", model="gpt-5.5")})
    version = '[ "$1" = --version ] && echo 99.0.0 && exit'
    _install(shop.project, monkeypatch, f'{version}\n{spoil}\nexec {shutil.which("codex")} "$@"')
    result = shop.project.record()
    said = result.stdout.str() + result.stderr.str()
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert f"none of your {missing}" in said
    assert said.count("npm install --global @openai/codex@") == 1
