"""Answers from the models themselves. Every request that misroute sends goes through here."""

import errno
import threading
from functools import partial

from misroute.apis.request import Request
from misroute.cassettes.recordings import Slot
from misroute.client.client import FAILURES_TO_STOP, Client
from misroute.client.rate_limit import RateLimiters
from misroute.core.answers import Answer, Response, Usage
from misroute.core.errors import CaseError
from misroute.core.models import Model
from misroute.core.text import count
from misroute.core.trials import Setup, Trial
from misroute.engine.answer_source import AnswerSource
from misroute.engine.budget import Budget
from misroute.engine.cut_prompts import CutCheck
from misroute.judging.validation import schema_problem
from misroute.reports.usage import Spending

_LASTING_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


class ModelSource(AnswerSource):
    def __init__(self, budget: Budget | None = None) -> None:
        super().__init__()
        self.budget = budget or Budget()
        self._clients: dict[Model, Client] = {}
        self._paces = RateLimiters()
        self._lock = threading.Lock()
        self._halt: str | None = None  # why nothing more is sent
        self._failed_saves = 0  # in a row
        self._answered: list[tuple[Setup, Usage | None]] = []
        self._spending = Spending()
        self._cut_check = CutCheck()

    def answer(self, trial: Trial, slot: Slot, request: Request) -> tuple[Response, Answer]:
        return self.ask(trial.setup, request)

    def ask(self, setup: Setup, request: Request) -> tuple[Response, Answer]:
        """Sends any request, whether or not a trial made it."""
        response, answer = self._send(setup, request)
        self._cut_check.check(setup, request, answer.usage, partial(self._count_tokens, setup))
        return response, answer

    def _count_tokens(self, setup: Setup, request: Request) -> Usage | None:
        return self._send(setup, request)[1].usage

    def _send(self, setup: Setup, request: Request) -> tuple[Response, Answer]:
        response, answer = self._client(setup.model, request).ask(request)
        self._answered.append((setup, answer.usage))
        return response, answer

    def stop(self) -> None:
        self._halt = self._halt or "the run was stopped"
        for client in list(self._clients.values()):
            client.stop()

    def close(self) -> None:
        for client in list(self._clients.values()):
            client.close()

    def saved(self) -> None:
        """Tells it that an answer was saved."""
        self._failed_saves = 0

    def not_saved(self, file: str, error: OSError) -> CaseError:
        """Tells it that an answer could not be saved, and returns the error of that case.

        If saving seems bound to fail again, it stops asking: each answer would be paid and lost.
        """
        problem = f"can't save {file}: {error.strerror}"
        self._failed_saves += 1
        if error.errno in _LASTING_ERRORS or self._failed_saves >= FAILURES_TO_STOP:
            self._halt = self._halt or f"{problem}\nStopped asking. Mend that, and record again."
            return CaseError(self._halt)
        return CaseError(f"{problem}\nMend that, and record again.")

    @property
    def spending(self) -> Spending:
        """Of the answers so far. They are priced here, so that no asking thread waits for it."""
        for setup, usage in self._answered[self._spending.requests :]:
            self._spending.add(setup.configuration, usage)
        return self._spending

    @property
    def stopped_models(self) -> list[str]:
        """The labels of the models that a fault has stopped."""
        return sorted({model.label for model, client in self._clients.items() if client.gave_up})

    def status(self) -> str:
        """What has been spent so far, with any retries and waits, in words."""
        spending = self.spending
        parts = ["no answer yet"]
        if spending.requests:
            parts = [f"{count(spending.requests, 'request')}, {spending.amounts}"]
        retries = waiting = 0
        for client in list(self._clients.values()):
            retries += client.retries
            waiting += client.waiting
        if retries:
            parts.append(f"{retries:,} {'retry' if retries == 1 else 'retries'}")
        if waiting:
            parts.append(f"{waiting:,} waiting for the server's rate limit")
        return "; ".join(parts)

    def _before_sending(self, request: Request) -> None:
        self.budget.spend()

    def _client(self, model: Model, request: Request) -> Client:
        with self._lock:
            if self._halt:
                raise CaseError(self._halt)
            for tool in request.tools:
                if problem := schema_problem(tool):
                    raise CaseError(f"{problem}\nMend it: no request is sent with it.")
            if model not in self._clients:
                self._clients[model] = Client(model, self._before_sending, self._paces)
            return self._clients[model]
