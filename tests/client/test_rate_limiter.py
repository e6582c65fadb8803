"""The pace against simulated servers, on a simulated clock."""

import heapq
import itertools
import math
import random
from dataclasses import dataclass

import pytest
from support.limiters import FixedWindow, SlidingWindow, TokenBucket

from misroute.client.rate_limit import RateLimiter

LIMITERS = {
    "fixed": FixedWindow,
    "sliding": SlidingWindow,
    "bucket": TokenBucket,
    "no burst": lambda requests, seconds: TokenBucket(requests, seconds, size=1),
}
RETRY_AFTER = {"whole seconds": math.ceil, "exact": float, "none": lambda wait: None}


@dataclass
class Run:
    seconds: float = 0
    requests: int = 0
    answers: int = 0


def simulate(wait, retry_after, cases, *, threads=64, retries=0, latency=0.05):
    """Asks until every case is answered, or the pace gives up."""
    run = Run()
    pace = RateLimiter(clock=lambda: run.seconds)
    order = itertools.count()
    flying = []
    while run.answers < cases:
        can_send = len(flying) < min(threads, cases - run.answers)
        if can_send and (sent_in := pace.start()):
            run.requests += 1
            refusal = wait(run.seconds)
            arrival = run.seconds + (0.02 if refusal else latency)
            heapq.heappush(flying, (arrival, next(order), sent_in, refusal))
        elif can_send and (not flying or run.seconds + pace.delay < flying[0][0]):
            run.seconds += pace.delay + 1e-6
        else:
            run.seconds, _, sent_in, refusal = heapq.heappop(flying)
            if not refusal:
                run.answers += 1
                pace.note_answer()
            elif not pace.note_refusal(sent_in, retry_after(refusal), retries):
                break
            pace.finish(sent_in)
    return run


def test_nothing_is_held_back_without_a_refusal():
    assert simulate(lambda now: 0, float, 640).seconds == pytest.approx(10 * 0.05)


@pytest.mark.parametrize("retry_after", RETRY_AFTER)
@pytest.mark.parametrize("kind", LIMITERS)
@pytest.mark.parametrize(("requests", "seconds"), [(10, 1), (50, 1), (500, 60)])
def test_a_run_keeps_near_the_servers_rate(kind, retry_after, requests, seconds):
    cases = 20 * requests
    run = simulate(LIMITERS[kind](requests, seconds).wait, RETRY_AFTER[retry_after], cases)
    assert run.answers == cases
    assert run.requests <= 2 * cases
    # A server that allows no burst gives nothing back for the time of a pause.
    assert run.seconds <= (1.6 if kind == "no burst" else 1.3) * 20 * seconds


@pytest.mark.parametrize("retry_after", RETRY_AFTER)
@pytest.mark.parametrize("kind", LIMITERS)
@pytest.mark.parametrize(("requests", "seconds"), [(2, 1), (60, 60), (3, 60)])
def test_a_low_limit_ends_no_run(kind, retry_after, requests, seconds):
    limiter = LIMITERS[kind](requests, seconds)
    assert simulate(limiter.wait, RETRY_AFTER[retry_after], 100).answers == 100


def test_the_pace_recovers_when_the_limit_is_lifted():
    limiter = SlidingWindow(10, 1)
    run = simulate(lambda now: limiter.wait(now) if now < 10 else 0, math.ceil, 5000)
    assert run.seconds < 100  # at the old limit it would take 500


def test_refusals_at_random_do_not_bring_a_run_to_a_crawl():
    chance = random.Random(0)
    run = simulate(lambda now: chance.random() < 0.1, RETRY_AFTER["none"], 500)
    assert run.answers == 500
    assert run.seconds < 200


@pytest.mark.parametrize("asked", [None, 0, 1, 60, 120])
@pytest.mark.parametrize("retries", [0, 4, 1000])
def test_endless_refusals_end_in_bounded_time(asked, retries):
    run = simulate(lambda now: 1, lambda wait: asked, 200, retries=retries)
    assert run.seconds < 300 + 120
    assert run.requests < 100


def test_a_minute_that_was_used_up_before_the_run_is_waited_out():
    run = simulate(lambda now: now < 60, RETRY_AFTER["none"], 20, retries=4)
    assert run.answers == 20


def test_refusals_beside_a_slow_answer_are_waited_out():
    busy_until = [0]

    def one_at_a_time(now):
        if now < busy_until[0]:
            return 1
        busy_until[0] = now + 100
        return 0

    assert simulate(one_at_a_time, math.ceil, 5, latency=100).answers == 5
