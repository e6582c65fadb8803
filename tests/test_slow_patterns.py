"""A regular expression that backtracks without end is one case's error."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.endpoint import call
from support.judged import load_trial
from support.project import tool

from misroute.core.errors import CaseError
from misroute.judging import dialects, patterns
from misroute.judging.validation import violation

WORDS = r"^(\w+\s?)+$"  # exponential for `re`
PAIRS = r"^(a|aa)+$"  # and for `regex` too
TEXT = "a" * 80 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


@pytest.fixture
def _short_limit(monkeypatch):
    monkeypatch.setattr(patterns, "PATTERN_SECONDS", 0.3)
    monkeypatch.setattr(dialects, "PATTERN_SECONDS", 0.3)


def test_a_slow_pattern_is_the_error_of_its_case_alone(project, endpoint):
    slow_call = {"tool": "note", "args": {"text": {"$regex": WORDS}}}
    cases = {
        "reply": {"expect": "no_tool", "reply": {"$regex": WORDS}},
        "args": {"expect": slow_call},
        "forbid": {"forbid": [slow_call]},
        "allow": {"expect": "no_tool", "allow": [slow_call]},
        "schema": {"expect": "strict_note"},
        "quick": {"expect": "no_tool", "reply": {"$regex": WORDS}},
    }
    project.suite(
        [{"id": name, "prompt": name, **case} for name, case in cases.items()],
        catalogue=[tool("note", text="string"), tool("strict_note", text={"pattern": PAIRS})],
    )
    endpoint.script = dict.fromkeys(cases, call("note", text=TEXT))
    endpoint.script.update(reply=TEXT, schema=call("strict_note", text=TEXT), quick="two words")
    project.record()
    assert project.outcomes() == dict.fromkeys(cases, "error") | {"quick": "pass"}
    reasons = {name: each["samples"][0].get("reason") for name, each in project.results().items()}
    assert reasons["reply"].startswith(f"the regular expression `{WORDS}` took more than 2 seconds")
    assert reasons["schema"].startswith("in the schema of strict_note, the regular expression")


KEYS = {"patternProperties": {PAIRS: {}}}


@pytest.mark.usefixtures("_short_limit")
@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (KEYS, {TEXT: 1}),
        ({"additionalProperties": False, **KEYS}, {TEXT: 1}),
        ({"unevaluatedProperties": False, "$ref": "#/$defs/k", "$defs": {"k": KEYS}}, {TEXT: 1}),
        ({"unevaluatedProperties": False, "$ref": "#/allOf/0", "allOf": [KEYS]}, {TEXT: 1}),
        ({"propertyNames": {"pattern": PAIRS}}, {TEXT: 1}),
        ({"items": {"$schema": DRAFT_7, **KEYS}}, [{TEXT: 1}]),
        ({"$schema": DRAFT_7, "items": {"$ref": "#"}, "pattern": PAIRS}, [TEXT]),
    ],
)
def test_every_pattern_of_a_schema_has_the_limit(schema, value):
    with pytest.raises(CaseError, match=re.escape(f"`{PAIRS}` took more than")) as raised:
        dialects.validator_of(schema).is_valid(value)
    assert TEXT[:20] in str(raised.value)


@pytest.mark.usefixtures("_short_limit")
def test_a_slow_pattern_names_its_tool_and_stops_no_later_search(tmp_path):
    trial = load_trial(tmp_path, "expect: a", [tool("a", x=KEYS)])
    checked = trial.setup.catalogue.by_name["a"]
    with pytest.raises(CaseError, match="in the schema of a, the regular expression"):
        violation(checked, {"x": {TEXT + "!": 1}})
    assert violation(checked, {"x": {"aaa": 1}}) is None


def test_an_interrupted_search_leaves_no_answer_for_the_next(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    searcher = patterns._Searcher()
    assert searcher.search("a", "a") is True
    child = searcher._child
    monkeypatch.setattr(child.stdout, "readline", interrupt)
    with pytest.raises(KeyboardInterrupt):
        searcher.search("a", "a")
    assert child.poll() is not None
    assert searcher.search("a", "b") is False
    searcher.stop()


def test_a_child_that_was_killed_is_an_error_and_is_replaced():
    searcher = patterns._Searcher()
    assert searcher.search("a", "a") is True
    searcher._child.kill()
    searcher._child.wait()
    with pytest.raises(CaseError, match="the process that applies regular expressions failed"):
        searcher.search("a", "a")
    assert searcher.search("a", "a") is True
    searcher.stop()


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        (r"^\w+$", "हिन्दी"),
        (r"^\w+$", "m²"),
        (r"\bok\b", "ok\ufe0f"),
        ("/users/{id}", "/users/{id}"),
        ("x{d}", "y"),
        ("(?i)i", "ı"),
        ("(?m)^b$", "a\nb\r\n"),
        ("\ud83d", "a\ud83d"),
        ("", ""),
    ],
)
def test_a_pattern_means_what_it_means_to_re(pattern, text):
    assert patterns.search(re.compile(pattern), text) is bool(re.search(pattern, text))


def test_each_thread_gets_its_own_answer():
    even = re.compile("[02468]$")
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda number: patterns.search(even, str(number)), range(200)))
    assert found == [True, False] * 100


def test_a_forked_process_gets_a_child_of_its_own(monkeypatch):
    assert patterns.search(re.compile("fork"), "before a fork")
    parents = patterns._searcher(os.getpid())._child
    monkeypatch.setattr(os, "getpid", lambda: -1)
    assert patterns.search(re.compile("fork"), "after a fork")
    assert patterns._searcher(-1)._child not in (None, parents)
