"""From what a user wrote under `tools` to a list of tools."""

import itertools
import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from misroute.apis.credentials import masked
from misroute.apis.toolsets import is_nest, read_declared, with_cache_point
from misroute.core import limits
from misroute.core.catalogue import ACTIVATE, Catalogue, SourceNotes
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import Unquoted
from misroute.core.mcp import McpServer, RealTool
from misroute.core.tool import ShapeError, Tool, qualified
from misroute.core.vault import Vault
from misroute.files.disk import with_slashes
from misroute.files.jsonfile import parse_json, read_json
from misroute.files.mistakes import pasting_explained
from misroute.files.yamlfile import YamlList, as_json, locate, read_yaml
from misroute.tools.frameworks import AgentPrompt, Caveat, plain_entries
from misroute.tools.mcp import is_for_models, read_server, tools_to_run
from misroute.tools.mcp_listing import list_tools
from misroute.tools.python import PythonSources, is_python_source
from misroute.tools.skills import is_skill_file, read_skills

Located = tuple[Tool, Location | None]  # None: from a source on the command line
SAVED_INSTRUCTIONS = "mcp_instructions"  # the key for them in a copy that `misroute tools` saves


def load_catalogue(declared: Any, at: Location, python: PythonSources) -> Catalogue:
    notes = SourceNotes()
    return catalogue_of(load_tools(declared, at, python, notes), notes)


def catalogue_of(located: list[Located], notes: SourceNotes) -> Catalogue:
    """Returns a catalogue of the tools, and refuses a name that is used twice."""
    catalogue = Catalogue(tools_in(located), notes)
    if catalogue.skills and ACTIVATE in catalogue:
        at = dict(with_lines(located))[catalogue.by_name[ACTIVATE]]
        problem = f"a tool is named {ACTIVATE}, like the one that offers the skills"
        raise InputError(problem, "Remove it, or test your own host of skills with `app`.", at)
    if len(catalogue.by_name) < len(catalogue):
        places: dict[str, Location | None] = {}
        for tool, where in with_lines(located):
            if tool.name in places:
                problem = f"a second tool is named {tool.name}"
                if places[tool.name]:
                    problem += f" (the first: {places[tool.name]})"
                remedy = "Rename or remove one of them."
                if notes.is_from_server(tool.name):
                    remedy = "Give its server a `prefix`, such as `prefix: wiki_`, beside `mcp`."
                raise InputError(problem, remedy, where)
            places[tool.name] = where
    return catalogue


def tools_in(located: list[Located]) -> list[Tool]:
    return [tool for tool, _ in located]


def load_tools(
    declared: Any, at: Location, python: PythonSources, notes: SourceNotes, *, lenient: bool = False
) -> list[Located]:
    """Reads a source, or a list of sources and inline definitions. Names may repeat.

    Adds whatever else they give to `notes`. Secrets are masked.
    """
    located = _load_tools(declared, at, python, notes, lenient)
    notes.instructions[:] = masked(notes.instructions, python.vault)
    notes.agent_prompts[:] = masked(notes.agent_prompts, python.vault)
    return [(masked_tool(tool, python.vault), where) for tool, where in located]


def masked_tool(tool: Tool, vault: Vault) -> Tool:
    """Returns the tool with `${NAME}` in the place of each secret."""
    parts = [tool.description, tool.parameters, tool.annotations, tool.extras]
    description, schema, hints, extras = masked(parts, vault)
    return replace(
        tool, description=description, parameters=schema, annotations=hints, extras=extras
    )


def _load_tools(
    declared: Any, at: Location, python: PythonSources, notes: SourceNotes, lenient: bool
) -> list[Located]:
    if isinstance(declared, list):
        located: list[Located] = []
        for index, entry in enumerate(declared):
            if entry is not None:
                where = locate(declared, index, default=at)
                if located and (marked := with_cache_point(located[-1][0], as_json(entry))):
                    located[-1] = (marked, located[-1][1])
                    continue
                located += _load_tools(entry, where, python, notes, lenient)
        return _qualified(located)
    if isinstance(declared, dict) and "mcp" in declared:
        return _load_server(read_server(declared, at), python.vault, notes, lenient)
    if isinstance(declared, dict) and names_skills(declared):
        return _load_skills(declared, at, notes, lenient)
    if not isinstance(declared, str):
        return _read_entries(declared, at, notes, lenient)
    if is_python_source(declared):
        value = python.value(declared, at)
        with python.running(declared, at):
            value = _as_json_data(value, declared, at, notes)
        return _read_entries(value, at, notes, lenient)
    return _read_file(declared, at, notes, lenient)


