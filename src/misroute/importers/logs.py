"""Logged requests and responses as cases that pin the routing that they show."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from misroute.core.answers import Call
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError, InputError
from misroute.core.jsontext import JsonObject
from misroute.core.outcomes import Outcome
from misroute.core.schemas import SchemaView
from misroute.importers.drafts import (
    BadRows,
    Draft,
    Imported,
    Remarks,
    listed_lines,
    read_catalogue,
    split_system,
)
from misroute.importers.exchanges import Exchange, read_exchange
from misroute.importers.jsonlines import read_lines
from misroute.judging.validation import violation
from misroute.providers import wire
from misroute.providers.faults import Fault
from misroute.providers.reading import read_answer
from misroute.providers.request import Request
from misroute.suites.expecting import call_pattern, expectation, literal, without_operator_keys

# Only these are taken from a request, as other keys may hold a secret or name a user.
_PARAMS = ("temperature", "top_p", "seed", "parallel_tool_calls", "reasoning_effort")
_FLAWS = {
    Outcome.TRUNCATED: "the answer was cut off",
    Outcome.BLOCKED: "a content filter stopped the answer",
    Outcome.MALFORMED_CALL: "a call was malformed, or leaked into the text",
}


class _NoRoutingError(Exception):
    """The line shows no choice of the model's that a case could pin."""


@dataclass(frozen=True)
class _Routing:
    """A logged request, with the tools that it offers and the calls that answer it."""

    exchange: Exchange
    catalogue: Catalogue
    calls: list[Call]  # sorted


def read_logs(path: Path, source: Catalogue | None, *, with_args: bool) -> Imported:
    """Returns a case for each distinct request. `source` stands in for the logged tools."""
    exchanges = read_lines(path, read_exchange)
    has_tools = any(exchange.request.get("tools") for exchange in exchanges)
    remarks = Remarks()
    drafts = []
    requests = []
    for routings in _routings_by_request(exchanges, source, has_tools, remarks):
        draft = _draft(routings, with_args)
        if not source:
            draft.catalogue = routings[0].catalogue
        drafts.append(draft)
        for routing in routings:
            requests.append(routing.exchange.request)
        for repeat in routings[1:]:
            remarks.add("Merged into the case of an earlier, equal request", repeat.exchange.at)
        if "inconsistent" in draft.checks["tags"]:
            remark = "Tagged `inconsistent`, as the request was routed in several ways"
            remarks.add(remark, draft.at)

    notes = remarks.notes()
    if drafts:
        notes.append("The cases pin what happened, right or wrong. Read those tagged `review`.")
    if not has_tools and not source:
        notes.append("No request lists `tools`. If the logger drops them, give --tools SOURCE.")
    return Imported(drafts, notes, _commonest_model(requests))


def _routings_by_request(
    exchanges: list[Exchange], source: Catalogue | None, has_tools: bool, remarks: Remarks
) -> list[list[_Routing]]:
    """Groups the routings of equal requests. An exchange that shows none gets a remark."""
    catalogues: dict[str, Catalogue] = {}
    by_request: dict[tuple[Catalogue, str], list[_Routing]] = defaultdict(list)
    bad = BadRows()
    for exchange in exchanges:
        with bad.noting():
            tools = exchange.request.get("tools") or []
            tools_text = _canonical(tools)
            if tools_text not in catalogues:
                catalogues[tools_text] = read_catalogue(tools, exchange.at)
            catalogue = catalogues[tools_text]
            # In a log that keeps tools, a request without any was really sent without.
            if source and (tools or not has_tools):
                catalogue = source

            try:
                calls = _calls(exchange, catalogue)
            except _NoRoutingError as reason:
                remarks.add(f"Left out, as {reason}", exchange.at)
            else:
                request = (catalogue, _conversation(exchange))
                by_request[request].append(_Routing(exchange, catalogue, calls))
    bad.refuse()
    return list(by_request.values())


