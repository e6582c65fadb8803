"""Edits YAML in place. No other character changes, and the result is parsed to prove it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from misroute.core.errors import InputError, Location
from misroute.core.jsontext import readable
from misroute.core.text import BOM, shared_ends
from misroute.files.yamlfile import as_json, as_json_text, block, inline, locate, parse_yaml
from misroute.files.yamlspans import BLOCK_SCALAR, LINE_BREAK, Node, outline

Keys = tuple[str | int, ...]
REMOVE: Any = object()

_COLON = re.compile(r"\s*:?")
_COMMA = re.compile(r"(?:\s|#[^\r\n]*)*+(,)")
_COMMENTS = re.compile(r"(?:[ \t]*+(?:#[^\r\n]*+)?(?:\r\n?|\n))*")  # and blank lines


@dataclass(frozen=True)
class Edit:
    """Gives `data[key][key]...` a value, or REMOVEs it. Indexes are those before any edit."""

    keys: Keys
    value: Any


@dataclass(frozen=True)
class Insertion:
    """As an edit's value: entries that go into a list, after the one before the edit's index."""

    text: str  # a block list, which may have comments


def is_same(first: Any, second: Any) -> bool:
    """Whether two values are the same data. `1` is neither `"1"` nor `true`."""
    if isinstance(first, dict) and isinstance(second, dict):
        if first.keys() != second.keys():
            return False
        return all(is_same(first[key], second[key]) for key in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(is_same, first, second))
    if type(first) is not type(second):
        first, second = as_json(first), as_json(second)
    return type(first) is type(second) and bool(first == second)


class YamlText:
    """A file's text, with its BOM and its line ends, and the data that it holds."""

    def __init__(self, text: str, path: Path) -> None:
        self.text = text
        self.path = path
        try:
            self.data = parse_yaml(text, path)
        except yaml.YAMLError:
            raise InputError("the file is not valid YAML", "Mend it.", Location(path)) from None

    def edited(self, edits: Sequence[Edit]) -> str:
        """Returns the text with these edits. Raises InputError if more than they would change."""
        if not edits:
            return self.text
        # A value of several lines can take in what follows it. On one line it never does.
        for on_one_line in (False, True):
            splicer = _Splicer(self.text, self.path, on_one_line=on_one_line)
            meant = splicer.apply(self.data, edits)
            text = splicer.result()
            try:
                if is_same(parse_yaml(text, self.path), meant):
                    return text
            except (yaml.YAMLError, InputError):
                continue
        problem = "this can't be edited without changing something else in the file"
        keys = edits[0].keys
        for edit in edits:
            if not isinstance(edit.value, Insertion) and splicer.is_shared(edit.keys):
                problem = "this is shared through a YAML anchor or `<<`, so more would change"
                keys = edit.keys
                break
        at = locate(self.data, *keys, default=Location(self.path))
        raise InputError(problem, "Edit it by hand.", at)


