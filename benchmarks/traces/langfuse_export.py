"""Spans in the shape of a trace that is downloaded from Langfuse.

No Langfuse server runs here. This follows how one maps the attributes that our SDKs write,
and leaves out usage, costs and scores.
"""

import json
from collections import defaultdict
from datetime import UTC, datetime

# The first pair of which a span has either attribute gives its input and output.
INPUT_AND_OUTPUT = [
    ("langfuse.observation.input", "langfuse.observation.output"),
    ("input.value", "output.value"),
    ("pydantic_ai.all_messages", "final_result"),
    ("gen_ai.input.messages", "gen_ai.output.messages"),
    ("gen_ai.tool.call.arguments", "gen_ai.tool.call.result"),
]
DROPPED = ("llm.input_messages", "llm.output_messages", "gen_ai.prompt", "gen_ai.completion")
MODEL = (
    "langfuse.observation.model.name",
    "gen_ai.response.model",
    "gen_ai.request.model",
    "llm.model_name",
)
KIND = ("langfuse.observation.type", "openinference.span.kind", "gen_ai.operation.name")
TYPES = {"LLM": "GENERATION", "CHAT": "GENERATION", "INVOKE_AGENT": "AGENT", "EXECUTE_TOOL": "TOOL"}


def plain(value):
    if "arrayValue" in value:
        return [plain(item) for item in value["arrayValue"].get("values", [])]
    if "intValue" in value:
        return int(value["intValue"])
    return next(iter(value.values()), None)


def as_text(value):
    if isinstance(value, str):
        return value
    return json.dumps(value)


def first(attributes, names, default=None):
    return next((attributes[name] for name in names if name in attributes), default)


def under(attributes, prefix):
    return {key[len(prefix) :]: item for key, item in attributes.items() if key.startswith(prefix)}


def time_of(nanoseconds):
    moment = datetime.fromtimestamp(int(nanoseconds) / 1e9, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parameters_of(attributes):
    names = ("langfuse.observation.model.parameters", "llm.invocation_parameters")
    parameters = json.loads(first(attributes, names, "{}")) or under(attributes, "gen_ai.request.")
    if "llm.invocation_parameters" not in attributes:
        parameters.pop("model", None)
    for key, value in parameters.items():
        if type(value) not in (int, float):
            parameters[key] = as_text(value)
    return parameters


def observation_of(span, scope):
    attributes = {item["key"]: plain(item["value"]) for item in span.get("attributes", [])}
    kind = first(attributes, KIND, "span").upper()
    status = span.get("status", {})
    level = "ERROR" if status.get("code") == 2 else "DEFAULT"
    texts = [None, None]
    for pair in INPUT_AND_OUTPUT:
        found = [attributes.pop(name, None) for name in pair]
        if not any(texts):
            texts = found
    metadata = under(attributes, "langfuse.observation.metadata.")
    if scope["name"] != "langfuse-sdk":
        kept = [key for key in attributes if not key.startswith(DROPPED)]
        metadata["attributes"] = {key: as_text(attributes[key]) for key in kept}
    return {
        "id": span["spanId"],
        "traceId": span["traceId"],
        "parentObservationId": span.get("parentSpanId"),
        "type": TYPES.get(kind, kind),
        "name": span["name"],
        "startTime": time_of(span["startTimeUnixNano"]),
        "endTime": time_of(span["endTimeUnixNano"]),
        "level": attributes.get("langfuse.observation.level", level),
        "statusMessage": status.get("message"),
        "model": first(attributes, MODEL),
        "modelParameters": parameters_of(attributes),
        "input": texts[0],
        "output": texts[1],
        "metadata": json.dumps({**metadata, "scope": scope}),
    }


def export(resource_spans):
    """Return the largest trace. Anthropic's SDK may open a small one of its own beside it."""
    traces = defaultdict(list)
    for resource in resource_spans:
        for scoped in resource["scopeSpans"]:
            for span in scoped["spans"]:
                traces[span["traceId"]].append(observation_of(span, scoped["scope"]))
    observations = max(traces.values(), key=len)
    root = min(observations, key=lambda one: (bool(one["parentObservationId"]), one["startTime"]))
    trace = {"id": root["traceId"], "name": root["name"], "timestamp": root["startTime"]}
    # A trace's input and output are JSON text once more than an observation's.
    trace["input"] = root["input"] and json.dumps(root["input"])
    trace["output"] = root["output"] and json.dumps(root["output"])
    return {"trace": trace, "observations": observations}
