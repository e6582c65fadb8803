"""What `generate` kept and dropped, as JSON and for reading. docs/generate.md has the fields."""

import shlex
from collections import Counter, defaultdict

from misroute.core.errors import shown_path
from misroute.core.jsontext import JsonObject, readable
from misroute.core.text import count, shorten
from misroute.experiments.generate.drafting import Dropped
from misroute.experiments.generate.run import Drafted
from misroute.views.model import Command, Lines, Section, Span, Table, Text, View

_REASONS = {
    Dropped.UNUSABLE: "the answer held no prompt",
    Dropped.REFUSAL: "the writer refused",
    Dropped.REPEAT: "it repeats a case",
    Dropped.NAMES_TOOL: "it names a tool",
    Dropped.ECHO: "it echoes the description",
    Dropped.PLACEHOLDER: "it has a placeholder",
    Dropped.LANGUAGE: "it is in another language",
    Dropped.DISAGREEMENT: "the label check disagreed",
}


def generate_document(drafted: Drafted) -> JsonObject:
    kept = []
    dropped = []
    for draft in drafted.drafts:
        entry: JsonObject = {"expect": draft.label, "prompt": draft.prompt}
        if draft.dropped is None:
            kept.append({"id": draft.id} | entry)
        else:
            dropped.append(entry | {"why": draft.dropped, "relabelled": draft.relabelled})
    return drafted.account.document() | {
        "output": shown_path(drafted.output),
        "writer": drafted.writer,
        "kept": kept,
        "dropped": dropped,
        "lacking": dict(_lacking(drafted)),
    }


def generate_view(drafted: Drafted) -> View:
    output = Span(shown_path(drafted.output))
    lacking = _lacking(drafted)
    if not drafted.fillings:
        more = Lines(["For more cases, raise --per-tool."])
        sections = [Section("Next", [more, Lines(_unread(drafted))], essential=True)]
        return View("generate", "The suite lacks no case", sections)
    if drafted.account.estimate is not None:
        title: Text = [f"Dry run: {count(lacking.total(), 'case')} to draft into ", output]
        wanted = Section("Cases to draft", [_counts_table(lacking)])
        return View("generate", title, [wanted, drafted.account.section()])

    kept = []
    for draft in drafted.drafts:
        if draft.dropped is None:
            kept.append([Span(draft.label), Span(draft.prompt)])
    dropped = count(len(drafted.drafts) - len(kept), "draft")
    title = [f"Kept {count(len(kept), 'case')} in ", output, f", and dropped {dropped}"]
    sections = [
        Section("Kept", [Table(["Expects", "Prompt"], kept, words=2)]),
        Section("Dropped", [_dropped_table(drafted)], essential=True),
        Section("Still lacking", [_counts_table(lacking)], essential=True),
        drafted.account.section(),
        Section("Next", [Lines(_next_steps(drafted, bool(kept)))], essential=True),
    ]
    return View("generate", title, sections)


def _lacking(drafted: Drafted) -> Counter[str]:
    lacking: Counter[str] = Counter()
    for filling in drafted.fillings:
        if filling.lacking > 0:
            lacking[filling.gap.label] += filling.lacking
    return lacking


def _counts_table(counts: Counter[str]) -> Table:
    rows: list[list[Text]] = []
    for label, cases in counts.items():
        rows.append([Span(label), f"{cases:,}"])
    return Table(["Expects", "Cases"], rows)


def _dropped_table(drafted: Drafted) -> Table:
    rows: list[list[Text]] = []
    prompts_by_reason = defaultdict(list)
    for draft in drafted.drafts:
        prompts_by_reason[draft.dropped].append(draft.prompt)
    for why, reason in _REASONS.items():
        if prompts := prompts_by_reason[why]:
            rows.append([reason, Span(shorten(prompts[0], 60)), f"{len(prompts):,}"])
    return Table(["Why", "For example", "Drafts"], rows, words=2)


def _next_steps(drafted: Drafted, has_kept: bool) -> list[Text]:
    lines: list[Text] = []
    if any(filling.is_out_of_budget for filling in drafted.fillings):
        lines.append("The budget was spent. Run it again for the rest.")
    elif _lacking(drafted) and not drafted.errors:
        lines.append("For what still lacks, run it again, or name a stronger `writer`.")
    if has_kept:
        command = shlex.join(["pytest", shown_path(drafted.suite), "--misroute=record"])
        lines += _unread(drafted)
        lines.append(["The cases are model-labelled. Read them, and then run: ", Command(command)])
    return lines


def _unread(drafted: Drafted) -> list[Text]:
    if drafted.is_read or not drafted.output.exists():
        return []
    entry = readable(shown_path(drafted.output, drafted.suite.resolve().parent))
    return [["The suite doesn't read that file yet. Add to its `cases`: ", Span(entry)]]
