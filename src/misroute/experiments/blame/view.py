"""Conclusions as JSON, and grouped by their cause for reading."""

from collections import defaultdict

from misroute.core.edits import Edit
from misroute.core.jsontext import JsonObject
from misroute.core.text import count, shorten
from misroute.experiments.blame.blaming import Blame
from misroute.experiments.blame.inquiry import Cause, Conclusion
from misroute.experiments.blame.mixing import Mixer, Mixture
from misroute.reports.views.model import Entries, Entry, Lines, Section, Span, Text, View

_LONGEST = 1000
_MOST_SUSPECTS = 12
_MENDS = {
    True: "yes: with every other edit kept, this mends it",
    False: "yes: it is not enough, as further edits break it too",
    None: "no",
}

Row = tuple[str, Text]


def blame_document(blame: Blame) -> JsonObject:
    return {
        "format": 1,
        "requests": blame.requests,
        "max_requests": blame.budget,
        "not_compared": blame.uncompared,
        "cases": [_case(conclusion) for conclusion in blame.conclusions],
    }


def _case(conclusion: Conclusion) -> JsonObject:
    mixer = conclusion.mixer
    causes = [_cause(mixer, cause) for cause in conclusion.causes] if mixer else []
    return {
        **conclusion.pair.head.key._asdict(),
        "edits": causes[0] if causes else [],
        "flaky": conclusion.flaky,
        "undecided": conclusion.undecided,
        "reason": conclusion.reason,
        "suspects": list(map(_edit, conclusion.suspects)),
        "other_causes": causes[1:],
        "revert": [_edit(edit) | {"to": value} for edit, value in _reverts(conclusion)],
        "revert_mends": conclusion.revert_mends,
    }


def _cause(mixer: Mixer, cause: Cause) -> list[JsonObject]:
    return [
        _edit(edit) | {"sentences": [change._asdict() for change in mixer.sentences_of(part)]}
        for part in cause
        for edit in mixer.edits_of(part)
    ]


def _edit(edit: Edit) -> JsonObject:
    return {"tool": edit.tool, "kind": edit.kind}


def _reverts(conclusion: Conclusion) -> list[tuple[Edit, object]]:
    """Each edit to undo, with what its part is to be then."""
    if not (mixer := conclusion.mixer):
        return []
    numbers = sorted({piece.edit for piece in conclusion.revert})
    return [(mixer.edits[n], mixer.value(n, mixer.everything - conclusion.revert)) for n in numbers]


def blame_view(blame: Blame) -> View:
    conclusions = blame.conclusions
    blamed: dict[str, list[Conclusion]] = defaultdict(list)
    for conclusion in conclusions:
        if conclusion.causes:
            shown = [_cause_rows(conclusion), _revert_rows(conclusion)]
            blamed[repr(shown)].append(conclusion)
    causes = [_cause_entry(group) for group in sorted(blamed.values(), key=len, reverse=True)]
    flaky = [_open_entry(conclusion) for conclusion in conclusions if conclusion.flaky]
    undecided = [_open_entry(conclusion) for conclusion in conclusions if conclusion.undecided]
    title = "No case is broken"
    notes = []
    if conclusions:
        title = f"Found the cause of {sum(map(len, blamed.values())):,} of "
        title += count(len(conclusions), "broken case")
        notes.append(f"{blame.requests:,} of {blame.budget:,}.")
    if blame.spending.requests:
        notes[0] += f" {blame.spending.amounts}. No recording was changed."
    left_out = f"{count(blame.uncompared, 'case')}: not run, not scored or reworded. See `diff`."
    sections = [
        Section("Causes", [Entries(causes)], essential=True),
        Section("Flaky, so without a culprit", [Entries(flaky)]),
        Section("Undecided", [Entries(undecided)], essential=True),
        Section("Not compared", [Lines([left_out] * bool(blame.uncompared))], essential=True),
        Section("Requests", [Lines(notes)]),
    ]
    return View("blame", title, [section for section in sections if section.listings])


def _cause_entry(group: list[Conclusion]) -> Entry:
    first = group[0]
    assert first.mixer is not None  # it has a cause
    titles = [_title(first.mixer, part) for part in first.causes[0]]
    title: Text = [Span(" and ".join(titles)), ", only together" if len(titles) > 1 else ""]
    rows: list[Row] = [("broke", Span(", ".join(map(_name, group))))]
    return Entry(title, [*rows, *_cause_rows(first), *_revert_rows(first)])


def _title(mixer: Mixer, part: Mixture) -> str:
    edit, *removed = mixer.edits_of(part)
    return f"~ name of {removed[0].tool}, now {edit.tool}" if removed else edit.title


def _cause_rows(conclusion: Conclusion) -> list[Row]:
    assert conclusion.mixer is not None
    mixer, rows = conclusion.mixer, list[Row]()
    for number, cause in enumerate(conclusion.causes):
        for position, part in enumerate(cause):
            if number or len(cause) > 1:
                label = "with" if position else "so does" if number else "edit"
                rows.append((label, Span(_title(mixer, part))))
            rows += _part_rows(mixer, part)
    return rows


def _part_rows(mixer: Mixer, part: Mixture) -> list[Row]:
    rows: list[Row] = []
    for before, after in mixer.sentences_of(part):
        removed = Span(shorten(before, _LONGEST), "removed")
        rows.append(("sentence", [removed, Span(shorten(after, _LONGEST), "added")]))
    return rows or [("change", Span(line)) for line in mixer.edits_of(part)[0].details[:10]]


def _revert_rows(conclusion: Conclusion) -> list[Row]:
    rows: list[Row] = []
    for edit, value in _reverts(conclusion):
        if edit.is_prose and value:
            action: Text = ["set the ", Span(edit.title[2:]), " to: "]
            rows.append(("revert", [*action, Span(shorten(str(value), _LONGEST))]))
        else:
            verb = {"added": "remove the ", "removed": "put back the "}.get(
                edit.kind, "restore the "
            )
            rows.append(("revert", [verb, Span(edit.title[2:])]))
    rows.append(("tried", _MENDS[conclusion.revert_mends]))
    return [*rows, ("stopped", Span(conclusion.reason))] if conclusion.reason else rows


def _open_entry(conclusion: Conclusion) -> Entry:
    rows: list[Row] = [("because", Span(conclusion.reason or ""))]
    if conclusion.suspects:
        titles = [edit.title for edit in conclusion.suspects[:_MOST_SUSPECTS]]
        more = len(conclusion.suspects) - len(titles)
        rows.append(("suspects", [Span(", ".join(titles)), f" and {more:,} more" if more else ""]))
    return Entry(Span(_name(conclusion)), rows)


def _name(conclusion: Conclusion) -> str:
    key = conclusion.pair.head.key
    return f"{key.suite}::{key.case}[{key.column}]"
