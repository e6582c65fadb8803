"""A catalogue as the list of tools in a request, and such a list as tools again."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from misroute.apis.credentials import credential_in
from misroute.apis.custom_tools import is_custom, read_custom, write_custom
from misroute.apis.nesting import is_nest, members_of, nested, placed_in
from misroute.apis.shapes import Shape, read_function, write_function
from misroute.apis.table import APIS
from misroute.core.catalogue import Catalogue, Serialised
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject, compact, digest, without_none
from misroute.core.tool import AS_SENT, CACHE_POINT, HOSTED, Api, ShapeError, Tool, qualified

_JOINED = "joined"  # marks a provider's own tool that shares its entry with the tool before it
_NOT_IN_RESPONSES = ("function", "annotations", "input_schema", "inputSchema")


def serialise(catalogue: Catalogue, api: Api) -> Serialised:
    """Returns the catalogue as it goes into a request. Raises CaseError as `write_tools` does."""
    if api not in catalogue.serialised:
        text = compact(write_tools(catalogue.on_wire, api))
        catalogue.serialised[api] = Serialised(text, digest(text))
    return catalogue.serialised[api]


def write_tools(tools: Iterable[Tool], api: Api) -> list[JsonObject]:
    """Returns a request's list of tools. Raises CaseError for another provider's own tool."""
    shape = APIS[api].shape
    if shape.takes_namespaces:
        return nested((tool, _entry(tool, api)) for tool in tools)
    entries: list[JsonObject] = []
    open_group = None  # the key and number of the last entry, if it is a list of functions
    for tool in tools:
        _check_description(tool, api, shape)
        if tool.is_hosted:
            entry = _hosted_entry(tool, api)
            if _JOINED in tool.extras[HOSTED] and entries:
                entry = entries.pop() | entry
            entries.append(entry)
            open_group = None
        elif not shape.group_keys:
            entries.append(_entry(tool, api))
        else:
            group = _group_of(tool, api, shape)
            if group != open_group:
                entries.append({group[0]: []})
            entries[-1][group[0]].append(_entry(tool, api))
            open_group = group
        if shape.cache_point_key and CACHE_POINT in tool.extras:
            entries.append({shape.cache_point_key: tool.extras[CACHE_POINT]})
    return entries


def read_tools(entries: Iterable[Any], api: Api, *, lenient: bool = False) -> list[Tool]:
    """Reads a request's list of tools, so that `write_tools` gives it back. Raises ShapeError."""
    shape = APIS[api].shape
    tools: list[Tool] = []
    groups = 0  # lists of functions in a row
    for entry, is_joined in _one_key_each(entries, shape):
        if is_joined:
            name = shape.hosted_name(entry) or next(iter(entry))
            tools.append(_hosted_tool(name, {"api": api, "entry": entry, _JOINED: True}))
            groups = 0
            continue
        key = _group_key(entry, shape)
        if key is not None:
            tools += _read_group(entry, (key, groups), api, lenient)
            groups += 1
            continue
        groups = 0
        if tools and (marked := with_cache_point(tools[-1], entry)):
            tools[-1] = marked
        elif shape.takes_namespaces and is_nest(entry):
            tools += _read_nest(entry, api, lenient)
        elif shape.takes_custom and is_custom(entry):
            tools.append(read_custom(entry, lenient=lenient))
        elif isinstance(entry, dict) and (name := shape.hosted_name(entry)):
            tools.append(_hosted_tool(name, {"api": api, "entry": entry}))
        else:
            tools.append(read_function(entry, api, shape, lenient=lenient))
    return qualified(tools)


def read_declared(entry: Any, *, lenient: bool = False) -> list[Tool]:
    """Reads an entry of a source of tools, in whichever API's shape it is. Raises ShapeError."""
    for api, spec in APIS.items():
        if isinstance(entry, dict) and _is_only_of(spec.shape, entry):
            return read_tools([entry], api, lenient=lenient)
        if isinstance(entry, dict) and spec.shape.cache_point_key in entry:
            problem = f"`{spec.shape.cache_point_key}` follows no tool"
            raise ShapeError(problem, "Give it an entry of its own, after a tool.")
    return [Tool.read(entry, lenient=lenient)]


def with_cache_point(tool: Tool, next_entry: Any) -> Tool | None:
    """Returns the tool with the cache point that follows it, or None if the entry is no such."""
    for spec in APIS.values():
        key = spec.shape.cache_point_key
        if key and isinstance(next_entry, dict) and next_entry.keys() == {key}:
            return replace(tool, extras=tool.extras | {CACHE_POINT: next_entry[key]})
    return None


