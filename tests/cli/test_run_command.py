"""`misroute run`, and runs beside other plugins and other processes."""

import subprocess
import sys
import threading
import time

import pytest

CASES = [{"prompt": "a", "expect": "no_tool"}, {"prompt": "b", "expect": "get_order"}]


def misroute_run(project, *args):
    return project.pytester.run(sys.executable, "-m", "misroute", "run", *args)


def test_run_takes_every_suite_and_no_other_test(project):
    project.suite(CASES)
    project.write("pytest.ini", "[pytest]\ntestpaths = tests\n")
    project.write("tests/test_other.py", "def test_other():\n    raise AssertionError\n")
    result = misroute_run(project, "--misroute=record", "-k", "evals", "-W", "error")
    result.assert_outcomes(passed=1, failed=1)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*known failure: misroute run --misroute-accept -k evals"])
    misroute_run(project, "-n2", "--misroute-accept").assert_outcomes(passed=1, xfailed=1)


def test_run_keeps_to_the_paths_that_are_named(project):
    project.suite(CASES)
    misroute_run(project, "-q", "evals/shop.eval.yaml::a[main]").assert_outcomes(failed=1)


def test_run_without_a_suite_says_how_to_start(project):
    result = misroute_run(project)
    assert result.ret == 2
    result.stderr.fnmatch_lines(["misroute: there is no suite*", "*misroute init*"])


@pytest.mark.parametrize("flags", [[], ["-n2"]], ids=["alone", "xdist"])
def test_a_rerun_case_has_one_result_and_is_asked_once(project, endpoint, flags):
    project.suite(CASES)
    result = project.pytester.runpytest_subprocess("--misroute=record", "--reruns=2", *flags)
    assert result.parseoutcomes() == {"passed": 1, "failed": 1, "rerun": 2}
    assert len(project.report()["results"]) == len(endpoint.requests) == 2
    assert project.misroute("report").status == 0


# The time-out strikes once the request has arrived, however slow the machine is.
EARLY_ALARM = """
import pathlib, signal, threading, time

def ring():
    while not pathlib.Path("asked").exists():
        time.sleep(0.02)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGALRM)

def pytest_runtest_call(item):
    if item.name == "a[main]":
        threading.Thread(target=ring, daemon=True).start()

def pytest_runtest_logreport(report):
    if report.failed:
        pathlib.Path("timed-out").touch()
"""


def test_a_time_out_is_a_plain_failure_and_its_answer_is_kept(project, endpoint):
    project.suite(CASES[:1])
    project.write("conftest.py", EARLY_ALARM)
    project.write("evals/test_later.py", "def test_later():\n    assert __name__\n")

    def answer_after_the_time_out(request):
        project.write("asked", "")
        deadline = time.monotonic() + 60
        while not (project.path / "timed-out").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        return "Hello."

    endpoint.script = answer_after_the_time_out
    flags = ["--misroute=record", "--timeout=300", "--misroute-report=reports/late.json"]
    result = project.pytester.runpytest_subprocess(*flags)
    assert result.ret == 1
    result.assert_outcomes(failed=1, passed=1)
    result.stdout.fnmatch_lines(["cases/shop.yaml:1: Timeout*"])
    assert project.report("late")["complete"] is False
    (project.path / "conftest.py").unlink()
    project.run().assert_outcomes(passed=2)


def test_two_accepts_at_once_are_both_kept(project, endpoint):
    project.suite(CASES, models={label: project.model(model=label) for label in ("one", "two")})
    both_have_begun = threading.Barrier(2, timeout=60)

    def answer(request):
        both_have_begun.wait()
        return "Hello."

    endpoint.script = answer
    command = [sys.executable, "-m", "pytest", "--misroute=record", "--misroute-accept"]
    command += ["--misroute-concurrency=1"]
    runs = [subprocess.Popen([*command, f"--misroute-model={label}"]) for label in ("one", "two")]
    assert [run.wait() for run in runs] == [0, 0]
    baseline = project.report("baseline")
    assert [result["model"] for result in baseline["results"]] == ["one", "one", "two", "two"]
    assert baseline["complete"]
    project.git("init")
    assert ".misroute" not in project.git("status", "--porcelain").stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("args", [["tools", "evals/tools.json"], ["schema", "suite"], ["init"]])
def test_output_to_a_full_disk_is_a_message(project, args):
    project.suite(CASES)
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "misroute", *args]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr == "misroute: can't write the output: No space left on device\n"
