"""opencode, which works with the models of many providers."""

import json
import re
from typing import NamedTuple

from misroute.apis import wire
from misroute.core.answers import Call
from misroute.core.tool import Api
from misroute.hosts.host import Host, Launch, Start
from misroute.hosts.shell import shell_look


class _Provider(NamedTuple):
    name: str
    client: str  # one of those that are built into opencode
    url: str  # `{env:NAME}` is its way to name a variable
    key_variable: str


_PROVIDERS: dict[Api, _Provider] = {
    "responses": _Provider("openai", "openai", "{env:OPENAI_BASE_URL}", "OPENAI_API_KEY"),
    "chat": _Provider("custom", "openai-compatible", "{env:OPENAI_BASE_URL}", "OPENAI_API_KEY"),
    "messages": _Provider(
        "anthropic", "anthropic", "{env:ANTHROPIC_BASE_URL}/v1", "ANTHROPIC_API_KEY"
    ),
    "gemini": _Provider(
        "google", "google", "{env:GOOGLE_GEMINI_BASE_URL}/v1beta", "GEMINI_API_KEY"
    ),
}
_SKILLS = ".config/opencode/skills"
_TURNED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
_NOT_READ = ("PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS")  # from the folders above its own
_LOOKS = {
    "todowrite": "Noted.",
    "glob": "No file matches.",
    "grep": "No line matches.",
    "read": "There is nothing to read here.",
}


def _launch(start: Start) -> Launch:
    provider = _PROVIDERS[start.api]
    connection = {
        "npm": f"@ai-sdk/{provider.client}",
        "options": {"baseURL": provider.url, "apiKey": f"{{env:{provider.key_variable}}}"},
        "models": {start.model: {}},  # so that it takes one that it doesn't know
    }
    servers = {}
    for name, command in start.servers.items():
        servers[name] = {"type": "local", "command": command}
    settings = {
        "model": f"{provider.name}/{start.model}",
        "provider": {provider.name: connection},
        "mcp": servers,
        "share": "disabled",
        "snapshot": False,
    }
    env = {f"OPENCODE_DISABLE_{name}": "1" for name in (*_TURNED_OFF, *_NOT_READ)}
    env["npm_config_offline"] = "true"  # or it downloads a package for plugins at each start
    files = {
        ".config/opencode/opencode.json": json.dumps(settings),
        ".git": "",  # ends its search for a repository, which might else find one of the user's
    }
    arguments = ["run", "--pure", "--title=misroute"]  # with no title, it asks a model for one
    return Launch(arguments, env, files)


def _tool_name(server: str, tool: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"{server}_{tool}")


def _look(call: Call) -> str | None:
    if call.name == "bash":
        return shell_look(wire.as_object(call.arguments).get("command"))
    return _LOOKS.get(call.name)


def _skills_in(call: Call) -> list[str]:
    """It has a tool for skills, but also tells the model where their files are."""
    arguments = wire.as_object(call.arguments)
    if call.name == "skill" and (name := wire.as_text(arguments.get("name"))):
        return [name]
    if call.name == "read":
        return re.findall(rf"{_SKILLS}/([^/]+)/SKILL\.md$", wire.as_text(arguments.get("filePath")))
    return []


def _skill_call(name: str) -> Call:
    return Call("skill", {"name": name})


HOST = Host(
    name="opencode",
    package="opencode-ai",
    version="1.19.5",
    apis=tuple(_PROVIDERS),
    model="gpt-6.1-terra",
    launch=_launch,
    tool_name=_tool_name,
    skills_folder=_SKILLS,
    skills_in=_skills_in,
    skill_call=_skill_call,
    look=_look,
    pins={
        r"(?<=  Platform: )\w+(?=\n  Today)": "linux",
        r"(?<=date: )\w{3} \w{3} \d\d \d{4}(?=\n</env>)": "Thu Jan 01 2026",
        r"(?<=OS: )\w+(?=, Shell: )": "linux",
    },
)
