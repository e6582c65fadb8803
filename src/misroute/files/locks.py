"""The scratch folder, and the locks in it that keep two processes from one file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from misroute.core.project import Project
from misroute.files.disk import write_text


def make_scratch(project: Project) -> Path:
    """Creates `.misroute/`, with the file by which git ignores it."""
    ignore = project.scratch / ".gitignore"
    if not ignore.exists():
        write_text(ignore, "*\n")
    return project.scratch


@contextmanager
def locked(project: Project, name: str) -> Iterator[None]:
    """Waits until no other process or thread holds the project's lock of this name."""
    from filelock import FileLock

    with FileLock(make_scratch(project) / f"{name}.lock"):
        yield
