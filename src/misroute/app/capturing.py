"""Captures an application: its first request, and one for each agent that it hands off to."""

from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial

from misroute.apis.serving import Sent
from misroute.apis.table import APIS
from misroute.apis.template import (
    entries_of,
    has_placeholder,
    role_of,
    with_placeholders,
    with_prompt,
)
from misroute.apis.toolsets import read_tools
from misroute.app.handoffs import (
    handoff_calls,
    with_argument_placeholders,
    with_handoff_entry,
)
from misroute.app.taking import take_request
from misroute.core.answers import Call
from misroute.core.catalogue import Catalogue
from misroute.core.edits import changes_by_path
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject, compact, digest, map_values, readable, without
from misroute.core.text import shorten
from misroute.core.tool import ShapeError
from misroute.suites.app import Application

MOST_AGENTS = 100

_MARK = "MisrouteMarker"
# The tabs and the punctuation show whether the application trims a prompt, or escapes it.
_MARKER = f"\t{_MARK} \"é<&' end\t"
_MOST_LINES = 12
_STORED_ELSEWHERE = ("previous_response_id", "conversation")


@dataclass(frozen=True)
class Capture:
    """An application's first request that offers tools, and the one that follows each handoff."""

    request: Sent
    handoffs: dict[str, Sent] = field(default_factory=dict)  # by the name of the agent

    @cached_property
    def hash(self) -> str:
        return digest(compact(asdict(self)))

    def changed(self, change: Callable[[Sent], Sent]) -> "Capture":
        """Returns a copy in which each request is changed."""
        return Capture(change(self.request), map_values(self.handoffs, change))


class Capturer:
    """Captures one application, at most once for each prompt."""

    def __init__(self, app: Application) -> None:
        self._app = app
        self._unpinned: dict[str, Capture] = {}  # by the prompt that it was started with

    def capture(self, prompt: str) -> Capture:
        """Returns the capture that serves this prompt, with placeholders where a prompt goes."""
        return self._with_placeholders(prompt).changed(self._app.pinned)

    def verify(self, prompt: str, overridden: Collection[str]) -> None:
        """Starts the application with a real prompt. Raises InputError if it sends other requests.

        `overridden` are the parameters that the suite replaces anyway.
        """
        expected = self._with_placeholders(prompt).changed(partial(_filled, prompt))
        actual = self._take_all(prompt)
        before, after = self._comparable(expected, overridden), self._comparable(actual, overridden)
        lines = differences(before, after)
        if not lines:
            return
        problem = (
            f"the application was started again, with the prompt `{shorten(prompt, 60)}`, and "
            "more than the prompt changed in its request:"
        )
        remedy = (
            "If that changes from run to run, fix it with `pin: {REGEX: TEXT}`, or a number with "
            "the model's `params`. If it depends on the prompt, set `per_case: true`."
        )
        raise InputError("\n    ".join([problem, *lines]), remedy, self._app.at)

    def _with_placeholders(self, prompt: str) -> Capture:
        if not self._app.per_case:
            prompt = _MARKER
        if prompt not in self._unpinned:
            capture = self._take_all(prompt)
            if self._app.per_case:
                capture = capture.changed(partial(_last_mention_replaced, prompt))
            else:
                capture = capture.changed(_marker_replaced)
                self._check_marker(capture)
            self._unpinned[prompt] = capture
        return self._unpinned[prompt]

    def _take_all(self, prompt: str) -> Capture:
        """Starts the application once for its first agent, and once for each other."""
        app = self._app
        first = take_request(app, prompt)
        handoffs: dict[str, Sent] = {}
        waiting: deque[tuple[Sent, tuple[Call, ...]]] = deque([(first, ())])
        while waiting:
            sent, way = waiting.popleft()
            for agent, call in self._handoff_calls(sent).items():
                if agent in handoffs:
                    continue
                if len(handoffs) == MOST_AGENTS:
                    raise self._too_many_agents()
                handoffs[agent] = self._take_after(prompt, (*way, call))
                waiting.append((handoffs[agent], (*way, call)))
        return Capture(first, handoffs)

    def _handoff_calls(self, sent: Sent) -> dict[str, Call]:
        calls = {}
        for tool in sent_catalogue(sent, self._app.at):
            if self._app.hands_off(tool.name):
                calls.update(handoff_calls(tool, MOST_AGENTS + 1))
        if len(calls) > MOST_AGENTS:
            raise self._too_many_agents()
        return calls

    def _too_many_agents(self) -> InputError:
        problem = f"the application hands off to more than {MOST_AGENTS} agents"
        return InputError(problem, "Narrow `handoffs`.", self._app.at)

    def _take_after(self, prompt: str, way: Sequence[Call]) -> Sent:
        sent = take_request(self._app, prompt, way)
        for key in _STORED_ELSEWHERE:
            if sent.fields.get(key):
                problem = f"after {way[-1].name}, the request leans on the provider's `{key}`"
                remedy = "It can't be sent again by itself. Take that tool out of `handoffs`."
                raise InputError(problem, remedy, self._app.at)
        return with_argument_placeholders(with_handoff_entry(sent, way), way)

    def _check_marker(self, capture: Capture) -> None:
        text = readable(asdict(capture))
        position = text.lower().find(_MARK.lower())
        if position >= 0:
            shown = text[max(0, position - 60) : position + 80]
            problem = f"the application rewrites the prompt, or puts it into a tool: ...{shown}..."
            remedy = "Set `per_case: true`, so that it is started with each case's own prompt."
            raise InputError(problem, remedy, self._app.at)
        if not has_placeholder(capture.request.fields):
            problem = "the application's first request with tools does not hold the prompt"
            remedy = (
                'Put "{prompt}" into `command` where it takes the prompt; without that, the prompt '
                "goes to standard input. If it rewrites the prompt, set `per_case: true`."
            )
            raise InputError(problem, remedy, self._app.at)

    def _comparable(self, capture: Capture, overridden: Collection[str]) -> Capture:
        def bare(sent: Sent) -> Sent:
            return self._app.pinned(replace(sent, fields=without(sent.fields, overridden)))

        return capture.changed(bare)


