"""Updates the cases that a sheet's rows stand for. What a row doesn't say, its case keeps."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from misroute.core.errors import InputError
from misroute.core.jsontext import JsonObject, map_values
from misroute.core.trials import Case
from misroute.files.editing import EditedFiles
from misroute.files.yamledit import REMOVE, Insertion, Keys, is_same
from misroute.files.yamlfile import block
from misroute.importers.layout import given_ids
from misroute.importers.new_cases import Imported, NewCase, Remarks
from misroute.importers.target import Target, conversation_key
from misroute.suites.editing import CaseEdit, edit_cases, entries_by_id


@dataclass
class Updates:
    lacking: list[NewCase]  # the rows that stand for no case yet
    updated: dict[str, NewCase] = field(default_factory=dict)  # by the case's id
    unchanged: int = 0

    @property
    def summary(self) -> str:
        added, updated = len(self.lacking), len(self.updated)
        return f"Cases: {added:,} added, {updated:,} updated, {self.unchanged:,} unchanged."


def update_cases(
    imported: Imported, target: Target, files: EditedFiles, remarks: Remarks
) -> Updates:
    """Puts the edits into `files`. A row stands for the case with its id, or else its prompt."""
    given_ids(imported.cases)  # refuses an id that two rows have
    editor = _Editor(files, only_adds=imported.known_cases == "extend")
    matches = _matches(imported.cases, target, editor)
    updates = Updates([])
    edits: dict[Path, list[CaseEdit]] = defaultdict(list)
    for index, row in enumerate(imported.cases):
        case = matches.get(index)
        if case is None:
            updates.lacking.append(row)
        elif (values := editor.values(row, case)) is None:
            remarks.add("Left out, as its case is in no YAML list, and can't be edited", row.at)
        elif values:
            edits[case.at.path].append(CaseEdit(case.id, values))
            updates.updated[case.id] = row
            remarks.add("Updated a case", row.at)
        else:
            updates.unchanged += 1
    for path, own in edits.items():
        files.new[path] = edit_cases(files.text(path), path, own)
    return updates


def _matches(rows: list[NewCase], target: Target, editor: "_Editor") -> dict[int, Case]:
    """Returns the case of each row that has one, by the row's index. No case has two rows."""
    matches = {}
    by_prompt: dict[str, list[int]] = defaultdict(list)
    for index, row in enumerate(rows):
        if row.id is None:
            by_prompt[conversation_key(row.messages)].append(index)
        elif row.id in target.cases:
            matches[index] = target.cases[row.id]
    taken = {case.id for case in matches.values()}
    free: dict[str, list[Case]] = defaultdict(list)
    for case in target.cases.values():
        if case.id not in taken:
            free[conversation_key(case.messages)].append(case)

    # Where rows share a prompt, those that are as they were find their cases first.
    for key, indexes in by_prompt.items():
        for must_agree in (True, False):
            for index in indexes:
                if index in matches:
                    continue
                for position, case in enumerate(free[key]):
                    if _fits(rows[index], case, editor, must_agree):
                        matches[index] = free[key].pop(position)
                        break
    return matches


def _fits(row: NewCase, case: Case, editor: "_Editor", must_agree: bool) -> bool:
    """Whether the user goes on alike in both, as far as the shorter conversation goes."""
    ours = [step["user"].split() for step in row.checks.get("steps", []) if "user" in step]
    theirs = [step.user.split() for step in case.steps if step.user]
    if must_agree:
        return ours == theirs and not editor.values(row, case)
    return ours[: len(theirs)] == theirs[: len(ours)]


