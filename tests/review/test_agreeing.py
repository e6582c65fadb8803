"""An answer that is called right passes, and its case changes no further than that takes."""

import json
import random

import yaml
from support.endpoint import call
from support.tabs import Tab

from misroute.review.expecting import mended
from misroute.suites.matchers import literal, read_stored_matcher

ORDER, CANCEL = call("get_order", order_id="8"), call("cancel_order", order_id="8")
SEARCH = call("search_orders")
SEVEN = {"tool": "get_order", "args": {"order_id": "7"}}
EIGHT = {"tool": "get_order", "args": {"order_id": "8"}}
CANCELS = {"tool": "cancel_order", "args": {"order_id": "8"}}
MAYBE = {"tool": "search_orders", "optional": True}
REGEX = {"$regex": "^2026"}

# By id: what the case has, what the model answers, and what changes in the case.
AGREED = {
    "any-of": (
        {"expect": {"any_of": ["no_tool", "search_orders"]}, "forbid": "cancel_order"},
        ORDER,
        {"expect": {"any_of": ["no_tool", "search_orders", EIGHT]}},
    ),
    "in-order": (
        {"expect": {"in_order": [SEVEN, "cancel_order"]}},
        [ORDER, CANCEL],
        {"expect": {"in_order": [EIGHT, "cancel_order"]}},
    ),
    "optional": ({"expect": [SEVEN, MAYBE]}, ORDER, {"expect": [EIGHT, MAYBE]}),
    "optional-made": ({"expect": [SEVEN, MAYBE]}, [SEARCH, ORDER], {"expect": [EIGHT, MAYBE]}),
    "only-optional-made": ({"expect": [SEVEN, MAYBE]}, SEARCH, {"expect": "search_orders"}),
    "allowed": (
        {"expect": "get_order", "allow": "search_orders"},
        [SEARCH, CANCEL],
        {"expect": CANCELS},
    ),
    "left-out": (
        {"expect": {"tool": "search_orders", "args": {"start": "today"}}},
        SEARCH,
        {"expect": {"tool": "search_orders", "args": {"start": {"$absent": True}}}},
    ),
    "exact": (
        {"expect": {"tool": "search_orders", "args": {"$exact": {"start": REGEX}}}},
        call("search_orders", start="2026-01", end="x"),
        {"expect": {"tool": "search_orders", "args": {"$exact": {"start": REGEX, "end": "x"}}}},
    ),
    "pairs": (
        {"expect": [{"tool": "get_order", "args": {"order_id": REGEX}}, SEVEN]},
        [ORDER, call("get_order", order_id="2026")],
        {"expect": [{"tool": "get_order", "args": {"order_id": REGEX}}, EIGHT]},
    ),
    "eventually": (
        {"expect": {"eventually": ["search_orders", SEVEN]}},
        [SEARCH, ORDER],
        {"expect": {"eventually": ["search_orders", EIGHT]}},
    ),
    "output": (
        {"output": {"queue": "support", "day": REGEX}},
        json.dumps({"queue": "sales", "day": "2026-01", "why": "any"}),
        {"output": {"queue": "sales", "day": REGEX}},
    ),
}
# By id: what the case has, what the model answers, and why no expectation would pass that.
HINDERED = {
    "invalid": ({"expect": "no_tool"}, call("get_order"), "order_id"),
    "reply": ({"expect": "get_order", "reply": "Done"}, "Hello", "the reply does not match"),
    "no-json": ({"output": {"queue": "support"}}, "Hello", "no answer is a JSON object"),
    "steps": ({"steps": [{"expect": "get_order"}, {"expect": "no_tool"}]}, "Hi", "follows a reply"),
}


def recorded(project, table):
    cases = [{"id": name, "prompt": name, **row[0]} for name, row in table.items()]
    project.suite(json.loads(json.dumps(cases)))  # which has no aliases
    project.endpoint.script = {name: row[1] for name, row in table.items()}
    project.record().assert_outcomes(failed=len(cases))
    return cases


def test_the_case_passes_and_keeps_all_else(project, serve):
    cases = recorded(project, AGREED)
    tab = Tab(serve().address)
    for _ in cases:
        tab = tab.decide("answer-1")
        assert tab.status == 200, tab.text
    saved = yaml.safe_load((project.path / "cases/shop.yaml").read_text())
    assert saved == [case | AGREED[case["id"]][2] for case in cases]
    project.run().assert_outcomes(passed=len(cases))


def test_an_answer_that_would_still_fail_is_not_offered(project, serve):
    recorded(project, HINDERED)
    before, address = project.files("cases"), serve().address
    for name, (_, _, reason) in HINDERED.items():
        tab = Tab(f"{address}case?id={name}")
        assert reason in tab.text.partition("even if it were expected")[2].partition("</p>")[0]
        assert tab.decide("answer-1").status == 422
    assert project.files("cases") == before


def random_value(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(["a", "b", "c"])
    if rng.random() < 0.4:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    return {key: random_value(rng, depth - 1) for key in rng.sample("xyz", rng.randrange(1, 4))}


def test_a_mended_matcher_takes_the_answer_and_no_longer_what_it_was_made_of():
    rng = random.Random(0)
    for _ in range(500):
        old, new = random_value(rng, 3), random_value(rng, 3)
        matcher = read_stored_matcher(literal(old))
        after = read_stored_matcher(mended(matcher, literal(old), new))
        assert after.matches(new)
        assert matcher.matches(new) or not after.matches(old)