def sent_catalogue(sent: Sent, at: Location) -> Catalogue:
    """Returns a request's tools, which keep the very shape in which they were sent."""
    try:
        catalogue = Catalogue(read_tools(sent.tools, sent.api))
    except ShapeError as error:
        problem = f"misroute can't take the application's request: {error.problem}"
        raise InputError(problem, error.remedy, at) from None
    for tool in catalogue:
        if catalogue.by_name[tool.name] is not tool:
            problem = f"the application offers two tools named {tool.name}"
            raise InputError(problem, "Rename one: a call could mean either.", at)
    return catalogue


def differences(before: Capture, after: Capture) -> list[str]:
    """Returns a line for each place at which two captures differ."""
    lines = changes_by_path(_by_name(before), _by_name(after), into_lists=True)
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} more"]
    return lines


def _by_name(capture: Capture) -> JsonObject:
    """Returns a capture as one object, whose paths read well in a message."""
    found = _flat(capture.request)
    for agent, sent in capture.handoffs.items():
        found[f"after {agent}"] = _flat(sent)
    return found


def _flat(sent: Sent) -> JsonObject:
    tools = {tool.name: tool.definition for tool in read_tools(sent.tools, sent.api)}
    fields = dict(sorted(sent.fields.items()))
    return {"api": sent.api, "model": sent.model, "stream": sent.stream} | fields | {"tools": tools}


def _filled(prompt: str, sent: Sent) -> Sent:
    return replace(sent, fields=with_prompt(sent.fields, prompt))


def _marker_replaced(sent: Sent) -> Sent:
    return replace(sent, fields=with_placeholders(sent.fields, _MARKER))


def _last_mention_replaced(prompt: str, sent: Sent) -> Sent:
    """Marks a real prompt in the last message that holds it. Elsewhere it may be a coincidence."""
    api = APIS[sent.api]
    key = api.serving.conversation_key
    if isinstance(sent.fields.get(key), str):
        return replace(
            sent, fields=sent.fields | {key: with_placeholders(sent.fields[key], prompt)}
        )
    entries = entries_of(api, sent.fields)
    for position in reversed(range(len(entries))):
        if not isinstance(entries[position], dict) or role_of(entries[position]) != "user":
            continue
        entries[position] = with_placeholders(entries[position], prompt)
        if has_placeholder(entries[position]):
            break
    return replace(sent, fields=sent.fields | {key: entries})
