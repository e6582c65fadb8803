"""A script is what an application did in one play: what it sent, what it was told, how it ended.

`Noting` writes one while the application plays. `Scripted` stands in for the application, for as
long as it is told what a script was. Both look like any other invocation to whoever plays the case.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from misroute.apis.serving import RawRequest, Sent
from misroute.apis.template import with_prompt
from misroute.app.framing import PINNED_ID, Framer, Past
from misroute.app.launch.invocations import Ended, Invocation
from misroute.app.proxy.exchanges import Exchange
from misroute.core.jsontext import JsonObject, compact, digest

AppRequest = Sent | RawRequest  # masked and pinned, with a placeholder for the prompt

_BESIDE_SECONDS = 0.2  # for a request that is sent beside one that got no answer
_NAP_SECONDS = 0.005


@dataclass(frozen=True)
class Step:
    does: Literal["sends", "hears", "hangs up", "ends", "refuses"]
    about: str  # a request's name, or else a count of the user's messages
    text: str = ""  # the digest of what it hears, or how it ends


@dataclass(frozen=True)
class Script:
    steps: tuple[Step, ...]
    requests: dict[str, AppRequest] = field(compare=False)  # by name, in the order of sending

    @cached_property
    def heard(self) -> frozenset[Step]:
        return frozenset(step for step in self.steps if step.does == "hears")

    @property
    def first_with_tools(self) -> Sent | None:
        return next(filter(None, map(with_tools, self.requests.values())), None)

    def sent_on(self, heard: frozenset[Step]) -> list[str]:
        """Returns the names of the requests that it sends if it hears no more than this."""
        names = []
        for step in self.steps:
            if step.does == "hears" and step not in heard:
                break
            if step.does == "sends":
                names.append(step.about)
        return names


def script_of(request: Sent) -> Script:
    """Returns the script of an application that sends this, and waits."""
    name = name_of(request)
    return Script((Step("sends", name),), {name: request})


def with_tools(request: AppRequest) -> Sent | None:
    if isinstance(request, Sent) and request.tools:
        return request
    return None


def name_of(request: AppRequest) -> str:
    return digest(compact(vars(request)))


def filled(request: AppRequest, prompt: str) -> AppRequest:
    if isinstance(request, Sent):
        return replace(request, fields=with_prompt(request.fields, prompt))
    return replace(request, body=with_prompt(request.body, prompt))


def _heard_in(name: str, exchange: Exchange) -> Step | None:
    """Returns what the application was answered, whatever the response's id and time."""
    if exchange.reply is None or exchange.reply.status == 400:
        return None
    said: object = exchange.reply.body.decode("utf-8", "replace")
    if exchange.sent and (answer := exchange.answer):
        calls = [[call.name, call.arguments] for call in answer.calls]
        said = [answer.text, calls, answer.call_ids]
    return Step("hears", name, digest(compact([exchange.reply.status, said])))


