"""Writes several files as one change, so that a full disk or a killed process leaves no half."""

import errno
import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from misroute.core.jsontext import digest
from misroute.files.disk import PARTIAL_SUFFIX, writing

Content = bytes | str | list[str]  # a long text comes in pieces, as joining them would copy it


def write_together(files: Mapping[Path, Content], remedy: str) -> None:
    """Writes every file under a hidden name, and only then renames them, in the order given.

    Their folders must exist. A file that is replaced keeps its mode, and a link stays one.
    """
    places = {path: Path(os.path.realpath(path)) for path in files}
    with ExitStack() as undo:
        for path, real in places.items():
            undo.callback(_remove, _partial(real))
            with writing(path, remedy):
                _write_partial(real, files[path])
        for path, real in places.items():
            if not real.exists():
                undo.callback(_remove, real)
            with writing(path, remedy):
                _partial(real).replace(real)
        undo.pop_all()


def as_bytes(content: Content) -> bytes:
    if isinstance(content, bytes):
        return content
    if isinstance(content, list):
        content = "".join(content)
    return content.encode("utf-8", "backslashreplace")


def _partial(path: Path) -> Path:
    """The name is always the same, so that the next run clears away what a killed one left."""
    return path.with_name(f".{digest(path.name)}{PARTIAL_SUFFIX}")


def _write_partial(path: Path, content: Content) -> None:
    partial = _partial(path)
    partial.unlink(missing_ok=True)
    with partial.open("xb") as file:
        if path.exists():
            if not os.access(path, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
            shutil.copymode(path, partial)
        if isinstance(content, list):
            file.writelines(map(as_bytes, content))
        else:
            file.write(as_bytes(content))


def _remove(path: Path) -> None:
    if os.path.lexists(path):
        path.unlink()
