"""Google's own SDK and misroute must send the same JSON."""

import os
import subprocess
import sys

import pytest
from google import genai
from google.genai import types
from support.apps import printed, shows_change
from support.endpoint import call
from support.project import shop_tools

APP = '''
import sys
from google import genai
from google.genai import types

def get_order(order_id: str, items: list[int] | None = None) -> str:
    """Gets one order."""

def transfer_to_billing() -> str:
    """Hands over."""

client = genai.Client(http_options={"api_version": "v1beta"})
manual = types.AutomaticFunctionCallingConfig(disable=True)
schema = types.Schema(type="OBJECT", properties={"sum": {"type": "NUMBER", "nullable": True}})
refund = types.FunctionDeclaration(name="refund", description="Refunds.", parameters=schema)
contents = [types.UserContent(f"Question: {sys.argv[1]}")]
config = types.GenerateContentConfig(
    system_instruction="You help shoppers.",
    temperature=0.2,
    tools=[get_order, transfer_to_billing],
    automatic_function_calling=manual,
)
answer = client.models.generate_content(model="own-model", contents=contents, config=config)
result = types.Part.from_function_response(name="transfer_to_billing", response={"agent": "bills"})
contents += [answer.candidates[0].content, types.UserContent(result)]
config.tools = [types.Tool(function_declarations=[refund], google_search={})]
list(client.models.generate_content_stream(model="billing-model", contents=contents, config=config))
'''


def in_camel_case(value):
    """The API takes either spelling of its own keys, and the SDK mixes them."""
    if isinstance(value, list):
        return [in_camel_case(item) for item in value]
    if not isinstance(value, dict):
        return value
    spellings = {"parameters_json_schema": "parametersJsonSchema", "mime_type": "mimeType"}
    return {spellings.get(key, key): in_camel_case(item) for key, item in value.items()}


@pytest.mark.parametrize("stream", [False, True])
def test_the_same_tools_and_history_give_the_same_body(project, endpoint, stream):
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,UE5H"}}
    function = {"name": "get_order", "arguments": '{"order_id": "A1"}'}
    signed = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    written = {"id": "c1", "type": "function", "function": function, **signed}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Where is this?"}, picture]},
        {"role": "assistant", "content": "One moment.", "tool_calls": [written]},
        {"role": "tool", "tool_call_id": "c1", "content": "It is lost."},
        {"role": "assistant", "content": "It is lost."},
        {"role": "user", "content": "Oh."},
    ]
    params = {
        "generationConfig": {"temperature": 0.5},
        "toolConfig": {"functionCallingConfig": {"mode": "AUTO"}},
    }
    model = {"api": "gemini", "stream": stream, "params": params}
    project.suite([{"messages": messages, "expect": "no_tool"}], system="Be kind.", model=model)
    project.record().assert_outcomes(passed=1)

    declarations = []
    for tool in shop_tools():
        schema = tool.pop("parameters")
        declarations.append(types.FunctionDeclaration(**tool, parameters_json_schema=schema))
    config = types.GenerateContentConfig(
        system_instruction="Be kind.",
        temperature=0.5,
        tools=[types.Tool(function_declarations=declarations)],
        tool_config={"function_calling_config": {"mode": "AUTO"}},
    )
    called = types.FunctionCall(id="c1", name="get_order", args={"order_id": "A1"})
    result = types.FunctionResponse(id="c1", name="get_order", response={"output": "It is lost."})
    image = types.Part.from_bytes(data=b"PNG", mime_type="image/png")
    signed_call = types.Part(function_call=called, thought_signature=b"sig")
    contents = [
        types.UserContent(["Where is this?", image]),
        types.ModelContent(["One moment.", signed_call]),
        types.UserContent(types.Part(function_response=result)),
        types.ModelContent("It is lost."),
        types.UserContent("Oh."),
    ]
    options = {"base_url": endpoint.url.removesuffix("/v1"), "api_version": "v1"}
    with genai.Client(api_key="none", http_options=options) as client:
        ask = client.models.generate_content_stream if stream else client.models.generate_content
        list(ask(model="scripted", contents=contents, config=config))

    ours, theirs = endpoint.requests
    assert ours.path == theirs.path
    assert ours.body == in_camel_case(theirs.body)


def test_the_sdks_objects_are_a_source_of_tools(project):
    code = """
        from google.genai import types
        schema = types.Schema(type="OBJECT", properties={"id": types.Schema(type="STRING")})
        order = types.FunctionDeclaration(name="get_order", parameters=schema)
        TOOLS = [types.Tool(function_declarations=[order]), types.FunctionDeclaration(name="stop")]
    """
    project.write("google_tools.py", code)
    project.suite("[{prompt: hi, expect: no_tool}]", tools="../google_tools.py:TOOLS")
    project.record().assert_outcomes(passed=1)
    tools = project.endpoint.requests[0].tools
    assert list(tools) == ["get_order", "stop"]
    assert tools["get_order"]["parameters"]["properties"] == {"id": {"type": "string"}}


def test_an_application_is_captured_with_its_handoff(project, endpoint):
    prompt = 'Say "hi"\n{x} 你好'
    endpoint.script = lambda seen: (
        "Done." if "refund" in seen.tools else call("transfer_to_billing")
    )
    project.write("agent.py", APP)
    address = endpoint.url.removesuffix("/v1")
    variables = {"GOOGLE_GEMINI_BASE_URL": address, "GEMINI_API_KEY": "none"}
    subprocess.run([sys.executable, "agent.py", prompt], env=os.environ | variables, check=True)

    command = ["{python}", "agent.py", "{prompt}"]
    app = {"command": command, "cwd": "..", "timeout": 300, "handoffs": ["transfer_to_*"]}
    steps = [{"expect": "transfer_to_billing"}, {"expect": "no_tool"}]
    models = {"main": {"base_url": address, "retries": 0}}
    cases = [{"id": "c", "prompt": prompt, "steps": steps}]
    project.write("evals/shop.eval.yaml", {"app": app, "models": models, "cases": cases})
    project.record().assert_outcomes(passed=1)
    sent = [(each.path, each.body) for each in endpoint.requests]
    assert len(sent) == 4
    assert sent[2:] == sent[:2]

    project.write("agent.py", APP.replace("shoppers", "pirates"))
    assert shows_change(printed(project.run()), "shoppers", "pirates")
