"""The calls to one model's batch API. Like `Connection`, it lets no secret out."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import TypeVar
from urllib.parse import quote, urlsplit

import tenacity

from misroute.apis import wire
from misroute.apis.batches import Batch, Pieces
from misroute.apis.credentials import Secrets
from misroute.apis.faults import Fault, FaultKind
from misroute.apis.request import Request
from misroute.apis.table import APIS
from misroute.client.client import retry_delay
from misroute.client.connection import shielded
from misroute.client.endpoint import Endpoint, resolve_endpoint
from misroute.client.masking import with_secrets, without_secrets
from misroute.client.transport import Transport
from misroute.core.answers import Response
from misroute.core.jsontext import JsonObject, compact, without
from misroute.core.models import Model, is_url
from misroute.core.variables import ENVIRONMENT_LOCK
from misroute.files.disk import as_bytes
from misroute.files.jsonfile import parse_json

_T = TypeVar("_T")
_PAGE = 100  # batches


class BatchServer:
    """Its methods raise Fault. Call those that send through `once` or `retrying`."""

    def __init__(self, model: Model) -> None:
        api = APIS[model.settings.api].batches
        assert api is not None
        self.model = model
        self.api = api
        self._secrets = Secrets()
        self._transports: dict[str, Transport] = {}
        self._endpoint = self.once(lambda: resolve_endpoint(model.settings, self._secrets))

    def once(self, work: Callable[[], _T]) -> _T:
        return shielded(work, self._secrets)

    def retrying(self, work: Callable[[], _T]) -> _T:
        """Does the work again after a transient fault, as often as the label's `retries` says."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda e: isinstance(e, Fault) and e.transient),
            stop=tenacity.stop_after_attempt(self.model.settings.retries + 1),
            wait=retry_delay,
            reraise=True,
        )
        return retrying(lambda: self.once(work))

    def close(self) -> None:
        for transport in self._transports.values():
            transport.close()

    def item(self, item_id: str, request: Request) -> str:
        """Returns a request as it is sent in a batch: unstreamed, and with its secrets."""
        request = replace(request, body=without(request.body, ["stream", "stream_options"]))
        return self.api.item(item_id, with_secrets(request.payload, self.model.vault))

    def response(self, body: JsonObject, request: Request | None) -> Response:
        """Returns an item's answer as it may be stored. Its request is not always known."""
        text = without_secrets(compact(body), self.model.vault.finder)
        asked = replace(request, marks=None).payload if request else ""
        text = self._secrets.scrub_answer(text, asked)
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return Response(200, "application/json", text, recorded_at=now, in_batch=True)

    def read(self, described: JsonObject) -> Batch:
        batch = self.api.read(described)
        if not batch.id:
            raise Fault(FaultKind.SERVER, "the response describes no batch", transient=True)
        problem = self.model.vault.finder.mask(self._secrets.scrub_message(batch.problem))
        return replace(batch, problem=problem)

    def fetch(self, batch_id: str) -> Batch:
        return self.read(self.get(f"{self.api.path}/{quote(batch_id, safe='')}"))

    def pages(self) -> Iterator[list[Batch]]:
        """Yields the account's batches, the newest first."""
        cursor = ""
        while True:
            page = self.get(f"{self.api.path}?limit={_PAGE}{cursor}")
            if not isinstance(page.get("data"), list):
                raise Fault(FaultKind.REJECTED, "the response is no list of batches")
            batches = [self.read(wire.as_object(each)) for each in page["data"]]
            yield batches
            if not (batches and page.get("has_more")):
                return
            cursor = f"&{self.api.cursor}={quote(batches[-1].id, safe='')}"

    def get(self, path: str) -> JsonObject:
        endpoint = replace(self._endpoint, path=path, method="GET")
        return _parse(b"".join(self._lines(endpoint)))

    def post(self, path: str, body: Pieces, content_type: str) -> JsonObject:
        length = sum(len(as_bytes(piece)) for piece in body())
        described = {"content-type": content_type, "content-length": str(length)}
        endpoint = replace(self._endpoint, path=path, headers=self._endpoint.headers | described)
        return _parse(b"".join(self._lines(endpoint, map(as_bytes, body()))))

    def download(self, path_or_url: str) -> Iterator[JsonObject]:
        """Another server gets no key, and no other header of the label's."""
        endpoint = replace(self._endpoint, path=path_or_url, method="GET")
        if is_url(path_or_url):
            url = urlsplit(path_or_url)
            rest = url._replace(scheme="", netloc="", fragment="").geturl()
            if self.is_own(path_or_url):
                url = urlsplit(endpoint.base_url)
            else:
                endpoint = Endpoint("", "", {}, {}, takes_sdk_headers=False, method="GET")
            endpoint = replace(endpoint, base_url=f"{url.scheme}://{url.netloc}", path=rest)
        for line in self._lines(endpoint):
            if line.strip():
                yield _parse(line)

    def is_own(self, url: str) -> bool:
        return _origin(url) == _origin(self._endpoint.base_url)

    def _lines(self, endpoint: Endpoint, body: Iterator[bytes] | None = None) -> Iterator[bytes]:
        if endpoint.base_url not in self._transports:
            with ENVIRONMENT_LOCK:
                transport = Transport(endpoint.base_url, self.model.settings.timeout)
            self._transports[endpoint.base_url] = transport
        try:
            yield from self._transports[endpoint.base_url].lines(endpoint, body)
        except Fault as fault:
            fault.detail = self.model.vault.finder.mask(fault.detail)
            raise


def _origin(address: str) -> tuple[str, str | None, int]:
    url = urlsplit(address)
    return url.scheme, url.hostname, url.port or {"https": 443}.get(url.scheme, 80)


def _parse(data: bytes) -> JsonObject:
    try:
        return wire.as_object(parse_json(data.decode("utf-8", "replace")))
    except ValueError as error:
        detail = f"the response is not JSON ({error})"
        raise Fault(FaultKind.SERVER, detail, transient=True) from None
