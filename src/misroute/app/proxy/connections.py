"""One connection from an application: its requests to models are held, and the rest passed on."""

import contextlib
import re
import socket
import ssl
from collections.abc import Iterator
from http import HTTPStatus
from itertools import chain
from typing import Any
from urllib.parse import SplitResult, urlsplit

import h11

from misroute.app.proxy.certificates import Authority
from misroute.app.proxy.classifying import Classifier, Head, read_head
from misroute.app.proxy.exchanges import Exchange, Reply, error_reply
from misroute.app.proxy.upstream import CHUNK, Peer, Upstream, login_for, pipe, read_now, readable
from misroute.core import limits

_LOOK_SECONDS = 0.01  # between two looks at whether a client that waits is still there
_SILENCE_SECONDS = 1  # after which a tunnel is taken for one in which the server speaks first
_TLS_START = b"\x16"
_HTTP2_START = b"PRI "
_HTTP_START = re.compile(rb"[A-Z]{3,10} [/*h]")
_REASONS = {status.value: status.phrase for status in HTTPStatus}


class Connection:
    def __init__(
        self,
        stream: socket.socket,
        classifier: Classifier,
        authority: Authority,
        upstream: Upstream,
    ) -> None:
        self._stream = stream
        self._classifier = classifier
        self._authority = authority
        self._upstream = upstream
        self._server: Peer | None = None  # kept for the next request that is passed on
        self._server_origin = ("", "")
        self._is_ending = False

    def serve(self) -> None:
        try:
            self._stream.setblocking(True)
            self._stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            origin = "http://{}:{}".format(*self._stream.getsockname())
            self._serve_http(origin, self._stream.recv(CHUNK))
        except (OSError, ValueError, h11.ProtocolError):
            pass  # one side has left, or does not speak HTTP; closing tells the other
        finally:
            self._stream.close()
            self._close_server()

    def end(self) -> None:
        """Has the connection end, from another thread. An answer that is due is still sent."""
        self._is_ending = True
        streams = [self._stream]
        if server := self._server:
            streams.append(server.stream)
        for stream in streams:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(stream, socket.SHUT_RD)  # below TLS, which must stay on

    def _serve_http(self, origin: str, start: bytes) -> None:
        if start.startswith(_HTTP2_START):
            from misroute.app.proxy.http2 import Http2  # few applications speak it

            Http2(self._stream, self._classifier, origin).serve(start)
            return
        client = Peer(self._stream, h11.SERVER)
        client.http.receive_data(start)
        while isinstance(request := client.receive(), h11.Request):
            if request.method == b"CONNECT":
                client.receive()
                client.send(h11.Response(status_code=200, headers=[], reason="OK"))
                self._serve_tunnel(urlsplit(f"https://{request.target.decode()}"))
                return
            self._serve_request(client, request, origin)
            if self._is_ending or not client.start_next():
                return

    def _serve_tunnel(self, url: SplitResult) -> None:
        start = b""
        is_provider = self._classifier.is_provider(url)
        if readable([self._stream], None if is_provider else _SILENCE_SECONDS):
            start = self._stream.recv(CHUNK, socket.MSG_PEEK)
        else:
            start = self._first_word(url)
        # A client that offers HTTP/2 alone speaks gRPC, as those of databases do.
        is_grpc = b"\x02h2" in start and b"http/1.1" not in start
        if start.startswith(_TLS_START) and (is_provider or not is_grpc):
            context = self._authority.context_for(url.hostname or "")
            self._stream = context.wrap_socket(
                self._stream, server_side=True, do_handshake_on_connect=False
            )
            self._shake_hands(self._stream, url)
            self._serve_secured(url)
        elif (_HTTP_START.match(start) and not start.startswith(_HTTP2_START)) or is_provider:
            self._serve_http(f"http://{url.netloc}", self._stream.recv(CHUNK))
        else:
            server = self._server or self._keep(self._upstream.tunnel(url), ("", ""))
            pipe(self._stream, server.stream)

    def _first_word(self, url: SplitResult) -> bytes:
        """Waits for either side of a silent tunnel. Returns what the client says, if first."""
        streams = [self._stream]
        with contextlib.suppress(OSError):  # a model's host need not be there in a replay
            streams.append(self._keep(self._upstream.tunnel(url), ("", "")).stream)
        if self._stream in readable(streams, None):
            return self._stream.recv(CHUNK, socket.MSG_PEEK)
        return b""

    def _shake_hands(self, stream: ssl.SSLSocket, url: SplitResult) -> None:
        try:
            stream.do_handshake()
        except ssl.SSLError as error:
            if "ALERT" in str(error) and self._classifier.is_provider(url):
                self._classifier.refuse(
                    f"the application does not trust misroute's certificate for {url.hostname}. "
                    "Have its client read the authorities in SSL_CERT_FILE."
                )
            raise

    def _serve_secured(self, url: SplitResult) -> None:
        start = self._stream.recv(CHUNK)
        if _HTTP_START.match(start) or self._classifier.is_provider(url):
            self._serve_http(f"https://{url.netloc.removesuffix(':443')}", start)
        elif start:
            server = self._keep(self._upstream.connect(url), ("", ""))
            server.stream.sendall(start)
            pipe(self._stream, server.stream)

    def _serve_request(self, client: Peer, request: h11.Request, origin: str) -> None:
        headers: dict[str, str] = {}
        for name, value in request.headers:
            earlier = headers.get(name.decode())
            headers[name.decode()] = ", ".join(filter(None, [earlier, value.decode("latin-1")]))
        head = read_head(request.method.decode(), request.target.decode(), headers, origin)
        if client.http.they_are_waiting_for_100_continue:
            client.send(h11.InformationalResponse(status_code=100, headers=[]))
        pieces = _pieces(client)
        body = bytearray()
        exchange = None
        if self._classifier.needs_body(head):
            for piece in pieces:
                body += piece
                if len(body) > limits.REQUEST_BYTES:
                    break
            exchange = self._classifier.take(head, bytes(body))
        if exchange is None:
            self._pass_on(client, request, head, bytes(body), pieces)
            return
        for _ in pieces:  # the rest of a body that is too large
            pass
        self._send(client, head, self._hold(client, exchange))

    def _hold(self, client: Peer, exchange: Exchange) -> Reply:
        """Returns the exchange's reply once it has one. Raises OSError if the client has left."""
        try:
            while (reply := exchange.wait(_LOOK_SECONDS)) is None:
                if self._is_ending:
                    exchange.refuse("this case is over")
                elif (data := read_now(client.stream)) is not None:
                    client.http.receive_data(data)
                    if not data and not self._is_ending:
                        raise ConnectionError
        except OSError:
            exchange.has_hung_up = True
            raise
        return reply

    def _send(self, client: Peer, head: Head, reply: Reply) -> None:
        reason = _REASONS.get(reply.status, "")
        events: list[Any] = [
            h11.Response(status_code=reply.status, headers=reply.headers, reason=reason)
        ]
        if head.method != "HEAD":
            events.append(h11.Data(reply.body))
        client.send(*events, h11.EndOfMessage())

    def _pass_on(
        self, client: Peer, request: h11.Request, head: Head, start: bytes, rest: Iterator[bytes]
    ) -> None:
        """Relays a request and its response piece by piece. `start` is the body that was read."""
        try:
            server = self._server_for(head.url)
        except OSError as error:
            for _ in rest:
                pass
            reason = f"can't connect to {head.url.hostname}: {error}"
            self._send(client, head, error_reply(reason, 502))
            return
        body = start
        if head.headers.get("content-length") == str(len(start)):
            body = self._with_keys(start)
        server.send(self._for_server(request, head, len(body) - len(start)))
        for piece in filter(None, chain([body], rest)):  # an empty chunk would end the body
            server.send(h11.Data(piece))
        server.send(h11.EndOfMessage())

        while True:
            event = self._receive_from(server, client)
            client.send(event)
            if server.http.their_state is h11.SWITCHED_PROTOCOL:
                client.stream.sendall(server.http.trailing_data[0])
                server.stream.sendall(client.http.trailing_data[0])
                pipe(client.stream, server.stream)
                return
            if isinstance(event, h11.EndOfMessage):
                break
        if not server.start_next():
            self._close_server()

    def _receive_from(self, server: Peer, client: Peer) -> Any:
        """Returns the response's next event. Raises OSError if the client leaves meanwhile."""
        while (event := server.http.next_event()) is h11.NEED_DATA:
            ready = readable([server.stream, client.stream], None)
            for peer in (server, client):
                if peer.stream in ready and (data := read_now(peer.stream)) is not None:
                    if peer is client and not data:
                        raise ConnectionError
                    peer.http.receive_data(data)
        if isinstance(event, h11.Response | h11.InformationalResponse):  # the server's may be 1.0
            return type(event)(
                status_code=event.status_code, headers=event.headers, reason=event.reason
            )
        return event

    def _for_server(self, request: h11.Request, head: Head, growth: int) -> h11.Request:
        """Returns the request as the application would have sent it without misroute."""
        url = head.url
        headers: list[tuple[Any, Any]] = []
        if "host" not in head.headers:
            headers.append(("host", url.netloc))
        for name, value in request.headers.raw_items():
            if name.lower() == b"content-length":
                value = b"%d" % (int(value) + growth)
            if not name.lower().startswith(b"proxy-"):
                headers.append((name, self._with_keys(value)))
        target = url.path or "/"
        if b"?" in request.target:
            target += f"?{url.query}"
        if url.scheme == "http" and (proxy := self._upstream.proxy_for(url)):
            target = f"http://{url.netloc}{target}"
            headers += login_for(proxy)
        target_bytes = self._with_keys(target.encode())
        return h11.Request(method=request.method, target=target_bytes, headers=headers)

    def _with_keys(self, data: bytes) -> bytes:
        text = self._classifier.variables.with_keys(
            data.decode("utf-8", "surrogateescape"), for_model=False
        )
        return text.encode("utf-8", "surrogateescape")

    def _server_for(self, url: SplitResult) -> Peer:
        origin = (url.scheme, url.netloc)
        if self._server and self._server_origin == origin:
            with contextlib.suppress(OSError):
                if read_now(self._server.stream) is None:  # else it has closed meanwhile
                    return self._server
        return self._keep(self._upstream.connect(url), origin)

    def _keep(self, stream: socket.socket, origin: tuple[str, str]) -> Peer:
        self._close_server()
        self._server = Peer(stream, h11.CLIENT)
        self._server_origin = origin
        return self._server

    def _close_server(self) -> None:
        if self._server:
            self._server.stream.close()
            self._server = None


def _pieces(client: Peer) -> Iterator[bytes]:
    while isinstance(event := client.receive(), h11.Data):
        yield bytes(event.data)
