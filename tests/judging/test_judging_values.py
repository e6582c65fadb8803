"""One value against a matcher, and arguments against a schema."""

import pytest
from support.endpoint import call
from support.judged import a, answer, load_trial
from support.project import tool
from test_matchers import ABSENT, ANY, OBJECT, ROWS, STRING

from misroute.core.errors import CaseError
from misroute.core.tool import Tool
from misroute.judging.steps import judge
from misroute.judging.texts import loose_text
from misroute.judging.validation import schema_problem, violation


def judged(folder, schema, matcher, values):
    definition = tool("a", x=schema)
    definition["parameters"]["$defs"] = {"code": STRING}
    trial = load_trial(folder, f"expect: {{tool: a, args: {{x: {matcher}}}}}", [definition])
    calls = [a() if value is ABSENT else a(x=value) for value in values]
    return [judge(trial.steps[0], answer(c), trial.setup, trial.setup.catalogue) for c in calls]


MORE_ROWS = [
    (STRING, "{$one_of: [1.10, a]}", ["1.10"], ["1.1"]),
    (STRING, "{$not: 1.10}", ["1.1"], ["1.10"]),
    (STRING, "{$optional: 1.10, $not: 1.20}", ["1.10"], ["1.20"]),
    ({"type": "array", "items": STRING}, "{$unordered: [1.10, a]}", [["a", "1.10"]], [["a", "1"]]),
    (ANY, "{$contains: {$one_of: [ork, ton]}}", ["New York", "Boston"], ["Paris"]),
    (ANY, "{$contains: null}", [[None]], ["null"]),
    (
        ANY,
        "{$between: ['2026-08-01T10:00:00Z', '2026-08-01T11:00:00Z']}",
        ["2026-08-01T10:00:00Z", "2026-08-01T13:00:00+02:00"],
        ["2026-08-01T09:59:59Z", "2026-08-01T11:00:01Z"],
    ),
]


@pytest.mark.parametrize(("schema", "matcher", "good", "bad"), ROWS + MORE_ROWS)
def test_a_matcher_takes_and_refuses_what_it_should(tmp_path, schema, matcher, good, bad):
    (tmp_path / "checks.py").write_text("def is_even(value):\n    return value % 2 == 0\n")
    outcomes = [each.outcome for each in judged(tmp_path, schema, matcher, good + bad)]
    assert outcomes == ["pass"] * len(good) + ["wrong_arguments"] * len(bad)


@pytest.mark.parametrize("matcher", ["{zip: 1.10, n: 1}", "{$exact: {zip: 1.10, n: 1}}"])
def test_a_mismatch_names_the_innermost_wrong_value(tmp_path, matcher):
    [judgement] = judged(tmp_path, OBJECT, matcher, [{"zip": "1.10", "n": 2}])
    assert judgement.reason == "a: x.n is 2, expected 1"


def test_a_python_matcher_cannot_alter_the_answer(tmp_path):
    value = [[1, 2]]
    [judgement] = judged(tmp_path, ANY, "{$python: 'policy.py:pops'}", [value])
    assert (judgement.outcome, value) == ("pass", [[1, 2]])


def test_loose_text_keeps_letters_and_numbers():
    assert loose_text("It's -1.5 °C.") == "its-1.5°c"


def tool_with(folder, schema):
    trial = load_trial(folder, "expect: a", [tool("a", x=schema)])
    return trial.setup.catalogue.by_name["a"]


DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"
VIOLATIONS = [
    ({"multipleOf": 0.01}, 19.99, None),
    ({"multipleOf": 0.01}, 19.995, "x: 19.995 is not a multiple of 0.01"),
    ({"multipleOf": 2}, "text", None),
    ({"pattern": r"^\p{L}+$"}, "é", None),
    ({"pattern": "^a"}, "b", "x: 'b' does not match '^a'"),
    ({"pattern": "^a"}, 5, None),
    ({"properties": {"k": {}}, "additionalProperties": False}, {"k": 1}, None),
    ({"unevaluatedProperties": False, "patternProperties": {"^a": {}}}, {"ab": 1}, None),
    ({"not": STRING}, 1, None),
    ({"not": STRING}, "a", "x: 'a' is ruled out by the schema's `not`"),
    ({"$schema": DRAFT_2019, "unevaluatedProperties": STRING}, {"k": "text"}, None),
    ({"items": STRING}, ["a", 1], "x.1: 1 is not of type 'string'"),
    ({"patternProperties": {"^a": STRING}}, {"ab": 1}, "x.ab: 1 is not of type 'string'"),
]


