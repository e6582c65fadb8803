"""One HTTP exchange through the openai SDK, bounded in time and size. Imported when live only.

If no exchange comes about, it finds the proxy or certificate variable that is the cause.
"""

import importlib
import importlib.util
import inspect
import os
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import openai

from misroute.apis.credentials import filter_http_logs, without_http_logs
from misroute.apis.faults import Fault, FaultKind, classify, lasting
from misroute.apis.wire import as_object
from misroute.client.endpoint import Endpoint
from misroute.client.rate_limit import RetryHeaders, read_retry_headers
from misroute.core import limits
from misroute.core.answers import Response
from misroute.files.jsonfile import parse_json

# The library that the installed SDK is built on: httpx before openai 3, and httpx2 from then on.
_SDK_CLIENT = openai.DefaultHttpxClient.__bases__[0]
http: Any = importlib.import_module(_SDK_CLIENT.__module__.partition(".")[0])
# Late SDKs look into the other of the two whenever it is among the loaded modules. They fail if
# another thread is half through importing it, as one that runs a user's filter may be.
for _library in ("httpx", "httpx2"):
    if importlib.util.find_spec(_library):
        importlib.import_module(_library)
# Early SDKs take bytes as `body`. Later ones warn of that, and have `content` for them.
_BYTES_ARGUMENT = "body"
if "content" in inspect.signature(openai.OpenAI.post).parameters:
    _BYTES_ARGUMENT = "content"

_CONNECT_SECONDS = 10
_HARMLESS_HEADERS = ("accept", "content-type", "user-agent")


@dataclass(frozen=True, repr=False)
class _Received:
    status: int
    headers: Mapping[str, str]
    body: bytes


class _ErrorStatus(openai.OpenAIError):
    """Carries an error response past the SDK, which would read it without a limit."""

    def __init__(self, received: _Received) -> None:
        self.received = received


class _TooLarge(openai.OpenAIError):
    """The response is past the limit."""


