"""One HTTP exchange through the openai SDK, bounded in time and size. Imported when live only."""

import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2
import openai

from misroute.core import limits
from misroute.core.answers import Response
from misroute.providers.endpoint import Endpoint
from misroute.providers.faults import Fault, FaultKind

_CONNECT_SECONDS = 10
_HARMLESS_HEADERS = ("accept", "content-type", "user-agent")


class _ErrorStatus(openai.OpenAIError):
    """Carries an error response past the SDK, which would read it without a limit."""

    def __init__(self, status: int, headers: httpx2.Headers, body: bytes) -> None:
        self.parts = (status, headers, body)


class Transport:
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._timeout = timeout
        self._sdk = openai.OpenAI(
            api_key="unused",  # the headers below decide
            base_url=endpoint.base_url,
            default_query=endpoint.query,
            max_retries=0,
            timeout=httpx2.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
            http_client=httpx2.Client(
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
                event_hooks={"response": [self._intercept_error]},
            ),
        )
        # The SDK adds headers from OPENAI_* variables, which are not meant for other hosts.
        to_openai = endpoint.is_default and "anthropic-version" not in endpoint.headers
        unwanted = [] if to_openai else list(self._sdk.default_headers)
        headers: dict[str, Any] = {
            name.lower(): openai.omit for name in ["authorization", *unwanted]
        }
        for name in _HARMLESS_HEADERS:
            headers.pop(name, None)
        headers |= endpoint.headers
        spelling = {name.lower(): name for name in ["Authorization", *self._sdk.default_headers]}
        self._headers = {spelling.get(name, name): value for name, value in headers.items()}

    def post(self, path: str, payload: str) -> tuple[Response, float | None]:
        """The response, and the seconds that it asks to wait before another attempt."""
        started = time.monotonic()
        try:
            status, headers, body = self._exchange(path, payload, started)
        except (openai.APIConnectionError, httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise self._network_fault(error) from None
        response = Response(
            status,
            headers.get("content-type", ""),
            body.decode("utf-8", "replace"),
            recorded_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            latency=round(time.monotonic() - started, 3),
        )
        return response, _retry_after(headers)

    def close(self) -> None:
        self._sdk.close()

    def _exchange(
        self, path: str, payload: str, started: float
    ) -> tuple[int, httpx2.Headers, bytes]:
        try:
            raw = self._sdk.post(
                path,
                cast_to=httpx2.Response,
                content=payload.encode("utf-8", "backslashreplace"),
                options={"headers": self._headers},
                stream=True,
            )
        except _ErrorStatus as error:
            return error.parts
        return raw.status_code, raw.headers, self._read(raw, started)

    def _intercept_error(self, raw: httpx2.Response) -> None:
        if not raw.is_success:
            raise _ErrorStatus(raw.status_code, raw.headers, self._read(raw, time.monotonic()))

    def _read(self, raw: httpx2.Response, started: float) -> bytes:
        body = bytearray()
        try:
            for chunk in raw.iter_bytes():
                body += chunk
                if len(body) > limits.RESPONSE_BYTES:
                    raise _TooLarge
                if time.monotonic() - started > self._timeout:
                    raise httpx2.ReadTimeout("still sending")
        finally:
            raw.close()
        return bytes(body)

    def _network_fault(self, error: Exception) -> Fault:
        cause = (error.__cause__ or error) if isinstance(error, openai.OpenAIError) else error
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.InvalidURL):
            remedy = "Start the server, or check `base_url` and the network."
            detail = f"can't connect: {cause}"
            return Fault(FaultKind.NETWORK, detail, remedy=remedy, transient=True, fatal=True)
        if isinstance(cause, httpx2.TimeoutException):
            remedy = "Raise the model's `timeout`, or lower --misroute-concurrency."
            detail = f"timed out after {self._timeout:g} s"
            return Fault(FaultKind.NETWORK, detail, remedy=remedy, transient=True)
        return Fault(FaultKind.NETWORK, f"the connection broke: {cause}", transient=True)


class _TooLarge(Fault, openai.OpenAIError):
    """An OpenAIError too, so that the SDK lets it through."""

    def __init__(self) -> None:
        megabytes = limits.RESPONSE_BYTES // limits.MB
        detail = f"the response is larger than the limit of {megabytes} MB"
        remedy = "Check `base_url`, or bound the answer's length in `params`."
        super().__init__(FaultKind.SERVER, detail, remedy=remedy)


def _retry_after(headers: httpx2.Headers) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if headers.get(name, "").replace(".", "", 1).isdecimal():
            return float(headers[name]) * unit
    try:
        moment = parsedate_to_datetime(headers.get("retry-after", ""))
    except ValueError:
        return None
    return max(0.0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time())
