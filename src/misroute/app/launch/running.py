"""An application for the length of one run."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Self

from misroute.apis.serving import Sent
from misroute.app.launch.command import Commands
from misroute.app.launch.invocations import Invocation
from misroute.app.launch.probing import Startup, await_probe, failure
from misroute.app.launch.process import Process, Watchdog
from misroute.app.launch.resident import Resident
from misroute.app.proxy.exchanges import Exchange
from misroute.app.proxy.lanes import Proxy
from misroute.core.errors import InputError
from misroute.core.jsontext import JsonObject
from misroute.suites.app import Application

_MOST_HANGS = 3  # if no case has got any further, the others are not tried


class Running:
    """Starts and probes the application on entry, and ends all its processes on exit.

    Entry raises the InputError that says why the application can take no case. `invoke` may be
    called from many threads at once.

    `on_startup_exchange` is given the requests that belong to no case, and must not block. It gets
    each of them again from every new process. `first_input` is the first case's `input`.
    A command that has only listened on a port for `port_patience` seconds is taken for a service.
    """

    _way_in: Commands | Resident

    def __init__(
        self,
        app: Application,
        on_startup_exchange: Callable[[Exchange], None],
        first_input: JsonObject | None = None,
        *,
        port_patience: float = math.inf,
    ) -> None:
        self.app = app
        self.probe_id = ""  # what `{id}` stood for, beside `app.probe`
        self.probe_request: Sent | None = None  # the probe's first request, if that was a chat
        self._first_input = first_input or {}
        self._port_patience = port_patience
        self._startup = Startup(on_startup_exchange)
        self._stack = ExitStack()
        self._has_progressed = False
        self._hangs = 0
        self._failure: InputError | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self.unprobed())
            self._probe()
            self._stack = stack.pop_all()
        return self

    @contextmanager
    def unprobed(self) -> Iterator[None]:
        """Takes the place of entering, for an application that gets only the harmless prompt."""
        with ExitStack() as stack:
            proxy = stack.enter_context(Proxy(self.app))
            watchdog = Watchdog()
            stack.callback(watchdog.close)
            new_process = partial(Process, self.app, proxy, watchdog)
            if self.app.command:
                self._way_in = Commands(self.app, new_process, self._startup)
            else:
                self._way_in = Resident(self.app, new_process, self._startup)
            stack.callback(self._way_in.close)
            yield

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @contextmanager
    def invoke(
        self, prompt: str, case_input: JsonObject | None = None, *, alone: bool = False
    ) -> Iterator[Invocation]:
        """Waits until the case may start, and gives the application its prompt.

        Leaving refuses what is still open. It ends a command, and waits for any other call to
        return. Once the application can take no more cases, it always raises the same InputError.
        """
        if self._failure:
            raise self._failure
        with self._way_in.invoke(prompt, case_input or {}, alone=alone) as invocation:
            yield invocation
            self._note_hang(invocation)

    def _probe(self) -> None:
        probing = self._way_in.invoke(self.app.probe, self._first_input, alone=True, is_probe=True)
        with probing as invocation:
            self.probe_id = invocation.id
            try:
                self.probe_request = await_probe(
                    self.app, invocation, self._startup, self._port_patience
                )
            except InputError:
                self._way_in.close()  # so as not to wait for a call that hangs
                raise

    def _note_hang(self, invocation: Invocation) -> None:
        self._has_progressed |= invocation.has_progressed
        if self._has_progressed or invocation.idle_seconds < self.app.timeout * 0.9:
            return
        self._hangs += 1
        if self._hangs >= _MOST_HANGS and invocation.process and not self._failure:
            problem = f"hung for {self.app.timeout:g} s (`timeout`) in each of the first cases"
            remedy = "Find what it waits for. If it is only slow, raise `timeout` under `app`."
            self._failure = failure(self.app, problem, invocation.process.printed(), remedy)
