"""YAML as it was typed: scalars keep their text, and containers know their lines.

Values are built from the parser's events, without recursion, so that a file past a limit is
refused before it takes time or memory. What `block` writes is read back as the same data.
"""

import io
import math
import re
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from misroute.core import limits
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import BOOLEANS, Unquoted, readable
from misroute.core.text import shorten
from misroute.files.disk import read_bytes
from misroute.files.mistakes import (
    CommentCheck,
    find_bad_paste,
    odd_space_in_key,
    pasting_explained,
)

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_NUMBER = re.compile(r"[-+]?(\.[0-9]+|[0-9]{1,100}(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_STANDARD_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_TOO_DEEP = (f"nested past the limit of {limits.NESTING} levels", "Flatten it.")
_TEXT_TAGS = {"!", "tag:yaml.org,2002:str"}


_MERGE = Unquoted("<<")  # told by identity from the same key in quotes
_TEXT_TAG = "tag:yaml.org,2002:str"
# PyYAML quotes what YAML 1.1 would misread. These are numbers only to 1.2, or to our reader.
_LIKE_A_NUMBER = re.compile(r"[-+.]*[0-9]\S*")
_LONGEST_FLOW = 80  # characters, about
_NO_FOLDING = 2**30


class YamlMap(dict[str, Any]):
    """A mapping that knows its file, its own line, and the line of each key."""

    __slots__ = ("line", "lines", "path")
    path: Path
    line: int
    lines: dict[str, int]


class YamlList(list[Any]):
    """A list that knows its file, its own line, and the line of each entry."""

    __slots__ = ("line", "lines", "path")
    path: Path
    line: int
    lines: dict[int, int]


def locate(value: Any, *keys: str | int, default: Location) -> Location:
    """Returns the line of `value[key][key]...`, as far down as it is known."""
    if not isinstance(value, YamlMap | YamlList):
        return default
    found = Location(value.path, value.line)
    for key in keys:
        if not isinstance(value, YamlMap | YamlList):
            break
        container: Any = value
        if key in container.lines:
            found, value = Location(container.path, container.lines[key]), container[key]
    return found


def as_json(value: Any) -> Any:
    """Returns plain JSON data, for where no schema says what a scalar is."""
    if isinstance(value, Unquoted):
        if value.is_code:
            return str(value)
        return value.value
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    return value


def as_json_text(value: Any) -> str:
    """Returns JSON in which a number is spelt as it was typed, so that `1.10` stays `1.10`."""
    if isinstance(value, Unquoted) and _JSON_NUMBER.fullmatch(value):
        return str(value)
    if isinstance(value, dict):
        members = []
        for key, item in value.items():
            members.append(f"{readable(key)}: {as_json_text(item)}")
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_json_text, value))}]"
    return readable(as_json(value))


def read_yaml(path: Path, at: Location | None = None) -> Any:
    """Returns a file's content. `at` is the place that named the file."""
    data = read_bytes(path, at)
    try:
        with pasting_explained():
            return _Builder(path).build(data)
    except yaml.MarkedYAMLError as error:
        raise find_bad_paste(path) or _syntax_error(error, path, data) from None
    except yaml.reader.ReaderError as error:
        where = Location(path, data.count(b"\n", 0, error.position) + 1)
        remedy = "Save it with the encoding UTF-8, and without control characters."
        raise InputError(f"unreadable text: {error.reason}", remedy, where) from None


def parse_yaml(text: str, path: Path) -> Any:
    """Returns the content of a part of a file. Raises YAMLError if that is not YAML."""
    return _Builder(path).build(text.encode())


def _syntax_error(error: yaml.MarkedYAMLError, path: Path, data: bytes) -> InputError:
    line = 1
    if error.problem_mark:
        line = error.problem_mark.line + 1
    text = b"".join(data.splitlines()[line - 1 : line])
    if b"\t" in text[: len(text) - len(text.lstrip(b" \t-"))]:
        remedy = "Indent with spaces: YAML allows no tabs there."
        return InputError("a tab in the indentation", remedy, Location(path, line))
    if text.startswith((b"<<<<<<<", b"=======", b">>>>>>>")) or b"\n<<<<<<< " in data:
        return InputError("a merge conflict", "Resolve it.", Location(path, line))
    if "nesting depth" in str(error.problem):  # libyaml looks ahead, and meets its own limit first
        return InputError(*_TOO_DEEP, Location(path, line))
    if "alias" in str(error.context):
        remedy = 'Put text that starts with a star in quotes, as in "*" or "*_docs".'
        return InputError("YAML takes a bare `*` for an alias", remedy, Location(path, line))
    problem = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        problem += f" ({error.context} from line {error.context_mark.line + 1})"
    remedy = "Check the indentation, and quote text that holds `: ` or ` #` or starts with a sign."
    return InputError(problem, remedy, Location(path, line))


