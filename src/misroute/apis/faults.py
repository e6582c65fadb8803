"""Why a request got no answer, and whether to try again, give up on it, or stop the model."""

import re
from contextlib import suppress
from enum import StrEnum
from typing import Any

from misroute.core.jsontext import compact
from misroute.core.text import shorten
from misroute.files.jsonfile import parse_json


class FaultKind(StrEnum):
    KEY = "key"
    NETWORK = "network"
    REJECTED = "rejected request"
    SERVER = "server"


class Fault(Exception):
    """One attempt brought no answer. A `transient` fault is worth another attempt."""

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
        self.asked_wait: float | None = None  # seconds, as the response asks


class KeyRefused(Fault):
    """The server does not take the key, or its account has no quota."""


class NoSuchModel(Fault):
    """The server does not know the model, or the path."""


class RateLimited(Fault):
    """The server wants fewer requests. Waiting for it does not use up `retries`."""


_NO_QUOTA = re.compile(
    r"insufficient[_ ](quota|balance|credits)|credit[_ ]balance[_ ](is too low|exhausted)"
    r"|credits are depleted",
    re.I,
)
_SPENDING_CAP = re.compile(
    r"(spend|organization_usage)_limit_(reached|exceeded)|billing_(error|hard_limit)"
    r"|(reached|exceeded|crossed) .{0,60}(spend(ing)? (cap|limit)|API usage (limit|threshold))",
    re.I,
)
_BAD_KEY = re.compile(
    r"authentication_error|(invalid|incorrect)[_ ](x-)?api[-_ ]key"
    r"|api[_ ]key[_ ](not valid|invalid|expired)",
    re.I,
)
_NO_MODEL = re.compile(
    r"model_not_found|model_decommissioned|(unknown|invalid)[_ ]model\b|not a valid model"
    r"|unexpected model name format"
    r"|\bmodel( [`'\"]?[\w.:/-]+[`'\"]?)? (does not exist|not exist|not found)",
    re.I,
)
# OpenAI's 429 for one request that is above a whole minute's tokens: no wait would help it.
_NEVER_FITS = re.compile(r"\brequest too large\b", re.I)
# Google words every 429 alike. Only its details tell a minute's quota from a day's, or from none.
_LASTING_QUOTA = re.compile(r'"quotaId":"[^"]*PerDay|"quotaValue":"0"|Quota exceeded.*limit: 0\b')
_RETRY_DELAY = re.compile(r'"retryDelay":"(\d{1,9}(?:\.\d+)?)s"')
_NOT_SERVED_HERE = re.compile(r"location is not supported|not available in your country", re.I)
_NO_CAPACITY = 498  # Groq's, in its flex tier
_RATE_LIMIT_CODES = ("429", "rate_limit_error", "rate_limit_exceeded")


def lasting(kind: FaultKind, detail: str, remedy: str) -> Fault:
    """Returns a fault that every other request to this model would meet too."""
    return Fault(kind, detail, remedy=remedy, fatal=True)


def error_message(error: Any) -> str:
    """Returns the provider's own words, on one line."""
    if not isinstance(error, dict):
        return " ".join(str(error).split())
    message = error.get("message") or error.get("detail")
    if not isinstance(message, str):
        return error_message(compact(error))
    if passed_on := _passed_on(error):
        message = f"{message}: {passed_on}"
    return error_message(message)


def _passed_on(error: dict[str, Any]) -> str:
    """Returns the words of the model's host, which OpenRouter keeps apart from its own."""
    metadata = error.get("metadata")
    if not isinstance(metadata, dict) or not metadata.get("raw"):
        return ""
    raw = metadata["raw"]
    if isinstance(raw, str):
        with suppress(ValueError):
            raw = parse_json(raw)
    if isinstance(raw, dict):
        raw = raw.get("error") or raw
    if isinstance(raw, dict):
        return str(raw.get("message") or compact(raw))
    return str(raw)


def error_codes(error: Any) -> list[str]:
    if not isinstance(error, dict):
        return []
    codes = [error.get("code"), error.get("type"), error.get("error_code")]
    if isinstance(error.get("details"), dict):
        codes.append(error["details"].get("error_code"))
    return [str(code) for code in codes if code]


def classify(status: int, error: Any) -> Fault:
    """Returns the fault for a body's error member, or a body. It may come with the status 200."""
    codes = error_codes(error)
    message = error_message(error)
    detail = f"HTTP {status}: {shorten(message, 500) or 'no message'}"
    clues = " ".join([*codes, message])
    if status < 300:
        status = _inner_status(codes) or status
    if _SPENDING_CAP.search(clues):
        remedy = "The account has no quota left under its spending cap: raise the cap."
        return KeyRefused(FaultKind.KEY, detail, remedy=remedy, fatal=True)
    if status == 402 or _NO_QUOTA.search(clues):
        remedy = "The account has no quota left: add credit, or use another key."
        return KeyRefused(FaultKind.KEY, detail, remedy=remedy, fatal=True)
    if status in (401, 403) or (status < 500 and _BAD_KEY.search(clues)):
        return KeyRefused(FaultKind.KEY, detail, fatal=True)
    if status in (404, 405) or 300 <= status < 400 or (status < 500 and _NO_MODEL.search(clues)):
        remedy = "Check the settings `model`, `base_url` and `api`."
        return NoSuchModel(FaultKind.REJECTED, detail, remedy=remedy, fatal=True)
    if status == 407:
        remedy = "Check the user and password in HTTP_PROXY or ALL_PROXY."
        return lasting(FaultKind.NETWORK, detail, remedy)
    if status == 429 and _NEVER_FITS.search(message):
        remedy = "Offer fewer tools, shorten the case, or raise the account's limit."
        return Fault(FaultKind.REJECTED, detail, remedy=remedy)
    if status == 429 and _LASTING_QUOTA.search(compact(error)):
        remedy = "The account has no quota left for this model today: raise it, or record tomorrow."
        return KeyRefused(FaultKind.KEY, detail, remedy=remedy, fatal=True)
    if status == 400 and _NOT_SERVED_HERE.search(message):
        remedy = "Record from a region that the provider serves, or turn on billing for the key."
        return lasting(FaultKind.REJECTED, detail, remedy)
    if status == 429:
        remedy = "Check the account's rate limits, or record again later."
        limited = RateLimited(FaultKind.SERVER, detail, remedy=remedy, transient=True)
        if delay := _RETRY_DELAY.search(compact(error)):
            limited.asked_wait = float(delay[1])
        return limited
    if status < 300 or status >= 500 or status in (408, 409, 425, _NO_CAPACITY):
        return Fault(FaultKind.SERVER, detail, transient=True)
    return Fault(FaultKind.REJECTED, detail)


def _inner_status(codes: list[str]) -> int | None:
    """Returns the status that an error inside a 200 stands for, if its codes tell."""
    for code in codes:
        if code in ("401", "402", "404"):
            return int(code)
        if code in _RATE_LIMIT_CODES:
            return 429
    return None
