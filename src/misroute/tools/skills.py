"""Reads `{skills: DIR}`: the front matter of each SKILL.md, as people really write it."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import yaml

from misroute.core.catalogue import BEFORE_WHEN_TO_USE, WHEN_TO_USE, skill
from misroute.core.errors import InputError, Location, did_you_mean, shown_path
from misroute.core.tool import Tool
from misroute.files.disk import read_text, with_slashes
from misroute.files.inputs import note_input
from misroute.files.mistakes import CutValueError
from misroute.files.yamlfile import YamlMap, locate, parse_yaml

_SKILL_FILE = "skill.md"  # in any letter case
_DISABLED = "disable-model-invocation"
_READ_KEYS = ("name", "description", WHEN_TO_USE, _DISABLED)
_ONLY_FOR_PEOPLE = ("license", "metadata", "version")
CODEX_SETTINGS = "agents/openai.yaml"  # beside a SKILL.md
_NEVER_SEARCHED = {".git", ".venv", "node_modules", "__pycache__"}
_YES, _NO = ("true", "yes", "on"), ("false", "no", "off")
_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
_KEY = re.compile(r"([\w.-]+)[ \t]*:(?=[ \t]|$)")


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


def settings_of_skill(path: Path) -> dict[str, str]:
    """Returns all else, in this file or beside it, that may make a host hide the skill."""
    settings = {}
    for key, value in (read_front_matter(path) or {}).items():
        if key not in (*_READ_KEYS, *_ONLY_FOR_PEOPLE):
            settings[str(key)] = str(value)
    if (path.parent / CODEX_SETTINGS).is_file():
        settings[CODEX_SETTINGS] = read_text(path.parent / CODEX_SETTINGS)
    return dict(sorted(settings.items()))


def is_described_in(path: Path, tool: Tool) -> bool:
    """Whether the skill has the description that this file gives it, and not an edited one."""
    found = _read_skill(path, lenient=True)
    return found is not None and found[0].description == tool.description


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


def read_front_matter(path: Path, needed: Collection[str] = ()) -> YamlMap | None:
    """Returns a file's front matter, with the line of each key, or None if it has none.

    A value that a comment cuts short is refused only under one of the `needed` keys.
    """
    text = read_text(path)
    opening = _OPENING.match(text)
    if opening is None:
        return None
    closing = _CLOSING.search(text, opening.end())
    lines_above = opening[0].count("\n")
    if closing is None:
        remedy = "Add a line `---` below its last key."
        raise InputError("the front matter never ends", remedy, Location(path, lines_above))
    matter = "\n" * lines_above + text[opening.end() : closing.start()]
    fields = _as_yaml(matter, path, is_needed=False)
    if fields is None:
        return _key_by_key(matter, path, needed)
    return fields


def _as_yaml(text: str, path: Path, *, is_needed: bool) -> YamlMap | None:
    """Returns the mapping that the text is, or None if it is anything else."""
    try:
        value = parse_yaml(text, path)
    except (yaml.YAMLError, InputError) as error:
        if is_needed and isinstance(error, CutValueError):
            raise
        return None
    if isinstance(value, YamlMap):
        return value
    return None


def _key_by_key(matter: str, path: Path, needed: Collection[str]) -> YamlMap:
    """Reads each key on its own, so that one value with an unquoted colon spoils nothing."""
    fields = YamlMap()
    fields.path, fields.line, fields.lines = path, 1, {}
    written: dict[str, list[str]] = {}
    lines: list[str] = []
    for number, line in enumerate(matter.split("\n"), start=1):
        at = Location(path, number)
        if yaml.reader.Reader.NON_PRINTABLE.search(line):
            raise InputError("a control character in the front matter", "Remove it.", at)
        if key := _KEY.match(line):
            if key[1] in written:
                problem = f"the key `{key[1]}` is repeated (first on line {fields.lines[key[1]]})"
                raise InputError(problem, "Remove one.", at)
            fields.lines[key[1]] = number
            lines = written[key[1]] = [line[key.end() :]]
        elif not line.strip() or (written and line.startswith((" ", "\t", "- "))):
            lines.append(line)
        elif not line.lstrip().startswith("#"):
            remedy = "Write `key: value`, with a plain space, or indent a value's further lines."
            raise InputError("this line of the front matter has no key", remedy, at)
    for name, lines in written.items():
        fields[name] = _value(lines, Location(path, fields.lines[name]), is_needed=name in needed)
    return fields


def _value(lines: list[str], at: Location, *, is_needed: bool) -> Any:
    """Returns a value as YAML reads it or, where YAML can't, as text on one line."""
    text = "value:" + "\n".join(lines) + "\n"
    if is_needed:  # so that an error has the file's line
        text = "\n" * ((at.line or 1) - 1) + text
    entry = _as_yaml(text, at.path, is_needed=is_needed)
    if entry is not None:
        return entry["value"]
    return " ".join(line.strip() for line in lines if line.strip())
