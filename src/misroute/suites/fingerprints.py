"""Hashes that tell whether a case was edited. Baselines store them, so they must never drift.

They ignore layout: comments, quoting, the order of keys and of unordered calls.
"""

import json
from typing import Any

from misroute.core.jsontext import JsonObject, Unquoted, digest, map_values, readable
from misroute.core.matchers import Matcher
from misroute.core.messages import Computed, Image, Returns
from misroute.core.steps import DEFAULT_DETOURS, Alternative, CallPattern, Step
from misroute.core.trials import Sampling, Trial

_ENCODER = json.JSONEncoder(sort_keys=True, default=str)


def messages_hash(trial: Trial) -> str:
    return digest(_ENCODER.encode(trial.case.messages))


def expectation_hash(trial: Trial) -> str:
    return hash_steps(trial.steps, trial.case.sampling, trial.case.params)


def hash_steps(steps: tuple[Step, ...], sampling: Sampling, params: JsonObject) -> str:
    numbers = [sampling.samples, str(sampling.pass_rate), sampling.recheck]
    facts: list[Any] = [numbers, [_step(step) for step in steps]]
    if params:
        facts.append(params)
    return digest(_ENCODER.encode(facts))


def plain_returns(returns: Returns) -> Any:
    """Returns a `returns` as JSON: text as it is, an image's digest, a function's source."""
    if isinstance(returns, Image):
        return f"sha256:{returns.digest}"
    if isinstance(returns, Computed):
        return {"$python": returns.source}
    return returns


def _step(step: Step) -> list[Any]:
    alternatives = sorted(map(_alternative, step.alternatives))
    checks = [alternatives, _calls(step.forbid), _calls(step.allow), _plain(step.reply)]
    if step.detours != DEFAULT_DETOURS:
        checks.append(step.detours)
    return [step.user, plain_returns(step.returns), *checks]


def _alternative(alternative: Alternative) -> str:
    texts = _calls(alternative.calls, alternative.in_order)
    if alternative.eventually:
        texts.insert(0, "eventually")
    return repr(texts)


def _calls(calls: tuple[CallPattern, ...], in_order: bool = False) -> list[str]:
    texts = []
    for call in calls:
        returns = plain_returns(call.returns)
        facts = [call.tool, _plain(call.args), returns, call.optional, call.confirm]
        texts.append(_ENCODER.encode(facts))
    if in_order:
        return ["in_order", *texts]
    return sorted(texts)


def _plain(operand: Any) -> Any:
    if not isinstance(operand, Matcher):
        return operand
    if isinstance(operand.operand, dict):
        return [operand.kind, map_values(operand.operand, _plain)]
    if isinstance(operand.operand, tuple):
        return [operand.kind, [_plain(item) for item in operand.operand]]
    if isinstance(operand.operand, Matcher):
        return [operand.kind, _plain(operand.operand)]
    return _leaf(operand.kind, operand.operand)


def _leaf(kind: str, operand: Any) -> str:
    """Spells a matcher that holds no other. It is apart from `str`, whose wording may change."""
    if isinstance(operand, Unquoted):
        text = str(operand)
    else:
        text = readable(getattr(operand, "source", operand))
    if kind == "scalar":
        return text
    return f"{{{kind}: {text}}}"
