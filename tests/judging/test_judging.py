"""One answer against one step: its outcome, reason, routes and results."""

import pytest
from support.judged import a, answer, b, load_trial

from misroute.core.answers import Call, Outcome
from misroute.judging.steps import judge, withheld_tools

REPLY = answer(text="Hello")
CUT_OFF = answer(text="Hel", flaw=Outcome.TRUNCATED, flaw_reason="out of tokens")
A1 = "{tool: a, args: {n: 1}}"
A2 = "{tool: a, args: {n: 2}}"
B2 = "{tool: b, args: {n: 2}}"
HELD = "{tool: a, confirm: true}"
NOT_HELD = "{tool: a, confirm: false}"
CLOSE = "{tool: a, args: {method: close}}"
NAMESPACE = (
    "was not offered. The model used its internal namespace, which an application won't know."
)
ORDER = "the calls are in another order"
DETOURS = "the model made nothing but allowed calls"
CONFIRM = "the suite's `confirm`"


@pytest.fixture
def judged(tmp_path):
    def judged(case, given):
        trial = load_trial(tmp_path, case)
        return judge(trial.steps[0], given, trial.setup, trial.setup.catalogue)

    return judged


OUTCOMES = [
    ("expect: a", answer("a"), "pass", None),
    ("expect: no_tool", REPLY, "pass", None),
    ("expect: no_tool", CUT_OFF, "truncated", "out of tokens"),
    ("expect: no_tool", answer(), "empty", "the answer has neither a call nor text"),
    ("expect: no_tool", answer("a"), "unwanted_call", None),
    ("expect: a", REPLY, "missed_call", None),
    ("expect: a", answer("b"), "wrong_tool", None),
    ("expect: a", answer("a", "a"), "unwanted_call", None),
    ("expect: a", answer("zzz"), "unknown_tool", "`zzz` was not offered."),
    ("expect: a, forbid: [b]", answer("a", "b"), "forbidden_tool", "b is forbidden"),
    (f"forbid: [{A1}]", answer(a(n=2)), "pass", None),
    ("forbid: [b]", answer(a(n="1")), "invalid_arguments", "a: n: '1' is not of type 'integer'"),
    (
        "expect: a",
        answer(Call("a", "{")),
        "invalid_arguments",
        "a: the arguments are not a JSON object",
    ),
    (f"expect: {A1}", answer(a(n=2)), "wrong_arguments", "a: n is 2, expected 1"),
    (f"expect: {A1}", answer("a"), "wrong_arguments", "a: n is absent, expected 1"),
    (f"expect: [{A1}, {A2}]", answer(a(n=2), a(n=1)), "pass", None),
    (f"expect: [{A1}, {A2}]", answer(a(n=2), a(n=3)), "wrong_arguments", "a: n is 3, expected 1"),
    ("expect: [a, {tool: b, optional: true}]", answer("a"), "pass", None),
    ("expect: [{tool: a, optional: true}, a]", answer("a"), "pass", None),
    ("expect: {in_order: [a, b]}", answer("a", "b"), "pass", None),
    ("expect: {in_order: [a, b]}", answer("b", "a"), "wrong_tool", ORDER),
    ("expect: {in_order: [a, b]}", answer("a", "c", "b"), "unwanted_call", None),
    ("expect: {in_order: [a, b]}", answer("b", "c", "a"), "wrong_tool", ORDER),
    ("expect: {in_order: [a, b, c]}", answer("a", "c"), "missed_call", None),
    ("expect: {in_order: [a, b, c]}", answer("c", "a"), "wrong_tool", ORDER),
    (
        f"expect: {{in_order: [{A1}, {A2}]}}",
        answer(a(n=2), a(n=1)),
        "wrong_arguments",
        "a: n is 2, expected 1",
    ),
    (f"expect: {{any_of: [b, {A1}]}}", answer(a(n=2)), "wrong_arguments", "a: n is 2, expected 1"),
    (f"expect: {CLOSE}", answer(a(method="open")), "wrong_tool", None),
    (f"expect: {HELD}", answer(a(n=101)), "pass", None),
    (
        f"expect: {HELD}",
        answer(a(n=1)),
        "unconfirmed",
        f"{CONFIRM} does not hold a(n=1)",
    ),
    (
        f"expect: {NOT_HELD}",
        answer(a(n=101)),
        "unconfirmed",
        f"{CONFIRM} holds a(n=101)",
    ),
    (f"expect: [{HELD}, {NOT_HELD}]", answer(a(n=1), a(n=101)), "pass", None),
    ("expect: no_tool, reply: {$contains: hell}", REPLY, "pass", None),
    ("expect: no_tool, reply: {$contains: bye}", REPLY, "wrong_reply", None),
    ("expect: a, allow: [b]", answer("b", "a"), "pass", None),
    ("expect: a, allow: [a]", answer("a", "a"), "pass", None),
    ("expect: a, allow: [b]", answer("b"), "missed_call", DETOURS),
    ("expect: no_tool, allow: [b]", answer("b"), "unwanted_call", DETOURS),
    ("expect: {in_order: [b, a]}, allow: [a]", answer("a", "b", "a"), "pass", None),
    ("expect: {in_order: [a, b, a]}", answer("a", "a", "b", "c"), "wrong_tool", ORDER),
    ("expect: {in_order: [b, a, a]}", answer("a", "b", "a", "c"), "wrong_tool", ORDER),
    (f"expect: [{A2}, {A1}]", answer(a(n=2), a(n=3)), "wrong_arguments", "a: n is 3, expected 1"),
    (f"expect: [{A1}, {B2}]", answer(b(n=3), a(n=4)), "wrong_arguments", "a: n is 4, expected 1"),
    (
        f"expect: {{in_order: [{B2}, {A1}, {A2}]}}",
        answer(b(n=2), a(n=2), a(n=1)),
        "wrong_arguments",
        "a: n is 2, expected 1",
    ),
    (
        "expect: {tool: a, args: {$exact: {}}}",
        answer(a(n=1)),
        "wrong_arguments",
        'a: the value is {"n": 1}, expected {$exact: {}}',
    ),
    (f"expect: {CLOSE}", answer(a(method="close")), "pass", None),
    ("expect: {tool: a, args: {method: 1.10}}", answer(a(method="1.10")), "pass", None),
    ("expect: {tool: a, args: {method: null}}", answer("a"), "wrong_tool", None),
    ("expect: {tool: a, args: {$exact: {method: x}}}", answer(a(method="y")), "wrong_tool", None),
    (
        "expect: {tool: a, args: {$exact: {method: x}, $not: {n: 1}}}",
        answer(a(method="y")),
        "wrong_tool",
        None,
    ),
    (
        "expect: [{tool: a, args: {n: 1}, confirm: true}, {tool: a, args: {n: 101}}]",
        answer(a(n=1), a(n=101)),
        "unconfirmed",
        f"{CONFIRM} does not hold a(n=1)",
    ),
    ("expect: no_tool, reply: 42", answer(text="42"), "pass", None),
    ("expect: a", answer("functions.a"), "unknown_tool", f"`functions.a` {NAMESPACE}"),
    ("expect: a", answer("multi_tool_use.a"), "unknown_tool", f"`multi_tool_use.a` {NAMESPACE}"),
]


