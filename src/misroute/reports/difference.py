"""All that `misroute diff` finds, for its view and for its JSON."""

from dataclasses import dataclass
from functools import cached_property

from misroute.core.edits import Edit
from misroute.reports.comparison import Comparison, compare
from misroute.reports.omissions import Omission, omissions
from misroute.reports.pairing import Column, Pairing
from misroute.reports.usage import Totals, latest_recording, total


@dataclass
class Difference:
    pairing: Pairing
    base_label: str
    head_label: str

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return compare(self.pairing)

    @cached_property
    def omissions(self) -> list[Omission]:
        return omissions(self.pairing)

    @cached_property
    def edits(self) -> dict[Column, list[Edit]]:
        """Of unscored cases too: the edit is why they are stale."""
        groups = (each.group for each in self.comparisons)
        return {g.head: self.pairing.edits([*g.pairs, *g.unscored]) for g in groups}

    @cached_property
    def usage(self) -> dict[Column, tuple[Totals, Totals]]:
        """Of the paired cases, at one moment's prices, so that a price cut is no improvement."""
        base, head = self.pairing.base, self.pairing.head
        time = latest_recording(base, head)
        return {
            group.head: (
                total(base, (pair.base for pair in group.pairs), time),
                total(head, (pair.head for pair in group.pairs), time),
            )
            for group in (each.group for each in self.comparisons)
        }
