"""One value against a matcher, and arguments against a schema."""

import pytest
from support.judged import a, answer, load_trial
from support.project import tool
from test_matchers import ABSENT, ROWS, STRING

from misroute.core.errors import CaseError
from misroute.judging.steps import judge
from misroute.judging.validation import schema_problem, violation


def judged(folder, schema, matcher, values):
    definition = tool("a", x=schema)
    definition["parameters"]["$defs"] = {"code": STRING}
    trial = load_trial(folder, f"expect: {{tool: a, args: {{x: {matcher}}}}}", [definition])
    calls = [a() if value is ABSENT else a(x=value) for value in values]
    return [judge(trial.steps[0], answer(c), trial.setup, trial.setup.catalogue) for c in calls]


@pytest.mark.parametrize(("schema", "matcher", "good", "bad"), ROWS)
def test_a_matcher_takes_and_refuses_what_it_should(tmp_path, schema, matcher, good, bad):
    (tmp_path / "checks.py").write_text("def is_even(value):\n    return value % 2 == 0\n")
    outcomes = [each.outcome for each in judged(tmp_path, schema, matcher, good + bad)]
    assert outcomes == ["pass"] * len(good) + ["wrong_arguments"] * len(bad)


def tool_with(folder, schema):
    trial = load_trial(folder, "expect: a", [tool("a", x=schema)])
    return trial.setup.catalogue.by_name["a"]


VIOLATIONS = [
    ({"multipleOf": 0.01}, 19.99, None),
    ({"multipleOf": 0.01}, 19.995, "x: 19.995 is not a multiple of 0.01"),
    ({"multipleOf": 2}, "text", None),
    ({"pattern": r"^\p{L}+$"}, "é", None),
    ({"pattern": "^a"}, "b", "x: 'b' does not match '^a'"),
    ({"pattern": "^a"}, 5, None),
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
