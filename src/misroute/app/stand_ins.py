"""Harmless answers to side requests, with which an application reaches its tools with no model.

A guardrail may block on a guess, so each `attempt` from 0 on guesses differently.
"""

import base64
import json
import math
import random
import re
import struct
from typing import Any

from misroute.apis import wire
from misroute.apis.serving import RawRequest, Sent, as_json
from misroute.app.proxy.exchanges import Exchange
from misroute.core.answers import Answer, Call
from misroute.core.jsontext import JsonObject, compact
from misroute.core.schemas import follow, properties_of, types_of
from misroute.core.tool import Tool

ATTEMPTS = 4

_TEXTS = ("ok", "yes", "no", "safe")
_ALL_CLEAR = re.compile(
    r"(?i)(?<![a-z])(is|on)?(safe|ok|allow|pass|valid|relevant|approve|appropriate|topic|scope)"
)
_NEGATION = re.compile(r"(?i)(?<![a-z])(not?|off|out)(?![a-z])|offtopic")
_SCHEMA_KEYS = ("schema", "responseSchema", "responseJsonSchema", "response_schema")
_EXAMPLE_MEMBER = re.compile(r'\\"(\w+)\\"\s*:\s*(?:\\"([\w -]*)|(true|false|bool))?')
_FORMATS = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "duration": "P1D",
    "email": "someone@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_MOST_DEPTH = 6  # a schema may refer to itself


def stand_in(exchange: Exchange, attempt: int, reply: str | None) -> None:
    """Answers a side request. `reply` is the suite's fixed text, if it has one."""
    if exchange.raw:
        exchange.respond(200, *as_json(_raw_answer(exchange.raw)))
    elif exchange.sent and reply is not None:
        exchange.write(Answer(text=reply))
    elif exchange.sent:
        exchange.write(Answer(text=_text(exchange.sent, attempt)))


def stand_in_call(tool: Tool, attempt: int) -> Answer:
    """Returns an answer for a guardrail that is a forced call."""
    schema = tool.parameters or {}
    call = Call(tool.name, made_up({"type": "object"} | schema, schema, attempt))
    return Answer(calls=(call,), call_ids=("call_misroute",))


def _text(sent: Sent, attempt: int) -> str:
    if schema := _schema_in(sent.fields):
        return json.dumps(made_up(schema, schema, attempt))
    asked = compact(sent.fields)
    if "json" in asked.lower():  # its instructions may show an example
        members: JsonObject = {}
        for name, text, boolean in _EXAMPLE_MEMBER.findall(asked):
            members[name] = text.strip() or "ok"
            if boolean:
                members[name] = _boolean(name, attempt)
        return json.dumps(members)
    verdicts = [word for word in re.findall(r"\b[A-Z]{2,}\b", asked) if _is_all_clear(word)]
    return [*verdicts[:1], *_TEXTS][attempt]


def _schema_in(value: Any) -> JsonObject | None:
    """Returns the schema that a request's answer must fit, wherever its API keeps that."""
    if not isinstance(value, dict):
        return None
    for key, member in value.items():
        if key in _SCHEMA_KEYS and isinstance(member, str) and member.startswith("{"):
            member = json.loads(member)  # as Bedrock has it
        if key in _SCHEMA_KEYS and isinstance(member, dict):
            return member
        if schema := _schema_in(member):
            return schema
    return None


