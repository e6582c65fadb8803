"""What saves time and memory in a large suite changes no result and no file."""

import json
import signal

import pytest
from support.endpoint import call

from misroute.core.errors import InputError
from misroute.engine import foreground, runner, session
from misroute.plugin import run
from misroute.reports import files


@pytest.fixture
def recorded(project, endpoint):
    """Arguments that are equal in Python, and not in JSON, with one known failure."""
    values = [1, True, 1.0, 1, True]
    cases = [{"prompt": f"p{n}", "expect": "no_tool"} for n in range(9)]
    project.suite(cases)
    endpoint.script = {f"p{n}": call("search_orders", query=v) for n, v in enumerate(values)}
    project.record("--misroute-accept")
    return project


def treat_as_large(monkeypatch):
    monkeypatch.setattr(files, "_LARGE", 0)
    monkeypatch.setattr(files, "_BYTES_AT_ONCE", 700)
    monkeypatch.setattr(files, "_RESULTS_AT_ONCE", 2)
    monkeypatch.setattr(runner, "MANY_RESULTS", 0)
    monkeypatch.setattr(run, "MANY_RESULTS", 0)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_report_is_the_same_when_read_and_written_in_parts(recorded, monkeypatch, line_end):
    path = recorded.path / "reports/latest.json"
    data = path.read_bytes()
    treat_as_large(monkeypatch)
    path.write_bytes(data.replace(b"\n", line_end))
    report = files.read_report(path)
    assert files.parse_report(path.read_bytes(), path) == report
    assert report.results[0].checks is report.results[-1].checks
    assert files.format_report(report).encode() == data


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"case": "p7"', b'"case": 7'),
        (b'"case": "p7"', b'"case": "p0"'),
        (b'"case": "p7"', b'"case" "p7"'),
        (b"}\n\n]", b"},\n\n]"),
        (b'"format": 1', b'"format": 2'),
    ],
)
def test_damage_is_named_alike_in_a_large_report(recorded, monkeypatch, old, new):
    path = recorded.path / "reports/latest.json"
    data = path.read_bytes().replace(old, new)
    with pytest.raises(InputError) as whole:
        files.parse_report(data, path)
    treat_as_large(monkeypatch)
    monkeypatch.setattr(files, "_BYTES_AT_ONCE", 1)
    with pytest.raises(InputError) as in_parts:
        files.parse_report(data, path)
    assert str(in_parts.value) == str(whole.value)


def test_a_large_report_in_another_layout_opens(recorded, monkeypatch):
    path = recorded.path / "reports/latest.json"
    report = files.read_report(path)
    treat_as_large(monkeypatch)
    for indent in (None, 0, 2):
        data = json.dumps(json.loads(path.read_bytes()), indent=indent).encode()
        assert files.parse_report(data, path) == report


def test_a_large_run_writes_the_same_files(recorded, endpoint, monkeypatch):
    baseline = recorded.path / "reports/baseline.json"
    before = baseline.read_bytes()
    endpoint.script = {"p8": call("search_orders")}
    recorded.run("--misroute=rerecord", "--misroute-accept")
    expected = recorded.files("reports")
    baseline.write_bytes(before)
    treat_as_large(monkeypatch)
    result = recorded.run("--misroute-accept")
    result.assert_outcomes(passed=8, xfailed=1)
    result.stdout.fnmatch_lines(["1 broken: p8*", "5 fixed: *"])
    assert recorded.files("reports") == expected


def test_what_a_function_prints_stays_with_its_own_case(project, monkeypatch):
    project.write(
        "evals/pick.py",
        "def pick(messages, tools):\n    print('for', messages[-1]['content'])\n    return []\n",
    )
    cases = [{"prompt": prompt, "expect": "no_tool"} for prompt in "ab"]
    project.suite(cases, filter="pick.py:pick")
    project.record()
    monkeypatch.setattr(foreground, "_SECONDS_AHEAD", 60)
    project.run("-rP").stdout.fnmatch_lines(["*_ a[[]*", "for a", "*_ b[[]*", "for b"])


