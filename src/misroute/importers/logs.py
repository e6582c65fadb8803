"""Logged requests and responses as cases that pin the routing that they show."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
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
from misroute.providers.apis import read_answer
from misroute.providers.faults import Fault
from misroute.scaffold.expecting import call_pattern, expectation, literal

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
    exchange: Exchange
    catalogue: Catalogue
    calls: list[Call]  # sorted


def read_logs(path: Path, source: Catalogue | None, *, with_args: bool) -> Imported:
    """`source` stands in for the tools of every line."""
    exchanges = read_lines(path, read_exchange)
    has_tools = any(exchange.request.get("tools") for exchange in exchanges)
    catalogues: dict[str, Catalogue] = {}
    by_request: dict[tuple[Catalogue, str], list[_Routing]] = defaultdict(list)
    bad, remarks = BadRows(), Remarks()
    for exchange in exchanges:
        tools = exchange.request.get("tools") or []
        with bad.noting():
            if (text := _canonical(tools)) not in catalogues:
                catalogues[text] = read_catalogue(tools, exchange.at)
            catalogue = source if source and (tools or not has_tools) else catalogues[text]
            try:
                routing = _Routing(exchange, catalogue, _calls(exchange, catalogue))
                by_request[catalogue, _conversation(exchange)].append(routing)
            except _NoRoutingError as reason:
                remarks.add(f"Left out, as {reason}", exchange.at)
    bad.refuse()
    drafts = []
    for first, *repeats in by_request.values():
        drafts.append(draft := _draft([first, *repeats], with_args))
        draft.catalogue = None if source else first.catalogue
        for repeat in repeats:
            remarks.add("Merged into the case of an earlier, equal request", repeat.exchange.at)
        if "inconsistent" in draft.checks["tags"]:
            remarks.add(
                "Tagged `inconsistent`, as the request was routed in several ways", draft.at
            )
    notes = remarks.notes()
    if drafts:
        notes.append("The cases pin what happened, right or wrong. Read those tagged `review`.")
    if not (has_tools or source):
        notes.append("No request lists `tools`. If the logger drops them, give --tools SOURCE.")
    requests = [each.exchange.request for same in by_request.values() for each in same]
    return Imported(drafts, notes, _model(requests))


def _calls(exchange: Exchange, catalogue: Catalogue) -> list[Call]:
    if not catalogue:
        raise _NoRoutingError("no tools were offered")
    if exchange.request.get("tool_choice") not in (None, "auto"):
        raise _NoRoutingError("`tool_choice` took the choice from the model")
    try:
        answer = read_answer("chat", exchange.response, catalogue.by_name)
    except Fault:
        raise _NoRoutingError("the response is an error, or holds no answer") from None
    if answer.flaw:
        raise _NoRoutingError(_FLAWS[answer.flaw])
    if not (answer.calls or answer.text):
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
    """The messages without their call ids, which differ from one run to the next."""
    return _canonical(
        [
            message
            | {"tool_call_id": None}
            | {
                "tool_calls": [
                    c.get("function") for c in wire.as_objects(message.get("tool_calls"))
                ]
            }
            for message in exchange.messages
        ]
    )


def _draft(routings: list[_Routing], with_args: bool) -> Draft:
    """One case for all the answers to one request. Each way that it was routed is accepted."""
    exchange, catalogue = routings[0].exchange, routings[0].catalogue
    ways: dict[tuple[str, ...], list[list[Call]]] = defaultdict(list)
    for routing in routings:
        ways[tuple(call.name for call in routing.calls)].append(routing.calls)
    alternatives = [
        [
            call_pattern(same[0].name, _shared_arguments(same, catalogue) if with_args else None)
            for same in zip(*answers, strict=True)
        ]
        for answers in sorted(ways.values(), key=len, reverse=True)
    ]
    tags = ["review", "inconsistent"] if len(ways) > 1 else ["review"]
    system, messages = split_system(exchange.messages)
    lines = listed_lines([routing.exchange.at.line or 1 for routing in routings])
    checks = {"expect": expectation(alternatives), "tags": tags}
    return Draft(exchange.at, messages, checks, system=system, comments=[f"From {lines}"])


def _shared_arguments(calls: tuple[Call, ...], catalogue: Catalogue) -> Any:
    """A matcher for the arguments on which the calls agree, and which the tool declares."""
    schema = SchemaView.of(catalogue.by_name[calls[0].name])
    given = [call.arguments for call in calls]
    shared = {key: v for key, v in _shared(given).items() if _is_declared({key: v}, schema)}
    if any(len(arguments) > len(shared) for arguments in given):  # $literal would be exact
        shared = {key: value for key, value in shared.items() if not key.startswith("$")}
    return literal(shared)


def _shared(objects: list[JsonObject]) -> JsonObject:
    return {
        key: value
        for key, value in objects[0].items()
        if all(key in other and other[key] == value for other in objects)
    }


def _is_declared(value: Any, schema: SchemaView) -> bool:
    if isinstance(value, list):
        return all(_is_declared(item, schema.element()) for item in value)
    return not isinstance(value, dict) or all(
        (schema.keys is None or key in schema.keys) and _is_declared(item, schema.member(key))
        for key, item in value.items()
    )


def _model(requests: Iterable[JsonObject]) -> JsonObject | None:
    """The commonest model, with the sampling parameters that all its requests share."""
    named = [request for request in requests if wire.as_text(request.get("model"))]
    if not named:
        return None
    [(model, _)] = Counter(request["model"] for request in named).most_common(1)
    own = [request for request in named if request["model"] == model]
    params = _shared([{k: each[k] for k in _PARAMS if each.get(k) is not None} for each in own])
    return {"model": model} | ({"params": params} if params else {})
