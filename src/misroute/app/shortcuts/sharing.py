"""`per_case: false`: one case's first request with tools serves the others, with their prompts."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from misroute.apis.serving import Sent
from misroute.apis.template import with_placeholders
from misroute.app.shortcuts.captures import request_changes
from misroute.app.shortcuts.scripts import Script, filled, script_of
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject, compact
from misroute.core.text import shorten
from misroute.core.trials import Case
from misroute.suites.app import Application
from misroute.suites.specs import PROBE

# The tabs and the punctuation show whether the application trims a prompt, or escapes it.
_TELLING_PROBE = f"\t{PROBE} \"é<&' Thanks.\t"
_MOST_TRIES = 5  # of cases that go first, in the hope that the others can do without a start
_MOST_LINES = 12


def with_telling_probe(app: Application) -> Application:
    if app.per_case or app.probe != PROBE:
        return app
    return replace(app, probe=_TELLING_PROBE)


class Sharing:
    """What the application's cases have in common, by their `input`. Safe between threads."""

    def __init__(self) -> None:
        self._of_probe: dict[str, Script] = {}
        self._of_cases: dict[str, list[Script]] = {}
        self._first: dict[str, tuple[str, Sent | None]] = {}  # a prompt, and its request with tools
        self._untrue: dict[str, str] = {}  # the first message, by the `input`
        self._tries = 0
        self._lock = threading.RLock()

    def take_probe(self, prompt: str, case_input: JsonObject, request: Sent) -> None:
        """Takes the probe's request, if that offers tools and no other was sent beside it."""
        self._of_probe[compact(case_input)] = script_of(request)
        self._first[compact(case_input)] = (prompt, request)

    def probe_script(self, case: Case) -> Script | None:
        return self._of_probe.get(compact(case.input))

    @contextmanager
    def case_scripts(self, case: Case) -> Iterator[list[Script]]:
        """Gives the scripts of other cases. While there is none, one case at a time goes on."""
        with self._lock:
            scripts = list(self._of_cases.get(compact(case.input), []))
            if not scripts and self._tries < _MOST_TRIES:
                self._tries += 1
                yield scripts
                return
        yield scripts

    def add(self, case: Case, script: Script) -> None:
        """Shares a script up to where a request with tools is answered, if it has such a one."""
        steps = []
        for step in script.steps:
            request = script.requests.get(step.about)
            is_side = request is not None and not (isinstance(request, Sent) and request.tools)
            if step.does == "hears" and not is_side:
                break
            steps.append(step)
        shared = Script(tuple(steps), script.requests)
        scripts = self._of_cases.setdefault(compact(case.input), [])
        if script.first_with_tools and not any(each.heard == shared.heard for each in scripts):
            scripts.append(shared)

    def verify(self, case: Case, request: Sent | None) -> None:
        """Raises CaseError unless a case's first request with tools is that of all the others.

        None stands for an application that ended without asking any model.
        """
        prompt, first = self._first.setdefault(compact(case.input), (case.prompt, request))
        if first is None and request is None:
            return
        if first and request:
            lines = min(_comparisons(first, prompt, request, case.prompt), key=len)
        else:
            lines = request_changes(first, request)
        if not lines:
            return
        problem = (
            "`per_case: false` is untrue: more than the prompt differs between the requests for "
            f"`{shorten(prompt.strip(), 60)}` and `{shorten(case.prompt.strip(), 60)}`:"
        )
        remedy = "Remove `per_case: false`. If that text varies from run to run, `pin` it."
        message = "\n  ".join([problem, *lines[:_MOST_LINES]]) + f"\n{remedy}"
        # All such cases get the same words, so that the terminal shows them once.
        raise CaseError(self._untrue.setdefault(compact(case.input), message))


def _comparisons(first: Sent, prompt: str, second: Sent, other: str) -> Iterator[list[str]]:
    """A plain or a short prompt doesn't show all the places and ways in which one is written."""
    yield request_changes(first, second)
    yield request_changes(filled(first, other), filled(second, other))
    yield request_changes(filled(first, prompt), filled(second, prompt))
    marked = replace(first, fields=with_placeholders(first.fields, prompt))
    yield request_changes(marked, replace(second, fields=with_placeholders(second.fields, other)))
