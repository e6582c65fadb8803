"""Listens on loopback in a provider's place, and hands each request to whoever waits for one."""

import contextlib
import queue
import socketserver
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from misroute.apis.serving import Sent, Served, as_json
from misroute.apis.table import APIS
from misroute.core import limits
from misroute.files.jsonfile import parse_json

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
