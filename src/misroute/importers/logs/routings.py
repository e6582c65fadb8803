"""Reads what the model chose in an exchange, and which tools it had to choose from."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import product
from typing import Any

from misroute.apis.faults import Fault
from misroute.apis.reading import read_answer
from misroute.apis.request import Request
from misroute.apis.toolsets import read_declared, with_cache_point
from misroute.core.answers import Answer, Call, Outcome
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError, InputError
from misroute.core.jsontext import digest
from misroute.core.tool import TOOL_SEARCH, Tool, qualified
from misroute.hosts.table import HOSTS
from misroute.importers.logs.exchanges import FAILED, Exchange, NoRoutingError
from misroute.importers.logs.responses import wire_response
from misroute.importers.new_cases import catalogue_in
from misroute.judging.validation import violation

_UNFINISHED = {
    Outcome.TRUNCATED: "the answer was cut off",
    Outcome.BLOCKED: "a content filter stopped the answer",
}
_SERVER = re.compile(r"mcp__(.+?)(?:__|\.)|mcp_([^_]+)_")


@lru_cache(maxsize=32)  # most requests share a few
def read_offer(tools: str) -> tuple[str, Catalogue]:
    """Reads the JSON of a request's tools. Returns a key that equal ones share, and the tools."""
    entries = json.loads(tools)
    return digest(canonical(entries)), catalogue_in(entries, _tools_in_any_shape)


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _tools_in_any_shape(entries: list[Any]) -> Iterable[Tool]:
    tools: list[Tool] = []
    for entry in entries:
        if not (tools and with_cache_point(tools[-1], entry)):
            tools += read_declared(entry)
    return qualified(tools)


def chosen_calls(exchange: Exchange, catalogue: Catalogue) -> tuple[list[Call], str | None]:
    """Returns the calls that the model chose to make, and why they are no proper ones, if so.

    Raises NoRoutingError if the answer shows no choice.
    """
    try:
        api, response = wire_response(exchange)
        answer = read_answer(Request(api, "", exchange.fields, catalogue), response)
    except Fault:
        raise NoRoutingError(FAILED) from None
    if answer.flaw in _UNFINISHED:
        raise NoRoutingError(_UNFINISHED[answer.flaw])
    if answer.flaw is Outcome.MALFORMED_CALL:
        return list(answer.calls), "a call was malformed, or leaked into the text"
    if answer.flaw:
        return list(answer.calls), "a call is to a skill that is not offered"
    if answer.paused:
        raise NoRoutingError("the provider paused before the answer was whole")
    calls = list(answer.calls) or _hosted_calls(answer, catalogue)
    if not calls and not answer.text:
        raise NoRoutingError("the answer is empty")
    return calls, None


def flaw_in(calls: list[Call], catalogue: Catalogue) -> str | None:
    """Says why these calls could not pass with these tools, if they couldn't."""
    for call in calls:
        if call.name not in catalogue:
            return "a call is to a tool that is not among those offered"
        try:
            tool = catalogue.by_name[call.name]
            if not isinstance(call.arguments, dict) or violation(tool, call.arguments):
                return "a call's arguments break the tool's schema"
        except CaseError as error:
            raise InputError(str(error), "Or remove the line.") from None
    return None


def in_suite_names(call: Call, catalogue: Catalogue) -> Call:
    """Returns a call that a host may have named its own way, such as `mcp__shop__get_order`."""
    if call.name not in catalogue:
        for host in HOSTS.values():
            for skill in catalogue.skills.intersection(host.skills_in(call)):
                return Call(skill, {})
    return Call(suite_name_of(call.name, catalogue), call.arguments)


@lru_cache(maxsize=4096)
def suite_name_of(name: str, catalogue: Catalogue) -> str:
    if tool := catalogue.find(name):
        return tool.name
    # A host's user names the server, so any name will do where the prefix marks it as one.
    servers = [listing.name for listing in catalogue.notes.listings]
    if found := _SERVER.match(name):
        servers.append(found[1] or found[2])
    for server, host, tool in product(servers, HOSTS.values(), catalogue):
        if host.tool_name(server, tool.name) == name:
            return tool.name
    return name


def _hosted_calls(answer: Answer, catalogue: Catalogue) -> list[Call]:
    """Returns a call for each tool that the provider ran. A search for tools is only a means."""
    calls = []
    for kind in answer.hosted:
        tool = catalogue.find(kind)
        if tool and tool.is_run_by_provider and kind != TOOL_SEARCH:
            calls.append(Call(tool.name, {}))
    return calls
