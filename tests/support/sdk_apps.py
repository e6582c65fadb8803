"""Applications on real SDKs, which know nothing of misroute. Each takes seconds to start."""

AGENTS_SDK = '''
import asyncio, sys
from agents import Agent, ModelSettings, Runner, function_tool

@function_tool
def get_order(order_id: str) -> str:
    """Gets one order."""

agent = Agent(
    name="shop",
    instructions="You help shoppers.",
    model="own-model",
    model_settings=ModelSettings(temperature=0.2, tool_choice="auto"),
    tools=[get_order],
)

async def main():
    async for event in Runner.run_streamed(agent, sys.argv[1]).stream_events():
        pass

asyncio.run(main())
'''

PYDANTIC_AI = '''
import sys
from pydantic_ai import Agent

agent = Agent("openai-chat:own-model", instructions="You help shoppers.")

@agent.tool_plain
def get_order(order_id: str, items: bool = False) -> str:
    """Gets one order."""

agent.run_sync(f"<question>{sys.argv[1].strip()}</question>")
'''

LANGCHAIN = '''
import sys
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

@tool
def get_order(order_id: str) -> str:
    """Gets one order."""

template = ChatPromptTemplate([("system", "You help shoppers."), ("user", "Question: {question}")])
model = ChatOpenAI(model="own-model", temperature=0, stream_usage=True).bind_tools([get_order])
list((template | model).stream({"question": sys.argv[1]}))
'''

# It asks for a tone first, in a stream and without tools.
ANTHROPIC = """
import sys
from anthropic import Anthropic

client = Anthropic()
asked = {"model": "own-model", "max_tokens": 200}
asked["messages"] = [{"role": "user", "content": [{"type": "text", "text": sys.argv[1]}]}]
with client.messages.stream(system="Name a tone.", **asked) as stream:
    tone = stream.get_final_text()
system = {"type": "text", "text": "You help shoppers.", "cache_control": {"type": "ephemeral"}}
schema = {"type": "object", "properties": {"order_id": {"type": "string"}}}
client.messages.create(
    system=[system, {"type": "text", "text": tone}],
    tools=[{"name": "get_order", "description": "Gets one order.", "input_schema": schema}],
    **asked,
)
"""

# A guardrail, a handoff that takes arguments, and a second one that hides the first.
HANDOFFS = '''
import asyncio, sys
import agents
from agents import Agent, Runner, handoff
from agents.extensions.handoff_filters import remove_all_tools
from pydantic import BaseModel, Field

@agents.function_tool
def sue(order_id: str) -> str:
    """Goes to court."""

class Verdict(BaseModel):
    is_rude: bool

class Order(BaseModel):
    number: int = Field(ge=1000)

class Reason(BaseModel):
    order: Order
    amount: float | None

@agents.input_guardrail
async def polite(context, agent, said):
    checker = Agent(name="checker", model="guard-model", output_type=Verdict)
    verdict = (await Runner.run(checker, said)).final_output
    return agents.GuardrailFunctionOutput(None, verdict.is_rude)

legal = Agent(name="legal", instructions="You sue.", model="legal-model", tools=[sue])
billing = Agent(name="billing", instructions="You bill.", model="billing-model")
billing.handoffs = [handoff(legal, input_filter=remove_all_tools)]
triage = Agent(name="triage", instructions="You triage.", model="own-model")
triage.handoffs = [handoff(billing, input_type=Reason, on_handoff=lambda context, reason: None)]
triage.input_guardrails = [polite]

async def streamed():
    async for event in Runner.run_streamed(triage, sys.argv[1]).stream_events():
        pass
'''
HANDOFFS_BY_RESPONSES = HANDOFFS + "asyncio.run(streamed())"
HANDOFFS_BY_CHAT = f"""{HANDOFFS}
agents.set_default_openai_api("chat_completions")
Runner.run_sync(triage, sys.argv[1])
"""
