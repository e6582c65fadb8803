"""Rate limits as servers keep them. `wait(now)` is 0 for a request that is taken."""

from collections import deque


class FixedWindow:
    def __init__(self, requests, seconds):
        self._requests = requests
        self._seconds = seconds
        self._window = None
        self._taken = 0

    def wait(self, now):
        window = now // self._seconds
        if window != self._window:
            self._window = window
            self._taken = 0
        if self._taken == self._requests:
            return (window + 1) * self._seconds - now
        self._taken += 1
        return 0


class SlidingWindow:
    def __init__(self, requests, seconds):
        self._seconds = seconds
        self._taken = deque(maxlen=requests)

    def wait(self, now):
        if len(self._taken) == self._taken.maxlen and now < self._taken[0] + self._seconds:
            return self._taken[0] + self._seconds - now
        self._taken.append(now)
        return 0


class TokenBucket:
    def __init__(self, requests, seconds, size=None):
        self._rate = requests / seconds
        self._size = size or requests
        self._tokens = self._size
        self._filled_at = 0

    def wait(self, now):
        self._tokens = min(self._size, self._tokens + (now - self._filled_at) * self._rate)
        self._filled_at = now
        if self._tokens < 1:
            return (1 - self._tokens) / self._rate
        self._tokens -= 1
        return 0
