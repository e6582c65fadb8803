"""Puts a scripted model in the place of the HTTP exchange, and writes a project that asks it."""

import contextlib
import hashlib
import json
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from misroute.client.rate_limit import RetryHeaders, read_retry_headers
from misroute.core.answers import Response

# From a request's body, and a number from 0 to 1 that is drawn for it, to the model's message.
Script = Callable[[dict[str, Any], float], dict[str, Any]]


class ScriptedTransport:
    """A draw depends on the seed, the request and how often that was sent, not on the order."""

    def __init__(self, script: Script, seed: str) -> None:
        self.requests = 0
        self._script = script
        self._seed = seed
        self._asked: Counter[bytes] = Counter()
        self._lock = threading.Lock()

    def ask(self, payload: str) -> dict[str, Any]:
        request = hashlib.sha256(f"{self._seed} {payload}".encode()).digest()
        with self._lock:
            self.requests += 1
            self._asked[request] += 1
            drawn = hashlib.sha256(b"%d %b" % (self._asked[request], request)).digest()
        return self._script(json.loads(payload), int.from_bytes(drawn[:4]) / 2**32)

    def send(self, endpoint: object, payload: str) -> tuple[Response, RetryHeaders]:
        return responding(self.ask(payload))

    def close(self) -> None:
        pass


@contextlib.contextmanager
def answering(script: Script, seed: str) -> Iterator[ScriptedTransport]:
    transport = ScriptedTransport(script, seed)
    with mock.patch("misroute.client.transport.Transport", return_value=transport):
        yield transport


def responding(message: dict[str, Any]) -> tuple[Response, RetryHeaders]:
    """Returns what `Transport.send` does for the model's message."""
    choice = {"message": {"role": "assistant", **message}, "finish_reason": "stop"}
    response = Response(200, "application/json", json.dumps({"choices": [choice]}))
    return response, read_retry_headers(response.status, {})


def calling(tool: str | None) -> dict[str, Any]:
    if tool is None:
        return {"content": "No tool is needed."}
    function = {"name": tool, "arguments": "{}"}
    return {"tool_calls": [{"id": "call_1", "type": "function", "function": function}]}


def descriptions_in(body: dict[str, Any]) -> dict[str, str]:
    functions = [tool["function"] for tool in body["tools"]]
    return {function["name"]: function.get("description", "") for function in functions}


def write_project(root: Path, descriptions: dict[str, str], cases: list[dict[str, str]]) -> None:
    tools = [{"name": name, "description": text} for name, text in descriptions.items()]
    model = {"model": "scripted", "base_url": "http://127.0.0.1:1/v1"}
    suite = {"tools": "tools.json", "models": {"main": model}, "cases": cases}
    (root / "pytest.ini").write_text("[pytest]\n")
    (root / "tools.json").write_text(json.dumps(tools))
    (root / "bench.eval.yaml").write_text(json.dumps(suite, indent=1))
