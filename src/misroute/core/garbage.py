"""Pauses the garbage collector for work that makes many objects and no garbage."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Pauses:
    """Counts the pauses of all threads, so that the last one to end restarts the collector."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open = 0
        self._was_enabled = False

    def begin(self) -> None:
        with self._lock:
            if self._open == 0:
                self._was_enabled = gc.isenabled()
                gc.disable()
            self._open += 1

    def end(self) -> None:
        with self._lock:
            self._open -= 1
            if self._open == 0 and self._was_enabled:
                gc.enable()


_pauses = _Pauses()


@contextmanager
def garbage_collector_paused() -> Iterator[None]:
    _pauses.begin()
    try:
        yield
    finally:
        _pauses.end()
