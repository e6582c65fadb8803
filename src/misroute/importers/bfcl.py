"""The Berkeley Function Calling Leaderboard's single-turn questions as cases.

An answer gives each argument a list of the values that are right, and so does each object within
a value. An empty string among them says that the argument may be left out.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from misroute.apis import wire
from misroute.core.answers import NO_TOOL
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError, InputError, Location, shown_path, suggest
from misroute.core.jsontext import JsonObject, compact
from misroute.core.schemas import SchemaView
from misroute.core.text import count
from misroute.core.tool import Tool
from misroute.importers.jsonlines import read_lines
from misroute.importers.new_cases import Imported, NewCase, catalogue_in, split_system
from misroute.judging.texts import loose_text
from misroute.judging.validation import violation
from misroute.suites.matchers import call_pattern, expectation, without_operator_keys

_NUMBERING = re.compile(r"_[0-9-]+$")
_ANSWERED_CATEGORY = re.compile(r"simple|multiple|parallel|java|relevance")

# The leaderboard names types as Python, Java and JavaScript do. None stands for any type.
_TYPES: dict[str, str | None] = {
    **dict.fromkeys(["object", "dict", "hashmap", "hashtable"], "object"),
    **dict.fromkeys(["array", "list", "tuple", "arraylist", "queue", "stack", "set"], "array"),
    **dict.fromkeys(["number", "float", "double"], "number"),
    **dict.fromkeys(["integer", "int", "long", "short", "byte", "bigint"], "integer"),
    **dict.fromkeys(["string", "str", "char"], "string"),
    **dict.fromkeys(["boolean", "bool"], "boolean"),
    "null": "null",
    "any": None,
    "": None,
}
_HOLDS_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_LONGEST_NAME = 64

_LEFT_OUT = ""


@dataclass(frozen=True)
class _GroundTruth:
    """A line of the file of possible answers."""

    id: str
    at: Location
    calls: list[tuple[str, JsonObject]]  # each function's name, and its possible arguments


@dataclass(frozen=True)
class _Functions:
    """The functions of one question."""

    catalogue: Catalogue
    tool_names: dict[str, str]  # by the function's name, which a provider may not accept


def read_bfcl(questions: Path, answers: Path | None) -> Imported:
    truths: dict[str, _GroundTruth] = {}
    if answers:
        truths = _read_truths(answers)
    read = read_lines(questions, partial(_read_question, truths=truths, answers=answers))

    cases = []
    notes = []
    for case, can_pass in read:
        if can_pass:
            cases.append(case)
        else:
            reason = "the tool's own schema refuses the answer"
            notes.append(f"Left out, as {reason}: {case.id} (line {case.at.line}).")
    unanswered = sum(case.id not in truths for case in cases)
    unused = truths.keys() - {case.id for case, _ in read}
    if unanswered:
        notes.append(f"With no answer, and so expecting {NO_TOOL}: {count(unanswered, 'case')}.")
    if unused:
        notes.append(f"Left out, for want of a question: {count(len(unused), 'answer')}.")
    return Imported(cases, notes)


def _read_truths(answers: Path) -> dict[str, _GroundTruth]:
    truths: dict[str, _GroundTruth] = {}
    for truth in read_lines(answers, _read_truth):
        if truth.id in truths:
            problem = f"`{truth.id}` is answered twice: here and at {truths[truth.id].at}"
            raise InputError(problem, "Remove one of the two.", truth.at)
        truths[truth.id] = truth
    return truths


def _read_id(line: JsonObject) -> str:
    if type(line.get("id")) not in (str, int) or line["id"] == "":
        raise InputError("the line has no `id`", "Add one, or remove the line.")
    return str(line["id"])


def _read_truth(line: JsonObject, at: Location) -> _GroundTruth:
    entries = line.get("ground_truth")
    problem = "the line has no `ground_truth` with a list of calls"
    remedy = "Give --answers a single-turn file from the leaderboard's possible_answer folder."
    if wire.as_objects(entries) != entries:
        raise InputError(problem, remedy)
    calls = []
    for entry in wire.as_objects(entries):
        for function, possible in entry.items():
            if not isinstance(possible, dict):
                raise InputError(problem, remedy)
            calls.append((function, possible))
    return _GroundTruth(_read_id(line), at, calls)


def _read_question(
    line: JsonObject, at: Location, truths: dict[str, _GroundTruth], answers: Path | None
) -> tuple[NewCase, bool]:
    """Returns the case, and whether any call could pass it."""
    case_id = _read_id(line)
    category = _NUMBERING.sub("", case_id)
    system, messages = split_system(_messages(line.get("question")))
    functions = _read_functions(line.get("function"))

    checks: JsonObject = {"expect": NO_TOOL, "tags": [category or case_id]}
    can_pass = True
    if case_id in truths:
        calls = _expected_calls(truths[case_id], functions)
        patterns = []
        for tool, possible in calls:
            matcher = _arguments_matcher(possible, SchemaView.of(tool))
            patterns.append(call_pattern(tool.name, matcher))
        checks["expect"] = expectation([patterns])
        can_pass = not _is_unpassable(calls)
    elif functions.catalogue and "irrelevance" not in category:
        if answers:
            problem = f"{shown_path(answers)} has no answer for `{case_id}`"
            raise InputError(problem, "Give the answers of the same category and version.")
        if _ANSWERED_CATEGORY.search(category):
            remedy = "Give its answer with --answers FILE."
            raise InputError(f"`{case_id}` is of a category that expects calls", remedy)
    return NewCase(at, messages, checks, case_id, system, functions.catalogue), can_pass


def _expected_calls(truth: _GroundTruth, functions: _Functions) -> list[tuple[Tool, JsonObject]]:
    """Returns the tool of each call, with its possible arguments."""
    calls = []
    for function, possible in truth.calls:
        name = functions.tool_names.get(function, function)
        if name not in functions.catalogue:
            problem = f"the answer calls `{function}`, which its question does not offer"
            raise InputError(problem, suggest(function, functions.tool_names), truth.at)
        calls.append((functions.catalogue.by_name[name], possible))
    return calls


def _is_unpassable(calls: list[tuple[Tool, JsonObject]]) -> bool:
    try:
        return any(_breaks_schema(possible, tool) for tool, possible in calls)
    except CaseError as error:
        raise InputError(str(error), "Or remove the line.") from None


def _messages(question: Any) -> list[JsonObject]:
    """Returns the messages of a question.

    The leaderboard gives a list of lists of messages; in its earlier versions, one list or a text.
    """
    if isinstance(question, str) and question:
        return [{"role": "user", "content": question}]
    if isinstance(question, list) and question and isinstance(question[0], list):
        if len(question) > 1:
            remedy = "Import a single-turn category: the others need their tools to be executed."
            raise InputError("the question has several turns", remedy)
        question = question[0]
    if not question or wire.as_objects(question) != question:
        remedy = "Give the file of questions first, and the answers with --answers."
        raise InputError("the line has no `question` with messages", remedy)
    return wire.as_objects(question)


def _read_functions(functions: Any) -> _Functions:
    entries = functions or []
    if isinstance(functions, dict):
        entries = [functions]
    if not isinstance(entries, list) or not all(map(_has_name, entries)):
        raise InputError("`function` is not a list of named functions", "Mend the line.")

    names = _tool_names([entry["name"] for entry in entries])
    tools = []
    for entry in entries:
        tool = {
            "name": names[entry["name"]],
            "description": entry.get("description"),
            "parameters": _json_schema(entry.get("parameters")),
        }
        tools.append(tool)
    return _Functions(catalogue_in(tools, partial(map, Tool.read)), names)


def _has_name(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("name"), str)


def _tool_names(functions: list[str]) -> dict[str, str]:
    """Returns a valid name for each: `math_sum` for `math.sum`, or `math_sum_2` if it is taken."""
    names = {}
    invalid = {}
    for function in functions:
        stem = re.sub(r"[^A-Za-z0-9_-]", "_", function)[:_LONGEST_NAME]
        if stem == function:
            names[function] = function
        else:
            invalid[function] = stem

    taken = set(names)
    repeats: Counter[str] = Counter()
    for function, stem in invalid.items():
        name = stem
        while name in taken:
            repeats[stem] += 1
            suffix = f"_{repeats[stem] + 1}"
            name = stem[: _LONGEST_NAME - len(suffix)] + suffix
        taken.add(name)
        names[function] = name
    return names


def _json_schema(schema: Any) -> Any:
    """Returns the schema with JSON's names for its types.

    It follows only the keywords that hold schemas, since a property may be named `type` too.
    """
    if isinstance(schema, list):
        return [_json_schema(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    translated: JsonObject = {}
    for key, value in schema.items():
        if key == "type" and isinstance(value, str):
            if value.lower() not in _TYPES:
                raise InputError(f"unknown type `{value}`", suggest(value, _TYPES))
            json_type = _TYPES[value.lower()]
            if json_type is not None:
                translated[key] = json_type
        elif key == "properties" and isinstance(value, dict):
            translated[key] = {}
            for name, member in value.items():
                translated[key][name] = _json_schema(member)
        elif key in _HOLDS_SCHEMAS:
            translated[key] = _json_schema(value)
        else:
            translated[key] = value
    return translated


def _arguments_matcher(possible: JsonObject, schema: SchemaView) -> JsonObject:
    """Returns a matcher for the possible arguments. As on the leaderboard, any other is wrong."""
    members = {}
    for key, values in possible.items():
        if schema.keys is None or key in schema.keys:
            members[key] = _choices_matcher(_choices(values), schema.member(key))
    if len(members) == len(possible):
        return {"$exact": members}

    # A case can't name an argument that its tool lacks, so undeclared ones are left free.
    for key in schema.keys or ():
        members.setdefault(key, {"$absent": True})
    return without_operator_keys(members)


def _breaks_schema(possible: JsonObject, tool: Tool) -> bool:
    """Whether the tool's own schema refuses every call that has the possible arguments."""
    schema = tool.parameters or {}
    nothing_required = replace(tool, parameters=schema | {"required": []})
    arguments = {}
    for key, values in possible.items():
        examples = list(map(_example, _choices(values)))
        valid = []
        for example in examples:
            if not violation(nothing_required, {key: example}):
                valid.append(example)
        if valid:
            arguments[key] = valid[0]
        elif _LEFT_OUT not in examples:
            arguments[key] = examples[0]
    return violation(tool, arguments) is not None


