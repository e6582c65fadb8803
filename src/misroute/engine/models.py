"""Asks the models. Every request that misroute sends goes through here."""

import threading
from collections.abc import Callable
from functools import lru_cache, partial

from misroute.apis.request import Request, build_request
from misroute.client.budget import Budget
from misroute.client.caching import PromptCache
from misroute.client.client import Client
from misroute.client.rate_limit import RateLimiters
from misroute.core.answers import Answered, Usage
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError
from misroute.core.models import Model
from misroute.core.text import count, estimate_tokens
from misroute.core.trials import Setup
from misroute.judging.validation import schema_problem
from misroute.reports.usage import Spending

# The usual lengths of a context, in tokens. Half of one is another.
_SMALL_CONTEXTS = (1024, 2048, 4096, 8192, 16_384)
_LARGE_CONTEXTS = (20_480, 32_768, 40_960, 65_536, 131_072, 262_144)
_ROUND_CONTEXTS = (2000, 4000, 8000, 16_000, 32_000, 64_000, 128_000)
_CONTEXTS = _SMALL_CONTEXTS + _LARGE_CONTEXTS + _ROUND_CONTEXTS
_FEW_BELOW = 16  # tokens that a server leaves free
_FEW_ABOVE = 4  # Ollama keeps the first tokens, and then half of the rest
_MADE_UP = (2000, 4000)  # counts that a stand-in for a model gives to every request


class Models:
    """Keeps a client for each model, and counts what is spent. Safe to share between threads."""

    def __init__(self, budget: Budget | None = None) -> None:
        self.budget = budget or Budget()
        self.cache = PromptCache()
        self._clients: dict[Model, Client] = {}
        self._rate_limiters = RateLimiters()
        self._cut_check = CutCheck()
        self._answered: list[tuple[Setup, Usage | None]] = []
        self._spending = Spending()
        self._is_stopped = False
        self._lock = threading.Lock()

    def ask(self, setup: Setup, request: Request) -> Answered:
        """Returns the model's answer. Raises CaseError or OutOfBudgetError."""
        response, answer = self.cache.ask(setup.model, request, partial(self._send, setup))
        self._cut_check.check(setup, request, answer.usage, partial(self._count_tokens, setup))
        return response, answer

    def note_batched(self, setup: Setup, usage: Usage | None) -> None:
        """Counts an answer that came in a batch."""
        self._answered.append((setup, usage))

    def stop(self) -> None:
        """Sends nothing more. Answers that are on their way may still arrive."""
        with self._lock:
            self._is_stopped = True
        for client in self._clients.values():
            client.stop()

    def close(self) -> None:
        for client in list(self._clients.values()):
            client.close()

    @property
    def spending(self) -> Spending:
        """Of the answers so far. They are priced here, so that no asking thread waits for it."""
        for setup, usage in self._answered[self._spending.requests :]:
            self._spending.add(setup.configuration, usage)
        return self._spending

    @property
    def given_up(self) -> list[str]:
        """The labels of the models that a fault has stopped."""
        return sorted({model.label for model, client in self._clients.items() if client.gave_up})

    def status(self) -> str:
        """What has been spent so far, with any retries and waits, in words."""
        spending = self.spending
        parts = ["no answer yet"]
        if spending.requests:
            parts = [f"{count(spending.requests, 'request')}, {spending.amounts}"]
        if spending.input:
            parts.append(
                f"{min(100, 100 * (spending.cached_input or 0) // spending.input)}% cached"
            )
        retries = waiting = 0
        for client in list(self._clients.values()):
            retries += client.retries
            waiting += client.waiting
        if retries:
            parts.append(f"{retries:,} {'retry' if retries == 1 else 'retries'}")
        if waiting:
            parts.append(f"{waiting:,} waiting for the server's rate limit")
        return "; ".join(parts)

    def _send(self, setup: Setup, request: Request) -> Answered:
        refuse_bad_schemas(request.tools)
        reservation = self.budget.reserve(setup, request)
        try:
            response, answer = self._client(setup.model).ask(request)
            self.budget.settle(reservation, answer.usage)
        finally:
            self.budget.release(reservation)
        self._answered.append((setup, answer.usage))
        return response, answer

    def _count_tokens(self, setup: Setup, request: Request) -> Usage | None:
        _, answer = self._send(setup, request)
        return answer.usage

    def _client(self, model: Model) -> Client:
        with self._lock:
            if self._is_stopped:
                raise CaseError("the run was stopped")
            if model not in self._clients:
                self._clients[model] = Client(
                    model, lambda _: self.budget.spend(), self._rate_limiters, self.cache
                )
            return self._clients[model]


@lru_cache(maxsize=16)
def refuse_bad_schemas(tools: Catalogue) -> None:
    for tool in tools:
        if problem := schema_problem(tool):
            raise CaseError(f"{problem}\nMend it: no request is sent with it.")


class CutCheck:
    """Refuses the answer to a prompt that a server cut and said nothing, as Ollama does.

    A count may fill a context by chance, as the estimate is rough. So the server gets one prompt
    that is surely longer than that context, and only one that counts no more for it has cut.
    """

    def __init__(self) -> None:
        self._cuts: dict[tuple[Model, int], bool] = {}  # by the model and the context
        self._lock = threading.Lock()

    def check(
        self,
        setup: Setup,
        request: Request,
        usage: Usage | None,
        count_tokens: Callable[[Request], Usage | None],
    ) -> None:
        """Raises CaseError if the server has cut the request. `count_tokens` sends another."""
        if usage is None or usage.input in _MADE_UP:
            return
        context = _filled_context(usage.input, request)
        if context is None:
            return
        model = setup.model
        with self._lock:
            if (model, context) not in self._cuts:
                longer = {"role": "user", "content": "a b " * (context // 2 + 50)}
                try:
                    counted = count_tokens(build_request(setup, [longer], request.tools))
                except CaseError:  # as from a server that refuses a long prompt openly
                    counted = None
                self._cuts[model, context] = counted is not None and _fills(counted.input, context)
        if self._cuts[model, context]:
            raise CaseError(
                f"the server of {model.label} cuts every prompt to about {context:,} tokens, so "
                "the model did not see every tool. Its answer was not recorded.\n"
                "Raise the context length (for Ollama, OLLAMA_CONTEXT_LENGTH), and record again."
            )


def cut_prompt_warning(model: Model, request: Request, usage: Usage | None) -> str | None:
    """Returns a warning if the count of input tokens suggests a cut, which it doesn't prove."""
    if usage is None or not usage.input:
        return None
    size = _estimate(request)
    is_far_lower = size > 1000 and usage.input < size * 0.4
    if not is_far_lower and _filled_context(usage.input, request) is None:
        return None
    return (
        f"{model.label} counted {usage.input:,} input tokens in a request of about {size:,}. "
        "The server may have cut the prompt to its context, so the model did not see every "
        "tool. If so, raise the context length, and use --misroute=rerecord."
    )


def _estimate(request: Request) -> int:
    size = request.tools.estimated_tokens
    if "base64" not in request.text:
        size += estimate_tokens(request.text)
    return size


def _filled_context(counted: int, request: Request) -> int | None:
    """Returns the context that the count just fills, if the request seems longer than that."""
    if counted >= _estimate(request) * 0.85:
        return None
    for context in _CONTEXTS:
        if _fills(counted, context):
            return context
    return None


def _fills(counted: int, context: int) -> bool:
    return -_FEW_BELOW <= counted - context <= _FEW_ABOVE
