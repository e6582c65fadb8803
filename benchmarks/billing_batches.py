"""OpenAI's and Anthropic's batch API, for the endpoint in billing.py.

A batch runs as soon as it is created, and all of its requests at once: none can read a cache entry
that another of the same batch writes. That is the worst that the providers' rules allow.
"""

import json

from billing import BATCH_SHARE, BillingServer, Handler, Json, Tariff


class BatchHandler(Handler):
    server: "BatchServer"

    def do_POST(self) -> None:
        if not self.path.endswith(("/files", "/batches")):
            super().do_POST()
            return
        data = self.rfile.read(int(self.headers["content-length"]))
        if self.path.endswith("/files"):
            self.server.upload = [line for line in data.split(b"\n") if line.startswith(b"{")]
            self.reply(b'{"id": "file-in"}')
        else:
            items = json.loads(data).get("requests") or list(map(json.loads, self.server.upload))
            self.reply(json.dumps(self.server.run(items)).encode())

    def do_GET(self) -> None:
        parts = self.path.partition("?")[0].split("/")
        if parts[-1] == "batches":
            reply = json.dumps({"data": list(reversed(self.server.batches.values()))})
        elif parts[-1] in ("content", "results"):
            reply = "\n".join(map(json.dumps, self.server.results[parts[-2]]))
        else:
            reply = json.dumps(self.server.batches[parts[-1]])
        self.reply(reply.encode())


class BatchServer(BillingServer):
    def __init__(self, tariff: Tariff) -> None:
        super().__init__(tariff, BatchHandler)
        self.upload: list[bytes] = []
        self.batches: dict[str, Json] = {}
        self.results: dict[str, list[Json]] = {}

    def run(self, items: list[Json]) -> Json:
        name = f"batch_{len(self.batches)}"
        bodies = [item.get("body") or item["params"] for item in items]
        results = self.results[name] = []
        for item, answer in zip(items, self.bill.answer_at_once(bodies, BATCH_SHARE), strict=True):
            result: Json = {"response": {"status_code": 200, "body": answer}}
            if "params" in item:
                result = {"result": {"type": "succeeded", "message": answer}}
            results.append({"custom_id": item["custom_id"], **result})
        batch: Json = {"status": "completed", "output_file_id": name}
        if "params" in items[0]:
            url = f"{self.url}/messages/batches/{name}/results"
            batch = {"processing_status": "ended", "results_url": url}
        self.batches[name] = {"id": name, **batch}
        return self.batches[name]
