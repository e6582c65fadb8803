"""What a rule is given, and what it gives back."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from misroute.apis.limits import Provider
from misroute.core.catalogue import Catalogue
from misroute.core.errors import Location
from misroute.core.tool import Tool
from misroute.core.trials import Setup
from misroute.linting.rules import Rule, Severity
from misroute.suites.suite import Suite
from misroute.tools.similarity import LookAlikes, find_look_alikes


@dataclass(frozen=True)
class Finding:
    rule: Rule
    message: str
    tool: Tool | None = None
    other: Tool | None = None  # the second of a pair
    at: Location | None = None  # by default, the place where the tool is defined
    harmless: bool = False  # makes a warning of an error
    suite: str | None = None

    @property
    def severity(self) -> Severity:
        if self.harmless:
            return "warning"
        return self.rule.severity


@dataclass(frozen=True)
class Switches:
    """The names of the rules that are off."""

    everywhere: frozenset[str] = frozenset()
    by_tool: dict[str, list[str]] = field(default_factory=dict)

    def is_on(self, rule: Rule, *tools: Tool | None) -> bool:
        """Whether the rule is on for the suite, and for each of these tools."""
        for tool in tools:
            if tool and rule.name in self.by_tool.get(tool.name, []):
                return False
        return rule.name not in self.everywhere


@dataclass(frozen=True)
class Offer:
    """A catalogue, and how it reaches a model."""

    catalogue: Catalogue
    providers: tuple[Provider, ...]
    all_strict: bool  # every tool counts as strict, as under --strict-mode
    has_filter: bool
    switches: Switches
    agent: str | None = None  # of an application, if it is not the first

    @cached_property
    def look_alikes(self) -> list[LookAlikes]:
        return find_look_alikes(self.catalogue.own)

    @cached_property
    def with_schemas(self) -> "Offer":
        """The offer without the providers' own tools and `custom` ones, which have no schema."""
        tools = [tool for tool in self.catalogue.own if not tool.is_free_text]
        return replace(self, catalogue=Catalogue(tools))


def agents_of(suite: Suite) -> list[tuple[str | None, Setup]]:
    """Returns each setup of the suite's application, with its agent's name. The first has none."""
    agents: dict[Setup, str | None] = {}
    if suite.app:
        for trial in suite.trials:
            if trial.key.variant is None and trial.setup not in agents:
                agents[trial.setup] = None
                for name, setup in trial.setup.agents.items():
                    agents[setup] = name
    return [(name, setup) for setup, name in agents.items()]


def own_tools(offers: list[Offer]) -> dict[str, Tool]:
    """Returns the user's own tools in all the offers, by name."""
    tools: dict[str, Tool] = {}
    for offer in offers:
        tools |= offer.catalogue.own.by_name
    return tools
