"""Puts a tool's new description into the text of its source. No other character changes.

Each `in_...` function returns None if it can't tell where the old description stands.
"""

import ast
import io
import json
import re
import tokenize
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from misroute.core.catalogue import BEFORE_WHEN_TO_USE, WHEN_TO_USE
from misroute.core.errors import InputError
from misroute.core.jsontext import readable
from misroute.core.text import BOM, shared_ends
from misroute.files.yamledit import Edit, Keys, YamlText

_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_JSON_NULL = re.compile(r'"description"\s*:\s*(null)')
_YAML = Path("tools.yaml")  # for errors, which are never shown
_SKILL_VALUE = r"[ \t]*:[ \t]*(.*?(?:(?:\r?\n[ \t]*)*\r?\n(?:[ \t]+\S|- ).*?)*)[ \t]*\r?$"
_SKILL_DESCRIPTION = re.compile(f"^description{_SKILL_VALUE}", re.MULTILINE)
_SKILL_WHEN_TO_USE = re.compile(f"^{WHEN_TO_USE}{_SKILL_VALUE}\n", re.MULTILINE)
_FRONT_MATTER = re.compile(r"---[ \t]*\r?\n(.*?)^(?:---|\.\.\.)", re.DOTALL | re.MULTILINE)
_SPACE = re.compile(r"(\s+)")
_OPENING = re.compile(r"([rRuU]?)(\"{3}|'{3}|\"|')")


def in_json(text: str, name: str, old: str | None, new: str) -> str | None:
    """Returns JSON with the new description. It tries each string that could be the old one."""
    literal = json.dumps(new, ensure_ascii=text.removeprefix(BOM).isascii())
    if old is None:
        for found in _JSON_NULL.finditer(text):
            attempt = _spliced(text, *found.span(1), literal)
            if _describes(attempt, name, new):
                return attempt
    for found in _JSON_STRING.finditer(text):
        value = json.loads(found[0], strict=False)
        if value == old:
            attempt = _spliced(text, *found.span(), literal)
        elif value == name and old is None:
            attempt = _spliced(text, found.end(), found.end(), f', "description": {literal}')
        else:
            continue
        if _describes(attempt, name, new):
            return attempt
    return None


def _describes(text: str, name: str, description: str) -> bool:
    objects: list[dict[str, Any]] = []
    try:
        json.loads(text.removeprefix(BOM), object_hook=objects.append)
    except ValueError:
        return False
    for each in objects:
        if each.get("name") == name and each.get("description") == description:
            return True
    return False


def in_yaml(text: str, name: str, old: str | None, new: str) -> str | None:
    """Returns a YAML file of tools, or a suite, with the new description."""
    try:
        file = YamlText(text, _YAML)
        tools, above = file.data, []
        if isinstance(tools, dict) and "tools" in tools:  # a suite's cases name tools too
            tools, above = tools["tools"], ["tools"]
        for keys, mapping in _mappings(tools, tuple(above)):
            if mapping.get("name") == name and mapping.get("description") in (old, None):
                return file.edited([Edit((*keys, "description"), new)])
    except InputError:
        pass
    return None


def in_skill(text: str, new: str, when_to_use: str) -> str | None:
    """Returns a SKILL.md of which a model is told just `new`.

    Its `when_to_use` stays if `new` still ends in it. Otherwise the description takes its place.
    """
    if "\r" in text and "\n" not in text:  # its lines end in CR alone
        rewritten = in_skill(text.replace("\r", "\n"), new, when_to_use)
        return rewritten and rewritten.replace("\n", "\r")
    matter = _FRONT_MATTER.search(text)
    if matter is None:
        return None
    fields = matter[1]
    if when_to_use and new.endswith(BEFORE_WHEN_TO_USE + when_to_use):
        new = new.removesuffix(BEFORE_WHEN_TO_USE + when_to_use)
    elif when_to_use:
        fields = _SKILL_WHEN_TO_USE.sub("", fields)
    line = _SKILL_DESCRIPTION.search(fields)
    if line is None:
        return None
    try:
        entry = YamlText(line[0].rstrip("\r"), _YAML)
    except InputError:  # an unquoted colon, which hosts accept
        return _spliced(text, *matter.span(1), _spliced(fields, *line.span(1), readable(new)))
    try:
        edited = entry.edited([Edit(("description",), new)])
    except InputError:
        return None
    edited = re.sub(r"\r?\n", _line_end_of(text), edited)
    fields = _spliced(fields, line.start(), line.start() + len(entry.text), edited)
    return _spliced(text, *matter.span(1), fields)


def _line_end_of(text: str) -> str:
    if "\r\n" in text:
        return "\r\n"
    return "\n"


def _mappings(value: Any, keys: Keys) -> Iterator[tuple[Keys, dict[str, Any]]]:
    """Yields each mapping in a value, with the keys that lead to it."""
    if isinstance(value, dict):
        yield keys, value
        for key, member in value.items():
            yield from _mappings(member, (*keys, key))
    elif isinstance(value, list):
        for index, entry in enumerate(value):
            yield from _mappings(entry, (*keys, index))


