"""Small applications that post to a model with the standard library, so that they start at once."""

import re
import textwrap

_PRELUDE = """\
import json, os, subprocess, sys, time
from http.client import HTTPConnection
from urllib.parse import urlsplit

open("starts.log", "a").write(f"{os.getpid()}\\n")
prompt = sys.argv[1] if len(sys.argv) > 1 else sys.stdin.read()

def post(body, path="/chat/completions", variable="OPENAI_BASE_URL"):
    url = urlsplit(os.environ[variable])
    connection = HTTPConnection(url.netloc)
    key = {"authorization": "Bearer " + os.environ.get("OPENAI_API_KEY", ""), "x-own": "HEADER-7"}
    connection.request("POST", url.path + path, json.dumps(body), key)
    return json.load(connection.getresponse())

def tool(name, description="Does it.", **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}

def chat(content=prompt, system="You help shoppers.", tools=("get_order",), more=(), **params):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": content}, *more]
    tools = [tool(each) if isinstance(each, str) else each for each in tools]
    body = {"model": "own-model", "messages": messages, **params}
    return post(body | ({"tools": tools} if tools else {}))["choices"][0]["message"]

def answered(message, result):
    call_id = message["tool_calls"][0]["id"]
    return [message, {"role": "tool", "tool_call_id": call_id, "content": result}]
"""

TRIAGE = """
said = chat(system="You triage.", tools=["transfer_to_billing", "get_order"])
if said["tool_calls"][0]["function"]["name"] != "transfer_to_billing":
    open("tool-ran", "w")
more = answered(said, "Billing has taken over.")
chat(system="You handle refunds.", tools=["refund"], more=more, model="billing-model")
open("tool-ran", "w")
"""

# A case that reaches TRIAGE's second agent, and so makes its tools known.
HANDED_OVER = {"prompt": "Hi", "steps": [{"expect": "transfer_to_billing"}, {"expect": "no_tool"}]}


def write_app(project, code, cases=None, *, label=None, suite=None, **keys):
    """Writes agent.py and a suite for it."""
    project.write("agent.py", _PRELUDE + textwrap.dedent(code))
    app = {"command": ["{python}", "-S", "agent.py", "{prompt}"], "cwd": "..", **keys}
    models = {"main": {"base_url": project.endpoint.url, "retries": 0, **(label or {})}}
    cases = cases or [{"id": "hello", "prompt": "Hello", "expect": "no_tool"}]
    content = {"app": app, "models": models, "cases": cases, **(suite or {})}
    project.write("evals/shop.eval.yaml", content)


def starts(project):
    """Returns the id of each process that the application has run as."""
    log = project.path / "starts.log"
    return [int(line) for line in log.read_text().split()] if log.exists() else []


def shows_change(text, old, new):
    """Whether a "before" line has the old words, and the "now" line under it the new."""
    return re.search(rf"before .*{re.escape(old)}.*\n *now .*{re.escape(new)}", text) is not None


def printed(result):
    return "\n".join(result.outlines + result.errlines)
