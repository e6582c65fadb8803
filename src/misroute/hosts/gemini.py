"""Google's Gemini CLI."""

import json
import re

from misroute.apis import wire
from misroute.core.answers import Call
from misroute.hosts.host import Host, Launch, Start
from misroute.hosts.shell import shell_look

_LONGEST_NAME = 63
_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "tools": {"useRipgrep": False},  # or its search tool would depend on what is installed
}
# With nobody to ask, it hides the tools that need consent, though its users have them. They can't
# run, since it is never given a call to one.
_POLICY = """
[[rule]]
toolName = ["activate_skill", "replace", "run_shell_command", "web_fetch", "write_file"]
decision = "allow"
priority = 100
"""
_LOOKS = {
    "update_topic": "Noted.",
    "write_todos": "Noted.",
    "list_directory": "The folder is empty.",
    "glob": "No file matches.",
    "grep_search": "No line matches.",
    "read_file": "There is no such file.",
    "list_background_processes": "There are none.",
}


def _launch(start: Start) -> Launch:
    servers = {}
    for name, (program, *arguments) in start.servers.items():
        servers[name] = {"command": program, "args": arguments, "trust": True}
    files = {
        ".gemini/settings.json": json.dumps({**_SETTINGS, "mcpServers": servers}),
        ".gemini/policies/offer.toml": _POLICY,
        # It looks upwards for variables, instructions and a repository. These end each search.
        ".gemini/.env": "",
        ".git/HEAD": "",
    }
    env = {
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_CLI_NO_RELAUNCH": "true",
        "GEMINI_CLI_SYSTEM_SETTINGS_PATH": str(start.home / "no-settings.json"),
        "GEMINI_CLI_SYSTEM_DEFAULTS_PATH": str(start.home / "no-defaults.json"),
        # It lists skills in the order in which Node's threads find them, so Node gets only one.
        "UV_THREADPOOL_SIZE": "1",
        "UV_USE_IO_URING": "0",
    }
    return Launch([f"--model={start.model}"], env, files)


def _tool_name(server: str, tool: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_.:-]", "_", f"{server}_{tool}")
    name = "mcp_" + name.removeprefix("mcp_")
    if len(name) > _LONGEST_NAME:
        return f"{name[:30]}...{name[-30:]}"
    return name


def _look(call: Call) -> str | None:
    if call.name == "run_shell_command":
        return shell_look(wire.as_object(call.arguments).get("command"))
    return _LOOKS.get(call.name)


def _skills_in(call: Call) -> list[str]:
    name = wire.as_text(wire.as_object(call.arguments).get("name"))
    if call.name == "activate_skill" and name:
        return [name]
    return []


def _skill_call(name: str) -> Call:
    return Call("activate_skill", {"name": name})


HOST = Host(
    name="gemini",
    package="@google/gemini-cli",
    version="0.72.0",
    apis=("gemini",),
    model="gemini-3.1-pro-preview",
    launch=_launch,
    tool_name=_tool_name,
    skills_folder=".gemini/skills",
    skills_in=_skills_in,
    skill_call=_skill_call,
    look=_look,
    pins={
        r"(?<=date is )\w+, \w+ \d+, \d{4}(?= \(formatted)": "Thursday, January 1, 2026",
        r"(?<=system is: )(darwin|win32|\w+bsd)(?=\n)": "linux",
        r"(?<=<location>)[^<]*(?=/bundle/builtin/)": "/usr/lib/gemini-cli",
    },
    added_arguments=("wait_for_previous",),
)