def _calls(exchange: Exchange, catalogue: Catalogue) -> list[Call]:
    """Returns the calls that the model chose to make, sorted. Raises _NoRoutingError."""
    if not catalogue:
        raise _NoRoutingError("no tools were offered")
    if exchange.request.get("tool_choice") not in (None, "auto"):
        raise _NoRoutingError("`tool_choice` took the choice from the model")
    try:
        answer = read_answer(Request("chat", "", exchange.request, catalogue), exchange.response)
    except Fault:
        raise _NoRoutingError("the response is an error, or holds no answer") from None
    if answer.flaw:
        raise _NoRoutingError(_FLAWS[answer.flaw])
    if not answer.calls and not answer.text:
        raise _NoRoutingError("the answer is empty")
    for call in answer.calls:
        if call.name not in catalogue:
            raise _NoRoutingError("a call is to a tool that is not among those offered")
        try:
            tool = catalogue.by_name[call.name]
            if not isinstance(call.arguments, dict) or violation(tool, call.arguments):
                raise _NoRoutingError("a call's arguments break the tool's schema")
        except CaseError as error:
            raise InputError(str(error), "Or remove the line.", exchange.at) from None
    return sorted(answer.calls, key=lambda call: (call.name, _canonical(call.arguments)))


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _conversation(exchange: Exchange) -> str:
    """Returns the messages as text without their call ids, which differ from run to run."""
    messages = []
    for message in exchange.messages:
        functions = [call.get("function") for call in wire.as_objects(message.get("tool_calls"))]
        messages.append(message | {"tool_call_id": None, "tool_calls": functions})
    return _canonical(messages)


def _draft(routings: list[_Routing], with_args: bool) -> Draft:
    """Returns one case for all the answers to one request. It accepts each way of routing it."""
    exchange = routings[0].exchange
    catalogue = routings[0].catalogue
    answers_by_tools: dict[tuple[str, ...], list[list[Call]]] = defaultdict(list)
    lines = []
    for routing in routings:
        tools = tuple(call.name for call in routing.calls)
        answers_by_tools[tools].append(routing.calls)
        lines.append(routing.exchange.at.line or 1)

    alternatives = []
    commonest_first = sorted(answers_by_tools.values(), key=len, reverse=True)
    for answers in commonest_first:
        patterns = []
        for calls in zip(*answers, strict=True):  # the first call of each answer, and so on
            arguments = _shared_arguments(calls, catalogue) if with_args else None
            patterns.append(call_pattern(calls[0].name, arguments))
        alternatives.append(patterns)

    tags = ["review"]
    if len(alternatives) > 1:
        tags.append("inconsistent")
    checks = {"expect": expectation(alternatives), "tags": tags}
    system, messages = split_system(exchange.messages)
    comment = f"From {listed_lines(lines)}"
    return Draft(exchange.at, messages, checks, system=system, comments=[comment])


def _shared_arguments(calls: tuple[Call, ...], catalogue: Catalogue) -> Any:
    """Returns a matcher for the arguments on which the calls agree, and which the tool declares."""
    schema = SchemaView.of(catalogue.by_name[calls[0].name])
    given = [call.arguments for call in calls]
    shared = {}
    for key, value in _shared_members(given).items():
        if _is_declared({key: value}, schema):
            shared[key] = value
    # A key such as `$top` needs $literal, which would refuse the arguments that are left free.
    if max(map(len, given)) > len(shared):
        shared = without_operator_keys(shared)
    return literal(shared)


def _shared_members(objects: list[JsonObject]) -> JsonObject:
    """Returns the members that all the objects have, with equal values."""
    shared = {}
    for key, value in objects[0].items():
        if all(key in other and other[key] == value for other in objects):
            shared[key] = value
    return shared


def _is_declared(value: Any, schema: SchemaView) -> bool:
    """Whether the schema declares every key within the value."""
    if isinstance(value, list):
        return all(_is_declared(item, schema.element()) for item in value)
    if isinstance(value, dict):
        for key, member in value.items():
            if schema.keys is not None and key not in schema.keys:
                return False
            if not _is_declared(member, schema.member(key)):
                return False
    return True


def _commonest_model(requests: list[JsonObject]) -> JsonObject | None:
    """Returns the commonest model, with the sampling parameters that all its requests share."""
    params_by_model: dict[str, list[JsonObject]] = defaultdict(list)
    for request in requests:
        if wire.as_text(request.get("model")):
            params_by_model[request["model"]].append(_params(request))
    if not params_by_model:
        return None

    name = max(params_by_model, key=lambda name: len(params_by_model[name]))
    params = _shared_members(params_by_model[name])
    if not params:
        return {"model": name}
    return {"model": name, "params": params}


def _params(request: JsonObject) -> JsonObject:
    params = {}
    for key in _PARAMS:
        if request.get(key) is not None:
            params[key] = request[key]
    return params
