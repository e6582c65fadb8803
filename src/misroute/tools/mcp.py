"""Reads `{mcp: ...}`, and asks that server for its tools. It calls none of them."""

import logging
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib import util
from pathlib import Path
from typing import IO, Any, TextIO, cast
from urllib.parse import parse_qsl, urlsplit

from misroute.core import limits
from misroute.core.catalogue import Listing
from misroute.core.errors import InputError, Location, shown_path, suggest
from misroute.core.jsontext import BOOLEANS, compact
from misroute.core.models import without_secrets
from misroute.core.schemas import with_required_sorted
from misroute.core.secrets import spellings
from misroute.core.text import shorten
from misroute.core.variables import REDACTED, expand, header_problem
from misroute.files.disk import with_slashes
from misroute.files.inputs import note_input
from misroute.files.jsonfile import parse_json
from misroute.files.yamlfile import locate
from misroute.tools.event_loop import call

DEFAULT_TIMEOUT = 60.0
_LONGEST_TIMEOUT = 86400
_SHORTEST_SECRET = 4  # a shorter value, such as `1`, would blot out half of a message
AS_HOST = "as_host"
_KEYS = ("mcp", "timeout", "instructions", "sort_tools", "prefix", AS_HOST)
_FORMS = "Write `mcp: [command, arg, ...]` or `mcp: https://host/mcp`."
MOST_PAGES = 1000
_STDERR_LINES = 20
_PATIENCE = 6  # an empty cursor may be left unanswered, so it gets only a part of the time-out


