"""OpenAI's Batch API, which serves Responses too: a file of requests in, a file of results out."""

import os
from collections.abc import Iterator
from urllib.parse import quote

from misroute.apis import wire
from misroute.apis.batches import Batch, BatchApi, Item, Pieces, Server, Stage
from misroute.apis.faults import error_message
from misroute.core.jsontext import JsonObject, compact

_STAGES = {
    "completed": Stage.ENDED,
    "expired": Stage.ENDED,
    "failed": Stage.FAILED,
    "cancelled": Stage.CANCELLED,
}


class OpenAIBatches(BatchApi):
    most_requests = 50_000
    most_bytes = 199_000_000  # of 200 MB
    path = "/batches"
    cursor = "after"

    def __init__(self, endpoint: str) -> None:
        self._endpoint = endpoint

    def item(self, item_id: str, payload: str) -> str:
        head = f'"custom_id":"{item_id}","method":"POST","url":"{self._endpoint}"'
        return f'{{{head},"body":{payload}}}'

    def upload(self, server: Server, items: Pieces) -> str:
        boundary = os.urandom(16).hex()
        part = f"--{boundary}\r\nContent-Disposition: form-data; name="

        def form() -> Iterator[str]:
            yield f'{part}"purpose"\r\n\r\nbatch\r\n'
            yield f'{part}"file"; filename="misroute.jsonl"\r\n'
            yield "Content-Type: application/jsonl\r\n\r\n"
            for item in items():
                yield item + "\n"
            yield f"\r\n--{boundary}--\r\n"

        file = server.post("/files", form, f"multipart/form-data; boundary={boundary}")
        return wire.as_text(file.get("id"))

    def create(self, server: Server, items: Pieces, upload: str) -> JsonObject:
        body = {"input_file_id": upload, "endpoint": self._endpoint, "completion_window": "24h"}
        return server.post(self.path, lambda: [compact(body)], "application/json")

    def read(self, described: JsonObject) -> Batch:
        counts = wire.as_object(described.get("request_counts"))
        error = wire.first_object(wire.as_object(described.get("errors")).get("data"))
        # The other file, `error_file_id`, holds no answer.
        output = wire.as_text(described.get("output_file_id"))
        return Batch(
            id=wire.as_text(described.get("id")),
            stage=_STAGES.get(wire.as_text(described.get("status")), Stage.RUNNING),
            total=wire.as_count(counts.get("total")),
            done=wire.as_count(counts.get("completed")) + wire.as_count(counts.get("failed")),
            results=output,
            upload=wire.as_text(described.get("input_file_id")),
            problem=error_message(error or "no reason was given"),
        )

    def results(self, server: Server, batch: Batch) -> Iterator[Item]:
        for line in server.download(f"/files/{quote(batch.results, safe='')}/content"):
            response = wire.as_object(line.get("response"))
            body = None
            if response.get("status_code") == 200:
                body = wire.as_object(response.get("body"))
            yield Item(wire.as_text(line.get("custom_id")), body)
