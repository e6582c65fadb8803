"""What a suite says under `app`, and what capturing it gives."""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from misroute.apis.credentials import masked, masked_params
from misroute.apis.serving import Sent
from misroute.core.errors import Location
from misroute.core.jsontext import compact, digest, map_texts
from misroute.core.mappings import map_values
from misroute.core.vault import Vault


@dataclass(frozen=True, eq=False)
class Application:
    """How to start an application. docs/applications.md describes each key."""

    at: Location
    command: list[str]  # empty if there is only a saved capture
    cwd: Path
    env: dict[str, str] = field(default_factory=dict, repr=False)
    pin: dict[re.Pattern[str], str] = field(default_factory=dict)
    handoffs: list[str] = field(default_factory=list)
    reply: str = "ok"
    per_case: bool = False
    timeout: float = 60
    saved: Path | None = None
    key_variables: frozenset[str] = frozenset()  # those that hold the secrets of the suite's models
    vault: Vault = field(default_factory=Vault)

    def hands_off(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.handoffs)

    def masked(self, sent: Sent) -> Sent:
        """Returns the request with `${NAME}` in the place of each secret."""
        fields = masked_params(sent.fields, self.vault, "app")
        return replace(sent, tools=masked(sent.tools, self.vault, "tools"), fields=fields)

    def pinned(self, sent: Sent) -> Sent:
        """Returns the request with fixed text in the place of what changes from run to run."""
        tools = map_texts(sent.tools, self._pin)
        return replace(sent, tools=tools, fields=map_texts(sent.fields, self._pin))

    def _pin(self, text: str) -> str:
        pieces = re.split("(⟦.*?⟧)", text)  # every second piece is a placeholder, which must stay
        for pattern, fixed in self.pin.items():
            literal = fixed.replace("\\", "\\\\")
            for index in range(0, len(pieces), 2):
                pieces[index] = pattern.sub(literal, pieces[index])
        return "".join(pieces)


@dataclass(frozen=True)
class Capture:
    """An application's first request that offers tools, and the one that follows each handoff."""

    request: Sent
    handoffs: dict[str, Sent] = field(default_factory=dict)  # by the name of the agent

    @cached_property
    def hash(self) -> str:
        return digest(compact(asdict(self)))

    def changed(self, change: Callable[[Sent], Sent]) -> "Capture":
        """Returns a copy in which each request is changed."""
        return Capture(change(self.request), map_values(self.handoffs, change))
