"""The table of every case with its conversations, for the HTML page of a report or a diff."""

from collections import Counter
from collections.abc import Iterator

from misroute.core.answers import Outcome
from misroute.core.configuration import Configuration
from misroute.core.results import Report, Result, Sample, Turn
from misroute.core.text import count, shorten
from misroute.diffing.comparison import Difference
from misroute.diffing.pairing import Group, Pair, Pairing, case_ids
from misroute.reports.columns import Column, by_column
from misroute.reports.drafts import disputed_first
from misroute.reports.usage import requests_of
from misroute.tools.side_requests import side_name
from misroute.views import wording
from misroute.views.flips import case_notes, loss_sentence
from misroute.views.model import CaseRow, CaseTable, Labelled, Text, Transcript, spans

_LONGEST_CELL = 160  # the case's own view has the whole text
_STATUSES = {False: "failed", None: "unscored", True: "passed"}
_CHANGES = [
    "broken",
    "deleted",
    "fails either way",
    "failed by chance",
    "fixed",
    "partly fixed",
    "passed by chance",
    "new",
    "reworded",
    "no answer",
    "still failing",
    "still passing",
]

# A case's change, with its result in the base and its result in the head.
_Change = tuple[str, Result | None, Result | None]
_SPEAKERS = {"assistant": "model, earlier", "tool": "result"}


def report_cases(report: Report) -> CaseTable:
    """Every case, with those that did not pass first."""
    rows = []
    models: dict[str, str] = {}
    for column, results in by_column(report).items():
        for result in results.values():
            row = _row(column, _STATUSES[result.passed], result, [result])
            row.transcripts.extend(_transcripts(result))
            row.facts.extend(_side_requests(report.configurations.get(result.configuration)))
            if result.retest:
                row.facts.append(Labelled("retest", str(result.retest)))
                row.marks.append("retested")
            rows.append(row)
            models[str(column)] = _model_name(report, result) or models.get(str(column), "")
    rows.sort(key=lambda row: row.status == "passed")
    for result in disputed_first(report.drafts):
        row = _row(Column.of(result.key), "draft", result, [result])
        row.transcripts.extend(_transcripts(result))
        rows.append(row)
        models.setdefault(row.model, _model_name(report, result))
    return CaseTable("status", ["got"], rows, models, _tool_names(report))


def diff_cases(difference: Difference) -> CaseTable:
    """Every case of either side, with the broken ones first."""
    pairing = difference.pairing
    columns = by_column(pairing.base), by_column(pairing.head)
    breaks = {(each.column, each.pair.head.case): each for each in difference.breaks}
    rows = []
    models = {}
    for comparison in difference.comparisons:
        group = comparison.group
        losses = dict(difference.losses[group.head])
        results = columns[0].get(group.base, {}), columns[1].get(group.head, {})
        pairs = {pair.head.case: pair for pair in group.matched + group.presumed}
        for change, base, head in _changes(group, *results):
            row = _changed_row(group.head, change, base, head)
            if head:
                configuration = pairing.head.configurations.get(head.configuration)
                row.facts.extend(_side_requests(configuration))
            loss, retested = losses.get(row.case, ""), comparison.retests.get(row.case)
            notes: list[Text] = []
            if head and row.case in pairs:
                found = breaks.get((group.head, row.case))
                notes = case_notes(pairs[row.case], retested, found, loss)
            elif loss:
                notes = [loss_sentence(loss)]
            for note in notes:
                row.facts.append(Labelled("note", "".join(span.text for span in spans(note))))
            if loss and base and base.is_protected:
                row.marks.append("lost")
            if retested:
                row.marks.append("retested")
            rows.append(row)
        models[str(group.head)] = _model_names(pairing, *results)
    rows.sort(key=lambda row: _CHANGES.index(row.status))
    for result in disputed_first(pairing.head.drafts):
        rows.append(_changed_row(Column.of(result.key), "draft", None, result))
        models.setdefault(rows[-1].model, _model_name(pairing.head, result))
    tools = _tool_names(pairing.base) | _tool_names(pairing.head)
    left_out = set()
    for omission in difference.omissions:
        if str(omission.column) not in models:
            left_out.add(str(omission.column))
    return CaseTable("change", ["before", "now"], rows, models, tools, left_out)


def _changes(
    group: Group, before: dict[str, Result], after: dict[str, Result]
) -> Iterator[_Change]:
    for pair in group.pairs:
        yield _change(pair), pair.base, pair.head
    broken = set(case_ids(group.broken))
    for pair in group.unscored:
        yield "no answer", pair.base, pair.head
    for pair in group.reworded:
        yield "broken" if pair.broken else "reworded", pair.base, pair.head
    for case in group.added:
        yield "broken" if case in broken else "new", None, after[case]
    for result in group.removed_results:
        yield "deleted", result, None
    for case in group.missing:
        if case in before or case in after:
            yield "no answer", before.get(case), after.get(case)


