"""From two paired runs to a conclusion for each broken case."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from misroute.core.errors import CaseError, InputError, suggest
from misroute.core.project import Project
from misroute.core.text import count
from misroute.experiments.blame.asking import Asker
from misroute.experiments.blame.inquiry import Conclusion, Inquiry
from misroute.experiments.blame.investigation import investigate
from misroute.experiments.blame.mixing import Mixer
from misroute.experiments.blame.renames import find_renames
from misroute.reports.pairing import Pair, Pairing
from misroute.reports.usage import Spending

REQUESTS_PER_CASE = 50
SMALLEST_DEFAULT_BUDGET = 200
_PROGRESS_SECONDS = 5


@dataclass
class Blame:
    conclusions: list[Conclusion]
    requests: int  # retries and failed ones included
    budget: int
    spending: Spending
    uncompared: int  # cases that have no score on one side, or other messages
    errors: list[str]


def subjects(pairing: Pairing, models: list[str] | None) -> Pairing:
    """As in `diff`, a variant's results count only where that variant is the subject."""
    groups = [each for each in pairing.groups if pairing.within or each.head.variant is None]
    labels = [group.head.model for group in groups]
    for label in set(models or ()) - set(labels):
        raise InputError(f"the reports have no model `{label}`", suggest(label, labels))
    groups = [group for group in groups if not models or group.head.model in models]
    if not any(group.pairs for group in groups):
        remedy = "Record what is stale with `pytest --misroute=record`; `misroute diff` says more."
        raise InputError("no case is scored on both sides, so there is nothing to blame", remedy)
    return replace(pairing, groups=groups)


def blame(
    pairing: Pairing, project: Project, budget: int | None, say: Callable[[str], None]
) -> Blame:
    """`say` gets the budget first, and then the progress."""
    groups = pairing.groups
    broken = [pair for group in groups for pair in group.pairs if pair.broken]
    if budget is None:
        budget = max(SMALLEST_DEFAULT_BUDGET, REQUESTS_PER_CASE * len(broken))
    progress = _Progress(say, budget)
    asker = Asker(project, budget, progress.count_request)
    conclusions, inquiries = _open_inquiries(pairing, broken, asker)
    if broken:
        edits = count(len(pairing.edits(broken)), "edit")
        cases = count(len(broken), "broken case")
        say(f"{cases}, {edits}. Budget: {count(budget, 'request')} (--max-requests).")
    try:
        investigate(inquiries, progress.announce)
    finally:
        asker.session.close()
    spending = asker.model.spending
    uncompared = sum(len(group.not_run) + len(group.reworded) for group in groups)
    return Blame(
        conclusions,
        asker.model.budget.requests,
        budget,
        spending,
        uncompared,
        list(dict.fromkeys(asker.errors)),
    )


def _open_inquiries(
    pairing: Pairing, broken: list[Pair], asker: Asker
) -> tuple[list[Conclusion], list[Inquiry]]:
    conclusions, inquiries = [], []
    for pair in broken:
        base = pairing.base.configurations.get(pair.base.configuration)
        head = pairing.head.configurations.get(pair.head.configuration)
        try:
            if base is None or head is None:
                raise CaseError("a report lacks its configuration, so its edits are not known")
            renames = find_renames(pairing.edits([pair]), pair)
            inquiry = Inquiry(pair, Mixer(base, head, renames), asker.for_case(pair, renames))
        except CaseError as error:
            conclusions.append(Conclusion(pair, reason=str(error)))
        else:
            inquiries.append(inquiry)
            conclusions.append(inquiry.conclusion)
    return conclusions, inquiries


class _Progress:
    """A line at the first request for each case, and then one every few seconds."""

    def __init__(self, say: Callable[[str], None], budget: int) -> None:
        self._say = say
        self._budget = budget
        self._requests = 0
        self._case = self._doing = ""
        self._shown_cases: set[str] = set()
        self._shown_at = 0.0

    def announce(self, doing: str, inquiry: Inquiry) -> None:
        key = inquiry.conclusion.pair.head.key
        self._case, self._doing = f"{key.case}[{key.column}]", doing

    def count_request(self) -> None:
        self._requests += 1
        now = time.monotonic()
        if self._case not in self._shown_cases or now - self._shown_at >= _PROGRESS_SECONDS:
            self._shown_cases.add(self._case)
            self._shown_at = now
            self._say(f"[{self._requests}/{self._budget}] {self._case}: {self._doing}")