class _Splicer:
    """Works out which stretches of a text are replaced, and by what."""

    def __init__(self, text: str, path: Path, *, on_one_line: bool) -> None:
        self._path = path
        self._is_json = path.suffix.lower() == ".json"
        self._on_one_line = on_one_line or self._is_json
        self._text = text.removeprefix(BOM)
        self._bom = text[: len(text) - len(self._text)]
        self._newline = "\n"
        if found := re.search(r"\r\n?|\n", text):
            self._newline = found[0]
        self._lacks_newline = self._text[-1:] not in ("", "\r", "\n")
        if self._lacks_newline:
            self._text += self._newline
        self._root, self._used = outline(self._text)
        self._splices: list[tuple[int, int, str]] = []

    def apply(self, data: Any, edits: Sequence[Edit]) -> Any:
        """Notes the splices for the edits, and returns the data that they should give."""
        meant = self._meant(data, edits)
        if data is None and isinstance(edits[0].value, Insertion) and not self._is_json:
            self._splice(self._root.start, self._root.end, "")
            self._splice(len(self._text), len(self._text), edits[0].value.text)
        else:
            self._edit(self._root, data, edits)
        return meant

    def result(self) -> str:
        pieces = [self._bom]
        done = 0
        for start, end, new in sorted(self._splices, key=lambda splice: splice[:2]):
            pieces += [self._text[done:start], new.replace("\n", self._newline)]
            done = max(done, end)
        text = "".join([*pieces, self._text[done:]])
        if self._lacks_newline:
            return text.removesuffix(self._newline)
        return text

    def is_shared(self, keys: Keys) -> bool:
        """Whether an alias repeats something at, above or below these keys."""
        node = self._root
        for key in keys:
            if node.anchor in self._used or ("<<" in node.children and key not in node.children):
                return True
            if key not in node.children:
                return False
            node = node.children[key]
        if node.anchor in self._used:
            return True
        return any(self.is_shared((*keys, key)) for key in node.children)

    def _meant(self, old: Any, edits: Sequence[Edit]) -> Any:
        """Returns a value with the edits made. It alters nothing, as aliases share their data."""
        if not edits[-1].keys:
            return edits[-1].value
        below, inserted = _by_first_key(edits)
        if isinstance(edits[0].keys[0], str) and isinstance(old, dict | None):
            members = dict(old or {})
            for key, inner in below.items():
                members[key] = self._meant(members.get(key), inner)
            return {key: value for key, value in members.items() if value is not REMOVE}
        if isinstance(old, list | None) and all(key in range(len(old or [])) for key in below):
            entries = []
            for index, entry in enumerate([*(old or []), REMOVE]):
                if index in inserted:
                    entries += parse_yaml(inserted[index], self._path)
                if index in below:
                    entry = self._meant(entry, below[index])
                entries.append(entry)
            return [entry for entry in entries if entry is not REMOVE]
        at = locate(old, default=Location(self._path))
        raise InputError(f"there is no place for `{edits[0].keys[0]}`", "Edit it by hand.", at)

    def _edit(self, node: Node, old: Any, edits: Sequence[Edit]) -> None:
        if not edits[-1].keys:
            new = edits[-1].value
            if is_same(old, new):
                return
            edits = _differences(old, new)
            if not edits or "<<" in node.children:
                self._replace(node, new)
                return
        below, inserted = _by_first_key(edits)
        removed = {key for key, inner in below.items() if inner[-1] == Edit((), REMOVE)}
        if removed.issuperset(node.children):  # empty now, or an alias, which is written out
            if inserted and not (node.in_brackets or self._on_one_line) and not old:
                self._fill(node, "".join(inserted.values()))
            elif not is_same(old, new := self._meant(old, edits)):
                self._replace(node, new)
            return

        added = {}
        for key, inner in below.items():
            if key in removed:
                continue
            if key in node.children:
                self._edit(node.children[key], old[key], inner)
            elif not is_same(old.get(key, REMOVE), new := self._meant(old.get(key), inner)):
                added[key] = new  # it overrides what `<<` brings
        if added:
            self._add_members(node, added)
        for index, text in inserted.items():
            self._add_entries(node, node.children[index - 1], text)
        if node.has_brackets:
            self._remove_in_brackets(node, removed)
        else:
            self._remove_lines(node, removed)

    def _replace(self, node: Node, new: Any) -> None:
        text = self._inline(new)
        if type(new) is str and self._text.startswith('"', node.start):
            self._splice(node.start, node.end, readable(new))
            return
        header = BLOCK_SCALAR.match(self._text, node.start, node.end)
        if header and header["comment"]:
            self._splice(node.start, node.end, text + header["comment"])
            return
        if node.key is None:
            if node.start == node.end:
                text = f" {text}"
            self._splice(node.start, node.end, text)
            return
        line = node.key.start - self._column(node.key.start)
        for comment in self._comments_in(node):  # they move above the key
            self._splice(line, line, self._indented(f"{comment}\n", node.key))
        colon = self._colon(node.key)
        gap = self._text[colon : node.start]
        if not (node.in_brackets or self._on_one_line or "#" in gap or self._has_comment(node)):
            text = self._indented(block({"k": new}), node.key).strip().removeprefix("k:")
            text = text.removeprefix(" ")
        if text.startswith("\n"):
            self._splice(colon, node.end, text)
        elif "#" in gap:  # a list may stand right below its key, but nothing else may
            self._splice(node.start, node.end, "  " * self._text.startswith("-", node.start) + text)
        elif gap and not LINE_BREAK.search(gap):
            self._splice(node.start, node.end, text)
        else:
            self._splice(colon, node.end, f" {text}")

    def _fill(self, node: Node, entries: str) -> None:
        """Puts a block list in the place of `[]`, or of no value."""
        start, margin = node.start, ""
        if node.key:
            start = min(start, len(self._text[:start].rstrip(" ")))
            margin = " " * (self._column(node.key.start) + 2)
        self._splice(start, node.end, "")
        end = self._next_line(node.end)
        self._splice(end, end, _indent(entries.lstrip("\n"), margin))

    def _add_members(self, node: Node, members: dict[str | int, Any]) -> None:
        last = next(reversed(node.children.values()))
        if node.has_brackets:
            self._splice(last.end, last.end, f", {self._inline(members)[1:-1]}")
            return
        lines = ""
        for key, value in members.items():
            if self._on_one_line:
                lines += f"{inline(key)}: {inline(value)}\n"
            else:
                lines += block({key: value})
        end = self._next_line(last.end)
        self._splice(end, end, self._indented(lines, last.key or last))

    def _add_entries(self, node: Node, after: Node, text: str) -> None:
        if node.has_brackets:
            new = ""
            margin = " " * (self._column(node.start) + 1)
            for entry in re.split(r"(?m)^(?=- )", text):
                if value := parse_yaml(entry, self._path):
                    new += f"{self._inline(value[0])}, "
                for comment in re.findall(r"(?m)^#.*", entry):
                    if not self._is_json:
                        new = f"{new.rstrip(' ')}\n{margin}{comment}\n{margin}"
            self._splice(after.end, after.end, f", {new.removesuffix(', ')}")
            return
        if self._on_one_line:
            comments = "".join(re.findall(r"(?m)^#.*\n", text))
            entries = parse_yaml(text, self._path)
            text = comments + "".join(f"- {inline(entry)}\n" for entry in entries)
        end = self._next_line(after.end)
        if node is self._root and after.end == node.end:  # below the file's last comments
            end = _end_of(_COMMENTS, self._text, end)
        self._splice(end, end, _indent(text, " " * self._column(self._dash(after))))

    def _remove_lines(self, node: Node, removed: set[str | int]) -> None:
        if not removed:
            return
        follows_dash = False  # whether it stands behind the dash of its parent, or moves up there
        for key, child in node.children.items():
            if key not in removed:
                follows_dash = False
                continue
            start = child.key.start if child.key else self._dash(child)
            line = start - self._column(start)
            end = self._next_line(child.end)
            follows_dash = follows_dash or bool(self._text[line:start].strip())
            if follows_dash:
                self._splice(start, _end_of(re.compile(r"\s*"), self._text, end), "")
            else:
                self._splice(line, end, "")

    def _remove_in_brackets(self, node: Node, removed: set[str | int]) -> None:
        """Removes each with the comma before it or, up to the first that stays, after it."""
        children = list(node.children.items())
        is_leading = True
        for index, (key, child) in enumerate(children):
            if key not in removed:
                is_leading = False
                continue
            left = index if is_leading else index - 1
            start, end = children[left][1].end, children[left + 1][1].head
            comma = _COMMA.match(self._text, start)
            if comma and "#" in self._text[start:end]:
                start, end = comma.span(1)
            self._splice(start, end, "")
            self._splice(child.head, child.end, "")

    def _splice(self, start: int, end: int, new: str) -> None:
        self._splices.append((start, end, new))

    def _inline(self, value: Any) -> str:
        if self._is_json:
            return as_json_text(value)
        return inline(value)

    def _indented(self, text: str, key: Node) -> str:
        return _indent(text, " " * self._column(key.start))

    def _colon(self, key: Node) -> int:
        return _end_of(_COLON, self._text, key.end)

    def _dash(self, entry: Node) -> int:
        """Returns where the dash of a list's entry stands, which may be on an earlier line."""
        end = entry.start
        while True:
            line = end - self._column(end)
            margin = self._text[line:end].partition("#")[0].rstrip()
            if margin.endswith("-") or line == 0:
                return line + len(margin) - 1
            end = line - 1

    def _comments_in(self, node: Node) -> list[str]:
        comments = []
        done = node.start
        for child in node.children.values():
            for part in filter(None, (child.key, child)):
                comments += re.findall(r"#[^\r\n]*", self._text[done : part.start])
                comments += self._comments_in(part)
                done = part.end
        return comments

    def _has_comment(self, node: Node) -> bool:
        return "#" in self._text[node.end : self._next_line(node.end)]

    def _column(self, position: int) -> int:
        return position - self._text.rfind(self._newline[-1], 0, position) - 1

    def _next_line(self, position: int) -> int:
        found = LINE_BREAK.search(self._text, position)
        if found is None:
            return len(self._text)
        return found.end()


