"""Each case is an ordinary test to pytest, with its own output, marks and errors."""

import signal

import pytest
from support.endpoint import call

from misroute.engine.player import Player
from misroute.engine.runner import Runner


@pytest.fixture
def recorded(project, endpoint):
    """Nine cases, of which five are known failures."""
    values = [1, True, 1.0, 1, True]
    cases = [{"prompt": f"p{n}", "expect": "no_tool"} for n in range(9)]
    project.suite(cases)
    endpoint.script = {f"p{n}": call("search_orders", query=v) for n, v in enumerate(values)}
    project.record("--misroute-accept")
    return project


def test_what_a_function_prints_stays_with_its_own_case(project, monkeypatch):
    project.write(
        "evals/pick.py",
        "def pick(messages, tools):\n    print('for', messages[-1]['content'])\n    return []\n",
    )
    cases = [{"prompt": prompt, "expect": "no_tool"} for prompt in "ab"]
    project.suite(cases, filter="pick.py:pick")
    project.record()
    project.run("-rP").stdout.fnmatch_lines(["*_ a[[]*", "for a", "*_ b[[]*", "for b"])


MARKER = """
import pytest

def pytest_collection_modifyitems(items):
    items[6].add_marker(pytest.mark.xfail(strict=True))
"""


def test_a_mark_on_a_passing_case_takes_effect(recorded):
    recorded.write("conftest.py", MARKER)
    recorded.run().assert_outcomes(passed=3, xfailed=5, failed=1)


EXIT_ON_SIGNAL = """
import signal
import pytest

signal.signal(signal.SIGTERM, lambda *_: pytest.exit("terminated"))
"""


def test_pytest_exit_stops_a_run_that_waits_for_an_answer(recorded, monkeypatch):
    monkeypatch.setattr(Runner, "play_and_rule", lambda *_: signal.raise_signal(signal.SIGTERM))
    recorded.write("conftest.py", EXIT_ON_SIGNAL)
    handler = signal.getsignal(signal.SIGTERM)
    try:
        result = recorded.accept()
    finally:
        signal.signal(signal.SIGTERM, handler)
    assert result.ret == pytest.ExitCode.INTERRUPTED
    result.stdout.fnmatch_lines(["--misroute-accept was refused after an interrupt."])


def test_a_crash_in_a_case_fails_only_that_case(recorded, monkeypatch):
    play = Player.play

    def crash_at_p6(self, trial):
        if trial.key.case == "p6":
            raise RuntimeError("crashed")
        return play(self, trial)

    monkeypatch.setattr(Player, "play", crash_at_p6)
    result = recorded.run()
    result.assert_outcomes(passed=3, xfailed=5, failed=1)
    result.stdout.fnmatch_lines(["FAILED *p6[[]main] - RuntimeError: crashed"])
