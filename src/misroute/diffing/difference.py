"""All that `misroute diff` finds, for its view and for its JSON."""

from dataclasses import dataclass
from functools import cached_property

from misroute.core.edits import Edit
from misroute.core.errors import InputError
from misroute.diffing.breaks import Break, find_breaks
from misroute.diffing.comparison import Comparison, compare
from misroute.diffing.findings import Findings
from misroute.diffing.lost import Loss, find_losses
from misroute.diffing.omissions import Omission, omissions
from misroute.diffing.outdated import as_warnings
from misroute.diffing.pairing import Pairing
from misroute.diffing.renames import Column
from misroute.reports.usage import Spending, latest_recording, total


@dataclass
class Difference:
    """A pairing and what follows from it. Each part is worked out when it is first used."""

    pairing: Pairing
    base_label: str
    head_label: str
    outdated: InputError | None = None  # if the head's files have changed since it ran
    within: str | None = None  # the label of the one report that holds both sides
    findings: Findings | None = None
    blame_command: str = "misroute blame"  # for the same two sides

    @property
    def warnings(self) -> list[str]:
        return as_warnings(self.outdated)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return compare(self.pairing)

    @cached_property
    def breaks(self) -> list[Break]:
        return find_breaks(self.pairing, self.comparisons, self.findings)

    @cached_property
    def losses(self) -> dict[Column, list[Loss]]:
        """The lost cases of each comparison, by its head's column."""
        found = find_losses(self.pairing)
        return {each.group.head: found[each.group.head] for each in self.comparisons}

    @cached_property
    def omissions(self) -> list[Omission]:
        return omissions(self.pairing)

    @cached_property
    def edits(self) -> dict[Column, list[Edit]]:
        """The edits of each comparison, by its head's column.

        Unscored and reworded cases count too, since an edit may be why they are stale or broken.
        """
        edits = {}
        for comparison in self.comparisons:
            group = comparison.group
            edits[group.head] = self.pairing.edits(group.matched)
        return edits

    @cached_property
    def usage(self) -> dict[Column, tuple[Spending, Spending]]:
        """What each comparison's paired cases spent in the base and in the head.

        Both are at one moment's prices, so that a price cut is no improvement.
        """
        base, head = self.pairing.base, self.pairing.head
        priced_at = latest_recording(base, head)
        usage = {}
        for comparison in self.comparisons:
            group = comparison.group
            in_base = total(base, [pair.base for pair in group.pairs], priced_at)
            in_head = total(head, [pair.head for pair in group.pairs], priced_at)
            usage[group.head] = (in_base, in_head)
        return usage
