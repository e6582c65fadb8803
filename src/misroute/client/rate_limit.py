"""How fast requests may go to a server that limits their rate.

Nothing is held back until the server says that a limit is used up, or refuses a request with a 429.
Then every thread pauses for as long as the server asks. After a refusal, requests go out one by
one, an interval apart. Each answer shortens the interval, and each further refusal lengthens it.

The requests between two pauses are a *round*. Many of them may be refused together, so only the
first refusal of a round counts against the server.
"""

import re
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import pairwise
from statistics import median_low

FIRST_PAUSE = 0.5  # seconds, where the server names none; doubles while nothing is answered
LONGEST_OWN_PAUSE = 30.0
LONGEST_DELAY = 120.0  # seconds; no longer wait is made at a server's word
LONGEST_REFUSAL = 300.0  # seconds without an answer, after which nobody waits any more

_SPARE_PAUSES = 3  # beyond `retries`; with its default of 4, the pauses outlast a minute
_PAUSES_ONCE_ANSWERED = 10  # these outlast two minutes
_SHORTEST_PAUSE = 0.1
_SHORT_ROUND = 3  # periods; a refusal so soon means that the rate was far too quick
_BRISK_GROWTH = 0.3  # the rate grows by about this share in each period
_GENTLE_GROWTH = 0.004  # the rate regains a tenth in about 7 periods, and doubles in about 25


_RATE_HEADERS = ("x-ratelimit-", "anthropic-ratelimit-")
_NUMBER = r"\d{1,15}(?:\.\d+)?"
_SPAN = rf"({_NUMBER})(ms|s|m|h|d)"  # as in OpenAI's `6m0s`
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_EPOCH_SECONDS = 1e9  # a number from here on is a moment, and no span
_EPOCH_MILLISECONDS = 1e12


@dataclass
class Round:
    """The requests between two pauses."""

    started: float
    sent: int = 0
    refused: int = 0


class RateLimiter:
    """Decides when each thread may send. Each `start` must be followed by a `finish`."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._queue = threading.Lock()  # its holder is the next to send
        self._round: Round | None = None
        self._in_flight = 0
        self._starts: deque[float] = deque(maxlen=10)  # the latest of this round
        self._paused_until = 0.0
        self._interval = 0.0
        self._period = 1.0  # the longest wait that the server has asked for, and at least this
        self._is_first_guess = False  # no refusal has tested the interval yet
        self._streak = 0  # answers since the last refusal
        self._has_answered = False
        self._vain_pauses = 0  # since the last answer
        self._refused_since: float | None = None  # the first refusal since the last answer
        self._in_flight_before_round = 0

    @property
    def delay(self) -> float:
        """The seconds until the next request may be sent."""
        with self._lock:
            return self._delay()

    @property
    def is_slowed(self) -> bool:
        """Whether a request that is ready now would have to wait for the server's sake."""
        is_queued = self._interval > 0 and self._queue.locked()
        return is_queued or self.delay > 0

    def wait_and_start(self, stopped: threading.Event) -> Round | None:
        """Starts a request when its time has come. Returns None if `stopped` is set first."""
        with self._queue:
            while not stopped.is_set():
                started = self.start()
                if started:
                    return started
                stopped.wait(self.delay)
        return None

    def start(self) -> Round | None:
        """Returns the round of a request that is sent now, or None if it is too early for one."""
        with self._lock:
            if self._delay() > 0:
                return None
            now = self._clock()
            if self._round is None:
                self._round = Round(now)
            elif self._round.refused:
                self._slow_down(self._round, now)
                self._round = Round(now)
                self._starts.clear()
                self._in_flight_before_round = self._in_flight
            self._round.sent += 1
            self._in_flight += 1
            self._starts.append(now)
            return self._round

    def finish(self, sent_in: Round) -> None:
        """Notes that a request has ended, in whatever way."""
        with self._lock:
            self._in_flight -= 1
            if sent_in is not self._round:
                self._in_flight_before_round -= 1

    def note_answer(self) -> None:
        """Speeds up: briskly from a first guess, else gently at first and then ever faster."""
        with self._lock:
            self._has_answered = True
            self._vain_pauses = 0
            self._refused_since = None
            self._streak += 1
            share = self._interval / self._period  # so that growth goes by time, not by answers
            if self._is_first_guess:
                self._interval /= 1 + _BRISK_GROWTH * share
            else:
                self._interval /= 1 + _GENTLE_GROWTH * self._streak * min(share, 0.1) ** 2

    def note_used_up(self, seconds: float) -> None:
        """Pauses all threads until a limit is renewed, unless that is too far off to wait for."""
        if seconds <= LONGEST_DELAY:
            with self._lock:
                self._paused_until = max(self._paused_until, self._clock() + seconds)

    def note_refusal(self, sent_in: Round, asked_wait: float | None, retries: int) -> bool:
        """Pauses all threads. Returns whether the request is worth sending again."""
        with self._lock:
            now = self._clock()
            self._streak = 0
            sent_in.refused += 1
            if self._refused_since is None:
                self._refused_since = now
            # A server that is still busy with an earlier request has not refused everything.
            if sent_in.refused == 1 and not self._in_flight_before_round:
                self._vain_pauses += 1
            has_hope = self._has_hope(now - self._refused_since, retries)
            pause = max(asked_wait or 0.0, _SHORTEST_PAUSE)
            self._period = max(self._period, pause)
            if has_hope and (asked_wait is None or self._vain_pauses > 1):
                doublings = min(max(self._vain_pauses - 1, 0), 16)
                pause = max(pause, min(FIRST_PAUSE * 2**doublings, LONGEST_OWN_PAUSE))
            self._paused_until = max(self._paused_until, now + pause)
            return has_hope

    def _delay(self) -> float:
        due = self._paused_until
        if self._starts:
            due = max(due, self._starts[-1] + self._interval)
        return max(0.0, due - self._clock())

    def _has_hope(self, refused_for: float, retries: int) -> bool:
        most_pauses = retries + _SPARE_PAUSES
        if self._has_answered:
            most_pauses = max(most_pauses, _PAUSES_ONCE_ANSWERED)
        return self._vain_pauses <= most_pauses and refused_for < LONGEST_REFUSAL

    def _slow_down(self, ended: Round, now: float) -> None:
        """Sets the interval from a round that ended in a refusal."""
        taken = ended.sent - ended.refused
        if not self._interval:
            self._interval = (now - ended.started) / max(taken, 1)
            self._is_first_guess = True
        elif taken:  # a round in which nothing was taken says nothing about the rate
            is_short = self._starts[-1] - ended.started < _SHORT_ROUND * self._period
            factor = 1.2 if is_short else 1.1
            self._interval = max(self._interval, self._usual_gap()) * factor
            self._is_first_guess = False
        # Some servers refuse at random, whatever the rate. That must not bring a run to a crawl.
        self._interval = min(self._interval, self._period / 4)

    def _usual_gap(self) -> float:
        """Returns how far apart the latest requests were. Slow answers can outdo the interval."""
        gaps = [later - earlier for earlier, later in pairwise(self._starts)]
        return median_low(gaps or [0.0])


