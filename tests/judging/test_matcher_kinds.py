"""Texts, dates and values that a matcher must tell apart, or must take for the same."""

import json
import random
import unicodedata
from datetime import UTC, date, datetime, time, timedelta

import pytest
from support.endpoint import call
from support.judged import a, answer, load_trial
from support.project import tool

from misroute.judging.steps import judge
from misroute.judging.texts import is_same_text

NUMBER, INTEGER, STRING = {"type": "number"}, {"type": "integer"}, {"type": "string"}
NULL = {"type": "null"}
COMPOSED, DECOMPOSED = "Z\u00fcrich", "Zu\u0308rich"


def outcome(trial, *calls, **fields):
    assert trial.problem is None
    said = answer(*calls, **fields)
    return judge(trial.steps[0], said, trial.setup, trial.setup.catalogue).outcome


def trial_of(folder, schema, matcher, key="expect"):
    definition = tool("a", x=schema)
    definition["parameters"]["$defs"] = {"n": NUMBER, "loop": {"$ref": "#/$defs/loop"}}
    case = f"{key}: [{{tool: a, args: {{x: {matcher}}}}}]"
    if key == "allow":
        case += ", expect: no_tool"
    return load_trial(folder, case, [definition])


def holds(folder, matcher, value):
    """Says whether the value matches, on which `expect`, `forbid` and `$not` must agree."""
    expected = outcome(trial_of(folder, {}, matcher), a(x=value)) == "pass"
    forbidden = outcome(trial_of(folder, {}, matcher, "forbid"), a(x=value)) == "forbidden_tool"
    negated = outcome(trial_of(folder, {}, f"{{$not: {matcher}}}"), a(x=value)) == "pass"
    assert expected == forbidden != negated
    return expected


def test_text_for_a_number_is_an_error_and_sends_nothing(project, endpoint):
    cases = """[{id: slip, prompt: a, expect: {tool: pay, args: {amount: "12,5"}}},
                {id: right, prompt: b, expect: {tool: pay, args: {amount: 12.5}}}]"""
    project.suite(cases, catalogue=[tool("pay", amount="number")])
    endpoint.script = call("pay", amount=12.5)
    assert '`amount` of pay is never the text "12,5" (line 1)' in project.record().stdout.str()
    assert project.outcomes() == {"slip": "error", "right": "pass"}
    assert endpoint.prompts == ["b"]


@pytest.mark.parametrize("key", ["expect", "forbid", "allow"])
@pytest.mark.parametrize(
    ("schema", "matcher", "allowed"),
    [
        (NUMBER, "'12'", "a number"),
        (NUMBER, "true", "a number"),
        (NUMBER, "{$text: '12'}", "a number"),
        (NUMBER, "{$regex: '^1', $not: 5}", "a number"),
        (NUMBER, "{$contains: 1}", "a number"),
        (NUMBER, "{$one_of: [a, b]}", "a number"),
        (NUMBER, "{$between: [2026-08-01, 2026-08-02]}", "a number"),
        (INTEGER, "12.5", "a whole number"),
        ({"type": "boolean"}, "yes", "true or false"),
        (STRING, "{$between: [1, 2]}", "text"),
        (STRING, "[a]", "text"),
        (STRING, "null", "text"),
        ({"type": "array"}, "a", "a list"),
        ({"type": "array", "items": NUMBER}, "[1, a]", "a number"),
        ({"type": "array", "items": NUMBER}, "{$contains: a}", "a number"),
        ({"properties": {"k": {"$ref": "#/$defs/n"}}}, "{$exact: {k: a}}", "a number"),
        ({"anyOf": [NUMBER, NULL]}, "a", "a number or null"),
        ({"anyOf": [{"type": "array", "items": NUMBER}, NULL]}, "[a]", "a number"),
        ({"enum": ["open", "closed"]}, "Open", '"open" or "closed"'),
        ({"enum": ["open", 1]}, "{$text: shut}", '"open" or 1'),
        ({"allOf": [{"const": 1}]}, "true", "1"),
    ],
)
def test_what_no_valid_call_can_match_is_an_error(tmp_path, key, schema, matcher, allowed):
    assert trial_of(tmp_path, schema, matcher, key).problem.endswith(f"allows: {allowed}.")


def test_a_reply_that_is_no_text_is_an_error(tmp_path):
    trial = load_trial(tmp_path, "expect: no_tool, reply: {$between: [1, 2]}")
    assert trial.problem.startswith("a reply is text")