class Noting(Invocation):
    """A real invocation, whose script is written as it goes. Set `past` before its first event."""

    def __init__(self, invocation: Invocation, framer: Framer) -> None:
        super().__init__(invocation.prompt, invocation.input)
        self.id = invocation.id
        self.past = Past(invocation.prompt, invocation.id)
        self.has_own_address = False  # whether a request was meant for another than the maker
        # Gets the first request with tools, or None if it ends without asking any model.
        self.check_first: Callable[[Sent | None], None] | None = None
        self._invocation = invocation
        self._framer = framer
        self._steps: list[Step] = []
        self._requests: dict[str, AppRequest] = {}
        self._times: Counter[str] = Counter()
        self._open: dict[str, Exchange] = {}
        self._messages = 0
        self._has_refused = False

    def next(self, timeout: float) -> Exchange | Ended | None:
        event = self._invocation.next(timeout)
        self._note_answers()
        if isinstance(event, Ended):
            if event.well and not self._requests:
                self._check(None)
            if self._has_refused and not event.refused:
                return event  # it only answers our refusal, which a script never hears
            about = f"after {self._messages}"
            self._steps.append(
                Step("refuses" if event.refused else "ends", about, event.description)
            )
        elif event and not event.refusal:
            self._note_request(event)
        return event

    def knows(self, text: str) -> None:
        self._invocation.knows(text)

    def leave(self) -> None:
        self._invocation.leave()

    def say(self, text: str) -> None:
        self._note_answers()
        self._messages += 1
        self._steps.append(Step("hears", f"message {self._messages}", digest(text)))
        self._invocation.say(text)

    def finish(self, *, was_cut_short: bool) -> Script:
        """To be called before the invocation is left."""
        self.check_first = None
        while was_cut_short and self._open and isinstance(self.next(_BESIDE_SECONDS), Exchange):
            pass
        self._note_answers()
        return Script(tuple(self._steps), self._requests)

    def _note_request(self, exchange: Exchange) -> None:
        request: AppRequest
        if exchange.sent:
            request = self._framer.chat(exchange.sent, self.past).whole
        else:
            assert exchange.raw is not None
            request = replace(exchange.raw, body=self._framer.raw(exchange.raw, self.past)[0])
        if sent := with_tools(request):
            self._check(sent)
        name = name_of(request)
        self._times[name] += 1
        if self._times[name] > 1:
            name += f"#{self._times[name]}"
        self._requests[name] = request
        self._open[name] = exchange
        self._steps.append(Step("sends", name))
        self.has_own_address |= bool(exchange.destination and not exchange.destination.is_usual)

    def _check(self, first: Sent | None) -> None:
        check, self.check_first = self.check_first, None
        if check:
            check(first)

    def _note_answers(self) -> None:
        gone = []
        for name, exchange in list(self._open.items()):
            if exchange.is_open:
                continue
            del self._open[name]
            if heard := _heard_in(name, exchange):
                self._steps.append(heard)
            elif exchange.has_hung_up:
                gone.append(Step("hangs up", name))
            else:
                self._has_refused = True
        self._steps += gone  # after the answers that may have caused it


class OffScript(Exception):
    """No script says what the application does on this answer."""


class Scripted(Invocation):
    """Does what the scripts say. Its requests are pinned already. `next` may raise OffScript."""

    def __init__(self, scripts: Sequence[Script], prompt: str, case_input: JsonObject) -> None:
        super().__init__(prompt, case_input)
        self.id = PINNED_ID
        self._scripts = sorted(scripts, key=lambda script: -len(script.steps))
        self._done: set[Step] = set()
        self._sent: dict[str, Exchange] = {}
        self._open: dict[str, Exchange] = {}
        self._messages = 0

    def next(self, timeout: float) -> Exchange | Ended | None:
        for name, exchange in list(self._open.items()):
            if heard := _heard_in(name, exchange):
                self._done.add(heard)
                del self._open[name]
        script = next((each for each in self._scripts if self._done <= set(each.steps)), None)
        if script is None:
            raise OffScript
        for step in script.steps:
            if step in self._done:
                continue
            if step.does == "hears":
                break
            self._done.add(step)
            if event := self._carry_out(step, script):
                return event
        time.sleep(min(max(timeout, 0), _NAP_SECONDS))
        return None

    def say(self, text: str) -> None:
        self._messages += 1
        self._done.add(Step("hears", f"message {self._messages}", digest(text)))

    def _carry_out(self, step: Step, script: Script) -> Exchange | Ended | None:
        if step.does == "hangs up":
            self._sent[step.about].has_hung_up = True
            return None
        if step.does != "sends":
            return Ended(well=True, refused=step.does == "refuses", description=step.text)
        request = filled(script.requests[step.about], self.prompt)
        exchange = Exchange(sent=request) if isinstance(request, Sent) else Exchange(raw=request)
        self._sent[step.about] = self._open[step.about] = exchange
        return exchange