def _by_first_key(edits: Sequence[Edit]) -> tuple[dict[Any, list[Edit]], dict[Any, str]]:
    """Returns the edits below each key, and the text to insert at each index."""
    below = defaultdict(list)
    insertions = defaultdict(list)
    for edit in edits:
        key, *rest = edit.keys
        if isinstance(edit.value, Insertion) and not rest:
            insertions[key].append(edit.value.text)
        else:
            below[key].append(Edit(tuple(rest), edit.value))
    return below, {index: "".join(texts) for index, texts in insertions.items()}


def _differences(old: Any, new: Any) -> list[Edit]:
    """Returns edits inside a container that keep the rest as it is typed, if there are such."""
    edits = []
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            edits.append(Edit((key,), new.get(key, REMOVE)))
    elif isinstance(old, list) and isinstance(new, list) and old and new:
        tail = 0
        if len(new) < len(old):
            _, tail = shared_ends(list(map(as_json_text, old)), list(map(as_json_text, new)))
        for index in range(len(old) - tail):
            edits.append(Edit((index,), new[index] if index < len(new) - tail else REMOVE))
        for entry in new[len(old) :]:
            text = block([entry]) if isinstance(entry, dict) else f"- {inline(entry)}\n"
            edits.append(Edit((len(old),), Insertion(text)))
    return edits


def _indent(text: str, margin: str) -> str:
    return re.sub(r"(?m)^(?=.)", margin, text)


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    assert found is not None  # each pattern matches no text too
    return found.end()
