"""The most that a run or an experiment may send: in requests, and in dollars.

A run stops short of a limit in dollars by about one uncached request and up to a tenth of the sum.
The last answer can pass the limit only by being more than twice as long as any before, and then
costing more than that tenth.
"""

import math
import re
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from misroute.apis.cost.tiers import tier_of
from misroute.apis.request import Request
from misroute.client.prices import cost, dollars
from misroute.core.answers import Usage
from misroute.core.errors import CaseError, InputError
from misroute.core.jsontext import JsonObject
from misroute.core.text import estimate_tokens
from misroute.core.trials import Setup

_FIRST_MARGIN = 1.5  # real tokens for each estimated one, until a model has answered
_MARGIN = 1.05  # from then on, over the most that it has counted
_LONG_OUTPUT = 8192  # tokens, for a request that sets no limit
_SHORT_OUTPUT = 100
_KEPT_FOR_A_SURPRISE = 0.1  # of the whole sum, at most
_IMAGE = re.compile(r"[A-Za-z0-9+/]{8000,}")  # costs by its pixels, not by its bytes
_OUTPUT_LIMIT = re.compile(r'"max_?(?:completion|output)?_?tokens":(\d{1,9})\b', re.IGNORECASE)


class OutOfBudgetError(Exception):
    """The next request would pass the limit, so it was not sent."""


@dataclass(frozen=True, eq=False)
class Reservation:
    """The dollars that are set aside for a request until its answer comes."""

    model: JsonObject  # as in a configuration
    size: int  # the estimated tokens of its input
    likely: float  # if nothing is cached, and the answer is twice the longest so far
    worst: float  # if the answer is as long as it may be
    share: float  # of the list price


