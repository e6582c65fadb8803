"""A suite's `now`."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime


@contextmanager
def stopped_at(now: datetime | None) -> Iterator[None]:
    """Stops the clock at `now`, in the zone of `now`, so that "today" is the same everywhere."""
    with ExitStack() as stack:
        if now is not None:
            import time_machine

            moment = now if now.tzinfo else now.replace(tzinfo=UTC)
            stack.enter_context(time_machine.travel(moment.timestamp(), tick=False))
            if hasattr(time, "tzset"):  # not on Windows
                stack.callback(_set_zone, os.environ.get("TZ"))
                offset = moment.strftime("%z")
                sign = "-" if offset[0] == "+" else "+"  # POSIX counts westwards
                _set_zone(f"<{offset}>{sign}{offset[1:3]}:{offset[3:5]}")
        yield


def _set_zone(zone: str | None) -> None:
    os.environ.pop("TZ", None)
    if zone is not None:
        os.environ["TZ"] = zone
    time.tzset()
