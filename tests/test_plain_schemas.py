"""What passes at a glance also passes jsonschema."""

import random

from jsonschema import Draft202012Validator

from misroute.judging.dialects import validator_of
from misroute.judging.plain_arguments import plainly_fits
from misroute.judging.plain_schemas import is_plainly_valid

SCALARS = [None, True, False, 0, 1, 2, 1.0, 1.5, "", "a", "ab", "1", "abc"]
TYPES = ["string", "number", "integer", "boolean", "object", "array", "null"]
LIMITS = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"]


def random_value(rng, depth=2):
    kind = rng.choice([None, list, dict])
    if depth == 0 or kind is None:
        return rng.choice(SCALARS)
    names = rng.sample("abc", rng.randint(0, 3))
    if kind is list:
        return [random_value(rng, depth - 1) for _ in names]
    return {name: random_value(rng, depth - 1) for name in names}


def random_schema(rng, depth=2):
    keywords = {limit: rng.randint(0, 2) for limit in LIMITS}
    keywords["type"] = rng.choice(TYPES)
    keywords["enum"] = rng.sample(SCALARS, 3)
    keywords["required"] = rng.sample("abc", rng.randint(0, 2))
    keywords["format"] = "date"
    keywords["default"] = rng.choice(SCALARS)
    if depth > 0:
        first = random_schema(rng, depth - 1)
        second = random_schema(rng, depth - 1)
        keywords["properties"] = {"a": first, "b": second}
        keywords["additionalProperties"] = rng.choice([True, False, second])
        keywords["items"] = rng.choice([True, False, first])
        keywords["anyOf"] = [first, second]
        keywords["oneOf"] = [first, second]
    chosen = rng.sample(sorted(keywords), rng.randint(1, 2))
    return {keyword: keywords[keyword] for keyword in chosen}


def test_a_schema_that_is_plainly_valid_is_valid():
    meta = Draft202012Validator(Draft202012Validator.META_SCHEMA)
    keywords = """type description title format minimum maximum minLength maxLength minItems
    maxItems items additionalProperties properties anyOf oneOf required enum default pattern"""
    values = [None, True, -1, 2, 1.5, "string", "text", [], ["a"], ["a", "a"], [1], [{}], {}]
    values += [{"type": 1}, [{"type": 1}], {"a": {}}, {"a": {"type": 1}}, {"a": 1}]
    plain = 0
    for keyword in keywords.split():
        for value in values:
            if is_plainly_valid({keyword: value}):
                plain += 1
                assert meta.is_valid({keyword: value}), (keyword, value)
    assert plain > 40


def test_a_value_that_plainly_fits_is_valid():
    rng = random.Random(0)
    values = SCALARS + [random_value(rng) for _ in range(60)]
    fitting = 0
    for _ in range(1500):
        schema = random_schema(rng)
        assert is_plainly_valid(schema)
        validator = validator_of(schema)
        for value in values:
            if plainly_fits(value, schema):
                fitting += 1
                assert validator.is_valid(value), (value, schema)
    assert fitting > 5000
