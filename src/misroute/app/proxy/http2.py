"""Serves requests to models over HTTP/2, which AWS's JavaScript SDK speaks."""

import contextlib
import socket
from dataclasses import dataclass, field

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error

from misroute.app.proxy.classifying import Classifier, Head, read_head
from misroute.app.proxy.exchanges import Exchange, error_reply
from misroute.app.proxy.upstream import read_now, readable
from misroute.core import limits

_LOOK_SECONDS = 0.002  # between two looks at whether an answer is there


@dataclass(repr=False)
class _Stream:
    head: Head
    body: bytearray = field(default_factory=bytearray)
    exchange: Exchange | None = None
    unsent: memoryview | None = None  # of the reply's body, once its headers are sent


class Http2:
    def __init__(self, stream: socket.socket, classifier: Classifier, origin: str) -> None:
        self._socket = stream
        self._classifier = classifier
        self._origin = origin
        self._http = H2Connection(H2Configuration(client_side=False))
        self._streams: dict[int, _Stream] = {}

    def serve(self, start: bytes) -> None:
        self._http.initiate_connection()
        data: bytes | None = start
        try:
            with contextlib.suppress(H2Error):
                while data != b"":
                    for event in self._http.receive_data(data or b""):
                        self._take(event)
                    self._send_replies()
                    data = None
                    if readable([self._socket], _LOOK_SECONDS if self._streams else None):
                        data = read_now(self._socket)
                self._send_replies()
        finally:
            for number in list(self._streams):
                self._drop(number)

    def _take(self, event: events.Event) -> None:
        if isinstance(event, events.RequestReceived):
            headers = {name.decode(): value.decode("latin-1") for name, value in event.headers}
            method, target = headers[":method"], headers.get(":path", "/")
            headers = {name: value for name, value in headers.items() if name[0] != ":"}
            head = read_head(method, target, headers, self._origin)
            self._streams[event.stream_id] = _Stream(head)
        elif isinstance(event, events.DataReceived):
            self._http.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            body = self._streams[event.stream_id].body
            if len(body) <= limits.REQUEST_BYTES:
                body += event.data
        elif isinstance(event, events.StreamEnded):
            stream = self._streams[event.stream_id]
            stream.exchange = self._classifier.take(stream.head, bytes(stream.body))
            if stream.exchange is None:
                stream.exchange = Exchange()
                reason = "only requests to models can use HTTP/2. Put this host in NO_PROXY."
                stream.exchange.respond(*error_reply(reason, 502))
        elif isinstance(event, events.StreamReset):
            self._drop(event.stream_id)

    def _send_replies(self) -> None:
        for number, stream in list(self._streams.items()):
            if stream.exchange is None or (reply := stream.exchange.reply) is None:
                continue
            if stream.unsent is None:
                self._http.send_headers(number, [(":status", str(reply.status)), *reply.headers])
                stream.unsent = memoryview(reply.body)
            while stream.unsent and (window := self._http.local_flow_control_window(number)) > 0:
                size = min(window, self._http.max_outbound_frame_size)
                self._http.send_data(number, bytes(stream.unsent[:size]))
                stream.unsent = stream.unsent[size:]
            if not stream.unsent:
                self._http.end_stream(number)
                del self._streams[number]
        self._socket.sendall(self._http.data_to_send())

    def _drop(self, number: int) -> None:
        stream = self._streams.pop(number, None)
        if stream and stream.exchange and stream.exchange.reply is None:
            stream.exchange.has_hung_up = True
