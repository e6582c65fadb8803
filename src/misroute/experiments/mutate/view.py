"""What `mutate` found, as JSON and for reading. docs/formats.md describes the fields."""

from misroute.core.jsontext import JsonObject
from misroute.core.text import count
from misroute.experiments.mutate.run import Mutated, Protection, Why
from misroute.experiments.mutate.search import Kind, Mutant
from misroute.views.model import (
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

_KEY = (
    "blank: no description. swap: that of its nearest neighbour. greedy: it claims every request. "
    "A tool is protected if a case that expects it catches blank or swap."
)
_FAILING = (
    "First see why they fail: if the description or the model is at fault, more cases won't help."
)


def mutate_document(mutated: Mutated) -> JsonObject:
    document = mutated.account.document()
    document |= {"suite": mutated.suite, "model": mutated.model, "score": mutated.score}
    document["unrecorded"] = mutated.unrecorded
    document["tools"] = list(map(_tool_document, mutated.tools))
    return document


def _tool_document(tool: Protection) -> JsonObject:
    mutants = []
    for mutant in tool.mutants:
        entry = {"kind": mutant.kind, "caught_by": mutant.caught_by, "asked": mutant.asked}
        if mutant.neighbour:
            entry["neighbour"] = mutant.neighbour
        if mutant.unfinished:
            entry["unfinished"] = mutant.unfinished
        mutants.append(entry)
    document = {"tool": tool.tool, "protected": tool.is_protected, "mutants": mutants}
    if tool.why:
        document |= {"why": tool.why, "command": tool.command}
    return document


def mutate_view(mutated: Mutated) -> View:
    subject = Span(f"{mutated.suite} [{mutated.model}]")
    tools = count(len(mutated.tools), "tool")
    left_out = []
    if mutated.unrecorded:
        cases = count(mutated.unrecorded, "case")
        left_out.append(f"{cases} without a current recording. Run pytest with --misroute=record.")
    sections = [Section("Left out", [Lines(left_out)], essential=True)]
    if mutated.account.estimate is not None:
        title: Text = ["Dry run: ", subject, f", {tools}"]
    else:
        title = [subject, f" protects {mutated.protected:,} of {tools}: {mutated.score:.0%}"]
        entries = []
        rows = []
        for tool in mutated.tools:
            rows.append([Span(tool.tool), *map(_cell, tool.mutants)])
            if not tool.is_protected:
                entries.append(_entry(tool))
        table = Table(["Tool", *Kind], rows, words=1 + len(Kind))
        sections.append(Section("Not protected", [Entries(entries)], essential=True))
        sections.append(
            Section("The case that caught each spoilt description", [table, Lines([_KEY])])
        )
    sections.append(mutated.account.section())
    return View("mutate", title, sections)


def _entry(tool: Protection) -> Entry:
    rows: list[Row] = [("why", _why(tool))]
    if tool.why is Why.UNFINISHED:
        rows.append(("next", "Run it again. It goes on from the answers that it has."))
    elif tool.why is Why.NO_DESCRIPTION:
        rows.append(("next", "Give it a description."))
    elif tool.why is Why.NO_PASSING_CASE and tool.cases:
        rows.append(("next", _FAILING))
        rows.append(("run", Command(tool.command)))
    else:
        rows.append(("run", Command(tool.command)))
    return Entry(Span(tool.tool), rows)


def _why(tool: Protection) -> Text:
    if tool.why is Why.UNFINISHED:
        for mutant in tool.mutants:
            if mutant.unfinished:
                return ["not known, as ", Span(mutant.unfinished.splitlines()[0])]
    if tool.why is Why.NO_DESCRIPTION:
        return "it has no description that an edit could spoil"
    if tool.why is Why.NAME_ALONE:
        return f"the name alone routes its {count(tool.passing, 'passing case')}"
    if tool.cases:
        return f"no passing case: it has {count(tool.cases, 'case')}, and none passes by calling it"
    return "no passing case: no case expects it"


def _cell(mutant: Mutant) -> Text:
    if mutant.caught_by:
        return Span(mutant.caught_by)
    if mutant.unfinished:
        return Span("not finished", "unsure")
    if not mutant.trials:
        return "no case to ask"
    return Span(f"none of {mutant.asked:,}", "bad")
