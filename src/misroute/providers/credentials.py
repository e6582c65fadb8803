"""Credentials inside a request's body, which is recorded: those for servers that a provider calls.

Anthropic's `mcp_servers` may name a variable in their place. A provider's own tool can't have any.
"""

import re
from collections.abc import Callable
from typing import Any

from misroute.core.jsontext import JsonObject
from misroute.core.variables import variables_in
from misroute.providers import wire

SERVERS = "mcp_servers"

_SERVER_KEYS = {"authorization_token": "TOKEN", "url": "URL"}  # and how a variable's name ends
_SECRET_KEY = re.compile(
    r"authorization(_token)?|headers|domain_secrets|api_?key(_?string)?|(access|id)_?token", re.I
)
_SECRET_URL = re.compile(
    r"https?://([^/?#@]+@|[^?#]*\?([^#]*&)?[^=&#]*(key|token|secret|password|auth|sig)\w*=)", re.I
)


def credential_in(value: Any, key: str = "") -> str | None:
    """Returns the key under which a provider's own tool holds a credential, or None."""
    if value and _SECRET_KEY.fullmatch(key):
        return key
    if isinstance(value, str) and _SECRET_URL.match(value):
        return key
    inner: list[tuple[str, Any]] = []
    if isinstance(value, list):
        inner = [(key, each) for each in value]
    elif isinstance(value, dict) and key != "parameters":  # a schema only speaks of credentials
        inner = list(value.items())
    for inner_key, each in inner:
        if found := credential_in(each, inner_key):
            return found
    return None


def with_variables(fields: JsonObject) -> JsonObject:
    """Returns a request's fields with `${MCP_NAME_TOKEN}` or `_URL` for each server's secret."""

    def hide(server: JsonObject, key: str) -> str:
        written: str = server[key]
        if variables_in(written) or not credential_in(written, key):
            return written
        name = re.sub("[^A-Z0-9]", "_", str(server.get("name")).upper())
        return f"${{MCP_{name}_{_SERVER_KEYS[key]}}}"

    return _with_servers(fields, hide)


def with_values(fields: JsonObject, expand: Callable[[str], str]) -> JsonObject:
    """Returns a request's fields with the variables in each server's address and token expanded."""
    return _with_servers(fields, lambda server, key: expand(server[key]))


def _with_servers(fields: JsonObject, change: Callable[[JsonObject, str], str]) -> JsonObject:
    if not isinstance(fields.get(SERVERS), list):
        return fields
    servers = []
    for server in fields[SERVERS]:
        for key in _SERVER_KEYS:
            if wire.as_text(wire.as_object(server).get(key)):
                server = server | {key: change(server, key)}
        servers.append(server)
    return fields | {SERVERS: servers}