WATCHER = """
def pytest_runtest_setup(item):
    print("set up", item.name)
"""
MARKER = """
import pytest

def pytest_collection_modifyitems(items):
    items[6].add_marker(pytest.mark.xfail(strict=True))
"""


def test_a_pass_is_reported_as_pytest_s_own_phases_would(recorded):
    def reports():
        result = recorded.run()
        found = []
        for report in result.reprec.getreports("pytest_runtest_logreport"):
            found.append((report.nodeid, report.when, report.outcome, report.location))
            found.append(report.keywords)
        return found, len(result.reprec.getcalls("pytest_runtest_setup"))

    short, set_up = reports()
    assert set_up == 6  # the known failures, and the last of the file
    recorded.write("conftest.py", WATCHER)
    assert reports() == (short, 9)


def test_a_mark_on_a_passing_case_takes_effect(recorded):
    recorded.write("conftest.py", MARKER)
    recorded.run().assert_outcomes(passed=3, xfailed=5, failed=1)


def test_a_large_run_still_lists_each_pass_when_asked(recorded, monkeypatch):
    treat_as_large(monkeypatch)
    recorded.run("-rp").stdout.fnmatch_lines([f"PASSED *p{n}[[]main]" for n in range(5, 9)])


LISTER = """
def {hook}:
    terminal = {config}.pluginmanager.get_plugin("terminalreporter")
    print("passes:", *[report.head_line for report in terminal.stats["passed"]])
"""


@pytest.mark.parametrize(
    ("hook", "config"),
    [
        ("pytest_terminal_summary(config)", "config"),
        ("pytest_sessionfinish(session)", "session.config"),
        ("pytest_unconfigure(config)", "config"),
    ],
)
def test_a_large_run_keeps_each_pass_for_a_plugin_s_summary(recorded, monkeypatch, hook, config):
    treat_as_large(monkeypatch)
    recorded.write("conftest.py", LISTER.format(hook=hook, config=config))
    assert "passes: p5[main] p6[main] p7[main] p8[main]" in recorded.run().stdout.str()


def test_a_large_run_otherwise_only_counts_its_passes(recorded, monkeypatch):
    treat_as_large(monkeypatch)
    (summary,) = recorded.run().reprec.getcalls("pytest_terminal_summary")
    passes = summary.terminalreporter.stats["passed"]
    assert [report.head_line for report in passes] == ["p5[main]"] * 4


EXIT_ON_SIGNAL = """
import signal
import pytest

signal.signal(signal.SIGTERM, lambda *_: pytest.exit("terminated"))
"""


def test_pytest_exit_stops_a_run_that_waits_for_an_answer(recorded, monkeypatch):
    wait = runner.Runner.wait

    def wait_until_terminated(*args, **kwargs):
        monkeypatch.setattr(runner.Runner, "wait", wait)
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(runner.Runner, "wait", wait_until_terminated)
    recorded.write("conftest.py", EXIT_ON_SIGNAL)
    handler = signal.getsignal(signal.SIGTERM)
    try:
        result = recorded.accept()
    finally:
        signal.signal(signal.SIGTERM, handler)
    assert result.ret == pytest.ExitCode.INTERRUPTED
    result.stdout.fnmatch_lines(["--misroute-accept was refused after an interrupt."])


@pytest.mark.parametrize("conftest", ["", WATCHER], ids=["short", "in phases"])
def test_a_crash_in_a_case_that_is_played_ahead_fails_only_that_case(
    recorded, monkeypatch, conftest
):
    play = session.Session.play

    def crash_at_p6(self, trial, follow_up):
        if trial.key.case == "p6":
            raise RuntimeError("crashed")
        return play(self, trial, follow_up)

    monkeypatch.setattr(session.Session, "play", crash_at_p6)
    monkeypatch.setattr(foreground, "_SECONDS_AHEAD", 60)
    recorded.write("conftest.py", conftest)
    result = recorded.run()
    result.assert_outcomes(passed=3, xfailed=5, failed=1)
    result.stdout.fnmatch_lines(["FAILED *p6[[]main] - RuntimeError: crashed"])