@pytest.mark.parametrize(("schema", "value", "problem"), VIOLATIONS)
def test_a_violation_names_its_place(tmp_path, schema, value, problem):
    checked = tool_with(tmp_path, schema)
    assert violation(checked, {"x": value}) == problem
    assert schema_problem(checked) is None


@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        ({"$ref": "other.json"}, "the schema of a refers to other.json, which is not in it"),
        ({"type": "text"}, "the schema of a is not valid: properties.x.type: 'text'"),
        ({"pattern": "("}, "the schema of a can't be applied: "),
    ],
)
def test_a_schema_that_cannot_be_applied_is_an_error(tmp_path, schema, problem):
    with pytest.raises(CaseError, match=problem):
        violation(tool_with(tmp_path, schema), {"x": "a"})


def test_a_reference_is_never_fetched(tmp_path):
    other = tmp_path / "other.json"
    other.write_text("{}")
    with pytest.raises(CaseError, match="never fetched"):
        violation(tool_with(tmp_path, {"$ref": other.as_uri()}), {"x": 1})


@pytest.mark.parametrize(
    ("draft", "keywords"),
    [
        ("http://json-schema.org/draft-04/schema#", {"minimum": 1, "exclusiveMinimum": True}),
        ("urn:unknown-draft", {"exclusiveMinimum": 1}),
        (4, {"exclusiveMinimum": 1}),
    ],
)
def test_a_schema_is_read_as_the_draft_that_it_names_or_the_latest(draft, keywords):
    checked = Tool("a", parameters={"$schema": draft, "properties": {"x": keywords}})
    assert violation(checked, {"x": 1.5}) is None
    assert violation(checked, {"x": 1}) == "x: 1 is less than or equal to the minimum of 1"


LETTERS = r"^\p{L}+$"


@pytest.mark.parametrize("draft", [{}, {"$schema": DRAFT_2019}])
@pytest.mark.parametrize(
    "schema",
    [
        {"patternProperties": {LETTERS: STRING}, "additionalProperties": False},
        {"allOf": [{"patternProperties": {LETTERS: STRING}}], "unevaluatedProperties": False},
        {"propertyNames": {"pattern": LETTERS}, "additionalProperties": STRING},
        {"patternProperties": {LETTERS: {}, r"^[\p{L}-.]+$": STRING, r"\d": False}},
    ],
)
def test_a_key_pattern_is_read_as_any_other(draft, schema):
    checked = Tool("a", parameters=draft | schema)
    assert schema_problem(checked) is None
    assert violation(checked, {"Zu\u0308rich": "a", "北京": "b"}) is None
    assert violation(checked, {"北京": 1}) == "北京: 1 is not of type 'string'"
    assert violation(checked, {"a1": "a"})


def test_a_key_pattern_with_classes_of_letters_is_linted_recorded_and_judged(project, endpoint):
    names = {
        "type": "object",
        "patternProperties": {LETTERS: STRING},
        "additionalProperties": False,
    }
    project.suite(
        "[{prompt: a, expect: t}, {prompt: b, expect: t}]", catalogue=[tool("t", x=names)]
    )
    endpoint.script = {"a": call("t", x={"é": "v"}), "b": call("t", x={"1": "v"})}
    assert project.misroute("lint").status == 0
    project.record()
    assert project.outcomes() == {"a": "pass", "b": "invalid_arguments"}


@pytest.mark.parametrize(
    "parameters",
    [
        {"properties": {"x": {"$ref": "#/$defs/Page[订单]"}}, "$defs": {"Page[订单]": STRING}},
        {"properties": {"x": STRING, "unused": {"$ref": "#/$defs/gone"}, "y": {"pattern": "("}}},
        {"properties": {"x": {"$ref": "#/y/items"}}, "y": {"items": STRING, "nullable": True}},
        {"properties": {"x": {"$ref": "Word"}, "y": {"$id": "Word", **STRING}}},
        {"properties": {"x": {"$ref": "#word"}}, "$defs": {"y": {"$anchor": "word", **STRING}}},
        {"$id": "my tool", "properties": {"x": {"$ref": "#/$defs/y"}}, "$defs": {"y": STRING}},
        {"properties": {"x": {"type": "string", "pattern": r"^[\w-.]+\Z|\ufffd"}}},
        {
            "$schema": "https://json-schema.org/draft-07/schema",
            "properties": {"x": {"format": "uri", "contentEncoding": "base64", **STRING}},
        },
    ],
)
def test_schemas_as_libraries_write_them_are_applied(parameters):
    checked = Tool("a", parameters=parameters)
    assert schema_problem(checked) is None
    assert violation(checked, {"x": "half a pair \ud83d"}) is None
    assert violation(checked, {"x": 1}) == "x: 1 is not of type 'string'"
