"""A model of a suite: its label, its settings, and the place that names it."""

import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from ipaddress import ip_address
from typing import Protocol
from urllib.parse import parse_qsl, urlsplit

from misroute.core.errors import Location
from misroute.core.jsontext import JsonObject, compact, digest
from misroute.core.secrets import is_secret_name
from misroute.core.tool import Api
from misroute.core.vault import Vault

_LOCAL_DOMAINS = (".localhost", ".local", ".internal", ".lan", ".home.arpa", ".svc", ".ts.net")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_LOOPBACK = re.compile(r"^(127\.0\.0\.1|\[::1\])(?=:|$)")
# What an API adds to a server's address. A `base_url` may have the version or the method, or not.
_API_PATH = re.compile(
    r"(/v1|/v1beta)?/*(/chat/completions|/responses|/messages)*"
    r"(/(models|tunedModels)/.*:\w+Content|/model/[^/]+/converse)?$"
)


@dataclass(frozen=True, eq=False)
class ModelSettings:
    """What a suite says of one model. docs/providers.md describes each setting."""

    model: str
    api: Api
    base_url: str | None = field(repr=False)  # it may hold a key
    api_key_env: str | None
    stream: bool
    params: JsonObject
    headers: dict[str, str] = field(repr=False)
    price: dict[str, float] | None
    timeout: float
    retries: int
    cache: bool = True


@dataclass(frozen=True, repr=False)  # a repr would show the secrets
class Destination:
    """Where an application meant a request to go, and with what. It is never stored."""

    api: Api
    base_url: str
    path: str  # the API's own part of the address
    query: tuple[tuple[str, str], ...] = ()
    headers: tuple[tuple[str, str], ...] = ()  # with real keys, and names in lower case
    model: str = ""  # the one that the application asked for
    is_usual: bool = False  # whether it is the address to which the maker's usual key goes
    is_signed: bool = False  # whether the application signed the request, as a cloud wants
    unset_key: str = ""  # a variable whose stand-in the request holds, and which has no value
    unset_address: str = ""  # likewise for the address


class HostOfModel(Protocol):
    """A program, such as Codex, that stands between a case and its model."""

    @property
    def title(self) -> str:
        """Its name and version."""

    @property
    def sources(self) -> dict[str, str]:
        """By tool or skill: what the host also chooses it by, such as its server's name."""

    def close(self) -> None:
        """Ends its process, if it has one."""


@dataclass(frozen=True, eq=False)
class Model:
    label: str
    settings: ModelSettings
    at: Location  # of the label
    named_at: str = ""  # the file and line of its `model` key, as seen from the project's root
    written: frozenset[str] = frozenset()  # the settings that the suite gives, and not a default
    vault: Vault = field(default_factory=Vault)  # the secrets that its requests may hold
    destination: Destination | None = None  # an application's; it counts without `base_url` only
    host: HostOfModel | None = None

    @cached_property
    def public_url(self) -> str | None:
        """`base_url` as written, without the parts of a URL that can hold a secret."""
        if self.settings.base_url is None:
            return None
        return without_secrets(self.settings.base_url).rstrip("/")

    @cached_property
    def sent_with(self) -> str:
        """A short digest of its headers and query as written, without keys, or else empty."""
        query = (self.settings.base_url or "").partition("?")[2]
        pairs = []
        for name, value in [*self.settings.headers.items(), *parse_qsl(query)]:
            if not is_secret_name(name.upper().replace("-", "_")):
                pairs.append((name.lower(), value))
        if not pairs:
            return ""
        return digest(compact(sorted(pairs)))[:6]  # too short to confirm a guess at a value


def without_secrets(address: str) -> str:
    """Returns a URL without its user, password, query and fragment. Raises ValueError."""
    url = urlsplit(address)
    host = url.netloc.rpartition("@")[2]
    return url._replace(netloc=host, query="", fragment="").geturl()


@lru_cache(maxsize=256)
def server_of(request_url: str) -> str:
    """Returns the server that a request goes to, in one spelling. No variable is expanded."""
    try:
        url = urlsplit(without_secrets(request_url))
    except ValueError:
        return request_url
    host = url.netloc
    if "${" not in host:
        host = host.lower()
    host = _LOOPBACK.sub("localhost", host.removesuffix(_DEFAULT_PORTS.get(url.scheme, "")))
    return url._replace(netloc=host, path=_API_PATH.sub("", url.path)).geturl()


def is_url(text: str) -> bool:
    try:
        url = urlsplit(text)
    except ValueError:
        return False
    return url.scheme in ("http", "https") and bool(url.netloc)


def is_public(url: str) -> bool:
    """Returns whether the address is on the internet. One that a variable hides may not be."""
    if not is_url(url):
        return False
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        return ip_address(host).is_global
    except ValueError:
        return "." in host and not host.endswith(_LOCAL_DOMAINS)
