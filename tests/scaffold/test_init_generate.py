"""`misroute init --generate`, with a scripted writer and model."""

import io
import itertools
import json
import os
import shlex
import signal
import sys
import threading
import time
from pathlib import Path

import pytest
import yaml
from support import mcp_server
from support.endpoint import Raw, call
from support.hosts import INSTALLED, ROWS, need
from support.project import shop_tools
from support.screens import screen
from support.writer import Writer

DRAFTS = {
    "get_order": ["Has B7 left yet?", "Any news of parcel C9?"],
    "search_orders": ["What did I buy in May?", "Show last week's purchases"],
    "no_tool": ["What does backordered mean?"],
}
MISTAKES = {
    "Has B7 left yet?": "cancel_order",
    "Any news of parcel C9?": "cancel_order",
    "What did I buy in May?": "no_tool",
    "What does backordered mean?": "get_inventory",
}


class Model:
    """Writes when it is offered no tools. Otherwise it routes as it labelled, but for MISTAKES."""

    def __init__(self, mistakes=MISTAKES):
        self.writer = Writer(DRAFTS, {"Good morning!": "no_tool"})
        self.mistakes = mistakes

    def __call__(self, request):
        if "tools" not in request.body:
            return self.writer(request)
        label = (self.writer.labels | self.mistakes)[request.prompt]
        if label == "no_tool":
            return "Hello."
        return call(label, order_id="B7", product_id="P1")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def init(project, endpoint):
    project.write("tools.json", shop_tools())
    endpoint.script = Model()

    def run(*args, source=("--tools", "tools.json"), model="scripted"):
        address = ["--model", model, "--base-url", endpoint.url]
        flags = ["--generate", "--per-tool=2", "--concurrency=1"]
        return project.misroute("init", *source, *address, *flags, *args)

    return run


def test_it_ends_with_the_confusions_and_leaves_a_green_suite(project, endpoint, init, snapshot):
    output = init("--yes")
    assert screen(output) == snapshot
    assert f"{len(endpoint.requests)} requests" in output.out  # the estimate
    endpoint.requests.clear()
    assert project.run().ret == 0
    assert "2 cases: called cancel_order instead of get_order" in project.misroute("report").out
    again = init()  # has nothing to ask, of the user or the model
    assert again.out.partition("What scripted")[2] == output.out.partition("What scripted")[2]
    assert (again.status, endpoint.requests) == (0, [])


def test_it_says_so_if_nothing_is_confused(endpoint, init):
    endpoint.script = Model({})
    assert "Nothing: it chose as expected in all 10 cases" in init("--yes").out


@pytest.mark.parametrize(
    ("stdin", "status", "sends"),
    [
        (io.StringIO("y\n"), 2, False),
        (Terminal("n\n"), 0, False),
        (Terminal(""), 0, False),
        (Terminal("Y\n"), 0, True),
    ],
)
def test_it_sends_only_what_was_agreed_to(endpoint, init, monkeypatch, stdin, status, sends):
    monkeypatch.setattr(sys, "stdin", stdin)
    output = init()
    assert "Estimate for all of it: 24 requests" in output.out
    assert (output.status, bool(endpoint.requests)) == (status, sends)
    assert ("nothing was sent" in (output.out + output.err).lower()) != sends


def test_a_missing_key_is_found_before_anything_is_written(project, endpoint, init, monkeypatch):
    output = init("--yes", "--api-key-env=SHOP_KEY")
    assert (output.status, project.files("evals", "cases")) == (2, {})
    assert "SHOP_KEY" in output.err
    with monkeypatch.context() as patch:
        patch.setenv("SHOP_KEY", "a-key-of-the-shop")
        init("--api-key-env=SHOP_KEY")
    output = init("--yes")  # the suite that is there now names the key
    assert (output.status, endpoint.requests) == (2, [])
    assert "SHOP_KEY" in output.err


@pytest.mark.parametrize("answered", [2, 5, 18])
def test_a_failed_run_goes_on_and_pays_nothing_twice(endpoint, init, answered):
    model, number = endpoint.script, itertools.count()
    endpoint.script = lambda request: model(request) if next(number) < answered else Raw("no", 401)
    output = init("--yes")
    assert output.status == 2
    assert "run the same command again" in output.err
    endpoint.script = model
    endpoint.requests.clear()
    assert "cancel_order instead of get_order, in 2 cases" in init("--yes").out
    assert len(endpoint.requests) == 24 - answered