@pytest.mark.parametrize(
    ("schema", "matcher", "value"),
    [
        (NUMBER, "{$one_of: [a, 1]}", 1),
        (NUMBER, "{$not: a}", 1),
        (INTEGER, "12.0", 12),
        (STRING, "12.50", "12.50"),
        (NUMBER | {"nullable": True}, "null", None),
        ({"anyOf": [NUMBER, {}]}, "a", "a"),
        ({"anyOf": [NUMBER, {"$ref": "#/$defs/loop"}]}, "1", 1),
        ({"if": NUMBER, "then": INTEGER}, "a", "a"),
        ({"prefixItems": [STRING], "items": NUMBER}, "[a, 1]", ["a", 1]),
        (
            {"patternProperties": {"^k": STRING}, "additionalProperties": NUMBER},
            "{k: a}",
            {"k": "a"},
        ),
        ({"enum": ["open"]}, "{$text: Open}", "open"),
    ],
)
def test_what_a_valid_call_can_match_is_no_error(tmp_path, schema, matcher, value):
    assert outcome(trial_of(tmp_path, schema, matcher), a(x=value)) == "pass"


SCALARS = [None, True, 0, 1, 2.5, "1", "a", "true"]


def random_schema(rng, depth=0):
    types = ["string", "number", "integer", "boolean", "null", "array", "object"]
    choices = [{}, {"type": rng.choice(types)}, {"type": rng.sample(types, 2)}]
    choices += [{"enum": rng.sample(SCALARS, 3)}, {"const": rng.choice(SCALARS)}]
    if depth < 2:
        one, other = random_schema(rng, depth + 1), random_schema(rng, depth + 1)
        choices += [{keyword: [one, other]} for keyword in ("anyOf", "oneOf", "allOf")]
        choices += [{"items": one}, {"properties": {"k": one}}, one | other, {"not": one}]
        choices.append(one | {"nullable": True})
    return rng.choice(choices)


def test_a_literal_is_an_error_only_if_no_valid_value_matches_it(tmp_path):
    rng = random.Random(19)
    values = [*SCALARS, *([each] for each in SCALARS), *({"k": each} for each in SCALARS)]
    errors = 0
    for _ in range(150):
        matcher = json.dumps(rng.choice(values))
        trial = trial_of(tmp_path, random_schema(rng), matcher)
        if trial.problem:
            errors += 1
            for value in values:
                said = answer(a(x=value))
                judgement = judge(trial.steps[0], said, trial.setup, trial.setup.catalogue)
                assert judgement.outcome != "pass", (trial.problem, value)
    assert errors > 30


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("C#", "C"),
        ("C# developer", "C developer"),
        ("C++", "C"),
        ("50%", "50"),
        ("50％", "50"),
        ("$5", "5"),
        ("-5", "5"),
        ("#1001", "1001"),
        ("@john", "john"),
        ("R&D", "RD"),
        (".NET", "NET"),
        ("--force", "force"),
        ("A-", "A"),
        ("*.py", ".py"),
        ("a != b", "a = b"),
        ("jo.hn@example.com", "john@example.com"),
        ("jo-hn@example.com", "jo_hn@example.com"),
        ("my-file.txt", "myfile.txt"),
        ("report.pdf", "reportpdf"),
        ("../src", "./src"),
        ("/etc", "etc"),
        ("https://a.example/b?c", "https://a.example/bc"),
        ("user_name", "username"),
        ("?", "!"),
    ],
)
def test_text_keeps_punctuation_that_has_a_meaning(tmp_path, one, other):
    assert not holds(tmp_path, json.dumps({"$text": one}, ensure_ascii=False), other)
    assert not is_same_text(other, one)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("C#", "c#."),
        ("50%", "50 %"),
        ("50%", "５０％。"),
        ("john@example.com", '"John@Example.com".'),
        ("Washington, D.C.", "washington dc"),
        ("St. Louis", "St.Louis"),
        ("St. Louis", "st louis"),
        ("Ph.D.", "PhD"),
        ("9 a.m.", "9am"),
        ("don't", "dont"),
        ("New York", "new_york"),
        ("Paris", "**Paris**"),
        ("well... yes", "Well — yes!"),
        ("你好，世界！", "《你好》、世界"),
        ("¿Qué?", "qué"),
        ("1/2", "1 2"),
    ],
)
def test_text_forgives_the_punctuation_of_a_sentence(one, other):
    assert is_same_text(one, other)
    assert is_same_text(other, one)


