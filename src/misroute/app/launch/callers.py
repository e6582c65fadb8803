"""The two kinds of application that start once: how each is started, and given a prompt."""

import contextlib
import http.client
import itertools
import json
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import quote, urlencode

from misroute.app.launch import worker
from misroute.app.launch.invocations import Ended, Invocation
from misroute.app.launch.probing import Startup, crashed_at_start, failure
from misroute.app.launch.process import Process, describe_exit
from misroute.core.errors import InputError, shown_path
from misroute.core.text import one_line
from misroute.core.variables import header_problem
from misroute.suites.app import Application

_SHOWN_BYTES = 2000  # of a response that is an error
_SECONDS_TO_DIE = 0.5  # from dropping a connection to having exited

OnEnd = Callable[[Ended], None]


class Caller(Protocol):
    def start(self, on_exit: Callable[[int], None]) -> None:
        """Starts the process."""

    def is_ready(self, within: float) -> bool:
        """Whether it can be given a prompt, or has exited."""

    def not_ready(self) -> tuple[str, str]:
        """Returns the problem and the remedy for one that never is."""

    def call(self, invocation: Invocation, prompt: str, on_end: OnEnd) -> None:
        """Gives it a prompt, and returns at once. If the process dies, there is no `on_end`."""


def await_ready(app: Application, caller: Caller, process: Process, startup: Startup) -> None:
    began = time.monotonic()
    while not caller.is_ready(within=0.01):
        if startup.seconds_left(began, app.timeout) <= 0:
            problem, remedy = caller.not_ready()
            problem += f" after {app.timeout:g} s (`timeout`)"
            remedy += " If it is only slow to start, raise `timeout` under `app`."
            raise failure(app, problem, process.printed(), remedy, startup)
    if process.has_exited() and process.popen:
        ending = describe_exit(process.popen.returncode)
        raise crashed_at_start(app, ending, process.printed(), startup)


class Service:
    """`serve`: a web service on a loopback port."""

    def __init__(self, app: Application, process: Process) -> None:
        assert app.request is not None
        self._app = app
        self._request = app.request
        self._process = process
        self._host = "127.0.0.1"
        with socket.create_server((self._host, 0)) as free:
            self._port: int = free.getsockname()[1]
        process.use_port(self._port)

    def start(self, on_exit: Callable[[int], None]) -> None:
        fillers = self._process.fillers()
        command = [self._process.fill_text(word, fillers) for word in self._app.serve]
        self._process.start(command, on_exit, fillers)

    def is_ready(self, within: float) -> bool:
        for host in ("127.0.0.1", "::1"):  # `localhost` is either
            with contextlib.suppress(OSError), socket.create_connection((host, self._port), 1):
                self._host = host
                return True
        return self._process.has_exited(within)

    def not_ready(self) -> tuple[str, str]:
        remedy = 'Give it "{port}" in `serve`, or have it read the variable PORT.'
        if ports := self._process.listening_ports():
            remedy = f"It listens on port {ports[0]}. {remedy}"
        return "was not listening on the port that misroute gave it", remedy

    def call(self, invocation: Invocation, prompt: str, on_end: OnEnd) -> None:
        fillers = self._process.fillers(invocation, prompt)

        def filled(texts: dict[str, str]) -> dict[str, str]:
            return {key: self._process.fill_text(text, fillers) for key, text in texts.items()}

        for_path = {name: quote(text, safe="") for name, text in fillers.items()}
        path = self._process.fill_text(self._request.path, for_path)
        path = quote("/" + path.removeprefix("/"), safe="/?&=%:@!$'()*+,;")
        headers = {}
        body = None
        if self._request.form:
            headers["content-type"] = "application/x-www-form-urlencoded"
            body = urlencode(filled(self._request.form)).encode()
        elif self._request.json_body is not None:
            headers["content-type"] = "application/json"
            body = json.dumps(
                self._process.fill(self._request.json_body, invocation, prompt)
            ).encode()
        for name, value in filled(self._request.headers).items():
            headers[name.lower()] = value
        if problem := header_problem(headers):
            on_end(Ended(False, False, f"could not be given the case, as {problem}"))
            return
        method = self._request.method or ("POST" if body else "GET")
        request = (method.upper(), path, body, headers)
        threading.Thread(target=self._send, args=(request, on_end), daemon=True).start()

    def _send(self, request: tuple[str, str, bytes | None, dict[str, str]], on_end: OnEnd) -> None:
        since = self._process.output_size
        try:
            connection = http.client.HTTPConnection(self._host, self._port)
            with contextlib.closing(connection):
                connection.request(*request)
                response = connection.getresponse()
                start = response.read(_SHOWN_BYTES)
                while response.read(65536):
                    pass
        except (OSError, ValueError, http.client.HTTPException) as error:
            if not self._process.has_exited(within=_SECONDS_TO_DIE):
                description = f"gave no whole response ({type(error).__name__})"
                on_end(Ended(False, False, description, self._process.printed(since)))
            return
        description = f"answered with HTTP {response.status}"
        refused = str(response.status) in self._app.refuses
        if refused or 200 <= response.status < 300:
            on_end(Ended(True, refused, description))
            return
        said = response.getheader("location") or one_line(start.decode("utf-8", "replace"), 300)
        if said:
            description += f" ({said})"
        on_end(Ended(False, False, description, self._process.printed(since)))


