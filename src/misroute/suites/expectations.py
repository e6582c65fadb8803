"""Reads `expect`, `forbid`, `allow`, `reply`, `output`, `returns` and `steps`."""

import base64
import copy
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from misroute.core.answers import NO_TOOL
from misroute.core.errors import CaseError, InputError, Location, suggest
from misroute.core.jsontext import JsonObject
from misroute.core.matchers import Matcher
from misroute.core.messages import Computed, Image, Returns
from misroute.core.steps import DEFAULT_RESULT, Alternative, CallPattern, Step
from misroute.core.text import well_formed
from misroute.files.disk import read_bytes, read_text, with_slashes
from misroute.files.yamlfile import as_json_text, locate
from misroute.suites import specs
from misroute.suites.fields import Fields, Placed, fields_of, list_entries
from misroute.suites.matchers import read_matcher
from misroute.tools.python import PythonSources, UserFunction

_RETURNS_OPERANDS = {"$file": "path", "$python": "file.py:NAME", "$literal": "value"}
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
# An API refuses an image whose type is misstated, so its first bytes decide, and not its name.
_IMAGE_STARTS = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}
_FORMS = ("any_of", "in_order", "eventually")


class ExpectationReader:
    """Reads the steps of one suite's cases."""

    def __init__(self, python: PythonSources, has_app: bool = False) -> None:
        self._python = python
        self._has_app = has_app
        self._returns = _ReturnsReader(python)

    def steps(self, fields: Fields, at: Location) -> tuple[Step, ...]:
        if "steps" not in fields:
            return (self._step(fields, at, "a case", Step(())),)
        for key in fields.keys() & {"expect", "reply", "output"}:
            remedy = f"Move `{key}` into a step."
            raise InputError(f"`{key}` can't stand beside `steps`", remedy, fields[key][1])
        shared = Step((), self._forbid(fields), self._allow(fields))
        steps: list[Step] = []
        for entry, where in list_entries(*fields["steps"]):
            spec = specs.StepSpec.read(entry, where, "a step")
            step = self._step(fields_of(entry, where), where, "a step", shared)
            if steps and self._expects_a_reply(steps[-1]) and spec.user is None:
                problem = "this step follows a reply, so the model has nothing to answer"
                raise InputError(problem, "Add `user:` with what the user says next.", where)
            steps.append(replace(step, user=spec.user))
        if not steps:
            raise InputError("`steps` is empty", "List one step or more.", fields["steps"][1])
        return tuple(steps)

    def _expects_a_reply(self, step: Step) -> bool:
        if step.output and not self._has_app:  # an application goes on after a side answer
            return not step.expected
        return bool(step.alternatives) and not step.expected

    def _step(self, fields: Fields, at: Location, what: str, shared: Step) -> Step:
        """Reads one step. `shared` holds the `forbid` and `allow` that its case gives to all."""
        returns: Returns = DEFAULT_RESULT
        if "returns" in fields:
            returns = self._returns.read(*fields["returns"])
        forbid = shared.forbid + self._forbid(fields)
        reply = None
        if "reply" in fields:
            reply = self._reply(*fields["reply"])
        output = None
        if "output" in fields:
            output = self._output(*fields["output"])
        alternatives: tuple[Alternative, ...] = ()
        if "expect" in fields:
            alternatives = tuple(self._alternatives(*fields["expect"], returns))
        elif not forbid and not output:
            if what == "a case" or reply is None:
                remedy = "Add `expect:` with a tool's name or `no_tool`, or add `forbid:`."
                raise InputError(f"{what} that expects nothing", remedy, at)
            alternatives = (Alternative(()),)
        allow = shared.allow + self._allow(fields)
        return Step(alternatives, forbid, allow, reply, returns=returns, output=output)

    def _alternatives(self, value: Any, at: Location, returns: Returns) -> Iterator[Alternative]:
        if value == NO_TOOL:
            yield Alternative(())
        elif isinstance(value, dict) and "any_of" in value:
            specs.AnyOfSpec.read(value, at, "`any_of`")
            for entry, where in self._some(value["any_of"], at):
                yield from self._alternatives(entry, where, returns)
        elif isinstance(value, dict) and "eventually" in value:
            yield self._eventually(value, at, returns)
        else:
            in_order = isinstance(value, dict) and "in_order" in value
            if in_order:
                value = specs.InOrderSpec.read(value, at, "`in_order`").in_order
            entries = self._some(value, at)
            if len(entries) == 1 and entries[0][0] == NO_TOOL:
                yield Alternative(())
            else:
                calls = []
                for entry, where in entries:
                    calls.append(self._call(entry, where, specs.ExpectedCallSpec, returns))
                yield Alternative(tuple(calls), in_order)

    def _eventually(self, value: Any, at: Location, returns: Returns) -> Alternative:
        listed = specs.EventuallySpec.read(value, at, "`eventually`").eventually
        calls = []
        for entry, where in list_entries(listed, at):
            if entry == NO_TOOL:
                remedy = f"To expect a reply after the calls, add a step with `expect: {NO_TOOL}`."
                raise InputError(f"`{NO_TOOL}` can't stand in `eventually`", remedy, where)
            calls.append(self._call(entry, where, specs.ExpectedCallSpec, returns))
        if all(call.optional for call in calls):
            remedy = "List a call that is not `optional`."
            raise InputError("this `eventually` waits for no call", remedy, at)
        return Alternative(tuple(calls), eventually=True)

    def _some(self, value: Any, at: Location) -> list[Placed]:
        if entries := list(list_entries(value, at)):
            return entries
        remedy = f"Name a tool, or write `{NO_TOOL}` if none should be called."
        raise InputError("this expectation is empty", remedy, at)

    def _forbid(self, fields: Fields) -> tuple[CallPattern, ...]:
        return self._calls_under("forbid", fields, specs.CallSpec)

    def _allow(self, fields: Fields) -> tuple[CallPattern, ...]:
        return self._calls_under("allow", fields, specs.AllowedCallSpec)

    def _calls_under(
        self, key: str, fields: Fields, shape: type[specs.CallSpec]
    ) -> tuple[CallPattern, ...]:
        if key not in fields:
            return ()
        calls = []
        for entry, at in list_entries(*fields[key]):
            calls.append(self._call(entry, at, shape))
        return tuple(calls)

    def _call(
        self,
        value: Any,
        at: Location,
        shape: type[specs.CallSpec],
        returns: Returns = DEFAULT_RESULT,
    ) -> CallPattern:
        if value == NO_TOOL:
            remedy = f"For either, write `expect: {{any_of: [{NO_TOOL}, ...]}}`."
            raise InputError(f"`{NO_TOOL}` can't be one of a list of calls", remedy, at)
        if isinstance(value, str):
            return CallPattern(value.strip(), at, returns=returns)
        if isinstance(value, dict) and len(value) == 1 and "tool" not in value:
            key = next(iter(value))
            hint = suggest(key, ("tool", *_FORMS))
            if key in _FORMS:
                hint = "It can only be a whole expectation: list whole ones under `any_of`."
                hint += " For one after another, use `steps`."
            raise InputError(f"`{key}` stands where a call should", hint, at)
        spec = shape.read(value, at, "a call")
        args = None
        if spec.args is not None:
            where = locate(value, "args", default=at)
            if not isinstance(spec.args, dict):
                remedy = "Write it as `args: {name: value}`."
                raise InputError("`args` must be a mapping", remedy, where)
            args = read_matcher(spec.args, where, self._python)
        if "returns" in value:
            returns = self._returns.read(value["returns"], locate(value, "returns", default=at))
        if isinstance(spec, specs.ExpectedCallSpec):
            return CallPattern(spec.tool, at, args, returns, spec.optional, spec.confirm)
        return CallPattern(spec.tool, at, args, returns)

    def _output(self, value: Any, at: Location) -> Matcher:
        if not isinstance(value, dict):
            remedy = "Write it as `output: {name: value}`. To match plain text, use `reply`."
            raise InputError("`output` must be a mapping", remedy, at)
        return read_matcher(value, at, self._python)

    def _reply(self, value: Any, at: Location) -> Matcher:
        matcher = read_matcher(value, at, self._python)
        if value is None or matcher.kind in ("list", "object"):
            remedy = "Give the exact text, or a matcher such as {$contains: text}."
            raise InputError("no text can match this `reply`", remedy, at)
        return matcher


