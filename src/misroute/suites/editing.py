"""Edits cases in the text of a case file or a suite. An edit changes one case, or is refused."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject, without
from misroute.core.messages import last_prompt
from misroute.core.text import BOM
from misroute.files.yamledit import REMOVE, Edit, Insertion, Keys, YamlText, is_same
from misroute.files.yamlfile import block, locate, parse_yaml
from misroute.suites.cases import paraphrase_id, slug
from misroute.suites.prompts import read_messages

_DASH = re.compile(r"( *)- ")
ANCHOR = re.compile(r"(?<![^\s\[{,:])&[\w-]")
_RIVALS = (("prompt", "messages"), ("expect", "steps"))


@dataclass(frozen=True)
class CaseEdit:
    """New values for a case's keys, or REMOVE. `("steps", 1, "expect")` names a deeper one."""

    id: str
    values: Mapping[Any, Any] | None  # None deletes the case
    line: int | None = None  # of the case in this very text, which saves parsing the rest


def append_cases(text: str, path: Path, entries: str) -> str:
    """Adds `entries`, the text of a block list, to a case file or to a suite's `cases`."""
    if not entries:
        return text
    file = YamlText(text, path)
    if not isinstance(file.data, dict):
        return file.edited([Edit((len(file.data or []),), Insertion(entries))])
    cases = file.data.get("cases") or []
    if not isinstance(cases, list):  # one entry needs no list around it
        return file.edited([Edit(("cases",), [cases, *parse_yaml(entries, path)])])
    return file.edited([Edit(("cases", len(cases)), Insertion(entries))])


def entries_by_id(text: str, path: Path) -> dict[str, JsonObject]:
    """Returns each case as the file has it. Paraphrases share their entry."""
    found: dict[str, JsonObject] = {}
    for entry in _entries(YamlText(text, path))[1]:
        found |= dict.fromkeys(_ids(entry).values(), entry)
    return found


def edit_cases(text: str, path: Path, edits: Sequence[CaseEdit]) -> str:
    """Returns the text with the edits, of which each case may have one. Raises InputError."""
    if len(edits) == 1 and (span := _entry_at(text, edits[0].line)):
        start, end = span
        following = ""  # stands for the list's next entry, so that a deletion leaves no `[]`
        if (dash := _DASH.match(text, end)) and text.startswith(dash[0], start):
            following = dash[0] + "next"
        # After a refusal, the whole file shows what an alias stands for, or gives the line.
        with suppress(InputError):
            edited = _edited(YamlText(text[start:end] + following, path), edits)
            if following or _DASH.match(edited):
                return text[:start] + edited.removesuffix(following) + text[end:]
    return _edited(YamlText(text, path), edits)


def _entry_at(text: str, line: int | None) -> tuple[int, int] | None:
    """Returns the lines of the list's entry that starts at this line, if it has no anchor.

    If they parse by themselves, before and after an edit, the rest of the file means what it did.
    """
    start = len(text) - len(text.removeprefix(BOM))
    if line is None:
        return None
    if line > 1:
        start = sum(map(len, text.splitlines(keepends=True)[: line - 1]))  # YAML's lines too
    dash = _DASH.match(text, start)
    if dash is None:
        return None
    following = re.compile(rf"[\r\n] {{0,{len(dash[1])}}}[^\s#]").search(text, start)
    end = following.start() + 1 if following else len(text)
    if ANCHOR.search(text, start, end):
        return None
    return start, end


def _entries(file: YamlText) -> tuple[Keys, list[Any]]:
    """Returns the keys that lead to the list of cases, and that list."""
    above: Keys = ()
    entries = file.data
    if isinstance(entries, dict):
        above, entries = ("cases",), entries.get("cases")
    if not isinstance(entries, list):
        return above, []
    return above, entries


