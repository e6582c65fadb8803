"""The same catalogue and cases for misroute and its peers."""

import json
import random
import shutil
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator

from misroute.core.schemas import follow
from misroute.core.tool import Tool

VERBS = ["get", "list", "create", "update", "delete", "search"]
WORDS = "owner name page state label branch title body filter since sort path scope".split()  # noqa: SIM905
WAYS_IN = {
    "function": {"function": "agent.py:answer"},
    "serve": {
        "serve": ["{python}", "service.py"],
        "request": {"path": "/chat", "json": {"message": "{prompt}"}},
    },
    "command": {"command": ["{python}", "agent.py", "{prompt}"]},
}


def generated_tools(number: int = 114) -> list[Tool]:
    """About 1 kB a tool, like a large MCP server's. Each has a `$ref` and a `pattern`."""
    rng = random.Random(0)

    def prose(length: int) -> str:
        return " ".join(rng.choices(WORDS, k=length)).capitalize() + "."

    tools = []
    for index in range(number):
        names = rng.sample(WORDS, 6)
        properties = {name: {"type": "string", "description": prose(14)} for name in names}
        properties[names[0]]["pattern"] = "^[a-z][a-z0-9_-]*$"
        shared = {"text": properties[names[1]]}
        properties[names[1]] = {"$ref": "#/$defs/text"}
        schema = {"type": "object", "properties": properties, "required": names[:2]}
        schema["$defs"] = shared
        tools.append(Tool(f"{VERBS[index % 6]}_thing_{index // 6}", prose(35), schema))
    return tools


def load_tools(path: Path | None) -> list[Tool]:
    if path is None:
        return generated_tools()
    content = json.loads(path.read_bytes())
    return [
        Tool.read(entry) for entry in (content if isinstance(content, list) else content["tools"])
    ]


def example(schema: dict[str, Any], root: dict[str, Any]) -> Any:
    if "$ref" in schema:
        return example(follow(schema["$ref"], root) or {}, root)
    if "enum" in schema:
        return schema["enum"][0]
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        return example(branches[0], root)
    kind = schema.get("type", "object")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "object":
        properties = schema.get("properties", {})
        required = schema.get("required", [])
        return {name: example(properties.get(name, {}), root) for name in required}
    if kind == "array":
        return [example(schema.get("items", {}), root)]
    return {"string": "example", "boolean": True, "null": None}.get(kind, schema.get("minimum", 1))


def make_cases(tools: list[Tool], number: int) -> list[dict[str, Any]]:
    """One case in five expects no tool. The rest take the tools in turn, with their arguments."""
    calls = [(tool, example(tool.parameters or {}, tool.parameters or {})) for tool in tools]
    calls = [(t, a) for t, a in calls if Draft202012Validator(t.parameters or {}).is_valid(a)]
    cases = []
    for index in range(number):
        tool, arguments = calls[index % len(calls)]
        case = {"prompt": f"Please take care of benchmark request number {index} for me."}
        if index % 5 != 4:
            case |= {"tool": tool.name, "args": arguments}
        cases.append(case)
    return cases


def write_project(
    folder: Path, tools: list[Tool], cases: list[dict[str, Any]], url: str, samples: int = 1
) -> None:
    def entry(index: int, case: dict[str, Any]) -> str:
        call = {key: case[key] for key in ("tool", "args") if key in case}
        expect = json.dumps(call) if call else "no_tool"
        return f"- id: case-{index}\n  prompt: {case['prompt']}\n  expect: {expect}\n"

    suite = {
        "tools": "tools.json",
        "models": {"main": {"model": "scripted", "base_url": url}},
        "cases": "cases.yaml",
        "samples": samples,
    }
    files = {
        "pytest.ini": "[pytest]\n",
        "tools.json": json.dumps([tool.as_function for tool in tools]),
        "cases.json": json.dumps(cases),
        "cases.yaml": "".join(entry(index, case) for index, case in enumerate(cases)),
        "bench.eval.yaml": json.dumps(suite),
    }
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def put_behind_application(folder: Path, way_in: str) -> None:
    """Makes a project's suite run its cases through the application in `application/`."""
    shutil.copytree(Path(__file__).with_name("application"), folder, dirs_exist_ok=True)
    path = folder / "bench.eval.yaml"
    suite = json.loads(path.read_bytes())
    del suite["tools"]
    path.write_text(json.dumps(suite | {"app": WAYS_IN[way_in]}), encoding="utf-8")


def copy_cassettes(folder: Path, cases: list[dict[str, Any]], recorded: int) -> None:
    """Gives each further case the cassette of a recorded one with the same answer.

    That takes seconds where recording takes minutes, and a replay checks each of them.
    """
    cassettes = folder / "cassettes/bench/main"
    originals = {}
    for index, case in enumerate(cases[:recorded]):
        text = (cassettes / f"case-{index}.json").read_text(encoding="utf-8")
        originals[case.get("tool")] = (case["prompt"], text)
    for index, case in enumerate(cases[recorded:], recorded):
        prompt, text = originals[case.get("tool")]
        copy = text.replace(prompt, case["prompt"])
        (cassettes / f"case-{index}.json").write_text(copy, encoding="utf-8")
