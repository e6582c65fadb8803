"""Asks one model: retries what is transient, and stops at what would fail every request."""

import random
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from misroute.core.answers import Answer, Response
from misroute.core.environment import ENVIRONMENT_LOCK
from misroute.core.errors import CaseError
from misroute.core.models import Model
from misroute.core.text import count
from misroute.providers.apis import DIALECTS, read_answer
from misroute.providers.endpoint import Endpoint, resolve_endpoint
from misroute.providers.faults import Fault, FaultKind
from misroute.providers.request import Request

if TYPE_CHECKING:
    from misroute.providers.transport import Transport

FIRST_DELAY = 0.5  # seconds; doubles with each attempt
LONGEST_DELAY = 120.0
FAILURES_TO_STOP = 3  # requests that used up their retries on one fault, with no answer in between

_REMEDIES = {
    FaultKind.NETWORK: "Check `base_url` and the network, then record again.",
    FaultKind.REJECTED: "Change what the provider names: `params`, `api` or a tool's definition.",
    FaultKind.SERVER: "Check `base_url` and `api`, or record again later.",
}


class Client:
    """Safe to share between threads."""

    def __init__(self, model: Model, before_sending: Callable[[], None]) -> None:
        self._model = model
        self._before_sending = before_sending
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._stop_message = "the run was stopped"
        self._connection: tuple[Endpoint, Transport] | None = None
        self._answers = 0
        self._failures: Counter[str] = Counter()  # since the last answer
        self.gave_up = False
        self.retries = 0  # attempts that were repeated so far
        self.waiting = 0  # threads that wait for the server right now

    def ask(self, request: Request) -> tuple[Response, Answer]:
        """Raises CaseError, with the fault's class and what to fix."""
        try:
            return self._ask_with_retries(request)
        except Fault as fault:
            with self._lock:
                if not self._stopped.is_set():
                    likeness = fault.detail[:40]  # further on, a request's id may differ
                    self._failures[likeness] += fault.transient
                    if not fault.fatal and self._failures[likeness] < FAILURES_TO_STOP:
                        raise CaseError(self._describe(fault)) from None
                    self._stop_message = self._describe(fault)
                    self.gave_up = True
                    self._stopped.set()
            raise CaseError(self._stop_message) from None

    def stop(self) -> None:
        """Sends nothing more, retries included. Requests on their way may still be answered."""
        self._stopped.set()

    def close(self) -> None:
        if self._connection:
            self._connection[1].close()

    def _ask_with_retries(self, request: Request) -> tuple[Response, Answer]:
        payload = request.payload
        attempt = 0
        while not self._stopped.is_set():
            endpoint, transport = self._connect()
            self._before_sending()
            asked_delay = None
            try:
                response, asked_delay = transport.post(DIALECTS[request.api].path, payload)
                response = replace(response, body=endpoint.scrub_answer(response.body, payload))
                answer = read_answer(request.api, response, request.tools.by_name)
            except Fault as fault:
                self._back_off(fault, attempt, asked_delay)
                attempt += 1
            else:
                with self._lock:
                    self._answers += 1
                    self._failures.clear()
                return response, answer
        raise CaseError(self._stop_message)

    def _back_off(self, fault: Fault, attempt: int, asked_delay: float | None) -> None:
        """Waits before the next attempt, or raises the fault if there is to be none."""
        # A server that has answered before may be restarting. One that never has is down.
        if not fault.transient or (fault.fatal and not self._answers):
            raise fault
        if attempt >= self._model.settings.retries:
            fault.detail += f" (after {count(attempt + 1, 'attempt')})"
            raise fault
        if asked_delay is not None and asked_delay > LONGEST_DELAY:
            fault.detail += f" (it asks to wait {asked_delay:,.0f} s)"
            fault.fatal = True
            raise fault
        delay = min(FIRST_DELAY * 2**attempt, LONGEST_DELAY) * random.uniform(0.75, 1)
        with self._lock:
            self.retries += 1
            self.waiting += 1
        self._stopped.wait(delay if asked_delay is None else asked_delay)
        with self._lock:
            self.waiting -= 1

    def _connect(self) -> tuple[Endpoint, "Transport"]:
        with self._lock:
            if self._connection is None:
                endpoint = resolve_endpoint(self._model)
                with ENVIRONMENT_LOCK:  # the HTTP client looks there for proxies
                    from misroute.providers.transport import Transport

                    transport = Transport(endpoint, self._model.settings.timeout)
                self._connection = (endpoint, transport)
            return self._connection

    def _describe(self, fault: Fault) -> str:
        endpoint = self._connection[0] if self._connection else None
        detail = endpoint.scrub_message(fault.detail) if endpoint else fault.detail
        remedy = fault.remedy or _REMEDIES.get(fault.kind, "")
        if fault.kind is FaultKind.KEY and endpoint:
            variable = endpoint.key_variable
            hint = f"Check the key in {variable}." if variable else "Name a key with `api_key_env`."
            remedy = f"{remedy} {hint}".strip()
        model = self._model
        place = f" at {model.public_url}" if model.public_url else ""
        return (
            f"{model.label} ({model.settings.model}{place})\n{fault.kind} error: {detail}\n{remedy}"
        )
