"""Deletes what misroute wrote and nothing needs. It goes by content, and follows no link."""

import contextlib
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from misroute.cassettes.cassette import (
    CASSETTE_SUFFIX,
    CATALOGUES,
    CONFIGURATIONS,
    PLAN_SUFFIX,
    cassette_name,
    cassette_of,
    journal_of,
    plan_of,
    read_or_empty,
    safe_name,
)
from misroute.cassettes.folder import CASSETTE_DEPTH, own_files, recording_files
from misroute.cassettes.plans import configurations_named
from misroute.cassettes.recordings import catalogues_named, is_ours
from misroute.core.results import Key
from misroute.files.disk import PARTIAL_SUFFIX

# The files that many recordings share, and how each kind begins.
_SHARED = re.compile(rf"({CATALOGUES}|{CONFIGURATIONS})/([0-9a-f]{{16}})\.json")
_OPENINGS = {CATALOGUES: b"[", CONFIGURATIONS: b"{"}
_PARTIAL = re.compile(rf"(.*/)?\.\d+-\d+{re.escape(PARTIAL_SUFFIX)}")  # left by a killed process


def find_unused(folder: Path, declared: Iterable[Key], spared_suites: Iterable[str]) -> list[Path]:
    """Returns the cassettes that no declared trial uses, even if only their journal exists."""
    used = set(map(cassette_name, declared))
    spared = set(map(safe_name, spared_suites))
    unused = set()
    for name in own_files(folder):
        cassette = cassette_of(name)
        if cassette in used or name.partition("/")[0] in spared:
            continue
        is_placed_like_ours = name.count("/") == CASSETTE_DEPTH and "/." not in f"/{name}"
        if is_placed_like_ours and cassette.endswith(CASSETTE_SUFFIX) and _is_ours(folder / name):
            unused.add(folder / cassette)
    return sorted(unused)


def prune(folder: Path, cassettes: Collection[Path]) -> int:
    """Deletes these cassettes, then unneeded catalogues, leftovers and the folders so emptied.

    Returns the number of files that it deleted.
    """
    deleted = 0
    for cassette in cassettes:
        for path in (cassette, Path(journal_of(str(cassette))), Path(plan_of(str(cassette)))):
            if _is_ours(path):
                _delete(path, folder)
                deleted += 1

    needed = set()
    for name in recording_files(folder):
        needed.update(catalogues_named(read_or_empty(f"{folder}/{name}")))
    for name in own_files(folder):
        if name.endswith(PLAN_SUFFIX):
            needed.update(configurations_named(read_or_empty(f"{folder}/{name}")))
    for name in sorted(own_files(folder)):
        if _PARTIAL.fullmatch(name) or _is_unneeded_shared_file(folder, name, needed):
            _delete(folder / name, folder)
            deleted += 1
    return deleted


def _is_ours(path: Path) -> bool:
    data = read_or_empty(str(path))
    if path.is_symlink():
        return False
    if path.name.endswith(PLAN_SUFFIX):
        return bool(configurations_named(data))
    return is_ours(data) or _is_blank(path, data)


def _is_blank(path: Path, data: bytes) -> bool:
    """Says whether a file holds nothing, or `{}`. An unreadable one only seems to."""
    if data.strip() not in (b"", b"{}"):
        return False
    return path.is_file() and path.stat().st_size == len(data)


def _is_unneeded_shared_file(folder: Path, name: str, needed: Collection[str]) -> bool:
    match = _SHARED.fullmatch(name)
    if match is None or match[2] in needed:
        return False
    return read_or_empty(f"{folder}/{name}").startswith((_OPENINGS[match[1]], b"<<<<<<< "))


def _delete(path: Path, top: Path) -> None:
    """Deletes a file, and the folders below `top` that held nothing else."""
    path.unlink(missing_ok=True)
    parent = path.parent
    with contextlib.suppress(OSError):  # raised by the first folder that isn't empty
        while parent != top:
            parent.rmdir()
            parent = parent.parent
