"""Tells Bedrock's errors apart by their words, where the status alone would mislead."""

import re
from typing import Any

from misroute.apis import faults
from misroute.apis.faults import Fault, FaultKind, KeyRefused, NoSuchModel, lasting
from misroute.core.jsontext import JsonObject, compact

_THROTTLED = re.compile(r"Throttling|too many (requests|tokens), please wait|rate exceeded", re.I)
# Errors that every other request would meet too: the words, the fault, and the remedy.
_LASTING: list[tuple[str, type[Fault], FaultKind, str]] = [
    (
        r"signature (expired|not yet current)",
        Fault,
        FaultKind.KEY,
        "Set this machine's clock: a signature holds for a few minutes only.",
    ),
    (
        r"ExpiredToken|(token|key)\b.{0,40}\bexpired",
        KeyRefused,
        FaultKind.KEY,
        "The credentials have expired: renew them, and record again.",
    ),
    (
        r"don.t have access to the model|not authorized to perform|use case details",
        KeyRefused,
        FaultKind.KEY,
        "The account needs access to this model in this region, and `bedrock:InvokeModel`.",
    ),
    (
        r"too many (tokens|requests) per day",
        Fault,
        FaultKind.KEY,
        "The account has no quota left for today: raise it, or record again tomorrow.",
    ),
    (
        r"on-demand throughput isn.t supported",
        NoSuchModel,
        FaultKind.REJECTED,
        "Give `model` the id of an inference profile, which starts like `us.` or `global.`.",
    ),
    (
        r"model identifier is invalid|end of its life|doesn.t support (the model|tool use)",
        NoSuchModel,
        FaultKind.REJECTED,
        "Check the setting `model`, and that the region has this model, with tool use.",
    ),
]


def classify(status: int, error: Any) -> Fault:
    if isinstance(error, dict) and "Message" in error:  # as AWS's gateway spells it
        error = {"message": error["Message"]} | error
    words = compact(error)
    fault = faults.classify(status, error)
    for pattern, fault_class, kind, remedy in _LASTING:
        if status < 500 and re.search(pattern, words, re.I):
            return fault_class(kind, fault.detail, remedy=remedy, fatal=True)
    if status == 400 and _THROTTLED.search(words):
        throttled = faults.classify(429, error)
        throttled.detail = fault.detail
        return throttled
    if status == 424:  # the model's own server failed
        return Fault(FaultKind.SERVER, fault.detail, transient=True)
    return fault


def check_operation(body: JsonObject) -> None:
    """Raises Fault for the answer to an unknown path, which AWS gives with the status 200."""
    if "UnknownOperationException" in compact(body.get("Output")):
        remedy = "Check `base_url`: it has no path, and its host starts with `bedrock-runtime.`."
        raise lasting(FaultKind.REJECTED, "AWS knows no such operation", remedy)
