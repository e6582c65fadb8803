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

    def spend(self) -> None:
        with self._lock:
            if self.most is not None and self.requests >= self.most:
                raise OutOfBudgetError
            self.requests += 1
