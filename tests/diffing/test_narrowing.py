"""A matcher that is said to narrow another accepts no value that the other rejects."""

import itertools
import random

from misroute.core.jsontext import Unquoted
from misroute.core.matchers import Matcher
from misroute.diffing.narrowing import narrows
from misroute.judging.matching import matches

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
        return Matcher("scalar", rng.choice([*TEXTS, None]))
    if kind == "number":
        return Matcher("scalar", Unquoted(rng.choice(["1", "2", "true"])))
    if kind == "$text":
        return Matcher(kind, rng.choice(TEXTS))
    if kind == "$between":
        return Matcher(kind, tuple(sorted(rng.sample(range(4), 2))))
    if kind == "$absent":
        return Matcher(kind, rng.random() < 0.5)
    parts = [draw(rng, depth - 1) for _ in range(rng.randint(1, 2))]
    if kind in ("$not", "$optional", "$contains"):
        return Matcher(kind, parts[0])
    if kind in ("object", "$exact"):
        return Matcher(kind, dict(zip("xy", parts, strict=False)))
    return Matcher(kind, tuple(parts))


def test_a_narrower_matcher_accepts_no_more():
    rng = random.Random(0)
    matchers = [draw(rng) for _ in range(150)]
    accepted = []
    for matcher in matchers:
        accepted.append({repr(value) for value in VALUES if matches(matcher, value)})
    proofs = 0
    for new, old in itertools.permutations(range(len(matchers)), 2):
        if narrows(matchers[new], matchers[old]):
            assert accepted[new] <= accepted[old], (matchers[new], matchers[old])
            proofs += accepted[new] < accepted[old]
    assert proofs > 100