def _load_server(
    server: McpServer, vault: Vault, notes: SourceNotes, lenient: bool
) -> list[Located]:
    vault.learn(server.env)
    listing = list_tools(server)
    if server.instructions and listing.instructions:
        notes.instructions.append(listing.instructions)
    instructions, tools = masked([listing.instructions, listing.tools], vault)
    notes.listings.append(replace(listing, instructions=instructions, tools=tools))
    located = _read_entries(listing.tools, server.at, notes, lenient, server)
    for tool in tools_to_run(server, tools_in(located)):
        notes.real_tools[tool.name] = RealTool(server, tool.name.removeprefix(server.prefix), vault)
    return located


def _load_skills(
    declared: dict[str, Any], at: Location, notes: SourceNotes, lenient: bool
) -> list[Located]:
    """A skill that is linked into several of the listed folders counts once."""
    known = {path.resolve() for path in notes.skill_files.values()}
    located: list[Located] = []
    for skill, where in read_skills(declared, at, lenient=lenient):
        if where.path.resolve() not in known:
            known.add(where.path.resolve())
            notes.skill_files[skill.name] = where.path
            located.append((skill, where))
    return located


def names_skills(declared: dict[str, Any]) -> bool:
    """Whether a mapping is `{skills: DIR}`, and not a definition that has such a key."""
    return "skills" in declared and declared.keys().isdisjoint(("name", "function", "tools"))


def with_lines(located: list[Located]) -> list[Located]:
    """Finds the lines of the tools that came from JSON files, which takes a second reading."""
    lines: dict[Path, Iterator[int | None]] = {}
    placed: list[Located] = []
    for tool, at in located:
        if at is not None and at.line is None:
            if at.path not in lines:  # a cycle, because a file may be listed twice
                lines[at.path] = itertools.cycle(_tool_lines(at.path) or [None])
            at = Location(at.path, next(lines[at.path]))
        placed.append((tool, at))
    return placed


def definition_from_yaml(value: Any, *, is_text: bool = False) -> Any:
    """Returns JSON data, in which a scalar stays text wherever a definition calls for text."""
    if isinstance(value, Unquoted) and is_text:
        return str(value)
    if isinstance(value, list):
        return [definition_from_yaml(item, is_text=is_text) for item in value]
    if not isinstance(value, dict):
        return as_json(value)
    text_keys = ["name", "title", "description", "pattern"]
    if value.get("type") in ("string", ["string", None], ["string", "null"]):
        text_keys += ["enum", "const", "default", "examples"]
    data = {}
    for key, item in value.items():
        data[key] = definition_from_yaml(item, is_text=key in text_keys)
    if isinstance(value.get("type"), YamlList):  # in `[string, null]`, null names a type
        for index, name in enumerate(data["type"]):
            if name is None:
                data["type"][index] = "null"
    return data


def _read_file(name: str, at: Location, notes: SourceNotes, lenient: bool) -> list[Located]:
    path = at.path.parent / with_slashes(name)
    suffix = path.suffix.lower()
    if name.lower().startswith(("http://", "https://")):
        raise InputError("a URL alone is not a source of tools", "Write it as `{mcp: URL}`.", at)
    if suffix in (".yaml", ".yml"):
        with pasting_explained():
            return _read_entries(read_yaml(path, at), Location(path, 1), notes, lenient)
    if suffix == ".json":
        content = read_json(path, at)
        if isinstance(content, dict) and isinstance(content.get(SAVED_INSTRUCTIONS), str):
            notes.instructions.append(content[SAVED_INSTRUCTIONS])
        return _read_entries(content, Location(path), notes, lenient)
    remedy = "Name a .json or .yaml file, `file.py:NAME`, `package.module:NAME` or `{mcp: ...}`."
    if suffix == ".py":
        remedy = f"Say what to take from it: `{name}:NAME`."
    elif os.path.isdir(path) or is_skill_file(path):
        remedy = f"For skills, write `{{skills: {name}}}`."
    raise InputError(f"`{name}` is not a source of tools", remedy, at)


