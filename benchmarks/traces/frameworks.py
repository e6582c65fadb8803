"""The same small agent in each framework.

Each function returns `ask(system, tools, prompt, history, stream)`, which runs one turn and
returns the history after it. Imports are local, as a process needs only one framework.
"""

import inspect
import json

from pydantic import TypeAdapter
from scenarios import BILLING_SYSTEM, find_order

GPT = "gpt-4.1-mini"
CLAUDE = "claude-sonnet-4-5"


def langgraph(claude=False, callbacks=()):
    from langchain.agents import create_agent

    if claude:
        from langchain_anthropic import ChatAnthropic

        model = ChatAnthropic(model=CLAUDE, temperature=0.2)
    else:
        from langchain_openai import ChatOpenAI

        model = ChatOpenAI(model=GPT, temperature=0.2)

    async def ask(system, tools, prompt, history=(), stream=False):
        agent = create_agent(model, tools, system_prompt=system)
        state = {"messages": [*history, {"role": "user", "content": prompt}]}
        config = {"callbacks": list(callbacks)} if callbacks else None
        if not stream:
            return (await agent.ainvoke(state, config))["messages"]
        async for _ in agent.astream(state, config, stream_mode="messages"):
            pass
        return []

    return ask


def openai_agents():
    from agents import Agent, ModelSettings, Runner, function_tool

    def agent_of(name, system, tools):
        tools = [function_tool(tool) for tool in tools]
        settings = ModelSettings(temperature=0.2)
        return Agent(name, instructions=system, tools=tools, model=GPT, model_settings=settings)

    async def ask(system, tools, prompt, history=(), stream=False, handoff=False):
        agent = agent_of("shop", system, tools)
        if handoff:
            agent.handoffs = [agent_of("billing", BILLING_SYSTEM, [find_order])]
        items = [*history, {"role": "user", "content": prompt}]
        if not stream:
            return (await Runner.run(agent, items)).to_input_list()
        async for _ in Runner.run_streamed(agent, items).stream_events():
            pass
        return []

    return ask


def pydantic_ai():
    from pydantic_ai import Agent

    Agent.instrument_all()

    async def ask(system, tools, prompt, history=(), stream=False):
        settings = {"temperature": 0.2}
        agent = Agent(
            f"openai-chat:{GPT}", instructions=system, tools=tools, model_settings=settings
        )
        if not stream:
            return (await agent.run(prompt, message_history=history)).all_messages()
        async with agent.run_stream(prompt) as result:
            await result.get_output()
        return []

    return ask


def describe(tool, schema_key):
    schema = TypeAdapter(tool).json_schema()
    return {"name": tool.__name__, "description": tool.__doc__, schema_key: schema}


async def run_tool(tools, name, arguments):
    result = {tool.__name__: tool for tool in tools}[name](**arguments)
    if inspect.isawaitable(result):
        return await result
    return result


def chat_loop(create, model=GPT):
    """A hand-written loop around a function that takes a Chat Completions request."""
    from openai.lib.streaming.chat import ChatCompletionStreamState
    from openai.types.chat import ChatCompletionChunk

    async def answer(request):
        if not request["stream"]:
            return (await create(**request)).choices[0].message
        state = ChatCompletionStreamState()
        async for chunk in await create(**request):
            state.handle_chunk(ChatCompletionChunk.construct(**chunk.model_dump(exclude_none=True)))
        return state.current_completion_snapshot.choices[0].message

    async def ask(system, tools, prompt, history=(), stream=False):
        messages = list(history) or [{"role": "system", "content": system}]
        messages.append({"role": "user", "content": prompt})
        request = {"model": model, "temperature": 0.2, "stream": stream}
        for tool in tools:
            entry = {"type": "function", "function": describe(tool, "parameters")}
            request.setdefault("tools", []).append(entry)
        while True:
            message = await answer({**request, "messages": list(messages)})
            messages.append(message.model_dump(exclude_none=True))
            if not message.tool_calls:
                return messages
            for call in message.tool_calls:
                arguments = json.loads(call.function.arguments)
                result = await run_tool(tools, call.function.name, arguments)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    return ask


def anthropic_loop(client):
    async def answer(request, stream):
        if not stream:
            return await client.messages.create(**request)
        async with client.messages.stream(**request) as events:
            async for _ in events:
                pass
            return await events.get_final_message()

    async def ask(system, tools, prompt, history=(), stream=False):
        messages = [*history, {"role": "user", "content": prompt}]
        request = {"model": CLAUDE, "max_tokens": 500, "system": system}
        if tools:
            request["tools"] = [describe(tool, "input_schema") for tool in tools]
        while True:
            message = await answer({**request, "messages": list(messages)}, stream)
            messages.append({"role": "assistant", "content": message.content})
            if message.stop_reason != "tool_use":
                return messages
            results = []
            for block in message.content:
                result = await run_tool(tools, block.name, block.input)
                results.append({"type": "tool_result", "tool_use_id": block.id, "content": result})
            messages.append({"role": "user", "content": results})

    return ask
