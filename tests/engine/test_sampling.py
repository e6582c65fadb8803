import pytest
from support.endpoint import Raw, call

ANSWERS = {
    "p": call("get_order", order_id="A1"),
    "a": call("get_order", order_id="B2"),
    "t": call("search_orders"),
    "m": "No.",
    "f": call("cancel_order", order_id="A1"),
    "e": Raw("", 400),
}
EXPECT = {"tool": "get_order", "args": {"order_id": "A1"}}


@pytest.mark.parametrize(
    ("keys", "answers", "outcome", "passed", "selected", "flaky"),
    [
        ({"samples": 3}, "ppp", "pass", True, True, False),
        ({"samples": 3}, "ppa", "wrong_arguments", False, True, True),
        ({"samples": 3}, "mtt", "wrong_tool", False, False, False),
        ({"samples": 2}, "tm", "missed_call", False, False, False),  # a tie, in table order
        ({"samples": 3, "pass_rate": "2/3"}, "ptp", "pass", True, True, True),
        ({"samples": 3, "pass_rate": 0.67}, "ptp", "wrong_tool", False, False, True),
        ({"samples": 25, "pass_rate": 0.28}, "p" * 7 + "t" * 18, "pass", True, True, True),
        ({"samples": 3, "pass_rate": 0.1}, "ppe", "error", None, None, False),
        ({"recheck": 2}, "p", "pass", True, True, False),
        ({"recheck": 2}, "tpp", "pass", True, True, True),
        ({"recheck": 2}, "tpa", "wrong_tool", False, True, True),
        ({"recheck": 1}, "tp", "wrong_tool", False, False, True),
        ({"recheck": 2, "critical": True}, "t", "wrong_tool", False, False, False),
        ({"recheck": 2}, "f", "forbidden_tool", False, False, False),
        ({"recheck": 4}, "tfppp", "forbidden_tool", False, False, True),
        ({"samples": 5, "pass_rate": 0.8}, "ppfpp", "forbidden_tool", False, False, True),
        ({"samples": 6, "pass_rate": 0.5}, "ttfppp", "forbidden_tool", False, False, True),
        (
            {"samples": 4, "pass_rate": 0.75, "recheck": 1},
            "ttppp",
            "wrong_tool",
            False,
            False,
            True,
        ),
        ({"samples": 2, "pass_rate": 0.75, "recheck": 2}, "tppp", "pass", True, True, True),
        ({"samples": 2, "pass_rate": 0.25, "recheck": 2}, "ttpp", "wrong_tool", False, False, True),
        ({"pass_rate": 1, "recheck": 2}, "tpp", "wrong_tool", False, False, True),
    ],
)
def test_samples_decide_a_case(project, endpoint, keys, answers, outcome, passed, selected, flaky):
    project.suite(
        [{"id": "c", "prompt": "A1?", "expect": EXPECT, "forbid": "cancel_order", **keys}]
    )
    endpoint.script = iter([ANSWERS[letter] for letter in answers])
    project.record("--misroute-concurrency=1")
    result = project.results()["c"]
    verdict = [result[key] for key in ("outcome", "passed", "selected", "flaky")]
    assert verdict == [outcome, passed, selected, flaky]
    assert len(endpoint.requests) == len(result["samples"]) == len(answers)
    project.run()
    assert project.results()["c"] == result or outcome == "error"


def test_more_samples_ask_only_for_the_new_ones(project, endpoint):
    project.suite("[{prompt: hi, expect: no_tool}]", samples=2)
    project.record()
    project.suite(samples=3)
    project.run()
    assert project.outcomes() == {"hi": "unrecorded"}
    project.record().assert_outcomes(passed=1)
    assert len(endpoint.requests) == 3
