"""Each broken case with the evidence about it: its retest, its nearest edits, blame's finding."""

from dataclasses import dataclass

from misroute.core.edits import Edit
from misroute.core.results import RetestVerdict
from misroute.diffing.comparison import Comparison
from misroute.diffing.findings import Finding, Findings
from misroute.diffing.pairing import Pair, Pairing
from misroute.diffing.renames import Column
from misroute.diffing.retests import Retested, retested
from misroute.diffing.suspects import Suspect, nearest_edits


@dataclass
class Break:
    pair: Pair
    column: Column
    counts: bool  # towards the verdict, which a variant's case may not
    retested: Retested | None
    edits: list[Edit]  # all that lie between its two configurations
    suspects: list[Suspect]
    finding: Finding | None

    @property
    def is_real(self) -> bool:
        """Whether a retest against this base confirmed it."""
        if self.retested is None or not self.retested.honoured:
            return False
        return self.retested.retest.verdict is RetestVerdict.REAL

    @property
    def is_proven(self) -> bool:
        """Whether blame found its cause."""
        return self.finding is not None and bool(self.finding.edits)

    @property
    def causes(self) -> list[Edit]:
        """The edits that blame named, or else the best guess, unless blame ruled edits out."""
        if self.finding is not None:
            return self.finding.edits
        return [suspect.edit for suspect in self.suspects[:1]]


def find_breaks(
    pairing: Pairing, comparisons: list[Comparison], findings: Findings | None
) -> list[Break]:
    """Returns the broken cases: critical ones first, then confirmed ones, and variants' last."""
    edits_between: dict[tuple[str, str], list[Edit]] = {}
    breaks = []
    for comparison in comparisons:
        group = comparison.group
        retests = {each.pair.head.case: each for each in retested(group, pairing)}
        for pair in group.broken:
            between = (pair.base.configuration, pair.head.configuration)
            if between not in edits_between:
                edits_between[between] = pairing.edits([pair])
            edits = edits_between[between]
            found = Break(
                pair=pair,
                column=group.head,
                counts=comparison.counts,
                retested=retests.get(pair.head.case),
                edits=edits,
                suspects=nearest_edits(pair, edits),
                finding=findings.find(pair, edits) if findings else None,
            )
            breaks.append(found)
    breaks.sort(key=lambda each: (not each.counts, not each.pair.head.critical, not each.is_real))
    return breaks
