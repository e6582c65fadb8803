"""The top of a diff: its title, and in plain words whether the head is worse."""

from collections import Counter

from misroute.core.text import count
from misroute.diffing.causes import Break
from misroute.diffing.comparison import Comparison, Difference, Verdict
from misroute.diffing.fail_on import Status, find_gap, find_status
from misroute.diffing.pairing import Pair, case_ids
from misroute.views import wording
from misroute.views.model import Block, Lines, Span, Style, Text, left_out
from misroute.views.wording import names, percent, quote

_MOST_COMPARISONS = 3
_MOST_MODELS = 3
_HEADLINES = {
    Status.WORSE: Span("Worse", "bad"),
    Status.NO_WORSE: Span("No worse", "good"),
    Status.BETTER: Span("Better", "good"),
    Status.INCOMPLETE: Span("Incomplete", "unsure"),
}
_STYLES: dict[Verdict | None, Style] = {
    Verdict.REGRESSION: "bad",
    Verdict.IMPROVEMENT: "good",
    Verdict.INCONCLUSIVE: "unsure",
    None: "unsure",
}
_OUTSIDE = "These fail with the old request too, so no edit is to blame. They stay protected."
_NO_NEW_NAME = "No response names another model: it changed unannounced, or the pass was luck."


def verdict_span(verdict: Verdict | None) -> Span:
    return Span(verdict or "", _STYLES.get(verdict, "plain"))


def title(difference: Difference) -> Text:
    """Whether the head is worse, the counts and, within one report, what is compared."""
    parts: list[str | Span] = [_HEADLINES[find_status(difference)], ": ", _sentence(difference)]
    groups = difference.pairing.groups
    if difference.within is None or not groups:
        return parts
    base, head = groups[0].base, groups[0].head
    if difference.pairing.within == "variant":
        parts += ["; the variant ", quote(head.variant), " against no variant"]
    else:
        parts += ["; ", quote(head.model), " against ", quote(base.model)]
    return [*parts, ", both within ", quote(difference.within)]


def summary(difference: Difference) -> Lines:
    """The lines under the title: the reason for it, the accuracies, and what was compared."""
    breaks = difference.counted_breaks
    paired = [each for each in difference.counted if each.group.pairs]
    lines: list[Text] = []
    if gap := find_gap(["lost"], difference):
        lines.append(Span(gap.remedy, "plain"))
    if breaks:
        lines.append(_evidence(difference, breaks))
    if breaks and (losses := difference.further_losses):
        lines.append([Span("Also lost", "bad"), ", as removed or weakened: ", *names(losses)])
    paired.sort(key=lambda each: list(Verdict).index(each.verdict or Verdict.UNCHANGED))
    for comparison in paired[:_MOST_COMPARISONS]:
        lines.append(_accuracy(comparison))
    if len(paired) > _MOST_COMPARISONS:
        lines.append(f"{left_out(len(paired) - _MOST_COMPARISONS)}, under Accuracy")
    lines += _not_what_they_seem(paired)
    if not any(each.group.outside for each in difference.counted):  # whose section says it
        lines += _model_changes(difference)
    lines.append(["base: ", quote(difference.base_label)])
    lines.append(["head: ", quote(difference.head_label)])
    return Lines(lines)


def outside_blocks(difference: Difference) -> list[Block]:
    """The cases that fail for a cause that is not the head's, and what is known of that cause."""
    lines: list[Text] = []
    known = _model_changes(difference)
    for comparison in difference.counted:
        for pair in comparison.group.outside:
            if pair.has_outside_cause and not known:  # or else it was found before this change
                known = [_NO_NEW_NAME]
            line: list[str | Span] = [quote(pair.head.case)]
            if len(difference.counted) > 1:
                line += [" in ", quote(comparison.group.head)]
            lines.append([*line, f": {pair.head.outcome}", *_times_passed(pair)])
    if not lines:
        return []
    return [Lines([_OUTSIDE, *known]), Lines(lines, bullets=True)]


def _times_passed(pair: Pair) -> list[str]:
    retest = pair.head.retest
    if retest is None or not pair.has_outside_cause:
        return [", and it failed in the base too"]
    if not retest.base[1] or retest.of_known_failure:
        return []
    return [f"; the old request passed {retest.base[0]} of {count(retest.base[1], 'time')}"]


def _model_changes(difference: Difference) -> list[Text]:
    """A line for each change of the model, however many suites have it."""
    lines: list[Text] = []
    for before, after in dict.fromkeys(difference.model_changes.values()):
        old, new = names(before, _MOST_MODELS), names(after, _MOST_MODELS)
        lines.append(["The model changed: answers came from ", *old, ", and now from ", *new, "."])
    return lines


