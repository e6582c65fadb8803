"""The tools that a model is offered. Whatever is derived from them is worked out once.

Inside misroute each skill is a tool. A model is offered one tool for all of them.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from misroute.core.jsontext import JsonObject, compact, digest
from misroute.core.mcp import RealTool
from misroute.core.tool import IS_SKILL, TOOL_SEARCH, Api, Tool

ACTIVATE = "activate_skill"
# These words are part of every request with skills: a change makes its recording stale.
_INTRODUCTION = (
    "Load the full instructions of a skill. When a task matches a skill's description, "
    "call this with the skill's name before you do anything else.\n\nAvailable skills:"
)
LONGEST_TEXT = 1536  # where Claude Code cuts a description with its `when_to_use`
WHEN_TO_USE = "when_to_use"
BEFORE_WHEN_TO_USE = " - "


@dataclass(frozen=True, slots=True)
class Serialised:
    """A catalogue as it goes into requests of one API."""

    text: str
    hash: str


@dataclass(frozen=True, slots=True)
class Listing:
    """What an MCP server said of itself, without secrets."""

    name: str  # its own, which may be empty
    instructions: str | None
    tools: list[Any]  # as it wrote them, but for `prefix` and `sort_tools`


@dataclass(frozen=True, slots=True)
class SourceNotes:
    """What sources give besides their tools."""

    instructions: list[str] = field(default_factory=list)  # MCP servers', for the system prompt
    agent_prompts: list[str] = field(default_factory=list)  # of whole agents under `tools`
    warnings: list[str] = field(default_factory=list)
    hidden: dict[str, str] = field(default_factory=dict)  # how to offer each tool that hosts hide
    listings: list[Listing] = field(default_factory=list)  # one for each MCP server
    real_tools: dict[str, RealTool] = field(default_factory=dict)  # by the names that cases use
    skill_files: dict[str, Path] = field(default_factory=dict)  # each SKILL.md, by the skill's name

    @property
    def default_system(self) -> str | None:
        """The system prompt for a suite that gives none."""
        return "\n\n".join(self.agent_prompts) or None

    def is_from_server(self, name: str) -> bool:
        """Whether an MCP server listed a tool of this name."""
        for listing in self.listings:
            if any(entry.get("name") == name for entry in listing.tools):
                return True
        return False

    def appended_to(self, system: str | None) -> str | None:
        """Returns a system prompt with the instructions after it, each after an empty line."""
        return "\n\n".join(filter(None, [system, *self.instructions])) or None


class Catalogue:
    """Tools in the order in which they are offered. Two catalogues are never equal."""

    def __init__(self, tools: Iterable[Tool], notes: SourceNotes | None = None) -> None:
        self.notes = notes or SourceNotes()
        self.tools = tuple(tools)
        self.by_name = {tool.name: tool for tool in self.tools}
        self.serialised: dict[Api, Serialised] = {}  # kept here by apis/toolsets.py

    def __iter__(self) -> Iterator[Tool]:
        return iter(self.tools)

    def __len__(self) -> int:
        return len(self.tools)

    def __contains__(self, name: str) -> bool:
        return name in self.by_name

    @cached_property
    def skills(self) -> frozenset[str]:
        """The names of the tools that are skills."""
        return frozenset(tool.name for tool in self.tools if tool.is_skill)

    @cached_property
    def on_wire(self) -> "Catalogue":
        """The tools that a request holds: one stands for all the skills."""
        if not self.skills:
            return self
        return Catalogue(folded(self.tools))

    @cached_property
    def callable(self) -> "Catalogue":
        """Whatever a model may take for a tool: those on the wire, and each skill."""
        if not self.skills:
            return self
        return Catalogue((self.by_name | self.on_wire.by_name).values())

    @cached_property
    def hosted(self) -> tuple[Tool, ...]:
        """The provider's own tools."""
        return tuple(tool for tool in self.tools if tool.is_hosted)

    @cached_property
    def own(self) -> "Catalogue":
        """The application's tools: all but the provider's own."""
        if not self.hosted:
            return self
        return Catalogue(tool for tool in self.tools if not tool.is_hosted)

    @cached_property
    def has_search(self) -> bool:
        return any(tool.hosted_type == TOOL_SEARCH for tool in self.hosted)

    @cached_property
    def in_view(self) -> "Catalogue":
        """The tools on the wire that a model sees before any search."""
        if not self.has_search:
            return self.on_wire
        return Catalogue(tool for tool in self.on_wire if not tool.is_deferred)

    @cached_property
    def namespaces(self) -> frozenset[str]:
        return frozenset(tool.namespace for tool in self.tools if tool.namespace)

    @cached_property
    def aliases(self) -> dict[str, str]:
        """Tools' names by the others that they go by: `namespace.name`, or a provider's type."""
        aliases: dict[str, str] = {}
        for tool in self.tools:
            alias = tool.hosted_type or tool.full_name
            if alias not in self.by_name:
                aliases.setdefault(alias, tool.name)
        return aliases

    def name_of(self, alias: str) -> str:
        """Returns the name that an alias stands for. Any other text comes back as it is."""
        return self.aliases.get(alias, alias)

    def find(self, name: str) -> Tool | None:
        """Returns the tool of this name or alias."""
        return self.by_name.get(self.name_of(name))

    def shortlist(self, names: Iterable[str]) -> "Catalogue":
        """Returns the tools that have these names, in the catalogue's order."""
        wanted = set(names)
        return Catalogue(tool for tool in self.tools if tool.name in wanted)

    def as_given(self) -> list[JsonObject]:
        """Returns a fresh copy for a user's function, with each tool in the first one's shape."""
        tools: list[JsonObject] = json.loads(self._as_given)
        return tools

    @cached_property
    def _as_given(self) -> str:
        return compact([tool.shaped_as(self.own.tools[0]) for tool in self.own])

    @cached_property
    def definitions(self) -> list[JsonObject]:
        return [tool.definition for tool in self.tools]

    @cached_property
    def annotations(self) -> dict[str, JsonObject]:
        return {tool.name: tool.annotations for tool in self.tools if tool.annotations}

    @cached_property
    def hash(self) -> str:
        return digest(compact(self.definitions))

    @cached_property
    def estimated_tokens(self) -> int:
        return sum(tool.estimated_tokens for tool in self.on_wire)


