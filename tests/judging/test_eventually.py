"""Tasks of many answers: `eventually` and `detours`."""

import itertools
import random

import pytest
from support.apps import TRIAGE, write_app
from support.endpoint import call
from support.judged import a, answer, b, load_trial

from misroute.core.answers import Response
from misroute.core.errors import InputError
from misroute.diffing.weakened import weakenings
from misroute.engine.dialogue import play_sample
from misroute.suites.checks import expectation_hash, read_checks, write_checks

BOTH = "expect: {eventually: [a, b]}"
ORDER = call("get_order", order_id="A1")
CANCEL = call("cancel_order", order_id="A1")
TASK = "- {id: c, prompt: p, expect: {eventually: [get_order, cancel_order]}}"


def played(trial, answers):
    """Plays the trial. Each answer is a list of calls, and after the last the model replies."""
    script = iter(answers)

    def ask(setup, request, number):
        calls = next(script, [])
        ids = tuple(f"call_{number}_{index}" for index in range(len(calls)))
        return Response(200, "application/json", ""), answer(*calls, text="Done.", call_ids=ids)

    return play_sample(trial, ask)


@pytest.mark.parametrize(
    ("case", "answers", "outcome", "turns"),
    [
        (BOTH, ["ab"], "pass", 1),
        (BOTH, ["b", "a"], "pass", 2),
        (BOTH, ["a"], "missed_call", 2),
        (BOTH, ["a", "c"], "wrong_tool", 2),
        (BOTH, ["a", "a"], "wrong_tool", 2),
        (BOTH, ["a", "bc"], "unwanted_call", 2),
        (f"{BOTH}, forbid: c", ["a", "bc"], "forbidden_tool", 2),
        (f"{BOTH}, allow: c", ["c", "ac", "c", "c", "b"], "pass", 5),
        (f"{BOTH}, allow: c", ["c", "a", "c", "c", "c", "b"], "missed_call", 5),
        (f"{BOTH}, allow: a", ["a", "a", "b"], "pass", 3),
        (f"{BOTH}, allow: c, detours: 0", ["a", "b"], "pass", 2),
        (f"{BOTH}, allow: c, detours: 0", ["c"], "missed_call", 1),
        (f"{BOTH}, allow: c, detours: 300", [*"c" * 300, "a", "b"], "pass", 302),
        ("expect: a, allow: c, detours: 5", "ccccca", "pass", 6),
        (f"{BOTH}, reply: Bye.", ["a", "b"], "wrong_reply", 2),
        ("expect: {eventually: [a, a, a, a, a]}", "aaaaa", "pass", 5),
        ("expect: {eventually: [a, {tool: b, optional: true}]}", "ba", "pass", 2),
        ("expect: {eventually: [a, {tool: b, optional: true}]}", "a", "pass", 1),
        ("expect: {eventually: [a, {tool: a, args: {n: 1}}]}", [[a(n=1)], "a"], "pass", 2),
        ("expect: {eventually: [{tool: a, args: {n: 1}}, b]}", [[a(n=2)]], "wrong_arguments", 1),
        (BOTH, [[a(n="x")]], "invalid_arguments", 1),
        ("expect: {eventually: [{tool: a, confirm: true}, b]}", [[a(n=1)]], "unconfirmed", 1),
        ("expect: {eventually: [{tool: a, confirm: true}, b]}", [[a(n=101)], [b()]], "pass", 2),
        ("expect: {any_of: [{eventually: [a, b]}, {eventually: [a, c]}]}", "ac", "pass", 2),
        ("expect: {any_of: [{eventually: [a, b]}, c, no_tool]}", "c", "pass", 1),
        ("expect: {any_of: [{eventually: [a, b]}, c, no_tool]}", "ac", "wrong_tool", 2),
        ("expect: {any_of: [{eventually: [a, b]}, c, no_tool]}", "a", "missed_call", 2),
        (f"steps: [{{{BOTH}}}, {{expect: no_tool, reply: Done.}}]", "ab", "pass", 3),
    ],
)
def test_outcomes(tmp_path, case, answers, outcome, turns):
    sample = played(load_trial(tmp_path, case), answers)
    assert (sample.outcome, len(sample.steps)) == (outcome, turns)


