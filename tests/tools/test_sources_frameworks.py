"""Each framework sends its tools to the endpoint itself, and misroute must send the same."""

import asyncio
import json
import runpy
import subprocess
import sys

import agents
import openai
import pydantic_ai
import pytest
from langchain_openai import ChatOpenAI
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider
from support.endpoint import Raw

CASE = "- {id: hello, prompt: Hello, expect: no_tool}"
FUNCTIONS = '''
from typing import Literal

from pydantic import BaseModel, Field


class Address(BaseModel):
    street: str
    floor: int = Field(0, ge=0, description="0 is the ground floor.")


def get_order(order_id: str) -> str:
    """Get one order.

    Args:
        order_id: Its id, such as A1.
    """


def ship(to: Address, speed: Literal["slow", "fast"] = "slow", note: str | None = None) -> str:
    """寄出包裹。"""


def bare() -> str: ...

'''
AGENTS = """
from agents import Agent, function_tool, handoff

TOOLS = [function_tool(get_order), function_tool(ship, strict_mode=False), function_tool(bare)]
TOOLS.append(function_tool(bare, name_override="off", is_enabled=False))
HANDOFFS = [Agent(name="Billing", handoff_description="Bills."), handoff(Agent(name="Returns"))]
AGENT = Agent(name="Shop", tools=TOOLS, handoffs=HANDOFFS)
"""
PYDANTIC_AI = """
from dataclasses import replace

from pydantic_ai import Agent, FunctionToolset, Tool

async def shout(ctx, definition):
    return replace(definition, description="LOUD.")

TOOLS = [Tool(get_order), Tool(ship), Tool(ship, name="strictly", strict=True), Tool(bare)]
TOOLS.append(Tool(bare, name="prepared", prepare=shout))
AGENT = Agent(tools=TOOLS, toolsets=[FunctionToolset([get_order]).prefixed("old")])
"""
LANGCHAIN = """
from langchain_core.tools import StructuredTool, tool

TOOLS = [tool(get_order, parse_docstring=True), tool(ship)]
TOOLS.append(StructuredTool.from_function(bare, description="Takes nothing."))
"""


@pytest.fixture(autouse=True)
def _no_telemetry(monkeypatch):
    agents.set_tracing_disabled(True)
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")


def application(project, code):
    return runpy.run_path(str(project.write("evals/app.py", FUNCTIONS + code)))


def client(endpoint):
    return openai.AsyncOpenAI(base_url=endpoint.url, api_key="unused", max_retries=0)


def sent_by_framework(endpoint, send):
    endpoint.script = Raw({"error": {"message": "seen enough"}}, 400)
    with pytest.raises(Exception, match="seen enough"):
        send()
    endpoint.script = "Hello."
    return endpoint.requests.pop().body["tools"]


def assert_same(project, endpoint, theirs, source, api):
    project.suite(CASE, tools=source, model={"api": api})
    project.record().assert_outcomes(passed=1)
    ours = endpoint.requests.pop().body["tools"]
    if api == "responses":  # where pydantic-ai spells a missing description as null
        theirs = [tool | {"description": tool["description"] or ""} for tool in theirs]
    assert ours == theirs
    schemas = [[t.get("function", t)["parameters"] for t in tools] for tools in (ours, theirs)]
    assert json.dumps(schemas[0]) == json.dumps(schemas[1])  # the order of keys too


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_an_agent_of_the_agents_sdk_with_its_handoffs(project, endpoint, api):
    kind = agents.OpenAIChatCompletionsModel if api == "chat" else agents.OpenAIResponsesModel
    agent = application(project, AGENTS)["AGENT"].clone(model=kind("scripted", client(endpoint)))
    theirs = sent_by_framework(endpoint, lambda: asyncio.run(agents.Runner.run(agent, "Hello")))
    assert len(theirs) == 5
    assert_same(project, endpoint, theirs, "app.py:AGENT", api)


@pytest.mark.parametrize(("name", "api"), [("TOOLS", "chat"), ("AGENT", "responses")])
def test_pydantic_ai(project, endpoint, name, api):
    app = application(project, PYDANTIC_AI)
    agent = app["AGENT"] if name == "AGENT" else pydantic_ai.Agent(tools=app["TOOLS"])
    kind = OpenAIChatModel if api == "chat" else OpenAIResponsesModel
    model = kind("gpt-4.1", provider=OpenAIProvider(openai_client=client(endpoint)))
    theirs = sent_by_framework(endpoint, lambda: asyncio.run(agent.run("Hello", model=model)))
    assert len(theirs) == (6 if name == "AGENT" else 5)
    assert_same(project, endpoint, theirs, f"app.py:{name}", api)


def test_langchain(project, endpoint):
    model = ChatOpenAI(model="scripted", base_url=endpoint.url, api_key="unused", max_retries=0)
    bound = model.bind_tools(application(project, LANGCHAIN)["TOOLS"])
    theirs = sent_by_framework(endpoint, lambda: bound.invoke("Hello"))
    assert len(theirs) == 3
    assert_same(project, endpoint, theirs, "app.py:TOOLS", "chat")


