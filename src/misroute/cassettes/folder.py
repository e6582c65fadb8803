"""Looks through the cassettes folder, in which users and other tools keep files too."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from misroute.cassettes.names import CASSETTE_SUFFIX, JOURNAL_SUFFIX
from misroute.core import limits

LARGEST_CASSETTE = 4 * limits.RESPONSE_BYTES
TOO_LARGE = f"larger than the limit of {LARGEST_CASSETTE // limits.MB} MB"
CASSETTE_DEPTH = 2  # the folders above a cassette: its suite's and its model's


def entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """Returns what a folder holds, by name. One that can't be listed holds nothing."""
    try:
        with os.scandir(folder) as listing:
            return sorted(listing, key=lambda entry: entry.name)
    except OSError:
        return []


def own_files(folder: str | Path, prefix: str = "") -> Iterator[str]:
    """Yields the relative name of each regular file, in no order. No link is followed."""
    with contextlib.suppress(OSError), os.scandir(folder) as listing:
        for entry in listing:
            if entry.is_dir(follow_symlinks=False):
                yield from own_files(entry.path, f"{prefix}{entry.name}/")
            elif entry.is_file(follow_symlinks=False):
                yield prefix + entry.name


def recording_files(folder: str | Path, prefix: str = "", *, linked: bool = False) -> Iterator[str]:
    """Yields the relative name of each file that is named like a cassette or a journal.

    Links are followed only as deep as a replay would go, so that a loop of them ends.
    """
    for entry in entries(folder):
        if entry.name.endswith((CASSETTE_SUFFIX, JOURNAL_SUFFIX)):
            yield prefix + entry.name
        elif os.path.isdir(entry):
            is_linked = linked or entry.is_symlink()
            if not is_linked or prefix.count("/") < CASSETTE_DEPTH:
                yield from recording_files(entry.path, f"{prefix}{entry.name}/", linked=is_linked)


def read_file(path: str) -> bytes | None:
    """Returns a cassette's or a journal's bytes, or None if there is none. Raises OSError."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):  # to open a pipe would wait for ever
            raise OSError(errno.EINVAL, "not a file")
        # A journal has no limit: it keeps the answers of a cassette that grew too large.
        if status.st_size > LARGEST_CASSETTE and not path.endswith(JOURNAL_SUFFIX):
            raise OSError(errno.EFBIG, TOO_LARGE)
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def read_or_empty(path: str) -> bytes:
    """Returns a file's bytes. One that can't be read counts as empty."""
    try:
        return read_file(path) or b""
    except OSError:
        return b""
