"""An application's request to a model, from its arrival until it is answered or refused."""

import json
import threading
from collections.abc import Callable
from typing import NamedTuple

from misroute.apis import wire
from misroute.apis.serving import RawRequest, Sent
from misroute.apis.table import APIS
from misroute.core.answers import Answer, Call, Response
from misroute.core.jsontext import map_texts
from misroute.core.models import Destination
from misroute.core.text import BOM
from misroute.core.tool import Api


class Reply(NamedTuple):
    status: int
    content_type: str
    body: bytes

    @property
    def headers(self) -> list[tuple[str, str]]:
        headers = [("content-type", self.content_type), ("content-length", str(len(self.body)))]
        if self.status == 400:
            headers += [("x-should-retry", "false"), ("x-amzn-errortype", "ValidationException")]
        return headers


def error_reply(reason: str, status: int = 400) -> Reply:
    """Returns an error in a shape that every provider's SDK reads."""
    message = f"misroute: {reason}"
    error = {"type": "invalid_request_error", "message": message}
    body = {"type": "error", "error": error, "message": message}
    return Reply(status, "application/json", json.dumps(body).encode())


def _has_unjudged_choices(sent: Sent) -> bool:
    """Whether it asks for several answers with tools. Only the first one's calls are checked."""
    settings = wire.as_object(sent.fields.get("generationConfig"))
    number = sent.fields.get("n") or settings.get("candidateCount") or 1
    return bool(sent.tools) and number != 1


class Exchange:
    """One request to a model. Exactly one of `sent`, `raw` and `refusal` is set.

    Any thread may answer it, and none is kept waiting. Only the first answer counts.
    """

    def __init__(
        self,
        *,
        sent: Sent | None = None,
        raw: RawRequest | None = None,
        refusal: str | None = None,
        destination: Destination | None = None,
        put_back: Callable[[str], str] = str,
    ) -> None:
        self.sent = sent
        self.raw = raw
        self.refusal = refusal  # why misroute can't read the request, which is refused already
        self.destination = destination  # None only with a refusal
        self.has_hung_up = False  # whether the application left before its answer was sent
        self.reply: Reply | None = None
        self.answer: Answer | None = None  # what the reply says, if it is a model's
        self._put_back = put_back
        self._is_answered = threading.Event()
        self._lock = threading.Lock()
        if refusal:
            self.refuse(refusal)

    @property
    def is_open(self) -> bool:
        return self.reply is None and not self.has_hung_up

    def serve(self, api: Api, response: Response, answer: Answer) -> None:
        """Gives the application a model's answer, which came in this API and this response."""
        self.answer = answer
        sent = self.sent
        if sent is not None:
            is_stream = wire.is_stream(response.body.removeprefix(BOM))
            differs = (api, is_stream) != (sent.api, sent.stream)
            # An error that is scored, such as a filter's, reaches the application as an error.
            if response.status < 300 and (differs or _has_unjudged_choices(sent)):
                self.write(answer)
                return
        body = self._put_back(response.body).encode("utf-8", "replace")
        self.respond(response.status, response.content_type or "application/json", body)

    def write(self, answer: Answer) -> None:
        """Gives the application an answer that is written anew, such as `Answer(text="ok")`."""
        assert self.sent is not None
        self.answer = answer
        calls = []
        for call in answer.calls:
            calls.append(Call(call.name, map_texts(call.arguments, self._in_text)))
        text = self._in_text(answer.text)
        answer = Answer(tuple(calls), text, answer.flaw, call_ids=answer.call_ids)
        self.respond(200, *APIS[self.sent.api].serving.write(answer, self.sent))

    def respond(self, status: int, content_type: str, body: bytes) -> None:
        with self._lock:
            self.reply = self.reply or Reply(status, content_type, body)
        self._is_answered.set()

    def refuse(self, reason: str) -> None:
        """Answers with a 400, which no SDK retries."""
        self.respond(*error_reply(reason))

    def wait(self, seconds: float) -> Reply | None:
        self._is_answered.wait(seconds)
        return self.reply

    def _in_text(self, text: str) -> str:
        return str(json.loads(self._put_back(json.dumps(text))))
