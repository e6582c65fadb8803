"""What an experiment cost or, after a dry run, would cost."""

from dataclasses import asdict, dataclass

from misroute.core.jsontext import JsonObject
from misroute.core.text import count
from misroute.reports.usage import Spending
from misroute.views.model import Lines, Section


@dataclass(frozen=True)
class Account:
    requests: int  # that were sent, retries and failed ones included
    reused: int  # answers that came from the cache
    max_requests: int
    spending: Spending
    estimate: Spending | None  # of a dry run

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
                lines[0] += f" {self.spending.amounts}. No recording was changed."
        if self.reused:
            answers = count(self.reused, "answer")
            lines.append(f"{answers} came from .misroute/. Delete it to ask afresh.")
        return Section("Requests", [Lines(lines)], essential=self.estimate is not None)


def _amounts(spending: Spending) -> str:
    if not spending.requests:
        return "no request"
    return f"{count(spending.requests, 'request')}, {spending.amounts}"
