"""Does the work that the first answers would wait for, while the first requests are under way."""

import contextlib
import importlib
import threading

from misroute.apis.request import Request
from misroute.apis.toolsets import serialise
from misroute.cassettes.recordings import format_cassette
from misroute.cassettes.store import format_catalogue
from misroute.core.environment import ENVIRONMENT_LOCK
from misroute.core.garbage import importing
from misroute.core.light_imports import fill_postponed
from misroute.reports.files import report_adapter

_SENDING_SECONDS = 0.05  # about how long the first requests take to go out
_CLOSING_SECONDS = 3  # it may be waiting for a function of the user's, which may never return


class WarmUp:
    """It only saves time: whatever it leaves undone, or fails at, is done when it is needed."""

    def __init__(self) -> None:
        self._timer: threading.Timer | None = None
        self._lock = threading.Lock()

    def start(self, request: Request) -> None:
        """Starts it for a request that is about to be sent. A second call does nothing."""
        with self._lock:
            if self._timer is None:
                self._timer = threading.Timer(_SENDING_SECONDS, _warm_up, [request])
                self._timer.daemon = True
                self._timer.start()

    def close(self) -> None:
        """Leaves no import half done, as a process that is forked later would hang in it."""
        with self._lock:
            if self._timer:
                self._timer.cancel()
                self._timer.join(_CLOSING_SECONDS)


def _warm_up(request: Request) -> None:
    with contextlib.suppress(Exception), importing():
        importlib.import_module("misroute.apis.calls_in_text")
        format_catalogue(serialise(request.tools, request.api))
        format_cassette({})
        report_adapter()
        with ENVIRONMENT_LOCK:  # under which a user's function may import the same library
            fill_postponed()
