"""`output` on the model's own answer, and a suite's `allow`."""

from pathlib import Path

import pytest
from support.endpoint import call

from misroute.core.errors import Location
from misroute.core.steps import Alternative, CallPattern, Step
from misroute.core.tool import Tool
from misroute.judging.allowing import allowing, entries_for
from misroute.judging.output import judge_output
from misroute.suites.matchers import read_stored_matcher

SUPPORT = {"queue": "support"}


def router(project, cases):
    params = {"response_format": {"type": "json_object"}}
    suite = {"models": {"main": project.model(params=params)}, "cases": cases, "retest": False}
    project.write("evals/shop.eval.yaml", suite)


def test_a_router_without_tools_is_judged_by_its_answer(project, endpoint):
    answers = {
        "right": '{"queue": "support", "why": "an export"}',
        "fenced": 'Here it is:\n```JSON\n{"queue": "support"}\n```',
        "wrong": '{"queue": "billing"}',
        "keyless": '{"team": "support"}',
        "prose": "support",
    }
    router(project, [{"prompt": prompt, "output": SUPPORT} for prompt in answers])
    endpoint.script = lambda request: answers[request.prompt]
    run = project.record()
    assert project.outcomes() == {
        "right": "pass",
        "fenced": "pass",
        "wrong": "wrong_tool",
        "keyless": "missed_call",
        "prose": "missed_call",
    }
    assert "tools" not in endpoint.requests[0].body
    run.stdout.fnmatch_lines(['*because*output: queue is "billing", expected "support"'])
    (summary,) = project.misroute("report", "--format=json").json["summaries"]
    mistake = {"expected": 'output(queue="support")', "got": 'output(queue="billing")', "cases": 1}
    assert mistake in summary["confusion"]
    assert project.misroute("lint").status == 0


@pytest.mark.parametrize(
    ("output", "texts", "outcome"),
    [
        (SUPPORT, ['{"safe": true}', '{"queue": "support"}', "[1]"], None),
        (SUPPORT, ['{"queue": "support"}', '{"queue": "billing"}'], "wrong_tool"),
        (SUPPORT | {"urgent": True}, ['{"queue": "support"}', '{"urgent": true}'], "missed_call"),
        ({"queue": {"$not": "billing"}}, ['{"safe": true}'], "missed_call"),
        (SUPPORT | {"note": {"$optional": "a"}}, ['{"queue": "support"}'], None),
        ({"$one_of": [SUPPORT, {"queue": "a"}]}, ['{"safe": true}', '{"queue": "a"}'], None),
        (SUPPORT, ["[" * 100_000], "missed_call"),
    ],
)
def test_only_the_answers_that_have_all_keys_are_judged(output, texts, outcome):
    failure = judge_output(read_stored_matcher(output), texts)
    assert (failure and failure.outcome) == outcome


def test_a_looser_output_is_a_loss_and_a_tighter_one_is_not(project, endpoint):
    endpoint.script = '{"queue": "support", "urgent": "no"}'
    router(project, [{"prompt": "a", "output": SUPPORT}])
    project.accept()
    router(project, [{"prompt": "a", "output": SUPPORT | {"urgent": "no"}}])
    assert project.run().ret == 0
    router(project, [{"prompt": "a", "output": {"queue": {"$one_of": ["support", "sales"]}}}])
    project.run().stdout.fnmatch_lines(["*its `output` changed from*"])
    router(project, [{"prompt": "a", "expect": "no_tool"}])
    project.run().stdout.fnmatch_lines(["*it lost the `output`*"])


def test_an_output_that_is_no_mapping_is_refused(project):
    router(project, [{"prompt": "a", "output": "support"}])
    run = project.run()
    assert "`output` must be a mapping" in run.stdout.str() + run.stderr.str()


def test_lint_finds_two_outputs_for_one_prompt(project):
    other = {"id": "b", "prompt": "a", "output": {"queue": "sales"}}
    router(project, [{"prompt": "a", "output": SUPPORT}, other])
    assert "has the same prompt" in " ".join(project.misroute("lint").out.split())


def looks_up_first(request):
    if len(request.messages) == 1:
        return call("get_order", order_id="B2")
    if request.prompt == "chat":
        return "Hello."
    return call("cancel_order", order_id="A1")


def test_the_suites_allow_excuses_only_what_a_case_does_not_judge(project, endpoint):
    cases = [
        {"prompt": "cancel", "expect": "cancel_order"},
        {"prompt": "adds", "expect": "cancel_order", "allow": "search_orders"},
        {"prompt": "chat", "expect": "no_tool"},
        {"prompt": "forbids", "expect": "cancel_order", "forbid": "get_order"},
        {"prompt": "expects", "expect": {"tool": "get_order", "args": {"order_id": "A1"}}},
    ]
    project.suite(cases, allow=["get_*", "serach_orders"])
    endpoint.script = looks_up_first
    project.record().stdout.fnmatch_lines(["*`serach_orders` in `allow` fits no tool*"])
    assert project.outcomes() == {
        "cancel": "pass",
        "adds": "pass",
        "chat": "unwanted_call",
        "forbids": "forbidden_tool",
        "expects": "wrong_arguments",
    }


def test_widening_the_suites_allow_is_a_loss(project, endpoint):
    endpoint.script = looks_up_first
    project.suite([{"prompt": "cancel", "expect": "cancel_order"}], allow=["get_*"])
    project.accept()
    project.suite(allow=["get_o*"])
    assert project.run().ret == 0
    project.suite(allow=["*"])
    project.run().stdout.fnmatch_lines(["*the suite's `allow` now excuses *"])
    assert project.misroute("diff", "--fail-on=lost").status == 1


@pytest.mark.parametrize(
    ("allow", "run", "excused"),
    [
        (["*"], [], []),
        (["check_*"], ["check_guard", "get_order"], ["check_guard"]),
        (["check_guard", "get_order"], ["check_*"], ["check_guard"]),
        (["check_*"], ["*_guard"], ["check_guard"]),
    ],
)
def test_beside_no_tool_it_excuses_only_what_runs(allow, run, excused):
    cancel = Alternative((CallPattern("cancel", Location(Path())),))
    alternatives = (cancel, Alternative(()))
    step = Step(alternatives, suite_allow=entries_for(Step(alternatives), allow, run))
    tools = ["check_guard", "check_stock", "get_order", "my_guard"]
    assert [tool for tool in tools if allowing(step, Tool(tool, None))] == excused
