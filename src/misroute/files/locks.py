"""The files that git ignores, and the locks that keep two processes from one file."""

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