def test_a_failure_names_the_missing_calls_and_has_a_route_for_each(tmp_path):
    trial = load_trial(tmp_path, "expect: {eventually: [a, {tool: b, args: {n: 1}}]}, allow: c")
    sample = played(trial, "ca")
    assert sample.reason == "the model replied too early; still missing: b(n=1)"
    assert [turn.routes for turn in sample.steps] == [[], [("a", "a")], [("b", "no_tool")]]
    assert [turn.detour for turn in sample.steps] == [True, False, False]
    assert "more than 3 allowed calls" in played(trial, "cccc").reason


@pytest.mark.parametrize(
    ("expect", "words"),
    [
        ("{eventually: []}", "waits for no call"),
        ("{eventually: [{tool: a, optional: true}]}", "waits for no call"),
        ("{eventually: [a, no_tool]}", "add a step"),
        ("{eventually: {in_order: [a, b]}}", "use `steps`"),
        ("[a, {eventually: b}]", "whole expectation"),
        ("{eventualy: [a]}", "Did you mean `eventually`"),
        ("a, detours: -1", "`detours` should be"),
    ],
)
def test_refusals(tmp_path, expect, words):
    with pytest.raises(InputError, match=words):
        load_trial(tmp_path, f"expect: {expect}")


def random_step(chance):
    def alternative():
        calls = [chance.choice("ab")]
        calls += chance.choice([[], ["b"], ["a"], ["{tool: b, optional: true}"]])
        listed = f"[{', '.join(calls)}]"
        return chance.choice([listed, f"{{eventually: {listed}}}", f"{{eventually: {listed}}}"])

    alternatives = [alternative() for _ in range(chance.choice([1, 1, 2]))]
    expect = chance.choice([f"expect: {{any_of: [{', '.join(alternatives)}]}}"] * 6 + ["forbid: b"])
    return expect + chance.choice(["", ", allow: c", ", allow: a"])


def test_an_edit_that_is_called_no_weakening_passes_nothing_new(tmp_path):
    chance = random.Random(0)
    scripts = list(itertools.product(["", "a", "b", "c", "ab"], repeat=3))
    cases = []
    for _ in range(40):
        steps = [f"{{{random_step(chance)}}}", *chance.choice([[], ["{expect: no_tool}"]])]
        case = f"steps: [{', '.join(steps)}], detours: {chance.choice([0, 1])}"
        trial = load_trial(tmp_path, case)
        checks = read_checks(write_checks(trial))
        assert checks.hash == expectation_hash(trial)
        passing = {each for each in scripts if played(trial, each).outcome == "pass"}
        cases.append((case, checks, passing))
    free = 0
    for (before, old, old_passing), (after, new, new_passing) in itertools.permutations(cases, 2):
        if not list(weakenings(old, new, critical=False)):
            free += 1
            assert new_passing <= old_passing, (before, after)
    assert free > 10


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ("expect: [a, b]", BOTH, "to eventually a and b"),
        (BOTH, "expect: [a, b]", None),
        (BOTH, "expect: {eventually: [b, {tool: a, args: {n: 1}}]}", None),
        (BOTH, "expect: {eventually: [a]}", "`expect` changed"),
        (BOTH, "expect: {eventually: [{tool: a, returns: call b}, b]}", "`returns` changed"),
        ("expect: a, allow: c", "expect: a, allow: c, detours: 4", "`detours` rose from 3 to 4"),
        ("expect: a, allow: c", "expect: a, allow: c, detours: 2", None),
        ("forbid: a, allow: c", "forbid: a, allow: c, detours: 2", "`detours` fell"),
        ("expect: a", "expect: a, params: {tool_choice: required}", "`params` changed: tool_ch"),
        ("expect: a, params: {tool_choice: required}", "expect: a", "`params` changed"),
        (
            "expect: a, allow: {tool: c, returns: {$python: policy.py:holds}}",
            "expect: a, allow: {tool: c, returns: {$python: policy.py:pops}}",
            "`allow` of c is new or changed",
        ),
    ],
)
def test_the_gate_sees_an_edit(tmp_path, before, after, words):
    old, new = (read_checks(write_checks(load_trial(tmp_path, each))) for each in (before, after))
    found = "; ".join(weakenings(old, new, critical=False))
    assert old.hash != new.hash
    assert words in found if words else not found


