"""What a retest found: whether a failure that followed an edit is real, or chance."""

from dataclasses import dataclass
from enum import StrEnum

# The most pairs of answers in one retest, unless the suite asks for more.
USUAL_PAIRS = 24
# A suite may write as few as this, but gets the usual: so few would give false alarms.
FEWEST_PAIRS = 12


class RetestVerdict(StrEnum):
    REAL = "real"
    NOISE = "noise"
    UNDECIDED = "undecided"


@dataclass(frozen=True, slots=True)
class Retest:
    """What came of asking a case again, in pairs, under the old and the new configuration."""

    verdict: RetestVerdict
    base: tuple[int, int]  # passed, asked
    head: tuple[int, int]
    against: str  # the hash of the base's configuration
    remark: str | None = None  # what else than the counts made it `real`
    # Whether the base failed too, in a milder way. Then each answer that is no worse counts.
    of_known_failure: bool = False

    @property
    def excuses(self) -> bool:
        """Whether the failure counts as chance.

        An undecided one does, unless the base passed most of its retests and the head failed most.
        """
        if self.verdict is not RetestVerdict.UNDECIDED:
            return self.verdict is RetestVerdict.NOISE
        base_passed_most = 2 * self.base[0] > self.base[1]
        head_failed_most = 2 * self.head[0] < self.head[1]
        return not (base_passed_most and head_failed_most)

    def __str__(self) -> str:
        before = f"{self.base[0]} of {self.base[1]}"
        now = f"{self.head[0]} of {self.head[1]}"
        counted = "no worse than the known failure in" if self.of_known_failure else "passed"
        text = f"{self.verdict} ({counted} {before} before, {now} now)"
        if self.remark:
            text += f": {self.remark}"
        return text
