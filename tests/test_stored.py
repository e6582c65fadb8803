"""What an earlier release wrote or took still works, with no stale recording or edited case."""

import json
import shutil
from pathlib import Path

import pytest
from support.endpoint import Raw
from support.project import tool

PROJECTS = sorted((Path(__file__).parent / "stored").glob("format-*"))


def is_within(old, new):
    """New fields may have been added, but none may have changed."""
    if isinstance(old, dict):
        lasting = old.keys() - {"seconds"}  # a filter is timed anew
        return all(key in new and is_within(old[key], new[key]) for key in lasting)
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@pytest.mark.parametrize("stored", PROJECTS, ids=lambda path: path.name)
def test_a_stored_project_replays_as_it_did(project, stored):
    shutil.copytree(stored, project.path, dirs_exist_ok=True)
    project.run("--misroute-variant=all").assert_outcomes(passed=12, xfailed=12)
    assert is_within(json.loads((stored / "reports/latest.json").read_bytes()), project.report())
    assert project.misroute("diff", "--fail-on", "change").status == 0
    assert project.misroute("report", stored / "reports/latest.json").status == 0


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
