"""What a rule is given, and what it gives back."""

from dataclasses import dataclass, field
from functools import cached_property

from misroute.core.catalogue import Catalogue
from misroute.core.errors import Location
from misroute.core.tool import Tool
from misroute.linting.pairs import Pair, look_alikes
from misroute.linting.providers import Provider
from misroute.linting.rules import Rule, Severity


@dataclass(frozen=True)
class Finding:
    rule: Rule
    message: str
    tool: Tool | None = None
    other: Tool | None = None  # the second of a pair
    at: Location | None = None  # where it is not the tool's own place
    harmless: bool = False  # makes a warning of an error
    suite: str | None = None

    @property
    def severity(self) -> Severity:
        return "warning" if self.harmless else self.rule.severity


@dataclass(frozen=True)
class Switches:
    """The names of the rules that are off."""

    everywhere: frozenset[str] = frozenset()
    by_tool: dict[str, list[str]] = field(default_factory=dict)

    def is_on(self, rule: Rule, *tools: Tool | None) -> bool:
        off = [self.everywhere, *(self.by_tool.get(tool.name, ()) for tool in tools if tool)]
        return not any(rule.name in names for names in off)


@dataclass(frozen=True)
class Offer:
    """A catalogue, and how it reaches a model."""

    catalogue: Catalogue
    providers: tuple[Provider, ...]
    all_strict: bool
    has_filter: bool
    switches: Switches

    @cached_property
    def look_alikes(self) -> list[Pair]:
        return look_alikes(self.catalogue)
