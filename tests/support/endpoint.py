"""A scripted model on loopback. It speaks each API, plain and streamed."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import bodies, gemini


def call(name, /, **arguments):
    return bodies.Call(name, arguments)


@dataclass
class Raw:
    """A response exactly as given. A status of None drops the connection instead."""

    body: object = ""
    status: int | None = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0


@dataclass
class Seen:
    """A request that arrived."""

    path: str
    headers: dict
    body: dict
    time: float = field(default_factory=time.monotonic)

    @property
    def messages(self):
        return self.body.get("messages") or self.body["input"]

    @property
    def prompt(self):
        """The last thing that the user said."""
        if "contents" in self.body:
            return gemini.last_said(self.body)
        said = [each["content"] for each in self.messages if each.get("role") == "user"]
        if self.path.endswith("/converse"):
            said = [block.get("text") for blocks in said for block in blocks]
        return [text for text in said if isinstance(text, str)][-1]

    @property
    def tools(self):
        """Each tool's definition, by name."""
        if "contents" in self.body:
            return gemini.declarations(self.body)
        flat = [tool.get("function", tool) for tool in self.body.get("tools", [])]
        return {tool["name"]: tool for tool in flat}


class Endpoint:
    """`script` is a function of a `Seen`, or a dict by prompt, or one answer for everything.

    An answer is text, `call(...)`, a list of these, a `Raw`, or an iterator of answers.
    With `tls`, an SSL context, it serves HTTPS.
    """

    def __init__(self, tls=None):
        self.script = "Hello."
        self.requests = []
        self.most_at_once = 0
        self._at_once = 0
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.endpoint = self
        scheme = "http"
        if tls:
            scheme = "https"
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{scheme}://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def prompts(self):
        return [request.prompt for request in self.requests]

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            script = self.script
            answer = script(request) if callable(script) else script
            answer = answer.get(request.prompt, "Hello.") if isinstance(answer, dict) else answer
            with self._lock:
                answer = next(answer) if hasattr(answer, "__next__") else answer
            if not isinstance(answer, Raw):
                parts = answer if isinstance(answer, list) else [answer]
                answer = Raw(bodies.render(request.path, parts, request.body))
            time.sleep(answer.delay)
            return answer
        finally:
            with self._lock:
                self._at_once -= 1


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    block_on_close = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        raw = self.server.endpoint.answer(Seen(self.path, headers, body))
        if raw.status is None:
            self.close_connection = True
            return
        text = raw.body if isinstance(raw.body, str | bytes) else json.dumps(raw.body)
        data = text if isinstance(text, bytes) else text.encode()
        kind = "text/event-stream" if data.startswith((b"data:", b"event:")) else "application/json"
        self.send_response(raw.status)
        for name, value in {
            "content-type": kind,
            "content-length": len(data),
            **raw.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        pass
