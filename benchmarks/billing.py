"""A loopback endpoint that bills requests by each provider's documented rules of caching.

It shares no code with misroute. A request is read as a row of blocks: the tools, the system
prompt, and the messages. A cache entry is a prefix of that row. It can be read only by a request
that arrives after the response which wrote it has begun.
"""

import hashlib
import json
import re
import threading
import time
from collections import ChainMap, Counter
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass, field
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
OUTPUT_TOKENS = 20
BATCH_SHARE = 0.5
_MARKS = ("cache_control", "prompt_cache_breakpoint")
_TOKEN = re.compile(r"\w{1,6}|[^\w\s]{1,2}")  # on purpose not misroute's four bytes to a token


@dataclass(frozen=True)
class Tariff:
    """Prices are in USD for a million tokens; `write` and `read` are multiples of `input`."""

    model: str
    api: str
    input: float
    output: float
    write: float
    read: float
    shortest: int  # the fewest tokens that are cached
    # "marked" caches at marks alone. "implicit" also at the request's end, unless that is turned
    # off. "automatic" caches every prefix.
    rule: str
    sightings: int = 1  # how often a prefix must have been answered before it can be read

    @property
    def price(self) -> dict[str, float]:
        """As a suite writes it."""
        cache = {"cached_input": self.input * self.read, "cache_write": self.input * self.write}
        return {"input": self.input, "output": self.output, **cache}

    def dollars(self, tokens: int, read: int = 0, written: int = 0) -> float:
        weighted = tokens - read - written + read * self.read + written * self.write
        return (weighted * self.input + OUTPUT_TOKENS * self.output) / 1e6


TARIFFS = {
    "Anthropic": Tariff("claude-sonnet-4-5", "messages", 3, 15, 1.25, 0.1, 1024, "marked"),
    "OpenAI, Responses": Tariff("gpt-6.1-terra", "responses", 1, 6, 1.25, 0.05, 1024, "implicit"),
    "OpenAI, Chat": Tariff("gpt-5.6-terra", "chat", 2, 12, 1.25, 0.1, 1024, "implicit"),
    "OpenAI before 5.6": Tariff("gpt-5.4", "chat", 2.5, 15, 1, 0.1, 1024, "automatic"),
    "Bedrock": Tariff(
        "us.anthropic.claude-haiku-4-5-20251001-v1:0", "converse", 1, 5, 1.25, 0.1, 4096, "marked"
    ),
    "Gemini": Tariff("gemini-2.5-pro", "gemini", 1.25, 10, 1, 0.1, 4096, "automatic"),
    "DeepSeek": Tariff("deepseek-flash", "chat", 0.14, 0.28, 1, 0.02, 0, "automatic", 2),
}


@dataclass
class Bill:
    """One account's cache and charges."""

    tariff: Tariff
    delay: float = 0.05  # seconds until a response begins, for one that reads nothing
    requests: int = 0
    dollars: float = 0
    list_price: float = 0  # with no caching and no batch
    writes: int = 0  # requests that were charged for writing
    rows: list[list[tuple[str, int]]] = field(default_factory=list)  # each request's prefixes
    _entries: MutableMapping[str, int] = field(default_factory=dict)  # how often each was stored
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def answer(self, body: Json, share: float = 1) -> Json:
        """Charges for a request, at this share of the prices, and returns its response."""
        tariff = self.tariff
        prefixes, marked = _prefixes(body)
        mode = body.get("prompt_cache_options", {}).get("mode")
        stops = marked
        if tariff.rule == "automatic":
            stops = prefixes
        elif tariff.rule == "implicit" and mode != "explicit":
            stops = [*marked, prefixes[-1]]
        stops = [(name, tokens) for name, tokens in stops if tokens >= tariff.shortest]
        read = written = 0
        for name, tokens in stops:
            if self._entries.get(name, 0) >= tariff.sightings:
                read = tokens
        if stops and tariff.rule != "automatic":
            written = stops[-1][1] - read
        if not read:
            time.sleep(self.delay)
        tokens = prefixes[-1][1]
        with self._lock:
            for name, _ in stops:
                self._entries[name] = self._entries.get(name, 0) + 1
            self.requests += 1
            self.writes += bool(written)
            self.dollars += share * tariff.dollars(tokens, read, written)
            self.list_price += tariff.dollars(tokens)
            self.rows.append(prefixes)
        return _response(tariff, tokens, read, written)

    def answer_at_once(self, bodies: list[Json], share: float) -> list[Json]:
        """Answers requests that all arrive before any response has begun."""
        before, delay = dict(self._entries), self.delay
        after, self.delay = Counter(before), 0
        answers = []
        for body in bodies:
            stored: dict[str, int] = {}
            self._entries = ChainMap(stored, before)
            answers.append(self.answer(body, share))
            after.update(stored.keys())
        self._entries, self.delay = after, delay
        return answers

    def least(self, share: float = 1) -> float:
        """The least that the prices allow: what all requests share is read as soon as it can be."""
        shared = 0
        for column in zip(*self.rows, strict=False):
            if len(set(column)) == 1:
                shared = column[0][1]
        total = 0.0
        for row in self.rows[: self.tariff.sightings]:
            total += self.tariff.dollars(row[-1][1], written=shared)
        for row in self.rows[self.tariff.sightings :]:
            total += self.tariff.dollars(row[-1][1], read=shared)
        return share * total


