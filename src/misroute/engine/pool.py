"""Threads that take the earliest task first, and never hold up an exit."""

import itertools
import queue
import threading
from collections.abc import Callable


class Pool:
    """Unlike ThreadPoolExecutor it has priorities, so that a case's rechecks don't wait for all
    other cases, and daemon threads, so that Ctrl-C doesn't wait for a slow model."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._threads: list[threading.Thread] = []
        self._tasks: queue.PriorityQueue[tuple[float, int, Callable[[], None] | None]]
        self._tasks = queue.PriorityQueue()
        self._numbers = itertools.count()
        self._lock = threading.Lock()

    def submit(self, priority: int, task: Callable[[], None]) -> None:
        with self._lock:
            self._tasks.put((priority, next(self._numbers), task))
            if len(self._threads) < self._size:
                self._threads.append(threading.Thread(target=self._work, daemon=True))
                self._threads[-1].start()

    def close(self, *, wait: bool) -> None:
        """The threads end once the tasks that are queued have run."""
        with self._lock:
            self._size = 0
            for _ in self._threads:
                self._tasks.put((float("inf"), next(self._numbers), None))
        if wait:
            for thread in self._threads:
                thread.join()

    def _work(self) -> None:
        while task := self._tasks.get()[2]:
            task()
