"""Edits to users' files, which are gathered in memory and then written all together."""

import stat
from pathlib import Path

from misroute.core.errors import InputError, Location
from misroute.files.disk import as_bytes, locked, read_bytes, write_together
from misroute.files.project import Project


class EditedFiles:
    """Files as they are on disk, with their BOM and their line ends, and as they are to be."""

    def __init__(self) -> None:
        self.old: dict[Path, str] = {}
        self.new: dict[Path, str] = {}  # one that is not in `old` is to be created

    def text(self, path: Path) -> str:
        """Returns a file's text, with the edits so far."""
        if path not in self.old:
            try:
                self.old[path] = read_bytes(path).decode()
            except UnicodeDecodeError:
                remedy = "Save it with the encoding UTF-8."
                raise InputError("the file is not UTF-8 text", remedy, Location(path)) from None
        return self.new.get(path, self.old[path])

    def write(self, project: Project) -> list[Path]:
        """Writes the files that differ and returns them. Writes none if one changed meanwhile."""
        changed = {}
        for path, text in self.new.items():
            if text != self.old.get(path):
                changed[path] = text
        with locked(project, "edit"):
            for path in changed:
                _require_unchanged(path, self.old.get(path))
                if path in self.old and not path.stat().st_mode & stat.S_IWUSR:
                    remedy = "Nothing was written. Make it writable."
                    raise InputError("the file is read-only", remedy, Location(path))
            write_together(changed, "Nothing was written.")
        return list(changed)

    def undo(self, project: Project) -> None:
        """Takes back what `write` did, unless a file has changed since."""
        with locked(project, "edit"):
            before = {}
            for path, text in self.new.items():
                _require_unchanged(path, text)
                if self.old.get(path, text) != text:
                    before[path] = self.old[path]
            write_together(before, "Nothing was undone.")
            for path in self.new.keys() - self.old.keys():
                path.unlink()


def _require_unchanged(path: Path, text: str | None) -> None:
    if text is None:
        is_unchanged = not path.exists()
    else:
        is_unchanged = path.is_file() and path.read_bytes() == as_bytes(text)
    if not is_unchanged:
        remedy = "Nothing was written. Try again."
        raise InputError("the file has changed since it was read", remedy, Location(path))