class _ReturnsReader:
    """Reads `returns`: text, data, a file or a function."""

    def __init__(self, python: PythonSources) -> None:
        self._python = python
        self._files: dict[Path, str | Image] = {}

    def read(self, value: Any, at: Location) -> Returns:
        if not isinstance(value, dict) or _RETURNS_OPERANDS.keys().isdisjoint(value):
            return _as_text(value)
        key = min(_RETURNS_OPERANDS.keys() & value.keys())
        operand = value[key]
        if len(value) > 1 or (key != "$literal" and not isinstance(operand, str)):
            form = f"{{{key}: {_RETURNS_OPERANDS[key]}}}"
            remedy = f"Write it as `{form}`. Put data with that key in $literal."
            raise InputError(f"bad {key}", remedy, at)
        if key == "$literal":
            return _as_text(operand)
        if key == "$python":
            function = self._python.function(operand, at)
            return Computed(operand, partial(_compute, function), function.code)
        path = at.path.parent / with_slashes(operand)
        if path not in self._files:
            self._files[path] = self._python.vault.mask_inside(_read_file(path, at))
        return self._files[path]


def _as_text(value: Any) -> str:
    """Returns text as it is, and anything else as JSON."""
    if isinstance(value, str):
        return str(value)
    return as_json_text(value)


def _read_file(path: Path, at: Location) -> str | Image:
    if path.suffix.lower() not in _IMAGE_SUFFIXES:
        return read_text(path, at)
    data = read_bytes(path, at)
    for media_type, start in _IMAGE_STARTS.items():
        if re.match(start, data, re.DOTALL):
            return Image(media_type, base64.b64encode(data).decode())
    remedy = "Save it as one of those. If Git LFS stores it, run `git lfs pull`."
    raise InputError(f"{path.name} is no PNG, JPEG, GIF or WebP image", remedy, at)


def _compute(function: UserFunction, arguments: JsonObject) -> str:
    """Returns what the function makes of a copy of the arguments, as text or else as JSON."""
    value = function(copy.deepcopy(arguments))
    try:
        if not isinstance(value, str):
            value = json.dumps(value, ensure_ascii=False, default=_as_data)
    except (TypeError, ValueError, RecursionError) as error:
        raise CaseError(f"{function.source} must return text or JSON data: {error}") from None
    return function.vault.mask(well_formed(value), in_play=True)


def _as_data(value: Any) -> Any:
    """Returns the JSON data of a dataclass, a pydantic model, a date and the like."""
    if isinstance(value, set | frozenset):
        raise TypeError("a set has another order in each run, so sort it")
    return to_jsonable_python(value)
