"""One start of an application: misroute listens, and answers until the wanted request comes."""

import contextlib
import queue
import socketserver
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from misroute.apis.serving import Sent, Served, as_json
from misroute.apis.table import APIS
from misroute.app.handoffs import call_id, calling
from misroute.app.process import Environment, Running, started
from misroute.core import limits
from misroute.core.answers import Answer, Call
from misroute.core.errors import InputError, shown_path
from misroute.core.jsontext import compact, without
from misroute.core.text import count, shorten
from misroute.files.jsonfile import parse_json
from misroute.suites.app import Application

# No model sees these, and they often differ from run to run.
_DROPPED_KEYS = ("user", "metadata", "prompt_cache_key", "safety_identifier", "requestMetadata")
_POLL_SECONDS = 0.02
_LAST_LINES = 20
_REFUSAL = as_json({"error": {"message": "misroute answers only requests to a model"}})


@dataclass(frozen=True)
class Arrival:
    """A request, without its headers and its query. They may hold secrets, and are never kept."""

    line: str  # such as `POST /v1/responses`
    sent: Sent | None  # None if it is no request to a model; it has been refused
    response: Future[Served | None] = field(default_factory=Future)  # None hangs up


class Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_address[1]}"
        self.arrivals: queue.Queue[Arrival] = queue.Queue()
        self.all_arrivals: list[Arrival] = []


@contextlib.contextmanager
def listening() -> Iterator[Listener]:
    """Listens on a free port until the block ends, and then hangs up on all that still wait."""
    with Listener() as listener:
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield listener
        finally:
            listener.shutdown()
            for arrival in listener.all_arrivals:
                if not arrival.response.done():
                    arrival.response.set_result(None)


class _Handler(BaseHTTPRequestHandler):
    server: Listener

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # the application was ended
            super().handle()

    def do_POST(self) -> None:
        path = urlsplit(self.path).path
        line = f"{self.command} {path}"
        try:
            arrival = Arrival(line, _read_request(path, self._body()))
        except ValueError as error:
            arrival = Arrival(f"{line}, whose body can't be read ({error})", None)
        self.server.all_arrivals.append(arrival)
        if arrival.sent is None:
            self._respond(404, _REFUSAL)
            return
        self.server.arrivals.put(arrival)
        served = arrival.response.result()
        if served is not None:
            self._respond(200, served)

    do_GET = do_HEAD = do_PUT = do_POST

    def log_message(self, format: str, *args: object) -> None:
        """Logs nothing: an address may hold a key."""

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("transfer-encoding", "").lower():
            return self._read(int(self.headers.get("content-length", 0)), 0)
        body = bytearray()
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            body += self._read(size, len(body))
            self.rfile.readline()
        self.rfile.readline()
        return bytes(body)

    def _read(self, size: int, so_far: int) -> bytes:
        if size + so_far > limits.RESPONSE_BYTES:
            raise ValueError(f"it is larger than {limits.RESPONSE_BYTES // limits.MB} MB")
        return self.rfile.read(size)

    def _respond(self, status: int, served: Served) -> None:
        self.send_response(status)
        self.send_header("content-type", served.content_type)
        self.send_header("content-length", str(len(served.body)))
        self.end_headers()
        self.wfile.write(served.body)


def _read_request(path: str, data: bytes) -> Sent | None:
    if not data:
        return None
    body = parse_json(data)
    if not isinstance(body, dict):
        return None
    for api in APIS.values():
        if sent := api.serving.read(path, body):
            return sent
    return None


def take_request(app: Application, prompt: str, handoffs: Sequence[Call] = ()) -> Sent:
    """Starts the application, makes the handoffs, and returns its next request that offers tools.

    That request is never answered. Raises InputError, with all that it did, if none comes.
    """
    __tracebackhide__ = True  # its variables hold the environment
    with listening() as listener:
        environment = Environment(app, listener.address, prompt)
        with started(app, environment, prompt) as running:
            exchange = _Exchange(app, handoffs, listener, running)
            sent = exchange.wait()
            if sent is not None:
                return _as_seen(app, sent)
            failure = exchange.failure(environment)
    if exchange.after_handoffs:
        # An agent with no tools, from which the handoff is hidden, looks just like a guardrail.
        anyway = _sent_anyway(app, prompt, handoffs)
        for candidate in exchange.after_handoffs:
            if app.pinned(_as_seen(app, candidate)) not in anyway:
                return _as_seen(app, candidate)
    raise failure


def _sent_anyway(app: Application, prompt: str, handoffs: Sequence[Call]) -> list[Sent]:
    """Returns the requests that the application sends if the last handoff is not made."""
    __tracebackhide__ = True
    with listening() as listener:
        environment = Environment(app, listener.address, prompt)
        with started(app, environment, prompt) as running:
            _Exchange(app, [*handoffs[:-1], None], listener, running).wait()
    requests = []
    for arrival in listener.all_arrivals:
        if arrival.sent:
            requests.append(app.pinned(_as_seen(app, arrival.sent)))
    return requests


