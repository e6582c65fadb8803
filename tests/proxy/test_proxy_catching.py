"""Which requests the proxy takes for a model's, and how it holds them."""

import gzip
import json
import shutil
import socket
import time
from pathlib import Path

import pytest
from support.proxied import CHAT

from misroute.core import limits
from misroute.core.answers import Answer

VERTEX = "/v1/projects/p/locations/eu/publishers"
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")


@pytest.mark.parametrize(
    ("base", "path", "body", "api", "model"),
    [
        ("/gateway/v1", "/chat/completions", CHAT, "chat", "m"),
        ("/openai/deployments/prod", "/chat/completions", {"messages": []}, "chat", "prod"),
        ("/openai/v1", "/responses", {"model": "m", "input": "Hi"}, "responses", "m"),
        ("/anthropic/v1", "/messages", CHAT, "messages", "m"),
        (f"{VERTEX}/anthropic", "/models/c@1:rawPredict", {"messages": []}, "messages", "c@1"),
        (f"{VERTEX}/google", "/models/g:generateContent", {"contents": []}, "gemini", "g"),
        ("", "/model/a.b%3A0/converse-stream", {"messages": []}, "converse", "a.b:0"),
    ],
)
def test_a_chat_request_is_caught_at_any_host(start, base, path, body, api, model):
    proxied = start()
    status, answer = proxied.send(f"http://models.test{base}{path}?api-version=1", body)
    exchange = proxied.next()
    assert (status, b"Hello." in answer) == (200, True)
    assert (exchange.sent.api, exchange.sent.model) == (api, model)
    assert exchange.destination.base_url == f"http://models.test{base}"
    assert exchange.destination.query == (("api-version", "1"),)


@pytest.mark.parametrize(
    ("method", "path", "body", "kind"),
    [
        ("POST", "/v1/embeddings", {"model": "e", "input": "Hi"}, "embeddings"),
        ("POST", "/openai/deployments/e/embeddings", {"input": "Hi"}, "embeddings"),
        ("POST", "/v1beta/models/e:batchEmbedContents", {"requests": []}, "embeddings"),
        ("POST", "/model/amazon.titan-embed-text-v2%3A0/invoke", {}, "embeddings"),
        ("POST", "/v1/moderations", {"input": "Hi"}, "moderation"),
        ("POST", "/v1/messages/count_tokens", CHAT, "a count of tokens"),
        ("POST", "/v2/rerank", {"model": "r", "query": "q", "documents": []}, "reranking"),
        ("GET", "/v1/models", None, "the list of models"),
    ],
)
def test_a_raw_request_is_caught(start, method, path, body, kind):
    proxied = start()
    assert proxied.send(f"http://models.test{path}", body, method=method) == (200, b"{}")
    raw = proxied.next().raw
    assert (raw.kind, raw.body) == (kind, body or {})


@pytest.mark.parametrize(
    ("method", "path", "body", "name"),
    [
        ("POST", "/v1beta/interactions", {"model": "g", "input": "Hi"}, "Interactions API"),
        ("POST", "/model/anthropic.claude/invoke", {"messages": []}, "invoke_model"),
        ("GET", "/v1/responses", None, "Responses over WebSocket"),
        ("GET", "/v1/realtime?model=m", None, "Realtime API"),
        ("POST", "/api/chat", CHAT, "Ollama's /api/chat"),
        ("POST", "/v1/completions", {"model": "m", "prompt": "Hi"}, "legacy Completions"),
        ("POST", "/v1/images/generations", {"prompt": "Hi"}, "Images API"),
        ("POST", "/v1/chat/completions", CHAT | {"functions": [{"name": "f"}]}, "`functions`"),
        ("POST", "/ask", CHAT, "POST /ask"),
        ("POST", "/v1/chat/completions", b"{", "is not JSON"),
    ],
)
def test_an_unreadable_request_is_refused_by_name(start, endpoint, method, path, body, name):
    proxied = start()
    key = {"authorization": f"Bearer {proxied.variables['OPENAI_API_KEY']}"}
    status, answer = proxied.send(endpoint.url.removesuffix("/v1") + path, body, key, method)
    assert status == 400
    assert name in json.loads(answer)["error"]["message"]
    assert name in proxied.next().refusal
    assert endpoint.requests == []


def test_nothing_of_a_providers_sdk_is_passed_on(start, endpoint):
    proxied = start()
    code = f"import openai\nopenai.OpenAI(base_url='{endpoint.url}').conversations.create()"
    with pytest.raises(AssertionError, match="POST /v1/conversations"):
        proxied.python(code)
    assert endpoint.requests == []
    assert proxied.exchanges.qsize() == 1  # so it was not retried


def test_a_compressed_body_in_chunks_is_read(start):
    proxied = start()
    data = gzip.compress(json.dumps(CHAT).encode())
    chunks = iter([data[:9], data[9:]])
    proxied.send("/v1/chat/completions", chunks, {"content-encoding": "gzip"})
    assert proxied.next().sent.fields["messages"] == CHAT["messages"]


