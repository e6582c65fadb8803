"""Where a model's requests go, with which secrets. Read from the environment, when live only."""

import os
import re
from base64 import b64encode
from dataclasses import dataclass, replace
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

from misroute.apis.credentials import KEY_HEADERS, Secrets
from misroute.apis.faults import Fault, FaultKind, lasting
from misroute.apis.openai_shared import AZURE_DEPLOYMENT
from misroute.apis.request import Request
from misroute.apis.spec import Signer
from misroute.apis.table import APIS
from misroute.core.jsontext import without
from misroute.core.models import Destination, ModelSettings, is_public, is_url, without_secrets
from misroute.core.secrets import SHORTEST_SECRET
from misroute.core.variables import expand, header_problem

_CREDENTIAL = re.compile(r"auth|key|token|secret|cookie|password|signature|^(sig|code)$", re.I)


@dataclass(frozen=True, repr=False)  # a repr would show the secrets
class Endpoint:
    base_url: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    takes_sdk_headers: bool
    sign: Signer | None = None
    method: str = "POST"


def key_variable(settings: ModelSettings) -> str | None:
    """Returns the variable that holds the key. The usual key goes only to the usual host."""
    if settings.api_key_env:
        return settings.api_key_env
    maker = APIS[settings.api].maker
    if settings.base_url:
        address = expand(settings.base_url, lambda name: os.environ.get(name, "").strip())
        if not (maker.cloud and maker.cloud.is_own(address)):
            return None
    return maker.key_variable


def is_signed(settings: ModelSettings) -> bool:
    """Returns whether requests carry a cloud's signature, as its usual key is not set."""
    variable = key_variable(settings)
    if APIS[settings.api].maker.cloud is None or settings.api_key_env or variable is None:
        return False
    if "authorization" in map(str.lower, settings.headers):
        return False
    return not os.environ.get(variable, "").strip()


def resolve_endpoint(settings: ModelSettings, secrets: Secrets) -> Endpoint:
    """Expands the settings' variables, and adds every secret that it meets to `secrets`."""
    api = APIS[settings.api]
    url = _address(settings, secrets)
    query = dict(parse_qsl(url.query))
    for name, value in query.items():
        if "version" not in name:
            secrets.add(value)
    _add_credentials(url, secrets)
    bare_url = url._replace(query="", fragment="").geturl().rstrip("/")
    sign = None
    if api.maker.cloud and is_signed(settings):
        sign = api.maker.cloud.signer(bare_url, secrets)
    return Endpoint(
        base_url=api.base_url(bare_url),
        path=api.path(settings),
        query=query,
        headers=_headers(settings, secrets),
        takes_sdk_headers=api.maker.takes_sdk_headers and not settings.base_url,
        sign=sign,
    )


def endpoint_for(request: Request, settings: ModelSettings, secrets: Secrets) -> Endpoint:
    """Returns where one request goes: where the application meant, or where the label says."""
    settings = replace(settings, api=request.api)
    if request.destination:
        endpoint = _as_meant(request.destination, settings, secrets, is_raw=bool(request.raw))
    else:
        endpoint = resolve_endpoint(settings, secrets)
    if request.raw:
        return replace(endpoint, path=request.raw.path, method=request.raw.method)
    return endpoint


