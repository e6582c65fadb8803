"""A matcher that is said to narrow another accepts no value that the other rejects."""

import itertools
import json
import random

from misroute.core.jsontext import Unquoted
from misroute.judging.matchers import All, List, Object, Scalar, narrows
from misroute.judging.operators import OPERATORS
from misroute.suites.matchers import read_stored_matcher

CLASSES = {"all": All, "list": List, "object": Object, **OPERATORS}
TEXTS = ["a", "A", "ab", "1", "2"]
SCALARS = [*TEXTS, 1, 2, 3, 1.5, True, None]
VALUES = [*SCALARS, [], {}]
for one, other in itertools.product(["a", "ab", 1, None], repeat=2):
    VALUES += [[one], [one, other], {"x": one}, {"x": one, "y": other}]


def draw(rng, depth=2):
    kinds = ["text", "number", "$text", "$between", "$absent"]
    if depth:
        kinds += ["$one_of", "all", "list", "$unordered", "$not", "$optional", "object", "$exact"]
        kinds += ["$contains"]
    kind = rng.choice(kinds)
    if kind == "text":
        return Scalar(rng.choice([*TEXTS, None]))
    if kind == "number":
        return Scalar(Unquoted(rng.choice(["1", "2", "true"])))
    if kind == "$text":
        return CLASSES[kind](rng.choice(TEXTS))
    if kind == "$between":
        return CLASSES[kind](tuple(sorted(rng.sample(range(4), 2))))
    if kind == "$absent":
        return CLASSES[kind](rng.random() < 0.5)
    parts = [draw(rng, depth - 1) for _ in range(rng.randint(1, 2))]
    if kind in ("$not", "$optional", "$contains"):
        return CLASSES[kind](parts[0])
    if kind in ("object", "$exact"):
        return CLASSES[kind](dict(zip("xy", parts, strict=False)))
    return CLASSES[kind](tuple(parts))


def test_a_narrower_matcher_accepts_no_more():
    rng = random.Random(0)
    matchers = [draw(rng) for _ in range(150)]
    accepted = []
    for matcher in matchers:
        accepted.append({repr(value) for value in VALUES if matcher.matches(value)})
    proofs = 0
    for new, old in itertools.permutations(range(len(matchers)), 2):
        if narrows(matchers[new], matchers[old]):
            assert accepted[new] <= accepted[old], (matchers[new], matchers[old])
            proofs += accepted[new] < accepted[old]
    assert proofs > 100


def test_a_stored_matcher_reads_back_as_it_was():
    rng = random.Random(1)
    for _ in range(500):
        matcher = draw(rng)
        stored = json.loads(json.dumps(matcher.to_json()))
        again = read_stored_matcher(stored)
        assert (again, again.to_json()) == (matcher, stored)
        assert again.fingerprint() == matcher.fingerprint()
