"""Google's Gemini API."""

import re
from collections.abc import Collection, Iterable
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from misroute.apis import wire
from misroute.apis.conversation import Conversation
from misroute.apis.cost.caching import Caching
from misroute.apis.faults import Fault, FaultKind
from misroute.apis.finish_reasons import read_finish_reason, shown
from misroute.apis.gemini import logs
from misroute.apis.gemini.contents import write_contents
from misroute.apis.gemini.partial_calls import with_calls_joined
from misroute.apis.gemini.tools import SHAPE, hosted_in
from misroute.apis.limits import Limits, Provider
from misroute.apis.serving import (
    Route,
    Routes,
    Sent,
    Served,
    Serving,
    as_events,
    as_json,
    pop_tools,
)
from misroute.apis.spec import ApiSpec, Logged, Maker, with_params
from misroute.core.answers import Answer, Outcome, Usage
from misroute.core.jsontext import JsonObject, compact
from misroute.core.models import ModelSettings

_VERSION = re.compile(r"/v\d+(alpha|beta)?\d*(/|$)")
_METHOD = re.compile(
    r"/(?:models/|(?=tunedModels/))(.+):(generateContent|streamGenerateContent)/?$"
)
_MODEL = "/(models|tunedModels)/.+"  # a local model's name may hold a colon
_ROUTES = Routes(
    chat=(Route("Gemini", f"{_MODEL}:(generateContent|streamGenerateContent)"),),
    raw=(
        Route("embeddings", f"{_MODEL}:(embedContent|batchEmbedContents)"),
        Route("embeddings", "/models/[^:]*embedding[^:]*:predict", ("instances",)),
        Route("a count of tokens", f"{_MODEL}:(countTokens|computeTokens)"),
        Route("the list of models", "/models(/.+)?", None, "GET"),
    ),
    unreadable=(
        Route("Gemini's Interactions API", "/interactions", ("model", "input")),
        Route("Gemini's Interactions API", "/interactions", ("agent", "input")),
        Route("Gemini's Live API", "[./]BidiGenerateContent", method="GET"),
        Route("Gemini's Batch API", f"{_MODEL}:batchGenerateContent"),
        Route("a tuned model on Vertex", "/endpoints/[^/]+:(streamG|g)enerateContent"),
        Route("Vertex's prediction API", r"/publishers/.+:\w*[pP]redict\w*"),
    ),
    hosts=r"(generativelanguage|([\w-]+-)?aiplatform)\.googleapis\.com",
    header="x-goog-api-key",
)
# The finish reasons whose words don't say what they mean.
_FLAWS = {
    "LANGUAGE": Outcome.BLOCKED,
    "ESCALATION": Outcome.BLOCKED,
    "PUP_LIMITED_DISABLED": Outcome.BLOCKED,
    "CONTINUATION": Outcome.TRUNCATED,
}
_UNEXPLAINED = ("OTHER", "FINISH_REASON_UNSPECIFIED")


def _base_url(address: str) -> str:
    """Returns the address with a version in it, which Google's own SDKs leave out."""
    address = address.removesuffix("/models")
    if _VERSION.search(urlsplit(address).path):
        return address
    return address + "/v1beta"


def _path(settings: ModelSettings) -> str:
    name = quote(settings.model, safe="/@")
    if not name.startswith(("models/", "tunedModels/")):
        name = f"models/{name}"
    if settings.stream:
        return f"/{name}:streamGenerateContent?alt=sse"
    return f"/{name}:generateContent"


def _in_region(address: str, path: str, authorization: str) -> str:
    location = re.search(r"/locations/([a-z\d-]+)/", path)
    if location is None or location[1] == "global":
        return address.replace("REGION-", "")
    return address.replace("REGION", location[1])


def _headers(key: str) -> dict[str, str]:
    if not key:
        return {}
    return {"x-goog-api-key": key}


def build(settings: ModelSettings, system: str | None, conversation: Conversation) -> JsonObject:
    systems, contents = write_contents(conversation)
    if system:
        systems.insert(0, system)
    body: JsonObject = {"contents": contents}
    if systems:
        body["systemInstruction"] = {"parts": [{"text": text} for text in systems], "role": "user"}
    return with_params(body, settings, "systemInstruction", "system_instruction")


def assemble(events: Iterable[JsonObject | str], offered: Collection[str]) -> JsonObject:
    body: JsonObject = {}
    candidate: JsonObject = {}
    parts: list[JsonObject] = []
    for event in map(wire.as_object, events):
        if event.get("error"):
            return event
        _update(body, event)
        piece = _first_candidate(event)
        _update(candidate, piece)
        parts += _parts(piece)
    if not (candidate.get("finishReason") or _block_reason(body)):
        raise wire.broken_stream()
    parts = with_calls_joined(parts, is_cut=candidate.get("finishReason") != "STOP")
    return body | {"candidates": [candidate | {"content": {"parts": _joined(parts)}}]}


