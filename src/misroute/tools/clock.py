"""A suite's `now`."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime


@contextmanager
def stopped_at(now: datetime | None) -> Iterator[None]:
    """Stops the clock at `now`, in the zone of `now`, so that "today" is the same everywhere."""
    if now is None:
        yield
        return
    # It patches the clock in C. Libraries that swap the class `datetime` instead miss references
    # that were taken earlier, know no zones, and stop the clock that time-outs use.
    import time_machine

    if now.tzinfo is None:
        now = now.replace(tzinfo=UTC)
    with time_machine.travel(now.timestamp(), tick=False), _in_zone_of(now):
        yield


@contextmanager
def _in_zone_of(moment: datetime) -> Iterator[None]:
    if not hasattr(time, "tzset"):  # on Windows
        yield
        return
    offset = moment.strftime("%z")
    sign = "-" if offset[0] == "+" else "+"  # POSIX counts westwards
    previous = os.environ.get("TZ")
    _set_zone(f"<{offset}>{sign}{offset[1:3]}:{offset[3:5]}")
    try:
        yield
    finally:
        _set_zone(previous)


def _set_zone(zone: str | None) -> None:
    os.environ.pop("TZ", None)
    if zone is not None:
        os.environ["TZ"] = zone
    time.tzset()
