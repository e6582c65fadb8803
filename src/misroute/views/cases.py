"""The table of every case, for the HTML page of a report or a diff."""

from collections.abc import Iterator

from misroute.core.results import Report, Result
from misroute.core.text import MARKS, shorten
from misroute.diffing.breaks import Break
from misroute.diffing.difference import Difference
from misroute.diffing.pairing import Group, Pair, Pairing, by_column, case_ids
from misroute.diffing.renames import Column
from misroute.diffing.retests import retested
from misroute.views import wording
from misroute.views.causes import evidence
from misroute.views.model import CaseRow, CaseTable, Labelled, spans
from misroute.views.transcripts import transcripts

_LONGEST_CELL = 160  # the case's own view has the whole text
_STATUSES = {False: "failed", None: "unscored", True: "passed"}
_CHANGES = [
    "broken",
    "removed",
    "excused",
    "fixed",
    "partly fixed",
    "not compared",
    "still failing",
    "still passing",
]

# A case's change, with its result in the base and its result in the head.
_Change = tuple[str, Result | None, Result | None]


def report_cases(report: Report) -> CaseTable:
    """Every case, with those that did not pass first."""
    rows = []
    models = {}
    for column, results in by_column(report).items():
        for result in results.values():
            row = _row(column, _STATUSES[result.passed], result, [result])
            row.transcripts.extend(transcripts(result))
            if result.retest:
                row.facts.append(Labelled("retest", str(result.retest)))
                row.marks.append("retested")
            rows.append(row)
            models[str(column)] = _model_name(report, result)
    rows.sort(key=lambda row: row.status == "passed")
    return CaseTable("status", ["got"], rows, models, _tool_names(report))


def diff_cases(difference: Difference) -> CaseTable:
    """Every case of either side, with the broken ones first."""
    pairing = difference.pairing
    columns = by_column(pairing.base), by_column(pairing.head)
    causes = {}
    for each in difference.breaks:
        causes[each.column, each.pair.head.case] = _causes(each)
    rows = []
    models = {}
    for comparison in difference.comparisons:
        group = comparison.group
        losses = dict(difference.losses[group.head])
        retests = {each.pair.head.case: str(each) for each in retested(group, pairing)}
        results = columns[0].get(group.base, {}), columns[1].get(group.head, {})
        for change, base, head in _changes(group, *results):
            row = _changed_row(group.head, change, base, head)
            if row.case in losses:
                row.facts.append(Labelled("lost", losses[row.case]))
                row.marks.append("lost")
            if row.case in retests:
                row.facts.append(Labelled("retest", retests[row.case]))
                row.marks.append("retested")
            row.facts.extend(causes.get((group.head, row.case), []))
            rows.append(row)
        models[str(group.head)] = _model_names(pairing, *results)
    rows.sort(key=lambda row: _CHANGES.index(row.status))
    tools = _tool_names(pairing.base) | _tool_names(pairing.head)
    left_out = set()
    for omission in difference.omissions:
        if str(omission.column) not in models:
            left_out.add(str(omission.column))
    return CaseTable("change", ["before", "after"], rows, models, tools, left_out)


def _causes(found: Break) -> list[Labelled]:
    """Blame's finding, or else the nearest edits, with changes marked as git marks them."""
    facts = []
    for label, text in evidence(found):
        marked = ""
        for words, style in spans(text):
            marked += MARKS.get(style, "{}").format(words)
        facts.append(Labelled(label, marked))
    return facts


def _changes(
    group: Group, before: dict[str, Result], after: dict[str, Result]
) -> Iterator[_Change]:
    for pair in group.pairs:
        yield _change(pair), pair.base, pair.head
    broken = set(case_ids(group.broken))
    unpaired: list[tuple[Result | None, Result]] = []
    for pair in group.unscored + group.reworded:
        unpaired.append((pair.base, pair.head))
    for case in group.added:
        unpaired.append((None, after[case]))
    for base, head in unpaired:
        if head.case in broken:
            yield "broken", base, head
        else:
            yield "not compared", base, head
    for result in group.removed_results:
        yield "removed", result, None
    for case in group.missing:
        if case in before or case in after:
            yield "not compared", before.get(case), after.get(case)


def _change(pair: Pair) -> str:
    if pair.broken:
        return "broken"
    if pair.excused:
        return "excused"
    if pair.fixed and pair.head.passed:
        return "fixed"
    if pair.fixed:
        return "partly fixed"
    if pair.head.passed:
        return "still passing"
    return "still failing"


def _changed_row(column: Column, change: str, base: Result | None, head: Result | None) -> CaseRow:
    result = head or base
    assert result is not None
    row = _row(column, change, result, [base, head])
    if base:
        row.transcripts.extend(transcripts(base, "before"))
    if head:
        row.transcripts.extend(transcripts(head, "after"))
    if base and base.case != result.case:
        row.facts.append(Labelled("renamed from", base.case))
    return row


def _row(column: Column, status: str, result: Result, sides: list[Result | None]) -> CaseRow:
    """A row that lacks only its transcripts, and what a comparison found."""
    cells = [result.prompt, wording.expectation(result), *map(_answer, sides)]
    marks = []
    if result.critical:
        marks.append("critical")
    if result.flaky:
        marks.append("flaky")
    facts = []
    if result.location:
        facts.append(Labelled("file", result.location))
    if result.retest_problem:
        facts.append(Labelled("retest", result.retest_problem))
    return CaseRow(
        case=result.case,
        model=str(column),
        status=status,
        outcome=result.outcome.value,
        tags=result.tags,
        marks=marks,
        cells=[shorten(cell, _LONGEST_CELL) for cell in cells],
        facts=facts,
        transcripts=[],
    )


def _answer(result: Result | None) -> str:
    if result is None:
        return ""
    return f"{result.outcome}\n{wording.answer(result)}".strip()


def _tool_names(report: Report) -> set[str]:
    names = set()
    for configuration in report.configurations.values():
        for tool in configuration.tools:
            names.add(str(tool.get("name")))
    return names


def _model_name(report: Report, result: Result) -> str:
    configuration = report.configurations.get(result.configuration)
    if configuration is None:
        return ""
    return str(configuration.model.get("model") or "")


def _model_names(pairing: Pairing, before: dict[str, Result], after: dict[str, Result]) -> str:
    """The model of a comparison, or both models where its sides differ."""
    names = []
    for report, results in ((pairing.base, before), (pairing.head, after)):
        if results:
            name = _model_name(report, next(iter(results.values())))
            if name and name not in names:
                names.append(name)
    return " → ".join(names)
