"""An application under real instrumentation. Its spans go to files, and nowhere else.

python traced_app.py CONVENTION URL REQUESTS
"""

import json
import os
import sys
from pathlib import Path

os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"

import openai
from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

convention, url, requests = sys.argv[1:]
if convention == "openinference":
    from openinference.instrumentation.openai import OpenAIInstrumentor
else:
    from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor

with Path("console.json").open("w") as console:
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(FileSpanExporter("otlp.jsonl")))
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=console)))
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    client = openai.OpenAI(base_url=url, api_key="unused")
    with provider.get_tracer("shop").start_as_current_span("serve"):
        for request in json.loads(requests):
            answer = client.chat.completions.create(**request)
            if request.get("stream"):
                list(answer)
    provider.shutdown()
