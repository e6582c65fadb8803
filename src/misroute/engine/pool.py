"""The threads that work is done in while a model is asked."""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")


class Pool:
    """Runs tasks in the order of their coming, `size` at a time.

    A task may wait for tasks of its own, as a trial does for its samples. Those are one level
    deeper, and each level has its own threads, so the waiting can't block them. Unlike those of
    ThreadPoolExecutor, the threads don't keep Ctrl-C waiting for a slow model.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._queues: dict[int, deque[Callable[[], None]]] = defaultdict(deque)  # by level
        self._threads: Counter[int] = Counter()  # by level
        self._this_thread = threading.local()
        self._lock = threading.Lock()

    def submit(self, work: Callable[[Item], Value], item: Item) -> Future[Value]:
        future: Future[Value] = Future()
        level = getattr(self._this_thread, "level", 0) + 1
        with self._lock:
            self._queues[level].append(partial(_fulfil, future, work, item))
            if self._threads[level] < self._size:
                threading.Thread(target=self._work, args=[level], daemon=True).start()
                self._threads[level] += 1
        return future

    def map(self, work: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
        """Returns what `work` gives for each item, or raises the first item's error."""
        futures = [self.submit(work, item) for item in items]
        return [future.result() for future in futures]

    def _work(self, level: int) -> None:
        """A thread ends when it finds no task, so a pool needs no closing."""
        self._this_thread.level = level
        while True:
            with self._lock:
                if not self._queues[level]:
                    self._threads[level] -= 1
                    return
                task = self._queues[level].popleft()
            task()


def _fulfil(future: Future[Value], work: Callable[[Item], Value], item: Item) -> None:
    try:
        value = work(item)
    except BaseException as error:  # the thread that waits for the future raises it
        future.set_exception(error)
    else:
        future.set_result(value)
