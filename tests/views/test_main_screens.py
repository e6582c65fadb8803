"""The whole of what `diff` and `report` print, for a change with a case of every kind."""

import pytest
from support.project import tool
from support.reports import report, result
from support.screens import screen

FORMATS = ["terminal", "markdown"]


def entry(case, outcome, configuration, **fields):
    """A case that expects get_order. Unless it has the right tool, it calls lookup."""
    own = {"prompt": f"Say {case}.", "expected": ["get_order"], "expected_tools": ["get_order"]}
    found = result(case, outcome, configuration=configuration, tags=["orders"], **own | fields)
    for step in found["samples"][0]["steps"]:
        step["routes"] = [["get_order", step["calls"][0]["name"]]]
        step["usage"] = {"input": 100 + len(configuration), "cached_input": 0, "output": 10}
        step["latency"] = len(case) / 10
    return found


def write_side(project, name, lookup, results):
    tools = [tool("get_order"), tool("lookup", lookup), tool("refund")]
    model = {"model": "m", "price": {"input": 1, "output": 2}}
    configuration = {"tools": tools, "system": "Help.", "model": model}
    project.write(f"reports/{name}.json", report(results, configurations={name: configuration}))


def retest(verdict, passes):
    return {"verdict": verdict, "base": [5, 5], "head": [passes, 5], "against": "baseline"}


@pytest.fixture
def changed(project):
    passing = ["steady", "real", "vital", "chance", "deleted", "stale", "old-id"]
    base = [entry(case, "pass", "baseline") for case in passing]
    base += [entry(case, "wrong_tool", "baseline") for case in ("mended", "half")]
    write_side(project, "baseline", "Finds a customer.", base)
    head = [
        entry("steady", "pass", "latest"),
        entry("real", "wrong_tool", "latest", retest=retest("real", 0)),
        entry("vital", "wrong_arguments", "latest", critical=True),
        entry("chance", "wrong_tool", "latest", retest=retest("noise", 4)),
        entry("stale", "stale", "latest"),
        entry("new-id", "pass", "latest", prompt="Say old-id."),
        entry("mended", "pass", "latest"),
        entry("half", "wrong_arguments", "latest"),
        entry("added", "pass", "latest"),
    ]
    write_side(project, "latest", "Finds a customer or an order.", head)
    return project


@pytest.mark.parametrize("format", FORMATS)
def test_a_diff(changed, format, snapshot):
    assert screen(changed.misroute("diff", "--format", format)) == snapshot


def test_a_diff_with_every_detail(changed, snapshot):
    assert screen(changed.misroute("diff", "--all", "--fail-on", "lost")) == snapshot


@pytest.mark.parametrize("format", FORMATS)
def test_a_report(changed, format, snapshot):
    assert screen(changed.misroute("report", "--format", format)) == snapshot
