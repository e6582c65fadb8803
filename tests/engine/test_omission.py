"""A run is red for a case that was removed or weakened, until that is accepted."""

from xml.etree import ElementTree

import pytest
from support.endpoint import call

import misroute

ORDER = {"id": "order", "prompt": "Where is A1?", "expect": "get_order", "critical": True}
HELLO = {"id": "hello", "prompt": "Hello", "expect": "no_tool"}
THANKS = {"id": "thanks", "prompt": "Thanks", "expect": "no_tool"}


@pytest.fixture(autouse=True)
def _accepted(project, endpoint):
    endpoint.script = {ORDER["prompt"]: call("get_order", order_id="A1")}
    project.suite([ORDER, HELLO, THANKS])
    project.accept().assert_outcomes(passed=3)


def other_suite(project, *cases):
    suite = {"tools": "tools.json", "models": {"main": project.model()}, "cases": list(cases)}
    return project.write("evals/other.eval.yaml", suite)


def failures_in(junit):
    cases = ElementTree.parse(junit).iter("testcase")
    return sorted(case.get("name") for case in cases if case.find("failure") is not None)


def test_a_removed_case_fails_until_it_is_accepted(project):
    project.suite([HELLO, THANKS])
    run = project.run("--junitxml=junit.xml")
    assert run.ret == 1
    run.assert_outcomes(passed=2, failed=1)
    run.stdout.fnmatch_lines(
        ["*removed*critical case order[[]main]*", "*Run: pytest evals --misroute-accept"]
    )
    assert failures_in(project.path / "junit.xml") == ["order[main]"]
    assert project.misroute("run").status == 1
    evaluated = misroute.evaluate()
    assert not evaluated.ok
    assert "order[main]" in str(evaluated)
    assert project.run("--lf").ret == 1
    assert project.run("--misroute-gate=off").ret == 0
    assert project.run("--misroute-accept").ret == 0
    assert project.run().ret == 0


def test_a_weakened_case_fails_until_it_is_accepted(project):
    project.suite([ORDER | {"critical": False}, HELLO, THANKS])
    run = project.run()
    run.assert_outcomes(passed=2, failed=1)
    run.stdout.fnmatch_lines(["*weakened*order[[]main]*", "*`critical` mark", "*--misroute-accept"])
    assert not misroute.evaluate().ok
    project.run("-k", "hello").assert_outcomes(passed=1)
    project.run("--misroute-gate=off").assert_outcomes(passed=3)
    project.run("--misroute-accept").assert_outcomes(passed=3)
    project.run().assert_outcomes(passed=3)


def test_losses_and_unread_files_fail_under_xdist(project):
    project.suite([ORDER | {"critical": False}, HELLO])
    flags = ["evals", "-n2", "--junitxml=junit.xml"]
    project.pytester.runpytest_subprocess(*flags).assert_outcomes(passed=1, failed=2)
    assert failures_in(project.path / "junit.xml") == ["order[main]", "thanks[main]"]
    (project.path / "evals/shop.eval.yaml").rename(project.path / "evals/shop.evals.yaml")
    run = project.pytester.runpytest_subprocess(*flags)
    assert run.ret == 1
    run.stdout.fnmatch_lines(["evals/shop.evals.yaml looks like a suite*"])


def test_a_removed_label_fails(project):
    models = {"main": project.model(), "cheap": project.model(model="small")}
    project.suite(models=models)
    project.accept()
    project.run("--misroute-model=main").assert_outcomes(passed=3)
    project.suite()
    run = project.run()
    run.assert_outcomes(passed=3, failed=3)
    assert "no longer has the model cheap" in run.stdout.str()


def test_a_removed_suite_fails_even_if_it_was_the_last(project):
    other = other_suite(project, HELLO | {"prompt": "Hi"})
    project.accept()
    project.run("--ignore", other).assert_outcomes(passed=3)
    other.unlink()
    project.run().assert_outcomes(passed=3, failed=1)

    (project.path / "evals/shop.eval.yaml").unlink()
    project.write("evals/test_plain.py", "def test_plain():\n    assert __name__\n")
    project.run().assert_outcomes(passed=1, failed=4)
    project.run("-k", "plain").assert_outcomes(passed=1)
    assert project.run("--misroute-accept").ret == 0
    assert project.run().ret == 0


def test_another_tools_baseline_is_let_be(project):
    (project.path / "evals/shop.eval.yaml").unlink()
    project.write("reports/baseline.json", {"coverage": 80})
    project.write("evals/test_plain.py", "def test_plain():\n    assert __name__\n")
    assert project.run().ret == 0


def test_a_case_that_moved_to_another_suite_is_not_removed(project):
    other = other_suite(project, THANKS)
    project.accept()
    other_suite(project, THANKS, ORDER)
    project.suite([HELLO, THANKS])
    project.run("--ignore", other).assert_outcomes(passed=2)
    project.record().assert_outcomes(passed=4)
    project.suite([HELLO])
    project.run("--ignore", other).assert_outcomes(passed=1, failed=1)


def test_renamed_twins_are_not_removed_in_a_partial_run(project):
    project.suite([HELLO, HELLO | {"id": "twin"}, THANKS])
    project.accept()
    project.suite([HELLO | {"id": "one"}, HELLO | {"id": "two"}, THANKS])
    project.record("-k", "thanks").assert_outcomes(passed=1)
    project.record().assert_outcomes(passed=3)


def test_a_known_failure_may_be_removed(project):
    project.suite([ORDER, HELLO, THANKS | {"expect": "get_order"}])
    project.accept()
    project.suite([ORDER, HELLO])
    assert project.run().ret == 0
