"""A scripted model on loopback that also has OpenAI's and Anthropic's batch API."""

import email
import json
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlsplit

from support import bodies
from support.endpoint import Endpoint, Raw, Seen, _Handler


@dataclass
class Batch:
    id: str
    items: dict  # each request's body, by its id
    path: str
    file: str | None = None
    polls: int = 0
    results: list | None = None
    ending: str = "completed"
    errors: dict | None = None


@dataclass
class Call:
    stage: str  # list, upload, create, poll or download
    path: str
    headers: dict
    body: object = field(default=None, repr=False)


class BatchEndpoint(Endpoint):
    """`requests` has what was asked directly, and `batched` what a batch answered.

    `on` is called with each `Call` once that has taken effect, and may return a `Raw` to send in
    place of the response. `fate` gives a prompt's: succeeded, errored, expired or canceled.
    """

    def __init__(self):
        super().__init__()
        self._server.RequestHandlerClass = _BatchHandler
        self.batches = {}
        self.files = {}
        self.calls = []
        self.batched = []
        self.on = lambda call: None
        self.fate = lambda prompt: "succeeded"
        self.ending = "completed"  # of OpenAI's batches
        self.is_held = False  # then no batch ends
        self.page = 100
        self.results_at = self.url

    @property
    def sizes(self):
        return [len(batch.items) for batch in self.batches.values()]

    def add(self, items, path, file=None):
        name = f"batch_{len(self.batches)}"
        bodies_by_id = {item["custom_id"]: item.get("body") or item["params"] for item in items}
        assert len(bodies_by_id) == len(items)
        self.batches[name] = Batch(name, bodies_by_id, path, file)
        return self.batches[name]

    def serve(self, method, target, headers, data):
        stage, body, reply = self._serve(method, urlsplit(target), headers, data)
        self.calls.append(Call(stage, target, headers, body))
        return self.on(self.calls[-1]) or Raw(reply)

    def _serve(self, method, url, headers, data):
        parts = url.path.split("/")
        if parts[-1] == "files":
            head = f"content-type: {headers['content-type']}\r\n\r\n".encode()
            form = {}
            for part in email.message_from_bytes(head + data).get_payload():
                form[part.get_param("name", header="content-disposition")] = part.get_payload(
                    decode=True
                )
            name = f"file-{len(self.files)}"
            self.files[name] = [json.loads(line) for line in form["file"].splitlines()]
            return "upload", form, {"id": name, "object": "file"}
        if method == "POST":
            body = json.loads(data)
            if file := body.get("input_file_id"):
                batch = self.add(self.files[file], body["endpoint"], file)
            else:
                batch = self.add(body["requests"], "/v1/messages")
            return "create", body, self._describe(batch)
        if parts[-1] == "batches":
            names = list(reversed(self.batches))
            query = parse_qs(url.query)
            if after := query.get("after_id" if "messages" in parts else "after"):
                names = names[names.index(after[0]) + 1 :]
            listed = [self._describe(self.batches[name]) for name in names[: self.page]]
            return "list", None, {"data": listed, "has_more": len(names) > self.page}
        if parts[-1] in ("content", "results"):
            results = self.batches[parts[-2].removeprefix("out-")].results
            return (
                "download",
                None,
                "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in results),
            )
        batch = self.batches[parts[-1]]
        batch.polls += 1
        if batch.results is None and batch.polls > 1 and not self.is_held:
            self._run(batch)
        return "poll", None, self._describe(batch)

    def _run(self, batch):
        batch.results, batch.ending = [], self.ending
        if batch.ending == "failed":
            batch.errors = {"data": [{"message": "Enqueued token limit reached."}]}
            return
        for name, body in reversed(batch.items.items()):
            seen = Seen(batch.path, {}, body)
            fate, message = self.fate(seen.prompt), None
            if fate == "succeeded":
                self.batched.append(seen)
                answer = self.script(seen) if callable(self.script) else self.script
                message = json.loads(bodies.render(batch.path, [answer], body))
            if not batch.file:
                result = {"type": fate, "message": message}
                batch.results.append({"custom_id": name, "result": result})
            elif message:
                response = {"status_code": 200, "body": message}
                batch.results.append({"custom_id": name, "response": response, "error": None})

    def _describe(self, batch):
        has_ended, total = batch.results is not None, len(batch.items)
        if batch.file:
            return {
                "id": batch.id,
                "input_file_id": batch.file,
                "status": batch.ending if has_ended else "in_progress",
                "output_file_id": f"out-{batch.id}" if batch.results else None,
                "request_counts": {"total": total, "completed": len(batch.results or [])},
                "errors": batch.errors,
            }
        if not has_ended:
            counts = {"processing": total}
            return {"id": batch.id, "processing_status": "in_progress", "request_counts": counts}
        fates = [each["result"]["type"] for each in batch.results]
        return {
            "id": batch.id,
            "processing_status": "ended",
            "request_counts": {fate: fates.count(fate) for fate in fates},
            "results_url": f"{self.results_at}/messages/batches/{batch.id}/results",
        }


class _BatchHandler(_Handler):
    def do_POST(self):
        if self.path.endswith(("/files", "/batches")):
            self.do_GET()
        else:
            super().do_POST()

    def do_GET(self):
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        raw = self.server.endpoint.serve(self.command, self.path, headers, data)
        if raw.status is None:
            self.close_connection = True
            return
        data = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
        self.send_response(raw.status)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
