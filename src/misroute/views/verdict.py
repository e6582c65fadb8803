"""The top of a diff: whether it is worse, and what the reader has to do first."""

import shlex

from misroute.core.text import count
from misroute.diffing.comparison import Difference
from misroute.diffing.fail_on import Status, find_gap, find_status
from misroute.views.causes import edit_tally
from misroute.views.flips import Flips
from misroute.views.model import Lines, Span, Text
from misroute.views.wording import names, quote

_MOST_NAMES = 3
_MOST_TOOLS = 5
_HEADLINES = {
    Status.WORSE: Span("Worse", "bad"),
    Status.NO_WORSE: Span("No worse", "good"),
    Status.BETTER: Span("Better", "good"),
    Status.INCOMPLETE: Span("Incomplete", "unsure"),
}


def title(difference: Difference, flips: Flips) -> Text:
    """Whether it is worse, the counts and, within one report, what is compared."""
    status = _HEADLINES[find_status(difference)]
    if flips.new_failing and status.style == "good":
        status = Span(status.text, "plain")
    return [status, ": ", *_compared(difference), _sentence(difference, flips), *_new_cases(flips)]


def _new_cases(flips: Flips) -> list[str | Span]:
    """The end of the title. New cases have nothing to be worse than, but they can fail pytest."""
    failing, known = len(flips.new_failing), len(flips.new_known)
    new = count(len(flips.new), "new case")
    if failing:
        verb = "fails" if failing == 1 else "fail"
        return ["; ", Span(f"{failing:,} of {new} {verb}", "bad")]
    if known:
        return [f"; {new}, with {count(known, 'known failure')}"]
    if flips.new:
        return [f"; {new}"]
    return []


def _compared(difference: Difference) -> list[str | Span]:
    if difference.within is None or not difference.counted:
        return []
    group = difference.counted[0].group
    if difference.pairing.within == "variant":
        return ["with the variant ", quote(group.head.variant), ", "]
    return ["with ", quote(group.head.model), " instead of ", quote(group.base.model), ", "]


def summary(difference: Difference) -> Lines:
    """The lines under the title."""
    lines: list[Text] = []
    if gap := find_gap(["lost"], difference):
        lines.append(gap.remedy)
    if any(each.group.matched for each in difference.counted):
        lines.append(edit_tally(difference))
    lines += _uncovered_tools(difference)
    for before, after in dict.fromkeys(difference.model_changes.values()):
        old, new = names(before, _MOST_NAMES), names(after, _MOST_NAMES)
        lines.append(["The model changed: answers came from ", *old, ", and now from ", *new, "."])
    return Lines(lines)


def _sentence(difference: Difference, flips: Flips) -> str:
    """Says what happened, as in "3 of 60 cases broke, and 1 was deleted"."""
    gap = find_gap(["lost"], difference)
    clauses = []
    if flips.broken or not (gap or flips.deleted or flips.weakened):
        clauses.append(f"{len(flips.broken):,} of {count(len(flips.compared), 'case')} broke")
    others = {
        "deleted": flips.deleted,
        "weakened": flips.weakened,
        "edited while already failing": flips.edited,
        "fixed": flips.fixed,
        "partly fixed": flips.partly_fixed,
    }
    for what, cases in others.items():
        if number := len(cases):
            subject = f"{number:,}" if clauses else count(number, "case")
            clauses.append(f"{subject} {'was' if number == 1 else 'were'} {what}")
    if flips.outside and not gap:
        clauses.append(f"{len(flips.outside):,} failed with or without this change")
    if gap:
        clauses.insert(0, gap.headline)
    *first, last = clauses
    if not first:
        return last
    return f"{', '.join(first)}, and {last}"


def _uncovered_tools(difference: Difference) -> list[Text]:
    """A line for each suite that has new tools which no case expects."""
    by_suite: dict[str, dict[str, None]] = {}
    for comparison in difference.counted:
        column = comparison.group.head
        for tool in difference.uncovered_tools[column]:
            by_suite.setdefault(column.suite, {})[tool] = None
    lines: list[Text] = []
    for suite, tools in by_suite.items():
        command = ["misroute", "generate", suite]
        if len(tools) <= _MOST_NAMES:
            command += [f"--tool={tool}" for tool in tools]
        subject = "the new tool" if len(tools) == 1 else f"{len(tools):,} new tools:"
        warning = Span(f"No case covers {subject} ", "unsure")
        advice: list[str | Span] = [". To add cases: ", quote(shlex.join(command))]
        lines.append([warning, *names(list(tools), _MOST_TOOLS), *advice])
    return lines
