"""What an earlier release wrote or took still opens whole."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
from support.endpoint import Raw, call
from support.project import tool

STORED = Path(__file__).parent / "stored"
LATEST = "reports/latest.json"


def is_within(old, new):
    """New fields may have been added, but none may have changed."""
    if isinstance(old, dict):
        lasting = old.keys() - {"seconds"}  # a filter is timed anew
        return all(key in new and is_within(old[key], new[key]) for key in lasting)
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def open_stored(project, name):
    """Copies a stored project, and returns the report of its last run."""
    shutil.copytree(STORED / name, project.path, dirs_exist_ok=True)
    return project.report()


def test_the_first_release_replays_as_it_did(project):
    stored = open_stored(project, "format-1")
    project.run("--misroute-variant=all").assert_outcomes(passed=12, xfailed=12)
    assert is_within(stored, project.report())
    assert project.misroute("diff", "--fail-on", "change").status == 0


def test_the_second_release_replays_as_it_did_with_its_retests(project):
    stored = open_stored(project, "format-1-retests")
    shutil.copy(LATEST, "stored.json")
    project.run("--misroute-variant=all").assert_outcomes(passed=17, xfailed=20, failed=5)
    assert "were not edited" in project.misroute("diff", "stored.json", LATEST).out
    report = project.report()
    by_tools = {}  # the configurations of an application share their lists of tools
    for each in report["configurations"].values():
        if "tools" in each:
            by_tools[each.get("tools_hash")] = each["tools"]
    for each in report["configurations"].values():
        each.setdefault("tools", by_tools.get(each.get("tools_hash")))
    # An application's case reports only the agents that it reached, and what their tools returned.
    hello, refund = stored["results"][:2]
    hello["configuration"] = report["results"][0]["configuration"]
    assert report["configurations"][hello["configuration"]]["system"] == "You triage."
    refund["samples"][0]["steps"][0]["returned"] = ["Billing has taken over."]
    del stored["inputs"]["evals/request.json"]  # the run has noted the files in it
    assert is_within(stored, report)
    verdicts = Counter(r["retest"]["verdict"] for r in project.report()["results"] if "retest" in r)
    assert verdicts == {"real": 5, "noise": 5}


@pytest.mark.parametrize("replayed", [False, True])
def test_what_blame_found_is_still_shown(project, replayed):
    open_stored(project, "format-1-retests")
    if replayed:
        project.run("--misroute-variant=all")
    assert "blame proved" in project.misroute("diff", "--format", "markdown").out
    comparisons = project.misroute("diff", "--format", "json").json["comparisons"]
    causes = [cause for each in comparisons for cause in each["causes"]]
    assert sum(bool(cause["blame"] and cause["blame"]["edits"]) for cause in causes) == 5


def test_blame_still_works_on_the_stored_project(project, endpoint, monkeypatch):
    def answer(request):
        if "needs the order's id" in request.tools["get_order"]["description"]:
            return call("get_order", order_id="A1001")
        return call("search_orders")

    open_stored(project, "format-1-retests")
    monkeypatch.setenv("ENDPOINT", endpoint.url)
    endpoint.script = answer
    assert "Found the cause of 1 of 1 broken case" in project.misroute("blame", "--model=chat").out


@pytest.mark.parametrize("name", ["format-1", "format-1-retests"])
@pytest.mark.parametrize("report", ["baseline", "latest"])
def test_stored_reports_open(project, name, report):
    path = STORED / name / f"reports/{report}.json"
    assert project.misroute("report", path).status == 0


HELLO = [{"id": "hello", "prompt": "Hello", "expect": "no_tool"}]


def test_a_gateway_still_gets_params_that_later_apis_keep_for_themselves(project, endpoint):
    params = {"modelId": "m", "contents": "full", "toolConfig": {"tools": []}}
    project.suite(HELLO, model={"params": params})
    endpoint.script = iter([Raw({"choices": [{"message": {"content": "Hello."}}]})])
    project.record().assert_outcomes(passed=1)
    assert params.items() <= endpoint.requests[0].body.items()


@pytest.mark.parametrize("value", [True, "yes", {"region": "eu"}])
def test_a_tools_own_notes_are_still_left_out(project, endpoint, value):
    plain = tool("ping")
    notes = dict.fromkeys(["hosted", "in_namespace", "in_input", "as_sent"], value)
    project.suite(HELLO, catalogue=[plain | notes | {"free_text": True}])
    endpoint.script = iter(["Hello."])
    project.record().assert_outcomes(passed=1)
    assert endpoint.requests[0].body["tools"] == [{"type": "function", "function": plain}]
