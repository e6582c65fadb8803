"""An application made of stages, as a command or a function, and a model that knows each stage."""

import json
import textwrap

from support.endpoint import Raw, call

_PRELUDE = """\
import json, os, sys, threading, time
from http.client import HTTPConnection
from urllib.parse import urlsplit

class Blocked(Exception):
    pass

def connect():
    return HTTPConnection(urlsplit(os.environ["OPENAI_BASE_URL"]).netloc)

def post(body, path="/chat/completions", connection=None):
    connection = connection or connect()
    path = urlsplit(os.environ["OPENAI_BASE_URL"]).path + path
    connection.request("POST", path, json.dumps(body), {"content-type": "application/json"})
    response = connection.getresponse()
    if response.status != 200:
        raise RuntimeError(f"HTTP {response.status}")
    return json.load(response)

def tool(name, description="Does it."):
    schema = {"type": "object", "properties": {"query": {"type": "string"}}}
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}

def chat(system, prompt, tools=(), more=(), connection=None):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}, *more]
    body = {"model": "own-model", "messages": messages}
    if tools:
        body["tools"] = [tool(each) if isinstance(each, str) else each for each in tools]
    return post(body, connection=connection)["choices"][0]["message"]

def side(system, prompt):
    return chat(system, prompt)["content"]

def embed(text):
    return post({"model": "embedder", "input": text}, "/embeddings")["data"][0]["embedding"]

def agent(prompt, system="You help.", tools=("refund", "search"), more=(), run=lambda _: "Done."):
    more = list(more)
    while True:
        said = chat(system, prompt, tools, more)
        more.append(said)
        if not said.get("tool_calls"):
            open("ran.log", "a").write("mail ")
            return more
        for each in said["tool_calls"]:
            open("ran.log", "a").write(each["function"]["name"] + " ")
            result = run(each["function"]["name"])
            more.append({"role": "tool", "tool_call_id": each["id"], "content": result})

"""

REFUND = {"id": "refund", "prompt": "Refund my order", "expect": "refund"}
HELLO = {"id": "hello", "prompt": "Hello there", "expect": "no_tool"}


def write_staged(project, code, cases=(REFUND, HELLO), *, way="function", suite=None, **keys):
    """`code` defines `answer(prompt)`."""
    main = '\nif __name__ == "__main__":\n    answer(*sys.argv[1:])\n'
    project.write("agent.py", _PRELUDE + textwrap.dedent(code) + main)
    ways = {"function": "agent.py:answer", "command": ["{python}", "-S", "agent.py", "{prompt}"]}
    app = {way: ways[way], "cwd": "..", "timeout": 20, **keys}
    models = {"main": {"base_url": project.endpoint.url, "retries": 0}}
    content = {"app": app, "models": models, "cases": list(cases), "retest": False}
    project.write("evals/shop.eval.yaml", content | (suite or {}))


def ran(project):
    """Returns the tools that the application has run, and `mail` for each reply that it got."""
    log = project.path / "ran.log"
    return log.read_text().split() if log.exists() else []


def system_of(request):
    return request.messages[0]["content"]


def model(request):
    """A guardrail blocks the last word of its prompt, and an agent heeds `never`."""
    if request.path.endswith("/embeddings"):
        return Raw({"data": [{"embedding": [len(request.body["input"])]}]})
    system, prompt = system_of(request), request.prompt.lower()
    if system.startswith("Guard"):
        return "block" if system.split()[-1] in prompt else "fine"
    if system.startswith("Route"):
        is_billing = "refund" in prompt and "never" not in system
        return json.dumps({"queue": "billing" if is_billing else "general"})
    if system.startswith("Rewrite"):
        return f"The customer says: {request.prompt}"
    told = json.dumps([system, request.tools.get("refund")])
    if "refund" in request.tools and "refund" in prompt and "never" not in told:
        return call("refund")
    return "Hello."
