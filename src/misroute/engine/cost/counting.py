"""Estimates a request's tokens, and corrects that by what the model counted in old recordings."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import mean, median

from misroute.apis.cost.tiers import tier_of
from misroute.apis.faults import Fault
from misroute.apis.reading import read_answer
from misroute.apis.request import Request
from misroute.apis.toolsets import serialise
from misroute.cassettes.folder import CassetteFolder
from misroute.cassettes.recordings import Slot
from misroute.core.answers import Usage
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError
from misroute.core.text import estimate_tokens
from misroute.core.tool import Api
from misroute.core.trials import Trial

ASSUMED_OUTPUT_TOKENS = 100
_ENOUGH_RECORDINGS = 100


@dataclass(frozen=True)
class Counting:
    """How one model counts."""

    scale: float = 1  # its input tokens for each estimated one
    output: int = ASSUMED_OUTPUT_TOKENS  # in a usual answer

    def usage(self, request: Request) -> Usage:
        tokens = round(self.scale * _estimate(request.text, request.tools, request.api))
        return Usage(tokens, 0, self.output, tier=tier_of(request.body))


def learn_counting(trials: Iterable[Trial], request: Request, folder: CassetteFolder) -> Counting:
    """Learns from these trials' recordings, stale or not, how the request's model counts."""
    scales, outputs = [], []
    for trial in trials:
        if found := _recorded(trial, request, folder):
            usage, estimate = found
            scales.append(usage.input / estimate)
            outputs.append(usage.output)
        if len(scales) == _ENOUGH_RECORDINGS:
            break
    if not scales:
        return Counting()
    return Counting(median(scales), round(mean(outputs)))


def _recorded(trial: Trial, like: Request, folder: CassetteFolder) -> tuple[Usage, int] | None:
    """Returns the usage of the trial's first answer, and the estimate of its request."""
    recording = folder.open(trial.key).recordings.get(Slot(0, 0))
    if recording is None or recording.api != like.api:
        return None
    tools = folder.load_catalogue(recording.catalogue or "", like.api) or like.tools
    if recording.offered is not None:
        tools = Catalogue([tool for tool in tools if tool.name in recording.offered])
    try:
        if json.loads(recording.identity)["model"] != json.loads(like.identity)["model"]:
            return None
        usage = read_answer(like, recording.response).usage
        estimate = _estimate(recording.identity, tools, like.api)
        if like.stored_as:  # a recording lacks the host's part, which is by far the larger
            estimate = _estimate(like.text, like.tools, like.api)
    except (Fault, CaseError, ValueError, LookupError, TypeError):  # a damaged one tells nothing
        return None
    if usage is None or not usage.input:
        return None
    return usage, estimate


def _estimate(identity: str, tools: Catalogue, api: Api) -> int:
    if not tools:
        return estimate_tokens(identity)
    return estimate_tokens(identity) + estimate_tokens(serialise(tools, api).text)