def _edited(file: YamlText, edits: Sequence[CaseEdit]) -> str:
    above, entries = _entries(file)
    wanted = {edit.id: edit for edit in edits}
    by_entry: dict[int, dict[int, CaseEdit]] = defaultdict(dict)  # and by the index of the prompt
    for index, entry in enumerate(entries):
        for number, case_id in _ids(entry).items():
            if case_id in wanted:
                by_entry[index][number] = wanted.pop(case_id)
    if wanted:
        problem = f"the case `{next(iter(wanted))}` is not in a list of cases in this file"
        raise InputError(problem, "Edit it by hand.", Location(file.path))

    changes = []
    for index, own in by_entry.items():
        entry = entries[index]
        if entry.get("prompts") is None:
            changes += _case_edits(entry, own[0], (*above, index))
        else:
            changes += _paraphrase_edits(entry, own, above, index, file.path)
    return file.edited(changes)


def _ids(entry: Any) -> dict[int, str]:
    """Returns the ids of the cases that an entry gives, by the index of each one's prompt."""
    if not isinstance(entry, dict):
        return {}
    if entry.get("prompts") is not None:
        prompts = _prompts(entry)
        return {number: paraphrase_id(entry.get("id"), prompts[number]) for number in prompts}
    if entry.get("id"):
        return {0: entry["id"]}
    if entry.get("prompt"):
        return {0: slug(entry["prompt"])}
    try:
        messages = read_messages(entry.get("messages"), Location(Path()), warnings=[])
    except InputError:  # it is no case, which loading the suite will say
        return {}
    return {0: slug(last_prompt(messages))}


def _prompts(entry: JsonObject) -> dict[int, str]:
    """Returns each of `prompts` by its index. An empty entry of the list is none."""
    listed = entry["prompts"]
    if not isinstance(listed, list):
        listed = [listed]
    return {number: prompt for number, prompt in enumerate(listed) if isinstance(prompt, str)}


def _case_edits(entry: JsonObject, edit: CaseEdit, place: Keys) -> list[Edit]:
    if edit.values is None:
        return [Edit(place, REMOVE)]
    edits = []
    after = dict(entry)
    for key, value in edit.values.items():
        keys = key if isinstance(key, tuple) else (key,)
        if len(keys) == 1:
            after[keys[0]] = None if value is REMOVE else value
        edits.append(Edit((*place, *keys), value))
        is_changed = len(keys) > 1 or not is_same(entry.get(keys[0], REMOVE), value)
        if is_changed and keys[0] in ("prompt", "messages") and not entry.get("id"):
            edits.append(Edit((*place, "id"), edit.id))  # it was made from the old prompt
    for first, second in _RIVALS:
        if after.get(first) is not None and after.get(second) is not None:
            problem = f"the case `{edit.id}` would have both `{first}` and `{second}`"
            raise InputError(problem, "Edit it by hand.", locate(entry, default=Location(Path())))
    return edits


def _paraphrase_edits(
    entry: JsonObject, own: dict[int, CaseEdit], above: Keys, index: int, path: Path
) -> list[Edit]:
    """Takes each edited prompt out of `prompts`, and makes it a case with the id that it had."""
    place = (*above, index)
    prompts = _prompts(entry)
    edits = []
    leaving: dict[int, str] = {}  # by the prompt's number: the text of its case, if it has one
    for number, edit in own.items():
        if edit.values is None:
            leaving[number] = ""
            continue
        case = {"id": edit.id, "prompt": prompts[number]} | without(entry, ("id", "prompts"))
        alone = YamlText("\n" + block([case]), path)
        text = alone.edited(_case_edits(case, edit, (0,)))
        if text != alone.text:
            leaving[number] = text
    kept = [number for number, text in leaving.items() if text]

    if len(leaving) < len(prompts):
        edits += [Edit((*place, "prompts", number), REMOVE) for number in leaving]
    elif kept:  # the entry becomes the first of them, and so keeps its comments
        first = kept.pop(0)
        values = {"id": own[first].id, "prompts": REMOVE, "prompt": prompts[first]}
        edit = CaseEdit(own[first].id, {**values, **(own[first].values or {})})
        edits += _case_edits(entry, edit, place)
    else:
        edits.append(Edit(place, REMOVE))
    for number in kept:
        edits.append(Edit((*above, index + 1), Insertion(leaving[number])))
    return edits