class Function:
    """`function`: worker.py calls it, in the application's own Python."""

    def __init__(self, app: Application, process: Process) -> None:
        self._app = app
        self._process = process
        self._is_ready = threading.Event()
        self._numbers = itertools.count()
        self._waiting: dict[int, tuple[int, OnEnd]] = {}  # each with the size of the output then
        self._lock = threading.Lock()

    def start(self, on_exit: Callable[[int], None]) -> None:
        assert self._app.function is not None
        place = self._app.function.rpartition(":")[0]
        if place.endswith(".py") and self._app.cwd.is_dir() and not self._app.files:
            problem = f"there is no file {shown_path(self._app.cwd / place)}"
            remedy = "Correct `function`. Its path starts from `cwd`."
            raise InputError(problem, remedy, self._app.at)
        python = self._process.fill_text(self._app.python, {})
        if Path(python).name != python:
            python = str(self._app.cwd / Path(python).expanduser())
        command = [python, worker.__file__, self._app.function]
        self._process.start(command, on_exit, {}, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        threading.Thread(target=self._read_reports, daemon=True).start()

    def is_ready(self, within: float) -> bool:
        return self._is_ready.wait(within) or self._process.has_exited()

    def not_ready(self) -> tuple[str, str]:
        remedy = 'Put its main program, if it has one, under `if __name__ == "__main__":`.'
        return "was still being imported", remedy

    def call(self, invocation: Invocation, prompt: str, on_end: OnEnd) -> None:
        call = {"args": self._app.args, "kwargs": self._app.kwargs}
        call = self._process.fill(call, invocation, prompt)
        popen = self._process.popen
        assert popen is not None
        assert popen.stdin is not None
        with self._lock, contextlib.suppress(OSError, ValueError):  # it has died
            number = next(self._numbers)
            self._waiting[number] = (self._process.output_size, on_end)
            popen.stdin.write(json.dumps(call | {"number": number}).encode() + b"\n")
            popen.stdin.flush()

    def _read_reports(self) -> None:
        popen = self._process.popen
        assert popen is not None
        assert popen.stdin is not None
        assert popen.stdout is not None
        with popen.stdout:
            for line in popen.stdout:
                if line.startswith(worker.MARK.encode()):
                    self._take(json.loads(line[len(worker.MARK) :]))
        with self._lock, contextlib.suppress(OSError):
            popen.stdin.close()

    def _take(self, report: dict[str, Any]) -> None:
        if "ready" in report:
            self._is_ready.set()
            return
        since, on_end = self._waiting.pop(report["number"])
        if "names" not in report:
            on_end(Ended(True, False, "returned"))
            return
        description = f"raised {report['names'][0]}"
        if set(report["names"]).intersection(self._app.refuses):
            on_end(Ended(True, True, description))
        else:
            printed = self._process.printed(since, report["traceback"])
            on_end(Ended(False, False, description, printed))