def _spliced(text: str, start: int, end: int, new: str) -> str:
    return text[:start] + new + text[end:]


def in_python(code: Mapping[Path, str], old: str, new: str) -> dict[Path, str] | None:
    """Returns the one file that holds the old text, with the new text in its place.

    Returns None if the old text doesn't stand exactly once, in a string.
    """
    if not old.strip():
        return None
    as_typed = re.compile(r"\s+".join(map(re.escape, old.split())))  # a docstring is indented
    places = []  # each is a file, a span, and whether that span is a whole string
    for path, text in code.items():
        starts = []
        for found in as_typed.finditer(text):
            starts.append(found.start())
            places.append((path, found.span(), False))
        for start, end in _constants(text, old):
            if not any(start <= inside < end for inside in starts):
                starts.append(start)
                places.append((path, (start, end), True))
    if len(places) != 1:
        return None
    path, (start, end), is_whole = places[0]
    text = code[path]
    if is_whole:
        if _has_comment(text[start:end]):
            return None
        return {path: text[:start] + json.dumps(new, ensure_ascii=False) + text[end:]}
    rewritten = _inside_string(text, start, end, old, new)
    if rewritten is None:
        return None
    return {path: rewritten}


@dataclass(frozen=True)
class _Quoting:
    """How text is written inside one string."""

    quote: str
    is_raw: bool
    line_break: str  # with a docstring's indentation

    def typed(self, text: str) -> str | None:
        """Returns the text as it is typed in this string, or None if a raw one can't hold it."""
        mark = self.quote[0]
        is_triple = len(self.quote) == 3
        would_close = self.quote in text or text.endswith(mark) or text.startswith(mark * 2)
        if self.is_raw:
            if would_close or text.endswith("\\") or ("\n" in text and not is_triple):
                return None
        else:
            text = text.replace("\\", "\\\\").replace("\r", "\\r")
            if would_close:
                text = text.replace(mark, f"\\{mark}")
        if not is_triple:
            return text.replace("\n", "\\n")
        blank_line = self.line_break.rstrip(" \t")
        return re.sub(r"\n(?=(\n)?)", lambda end: blank_line if end[1] else self.line_break, text)


def _inside_string(text: str, start: int, end: int, old: str, new: str) -> str | None:
    """Replaces the words that differ, so that the rest keeps its lines and its indentation."""
    is_verbatim = old in text.replace("\r\n", "\n")
    quoting = _quoting(text, start, is_dedented=not is_verbatim or "\n" not in old)
    if quoting is None:
        return None
    if old in text:  # with any space at its ends
        start = text.index(old)
        end = start + len(old)
    else:
        old, new = old.strip(), new.strip()
    typed, before, after = _SPACE.split(text[start:end]), _SPACE.split(old), _SPACE.split(new)
    head, tail = shared_ends(before, after)
    if head and not tail:  # the last word may end in a quote, so it is typed again
        head -= 1
    middle = quoting.typed("".join(after[head : len(after) - tail]))
    if middle is None:
        return None
    pieces = [*typed[:head], middle, *typed[len(typed) - tail :]]
    return text[:start] + "".join(pieces) + text[end:]


def _quoting(text: str, position: int, *, is_dedented: bool) -> _Quoting | None:
    """Returns how the string at this position is quoted.

    Returns None in a comment, and in an f-string, where new text could run as code.
    """
    lines, starts = _lines(text)
    for token in tokenize.generate_tokens(iter(lines).__next__):
        (row, column), (last_row, last_column) = token.start, token.end
        if starts[last_row - 1] + last_column <= position:
            continue
        opening = _OPENING.match(token.string)
        if token.type != tokenize.STRING or opening is None:
            return None
        indentation = lines[row - 1][:column]
        if indentation.strip() or not is_dedented:
            indentation = ""
        return _Quoting(opening[2], opening[1].lower() == "r", _line_end_of(text) + indentation)
    return None


def _constants(text: str, value: str) -> Iterator[tuple[int, int]]:
    """Yields where a string of this value stands, though it has escapes or is in several pieces."""
    try:
        tree = ast.parse(text.removeprefix(BOM))
    except (SyntaxError, ValueError):
        return
    lines, starts = _lines(text)

    def position(line: int | None, column: int | None) -> int:
        row = (line or 1) - 1
        return starts[row] + len(lines[row].encode()[:column].decode())

    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and node.value == value:
            start = position(node.lineno, node.col_offset)
            yield start, position(node.end_lineno, node.end_col_offset)


def _lines(text: str) -> tuple[list[str], list[int]]:
    """Returns the lines without the BOM, and where each starts in the text."""
    code = text.removeprefix(BOM)
    lines = io.StringIO(code, newline="").readlines()
    return lines, list(accumulate(map(len, lines), initial=len(text) - len(code)))


def _has_comment(literal: str) -> bool:
    tokens = tokenize.generate_tokens(io.StringIO(f"({literal})").readline)
    return any(token.type == tokenize.COMMENT for token in tokens)