class Transport:
    """Sends to one server. Its faults and frames hold secrets, which `Connection` keeps in."""

    def __init__(self, base_url: str, timeout: float) -> None:
        self._base_url = base_url
        self._timeout = timeout
        try:
            http.URL(base_url)
        except http.InvalidURL:
            problem = "`base_url` has a host, port or character that a URL can't have"
            raise lasting(FaultKind.NETWORK, problem, "Correct it.") from None
        self._http = self._http_client()
        self._sdk = openai.OpenAI(
            api_key="unused",  # the headers decide
            base_url=base_url,
            max_retries=0,
            timeout=http.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
            http_client=self._http,
        )
        filter_http_logs()

    def send(self, endpoint: Endpoint, payload: str) -> tuple[Response, RetryHeaders]:
        """Returns the response, and what its headers say about the next request."""
        started = time.monotonic()
        with without_http_logs():
            received = self._exchange(endpoint, payload, started)
        latency = time.monotonic() - started
        response = Response(
            received.status,
            received.headers.get("content-type", ""),
            received.body.decode("utf-8", "replace"),
            recorded_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            latency=round(latency, 3),
        )
        return response, read_retry_headers(received.status, received.headers)

    def lines(self, endpoint: Endpoint, body: Iterator[bytes] | None) -> Iterator[bytes]:
        """Yields a response's lines, for a batch: neither it nor the body is ever held whole."""
        headers = {}
        for name, value in {**self._sdk.default_headers, **self._headers_for_sdk(endpoint)}.items():
            if isinstance(value, str):
                headers[name] = value
        options = {"headers": headers, "content": body, "timeout": self._sdk.timeout}
        try:
            with (
                without_http_logs(),
                self._http.stream(endpoint.method, _url(endpoint), **options) as raw,
            ):
                rest = b""
                for chunk in raw.iter_bytes():
                    *whole, rest = (rest + chunk).split(b"\n")
                    if len(rest) > limits.RESPONSE_BYTES:
                        raise _TooLarge
                    yield from whole
                yield rest
        except _ErrorStatus as error:
            raise _refusal(error.received) from None
        except (_TooLarge, http.HTTPError, http.InvalidURL, OSError) as error:
            raise self._fault(error) from None

    def close(self) -> None:
        self._sdk.close()

    def _http_client(self) -> Any:
        verify: ssl.SSLContext | bool = True
        if http.URL(self._base_url).scheme == "http":
            verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loads no authority, and trusts none
        try:
            return http.Client(
                verify=verify,
                limits=http.Limits(max_connections=None, max_keepalive_connections=None),
                event_hooks={"response": [self._intercept_error]},
            )
        except (ImportError, OSError, ValueError, http.InvalidURL):
            for problem, remedy in _unusable_variables():
                raise lasting(FaultKind.NETWORK, problem, remedy) from None
            raise

    def _headers_for_sdk(self, endpoint: Endpoint) -> dict[str, Any]:
        """Returns the endpoint's headers, and an `Omit` for each that the SDK must not add."""
        sdk_names = ["Authorization", *self._sdk.default_headers]
        headers: dict[str, Any] = {"authorization": openai.Omit()}
        # The SDK makes headers of OPENAI_* variables, which are not meant for other hosts.
        if not endpoint.takes_sdk_headers:
            for name in sdk_names:
                if name.lower() not in _HARMLESS_HEADERS:
                    headers[name.lower()] = openai.Omit()
        headers |= endpoint.headers
        # A header replaces the SDK's own only if it is spelt the same.
        spelling = {name.lower(): name for name in sdk_names}
        respelt = {}
        for name, value in headers.items():
            respelt[spelling.get(name, name)] = value
        return respelt

    def _exchange(self, endpoint: Endpoint, payload: str, started: float) -> _Received:
        url = _url(endpoint)
        body = payload.encode("utf-8", "backslashreplace")
        send: Any = partial(self._sdk.post, **{_BYTES_ARGUMENT: body})
        if endpoint.method == "GET":
            send = self._sdk.get
        headers = self._headers_for_sdk(endpoint)
        try:
            if endpoint.sign:
                headers |= endpoint.sign(url, body)
            raw = send(url, cast_to=http.Response, options={"headers": headers}, stream=True)
            return self._read(raw, started)
        except (openai.OpenAIError, http.HTTPError, http.InvalidURL, OSError) as error:
            cause: BaseException = error
            if isinstance(error, openai.APIConnectionError) and error.__cause__:
                cause = error.__cause__  # early SDKs wrap even what our own hook raises
            if isinstance(cause, _ErrorStatus):
                return cause.received
            raise self._fault(cause) from None

    def _intercept_error(self, raw: Any) -> None:
        if not raw.is_success:
            raise _ErrorStatus(self._read(raw, time.monotonic()))

    def _read(self, raw: Any, started: float) -> _Received:
        body = bytearray()
        try:
            for chunk in raw.iter_bytes():
                body += chunk
                if len(body) > limits.RESPONSE_BYTES:
                    raise _TooLarge
                if time.monotonic() - started > self._timeout:
                    raise http.ReadTimeout("still sending")
        finally:
            raw.close()
        return _Received(raw.status_code, raw.headers, bytes(body))

    def _fault(self, cause: BaseException) -> Fault:
        if isinstance(cause, _TooLarge):
            megabytes = limits.RESPONSE_BYTES // limits.MB
            detail = f"the response is larger than the limit of {megabytes} MB"
            remedy = "Check `base_url`, or bound the answer's length in `params`."
            return Fault(FaultKind.SERVER, detail, remedy=remedy)
        if isinstance(cause, http.ConnectError | http.ConnectTimeout | http.ProxyError):
            remedy = connection_remedy(self._base_url, str(cause))
            detail = f"can't connect: {cause}"
            return Fault(FaultKind.NETWORK, detail, remedy=remedy, transient=True, fatal=True)
        if isinstance(cause, http.TimeoutException):
            remedy = "Raise the model's `timeout`, or lower --misroute-concurrency."
            detail = f"timed out after {self._timeout:g} s"
            return Fault(FaultKind.NETWORK, detail, remedy=remedy, transient=True)
        return Fault(FaultKind.NETWORK, f"the connection broke: {cause}", transient=True)


