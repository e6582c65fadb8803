"""Draws a seeded, varied sample of a log's requests, as large as a suite has room for.

A request's rank is a seeded hash of it, so the end of a log is as likely to be kept as its start.
The tools take turns until the budget is spent, so a rare tool keeps all of its own.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any

from misroute.core import limits
from misroute.core.jsontext import JsonObject
from misroute.core.messages import last_prompt
from misroute.importers.layout import TEXT_PER_VALUE, count_values
from misroute.importers.logs.job import Job
from misroute.importers.logs.merging import LoggedCase
from misroute.importers.logs.spool import Spool
from misroute.tools.words import words

_PARTICULAR = re.compile(r"(?<![!-~])[!-~]*?[\d@][!-~]*")  # an order's number, a date, an address
_LONGEST_WORDING = 400  # characters
_COMPARED = 3000  # the requests of one tool among which the most unlike are sought
_MOST_UNLIKE = 50
_LARGEST_SHARE = 1 / 3  # of the budget, for one case, its tools or its system prompt
_CASE_ITSELF = {"id": "x" * 70, "expect": {"any_of": []}, "draft": True, "comment": "x" * 150}
_INDENT = 12  # bytes that YAML puts before a line, about


@dataclass(frozen=True)
class Budget:
    cases: int
    bytes: int
    values: int

    def __str__(self) -> str:
        return f"{self.cases:,} cases, {self.bytes // limits.MB} MB or {self.values:,} values"

    def share(self, value: Any) -> float:
        """Returns the part that a value takes in a case file. It errs on the high side."""
        text = json.dumps(value)
        values = count_values(value)
        lines = (values - len(text) // TEXT_PER_VALUE) // 2 + text.count("\\n")
        return max((len(text) + _INDENT * lines) / self.bytes, values / self.values)


# A log that could be read whole keeps all its cases, unless they are far larger than the log.
WHOLE = Budget(limits.VALUES, 2 * limits.FILE_BYTES, 2 * limits.VALUES)
# A larger one keeps what is quick to check, and light on memory.
SAMPLED = Budget(5000, 8 * limits.MB, 200_000)


class Sample:
    """The cases that a budget has room for. They share their tools, and maybe a system prompt."""

    def __init__(self, job: Job, budget: Budget) -> None:
        self.cases: list[LoggedCase] = []
        self.decisions = 0  # of those cases, and of the requests that were too large
        self.is_full = False
        self._job = job
        self._budget = budget
        self._used = 0.0
        self._offers = {""}  # that are paid for
        self._systems: Counter[str | None] = Counter()
        self._commonest: str | None = None
        for request in _in_turns(job.spool, job.options.per_tool, budget.cases):
            self._add(request)
            if self.is_full:
                break
        self.cases.sort(key=lambda case: (case.at.line or 0, len(case.messages)))

    def _add(self, request: int) -> None:
        spool, account = self._job.spool, self._job.account
        answers = map(LoggedCase, spool.answers_to(request))
        case = next(answers)
        for other in answers:
            case.absorb(other)
        pinned = [way.shared for way in case.ways.values()]
        parts = [[_CASE_ITSELF, case.messages, case.params, pinned], case.system]
        if self._job.writes_logged_tools and case.offer not in self._offers:
            parts.append(json.loads(spool.offer(case.offer)))
        shares = list(map(self._budget.share, parts))
        if max(shares) > _LARGEST_SHARE:
            for decision in spool.answers_to(request):
                account.leave_out(decision.at, "the request alone would fill much of the case file")
        elif self._has_room(case, sum(shares)):
            self.cases.append(case)
            for decision in islice(spool.answers_to(request), 1, None):
                account.add("Merged into the case of an equal request", decision.at)
        else:
            self.is_full = True
            return
        self.decisions += case.lines.count

    def _has_room(self, case: LoggedCase, share: float) -> bool:
        self._used += share
        self._offers.add(case.offer)
        self._systems[case.system] += 1
        self._commonest = max(self._commonest, case.system, key=self._systems.__getitem__)
        sharing = self._systems[self._commonest]
        saved = 0.0
        if 2 * sharing > len(self.cases) + 1:  # then only the suite spells it out
            saved = (sharing - 1) * self._budget.share(self._commonest)
        return self._used - saved <= 1 and len(self.cases) < self._budget.cases


def wording_of(messages: Sequence[JsonObject]) -> str:
    """Returns the user's last words without their particulars, so that near-copies share one."""
    prompt = last_prompt(tuple(messages))
    half = _LONGEST_WORDING // 2
    if len(prompt) > _LONGEST_WORDING:  # a template may stand before the user's words, or after
        prompt = f"{prompt[:half]} {prompt[-half:]}"
    return " ".join(words(_PARTICULAR.sub(" ", prompt)))


def _in_turns(spool: Spool, per_tool: int | None, most: int) -> Iterator[int]:
    """Yields each tool's first request, then each one's second, and so on."""
    of_tools = []
    for requests in spool.requests_by_tool():
        if per_tool:
            of_tools.append(_varied(dict(islice(requests, max(per_tool, _COMPARED))), per_tool))
        else:
            of_tools.append([request for request, _ in islice(requests, most + 1)])
    for turn in zip_longest(*of_tools):
        yield from sorted(request for request in turn if request is not None)


def _varied(wordings: dict[int, str], wanted: int) -> list[int]:
    """Returns some of the requests, each time the one that is least like any taken before."""
    word_sets = {request: {"", *wording.split()} for request, wording in wordings.items()}
    likeness = dict.fromkeys(wordings, 0.0)
    taken: list[int] = []
    while likeness and len(taken) < min(wanted, _MOST_UNLIKE):
        taken.append(min(likeness, key=likeness.__getitem__))
        del likeness[taken[-1]]
        last = word_sets[taken[-1]]
        for request, so_far in likeness.items():
            own = word_sets[request]
            likeness[request] = max(so_far, len(own & last) / len(own | last))
    return [*taken, *likeness][:wanted]
