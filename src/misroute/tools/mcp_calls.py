"""Really calls the tools that `run` names, and takes the secrets out of their results."""

import math
import os
import threading
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, closing, suppress
from typing import Any

from misroute.apis.credentials import masked
from misroute.core import limits
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject, compact, without, without_none
from misroute.core.mcp import McpServer, RealTool
from misroute.core.secrets import is_ordinary, spellings
from misroute.core.variables import REDACTED
from misroute.core.vault import Vault
from misroute.files.jsonfile import parse_json
from misroute.tools.mcp_connection import Connection, first_cause, no_logging

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # those that models take


class Servers:
    """The servers of one run. Each starts with its first call. Safe to share between threads."""

    def __init__(self) -> None:
        self._sessions: dict[str, _Session] = {}
        self._stack = ExitStack()
        self._is_closed = False
        self._lock = threading.Lock()

    def call(self, tool: RealTool, arguments: JsonObject) -> JsonObject:
        """Returns MCP's result, with only text and images in it. Raises CaseError."""
        server = tool.server
        identity = compact([server.target, server.env, server.headers, str(server.cwd)])
        with self._lock:
            if self._is_closed:
                raise CaseError(f"the run was stopped before {tool.name} was called")
            if not self._sessions:
                self._stack.enter_context(no_logging())
            if identity not in self._sessions:
                self._sessions[identity] = self._stack.enter_context(closing(_Session()))
        result = self._sessions[identity].call(tool, arguments)
        if len(compact(result)) > limits.RESPONSE_BYTES:
            problem = f"the result of {tool.name} is over {limits.RESPONSE_BYTES // limits.MB} MB"
            raise CaseError(f"{problem}.\nGive the call `returns` in the case.")
        return _for_a_model(result, tool)

    def close(self) -> None:
        """Ends the servers, even in the middle of a call."""
        with self._lock:
            self._is_closed = True
            self._stack.close()


class _Session:
    """A server gets one call at a time, so that its death or its silence spoils only that one."""

    def __init__(self) -> None:
        from anyio.from_thread import start_blocking_portal

        self._stack = ExitStack()
        self._portal = self._stack.enter_context(start_blocking_portal())
        self._turn = threading.Lock()
        self._connection: Connection | None = None
        self._client: Any = None
        self._hang_up: Any = None  # an event of the portal's loop
        self._connected: Future[None] | None = None  # the task that keeps the client open

    def call(self, tool: RealTool, arguments: JsonObject) -> JsonObject:
        with self._turn:
            connection = self._connection = self._connection or Connection(tool.server)
            try:
                if self._connected is None:
                    start = self._portal.start_task
                    self._connected, _ = start(self._stay_connected, connection, tool.server)
                return self._portal.call(self._call, tool, arguments)
            except Exception as error:
                cause = first_cause(self._disconnect() or error)
                task = f"the call of {tool.name}"
                problem, remedy = connection.explain(cause, f"answer {task}", f"answered {task}")
                connection.close()
                self._connection = None  # the next call starts the server again
                raise CaseError(f"{problem}\n{remedy} Or give the call `returns`.") from None

    def close(self) -> None:
        self._portal.call(self._portal.stop, True)  # which cancels its tasks
        self._stack.close()
        with self._turn:
            if self._connection:
                self._connection.close()

    async def _stay_connected(
        self, connection: Connection, server: McpServer, task_status: Any
    ) -> None:
        import anyio

        self._hang_up = anyio.Event()
        with anyio.fail_after(server.timeout) as start_up:
            async with connection.client(validate_tool_results=False) as self._client:
                start_up.deadline = math.inf
                task_status.started()
                await self._hang_up.wait()

    async def _call(self, tool: RealTool, arguments: JsonObject) -> JsonObject:
        import anyio

        with anyio.fail_after(tool.server.timeout):
            result = await self._client.call_tool(tool.name, arguments)
        return dict(result.model_dump(mode="json", by_alias=True))

    def _disconnect(self) -> BaseException | None:
        """Waits until the server has ended. Returns the error that broke the connection, if any."""
        connected, self._connected = self._connected, None
        with suppress(RuntimeError, CancelledError):  # the run is being stopped
            if connected:
                self._portal.call(self._hang_up.set)
                return connected.exception()
        return None


def _for_a_model(result: JsonObject, tool: RealTool) -> JsonObject:
    texts, images = [], []
    for part in result["content"]:
        if part["type"] == "image" and part["mimeType"] in _IMAGE_TYPES:
            images.append({"type": "image", "mimeType": part["mimeType"], "data": part["data"]})
        else:
            texts.append(_text_of(part))
    structured = result.get("structuredContent")
    if structured is not None and not _is_among(structured, texts):
        texts.append(compact(structured))
    text = {"type": "text", "text": _without_secrets("\n".join(texts), tool)}
    return {"content": [text, *images], "isError": bool(result.get("isError"))}


def _text_of(part: JsonObject) -> str:
    """Audio and other bytes are only described."""
    fields = part.get("resource") or part
    if fields.get("text") is not None:
        return str(fields["text"])
    return compact(without_none(without(fields, ("data", "blob", "_meta"))))


def _is_among(structured: Any, texts: list[str]) -> bool:
    """Most servers repeat it as text. Python's SDK wraps a value that is no object."""
    values: list[Any] = []
    for text in texts:
        try:
            values.append(parse_json(text))
        except ValueError:
            values.append(text)
    if isinstance(structured, dict) and len(structured) == 1:
        [inner] = structured.values()
        if inner in (texts, values, *texts, *values):
            return True
    return structured in values


def _without_secrets(text: str, tool: RealTool) -> str:
    """Whatever the server was given counts as secret, unless it is a word, a number or a path."""
    text = tool.vault.finder.mask(text)
    for given in sorted(tool.server.secrets, key=len, reverse=True):
        if not is_ordinary(given) and not os.path.exists(given):
            for spelling in spellings(given):
                text = text.replace(spelling, REDACTED)
    return str(masked(text, Vault(from_environment=False)))  # for the keys in URLs
