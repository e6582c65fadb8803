"""A tool search that the application runs itself. The case says which tools it finds."""

from dataclasses import replace
from typing import Any

from misroute.apis import wire
from misroute.apis.responses.output_items import names_in
from misroute.apis.toolsets import write_tools
from misroute.core.answers import Call
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError, suggest
from misroute.core.jsontext import JsonObject, compact, without
from misroute.core.messages import ToolResult
from misroute.core.steps import DEFAULT_RESULT
from misroute.core.tool import IN_INPUT, TOOL_SEARCH, Tool
from misroute.files.jsonfile import parse_json

HOW_TO_ANSWER = f"Say what it finds: `allow: {{tool: {TOOL_SEARCH}, returns: [TOOL, ...]}}`."


def is_client_search(call: Call, catalogue: Catalogue) -> bool:
    tool = catalogue.by_name.get(call.name)
    return tool is not None and tool.hosted_type == TOOL_SEARCH


def search_result(result: ToolResult, catalogue: Catalogue) -> tuple[str, list[str]]:
    """Returns the tools that a case's result lists: as the JSON of their entries, and by name.

    It may list tools and namespaces by name, and whole entries. Raises CaseError otherwise.
    """
    entries: list[JsonObject] = []
    tools: list[Tool] = []
    for wanted in _listed(result):
        if isinstance(wanted, dict):
            entries.append(wanted)
        else:
            tools += _named(str(wanted), catalogue)
    entries += write_tools(map(_outside_the_input, dict.fromkeys(tools)), "responses")
    return compact(entries), list(map(catalogue.name_of, names_in(entries)))


def _listed(result: ToolResult) -> list[Any]:
    if not isinstance(result, str) or result == DEFAULT_RESULT:
        raise CaseError(f"the application runs {TOOL_SEARCH} itself. {HOW_TO_ANSWER}")
    try:
        value = parse_json(result)
    except ValueError:
        return [result]
    value = wire.as_object(value).get("tools", value)
    if isinstance(value, list):
        return value
    return [value]


def _named(name: str, catalogue: Catalogue) -> list[Tool]:
    if tool := catalogue.find(name):
        return [tool]
    if name in catalogue.namespaces:
        return [tool for tool in catalogue if tool.namespace == name]
    hint = suggest(name, catalogue.own.by_name)
    raise CaseError(f"{TOOL_SEARCH} returns `{name}`, which is no tool. {hint}")


def _outside_the_input(tool: Tool) -> Tool:
    return replace(tool, extras=without(tool.extras, [IN_INPUT]))