class _Editor:
    def __init__(self, files: EditedFiles, *, only_adds: bool) -> None:
        """`only_adds`: a row knows of just one skill, so it drops only what contradicts it."""
        self._files = files
        self._only_adds = only_adds
        self._entries: dict[Path, dict[str, JsonObject]] = {}

    def values(self, row: NewCase, case: Case) -> dict[Keys, Any] | None:
        """Returns what the row changes in the case, or None if that comes from Python."""
        path = case.at.path
        if path not in self._entries and path.suffix != ".py":
            self._entries[path] = entries_by_id(self._files.text(path), path)
        entry = self._entries.get(path, {}).get(case.id)
        if entry is None:
            return None
        values = _prompt(row, case, entry)
        if entry.get("steps"):
            values |= self._steps(row.checks.get("steps", [row.checks]), entry["steps"], row)
        elif "steps" in row.checks:
            values["steps",] = row.checks["steps"]
            values["expect",] = REMOVE
        else:
            values |= self._checks(row.checks, entry, ())
        if tags := [tag for tag in row.checks.get("tags", []) if tag not in case.tags]:
            values["tags",] = _listed(entry.get("tags")) + tags
        if row.checks.get("critical") and not case.critical:
            values["critical",] = True
        if case.draft:  # the row confirms it
            values["draft",] = REMOVE
        return values

    def _steps(self, ours: list[JsonObject], theirs: Any, row: NewCase) -> dict[Keys, Any]:
        """Pairs rows with steps. It passes over those without `user` that the sheet lacks."""
        if not isinstance(theirs, list):
            raise InputError("the `steps` of this row's case are no list", "Make them one.", row.at)
        values: dict[Keys, Any] = {}
        added: dict[int, list[JsonObject]] = defaultdict(list)  # by the step that they precede
        index = 0
        for step in ours:
            while "user" in step and index < len(theirs) and not theirs[index].get("user"):
                index += 1
            if index == len(theirs) or (index and "user" not in step and theirs[index].get("user")):
                added[index].append(step)
                continue
            if "user" in step and step["user"].strip() != theirs[index]["user"].strip():
                values["steps", index, "user"] = step["user"]
            values |= self._checks(step, theirs[index], ("steps", index))
            index += 1
        for index, steps in added.items():
            values["steps", index] = Insertion(block(steps))
        return values

    def _checks(self, ours: JsonObject, theirs: JsonObject, above: Keys) -> dict[Keys, Any]:
        expect = ours.get("expect")
        forbid = ours.get("forbid") or _listed(theirs.get("forbid"))
        if self._only_adds:
            old = _listed(theirs.get("forbid"))
            forbid = old + [call for call in forbid if call not in old]
            if expect is None and not _tools(theirs.get("expect")) & _tools(ours["forbid"]):
                expect = theirs.get("expect")
        if self._only_adds or "forbid" not in ours:
            expected = _tools(ours.get("expect"))
            forbid = [call for call in forbid if isinstance(call, dict) or call not in expected]
        values: dict[Keys, Any] = {}
        for key, value in (("expect", expect), ("forbid", forbid or None)):
            if not is_same(_shortest(value), _shortest(theirs.get(key))):
                values[*above, key] = REMOVE if value is None else value
        return values


def _prompt(row: NewCase, case: Case, entry: JsonObject) -> dict[Keys, Any]:
    prompt = row.messages[0]["content"]
    if prompt.strip() == case.prompt.strip() or row.id is None:
        return {}
    if not entry.get("messages"):
        return {("prompt",): prompt}
    for index, message in reversed(list(enumerate(entry["messages"]))):
        if message.get("role") == "user":
            if isinstance(message.get("content"), str):
                return {("messages", index, "content"): prompt}
            break
    problem = f"the case `{case.id}` has `messages`, whose last prompt is more than a text"
    raise InputError(problem, f"Edit it at {case.at}, or give the row another id.", row.at)


def _listed(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if value is None else [value]


def _shortest(calls: Any) -> Any:
    """Returns one spelling for `x`, `[x]` and `{tool: x}`."""
    if isinstance(calls, list):
        if len(calls) == 1:
            return _shortest(calls[0])
        return list(map(_shortest, calls)) or None
    if isinstance(calls, dict) and calls.keys() == {"tool"}:
        return calls["tool"]
    if isinstance(calls, dict) and calls.keys() == {"any_of"}:
        return map_values(calls, _shortest)
    return calls


def _tools(calls: Any) -> set[str]:
    """Returns the names in an `expect` or a `forbid`."""
    if isinstance(calls, dict):
        return _tools(calls.get("tool") or list(calls.values()))
    if isinstance(calls, list):
        return set().union(*map(_tools, calls))
    return {calls} - {None}
