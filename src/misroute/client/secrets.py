"""Keeps what a request has outside its body, such as headers, out of answers, messages and logs."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from misroute.core.secrets import SHORTEST_SECRET, is_ordinary, spellings
from misroute.core.variables import REDACTED

_SHORTEST_VALUE = 12
_MASKED_KEY = re.compile(r"[\w-]{1,40}\*{4,}[\w-]*")  # as OpenAI echoes a wrong one
_SIGNATURE = re.compile(r"(?<=Signature=)[0-9a-f]{64}")  # each of AWS's requests has its own
_HTTP_LIBRARIES = ("openai", "httpx", "httpcore", "botocore")  # how their loggers' names start

_is_sending = ContextVar("is_sending", default=False)


class Secrets:
    """The keys, header values and expanded variables of one model, in every likely spelling."""

    def __init__(self) -> None:
        self._spellings: list[str] = []  # longest first, as one may hold another
        self._key_spellings: set[str] = set()

    def add(self, secret: str, *, is_key: bool = False) -> None:
        if not secret:
            return
        is_word = secret.islower() and is_ordinary(secret)  # such as `lm-studio`
        if is_key and len(secret) >= SHORTEST_SECRET and not is_word:
            self._key_spellings.update(spellings(secret))
        known = {*spellings(secret), *self._spellings}
        self._spellings = sorted(known, key=lambda spelling: (-len(spelling), spelling))

    def scrub_answer(self, body: str, request: str) -> str:
        """Returns a response's body without the secrets.

        It spares what a model could say of its own accord, as that would change its answer: text
        from the request, and a header's value such as `production` or `us-east-1`.
        """
        for secret in self._spellings:
            is_key = secret in self._key_spellings
            is_distinctive = len(secret) >= _SHORTEST_VALUE and not secret.isalpha()
            if (is_key or is_distinctive) and secret in body and secret not in request:
                body = body.replace(secret, REDACTED)
        for signature in _SIGNATURE.findall(body):
            if signature not in request:
                body = body.replace(signature, REDACTED)
        return body

    def scrub_message(self, text: str) -> str:
        """Returns the text without the secrets. A short one goes only where it is a whole word."""
        for secret in self._spellings:
            pattern = re.escape(secret)
            if len(secret) < SHORTEST_SECRET:
                pattern = rf"(?<![\w.]){pattern}(?!\w)"
            else:
                pattern = f"(?i){pattern}"  # a host's name comes back in lower case
            text = re.sub(pattern, REDACTED, text)
        return _MASKED_KEY.sub(REDACTED, _SIGNATURE.sub(REDACTED, text))


def filter_http_logs() -> None:
    """Puts the loggers of the HTTP libraries that are loaded under `without_http_logs`."""
    for name in list(logging.root.manager.loggerDict):
        if name.startswith(_HTTP_LIBRARIES):
            logging.getLogger(name).addFilter(_is_not_ours)


@contextmanager
def without_http_logs() -> Iterator[None]:
    """Drops what the HTTP libraries log in this thread: it holds whole URLs and headers.

    What they log about the application's own requests is left alone.
    """
    token = _is_sending.set(True)
    try:
        yield
    finally:
        _is_sending.reset(token)


def _is_not_ours(record: logging.LogRecord) -> bool:
    return not _is_sending.get()