@dataclass(slots=True)
class _Open:
    """A container that is still being filled."""

    value: Any
    anchor: str | None
    values_before: int
    height: int = 1
    key: str | None = None

    def awaits_key(self) -> bool:
        return self.key is None and isinstance(self.value, YamlMap)


class _Builder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.open: list[_Open] = []
        self.documents: list[Any] = []
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # value, size, height
        self.texts: dict[str, str] = {}  # one copy of each, as keys and tools' names repeat
        self.values = 0
        self.line = 1

    def build(self, data: bytes) -> Any:
        comments = CommentCheck(self.path, data)
        checks_comments = comments.is_needed
        for event in yaml.parse(data, Loader=yaml.CSafeLoader):
            if checks_comments:
                comments.see(event, is_key=bool(self.open) and self.open[-1].awaits_key())
            if event.start_mark:
                self.line = event.start_mark.line + 1
            if isinstance(event, yaml.ScalarEvent):
                self._scalar(event)
            elif isinstance(event, yaml.CollectionStartEvent):
                self._start(event)
            elif isinstance(event, yaml.CollectionEndEvent):
                done = self.open.pop()
                if done.anchor:
                    size = self.values - done.values_before
                    self.anchors[done.anchor] = (done.value, size, done.height)
                self.line = done.value.line
                self._add(done.value, done.height)
            elif isinstance(event, yaml.AliasEvent):
                self._alias(event)
        if not self.documents:
            return None
        return self.documents[0]

    def _scalar(self, event: yaml.ScalarEvent) -> None:
        text = self.texts.setdefault(event.value, event.value)
        value: Any = text
        is_key = bool(self.open) and self.open[-1].awaits_key()
        if event.tag and event.tag not in _STANDARD_TAGS | _TEXT_TAGS:
            raise self._error(f"the tag {event.tag} is not supported", "Put the value in quotes.")
        if not (is_key or event.style or event.tag in _TEXT_TAGS):
            if text in _NULLS:
                value = None
            elif text in BOOLEANS or (_NUMBER.fullmatch(text) and math.isfinite(float(text))):
                value = Unquoted(text)
        elif is_key and text == "<<" and not event.style:
            value = _MERGE
        elif is_key and not event.style and (space := odd_space_in_key(text)):
            remedy = "Replace it with a plain space, or put the key in quotes."
            raise self._error(f"{space} would become part of the key `{text}`", remedy)
        size = 1 + len(text) // 64  # long text costs memory each time that an alias repeats it
        if event.anchor:
            self.anchors[event.anchor] = (value, size, 0)
        self._count(size)
        self._add(value, 0)

    def _start(self, event: yaml.CollectionStartEvent) -> None:
        if event.tag and not event.tag.endswith((":map", ":seq")):
            raise self._error(f"the tag {event.tag} is not supported", "Remove it.")
        value = YamlMap() if isinstance(event, yaml.MappingStartEvent) else YamlList()
        value.path, value.line, value.lines = self.path, self.line, {}
        self.open.append(_Open(value, event.anchor, self.values))
        self._count(1)

    def _alias(self, event: yaml.AliasEvent) -> None:
        if event.anchor not in self.anchors:
            remedy = f"Define &{event.anchor} above and outside it, or put the text in quotes."
            raise self._error(f"the alias *{event.anchor} refers to nothing", remedy)
        value, size, height = self.anchors[event.anchor]
        self._count(size, height)
        self._add(value, height)

    def _count(self, size: int, height: int = 0) -> None:
        self.values += size
        if self.values > limits.VALUES:
            problem = f"past the limit of {limits.VALUES:,} values, with aliases expanded"
            raise self._error(problem, "Split the file, or nest fewer aliases.")
        if len(self.open) + height > limits.NESTING:
            raise self._error(*_TOO_DEEP)

    def _add(self, value: Any, height: int) -> None:
        if not self.open:
            if value is not None:
                self.documents.append(value)
            if len(self.documents) > 1:
                raise self._error("a second YAML document", "Remove the `---` line above it.")
            return
        parent = self.open[-1]
        container = parent.value
        parent.height = max(parent.height, height + 1)
        if isinstance(container, YamlList):
            container.lines[len(container)] = self.line
            container.append(value)
        elif parent.key is None:
            parent.key = self._key(container, value)
        else:
            if parent.key is _MERGE:
                self._merge(container, value)
            else:
                container[parent.key] = value
            parent.key = None

    def _key(self, container: YamlMap, key: Any) -> str:
        if not isinstance(key, str):
            raise self._error("a key must be text", "Put text that starts with { or [ in quotes.")
        if key in container.lines:
            problem = f"the key `{key}` is repeated (first on line {container.lines[key]})"
            raise self._error(problem, "Remove one, or start a new list entry with `- `.")
        container.lines[key] = self.line
        if key is _MERGE:
            return key
        return str(key)

    def _merge(self, container: YamlMap, value: Any) -> None:
        if not isinstance(value, list):
            value = [value]
        for source in value:
            if not isinstance(source, dict):
                raise self._error("`<<` merges only mappings", "Give it an alias of a mapping.")
            for key, item in source.items():
                container.setdefault(key, item)

    def _error(self, problem: str, remedy: str) -> InputError:
        return InputError(problem, remedy, Location(self.path, self.line))


