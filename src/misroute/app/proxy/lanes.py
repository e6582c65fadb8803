"""The proxy of one running suite, which has a port for each of the application's processes."""

import contextlib
import selectors
import socket
import threading
from collections.abc import Callable, Mapping
from typing import Self

from misroute.app.proxy.certificates import Authority
from misroute.app.proxy.classifying import Classifier
from misroute.app.proxy.connections import Connection
from misroute.app.proxy.exchanges import Exchange
from misroute.app.proxy.upstream import Upstream
from misroute.app.proxy.variables import Variables
from misroute.suites.app import Application

_LOOPBACK = "127.0.0.1"


class Proxy:
    """Use it in a `with` block. Safe to share between threads."""

    def __init__(self, app: Application) -> None:
        self._authority = Authority(app.env, app.cwd)
        self._variables = Variables(app, self._authority.variables)
        self._upstream = Upstream(self._variables.meant, self._authority.bundle)
        self._lanes: set[Lane] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def open_lane(self, on_exchange: Callable[[Exchange], None]) -> "Lane":
        """`on_exchange` is called in the thread of the request's connection, and must not block."""
        lane = Lane(self, on_exchange)
        self._lanes.add(lane)
        return lane

    def close(self) -> None:
        for lane in list(self._lanes):
            lane.close()
        self._authority.close()


class Lane:
    """A port of its own for one process, and for whatever that starts."""

    def __init__(self, proxy: Proxy, on_exchange: Callable[[Exchange], None]) -> None:
        self._proxy = proxy
        self._listener = socket.create_server((_LOOPBACK, 0), backlog=1024)
        port = self._listener.getsockname()[1]
        self.url = f"http://{_LOOPBACK}:{port}"
        self._classifier = Classifier(proxy._variables, port, on_exchange)
        self._connections: set[Connection] = set()
        self._closing, self._closed = socket.socketpair()
        self._accepting = threading.Thread(target=self._accept, name="misroute-lane", daemon=True)
        self._accepting.start()

    def variables(self, fillers: Mapping[str, str]) -> dict[str, str]:
        """Returns the process's whole environment, with `app.env` filled in as by `fill`."""
        return self._proxy._variables.for_process(self.url, fillers)

    def fill(self, text: str, fillers: Mapping[str, str]) -> str:
        """Expands `${VAR}`, and then `{url}`, `{python}` and each `{NAME}` of the fillers.

        A provider's key gives its stand-in. Raises InputError for a variable that is not set.
        """
        return self._proxy._variables.fill(text, {"url": f"{self.url}/v1", **fillers})

    def scrub(self, output: str) -> str:
        """Returns what the application printed without secrets."""
        return self._proxy._variables.scrub(output)

    def close(self) -> None:
        """Stops listening. Each connection ends as soon as its open requests are refused."""
        self._proxy._lanes.discard(self)
        self._closing.close()
        self._accepting.join()
        for connection in list(self._connections):
            connection.end()

    def _accept(self) -> None:
        with self._listener, self._closed, selectors.DefaultSelector() as selector:
            selector.register(self._listener, selectors.EVENT_READ)
            selector.register(self._closed, selectors.EVENT_READ)
            self._listener.setblocking(False)
            while all(key.fileobj is self._listener for key, _ in selector.select()):
                with contextlib.suppress(OSError):  # the client has left already
                    self._start(self._listener.accept()[0])

    def _start(self, client: socket.socket) -> None:
        connection = Connection(
            client, self._classifier, self._proxy._authority, self._proxy._upstream
        )
        self._connections.add(connection)

        def serve() -> None:
            try:
                connection.serve()
            finally:
                self._connections.discard(connection)

        threading.Thread(target=serve, name="misroute-connection", daemon=True).start()
