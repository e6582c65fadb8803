"""The unit of work is the trial: one case, for one model and one variant."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Protocol

from misroute.core.answers import Answered, Call
from misroute.core.catalogue import Catalogue
from misroute.core.configuration import Configuration
from misroute.core.errors import Location
from misroute.core.jsontext import JsonObject
from misroute.core.mcp import RealTool
from misroute.core.messages import last_prompt
from misroute.core.models import Model
from misroute.core.results import Key
from misroute.core.schemas import required_enums
from misroute.core.steps import Step, expected_tools
from misroute.core.tool import Tool


@dataclass(frozen=True, slots=True)
class Confirm:
    """The application's policy on which calls it holds for the user's confirmation."""

    source: str  # as the suite names it
    holds: Callable[[Tool, JsonObject], bool]
    code: str | None = None  # a digest of the function's code


class Filter(Protocol):
    """The application's function that picks the tools to offer."""

    @property
    def source(self) -> str: ...

    def __call__(self, *args: Any) -> Any: ...


@dataclass(frozen=True, slots=True)
class Sampling:
    """How often a case is asked, and how many of its answers must pass."""

    samples: int
    pass_rate: Fraction
    recheck: int
    retest: int = 0  # the most pairs of answers in a retest; 0 for none
    is_rate_written: bool = False  # a recheck lowers only the default `pass_rate`


@dataclass(frozen=True, eq=False, slots=True)
class Case:
    """What the user says, and what the model must then do."""

    id: str
    at: Location
    messages: tuple[JsonObject, ...]
    steps: tuple[Step, ...]
    variant_steps: dict[str, tuple[Step, ...]]
    sampling: Sampling
    tags: list[str]
    critical: bool
    overrides: dict[str, Any]  # `catalogue` and `system`, where the case has its own
    params: JsonObject = field(default_factory=dict)  # laid over the model's
    # The ids of all cases that one entry's `prompts` gave, sorted. Empty for any other case.
    paraphrases: tuple[str, ...] = ()
    input: JsonObject = field(default_factory=dict)  # what else an application is given
    draft: bool = False  # nobody has confirmed its expectation

    @property
    def prompt(self) -> str:
        return last_prompt(self.messages)

    @property
    def expected_tools(self) -> list[str]:
        return expected_tools(self.steps)


@dataclass(frozen=True, eq=False)
class Setup:
    """What trials share: the model, what it is told, and the application's policies."""

    model: Model
    catalogue: Catalogue
    system: str | None
    filter: Filter | None = None
    confirm: Confirm | None = None
    route_by: tuple[str, ...] = ()
    suite_tools: frozenset[str] = frozenset()  # names that a filter may give, offered or not
    real_tools: Mapping[str, RealTool] = field(default_factory=dict)  # as in SourceNotes
    frame: JsonObject | None = None  # an application's request, as apis/template.py describes
    agents: dict[str, "Setup"] = field(default_factory=dict)  # by the call that leads to each
    side: list[Configuration] | None = None  # the side requests before it; None if not known
    app_model: str | None = None  # the application's own model, where a label replaces it
    # For the globs of `allow`: the name that each tool has without a variant's or a diff's rename.
    other_names: Mapping[str, str] = field(default_factory=dict)
    allows_read_only: bool = False  # as in Configuration

    @property
    def asks_nothing(self) -> bool:
        """Whether it is that of an application that sent no request with tools."""
        return self.side is not None and self.frame is None

    @property
    def catalogues(self) -> list[Catalogue]:
        """Its own catalogue, and then that of each agent."""
        catalogues = [self.catalogue]
        for agent in self.agents.values():
            catalogues.append(agent.catalogue)
        return catalogues

    def way_of(self, call: Call) -> str:
        """Returns the name of the agent that one of its calls may lead to."""
        choices = {}
        if call.name in self.catalogue and isinstance(call.arguments, dict):
            for key in required_enums(self.catalogue.by_name[call.name]):
                choices[key] = call.arguments.get(key)
        return agent_name(call.name, choices)

    @cached_property
    def configuration(self) -> Configuration:
        settings = self.model.settings
        model: JsonObject = {
            "model": settings.model,
            "api": settings.api,
            "stream": settings.stream,
            "params": settings.params,
        }
        if settings.base_url:
            model["base_url"] = self.model.public_url
        if settings.price:
            model["price"] = settings.price
        if self.model.host:
            model["host"] = self.model.host.title
            model["sources"] = self.model.host.sources
        source = None
        if self.filter:
            source = self.filter.source
        tools = self.catalogue
        agents = {name: agent.configuration for name, agent in self.agents.items()}
        told = Configuration(
            tools.definitions, self.system, model, source, tools.annotations, self.frame, agents
        )
        told.side, told.app_model = self.side, self.app_model
        told.allows_read_only = self.allows_read_only
        if self.model.vault.is_used:
            told.secrets = self.model.vault.names_in(told.text)
        return told

    @cached_property
    def hash(self) -> str:
        """The key of its configuration in a report."""
        agents = {name: agent.hash for name, agent in self.agents.items()}
        return self.configuration.hash_with(self.catalogue.hash, agents)


def agent_name(tool: str, choices: JsonObject) -> str:
    """Names an agent after its handoff tool, and the values of that tool's required enums."""
    if not choices:
        return tool
    return f"{tool}({', '.join(map(str, choices.values()))})"


@dataclass(frozen=True, eq=False, slots=True)
class Trial:
    """One case, ready to be played with one model and one variant."""

    key: Key
    case: Case
    steps: tuple[Step, ...]  # the case's, or its variant's
    setup: Setup
    problem: str | None = None  # why no request is worth sending
    first_sample: int = 0  # the number of its first sample; each number is an answer of its own
    is_single: bool = False  # one sample is played, whatever the case's sampling
    # Its requests come from its application. Otherwise they are built from its setup.
    needs_app: bool = False
    # Answers that its side requests keep, by the hash of each request's configuration.
    side_answers: Mapping[str, Answered] | None = None

    @property
    def usual_turns(self) -> int:
        """The requests of a sample that passes without detours."""
        return sum(step.usual_turns for step in self.steps)

    @property
    def expected_tools(self) -> list[str]:
        return expected_tools(self.steps)

    def once(self, sample: int) -> "Trial":
        """Returns this trial, to be played once, as the sample of this number."""
        return replace(self, first_sample=sample, is_single=True)
