"""Tells an application's requests to models from its other traffic, whatever the host."""

import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import SplitResult, parse_qsl, urlsplit

from misroute.apis.credentials import KEY_HEADERS
from misroute.apis.openai_shared import AZURE_DEPLOYMENT
from misroute.apis.serving import RawRequest, Route
from misroute.apis.table import APIS
from misroute.app.proxy.exchanges import Exchange, error_reply
from misroute.app.proxy.variables import Address, Variables
from misroute.core import limits
from misroute.core.jsontext import JsonObject
from misroute.core.models import Destination, is_url, server_of
from misroute.core.text import shorten
from misroute.core.tool import Api
from misroute.files.jsonfile import parse_json

_VIA_VARIABLE = re.compile(r"/~(\w+)(.*)")
_NO_MODELS = re.compile(r"(/v1)?(/health\w*|/traces/ingest|/api/hello)?")
# The headers that belong to one connection, one encoding of the body, one attempt or one SDK.
_NOT_FORWARDED = re.compile(
    r"host|connection|keep-alive|te|upgrade|expect|transfer-encoding|accept-encoding|proxy-.*"
    r"|content-(length|encoding|type)|x-stainless-(retry-count|.*timeout)|idempotency-key"
    r"|traceparent|tracestate|baggage|sentry-trace|x-(ms-)?(client-)?request-id|amz-sdk-.*"
    r"|x-amz-(date|security-token|content-sha256)|x-stainless-raw-response"
)
_READABLE = "Chat Completions, Responses, Messages, Gemini's generateContent or Converse"
_LARGEST_OTHER_BODY = limits.MB  # of those that are looked into, though their path says nothing


@dataclass(frozen=True, repr=False)
class Head:
    """A request without its body."""

    method: str
    url: SplitResult
    headers: dict[str, str]  # by their names in lower case


class _Match(NamedTuple):
    api: Api
    role: str  # the field of `Routes` that holds it
    route: Route
    start: int  # of the API's own part of the path


class _Unreadable(Exception):
    """Its argument says what is wrong with a body."""


