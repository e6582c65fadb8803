"""One play of a case in the application: the requests that it sends, and how it ends."""

import queue
import threading
import uuid
from dataclasses import dataclass
from typing import TYPE_CHECKING

from misroute.app.proxy.exchanges import Exchange
from misroute.core.errors import InputError
from misroute.core.jsontext import JsonObject

if TYPE_CHECKING:
    from misroute.app.launch.process import Process

CASE_IS_OVER = "misroute has ended this case, and answers no more of its requests"


@dataclass(frozen=True)
class Ended:
    """The application has finished with a prompt."""

    well: bool  # exit status 0, HTTP 2xx, a return, or one of `refuses`
    refused: bool  # one of `refuses`
    description: str  # follows "the application", as in "exited with status 1"
    printed: str = ""  # its last output, without secrets; empty if it ended well


class Ambiguous(Exception):
    """Other cases may have affected this play. Play it again with `alone=True`.

    A play with `alone=True` may raise it once more, and the next play then gets a new process.
    """


class Invocation:
    """One play of a case in the application. `Running.invoke` makes one, and ends it."""

    def __init__(self, prompt: str, case_input: JsonObject) -> None:
        self.id = str(uuid.uuid4())  # what `{id}` stands for
        self.prompt = prompt
        self.input = case_input
        self.process: Process | None = None
        self.has_left = False
        self.has_progressed = False  # it has offered tools, or ended
        self.idle_seconds = 0.0  # waited in vain since its last event, with no request open
        self._events: queue.SimpleQueue[Exchange | Ended | None] = queue.SimpleQueue()
        self._exchanges: list[Exchange] = []
        self._interruption: Ambiguous | InputError | None = None
        self._lock = threading.Lock()

    def next(self, timeout: float) -> Exchange | Ended | None:
        """Returns what the application does next, or None if it does nothing in that time.

        Raises Ambiguous, or the InputError that says why the application can take no more cases.
        """
        try:
            event = self._events.get(timeout=max(timeout, 0))
            self.idle_seconds = 0
        except queue.Empty:
            event = None
            if not any(exchange.is_open for exchange in self._exchanges):
                self.idle_seconds += max(timeout, 0)
        if self._interruption:
            raise self._interruption
        return event

    def knows(self, text: str) -> None:
        """Notes an answer's text, or a call's id, before the application is given it."""

    def say(self, text: str) -> None:
        """Gives a later user message, after `Ended`. It needs `takes_later_messages`."""
        raise ValueError("a command takes only one message")

    @property
    def is_active(self) -> bool:
        return not self.has_left and self._interruption is None

    @property
    def was_refused(self) -> bool:
        """Whether any of its requests got an error."""
        return any(each.reply and each.reply.status >= 400 for each in self._exchanges)

    def deliver(self, exchange: Exchange) -> None:
        with self._lock:
            if self.is_active:
                self._exchanges.append(exchange)
                self.has_progressed |= bool(exchange.sent and exchange.sent.tools)
                self._events.put(exchange)
                return
        exchange.refuse(CASE_IS_OVER)

    def end(self, ended: Ended) -> None:
        self.has_progressed = True
        self._events.put(ended)

    def interrupt(self, interruption: Ambiguous | InputError) -> None:
        """Has `next` raise it, now and from now on."""
        self._interruption = self._interruption or interruption
        self._events.put(None)

    def leave(self) -> None:
        """Refuses the requests that are still open, and all later ones."""
        with self._lock:
            self.has_left = True
        for exchange in self._exchanges:
            exchange.refuse(CASE_IS_OVER)
