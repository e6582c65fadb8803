"""The cases that a diff leaves out, and why."""

from typing import NamedTuple

from misroute.core.answers import Outcome
from misroute.core.results import Report
from misroute.diffing.pairing import Group, Pairing, case_ids
from misroute.reports.columns import Column, is_scored


class Reason(NamedTuple):
    """Why cases were left out."""

    text: str  # as JSON has it
    words: str  # as people read it, after a number


_ADDED = Reason("added since the base", "new {cases}")
_REMOVED = Reason("removed since the base", "deleted {cases}, with nothing lost")
_DRAFTED = Reason("made a draft since the base", "{cases} made a draft")
_REWORDED = Reason("the messages changed", "reworded {cases}")
_AMBIGUOUS = Reason(
    "perhaps renamed, but several cases have these messages",
    "new or renamed {cases} (several have the same messages)",
)
_NO_ANSWER = {
    Outcome.STALE: "{cases} whose recording is stale",
    Outcome.UNRECORDED: "{cases} with no recording",
}


class Omission(NamedTuple):
    """Cases that were left out for one reason. Without a column, it is about a whole report."""

    column: Column | None
    reason: Reason
    cases: list[str]


def find_omissions(pairing: Pairing) -> list[Omission]:
    found = []
    if not pairing.head.complete:
        text = f"{pairing.head_name} is incomplete: declared cases did not run"
        found.append(Omission(None, Reason(text, "The run left out some cases."), []))
    if not pairing.within and not pairing.base.complete:
        text = "the base is incomplete: it lacks declared cases"
        found.append(Omission(None, Reason(text, "The earlier run left out some cases."), []))
    for group in pairing.groups:
        column = group.base if group.only_in == "base" else group.head
        for reason, cases in _cases_by_reason(group, pairing).items():
            if cases:
                found.append(Omission(column, reason, cases))
    return found


def _cases_by_reason(group: Group, pairing: Pairing) -> dict[Reason, list[str]]:
    ambiguous = set(group.ambiguous)
    added = [case for case in group.added if case not in ambiguous]
    drafted = [each.case for each in group.removed_results if pairing.was_made_draft(each)]
    removed = [each.case for each in group.removed_results if not pairing.was_made_draft(each)]
    if group.only_in:
        alone = sorted(added + removed + group.missing)
        return {_why_alone(group, pairing): alone, _AMBIGUOUS: sorted(ambiguous), _DRAFTED: drafted}
    where = "on one side" if pairing.within else "in the head"
    cases = {
        _ADDED: added,
        _AMBIGUOUS: sorted(ambiguous),
        _REMOVED: removed,
        _DRAFTED: drafted,
        Reason(f"not run {where}", "{cases} that did not run"): group.missing,
        _REWORDED: case_ids(group.reworded),
    }
    for base, head in group.unscored:
        if is_scored(head):
            reason = Reason(
                f"unscored in the base ({base.outcome})", "{cases} with no earlier answer"
            )
        else:
            words = _NO_ANSWER.get(head.outcome, "{cases} with an error")
            reason = Reason(f"unscored in the head ({head.outcome})", words)
        cases.setdefault(reason, []).append(head.case)
    return cases


def _why_alone(group: Group, pairing: Pairing) -> Reason:
    """Says why one side of a group has no results."""
    if pairing.within == "models":
        text = "the suite has no results for the other model"
        return Reason(text, "{cases} that the other model did not run")
    if pairing.within == "variant":
        if group.only_in == "base":
            text = "the suite has no results for the variant"
            return Reason(text, "{cases} that did not run with the variant")
        text = "the suite has no results without the variant"
        return Reason(text, "{cases} that ran only with the variant")
    if group.head.variant is None:
        text = f"only the {group.only_in} has this suite and model"
        if group.only_in == "base":
            return Reason(text, "{cases} of a suite or model that no longer runs")
        return Reason(text, "{cases} of a new suite or model")
    if group.only_in == "base" and _is_removed(group.base.variant, pairing.head):
        text = "a variant that was removed, which is no loss"
        return Reason(text, "{cases} of " + text)
    if group.only_in == "base":
        text = "a variant that the head did not run, and need not"
        return Reason(text, "{cases} of a variant that did not run, and need not")
    text = "a variant that the base lacks; --variant compares it within the run"
    return Reason(text, "{cases} of a new variant (--variant compares it)")


def _is_removed(variant: str | None, head: Report) -> bool:
    """Whether the head is known to declare the variant in none of its suites."""
    if head.variants is None:
        return False
    return not any(variant in names for names in head.variants.values())
