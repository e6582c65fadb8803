"""The file that `misroute capture` writes: each case's scripts, and the application's files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from misroute.apis.serving import RawRequest, Sent
from misroute.apis.table import APIS
from misroute.apis.template import cut_frame
from misroute.apis.toolsets import read_tools
from misroute.app.agents import sent_catalogue
from misroute.app.shortcuts.scripts import AppRequest, Script, Step, filled, with_tools
from misroute.core.edits import changes_by_path
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject, compact, digest, without
from misroute.core.text import count, shorten
from misroute.core.trials import Case
from misroute.files.jsonfile import read_json

FORMAT = 2
_REMEDY = "Write it anew with `misroute capture SUITE --output FILE`."
_MOST_LINES = 12


@dataclass
class _Older:
    """Format 1 has the first request with tools, and one for each agent that it hands off to."""

    request: Sent
    handoffs: dict[str, Sent] = field(default_factory=dict)


@dataclass
class _Stored:
    """The fields of the file, in either format."""

    files: dict[str, str] = field(default_factory=dict)
    settings: str = ""
    own_address: bool = False
    secrets: list[str] = field(default_factory=list)
    tools: dict[str, list[JsonObject]] = field(default_factory=dict)
    requests: dict[str, JsonObject] = field(default_factory=dict)
    cases: dict[str, list[list[Step]]] = field(default_factory=dict)
    capture: _Older | None = None
    per_case: dict[str, _Older] = field(default_factory=dict)


@dataclass(frozen=True)
class Capture:
    scripts: dict[str, list[Script]]  # by `case_key`
    files: dict[str, str]  # the digest of each watched file
    settings: str  # a digest of the keys of `app` that shape its requests
    own_address: bool = False  # whether it asks its models elsewhere than at their maker's
    secrets: list[str] = field(default_factory=list)  # the names that were masked in it
    older: dict[str | None, _Older] = field(default_factory=dict)  # by prompt; None is any

    @classmethod
    def read(cls, path: Path, at: Location | None = None) -> "Capture":
        """Reads the file. `at` is the place that names it."""
        content = read_json(path, at)
        where = Location(path)
        no_capture = InputError("this is no saved capture of an application", _REMEDY, where)
        if not isinstance(content, dict) or type(content.get("format")) is not int:
            raise no_capture
        if content["format"] > FORMAT:
            raise InputError("a later misroute wrote this capture", "Upgrade misroute.", where)
        try:
            stored = TypeAdapter(_Stored).validate_python(content)
            scripts = _read_scripts(stored, where)
        except ValidationError as failure:
            first = failure.errors()[0]
            place = ".".join(map(str, first["loc"]))
            problem = f"the saved capture is damaged: {place}: {first['msg']}"
            raise InputError(problem, _REMEDY, where) from None
        except KeyError as missing:
            problem = f"the saved capture is damaged: it lacks {missing}"
            raise InputError(problem, _REMEDY, where) from None
        older: dict[str | None, _Older] = {}
        older.update(stored.per_case.items())
        if stored.capture:
            older[None] = stored.capture
        if not scripts and not older:
            raise no_capture
        for each in older.values():
            for sent in (each.request, *each.handoffs.values()):
                sent_catalogue(sent, where)
        return cls(
            scripts, stored.files, stored.settings, stored.own_address, stored.secrets, older
        )

    def to_text(self) -> str:
        """Equal requests, and equal lists of tools, are written once."""
        tools, requests = {}, {}
        cases: dict[str, list[list[JsonObject]]] = {}
        for key, scripts in sorted(self.scripts.items()):
            for script in scripts:
                cases.setdefault(key, []).append([_written(step) for step in script.steps])
                for name, request in script.requests.items():
                    requests[name] = dict(vars(request))
                    if isinstance(request, Sent):
                        requests[name]["tools"] = digest(compact(request.tools))
                        tools[requests[name]["tools"]] = request.tools
        content: JsonObject = {"format": FORMAT, "files": self.files, "settings": self.settings}
        if self.own_address:
            content["own_address"] = True
        if self.secrets:
            content["secrets"] = self.secrets
        content |= {"tools": tools, "requests": requests, "cases": cases}
        return json.dumps(content, ensure_ascii=False, indent=1) + "\n"

    def differences(
        self, fresh: Mapping[str, Sequence[Script]], cases: Sequence[Case]
    ) -> list[str]:
        """Returns lines that say where fresh scripts differ from these, each change once."""
        prompts: dict[tuple[str, ...], list[str]] = {}
        for key, case in {case_key(case): case for case in cases}.items():
            for script in fresh.get(key, []):
                if changes := self._changes(key, case.prompt, script):
                    prompts.setdefault(tuple(changes), []).append(case.prompt)
                    break
        lines = []
        for changes_of_all, (prompt, *others) in prompts.items():
            lines.append(f"the requests for `{shorten(prompt, 60)}`")
            if others:
                lines[-1] += f" and {count(len(others), 'other prompt')}"
            lines += [f"  {change}" for change in changes_of_all]
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES} more"]
        return lines

    def has(self, case: Case) -> bool:
        return case_key(case) in self.scripts or bool(self.older.keys() & {None, case.prompt})

    def _changes(self, key: str, prompt: str, script: Script) -> list[str]:
        if older := self.older.get(prompt) or self.older.get(None):
            return _changes_since_older(older, script, prompt)
        found = [script_changes(saved, script) for saved in self.scripts.get(key, [])]
        return min(found, key=len, default=[])


def case_key(case: Case) -> str:
    """Cases that give the application the same share their scripts."""
    if case.input:
        return f"{case.prompt} ⟦input {digest(compact(case.input))}⟧"
    return case.prompt


def script_changes(before: Script, after: Script) -> list[str]:
    """Compares the requests of two scripts, as far as both heard the same."""
    gone = [name for name in before.sent_on(after.heard) if name not in after.requests]
    new = [name for name in after.sent_on(before.heard) if name not in before.requests]
    lines = []
    for old_name, new_name in zip_longest(gone, new):
        lines += request_changes(before.requests.get(old_name), after.requests.get(new_name))
    return lines


def request_changes(before: AppRequest | None, after: AppRequest | None) -> list[str]:
    if before is None or after is None:
        request = before or after
        assert request is not None
        kind = "a request without tools"
        if sent := with_tools(request):
            kind = f"a request that offers {shorten(', '.join(_tools_of(sent)), 100)}"
        return [f"{'removed' if before else 'added':<9} {kind}"]
    return changes_by_path(_flat(before), _flat(after), into_lists=True)


def _changes_since_older(older: _Older, script: Script, prompt: str) -> list[str]:
    """It knows no side request, and of a later agent only what that is told at any time."""
    first = script.first_with_tools
    if first is None:
        if script.steps[-1].does == "sends" or script.heard:
            return []
        return request_changes(older.request, None)
    lines = request_changes(filled(older.request, prompt), filled(first, prompt))
    agents = [_agent_of(sent) for sent in (older.request, *older.handoffs.values())]
    for sent in list(filter(None, map(with_tools, script.requests.values())))[1:]:
        found = [request_changes(agent, _agent_of(sent)) for agent in agents]
        nearest = min(found, key=len)
        lines += nearest
    return lines


def _agent_of(sent: Sent) -> Sent:
    _, system, params = cut_frame(APIS[sent.api], sent.fields)
    return replace(sent, fields=params | {"system": system})


def _tools_of(sent: Sent) -> JsonObject:
    return {tool.name: tool.definition for tool in read_tools(sent.tools, sent.api)}


def _flat(request: AppRequest) -> JsonObject:
    """Returns a request as one object, whose paths read well in a message."""
    if isinstance(request, RawRequest):
        return without(vars(request), ["body"]) | dict(sorted(request.body.items()))
    head = {"api": request.api, "model": request.model, "stream": request.stream}
    return head | dict(sorted(request.fields.items())) | {"tools": _tools_of(request)}


def _written(step: Step) -> JsonObject:
    return {key: value for key, value in vars(step).items() if value}


def _read_scripts(stored: _Stored, where: Location) -> dict[str, list[Script]]:
    """Raises KeyError or ValidationError if a script names what the file lacks."""
    reader: TypeAdapter[Any] = TypeAdapter(AppRequest)
    requests = {}
    for name, written in stored.requests.items():
        if "tools" in written:
            written = written | {"tools": stored.tools[str(written["tools"])]}
        requests[name] = reader.validate_python(written)
        if isinstance(requests[name], Sent):
            sent_catalogue(requests[name], where)
    scripts: dict[str, list[Script]] = {}
    for key, plays in stored.cases.items():
        for steps in plays:
            own = {}
            for step in steps:
                if step.does == "sends":
                    own[step.about] = requests[step.about]
                elif step.does == "hangs up" and step.about not in own:
                    raise KeyError(step.about)
            scripts.setdefault(key, []).append(Script(tuple(steps), own))
    return scripts
