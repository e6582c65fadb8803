"""Makes single attempts at a model's requests, and lets no secret out.

Everything that handles a key runs below `shielded`. What leaves it is scrubbed, and has
none of the frames or chained exceptions whose variables pytest's `--showlocals` would print.
"""

import json
import logging
import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from misroute.apis.cost.tiers import FLEX_SECONDS, tier_of
from misroute.apis.credentials import Secrets
from misroute.apis.faults import Fault, FaultKind
from misroute.apis.reading import read_answer
from misroute.apis.request import Request
from misroute.apis.table import APIS
from misroute.client.endpoint import Endpoint, endpoint_for
from misroute.client.masking import with_secrets, without_secrets
from misroute.client.rate_limit import RateLimiter, RateLimiters
from misroute.core.answers import Answered
from misroute.core.jsontext import compact
from misroute.core.models import Model
from misroute.core.text import shorten
from misroute.core.variables import ENVIRONMENT_LOCK

if TYPE_CHECKING:
    from misroute.client.transport import Transport

_T = TypeVar("_T")
_log = logging.getLogger("misroute")


class Connection:
    """Sends one model's requests, from any thread. It reads the environment at its first use."""

    def __init__(self, model: Model, limiters: RateLimiters) -> None:
        self._settings = model.settings
        self._has_own_timeout = "timeout" in model.written
        self._vault = model.vault
        self._limiters = limiters
        self._secrets = Secrets()
        self._lock = threading.Lock()
        self._endpoints: dict[Hashable, Endpoint] = {}
        self._transports: dict[str, Transport] = {}  # by base URL

    def limiter(self, request: Request) -> RateLimiter:
        """Returns the rate limiter for a request. Raises Fault if nothing can be sent to it."""
        return shielded(lambda: self._open(request), self._secrets)[2]

    def send(self, request: Request) -> Answered:
        """Makes one attempt. Raises Fault if it brings no answer."""
        return shielded(lambda: self._send(request), self._secrets)

    def close(self) -> None:
        for transport in list(self._transports.values()):
            transport.close()

    def _open(self, request: Request) -> tuple[Endpoint, "Transport", RateLimiter]:
        model, raw_path = self._settings.model, None
        if request.raw:
            model, raw_path = request.raw.kind, (request.raw.method, request.raw.path)
        way = (request.api, request.destination, raw_path)
        with self._lock:
            if way not in self._endpoints:
                self._endpoints[way] = endpoint_for(request, self._settings, self._secrets)
            endpoint = self._endpoints[way]
            base_url = endpoint.base_url
            if base_url not in self._transports:
                # The HTTP client looks in the environment for proxies.
                with ENVIRONMENT_LOCK:
                    from misroute.client.transport import Transport

                    self._transports[base_url] = Transport(base_url, self._timeout(request))
            return endpoint, self._transports[base_url], self._limiters.of(base_url, model)

    def _timeout(self, request: Request) -> float:
        if tier_of(request.body) == "flex" and not self._has_own_timeout:
            return FLEX_SECONDS
        return self._settings.timeout

    def _send(self, request: Request) -> Answered:
        endpoint, transport, limiter = self._open(request)
        payload = request.payload
        sent = with_secrets(payload, self._vault)
        forward = APIS[request.api].serving.forward
        if forward and request.destination and not request.raw:
            path, fields = forward(request.destination, endpoint.path, json.loads(sent))
            endpoint, sent = replace(endpoint, path=path), compact(fields)
        response, headers = transport.send(endpoint, sent)
        if headers.used_up_for and response.status != 429:  # a refusal sets its own pause
            limiter.note_used_up(headers.used_up_for)
        _log.info("%s %s: HTTP %d", endpoint.method, request.url, response.status)
        body = without_secrets(response.body, self._vault.finder)
        response = replace(response, body=self._secrets.scrub_answer(body, payload))
        try:
            return response, read_answer(request, response)
        except Fault as fault:
            if headers.wait is not None:
                fault.asked_wait = headers.wait
            if headers.should_retry is not None:
                fault.transient = headers.should_retry
            raise


def shielded(work: Callable[[], _T], secrets: Secrets) -> _T:
    """Returns what `work` returns, or raises what it raises without any secret."""
    escaping: BaseException
    try:
        return work()
    except Fault as fault:
        fault.detail = secrets.scrub_message(fault.detail)
        fault.args = (fault.detail,)
        escaping = fault
    except Exception as error:
        escaping = _unforeseen(error, secrets)
    except BaseException as interruption:  # Ctrl-C, or a test's time-out
        escaping = interruption
    # Raised outside the handlers, as Python would otherwise chain the original to it.
    escaping.__cause__ = None
    escaping.__context__ = None
    raise escaping.with_traceback(None)


def _unforeseen(error: Exception, secrets: Secrets) -> Fault:
    said = shorten(secrets.scrub_message(str(error)), 300)
    detail = f"the request failed with an unforeseen {type(error).__name__}: {said}"
    remedy = "Check the model's settings. If they are right, report this as a bug in misroute."
    return Fault(FaultKind.NETWORK, detail, remedy=remedy)