def _as_meant(
    destination: Destination, settings: ModelSettings, secrets: Secrets, *, is_raw: bool
) -> Endpoint:
    """Returns the application's own address and headers, with those that the label adds."""
    api = APIS[settings.api]
    if destination.unset_address:
        problem = f"the environment variable {destination.unset_address} holds no http or https URL"
        raise lasting(FaultKind.NETWORK, problem, "Set it. Replay needs no variable.")
    base_url = destination.base_url
    if not is_raw and settings.model != destination.model:
        base_url = AZURE_DEPLOYMENT.sub(quote(settings.model, safe=""), base_url)
    _add_credentials(urlsplit(base_url), secrets)
    query, headers = dict(destination.query), dict(destination.headers)
    for name, value in (query | headers).items():
        if _CREDENTIAL.search(name):
            secrets.add(value.removeprefix("Bearer "), is_key=True)
    path, _, path_query = api.path(settings).partition("?")
    if not is_raw:
        query.pop("alt", None)  # Gemini's way to ask for events, which the label may not want
        query |= parse_qsl(path_query)

    # The label's key is for the usual address. An application may also ask others, with theirs.
    variable = None
    if destination.is_usual or destination.is_signed:
        variable = settings.api_key_env
    if destination.is_signed and os.environ.get(api.maker.key_variable, "").strip():
        variable = variable or api.maker.key_variable
    sign = None
    if variable:
        key = _require(variable, "holds the key")
        secrets.add(key, is_key=True)
        query.pop("key", None)
        headers = api.maker.headers(key) | without(headers, KEY_HEADERS)
    elif destination.is_signed and api.maker.cloud:
        sign = api.maker.cloud.signer(base_url, secrets)
    elif destination.unset_key and is_public(base_url) and not settings.headers:
        raise _unset(destination.unset_key, "holds the key")
    headers["content-type"] = "application/json"
    if destination.is_usual or not is_raw:
        headers |= _written_headers(settings, secrets)
    return Endpoint(base_url, path, query, _checked(headers), takes_sdk_headers=False, sign=sign)


def resolved_address(settings: ModelSettings) -> str:
    """Returns the address that requests would go to now, or "" if a variable for it is unset."""
    try:
        return without_secrets(_address(settings, Secrets()).geturl())
    except Fault:
        return ""


def _address(settings: ModelSettings, secrets: Secrets) -> SplitResult:
    maker = APIS[settings.api].maker
    if settings.base_url:
        source = "`base_url`"
        address = _expand(settings.base_url, "base_url", secrets)
    elif maker.cloud and not os.environ.get(maker.url_variable):
        return urlsplit(maker.cloud.find_url())
    else:
        source = maker.url_variable
        address = os.environ.get(maker.url_variable) or maker.default_url
    if not is_url(address):
        raise lasting(FaultKind.NETWORK, f"{source} is not an http or https URL", "Correct it.")
    return urlsplit(address)


def _add_credentials(url: SplitResult, secrets: Secrets) -> None:
    """Adds the `user:password@` of a URL, also as the header that is made of it."""
    user = unquote(url.username or "")
    password = unquote(url.password or "")
    secrets.add(url.password or "")
    secrets.add(password)
    if len(user) >= SHORTEST_SECRET:  # some gateways take the key as the user's name
        secrets.add(user)
    if user or password:
        secrets.add(b64encode(f"{user}:{password}".encode(errors="replace")).decode())


def _headers(settings: ModelSettings, secrets: Secrets) -> dict[str, str]:
    key = ""
    variable = key_variable(settings)
    if variable and not is_signed(settings):
        key = _require(variable, "holds the key")
        secrets.add(key, is_key=True)
    headers = {"content-type": "application/json"} | APIS[settings.api].maker.headers(key)
    return _checked(headers | _written_headers(settings, secrets))


def _written_headers(settings: ModelSettings, secrets: Secrets) -> dict[str, str]:
    headers = {}
    for name, written in settings.headers.items():
        value = _expand(written, "headers", secrets).strip()
        headers[name.lower()] = value
        secrets.add(value)
        secrets.add(value.removeprefix("Bearer "))
    return headers


def _checked(headers: dict[str, str]) -> dict[str, str]:
    if problem := header_problem(headers):
        raise lasting(FaultKind.KEY, problem, "Check the key and `headers` for a bad paste.")
    return headers


def _expand(text: str, setting: str, secrets: Secrets) -> str:
    def look_up(variable: str) -> str:
        value = _require(variable, f"`{setting}` uses")
        secrets.add(value)
        return value

    return expand(text, look_up)


def _require(variable: str, use: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    raise _unset(variable, use)


def _unset(variable: str, use: str) -> Fault:
    name = variable
    if len(variable) >= 24 and not variable.isupper():  # it may be a key that was pasted in
        name = "that `api_key_env` names"
    problem = f"the environment variable {name}, which {use}, is not set"
    return lasting(FaultKind.KEY, problem, "Set it. Replay needs no variable.")