def _choices(values: Any) -> list[Any]:
    """Returns the values that are right for one argument."""
    if not isinstance(values, list):
        return [values]
    return values or [_LEFT_OUT]


def _choices_matcher(choices: list[Any], schema: SchemaView) -> Any:
    matchers = []
    for choice in choices:
        # For a string, the mark for "left out" is also the empty text.
        if choice != _LEFT_OUT or schema.says_string:
            matchers += _value_matchers(choice, schema)
    if not matchers:
        return {"$absent": True}
    if _LEFT_OUT in choices:
        return {"$optional": _one_of(matchers)}
    return _one_of(matchers)


def _value_matchers(value: Any, schema: SchemaView) -> list[Any]:
    """Returns the matchers of which one must match, for this value to be given."""
    if isinstance(value, dict):
        return [_arguments_matcher(value, schema)]
    if isinstance(value, list):
        list_matcher = []
        for item in value:
            list_matcher.append(_one_of(_value_matchers(item, schema.element())))
        return [list_matcher]
    if isinstance(value, str) and loose_text(value):
        # The leaderboard ignores `^` as well as `*`, so that x^2 is x**2. $text ignores neither.
        return [
            {"$text": value},
            {"$text": value.replace("**", "^")},
            {"$text": value.replace("^", "**")},
        ]
    return [value]


def _one_of(matchers: list[Any]) -> Any:
    distinct = {compact(matcher): matcher for matcher in matchers}
    if len(distinct) == 1:
        return matchers[0]
    return {"$one_of": list(distinct.values())}


def _example(value: Any) -> Any:
    """Returns the value with the first choice taken for each member of its objects."""
    if isinstance(value, list):
        return list(map(_example, value))
    if not isinstance(value, dict):
        return value
    example = {}
    for key, values in value.items():
        for choice in _choices(values):
            if choice != _LEFT_OUT:
                example[key] = _example(choice)
                break
    return example
