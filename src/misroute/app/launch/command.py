"""`command`: a new process for each play, so that every request on its lane is that play's."""

import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from misroute.app.launch.invocations import Ended, Invocation
from misroute.app.launch.probing import Startup, is_of_probe
from misroute.app.launch.process import Process, describe_exit
from misroute.app.proxy.exchanges import Exchange
from misroute.core.errors import InputError
from misroute.core.jsontext import JsonObject
from misroute.suites.app import Application

_TOOK_IT_FOR_AN_OPTION = re.compile(
    r"usage:|(unknown|no such|unrecognized|invalid) (option|flag|argument|shorthand)"
    r"|unexpected argument|flag provided but not defined",
    re.IGNORECASE,
)

NewProcess = Callable[[Callable[[Exchange], None]], Process]


class Commands:
    """Starts as many processes at once as there are cores. One that has asked a model is idle."""

    def __init__(self, app: Application, new_process: NewProcess, startup: Startup) -> None:
        self.app = app
        self.new_process = new_process
        self.startup = startup
        self.cores = threading.Semaphore(os.cpu_count() or 1)

    @contextmanager
    def invoke(
        self, prompt: str, case_input: JsonObject, *, alone: bool, is_probe: bool = False
    ) -> Iterator[Invocation]:
        self.cores.acquire()
        invocation = _CommandInvocation(self, prompt, case_input, is_probe)
        try:
            invocation.start()
            yield invocation
        finally:
            invocation.close()

    def close(self) -> None:
        """Each invocation ends its own process."""


class _CommandInvocation(Invocation):
    def __init__(
        self, commands: Commands, prompt: str, case_input: JsonObject, is_probe: bool
    ) -> None:
        super().__init__(prompt, case_input)
        self._commands = commands
        self._app = commands.app
        self._is_probe = is_probe
        self._has_asked = False
        self._has_core = threading.Semaphore(1)
        self._attempts = _ways_to_pass(self._app.command, prompt)
        self._changing_process = threading.RLock()

    def start(self) -> None:
        self.process = process = self._commands.new_process(self._on_exchange)
        fillers = process.fillers(self, self.prompt)
        command = [process.fill_text(word, fillers) for word in self._attempts.pop(0)]
        with tempfile.TemporaryFile() as given:
            if "prompt" not in self._app.placeholders:
                given.write(self.prompt.encode("utf-8", "replace"))
                given.seek(0)
            try:
                process.start(command, self._on_exit, fillers, stdin=given)
            except InputError as error:
                if self._is_probe:
                    raise
                # The probe could be started, so the fault is in this prompt or input.
                self.end(Ended(False, False, "could not be started", error.problem))

    def close(self) -> None:
        with self._changing_process:
            self.has_left = True
        if self.process:
            self.process.close()  # first, or it might act on the refusals
        self.leave()
        self._free_core()

    def _free_core(self) -> None:
        if self._has_core.acquire(blocking=False):
            self._commands.cores.release()

    def _on_exchange(self, exchange: Exchange) -> None:
        startup = self._commands.startup
        if self._is_probe and not self._has_asked and not is_of_probe(exchange, self):
            startup.take(exchange)
        elif self._is_probe or not startup.take_if_repeated(exchange):
            self._has_asked = True
            self._free_core()
            self.deliver(exchange)

    def _on_exit(self, status: int) -> None:
        with self._changing_process:
            if self.has_left or self.process is None:
                return
            printed = self.process.printed()
            if self._attempts and not self._has_asked and _TOOK_IT_FOR_AN_OPTION.search(printed):
                self.process.close()
                self.start()
                return
        self._free_core()
        refused = status != 0 and _is_refusal(self._app, status, printed)
        well = status == 0 or refused
        self.end(Ended(well, refused, describe_exit(status), "" if well else printed))


def _ways_to_pass(command: list[str], prompt: str) -> list[list[str]]:
    """Returns the command, and its other spellings for a prompt that looks like an option."""
    ways = [command]
    if prompt.startswith("-") and "{prompt}" in command[1:]:
        index = command.index("{prompt}")
        before, after = command[:index], command[index + 1 :]
        if before[-1].startswith("-") and before[-1] != "--":
            ways.append([*before[:-1], before[-1] + "={prompt}", *after])
        ways.append([*before, "--", "{prompt}", *after])
        if after:
            ways.append([*before, *after, "--", "{prompt}"])
    return ways


def _is_refusal(app: Application, status: int, printed: str) -> bool:
    """Whether `refuses` has the status, or an exception that the last traceback names."""
    last = printed.rpartition("During handling of the above exception")[2]
    for name in app.refuses:
        if name == str(status):
            return True
        if not name.isdecimal() and re.search(rf"(?m)^([\w.]+\.)?{re.escape(name)}(:|$)", last):
            return True
    return False
