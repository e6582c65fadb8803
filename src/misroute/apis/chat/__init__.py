"""The Chat Completions API."""

from typing import Any
from urllib.parse import unquote

from misroute.apis import wire
from misroute.apis.chat import stream
from misroute.apis.chat.batches import OpenAIBatches
from misroute.apis.chat.caching import caching_of
from misroute.apis.conversation import Conversation, PastAnswer
from misroute.apis.finish_reasons import read_finish_reason
from misroute.apis.limits import Limits
from misroute.apis.openai_shared import (
    AZURE_DEPLOYMENT,
    DEEPSEEK_LIMITS,
    OPENAI,
    OPENAI_LIMITS,
    OPENAI_PARAMS,
    OpenAIShape,
    custom_call,
    custom_fields,
    provider_at,
)
from misroute.apis.serving import (
    Route,
    Routes,
    Sent,
    Served,
    Serving,
    as_events,
    as_json,
    read_sent,
    written_arguments,
)
from misroute.apis.spec import ApiSpec, Logged, body_with_settings
from misroute.core.answers import Answer, Call, Outcome, Usage
from misroute.core.jsontext import JsonObject, compact
from misroute.core.messages import text_and_images, text_of
from misroute.core.models import ModelSettings
from misroute.core.tool import Tool

_PATH = "/chat/completions"
_ROUTES = Routes(
    chat=(Route("Chat Completions", _PATH),),
    raw=(
        Route("embeddings", "/embeddings", ("input", "model")),
        Route("embeddings", "/embeddings(?<=/v1/embeddings)", ("input",)),
        Route("embeddings", "/embed(dings)?", ("model",)),
        Route("moderation", "/moderations", ("input",)),
        Route("reranking", "/rerank", ("query", "documents", "model")),
        Route("a count of tokens", "/tokenize", ("model",)),
        Route("a search of files", "/vector_stores/[^/]+/search", None),
        Route("the list of models", "(?<=^/v1)/models", method="GET"),
        Route("the list of models", "/models(/.+)?", None, "GET"),
    ),
    unreadable=(
        Route("the legacy Completions API", "/completions", ("prompt",)),
        Route("the Realtime API", "/v1/realtime(/.+)?", None, "GET"),
        Route("the Realtime API", "/realtime(/.+)?", None),
        Route("the Images API", "/images/generations", ("prompt",)),
        Route("the Images API", "/images/(edits|variations)", None),
        Route("the Audio API", "/v1/audio/(speech|transcriptions|translations)"),
        Route("the Assistants API", "/(assistants|threads)(/.+)?", None),
        Route("the Batch API", "/batches", ("input_file_id",)),
        Route("Ollama's /api/chat", "/api/chat", ("model",)),
        Route("Ollama's /api/generate", "/api/generate", ("model",)),
        Route("Cohere's Chat API", "/v[12]/chat", ("model",)),
    ),
    hosts=(
        r"(.+\.)?api\.openai\.com|.+\.openai\.azure\.com|openrouter\.ai"
        r"|api\.(deepseek\.com|groq\.com|mistral\.ai|x\.ai|together\.xyz|cohere\.(com|ai))"
    ),
)


def build(settings: ModelSettings, system: str | None, conversation: Conversation) -> JsonObject:
    messages: list[JsonObject] = []
    if system:
        messages.append({"role": "system", "content": system})
    for entry in conversation:
        if isinstance(entry, PastAnswer):
            messages += entry.answer.echo
            messages += entry.tool_messages
            messages += _image_messages(entry)
        else:
            messages.append(entry)
    return body_with_settings(settings, {"messages": messages})


def _image_messages(past: PastAnswer) -> list[JsonObject]:
    """Returns a user message with the images among the results, as a tool message takes none."""
    parts: list[JsonObject] = []
    for call_id, result in past.results_by_id:
        for image in text_and_images(result)[1]:
            parts.append({"type": "text", "text": f"The result of the call {call_id}:"})
            parts.append({"type": "image_url", "image_url": {"url": image.url}})
    if not parts:
        return []
    return [{"role": "user", "content": parts}]


def read(body: JsonObject) -> Answer:
    choice = wire.first_object(body.get("choices"))
    flaw, flaw_reason = read_finish_reason(
        "finish reason",
        wire.as_text(choice.get("finish_reason")),
        wire.as_text(choice.get("native_finish_reason")),  # OpenRouter's, from the model's host
    )
    if not isinstance(choice.get("message"), dict) and flaw is None:
        raise wire.no_answer("choices")
    message = wire.as_object(choice.get("message"))
    entries = wire.as_objects(message.get("tool_calls"))
    given_ids, functions = [], []
    for entry in entries:
        given_ids.append(entry.get("id"))
        functions.append(wire.as_object(entry.get("function")))
    ids = wire.distinct_ids(given_ids, compact(functions))
    if not entries and wire.as_object(message.get("function_call")).get("name"):
        flaw = Outcome.MALFORMED_CALL
        flaw_reason = "the call is in the retired field `function_call`, not in `tool_calls`"
    return Answer(
        calls=tuple(map(_call, entries)),
        text=text_of(message.get("content")) or wire.as_text(message.get("refusal")),
        flaw=flaw,
        flaw_reason=flaw_reason,
        usage=_usage(body.get("usage")),
        echo=[_echo(message, entries, ids)],
        call_ids=ids,
        served_by=wire.served_by(body.get("model"), body.get("system_fingerprint")),
    )


def _is_custom(entry: JsonObject) -> bool:
    return bool(wire.as_object(entry.get("custom"))) and not entry.get("function")


