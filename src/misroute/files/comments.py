"""Finds text that YAML takes for a comment, as in `prompt: Look up #1001`.

A comment has a space after its `#`. One without is refused where it could be a value or its end.
"""

import codecs
import re
from pathlib import Path
from typing import Any

import yaml

from misroute.core.errors import InputError, Location
from misroute.core.text import shorten

_LIKE_TEXT = r"[ \t]*+(?P<cut>#++\S.*)"
_ANYWHERE = re.compile(rb"#[^#\s]")
_NEXT = re.compile(_LIKE_TEXT)
_AFTER_COLON = re.compile(rf"[ \t]*+:{_LIKE_TEXT}")
_AFTER_COMMA = re.compile(rf"[ \t]*+,?{_LIKE_TEXT}")
_FURTHER_ENTRY = re.compile(rf"[ \t]*+,(?=[ \t]*+#.*(\]|,$)){_LIKE_TEXT}")


class CutValueError(InputError):
    """A value would lose its end, or all of it, to a comment."""


class CommentCheck:
    """Follows the parser's events, and looks at what stands behind each on its line."""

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
