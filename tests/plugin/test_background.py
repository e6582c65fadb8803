"""Asking goes on in threads, beside whatever pytest and other tests do to the process."""

import time

import pytest
from support.endpoint import Endpoint

A, B = {"prompt": "a", "expect": "no_tool"}, {"prompt": "b", "expect": "no_tool"}

# Holds the first thread that lists the environment until the first test has come and gone.
SLOW_LISTING = """
    import os, threading, time
    import pytest

    started, listed, finished = threading.Event(), threading.Event(), threading.Event()
    names = type(os.environ).__iter__

    def slow_names(environ):
        if threading.current_thread() is threading.main_thread() or listed.is_set():
            return names(environ)
        started.wait(30)
        found = list(names(environ))
        listed.set()
        finished.wait(0.5)
        return iter(found)

    def pytest_configure(config):
        patch = pytest.MonkeyPatch()
        patch.setattr(type(os.environ), "__iter__", slow_names)
        config.add_cleanup(patch.undo)

    def pytest_runtest_call():
        started.set()
        assert listed.wait(30)

    def pytest_runtest_logfinish():
        finished.set()
        time.sleep(0.1)
"""

FILTER = """
    import os

    def shortlist(messages, tools):
        if messages[-1]["content"] == "b":
            os.environ.copy()
        return ["get_order"]
"""


@pytest.mark.parametrize("keys", [{}, {"filter": "app:shortlist"}], ids=["client", "filter"])
def test_no_variable_vanishes_while_a_thread_lists_the_environment(project, keys):
    project.write("app.py", FILTER)
    project.suite([A], **keys)
    project.record().assert_outcomes(passed=1)
    project.suite([A, B], **keys)
    project.write("conftest.py", SLOW_LISTING)
    project.record("--misroute-concurrency=1").assert_outcomes(passed=2)


def test_another_tests_mock_is_never_recorded(project, endpoint, monkeypatch):
    mock = Endpoint()
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    project.suite([A], models={"one": project.model(), "two": {"model": "scripted"}})
    project.write(
        "evals/a_test.py",
        f"""
        import time

        def test_with_a_mock(monkeypatch):
            monkeypatch.setenv("OPENAI_BASE_URL", "{mock.url}")
            time.sleep(1)
        """,
    )
    endpoint.script = lambda request: time.sleep(0.2) or "Hello."
    try:
        project.record("--misroute-concurrency=1").assert_outcomes(passed=3)
    finally:
        mock.close()
    assert (len(endpoint.requests), len(mock.requests)) == (2, 0)


def test_an_unforeseen_error_shows_no_functions_arguments(project, monkeypatch):
    def fail(key):
        raise RuntimeError("unforeseen")

    def connect(*args, **kwargs):
        fail("-".join(["a", "secret"]))

    monkeypatch.setattr("openai.OpenAI", connect)
    project.suite([A])
    shown = project.record().stdout.str()
    assert "RuntimeError: unforeseen" in shown
    assert "a-secret" not in shown
