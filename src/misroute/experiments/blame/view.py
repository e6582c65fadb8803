"""What `blame` found, for reading and as JSON. docs/formats.md describes the fields."""

from collections import defaultdict

from misroute.core.edits import Edit
from misroute.core.jsontext import JsonObject
from misroute.core.text import count, shorten
from misroute.experiments.blame.diagnosis import NO_EDITS, Blamed, Cause, Conclusion
from misroute.experiments.blame.mixtures import Mixture
from misroute.views.causes import edit_rows, wording_rows
from misroute.views.model import Entries, Entry, Lines, Row, Section, Span, Text, View
from misroute.views.wording import names

_LONGEST = 1000  # characters of a quoted text
_MOST_SUSPECTS = 12
_MENDS = {
    True: "yes: with every other edit kept, this mends it",
    False: "yes: it is not enough, as further edits break it too",
    None: "no",
}
_UNDOING = {"added": "remove ", "removed": "undo ", "agent": "undo ", "side": "undo "}


def blame_view(blamed: Blamed) -> View:
    cases = count(len(blamed.conclusions), "broken case")
    if not blamed.conclusions:
        title = "No edit broke a case" if blamed.outside else "No case is broken"
        sections = [_not_compared(blamed)]
    elif blamed.account.estimate is not None:
        title = f"Dry run: {cases}, {count(len(blamed.edits), 'edit')}"
        sections = _dry_run_sections(blamed)
    else:
        found = sum(bool(conclusion.causes) for conclusion in blamed.conclusions)
        title = f"Found the cause of {found:,} of {cases}"
        sections = _conclusion_sections(blamed)
    if blamed.outside:
        lead = "These fail with the old request too, so no edit is to blame: "
        sections.append(Section("", [Lines([[lead, *names(blamed.outside)]])], essential=True))
    return View("blame", title, sections)


def _dry_run_sections(blamed: Blamed) -> list[Section]:
    cases: list[Text] = []
    for conclusion in blamed.conclusions:
        line: list[str | Span] = [Span(_name(conclusion))]
        if conclusion.mixer is NO_EDITS:
            line += [": left out, as ", Span(conclusion.reason or "")]
        cases.append(line)
    edits = [Span(edit.title) for edit in blamed.edits]
    return [
        Section("Broken cases", [Lines(cases, bullets=True)], essential=True),
        Section("Edits", [Lines(edits)], essential=True),
        _not_compared(blamed),
        blamed.account.section(),
    ]


def _conclusion_sections(blamed: Blamed) -> list[Section]:
    by_cause: dict[str, list[Conclusion]] = defaultdict(list)
    flaky, undecided = [], []
    for conclusion in blamed.conclusions:
        if conclusion.causes:
            by_cause[_finding(conclusion)].append(conclusion)
        elif conclusion.flaky:
            flaky.append(_unexplained_entry(conclusion))
        else:
            undecided.append(_unexplained_entry(conclusion))
    largest_first = sorted(by_cause.values(), key=len, reverse=True)
    return [
        Section("Causes", [Entries(list(map(_cause_entry, largest_first)))], essential=True),
        Section("These pass only sometimes, so no edit is to blame", [Entries(flaky)]),
        Section("Undecided", [Entries(undecided)], essential=True),
        _not_compared(blamed),
        blamed.account.section(),
    ]


def _not_compared(blamed: Blamed) -> Section:
    lines = []
    if blamed.not_compared:
        cases = count(blamed.not_compared, "case")
        lines.append(f"{cases}: not run, not recorded or reworded. See `misroute diff`.")
    return Section("Left out", [Lines(lines)], essential=True)


def _finding(conclusion: Conclusion) -> str:
    """A text that cases share if the same changes broke them, and the same revert was tried."""
    causes = []
    for cause in conclusion.causes:
        for position, part in enumerate(cause):
            causes.append((position, _part_title(conclusion, part), conclusion.identity_of(part)))
    revert = conclusion.identity_of(conclusion.revert)
    return repr([causes, revert, conclusion.revert_mends, conclusion.reason])


def _cause_entry(alike: list[Conclusion]) -> Entry:
    first = alike[0]
    broke = ("broke", Span(", ".join(map(_name, alike))))
    return Entry(_cause_title(first), [broke, *_cause_rows(first), *_revert_rows(first)])


def _cause_title(conclusion: Conclusion) -> Text:
    titles = [_part_title(conclusion, part) for part in conclusion.causes[0]]
    if len(titles) == 1:
        return Span(titles[0])
    return [Span(" and ".join(titles)), ", only together"]


