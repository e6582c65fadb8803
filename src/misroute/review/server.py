"""Serves the review page on 127.0.0.1."""

import logging
import socket
from collections.abc import Sequence
from contextlib import ExitStack

from waitress.server import create_server

from misroute.core.errors import InputError
from misroute.review.app import create_app
from misroute.review.desk import Desk
from misroute.review.guard import Guard

_THREADS = 8


class Server:
    """It listens from the start, and answers once `run` is called."""

    def __init__(self, desks: Sequence[Desk], port: int = 0) -> None:
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except (OSError, OverflowError):
            remedy = "Leave out --port to get a free one."
            raise InputError(f"port {port} is in use, or not allowed", remedy) from None
        logging.getLogger("waitress").setLevel(logging.CRITICAL)  # it would log the token
        self._desks = desks
        guard = Guard(create_app(), desks)
        self._server = create_server(guard, sockets=[listener], threads=_THREADS)
        self.address = f"http://127.0.0.1:{listener.getsockname()[1]}/{next(iter(guard.desks))}/"

    def run(self) -> None:
        """Returns after Ctrl-C, once all that the pages have started has ended."""
        with ExitStack() as stack:
            for desk in self._desks:
                stack.callback(desk.jobs.close)
            self._server.run()
