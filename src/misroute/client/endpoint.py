"""Where a model's requests go, with which secrets. Read from the environment, when live only."""

import os
from base64 import b64encode
from dataclasses import dataclass
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from misroute.apis.credentials import Secrets
from misroute.apis.faults import Fault, FaultKind, lasting
from misroute.apis.spec import Signer
from misroute.apis.table import APIS
from misroute.core.models import ModelSettings, is_url, without_secrets
from misroute.core.secrets import SHORTEST_SECRET
from misroute.core.variables import expand, header_problem


@dataclass(frozen=True, repr=False)  # a repr would show the secrets
class Endpoint:
    base_url: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    takes_sdk_headers: bool
    sign: Signer | None = None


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
    for name, written in settings.headers.items():
        value = _expand(written, "headers", secrets).strip()
        headers[name.lower()] = value
        secrets.add(value)
        secrets.add(value.removeprefix("Bearer "))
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
    name = variable
    if len(variable) >= 24 and not variable.isupper():  # it may be a key that was pasted in
        name = "that `api_key_env` names"
    problem = f"the environment variable {name}, which {use}, is not set"
    raise lasting(FaultKind.KEY, problem, "Set it. Replay needs no variable.")
