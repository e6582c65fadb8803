"""Puts a catalogue into a host's empty home: a stand-in for each server, and the skills.

The catalogue may be a variant's, an experiment's or an old report's. So the suite's sources only
say which server a tool belongs to, and add what a catalogue doesn't hold.
"""

import json
import re
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from misroute.core.catalogue import BEFORE_WHEN_TO_USE, WHEN_TO_USE, Catalogue, SourceNotes
from misroute.core.jsontext import JsonObject, without, without_none
from misroute.core.tool import SCHEMA_KEYS, Tool
from misroute.tools.skills import CODEX_SETTINGS, is_described_in, when_to_use_in

_STAND_IN = Path(__file__).with_name("stand_in_server.py")
_UNNAMED = "tools"  # the server of those that come from a file or from Python
_LONGEST_NAME = 30


@dataclass
class Server:
    name: str
    instructions: str | None = None
    listed: dict[str, JsonObject] = field(default_factory=dict)  # what the real one lists, by name
    tools: list[Tool] = field(default_factory=list)


def servers_of(catalogue: Catalogue, instructions: str | None, notes: SourceNotes) -> list[Server]:
    """Shares the tools and the instructions out. A new tool joins the one before it."""
    servers: list[Server] = []
    for listing in notes.listings:
        listed = {entry.get("name"): entry for entry in listing.tools}
        servers.append(Server(_free_name(listing.name, servers), listing.instructions, listed))
    last = next(iter(servers), None)
    if last is None:
        last = Server(_UNNAMED)
        servers.append(last)
    for tool in catalogue.own:
        if not tool.is_skill:
            last = next((each for each in servers if tool.name in each.listed), last)
            last.tools.append(tool)
    _share_out(instructions or "", servers)
    return [server for server in servers if server.tools]


def _free_name(own: str, others: list[Server]) -> str:
    """Returns a name that every host takes, and that no other server has."""
    name = "-".join(re.findall(r"[a-z0-9]+", own.lower()))[:_LONGEST_NAME].strip("-") or _UNNAMED
    if any(server.name == name for server in others):
        return f"{name}-{len(others) + 1}"
    return name


def _share_out(instructions: str, servers: list[Server]) -> None:
    """Each keeps its own where they are unedited. The first whose own are not gets the rest."""
    rest = f"\n\n{instructions}\n\n"
    edited = []
    for server in servers:
        own = f"\n\n{server.instructions}\n\n"
        if server.instructions and own in rest:
            rest = rest.replace(own, "\n\n", 1)
        elif server.instructions:
            server.instructions = None
            edited.append(server)
    if rest.strip():
        heir = [*edited, *servers][0]
        heir.instructions = "\n\n".join(filter(None, [heir.instructions, rest.strip()]))


def write_server(server: Server, folder: Path) -> list[str]:
    """Returns the command of its stand-in."""
    entries = []
    for tool in server.tools:
        own = {
            "name": tool.name,
            "description": tool.description,
            "inputSchema": tool.parameters or {"type": "object"},
            "annotations": tool.annotations or None,
        }
        others = without(server.listed.get(tool.name, {}), [*own, *SCHEMA_KEYS])
        entries.append(without_none(own) | others)
    greeting: JsonObject = {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": server.name, "version": "1"},
        "instructions": server.instructions,
    }
    results = {"initialize": without_none(greeting), "tools/list": {"tools": entries}, "ping": {}}
    path = folder / f"{server.name}.json"
    path.write_text(json.dumps(results))
    return [sys.executable, "-I", "-S", str(_STAND_IN), str(path)]


def skill_folder(name: str) -> str:
    return re.sub(r"[^\w-]", "-", name)


def write_skills(catalogue: Catalogue, notes: SourceNotes, top: Path) -> None:
    """Copies what a host chooses by, since a host may refuse or hide a skill for any key in it."""
    for name in sorted(catalogue.skills):
        tool, source = catalogue.by_name[name], notes.skill_files.get(name)
        path = top / skill_folder(name) / "SKILL.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        if source and is_described_in(source, tool):
            shutil.copyfile(source, path)
        else:
            path.write_text(_edited_skill(tool, source), "utf-8")
        if source and (source.parent / CODEX_SETTINGS).is_file():
            (path.parent / CODEX_SETTINGS).parent.mkdir(exist_ok=True)
            shutil.copyfile(source.parent / CODEX_SETTINGS, path.parent / CODEX_SETTINGS)


def _edited_skill(tool: Tool, source: Path | None) -> str:
    matter = {"name": tool.name, "description": tool.description or ""}
    when = source and when_to_use_in(source)
    if when and matter["description"].endswith(BEFORE_WHEN_TO_USE + when):
        matter["description"] = matter["description"].removesuffix(BEFORE_WHEN_TO_USE + when)
        matter[WHEN_TO_USE] = when
    lines = [f"{key}: {json.dumps(text, ensure_ascii=False)}" for key, text in matter.items()]
    return "\n".join(["---", *lines, "---", f"# {tool.name}", ""])
