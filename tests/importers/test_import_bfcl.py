"""The questions here are in the leaderboard's format, and none is the leaderboard's own."""

import json

import pytest
from support.endpoint import call


def function(name, required=(), **properties):
    schemas = {k: {"type": v} if isinstance(v, str) else v for k, v in properties.items()}
    parameters = {"type": "dict", "properties": schemas, "required": list(required)}
    return {"name": name, "description": f"Does {name}.", "parameters": parameters}


def question(case_id, *functions):
    turn = [{"role": "user", "content": case_id}]
    return {"id": case_id, "question": [turn], "function": list(functions)}


def answer(case_id, *calls):
    return {"id": case_id, "ground_truth": list(calls)}


BOOK = function(
    "trip.book",
    ["city"],
    city="string",
    type="string",
    spot={"type": "tuple", "items": {"type": "float"}},
    budget={"type": "dict", "properties": {"low": {"type": "float"}, "high": {"type": "float"}}},
    extra="any",
    seats="integer",
)
BOOKED = {
    "city": ["New York, NY", "NYC"],
    "type": ["", "x**2"],
    "spot": [[1.0, 2.5], ""],
    "budget": ["", {"low": [10, 20], "high": ["", 90]}],
    "extra": ["", {"$regex": ["."]}],
}


@pytest.fixture
def run_import(project, endpoint):
    def run(questions, answers=None):
        options = ["--out=evals", "--base-url", endpoint.url]
        project.write("q.json", "\n".join(map(json.dumps, questions)))
        if answers is not None:
            project.write("a.json", "\n".join(map(json.dumps, answers)))
            options.append("--answers=a.json")
        return project.misroute("import", "bfcl", "q.json", *options)

    return run


def test_possible_answers_pass_and_others_fail(project, endpoint, run_import):
    tried = [
        ({"city": "new york ny"}, "pass"),
        ({"city": "N.Y.C.", "type": "x^2", "spot": [1, 2.5], "budget": {"low": 20}}, "pass"),
        ({"city": "NYC", "type": "", "extra": {"$regex": "."}}, "pass"),
        ({"city": "Newark"}, "wrong_arguments"),
        ({"city": "NYC", "spot": [2.5, 1]}, "wrong_arguments"),
        ({"city": "NYC", "budget": {"low": 10, "high": 91}}, "wrong_arguments"),
        ({"city": "NYC", "extra": "text"}, "wrong_arguments"),
        ({"city": "NYC", "seats": 2}, "wrong_arguments"),
        ({"city": "NYC", "spot": "1, 2.5"}, "invalid_arguments"),
    ]
    ids = [f"simple_{n}" for n in range(len(tried))]
    run_import([question(i, BOOK) for i in ids], [answer(i, {"trip.book": BOOKED}) for i in ids])
    endpoint.script = {i: call("trip_book", **t[0]) for i, t in zip(ids, tried, strict=True)}
    project.record()
    assert project.outcomes() == {i: t[1] for i, t in zip(ids, tried, strict=True)}
    properties = endpoint.requests[0].tools["trip_book"]["parameters"]["properties"]
    assert properties["spot"] == {"type": "array", "items": {"type": "number"}}
    assert (properties["type"], properties["extra"]) == ({"type": "string"}, {})


def test_names_that_collide_stay_apart(project, endpoint, run_import):
    names = ["a.b", "a_b", "a_b_2", "x" * 70, "x" * 71]
    calls = [{"a.b": {"n": [1]}}, {"a_b": {"n": [2]}}]
    functions = [function(name, n="integer") for name in names]
    run_import([question("parallel_0", *functions)], [answer("parallel_0", *calls)])
    endpoint.script = [call("a_b", n=2), call("a_b_3", n=1)]
    project.record().assert_outcomes(passed=1)
    assert list(endpoint.requests[0].tools) == ["a_b_3", "a_b", "a_b_2", "x" * 64, "x" * 62 + "_2"]


def test_questions_without_an_answer_expect_no_tool(project, endpoint, run_import):
    bare = question("live_irrelevance_2-0-1")
    bare["question"][0].insert(0, {"role": "system", "content": "Be brief."})
    run_import([question("irrelevance_0", BOOK), question("irrelevance_1", BOOK), bare])
    endpoint.script = {"irrelevance_1": call("trip_book", city="NYC")}
    project.record().assert_outcomes(passed=2, failed=1)
    [seen] = [each for each in endpoint.requests if each.prompt == bare["id"]]
    assert "tools" not in seen.body
    assert seen.messages == bare["question"][0]


def test_answers_that_break_their_own_schema_are_left_out(project, endpoint, run_import):
    given = [{"city": [7]}, {"city": [7, "Rome"]}, {"city": ["Rome"], "undeclared": [1]}]
    ids = ["simple_0", "simple_1", "simple_2"]
    answers = [answer(i, {"trip.book": each}) for i, each in zip(ids, given, strict=True)]
    output = run_import([question(i, BOOK) for i in ids], answers)
    assert "refuses the answer: simple_0 (line 1)." in output.out
    endpoint.script = {
        "simple_1": call("trip_book", city="Rome"),
        "simple_2": call("trip_book", city="Rome", undeclared=1),
    }
    project.record().assert_outcomes(passed=2)


@pytest.mark.parametrize("impossible", [{"city": [["Rome"]]}, {"city": [None]}, {}])
def test_a_file_with_no_question_that_could_pass_says_why(run_import, impossible):
    output = run_import(
        [question("simple_0", BOOK)], [answer("simple_0", {"trip.book": impossible})]
    )
    assert output.status == 2
    assert "refuses the answer: simple_0 (line 1)." in output.err


ONE = question("simple_0", BOOK)
RIGHT = answer("simple_0", {"trip.book": BOOKED})


@pytest.mark.parametrize(
    ("questions", "answers", "said"),
    [
        ([ONE], None, "q.json:1: `simple_0` is of a category that expects calls"),
        ([ONE], [answer("simple_1")], "q.json:1: a.json has no answer for `simple_0`"),
        ([ONE], [answer("simple_0", {"trip.bok": {}})], "a.json:1: the answer calls `trip.bok`"),
        ([ONE], [RIGHT, RIGHT], "a.json:2: `simple_0` is answered twice"),
        ([ONE, ONE], [RIGHT], "q.json:2: the id `simple_0` is used twice"),
        ([ONE], [ONE], "a.json:1: the line has no `ground_truth`"),
        ([ONE], [answer("simple_0", ["book()"])], "single-turn"),
        ([RIGHT], None, "q.json:1: the line has no `question`"),
        ([ONE | {"question": ONE["question"] * 2}], None, "several turns"),
        ([question("q", function("f", a="flaot"))], None, "Did you mean `float`?"),
        ([question("q", "trap.py:TOOLS")], None, "not a list of named functions"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_written(project, run_import, questions, answers, said):
    output = run_import(questions, answers)
    assert output.status == 2
    assert said in output.err
    assert not (project.path / "evals").exists()
