"""OpenAI's Codex."""

import json
import re

from misroute.apis import wire
from misroute.core.answers import Call
from misroute.core.jsontext import JsonObject, without
from misroute.hosts.host import HOME, Host, Launch, Start
from misroute.hosts.shell import shell_look, skills_read

_SKILLS = ".codex/skills"
_SETTINGS = """
model_provider = "misroute"
check_for_update_on_startup = false
project_doc_max_bytes = 0
project_root_markers = []
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false
features.shell_snapshot = false

[model_providers.misroute]
name = "OpenAI"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""
# For some models Codex offers tools only inside JavaScript, which can't be judged without being
# run. This setting has it offer the server's tools as functions.
_SERVER = """
[mcp_servers.{name}]
command = {program}
args = {arguments}
required = true
omit_tools_from = ["code_mode"]
"""
_LOOKS = {
    "update_plan": "Plan updated",
    "list_mcp_resources": '{"resources":[]}',
    "list_mcp_resource_templates": '{"resourceTemplates":[]}',
    "read_mcp_resource": "There is no such resource.",
    "view_image": "There is no such file.",
    "goals.get_goal": '{"goal":null}',
}
_NESTED_CALL = re.compile(r"\btools\b(?:\.(\w+)\(\s*)?")
_NESTED_COMMAND = re.compile(r"""\bcmd["']?\s*:\s*(["'`])((?:\\.|(?!\1).)*)\1""", re.S)


def _launch(start: Start) -> Launch:
    settings = f"model = {_toml(start.model)}{_SETTINGS}"
    for name, (program, *arguments) in start.servers.items():
        settings += _SERVER.format(name=name, program=_toml(program), arguments=_toml(arguments))
    address = 'model_providers.misroute.base_url="{url}"'
    arguments = ["exec", "--skip-git-repo-check", "--ephemeral", "--config", address, "-"]
    return Launch(arguments, files={".codex/config.toml": settings})


def _toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)


def _tool_name(server: str, tool: str) -> str:
    return ".".join(re.sub(r"[^A-Za-z0-9_]", "_", part) for part in (f"mcp__{server}", tool))


def _calls_in(call: Call) -> list[Call]:
    """Returns the calls that the JavaScript of `exec` makes, or else the call itself."""
    if call.name != "exec":
        return [call]
    script = wire.as_text(wire.as_object(call.arguments).get("input"))
    calls = []
    for nested in _NESTED_CALL.finditer(script):
        arguments = {}
        if command := _NESTED_COMMAND.search(script, nested.end()):
            arguments["cmd"] = re.sub(r"\\(.)", r"\1", command[2].replace("\\n", "\n"))
        calls.append(Call(nested[1] or "", arguments))
    return calls


def _look(call: Call) -> str | None:
    results = []
    for each in _calls_in(call):
        result = _LOOKS.get(each.name)
        if each.name == "exec_command":
            result = shell_look(wire.as_object(each.arguments).get("cmd"))
        if result is None:
            return None
        results.append(result)
    return "\n".join(results)


def _skills_in(call: Call) -> list[str]:
    """It loads a skill by reading its file."""
    if _look(call) is None:
        return []
    names = []
    for each in _calls_in(call):
        arguments = wire.as_object(each.arguments)
        names += skills_read(arguments.get("cmd"), wire.as_text(arguments.get("workdir")))
    return list(dict.fromkeys(names))


def _skill_call(name: str) -> Call:
    return Call("exec_command", {"cmd": f"cat {HOME}/{_SKILLS}/{name}/SKILL.md"})


def _steady(fields: JsonObject) -> JsonObject:
    items = []
    for item in fields["input"]:
        items.append(without(item, ["id", "internal_chat_message_metadata_passthrough"]))
    return without(fields, ["client_metadata"]) | {"input": items}


def _search_stream(call: Call, call_id: str) -> str:
    item = {"type": "tool_search_call", "call_id": call_id, "execution": "client"}
    done = {"type": "response.output_item.done", "item": item | {"arguments": call.arguments}}
    return wire.as_stream([done, {"type": "response.completed", "response": {"id": call_id}}])


HOST = Host(
    name="codex",
    package="@openai/codex",
    version="0.177.4",
    apis=("responses",),
    model="gpt-6.3-astra",
    launch=_launch,
    tool_name=_tool_name,
    skills_folder=_SKILLS,
    skills_in=_skills_in,
    skill_call=_skill_call,
    look=_look,
    pins={
        r"(?<=<shell>)[^<]*(?=</shell>)": "bash",
        r"(?<=<current_date>)[^<]*(?=</current_date>)": "2026-01-01",
        r"(?<=<timezone>)[^<]*(?=</timezone>)": "Etc/UTC",
    },
    steady=_steady,
    search="tool_search",
    search_stream=_search_stream,
)
