"""Finds mistakes that YAML would read as something else: a bad paste, or a value after a `#`.

Pasting from a web page or a chat leaves fences and Unicode spaces. Both are legal in text, and
YAML often reads a Unicode space as part of a key. Such a key is refused. Otherwise a file is
searched only to explain an error or to warn, and is never repaired.
"""

import codecs
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from misroute.core.errors import InputError, Location
from misroute.core.text import shorten
from misroute.files.disk import read_bytes

_ODD = "\u00a0\u1680\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff"
_ODD_SPACE = re.compile(f"[{_ODD}]")
_ODD_IN_KEY = re.compile(f"^[{_ODD}]|:[{_ODD}]|[{_ODD}]$")
_FENCE = re.compile(rf"[\s{_ODD}]*+(```|~~~)")
# The patterns below see a line in which every odd space has been made a plain one.
_LAYOUT = re.compile(
    r"""(?P<dashes>\ *+(?:-(?:\ ++|$))*+)
        (?P<key>(?:"[^"]*+"|'[^']*+'|[^\s"'{\[\#:][^\s:]*+)\ *+:(?:\ |$))?
        (?P<gap>\ *+(?:&\S++\ *+)?)
        (?P<value>.*)""",
    re.VERBOSE,
)
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*+"?|'[^']*+'?""")
_GAP_IN_BRACKETS = re.compile(r"[{\[] ++|(?<![\w$])[\w$]++: ++|, ++(?=[\w$]++:)")
_LIKE_TEXT = r"[ \t]*+(?P<cut>#++\S.*)"
_ANYWHERE = re.compile(rb"#[^#\s]")
_NEXT = re.compile(_LIKE_TEXT)
_AFTER_COLON = re.compile(rf"[ \t]*+:{_LIKE_TEXT}")
_AFTER_COMMA = re.compile(rf"[ \t]*+,?{_LIKE_TEXT}")
_FURTHER_ENTRY = re.compile(rf"[ \t]*+,(?=[ \t]*+#.*(\]|,$)){_LIKE_TEXT}")


@contextmanager
def pasting_explained() -> Iterator[None]:
    """Replaces an error in a YAML file with its cause, if the file was pasted badly."""
    try:
        yield
    except InputError as error:
        if error.at and error.at.path.suffix.lower() in (".yaml", ".yml"):
            cause = find_bad_paste(error.at.path)
            if cause:
                raise cause from None
        raise


def find_bad_paste(path: Path) -> InputError | None:
    """Returns an error that names what pasting left in a YAML or JSON file, if anything."""
    return _find_fence(path) or find_odd_space(path)


def _find_fence(path: Path) -> InputError | None:
    """Returns an error for the first Markdown fence that is no part of a text."""
    text = _text_of(path)
    if "```" not in text and "~~~" not in text:
        return None
    for number, line, _ in _lines_outside_text(text):
        if _FENCE.match(line):
            problem = "a Markdown code fence, which was pasted with the file's content"
            remedy = "Keep only what stands between the two fence lines."
            return InputError(problem, remedy, Location(path, number))
    return None


def find_odd_space(path: Path) -> InputError | None:
    """Returns an error for the first Unicode space that stands where a plain one must."""
    text = _text_of(path)
    if not _ODD_SPACE.search(text):
        return None
    for number, line, layout in _lines_outside_text(text):
        found = _ODD_SPACE.search(layout)
        if found:
            place = "in the indentation"
            if _plain(line[: found.start()]).strip():
                place = "after `-`, `:` or a bracket"
            problem = f"{describe_odd_space(found[0])} {place}, where only a plain space counts"
            remedy = "Replace each one with a plain space. Pasting from a web page brings them in."
            return InputError(problem, remedy, Location(path, number))
    return None


def odd_space_in_key(key: str) -> str | None:
    """Names a Unicode space that YAML took into an unquoted key, where a plain one is layout."""
    if key.isascii() or not _ODD_IN_KEY.search(key):
        return None
    return describe_odd_space(key)


def describe_odd_space(text: str) -> str | None:
    """Names the first Unicode space in the text, as in "a no-break space (U+00A0)"."""
    found = _ODD_SPACE.search(text)
    if not found:
        return None
    name = unicodedata.name(found[0]).lower()
    article = "an" if name[0] in "aeiou" else "a"
    return f"{article} {name} (U+{ord(found[0]):04X})"


