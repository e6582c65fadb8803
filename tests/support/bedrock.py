"""Responses in the shape of Bedrock's Converse API, and a suite that asks for them."""

from support.endpoint import Raw

MODEL = "us.anthropic.claude-haiku-4-5-20251001-v1:0"
PATH = "/model/us.anthropic.claude-haiku-4-5-20251001-v1%3A0/converse"
HELLO = [{"id": "hello", "prompt": "Hello", "expect": "no_tool"}]


def use(name, call_id="tooluse_1", **arguments):
    return {"toolUse": {"toolUseId": call_id, "name": name, "input": arguments}}


def result(call_id, *content):
    return {"toolResult": {"toolUseId": call_id, "content": list(content)}}


def response(*blocks, stop=None, **usage):
    if stop is None:
        stop = "tool_use" if any("toolUse" in block for block in blocks) else "end_turn"
    body = {
        "output": {"message": {"role": "assistant", "content": list(blocks)}},
        "stopReason": stop,
        "usage": {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110, **usage},
        "metrics": {"latencyMs": 1},
    }
    return Raw(body)


def address(endpoint):
    return endpoint.url.removesuffix("/v1")


def write_suite(project, cases=HELLO, *, catalogue=None, **settings):
    model = {"model": MODEL, "api": "converse", "base_url": address(project.endpoint), **settings}
    project.suite(cases, catalogue=catalogue, model=model)


def first_text(request):
    return request.body["messages"][0]["content"][0]["text"]