def _sentence(difference: Difference) -> str:
    """Says what happened, as in "3 of 60 cases broke, and 1 was deleted"."""
    compared = 0
    cases: Counter[str] = Counter()
    for comparison in difference.counted:
        group = comparison.group
        compared += len(group.pairs) + len(group.reworded) + len(group.presumed)
        broken = set(case_ids(group.broken))
        for case, why in difference.losses[group.head]:
            if why.startswith("broken"):
                broken.add(case)
            elif why.startswith("removed"):
                cases["deleted"] += 1
            else:
                cases["weakened"] += 1
        cases["broke"] += len(broken)
        cases["fixed"] += sum(pair.fixed for pair in group.pairs)
        cases["outside"] += len(group.outside)

    gap = find_gap(["lost"], difference)
    is_lost = cases["deleted"] or cases["weakened"]
    clauses = []
    if cases["broke"]:
        clauses.append(f"{cases['broke']:,} of {count(compared, 'case')} broke")
    elif not (gap or is_lost):
        clauses.append(f"0 of {count(compared, 'case')} broke")
    for what in ("deleted", "weakened", "fixed"):
        if number := cases[what]:
            subject = f"{number:,}" if clauses else count(number, "case")
            clauses.append(f"{subject} {'was' if number == 1 else 'were'} {what}")
    if cases["outside"] and not gap:
        clauses.append(f"{cases['outside']:,} failed with or without this change")
    if gap:
        clauses.insert(0, gap.headline)
    *first, last = clauses
    if not first:
        return last
    return f"{', '.join(first)}, and {last}"


def _evidence(difference: Difference, breaks: list[Break]) -> str:
    """Says how sure it is that the broken cases are no chance."""
    if confirmed := sum(each.is_real or each.is_proven for each in breaks):
        return f"Asking again confirmed {confirmed:,} of {count(len(breaks), 'broken case')}."
    if grave := sum(map(_is_grave, breaks)):
        reason = f"{count(grave, 'case')} broke where chance is no excuse"
        return f"{reason} (critical, or a forbidden or unconfirmed call)."
    is_retested = any(each.retested for each in breaks)
    if difference.verdict is Verdict.REGRESSION:
        if is_retested:
            return "More cases fell than noise explains."
        return "More cases fell than noise explains. None was retested."
    if is_retested:
        return "A broken case counts unless a retest excuses it."
    return "No broken case was asked again, so chance is not ruled out."


def _is_grave(found: Break) -> bool:
    """Whether chance is no excuse for it."""
    head = found.pair.head
    return head.critical or head.has_unsafe_call


def _accuracy(comparison: Comparison) -> Text:
    """One comparison's share of passes, and whatever else made it a regression."""
    overall, selection = comparison.overall, comparison.selection
    line: list[str | Span] = [
        quote(comparison.group.head),
        f": {percent(overall.base)} -> {percent(overall.head)} pass",
    ]
    if overall.p_value is not None:
        p_value = wording.p_value(overall.p_value)
        if overall.verdict is Verdict.INCONCLUSIVE:
            line.append(f"; this total alone could be noise (p {p_value})")
        elif overall.verdict is not Verdict.UNCHANGED:
            line.append(f"; this {overall.verdict} is beyond noise (p {p_value})")
    if overall.verdict is not Verdict.REGRESSION and selection.verdict is Verdict.REGRESSION:
        line.append(f"; the right tool in {percent(selection.base)} -> {percent(selection.head)}")
    regressed = []
    for change in comparison.tools:
        if change.verdict is Verdict.REGRESSION:
            regressed.append(change.tool)
    if regressed:
        line += ["; ", verdict_span(Verdict.REGRESSION), " in the cases of ", *names(regressed)]
    return line


def _not_what_they_seem(comparisons: list[Comparison]) -> list[Text]:
    """Names the cases whose first answers say more than turned out to be so."""
    excused, lucky, partly_fixed = [], [], []
    for comparison in comparisons:
        for pair in comparison.group.pairs:
            if pair.excused:
                excused.append(pair.head.case)
            elif pair.lucky:
                lucky.append(pair.head.case)
            elif pair.fixed and not pair.head.passed:
                partly_fixed.append(pair.head.case)
    leads = {
        "Failed by chance, as asking again showed: ": excused,
        "Passed once, but asking again did not confirm it: ": lucky,
        "Fixed only in the choice of tool, and still failing: ": partly_fixed,
    }
    return [[lead, *names(cases)] for lead, cases in leads.items() if cases]
