"""Reading users' files within the limits, and writing ours atomically."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from misroute.core import limits
from misroute.core.errors import InputError, Location, shown_path
from misroute.files.inputs import note_input

PARTIAL_SUFFIX = ".partial"


def with_slashes(written: str) -> str:
    """Returns a path that a user wrote with `/` for each `\\`, so that it works on any system."""
    return written.replace("\\", "/")


def read_bytes(path: Path, at: Location | None = None, most: int = limits.FILE_BYTES) -> bytes:
    """Returns a file's bytes. A missing file is reported at `at`, the place that named it."""
    try:
        if path.stat().st_size > most:
            problem = f"the file is larger than the limit of {most // limits.MB} MB"
            raise InputError(problem, "Split it into smaller files.", Location(path))
        note_input(path)
        return path.read_bytes()
    except OSError as error:
        remedy = "Check the path."
        if at:
            remedy = "Check the path: it is relative to the file that names it."
        raise InputError(f"can't read {shown_path(path)}: {error.strerror}", remedy, at) from None


def read_text(path: Path, at: Location | None = None) -> str:
    """Returns UTF-8 text with LF line ends, so that Windows makes the same requests."""
    data = read_bytes(path, at)
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        remedy = "Save it with the encoding UTF-8."
        raise InputError("the file is not UTF-8 text", remedy, Location(path, line)) from None


def write_text(path: Path, text: str) -> None:
    """Replaces the file in one step, as UTF-8 with LF. On an OSError the old file stands."""
    with replacing(path) as partial:
        partial.write_bytes(text.encode("utf-8", "backslashreplace"))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a file to write, which takes the place of `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}-{threading.get_ident()}{PARTIAL_SUFFIX}")
    try:
        yield partial
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


@contextmanager
def writing(path: Path, remedy: str) -> Iterator[None]:
    """Reports an OSError in the block as a failure to write `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"can't write {shown_path(path)}: {error.strerror}", remedy) from None
