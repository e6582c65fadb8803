import itertools
import json
import random

from support.endpoint import call
from support.project import tool

from misroute.judging.assignment import pair_in_order, pair_up

ABSENT = object()
STRING, NUMBER, ANY = {"type": "string"}, {"type": "number"}, {}
OBJECT = {"type": "object", "properties": {"zip": STRING, "n": NUMBER}}
OPTIONAL_STRING = {"anyOf": [STRING, {"type": "null"}]}

# (the argument's schema, the matcher as typed, values that match, values that don't)
ROWS = [
    (STRING, "NO", ["NO"], ["no", "False"]),
    (STRING, "00123", ["00123"], ["123", "83"]),
    (STRING, "1.10", ["1.10"], ["1.1"]),
    (STRING, "12e3", ["12e3"], ["12000.0"]),
    (STRING, "true", ["true"], ["True"]),
    (STRING, "2026-08-01", ["2026-08-01"], ["2026-8-1"]),
    (STRING, "12:30", ["12:30"], ["750"]),
    (OPTIONAL_STRING, "1.10", ["1.10"], [None, ABSENT]),
    ({"$ref": "#/$defs/code"}, "1.10", ["1.10"], ["1.1"]),
    ({"enum": ["1", "2"]}, "1", ["1"], ["2"]),
    ({"type": "array", "items": STRING}, "[1.10, 007]", [["1.10", "007"]], [["007", "1.10"]]),
    (OBJECT, "{zip: 1.10}", [{"zip": "1.10", "n": 1}], [{"n": 1}]),
    (NUMBER, "5", [5, 5.0], [5.1, ABSENT]),
    (NUMBER, "010", [10], [8]),
    (ANY, "1", [1, "1"], [True, "1.0"]),
    (ANY, "true", [True, "true"], [1, "True"]),
    (ANY, "'5'", ["5"], [5]),
    (ANY, "null", [None], [ABSENT, "null", 0]),
    (ANY, "[1, 2]", [[1, 2]], [[2, 1], [1, 2, 3], "12"]),
    (ANY, "{$one_of: [a, {$regex: ^b}]}", ["a", "bc"], ["c", ABSENT]),
    (ANY, "{$not: a}", ["b", ABSENT], ["a"]),
    (ANY, "{$text: New York}", ["new-york", " NEW YORK. ", "ＮｅｗＹｏｒｋ"], ["York", 5]),
    (ANY, "{$text: '-1.5 km'}", ["-1.5km", "−1.5 KM."], ["1.5 km", "-15 km"]),
    (ANY, "{$text: '150'}", ["150.", "(150)", "1 50"], ["1,50", "1, 50", "1，50", "15/0", "1_50"]),
    (ANY, "{$text: 2026-11-1}", ["2026–11–1", "2026 - 11 - 1"], ["2026-1-11", "2026111"]),
    (ANY, "{$text: '1/2'}", ["1 / 2"], ["1-2", "1:2", "12"]),
    (ANY, "{$text: 'May 1, 2026'}", ["may 1 2026", "May 1,2026"], ["May 12, 026"]),
    (ANY, "{$text: A-100}", ["a100", "A 100"], ["A10"]),
    (ANY, "{$text: 北京，中国}", ["北京 中国。"], ["北京"]),
    (ANY, "{$contains: ork}", ["New YORK", ["a", "ork"]], ["or", ["York"], None]),
    (ANY, "{$contains: {id: 1}}", [[{"id": 2}, {"id": 1, "x": 0}]], [[{"id": 2}], "id"]),
    (ANY, "{$regex: '\\d{3}'}", ["a123b"], ["12", 123]),
    (ANY, "{$between: [1, 2.5]}", [1, 2.5], [0.9, 3, True, "2"]),
    (
        ANY,
        "{$between: [2026-08-01, 2026-08-31]}",
        ["2026-08-01", "2026-08-31T23:59:00Z"],
        ["2026-09-01", "2026-08-1x", "20260815", 5],
    ),
    (ANY, "{$unordered: [{$regex: a}, ab]}", [["ab", "ac"]], [["ab"], ["ac", "ad"], ["ab"] * 3]),
    (ANY, "{$exact: {a: 1, b: {$optional: 2}}}", [{"a": 1}], [{"a": 1, "c": 1}, {}]),
    (ANY, "{$optional: a}", ["a", None, ABSENT], ["b"]),
    (ANY, "{$absent: true}", [None, ABSENT], ["", 0, False]),
    (ANY, "{$absent: false}", ["", 0], [None, ABSENT]),
    (ANY, "{$python: 'checks.py:is_even'}", [2], [3, ABSENT]),
    (ANY, "{$literal: {$gt: 5}}", [{"$gt": 5}], [{"$gt": 6}, {"$gt": 5, "x": 1}, 6]),
    (ANY, "{'<<': 1}", [{"<<": 1}], [{}]),
    (ANY, "{$regex: a, $not: {$regex: b}}", ["a"], ["ab", "c"]),
]


