"""From samples to a case's verdict, and from a failing verdict to the gate's objection."""

from dataclasses import replace

import pytest
from support.judged import load_trial

from misroute.core.answers import Outcome
from misroute.core.results import Result, Sample
from misroute.engine.rulings import objection
from misroute.judging.samples import needs_recheck, tally

PASS = Sample(Outcome.PASS, [])
TOOL = Sample(Outcome.WRONG_TOOL, [], failed_step=0)
ARGUMENTS = Sample(Outcome.WRONG_ARGUMENTS, [], failed_step=0)
FORBIDDEN = Sample(Outcome.FORBIDDEN_TOOL, [], failed_step=0, forbidden=True)
UNCONFIRMED = Sample(Outcome.UNCONFIRMED, [], failed_step=0, unconfirmed=True)
SECOND = replace(TOOL, failed_step=1)
ERROR = Sample(Outcome.ERROR, [])
STALE = Sample(Outcome.STALE, [])

TALLIES = [
    ("samples: 1", [PASS], ("pass", True, True, False)),
    ("samples: 1", [ARGUMENTS], ("wrong_arguments", False, True, False)),
    ("samples: 2, pass_rate: 1", [PASS, TOOL], ("wrong_tool", False, False, True)),
    ("samples: 2, pass_rate: 0.5", [PASS, TOOL], ("pass", True, True, True)),
    ("samples: 3, pass_rate: 0.5", [PASS, TOOL, TOOL], ("wrong_tool", False, False, True)),
    ("samples: 3", [TOOL, ARGUMENTS, ARGUMENTS], ("wrong_arguments", False, False, False)),
    ("samples: 2", [ARGUMENTS, TOOL], ("wrong_tool", False, False, False)),
    ("samples: 3", [PASS, STALE, ERROR], ("error", None, None, False)),
    ("recheck: 2", [TOOL, PASS, PASS], ("pass", True, True, True)),
    ("recheck: 3", [TOOL, TOOL, PASS, PASS], ("wrong_tool", False, False, True)),
    ("recheck: 3", [ARGUMENTS, PASS, PASS, PASS], ("pass", True, True, True)),
    ("recheck: 4", [TOOL, FORBIDDEN, PASS, PASS, PASS], ("forbidden_tool", False, False, True)),
]


@pytest.mark.parametrize(("keys", "samples", "expected"), TALLIES)
def test_samples_are_tallied(tmp_path, keys, samples, expected):
    assert tally(load_trial(tmp_path, f"expect: a, {keys}").case, samples) == expected


@pytest.mark.parametrize(
    ("keys", "samples", "expected"),
    [
        ("recheck: 2", [TOOL], True),
        ("recheck: 0", [TOOL], False),
        ("recheck: 2", [PASS], False),
        ("recheck: 2", [ERROR], False),
        ("recheck: 2", [FORBIDDEN], False),
        ("recheck: 2", [TOOL, TOOL, TOOL], False),
        ("recheck: 2, critical: true", [TOOL], False),
    ],
)
def test_only_an_ordinary_first_failure_is_rechecked(tmp_path, keys, samples, expected):
    assert needs_recheck(load_trial(tmp_path, f"expect: a, {keys}").case, samples) is expected


def failure(*samples, **fields):
    result = Result("s", "c", "m", None, Outcome.WRONG_TOOL, False, False, False, list(samples))
    return replace(result, **fields)


WORSE = "worse than in the baseline: "
OBJECTIONS = [
    (failure(TOOL), failure(TOOL), None),
    (failure(TOOL, critical=True), failure(TOOL), "critical"),
    (failure(TOOL), None, "not in the baseline"),
    (failure(TOOL), failure(ERROR, passed=None), "not in the baseline"),
    (failure(TOOL), failure(PASS, passed=True), "passed in the baseline"),
    (failure(TOOL, messages_hash="new"), failure(TOOL), "edited since the baseline"),
    (failure(TOOL, expectation_hash="new"), failure(TOOL), "edited since the baseline"),
    (failure(TOOL, FORBIDDEN), failure(TOOL), WORSE + "a forbidden call"),
    (failure(FORBIDDEN), failure(FORBIDDEN), None),
    (failure(TOOL, UNCONFIRMED), failure(TOOL), WORSE + "an unconfirmed call"),
    (failure(UNCONFIRMED), failure(UNCONFIRMED), None),
    (failure(TOOL, SECOND, SECOND), failure(SECOND), WORSE + "it fails at step 1, not 2"),
    (failure(TOOL, SECOND), failure(TOOL, SECOND, SECOND), WORSE + "it fails at step 1, not 2"),
    (failure(TOOL), failure(ARGUMENTS, selected=True), WORSE + "it had the right tool"),
    (failure(SECOND), failure(ARGUMENTS, selected=True), None),
    (failure(ARGUMENTS, selected=True), failure(ARGUMENTS, selected=True), None),
    (
        failure(PASS, TOOL, TOOL, TOOL),
        failure(PASS, PASS, TOOL, TOOL),
        WORSE + "half of its passing samples are lost",
    ),
    (failure(PASS, PASS, TOOL, TOOL), failure(PASS, PASS, PASS, TOOL), None),
    (failure(PASS, TOOL), failure(PASS, PASS, TOOL, TOOL), None),
    (failure(), failure(TOOL), None),
    (failure(TOOL), failure(), None),
]


@pytest.mark.parametrize(("result", "known", "expected"), OBJECTIONS)
def test_the_gate_objects_to_any_failure_but_a_known_one(result, known, expected):
    assert objection(result, known) == expected