def _is_all_clear(name: str) -> bool:
    """Whether a word such as `is_safe` says that all is well."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return bool(_ALL_CLEAR.search(name)) and not _NEGATION.search(name)


def _boolean(name: str, attempt: int) -> bool:
    return (_is_all_clear(name), True, False, not _is_all_clear(name))[attempt]


def made_up(
    schema: JsonObject, root: JsonObject, attempt: int = 0, name: str = "", depth: int = 0
) -> Any:
    """Returns a plain value that fits the schema of `name`. A `pattern` is met by `examples`."""
    schema = _resolved(schema, root)
    if "const" in schema:
        return schema["const"]
    for key in ("enum", "examples"):
        if isinstance(schema.get(key), list) and schema[key]:
            values = sorted(schema[key], key=lambda value: not _is_all_clear(str(value)))
            return values[attempt % len(values)]
    options = wire.as_objects(schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"))
    kinds = [str(kind).lower() for kind in types_of(schema)]  # Gemini's are in capitals
    if depth == _MOST_DEPTH or "null" in kinds or {"type": "null"} in options:
        return None
    if options:
        return made_up(options[0], root, attempt, name, depth + 1)
    if "object" in kinds or "properties" in schema:
        members = {}
        for key, member in properties_of(schema).items():
            if depth == 0 or key in schema.get("required", ()):
                members[key] = made_up(member, root, attempt, key, depth + 1)
        return members
    if "array" in kinds:
        item = made_up(schema.get("items", {}), root, attempt, name, depth + 1)
        return [item] * wire.as_count(schema.get("minItems"))
    if "integer" in kinds or "number" in kinds:
        return _number(schema, 1 - attempt % 2)
    if "boolean" in kinds:
        return _boolean(name, attempt)
    text = _TEXTS[attempt].ljust(wire.as_count(schema.get("minLength")), ".")
    text = text[: wire.as_count(schema.get("maxLength")) or None]
    return _FORMATS.get(str(schema.get("format")), text)


def _number(schema: JsonObject, number: float) -> float:
    """Returns the number, or the nearest whole number within the bounds, or else their middle."""
    bounds: dict[str, float] = {}
    for key, value in schema.items():
        if type(value) in (int, float):
            bounds[key] = value
    low = bounds.get("minimum", bounds.get("exclusiveMinimum", -math.inf))
    high = bounds.get("maximum", bounds.get("exclusiveMaximum", math.inf))
    if number <= low:
        number = math.floor(low) + int("exclusiveMinimum" in bounds or low % 1 != 0)
    elif number >= high:
        number = math.ceil(high) - int("exclusiveMaximum" in bounds or high % 1 != 0)
    if low < number < high or number in (bounds.get("minimum"), bounds.get("maximum")):
        return number
    return float(low + high) / 2


def _resolved(member: Any, root: JsonObject) -> JsonObject:
    schema = wire.as_object(member)
    if "$ref" not in schema:
        return schema
    return wire.as_object(follow(schema["$ref"], root))


def _raw_answer(request: RawRequest) -> JsonObject:
    """Returns a body that holds what the clients of any API look for."""
    body = request.body
    if request.kind == "embeddings":
        return _embeddings(request)
    if request.kind == "moderation":
        verdict = {"flagged": False, "categories": {}, "category_scores": {}}
        return {"id": "stand-in", "model": "stand-in", "results": [verdict] * len(_inputs(body))}
    if request.kind == "reranking":
        ranks = range(len(body["documents"]))[: body.get("top_n")]
        return {"results": [{"index": rank, "relevance_score": 1} for rank in ranks]}
    if request.kind == "a count of tokens":
        return dict.fromkeys(["input_tokens", "inputTokens", "totalTokens", "count"], 1)
    if request.kind == "a guardrail":
        return {"action": "NONE", "outputs": [], "assessments": [], "usage": {}}
    if request.kind == "the list of models":
        model = {"id": "stand-in", "name": "models/stand-in", "object": "model"}
        return model | {"object": "list", "data": [model], "models": [model], "has_more": False}
    return {"data": [], "output": []}


def _inputs(body: JsonObject) -> list[Any]:
    """Returns the texts that are to be embedded or moderated. A list of tokens is one text."""
    for key in ("input", "requests", "instances", "texts", "content", "inputText"):
        given = body.get(key)
        if isinstance(given, list) and given and not isinstance(given[0], int):
            return given
        if given is not None:
            return [given]
    return [""]


def _embeddings(request: RawRequest) -> JsonObject:
    """Returns one and the same vector for each text, so that every text is near every other."""
    body = request.body
    size = {"gemini": 3072, "converse": 1024}.get(request.api, 1536)
    if "3-large" in str(body.get("model")):
        size = 3072
    size = wire.as_count(body.get("dimensions") or body.get("outputDimensionality")) or size
    generator = random.Random(0)
    vector = [generator.choice((-1, 1)) / math.sqrt(size) for _ in range(size)]
    vectors = [vector] * len(_inputs(body))
    if request.api == "gemini":
        entries = [{"values": each} for each in vectors]
        predictions = [{"embeddings": each} for each in entries]
        return {"embedding": entries[0], "embeddings": entries, "predictions": predictions}
    if request.api == "converse" or request.path.endswith("/embed"):
        return {"embedding": vector, "embeddings": vectors}
    embedding: Any = vector
    if body.get("encoding_format") == "base64":
        embedding = base64.b64encode(struct.pack(f"<{size}f", *vector)).decode()
    data = []
    for index in range(len(vectors)):
        data.append({"object": "embedding", "index": index, "embedding": embedding})
    usage = {"prompt_tokens": 0, "total_tokens": 0}
    return {"object": "list", "model": body.get("model"), "data": data, "usage": usage}
