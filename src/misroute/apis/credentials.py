"""Keeps a request's credentials out of cassettes, messages and logs.

A key that is written out in a parameter, or in a URL inside a text, is masked. No variable names
it, so it is named after its place: the token of the MCP server `wiki` becomes `${MCP_WIKI_TOKEN}`.
A provider's own tool can't have any.

What a request has outside its body, such as its headers, is never stored. `Secrets` removes it
from whatever a server echoes.
"""

import json
import logging
import re
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from misroute.core.jsontext import JsonObject, compact, map_texts
from misroute.core.secrets import SHORTEST_SECRET, is_ordinary, spellings
from misroute.core.variables import REDACTED, variables_in
from misroute.core.vault import PLACEHOLDER, Vault

SERVERS = "mcp_servers"
KEY_HEADERS = ("authorization", "api-key", "x-api-key", "x-goog-api-key")

_SECRET_KEY = re.compile(
    r"authorization(_token)?|headers|domain_secrets|api_?key(_?string)?|(access|id)_?token", re.I
)
# The end of the path to a parameter that holds a key.
_SECRET_PATH = re.compile(
    r"(^|_)((api|access|secret|embedding|subscription|auth|authentication)_?key"
    r"|(api|access|auth|bearer|id|session|refresh)_?token|secret|password|connection_?string"
    r"|authorization|credentials?)$|^data_?sources_(\w+_)?key$|(^|auth_|authentication_)token$",
    re.I,
)
_NOT_PARAMETERS = ("messages", "input", "contents", "system", "instructions")
_URL = re.compile(r"https?://", re.I)
# A URL's `user:password`, or the value of a parameter such as `api_key`.
_IN_URL = re.compile(
    r"(?P<lead>^https?://|[?&](?P<name>[^=&#?]*(?:key|token|secret|password|auth|sig)\w*)=)"
    r"(?P<secret>(?(name)[^&#]+|[^/?#]+(?=@)))",
    re.I,
)
# Likewise, but only what is surely a key, as a text may hold any URL.
_IN_TEXT = re.compile(
    r"(?P<lead>://[\w.%-]{0,99}:|[?&](?P<name>(?:(?:api|access|auth|client|subscription)[_-]?)?"
    r"(?:key|token|secret|password|sig|signature))=)"
    r"(?P<secret>(?(name)[\w%+/=~.-]{11,2000}[\w=]|[^\s/@{}<>]{1,200}(?=@)))",
    re.I | re.A,
)


_SHORTEST_VALUE = 12
_MASKED_KEY = re.compile(r"[\w-]{1,40}\*{4,}[\w-]*")  # as OpenAI echoes a wrong one
_SIGNATURE = re.compile(r"(?<=Signature=)[0-9a-f]{64}")  # each of AWS's requests has its own
_HTTP_LIBRARIES = ("openai", "httpx", "httpcore", "botocore")  # how their loggers' names start
_is_sending = ContextVar("is_sending", default=False)


def credential_in(value: Any, key: str = "") -> str | None:
    """Returns the key under which a provider's own tool holds a credential, or None."""
    if value and _SECRET_KEY.fullmatch(key):
        return key
    if isinstance(value, str) and _URL.match(value) and _IN_URL.search(value):
        return key
    if isinstance(value, list):
        for item in value:
            if found := credential_in(item, key):
                return found
    elif isinstance(value, dict) and key != "parameters":  # a schema only speaks of credentials
        for inner_key, item in value.items():
            if found := credential_in(item, inner_key):
                return found
    return None


def masked(value: Any, vault: Vault, sender: str | None = None) -> Any:
    """Returns a text or a tool's definition without secrets, and without the keys in its URLs."""
    return map_texts(value, _Hider(vault, sender).text)


def masked_params(params: JsonObject, vault: Vault, sender: str | None = None) -> JsonObject:
    """Returns a request's parameters, or its whole body, without secrets and keys.

    A `sender` may have a new key each time that it is started, which keeps the old one's name.
    """
    hider = _Hider(vault, sender)
    return {key: hider.parameter(key, value) for key, value in params.items()}


def recorded_without_credentials(body: str) -> str:
    """Returns a recorded body as it would be recorded now. Earlier releases kept these keys."""
    if SERVERS not in body and "data_sources" not in body:
        return body
    try:
        return compact(masked_params(dict(json.loads(body)), Vault(from_environment=False)))
    except (ValueError, TypeError):
        return body


class _Hider:
    """Gives each key that is written out a name of its own."""

    def __init__(self, vault: Vault, sender: str | None) -> None:
        self._vault = vault
        self._sender = sender
        self._parameter = ""
        self._written: list[str] = []  # the variables that the servers name themselves
        self._keys: list[str] = []  # the name that each key so far was to have

    def text(self, text: str) -> str:
        text = self._vault.mask(text)
        if "://" in text:
            return _IN_TEXT.sub(self._hide_in_text, text)
        return text

    def parameter(self, key: str, value: Any) -> Any:
        self._parameter = key
        if key in _NOT_PARAMETERS:
            return map_texts(value, self.text)
        if key != SERVERS or not isinstance(value, list):
            return self._hide(value, key)
        self._written = variables_in(compact(value))
        self._vault.allow_in(key, self._written)
        servers = []
        for server in value:
            if isinstance(server, dict):
                server = self._hide_in_server(server, f"MCP_{server.get('name')}", "")
            servers.append(server)
        return servers

    def _hide(self, value: Any, path: str) -> Any:
        if isinstance(value, dict):
            return {key: self._hide(item, f"{path}_{key}") for key, item in value.items()}
        if isinstance(value, list):
            return [self._hide(item, path) for item in value]
        if not isinstance(value, str):
            return value
        if not _SECRET_PATH.search(path.replace("-", "_")) or is_ordinary(value):
            return self.text(value)
        self._vault.allow_in(self._parameter, variables_in(value))
        return self._placeholder(self._vault.mask(value), f"PARAMS_{path}")

    def _hide_in_server(self, value: Any, server: str, key: str, is_secret: bool = False) -> Any:
        is_secret = is_secret or _SECRET_KEY.fullmatch(key) is not None
        if isinstance(value, dict):
            hidden = {}
            for inner_key, item in value.items():
                hidden[inner_key] = self._hide_in_server(item, server, inner_key, is_secret)
            return hidden
        if isinstance(value, list):
            return [self._hide_in_server(item, server, key, is_secret) for item in value]
        if not value or not isinstance(value, str):
            return value

        def hide_in_url(found: re.Match[str]) -> str:
            name = f"{server}_{found['name'] or 'login'}"
            return found["lead"] + self._placeholder(found["secret"], name)

        value = self._vault.mask(value)
        if is_secret:
            return self._placeholder(value, f"{server}_{key.removeprefix('authorization_')}")
        if _URL.match(value):
            return _IN_URL.sub(hide_in_url, value)
        return value

    def _hide_in_text(self, found: re.Match[str]) -> str:
        if is_ordinary(found["secret"]):
            return found[0]
        name = f"URL_{found['name'] or 'password'}"
        return found["lead"] + self._placeholder(found["secret"], name)

    def _placeholder(self, secret: str, name: str) -> str:
        if PLACEHOLDER.search(secret):
            return secret
        name = re.sub("[^A-Z0-9]", "_", name.upper())
        while name in self._written:  # no server gets another's token
            name += "_2"
        self._keys.append(name)
        owner: Hashable = secret
        if self._sender is not None:
            owner = (self._sender, self._keys.count(name))
        return self._vault.name_literal(name, secret, owner)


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