def _update(whole: JsonObject, piece: JsonObject) -> None:
    """Takes over what a piece of a stream says. Later counts and metadata replace earlier ones."""
    for key, value in piece.items():
        if isinstance(value, dict):
            whole[key] = wire.as_object(whole.get(key)) | value
        elif value:
            whole[key] = value


def _joined(parts: list[JsonObject]) -> list[JsonObject]:
    """Joins the pieces of each text. A part with a signature must go back just as it came."""
    runs: list[list[JsonObject]] = []
    for part in parts:
        if runs and _continues(runs[-1][-1], part):
            runs[-1].append(part)
        else:
            runs.append([part])
    joined = []
    for run in runs:
        if len(run) == 1:
            joined.append(run[0])
        else:
            joined.append(run[0] | {"text": "".join(part["text"] for part in run)})
    return joined


def _continues(earlier: JsonObject, later: JsonObject) -> bool:
    are_texts = _is_bare_text(earlier) and _is_bare_text(later)
    return are_texts and earlier.get("thought") == later.get("thought")


def _is_bare_text(part: JsonObject) -> bool:
    return isinstance(part.get("text"), str) and part.keys() <= {"text", "thought"}


def read(body: JsonObject) -> Answer:
    usage = _usage(body.get("usageMetadata"))
    served_by = wire.served_by(body.get("modelVersion"))
    if blocked := _block_reason(body):
        reason = f"the prompt was blocked for `{shown(blocked)}`"
        return Answer(flaw=Outcome.BLOCKED, flaw_reason=reason, usage=usage, served_by=served_by)
    candidate = _first_candidate(body)
    if not candidate:
        raise wire.no_answer("candidates")
    calls, given_ids, texts, echo = [], [], [], []
    for part in _parts(candidate):
        if _is_bare_text(part) and not part["text"]:
            continue  # the API sends empty texts, and rejects them when they come back
        if part.get("functionCall") is not None:
            function = wire.as_object(part["functionCall"])
            call = wire.read_call(function.get("name"), function.get("args"))
            calls.append(call)
            given_ids.append(function.get("id"))
            if "args" in function:
                part = part | {"functionCall": function | {"args": wire.as_object(call.arguments)}}
        elif part.get("thought") is not True:
            texts.append(wire.as_text(part.get("text")))
        echo.append(part)
    flaw, flaw_reason = _ending(candidate, has_calls=bool(calls))
    return Answer(
        calls=tuple(calls),
        text="".join(texts),
        flaw=flaw,
        flaw_reason=flaw_reason,
        usage=usage,
        echo=echo,
        call_ids=wire.distinct_ids(given_ids, compact(list(map(str, calls)))),
        hosted=hosted_in(candidate, echo),
        served_by=served_by,
    )


def _block_reason(body: JsonObject) -> str:
    return wire.as_text(wire.as_object(body.get("promptFeedback")).get("blockReason"))


def _first_candidate(body: JsonObject) -> JsonObject:
    """Returns the candidate with the index 0, which need not come first in a stream."""
    for candidate in wire.as_objects(body.get("candidates")):
        if not wire.as_count(candidate.get("index")):
            return candidate
    return {}


def _parts(candidate: JsonObject) -> list[JsonObject]:
    """Returns a candidate's parts. Raises Fault for unreadable ones, as a call may be in them."""
    content = candidate.get("content") or {}
    if isinstance(content, dict):
        parts = content.get("parts") or []
        if parts == wire.as_objects(parts):
            return wire.as_objects(parts)
    raise wire.no_answer("readable parts")


def _ending(candidate: JsonObject, *, has_calls: bool) -> tuple[Outcome | None, str]:
    """Returns the answer's flaw and the reason for it. Raises Fault if the answer is not whole."""
    finish = wire.as_text(candidate.get("finishReason"))
    message = wire.as_text(candidate.get("finishMessage"))
    if finish == "MISSING_THOUGHT_SIGNATURE":
        raise Fault(FaultKind.REJECTED, f"the answer ended with `{finish}`")
    if not finish and not has_calls:
        raise wire.no_answer("finish reason")
    if finish in _UNEXPLAINED and not has_calls:
        raise Fault(FaultKind.SERVER, f"the answer ended with `{finish}`", transient=True)
    flaw, reason = read_finish_reason("finish reason", finish)
    if finish in _FLAWS:
        flaw, reason = _FLAWS[finish], f"the finish reason is `{finish}`"
    if not flaw and not has_calls and "function call" in message:
        flaw, reason = Outcome.MALFORMED_CALL, "the answer lacks the call that its end names"
    if flaw and message:
        reason += f": {shown(message)}"
    return flaw, reason