class Classifier:
    def __init__(
        self, variables: Variables, port: int, on_exchange: Callable[[Exchange], None]
    ) -> None:
        self.variables = variables
        self._port = port
        self._on_exchange = on_exchange

    def is_provider(self, url: SplitResult) -> bool:
        """Whether nothing but models is at this address."""
        host = url.hostname or ""
        if self._is_ours(url) or self.variables.is_cut_off:
            return True
        return any(re.fullmatch(api.serving.routes.hosts, host) for api in APIS.values())

    def needs_body(self, head: Head) -> bool:
        """Whether the request may be one to a model. Any other is passed on as it arrives."""
        if self.is_provider(head.url) or _is_from_sdk(head) or any(self._matches(head)):
            return True
        length = head.headers.get("content-length", "")
        is_small = length.isdigit() and int(length) <= _LARGEST_OTHER_BODY
        return is_small and "json" in head.headers.get("content-type", "")

    def take(self, head: Head, data: bytes) -> Exchange | None:
        """Returns the exchange for a request to a model, and reports it. None for other traffic."""
        if self._is_ours(head.url):
            path = _VIA_VARIABLE.sub(r"\2", head.url.path).rstrip("/")
            if _NO_MODELS.fullmatch(path):
                exchange = Exchange()
                exchange.respond(*error_reply("only models are here", 404))
                return exchange
        found = self._exchange(head, data)
        if found is not None:
            self._on_exchange(found)
        return found

    def refuse(self, reason: str) -> Exchange:
        exchange = Exchange(refusal=reason)
        self._on_exchange(exchange)
        return exchange

    def _exchange(self, head: Head, data: bytes) -> Exchange | None:
        body: JsonObject = {}
        flaw = ""
        try:
            body = _read_body(data, head.headers.get("content-encoding", ""))
        except _Unreadable as error:
            flaw = str(error)
        is_provider = self.is_provider(head.url) or _is_from_sdk(head)
        is_for_model = is_provider or self._has_signs(head)
        for match in self._matches(head):
            keys = match.route.keys
            if not (is_for_model or (keys is not None and body.keys() >= set(keys))):
                continue
            if match.role == "unreadable":
                return _refused(f"uses {match.route.kind}, which misroute can't read")
            if flaw:
                return Exchange(refusal=f"the application's request to {_shown(head)} {flaw}")
            return self._readable(head, body, match)
        is_chat = isinstance(body.get("model"), str) and isinstance(body.get("messages"), list)
        if is_provider or (is_chat and (is_for_model or "tools" in body)):
            return _refused(f"sent {head.method} {_shown(head)}, which misroute can't read")
        return None

    def _readable(self, head: Head, body: JsonObject, match: _Match) -> Exchange:
        path = _path(head)
        destination = self._destination(head, match)
        put_back = self.variables.put_back
        if match.role == "raw":
            raw = RawRequest(match.api, match.route.kind, head.method, destination.path, body)
            return Exchange(raw=raw, destination=destination, put_back=put_back)
        sent = APIS[match.api].serving.read(path, body)
        if sent is None:
            return _refused(f"sent {head.method} {_shown(head)}, which misroute can't read")
        if sent.fields.get("functions"):  # it would pass for a side request, and its call be run
            problem = "offers its tools as `functions`, which misroute can't read"
            return Exchange(refusal=f"the application {problem}. Have it offer them as `tools`.")
        destination = replace(destination, model=sent.model)
        return Exchange(sent=sent, destination=destination, put_back=put_back)

    def _matches(self, head: Head) -> Iterator[_Match]:
        """Yields the routes that fit the path. Those of the API that the request hints at lead."""
        path = _path(head)
        _, address = self._variable(head.url)

        def is_hinted(name: Api) -> tuple[bool, bool]:
            api = APIS[name]
            has_host = re.fullmatch(api.serving.routes.hosts, head.url.hostname or "") is not None
            is_named = address is not None and address.maker is api.maker
            return api.serving.routes.header in head.headers, has_host or is_named

        names = sorted(APIS, key=is_hinted, reverse=True)
        for role in ("raw", "chat", "unreadable"):
            for name in names:
                for route in getattr(APIS[name].serving.routes, role):
                    if route.method == head.method and (found := re.search(f"{route.path}$", path)):
                        yield _Match(name, role, route, found.start())

    def _has_signs(self, head: Head) -> bool:
        """Whether a request shows that it is for a model, by its key or by Azure's path."""
        if AZURE_DEPLOYMENT.search(head.url.path):
            return True
        credentials = [head.headers.get(name, "") for name in KEY_HEADERS]
        names = self.variables.keys_in(" ".join([*credentials, head.url.query]))
        return any(map(self.variables.is_model_key, names))

    def _is_ours(self, url: SplitResult) -> bool:
        return url.port == self._port and url.hostname in ("127.0.0.1", "localhost")

    def _variable(self, url: SplitResult) -> tuple[str, Address | None]:
        """Returns the variable from which the application took misroute's address, if any."""
        found = _VIA_VARIABLE.match(url.path)
        if found is None or not self._is_ours(url):
            return "", None
        return found[1], self.variables.addresses.get(found[1])

    def _destination(self, head: Head, match: _Match) -> Destination:
        api, variables = APIS[match.api], self.variables
        path = _path(head)
        before, own_path = path[: match.start], path[match.start :]
        name, address = self._variable(head.url)
        usual = variables.meant.get(api.maker.url_variable) or api.maker.default_url
        query = parse_qsl(head.url.query, keep_blank_values=True)
        authorization = head.headers.get("authorization", "")

        base_url = f"{head.url.scheme}://{head.url.netloc}{before}"
        unset_address = ""
        if self._is_ours(head.url):
            meant, _, more = (address.url if address else usual).partition("?")
            query += parse_qsl(more)
            base_url = meant.rstrip("/")
            if address is not None:
                rest = before.removeprefix(f"/~{name}")
                if not rest.startswith(address.suffix):
                    base_url = base_url.removesuffix(address.suffix)
                base_url += rest.removeprefix(address.suffix)
            if not is_url(meant):
                unset_address = name or api.maker.url_variable
            elif address is None or address.is_default:
                maker = (address and address.maker) or api.maker
                base_url = maker.in_region(base_url, path, authorization)
                if maker is api.maker:
                    base_url = api.base_url(base_url)

        headers = {}
        for header, value in head.headers.items():
            if not _NOT_FORWARDED.fullmatch(header):
                headers[header] = value
        is_signed = authorization.startswith("AWS4-")
        if is_signed:
            del headers["authorization"]
        said = " ".join([*headers.values(), head.url.geturl()])
        keys = variables.keys_in(said)
        variables.note_used([name, *keys], said)
        return Destination(
            match.api,
            variables.with_keys(base_url, for_model=True),
            own_path,
            query=self._with_keys(dict(query)),
            headers=self._with_keys(headers),
            is_usual=server_of(base_url) in (server_of(usual), server_of(api.maker.default_url)),
            is_signed=is_signed,
            unset_key=next((name for name, key in keys.items() if not key), ""),
            unset_address=unset_address,
        )

    def _with_keys(self, values: dict[str, str]) -> tuple[tuple[str, str], ...]:
        pairs = []
        for name, value in values.items():
            pairs.append((name, self.variables.with_keys(value, for_model=True)))
        return tuple(pairs)


def read_head(method: str, target: str, headers: dict[str, str], origin: str) -> Head:
    """`origin` is the scheme and host that hold if the target names none. Raises ValueError."""
    if target.startswith("/"):
        target = origin + target
    url = urlsplit(target, allow_fragments=False)
    if not url.hostname or url.port == 0:
        raise ValueError("no address")
    return Head(method, url, headers)


def _is_from_sdk(head: Head) -> bool:
    return "anthropic-version" in head.headers or "OpenAI/" in head.headers.get("user-agent", "")


def _refused(what: str) -> Exchange:
    return Exchange(refusal=f"the application {what}. Have it use {_READABLE}.")


def _shown(head: Head) -> str:
    return shorten(_VIA_VARIABLE.sub(r"\2", head.url.path), 120)


def _read_body(data: bytes, encoding: str) -> JsonObject:
    encoding = encoding.strip().lower()
    if encoding in ("gzip", "x-gzip", "deflate"):
        try:
            data = zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(
                data, limits.REQUEST_BYTES + 1
            )
        except zlib.error:
            raise _Unreadable(f"is not valid {encoding}. Turn its compression off.") from None
    elif encoding not in ("", "identity"):
        raise _Unreadable(f"is compressed with {shorten(encoding, 20)}. Use gzip, or none.")
    if len(data) > limits.REQUEST_BYTES:
        raise _Unreadable(f"is larger than the limit of {limits.REQUEST_BYTES // limits.MB} MB.")
    try:
        body = parse_json(data.decode("utf-8-sig", "replace") or "{}")
    except ValueError as error:
        raise _Unreadable(f"is not JSON that misroute can read: {error}.") from None
    if not isinstance(body, dict):
        raise _Unreadable("is no JSON object.")
    return body


def _path(head: Head) -> str:
    """Returns the path with plain colons, which some SDKs escape."""
    return re.sub("%3[aA]", ":", head.url.path.rstrip("/"))
