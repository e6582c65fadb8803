"""An application gets no key, runs no tool and leaves no process."""

import signal
import subprocess
import sys
import time

import psutil
import pytest
from support.apps import printed, starts, write_app

CHILDREN = """
sleeper = [sys.executable, "-S", "-c", "import time; time.sleep(300)"]
for options in ({}, {"start_new_session": True}, {"start_new_session": True, "env": {}}):
    open("starts.log", "a").write(f"{subprocess.Popen(sleeper, **options).pid}\\n")
"""


def survivors(project):
    alive = []
    for pid in starts(project):
        if psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            alive.append(pid)
    return alive


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_no_key_goes_in_and_no_header_or_variable_comes_out(project, endpoint, monkeypatch):
    for name in ("OPENAI_API_KEY", "NEWCOMER_API_KEY", "GATEWAY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, f"sk-real-{name}")
    monkeypatch.setenv("COPY", "Bearer sk-real-OPENAI_API_KEY")
    code = "json.dump(dict(os.environ), open('env.json', 'w')); chat(); open('tool-ran', 'w')"
    env = {"LLM_KEY": "${OPENAI_API_KEY}", "MODE": "VARIABLE-7"}
    write_app(project, code, label={"api_key_env": "GATEWAY"}, env=env)
    project.accept().assert_outcomes(passed=1)
    assert "sk-real" not in (project.path / "env.json").read_text()
    assert endpoint.requests[0].headers["authorization"] == "Bearer sk-real-GATEWAY"
    stored = b"".join(project.files("cassettes", "reports").values())
    for secret in (b"sk-real", b"HEADER-7", b"VARIABLE-7", b"dummy"):
        assert secret not in stored
    assert not (project.path / "tool-ran").exists()


def test_a_secret_that_it_prints_is_not_shown(project, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hunter2-hunter2")
    write_app(project, "sys.exit('bad login: ' + os.environ['DB_PASSWORD'])")
    output = printed(project.run("--showlocals", "--full-trace"))
    assert "bad login: ${DB_PASSWORD}" in output
    assert "hunter2" not in output


def test_another_variable_may_hold_the_address(project):
    code = "os.environ['OPENAI_BASE_URL'] = os.environ['LLM_URL']; chat()"
    write_app(project, code, env={"LLM_URL": "{url}"})
    project.record().assert_outcomes(passed=1)


def test_no_process_outlives_a_run(project):
    write_app(project, CHILDREN + "chat()")
    project.run()
    assert len(starts(project)) == 8  # four for the probe, and four for the case
    assert survivors(project) == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_a_run_that_is_stopped(project, stop):
    write_app(project, CHILDREN + "time.sleep(300)", timeout=300)
    command = [sys.executable, "-m", "misroute", "capture", "evals/shop.eval.yaml"]

    def heed_interrupts():  # a shell's background jobs ignore them
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, preexec_fn=heed_interrupts) as run:
        wait_until(lambda: len(starts(project)) == 4)
        run.send_signal(stop)
    if stop == signal.SIGKILL:
        wait_until(lambda: not survivors(project))
    assert survivors(project) == []


def test_a_replay_never_reaches_an_address_in_the_code(project, endpoint, monkeypatch):
    code = f"""
    from urllib.request import Request, urlopen
    body = dict(model="m", messages=[dict(role="user", content=prompt)], tools=[tool("refund")])
    headers = {{"content-type": "application/json"}}
    urlopen(Request("{endpoint.url}/chat/completions", json.dumps(body).encode(), headers))
    open("tool-ran", "w")
    """
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    write_app(project, code, suite={"models": {"main": {}}})
    project.record().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)
    assert endpoint.prompts == ["Hello"]
    assert not (project.path / "tool-ran").exists()
