"""What a case checks, as the JSON of a result's `checks`, and back again.

`diff` reads only reports, so this is all that it knows of an expectation. The JSON is close to
the case's YAML, and leaves out whatever has its default. docs/formats.md describes it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

from misroute.core import limits
from misroute.core.errors import Location
from misroute.core.jsontext import JsonObject, Unquoted, digest, map_values
from misroute.core.matchers import Matcher, has_operator, parse_moment
from misroute.core.messages import Computed, Returns
from misroute.core.steps import (
    DEFAULT_DETOURS,
    DEFAULT_RESULT,
    Alternative,
    CallPattern,
    Step,
    renamed_steps,
)
from misroute.core.trials import Sampling, Trial
from misroute.files.jsonfile import nests_deeper
from misroute.suites.fingerprints import hash_steps, plain_returns

_LONGEST_RESULT = 200  # characters; a longer `returns` is kept as a digest
_NOWHERE = Location(Path())


@dataclass(frozen=True)
class Checks:
    """A result's `checks`, for comparing and not for judging: a `$python` holds text."""

    steps: tuple[Step, ...]
    sampling: Sampling
    route_by: tuple[str, ...] = ()
    confirm: str | None = None  # the source of the suite's policy
    own: tuple[str, ...] = ()  # the suite's keys that the case sets for itself
    params: JsonObject = field(default_factory=dict)  # the case's own

    @property
    def hash(self) -> str:
        """The result's `expectation_hash`, unless a long `returns` was kept as a digest."""
        return hash_steps(self.steps, self.sampling, self.params)

    def renamed(self, names: Mapping[str, str]) -> Self:
        return replace(self, steps=renamed_steps(self.steps, names))


def read_checks(data: JsonObject | None) -> Checks | None:
    """Reads a result's `checks`. Returns None if it has none, or none that this version knows."""
    if data is None:
        return None
    try:
        return _read_checks(**data)
    except (TypeError, ValueError, AttributeError, ZeroDivisionError):
        return None


def write_matcher(matcher: Matcher) -> Any:
    """Returns a matcher as JSON. Matchers that differ give JSON that differs."""
    kind, operand = matcher.kind, matcher.operand
    if isinstance(operand, Unquoted):
        return {"$unquoted": str(operand)}
    if kind == "$between":
        operand = [str(end) for end in operand]
    elif kind == "$python":
        operand = getattr(operand, "source", operand)
    elif isinstance(operand, Matcher):
        operand = write_matcher(operand)
    elif isinstance(operand, tuple):
        operand = [write_matcher(part) for part in operand]
    elif isinstance(operand, dict):
        operand = map_values(operand, write_matcher)
    if kind in ("scalar", "list", "object"):
        return operand
    if kind == "all":
        return {"$all": operand}
    return {kind: operand}


def write_checks(trial: Trial) -> JsonObject | None:
    """Returns a trial's `checks`, or None if they nest too deeply for a report."""
    sampling, setup = trial.case.sampling, trial.setup
    data: JsonObject = {"steps": [_write_step(step) for step in trial.steps]}
    if sampling.samples != 1:
        data["samples"] = sampling.samples
    if sampling.pass_rate != 1 or (sampling.recheck and sampling.is_rate_written):
        data["pass_rate"] = str(sampling.pass_rate)
    if sampling.recheck:
        data["recheck"] = sampling.recheck
    if trial.case.overrides:
        data["own"] = sorted(key.replace("catalogue", "tools") for key in trial.case.overrides)
    if trial.case.params:
        data["params"] = trial.case.params
    for step in trial.steps:
        for call in step.expected:
            if call.args and setup.route_by:
                data["route_by"] = list(setup.route_by)
            if call.confirm is not None and setup.confirm:
                data["confirm"] = setup.confirm.source
    if code := _write_code(trial, has_confirm="confirm" in data):
        data["code"] = code
    if nests_deeper(data, limits.NESTING):  # a report that held it might not open
        return None
    return data


def _write_code(trial: Trial, has_confirm: bool) -> dict[str, str]:
    """Returns the digest of each function of the project's that decides whether the case passes."""
    functions: list[Any] = []
    if has_confirm:
        functions.append(trial.setup.confirm)
    for step in trial.steps:
        for matcher in [step.reply, *(call.args for call in step.patterns)]:
            functions += _functions_in(matcher)
        results = [call.returns for call in step.allow]
        if step.is_eventual or step is not trial.steps[-1]:  # or the model is never told
            results += [step.returns, *(call.returns for call in step.expected)]
        functions += [each for each in results if isinstance(each, Computed)]
    return dict(sorted((each.source, each.code) for each in functions if each.code))


def _functions_in(part: Any) -> Iterator[Any]:
    if isinstance(part, Matcher) and part.kind == "$python":
        yield part.operand
    elif isinstance(part, Matcher):
        yield from _functions_in(part.operand)
    elif isinstance(part, dict):
        yield from _functions_in(tuple(part.values()))
    elif isinstance(part, tuple):
        for each in part:
            yield from _functions_in(each)


def with_old_sources(new: JsonObject, old: JsonObject) -> JsonObject:
    """Returns `checks` in which each function that was only moved or renamed has its old source."""
    before, after = old.get("code"), new.get("code")
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return new
    moves = {}
    for source, code in after.items():
        for old_source, old_code in before.items():
            if code == old_code and source not in before and old_source not in after:
                moves[source] = old_source

    def moved(part: Any) -> Any:
        if isinstance(part, list):
            return [moved(each) for each in part]
        if not isinstance(part, dict):
            return part
        members = map_values(part, moved)
        for key in ("$python", "confirm"):
            if isinstance(part.get(key), str):
                members[key] = moves.get(part[key], part[key])
        return members

    return dict(moved(new))


