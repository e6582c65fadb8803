"""Leads the inquiries into all broken cases, so that a short budget goes where it says most."""

from collections.abc import Callable, Sequence
from functools import partial

from misroute.core.errors import CaseError
from misroute.engine.budget import OutOfBudgetError
from misroute.experiments.blame.inquiry import Inquiry
from misroute.experiments.blame.search import UnsteadyError
from misroute.reports.pairing import edit_identity


def investigate(inquiries: Sequence[Inquiry], announce: Callable[[str, Inquiry], None]) -> None:
    """Every case gets its cause before any gets its revert tried, or its sentence."""
    culprits: set[str] = set()

    def attempt(inquiry: Inquiry, doing: str, action: Callable[[], None]) -> None:
        conclusion = inquiry.conclusion
        if conclusion.reason:
            return
        announce(doing, inquiry)
        try:
            action()
        except UnsteadyError:
            conclusion.flaky = not conclusion.causes
            inquiry.give_up("its answers disagree too often")
        except OutOfBudgetError:
            inquiry.give_up("the request budget ran out")
        except CaseError as error:
            inquiry.give_up(" ".join(str(error).splitlines()))

    for inquiry in inquiries:
        attempt(inquiry, "asking both ends again", inquiry.reproduce)
        attempt(inquiry, "searching the edits", partial(inquiry.find_cause, culprits))
        culprits.update(edit_identity(edit) for edit in inquiry.guilty_edits)
    for inquiry in inquiries:
        attempt(inquiry, "trying the revert", inquiry.try_revert)
    for inquiry in inquiries:
        attempt(inquiry, "narrowing to sentences", inquiry.narrow)