def _url(endpoint: Endpoint) -> str:
    url = endpoint.base_url + endpoint.path
    if endpoint.query:
        url += ("&" if "?" in url else "?") + urlencode(endpoint.query, quote_via=quote)
    return url


def _refusal(received: _Received) -> Fault:
    error: Any = received.body.decode("utf-8", "replace")
    with suppress(ValueError):
        error = as_object(parse_json(error)).get("error") or error
    fault = classify(received.status, error)
    fault.asked_wait = read_retry_headers(received.status, received.headers).wait
    return fault


def _unusable_variables() -> Iterator[tuple[str, str]]:
    """Yields the problem and remedy of each variable with which no HTTP client can be made.

    No message repeats a proxy's URL, which may hold a password.
    """
    for name in filter(None, map(_variable, ("all_proxy", "https_proxy", "http_proxy"))):
        url = os.environ[name]
        if "://" not in url:
            url = f"http://{url}"
        try:
            http.Proxy(url)
        except Exception:
            remedy = f"Write it as http://HOST:PORT or socks5://HOST:PORT, or unset {name}."
            yield f"{name} is not the URL of a proxy that can be used", remedy
        if url.lower().startswith("socks") and importlib.util.find_spec("socksio") is None:
            remedy = f"Install it (pip install socksio), or unset {name}."
            yield f"{name} names a SOCKS proxy, which needs the package socksio", remedy
    if path := os.environ.get("SSL_CERT_FILE"):
        remedy = "Point it at a file of PEM certificates, or unset SSL_CERT_FILE."
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
        except ssl.SSLError:
            yield "SSL_CERT_FILE names a file that holds no certificates", remedy
        except OSError as error:
            yield f"SSL_CERT_FILE names no file that can be read: {error.strerror}", remedy
    if os.environ.get("SSLKEYLOGFILE"):
        try:
            ssl.create_default_context()  # which opens that file
        except OSError as error:
            remedy = "Correct it, or unset SSLKEYLOGFILE."
            yield f"SSLKEYLOGFILE names no file that can be written: {error.strerror}", remedy
    if exempt := _variable("no_proxy"):  # the one variable left that the library reads
        remedy = f"Write it as hosts with commas between them, or unset {exempt}."
        yield f"{exempt} holds an entry that can't be read", remedy


def connection_remedy(base_url: str, error: str) -> str:
    """Returns what to check when no connection could be made."""
    if "certificate" in error.lower():
        return _certificate_remedy()
    url = urlsplit(base_url)
    variable = _variable(f"{url.scheme}_proxy") or _variable("all_proxy")
    exempt = os.environ.get(_variable("no_proxy") or "NO_PROXY", "")
    if variable and not proxy_bypass_environment(url.hostname or "", {"no": exempt}):
        return (
            f"Requests go through the proxy in {variable}. Check that proxy and `base_url`, "
            "or add the server's host to NO_PROXY."
        )
    return "Start the server, or check `base_url` and the network."


def _variable(name: str) -> str | None:
    """Returns the spelling of a proxy variable that is in force: lower case wins."""
    for spelling in (name, name.upper()):
        if os.environ.get(spelling):
            return spelling
    return None


def _certificate_remedy() -> str:
    if os.environ.get("SSL_CERT_FILE"):
        return "Add the server's authority to the file in SSL_CERT_FILE, or unset that variable."
    if os.environ.get("SSL_CERT_DIR"):
        return (
            "SSL_CERT_DIR must name a folder that holds the server's authority, prepared with "
            "`openssl rehash`. Correct it, or unset it."
        )
    return "Check `base_url`. For a private authority, name its certificate in SSL_CERT_FILE."
