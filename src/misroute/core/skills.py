"""Skills on the wire. Inside misroute each is a tool, and a model is offered one tool for all."""

from collections.abc import Iterable, Sequence
from typing import Any

from misroute.core.tool import IS_SKILL, Tool

ACTIVATE = "activate_skill"
# These words are part of every request with skills: a change makes its recording stale.
_INTRODUCTION = (
    "Load the full instructions of a skill. When a task matches a skill's description, "
    "call this with the skill's name before you do anything else.\n\nAvailable skills:"
)
LONGEST_TEXT = 1536  # where Claude Code cuts a description with its `when_to_use`
WHEN_TO_USE = "when_to_use"
BEFORE_WHEN_TO_USE = " - "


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
