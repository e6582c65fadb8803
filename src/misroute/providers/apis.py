"""Builds a request for, and reads a response from, whichever API a model speaks.

Both directions are pure. Live and replayed responses go through the same `read_answer`.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from misroute.core.answers import Answer, Response
from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import JsonObject
from misroute.core.models import Model
from misroute.core.outcomes import Outcome
from misroute.core.text import shorten, well_formed
from misroute.core.tool import Api
from misroute.files.jsonfile import parse_json
from misroute.providers import chat, messages, responses, wire
from misroute.providers.conversation import Conversation
from misroute.providers.faults import Fault, FaultKind, classify, error_codes, error_message
from misroute.providers.leaks import has_leaked_call, without_thinking
from misroute.providers.request import Request
from misroute.providers.spec import ApiSpec

APIS: dict[Api, ApiSpec] = {
    "chat": chat.API,
    "responses": responses.API,
    "messages": messages.API,
}

# Errors that are the model's doing. They are recorded and scored like any answer.
_SCORED_ERRORS = {"tool_use_failed": Outcome.MALFORMED_CALL, "content_filter": Outcome.BLOCKED}


def build_request(
    model: Model, system: str | None, conversation: Conversation, tools: Catalogue
) -> Request:
    """Returns the request that asks the model for its next answer in the conversation."""
    settings = model.settings
    api = APIS[settings.api]
    url = (model.public_url or api.maker.default_url) + api.path(settings)
    return Request(settings.api, url, api.build(settings, system, conversation), tools)


def read_answer(api: Api, response: Response, offered: Collection[str]) -> Answer:
    """Returns the answer in a response. Raises Fault if it holds no answer of the model's."""
    text = response.body.removeprefix("\ufeff")
    if wire.is_stream(text):
        body = APIS[api].assemble(wire.events(text), offered)
    else:
        body = _parse(response.status, text)
    error = _error(response.status, body)
    if error is not None:
        return _scored_error(response.status, error)
    return _with_reply_only(APIS[api].read(body), offered)


def _parse(status: int, text: str) -> JsonObject:
    try:
        body = parse_json(text)
    except ValueError as error:
        if status >= 300:
            raise classify(status, text) from None
        detail = "the response is blank"
        if start := shorten(" ".join(text.split()), 80):
            detail = f"the response is not JSON ({error}): {start}"
        raise Fault(FaultKind.SERVER, detail, transient=True) from None
    if isinstance(body, list) and body:
        body = body[0]
    return wire.as_object(body)


def _error(status: int, body: JsonObject) -> Any:
    """Returns the error that a body reports, or None."""
    error = body.get("error") or wire.first_object(body.get("choices")).get("error")
    if error:
        return error
    if status >= 300:
        return body
    return None


def _scored_error(status: int, error: Any) -> Answer:
    """Returns the answer for an error that is the model's doing. Raises Fault for any other."""
    for code in error_codes(error):
        if code in _SCORED_ERRORS:
            said = wire.as_text(error.get("failed_generation"))
            reason = well_formed(shorten(error_message(error), 300))
            return Answer(text=well_formed(said), flaw=_SCORED_ERRORS[code], flaw_reason=reason)
    raise classify(status, error)


def _with_reply_only(answer: Answer, offered: Collection[str]) -> Answer:
    """Returns the answer without its thinking, and as malformed if a call leaked into its text."""
    reply, unclosed_thinking = without_thinking(well_formed(answer.text))
    if not answer.calls and has_leaked_call(reply + unclosed_thinking, offered):
        reason = "a call leaked into the text, where the application would not run it"
        said = reply or unclosed_thinking.strip()
        return replace(answer, text=said, flaw=Outcome.MALFORMED_CALL, flaw_reason=reason)
    return replace(answer, text=reply)
