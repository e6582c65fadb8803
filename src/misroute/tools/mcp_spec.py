"""Reads `{mcp: ...}`: which server to ask, how, and which of its settings are secret."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from misroute.core.errors import InputError, Location, suggest
from misroute.core.jsontext import BOOLEANS
from misroute.core.models import without_secrets
from misroute.core.secrets import spellings
from misroute.core.variables import REDACTED, expand, header_problem
from misroute.files.disk import with_slashes
from misroute.files.inputs import note_input
from misroute.files.yamlfile import locate

DEFAULT_TIMEOUT = 60.0
_LONGEST_TIMEOUT = 86400
_SHORTEST_SECRET = 4  # a shorter value, such as `1`, would blot out half of a message
AS_HOST = "as_host"
_KEYS = ("mcp", "timeout", "instructions", AS_HOST)
_FORMS = "Write `mcp: [command, arg, ...]` or `mcp: https://host/mcp`."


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
