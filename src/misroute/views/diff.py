"""What `misroute diff` says: is it worse, which cases, which edit, and then the figures."""

from collections.abc import Sequence
from dataclasses import replace

from misroute.core.text import count
from misroute.diffing.comparison import Comparison, Difference, ToolChange, Verdict
from misroute.reports.summary import routes_of
from misroute.reports.usage import Spending
from misroute.views import wording
from misroute.views.cases import diff_cases
from misroute.views.causes import edit_entries, likely_causes
from misroute.views.confusions import confusion_blocks
from misroute.views.drafts import draft_notes, draft_section
from misroute.views.flips import Flips, other_cases, renames
from misroute.views.model import (
    Block,
    Entries,
    Entry,
    Estimate,
    Lines,
    Plot,
    Section,
    Span,
    Style,
    Table,
    Text,
    View,
)
from misroute.views.verdict import summary, title
from misroute.views.wording import names, number, percent, points, quote

_FIRST_CASES = 3  # that stand above the edit, so that it is on the first screen too
_OPEN_CASES = 12  # of one kind; the rest are folded away
_OPEN_EDITS = 5  # where none is a likely cause
_STYLES: dict[Verdict | None, Style] = {Verdict.REGRESSION: "bad", Verdict.IMPROVEMENT: "good"}

_OUTSIDE = "These fail with the old request too, so no edit is to blame. They don't fail the run."
_NO_NEW_NAME = "No answer names another model: it changed unannounced, or the pass was luck."
_FIGURES = (
    "These figures count each case's first answer, before any retest. p is the probability that "
    "chance alone changes a total this much. A few broken cases seldom make it small, so the "
    "headline goes by each case, and not by p."
)
_KNOWN = "These were accepted as known failures. They are still wrong, but don't fail the run."


def diff_view(difference: Difference, *, everything: bool = False) -> View:
    """The view of a diff. Its details start folded, unless `everything` is asked for."""
    flips = Flips(difference, difference.counted)
    sections = _findings(difference, flips) + _details(difference, flips)
    return View("diff", title(difference, flips), _unfolded(sections, everything))


def diff_page(difference: Difference, *, everything: bool = False) -> View:
    """The view for the HTML page. It has every case, and findings for each model to pick."""
    flips = Flips(difference, difference.counted)
    view = View("diff", title(difference, flips), cases=diff_cases(difference))
    view.sections = _findings(difference, flips)
    details = _details(difference, flips, is_page=True)
    if len(difference.comparisons) > 1:
        view.sections = [replace(section, pick="") for section in view.sections]
        for comparison in difference.comparisons:
            label = str(comparison.group.head)
            own = difference.of_column(comparison.group.head)
            own_flips = Flips(own, own.counted)
            view.titles[label] = title(own, own_flips)
            for section in _findings(own, own_flips):
                view.sections.append(replace(section, pick=label))
    view.sections = _unfolded(view.sections + details, everything)
    return view


def _unfolded(sections: list[Section], everything: bool) -> list[Section]:
    return [replace(section, folded=section.folded and not everything) for section in sections]


