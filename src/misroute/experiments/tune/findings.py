"""What `tune` found."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from misroute.core.jsontext import JsonObject
from misroute.core.text import estimate_tokens
from misroute.experiments.limits import Account
from misroute.experiments.tune.candidates import Candidate, Origin
from misroute.experiments.tune.checks import Dropped
from misroute.experiments.tune.held_out import HeldOut, Part
from misroute.experiments.tune.search import Unfixed


class SearchEnd(StrEnum):
    """Why the search ended, or did not begin."""

    FINISHED = "finished"
    BUDGET_SPENT = "budget_spent"
    BUDGET_TOO_SMALL = "budget_too_small"
    TOO_FEW_CASES = "too_few_cases"
    NO_FAILING_CASE = "no_failing_case"
    ERROR = "error"
    DRY_RUN = "dry_run"


@dataclass
class Mend:
    """The new description of one tool. Its cases are those of the validation part."""

    tool: str
    before: str | None
    after: str = ""
    origins: list[Origin] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    quotes: list[str] = field(default_factory=list)  # training prompts
    is_checked: bool = True

    @property
    def tokens(self) -> int:
        """About how many it adds to each request."""
        return estimate_tokens(self.after) - estimate_tokens(self.before or "")


@dataclass
class Tuned:
    suite: str
    models: list[str]
    seed: int
    sizes: dict[Part, int]  # in families
    held_out: HeldOut
    account: Account
    ending: SearchEnd
    least_budget: int
    mends: list[Mend] = field(default_factory=list)
    tried: int = 0
    dropped: list[tuple[Candidate, Dropped]] = field(default_factory=list)
    is_writer_useless: bool = False  # it was asked, and no answer held a description
    unfixed: list[Unfixed] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # why a model could not be asked
    applied: list[Path] = field(default_factory=list)
    not_applied: str | None = None  # why `--apply` wrote nothing

    @property
    def tokens(self) -> int:
        return sum(mend.tokens for mend in self.mends)

    @property
    def variant(self) -> JsonObject:
        """The edits as a suite's variant."""
        tools = {}
        for mend in self.mends:
            tools[mend.tool] = {"description": mend.after}
        return {"tools": tools}
