"""Pauses the garbage collector for work that makes many objects and no garbage."""

import gc
import sys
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
_has_frozen = threading.Event()


@contextmanager
def garbage_collector_paused() -> Iterator[None]:
    _pauses.begin()
    try:
        yield
    finally:
        _pauses.end()


def freeze() -> None:
    """Spares the collector, for good, every object that there is now."""
    _has_frozen.set()
    gc.freeze()


@contextmanager
def importing() -> Iterator[None]:
    """Pauses the collector for imports, and spares it looking through them when it restarts."""
    modules_before = len(sys.modules)
    with garbage_collector_paused():
        yield
        if len(sys.modules) == modules_before:
            return  # doing this again and again would keep garbage from ever being collected
        if _has_frozen.is_set():
            gc.freeze()
        elif gc.get_freeze_count() == 0:  # or else the user has frozen some, which must stay so
            gc.freeze()
            gc.unfreeze()  # which leaves every object in the oldest generation
