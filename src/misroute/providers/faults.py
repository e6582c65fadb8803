"""Why a request got no answer, and whether to try again, give up on it, or stop the model."""

import re
from enum import StrEnum
from typing import Any

from misroute.core.jsontext import compact
from misroute.core.text import shorten


class FaultKind(StrEnum):
    KEY = "key"
    NETWORK = "network"
    REJECTED = "rejected request"
    SERVER = "server"


class Fault(Exception):
    def __init__(
        self,
        kind: FaultKind,
        detail: str,
        *,
        remedy: str | None = None,
        transient: bool = False,
        fatal: bool = False,  # every other request to this model would fail too
    ) -> None:
        super().__init__(detail)
        self.kind = kind
        self.detail = detail
        self.remedy = remedy
        self.transient = transient
        self.fatal = fatal


_NO_QUOTA = re.compile(r"insufficient[_ ](quota|balance|credits)|credit balance is too low", re.I)
_BAD_KEY = re.compile(
    r"authentication_error|(invalid|incorrect)[_ ](x-)?api[-_ ]key|api key not valid", re.I
)
_NO_MODEL = re.compile(
    r"model_not_found|model_decommissioned|(unknown|invalid)[_ ]model\b|not a valid model"
    r"|\bmodel( [`'\"]?[\w.:/-]+[`'\"]?)? (does not exist|not exist|not found)",
    re.I,
)


def error_message(error: Any) -> str:
    if not isinstance(error, dict):
        return " ".join(str(error).split())
    message = error.get("message") or error.get("detail")
    return error_message(message if isinstance(message, str) else compact(error))


def error_codes(error: Any) -> list[str]:
    fields = error if isinstance(error, dict) else {}
    return [str(fields[key]) for key in ("code", "type") if fields.get(key)]


def classify(status: int, error: Any) -> Fault:
    """`error` is the body's error member, or the body. It may arrive with the status 200."""
    codes = error_codes(error)
    message = error_message(error)
    detail = f"HTTP {status}: {shorten(message, 500) or 'no message'}"
    clues = " ".join([*codes, message])
    if status < 300:
        inner = [int(code) for code in codes if re.fullmatch(r"40[124]", code)]
        status = inner[0] if inner else status
    if status == 402 or _NO_QUOTA.search(clues):
        remedy = "The account has no quota left: add credit, or use another key."
        return Fault(FaultKind.KEY, detail, remedy=remedy, fatal=True)
    if status in (401, 403) or (status < 500 and _BAD_KEY.search(clues)):
        return Fault(FaultKind.KEY, detail, fatal=True)
    if status in (404, 405) or 300 <= status < 400 or (status < 500 and _NO_MODEL.search(clues)):
        remedy = "Check the settings `model`, `base_url` and `api`."
        return Fault(FaultKind.REJECTED, detail, remedy=remedy, fatal=True)
    if status == 429:
        remedy = "Lower --misroute-concurrency, or record again later."
        return Fault(FaultKind.SERVER, detail, remedy=remedy, transient=True)
    if status < 300 or status >= 500 or status in (408, 409, 425):
        return Fault(FaultKind.SERVER, detail, transient=True)
    return Fault(FaultKind.REJECTED, detail)
