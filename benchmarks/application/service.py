"""The application as a web service, on the port in `PORT`."""

import contextlib
import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import agent
import openai


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        prompt = json.loads(self.rfile.read(int(self.headers["content-length"])))["message"]
        status = 502
        with contextlib.suppress(openai.APIError):
            agent.answer(prompt)
            status = 200
        self.send_response(status)
        self.send_header("content-length", "0")
        self.end_headers()


class Server(ThreadingHTTPServer):
    request_queue_size = 128


Server(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
