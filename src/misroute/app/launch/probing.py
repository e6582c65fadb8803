"""The start of a run: the application's start-up requests, and those of the harmless prompt."""

import threading
import time
from collections import Counter
from collections.abc import Callable

from misroute.apis.serving import Sent
from misroute.app.launch.evidence import Words, fold
from misroute.app.launch.invocations import Ended, Invocation
from misroute.app.launch.process import Process
from misroute.app.proxy.exchanges import Exchange
from misroute.core.errors import InputError, shown_path
from misroute.core.text import count, shorten
from misroute.suites.app import Application

_BESIDE_SECONDS = 0.2  # for a request that is sent beside the first


class Startup:
    """The requests that belong to no case. Each new process repeats them."""

    def __init__(self, on_exchange: Callable[[Exchange], None]) -> None:
        self.received: Counter[str] = Counter()  # by kind, for messages
        self.refusal: str | None = None  # why the last unreadable request was refused
        self.last_new = time.monotonic()
        self._on_exchange = on_exchange
        self._contents: set[str] = set()
        self._lock = threading.Lock()

    def take(self, exchange: Exchange) -> None:
        """Takes a request that the application sent before it had a prompt."""
        with self._lock:
            if exchange.refusal:
                self.refusal = exchange.refusal
                return
            self.received[kind_of(exchange)] += 1
            if _content(exchange) not in self._contents:
                self._contents.add(_content(exchange))
                self.last_new = time.monotonic()
        self._on_exchange(exchange)

    def take_if_repeated(self, exchange: Exchange) -> bool:
        if not self._contents or exchange.refusal or _content(exchange) not in self._contents:
            return False
        self._on_exchange(exchange)
        return True

    def seconds_left(self, since: float, timeout: float) -> float:
        """The time starts again with each new request, as an index may take many."""
        return max(since, self.last_new) + timeout - time.monotonic()


def _content(exchange: Exchange) -> str:
    return repr(exchange.sent or exchange.raw)


def kind_of(exchange: Exchange) -> str:
    if exchange.sent:
        return f"a chat request with {count(len(exchange.sent.tools), 'tool')}"
    return "a request that is no chat, such as one for embeddings"


def is_of_probe(exchange: Exchange, probe: Invocation) -> bool:
    """Whether a request comes of the prompt, and not of starting up."""
    if exchange.refusal or (exchange.sent and exchange.sent.tools):
        return True
    text = Words(exchange).text
    return fold(probe.prompt) in text or fold(probe.id) in text


def await_probe(
    app: Application, invocation: Invocation, startup: Startup, port_patience: float
) -> Sent | None:
    """Waits for the probe's first request, which stays unanswered, and returns it if it is a chat.

    Raises InputError if none comes, or a command has only listened for `port_patience` seconds.
    """
    began = portless = time.monotonic()
    event = None
    while event is None and (seconds := startup.seconds_left(began, app.timeout)) > 0:
        event = invocation.next(min(seconds, port_patience / 4))
        if event or not (
            app.command and invocation.process and invocation.process.listening_ports()
        ):
            portless = time.monotonic()
        elif time.monotonic() - max(portless, startup.last_new) > port_patience:
            raise _only_listens(app, invocation.process)
    if isinstance(event, Exchange) and not event.refusal:
        if not app.per_case and invocation.next(_BESIDE_SECONDS):
            return None  # it can't stand for the cases' requests
        return event.sent
    assert invocation.process is not None
    if isinstance(event, Exchange):
        problem = f"sent a request that misroute refused: {event.refusal}"
        remedy = "Have it ask its model in a way that misroute reads (see docs/applications.md)."
        raise failure(app, problem, invocation.process.printed(), remedy)
    raise _never_asked(app, invocation.process, event, startup)


def _only_listens(app: Application, process: Process) -> InputError:
    ports = ", ".join(map(str, process.listening_ports()))
    remedy = "Start a web service with `serve`. If it is only slow, give a `timeout`."
    return failure(app, f"listens on port {ports}, and asks no model", process.printed(), remedy)


def _never_asked(
    app: Application, process: Process, ended: Ended | None, startup: Startup
) -> InputError:
    ending = f"was still running after {app.timeout:g} s (`timeout`)"
    printed = process.printed()
    if ended:
        ending = ended.description
        printed = ended.printed or printed
    problem = f'{ending}, and no request for the prompt "{shorten(app.probe, 80)}" reached misroute'
    remedies = []
    if app.command and (ports := process.listening_ports()):
        remedies.append(f"It listens on port {ports[0]}: start a web service with `serve`.")
    elif ended is None:
        remedies.append("If it is only slow, raise `timeout` under `app`.")
    elif not ended.well:
        remedies.append(_what_to_check(app, printed))
    if app.command and "prompt" not in app.placeholders:
        remedies.append('The prompt went to its standard input, as `command` has no "{prompt}".')
    remedies.append(
        "It may have reached its provider instead, so no case's prompt was given. If it reads its "
        'model\'s address from a variable, name that, as in `env: {LLM_URL: "{url}"}`. If it asks '
        "no model for this prompt, give another harmless one as `probe`."
    )
    return failure(app, problem, printed, " ".join(remedies), startup)


def crashed_at_start(app: Application, ending: str, printed: str, startup: Startup) -> InputError:
    problem = f"{ending} before it could be given a prompt"
    return failure(app, problem, printed, _what_to_check(app, printed), startup)


def _what_to_check(app: Application, printed: str) -> str:
    lacks_module = "ModuleNotFoundError" in printed
    if app.function and lacks_module:
        return "Check `function` and `cwd`. If it has its own environment, give that as `python`."
    if app.function:
        return "Check `function`, `args` and `cwd`."
    remedy = "Check `command` and `cwd`."
    if app.serve:
        remedy = "Check `serve`, `request` and `cwd`."
    if lacks_module:
        remedy += ' There, "{python}" is the Python that runs misroute.'
    return remedy


def failure(
    app: Application, problem: str, printed: str, remedy: str, startup: Startup | None = None
) -> InputError:
    """Returns the one message for a run whose application can take no case."""
    started = app.function or " ".join(app.command or app.serve)
    lines = [
        f"the application {problem}",
        f"{app.way_in + ':':<9} {started}  (in {shown_path(app.cwd)}/)",
    ]
    if startup:
        for kind, times in startup.received.most_common(3):
            lines.append(f"at start: {times} x {kind}")
        if startup.refusal:
            lines.append(f"refused:  {startup.refusal}")
    lines.append("printed:  " + (printed.replace("\n", "\n            ") or "nothing"))
    return InputError("\n  ".join(lines), remedy, app.at)