def _prefixes(body: Json) -> tuple[list[tuple[str, int]], list[tuple[str, int]]]:
    """Returns the name and the tokens of each prefix, and those of the marked ones."""
    prefixes, marked = [("", 0)], []
    for text, is_marked in _blocks(body):
        if text:
            name, tokens = _measure(text)
            before, tokens_before = prefixes[-1]
            prefixes.append((_measure(before + name)[0], tokens_before + tokens))
        if is_marked:
            marked.append(prefixes[-1])
    if "cache_control" in body:
        marked.append(prefixes[-1])
    return prefixes, marked


@lru_cache(maxsize=4096)
def _measure(text: str) -> tuple[str, int]:
    return hashlib.sha256(text.encode()).hexdigest(), len(_TOKEN.findall(text))


def _blocks(body: Json) -> Iterator[tuple[str, bool]]:
    """Yields each block's text, and whether it has a mark. Only the last tool may have one."""
    tools = list(body.get("tools") or body.get("toolConfig", {}).get("tools") or [])
    is_marked = False
    if tools and "cachePoint" in tools[-1]:
        is_marked = bool(tools.pop())
    elif tools and "cache_control" in tools[-1]:
        tools[-1] = dict(tools[-1])
        is_marked = bool(tools[-1].pop("cache_control"))
    yield json.dumps(tools, separators=(",", ":")), is_marked
    contents = [body.get("system"), body.get("instructions")]
    contents.append(body.get("systemInstruction", {}).get("parts"))
    for message in body.get("messages") or body.get("input") or body["contents"]:
        contents.append(message.get("content") or message.get("parts") or [message])
    for content in filter(None, contents):
        if isinstance(content, str):
            content = [{"text": content}]
        for block in content:
            if "cachePoint" in block:
                yield "", True
            else:
                yield block.get("text", json.dumps(block)), any(key in block for key in _MARKS)


def _response(tariff: Tariff, tokens: int, read: int, written: int) -> Json:
    text, fresh = "No tool is needed.", tokens - read - written
    details = {"cached_tokens": read, "cache_write_tokens": written}
    usage: Json
    if tariff.api == "messages":
        usage = {"input_tokens": fresh, "output_tokens": OUTPUT_TOKENS}
        usage |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        content = [{"type": "text", "text": text}]
        return {"content": content, "stop_reason": "end_turn", "usage": usage}
    if tariff.api == "responses":
        usage = {"input_tokens": tokens, "output_tokens": OUTPUT_TOKENS}
        usage["input_tokens_details"] = details
        content = [{"type": "output_text", "text": text}]
        output = [{"type": "message", "role": "assistant", "content": content}]
        return {"status": "completed", "output": output, "usage": usage}
    if tariff.api == "converse":
        usage = {"inputTokens": fresh, "outputTokens": OUTPUT_TOKENS}
        usage |= {"cacheReadInputTokens": read, "cacheWriteInputTokens": written}
        message = {"role": "assistant", "content": [{"text": text}]}
        return {"output": {"message": message}, "stopReason": "end_turn", "usage": usage}
    if tariff.api == "gemini":
        usage = {"promptTokenCount": tokens, "candidatesTokenCount": OUTPUT_TOKENS}
        usage["cachedContentTokenCount"] = read
        candidate = {"content": {"role": "model", "parts": [{"text": text}]}}
        return {"candidates": [candidate | {"finishReason": "STOP"}], "usageMetadata": usage}
    usage = {"prompt_tokens": tokens, "completion_tokens": OUTPUT_TOKENS}
    usage["prompt_tokens_details"] = details
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return {"choices": [choice], "usage": usage}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "BillingServer"

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.reply(json.dumps(self.server.bill.answer(body)).encode())

    def reply(self, data: bytes) -> None:
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class BillingServer(ThreadingHTTPServer):
    """Serves from a thread. Give it a new `bill` to start with an empty cache and no charges."""

    request_queue_size = 128
    block_on_close = False

    def __init__(self, tariff: Tariff, handler: type[Handler] = Handler) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.bill = Bill(tariff)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()
