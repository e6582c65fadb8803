"""Reading users' files within the limits, and writing ours atomically and under a lock."""

import errno
import os
import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from misroute.core import limits
from misroute.core.errors import InputError, Location, shown_path
from misroute.core.jsontext import digest
from misroute.files.inputs import note_input
from misroute.files.project import Project

PARTIAL_SUFFIX = ".partial"
Content = bytes | str | list[str]  # a long text comes in pieces, as joining them would copy it
_UNWRITTEN: ContextVar[dict[Path, bytes] | None] = ContextVar("unwritten", default=None)


def with_slashes(written: str) -> str:
    """Returns a path that a user wrote with `/` for each `\\`, so that it works on any system."""
    return written.replace("\\", "/")


def read_bytes(path: Path, at: Location | None = None, most: int = limits.FILE_BYTES) -> bytes:
    """Returns a file's bytes. A missing file is reported at `at`, the place that named it."""
    unwritten = _UNWRITTEN.get()
    if unwritten and path.resolve() in unwritten:
        return unwritten[path.resolve()]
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


@contextmanager
def as_if_written(texts: Mapping[Path, str]) -> Iterator[None]:
    """While open, these files read as these texts. So a change can be loaded before it is made."""
    unwritten = {path.resolve(): as_bytes(text) for path, text in texts.items()}
    for path, data in unwritten.items():
        if len(data) > limits.FILE_BYTES:
            problem = f"the file would grow past the limit of {limits.FILE_BYTES // limits.MB} MB"
            raise InputError(problem, "Split it into smaller files.", Location(path))
    token = _UNWRITTEN.set(unwritten)
    try:
        yield
    finally:
        _UNWRITTEN.reset(token)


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
        partial.write_bytes(as_bytes(text))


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


def write_together(files: Mapping[Path, Content], remedy: str) -> None:
    """Writes every file under a hidden name, and only then renames them, in the order given.

    So a full disk or a killed process leaves no half of a change.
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


def make_scratch(project: Project) -> Path:
    """Creates `.misroute/`, with the file by which git ignores it."""
    ignore = project.scratch / ".gitignore"
    if not ignore.exists():
        write_text(ignore, "*\n")
    return project.scratch


def ignore_latest(project: Project) -> None:
    """At a project's first run, writes the file by which git ignores the latest run's report."""
    ignore = project.reports / ".gitignore"
    if not (ignore.exists() or project.latest.exists() or project.baseline.exists()):
        write_text(ignore, f"/{project.latest.name}\n")


@contextmanager
def locked(project: Project, name: str) -> Iterator[None]:
    """Waits until no other process or thread holds the project's lock of this name."""
    from filelock import FileLock

    with FileLock(make_scratch(project) / f"{name}.lock"):
        yield
