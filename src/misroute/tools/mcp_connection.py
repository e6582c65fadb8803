"""Starts an MCP server or connects to it, and says why that failed."""

import logging
import os
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any, TextIO, cast

from misroute.core import limits
from misroute.core.errors import shown_path
from misroute.core.mcp import McpServer
from misroute.core.text import shorten

_STDERR_LINES = 20
_LOGGERS = ("mcp", "client", "httpx2", "httpcore2")  # the MCP client's
# The client ends a server's children only if the server itself won't end. This program leads
# their process group, and ends all of it as soon as the server is gone.
_GROUP_LEADER = """
import os, subprocess, sys
try:
    subprocess.call(sys.argv[1:])
except OSError as error:
    print(error, file=sys.stderr, flush=True)
finally:
    os.killpg(os.getpid(), 9)
"""


class Connection:
    def __init__(self, server: McpServer) -> None:
        self._server = server
        self._status = 200  # of the last HTTP request, which the client's errors leave out
        # A file, because the server needs a descriptor, which pytest's captured stderr may lack.
        self._stderr = tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace")  # noqa: SIM115

    def close(self) -> None:
        self._stderr.close()

    @asynccontextmanager
    async def client(self, **options: Any) -> AsyncIterator[Any]:
        """A server that is a command runs until the block ends."""
        from mcp import Client

        async with AsyncExitStack() as stack:
            yield await stack.enter_async_context(Client(await self._transport(stack), **options))

    def explain(self, error: BaseException, to_do: str, done: str) -> tuple[str, str]:
        """Returns what went wrong, and what to do. The server's task is given in two tenses."""
        problem, remedy = self._diagnose(error, to_do, done)
        return f"the MCP server {self._server.title} {problem}{self._tail()}", remedy

    async def _transport(self, stack: AsyncExitStack) -> Any:
        import httpx2
        from mcp.client.stdio import StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        server = self._server
        if isinstance(server.target, list):
            program, *args = self._with_group_leader(server.target)
            env = {"PYTHONHASHSEED": "0", **server.env}  # so that a set has one order
            command = StdioServerParameters(command=program, args=args, env=env, cwd=server.cwd)
            return stdio_client(command, cast(TextIO, self._stderr))
        hooks = {"response": [self._note_status]}
        http = httpx2.AsyncClient(headers=server.headers, timeout=None, event_hooks=hooks)
        return streamable_http_client(
            server.target,
            http_client=await stack.enter_async_context(http),
            max_sse_event_size=limits.RESPONSE_BYTES,
        )

    def _with_group_leader(self, command: list[str]) -> list[str]:
        """Windows needs none, and a missing program is left for the client to report."""
        program = command[0]
        if os.sep in program:
            program = os.path.join(self._server.cwd, program)
        if os.name != "posix" or not shutil.which(program, path=self._server.env.get("PATH")):
            return command
        return [sys.executable, "-I", "-S", "-c", _GROUP_LEADER, *command]

    async def _note_status(self, response: Any) -> None:
        if response.request.method == "POST":
            self._status = response.status_code

    def _diagnose(self, error: BaseException, to_do: str, done: str) -> tuple[str, str]:
        from mcp.shared.exceptions import ConnectionClosedError

        server = self._server
        detail = shorten(server.scrub(" ".join(str(error).split())), 300) or type(error).__name__
        if isinstance(error, TimeoutError):
            problem = f"did not {to_do} within {server.timeout:g} s"
            return problem, "Check that it speaks MCP, or give it a longer `timeout`."
        if isinstance(server.target, str):
            remedy = "Check that it is running, and that this is its streamable HTTP endpoint."
            if self._status in (401, 403):
                remedy = "Give it credentials under `headers`, and check them."
            if self._status >= 400:
                return f"answered with HTTP {self._status}", remedy
            return f"did not {to_do}: {detail}", remedy
        folder = shown_path(server.cwd)
        place = "this folder" if folder == "." else folder
        if isinstance(error, OSError):
            remedy = f"Install it, or check its path from {place}. Each word is a list entry."
            return f"could not be started: {error.strerror}", remedy
        remedy = f"Try the command in {place}. Give it the variables that it needs under `env`."
        if isinstance(error, ConnectionClosedError):
            return f"stopped before it had {done}", remedy
        return f"did not {to_do}: {detail}", remedy

    def _tail(self) -> str:
        self._stderr.seek(0)
        written = self._server.scrub(self._stderr.read(limits.RESPONSE_BYTES))
        lines = written.strip().splitlines()[-_STDERR_LINES:]
        if not lines:
            return ""
        text = ". The end of its stderr:"
        for line in lines:
            text += f"\n    | {shorten(line, 300)}"
        return text


def first_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


@contextmanager
def no_logging() -> Iterator[None]:
    """Silences the client, which would log tracebacks and URLs that hold secrets."""
    levels = {logger: logger.level for logger in map(logging.getLogger, _LOGGERS)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