def block(value: Any) -> str:
    """Returns a mapping or a list of mappings as YAML, a key a line. Short values stay inline."""
    node = _Dumper(io.StringIO(), sort_keys=False).represent_data(value)
    block_levels = 2 if isinstance(value, list) else 1
    _lay_out(node, block_levels)
    return _serialized(node)


def inline(value: Any) -> str:
    """Returns a value as YAML on one line, which may also stand between brackets."""
    node = _Dumper(io.StringIO(), default_flow_style=True, sort_keys=False).represent_data([value])
    return _serialized(node).strip()[1:-1]


def _serialized(node: yaml.Node) -> str:
    try:
        text: str = yaml.serialize(node, Dumper=_Dumper, allow_unicode=True, width=_NO_FOLDING)
    except UnicodeEncodeError as error:
        problem = f"`{shorten(error.object, 60)}` is not well-formed text"
        raise InputError(problem, "Write it in UTF-8.") from None
    return text


def comment(text: str) -> str:
    """Returns the text as one comment line, with escapes for what is not printable."""
    line = "# "
    for char in text:
        if char.isprintable():
            line += char
        else:
            line += ascii(char)[1:-1]
    return line + "\n"


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> yaml.ScalarNode:
        style = None
        if not text.replace("\n", "").isprintable() or _LIKE_A_NUMBER.fullmatch(text):
            style = '"'
        elif "\n" in text:
            # A block that ends in blank lines would take in the blank line before the next case.
            lines = text.removesuffix("\n")
            fits_a_block = lines != "" and lines == text.strip()
            style = "|" if fits_a_block else '"'
        return self.represent_scalar(_TEXT_TAG, text, style)

    def unquoted(self, text: Unquoted) -> yaml.ScalarNode:
        resolver: Any = self
        tag = resolver.resolve(yaml.ScalarNode, str(text), (True, False))
        return self.represent_scalar(tag, str(text))


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(Unquoted, _Dumper.unquoted)
_Dumper.add_representer(YamlMap, _Dumper.represent_dict)
_Dumper.add_representer(YamlList, _Dumper.represent_list)


def _lay_out(node: yaml.Node, block_levels: int) -> int:
    """Puts short containers on one line, below the first `block_levels` levels.

    Returns about how long the node would be on one line.
    """
    if not isinstance(node, yaml.CollectionNode):
        if "\n" in node.value:
            return len(node.value) + _LONGEST_FLOW  # so that nothing around it fits one line
        return len(node.value)

    children = node.value
    if isinstance(node, yaml.MappingNode):
        children = chain.from_iterable(node.value)  # keys and values alike
    length = len("[]")
    for child in children:
        length += _lay_out(child, block_levels - 1) + len(", ")
    node.flow_style = block_levels <= 0 and length <= _LONGEST_FLOW
    return length