@pytest.mark.parametrize(
    ("value", "names"),
    [
        ("agents.function_tool(get_order)", ["get_order"]),
        ("pydantic_ai.Tool(get_order)", ["get_order"]),
        ("tool(get_order)", ["get_order"]),
        ("pydantic_ai.FunctionToolset([get_order, ship])", ["get_order", "ship"]),
        ("Kit()", ["ship"]),
        ("mcp.types.Tool(name='listed', input_schema={'type': 'object'})", ["listed"]),
        (
            "[tool(ship), {'name': 'own'}, "
            "(pydantic_ai.Tool(bare), agents.function_tool(get_order))]",
            ["ship", "own", "bare", "get_order"],
        ),
    ],
)
def test_single_objects_collections_and_mixed_lists(project, value, names):
    code = (
        "import agents, mcp.types, pydantic_ai\n"
        "from langchain_core.tools import BaseToolkit, tool\n"
        "class Kit(BaseToolkit):\n    def get_tools(self): return [tool(ship)]\n"
    )
    project.write("app.py", f"{FUNCTIONS}{code}TOOLS = {value}")
    tools = project.misroute("tools", "app.py:TOOLS", "--format", "json").json["tools"]
    assert [tool.get("function", tool)["name"] for tool in tools] == names


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("[agents.WebSearchTool()]", "WebSearchTool is not a function tool"),
        (
            "agents.Agent('Shop', mcp_servers=[MCPServerStdio({'command': 'x'})])",
            "from MCP servers",
        ),
    ],
)
def test_tools_that_have_no_definition_here_are_not_dropped_silently(project, value, message):
    project.write("app.py", f"import agents\nfrom agents.mcp import MCPServerStdio\nT = {value}")
    output = project.misroute("tools", "app.py:T")
    assert output.status == 2
    assert message in output.err


def test_plain_tools_import_no_framework(project):
    project.write("app.py", "TOOLS = [{'name': 'go'}]")
    code = (
        "import sys, misroute.cli.main as m; m.main(['tools', 'app.py:TOOLS']); print(*sys.modules)"
    )
    words = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "misroute.tools.frameworks" in words
    assert not {"agents", "pydantic_ai", "langchain_core", "mcp"} & set(words)


@pytest.mark.parametrize(
    ("code", "warning"),
    [
        ("from agents import Agent\nX = Agent('a', instructions='Help.')", None),
        ("from agents import Agent\nX = Agent('a', model='m')", "its `model` goes unseen"),
        ("from agents import Agent\nX = Agent('a', instructions=bare)", "computed instructions"),
        ("from pydantic_ai import Agent\nX = Agent(instructions='Help.')", None),
        ("from pydantic_ai import Agent\nX = Agent(instructions=bare)", "computed instructions"),
        (
            "from agents import function_tool, tool_namespace\n"
            "X = tool_namespace(name='crm', description='CRM', tools=[function_tool(bare)])",
            "in a namespace",
        ),
        ("from pydantic_ai import Tool\nX = Tool(bare, defer_loading=True)", "deferred tools"),
        ("from pydantic_ai import Tool\nX = Tool(bare)", None),
    ],
)
def test_a_warning_names_app_where_the_real_request_differs(project, code, warning):
    project.write("evals/own.py", FUNCTIONS + code)
    project.suite(CASE, tools="own.py:X")
    result = project.record()
    result.assert_outcomes(passed=1)
    said = " ".join(result.stdout.str().split())
    assert ("use `app`" in said) is bool(warning)
    assert (warning or "") in said


@pytest.mark.parametrize(
    "agent",
    [
        "agents.Agent('Shop', instructions='Be kind.\\n\\nBe brief.')",
        "pydantic_ai.Agent(system_prompt='Be kind.', instructions=' Be brief. ')",
        "pydantic_ai.Agent(instructions='Be kind.',"
        " toolsets=[pydantic_ai.FunctionToolset(instructions='Be brief.')])",
    ],
)
def test_an_edit_to_an_agents_instructions_is_seen(project, endpoint, agent):
    code = f"import agents, pydantic_ai\nX = {agent}"
    project.write("evals/own.py", code)
    project.suite(CASE, tools="own.py:X", system=None)
    project.record().assert_outcomes(passed=1)
    assert endpoint.requests[0].messages[0]["content"] == "Be kind.\n\nBe brief."
    project.write("evals/own.py", code.replace("kind", "rash"))
    project.run().assert_outcomes(failed=1)

    project.suite(CASE, tools="own.py:X", system="Be calm.")
    said = " ".join(project.record().stdout.str().split())
    assert endpoint.requests[1].messages[0]["content"] == "Be calm."
    assert "`system` takes the place of the agent's instructions" in said
