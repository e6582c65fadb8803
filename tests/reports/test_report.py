import pytest
from support import bodies
from support.endpoint import Raw, call
from support.reports import report, result

CASES = """
    - {id: a, prompt: a, expect: get_order, tags: [orders]}
    - {id: b, prompt: b, expect: get_order, tags: [orders]}
    - {id: c, prompt: c, expect: {tool: get_order, args: {order_id: A1}}, tags: [orders, ids]}
    - {id: d, prompt: d, expect: search_orders}
    - {id: e, prompt: e, expect: get_inventory}
    - {id: f, prompt: f, expect: no_tool}
    - {id: g, prompt: g, expect: no_tool}
    - {id: h, prompt: h, expect: no_tool}
    - {id: i, prompt: i, expect: no_tool}
"""
ORDER, SEARCH = call("get_order", order_id="B2"), call("search_orders")
ANSWERS = {"a": ORDER, "b": SEARCH, "c": ORDER, "d": SEARCH, "f": SEARCH, "i": Raw(status=400)}


def summary(project, *args):
    [only] = project.misroute("report", "--format", "json", *args).json["summaries"]
    return only


def counts(share):
    return share["count"], share["of"]


def test_figures_of_a_run(project, endpoint):
    project.suite(CASES)
    endpoint.script = ANSWERS
    project.record()
    figures = summary(project)
    rates = [
        counts(figures[key]) for key in ("selection", "overall", "over_calling", "missed_calls")
    ]
    assert rates == [(5, 8), (4, 8), (1, 8), (1, 8)]
    assert (figures["outcomes"]["error"], figures["outcomes"]["wrong_arguments"]) == (1, 1)
    assert {t["tool"]: (counts(t["precision"]), counts(t["recall"])) for t in figures["tools"]} == {
        "get_inventory": ((0, 0), (0, 1)),
        "get_order": ((2, 2), (2, 3)),
        "no_tool": ((2, 3), (2, 3)),
        "search_orders": ((1, 3), (1, 1)),
    }
    assert {t["tag"]: counts(t["overall"]) for t in figures["tags"]} == {
        "ids": (0, 1),
        "orders": (1, 3),
    }
    out = project.misroute("report").out
    for said in (
        "62.5% (30.6-86.3)",
        "no answer to judge in 1 of 9 cases",
        "1 case: called search_orders instead of get_order (b)",
        "1 case: called search_orders instead of no tool (f)",
        "1 case: called no tool instead of get_inventory (e)",
    ):
        assert said in out


def test_a_worse_outcome_hides_no_missed_or_extra_call(project, endpoint):
    project.suite("""
        - {prompt: empty, expect: get_order}
        - {prompt: cut, expect: get_order}
        - {prompt: silent, expect: no_tool}
        - {prompt: forbidden, expect: no_tool, forbid: [search_orders]}
        - {prompt: unknown, expect: no_tool}
        - {prompt: other, expect: get_order}
    """)
    cut = bodies.completion(content="Let me")
    cut["choices"][0]["finish_reason"] = "length"
    endpoint.script = {"empty": "", "cut": Raw(cut), "silent": "", "forbidden": SEARCH}
    endpoint.script |= {"unknown": call("invented"), "other": SEARCH}
    project.record()
    figures = summary(project)
    assert not {"missed_call", "unwanted_call", "pass", "error"} & figures["outcomes"].keys()
    assert (counts(figures["missed_calls"]), counts(figures["over_calling"])) == ((2, 6), (2, 6))


@pytest.mark.parametrize(
    ("model", "cost"),
    [
        ({"price": {"input": 2, "cached_input": 1, "output": 10}}, (400 * 2 + 600 + 50 * 10) / 1e6),
        ({"model": "gpt-4o-mini"}, None),  # the server is local
        ({}, None),
    ],
)
def test_a_local_servers_cost_is_the_price_or_else_unknown(project, endpoint, model, cost):
    cached = {"prompt_tokens_details": {"cached_tokens": 600}}
    usage = {"prompt_tokens": 1000, "completion_tokens": 50, **cached}
    endpoint.script = Raw(bodies.completion(usage=usage, content="Hello."))
    project.suite("- {prompt: Hi, expect: no_tool}", model=model, samples=2)
    project.record()
    used = summary(project)["usage"]
    assert [used[key] for key in ("input", "cached_input", "output")] == [2000, 1200, 100]
    assert used["cost"] == (cost and pytest.approx(2 * cost))
    out = project.misroute("report").out
    assert ("$" in out, "unknown" in out) == (bool(cost), not cost)