def skill(name: str, description: str | None) -> Tool:
    """Returns the tool that stands for a skill."""
    return Tool(name, description, extras={IS_SKILL: True})


def skill_entry(tool: Tool) -> str:
    """Returns a skill's entry in the description of `activate_skill`."""
    return _heading(tool.name) + (tool.description or "")[:LONGEST_TEXT]


def folded(tools: Sequence[Tool]) -> list[Tool]:
    """Returns the tools with `activate_skill` in the place of the first skill, and no skills."""
    skills = [tool for tool in tools if tool.is_skill]
    sent = []
    for tool in tools:
        if not tool.is_skill:
            sent.append(tool)
        elif tool is skills[0]:
            sent.append(_activator(skills))
    return sent


def unfolded(sent: Iterable[Tool]) -> list[Tool]:
    """Undoes `folded`. An application's own tool of that name stays as it is."""
    tools = []
    for tool in sent:
        tools += _listed_skills(tool) or [tool]
    return tools


def known_names(catalogues: Iterable[Catalogue]) -> set[str]:
    """Returns every name that their tools go by, and those of their namespaces."""
    names: set[str] = set()
    for catalogue in catalogues:
        names.update(catalogue.by_name, catalogue.aliases, catalogue.namespaces)
    return names


def _activator(skills: list[Tool]) -> Tool:
    name = {"type": "string", "enum": [tool.name for tool in skills]}
    schema = {"type": "object", "properties": {"name": name}, "required": ["name"]}
    return Tool(ACTIVATE, _INTRODUCTION + "".join(map(skill_entry, skills)), schema)


def _listed_skills(tool: Tool) -> list[Tool]:
    """Returns the skills from which `_activator` made this tool, or none if it didn't."""
    text = tool.description or ""
    if tool.name != ACTIVATE or not text.startswith(_INTRODUCTION):
        return []
    schema: Any = tool.parameters
    skills = []
    end = len(text)
    for name in reversed(schema["properties"]["name"]["enum"]):
        start = text.rfind(_heading(name), 0, end)
        skills.append(skill(name, text[start + len(_heading(name)) : end] or None))
        end = start
    return skills[::-1]


def _heading(name: str) -> str:
    return f"\n- {name}: "
