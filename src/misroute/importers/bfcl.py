"""The Berkeley Function Calling Leaderboard's single-turn questions as cases."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError, InputError, Location, shown_path, suggest
from misroute.core.jsontext import JsonObject
from misroute.core.outcomes import NO_TOOL
from misroute.core.schemas import SchemaView
from misroute.core.text import count
from misroute.core.tool import Tool
from misroute.importers.bfcl_answers import arguments_matcher, breaks_schema
from misroute.importers.bfcl_tools import read_functions
from misroute.importers.drafts import Draft, Imported, Remarks, split_system
from misroute.importers.jsonlines import read_lines
from misroute.providers import wire
from misroute.scaffold.expecting import call_pattern, expectation

_NUMBERING = re.compile(r"_[0-9-]+$")
_ANSWERED_CATEGORY = re.compile(r"simple|multiple|parallel|java|relevance")
_UNPASSABLE = "breaks-schema"


@dataclass(frozen=True)
class _Answer:
    id: str
    at: Location
    calls: list[tuple[str, JsonObject]]


def read_bfcl(questions: Path, answers: Path | None) -> Imported:
    by_id: dict[str, _Answer] = {}
    for answer in read_lines(answers, _read_answer) if answers else ():
        if (first := by_id.setdefault(answer.id, answer)) is not answer:
            problem = f"`{answer.id}` is answered twice: here and at {first.at}"
            raise InputError(problem, "Remove one of the two.", answer.at)
    drafts = read_lines(questions, lambda line, at: _read_question(line, at, by_id, answers))
    remarks = Remarks()
    for draft in drafts:
        if _UNPASSABLE in draft.checks["tags"]:
            remark = f"Tagged `{_UNPASSABLE}`, as the tool's own schema refuses the answer"
            remarks.add(remark, draft.at)
    notes = remarks.notes()
    if unanswered := sum(draft.id not in by_id for draft in drafts):
        notes.append(f"With no answer, and so expecting {NO_TOOL}: {count(unanswered, 'case')}.")
    if unused := by_id.keys() - {draft.id for draft in drafts}:
        notes.append(f"Left out, for want of a question: {count(len(unused), 'answer')}.")
    return Imported(drafts, notes)


def _read_id(line: JsonObject, at: Location) -> str:
    if type(line.get("id")) not in (str, int) or line["id"] == "":
        raise InputError("the line has no `id`", "Add one, or remove the line.", at)
    return str(line["id"])


def _read_answer(line: JsonObject, at: Location) -> _Answer:
    truth = line.get("ground_truth")
    calls = [call for entry in wire.as_objects(truth) for call in entry.items()]
    if wire.as_objects(truth) != truth or not all(isinstance(args, dict) for _, args in calls):
        remedy = "Give --answers a single-turn file from the leaderboard's possible_answer folder."
        raise InputError("the line has no `ground_truth` with a list of calls", remedy, at)
    return _Answer(_read_id(line, at), at, calls)


def _read_question(
    line: JsonObject, at: Location, answers: dict[str, _Answer], answers_file: Path | None
) -> Draft:
    case_id = _read_id(line, at)
    category = _NUMBERING.sub("", case_id)
    system, messages = split_system(_messages(line.get("question"), at))
    catalogue, names = read_functions(line.get("function"), at)
    checks: JsonObject = {"expect": NO_TOOL, "tags": [category or case_id]}
    if case_id in answers:
        answer = answers[case_id]
        calls = [(_tool(name, names, catalogue, answer.at), args) for name, args in answer.calls]
        patterns = [call_pattern(t.name, arguments_matcher(a, SchemaView.of(t))) for t, a in calls]
        checks["expect"] = expectation([patterns])
        try:
            checks["tags"] += [_UNPASSABLE] * any(breaks_schema(a, tool) for tool, a in calls)
        except CaseError as error:
            raise InputError(str(error), "Or remove the line.", at) from None
    elif catalogue and "irrelevance" not in category:
        if answers_file:
            problem = f"{shown_path(answers_file)} has no answer for `{case_id}`"
            raise InputError(problem, "Give the answers of the same category and version.", at)
        if _ANSWERED_CATEGORY.search(category):
            remedy = "Give its answer with --answers FILE."
            raise InputError(f"`{case_id}` is of a category that expects calls", remedy, at)
    return Draft(at, messages, checks, case_id, system, catalogue)


def _tool(function: str, names: dict[str, str], catalogue: Catalogue, at: Location) -> Tool:
    name = names.get(function, function)
    if name not in catalogue:
        problem = f"the answer calls `{function}`, which its question does not offer"
        raise InputError(problem, suggest(function, names), at)
    return catalogue.by_name[name]


def _messages(question: Any, at: Location) -> list[JsonObject]:
    """A list of turns, each a list of messages. Earlier versions had one turn, or just its text."""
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