@pytest.mark.parametrize("number", [-1, 10**400], ids=["negative", "huge"])
def test_impossible_counts_are_unknown(project, number):
    entry = result("a")
    entry["samples"][0]["steps"][0] |= {
        "usage": {"input": number, "cached_input": 0, "output": 1},
        "shortlist": {"offered": 1, "needed": 1, "kept": number, "tokens_saved": 0},
    }
    project.write("reports/latest.json", report([entry]))
    figures = summary(project)
    assert (figures["usage"]["input"], figures["filter"]) == (None, None)


def test_latency_is_of_a_run_and_never_of_a_baseline(project):
    results = [result(f"c{n}") for n in range(101)]
    for n, each in enumerate(results):
        each["samples"][0]["steps"][0]["latency"] = n / 10
    project.write("timed.json", report(results))
    assert summary(project, "timed.json")["latency"] == pytest.approx(
        {"p50": 5, "p90": 9, "p95": 9.5, "p99": 9.9}
    )
    project.suite("- {prompt: Hi, expect: no_tool}")
    project.accept()
    assert summary(project)["latency"] is not None
    assert summary(project, "reports/baseline.json")["latency"] is None


def test_the_filters_errors_are_kept_apart_from_the_models(project, endpoint):
    project.write("evals/router.py", "def top(messages, tools):\n    return ['get_order']\n")
    cases = """
        - {id: a, prompt: a, expect: get_order}
        - {id: e, prompt: e, expect: get_inventory}
    """
    project.suite(cases, filter="router.py:top")
    endpoint.script = ANSWERS
    project.record()
    figures = summary(project)
    own = figures["filter"]
    assert (counts(own["recall"]), own["filtered_out"], own["mean_offered"]) == ((1, 2), 1, 1)
    assert (counts(figures["selection"]), counts(own["model_selection"])) == ((1, 2), (1, 1))
    assert own["mean_tokens_saved"] > 0
    assert [each["tool"] for each in figures["tools"]] == ["get_order"]
    assert figures["usage"]["requests"] == len(endpoint.requests) == 1
    assert "tokens saved" in project.misroute("report").out


def test_flaky_and_looping_cases(project, endpoint):
    project.suite("""
        - {id: coin, prompt: coin, expect: get_order, samples: 2}
        - {id: again, prompt: again, steps: [{expect: get_order}, {expect: no_tool}]}
    """)
    endpoint.script = {"coin": iter([ORDER, SEARCH]), "again": ORDER}
    project.record()
    figures = summary(project)
    assert (figures["flaky"], figures["looped"]) == (["coin"], ["again"])
    out = project.misroute("report").out
    assert "coin: 1 of 2 samples passed" in out
    assert "again: 1 of 1 sample repeated a call" in out


def test_models_stand_side_by_side(project):
    project.write("reports/latest.json", report([result("a", model=m) for m in "abcde"]))
    table = project.misroute("report").out.split("\n\n")[1]
    assert [line.split()[0] for line in table.splitlines()[2:]] == [f"shop[{m}]" for m in "abcde"]
    assert " ".join(table.split()[:7]) == "model accuracy right tool cost median latency"


@pytest.mark.parametrize("kind", ["terminal", "markdown", "html"])
@pytest.mark.parametrize(
    ("results", "said"),
    [([], "holds no results"), ([result("a", "stale")], "no answer to judge in 1 of 1 case")],
)
def test_a_report_of_nothing_says_so(project, kind, results, said):
    project.write("reports/latest.json", report(results, complete=False))
    assert project.misroute("report", "--format", kind, "--output", "out/page").status == 0
    page = (project.path / "out/page").read_text("utf-8")
    assert said in page
    assert "incomplete" in page
    diff = project.misroute("diff", "reports/latest.json", "--format", kind)
    assert "Incomplete: " in diff.out
