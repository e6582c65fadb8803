"""Reads `{skills: DIR}`: the folders under DIR that hold a SKILL.md."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from misroute.core.catalogue import BEFORE_WHEN_TO_USE, WHEN_TO_USE, skill
from misroute.core.errors import InputError, Location, did_you_mean, shown_path
from misroute.core.tool import Tool
from misroute.files.disk import with_slashes
from misroute.files.front_matter import read_front_matter
from misroute.files.inputs import note_input
from misroute.files.yamlfile import locate

_SKILL_FILE = "skill.md"  # in any letter case
_DISABLED = "disable-model-invocation"
_READ_KEYS = ("name", "description", WHEN_TO_USE, _DISABLED)
_NEVER_SEARCHED = {".git", ".venv", "node_modules", "__pycache__"}
_YES, _NO = ("true", "yes", "on"), ("false", "no", "off")


def read_skills(
    declared: dict[str, Any], at: Location, *, lenient: bool
) -> list[tuple[Tool, Location]]:
    """Returns each skill that a model may load, with the line of its description.

    `lenient` lets a skill without a description through, for lint to report.
    """
    for key in declared:
        if key != "skills":
            remedy = "Give any other source an entry of its own in the list."
            raise InputError(f"unknown key `{key}` beside `skills`", remedy, at)
    if not declared["skills"] or not isinstance(declared["skills"], str):
        remedy = "Write `{skills: DIR}`. For several folders, list several sources."
        raise InputError("`skills` must name a folder", remedy, at)
    top = at.path.parent / os.path.expanduser(with_slashes(declared["skills"]))
    if is_skill_file(top):
        top = top.parent
    if not os.path.isdir(top):
        remedy = "Check the path: it is relative to the file that names it."
        raise InputError(f"there is no folder {shown_path(top)}", remedy, at)
    paths = list(_skill_files(top.resolve()))
    if not paths:
        remedy = "Name the folder that holds the skills, each in a folder of its own."
        raise InputError(f"there is no SKILL.md under {shown_path(top)}", remedy, at)
    skills = []
    for path in paths:
        if found := _read_skill(path, lenient):
            skills.append(found)
    return skills


def is_skill_file(path: Path) -> bool:
    return path.name.lower() == _SKILL_FILE


def _skill_files(top: Path) -> Iterator[Path]:
    """Yields them in the order of their paths. What lies within a skill belongs to that skill."""
    seen = set()
    for name, folders, files in os.walk(top, onerror=_refuse_folder, followlinks=True):
        folder = Path(name)
        own = sorted(file for file in files if file.lower() == _SKILL_FILE)
        real = folder.resolve()
        if real in seen:
            folders.clear()
        elif own:
            folders.clear()
            yield folder / own[0]
        else:
            note_input(folder)
            folders[:] = sorted(set(folders) - _NEVER_SEARCHED)
        seen.add(real)


def _refuse_folder(error: OSError) -> None:
    problem = f"can't search {shown_path(Path(error.filename))} for skills: {error.strerror}"
    raise InputError(problem, "Check its permissions.")


def _read_skill(path: Path, lenient: bool) -> tuple[Tool, Location] | None:
    top = Location(path, 1)
    fields: dict[str, Any] | None = read_front_matter(path, _READ_KEYS)
    if fields is None:
        if not lenient:
            remedy = "Start it with `name` and `description`, between two lines `---`."
            raise InputError("the skill has no front matter", remedy, top)
        fields = {}
    if _is_disabled(fields, top):
        return None
    name = _text(fields, "name", top) or path.parent.name
    description = _text(fields, "description", top)
    at = locate(fields, "description", default=top)
    if not description and not lenient:
        remedy = "Add one that says when to use it: a model chooses by nothing else."
        for key in fields:
            if key != "description" and did_you_mean(key.lower(), ["description"]):
                remedy = f"Write `description` in place of `{key}`."
        raise InputError(f"the skill {name} has no `description`", remedy, at)
    if description and (when := _when_to_use(fields, top)):
        description += BEFORE_WHEN_TO_USE + when
    return skill(name, description or None), at


def when_to_use_in(path: Path) -> str:
    """Returns what follows the description of the skill in this file. It may be empty."""
    return _when_to_use(read_front_matter(path) or {}, Location(path, 1))


def _when_to_use(fields: dict[str, Any], top: Location) -> str:
    value = fields.get(WHEN_TO_USE)
    if isinstance(value, list) and all(isinstance(entry, str) for entry in value):
        return ", ".join(entry.strip() for entry in value)
    return _text(fields, WHEN_TO_USE, top)


def _text(fields: dict[str, Any], key: str, top: Location) -> str:
    value = fields.get(key)
    if not isinstance(value, str | None):
        at = locate(fields, key, default=top)
        raise InputError(f"`{key}` is not text", "Put it in quotes.", at)
    return str(value or "").strip()


def _is_disabled(fields: dict[str, Any], top: Location) -> bool:
    value = _text(fields, _DISABLED, top).lower()
    if value not in ("", *_YES, *_NO):
        at = locate(fields, _DISABLED, default=top)
        raise InputError(f"`{_DISABLED}` is neither true nor false", "Write one of the two.", at)
    return value in _YES
