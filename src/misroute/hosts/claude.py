"""Anthropic's Claude Code."""

import json
import re

from misroute.apis import wire
from misroute.core.answers import Call
from misroute.core.jsontext import JsonObject
from misroute.hosts.host import Host, Launch, Start
from misroute.hosts.shell import shell_look

_SERVERS = ".claude/servers.json"
_SETTINGS = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",  # it looks for those in every folder above its own
    "CLAUDE_CODE_ATTRIBUTION_HEADER": "0",  # a line in the request that depends on the prompt
}
_LOOKS = {
    "Read": "There is no such file.",
    "Glob": "No file matches.",
    "Grep": "No file matches.",
    "ListAgents": "There are no other agents.",
    "TodoWrite": "The list is updated.",
}


def _launch(start: Start) -> Launch:
    servers = {}
    for name, (program, *arguments) in start.servers.items():
        servers[name] = {"command": program, "args": arguments}
    arguments = ["--print", "--no-session-persistence", f"--model={start.model}"]
    arguments += ["--strict-mcp-config", f"--mcp-config={start.home / _SERVERS}"]
    # Its users get tool search, which it turns off at any address but Anthropic's, and so at ours.
    # Other makers' models don't take a search's result.
    search = {"ENABLE_TOOL_SEARCH": json.dumps("claude" in start.model.lower())}
    return Launch(arguments, _SETTINGS | search, {_SERVERS: json.dumps({"mcpServers": servers})})


def _tool_name(server: str, tool: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{tool}")


def _skills_in(call: Call) -> list[str]:
    name = wire.as_text(wire.as_object(call.arguments).get("skill"))
    if call.name != "Skill" or not name:
        return []
    return [name.strip().removeprefix("/")]


def _look(call: Call) -> str | None:
    if call.name == "Bash":
        return shell_look(wire.as_object(call.arguments).get("command"))
    return _LOOKS.get(call.name)


def _steady(fields: JsonObject) -> JsonObject:
    messages = []
    for message in fields["messages"]:
        if isinstance(message["content"], list):
            message = message | {"content": _steady_blocks(message["content"])}
        messages.append(message)
    return fields | {"messages": messages}


def _steady_blocks(blocks: list[JsonObject]) -> list[JsonObject]:
    kept = []
    for block in blocks:
        # A search's result may end in reminders, which depend on the searches before it.
        if isinstance(block.get("content"), str):
            block = block | {"content": block["content"].partition("\n\n<system-reminder>")[0]}
        # The temporary folder may be in a repository. The setting that leaves its status out
        # would also drop the advice on git, which competes with an author's tools.
        if "\n# gitStatus\n" not in block.get("text", ""):
            kept.append(block)
    return kept


HOST = Host(
    name="claude",
    package="@anthropic-ai/claude-code",
    version="2.1.358",
    apis=("messages",),
    model="claude-opus-5-6",
    launch=_launch,
    tool_name=_tool_name,
    skills_folder=".claude/skills",
    skills_in=_skills_in,
    skill_call=lambda name: Call("Skill", {"skill": name}),
    look=_look,
    pins={
        r"(?<=/\.claude/projects/)[^/]+(?=/memory)": "-home-user-project",
        r"(?<=\n - Is a git repository: )\w+": "false",
        r"(?<=\n - Platform: ).*": "linux",
        r"(?<=\n - Shell: ).*": "bash",
        r"(?<=\n - OS Version: ).*": "Linux",
        r"(?<=\nToday's date is )[\d-]+": "2026-01-01",
    },
    steady=_steady,
    kept_headers=("anthropic-beta",),
    search="ToolSearch",
)