def _check_description(tool: Tool, api: Api, shape: Shape) -> None:
    if tool.description == "" and not shape.takes_empty_description:
        raise CaseError(
            f"the tool {tool.name} has an empty description, which `api: {api}` rejects.\n"
            "Describe the tool, or leave the key `description` out."
        )


def _is_only_of(shape: Shape, entry: JsonObject) -> bool:
    """Whether an entry has this API's shape, and none of those that `Tool.read` takes."""
    if _group_key(entry, shape) or shape.hosted_name(entry) or shape.is_own_function(entry):
        return True
    if (shape.takes_namespaces and is_nest(entry)) or (shape.takes_custom and is_custom(entry)):
        return True
    return shape.function_key in entry and shape.function_key != "function"


def _entry(tool: Tool, api: Api) -> JsonObject:
    shape = APIS[api].shape
    if tool.is_hosted:
        return _hosted_entry(tool, api)
    if tool.namespace:
        if not shape.takes_namespaces:
            raise CaseError(
                f"{tool.own_name} stands in the namespace {tool.namespace}, and `api: {api}` "
                "doesn't know namespaces.\nUse `api: responses`, or a suite without it."
            )
        tool = replace(tool, name=tool.own_name)
    if tool.is_free_text:
        return write_custom(tool, api, shape)
    return write_function(tool, api, shape)


def _read_nest(nest: JsonObject, api: Api, lenient: bool) -> list[Tool]:
    """Reads the tools inside. One in the API's own shape stays as written."""
    tools = []
    for member in members_of(nest):
        is_mapping = isinstance(member, dict)
        if is_mapping and "type" in member and member.keys().isdisjoint(_NOT_IN_RESPONSES):
            tools += read_tools([member], api, lenient=lenient)
        else:
            tools += read_declared(member, lenient=lenient)
    return [placed_in(nest, tool) for tool in tools]


def _hosted_tool(name: str, hosted: JsonObject) -> Tool:
    if key := credential_in(hosted["entry"]):
        problem = f"the tool {name} has credentials in `{key}`, which cassettes would keep"
        remedy = "Remove them. To offer an MCP server's tools, write `{mcp: URL}` instead."
        raise ShapeError(problem, remedy)
    return Tool(name, extras={HOSTED: hosted})


def _hosted_entry(tool: Tool, api: Api) -> JsonObject:
    hosted = tool.extras[HOSTED]
    if hosted["api"] != api:
        raise CaseError(
            f"{tool.name} is a provider's own tool of `api: {hosted['api']}`, which `api: {api}` "
            "doesn't know.\nGive this model a suite without it."
        )
    entry: JsonObject = hosted["entry"]
    return entry


def _one_key_each(entries: Iterable[Any], shape: Shape) -> Iterator[tuple[Any, bool]]:
    """Yields the entries, split where one of Gemini's holds several tools, each under its key.

    With each comes whether it is to be joined to the one before it again.
    """
    for entry in entries:
        is_keyed = isinstance(entry, dict) and shape.group_keys
        if not (is_keyed and (_group_key(entry, shape) or shape.hosted_name(entry))):
            yield entry, False
            continue
        keys = list(without_none(entry))
        keys.sort(key=lambda key: (key not in shape.group_keys, not shape.hosted_name({key: {}})))
        for key in keys:
            yield {key: entry[key]}, key != keys[0] and key not in shape.group_keys


def _group_key(entry: Any, shape: Shape) -> str | None:
    """Returns the key under which an entry holds a list of functions, if it does."""
    if not isinstance(entry, dict):
        return None
    for key in shape.group_keys:
        if entry.get(key) is not None:
            return key
    return None


def _group_of(tool: Tool, api: Api, shape: Shape) -> tuple[str, int]:
    """Returns the key and the number of the list of functions in which a tool was read."""
    as_sent = tool.extras.get(AS_SENT)
    if isinstance(as_sent, dict) and as_sent.get("api") == api and "group" in as_sent:
        key, number = as_sent["group"]
        return key, number
    return shape.group_keys[0], 0


def _read_group(entry: JsonObject, group: tuple[str, int], api: Api, lenient: bool) -> list[Tool]:
    """Reads a list of functions. Each notes its list, unless that is the usual one."""
    shape = APIS[api].shape
    key = group[0]
    if not isinstance(entry[key], list):
        raise ShapeError(f"`{key}` is not a list", "Put the declarations in a list.")
    tools = []
    for function in entry[key]:
        tool = read_function(function, api, shape, lenient=lenient)
        if group != (shape.group_keys[0], 0):
            as_sent = tool.extras.get(AS_SENT, {"api": api}) | {"group": list(group)}
            tool = replace(tool, extras=tool.extras | {AS_SENT: as_sent})
        tools.append(tool)
    return tools
