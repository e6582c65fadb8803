"""Reads a response of whichever API into an answer. Live and replayed ones take this same way."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import tee
from typing import Any

from misroute.apis import wire
from misroute.apis.calls_in_text import leaked_call
from misroute.apis.cost.tiers import tier_of
from misroute.apis.faults import Fault, FaultKind
from misroute.apis.finish_reasons import scored_error
from misroute.apis.lost_calls import lost_call
from misroute.apis.names import with_skills_named, with_tools_named
from misroute.apis.request import Request
from misroute.apis.spec import ApiSpec
from misroute.apis.table import APIS
from misroute.apis.thinking import text_for_filters, without_thinking
from misroute.core.answers import BATCH, Answer, Call, Outcome, Response
from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import JsonObject
from misroute.core.text import BOM, one_line, well_formed
from misroute.files.jsonfile import parse_json

_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


def read_answer(request: Request, response: Response) -> Answer:
    """Returns the answer in a response. Raises Fault if it holds no answer of the model's."""
    api = APIS[request.api]
    text = response.body.removeprefix(BOM)
    if request.raw and response.status < 300:
        return Answer()
    if wire.is_stream(text):
        events, as_received = tee(wire.events(text))
        body = api.assemble(events, request.tools.callable.by_name)
    else:
        body = _parse(response.status, text)
        as_received = iter([body])
    error = _error(response.status, body)
    if error is None:
        answer = _with_reply_only(api.read(body), request.tools.callable, api)
        tier = BATCH if response.in_batch else tier_of(body, request.body)
        if answer.usage and tier:
            answer = replace(answer, usage=replace(answer.usage, tier=tier))
        answer = _with_lost_call_noticed(answer, as_received, request.tools.callable)
        answer = with_tools_named(answer, request.tools)
        return with_skills_named(_with_cut_call_noticed(answer, request), request.tools)
    if not request.raw and (scored := scored_error(response.status, error)):
        return scored
    raise api.classify(response.status, error)


def _parse(status: int, text: str) -> JsonObject:
    try:
        body = parse_json(text)
    except ValueError as error:
        if status >= 300:
            return {"error": text or "no message"}
        detail = "the response is blank"
        if start := one_line(text, 80):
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


def _with_reply_only(answer: Answer, offered: Catalogue, api: ApiSpec) -> Answer:
    """Returns the answer without its thinking, and as malformed if a call leaked into its text."""
    text = well_formed(answer.text)
    reply, unclosed_thinking = without_thinking(text)
    answer = replace(answer, text=reply, text_for_filters=text_for_filters(text))
    if answer.calls:
        return answer
    for said in (reply, unclosed_thinking.strip()):
        if leak := leaked_call(said, offered):
            reason = f"a call leaked into the text, where the application would not run it: {leak}"
            flaw = Outcome.MALFORMED_CALL
            return replace(answer, text=reply or said, flaw=flaw, flaw_reason=reason)
    # Where thinking has a place of its own, and the model ended its turn, an open tag is a stray
    # one. But a text that names a tool may be the thought before a call that never came.
    is_stray = api.separates_thinking and not (reply or answer.flaw)
    if is_stray and not _names_a_tool(unclosed_thinking, offered):
        return replace(answer, text=unclosed_thinking.strip())
    return answer


def _names_a_tool(text: str, offered: Catalogue) -> bool:
    return any(tool.own_name in text for tool in offered)


def _with_lost_call_noticed(
    answer: Answer, as_received: Iterable[JsonObject | str], offered: Catalogue
) -> Answer:
    """Returns a reply as malformed if the response also holds what is left of a call."""
    if answer.flaw or answer.calls or not (answer.text or answer.hosted):
        return answer
    if sign := lost_call(as_received, offered.own.by_name, has_hosted=bool(answer.hosted)):
        reason = f"no call could be read, but {sign}"
        return replace(answer, flaw=Outcome.MALFORMED_CALL, flaw_reason=reason)
    return answer


def _with_cut_call_noticed(answer: Answer, request: Request) -> Answer:
    """Returns the answer as truncated if its last call broke off at the request's token limit.

    Some servers give the end reason of a whole call whenever they have seen one begin.
    """
    if answer.flaw or not answer.calls or answer.usage is None:
        return answer
    call = answer.calls[-1]
    for key in _TOKEN_LIMITS:
        limit = wire.as_count(request.body.get(key))
        if limit and answer.usage.output >= limit and _is_unfinished(call, request.tools.on_wire):
            reason = f"the arguments of {call.name} break off at the limit `{key}: {limit}`"
            return replace(answer, flaw=Outcome.TRUNCATED, flaw_reason=reason)
    return answer


def _is_unfinished(call: Call, offered: Catalogue) -> bool:
    """Returns whether a call's arguments are no whole JSON, or lack one that the tool requires.

    The second is what is left where a server closes the brackets itself.
    """
    if not isinstance(call.arguments, dict):
        try:
            parse_json(call.arguments)
        except ValueError:
            return True
        return False
    if call.name not in offered:
        return False
    required = wire.as_object(offered.by_name[call.name].parameters).get("required")
    return isinstance(required, list) and any(str(key) not in call.arguments for key in required)
