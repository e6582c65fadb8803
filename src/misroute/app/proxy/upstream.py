"""Connections for the traffic that is not for a model: direct, or through the user's own proxy."""

import contextlib
import selectors
import socket
import ssl
from base64 import b64encode
from collections.abc import Mapping
from functools import cached_property
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import h11

CHUNK = 65_536

_CONNECT_SECONDS = 30
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Peer:
    """One end of an HTTP/1.1 connection."""

    def __init__(self, stream: socket.socket, role: Any) -> None:
        self.stream = stream
        self.http = h11.Connection(role, max_incomplete_event_size=4 * CHUNK)

    def receive(self) -> Any:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(self.stream.recv(CHUNK))
        return event

    def send(self, *events: Any) -> None:
        self.stream.sendall(b"".join(self.http.send(event) or b"" for event in events))

    def start_next(self) -> bool:
        """Prepares for another request. Returns False if the connection can't take one."""
        if (self.http.our_state, self.http.their_state) != (h11.DONE, h11.DONE):
            return False
        self.http.start_next_cycle()
        return True


class Upstream:
    def __init__(self, variables: Mapping[str, str], bundle: str) -> None:
        """`variables` are those that the application would have had without misroute."""
        self._variables = variables
        self._bundle = bundle

    def proxy_for(self, url: SplitResult) -> SplitResult | None:
        address = self._variable(f"{url.scheme}_proxy") or self._variable("all_proxy")
        if not address or url.hostname in _LOOPBACK:
            return None
        if proxy_bypass_environment(url.netloc, {"no": self._variable("no_proxy")}):
            return None
        if "://" not in address:
            address = f"http://{address}"
        return urlsplit(address)

    def connect(self, url: SplitResult) -> socket.socket:
        """Returns a connection for requests to a URL. Raises OSError.

        With plain HTTP and a proxy, it leads to that proxy.
        """
        if url.scheme == "https":
            return self._context.wrap_socket(self.tunnel(url), server_hostname=url.hostname)
        if proxy := self.proxy_for(url):
            return self._open_proxy(proxy)
        return _open(url)

    def tunnel(self, url: SplitResult) -> socket.socket:
        """Returns a connection that carries bytes to a host as they are. Raises OSError."""
        proxy = self.proxy_for(url)
        if proxy is None:
            return _open(url)
        peer = Peer(self._open_proxy(proxy), h11.CLIENT)
        target = url.netloc
        if url.port is None:
            target += ":443"
        headers = [("host", target), *login_for(proxy)]
        peer.send(h11.Request(method="CONNECT", target=target, headers=headers), h11.EndOfMessage())
        status = getattr(peer.receive(), "status_code", None)
        if status != 200:
            peer.stream.close()
            raise OSError(f"your proxy answered with the status {status}")
        return peer.stream

    @cached_property
    def _context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_default_certs()
        context.load_verify_locations(self._bundle)
        return context

    def _open_proxy(self, proxy: SplitResult) -> socket.socket:
        if proxy.scheme != "http":
            raise OSError(f"misroute can use only a proxy with http://, not {proxy.scheme}://")
        return _open(proxy)

    def _variable(self, name: str) -> str:
        return self._variables.get(name) or self._variables.get(name.upper(), "")


def login_for(proxy: SplitResult) -> list[tuple[str, str]]:
    if proxy.username is None:
        return []
    login = unquote(f"{proxy.username}:{proxy.password or ''}")
    return [("proxy-authorization", f"Basic {b64encode(login.encode()).decode()}")]


def _open(url: SplitResult) -> socket.socket:
    port = url.port or {"https": 443}.get(url.scheme, 80)
    stream = socket.create_connection((url.hostname, port), _CONNECT_SECONDS)
    stream.settimeout(None)
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return stream


def readable(streams: list[socket.socket], seconds: float | None) -> list[socket.socket]:
    """Returns the connections that have something to read, or have ended, within this time."""
    for stream in streams:
        if isinstance(stream, ssl.SSLSocket) and stream.pending():
            return [stream]
    with _Selector() as selector:
        for stream in streams:
            selector.register(stream, selectors.EVENT_READ, stream)
        return [key.data for key, _ in selector.select(seconds)]


def read_now(stream: socket.socket) -> bytes | None:
    """Returns what has arrived, which is empty at the end. None if only TLS itself had a word."""
    stream.setblocking(False)
    try:
        return stream.recv(CHUNK)
    except (BlockingIOError, ssl.SSLWantReadError):
        return None
    finally:
        stream.setblocking(True)


def pipe(one: socket.socket, other: socket.socket) -> None:
    """Carries bytes both ways, until both sides have ended."""
    targets = {one: other, other: one}
    while targets:
        for source in readable(list(targets), None):
            data = read_now(source)
            if data:
                targets[source].sendall(data)
            elif data is not None:
                target = targets.pop(source)
                if isinstance(target, ssl.SSLSocket):  # TLS has no way to end one direction
                    return
                with contextlib.suppress(OSError):
                    target.shutdown(socket.SHUT_WR)