def _text_of(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig", "replace")
    except InputError:
        return ""


def _plain(text: str) -> str:
    return _ODD_SPACE.sub(" ", text)


def _lines_outside_text(text: str) -> Iterator[tuple[int, str, str]]:
    """Yields the number, text and layout of each line that doesn't continue a text value.

    A line's layout is the part of it in which a space is syntax. The file may not parse, so this
    goes by indentation: what is indented under a text value belongs to it.
    """
    owner = -1  # the column of the key or dash whose value may go on
    opening = ""  # the first character of that value; empty if it is still to come
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), start=1):
        if not line.strip(" \t"):
            continue
        parts = _LAYOUT.match(_plain(line))
        assert parts is not None  # every part is optional
        has_structure = bool(parts["key"] or parts["dashes"].strip())
        value = parts["value"]
        if len(line) - len(line.lstrip(" ")) > owner >= 0:
            if opening in ("|", ">", '"', "'"):
                continue
            is_text = not has_structure and value[:1] not in ("", "{", "[", "#")
            if opening not in ("", "{", "[") or (is_text and not opening):
                opening = opening or value[0]
                yield number, line, ""
                continue
        yield number, line, _layout_of(line, parts)
        if has_structure:
            owner = parts["dashes"].rfind("-")
            if parts["key"]:
                owner = parts.start("key")
            opening = value[:1].removeprefix("#")


def _layout_of(line: str, parts: re.Match[str]) -> str:
    value = parts["value"]
    start = parts.start("value")
    if value.startswith(("{", "[")):
        unquoted = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), value)
        layout = [line[:start]]
        for gap in _GAP_IN_BRACKETS.finditer(unquoted):
            layout.append(line[start + gap.start() : start + gap.end()])
        return "".join(layout)
    if parts["key"] and value[:1] not in ("", "|", ">", '"', "'"):
        return line[: parts.end("key")]  # plain text may start with any space
    return line[:start]


class CutValueError(InputError):
    """A value would lose its end, or all of it, to a comment."""


class CommentCheck:
    """Follows the parser's events, to find text that YAML drops, as in `prompt: Look up #1001`.

    A comment has a space after its `#`. One without is refused where it could be part of a value.
    """

    def __init__(self, path: Path, data: bytes) -> None:
        self._path = path
        self._lines: list[str] = []
        self._key_end: Any = None  # the mark behind a key whose value is the next event
        self._brackets = 0
        if _ANYWHERE.search(data):
            is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            self._lines = data.decode("utf-16" if is_wide else "utf-8-sig", "replace").splitlines()

    @property
    def is_needed(self) -> bool:
        return bool(self._lines)

    def see(self, event: yaml.Event, *, is_key: bool) -> None:
        """Raises CutValueError if a comment may have taken a value at this event."""
        key_end, self._key_end = self._key_end, None
        if isinstance(event, yaml.CollectionStartEvent) and event.flow_style:
            self._brackets += 1
            if isinstance(event, yaml.SequenceStartEvent):
                self._refuse(_NEXT, event.end_mark)
        elif isinstance(event, yaml.CollectionEndEvent) and self._brackets:
            self._brackets -= 1
        elif isinstance(event, yaml.ScalarEvent):
            if self._brackets:
                self._in_brackets(event)
            elif is_key:
                self._key_end = event.end_mark  # a comment may follow it if it opens a block
            elif not event.style:
                self._refuse(_AFTER_COLON, key_end)
                self._refuse(_NEXT, event.end_mark)

    def _in_brackets(self, event: yaml.ScalarEvent) -> None:
        """There a comment takes the closing bracket too, so this can't wait for the next event."""
        self._refuse(_AFTER_COLON, event.end_mark)
        if event.style:
            self._refuse(_FURTHER_ENTRY, event.end_mark)
        else:
            self._refuse(_AFTER_COMMA, event.end_mark)

    def _refuse(self, pattern: re.Pattern[str], mark: Any) -> None:
        if mark is None or mark.line >= len(self._lines):
            return
        if found := pattern.match(self._lines[mark.line], mark.column):
            problem = f"YAML would drop `{shorten(found['cut'].rstrip(), 40)}` as a comment"
            remedy = (
                'If it belongs to the value, quote it, as in "Look up #1001". If it is a comment, '
                "put a space after the `#`."
            )
            raise CutValueError(problem, remedy, Location(self._path, mark.line + 1))
