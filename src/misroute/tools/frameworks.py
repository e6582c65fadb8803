"""Tool objects of agent frameworks, as each framework sends them to an OpenAI endpoint.

An object is known by the names of its classes, so a framework is imported only for its own.
"""

from collections.abc import Callable, Iterable, Iterator, ValuesView
from dataclasses import dataclass
from itertools import chain
from typing import Any

from misroute.apis.toolsets import is_nest
from misroute.core.jsontext import JsonObject, without_none
from misroute.core.tool import ShapeError
from misroute.tools.event_loop import call


@dataclass(frozen=True)
class Caveat:
    """A way in which the application's own request differs from one with these tools."""

    problem: str  # follows the source's name
    remedy: str = "To test the request that it really sends, use `app` in place of `tools`."


@dataclass(frozen=True)
class AgentPrompt:
    """A whole agent's instructions, as far as they are fixed text."""

    text: str


_NAMESPACES = Caveat("has tools in a namespace, which are offered here without it")
_DEFERRED = Caveat("has deferred tools, which it hides until a search but are offered here openly")


def plain_entries(value: Any) -> Iterator[Any]:
    """Yields the tools in a Python value as unchecked dicts, and any Caveat or AgentPrompt."""
    for kind in type(value).__mro__:
        if convert := _CONVERTERS.get(f"{kind.__module__}.{kind.__name__}"):
            yield from convert(value)
            return
    if isinstance(value, dict) and "tools" in value and not is_nest(value):
        yield from plain_entries(value["tools"])
    elif isinstance(value, list | tuple | Iterator | ValuesView):
        for entry in value:
            yield from plain_entries(entry)
    elif isinstance(value, dict):
        yield value
    else:
        raise _not_a_tool(value)


def _not_a_tool(value: Any) -> ShapeError:
    kind = type(value)
    if kind.__module__ == "agents.tool":
        remedy = "Write it as the API takes it, as in `{type: web_search}`, or use `app`."
        return ShapeError(f"{kind.__name__} is not a function tool", remedy)
    if callable(value) and hasattr(value, "__name__"):
        remedy = "Wrap it as your application does: with `function_tool`, `Tool` or `@tool`."
        return ShapeError(f"`{value.__name__}` is a bare function or class, not a tool", remedy)
    remedy = (
        "Give a list of dicts, or of tools of the OpenAI Agents SDK, pydantic-ai or LangChain. "
        "To test a whole agent, use `app`."
    )
    return ShapeError(f"a value of the type {kind.__name__} is not a tool", remedy)


def _function(name: str, description: str | None, schema: Any, **more: Any) -> JsonObject:
    fields = {"name": name, "description": description or "", "parameters": schema}
    return {"type": "function", "function": fields | without_none(more)}


def _whole_agent(
    instructions: Iterable[Any], settings: dict[str, Any]
) -> Iterator[AgentPrompt | Caveat]:
    """Yields an agent's fixed instructions, and a caveat that names whatever else it sets."""
    texts = []
    unseen = [name for name, value in settings.items() if value is not None]
    for instruction in instructions:
        if isinstance(instruction, str):
            texts.append(instruction)
        elif instruction is not None:
            unseen.append("computed instructions")
    if text := "\n\n".join(filter(None, texts)):
        yield AgentPrompt(text)
    if unseen:
        names = " or ".join(dict.fromkeys(unseen))
        yield Caveat(f"is an agent, and a change to its {names} goes unseen")


def _agents_tool(tool: Any) -> Iterator[JsonObject | Caveat]:
    if tool.is_enabled is not False:
        if getattr(tool, "qualified_name", tool.name) != tool.name:
            yield _NAMESPACES
        yield _function(
            tool.name,
            tool.description,
            tool.params_json_schema,
            strict=tool.strict_json_schema,
            # Older releases lack these.
            defer_loading=getattr(tool, "defer_loading", None) or None,
            allowed_callers=getattr(tool, "allowed_callers", None),
            output_schema=getattr(tool, "output_json_schema", None),
        )


def _agents_handoff(handoff: Any) -> Iterator[JsonObject]:
    if handoff.is_enabled is not False:
        schema, strict = handoff.input_json_schema, handoff.strict_json_schema
        yield _function(handoff.tool_name, handoff.tool_description, schema, strict=strict)


