"""One small agent as a command, a web service and a function, and a model's side for it."""

import json
import textwrap
from concurrent.futures import ThreadPoolExecutor

from misroute.app.launch.invocations import Ambiguous, Ended
from misroute.app.launch.running import Running
from misroute.core.errors import Location
from misroute.core.vault import Vault
from misroute.suites.app import read_app

_PRELUDE = """\
import json, os, subprocess, sys, threading, time
from http.client import HTTPConnection
from urllib.parse import urlsplit

open("starts.log", "a").write(f"{os.getpid()}\\n")

def ask(*texts, tools=True, **more):
    messages = [{"role": "user", "content": text} for text in texts]
    body = {"model": "m", "messages": messages, **more}
    if tools:
        body["tools"] = [{"type": "function", "function": {"name": "get_order"}}]
    url = urlsplit(os.environ["OPENAI_BASE_URL"])
    connection = HTTPConnection(url.netloc)
    connection.request("POST", url.path + "/chat/completions", json.dumps(body))
    response = connection.getresponse()
    if response.status != 200:
        raise RuntimeError(f"HTTP {response.status}")
    return json.load(response)["text"]

"""

_MAIN = """
if __name__ == "__main__" and "PORT" not in os.environ:
    answer(*sys.argv[1:])
elif __name__ == "__main__":
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            global seen
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            seen = [self.command, self.path, self.headers["x-plan"], body.decode()]
            try:
                status = answer(*json.loads(body)) if body[:1] == b"[" else answer(json.dumps(seen))
            except Exception as error:
                print(repr(error))
                status = 500
            self.send_response(status if isinstance(status, int) else 200)
            self.end_headers()

        do_GET = do_PUT = do_POST

    ThreadingHTTPServer.request_queue_size = 64
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""

WAYS = ["command", "serve", "function"]


def make_app(folder, way, code, given=("{prompt}",), **keys):
    """Writes agent.py, whose `code` defines `answer`, and returns it as an application."""
    (folder / "agent.py").write_text(_PRELUDE + textwrap.dedent(code) + _MAIN)
    start = ["{python}", "-S", "agent.py"]
    entries = {
        "command": {"command": [*start, *given]},
        "serve": {"serve": start, "request": {"path": "/chat", "json": list(given)}},
        "function": {"function": "agent.py:answer", "args": list(given)},
    }
    return read_app(entries[way] | keys, Location(folder / "shop.eval.yaml", 1), [], Vault())


def texts(exchange):
    return [message["content"] for message in exchange.sent.fields["messages"]]


def reply(exchange, text):
    exchange.respond(200, "application/json", json.dumps({"text": text}).encode())


def running(app, first_input=None):
    return Running(app, lambda exchange: reply(exchange, "started"), first_input)


def play(run, prompt, case_input=None, side=lambda prompt: "ok", hold=lambda: None):
    """Returns the texts of the first request with tools, or how the application ended."""
    for alone in (False, True, True):
        try:
            with run.invoke(prompt, case_input, alone=alone) as invocation:
                while True:
                    event = invocation.next(run.app.timeout)
                    if event is None or isinstance(event, Ended):
                        return event
                    if event.sent.tools:
                        hold()
                        return texts(event)
                    invocation.knows(side(prompt))
                    reply(event, side(prompt))
        except Ambiguous:
            continue
    raise AssertionError("still ambiguous in a new process")


def play_all(run, prompts, **options):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda prompt: play(run, prompt, **options), prompts))


def starts(folder):
    return [int(pid) for pid in (folder / "starts.log").read_text().split()]
