"""The Berkeley Function Calling Leaderboard's single-turn questions as cases."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from misroute.apis import wire
from misroute.core.errors import CaseError, InputError, Location, shown_path, suggest
from misroute.core.jsontext import JsonObject
from misroute.core.outcomes import NO_TOOL
from misroute.core.schemas import SchemaView
from misroute.core.text import count
from misroute.core.tool import Tool
from misroute.importers.bfcl_answers import arguments_matcher, breaks_schema
from misroute.importers.bfcl_tools import Functions, read_functions
from misroute.importers.drafts import Draft, Imported, split_system
from misroute.importers.jsonlines import read_lines
from misroute.suites.expecting import call_pattern, expectation

_NUMBERING = re.compile(r"_[0-9-]+$")
_ANSWERED_CATEGORY = re.compile(r"simple|multiple|parallel|java|relevance")


@dataclass(frozen=True)
class _GroundTruth:
    """A line of the file of possible answers."""

    id: str
    at: Location
    calls: list[tuple[str, JsonObject]]  # each function's name, and its possible arguments


def read_bfcl(questions: Path, answers: Path | None) -> Imported:
    truths: dict[str, _GroundTruth] = {}
    if answers:
        truths = _read_truths(answers)
    read = read_lines(questions, partial(_read_question, truths=truths, answers=answers))

    drafts = []
    notes = []
    for draft, can_pass in read:
        if can_pass:
            drafts.append(draft)
        else:
            reason = "the tool's own schema refuses the answer"
            notes.append(f"Left out, as {reason}: {draft.id} (line {draft.at.line}).")
    unanswered = sum(draft.id not in truths for draft in drafts)
    unused = truths.keys() - {draft.id for draft, _ in read}
    if unanswered:
        notes.append(f"With no answer, and so expecting {NO_TOOL}: {count(unanswered, 'case')}.")
    if unused:
        notes.append(f"Left out, for want of a question: {count(len(unused), 'answer')}.")
    return Imported(drafts, notes)


def _read_truths(answers: Path) -> dict[str, _GroundTruth]:
    truths: dict[str, _GroundTruth] = {}
    for truth in read_lines(answers, _read_truth):
        if truth.id in truths:
            problem = f"`{truth.id}` is answered twice: here and at {truths[truth.id].at}"
            raise InputError(problem, "Remove one of the two.", truth.at)
        truths[truth.id] = truth
    return truths


def _read_id(line: JsonObject, at: Location) -> str:
    if type(line.get("id")) not in (str, int) or line["id"] == "":
        raise InputError("the line has no `id`", "Add one, or remove the line.", at)
    return str(line["id"])


def _read_truth(line: JsonObject, at: Location) -> _GroundTruth:
    entries = line.get("ground_truth")
    problem = "the line has no `ground_truth` with a list of calls"
    remedy = "Give --answers a single-turn file from the leaderboard's possible_answer folder."
    if wire.as_objects(entries) != entries:
        raise InputError(problem, remedy, at)
    calls = []
    for entry in wire.as_objects(entries):
        for function, possible in entry.items():
            if not isinstance(possible, dict):
                raise InputError(problem, remedy, at)
            calls.append((function, possible))
    return _GroundTruth(_read_id(line, at), at, calls)


def _read_question(
    line: JsonObject, at: Location, truths: dict[str, _GroundTruth], answers: Path | None
) -> tuple[Draft, bool]:
    """Returns the case, and whether any call could pass it."""
    case_id = _read_id(line, at)
    category = _NUMBERING.sub("", case_id)
    system, messages = split_system(_messages(line.get("question"), at))
    functions = read_functions(line.get("function"), at)

    checks: JsonObject = {"expect": NO_TOOL, "tags": [category or case_id]}
    can_pass = True
    if case_id in truths:
        calls = _expected_calls(truths[case_id], functions)
        patterns = []
        for tool, possible in calls:
            matcher = arguments_matcher(possible, SchemaView.of(tool))
            patterns.append(call_pattern(tool.name, matcher))
        checks["expect"] = expectation([patterns])
        can_pass = not _is_unpassable(calls, at)
    elif functions.catalogue and "irrelevance" not in category:
        if answers:
            problem = f"{shown_path(answers)} has no answer for `{case_id}`"
            raise InputError(problem, "Give the answers of the same category and version.", at)
        if _ANSWERED_CATEGORY.search(category):
            remedy = "Give its answer with --answers FILE."
            raise InputError(f"`{case_id}` is of a category that expects calls", remedy, at)
    return Draft(at, messages, checks, case_id, system, functions.catalogue), can_pass


def _expected_calls(truth: _GroundTruth, functions: Functions) -> list[tuple[Tool, JsonObject]]:
    """Returns the tool of each call, with its possible arguments."""
    calls = []
    for function, possible in truth.calls:
        name = functions.tool_names.get(function, function)
        if name not in functions.catalogue:
            problem = f"the answer calls `{function}`, which its question does not offer"
            raise InputError(problem, suggest(function, functions.tool_names), truth.at)
        calls.append((functions.catalogue.by_name[name], possible))
    return calls


def _is_unpassable(calls: list[tuple[Tool, JsonObject]], at: Location) -> bool:
    try:
        return any(breaks_schema(possible, tool) for tool, possible in calls)
    except CaseError as error:
        raise InputError(str(error), "Or remove the line.", at) from None


def _messages(question: Any, at: Location) -> list[JsonObject]:
    """Returns the messages of a question.

    The leaderboard gives a list of lists of messages; in its earlier versions, one list or a text.
    """
    if isinstance(question, str) and question:
        return [{"role": "user", "content": question}]
    if isinstance(question, list) and question and isinstance(question[0], list):
        if len(question) > 1:
            remedy = "Import a single-turn category: the others need their tools to be executed."
            raise InputError("the question has several turns", remedy, at)
        question = question[0]
    if not question or wire.as_objects(question) != question:
        remedy = "Give the file of questions first, and the answers with --answers."
        raise InputError("the line has no `question` with messages", remedy, at)
    return wire.as_objects(question)
