"""Reads `{mcp: ...}`: which server it names, and what to do with the tools that it lists."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from misroute.core.errors import InputError, Location, suggest
from misroute.core.jsontext import BOOLEANS
from misroute.core.mcp import McpServer
from misroute.core.models import without_secrets
from misroute.core.tool import Tool
from misroute.core.variables import expand, header_problem
from misroute.files.disk import with_slashes
from misroute.files.inputs import note_input
from misroute.files.yamlfile import locate

DEFAULT_TIMEOUT = 60.0
_LONGEST_TIMEOUT = 86400
AS_HOST = "as_host"
_KEYS = ("mcp", "timeout", "instructions", "sort_tools", "prefix", "run", AS_HOST)
_FORMS = "Write `mcp: [command, arg, ...]` or `mcp: https://host/mcp`."
_ANNOTATIONS = "annotations"  # in `run`, the tools that say that they only read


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
        run=reader.run(),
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

    def run(self) -> dict[str, Location]:
        written = self._declared.get("run") or []
        if isinstance(written, str):
            written = [written]
        if not isinstance(written, list) or not all(isinstance(each, str) for each in written):
            remedy = f"Write `run: [list_*, get_user]` or `run: {_ANNOTATIONS}`."
            raise self.error("`run` must list names or globs of tools", remedy, "run")
        at = locate(self._declared, "run", default=self._at)
        entries = {}
        for index, entry in enumerate(written):
            entries[entry.strip()] = locate(written, index, default=at)
        return entries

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
            self.secrets.add(values[name].removeprefix("Bearer ").removeprefix("Basic "))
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


def tools_to_run(server: McpServer, tools: list[Tool]) -> list[Tool]:
    """Returns those that `run` names, with or without the `prefix`."""
    chosen = []
    for entry, at in server.run.items():
        fitting = [tool for tool in tools if _fits(tool, entry, server.prefix)]
        if not fitting:
            problem = f"`{entry}` in `run` fits no tool of the MCP server {server.title}"
            remedy = suggest(entry, [*(tool.name for tool in tools), _ANNOTATIONS])
            if entry == _ANNOTATIONS:
                remedy = "None has `readOnlyHint: true`, so list them by name."
            raise InputError(problem, remedy, at)
        chosen += fitting
    return chosen


def _fits(tool: Tool, entry: str, prefix: str) -> bool:
    if entry == _ANNOTATIONS:
        return tool.annotations.get("readOnlyHint") is True
    return fnmatchcase(tool.name, entry) or fnmatchcase(tool.name, prefix + entry)
