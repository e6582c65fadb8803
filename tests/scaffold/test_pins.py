"""The pins that `init --app` writes hold on another day and machine, and hide nothing else."""

import random
import re
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from misroute.scaffold.pins import Surroundings, find_variation

NOW = datetime(2026, 8, 20, 14, 3, 9, 123456, UTC)
LATER = NOW + timedelta(days=136, hours=13, minutes=7, microseconds=5)
POLICY = "Returns end on 2026-01-15, or on March 3, 2025. We open at 9:00 on Thursday. Form 4711."


def vary(first, second=None, source=""):
    folders = {"/home/ci/my shop": "/project", "/home/ci": "/home/user"}
    return find_variation(first, second or first, Surroundings(NOW, folders, source))


def pinned(text, variation):
    for pattern, fixed in variation.pins.items():
        text = re.sub(pattern, fixed, text)
    return text


@pytest.mark.parametrize(
    "form",
    [
        "Today is %Y-%m-%d.",
        "Today is %A, %B %d, %Y.",
        "Today is %A.",
        "Date: %d.%m.%Y\n",
        "As of %m/%d/%Y, %I:%M:%S %p, you help.",
        "It is %H:%M.",
        "[%Y-%m-%dT%H:%M:%S.%f+00:00]",
        "Now: %c",
        "%a, %d %b %Y %H:%M:%S GMT",
        "The date is %Y-%m-%d (%A) and the time is %H:%M UTC.",
        '{"day": "%Y%m%d", "shop": "a"}',
        "Orders up to %d %B %Y count.",
        "Stamp %s.",
    ],
)
@pytest.mark.parametrize("layout", ["{0} {1}", "{1}\n{0}"])
def test_the_present_is_pinned_however_it_is_written_and_no_other_date_is(form, layout):
    today = layout.format(NOW.strftime(form), POLICY)
    variation = vary([today, POLICY])
    assert variation.unpinned == []
    assert pinned(layout.format(LATER.strftime(form), POLICY), variation) == today
    edited = POLICY.replace("2026-01-15", "2026-02-15")
    assert pinned(edited, variation) == edited


def test_a_policy_that_happens_to_end_today_is_not_pinned():
    text = "Today is 2026-08-20. The offer ends on 2026-08-20."
    variation = vary(text, source="f'Today is {today}. The offer ends on 2026-08-20.'")
    assert variation.pins == {r"(?<=Today is )\d+-\d+-\d+": "2026-08-20"}


@pytest.mark.parametrize(
    "form", ["Files are in {}.", "Read {}/docs/a.md first.", '{{"cwd":"{}","x":"/usr/bin"}}']
)
@pytest.mark.parametrize("folder", ["/home/ci", "/home/ci/my shop"])
def test_a_path_is_pinned_and_stays_out_of_the_pin(form, folder):
    variation = vary(form.format(folder))
    assert "/home/ci" not in str(variation.pins)
    here = pinned(form.format(folder), variation)
    assert "/home/ci" not in here
    assert pinned(form.format("/Users/a.b/work-1"), variation) == here


def test_values_that_differ_between_two_runs_are_pinned_for_any_third():
    generator = random.Random(21)
    makers = [
        lambda: str(uuid.UUID(int=generator.getrandbits(128))),
        lambda: f"req_{generator.getrandbits(64):x}",
        lambda: str(generator.randrange(10**9)),
        lambda: str(generator.random()),
        lambda: (NOW + timedelta(seconds=generator.random())).isoformat(),
    ]
    phrases = ["Session {}.", "id={}", "({})", "Use the code {} for", "Form {}\n", POLICY, POLICY]
    for _ in range(200):
        form = " ".join(generator.sample(phrases, 4))
        chosen = generator.choices(makers, k=4)
        first, second, third = (form.format(*[make() for make in chosen]) for _ in range(3))
        variation = vary([first, POLICY], [second, POLICY])
        assert pinned(POLICY, variation) == POLICY
        assert pinned(first, variation).count(POLICY) == form.count(POLICY)
        if not variation.unpinned:
            assert pinned(third, variation) == pinned(first, variation)
        assert variation.pins


def test_no_pin_leans_on_the_prompt_or_keeps_an_id():
    variation = vary("⟦prompt⟧ [a81f3c0d]", "⟦prompt⟧ [77be01aa]")
    assert variation.pins == {r"(?<= \[)[\w-]+(?=\]$)": "00000000"}


@pytest.mark.parametrize(
    ("first", "second", "shown"),
    [
        ({"seed": 1}, {"seed": 2}, "seed"),
        ("Tip: be kind to all.", "Tip: answer briefly.", "briefly"),
        ("Topics: red, green, blue", "Topics: blue, red, green", "Topics"),
    ],
)
def test_what_no_narrow_pin_fits_is_named(first, second, shown):
    variation = vary(first, second)
    assert variation.pins == {}
    assert shown in variation.unpinned[0]
