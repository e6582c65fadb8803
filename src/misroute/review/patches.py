"""Takes back one edit to a text, even after other parts of the text have been edited."""

from dataclasses import dataclass
from pathlib import Path

from misroute.core.errors import InputError, Location
from misroute.core.text import shared_ends


@dataclass(frozen=True)
class Patch:
    """The lines that changed, with enough of those around them to be found in one place only."""

    path: Path
    before: str
    after: str

    @classmethod
    def between(cls, path: Path, old: str, new: str, line: int | None = None) -> "Patch":
        """It has the lines from `line` on, so that it fits no other case that ends alike."""
        old_lines, new_lines = old.splitlines(keepends=True), new.splitlines(keepends=True)
        head, tail = shared_ends(old_lines, new_lines)
        if line is not None:
            head = min(head, line)
        margin = 1
        while True:
            start, rest = max(head - margin, 0), max(tail - margin, 0)
            after = "".join(new_lines[start : len(new_lines) - rest])
            if _is_once_in(after, new):
                return cls(path, "".join(old_lines[start : len(old_lines) - rest]), after)
            margin *= 2

    def undone(self, text: str) -> str:
        if not _is_once_in(self.after, text):
            problem = "this part of the file was edited after the change"
            remedy = "Nothing was undone. Take back that edit first, or change the file by hand."
            raise InputError(problem, remedy, Location(self.path))
        return text.replace(self.after, self.before)


def _is_once_in(part: str, text: str) -> bool:
    return 0 <= text.find(part) == text.rfind(part)