def _as_seen(app: Application, sent: Sent) -> Sent:
    """Returns the request without secrets, and without the keys that no model sees."""
    return app.masked(replace(sent, fields=without(sent.fields, _DROPPED_KEYS)))


class _Exchange:
    def __init__(
        self,
        app: Application,
        handoffs: Sequence[Call | None],
        listener: Listener,
        running: Running,
    ) -> None:
        """In the place of a handoff, None stands for an answer of text."""
        self.after_handoffs: list[Sent] = []  # the requests without tools since the last one
        self._app = app
        self._handoffs = handoffs
        self._made = 0  # of the handoffs
        self._listener = listener
        self._running = running

    def wait(self) -> Sent | None:
        """Answers requests until the wanted one comes, the application exits or time is up."""
        deadline = time.monotonic() + self._app.timeout
        while time.monotonic() < deadline:
            has_exited = self._running.process.poll() is not None
            try:
                arrival = self._listener.arrivals.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if has_exited:
                    break
                continue
            if wanted := self._take_or_answer(arrival):
                return wanted
        return None

    def _take_or_answer(self, arrival: Arrival) -> Sent | None:
        sent = arrival.sent
        assert sent is not None
        is_last = self._made == len(self._handoffs)
        if is_last and sent.tools:
            return sent
        if is_last and self._made:  # the last agent may have no tools
            if call_id(self._made - 1) in compact(sent.fields):
                return sent
            self.after_handoffs.append(sent)
        answer = Answer(text=self._app.reply)
        if not is_last and sent.tools:
            if call := self._handoffs[self._made]:
                answer = calling(call, self._made)
            self._made += 1
        arrival.response.set_result(APIS[sent.api].serving.write(answer, sent))
        return None

    def failure(self, environment: Environment) -> InputError:
        status = self._running.process.poll()
        ending = f"exited with status {status}"
        if status is None:
            ending = f"was still running after {self._app.timeout:g} s (`timeout`)"
        lacking = "had sent no request that offers tools"
        if self._made:
            handoff = shorten(str(self._handoffs[self._made - 1]), 200)
            lacking = f"had asked no other agent since it was told to call {handoff}"
        output = environment.scrub(self._running.last_output())
        lines = [
            f"the application {ending}, and {lacking}",
            f"command:  {' '.join(self._app.command)}  (in {shown_path(self._app.cwd)}/)",
            f"received: {environment.scrub(self._received())}",
            f"set:      {', '.join(environment.urls)}, and dummy keys",
            f"printed:  {_last_lines(output)}",
        ]
        remedy = self._remedy(status, output, environment.takes_input)
        return InputError("\n  ".join(lines), remedy, self._app.at)

    def _received(self) -> str:
        kinds: Counter[str] = Counter()
        for arrival in self._listener.all_arrivals:
            if arrival.sent is None:
                kinds[f"{arrival.line} (refused)"] += 1
            else:
                kinds[f"{arrival.line} with {count(len(arrival.sent.tools), 'tool')}"] += 1
        parts = []
        for kind, times in kinds.most_common(5):
            parts.append(f"{times} x {shorten(kind, 200)}")
        return "; ".join(parts) or "no request"

    def _remedy(self, status: int | None, output: str, takes_input: bool) -> str:
        arrivals = self._listener.all_arrivals
        requests = [arrival.sent for arrival in arrivals if arrival.sent]
        replied = (
            f"Its requests without tools were answered with `{shorten(self._app.reply, 60)}`. "
            "If it needs another answer to go on, give that as `reply`."
        )
        if self._made:
            remedy = "List under `handoffs` only tools that pass control to another agent."
            if not all(sent.tools for sent in requests):
                return f"{replied} {remedy}"
            return remedy
        if requests:
            return f"{replied} If it offers tools only for some prompts, set `per_case: true`."
        if arrivals:
            return f"misroute takes requests of these APIs: {', '.join(APIS)}. Have it use one."
        remedies = [
            "If it reads its model's address from another variable, name that under `env`, as in "
            '`env: {LLM_URL: "{url}"}`.'
        ]
        if status is None:
            remedies.append("If it is only slow to start, raise `timeout` under `app`.")
        elif status != 0:
            remedies.insert(0, "Check `command` and `cwd`.")
        if "Bearer authorization requires an HTTPS" in output:
            return (
                "It sets AWS_BEARER_TOKEN_BEDROCK itself, perhaps from a .env file, and boto3 then "
                "refuses misroute's address. Keep it from that, as with "
                '`env: {PYTHON_DOTENV_DISABLED: "1"}`.'
            )
        if "ModuleNotFoundError" in output:
            remedies.append('In `command`, "{python}" is the Python that runs misroute.')
        if takes_input:
            remedies.append(
                'The prompt went to its standard input, as `command` has no "{prompt}".'
            )
        return " ".join(remedies)


def _last_lines(output: str) -> str:
    lines = [shorten(line, 300) for line in output.strip().splitlines()[-_LAST_LINES:]]
    return "\n            ".join(lines) or "nothing"
