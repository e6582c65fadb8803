"""What a comparison leaves out, and why."""

from typing import NamedTuple

from misroute.core.results import Report
from misroute.diffing.pairing import Group, Pairing, case_ids, is_scored
from misroute.diffing.renames import Column

_AMBIGUOUS = "perhaps renamed, but several cases have these messages"


class Omission(NamedTuple):
    """Cases that were left out for one reason. Without a column, it is about a whole report."""

    column: Column | None
    reason: str
    cases: list[str]


def omissions(pairing: Pairing) -> list[Omission]:
    found = []
    if not pairing.head.complete:
        reason = f"{pairing.head_name} is incomplete: declared cases did not run"
        found.append(Omission(None, reason, []))
    if not pairing.within and not pairing.base.complete:
        found.append(Omission(None, "the base is incomplete: it lacks declared cases", []))
    for group in pairing.groups:
        column = group.base if group.only_in == "base" else group.head
        for reason, cases in _cases_by_reason(group, pairing).items():
            if cases:
                found.append(Omission(column, reason, cases))
    return found


def _cases_by_reason(group: Group, pairing: Pairing) -> dict[str, list[str]]:
    ambiguous = set(group.ambiguous)
    added = [case for case in group.added if case not in ambiguous]
    if group.only_in:
        alone = sorted(added + group.removed + group.missing)
        return {_why_alone(group, pairing): alone, _AMBIGUOUS: sorted(ambiguous)}
    where = "on one side" if pairing.within else "in the head"
    cases = {
        "added since the base": added,
        _AMBIGUOUS: sorted(ambiguous),
        "removed since the base": group.removed,
        f"not run {where}": group.missing,
        "the messages changed": case_ids(group.reworded),
    }
    for base, head in group.unscored:
        if is_scored(head):
            reason = f"unscored in the base ({base.outcome})"
        else:
            reason = f"unscored in the head ({head.outcome})"
        cases.setdefault(reason, []).append(head.case)
    return cases


def _why_alone(group: Group, pairing: Pairing) -> str:
    """Says why one side of a group has no results."""
    if pairing.within == "models":
        return "the suite has no results for the other model"
    if pairing.within == "variant":
        if group.only_in == "base":
            return "the suite has no results for the variant"
        return "the suite has no results without the variant"
    if group.head.variant is None:
        return f"only the {group.only_in} has this suite and model"
    if group.only_in == "base" and _is_removed(group.base.variant, pairing.head):
        return "a variant that was removed, which is no loss"
    if group.only_in == "base":
        return "a variant that the head did not run, and need not"
    return "a variant that the base lacks; --variant compares it within the run"


def _is_removed(variant: str | None, head: Report) -> bool:
    """Whether the head is known to declare the variant in none of its suites."""
    if head.variants is None:
        return False
    return not any(variant in names for names in head.variants.values())