def _findings(difference: Difference, flips: Flips) -> list[Section]:
    """What a reviewer needs: the cases that changed, and the edits."""
    broken = flips.entries(flips.broken)
    lost = flips.entries(flips.deleted, flips.weakened)
    edited = flips.entries(flips.edited)
    fixed = flips.entries(flips.fixed, flips.partly_fixed)
    blocks, shown = likely_causes(difference)
    outside: list[Block] = []
    if flips.outside:
        notes = [_OUTSIDE] if difference.model_changes else [_OUTSIDE, _NO_NEW_NAME]
        outside = [Lines(notes), Entries(flips.entries(flips.outside))]
    new = flips.entries(flips.new_failing)
    accepted = flips.entries(flips.new_known)
    known: list[Block] = []
    if accepted:
        known = [Lines([_KNOWN]), Entries(accepted[:_FIRST_CASES])]
    edits = edit_entries(difference, shown)
    open_edits = 0 if shown else _OPEN_EDITS
    rest = broken[_OPEN_CASES:]
    return [
        Section("", [summary(difference), draft_notes(difference.pairing.head)], essential=True),
        Section("Broken cases", [Entries(broken[:_FIRST_CASES])], essential=True),
        Section("Likely cause", blocks, essential=True),
        Section("More broken cases", [Entries(broken[_FIRST_CASES:_OPEN_CASES])], essential=True),
        Section(f"Another {count(len(rest), 'broken case')}", [Entries(rest)], folded=True),
        Section("Deleted or weakened cases", [Entries(lost)], essential=True),
        Section("New cases that fail", _new_failures(difference, new), essential=True),
        Section("More new cases that fail", [Entries(new[_OPEN_CASES:])], folded=True),
        Section("New known failures", known, essential=True),
        Section("More new known failures", [Entries(accepted[_FIRST_CASES:])], folded=True),
        Section("Edited cases that failed before too", [Entries(edited)], essential=True),
        Section("Failing with or without this change", outside, essential=True),
        Section("Edits", [Entries(edits[:open_edits])], essential=True),
        Section("Other edits", [Entries(edits[open_edits:])], folded=True),
        Section("Fixed cases", [Entries(fixed)], folded=True),
        Section("Changed by chance", [Entries(flips.entries(flips.chance))], folded=True),
    ]


def _new_failures(difference: Difference, entries: list[Entry]) -> list[Block]:
    cases = Entries(entries[:_OPEN_CASES])
    if not entries or difference.read_accepted is None:
        return [cases]
    # The workflow looks for "the check is red until", to tell that the diff explains the red.
    advice: Text = [
        "These fail pytest, so the check is red until you mend them, or keep them as known "
        "failures: run ",
        quote(f"{difference.pytest_command} --misroute-accept"),
        ", and commit.",
    ]
    return [Lines([advice]), cases]


def _details(difference: Difference, flips: Flips, *, is_page: bool = False) -> list[Section]:
    paired = [each for each in difference.comparisons if each.group.pairs]
    variants = Flips(difference, [each for each in difference.comparisons if not each.counts])
    of_variants = variants.entries(variants.broken, variants.deleted, variants.weakened)
    of_variants += variants.entries(variants.edited, variants.fixed, variants.partly_fixed)
    named = flips.named | variants.named
    sections = [
        Section("Other cases", [other_cases(difference, named)], essential=True),
        Section("", [_sides(difference)], essential=True),
        Section("Renamed", [renames(difference, named)], folded=True),
        Section("Variants, which never fail the run", [Entries(of_variants)], folded=True),
        replace(draft_section(difference.pairing.head), folded=True),
        Section("Accuracy", _accuracy(difference, paired), folded=not difference.within),
    ]
    for comparison in paired:
        label = str(comparison.group.head)
        if is_page or not _has_one_model(difference):  # a page's heat map finds its cases by it
            sections.append(Section("Tools", _tools(comparison), label, folded=True))
        else:
            sections.append(Section("Tools", _tools(comparison), folded=True))
    return [*sections, Section("Tokens and cost", [_usage(difference, paired)], folded=True)]


def _has_one_model(difference: Difference) -> bool:
    """Whether there is nothing to tell apart. A lone `shop[main]` reads like a git branch."""
    return len(difference.comparisons) == 1 and not difference.within


def _model_table(difference: Difference, headers: list[str], rows: list[list[Text]]) -> Table:
    """A table whose rows start with a suite and model, and then a word."""
    if _has_one_model(difference):
        return Table(headers, [row[1:] for row in rows])
    return Table(["suite[model]", *headers], rows, words=2)


def _sides(difference: Difference) -> Lines:
    if difference.within:
        return Lines([["Both sides are from ", quote(difference.within), "."]])
    before, now = quote(difference.base_label), quote(difference.head_label)
    return Lines([["Before is ", before, ", and now is ", now, "."]])