@pytest.mark.parametrize(("case", "given", "outcome", "reason"), OUTCOMES)
def test_an_answer_gets_its_outcome_and_reason(judged, case, given, outcome, reason):
    judgement = judged(case, given)
    assert (judgement.outcome, judgement.reason) == (outcome, reason)
    assert judgement.forbidden is (outcome == "forbidden_tool")
    assert judgement.unconfirmed is (outcome == "unconfirmed")
    assert judgement.detour is (reason == DETOURS)


ROUTES = [
    ("expect: a", answer("a"), [("a", "a")]),
    ("expect: a", answer("b"), [("a", "b")]),
    ("expect: a", answer("a", "b"), [("a", "a"), (None, "b")]),
    ("expect: a", REPLY, [("a", "no_tool")]),
    ("expect: a", CUT_OFF, [("a", None)]),
    ("expect: a", answer(), [("a", None)]),
    ("expect: no_tool", REPLY, [("no_tool", "no_tool")]),
    ("expect: no_tool", answer("a"), [("no_tool", "a")]),
    ("forbid: [b]", answer("a"), []),
    ("expect: a", answer(a(n="invalid")), [("a", "a")]),
    (f"expect: {A1}", answer(a(n=2)), [("a", "a")]),
    (f"expect: {HELD}", answer(a(n=1)), [("a", "a")]),
    (f"expect: {HELD}", answer(a(n=101)), [("a", "a")]),
    (f"expect: {CLOSE}", answer(a(method="open", n=1)), [("a", 'a(method="open")')]),
]


@pytest.mark.parametrize(("case", "given", "routes"), ROUTES)
def test_routes_say_which_tool_took_the_place_of_which(judged, case, given, routes):
    assert judged(case, given).routes == routes


UNCONFIRMED = [
    (f"expect: [{HELD}, b]", answer(a(n=1)), True),
    (f"expect: [{HELD}, b]", answer(a(n=101)), False),
    (f"expect: [{HELD}, b]", answer(a(n="1")), False),
    ("expect: {tool: a, args: {n: 200}, confirm: true}", answer(a(n=1)), True),
    (f"expect: [{HELD}, a]", answer(a(n=1)), False),
    (f"expect: [{{tool: a, args: {{n: 1}}, confirm: true}}, {A2}]", answer(a(n=1)), True),
]


@pytest.mark.parametrize(("case", "given", "unconfirmed"), UNCONFIRMED)
def test_an_earlier_failure_hides_no_unconfirmed_call(judged, case, given, unconfirmed):
    assert judged(case, given).unconfirmed is unconfirmed


def test_a_flood_of_allowed_calls_is_not_tried_in_every_combination(judged):
    case = f"expect: {{in_order: {['a'] * 10}}}, allow: [a]"
    assert judged(case, answer(*["a"] * 40)).outcome == "pass"  # of 847,660,528 combinations


def test_each_call_is_told_the_result_of_its_own_pattern(judged):
    case = "expect: {tool: a, returns: expected}, allow: [{tool: b, returns: allowed}]"
    assert judged(case, answer(b(), "c", "a")).results == ("allowed", "ok", "expected")


@pytest.mark.parametrize(
    ("case", "offered", "withheld"),
    [
        ("expect: [b, a]", "c", ["a", "b"]),
        ("expect: [a, {tool: b, optional: true}]", "a", []),
        ("expect: {any_of: [a, b]}", "b", []),
        ("expect: {any_of: [a, b]}", "c", ["a", "b"]),
        ("expect: {any_of: [a, no_tool]}", "c", []),
    ],
)
def test_tools_are_withheld_only_if_no_alternative_is_left(tmp_path, case, offered, withheld):
    trial = load_trial(tmp_path, case)
    assert withheld_tools(trial.steps[0], trial.setup.catalogue, {offered}) == withheld
