"""Builds a request for, and reads a response from, whichever API a model speaks.

Both directions are pure. Live and replayed responses go through the same `read_answer`.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

from misroute.core.answers import Answer, Response
from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import JsonObject
from misroute.core.models import Model
from misroute.core.outcomes import Outcome
from misroute.core.text import shorten, well_formed
from misroute.core.tool import Api
from misroute.files.jsonfile import parse_json
from misroute.providers import chat, chat_stream, messages, responses, wire
from misroute.providers.conversation import Conversation
from misroute.providers.faults import Fault, FaultKind, classify, error_codes, error_message
from misroute.providers.leaks import has_leaked_call, without_thinking
from misroute.providers.request import Request


@dataclass(frozen=True)
class Dialect:
    path: str
    default_url: str
    prefix: str  # of the usual environment variables
    build: Callable[[str | None, Conversation], JsonObject]
    assemble: Callable[[Iterable[JsonObject | str], Collection[str]], JsonObject]
    read: Callable[[JsonObject], Answer]


_OPENAI = ("https://api.openai.com/v1", "OPENAI")
_ANTHROPIC = ("https://api.anthropic.com/v1", "ANTHROPIC")
DIALECTS: dict[Api, Dialect] = {
    "chat": Dialect("/chat/completions", *_OPENAI, chat.build, chat_stream.assemble, chat.read),
    "responses": Dialect(
        "/responses", *_OPENAI, responses.build, responses.assemble, responses.read
    ),
    "messages": Dialect("/messages", *_ANTHROPIC, messages.build, messages.assemble, messages.read),
}

# Errors that are the model's doing. They are recorded and scored like any answer.
_SCORED_ERRORS = {"tool_use_failed": Outcome.MALFORMED_CALL, "content_filter": Outcome.BLOCKED}


def build_request(
    model: Model, system: str | None, conversation: Conversation, tools: Catalogue
) -> Request:
    settings, dialect = model.settings, DIALECTS[model.settings.api]
    body = {"model": settings.model, **dialect.build(system, conversation), **settings.params}
    if settings.stream:
        body["stream"] = True
    url = (model.public_url or dialect.default_url) + dialect.path
    return Request(settings.api, url, body, tools)


def read_answer(api: Api, response: Response, offered: Collection[str]) -> Answer:
    """Raises Fault where the response is no answer of the model's."""
    dialect = DIALECTS[api]
    text = response.body.removeprefix("\ufeff")
    if wire.is_stream(text):
        body = dialect.assemble(wire.events(text), offered)
    else:
        body = _parse(response.status, text)
    if (error := _error(response.status, body)) is not None:
        for code in error_codes(error):
            if code in _SCORED_ERRORS:
                said = wire.as_text(error.get("failed_generation"))
                reason = well_formed(shorten(error_message(error), 300))
                return Answer(text=well_formed(said), flaw=_SCORED_ERRORS[code], flaw_reason=reason)
        raise classify(response.status, error)
    answer = dialect.read(body)
    reply, unclosed_thinking = without_thinking(well_formed(answer.text))
    if not answer.calls and has_leaked_call(reply + unclosed_thinking, offered):
        reason = "a call leaked into the text, where the application would not run it"
        said = reply or unclosed_thinking.strip()
        return replace(answer, text=said, flaw=Outcome.MALFORMED_CALL, flaw_reason=reason)
    return replace(answer, text=reply)


def _parse(status: int, text: str) -> JsonObject:
    try:
        body = parse_json(text)
    except ValueError as error:
        if status >= 300:
            raise classify(status, text) from None
        start = shorten(" ".join(text.split()), 80)
        detail = (
            f"the response is not JSON ({error}): {start}" if start else "the response is blank"
        )
        raise Fault(FaultKind.SERVER, detail, transient=True) from None
    return wire.as_object(body[0] if isinstance(body, list) and body else body)


def _error(status: int, body: JsonObject) -> Any:
    choice = next(iter(wire.as_objects(body.get("choices"))), {})
    return body.get("error") or choice.get("error") or (body if status >= 300 else None)
