"""A limit on the requests that an experiment sends."""

import threading


class OutOfBudgetError(Exception):
    """The next request would pass the limit, so it was not sent."""


class Budget:
    """Counts every attempt at a request, retries included. Safe to share between threads."""

    def __init__(self, most: int | None = None) -> None:
        self.most = most  # None for no limit
        self.requests = 0
        self._lock = threading.Lock()

    def covers(self, requests: int) -> bool:
        """Whether so many more requests could be sent."""
        return self.most is None or self.requests + requests <= self.most

    def spend(self) -> None:
        """Counts one attempt, or raises OutOfBudgetError."""
        with self._lock:
            if not self.covers(1):
                raise OutOfBudgetError
            self.requests += 1
