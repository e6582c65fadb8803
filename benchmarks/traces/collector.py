"""A loopback server that plays the model, and keeps what the tracing SDKs send."""

import base64
import email
import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from google.protobuf.json_format import MessageToDict
from model import reply
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.start_turn([])
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def start_turn(self, answers):
        self.answers = list(answers)
        self.requests = []
        self.resource_spans = []
        self.runs = {}
        self.payloads = []

    def keep_spans(self, body):
        sent = ExportTraceServiceRequest.FromString(body)
        for resource in MessageToDict(sent, use_integers_for_enums=True)["resourceSpans"]:
            for scope in resource["scopeSpans"]:
                for span in scope["spans"]:
                    # OTLP's JSON has ids in hex, where protobuf's has base64.
                    for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
                        span[key] = base64.b64decode(span[key]).hex()
            self.resource_spans.append(resource)

    def keep_runs(self, content_type, body):
        """Join LangSmith's parts, which are named `post.ID`, `patch.ID.outputs` and so on."""
        form = email.message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
        for part in form.get_payload():
            _, run_id, *field = part.get_param("name", header="content-disposition").split(".")
            value = json.loads(part.get_payload(decode=True))
            if field:
                value = {field[0]: value}
            run = self.runs.setdefault(run_id, {})
            run.update({key: item for key, item in value.items() if item is not None})


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.send({"batch_ingest_config": {"use_multipart_endpoint": True, **BATCHING}})

    def read_body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()
        return body

    def do_POST(self):
        body = self.read_body()
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        if self.path.endswith("/v1/traces"):
            self.server.keep_spans(body)
            self.send_text("", "application/x-protobuf")
        elif self.path.endswith("/runs/multipart"):
            self.server.keep_runs(self.headers["Content-Type"], body)
            self.send({})
        else:
            self.answer(json.loads(body))

    def answer(self, request):
        answer = self.server.answers.pop(0)
        self.server.requests.append({"path": self.path, "body": request, "answer": answer})
        if isinstance(answer, int):
            error = {"type": "invalid_request_error", "message": "Scripted refusal."}
            self.send({"type": "error", "error": error}, answer)
        else:
            self.send(reply(self.path, request, answer))

    def send(self, body, status=200):
        if isinstance(body, dict):
            self.send_text(json.dumps(body), "application/json", status)
            return
        text = ""
        for event in body:
            if "type" in event:
                text += f"event: {event['type']}\n"
            text += f"data: {json.dumps(event)}\n\n"
        self.send_text(text, "text/event-stream")

    def send_text(self, text, content_type, status=200):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


BATCHING = {
    "size_limit": 100,
    "size_limit_bytes": 20_000_000,
    "scale_up_qsize_trigger": 1000,
    "scale_up_nthreads_limit": 1,
    "scale_down_nempty_trigger": 4,
}
