"""Asks one model: keeps to its rate limit, retries what is transient, stops at a lasting fault."""

import itertools
import random
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import cast

import tenacity

from misroute.apis.faults import Fault, FaultKind, KeyRefused, NoSuchModel, RateLimited
from misroute.apis.request import Request
from misroute.client.caching import PromptCache
from misroute.client.connection import Connection
from misroute.client.endpoint import is_signed, key_variable
from misroute.client.rate_limit import LONGEST_DELAY, RateLimiter, RateLimiters, Round
from misroute.core.answers import Answered
from misroute.core.errors import CaseError
from misroute.core.models import Model
from misroute.core.text import count

FIRST_DELAY = 0.5  # seconds; doubles with each attempt
FAILURES_TO_STOP = 3  # requests that used up their retries on one fault, with no answer in between

_REMEDIES = {
    FaultKind.NETWORK: "Check `base_url` and the network, then record again.",
    FaultKind.REJECTED: "Change what the provider names: `params`, `api` or a tool's definition.",
    FaultKind.SERVER: "Check `base_url` and `api`, or record again later.",
}


class Client:
    """Asks one model. Safe to share between threads."""

    def __init__(
        self,
        model: Model,
        before_sending: Callable[[Request], None],
        limiters: RateLimiters | None = None,
        cache: PromptCache | None = None,
    ) -> None:
        """Makes a client. `before_sending` is called before every attempt, and may raise.

        The clients of one run are given the same `limiters` and `cache`, as they share servers.
        """
        self.gave_up = False
        self.retries = 0  # attempts that were repeated so far
        self.waiting = 0  # threads that wait for the server right now
        self._model = model
        self._before_sending = before_sending
        self._connection = Connection(model, limiters or RateLimiters())
        self._cache = cache or PromptCache()
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._stop_message = "the run was stopped"
        self._has_answered = False
        self._failures: Counter[str] = Counter()  # since the last answer

    def ask(self, request: Request) -> Answered:
        """Returns the model's answer. Raises CaseError, with the fault's class and what to fix."""
        try:
            return self._ask_with_retries(request)
        except Fault as fault:
            message = self._note_failure(fault)
        raise CaseError(message)

    def stop(self) -> None:
        """Sends nothing more, retries included. Requests on their way may still be answered."""
        self._stopped.set()

    def close(self) -> None:
        self._connection.close()

    def _ask_with_retries(self, request: Request) -> Answered:
        if self._stopped.is_set():
            raise CaseError(self._stop_message)
        limiter = self._connection.limiter(request)
        attempts = self._model.settings.retries + 1
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._is_worth_retrying),
            stop=tenacity.stop_after_attempt(attempts),
            wait=retry_delay,
            before_sleep=lambda state: _refuse_long_wait(_fault_of(state)),
            sleep=self._sleep,
        )
        try:
            return retrying(self._send_in_turn, request, limiter, itertools.count())
        except tenacity.RetryError as error:
            fault = cast(Fault, error.last_attempt.exception())
        fault.detail += f" (after {count(attempts, 'attempt')})"
        raise fault

    def _is_worth_retrying(self, error: BaseException) -> bool:
        if not isinstance(error, Fault) or isinstance(error, RateLimited):
            return False
        # A server that has answered before may be restarting. One that never has is down.
        return error.transient and (self._has_answered or not error.fatal)

    def _send_in_turn(
        self, request: Request, limiter: RateLimiter, earlier_sends: Iterator[int]
    ) -> Answered:
        """Sends until no rate limit turns the request away. That does not use up `retries`."""
        while True:
            sent_in = self._wait_for(limiter)
            try:
                self._before_sending(request)
                if next(earlier_sends):
                    with self._lock:
                        self.retries += 1
                answered = self._cache.send(self._model, request, self._connection.send)
                break
            except RateLimited as fault:
                if not fault.transient:
                    raise
                _refuse_long_wait(fault)
                if not limiter.note_refusal(
                    sent_in, fault.asked_wait, self._model.settings.retries
                ):
                    fault.detail += " (waiting did not help)"
                    raise
            finally:
                limiter.finish(sent_in)
        limiter.note_answer()
        with self._lock:
            self._has_answered = True
            self._failures.clear()
        return answered

    def _sleep(self, seconds: float) -> None:
        with self._counted_as_waiting():
            self._stopped.wait(seconds)

    def _wait_for(self, limiter: RateLimiter) -> Round:
        with ExitStack() as stack:
            if limiter.is_slowed:
                stack.enter_context(self._counted_as_waiting())
            sent_in = limiter.wait_and_start(self._stopped)
        if sent_in is None:
            raise CaseError(self._stop_message)
        return sent_in

    @contextmanager
    def _counted_as_waiting(self) -> Iterator[None]:
        with self._lock:
            self.waiting += 1
        try:
            yield
        finally:
            with self._lock:
                self.waiting -= 1

    def _note_failure(self, fault: Fault) -> str:
        """Returns the message for a request that has failed, and stops the model if all would."""
        with self._lock:
            if self._stopped.is_set():
                return self._stop_message
            likeness = fault.detail[:40]  # further on, a request's id may differ
            if fault.transient:
                self._failures[likeness] += 1
            message = describe(fault, self._model)
            if fault.fatal or self._failures[likeness] >= FAILURES_TO_STOP:
                self._stop_message = message
                self.gave_up = True
                self._stopped.set()
            return message


def _fault_of(state: tenacity.RetryCallState) -> Fault:
    assert state.outcome is not None
    return cast(Fault, state.outcome.exception())


def retry_delay(state: tenacity.RetryCallState) -> float:
    """Returns the seconds until the next attempt: as the server asks, or else by backing off."""
    asked_wait = _fault_of(state).asked_wait
    if asked_wait is not None:
        return min(asked_wait, LONGEST_DELAY)
    backoff = tenacity.wait_exponential(FIRST_DELAY, max=LONGEST_DELAY)
    return backoff(state) * random.uniform(0.75, 1)


def _refuse_long_wait(fault: Fault) -> None:
    """Raises the fault as a fatal one, if it asks for a longer wait than a run should make."""
    if fault.asked_wait is not None and fault.asked_wait > LONGEST_DELAY:
        fault.detail += f" (it asks to wait {fault.asked_wait:,.0f} s)"
        fault.fatal = True
        raise fault


def describe(fault: Fault, model: Model) -> str:
    name = model.settings.model
    if model.public_url:
        name += f" at {model.public_url}"
    elif model.destination:
        name += ", where the application sends it"
    return f"{model.label} ({name})\n{fault.kind} error: {fault.detail}\n{_remedy(fault, model)}"


def _remedy(fault: Fault, model: Model) -> str:
    if isinstance(fault, NoSuchModel) and model.named_at:
        return f"{fault.remedy} The model is named at {model.named_at}."
    if isinstance(fault, KeyRefused):
        hint = "Name a key with `api_key_env`."
        if model.destination and not (model.settings.base_url or model.settings.api_key_env):
            hint = "Check the key that the application uses."
        elif is_signed(model.settings):
            hint = "The request was signed: check the cloud's credentials, and the region."
        elif variable := key_variable(model.settings):
            hint = f"Check the key in {variable}."
        return f"{fault.remedy or ''} {hint}".strip()
    return fault.remedy or _REMEDIES[fault.kind]
