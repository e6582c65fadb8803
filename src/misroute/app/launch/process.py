"""Starts an application's processes, keeps what they print, and ends them all."""

import contextlib
import json
import mmap
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import psutil

from misroute.app.launch.invocations import Invocation
from misroute.app.proxy.exchanges import Exchange
from misroute.app.proxy.lanes import Proxy
from misroute.core.errors import InputError, shown_path
from misroute.core.jsontext import map_texts
from misroute.core.text import shorten
from misroute.suites.app import Application, input_value
from misroute.suites.fields import PLACEHOLDER

RUN_IS_OVER = "the run was ended"

_WATCHDOG = Path(__file__).with_name("watchdog.py")
_LAST_BYTES = 16_000
_LAST_LINES = 20


class Watchdog:
    """Starts the processes of one run, so that none outlives it."""

    def __init__(self) -> None:
        self._mark = f"MISROUTE_RUN_{uuid.uuid4().hex.upper()}"
        self._lock = threading.Lock()
        command = [sys.executable, "-P", str(_WATCHDOG), self._mark]
        self._popen = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        assert self._popen.stdin is not None
        self._input = self._popen.stdin

    def start(
        self, command: list[str], variables: dict[str, str], **options: Any
    ) -> "subprocess.Popen[bytes]":
        __tracebackhide__ = True  # its variables hold the environment
        with self._lock:
            if self._input.closed:
                raise OSError(RUN_IS_OVER)
            variables = variables | {self._mark: "1"}
            popen = subprocess.Popen(command, env=variables, start_new_session=True, **options)
            self._tell(popen.pid)
        return popen

    def forget(self, pid: int) -> None:
        with self._lock:
            if not self._input.closed:
                self._tell(-pid)

    def close(self) -> None:
        """Returns once every process has been ended."""
        with self._lock:
            self._input.close()
        self._popen.wait()

    def _tell(self, number: int) -> None:
        self._input.write(f"{number}\n".encode())
        self._input.flush()