def test_a_task_is_estimated_recorded_and_replayed(project, endpoint):
    project.suite(TASK)
    assert "2 requests" in project.record("--misroute-dry-run").stdout.str()
    endpoint.script = iter([ORDER, CANCEL])
    project.record().assert_outcomes(passed=1)
    project.run().assert_outcomes(passed=1)
    assert len(endpoint.requests) == 2


def test_a_suite_s_detours_hold_unless_the_case_has_its_own(project, endpoint):
    case = {"expect": "cancel_order", "allow": "get_order"}
    cases = [{"prompt": "suite", **case}, {"prompt": "own", "detours": 0, **case}]
    project.suite(cases, detours=5)
    endpoint.script = ORDER
    project.record()
    assert sorted(endpoint.prompts) == ["own"] + ["suite"] * 6


@pytest.mark.parametrize(
    ("later", "outcome"), [("cancel_order", "pass"), ("search_orders", "filtered_out")]
)
def test_a_filter_may_offer_the_calls_one_by_one(project, endpoint, later, outcome):
    code = f"def pick(messages, tools):\n    return ['{later}' if messages[1:] else 'get_order']"
    project.write("evals/router.py", code)
    project.suite(TASK, filter="router.py:pick")
    endpoint.script = iter([ORDER, CANCEL])
    project.record()
    assert project.outcomes() == {"c": outcome}


def test_a_task_and_its_params_go_on_after_a_handoff(project, endpoint):
    expect = {"eventually": ["refund", "get_order", "transfer_to_billing"]}
    case = {"prompt": "Refund me", "expect": expect, "params": {"temperature": 0}}
    write_app(project, TRIAGE, [case], handoffs=["transfer_to_*"])
    endpoint.script = iter([call("get_order"), call("transfer_to_billing"), call("refund")])
    project.record().assert_outcomes(passed=1)
    assert endpoint.requests[-1].body["model"] == "billing-model"
    assert [request.body["temperature"] for request in endpoint.requests] == [0, 0, 0]


def test_lint_sees_no_conflict_between_a_task_and_its_first_call(project):
    def conflicts(expect):
        project.suite(f"{TASK}\n- {{id: d, prompt: p, expect: {expect}}}")
        return "has the same prompt" in " ".join(project.misroute("lint").out.split())

    assert not conflicts("get_order")
    assert conflicts("no_tool")


@pytest.mark.parametrize(
    ("before", "after", "is_worse"),
    [
        ([ORDER, CANCEL, "Done."], [ORDER, "Done."], True),
        ([ORDER, CANCEL, "Done."], [CANCEL, ORDER, "Done."], False),
        ([ORDER, call("cancel_order")], [call("cancel_order")], True),
        ([call("cancel_order")], [ORDER, CANCEL, "Done."], False),
    ],
)
def test_a_known_failure_that_gets_less_far_is_worse(project, endpoint, before, after, is_worse):
    task = TASK.replace("cancel_order", "cancel_order, search_orders")
    project.suite(task)
    endpoint.script = iter(before)
    project.accept()
    project.suite(task, system="Be quick.")
    endpoint.script = iter(after)
    result = project.record()
    assert ("of its `eventually`'s calls" in result.stdout.str()) is is_worse
    assert result.ret == project.misroute("diff", "--fail-on", "lost").status == int(is_worse)