def test_a_sentence_may_be_set_in_any_way_but_keeps_its_words():
    rng = random.Random(19)
    twins = {"C#": "C", "50%": "50", "jo.hn@x.org": "john@x.org", ".NET": "NET", "a.txt": "atxt"}

    def typeset(words):
        pieces = []
        for word in words:
            word = rng.choice([str.upper, str.lower, str])(word)
            pieces.append(rng.choice(["{}", "{},", "({})", "“{}”", "{}!", "{}。"]).format(word))
        return rng.choice([" ", "  ", "\n"]).join(pieces)

    for _ in range(300):
        before, after = rng.sample(["tea", COMPOSED, "北京", "it's"], 2)
        word = rng.choice(list(twins))
        text = typeset([before, word, after])
        assert is_same_text(text, typeset([before, word, after])), text
        assert not is_same_text(text, typeset([before, twins[word], after])), text


@pytest.mark.parametrize(
    ("low", "high", "is_inside"),
    [
        ("2026-08-20T09:00", "2026-08-20T10:00", False),
        ("2026-08-20T09:00", "2026-08-21", False),
        ("2026-08-19", "2026-08-20T10:00", False),
        ("2026-08-20T00:00+02:00", "2026-08-20T23:59+02:00", True),
        ("2026-08-19T09:00", "2026-08-21T10:00", True),
        ("2026-08-20", "2026-08-20", True),
    ],
)
def test_a_bare_date_is_between_two_times_only_as_a_whole(tmp_path, low, high, is_inside):
    assert holds(tmp_path, f"{{$between: ['{low}', '{high}']}}", "2026-08-20") is is_inside


def test_a_date_is_in_a_range_just_if_its_first_and_last_minute_are(tmp_path):
    rng = random.Random(19)
    day = date(2026, 8, 20)
    start = datetime.combine(day, time.min, UTC)
    for _ in range(40):
        low, high = sorted(start + timedelta(hours=6 * rng.randint(-4, 8)) for _ in range(2))
        trial = trial_of(tmp_path, {}, f"{{$between: ['{low.isoformat()}', '{high.isoformat()}']}}")
        ends = [outcome(trial, a(x=f"{day}T{clock}")) for clock in ("00:00", "23:59")]
        assert (outcome(trial, a(x=str(day))) == "pass") == (ends == ["pass", "pass"])


@pytest.mark.parametrize(("written", "given"), [(COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED)])
def test_composed_and_decomposed_text_is_equal(tmp_path, written, given):
    for form in ("W", "{$one_of: [a, W]}", "{$contains: W}", "{$regex: '^W$'}", "{$text: W}"):
        matcher = form.replace("W", written)
        assert holds(tmp_path, matcher, given)
        assert not holds(tmp_path, matcher, "Zurich")
        assert (
            outcome(load_trial(tmp_path, f"expect: no_tool, reply: {matcher}"), text=given)
            == "pass"
        )
    assert holds(tmp_path, f"{{$exact: {{{written}: 1}}}}", {given: 1})
    assert not holds(tmp_path, "{$contains: Zu}", given)
    routed = load_trial(tmp_path, f"expect: {{tool: a, args: {{method: {written}}}}}")
    assert outcome(routed, a(method=given)) == "pass"
    for schema in ({"enum": [written]}, {"const": written}, {"pattern": f"^{written}$"}):
        assert outcome(trial_of(tmp_path, schema, given), a(x=given)) == "pass"
    keyed = {"properties": {written: {}}, "required": [written], "additionalProperties": False}
    assert outcome(trial_of(tmp_path, keyed, f"{{{given}: 1}}"), a(x={given: 1})) == "pass"


def test_no_matcher_tells_two_spellings_of_a_text_apart(tmp_path):
    rng = random.Random(19)
    for _ in range(30):
        text = "".join(rng.choices("aéñÅ한がйệ", k=4))
        written, given = (unicodedata.normalize(rng.choice(["NFC", "NFD"]), text) for _ in range(2))
        form = rng.choice(["W", "{$contains: W}", "{$regex: '^W$'}", "{$text: W}", "{$literal: W}"])
        assert holds(tmp_path, form.replace("W", written), given)


def test_an_unquoted_number_is_also_that_text_where_no_type_says(tmp_path):
    assert holds(tmp_path, "90210", "90210")
    assert holds(tmp_path, "90210", 90210)
    assert holds(tmp_path, "{$contains: 90210}", ["90210"])
    assert not holds(tmp_path, "1.10", "1.1")


def test_a_regex_knows_classes_of_letters(tmp_path):
    assert holds(tmp_path, r"{$regex: '^\p{L}+$'}", DECOMPOSED)
    assert not holds(tmp_path, r"{$regex: '^\p{L}+$'}", "a1")
