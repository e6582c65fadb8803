"""A row for each host: how a model that talks to it calls a tool, loads a skill, or looks around.

Tests find the hosts on PATH, or where `make test` installs them.
"""

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest

from misroute.hosts.table import HOSTS
from support.endpoint import Raw, call

INSTALLED = Path(__file__).parents[2] / ".venv/hosts/node_modules/.bin"
_UNDER_MAKE = "MAKELEVEL" in os.environ


def need(name):
    """Skips a test whose host is missing. `make test` installs each, so there it fails."""
    if shutil.which(name) is None:
        end = pytest.fail if _UNDER_MAKE else pytest.skip
        end(f"not installed: {HOSTS[name].how_to_install}")


@dataclass
class Row:
    model: str  # one for which the host offers the tools without a search
    tool: Callable  # from the own name of a tool of the server `shop`, and its arguments
    skill: Callable  # from its name
    look: object  # a harmless call
    shell: Callable  # from a command
    shell_name: str  # as reports have it
    searching_model: str | None = None  # one for which it hides the tools behind a search
    search: Callable | None = None  # from a tool's own name


def items(*output):
    """An answer of the Responses API."""
    return Raw({"status": "completed", "output": list(output)})


def _in_namespace(name, **arguments):
    function = {"namespace": "mcp__shop", "name": name, "arguments": json.dumps(arguments)}
    return items({"type": "function_call", "call_id": "call_0", **function})


def _tool_search(name):
    search = {"execution": "client", "arguments": {"query": name, "limit": 1}}
    return items({"type": "tool_search_call", "call_id": "call_0", **search})


ROWS = {
    "claude": Row(
        model="scripted",
        tool=lambda name, **arguments: call(f"mcp__shop__{name}", **arguments),
        skill=lambda name: call("Skill", skill=name),
        look=call("Bash", command="pwd && ls -la"),
        shell=lambda command: call("Bash", command=command),
        shell_name="claude:Bash",
        searching_model="claude-opus-5-6",
        search=lambda name: call("ToolSearch", query=f"select:mcp__shop__{name}"),
    ),
    "codex": Row(
        model="scripted",
        tool=_in_namespace,
        skill=lambda name: call("exec_command", cmd=f"sed -n 1,200p r0/{name}/SKILL.md"),
        look=call("exec_command", cmd="pwd && ls -la"),
        shell=lambda command: call("exec_command", cmd=command),
        shell_name="codex:exec_command",
        searching_model="gpt-5.5",
        search=_tool_search,
    ),
    "gemini": Row(
        model="scripted",
        tool=lambda name, **arguments: call(
            f"mcp_shop_{name}", **arguments, wait_for_previous=True
        ),
        skill=lambda name: call("activate_skill", name=name),
        look=call("list_directory", dir_path="."),
        shell=lambda command: call("run_shell_command", command=command),
        shell_name="gemini:run_shell_command",
    ),
    "opencode": Row(
        model="scripted",
        tool=lambda name, **arguments: call(f"shop_{name}", **arguments),
        skill=lambda name: call("skill", name=name),
        look=call("glob", pattern="*"),
        shell=lambda command: call("bash", command=command),
        shell_name="opencode:bash",
    ),
}