def _call(entry: JsonObject) -> Call:
    if _is_custom(entry):
        return custom_call(entry["custom"])
    function = wire.as_object(entry.get("function"))
    return wire.read_call(function.get("name"), function.get("arguments"))


def _echo(message: JsonObject, entries: list[JsonObject], ids: tuple[str, ...]) -> JsonObject:
    """Returns the message as it came, reasoning and signatures included, less what is empty."""
    echo: JsonObject = {"role": "assistant", "content": message.get("content")}
    for key, value in message.items():
        if key not in ("role", "content", "tool_calls") and value not in (None, [], {}):
            echo[key] = value
    for entry, call_id in zip(entries, ids, strict=True):
        echo.setdefault("tool_calls", []).append(_echo_call(entry, call_id))
    return echo


def _echo_call(entry: JsonObject, call_id: str) -> JsonObject:
    if _is_custom(entry):
        return {"id": call_id, "type": "custom", "custom": entry["custom"]}
    function = dict(wire.as_object(entry.get("function")))
    function["arguments"] = wire.arguments_text(function.get("arguments"))
    echo = {"id": call_id, "type": "function", "function": function}
    for key, value in entry.items():
        if value and key != "index":
            echo.setdefault(key, value)
    return echo


def _usage(usage: Any) -> Usage | None:
    if not (isinstance(usage, dict) and "prompt_tokens" in usage):
        return None
    details = wire.as_object(usage.get("prompt_tokens_details"))
    cached = details.get("cached_tokens")
    cached = cached or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens")
    written = details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")
    prompt = wire.as_count(usage["prompt_tokens"])
    output = wire.as_count(usage.get("completion_tokens"))
    # Gemini counts thinking in the total alone. Some gateways do that with the cache's tokens.
    uncounted = wire.as_count(usage.get("total_tokens")) - prompt - output
    if uncounted > 0 and uncounted != wire.as_count(cached) + wire.as_count(written):
        output += uncounted
    return Usage(prompt, wire.as_count(cached), output, wire.as_count(written))


def _read_sent(path: str, body: JsonObject) -> Sent | None:
    """Azure takes the model from the path, so a body need not name one."""
    if deployment := AZURE_DEPLOYMENT.search(path):
        body = body | {"model": body.get("model") or unquote(deployment[0])}
    return read_sent("chat", _PATH, path, body)


def serve(answer: Answer, sent: Sent) -> Served:
    """Returns the response with which a provider would give an application this answer."""
    message: JsonObject = {"role": "assistant", "content": answer.text}
    finish = "stop"
    for index, (call, call_id) in enumerate(zip(answer.calls, answer.call_ids, strict=True)):
        function = {"name": call.name, "arguments": written_arguments(call)}
        entry: JsonObject = {"id": call_id, "type": "function", "function": function}
        if sent.stream:
            entry["index"] = index
        message.setdefault("tool_calls", []).append(entry)
        message["content"] = answer.text or None
        finish = "tool_calls"
    if answer.flaw is Outcome.TRUNCATED:
        finish = "length"
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    body = {"id": "chatcmpl-misroute", "created": 1, "model": sent.model}
    if not sent.stream:
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return as_json(body | {"object": "chat.completion", "choices": [choice], "usage": usage})
    chunk = body | {"object": "chat.completion.chunk"}
    first = chunk | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]}
    last = chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage}
    return as_events([first, last, "[DONE]"])


class _ChatShape(OpenAIShape):
    def write_entry(self, tool: Tool) -> JsonObject:
        if tool.namespace or not tool.is_free_text:
            return super().write_entry(tool)
        fields = custom_fields(tool)
        grammar = dict(wire.as_object(fields.get("format")))
        if grammar.pop("type", None) == "grammar":
            fields["format"] = {"type": "grammar", "grammar": grammar}
        return {"type": "custom", "custom": fields}


def _of_logged_events(events: list[JsonObject]) -> str | None:
    """Returns the stream, unless the entries are whole answers rather than chunks."""
    for event in events:
        if any("delta" in choice for choice in wire.as_objects(event.get("choices"))):
            return wire.as_stream(events)
    return None


def json_params(schema: JsonObject) -> JsonObject:
    named = {"name": "answer", "strict": True, "schema": schema}
    return {"response_format": {"type": "json_schema", "json_schema": named}}


API = ApiSpec(
    maker=OPENAI,
    base_url=lambda address: address.removesuffix(_PATH),
    path=lambda settings: _PATH,
    build=build,
    assemble=stream.assemble,
    read=read,
    json_params=json_params,
    caching=caching_of,
    batches=OpenAIBatches("/v1" + _PATH),
    limits=Limits(
        of_model=lambda model, url: provider_at(url, OPENAI_LIMITS),
        named={"openai": OPENAI_LIMITS, "deepseek": DEEPSEEK_LIMITS},
    ),
    separates_thinking=False,
    shape=_ChatShape(
        api="chat",
        schema_keys=("parameters",),
        has_type=True,
        function_key="function",
        own_keys=("cache_control",),
    ),
    logged=Logged(
        of_events=_of_logged_events,
        is_response=lambda body: "choices" in body,
        case_params=(
            "tool_choice",
            "response_format",
            "max_tokens",
            "max_completion_tokens",
            "stop",
        ),
        any_tool_params={"tool_choice": "required"},
    ),
    serving=Serving(
        read=_read_sent,
        routes=_ROUTES,
        write=serve,
        conversation_key="messages",
        system_key=None,
        common_params=(*OPENAI_PARAMS, "max_tokens"),
    ),
)
