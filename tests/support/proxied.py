"""A proxy with one lane, and programs that run behind it."""

import os
import queue
import subprocess
import sys
from http.client import HTTPConnection
from json import dumps
from urllib.parse import urlsplit

from misroute.app.proxy.lanes import Proxy
from misroute.core.answers import Answer
from misroute.core.errors import Location
from misroute.suites.app import Application

CHAT = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}


class Proxied:
    """`script` gets each exchange. By default, a chat request is answered with `Hello.`."""

    def __init__(self, folder, **keys):
        self.app = Application(Location(folder / "suite.yaml"), [], folder, **keys)
        self.exchanges = queue.Queue()
        self.script = _greet
        self.proxy = Proxy(self.app)
        self.lane = self.proxy.open_lane(self._take)
        self.variables = self.lane.variables({})

    def _take(self, exchange):
        self.exchanges.put(exchange)
        self.script(exchange)

    def next(self):
        return self.exchanges.get(timeout=10)

    def connect(self):
        return HTTPConnection(urlsplit(self.lane.url).netloc, timeout=10)

    def send(self, url, body=None, headers=None, method="POST"):
        """Asks for a whole URL, as a client of a proxy does. Returns the status and the body."""
        if isinstance(body, dict):
            body = dumps(body).encode()
        connection = self.connect()
        connection.request(
            method, url, body, {"content-type": "application/json"} | (headers or {})
        )
        response = connection.getresponse()
        answer = response.status, response.read()
        connection.close()
        return answer

    def run(self, *command):
        done = subprocess.run(
            command,
            env=self.variables,
            cwd=self.app.cwd,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode == os.EX_OK, done.stderr
        return done.stdout.strip()

    def python(self, code):
        return self.run(sys.executable, "-c", code)


def _greet(exchange):
    if exchange.sent:
        exchange.write(Answer(text="Hello."))
    exchange.respond(200, "application/json", b"{}")
