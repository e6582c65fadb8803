"""The cassettes folder: one cassette a trial, each tool catalogue once, and others' files too."""

import contextlib
import json
import os
import re
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from misroute.apis.toolsets import read_tools
from misroute.cassettes.cassette import (
    CASSETTE_SUFFIX,
    CATALOGUES,
    CONFIGURATIONS,
    JOURNAL_SUFFIX,
    Cassette,
    cassette_name,
    read_or_empty,
    safe_name,
)
from misroute.cassettes.recordings import secrets_named
from misroute.core import limits
from misroute.core.catalogue import Catalogue, Serialised, unfolded
from misroute.core.errors import InputError
from misroute.core.results import Key
from misroute.core.tool import Api, ShapeError
from misroute.files.disk import write_text
from misroute.files.jsonfile import read_json

CASSETTE_DEPTH = 2  # the folders above a cassette: its suite's and its model's
_MOST_READ_AHEAD = 64 * limits.MB


class CassetteFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read_ahead: dict[str, bytes] = {}  # by path, until the cassette is opened
        self._bytes_read = 0
        self._saved: set[str] = set()
        self._loaded: dict[str, Catalogue | None] = {}
        self._lock = threading.Lock()

    def open(self, key: Key) -> Cassette:
        path = f"{self.folder}/{cassette_name(key)}"
        return Cassette(path, self._read_ahead.pop(path, None))

    def save_catalogue(self, serialised: Serialised) -> None:
        """Writes a catalogue's file, unless it is there and whole."""
        with self._lock:
            if serialised.hash in self._saved:
                return
            path = self._catalogue_path(serialised.hash)
            text = json.dumps(json.loads(serialised.text), ensure_ascii=False, indent=1) + "\n"
            present = b""
            if path.is_file():
                present = path.read_bytes().replace(b"\r\n", b"\n")
            if present != text.encode("utf-8", "backslashreplace"):
                write_text(path, text)
            self._saved.add(serialised.hash)

    def load_catalogue(self, catalogue_hash: str, api: Api) -> Catalogue | None:
        """Returns a recorded catalogue, or None if it is lost. Only explanations need it."""
        if catalogue_hash not in self._loaded:
            try:
                definitions = read_json(self._catalogue_path(catalogue_hash))
                self._loaded[catalogue_hash] = Catalogue(unfolded(read_tools(definitions, api)))
            except (InputError, ShapeError, TypeError, KeyError):
                self._loaded[catalogue_hash] = None
        return self._loaded[catalogue_hash]

    def has_other_suites(self, suites: Iterable[str]) -> bool:
        """Says whether there is a folder that belongs to none of these suites."""
        known = set(map(safe_name, suites))
        known.update([CATALOGUES, CONFIGURATIONS])
        for entry in entries(self.folder):
            if entry.name not in known and os.path.isdir(entry):
                return True
        return False

    def has_suite(self, suite: str) -> bool:
        return (self.folder / safe_name(suite)).is_dir()

    def secrets_of(self, suite: str) -> set[str]:
        """Returns the names of the secrets that were masked in a suite's recordings.

        It keeps what it reads for `open`, so that a replay reads each cassette once.
        """
        folder = f"{self.folder}/{safe_name(suite)}"
        names = set()
        for file in recording_files(folder):
            path = f"{folder}/{file}"
            data = read_or_empty(path)
            names |= secrets_named(data)
            self._bytes_read += len(data)
            if data and self._bytes_read <= _MOST_READ_AHEAD:
                self._read_ahead[path] = data
        return names

    def _catalogue_path(self, catalogue_hash: str) -> Path:
        return self.folder / CATALOGUES / f"{re.sub('[^0-9a-f]', '', catalogue_hash)}.json"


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
