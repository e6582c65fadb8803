"""Reads what a response's headers say about the next request: whether to send it, and when."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

_RATE_HEADERS = ("x-ratelimit-", "anthropic-ratelimit-")
_NUMBER = r"\d{1,15}(?:\.\d+)?"
_SPAN = rf"({_NUMBER})(ms|s|m|h|d)"  # as in OpenAI's `6m0s`
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_EPOCH_SECONDS = 1e9  # a number from here on is a moment, and no span
_EPOCH_MILLISECONDS = 1e12


@dataclass(frozen=True, slots=True)
class Advice:
    should_retry: bool | None  # None if the server doesn't say
    wait: float | None  # seconds before a failed request is sent again
    used_up_for: float | None  # seconds until every limit that has run out is renewed


def read_advice(status: int, headers: Mapping[str, str]) -> Advice:
    """Returns the advice in the headers, whose names are in lower case."""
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
    return Advice(should_retry, wait, used_up_for)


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