class RateLimiters:
    """The limiters of one run: one for each model at each address, whatever labels it has."""

    def __init__(self) -> None:
        self._limiters: dict[tuple[str, str], RateLimiter] = {}
        self._lock = threading.Lock()

    def of(self, address: str, model: str) -> RateLimiter:
        with self._lock:
            return self._limiters.setdefault((address, model), RateLimiter())


@dataclass(frozen=True, slots=True)
class RetryHeaders:
    """What a response's headers say about the next request: whether to send it, and when."""

    should_retry: bool | None  # None if the server doesn't say
    wait: float | None  # seconds before a failed request is sent again
    used_up_for: float | None  # seconds until every limit that has run out is renewed


def read_retry_headers(status: int, headers: Mapping[str, str]) -> RetryHeaders:
    """Reads a response's headers, whose names are in lower case."""
    used_up = []
    maybe_too_low = []  # what is left of these may be less than a request needs
    for name, value in headers.items():
        if not (name.startswith(_RATE_HEADERS) and "reset" in name):
            continue
        seconds = _seconds_until(value.strip())
        if seconds is None:
            continue
        remaining = headers.get(name.replace("reset", "remaining"))
        if remaining == "0":
            used_up.append(seconds)
        elif remaining is None or "token" in name:
            maybe_too_low.append(seconds)
    used_up_for = max(used_up, default=None)
    wait = _retry_after(headers)
    if wait is None and status == 429:
        wait = used_up_for or min(filter(None, maybe_too_low), default=None)
    should_retry = {"true": True, "false": False}.get(headers.get("x-should-retry", "").lower())
    return RetryHeaders(should_retry, wait, used_up_for)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if headers.get(name, "").replace(".", "", 1).isdecimal():
            return float(headers[name]) * unit
    try:
        return _from_now(parsedate_to_datetime(headers.get("retry-after", "")))
    except ValueError:
        return None


def _seconds_until(reset: str) -> float | None:
    """Reads a span, a number of seconds, a Unix time or a date. Returns None for anything else."""
    if re.fullmatch(f"(?:{_SPAN})+", reset):
        seconds = 0.0
        for amount, unit in re.findall(_SPAN, reset):
            seconds += float(amount) * _SECONDS[unit]
        return seconds
    if re.fullmatch(_NUMBER, reset):
        number = float(reset)
        if number >= _EPOCH_MILLISECONDS:
            number /= 1000
        if number >= _EPOCH_SECONDS:
            return max(0.0, number - time.time())
        return number
    try:
        return _from_now(datetime.fromisoformat(reset))
    except ValueError:
        return None


def _from_now(moment: datetime) -> float:
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    return max(0.0, moment.timestamp() - time.time())
