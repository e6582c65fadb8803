"""What `generate` kept and dropped, as JSON and for reading. docs/formats.md has the fields."""

import shlex
from collections import Counter, defaultdict

from misroute.core.errors import shown_path
from misroute.core.jsontext import JsonObject, readable
from misroute.core.text import count, shorten
from misroute.experiments.generate.drafting import Dropped
from misroute.experiments.generate.run import Drafted
from misroute.views.model import (
    Block,
    Command,
    Entries,
    Entry,
    Lines,
    Row,
    Section,
    Span,
    Table,
    Text,
    View,
)
from misroute.views.wording import names, quote

_REASONS = {
    Dropped.UNUSABLE: "the answer held no prompt",
    Dropped.REFUSAL: "the writer refused",
    Dropped.REPEAT: "it repeats a case",
    Dropped.NAMES_TOOL: "it names a tool",
    Dropped.ECHO: "it echoes the description",
    Dropped.PLACEHOLDER: "it has a placeholder",
    Dropped.LANGUAGE: "it is in another language",
    Dropped.DISAGREEMENT: "asked which tool it needs, the writer named no single one",
}


def generate_document(drafted: Drafted) -> JsonObject:
    kept = []
    dropped = []
    for draft in drafted.drafts:
        entry: JsonObject = {"expect": draft.label, "prompt": draft.prompt}
        entry["relabelled"] = draft.relabelled
        if draft.case:
            kept.append({"id": draft.case["id"]} | entry)
        else:
            dropped.append(entry | {"why": draft.dropped})
    disagreements = []
    for (label, second), prompts in _disagreements(drafted):
        disagreements.append({"expect": label, "relabelled": second, "prompts": prompts})
    return drafted.account.document() | {
        "output": shown_path(drafted.output),
        "writer": drafted.writer,
        "kept": kept,
        "dropped": dropped,
        "disagreements": disagreements,
        "lacking": dict(drafted.lacking),
    }


def generate_view(drafted: Drafted) -> View:
    output = Span(shown_path(drafted.output))
    lacking = drafted.lacking
    if not drafted.fillings:
        more = Lines(["For more cases, raise --per-tool."])
        sections = [Section("Next", [more, Lines(_unread(drafted))], essential=True)]
        return View("generate", "The suite lacks no case", sections)
    if drafted.account.estimate is not None:
        title: Text = [f"Dry run: {count(lacking.total(), 'case')} to draft into ", output]
        wanted = Section("Cases to draft", [_counts(lacking)])
        return View("generate", title, [wanted, drafted.account.section()])

    kept = []
    for draft in drafted.drafts:
        if draft.dropped is None:
            kept.append([Span(draft.label), Span(draft.prompt)])
    dropped = count(len(drafted.drafts) - len(kept), "draft")
    title = [f"Kept {count(len(kept), 'case')} in ", output, f", and dropped {dropped}"]
    if not kept:
        title = f"Kept no case, and dropped {dropped}"
    sections = [
        Section("Kept", [Table(["Expects", "Prompt"], kept, words=2)]),
        Section(
            "The writer changed its mind",
            _disagreement_blocks(drafted),
            essential=True,
        ),
        Section("Dropped", [_dropped_table(drafted)], essential=True),
        Section("Answers that could not be used", [_bad_answers(drafted)], essential=True),
        Section("Still lacking", [_counts(lacking)], essential=True),
        drafted.account.section(),
        Section("Next", [Lines(_next_steps(drafted, bool(kept)))], essential=True),
    ]
    return View("generate", title, sections)


def _disagreements(drafted: Drafted) -> list[tuple[tuple[str, str], list[str]]]:
    """Returns each pair of labels with its drafts' prompts, the commonest first."""
    prompts = defaultdict(list)
    for draft in drafted.drafts:
        if draft.relabelled:
            prompts[draft.label, draft.relabelled].append(draft.prompt)
    return sorted(prompts.items(), key=lambda item: -len(item[1]))


def _disagreement_blocks(drafted: Drafted) -> list[Block]:
    rows: list[list[Text]] = []
    for (label, second), prompts in _disagreements(drafted):
        rows.append([Span(label), Span(second), Span(shorten(prompts[0], 60)), f"{len(prompts):,}"])
    if not rows:
        return []
    advice = (
        "Asked which tool each draft needs, it chose another, so these may be easy to confuse. "
        "Each has that tool as a tag `or:NAME`."
    )
    headers = ["Drafted for", "Then chose", "For example", "Drafts"]
    return [Table(headers, rows, words=3), Lines([advice])]


def _counts(counts: Counter[str]) -> Lines:
    """Returns one line for all the labels that have the same number of cases."""
    labels_by_count = defaultdict(list)
    for label, cases in counts.most_common():
        labels_by_count[cases].append(label)
    lines: list[Text] = []
    for cases, labels in labels_by_count.items():
        start = f"{count(cases, 'case')} for "
        if len(labels) > 1:
            start += "each of "
        lines.append([start, *names(labels), "."])
    return Lines(lines)


def _dropped_table(drafted: Drafted) -> Table:
    rows: list[list[Text]] = []
    prompts_by_reason = defaultdict(list)
    for draft in drafted.drafts:
        prompts_by_reason[draft.dropped].append(draft.prompt)
    for why, reason in _REASONS.items():
        if prompts := prompts_by_reason[why]:
            rows.append([reason, Span(shorten(prompts[0], 60)), f"{len(prompts):,}"])
    return Table(["Why", "For example", "Drafts"], rows, words=2)


def _bad_answers(drafted: Drafted) -> Entries:
    """Returns the first bad answer to each of the two kinds of task, with the shape it lacks."""
    entries: dict[str, Entry] = {}
    for filling in drafted.fillings:
        for answer in filling.bad_answers:
            shape = dict.fromkeys(answer.task.fields, "A PROMPT")
            asked = "Asked to write prompts"
            if "tool" in shape:
                shape["tool"] = "A TOOL'S NAME"
                asked = "Asked which tool a prompt needs"
            said = quote(answer.text.strip() or "(nothing)")
            rows: list[Row] = [("it said", said), ("wanted", quote(readable(shape)))]
            entries.setdefault(asked, Entry(asked, rows))
    return Entries(list(entries.values()))


def _next_steps(drafted: Drafted, has_kept: bool) -> list[Text]:
    lines: list[Text] = []
    if any(filling.is_out_of_budget for filling in drafted.fillings):
        lines.append("The budget was spent. Run it again for the rest.")
    elif drafted.lacking and not drafted.errors:
        lines.append("For the rest, run it again for new answers, or name a stronger `writer`.")
    if has_kept:
        command = shlex.join(["pytest", shown_path(drafted.suite.path), "--misroute=record"])
        lines += _unread(drafted)
        lines.append(["To see the model's answers: ", Command(command)])
        lines.append("A model chose what these drafts expect. To confirm them: misroute review")
    return lines


def _unread(drafted: Drafted) -> list[Text]:
    if drafted.is_read or not drafted.output.exists():
        return []
    entry = readable(shown_path(drafted.output, drafted.suite.path.resolve().parent))
    return [["The suite doesn't read that file yet. Add to its `cases`: ", Span(entry)]]