def edited_functions(old: JsonObject | None, new: JsonObject | None) -> list[str]:
    """Returns the functions whose code differs in two results' `checks`, if both have a digest."""
    before, after = (old or {}).get("code"), (new or {}).get("code")
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return []
    return [source for source in after if before.get(source, after[source]) != after[source]]


def _write_step(step: Step) -> JsonObject:
    data: JsonObject = {}
    if step.user is not None:
        data["user"] = step.user
    if step.alternatives:
        data["expect"] = [_write_alternative(each) for each in step.alternatives]
    if step.forbid:
        data["forbid"] = _write_calls(step.forbid)
    if step.allow:
        data["allow"] = _write_calls(step.allow)
    if step.reply:
        data["reply"] = write_matcher(step.reply)
    if step.returns != DEFAULT_RESULT:
        data["returns"] = _write_result(step.returns)
    if step.detours != DEFAULT_DETOURS:
        data["detours"] = step.detours
    return data


def _write_alternative(alternative: Alternative) -> Any:
    calls = _write_calls(alternative.calls)
    if alternative.in_order:
        return {"in_order": calls}
    if alternative.eventually:
        return {"eventually": calls}
    return calls


def _write_calls(calls: tuple[CallPattern, ...]) -> list[Any]:
    return [_write_call(call) for call in calls]


def _write_call(call: CallPattern) -> Any:
    data: JsonObject = {}
    if call.args:
        data["args"] = write_matcher(call.args)
    if call.returns != DEFAULT_RESULT:
        data["returns"] = _write_result(call.returns)
    if call.optional:
        data["optional"] = True
    if call.confirm is not None:
        data["confirm"] = call.confirm
    if not data:
        return call.tool
    return {"tool": call.tool, **data}


def _write_result(returns: Returns) -> Any:
    if isinstance(returns, str) and len(returns) > _LONGEST_RESULT:
        return f"sha256:{digest(returns)}"
    return plain_returns(returns)


# The readers take a mapping's keys as arguments, so that an unknown key is a TypeError.


def _read_checks(
    steps: Any,
    samples: Any = 1,
    pass_rate: Any = None,
    recheck: Any = 0,
    route_by: Any = (),
    confirm: Any = None,
    own: Any = (),
    params: Any = (),
    code: Any = None,  # for `edited_functions`
) -> Checks:
    numerator, _, denominator = (pass_rate or "1").partition("/")
    rate = Fraction(int(numerator), int(denominator or 1))
    if int(samples) < 1:
        raise ValueError("no samples")
    return Checks(
        tuple(_read_step(**step) for step in steps),
        Sampling(int(samples), rate, int(recheck), is_rate_written=pass_rate is not None),
        tuple(map(str, route_by)),
        confirm,
        tuple(map(str, own)),
        dict(params),
    )


def _read_step(
    user: Any = None,
    expect: Any = (),
    forbid: Any = (),
    allow: Any = (),
    reply: Any = None,
    returns: Any = DEFAULT_RESULT,
    detours: Any = DEFAULT_DETOURS,
) -> Step:
    alternatives = []
    for entry in expect:
        if isinstance(entry, dict) and "eventually" in entry:
            alternatives.append(Alternative(_read_calls(entry["eventually"]), eventually=True))
        elif isinstance(entry, dict):
            alternatives.append(Alternative(_read_calls(entry.get("in_order")), in_order=True))
        else:
            alternatives.append(Alternative(_read_calls(entry)))
    if reply is not None:
        reply = _read_matcher(reply)
    returns = _read_result(returns)
    forbid, allow = _read_calls(forbid), _read_calls(allow)
    return Step(tuple(alternatives), forbid, allow, reply, user, returns, int(detours))


def _read_calls(entries: Any) -> tuple[CallPattern, ...]:
    calls = []
    for entry in entries:
        if isinstance(entry, str):
            calls.append(_read_call(entry))
        else:
            calls.append(_read_call(**entry))
    return tuple(calls)


def _read_call(
    tool: Any,
    args: Any = None,
    returns: Any = DEFAULT_RESULT,
    optional: Any = False,
    confirm: Any = None,
) -> CallPattern:
    if args is not None:
        args = _read_matcher(args)
    return CallPattern(str(tool), _NOWHERE, args, _read_result(returns), optional, confirm)


def _read_result(data: Any) -> Returns:
    if isinstance(data, str):
        return data
    if data.keys() != {"$python"}:
        raise ValueError("unknown kind of `returns`")
    return Computed(str(data["$python"]))


def _read_matcher(data: Any) -> Matcher:
    if isinstance(data, list):
        return Matcher("list", tuple(map(_read_matcher, data)))
    if not isinstance(data, dict):
        return Matcher("scalar", data)
    if not has_operator(data):
        return Matcher("object", map_values(data, _read_matcher))
    [(kind, operand)] = data.items()
    match kind:
        case "$unquoted":
            return Matcher("scalar", Unquoted(operand))
        case "$all":
            return Matcher("all", tuple(map(_read_matcher, operand)))
        case "$one_of" | "$unordered":
            return Matcher(kind, tuple(map(_read_matcher, operand)))
        case "$not" | "$contains" | "$optional":
            return Matcher(kind, _read_matcher(operand))
        case "$exact":
            return Matcher(kind, map_values(operand, _read_matcher))
        case "$between":
            low, high = operand
            return Matcher(kind, (_read_end(low), _read_end(high)))
        case "$text" | "$regex" | "$python":
            return Matcher(kind, str(operand))
        case "$absent":
            return Matcher(kind, bool(operand))
    raise ValueError(f"unknown matcher {kind}")


def _read_end(text: str) -> Any:
    return parse_moment(text) or Unquoted(text).value