@pytest.mark.parametrize("encoding", ["gzip", "identity"])
def test_a_body_past_the_limit_is_refused(start, monkeypatch, encoding):
    monkeypatch.setattr(limits, "REQUEST_BYTES", limits.MB)
    proxied = start()
    data = b" " * 2 * limits.MB
    if encoding == "gzip":
        data = gzip.compress(data)
    assert proxied.send("/v1/chat/completions", data, {"content-encoding": encoding})[0] == 400
    assert "larger than the limit of 1 MB" in proxied.next().refusal


def test_one_connection_takes_request_after_request(start):
    connection = start().connect()
    ports = set()
    for _ in range(3):
        connection.request("POST", "/v1/chat/completions", json.dumps(CHAT))
        assert b"Hello." in connection.getresponse().read()
        ports.add(connection.sock.getsockname())
    assert len(ports) == 1


def test_a_client_that_leaves_a_held_request_is_noticed(start):
    proxied = start()
    proxied.script = lambda exchange: None
    connection = proxied.connect()
    connection.request("POST", "/v1/chat/completions", json.dumps(CHAT))
    exchange = proxied.next()
    time.sleep(0.05)
    assert exchange.is_open
    connection.close()
    for _ in range(1000):
        if exchange.is_open:
            time.sleep(0.01)
    assert exchange.has_hung_up


def test_closing_refuses_what_is_held_and_leaves_nothing(start):
    proxied = start()
    proxied.script = lambda exchange: None
    connection = proxied.connect()
    connection.request("POST", "/v1/chat/completions", json.dumps(CHAT))
    proxied.next()
    folder = Path(proxied.variables["SSL_CERT_FILE"]).parent
    assert not any("PRIVATE" in path.read_text() for path in folder.iterdir())
    proxied.proxy.close()
    response = connection.getresponse()
    assert (response.status, response.getheader("x-should-retry")) == (400, "false")
    assert not folder.exists()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((connection.host, connection.port))


def test_pythons_clients_are_caught_over_https(start):
    proxied = start()
    printed = proxied.python(
        "import httpx, requests, urllib.request\n"
        "url = 'https://models.test/v1/chat/completions'\n"
        "print(httpx.post(url, json={}).text, requests.post(url, json={}).text)\n"
        "print(urllib.request.urlopen(url, b'{}').read())"
    )
    assert printed.count("Hello.") == 3
    assert proxied.next().destination.base_url == "https://models.test/v1"


def test_the_preload_reaches_aiohttp_and_keeps_the_applications_own(start, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("OWNER = 'application'")
    (tmp_path / "aiohttp.py").write_text(
        "class ClientSession:\n    def __init__(self, trust_env=False): self.trust_env = trust_env"
    )
    printed = start(env={"PYTHONPATH": str(tmp_path)}).python(
        "import aiohttp, sitecustomize\n"
        "print(aiohttp.ClientSession().trust_env, sitecustomize.OWNER)"
    )
    assert printed == "True application"


NODE_CLIENTS = """
const url = process.argv[1] + "/chat/completions";
const library = require(url.split(":")[0]);
const report = (error) => console.log("failed");
fetch(url, {method: "POST", body: "{}"}).then((r) => r.text()).then(console.log, report);
for (const agent of [undefined, new library.Agent({keepAlive: true})])
  library.request(url, {method: "POST", agent}, (r) => r.on("data", (d) => console.log(`${d}`)))
    .on("error", report).end("{}");
"""


@needs_node
def test_nodes_clients_are_caught_and_fail_without_the_proxy(start, endpoint):
    proxied = start(env={"NODE_OPTIONS": "--title=own"})
    assert proxied.run("node", "-p", "process.title") == "own"
    for url in ("https://models.test/v1", endpoint.url):
        assert proxied.run("node", "-e", NODE_CLIENTS, url).count("Hello.") == 3
    proxied.lane.close()
    assert proxied.run("node", "-e", NODE_CLIENTS, endpoint.url).split() == ["failed"] * 3
    assert endpoint.requests == []


@needs_node
def test_http2_is_served(start):
    proxied = start()
    proxied.script = lambda exchange: exchange.write(Answer(text="x" * 200_000))
    code = """
    const session = require("http2").connect(process.argv[1]);
    const stream = session.request({":method": "POST", ":path": "/model/m/converse"});
    let text = "";
    stream.on("data", (data) => text += data).on("end", () => {
      console.log(JSON.parse(text).output.message.content[0].text.length);
      session.close();
    }).end(JSON.stringify({messages: ["y".repeat(200000)]}));
    """
    assert proxied.run("node", "-e", code, proxied.lane.url) == "200000"
    assert len(proxied.next().sent.fields["messages"][0]) == 200_000
