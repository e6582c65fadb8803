"""A catalogue as the list of tools in a request, and such a list as tools again."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from misroute.apis import wire
from misroute.apis.shapes import Reader
from misroute.apis.table import APIS
from misroute.core.answers import Call
from misroute.core.catalogue import Catalogue, Serialised
from misroute.core.errors import CaseError, suggest
from misroute.core.jsontext import JsonObject, compact, digest, without
from misroute.core.messages import ToolResult
from misroute.core.steps import DEFAULT_RESULT
from misroute.core.tool import (
    HOSTED,
    IN_INPUT,
    TOOL_SEARCH,
    Api,
    ShapeError,
    Tool,
    qualified,
)
from misroute.files.jsonfile import parse_json

HOW_TO_ANSWER = f"Say what it finds: `allow: {{tool: {TOOL_SEARCH}, returns: [TOOL, ...]}}`."


def serialise(catalogue: Catalogue, api: Api) -> Serialised:
    """Returns the catalogue as it goes into a request. Raises CaseError as `write_tools` does."""
    if api not in catalogue.serialised:
        text = compact(write_tools(catalogue.on_wire, api))
        catalogue.serialised[api] = Serialised(text, digest(text))
    return catalogue.serialised[api]


def write_tools(tools: Iterable[Tool], api: Api) -> list[JsonObject]:
    """Returns a request's list of tools. Raises CaseError for one that the API can't take."""
    return APIS[api].shape.write(tools)


def read_tools(entries: Iterable[Any], api: Api, *, lenient: bool = False) -> list[Tool]:
    """Reads a request's list of tools, so that `write_tools` gives it back. Raises ShapeError."""
    reader = Reader(lenient, partial(read_declared, lenient=lenient))
    return qualified(APIS[api].shape.read(entries, reader))


def read_declared(entry: Any, *, lenient: bool = False) -> list[Tool]:
    """Reads an entry of a source of tools, in whichever API's shape it is. Raises ShapeError."""
    for api, spec in APIS.items():
        if isinstance(entry, dict) and spec.shape.is_own(entry):
            return read_tools([entry], api, lenient=lenient)
        key = spec.shape.cache_point_key
        if key and key in wire.as_object(entry):
            problem = f"`{key}` follows no tool"
            raise ShapeError(problem, "Give it an entry of its own, after a tool.")
    return [Tool.read(entry, lenient=lenient)]


def is_nest(entry: Any) -> bool:
    """Whether an entry of a source holds further entries under `tools`, as a namespace does."""
    return any(spec.shape.is_nest(entry) for spec in APIS.values())


def with_cache_point(tool: Tool, next_entry: Any) -> Tool | None:
    """Returns the tool with the cache point that follows it, or None if the entry is no such."""
    for spec in APIS.values():
        if marked := spec.shape.with_cache_point(tool, next_entry):
            return marked
    return None


def is_client_search(call: Call, catalogue: Catalogue) -> bool:
    """Whether it is a tool search that the application runs. The case says what that finds."""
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
    search = next(tool for tool in catalogue if tool.hosted_type == TOOL_SEARCH)
    shape = APIS[search.extras[HOSTED]["api"]].shape
    entries += shape.write(map(_outside_the_input, dict.fromkeys(tools)))
    return compact(entries), list(map(catalogue.name_of, shape.names_in(entries)))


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
