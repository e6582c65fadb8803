"""One import of a log: what was asked for, and what its steps share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from misroute.core.catalogue import Catalogue
from misroute.importers.logs.redaction import Redactor
from misroute.importers.logs.routings import read_offer
from misroute.importers.logs.spool import Spool
from misroute.importers.new_cases import Remarks
from misroute.importers.target import Target
from misroute.scaffold.models import ModelOptions


@dataclass(frozen=True)
class LogOptions:
    with_args: bool = True
    per_tool: int | None = None  # the most cases for one tool
    seed: int = 0
    redact: Sequence[str] = ()
    keep_personal: bool = False
    skip_bad_lines: bool = False
    expect: str | None = None  # the right answer, in place of the logged one
    picks: Sequence[str] = ()
    is_reviewed: bool = False
    model: ModelOptions = field(default_factory=ModelOptions)


@dataclass
class Job:
    options: LogOptions
    source: Catalogue | None  # the suite's tools, which stand in for the logged ones
    target: Target | None
    spool: Spool
    redactor: Redactor
    # The records that became no case of their own, by reason. None has two reasons.
    account: Remarks = field(default_factory=Remarks)

    @property
    def writes_logged_tools(self) -> bool:
        return self.source is None and self.target is None

    @property
    def is_for_app(self) -> bool:
        return bool(self.target and self.target.suite.app)

    def tools(self, offer: str) -> Catalogue:
        """Returns the tools by which a case is made: the suite's, or else the logged ones."""
        if self.source is not None or not offer:
            return self.source or Catalogue([])
        return read_offer(self.spool.offer(offer))[1]
