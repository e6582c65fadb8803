"""An MCP server as a suite declares it, and the tools of it that may really be called."""

from dataclasses import dataclass
from pathlib import Path

from misroute.core.errors import Location
from misroute.core.secrets import spellings
from misroute.core.variables import REDACTED
from misroute.core.vault import Vault

_SHORTEST_SECRET = 4  # a shorter value, such as `1`, would blot out half of a message


@dataclass(frozen=True, repr=False)
class McpServer:
    """A server that a source names, with every variable expanded."""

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
    run: dict[str, Location]  # the entries of `run`

    def scrub(self, text: str) -> str:
        """Returns the text without the secrets, even where one is only part of a word."""
        for secret in sorted(self.secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                for spelling in spellings(secret):
                    text = text.replace(spelling, REDACTED)
        return text


@dataclass(frozen=True)
class RealTool:
    """A tool that its source's `run` names."""

    server: McpServer
    name: str  # the server's own, without `prefix`
    vault: Vault  # knows the secrets to keep out of its results
