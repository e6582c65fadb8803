"""Traffic that is not for a model passes the proxy."""

import json
import socket
import ssl
import threading
from urllib.parse import urlsplit

import pytest
import trustme
from support.endpoint import Endpoint, Raw


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(10)
        yield server


def address_of(listener):
    return "{}:{}".format(*listener.getsockname())


def read_until(stream, end):
    stream.settimeout(10)
    data = b""
    while not data.endswith(end):
        byte = stream.recv(1)
        assert byte, data
        data += byte
    return data


def client_of(proxied, first):
    url = urlsplit(proxied.lane.url)
    client = socket.create_connection((url.hostname, url.port))
    client.sendall(first.encode())
    return client


@pytest.mark.parametrize("path", ["/messages", "/responses", "/search", "/api/chat"])
def test_another_services_request_is_passed_on(start, endpoint, path):
    proxied = start()
    endpoint.script = Raw("found", 201)
    assert proxied.send(f"{endpoint.url}{path}?a=1", {"text": "Hi"}, {"x-own": "1"}) == (
        201,
        b"found",
    )
    (seen,) = endpoint.requests
    assert (seen.path, seen.body, seen.headers["x-own"]) == (f"/v1{path}?a=1", {"text": "Hi"}, "1")
    assert proxied.exchanges.empty()


def test_a_service_gets_its_own_key_and_no_models(start, endpoint, monkeypatch):
    monkeypatch.setenv("SEARCH_API_KEY", "search-4f9a8b7c6d5e")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-real-4f9a8b7c6d5e")
    proxied = start()
    endpoint.script = Raw("found")
    search, model = proxied.variables["SEARCH_API_KEY"], proxied.variables["OPENAI_API_KEY"]
    assert "4f9a8b7c6d5e" not in json.dumps(proxied.variables)
    proxied.send(f"{endpoint.url}/search", {"key": search}, {"x-key": search, "x-other": model})
    (seen,) = endpoint.requests
    assert seen.body["key"] == seen.headers["x-key"] == "search-4f9a8b7c6d5e"
    assert seen.headers["x-other"] == model


def test_a_response_is_streamed(start, listener):
    request = f"GET http://{address_of(listener)}/models HTTP/1.1\r\nHost: a\r\n\r\n"
    with client_of(start(), request) as client, listener.accept()[0] as server:
        assert read_until(server, b"\r\n\r\n").startswith(b"GET /models ")
        server.sendall(b"HTTP/1.0 200 OK\r\n\r\nfirst")
        read_until(client, b"first")
        server.sendall(b"second")
        read_until(client, b"second")


def test_an_upload_in_chunks_is_streamed(start, listener):
    head = "Host: a\r\nTransfer-Encoding: chunked\r\n\r\n"
    request = f"PUT http://{address_of(listener)}/file HTTP/1.1\r\n{head}5\r\nfirst\r\n"
    with client_of(start(), request) as client, listener.accept()[0] as server:
        read_until(server, b"\r\n\r\n")
        assert read_until(server, b"first\r\n") == b"5\r\nfirst\r\n"
        client.sendall(b"0\r\n\r\n")
        assert read_until(server, b"\r\n\r\n") == b"0\r\n\r\n"


def test_a_websocket_passes(start, listener):
    upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
    request = f"GET http://{address_of(listener)}/feed HTTP/1.1\r\nHost: a\r\n{upgrade}"
    with client_of(start(), request) as client, listener.accept()[0] as server:
        read_until(server, b"\r\n\r\n")
        server.sendall(f"HTTP/1.1 101 Switching\r\n{upgrade}ping".encode())
        assert read_until(client, b"ping").startswith(b"HTTP/1.1 101")
        client.sendall(b"pong")
        assert read_until(server, b"pong") == b"pong"


@pytest.mark.parametrize("first", [b"", b"\x00hello"])
def test_a_tunnel_of_another_protocol_passes(start, listener, first):
    request = f"CONNECT {address_of(listener)} HTTP/1.1\r\nHost: a\r\n\r\n"
    with client_of(start(), request) as client:
        read_until(client, b"\r\n\r\n")
        client.sendall(first)
        with listener.accept()[0] as server:
            server.sendall(b"220 ready")
            assert read_until(client, b"ready") == b"220 ready"
            client.sendall(b"bye")
            assert read_until(server, b"bye") == first + b"bye"


@pytest.mark.parametrize("is_trusted", [True, False])
def test_https_passes_with_the_users_authorities(start, tmp_path, monkeypatch, is_trusted):
    authority = trustme.CA()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    if is_trusted:
        authority.cert_pem.write_to_path(tmp_path / "own.pem")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "own.pem"))
    service = Endpoint(context)
    service.script = Raw("found")
    printed = start().python(
        "import requests\nsession = requests.Session()\n"
        f"for _ in 'ab': print(session.post('{service.url}/search', json=[1]).status_code)"
    )
    service.close()
    assert printed.split() == ["200" if is_trusted else "502"] * 2


@pytest.mark.parametrize(
    ("scheme", "line"),
    [("http", b"GET http://search.test/q "), ("https", b"CONNECT search.test:443 ")],
)
def test_the_users_proxy_is_used_upstream(start, listener, monkeypatch, scheme, line):
    monkeypatch.setenv(f"{scheme.upper()}_PROXY", f"http://ann:pw@{address_of(listener)}")
    asking = threading.Thread(
        target=start().send, args=(f"{scheme}://search.test/q",), kwargs={"method": "GET"}
    )
    asking.start()
    with listener.accept()[0] as server:
        head = read_until(server, b"\r\n\r\n")
        server.sendall(b"HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n")
        asking.join()
    assert head.startswith(line)
    assert b"Basic YW5uOnB3" in head
