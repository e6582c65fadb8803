"""Finds credentials inside a request's body: those for servers that the provider calls.

A body is recorded, so in `mcp_servers` a variable stands in the place of each until the request is
sent. A provider's own tool can't have any.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from misroute.core.jsontext import JsonObject, compact, map_texts
from misroute.core.variables import variables_in

SERVERS = "mcp_servers"

_SECRET_KEY = re.compile(
    r"authorization(_token)?|headers|domain_secrets|api_?key(_?string)?|(access|id)_?token", re.I
)
_URL = re.compile(r"https?://", re.I)
# A URL's `user:password`, or the value of a parameter such as `api_key`.
_IN_URL = re.compile(
    r"(?P<lead>^https?://|[?&](?P<name>[^=&#?]*(?:key|token|secret|password|auth|sig)\w*)=)"
    r"(?P<secret>(?(name)[^&#]+|[^/?#]+(?=@)))",
    re.I,
)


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


def take_credentials(fields: JsonObject) -> tuple[JsonObject, dict[str, str]]:
    """Returns the fields with a variable for each server's credential, and the variables' values.

    The token of the server `wiki` becomes `${MCP_WIKI_TOKEN}`.
    """
    if not isinstance(fields.get(SERVERS), list):
        return fields, {}
    hider = _Hider(fields[SERVERS])
    return fields | {SERVERS: list(map(hider.server, fields[SERVERS]))}, hider.values


def without_credentials(fields: JsonObject) -> JsonObject:
    """Returns the fields with a variable for each server's credential."""
    return take_credentials(fields)[0]


def recorded_without_credentials(body: str) -> str:
    """Returns a recorded body as it would be recorded now. Release 0.1.0 kept its credentials."""
    if SERVERS not in body:
        return body
    try:
        return compact(without_credentials(dict(json.loads(body))))
    except (ValueError, TypeError):
        return body


def with_credentials(fields: JsonObject, expand: Callable[[str], str]) -> JsonObject:
    """Returns the fields with the variables of their servers expanded."""
    return fields | {SERVERS: map_texts(fields[SERVERS], expand)}


class _Hider:
    """Gives each credential in a list of servers a variable of its own."""

    def __init__(self, servers: list[Any]) -> None:
        self.values: dict[str, str] = {}
        self._written = variables_in(compact(servers))
        self._server_name = ""

    def server(self, server: Any) -> Any:
        if not isinstance(server, dict):
            return server
        self._server_name = str(server.get("name"))
        return self._hide(server, "", is_secret=False)

    def _hide(self, value: Any, key: str, *, is_secret: bool) -> Any:
        is_secret = is_secret or _SECRET_KEY.fullmatch(key) is not None
        if isinstance(value, dict):
            hidden = {}
            for inner_key, item in value.items():
                hidden[inner_key] = self._hide(item, inner_key, is_secret=is_secret)
            return hidden
        if isinstance(value, list):
            return [self._hide(item, key, is_secret=is_secret) for item in value]
        if not value or not isinstance(value, str):
            return value
        if is_secret:
            return self._variable_for(value, key.removeprefix("authorization_"))
        if _URL.match(value):
            return _IN_URL.sub(self._hide_in_url, value)
        return value

    def _hide_in_url(self, found: re.Match[str]) -> str:
        return found["lead"] + self._variable_for(found["secret"], found["name"] or "login")

    def _variable_for(self, secret: str, kind: str) -> str:
        if variables_in(secret):
            return secret
        name = re.sub("[^A-Z0-9]", "_", f"MCP_{self._server_name}_{kind}".upper())
        while name in self.values or name in self._written:  # no server gets another's token
            name += "_2"
        self.values[name] = secret
        return f"${{{name}}}"
