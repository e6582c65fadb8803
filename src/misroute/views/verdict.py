"""The top of a diff: its title, and in plain words whether the head is worse."""

from typing import NamedTuple

from misroute.core.text import count
from misroute.diffing.causes import Break
from misroute.diffing.comparison import Comparison, Difference, Verdict
from misroute.views import wording
from misroute.views.model import Lines, Span, Style, Text, left_out
from misroute.views.wording import names, percent, quote

_MOST_COMPARISONS = 3
_WORSE = Span("Worse", "bad")
_BEYOND_NOISE = "More cases fell than noise explains."
_STYLES: dict[Verdict | None, Style] = {
    Verdict.REGRESSION: "bad",
    Verdict.IMPROVEMENT: "good",
    Verdict.INCONCLUSIVE: "unsure",
    None: "unsure",
}


class _Conclusion(NamedTuple):
    """Whether the head is worse, in a few words for the title, and the sentence that says why."""

    words: Span
    reason: str


def verdict_span(verdict: Verdict | None) -> Span:
    return Span(verdict or "", _STYLES.get(verdict, "plain"))


def title(difference: Difference) -> Text:
    """Whether the head is worse, the counts and, within one report, what is compared."""
    parts: list[str | Span] = [_conclude(difference).words, ": ", _counts(difference)]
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
    if reason := _conclude(difference).reason:
        lines.append(reason)
    if breaks and (losses := difference.further_losses):
        lines.append([Span("Also lost", "bad"), ", as removed or weakened: ", *names(losses)])
    paired.sort(key=lambda each: list(Verdict).index(each.verdict or Verdict.UNCHANGED))
    for comparison in paired[:_MOST_COMPARISONS]:
        lines.append(_accuracy(comparison))
    if len(paired) > _MOST_COMPARISONS:
        lines.append(f"{left_out(len(paired) - _MOST_COMPARISONS)}, under Accuracy")
    lines += _still_failing(paired)
    lines.append(["base: ", quote(difference.base_label)])
    lines.append(["head: ", quote(difference.head_label)])
    return Lines(lines)


def _counts(difference: Difference) -> str:
    paired = broken = excused = fixed = compared = omitted = lost = 0
    for comparison in difference.counted:
        group = comparison.group
        paired += len(group.pairs)
        broken += len(group.broken)
        for pair in group.pairs:
            excused += pair.excused
            fixed += pair.fixed
        omitted += len(group.added) + len(group.removed) + len(group.not_run) + len(group.reworded)
        lost += len(difference.losses[group.head])
        if group.pairs:
            compared += 1
    losses = f"; {lost:,} lost" if difference.further_losses else ""
    if not paired and broken:
        return f"{count(broken, 'broken case')}; no case pairs for the statistics{losses}"
    if not paired:
        return f"no case pairs{losses}"
    said = f"{broken:,} broken and {fixed:,} fixed of {count(paired, 'paired case')}"
    if compared > 1:
        said += f" in {compared} comparisons"
    if excused:
        said += f"; {excused:,} excused by a retest"
    said += losses
    if omitted:
        said += f"; {omitted:,} not compared"
    elif not difference.pairing.head.complete:
        said += "; the run is incomplete"
    return said


def _conclude(difference: Difference) -> _Conclusion:
    """Weighs the evidence on single cases together with the statistical verdict on all of them."""
    if breaks := difference.counted_breaks:
        return _conclude_from_breaks(difference, breaks)
    verdict = difference.verdict
    if verdict is None:
        return _Conclusion(Span("Nothing compared", "unsure"), "")
    if verdict is Verdict.REGRESSION:
        return _Conclusion(_WORSE, _BEYOND_NOISE)
    if losses := difference.further_losses:
        reason = f"No case broke, but the head removes or weakens {count(len(losses), 'case')}."
        return _Conclusion(Span("Less is tested", "bad"), reason)
    has_unscored = any(each.group.unscored for each in difference.counted)
    if has_unscored or not difference.pairing.head.complete:
        reason = "No compared case broke, but some have no result."
        return _Conclusion(Span("Not known", "unsure"), reason)
    if verdict is Verdict.IMPROVEMENT:
        reason = "No case broke, and more were fixed than noise explains."
        return _Conclusion(Span("Better", "good"), reason)
    return _Conclusion(Span("No worse", "good"), "No case broke.")


def _conclude_from_breaks(difference: Difference, breaks: list[Break]) -> _Conclusion:
    if confirmed := sum(each.is_real or each.is_proven for each in breaks):
        cases = count(len(breaks), "broken case")
        return _Conclusion(_WORSE, f"Asking again confirmed {confirmed:,} of {cases}.")
    if grave := sum(map(_is_grave, breaks)):
        reason = f"{count(grave, 'case')} broke where chance is no excuse"
        return _Conclusion(_WORSE, f"{reason} (critical, or a forbidden or unconfirmed call).")
    verdict = difference.verdict
    untested = ""
    if not any(each.retested for each in breaks):
        untested = " None was retested."
    if verdict is Verdict.REGRESSION:
        return _Conclusion(_WORSE, _BEYOND_NOISE + untested)
    reason = f"{count(len(breaks), 'case')} broke, which noise could do.{untested}"
    if verdict is Verdict.IMPROVEMENT:
        return _Conclusion(Span("Better on the whole", "unsure"), reason)
    return _Conclusion(Span("Perhaps worse", "unsure"), reason)


def _is_grave(found: Break) -> bool:
    """Whether chance is no excuse for it."""
    head = found.pair.head
    return head.critical or head.has_forbidden_call or head.has_unconfirmed_call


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


def _still_failing(comparisons: list[Comparison]) -> list[Text]:
    cases = []
    for comparison in comparisons:
        for pair in comparison.group.pairs:
            if pair.fixed and not pair.head.passed:
                cases.append(pair.head.case)
    if not cases:
        return []
    return [["Fixed only in the choice of tool, and still failing: ", *names(cases)]]
