"""What there is to say of a run's drafts, which are in none of its figures."""

from collections.abc import Sequence

from misroute.core.jsontext import JsonObject
from misroute.core.results import Report, Result
from misroute.core.text import count


def tally_line(drafts: Sequence[Result]) -> str:
    """Counts each case once, however many models it was asked of. Variants have no say."""
    cases, disputed, unanswered = set(), set(), set()
    for result in drafts:
        case = (result.suite, result.case)
        cases.add(case)
        if result.variant is None and result.passed is False:
            disputed.add(case)
        elif result.variant is None and result.passed is None:
            unanswered.add(case)
    line = f"{count(len(cases), 'draft')}, not counted: the model disagrees with {len(disputed):,}"
    if unanswered:
        line += f", and {len(unanswered):,} got no result"
    return f"{line}. To confirm or correct them, run `misroute review`."


def disputed_first(drafts: Sequence[Result]) -> list[Result]:
    """Then come those without a score, and last those that passed."""
    order = [False, None, True]
    return sorted(drafts, key=lambda result: (order.index(result.passed), result.key.sort_key))


def guards_nothing(suite: str) -> str:
    return f"The suite {suite} has only drafts, so it guards nothing."


def suites_of_only_drafts(report: Report) -> list[str]:
    """The suites of which only drafts ran. In a complete run, they have no other cases."""
    suites = {result.suite for result in report.drafts}
    return sorted(suites - {result.suite for result in report.results})


def draft_fields(report: Report) -> JsonObject:
    """What the JSON of `report` and of `diff` gains if the run has drafts."""
    if not report.drafts:
        return {}
    entries = []
    for result in disputed_first(report.drafts):
        entry = {
            **result.key._asdict(),
            "outcome": result.outcome,
            "passed": result.passed,
            "prompt": result.prompt,
            "expected": result.expected,
            "called_tools": result.called_tools,
            "location": result.location,
        }
        entries.append(entry)
    return {"drafts": entries, "only_drafts": suites_of_only_drafts(report)}