def _usage(usage: Any) -> Usage | None:
    if not (isinstance(usage, dict) and "promptTokenCount" in usage):
        return None

    def tokens(key: str) -> int:
        return wire.as_count(usage.get(key))

    return Usage(
        input=tokens("promptTokenCount") + tokens("toolUsePromptTokenCount"),
        cached_input=tokens("cachedContentTokenCount"),
        output=tokens("candidatesTokenCount") + tokens("thoughtsTokenCount"),
    )


def read_request(path: str, body: JsonObject) -> Sent | None:
    """Returns an application's request, or None if it is not one of this API."""
    method = _METHOD.search(unquote(path))
    if method is None:
        return None
    fields = dict(body)
    if "system_instruction" in fields:  # the API takes either spelling
        fields["systemInstruction"] = fields.pop("system_instruction")
    for key in ("contents", "tools"):  # and one entry in the place of a list
        if isinstance(fields.get(key), dict):
            fields[key] = [fields[key]]
    tools = pop_tools(fields)
    return Sent("gemini", method[1], method[2].startswith("stream"), tools, fields)


def serve(answer: Answer, sent: Sent) -> Served:
    """Returns the response with which a provider would give an application this answer."""
    parts: list[JsonObject] = []
    if answer.text or not answer.calls:
        parts.append({"text": answer.text})
    for call, call_id in zip(answer.calls, answer.call_ids, strict=True):
        arguments = wire.as_object(call.arguments)
        parts.append({"functionCall": {"id": call_id, "name": call.name, "args": arguments}})
    candidate = {"content": {"parts": parts, "role": "model"}, "finishReason": "STOP", "index": 0}
    if answer.flaw is Outcome.TRUNCATED:
        candidate["finishReason"] = "MAX_TOKENS"
    body = {
        "candidates": [candidate],
        "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
        "modelVersion": sent.model,
        "responseId": "misroute",
    }
    if sent.stream:
        return as_events([body])
    return as_json(body)


def json_params(schema: JsonObject) -> JsonObject:
    config = {"responseMimeType": "application/json", "responseJsonSchema": schema}
    return {"generationConfig": config}


_LIMITS = Provider(
    "Gemini",
    longest_name=128,
    most_tools=512,
    name_marks="_-.:",
    name_starts_with_letter=True,
    needs_object_type=True,
    parameter_names="[A-Za-z_][A-Za-z0-9_]{0,63}",
    has_strict_mode=False,
)


API = ApiSpec(
    maker=Maker(
        default_url="https://generativelanguage.googleapis.com/v1beta",
        url_variable="GOOGLE_GEMINI_BASE_URL",
        key_variable="GEMINI_API_KEY",
        headers=_headers,
        url_variables={
            "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
            "GEMINI_API_BASE": "https://generativelanguage.googleapis.com",
            "GOOGLE_VERTEX_BASE_URL": "https://REGION-aiplatform.googleapis.com",
        },
        in_region=_in_region,
        other_key_variables=("GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    ),
    base_url=_base_url,
    path=_path,
    build=build,
    assemble=assemble,
    read=read,
    json_params=json_params,
    caching=lambda model: Caching(4096, lambda body: body.get("systemInstruction")),
    limits=Limits(
        of_model=lambda model, url: _LIMITS,
        named={"gemini": _LIMITS},
        by_host={"generativelanguage.googleapis.com": _LIMITS},
    ),
    shape=SHAPE,
    own_params={"contents": "messages"},
    logged=Logged(
        model_prefix="models/",
        as_sent=logs.as_sent,
        as_received=logs.camel_cased,
        of_events=lambda events: wire.as_stream(logs.camel_cased(events)),
        is_response=lambda body: "candidates" in body or "promptFeedback" in body,
        providers=("gemini", "gen_ai", "google", "google_genai"),
        models=("gemini-",),
        case_params=("toolConfig", "generationConfig"),
        sampling_params=(
            "generationConfig.maxOutputTokens",
            "generationConfig.temperature",
            "generationConfig.topP",
        ),
        any_tool_params={"toolConfig": {"functionCallingConfig": {"mode": "ANY"}}},
    ),
    serving=Serving(
        read=read_request,
        routes=_ROUTES,
        write=serve,
        conversation_key="contents",
        system_key="systemInstruction",
    ),
)
