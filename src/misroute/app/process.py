"""Starts an application, and sees to it that none of its processes stays."""

import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from misroute.app.application import Application
from misroute.app.environment import Environment
from misroute.core.errors import InputError, shown_path
from misroute.files.inputs import note_input

_KEEPER = Path(__file__).with_name("keeper.py")
_LAST_BYTES = 16_000


@dataclass(frozen=True)
class Running:
    process: "subprocess.Popen[bytes]"
    output: IO[bytes]  # both of its streams

    def last_output(self) -> str:
        size = self.output.seek(0, os.SEEK_END)
        self.output.seek(max(0, size - _LAST_BYTES))
        return self.output.read().decode("utf-8", "replace")


@contextmanager
def started(app: Application, environment: Environment, prompt: str) -> Iterator[Running]:
    """Runs the application until the block ends. Raises InputError if it can't be started."""
    __tracebackhide__ = True  # its variables hold the environment
    for word in app.command[1:]:
        if os.path.isfile(app.cwd / word):
            note_input(app.cwd / word)
    mark = f"MISROUTE_CAPTURE_{uuid.uuid4().hex.upper()}"
    with ExitStack() as stack:
        given = stack.enter_context(tempfile.TemporaryFile())
        output = stack.enter_context(tempfile.TemporaryFile("a+b"))
        if environment.takes_input:
            given.write(prompt.encode("utf-8", "replace"))
            given.seek(0)
        afterwards = stack.enter_context(ExitStack())
        keeper = subprocess.Popen(
            [sys.executable, "-P", _KEEPER, mark], stdin=subprocess.PIPE, start_new_session=True
        )
        # Leaving closes its input, and waits until it has done its work.
        stack.enter_context(keeper)
        try:
            process = subprocess.Popen(
                environment.command,
                cwd=app.cwd,
                env=environment.variables | {mark: "1"},
                stdin=given,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise _not_started(app, error) from None
        afterwards.callback(process.wait)
        afterwards.callback(process.kill)
        assert keeper.stdin is not None
        keeper.stdin.write(str(process.pid).encode())
        keeper.stdin.flush()
        yield Running(process, output)


def _not_started(app: Application, error: OSError | ValueError) -> InputError:
    if not app.cwd.is_dir():
        problem = f"the application's folder, {shown_path(app.cwd)}, does not exist"
        return InputError(problem, "Correct `cwd`. It is relative to this file.", app.at)
    reason = getattr(error, "strerror", error)
    remedy = (
        f"Correct `command`. It runs in {shown_path(app.cwd)}/ (`cwd`), with no shell, so each "
        "argument is an entry of its own."
    )
    return InputError(f"can't start `{app.command[0]}`: {reason}", remedy, app.at)