def _accuracy(difference: Difference, comparisons: Sequence[Comparison]) -> list[Block]:
    rows: list[list[Text]] = []
    estimates = []
    notes: list[Text] = []
    for comparison in comparisons:
        column = comparison.group.head
        for name, change in (("right tool", comparison.selection), ("passed", comparison.overall)):
            if change.interval is None or change.delta is None or change.p_value is None:
                continue
            low, high = change.interval
            shift = f"{points(change.delta)} ({points(low)} to {points(high)})"
            figures = [percent(change.base), percent(change.head), shift]
            rows.append([quote(column), name, *figures, wording.p_value(change.p_value)])
            style = _STYLES.get(change.verdict, "plain")
            estimates.append(Estimate(f"{column} {name}", change.delta, low, high, style))
        notes += _beyond_chance(comparison)
    if not rows:
        return []
    headers = ["cases", "before", "now", "change (95% range)", "p"]
    caption = "The change in percentage points, and the range in which it probably lies."
    plot = Plot(caption, estimates, deltas=True)
    return [_model_table(difference, headers, rows), Lines([*notes, _FIGURES]), plot]


def _beyond_chance(comparison: Comparison) -> list[Text]:
    """Says what `--fail-on significant` goes by."""
    start: list[str | Span] = ["In ", quote(comparison.group.head), ", more cases got "]
    if comparison.verdict is Verdict.IMPROVEMENT:
        return [[*start, "better than chance explains."]]
    if comparison.verdict is not Verdict.REGRESSION:
        return []
    line = [*start, "worse than chance explains"]
    if tools := [each.tool for each in comparison.tools if each.verdict is Verdict.REGRESSION]:
        line += [", among those that expect ", *names(tools)]
    return [[*line, "."]]


def _tools(comparison: Comparison) -> list[Block]:
    pairs = comparison.group.pairs
    new_routes = {}  # those that a broken case did not take in the base
    for pair in pairs:
        if pair.broken:
            new_routes[pair.head.case] = set(routes_of(pair.head)) - set(routes_of(pair.base))

    rows: list[list[Text]] = []
    for change in sorted(comparison.tools, key=_worst_first):
        if change.verdict is not Verdict.UNCHANGED:
            counts = [number(change.cases), number(len(change.broken)), number(len(change.fixed))]
            rows.append([quote(change.tool), *counts])
    caption = "Broken cases, by the tool expected (rows) and what is called now (columns)."
    headers = ["expected tool", "cases", "first answer worse", "first answer better"]
    return [*confusion_blocks(caption, new_routes), Table(headers, rows)]


def _worst_first(change: ToolChange) -> tuple[int, int]:
    return list(Verdict).index(change.verdict), len(change.fixed) - len(change.broken)


def _usage(difference: Difference, comparisons: Sequence[Comparison]) -> Table:
    rows: list[list[Text]] = []
    for comparison in comparisons:
        group = comparison.group
        base, head = difference.usage[group.head]
        rows.append([quote(group.base), "before", *wording.usage(base)])
        rows.append([quote(group.head), "now", *wording.usage(head)])
        growths = _growths(base, head)
        if any(growths):
            rows.append(["", "change", *growths])
    return _model_table(difference, ["when", *wording.USAGE_HEADERS], rows)


def _growths(base: Spending, head: Spending) -> list[str]:
    """How far each figure of usage grew. Costs compare only if every request has a price."""
    cost = ""
    if not base.unpriced and not head.unpriced:
        cost = _growth(base.cost, head.cost)
    return [
        _growth(base.requests, head.requests),
        _growth(base.input, head.input),
        _growth(base.cached_input, head.cached_input),
        _growth(base.output, head.output),
        cost,
    ]


def _growth(base: float | None, head: float | None) -> str:
    if not base or head is None:
        return ""
    growth = head / base - 1
    if abs(growth) < 0.0005:
        return ""
    return f"{growth:+.1%}"