def _agents_agent(agent: Any) -> Iterator[JsonObject | AgentPrompt | Caveat]:
    from agents import Agent, handoff

    if agent.mcp_servers:
        remedy = (
            "List `file.py:AGENT.tools` and each server, as `{mcp: ...}`, under `tools`. "
            "Or test the application itself, with `app`."
        )
        raise ShapeError(f"the agent {agent.name} takes tools from MCP servers", remedy)
    settings = {
        "`model`": agent.model,
        "`tool_choice`": agent.model_settings.tool_choice,
        "`prompt`": agent.prompt,
    }
    yield from _whole_agent([agent.instructions], settings)
    yield from plain_entries(agent.tools)
    for target in agent.handoffs:
        if isinstance(target, Agent):
            target = handoff(target)
        yield from _agents_handoff(target)


def _pydantic_definition(definition: Any) -> Iterator[JsonObject | Caveat]:
    from pydantic_ai.profiles.openai import OpenAIJsonSchemaTransformer

    if getattr(definition, "defer_loading", False):
        yield _DEFERRED
    strict = definition.strict
    transformer = OpenAIJsonSchemaTransformer(definition.parameters_json_schema, strict=strict)
    schema = transformer.walk()
    if strict is None:
        strict = transformer.is_strict_compatible
    yield _function(definition.name, definition.description, schema, strict=strict or None)


def _pydantic_toolset(toolset: Any) -> Iterator[JsonObject | Caveat]:
    from pydantic_ai import RunContext
    from pydantic_ai.models.test import TestModel
    from pydantic_ai.usage import RunUsage

    async def listed() -> Any:
        context = RunContext(deps=None, model=TestModel(), usage=RunUsage())
        async with await toolset.for_run(context) as running:
            first_step = await running.for_run_step(context)
            return await first_step.get_tools(context)

    for tool in call(listed).values():
        yield from _pydantic_definition(tool.tool_def)


def _pydantic_tool(tool: Any) -> Iterator[JsonObject | Caveat]:
    from pydantic_ai.toolsets import FunctionToolset

    return _pydantic_toolset(FunctionToolset([tool]))


def _pydantic_agent(agent: Any) -> Iterator[JsonObject | AgentPrompt | Caveat]:
    settings = {"`model`": agent.model, "`model_settings`": agent.model_settings}
    yield from _whole_agent(_pydantic_instructions(agent), settings)
    yield from plain_entries(agent.toolsets)


def _pydantic_instructions(agent: Any) -> Iterator[Any]:
    """Yields texts and functions. pydantic-ai has no public way to them but a run of the agent."""
    while hasattr(agent, "wrapped"):
        agent = agent.wrapped
    if not isinstance(getattr(agent, "_instructions", None), list):
        yield agent  # of a release that keeps them elsewhere; as it is no text, it gets a caveat
        return
    yield from agent._system_prompts
    yield from agent._system_prompt_functions
    holders = [agent._instructions, getattr(agent, "_cap_instructions", [])]
    for toolset in agent.toolsets:
        holders.append(getattr(toolset, "_instructions", []))
    for entry in chain.from_iterable(holders):
        instruction = getattr(entry, "instruction", entry)
        instruction = getattr(instruction, "content", instruction)
        if isinstance(instruction, str):
            instruction = instruction.strip()
        yield instruction


def _langchain_tool(tool: Any) -> Iterator[JsonObject]:
    from langchain_core.utils.function_calling import convert_to_openai_tool

    yield convert_to_openai_tool(tool)


def _google_tool(tool: Any) -> Iterator[JsonObject]:
    yield tool.model_dump(mode="json", by_alias=True, exclude_none=True)


_CONVERTERS: dict[str, Callable[[Any], Iterable[Any]]] = {
    "agents.tool.FunctionTool": _agents_tool,
    "agents.handoffs.Handoff": _agents_handoff,
    "agents.agent.Agent": _agents_agent,
    "pydantic_ai.tools.Tool": _pydantic_tool,
    "pydantic_ai.tools.ToolDefinition": _pydantic_definition,
    "pydantic_ai.toolsets.abstract.AbstractToolset": _pydantic_toolset,
    "pydantic_ai.agent.abstract.AbstractAgent": _pydantic_agent,
    "langchain_core.tools.base.BaseTool": _langchain_tool,
    "langchain_core.tools.base.BaseToolkit": lambda toolkit: plain_entries(toolkit.get_tools()),
    "google.genai.types.Tool": _google_tool,
    "google.genai.types.FunctionDeclaration": _google_tool,
    "mcp_types._types.Tool": lambda tool: [tool.model_dump(by_alias=True, exclude_none=True)],
}
