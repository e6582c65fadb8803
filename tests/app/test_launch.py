"""The three ways in: what the application is given, how it ends, and what is left of it."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from support.resident import WAYS, make_app, play, play_all, reply, running, starts, texts

from misroute.app.launch.invocations import Ended
from misroute.app.launch.running import Running
from misroute.core.errors import InputError
from misroute.suites.specs import PROBE

PLAIN = "def answer(prompt): ask(prompt)"
PROMPTS = [f"Where is order number {number}?" for number in range(6)]


@pytest.mark.parametrize("way", WAYS)
def test_cases_wait_for_their_model_together(tmp_path, way):
    with running(make_app(tmp_path, way, PLAIN)) as run:
        barrier = threading.Barrier(len(PROMPTS), timeout=60)
        assert play_all(run, PROMPTS, hold=barrier.wait) == [[prompt] for prompt in PROMPTS]
        assert run.probe_request.fields["messages"][0]["content"] == PROBE
    assert len(starts(tmp_path)) == (7 if way == "command" else 1)


@pytest.mark.parametrize("way", ["serve", "function"])
def test_a_whole_input_keeps_its_type_and_a_prompt_stays_as_it_is(tmp_path, way):
    given = ["{prompt}", "{input.user}", "for {input.user.seats} seats"]
    app = make_app(tmp_path, way, "def answer(*args): ask(json.dumps(args))", given)
    with running(app, {"user": {"seats": 1}}) as run:
        [sent] = play(run, "${HOME} {id} é", {"user": {"seats": 3}})
    assert json.loads(sent) == ["${HOME} {id} é", {"seats": 3}, "for 3 seats"]


def test_a_service_takes_a_method_a_query_headers_and_a_form(tmp_path, monkeypatch):
    request = {"path": "chat?q={prompt}", "method": "put", "headers": {"X-Plan": "{input.plan}"}}
    request["form"] = {"message": "{prompt}"}
    with running(make_app(tmp_path, "serve", PLAIN, request=request), {"plan": "a"}) as run:
        [sent] = play(run, "a&b é", {"plan": "free"})
    assert json.loads(sent) == ["PUT", "/chat?q=a%26b%20%C3%A9", "free", "message=a%26b+%C3%A9"]


@pytest.mark.parametrize(
    ("function", "code"),
    [
        ("agent.py:answer", "async def answer(prompt): ask(prompt)"),
        ("agent.py:answer", "def answer(prompt):\n  yield 1\n  ask(prompt)"),
        ("agent:answer", "async def answer(prompt):\n  yield 1\n  ask(prompt)"),
        ("agent.py:Graph.invoke", "class Graph:\n  def invoke(p): print('{', end=''); ask(p)"),
        (
            "agent.py:answer",
            "import sqlite3\ndb = sqlite3.connect(':memory:')\n"
            "def answer(prompt): db.execute('select 1'); ask(prompt)",
        ),
    ],
)
def test_kinds_of_function(tmp_path, function, code):
    with running(make_app(tmp_path, "function", code, function=function)) as run:
        assert play_all(run, PROMPTS) == [[prompt] for prompt in PROMPTS]


@pytest.mark.parametrize(
    ("argument", "given"),
    [("prompt", ["{prompt}"]), ("--prompt", ["--prompt", "{prompt}"])],
)
def test_a_prompt_that_looks_like_an_option_reaches_argparse(tmp_path, argument, given):
    code = f"""
    import argparse
    def answer(*_):
        parser = argparse.ArgumentParser()
        parser.add_argument("{argument}")
        ask(parser.parse_args().prompt)
    """
    with running(make_app(tmp_path, "command", code, given)) as run:
        assert play_all(run, ["-x10%?", "--help"]) == [["-x10%?"], ["--help"]]
        assert play(run, "a\0b").description == "could not be started"


ENDINGS = """
class Tripwire(Exception): pass
class Blocked(Tripwire): pass
def answer(prompt):
    if "crash" in prompt: raise KeyError("no such shelf")
    if "status" in prompt: return 403 if "PORT" in os.environ else sys.exit(3)
    if "subclass" in prompt: raise Blocked()
    if "cause" in prompt: raise ValueError() from Tripwire()
    if "quiet" not in prompt: ask(prompt)
