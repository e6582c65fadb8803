"""With pytest-xdist, each request is sent once, and every file is as it is without."""

from xml.etree import ElementTree

import pytest
from support.endpoint import Raw, call


@pytest.fixture(autouse=True)
def _suite(project, endpoint):
    project.suite([{"prompt": f"p{n}", "expect": "no_tool"} for n in range(8)])
    endpoint.script = {"p3": call("search_orders")}


def distributed(project, *flags):
    return project.pytester.runpytest_subprocess("evals", "-n2", *flags, timeout=180)


def test_record_accept_prune_and_replay(project, endpoint):
    project.write("cassettes/shop/main/gone.json", "{}")
    flags = ["--misroute=record", "--misroute-accept", "--misroute-prune"]
    distributed(project, *flags, "--misroute-concurrency=1").assert_outcomes(passed=7, xfailed=1)
    assert endpoint.prompts == [f"p{n}" for n in range(8)]
    assert endpoint.most_at_once == 1
    assert not (project.path / "cassettes/shop/main/gone.json").exists()
    files = project.files("cassettes", "reports")
    project.run("--misroute-accept")
    assert project.files("cassettes", "reports") == files
    (project.path / "reports/latest.json").unlink()
    distributed(project).assert_outcomes(passed=7, xfailed=1)
    assert project.files("cassettes", "reports") == files


def test_live_with_a_selection_and_an_ordinary_test(project, endpoint):
    project.write("evals/test_plain.py", "def test_p3():\n    assert __name__\n")
    result = distributed(project, "--misroute=live", "-k", "p3 or p4")
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["cases/shop.yaml:7: unwanted_call*"])
    assert sorted(endpoint.prompts) == ["p3", "p4"]
    assert project.report()["complete"] is False


def test_a_dead_key_is_tried_and_told_once(project, endpoint):
    endpoint.script = Raw("", 401)
    result = distributed(project, "--misroute=rerecord", "--misroute-concurrency=1")
    result.assert_outcomes(failed=8)
    assert len(endpoint.requests) == result.stdout.str().count("key error") == 1


def test_exitfirst_stops_asking(project, endpoint):
    assert distributed(project, "--misroute=record", "-x", "--misroute-concurrency=1").ret != 0
    assert endpoint.prompts == ["p0", "p1", "p2", "p3"]


def test_nothing_is_asked_or_accepted_after_a_collection_error(project, endpoint):
    project.write("evals/bad.eval.yaml", "modles: {}")
    result = distributed(project, "--misroute=record", "--misroute-accept")
    result.stdout.fnmatch_lines(["--misroute-accept was refused after a collection error."])
    assert not endpoint.requests


def test_dry_run(project, endpoint):
    distributed(project, "--misroute-dry-run").stdout.fnmatch_lines(["*would send 8 requests*"])
    assert not endpoint.requests


def test_a_replay_rules_as_it_does_alone(project, endpoint):
    project.accept()
    endpoint.script = {"p3": call("search_orders"), "p5": call("search_orders")}
    project.run("--misroute=rerecord")
    (project.path / "cassettes/shop/main/p7.json").unlink()
    alone = project.run("--junitxml=alone.xml")
    report = project.report()
    (project.path / "reports/latest.json").unlink()
    result = distributed(project, "--junitxml=distributed.xml")
    result.assert_outcomes(passed=5, xfailed=1, failed=2)
    assert (result.ret, project.report()) == (alone.ret, report)
    assert rulings(project.path / "distributed.xml") == rulings(project.path / "alone.xml")


def rulings(junit):
    """Returns what a JUnit file says of each case: its failure's or its excuse's text."""
    found = {}
    for case in ElementTree.parse(junit).iter("testcase"):
        found[case.get("name")] = [(each.tag, each.text) for each in case]
    return found
