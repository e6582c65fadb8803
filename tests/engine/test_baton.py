"""A pool's threads compute one after another, and none can hold up the rest for long."""

import threading
import time

import pytest
from support.endpoint import Raw

from misroute.core import baton
from misroute.engine.pool import Pool


@pytest.fixture
def endless_patience(monkeypatch):
    """With it, a thread that waits with the baton in its hand stops all the others."""
    monkeypatch.setattr(baton, "_PATIENCE_SECONDS", 60)


def run(*tasks):
    pool = Pool(len(tasks))
    for task in tasks:
        pool.submit(0, task)
    pool.close(wait=True)


def test_tasks_do_not_overlap(endless_patience):
    events = []

    def task():
        events.append("start")
        time.sleep(0.01)
        events.append("end")

    run(task, task, task)
    assert events == ["start", "end"] * 3


def test_a_task_that_is_stuck_lets_the_others_go_on():
    both = threading.Barrier(2, timeout=30)
    met = []
    run(*[lambda: met.append(both.wait())] * 2)
    assert sorted(met) == [0, 1]


def test_no_thread_keeps_the_baton_while_it_waits_for_an_answer(
    project, endpoint, endless_patience
):
    everyone = threading.Barrier(6, timeout=30)
    endpoint.script = lambda request: f"You are number {everyone.wait()}."
    project.suite("[{prompt: a, expect: no_tool}]", samples=12, model={"retries": 0})
    project.record("--misroute-concurrency=6").assert_outcomes(passed=1)


def test_no_thread_keeps_the_baton_while_it_waits_to_retry(project, endpoint, endless_patience):
    def script(request):
        if request.prompt == "a" and endpoint.prompts.count("a") == 1:
            return Raw(status=503, headers={"retry-after": "2"})
        time.sleep(0.1)
        return "Hello."

    endpoint.script = script
    cases = [{"prompt": prompt, "expect": "no_tool"} for prompt in "abcd"]
    project.suite(cases, model={"retries": 1})
    project.record("--misroute-concurrency=2").assert_outcomes(passed=4)
    assert endpoint.prompts[2:] == ["c", "d", "a"]


def test_an_answer_is_saved_while_a_users_function_runs(project, endpoint, endless_patience):
    project.write(
        "app.py",
        """
        import os, time

        def shortlist(messages, tools):
            deadline = time.monotonic() + 20
            while messages[-1]["content"] == "c":
                if os.path.exists("cassettes/shop/main/a.json"):
                    break
                assert time.monotonic() < deadline
                time.sleep(0.01)
            return ["get_order"]
        """,
    )
    endpoint.script = lambda request: time.sleep(0.5 * (request.prompt == "a")) or "Hello."
    cases = [{"prompt": prompt, "expect": "no_tool"} for prompt in "abc"]
    project.suite(cases, filter="app:shortlist")
    project.record("--misroute-concurrency=2").assert_outcomes(passed=3)