def _part_title(conclusion: Conclusion, part: Mixture) -> str:
    edits = conclusion.mixer.edits_of(part)
    if len(edits) == 1:
        return edits[0].title
    added, removed = edits
    return f"the renaming of {removed.tool} to {added.tool}"


def _cause_rows(conclusion: Conclusion) -> list[Row]:
    """The rows of every cause. A first cause of one edit is named by the entry's title alone."""
    rows: list[Row] = []
    for number, cause in enumerate(conclusion.causes):
        for position, part in enumerate(cause):
            title = Span(_part_title(conclusion, part))
            if position > 0:
                rows.append(("with", title))
            elif number > 0:
                rows.append(("so does", title))
            elif len(cause) > 1:
                rows.append(("edit", title))
            rows += _part_rows(conclusion, part)
    return rows


def _part_rows(conclusion: Conclusion, part: Mixture) -> list[Row]:
    rows: list[Row] = []
    for before, after in conclusion.mixer.sentences_of(part):
        rows += wording_rows(before, after, _LONGEST)
    return rows or edit_rows(conclusion.mixer.edits_of(part)[0])


def _revert_rows(conclusion: Conclusion) -> list[Row]:
    """A system prompt is not quoted whole, as an application builds one for each case."""
    rows: list[Row] = []
    for position, (edit, value) in enumerate(conclusion.reverts):
        subject = Span(edit.title)
        sentences = conclusion.reverted_sentences(position)
        if edit.kind == "system" and sentences:
            for before, after in sentences:
                rows.append(("revert", ["in ", subject, ", ", *_undoing(before, after)]))
        elif edit.is_prose and value:
            rows.append(("revert", ["set ", subject, " to: ", Span(shorten(value, _LONGEST))]))
        elif edit.kind == "renamed":
            rows.append(("revert", ["rename ", Span(edit.after), " back to ", Span(edit.before)]))
        else:
            rows.append(("revert", [_UNDOING.get(edit.kind, "restore "), subject]))
    rows.append(("tried", _MENDS[conclusion.revert_mends]))
    if conclusion.reason and conclusion.revert_mends:
        rows.append(("stopped", ["while narrowing it to sentences: ", Span(conclusion.reason)]))
    elif conclusion.reason:
        rows.append(("stopped", Span(conclusion.reason)))
    return rows


def _undoing(before: str, after: str) -> list[str | Span]:
    old, new = Span(shorten(before, _LONGEST)), Span(shorten(after, _LONGEST))
    if not before:
        return ["remove: ", new]
    if not after:
        return ["put back: ", old]
    return ['replace "', new, '" with "', old, '"']


def _unexplained_entry(conclusion: Conclusion) -> Entry:
    rows: list[Row] = [("because", Span(conclusion.reason or ""))]
    if conclusion.suspects:
        titles = [edit.title for edit in conclusion.suspects]
        rows.append(("suspects", names(titles, _MOST_SUSPECTS)))
    return Entry(Span(_name(conclusion)), rows)


def _name(conclusion: Conclusion) -> str:
    key = conclusion.pair.head.key
    return f"{key.suite}::{key.case}[{key.column}]"


def blame_document(blamed: Blamed) -> JsonObject:
    document = blamed.account.document() | {
        "not_compared": blamed.not_compared,
        "cases": list(map(_case, blamed.conclusions)),
    }
    if blamed.account.estimate is not None:
        document["edits"] = list(map(Edit.to_dict, blamed.edits))
    return document


def _case(conclusion: Conclusion) -> JsonObject:
    causes = []
    for cause in conclusion.causes:
        causes.append(_cause(conclusion, cause))
    reverts = []
    for edit, value in conclusion.reverts:
        reverts.append(edit.to_dict() | {"to": value})
    return {
        **conclusion.pair.head.key._asdict(),
        "edits": causes[0] if causes else [],
        "flaky": conclusion.flaky,
        "undecided": conclusion.undecided,
        "reason": conclusion.reason,
        "suspects": list(map(Edit.to_dict, conclusion.suspects)),
        "other_causes": causes[1:],
        "revert": reverts,
        "revert_mends": conclusion.revert_mends,
    }


def _cause(conclusion: Conclusion, cause: Cause) -> list[JsonObject]:
    edits = []
    for part in cause:
        sentences = [change._asdict() for change in conclusion.mixer.sentences_of(part)]
        for edit in conclusion.mixer.edits_of(part):
            edits.append(edit.to_dict() | {"sentences": sentences})
    return edits
