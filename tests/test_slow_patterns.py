"""A regular expression that backtracks without end is one case's error."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.endpoint import call
from support.project import tool

from misroute.core.errors import CaseError
from misroute.judging import dialects, patterns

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
        ({"unevaluatedProperties": False, "allOf": [KEYS]}, {TEXT: 1}),
        ({"propertyNames": {"pattern": PAIRS}}, {TEXT: 1}),
        ({"items": {"$schema": DRAFT_7, **KEYS}}, [{TEXT: 1}]),
        ({"$schema": DRAFT_7, "items": {"$ref": "#"}, "pattern": PAIRS}, [TEXT]),
    ],
)
def test_every_pattern_of_a_schema_has_the_limit(schema, value):
    with pytest.raises(CaseError, match=re.escape(f"`{PAIRS}` took more than")):
        dialects.validator_of(schema).is_valid(value)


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