@dataclass(frozen=True)
class McpServer:
    """A server to ask for its tools, with every variable expanded."""

    title: str  # for messages, so it holds no secret
    target: list[str] | str  # a command, or a URL
    env: dict[str, str]
    headers: dict[str, str]
    timeout: float
    secrets: frozenset[str]
    at: Location
    cwd: Path  # where a command runs
    instructions: bool  # its instructions follow the system prompt
    as_host: bool  # tools for its own interface are hidden, and an empty cursor is followed
    sort_tools: bool
    prefix: str  # goes before the name of each of its tools

    def scrub(self, text: str) -> str:
        """Returns the text without the secrets, even where one is only part of a word."""
        for secret in sorted(self.secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                for spelling in spellings(secret):
                    text = text.replace(spelling, REDACTED)
        return text


def read_server(declared: dict[str, Any], at: Location) -> McpServer:
    reader = _Reader(declared, at)
    cwd = at.path.parent
    if isinstance(declared["mcp"], list):
        cwd = reader.folder()
        title, target = reader.command(cwd)
        kind, keys = "a command", [*_KEYS, "env", "cwd"]
    else:
        title, target = reader.url()
        kind, keys = "a URL", [*_KEYS, "headers"]
    for key in declared:
        if key not in keys:
            problem = f"unknown key `{key}` for an MCP server that is {kind}"
            raise reader.error(problem, suggest(key, keys), key)
    env, headers = reader.mapping("env"), reader.mapping("headers")
    if bad_header := header_problem(headers):
        raise reader.error(bad_header, "Check it for a bad paste.", "headers")
    return McpServer(
        title,
        target,
        env,
        headers,
        reader.timeout(),
        frozenset(reader.secrets),
        at,
        cwd,
        instructions=reader.switch("instructions"),
        as_host=reader.switch(AS_HOST, default="true"),
        sort_tools=reader.switch("sort_tools"),
        prefix=reader.prefix(),
    )


class _Reader:
    def __init__(self, declared: dict[str, Any], at: Location) -> None:
        self._declared = declared
        self._at = at
        self.secrets: set[str] = set()

    def folder(self) -> Path:
        written = self._declared.get("cwd") or "."
        remedy = "Name a folder: it is relative to the file that names it."
        if not isinstance(written, str):
            raise self.error("`cwd` is not text", remedy, "cwd")
        folder = self._at.path.parent / with_slashes(self._expand(written, "cwd"))
        if not os.path.isdir(folder):
            raise self.error(f"`cwd` is {written}, which is no folder", remedy, "cwd")
        return folder

    def switch(self, key: str, default: str = "false") -> bool:
        written = str(self._declared.get(key) or default)
        if written not in BOOLEANS:
            raise self.error(f"`{key}` must be true or false", "Write one of the two.", key)
        return BOOLEANS[written]

    def prefix(self) -> str:
        written = self._declared.get("prefix") or ""
        if not isinstance(written, str) or not re.fullmatch(r"[A-Za-z0-9_.-]*", written):
            remedy = "Use letters, digits, `_` and `-`, as in `prefix: wiki_`."
            raise self.error("`prefix` can't begin a tool's name", remedy, "prefix")
        return str(written)

    def command(self, cwd: Path) -> tuple[str, list[str] | str]:
        words = self._declared["mcp"]
        if not words or not all(isinstance(word, str) for word in words):
            raise self.error("`mcp` must list a command and its arguments, as text", _FORMS, "mcp")
        for word in words[1:]:
            if os.path.isfile(cwd / word):  # such as the server's script
                note_input(cwd / word)
        return f"`{words[0]}`", [self._expand(word, "mcp") for word in words]

    def url(self) -> tuple[str, list[str] | str]:
        written = self._declared["mcp"]
        no_url = self.error("`mcp` is neither a list nor an http or https URL", _FORMS, "mcp")
        if not isinstance(written, str):
            raise no_url
        address = self._expand(written, "mcp")
        try:
            url, shown = urlsplit(address), without_secrets(written)
            if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
                raise no_url
        except ValueError:
            raise no_url from None
        self.secrets.add(url.password or "")
        for _, value in parse_qsl(url.query):
            self.secrets.add(value)
        return f"at {shown}", address

    def mapping(self, key: str) -> dict[str, str]:
        written = self._declared.get(key) or {}
        no_mapping = self.error(f"`{key}` must map names to text", 'Write `NAME: "${VAR}"`.', key)
        if not isinstance(written, dict):
            raise no_mapping
        values = {}
        for name, text in written.items():
            if not isinstance(text, str):
                raise no_mapping
            values[name] = self._expand(text, key)
            self.secrets.add(values[name].removeprefix("Bearer "))
        return values

    def timeout(self) -> float:
        try:
            seconds = float(self._declared.get("timeout", DEFAULT_TIMEOUT))
        except (TypeError, ValueError):
            seconds = 0
        if not 0 < seconds <= _LONGEST_TIMEOUT:
            problem = f"`timeout` must be above 0 and at most {_LONGEST_TIMEOUT}"
            raise self.error(problem, "Give a number of seconds.", "timeout")
        return seconds

    def error(self, problem: str, remedy: str, key: str) -> InputError:
        return InputError(problem, remedy, locate(self._declared, key, default=self._at))

    def _expand(self, text: str, key: str) -> str:
        def look_up(variable: str) -> str:
            found = os.environ.get(variable, "").strip()
            if not found:
                problem = f"the environment variable {variable}, which `{key}` uses, is not set"
                remedy = "Set it, or use a copy of the tools, saved by `misroute tools`."
                raise self.error(problem, remedy, key)
            self.secrets.add(found)
            return found

        return expand(text, look_up)


def is_for_models(entry: Any) -> bool:
    """Whether a host offers the tool to its model, and not only to the server's own interface."""
    match entry:
        case {"_meta": {"ui": {"visibility": list(visibility)}}}:
            return "model" in visibility
    return True


def list_tools(server: McpServer) -> Listing:
    """Starts the server or connects to it, and reads every page of its tools."""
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
        self._status = 200  # of the last HTTP request, which the client's errors leave out

    async def fetch(self, stderr: IO[str]) -> None:
        import anyio
        from mcp import Client

        with anyio.fail_after(self._server.timeout):
            async with AsyncExitStack() as stack:
                client = Client(await self._transport(stack, stderr), middleware=[self._keep])
                await stack.enter_async_context(client)
                self.instructions = client.instructions
                if client.server_info:
                    self.name = client.server_info.name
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
            env = {"PYTHONHASHSEED": "0", **server.env}  # so that a set has one order
            command = StdioServerParameters(command=program, args=args, env=env, cwd=server.cwd)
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