def _read_entries(
    value: Any, at: Location, notes: SourceNotes, lenient: bool, server: McpServer | None = None
) -> list[Located]:
    """Reads definitions, less those that an MCP host keeps from its model, which it notes."""
    as_host = server is None or server.as_host
    to_offer = "add `model` to its `_meta.ui.visibility`"
    if server:
        to_offer = "add `as_host: false` beside `mcp`"
    entries = _entries(value, at)
    located: list[Located] = []
    for index, entry in enumerate(entries):
        if as_host and not is_for_models(entry):
            notes.hidden[str(entry.get("name"))] = to_offer
            continue
        where = _place_of(entries, index, at)
        definition = definition_from_yaml(entry)
        if located and (marked := with_cache_point(located[-1][0], definition)):
            located[-1] = (marked, located[-1][1])
            continue
        inside = _places_inside(entry, where)
        try:
            for tool in read_declared(definition, lenient=lenient):
                located.append((tool, inside.get(tool.own_name, where)))
        except ShapeError as error:
            if where.line is None and (lines := _json_lines(where.path)):
                where = Location(where.path, lines[index])
            raise InputError(error.problem, error.remedy, where) from None
    return _qualified(located)


def _qualified(located: list[Located]) -> list[Located]:
    """Gives each tool whose name is not unique that of its namespace too."""
    renamed = []
    for tool, (_, at) in zip(qualified(tools_in(located)), located, strict=True):
        renamed.append((tool, at))
    return renamed


def _entries(value: Any, at: Location) -> list[Any]:
    if isinstance(value, dict) and isinstance(value.get("result"), dict):
        value = value["result"]  # a saved reply to MCP's tools/list
    if isinstance(value, dict) and value.get("nextCursor"):
        remedy = "Save them all with `misroute tools`, or remove `nextCursor` to use this page."
        raise InputError("this is only one page of a server's tools", remedy, at)
    if isinstance(value, dict) and "mcpServers" in value:
        remedy = "Name the server itself as the source: `{mcp: [command, arg, ...]}`."
        raise InputError("this is an MCP client's configuration, not a list of tools", remedy, at)
    if isinstance(value, dict) and ("openapi" in value or "swagger" in value):
        problem = "this is an OpenAPI description of an HTTP API, not a list of tools"
        remedy = "Each framework makes other tools of it, so test your application with `app`."
        raise InputError(problem, remedy, at)
    if isinstance(value, dict) and "toolConfig" in value and "tools" not in value:
        value = value["toolConfig"]  # a request to Bedrock
    if isinstance(value, dict) and "tools" in value and not is_nest(value):
        value = value["tools"]
    if not isinstance(value, list | dict):
        remedy = "Give a list of tools, or a mapping with that list under `tools`."
        raise InputError("this source holds no tools", remedy, at)
    if isinstance(value, dict):
        return [value]
    return value


def _places_inside(entry: Any, at: Location) -> dict[str, Location]:
    """Returns where each tool in a namespace was written, by its name."""
    places = {}
    if is_nest(entry) and isinstance(entry.get("tools"), list):
        for index, member in enumerate(entry["tools"]):
            if isinstance(member, dict):
                places[str(member.get("name"))] = _place_of(entry["tools"], index, at)
    return places


def _tool_lines(path: Path) -> list[int | None]:
    """Returns the line of each tool of a JSON file, in which one entry may hold several."""
    try:
        located = _read_entries(read_yaml(path), Location(path), SourceNotes(), lenient=True)
    except InputError:
        return []
    lines = []
    for _, at in located:
        assert at is not None  # it came from a file
        lines.append(at.line)
    return lines


def _json_lines(path: Path) -> list[int | None]:
    """Returns the line of each entry. Nearly all JSON is YAML too, whose reader knows lines."""
    top = Location(path)
    try:
        entries = _entries(read_yaml(path), top)
    except InputError:
        return []
    lines = []
    for index in range(len(entries)):
        lines.append(_place_of(entries, index, top).line)
    return lines


def _place_of(entries: list[Any], index: int, at: Location) -> Location:
    """Returns where an entry was written. For an alias, that is where its anchor stands."""
    return locate(entries[index], default=locate(entries, index, default=at))


def _as_json_data(value: Any, source: str, at: Location, notes: SourceNotes) -> Any:
    entries = []
    try:
        for entry in plain_entries(value):
            if isinstance(entry, Caveat):
                notes.warnings.append(f"{at}: {source} {entry.problem}. {entry.remedy}")
            elif isinstance(entry, AgentPrompt):
                notes.agent_prompts.append(entry.text)
            else:
                entries.append(entry)
    except ShapeError as error:
        raise InputError(f"in {source}, {error.problem}", error.remedy, at) from None
    try:
        return parse_json(json.dumps(entries))
    except (TypeError, ValueError, RecursionError) as error:
        remedy = f"Give dicts and lists of JSON values, at most {limits.NESTING} levels deep."
        raise InputError(f"{source} is not a list of tools: {error}", remedy, at) from None
