"""Asks an MCP server for its tools, over stdio or streamable HTTP, and calls none of them."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from importlib import util
from typing import IO, Any, TextIO, cast

from misroute.core import limits
from misroute.core.catalogue import SourceNotes
from misroute.core.errors import InputError, shown_path
from misroute.core.jsontext import compact
from misroute.core.text import shorten
from misroute.files.jsonfile import parse_json
from misroute.tools.event_loop import call
from misroute.tools.mcp_spec import McpServer

MOST_PAGES = 1000
_STDERR_LINES = 20
_PATIENCE = 6  # an empty cursor may be left unanswered, so it gets only a part of the time-out


def list_tools(server: McpServer, notes: SourceNotes) -> list[Any]:
    """Returns the entries of every page, as the server wrote them, and adds to the notes."""
    if util.find_spec("mcp") is None:
        remedy = "Install it: pip install 'misroute[mcp]'"
        raise InputError("an MCP source needs the package mcp", remedy, server.at)
    listing = _Listing(server)
    # A file, because the server needs a descriptor, which pytest's captured stderr may lack.
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stderr, _no_logging():
        try:
            call(listing.fetch, stderr)
            entries: list[Any] = parse_json(compact(listing.entries))
        except Exception as error:
            problem, remedy = listing.explain(_first_cause(error))
            problem = f"the MCP server {server.title} {problem}{_tail(stderr, server)}"
            raise InputError(problem, remedy, server.at) from None
    if server.instructions and listing.instructions:
        notes.instructions.append(listing.instructions)
    return entries


def _name_of(entry: Any) -> str:
    if isinstance(entry, dict):
        return str(entry.get("name"))
    return ""


class _EndlessError(Exception):
    pass


class _Listing:
    def __init__(self, server: McpServer) -> None:
        self.entries: list[Any] = []
        self.instructions: str | None = None
        self._server = server
        self._pages = 0
        self._size = 0
        self._status = 200  # of the last HTTP request, which the client's errors leave out

    async def fetch(self, stderr: IO[str]) -> None:
        import anyio
        from mcp import Client

        with anyio.fail_after(self._server.timeout):
            async with AsyncExitStack() as stack:
                client = Client(await self._transport(stack, stderr), middleware=[self._keep])
                await stack.enter_async_context(client)
                self.instructions = client.instructions
                cursor = await self._turn_pages(client, None)
                while cursor == "" and self._server.as_host:
                    cursor = await self._follow_empty_cursor(client)

    async def _transport(self, stack: AsyncExitStack, stderr: IO[str]) -> Any:
        import httpx2
        from mcp.client.stdio import StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        server = self._server
        if isinstance(server.target, list):
            program, *args = server.target
            command = StdioServerParameters(
                command=program, args=args, env=server.env, cwd=server.cwd
            )
            return stdio_client(command, cast(TextIO, stderr))
        hooks = {"response": [self._note_status]}
        http = httpx2.AsyncClient(headers=server.headers, timeout=None, event_hooks=hooks)
        return streamable_http_client(
            server.target,
            http_client=await stack.enter_async_context(http),
            max_sse_event_size=limits.RESPONSE_BYTES,
        )

    async def _turn_pages(self, client: Any, cursor: str | None) -> str | None:
        """Reads the pages from this cursor on. Returns the last one's: None, or empty."""
        seen: set[str] = set()
        while True:
            page = await client.list_tools(cursor=cursor)
            cursor = cast(str | None, page.next_cursor)
            if not cursor:
                return cursor
            if cursor in seen:
                raise _EndlessError("it gave the same `nextCursor` twice")
            seen.add(cursor)
            self._check_limits()

    async def _follow_empty_cursor(self, client: Any) -> str | None:
        """Reads on from `nextCursor: ""`, which many servers send to mean the end.

        Those answer it with an error, or with tools that they have listed already.
        """
        import anyio

        known = len(self.entries)
        names = set(map(_name_of, self.entries))
        cursor: str | None = None
        with suppress(Exception), anyio.move_on_after(self._server.timeout / _PATIENCE):
            cursor = (await client.list_tools(cursor="")).next_cursor
        new = [entry for entry in self.entries[known:] if _name_of(entry) not in names]
        del self.entries[known:]
        if not new:
            return None
        self.entries += new
        self._check_limits()
        if cursor:
            return await self._turn_pages(client, cursor)
        return cursor

    def _check_limits(self) -> None:
        if self._pages >= MOST_PAGES or self._size > limits.FILE_BYTES:
            most = f"{MOST_PAGES:,} pages or {limits.FILE_BYTES // limits.MB} MB"
            raise _EndlessError(f"it went past the limit of {most}")

    async def _keep(self, message: Any, call_next: Any) -> Any:
        """Takes the tools before the client's models drop keys or refuse what lint should show."""
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        self.entries += result["tools"]
        self._pages += 1
        self._size += len(compact(result["tools"]))
        return {**result, "tools": []}

    async def _note_status(self, response: Any) -> None:
        if response.request.method == "POST":
            self._status = response.status_code

    def explain(self, error: BaseException) -> tuple[str, str]:
        """Returns what went wrong, and what to do."""
        from mcp.shared.exceptions import ConnectionClosedError

        server = self._server
        detail = shorten(server.scrub(" ".join(str(error).split())), 300) or type(error).__name__
        if isinstance(error, TimeoutError):
            problem = f"did not list its tools within {server.timeout:g} s"
            return problem, "Check that it speaks MCP, or give it a longer `timeout`."
        if isinstance(error, _EndlessError):
            return f"lists tools without end: {error}", "Mend its paging."
        if isinstance(server.target, str):
            remedy = "Check that it is running, and that this is its streamable HTTP endpoint."
            if self._status in (401, 403):
                remedy = "Give it credentials under `headers`, and check them."
            if self._status >= 400:
                return f"answered with HTTP {self._status}", remedy
            return f"did not list its tools: {detail}", remedy
        folder = shown_path(server.cwd)
        place = "this folder" if folder == "." else folder
        if isinstance(error, OSError):
            remedy = f"Install it, or check its path from {place}. Each word is a list entry."
            return f"could not be started: {error.strerror}", remedy
        remedy = f"Try the command in {place}. Give it the variables that it needs under `env`."
        if isinstance(error, ConnectionClosedError):
            return "stopped before it had listed its tools", remedy
        return f"did not list its tools: {detail}", remedy


def _first_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _tail(stderr: IO[str], server: McpServer) -> str:
    stderr.seek(0)
    lines = server.scrub(stderr.read(limits.RESPONSE_BYTES)).strip().splitlines()[-_STDERR_LINES:]
    if not lines:
        return ""
    text = ". The end of its stderr:"
    for line in lines:
        text += f"\n    | {shorten(line, 300)}"
    return text


@contextmanager
def _no_logging() -> Iterator[None]:
    """Silences logging, as the client would log tracebacks and URLs that hold secrets."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(level)