class Process:
    """One process of the application, with a lane of its own."""

    def __init__(
        self,
        app: Application,
        proxy: Proxy,
        watchdog: Watchdog,
        on_exchange: Callable[[Exchange], None],
    ) -> None:
        self._app = app
        self._watchdog = watchdog
        self._lane = proxy.open_lane(on_exchange)
        self._port: int | None = None
        self._output = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - `close` closes it
        self._has_exited = threading.Event()
        self._lock = threading.Lock()
        self.popen: subprocess.Popen[bytes] | None = None

    def use_port(self, port: int) -> None:
        self._port = port

    def fill(self, template: Any, invocation: Invocation, prompt: str) -> Any:
        """Fills in the placeholders of a JSON value. A whole input keeps its type."""
        fillers = self.fillers(invocation, prompt)

        def filled(text: str) -> Any:
            if (whole := PLACEHOLDER.fullmatch(text)) and whole[1].startswith("input."):
                return self._input(invocation, whole[1])
            return self.fill_text(text, fillers)

        return map_texts(template, filled)

    def fill_text(self, text: str, fillers: dict[str, str]) -> str:
        return self._lane.fill(text, fillers)

    def fillers(self, invocation: Invocation | None = None, prompt: str = "") -> dict[str, str]:
        """Returns the text for each placeholder, by its name."""
        fillers = {}
        if self._port:
            fillers["port"] = str(self._port)
        if invocation:
            fillers |= {"prompt": prompt, "id": invocation.id}
            for name in self._app.placeholders:
                if name.startswith("input."):
                    fillers[name] = _as_text(self._input(invocation, name))
        return fillers

    def start(
        self,
        command: list[str],
        on_exit: Callable[[int], None],
        fillers: dict[str, str],
        *,
        stdin: IO[bytes] | int = subprocess.DEVNULL,
        stdout: int | None = None,
    ) -> None:
        """Runs a command whose placeholders are filled. Raises InputError if it can't."""
        __tracebackhide__ = True  # its variables hold the environment
        variables = self._lane.variables(fillers)
        if self._port:
            variables["PORT"] = str(self._port)
        try:
            self.popen = self._watchdog.start(
                command,
                variables,
                cwd=self._app.cwd,
                stdin=stdin,
                stdout=stdout or self._output,
                stderr=self._output,
            )
        except (OSError, ValueError) as error:
            raise _not_started(self._app, command[0], error) from None
        threading.Thread(target=self._wait, args=(self.popen, on_exit), daemon=True).start()

    def has_exited(self, within: float = 0) -> bool:
        return self._has_exited.wait(within)

    @property
    def output_size(self) -> int:
        with self._lock:
            if self._output.closed:
                return 0
            return os.fstat(self._output.fileno()).st_size

    def printed(self, since: int = 0, more: str = "") -> str:
        """Returns its last lines, without secrets, even those that are a word."""
        data = b""
        size = self.output_size
        with self._lock:
            if size > since and not self._output.closed:
                # Reading the file would move the position that the process shares with us.
                with mmap.mmap(self._output.fileno(), size, access=mmap.ACCESS_READ) as mapped:
                    data = mapped[max(since, size - _LAST_BYTES) :]
        if len(data) == _LAST_BYTES:
            data = re.sub(rb"^\S*", b"", data)  # the cut may be inside a secret
        output = self._lane.scrub(data.decode("utf-8", "replace") + more)
        lines = output.strip().splitlines()[-_LAST_LINES:]
        return "\n".join(shorten(line, 300) for line in lines)

    def listening_ports(self) -> list[int]:
        ports = set()
        for process in self._family():
            with contextlib.suppress(psutil.Error):
                for connection in process.net_connections("tcp"):
                    if connection.status == psutil.CONN_LISTEN:
                        ports.add(connection.laddr.port)
        return sorted(ports)

    def close(self) -> None:
        """Ends it and its children. One that has left its family is ended with the run."""
        for process in self._family():
            with contextlib.suppress(psutil.Error):
                process.kill()
        if self.popen:
            self.popen.kill()
            self._has_exited.wait()
        self._lane.close()
        with self._lock:
            self._output.close()

    def _family(self) -> list[psutil.Process]:
        if self.popen is None or self.has_exited():
            return []
        try:
            leader = psutil.Process(self.popen.pid)
            return [leader, *leader.children(recursive=True)]
        except psutil.Error:
            return []

    def _wait(self, popen: "subprocess.Popen[bytes]", on_exit: Callable[[int], None]) -> None:
        status = popen.wait()
        if hasattr(os, "killpg"):
            with contextlib.suppress(OSError):  # none of its group is left
                os.killpg(popen.pid, signal.SIGKILL)
        self._watchdog.forget(popen.pid)
        self._has_exited.set()
        on_exit(status)

    def _input(self, invocation: Invocation, placeholder: str) -> Any:
        try:
            return input_value(invocation.input, placeholder)
        except KeyError:
            problem = f"`app` uses `{{{placeholder}}}`, and the case has no such `input`"
            raise InputError(problem, "Give each case that `input`.", self._app.at) from None


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def describe_exit(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status}"
    return f"exited with status {status}"


def _not_started(app: Application, program: str, error: OSError | ValueError) -> InputError:
    if not app.cwd.is_dir():
        problem = f"the application's folder, {shown_path(app.cwd)}, does not exist"
        return InputError(problem, "Correct `cwd`. It is relative to this file.", app.at)
    folder = f"{shown_path(app.cwd)}/ (`cwd`)"
    remedy = (
        f"Correct `{app.way_in}`. It runs in {folder}, with no shell, so each argument is an "
        "entry of its own."
    )
    if app.function:
        remedy = f"Correct `python`. A path there starts from {folder}."
    reason = getattr(error, "strerror", error)
    return InputError(f"can't start `{program}`: {reason}", remedy, app.at)