def judge(project, trials):
    """Runs (schema, matcher, value) triples as cases, and says which passed."""
    cases, script = [], {}
    for n, (schema, matcher, value) in enumerate(trials):
        definition = tool("t", x=schema)
        definition["parameters"]["$defs"] = {"code": STRING}
        cases.append(
            f"- id: c{n}\n  prompt: p{n}\n  tools: [{json.dumps(definition)}]\n"
            f"  expect:\n    tool: t\n    args:\n      x: {matcher}\n"
        )
        script[f"p{n}"] = call("t") if value is ABSENT else call("t", x=value)
    project.write("cases/checks.py", "def is_even(value):\n    return value % 2 == 0\n")
    project.suite("".join(cases))
    project.endpoint.script = script
    project.record("--misroute-gate=off")
    outcomes = project.outcomes()
    assert set(outcomes.values()) <= {"pass", "wrong_arguments"}
    return [outcomes[f"c{n}"] == "pass" for n in range(len(trials))]


def test_each_matcher_takes_and_refuses_what_it_should(project):
    expected = [
        (schema, matcher, value, holds)
        for schema, matcher, good, bad in ROWS
        for holds, values in ((True, good), (False, bad))
        for value in values
    ]
    verdicts = judge(project, [row[:3] for row in expected])
    assert [(*row[:3], holds) for row, holds in zip(expected, verdicts, strict=True)] == expected


def random_value(rng, depth=0):
    kind = rng.choice(["scalar"] * (depth + 1) + ["list", "object"])
    if kind == "scalar" or depth > 2:
        return rng.choice([None, True, False, 0, 1, -2.5, "", "1", "true", "null", "中", "a: b"])
    values = [random_value(rng, depth + 1) for _ in range(rng.randint(0, 3))]
    return values if kind == "list" else dict(zip(["a", "$not", "$x"], values, strict=False))


def test_a_literal_matches_exactly_the_values_with_the_same_json(project):
    rng = random.Random(1)
    trials, expected = [], []
    for _ in range(40):
        literal = random_value(rng)
        value = literal if rng.random() < 0.5 else random_value(rng)
        matcher = json.dumps({"$literal": literal})
        trials += [(ANY, matcher, value), (ANY, f"{{$not: {matcher}}}", value)]
        same = json.dumps(literal) == json.dumps(value)
        expected += [same, not same]
    assert judge(project, trials) == expected


def random_fits(rng):
    lefts, rights = rng.randint(0, 5), rng.randint(0, 5)
    return [[j for j in range(rights) if rng.random() < 0.45] for _ in range(lefts)], rights


def test_pairing_is_as_large_as_brute_force_finds():
    rng = random.Random(2)
    for _ in range(300):
        fits, _ = random_fits(rng)
        choices = itertools.product(*[[*options, None] for options in fits])
        best = max(len(set(choice) - {None}) for choice in choices)
        pairs = pair_up(fits)
        assert len(pairs) == len(set(pairs.values())) == best
        assert all(right in fits[left] for left, right in pairs.items())


def test_ordered_pairing_agrees_with_brute_force():
    rng = random.Random(3)
    for _ in range(500):
        fits, rights = random_fits(rng)
        skippable = {i for i in range(len(fits)) if rng.random() < 0.5}
        possible = any(
            set(range(len(fits))) - set(lefts) <= skippable
            and all(right in fits[left] for right, left in enumerate(lefts))
            for lefts in itertools.combinations(range(len(fits)), rights)
        )
        assert (pair_in_order(fits, rights, skippable) is not None) == possible
