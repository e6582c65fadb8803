"""Each tracing SDK around each framework, set up as its users do.

Each function returns the agent, a decorator that opens a trace, and a function that flushes.
"""

import os
import time

import frameworks


def point_at(url):
    """Give every SDK the collector's address and a made-up key."""
    for name in list(os.environ):
        if name.startswith(
            ("LANGCHAIN_", "LANGFUSE_", "LANGSMITH_", "OTEL_", "OPENAI_", "ANTHROPIC_")
        ):
            del os.environ[name]
    for name in ("OPENAI_API", "ANTHROPIC_API", "GEMINI_API", "LANGSMITH_API"):
        os.environ[f"{name}_KEY"] = "made-up"
    os.environ.update(
        OPENAI_BASE_URL=f"{url}/v1",
        ANTHROPIC_BASE_URL=url,
        ANTHROPIC_API_URL=url,
        LANGSMITH_ENDPOINT=url,
        LANGSMITH_DISABLE_RUN_COMPRESSION="true",
        LANGFUSE_BASE_URL=url,
        LANGFUSE_PUBLIC_KEY="pk-made-up",
        LANGFUSE_SECRET_KEY="sk-made-up",
        OTEL_EXPORTER_OTLP_ENDPOINT=url,
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    )


def instrumented(framework):
    """Return an agent that writes spans to OpenTelemetry's global provider."""
    if framework == "vercel":
        return None  # It runs in Node, with a provider of its own.
    if framework == "pydantic_ai":
        return frameworks.pydantic_ai()
    if framework == "openai_agents":
        import agents
        from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

        agents.set_trace_processors([])  # The default one sends traces to OpenAI.
        OpenAIAgentsInstrumentor().instrument()
        return frameworks.openai_agents()
    if framework == "openllmetry_openai":
        from openai import AsyncOpenAI
        from opentelemetry.instrumentation.openai import OpenAIInstrumentor

        OpenAIInstrumentor().instrument()
        return frameworks.chat_loop(AsyncOpenAI().chat.completions.create)
    if framework == "openllmetry_anthropic":
        from anthropic import AsyncAnthropic
        from opentelemetry.instrumentation.anthropic import AnthropicInstrumentor

        AnthropicInstrumentor().instrument()
        return frameworks.anthropic_loop(AsyncAnthropic())
    from openinference.instrumentation.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument()
    return frameworks.langgraph()


def otel(framework, collector):
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    traced = trace.get_tracer("shop").start_as_current_span("handle")
    return instrumented(framework), traced, provider.force_flush


def langfuse(framework, collector):
    from langfuse import get_client, observe

    client = get_client()
    if framework.startswith("langgraph"):
        from langfuse.langchain import CallbackHandler

        ask = frameworks.langgraph(framework.endswith("claude"), [CallbackHandler()])
    elif framework == "openai":
        from langfuse.openai import AsyncOpenAI

        ask = frameworks.chat_loop(AsyncOpenAI().chat.completions.create)
    else:
        ask = instrumented(framework)
    return ask, observe, client.flush


def langsmith(framework, collector):
    os.environ["LANGSMITH_TRACING"] = "true"
    from langsmith import traceable, wrappers
    from langsmith.run_trees import get_cached_client

    if framework.startswith("langgraph"):
        ask = frameworks.langgraph(framework.endswith("claude"))
    elif framework == "openai":
        from openai import AsyncOpenAI

        ask = frameworks.chat_loop(wrappers.wrap_openai(AsyncOpenAI()).chat.completions.create)
    elif framework == "anthropic":
        from anthropic import AsyncAnthropic

        ask = frameworks.anthropic_loop(wrappers.wrap_anthropic(AsyncAnthropic()))
    else:
        import agents
        from langsmith.integrations.openai_agents_sdk import OpenAIAgentsTracingProcessor

        agents.set_trace_processors([OpenAIAgentsTracingProcessor(get_cached_client())])
        ask = frameworks.openai_agents()
    return ask, traceable, get_cached_client().flush


def litellm(framework, collector):
    import litellm
    from litellm.integrations.custom_logger import CustomLogger

    class Logger(CustomLogger):
        async def async_log_success_event(self, kwargs, response_obj, start_time, end_time):
            collector.payloads.append(kwargs["standard_logging_object"])

        async_log_failure_event = async_log_success_event

    async def create(**request):
        return await litellm.acompletion(**request, api_base=collector.url)

    def flush():
        deadline = time.monotonic() + 10
        while len(collector.payloads) < len(collector.requests) and time.monotonic() < deadline:
            time.sleep(0.05)

    litellm.callbacks = [Logger()]
    models = {"claude": f"anthropic/{frameworks.CLAUDE}", "gemini": "gemini/gemini-2.5-flash"}
    return frameworks.chat_loop(create, models[framework]), lambda handle: handle, flush
