"""How much an experiment may ask, how far it has got, and what it cost."""

from collections.abc import Callable
from dataclasses import asdict, dataclass

from misroute.client.budget import check_max_cost
from misroute.core.errors import InputError
from misroute.core.jsontext import JsonObject
from misroute.core.text import count
from misroute.reports.usage import Spending
from misroute.views.model import Lines, Section


@dataclass(frozen=True)
class Progress:
    """Where an experiment stands. Its callback gets one at a time, from any thread."""

    doing: str
    requests: int  # sent so far
    reused: int  # answers that came from the cache
    max_requests: int
    message: str | None = None  # a line that is meant to be shown once


@dataclass(frozen=True)
class Limits:
    max_requests: int | None = None  # None leaves it to the experiment
    concurrency: int = 8
    dry_run: bool = False  # it plays from the cache alone, sends nothing and writes nothing
    progress: Callable[[Progress], None] | None = None
    max_cost: float | None = None  # in dollars

    def __post_init__(self) -> None:
        check_max_cost(self.max_cost, "--max-cost")
        if not isinstance(self.max_requests or 0, int) or not isinstance(self.concurrency, int):
            raise InputError("`max_requests` and `concurrency` must be whole numbers", "Mend that.")
        if self.max_requests is not None and self.max_requests < 0:
            raise InputError("--max-requests is below 0", "Give 0 or more.")
        if self.concurrency < 1:
            raise InputError("--concurrency is below 1", "Give 1 or more. The default is 8.")


@dataclass(frozen=True)
class Account:
    requests: int  # that were sent, retries and failed ones included
    reused: int  # answers that came from the cache
    max_requests: int
    spending: Spending
    estimate: Spending | None  # of a dry run
    stopped: str | None = None  # what to say, if the limit in dollars ended it

    def document(self) -> JsonObject:
        """Returns the fields that start an experiment's JSON."""
        document: JsonObject = {
            "format": 1,
            "requests": self.requests,
            "reused": self.reused,
            "max_requests": self.max_requests,
        }
        if self.estimate is not None:
            document |= {"dry_run": True, "estimate": asdict(self.estimate)}
        if self.stopped:
            document["stopped"] = self.stopped
        return document

    def section(self) -> Section:
        if self.estimate is not None:
            budget = f"Budget: {count(self.max_requests, 'request')} (--max-requests)."
            lines = [
                budget,
                f"Estimate: {_amounts(self.estimate)}.",
                "Nothing was sent or written.",
            ]
        else:
            lines = [f"{self.requests:,} of {self.max_requests:,}."]
            if self.spending.requests:
                lines[0] += f" {_with_share(self.spending)}. No recording was changed."
        if self.reused:
            answers = count(self.reused, "answer")
            lines.append(f"{answers} came from .misroute/. Delete it to ask afresh.")
        if self.stopped:
            lines.append(f"{self.stopped}. Run it again to go on: the answers so far are kept.")
        return Section("Requests", [Lines(lines)], essential=bool(self.estimate or self.stopped))


def _amounts(spending: Spending) -> str:
    if not spending.requests:
        return "no request"
    return f"{count(spending.requests, 'request')}, {_with_share(spending)}"


def _with_share(spending: Spending) -> str:
    if not (spending.input and spending.cached_input):
        return spending.amounts
    return f"{spending.amounts}; {min(100, 100 * spending.cached_input // spending.input)}% cached"
