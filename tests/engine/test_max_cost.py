"""A limit in dollars is never passed, and what it let through is kept."""

import json

import pytest
from support import bodies
from support.apps import write_app
from support.branches import branch, catalogue, says
from support.endpoint import Raw, call

import misroute

RIGHT, WRONG = call("get_order", order_id="A1"), call("search_orders")
CASES = [{"id": f"c{n}", "prompt": f"order {n}", "expect": "get_order"} for n in range(40)]
PRICED = {"price": {"input": 10, "cached_input": 1, "output": 50}}
LONG_SYSTEM = "word " * 4000


class Till:
    """A model that counts what its answers cost."""

    def __init__(self, endpoint, *, cached=0, output=20):
        self.cached, self.output = cached, output
        self.says = RIGHT
        self.paid = []
        endpoint.script = self.answer

    def answer(self, request):
        tokens = len(str(request.body)) // 3
        cached = int(tokens * self.cached) if self.paid else 0
        self.paid.append(((tokens - cached) * 10 + cached + self.output * 50) / 1e6)
        usage = {"prompt_tokens": tokens, "completion_tokens": self.output}
        usage["prompt_tokens_details"] = {"cached_tokens": cached}
        body = json.loads(bodies.render(request.path, [self.says], request.body))
        return Raw(body | {"usage": usage}, delay=0.01)


@pytest.mark.parametrize(
    ("billing", "limit"), [({}, 1.0), ({"cached": 0.98}, 0.35), ({"output": 5000}, 4.0)]
)
def test_it_stops_near_the_limit_and_the_next_run_buys_the_rest(project, endpoint, billing, limit):
    till = Till(endpoint, **billing)
    project.suite(CASES, model=PRICED, system=LONG_SYSTEM)
    result = project.record(f"--misroute-max-cost={limit}", "--misroute-stale=skip")
    assert 0.65 * limit < sum(till.paid) <= limit
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    assert result.stdout.str().count("Stopped at $") == 1
    assert set(project.outcomes().values()) == {"pass", "unrecorded"}
    project.record().assert_outcomes(passed=40)
    assert len(till.paid) == 40


def test_a_limit_that_is_not_reached_changes_nothing(project, endpoint):
    Till(endpoint)
    project.suite(CASES, model=PRICED)
    result = project.record("--misroute-max-cost=50")
    assert result.ret == pytest.ExitCode.OK
    assert endpoint.most_at_once > 1


def test_retests_count(project, endpoint):
    till = Till(endpoint)
    project.suite(CASES[:2], model=PRICED, system="A", retest=None)
    project.accept()
    project.suite(model=PRICED, system=LONG_SYSTEM, retest=None)
    till.says, till.paid = WRONG, []
    run = misroute.evaluate(mode="record", max_cost=0.35, root=project.path)
    assert len(till.paid) > 2
    assert sum(till.paid) <= 0.35
    assert "--misroute-max-cost" in run.problems[0]


def test_an_applications_side_requests_count_and_are_bought_once(project, endpoint):
    till = Till(endpoint)
    till.says = "Fine."
    code = 'chat(system="word " * 4000, tools=())\nchat(system=open("system").read())'
    cases = [case | {"expect": "no_tool"} for case in CASES[:4]]
    write_app(project, code, cases, label=PRICED, suite={"retest": False})
    project.write("system", "A")
    assert project.record("--misroute-max-cost=0.2").ret == pytest.ExitCode.TESTS_FAILED
    assert 0.1 < sum(till.paid) <= 0.2
    for system, requests in [("A", 8), ("B", 12), ("A", 12)]:
        project.write("system", system)
        project.record().assert_outcomes(passed=4)
        assert len(till.paid) == requests


def test_an_unknown_price_is_refused_before_anything_is_sent(project, endpoint):
    project.suite(CASES, models={"priced": project.model(**PRICED), "other": project.model()})
    result = project.record("--misroute-max-cost=1")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*shop.eval.yaml:*the price of scripted is unknown*", "*`price`*"])
    assert endpoint.requests == []


@pytest.mark.parametrize("amount", [-1, float("nan"), float("inf"), "2", True])
def test_what_is_no_sum_is_refused(project, amount):
    with pytest.raises(misroute.MisrouteError, match="number of dollars"):
        misroute.evaluate(mode="record", max_cost=amount, root=project.path)


@pytest.mark.parametrize("command", ["blame", "mutate", "tune", "generate"])
def test_an_experiment_needs_a_price_too(project, endpoint, command):
    edited = catalogue(t5="Always.", t6="Other.")
    branch(project, lambda case, request: says(request, "t5", "Always"), 30, catalogue=edited)
    if command == "mutate":
        project.suite(catalogue=catalogue())
        project.record()
    endpoint.requests.clear()
    output = project.misroute(command, "--max-cost", "1")
    assert (output.status, endpoint.requests) == (2, [])
    assert "`price`" in output.err


def test_an_experiment_stops_and_goes_on(project, endpoint):
    till = Till(endpoint)
    project.suite(CASES[:3], model=PRICED, system=LONG_SYSTEM)
    project.accept()
    till.paid.clear()
    output = project.misroute("mutate", "--max-cost", "0.3")
    assert 0 < sum(till.paid) <= 0.3
    assert "could pass --max-cost ($0.3000)" in " ".join(output.out.split())
    assert misroute.mutate(root=project.path, max_cost=0).to_dict()["reused"] >= len(till.paid)