def _change(pair: Pair) -> str:
    if pair.broken:
        return "broken"
    if pair.outside:
        return "fails either way"
    if pair.lucky:
        return "passed by chance"
    if pair.excused:
        return "failed by chance"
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
        row.transcripts.extend(_transcripts(base, "before"))
    if head:
        row.transcripts.extend(_transcripts(head, "now"))
    return row


def _row(column: Column, status: str, result: Result, sides: list[Result | None]) -> CaseRow:
    """A row that lacks only its transcripts, and what a comparison found."""
    cells = [result.prompt, wording.expectation(result), *map(_answer, sides)]
    marks = []
    if result.critical:
        marks.append("critical")
    if result.flaky:
        marks.append("passes only sometimes")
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
    names: set[str] = set()
    for configuration in report.configurations.values():
        for agent in [configuration, *configuration.agents.values()]:
            names.update(str(tool.get("name")) for tool in agent.tools)
    return names


def _side_requests(configuration: Configuration | None) -> list[Labelled]:
    if configuration is None:
        return []
    facts = []
    for request in configuration.side_requests:
        text = side_name(request)
        if model := request.model.get("model"):
            text += f", to {model}"
        facts.append(Labelled("side request", text))
    return facts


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


def _transcripts(result: Result, side: str = "") -> list[Transcript]:
    """The first sample of each outcome, beginning with the result's own outcome."""
    firsts: dict[Outcome, Sample] = {}
    for sample in sorted(result.samples, key=lambda sample: sample.outcome is not result.outcome):
        firsts.setdefault(sample.outcome, sample)
    times = Counter(sample.outcome for sample in result.samples)
    found = []
    for outcome, sample in firsts.items():
        share = ""
        if len(result.samples) > 1:
            share = f"{times[outcome]:,} of {count(len(result.samples), 'sample')}"
        found.append(Transcript(side, outcome.value, share, _lines(result, sample)))
    return found


def _lines(result: Result, sample: Sample) -> list[Labelled]:
    lines = _opening(result)
    for answer in sample.side:
        label = "fixed reply" if answer.fixed else "side answer"
        lines.append(Labelled(label, answer.text or f"({answer.model or answer.api})"))
    steps = _turns_by_step(result, sample)
    agent = None
    for number in range(max(len(steps), len(result.expected))):
        if said := _user_turn(result, number):
            lines.append(Labelled("user", said))
        if number < len(result.expected):
            lines.append(Labelled("expected", result.expected[number]))
        if number >= len(steps):
            lines.append(Labelled("note", "not reached"))
            continue
        for turn in steps[number]:
            if turn.agent and turn.agent != agent:
                lines.append(Labelled("agent", turn.agent))
            agent = turn.agent
            lines += _turn_lines(turn)
        if number == len(steps) - 1 and sample.reason:
            lines.append(Labelled("because", sample.reason))
    return lines


def _opening(result: Result) -> list[Labelled]:
    """What the case says before the model's first answer."""
    if not result.history:
        return [Labelled("user", result.prompt)]
    lines = []
    for role, text in result.history:
        lines.append(Labelled(_SPEAKERS.get(role, role), text))
    return lines


def _turns_by_step(result: Result, sample: Sample) -> list[list[Turn]]:
    """The turns of each step that was reached."""
    last = len(result.expected) - 1
    if sample.failed_step is not None:
        last = sample.failed_step
    steps: list[list[Turn]] = [[]]
    has_ended = False
    for turn in requests_of(sample):
        if has_ended and len(steps) <= last:
            steps.append([])
        steps[-1].append(turn)
        has_ended = not (turn.detour or turn.advanced or turn.paused)
    if has_ended and len(steps) <= last and sample.outcome is not Outcome.PASS:
        steps.append([])  # it ended on a step that got no answer
    return steps


def _user_turn(result: Result, number: int) -> str | None:
    """What the user says before a step, if anything, and if the report holds it."""
    match result.checks:
        case {"steps": list(steps)} if number < len(steps):
            match steps[number]:
                case {"user": str(said)}:
                    return said
    return None


def _turn_lines(turn: Turn) -> list[Labelled]:
    lines = []
    if turn.hosted:
        lines.append(Labelled("provider ran", ", ".join(turn.hosted)))
    if turn.found:
        lines.append(Labelled("search found", ", ".join(turn.found)))
    if turn.text:
        lines.append(Labelled("reply", turn.text))
    for number, call in enumerate(turn.calls):
        lines.append(Labelled("allowed call" if turn.detour else "call", str(call)))
        if number < len(turn.returned):
            lines.append(Labelled("result", turn.returned[number]))
    if turn.text is None and not turn.calls:
        lines.append(Labelled("note", "no call (a baseline keeps no replies)"))
    elif not lines:
        lines.append(Labelled("note", "no call and no reply"))
    if turn.built:
        lines.insert(0, Labelled("built", "misroute made this request, and not the application"))
    return lines