"""


@pytest.mark.parametrize("way", WAYS)
def test_how_an_application_ends_concerns_that_prompt_alone(tmp_path, way):
    blocks = {"serve": ["status"], "command": ["status", "cause"]}
    with running(make_app(tmp_path, way, ENDINGS, refuses=["3", "403", "Tripwire"])) as run:
        crash, quiet, asked = play_all(run, ["please crash", "be quiet now", "Where is it?"])
        for prompt in blocks.get(way, ["status", "cause", "subclass"]):
            ended = play(run, prompt)
            assert (ended.well, ended.refused) == (True, True)
    assert not crash.well
    assert "no such shelf" in crash.printed
    assert (quiet.well, quiet.refused) == (True, False)
    assert asked == ["Where is it?"]


@pytest.mark.parametrize("way", WAYS)
def test_start_up_requests_belong_to_the_suite_and_the_probe_s_to_nobody(tmp_path, way):
    code = """
    index = ask("The handbook", tools=False)
    def answer(prompt): ask(prompt, tools=False); ask(index, prompt)
    """
    seen = []

    def on_startup(exchange):
        seen.extend(texts(exchange))
        reply(exchange, "indexed")

    with Running(make_app(tmp_path, way, code), on_startup) as run:
        assert play(run, "Where is it?") == ["indexed", "Where is it?"]
    assert seen == ["The handbook"] * len(starts(tmp_path))


def test_a_later_message_has_the_same_id(tmp_path):
    code = "def answer(prompt, session): ask(prompt, session)"
    with running(make_app(tmp_path, "function", code, ["{prompt}", "{id}"])) as run:
        with run.invoke("Where is it?") as invocation:
            reply(invocation.next(60), "Which one?")
            assert invocation.next(60) == Ended(True, False, "returned")
            invocation.say("A1")
            assert texts(invocation.next(60)) == ["A1", invocation.id]
        assert play(run, "Where is it?")[1] != invocation.id


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("code", "timeout", "expected"),
    [
        ("sys.exit('bad login: ' + os.environ['DB_PASSWORD'])", 60, "bad login: ${DB_PASSWORD}"),
        ("time.sleep(300)", 1, "after 1 s (`timeout`)"),
        ("def answer(prompt): print('got', prompt)", 60, "may have reached its provider"),
    ],
)
def test_an_application_that_takes_no_case_stops_the_run(
    tmp_path, monkeypatch, way, code, timeout, expected
):
    monkeypatch.setenv("DB_PASSWORD", "hunter2-hunter2")
    with pytest.raises(InputError) as raised:
        running(make_app(tmp_path, way, code, timeout=timeout)).__enter__()
    assert expected in str(raised.value)
    assert "hunter2" not in raised.value.problem


@pytest.mark.parametrize("way", ["serve", "function"])
def test_a_death_midway_is_one_error_for_the_run(tmp_path, way):
    code = """
    def answer(prompt):
        if "fatal" in prompt: print("out of memory"); os._exit(9)
        ask(prompt)
    """
    errors = []
    with running(make_app(tmp_path, way, code)) as run:
        for prompt in ("a fatal prompt", "Where is it?"):
            with pytest.raises(InputError, match=r"(?s)status 9.*out of memory") as raised:
                play(run, prompt)
            errors.append(raised.value)
    assert errors[0] is errors[1]


@pytest.mark.parametrize("on_refusal", ["os._exit(1)", "continue"])
def test_a_service_that_dies_of_a_refusal_or_never_gives_up_is_replaced(tmp_path, on_refusal):
    code = f"""
    def answer(prompt):
        while True:
            try: ask(prompt)
            except RuntimeError: {on_refusal}
    """
    with running(make_app(tmp_path, "serve", code)) as run:
        assert play_all(run, PROMPTS[:3]) == [[prompt] for prompt in PROMPTS[:3]]


CHILDREN = """
sleeper = [sys.executable, "-S", "-c", "import time; time.sleep(300)"]
for options in ({}, {"start_new_session": True}, {"start_new_session": True, "env": {}}):
    open("starts.log", "a").write(f"{subprocess.Popen(sleeper, **options).pid}\\n")
def answer(prompt):
    try:
        ask(prompt)
    except OSError:  # misroute was killed. Only its parent shows whose the third child is.
        time.sleep(300)
"""


def survivors(folder):
    alive = []
    for pid in starts(folder):
        try:
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                alive.append(pid)
        except psutil.NoSuchProcess:
            continue
    return alive


@pytest.mark.parametrize("way", WAYS)
def test_no_process_outlives_a_run(tmp_path, way):
    with running(make_app(tmp_path, way, CHILDREN)) as run:
        play(run, "Where is it?")
    assert len(starts(tmp_path)) >= 4
    assert survivors(tmp_path) == []


@pytest.mark.parametrize(("way", "stop"), [("command", signal.SIGKILL), ("serve", signal.SIGINT)])
def test_no_process_outlives_a_run_that_is_stopped(tmp_path, way, stop):
    program = f"""
import pathlib, signal, time
from support.resident import make_app, running
signal.signal(signal.SIGINT, signal.default_int_handler)
with running(make_app(pathlib.Path.cwd(), {way!r}, {CHILDREN!r})) as run:
    with run.invoke("Where is it?") as invocation:
        invocation.next(60)
        print("held", flush=True)
        time.sleep(300)
"""
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])}
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"held\n"
        assert len(survivors(tmp_path)) == 4
        run.send_signal(stop)
    deadline = time.monotonic() + 60
    while survivors(tmp_path):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_function_runs_in_a_python_without_misroute(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "own"], check=True)
    code = "def answer(prompt): ask(prompt, os.path.basename(sys.prefix))"
    with running(make_app(tmp_path, "function", code, python="own/bin/python")) as run:
        assert play(run, "Where is it?") == ["Where is it?", "own"]


@pytest.mark.parametrize(("way", "hint"), [("command", "with `serve`"), ("serve", '"{port}"')])
def test_a_port_of_the_application_s_own_is_named(tmp_path, way, hint):
    code = "import socket; server = socket.create_server(('127.0.0.1', 0)); time.sleep(300)"
    with pytest.raises(InputError, match="It listens on port") as raised:
        running(make_app(tmp_path, way, code, timeout=3)).__enter__()
    assert hint in raised.value.remedy


def test_an_application_that_hangs_in_every_case_stops_the_run(tmp_path):
    code = "def answer(prompt): ask(prompt, tools=False); time.sleep(300)"
    with running(make_app(tmp_path, "command", code, timeout=2)) as run:
        assert play_all(run, PROMPTS[:3]) == [None] * 3
        with pytest.raises(InputError, match="hung for 2 s"):
            play(run, PROMPTS[3])
