"""Providers' own tools, and the parts of responses in which they show."""

import json

from support.endpoint import Raw
from support.project import tool

SEARCH = {"type": "tool_search"}
BM25 = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
WEB = {"type": "web_search_20250305", "name": "web_search", "max_uses": 2}
SQL = {
    "type": "custom",
    "name": "run_sql",
    "description": "Runs one query on the shop's database.",
    "format": {"type": "grammar", "syntax": "regex", "definition": "SELECT .*"},
}


def deferred(name, description=None):
    return {"type": "function", **tool(name, description), "defer_loading": True}


def namespace(name, *tools, description="Customers' records."):
    return {"type": "namespace", "name": name, "description": description, "tools": list(tools)}


def output(*items):
    return Raw({"status": "completed", "output": list(items)})


def message(text="Done."):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "content": content}


def function_call(name, namespace=None, **arguments):
    item = {"type": "function_call", "call_id": "c1", "name": name}
    item["arguments"] = json.dumps(arguments)
    if namespace:
        item["namespace"] = namespace
    return item


def searched(*tools):
    """The items of a search that OpenAI ran."""
    common = {"call_id": None, "execution": "server", "status": "completed"}
    return [
        {"type": "tool_search_call", "arguments": {"paths": ["any"]}, **common},
        {"type": "tool_search_output", "tools": list(tools), **common},
    ]


def content(*blocks, stop="end_turn"):
    return Raw({"content": list(blocks), "stop_reason": stop})


def text(words="Done."):
    return {"type": "text", "text": words}


def tool_use(name, **arguments):
    return {"type": "tool_use", "id": "t1", "name": name, "input": arguments}


def server_use(name):
    return {"type": "server_tool_use", "id": "s1", "name": name, "input": {"query": "rates"}}


def references(*names):
    """The blocks of a search that Anthropic ran."""
    found = [{"type": "tool_reference", "tool_name": name} for name in names]
    result = {"type": "tool_search_tool_search_result", "tool_references": found}
    block = {"type": "tool_search_tool_result", "tool_use_id": "s1", "content": result}
    return [server_use(BM25["name"]), block]


def case(name, **keys):
    return {"id": name, "prompt": name, **keys}


def sample_of(project, name):
    return project.results()[name]["samples"][0]


def sent_for(endpoint, prompt):
    return [request.body for request in endpoint.requests if request.prompt == prompt]
