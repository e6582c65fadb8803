"""Anthropic's Message Batches API: the requests go in one body, and the results are at a URL."""

from collections.abc import Iterator
from urllib.parse import quote

from misroute.apis import wire
from misroute.apis.batches import Batch, BatchApi, Item, Pieces, Server, Stage
from misroute.apis.faults import Fault
from misroute.core.jsontext import JsonObject

_ENDINGS = ("succeeded", "errored", "canceled", "expired")


class MessageBatches(BatchApi):
    most_requests = 100_000
    most_bytes = 255_000_000  # of 256 MB
    path = "/messages/batches"
    cursor = "after_id"

    def item(self, item_id: str, payload: str) -> str:
        return f'{{"custom_id":"{item_id}","params":{payload}}}'

    def create(self, server: Server, items: Pieces, upload: str) -> JsonObject:
        def body() -> Iterator[str]:
            before = '{"requests":['
            for item in items():
                yield before + item
                before = ","
            yield "]}"

        return server.post(self.path, body, "application/json")

    def read(self, described: JsonObject) -> Batch:
        counts = wire.as_object(described.get("request_counts"))
        done = sum(wire.as_count(counts.get(ending)) for ending in _ENDINGS)
        stage = Stage.RUNNING
        if described.get("processing_status") == "ended":
            stage = Stage.ENDED
            if counts.get("canceled"):
                stage = Stage.CANCELLED
        results = wire.as_text(described.get("results_url"))
        if described.get("archived_at"):
            results = ""
        total = done + wire.as_count(counts.get("processing"))
        return Batch(wire.as_text(described.get("id")), stage, total, done, results)

    def results(self, server: Server, batch: Batch) -> Iterator[Item]:
        for line in self._download(server, batch):
            result = wire.as_object(line.get("result"))
            body = None
            if result.get("type") == "succeeded":
                body = wire.as_object(result.get("message"))
            yield Item(wire.as_text(line.get("custom_id")), body)

    def _download(self, server: Server, batch: Batch) -> Iterator[JsonObject]:
        """A gateway may pass on Anthropic's own URL, which gets no key. So it is asked first."""
        if not server.is_own(batch.results):
            try:
                yield from server.download(f"{self.path}/{quote(batch.id, safe='')}/results")
                return
            except Fault as fault:
                if fault.transient:
                    raise
        yield from server.download(batch.results)
