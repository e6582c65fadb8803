"""What a report stores of a case's steps: its `checks`, and the hashes that tell of an edit.

`diff` reads only reports, so this is all that it knows of an expectation. `checks` is close to the
case's YAML, and leaves out whatever has its default. docs/formats.md describes it. Baselines hold
the hashes, so they must never drift.

In a matcher, a number or a boolean keeps its spelling, as in `{"$unquoted": "1.10"}`, and several
matchers for one value stand in a list under `$all`. A function is kept by its name. A `returns`
that is long or an image is kept as a digest.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any, Self

from misroute.core import limits
from misroute.core.errors import Location
from misroute.core.jsontext import JsonObject, digest, map_values
from misroute.core.matchers import Matcher
from misroute.core.messages import Computed, Image, Returns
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
from misroute.suites.matchers import read_stored_matcher

_LONGEST_RESULT = 200  # characters; a longer `returns` is kept as a digest
_ENCODER = json.JSONEncoder(sort_keys=True, default=str)
_NOWHERE = Location(Path())


@dataclass(frozen=True)
class Checks:
    """A result's `checks`, for comparing and not for judging: a `$python` has no function."""

    steps: tuple[Step, ...]
    sampling: Sampling
    route_by: tuple[str, ...] = ()
    confirm: str | None = None  # the source of the suite's policy
    own: tuple[str, ...] = ()  # the suite's keys that the case sets for itself
    params: JsonObject = field(default_factory=dict)  # the case's own

    @property
    def hash(self) -> str:
        """The result's `expectation_hash`, unless a long `returns` was kept as a digest."""
        return _hash_steps(self.steps, self.sampling, self.params)

    @property
    def own_hash(self) -> str:
        """The hash that it would have if its suite had no `allow`."""
        steps = tuple(replace(step, suite_allow=()) for step in self.steps)
        return _hash_steps(steps, self.sampling, self.params)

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
        for matcher in [step.reply, step.output, *(call.args for call in step.patterns)]:
            if matcher:
                functions += matcher.functions()
        results = [call.returns for call in step.allow]
        if step.is_eventual or step is not trial.steps[-1]:  # or the model is never told
            results += [step.returns, *(call.returns for call in step.expected)]
        functions += [each for each in results if isinstance(each, Computed)]
    return dict(sorted((each.source, each.code) for each in functions if each.code))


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
    if step.suite_allow:
        data["suite_allow"] = list(step.suite_allow)
    if step.output:
        data["output"] = step.output.to_json()
    if step.reply:
        data["reply"] = step.reply.to_json()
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
        data["args"] = call.args.to_json()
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
    return _plain_returns(returns)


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
    output: Any = None,
    suite_allow: Any = (),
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
        reply = read_stored_matcher(reply)
    returns = _read_result(returns)
    forbid, allow = _read_calls(forbid), _read_calls(allow)
    if output is not None:
        output = read_stored_matcher(output)
    step = Step(tuple(alternatives), forbid, allow, reply, user, returns, int(detours), output)
    return replace(step, suite_allow=tuple(map(str, suite_allow)))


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
        args = read_stored_matcher(args)
    return CallPattern(str(tool), _NOWHERE, args, _read_result(returns), optional, confirm)


def _read_result(data: Any) -> Returns:
    if isinstance(data, str):
        return data
    if data.keys() != {"$python"}:
        raise ValueError("unknown kind of `returns`")
    return Computed(str(data["$python"]))


# The hashes ignore layout: comments, quoting, the order of keys and of unordered calls.


def messages_hash(trial: Trial) -> str:
    if trial.case.input:
        return digest(_ENCODER.encode([trial.case.messages, trial.case.input]))
    return digest(_ENCODER.encode(trial.case.messages))


def expectation_hash(trial: Trial) -> str:
    return _hash_steps(trial.steps, trial.case.sampling, trial.case.params)


def _hash_steps(steps: tuple[Step, ...], sampling: Sampling, params: JsonObject) -> str:
    numbers = [sampling.samples, str(sampling.pass_rate), sampling.recheck]
    facts: list[Any] = [numbers, [_step_facts(step) for step in steps]]
    if params:
        facts.append(params)
    return digest(_ENCODER.encode(facts))


def _plain_returns(returns: Returns) -> Any:
    """Returns a `returns` as JSON: text as it is, an image's digest, a function's source."""
    if isinstance(returns, Image):
        return f"sha256:{returns.digest}"
    if isinstance(returns, Computed):
        return {"$python": returns.source}
    return returns


def _step_facts(step: Step) -> list[Any]:
    alternatives = sorted(map(_alternative_facts, step.alternatives))
    checks = [
        alternatives,
        _calls_facts(step.forbid),
        _calls_facts(step.allow),
        _matcher_facts(step.reply),
    ]
    if step.detours != DEFAULT_DETOURS:
        checks.append(step.detours)
    if step.output or step.suite_allow:
        checks.append([_matcher_facts(step.output), sorted(step.suite_allow)])
    return [step.user, _plain_returns(step.returns), *checks]


def _alternative_facts(alternative: Alternative) -> str:
    texts = _calls_facts(alternative.calls, alternative.in_order)
    if alternative.eventually:
        texts.insert(0, "eventually")
    return repr(texts)


def _calls_facts(calls: tuple[CallPattern, ...], in_order: bool = False) -> list[str]:
    texts = []
    for call in calls:
        returns = _plain_returns(call.returns)
        facts = [call.tool, _matcher_facts(call.args), returns, call.optional, call.confirm]
        texts.append(_ENCODER.encode(facts))
    if in_order:
        return ["in_order", *texts]
    return sorted(texts)


def _matcher_facts(matcher: Matcher | None) -> Any:
    if matcher is None:
        return None
    return matcher.fingerprint()
