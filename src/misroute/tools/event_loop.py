"""Runs the application's functions, and gives the `async` ones one event loop for the process.

A client that an `async` function opens belongs to the loop that it was opened in, so every later
call needs that same loop. The loop turns only during a call, in the thread that made the call.
So none of the application's tasks runs without its suite's modules, or without the lock.
"""

import asyncio
import atexit
import contextvars
import inspect
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from misroute.core.variables import ENVIRONMENT_LOCK

_SECONDS_TO_END_TASKS = 2


def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Returns what a function gives, be it `def` or `async def`. Any thread may call this."""

    def finish() -> Any:
        value = function(*args, **kwargs)
        if inspect.isawaitable(value) or inspect.isasyncgen(value):
            return _LOOP.wait_for(value)
        return value

    with ENVIRONMENT_LOCK:
        if _is_inside_a_loop():  # as in a notebook, and a thread can turn only one loop
            return _SPARE_THREAD.submit(contextvars.copy_context().run, finish).result()
        return finish()


def load(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a function as `call` does, with the shared loop as `asyncio.get_event_loop()`.

    Some clients take their loop from there when they are made, which is often at import.
    """

    def with_shared_loop() -> Any:
        previous = _LOOP.make_current()
        try:
            return function(*args, **kwargs)
        finally:
            asyncio.set_event_loop(previous)

    return call(with_shared_loop)


class _SharedLoop:
    def __init__(self) -> None:
        self._runner: asyncio.Runner | None = None
        self._turning = threading.Lock()  # a call outlives a caller who was interrupted
        # Asking a thread for its loop may make one, which would warn if it were dropped unclosed.
        self._displaced: set[asyncio.AbstractEventLoop] = set()

    def wait_for(self, pending: Any) -> Any:
        """Returns the result of an awaitable, or the items of an asynchronous generator."""
        with self._turning:
            try:
                return self._open().run(_result_of(pending), context=contextvars.copy_context())
            except asyncio.CancelledError as error:
                raise RuntimeError("it was cancelled") from error

    def make_current(self) -> asyncio.AbstractEventLoop | None:
        """Makes this the thread's loop, and returns the one that the thread had."""
        previous = None
        quietly = warnings.catch_warnings(action="ignore", category=DeprecationWarning)
        with quietly, suppress(RuntimeError):
            previous = asyncio.get_event_loop()
            self._displaced.add(previous)
        asyncio.set_event_loop(self._open().get_loop())
        return previous

    def close(self) -> None:
        """Cancels the tasks that the application left, and closes the loop."""
        if self._runner is None:
            return
        loop = self._runner.get_loop()
        if loop.is_running() or loop.is_closed():
            return
        loop.set_exception_handler(lambda loop, context: None)  # the run's results are settled
        tasks = asyncio.all_tasks(loop)
        for task in tasks:
            task.cancel()
        if tasks:
            loop.run_until_complete(asyncio.wait(tasks, timeout=_SECONDS_TO_END_TASKS))
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()

    def _open(self) -> asyncio.Runner:
        # The application may have closed the loop that `get_event_loop` gave it.
        if self._runner is None or self._runner.get_loop().is_closed():
            # With a factory, the runner leaves the thread's own loop in place.
            self._runner = asyncio.Runner(loop_factory=_new_loop)
        return self._runner


def _new_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    # time-machine 2.13 to 2.19 stop `time.monotonic` too, so under `now` no sleep would end.
    loop.time = time.perf_counter  # type: ignore[method-assign]
    return loop


async def _result_of(pending: Any) -> Any:
    if inspect.isasyncgen(pending):
        return [item async for item in pending]
    return await pending


def _is_inside_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


_LOOP = _SharedLoop()
_SPARE_THREAD = ThreadPoolExecutor(max_workers=1, thread_name_prefix="misroute-sources")
atexit.register(_LOOP.close)
