"""boto3 sends its requests to a scripted endpoint by itself, and misroute must send the same."""

import base64
import os
import subprocess
import sys

import boto3
import pytest
from support.apps import printed, shows_change
from support.bedrock import MODEL, PATH, address, response, result, use
from support.endpoint import Raw
from support.project import shop_tools

from misroute.apis.table import APIS
from misroute.core.answers import Answer, Call

AWKWARD = ' Say "hi"\n{x} ${HOME} <b> & 你好\n'
PNG = b"\x89PNG\r\n\x1a\n" + bytes(16)
APP = """
import json, os, sys
import boto3

def spec(name):
    schema = {"json": {"type": "object", "properties": {}}}
    return {"toolSpec": {"name": name, "description": "Does it.", "inputSchema": schema}}

def ask(system, tool):
    cache_point = {"cachePoint": {"type": "default"}}
    return client.METHOD(
        modelId="us.anthropic.claude-haiku-4-5-20251001-v1:0",
        system=[{"text": system}, cache_point],
        messages=messages,
        toolConfig={"tools": [spec(tool), cache_point], "toolChoice": {"auto": {}}},
        inferenceConfig={"maxTokens": 300},
    )

assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
open("keys.log", "w").write(" ".join(v for k, v in os.environ.items() if k.startswith("AWS_")))
client = boto3.client("bedrock-runtime")
messages = [{"role": "user", "content": [{"text": "Question: " + sys.argv[1]}]}]
answer = ask("You help shoppers.", "transfer_to_billing")
if "stream" in answer:
    [start] = [e["contentBlockStart"] for e in answer["stream"] if "contentBlockStart" in e]
    call = start["start"]["toolUse"] | {"input": {}}
else:
    call = answer["output"]["message"]["content"][0]["toolUse"]
result = {"toolUseId": call["toolUseId"], "content": [{"text": "Billing has taken over."}]}
messages.append({"role": "assistant", "content": [{"toolUse": call}]})
messages.append({"role": "user", "content": [{"toolResult": result}]})
ask("You handle refunds.", "refund")
"""


def test_boto3_sends_the_same_tools_and_history(project, endpoint):
    thought = {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "c2lnbmVk"}}}
    hidden = {"reasoningContent": {"redactedContent": "c2VjcmV0"}}
    calling = response(thought, hidden, use("get_inventory", "b", product_id="P1"))
    endpoint.script = iter([calling, response({"text": "Two."})] * 2)
    params = {"inferenceConfig": {"maxTokens": 300}, "toolConfig": {"toolChoice": {"auto": {}}}}

    specs = []
    for tool in shop_tools():
        schema = {"json": tool.pop("parameters")}
        specs.append({"toolSpec": tool | {"inputSchema": schema}})
    image = {"image": {"format": "png", "source": {"bytes": PNG}}}
    messages = [
        {"role": "user", "content": [{"text": AWKWARD}, image]},
        {"role": "assistant", "content": [{"text": "Wait."}, use("get_order", "a", order_id="A1")]},
        {"role": "user", "content": [result("a", {"text": "P1"}), {"text": "In stock?"}]},
    ]
    request = params | {"modelId": MODEL, "system": [{"text": "Help."}], "messages": messages}
    request["toolConfig"] = params["toolConfig"] | {"tools": specs}
    client = boto3.Session().client("bedrock-runtime", "us-east-1", endpoint_url=address(endpoint))
    messages.append(client.converse(**request)["output"]["message"])
    messages.append({"role": "user", "content": [result("b", {"text": "2"})]})
    client.converse(**request)

    url = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
    parts = [{"type": "text", "text": AWKWARD}, {"type": "image_url", "image_url": {"url": url}}]
    call = {"id": "a", "function": {"name": "get_order", "arguments": '{"order_id": "A1"}'}}
    history = [
        {"role": "user", "content": parts},
        {"role": "assistant", "content": "Wait.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "P1"},
        {"role": "user", "content": "In stock?"},
    ]
    steps = [{"expect": {"tool": "get_inventory", "returns": "2"}}, {"expect": "no_tool"}]
    model = {"model": MODEL, "api": "converse", "base_url": address(endpoint), "params": params}
    project.suite([{"messages": history, "steps": steps}], model=model, system="Help.")
    project.record().assert_outcomes(passed=1)
    sent = [(each.path, each.body) for each in endpoint.requests]
    assert len(sent) == 4
    assert sent[2:] == sent[:2]


def handing_off(request):
    serving = APIS["converse"].serving
    answer = Answer(text="Done.")
    if len(request.body["messages"]) == 1:
        answer = Answer(calls=(Call("transfer_to_billing", {}),), call_ids=("tooluse_1",))
    return Raw(serving.write(answer, serving.read(request.path, request.body)).body)


@pytest.mark.parametrize("method", ["converse", "converse_stream"])
def test_an_application_on_boto3_is_captured_and_asked_unstreamed(
    project, endpoint, monkeypatch, method
):
    endpoint.script = handing_off
    project.write("agent.py", APP.replace("METHOD", method))
    variables = {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": address(endpoint)}
    variables["AWS_DEFAULT_REGION"] = "us-east-1"
    subprocess.run([sys.executable, "agent.py", AWKWARD], env=os.environ | variables, check=True)
    own = [(PATH, request.body) for request in endpoint.requests]
    assert len(own) == 2
    endpoint.requests.clear()

    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "bearer-token-of-the-tests")
    command = ["{python}", "agent.py", "{prompt}"]
    app = {"command": command, "cwd": "..", "timeout": 300, "handoffs": ["transfer_to_*"]}
    steps = [{"expect": "transfer_to_billing"}, {"expect": "no_tool"}]
    suite = {"app": app, "cases": [{"prompt": AWKWARD, "steps": steps}]}
    suite["models"] = {"main": {"base_url": address(endpoint), "retries": 0}}
    project.write("evals/shop.eval.yaml", suite)
    project.record().assert_outcomes(passed=1)
    assert [(request.path, request.body) for request in endpoint.requests] == own
    seen = (project.path / "keys.log").read_text()
    assert "misroute-dummy-key" in seen
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in seen

    if method == "converse":
        project.write("agent.py", APP.replace("METHOD", method).replace("shoppers", "pirates"))
        assert shows_change(printed(project.run()), "shoppers", "pirates")
