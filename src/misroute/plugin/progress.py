"""A line now and then while a model is being asked, with what it has cost."""

import time

from misroute.core.text import count
from misroute.engine.recorder import Recorder
from misroute.engine.spending import Spending

INTERVAL = 5.0  # seconds


class Progress:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._spending = Spending()
        self._started = self._shown = time.monotonic()

    def line(self, done: int, total: int) -> str | None:
        """None until it is time for another. They thin out as a run grows long."""
        now = time.monotonic()
        if now - self._shown < min(60.0, max(INTERVAL, (now - self._started) / 6)):
            return None
        self._shown = now
        return f"misroute: {done:,} of {count(total, 'case')} done; {self.spent or 'no answer yet'}"

    @property
    def spent(self) -> str | None:
        spending = self._spending
        for setup, usage in self._recorder.spent[spending.requests :]:
            spending.add(setup, usage)
        return (
            f"{count(spending.requests, 'request')}, {spending.amounts}"
            if spending.requests
            else None
        )
