"""Asks an MCP server for its tools. It calls none of them."""

from contextlib import closing, suppress
from importlib import util
from typing import Any, cast

from misroute.core import limits
from misroute.core.catalogue import Listing
from misroute.core.errors import InputError
from misroute.core.jsontext import compact
from misroute.core.mcp import McpServer
from misroute.core.schemas import with_required_sorted
from misroute.files.jsonfile import parse_json
from misroute.tools.event_loop import call
from misroute.tools.mcp_connection import Connection, first_cause, no_logging

MOST_PAGES = 1000
_PATIENCE = 6  # an empty cursor may be left unanswered, so it gets only a part of the time-out


def list_tools(server: McpServer) -> Listing:
    """Starts the server or connects to it, and reads every page of its tools."""
    if util.find_spec("mcp") is None:
        remedy = "Install it: pip install 'misroute[mcp]'"
        raise InputError("an MCP source needs the package mcp", remedy, server.at)
    listing = _Listing(server)
    with closing(Connection(server)) as connection, no_logging():
        try:
            call(listing.fetch, connection)
            entries: list[Any] = parse_json(compact(listing.entries))
        except Exception as error:
            cause = first_cause(error)
            if isinstance(cause, _EndlessError):
                problem = f"the MCP server {server.title} lists tools without end: {cause}"
                raise InputError(problem, "Mend its paging.", server.at) from None
            problem, remedy = connection.explain(cause, "list its tools", "listed its tools")
            raise InputError(problem, remedy, server.at) from None
    for entry in entries:
        if isinstance(entry, dict) and entry.get("name") and isinstance(entry["name"], str):
            entry["name"] = server.prefix + entry["name"]
    if server.sort_tools:
        entries = with_required_sorted(sorted(entries, key=_name_of))
    return Listing(listing.name, listing.instructions, entries)


def _name_of(entry: Any) -> str:
    if isinstance(entry, dict):
        return str(entry.get("name"))
    return ""


class _EndlessError(Exception):
    pass


class _Listing:
    def __init__(self, server: McpServer) -> None:
        self.name = ""
        self.entries: list[Any] = []
        self.instructions: str | None = None
        self._server = server
        self._pages = 0
        self._size = 0

    async def fetch(self, connection: Connection) -> None:
        import anyio

        with anyio.fail_after(self._server.timeout):
            async with connection.client(middleware=[self._keep]) as client:
                self.instructions = client.instructions
                if client.server_info:
                    self.name = client.server_info.name
                cursor = await self._turn_pages(client, None)
                while cursor == "" and self._server.as_host:
                    cursor = await self._follow_empty_cursor(client)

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
