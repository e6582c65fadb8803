"""The YAML between two `---` lines at the top of a Markdown file, as people really write it."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from misroute.core.errors import InputError, Location
from misroute.files.comments import CutValueError
from misroute.files.disk import read_text
from misroute.files.yamlfile import YamlMap, parse_yaml

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
_KEY = re.compile(r"([\w.-]+)[ \t]*:(?=[ \t]|$)")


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
