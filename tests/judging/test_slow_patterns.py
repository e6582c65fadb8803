"""A regular expression that backtracks without end is one case's error."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.endpoint import call
from support.judged import load_trial
from support.project import tool

from misroute.core.errors import CaseError
from misroute.core.tool import Tool
from misroute.judging import texts
from misroute.judging.validation import violation

PAIRS = r"^(a|aa)+$"  # exponential
TEXT = "a" * 80 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


@pytest.fixture
def _short_limit(monkeypatch):
    monkeypatch.setattr(texts, "PATTERN_SECONDS", 0.3)


def test_a_slow_pattern_is_the_error_of_its_case_alone(project, endpoint):
    slow_call = {"tool": "note", "args": {"text": {"$regex": PAIRS}}}
    cases = {
        "reply": {"expect": "no_tool", "reply": {"$regex": PAIRS}},
        "args": {"expect": slow_call},
        "forbid": {"forbid": [slow_call]},
        "allow": {"expect": "no_tool", "allow": [slow_call]},
        "schema": {"expect": "strict_note"},
        "quick": {"expect": "no_tool", "reply": {"$regex": PAIRS}},
    }
    project.suite(
        [{"id": name, "prompt": name, **case} for name, case in cases.items()],
        catalogue=[tool("note", text="string"), tool("strict_note", text={"pattern": PAIRS})],
    )
    endpoint.script = dict.fromkeys(cases, call("note", text=TEXT))
    endpoint.script.update(reply=TEXT, schema=call("strict_note", text=TEXT), quick="aaa")
    project.record()
    assert project.outcomes() == dict.fromkeys(cases, "error") | {"quick": "pass"}
    reasons = {name: each["samples"][0].get("reason") for name, each in project.results().items()}
    assert reasons["reply"].startswith(f"the regular expression `{PAIRS}` took more than 2 seconds")
    assert reasons["schema"].startswith("the schema of strict_note can't be applied: the regular")


KEYS = {"patternProperties": {PAIRS: {}}}


@pytest.mark.usefixtures("_short_limit")
@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (KEYS, {TEXT: 1}),
        ({"additionalProperties": False, **KEYS}, {TEXT: 1}),
        ({"unevaluatedProperties": False, "$ref": "#/$defs/k", "$defs": {"k": KEYS}}, {TEXT: 1}),
        ({"unevaluatedProperties": False, "$ref": "#/allOf/0", "allOf": [KEYS]}, {TEXT: 1}),
        ({"not": {"pattern": PAIRS}}, TEXT),
        ({"propertyNames": {"pattern": PAIRS}}, {TEXT: 1}),
        ({"items": {"$schema": DRAFT_7, **KEYS}}, [{TEXT: 1}]),
        ({"$schema": DRAFT_7, "items": {"$ref": "#"}, "pattern": PAIRS}, [TEXT]),
    ],
)
def test_every_pattern_of_a_schema_has_the_limit(schema, value):
    with pytest.raises(CaseError, match=re.escape(f"`{PAIRS}` took more than")) as raised:
        violation(Tool("a", parameters=schema), value)
    assert TEXT[:20] in str(raised.value)


@pytest.mark.usefixtures("_short_limit")
def test_a_slow_pattern_names_its_tool_and_stops_no_later_search(tmp_path):
    trial = load_trial(tmp_path, "expect: a", [tool("a", x=KEYS)])
    checked = trial.setup.catalogue.by_name["a"]
    with pytest.raises(CaseError, match="the schema of a can't be applied: the regular"):
        violation(checked, {"x": {TEXT + "!": 1}})
    assert violation(checked, {"x": {"aaa": 1}}) is None


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("^a{2}b{,1}c{1,}$", "aac"),
        (r"\{a}\N{DIGIT ONE}", "{a}1"),
        ("/users/{id}", "/users/{id}"),
        ("x{d}", "y"),
        ("(?m)^b$", "a\nb\r\n"),
        ("\ud83d", "a\ud83d"),
        ("", ""),
    ],
)
def test_a_pattern_means_what_it_means_to_re(pattern, text):
    assert texts.search(pattern, text) is bool(re.search(pattern, text))


def test_each_thread_gets_its_own_answer():
    checked = Tool("a", parameters={"properties": {"x": {"pattern": "^a"}, "y": {"$ref": "gone"}}})

    def is_error(key):
        try:
            return violation(checked, {key: "a"})
        except CaseError:
            return True

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(is_error, "xy" * 100)) == [None, True] * 100