class Budget:
    """Counts every attempt at a request, and what the answers cost. Safe to share between threads.

    Before a request is sent, `reserve` or `reserve_batch` sets its cost aside. Afterwards `settle`
    replaces that with the real cost, or `release` gives it back.
    """

    def __init__(self, most: int | None = None, max_cost: float | None = None) -> None:
        self.most = most  # requests; None for no limit
        self.max_cost = max_cost
        self.requests = 0
        self.cost = 0.0  # counted only under `max_cost`
        self.is_spent = False  # whether `max_cost` has turned a request away
        self._reserved: set[Reservation] = set()
        self._density: dict[str, float] = {}  # by model: the most real tokens to an estimated one
        self._longest: dict[str, int] = {}  # by model: the most tokens in an answer
        self._changed = threading.Condition()

    def covers(self, requests: int) -> bool:
        """Whether so many more requests could be sent."""
        return self.most is None or self.requests + requests <= self.most

    def spend(self) -> None:
        """Counts one attempt, or raises OutOfBudgetError."""
        with self._changed:
            if not self.covers(1):
                raise OutOfBudgetError
            self.requests += 1

    def require_prices(self, setups: Iterable[Setup]) -> None:
        """Raises InputError if there is a limit in dollars, and a model's price is unknown."""
        if self.max_cost is None:
            return
        for setup in set(setups):
            model = setup.configuration.model
            if model.get("model") and cost(model, Usage(1, 0, 1)) is None:
                raise _no_price(setup)

    def reserve(self, setup: Setup, request: Request) -> Reservation | None:
        """Waits until the request fits beside those under way. Without a limit, returns None.

        Raises OutOfBudgetError if it doesn't fit even alone, and CaseError if it has no price.
        """
        if self.max_cost is None:
            return None
        with self._changed:
            while not self.is_spent:
                wanted = self._estimate(setup, request, 1)
                if self._take(wanted, has_to_learn=_name(wanted.model) not in self._density):
                    return wanted
                if self._reserved:
                    self._changed.wait()
                else:
                    self.is_spent = True
            raise OutOfBudgetError

    def reserve_batch(
        self, asked: Sequence[tuple[Setup, Request]], share: float
    ) -> list[Reservation | None]:
        """Reserves for as many of the first requests as fit, at this share of the list price.

        It never waits. Once those are settled, more may fit. Raises as `reserve` does.
        """
        if self.max_cost is None:
            return [None] * len(asked)
        taken: list[Reservation | None] = []
        with self._changed:
            for setup, request in asked:
                wanted = self._estimate(setup, request, share)
                if self.is_spent or not self._take(wanted, has_to_learn=False):
                    break
                taken.append(wanted)
            if asked and not self._reserved:
                self.is_spent = True
                raise OutOfBudgetError
        return taken

    def settle(self, reservation: Reservation | None, usage: Usage | None) -> None:
        """Counts an answer. One that has no count of tokens costs what was likely."""
        if reservation is None:
            return
        name = _name(reservation.model)
        with self._changed:
            density, paid = _FIRST_MARGIN, reservation.likely
            if usage and 0 < usage.input < 2**53 and 0 <= usage.output < 2**53:
                density = usage.input / max(1, reservation.size)
                paid = (cost(reservation.model, usage) or 0) * reservation.share
                self._longest[name] = max(usage.output, self._longest.get(name, 0))
            self._density[name] = max(density, self._density.get(name, 0))
            self.cost += paid
            self.release(reservation)

    def count_paid(self, setup: Setup, usage: Usage) -> None:
        """Counts an answer for which nothing was set aside."""
        if self.max_cost is not None:
            with self._changed:
                self.cost += cost(setup.configuration.model, usage) or 0

    def release(self, reservation: Reservation | None) -> None:
        """Gives back what was set aside. After `settle` it does nothing."""
        with self._changed:
            self._reserved.discard(reservation)
            self._changed.notify_all()

    def why_stopped(self, flag: str) -> str:
        limit = dollars(self.max_cost or 0)
        return f"Stopped at {dollars(self.cost)}, as the next request could pass {flag} ({limit})"

    def _take(self, wanted: Reservation, *, has_to_learn: bool) -> bool:
        """Requests go together only if all may come to the worst. Else they go one at a time."""
        assert self.max_cost is not None
        if not self._reserved:
            needed = min(wanted.worst, wanted.likely + self.max_cost * _KEPT_FOR_A_SURPRISE)
        elif has_to_learn:
            return False
        else:
            needed = wanted.worst + sum(each.worst for each in self._reserved)
        if self.cost + needed > self.max_cost:
            return False
        self._reserved.add(wanted)
        return True

    def _estimate(self, setup: Setup, request: Request, share: float) -> Reservation:
        model = setup.configuration.model
        text = _IMAGE.sub("x" * 8000, request.text)
        size = estimate_tokens(text) + request.tools.estimated_tokens
        if request.raw:  # such as embeddings, whose answers are not read
            own = model | {"model": request.body.get("model"), "price": None}
            if cost(own, Usage(1, 0, 0)) is not None:
                model = own
        tokens = size * _FIRST_MARGIN
        if _name(model) in self._density:
            tokens = size * self._density[_name(model)] * _MARGIN
        longest = 2 * self._longest.get(_name(model), _SHORT_OUTPUT // 2)
        limit = max(map(int, _OUTPUT_LIMIT.findall(text)), default=max(_LONG_OUTPUT, longest))
        if request.raw:
            longest = limit = 0
        amounts = []
        for output in (longest, max(longest // 2, limit)):
            usage = Usage(math.ceil(tokens), 0, output, tier=tier_of(request.body))
            amount = _dearest(model, usage, '"ttl":"1h"' in text)
            if amount is None:  # an application's or a baseline's model, which shows only now
                raise CaseError(str(_no_price(setup)))
            amounts.append(amount * share)
        return Reservation(model, size, min(amounts), amounts[1], share)


def check_max_cost(amount: object, flag: str) -> None:
    """Raises InputError unless it is None or a sum of dollars."""
    is_sum = isinstance(amount, int | float) and 0 <= amount < math.inf
    if amount is not None and (isinstance(amount, bool) or not is_sum):
        raise InputError(f"{flag} must be a number of dollars, 0 or more.", "For example: 2.50")


def _dearest(model: JsonObject, usage: Usage, for_an_hour: bool) -> float | None:
    """Returns the cost if no token is read from a cache, and all may be written to one."""
    plain = cost(model, usage)
    if plain is None:
        return None
    written = replace(usage, cache_write=usage.input, cache_write_1h=usage.input * for_an_hour)
    return max(plain, cost(model, written) or 0)


def _name(model: JsonObject) -> str:
    return f"{model.get('api')} {model.get('base_url')} {model.get('model')}"


def _no_price(setup: Setup) -> InputError:
    name = setup.configuration.model.get("model")
    problem = f"the price of {name} is unknown, so no limit on cost can be kept"
    remedy = "Give it a `price` in dollars for a million tokens: `price: {input: 1, output: 5}`."
    return InputError(problem, remedy, setup.model.at)
