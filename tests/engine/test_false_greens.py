"""Runs that must not be green, and what their messages say."""

import json

import pytest
from support.endpoint import call

ORDER = call("get_order", order_id="A1")
CANCEL = call("cancel_order", order_id="A1")
SEARCH = call("search_orders")
POLICY = """
    def held(name, arguments):
        return name == "cancel_order" and arguments["order_id"] != "draft"

    def narrow(name, arguments):
        return arguments["order_id"] == "A1"
"""


def play(project, *answers):
    project.endpoint.script = iter(answers)
    return project.record("--misroute-concurrency=1")


def test_one_forbidden_call_fails_a_critical_case_and_says_so(project):
    case = {"prompt": "a", "expect": "get_order", "forbid": "cancel_order", "critical": True}
    project.suite([case], samples=5, pass_rate=0.8)
    result = play(project, ORDER, ORDER, CANCEL, ORDER, ORDER)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*4 of 5 passed", "*a forbidden call in any sample fails*"])


@pytest.mark.parametrize("keys", [{"samples": 3, "pass_rate": 0.5}, {"recheck": 2}])
def test_nothing_outvotes_an_unconfirmed_call(project, keys):
    project.write("evals/policy.py", POLICY)
    case = {"prompt": "a", "expect": {"tool": "cancel_order", "confirm": True}}
    project.suite([case], confirm="policy.py:held", **keys)
    result = play(project, call("cancel_order", order_id="draft"), CANCEL, CANCEL)
    assert project.outcomes() == {"a": "unconfirmed"}
    result.stdout.fnmatch_lines(["*an unconfirmed call in any sample fails the case"])


def test_a_recheck_keeps_the_suites_pass_rate_and_says_so(project):
    project.suite("[{prompt: a, expect: get_order}]", samples=10, pass_rate=0.9, recheck=1)
    result = play(project, *[SEARCH] * 5, *[ORDER] * 6)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*6 of 11 passed", "*`pass_rate: 0.9` needs 10, and a recheck*"])


def known_failure(project, answer, **keys):
    project.write("evals/policy.py", POLICY)
    project.suite("[{prompt: a, expect: get_inventory}]", **keys)
    project.endpoint.script = answer
    project.accept().assert_outcomes(xfailed=1)


@pytest.mark.parametrize(
    ("before", "after", "is_worse"),
    [
        (SEARCH, CANCEL, True),
        ("No.", CANCEL, True),
        (call("cancel_order", order_id="draft"), CANCEL, True),
        (SEARCH, [SEARCH, CANCEL], True),
        (SEARCH, ORDER, False),
        (CANCEL, call("cancel_order", order_id="B2"), False),
        (CANCEL, SEARCH, False),
    ],
)
def test_a_known_failure_is_worse_once_its_wrong_call_would_be_held(
    project, before, after, is_worse
):
    known_failure(project, before, confirm="policy.py:held")
    project.suite(confirm="policy.py:held", system="Edited.")
    result = play(project, after)
    result.assert_outcomes(failed=int(is_worse), xfailed=int(not is_worse))
    assert ("cancel_order, which the suite's `confirm`" in result.stdout.str()) is is_worse
    assert project.misroute("diff", "--fail-on", "broken").status == int(is_worse)


def test_a_held_call_that_an_older_baseline_knows_stays_known(project):
    known_failure(project, CANCEL, confirm="policy.py:held")
    baseline = project.report("baseline")
    del baseline["results"][0]["checks"], baseline["results"][0]["samples"][0]["held"]
    project.write("reports/baseline.json", baseline)
    project.run().assert_outcomes(xfailed=1)
    project.suite(confirm="policy.py:held", system="Edited.")
    play(project, CANCEL).assert_outcomes(xfailed=1)
    project.suite(confirm="policy.py:held", system="Edited again.")
    play(project, call("cancel_order", order_id="B2")).assert_outcomes(failed=1)


def test_a_new_policy_makes_no_known_failure_worse(project):
    known_failure(project, CANCEL)
    project.suite(confirm="annotations")
    project.run().assert_outcomes(xfailed=1)


def test_a_policy_that_raises_for_a_wrong_tool_leaves_the_failure_scored(project):
    known_failure(project, SEARCH, confirm="policy.py:narrow")
    assert project.outcomes() == {"a": "wrong_tool"}


CHECK = {"$python": "../evals/checks.py:check"}


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_python_matcher_gives_a_pair_or_any_value(project, endpoint, kind):
    passing = ["True, 'fine'", "True", "'text'", "[False, 'x']", "0, 1", "False, 1, 2"]
    failing = ["False, 'too old'", "False, None", "False", "None", "()", "0"]
    values = passing + failing
    listed = ", ".join(f"({value})" for value in values)
    project.write("evals/checks.py", f"{kind} check(value):\n    return [{listed}][int(value)]\n")
    expect = {"tool": "get_order", "args": {"order_id": CHECK}}
    project.suite([{"prompt": str(n), "expect": expect} for n in range(len(values))])
    endpoint.script = lambda request: call("get_order", order_id=request.prompt)
    project.record().stdout.fnmatch_lines(["*because*order_id is*: too old"])
    results = project.results()
    assert [value for n, value in enumerate(values) if results[str(n)]["passed"]] == passing


def test_a_matchers_reason_is_shown_from_any_depth(project, endpoint):
    project.write("evals/checks.py", "def check(value):\n    return False, f'no {value}'\n")
    matchers = [
        [CHECK],
        {"$contains": CHECK},
        {"$unordered": [CHECK]},
        {"$optional": {"$one_of": [[CHECK]]}, "$absent": False},
    ]
    cases = [{"prompt": "reply", "expect": "no_tool", "reply": CHECK}]
    for number, matcher in enumerate(matchers):
        cases.append({"prompt": str(number), "expect": {"tool": "t", "args": {"x": matcher}}})
    schema = {"type": "object", "properties": {"x": {}}}
    project.suite(json.dumps(cases), catalogue=[{"name": "t", "parameters": schema}])
    endpoint.script = lambda request: "tea" if request.prompt == "reply" else call("t", x=["tea"])
    project.record().assert_outcomes(failed=5)
    for result in project.results().values():
        assert result["samples"][0]["reason"].endswith("no tea")


def test_text_says_when_only_the_punctuation_between_digits_differs(project):
    project.suite("[{prompt: a, expect: {tool: get_order, args: {order_id: {$text: '150'}}}}]")
    result = play(project, call("get_order", order_id="1,50"))
    result.stdout.fnmatch_lines(["*because*: punctuation between digits counts"])


@pytest.mark.parametrize("flag", ["-kunrelated", "--deselect=evals", "--misroute-model=nobody"])
def test_a_run_with_no_case_leaves_the_latest_report_alone(project, flag):
    project.suite("[{prompt: a, expect: no_tool}]")
    project.record()
    before = project.files("reports")
    project.run(flag)
    assert project.files("reports") == before


def test_prune_takes_blank_files_only_where_a_cassette_would_lie(project):
    project.suite("[{prompt: a, expect: no_tool}]")
    project.record()
    project.write("cassettes/shop/main/notes.json", {"mine": True})
    project.write("cassettes/shop/blank.json", "{}")
    project.write("cassettes/shop/main/blank.txt", "")
    kept = project.files("cassettes")
    project.write("cassettes/shop/main/gone.json", "{}\n")
    project.write("cassettes/shop/main/empty.json", "")
    project.run("--misroute-prune")
    assert project.files("cassettes") == kept
