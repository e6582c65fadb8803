"""What a diff makes of the retests in its head."""

from typing import NamedTuple

from misroute.core.results import Retest
from misroute.diffing.pairing import Group, Pair, Pairing


class Retested(NamedTuple):
    pair: Pair
    retest: Retest

    @property
    def is_against_base(self) -> bool:
        return self.retest.against == self.pair.base.configuration

    @property
    def honoured(self) -> bool:
        """Whether the diff goes by it: it is against this base, and excuses only what it may."""
        return self.is_against_base and not (self.retest.excuses and self.pair.broken)

    def __str__(self) -> str:
        if self.honoured:
            return str(self.retest)
        if self.is_against_base:
            return f"{self.retest}, not honoured: no retest excuses a failure of this kind"
        return (
            f"{self.retest}, not honoured: it was made against another configuration than this "
            "base's. To retest against this base, record with --misroute-against=REVISION"
        )


def retested(group: Group, pairing: Pairing) -> list[Retested]:
    """The group's cases that have a retest. Within one run, no retest is about the comparison."""
    found = []
    for pair in group.pairs + group.reworded + group.presumed:
        if pair.head.retest is None:
            continue
        each = Retested(pair, pair.head.retest)
        if each.is_against_base or not pairing.within:
            found.append(each)
    return found
