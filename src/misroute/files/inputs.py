"""Notes which files a run read, so that a later command can tell whether they have changed."""

import codecs
import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from misroute.core import limits
from misroute.core.errors import shown_path

_LIBRARIES = {"site-packages", "dist-packages"}
_NOTED: ContextVar[dict[Path, str] | None] = ContextVar("noted", default=None)
_PATHS: ContextVar[set[Path] | None] = ContextVar("paths", default=None)


@contextmanager
def noting_paths() -> Iterator[None]:
    """While open, keeps the path of every input that is read, for `noted_paths`."""
    token = _PATHS.set(set())
    try:
        yield
    finally:
        _PATHS.reset(token)


def noted_paths() -> set[Path]:
    return _PATHS.get() or set()


@contextmanager
def noting_inputs(digests: dict[Path, str]) -> Iterator[None]:
    """While open, adds the digest of every input that is read to `digests`."""
    token = _NOTED.set(digests)
    try:
        yield
    finally:
        _NOTED.reset(token)


def note_input(path: Path) -> None:
    """Notes a file's content, or a folder's YAML files and skills. Libraries are passed over."""
    if (paths := _PATHS.get()) is not None:
        paths.add(path)
    digests = _NOTED.get()
    if digests is None or path in digests or _LIBRARIES.intersection(path.parts):
        return
    if digest := _digest(path):
        digests[path] = digest


def from_root(digests: Mapping[Path, str], root: Path) -> dict[str, str]:
    """Returns the digests by their paths from the project's root, in order."""
    by_name = {}
    real_root = root.resolve()
    for path, digest in digests.items():
        by_name[shown_path(path.parent.resolve() / path.name, real_root)] = digest
    return dict(sorted(by_name.items()))


def changed_inputs(digests: Mapping[str, str], root: Path) -> list[str]:
    """Returns the paths whose content is not the noted one, or that are gone."""
    return [name for name, digest in digests.items() if _digest(root / name) != digest]


def _digest(path: Path) -> str | None:
    """Hashes a file, whatever its line ends, or the names in a folder. None if it is unreadable."""
    try:
        if path.is_dir():
            names = sorted(each.name for each in path.glob("[!.]*.y*ml"))
            names += sorted(each.parent.name for each in path.glob("*/SKILL.md"))
            data = os.fsencode("/".join(names))
        elif path.is_file() and path.stat().st_size <= limits.FILE_BYTES:
            data = path.read_bytes().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
        else:
            return None
    except OSError:
        return None
    return hashlib.sha256(data).hexdigest()[:16]
