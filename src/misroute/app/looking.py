"""Sees what an application sends for a prompt, without asking a model or running a tool."""

import time
from dataclasses import dataclass, field

from misroute.apis import wire
from misroute.apis.serving import RawRequest, Sent
from misroute.apis.toolsets import read_tools
from misroute.app.launch.invocations import Ambiguous, Ended, Invocation
from misroute.app.launch.running import Running
from misroute.app.proxy.exchanges import Exchange
from misroute.app.stand_ins import ATTEMPTS, stand_in, stand_in_call
from misroute.core.jsontext import JsonObject
from misroute.core.models import Destination
from misroute.suites.app import Application

_MOST_REQUESTS = 100  # an application may ask again and again for an answer that it can use
_BESIDE_SECONDS = 0.3  # for a request that is sent beside the one with tools


@dataclass
class Look:
    """What an application sent for one prompt, while its side requests got stand-ins."""

    attempt: int
    id: str = ""  # what `{id}` stood for
    requests: list[Sent | RawRequest] = field(default_factory=list)
    main: Sent | None = None  # the first that lets the model choose among tools
    forced: list[str] = field(default_factory=list)  # the tools of the requests that force a call
    destination: Destination | None = None  # of the last chat request up to that one
    ended: Ended | None = None
    refusal: str | None = None  # of a request that misroute can't read


def look_for_tools(running: Running, prompt: str, case_input: JsonObject) -> Look:
    """Tries other stand-ins until tools are offered. If none are, it returns the first look."""
    first = look(running, prompt, case_input, 0)
    has_guessed = running.app.reply is None and any(isinstance(r, Sent) for r in first.requests)
    if first.main or not first.ended or not has_guessed:
        return first
    for attempt in range(1, ATTEMPTS):
        again = look(running, prompt, case_input, attempt)
        if again.main or again.forced != first.forced:
            return again
    return first


def look(running: Running, prompt: str, case_input: JsonObject, attempt: int) -> Look:
    while True:
        try:
            with running.invoke(prompt, case_input, alone=True) as invocation:
                return _follow(running.app, invocation, attempt)
        except Ambiguous:  # the next play gets a new process
            continue


def _follow(app: Application, invocation: Invocation, attempt: int) -> Look:
    seen = Look(attempt, invocation.id)
    deadline = time.monotonic() + app.timeout
    while len(seen.requests) < _MOST_REQUESTS:
        event = invocation.next(deadline - time.monotonic())
        if not isinstance(event, Exchange):
            seen.ended = event
            break
        request = event.sent or event.raw
        if request is None:
            seen.refusal = event.refusal
            continue
        seen.requests.append(request)
        if event.sent and not seen.main:
            seen.destination = event.destination
        if not _answer(app, event, seen):
            deadline = min(deadline, time.monotonic() + _BESIDE_SECONDS)
    return seen


def _answer(app: Application, exchange: Exchange, seen: Look) -> bool:
    """Answers a side request, or a forced call that `run` lists. Returns False for any other."""
    sent = exchange.sent
    if sent is None or not sent.tools:
        stand_in(exchange, seen.attempt, app.reply)
        return True
    name = forced_tool(sent)
    if name is None:
        seen.main = seen.main or sent
        return False
    seen.forced.append(name)
    for tool in read_tools(sent.tools, sent.api):
        if tool.name == name and app.may_run(name):
            exchange.write(stand_in_call(tool, seen.attempt))
            return True
    return False


def forced_tool(sent: Sent) -> str | None:
    """Returns the name of the tool that a request makes the model call, if there is one."""
    config = wire.as_object(sent.fields.get("toolConfig") or sent.fields.get("tool_config"))
    choice = sent.fields.get("tool_choice") or config.get("toolChoice")
    gemini = wire.as_object(config.get("functionCallingConfig"))
    names = [tool.name for tool in read_tools(sent.tools, sent.api)]
    if gemini.get("mode") == "ANY":
        choice, names = "required", gemini.get("allowedFunctionNames") or names
    chosen = wire.as_object(choice)
    is_required = choice in ("required", "any") or "any" in chosen or chosen.get("type") == "any"
    if is_required and len(names) == 1:
        return str(names[0])
    name = wire.as_object(chosen.get("function") or chosen.get("tool") or chosen).get("name")
    if name in names:
        return str(name)
    return None
