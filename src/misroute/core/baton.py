"""Lets the threads that ask a model compute one after another, and wait all at once.

Python runs one thread at a time anyway, but it switches to another at every system call. Threads
whose answers arrive together would each be as late as the last, and the switching itself is slow.
So a thread holds a baton while it computes, and puts it down to wait for the network.

The baton protects nothing. A thread that doesn't get it soon goes on without it.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_PATIENCE_SECONDS = 0.05


class _Hand(threading.local):
    baton: "threading.Lock | None" = None  # the one that this thread shares with others, if any
    holds_it = False


_hand = _Hand()


@contextmanager
def holding(baton: threading.Lock) -> Iterator[None]:
    """Runs the block with a baton that several threads share."""
    _hand.baton = baton
    pick_up()
    try:
        yield
    finally:
        put_down()
        _hand.baton = None


@contextmanager
def aside() -> Iterator[None]:
    """Runs a block that may be slow without the baton."""
    put_down()
    try:
        yield
    finally:
        pick_up()


def put_down() -> None:
    if _hand.baton and _hand.holds_it:
        _hand.holds_it = False
        _hand.baton.release()


def pick_up() -> None:
    if _hand.baton and not _hand.holds_it:
        _hand.holds_it = _hand.baton.acquire(timeout=_PATIENCE_SECONDS)