@pytest.mark.parametrize("at", [2, 18])
def test_ctrl_c_keeps_the_answer_that_is_on_its_way(endpoint, init, at):
    model, number = endpoint.script, itertools.count(1)

    def script(request):
        if next(number) == at:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.3)
        return model(request)

    endpoint.script = script
    assert init("--yes").status == 130
    assert "cancel_order instead of get_order, in 2 cases" in init("--yes").out
    assert len(endpoint.requests) == 24


def test_max_cost_needs_a_price_and_covers_both_steps(project, endpoint, init):
    assert "price of scripted is unknown" in init("--yes", "--max-cost=1").err
    suite = yaml.safe_load((project.path / "evals/agent.eval.yaml").read_text())
    suite["models"]["main"]["price"] = {"input": 100, "output": 100}
    project.write("evals/agent.eval.yaml", suite)
    statuses = []
    while 0 not in statuses and len(statuses) < 10:
        output = init("--yes", "--max-cost=0.3")
        statuses.append(output.status)
        assert output.status == 0 or "--max-cost" in output.err
    assert (statuses[0], statuses[-1], len(endpoint.requests)) == (2, 0, 24)


def test_it_drafts_for_an_application_and_gives_its_input(project, endpoint, init):
    project.write(
        "agent.py",
        """
        import json, os, sys, urllib.request

        tools = [{"type": "function", "function": each} for each in json.load(open("tools.json"))]
        messages = [{"role": "user", "content": sys.argv[1]}]
        body = {"model": "m", "messages": messages, "tools": tools}
        url = os.environ["LLM_URL"] + "/chat/completions"
        headers = {"content-type": "application/json"}
        urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))
        """,
    )
    command = f"{shlex.quote(sys.executable)} agent.py {{prompt}} {{input.user}}"
    output = init("--yes", source=["--app", command, "--env", "LLM_URL={url}"])
    assert "cancel_order instead of get_order, in 2 cases" in output.out, output.err
    assert project.run().ret == 0


def test_a_host_records_and_the_writer_is_asked_directly(project, endpoint, init, monkeypatch):
    monkeypatch.setenv("PATH", f"{INSTALLED}{os.pathsep}{os.environ['PATH']}")
    need("codex")
    writer = endpoint.script.writer
    cancelling = ROWS["codex"].tool("cancel_order", order_id="B7")
    endpoint.script = lambda request: cancelling if "tools" in request.body else writer(request)
    listed = [{"name": each["name"], "inputSchema": each["parameters"]} for each in shop_tools()]
    project.write("listed.json", listed)
    server = shlex.join([sys.executable, mcp_server.__file__, "listed.json"])
    output = init("--yes", source=["--host=codex", "--tools", server])
    assert "cancel_order instead of get_order, in 2 cases" in output.out, output.err
    assert "exec_command" not in json.dumps(endpoint.requests[0].body)
    assert "exec_command" in json.dumps(endpoint.requests[-1].body)
    assert project.run().ret == 0


def test_other_files_in_the_cases_folder_are_left_out(project, init):
    project.write("cases/notes.yaml", "no: case")
    assert "in 2 cases" in init("--yes").out


def test_a_command_line_is_a_server_and_a_folder_holds_skills(project):
    project.write("skills/pdf/SKILL.md", "---\nname: pdf\ndescription: Read a PDF.\n---\nRead.")
    assert "no-such-program" in project.misroute("init", "--tools=no-such-program -y x").err
    assert project.misroute("init", "--tools=skills/").status == 0
    suite = project.path / "evals/agent.eval.yaml"
    assert yaml.safe_load(suite.read_text())["tools"] == {"skills": "../skills"}
    suite.unlink()
    server = [sys.executable, str(Path(__file__).parents[1] / "support/mcp_sdk_server.py")]
    assert project.misroute("init", "--tools", shlex.join(server)).status == 0
    assert yaml.safe_load(suite.read_text())["tools"]["mcp"] == server


def test_git_is_offered_no_schema(project):
    project.git("init")
    project.misroute("init")
    assert (project.path / "evals/schemas/suite.schema.json").exists()
    assert "schemas" not in project.git("status", "--short", "--untracked-files=all").stdout
