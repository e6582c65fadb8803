"""The cassettes folder: one cassette a trial, and each tool catalogue once."""

import errno
import json
import os
import re
import threading
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from misroute.cassettes.names import cassette_name, safe_name
from misroute.cassettes.recordings import Recording, Slot, format_cassette, parse_cassette
from misroute.core import limits
from misroute.core.catalogue import Catalogue, Serialised
from misroute.core.errors import InputError
from misroute.core.results import Key
from misroute.core.tool import ShapeError, Tool
from misroute.files.disk import PARTIAL_SUFFIX, write_text
from misroute.files.jsonfile import read_json

CATALOGUES = "_catalogues"
_LARGEST_CASSETTE = 4 * limits.RESPONSE_BYTES
_TOO_LARGE = f"larger than the limit of {_LARGEST_CASSETTE // limits.MB} MB"


class Cassette:
    """One trial's recordings. Its samples may be recorded from several threads."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.recordings: dict[Slot, Recording] = {}
        self.damage: str | None = None
        self._changed = False
        self._lock = threading.Lock()
        try:
            with open(path, "rb") as file:
                if os.fstat(file.fileno()).st_size > _LARGEST_CASSETTE:
                    raise ValueError(_TOO_LARGE)
                self.recordings = parse_cassette(file.read())
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            self.damage = error.strerror
        except ValueError as error:
            self.damage = str(error)

    def save(self, slot: Slot, recording: Recording) -> None:
        with self._lock:
            self._write(self.recordings | {slot: recording})
            self._changed = True

    def keep_only(self, slots: Collection[Slot]) -> None:
        """Drops what new answers have outdated. A cassette that got none is left as it is."""
        if self._changed and self.recordings.keys() - slots:
            self._write({slot: self.recordings[slot] for slot in self.recordings.keys() & slots})

    def _write(self, recordings: dict[Slot, Recording]) -> None:
        text = format_cassette(recordings)
        if len(text.encode("utf-8", "backslashreplace")) > _LARGEST_CASSETTE:
            raise OSError(errno.EFBIG, _TOO_LARGE)
        write_text(Path(self.path), text)
        self.recordings = recordings


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._saved: set[str] = set()
        self._loaded: dict[str, Catalogue | None] = {}
        self._lock = threading.Lock()

    def open(self, key: Key) -> Cassette:
        return Cassette(f"{self.folder}/{cassette_name(key)}")

    def save_catalogue(self, serialised: Serialised) -> None:
        """Also mends the file, if it is missing or damaged."""
        with self._lock:
            if serialised.hash in self._saved:
                return
            path = self._catalogue_path(serialised.hash)
            text = json.dumps(json.loads(serialised.text), ensure_ascii=False, indent=1) + "\n"
            present = path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else None
            if present != text.encode("utf-8", "backslashreplace"):
                write_text(path, text)
            self._saved.add(serialised.hash)

    def load_catalogue(self, catalogue_hash: str) -> Catalogue | None:
        """None if it is lost. Replay doesn't need it: it only explains why a case is stale."""
        if catalogue_hash not in self._loaded:
            try:
                entries = read_json(self._catalogue_path(catalogue_hash))
                self._loaded[catalogue_hash] = Catalogue(map(Tool.read, entries))
            except (InputError, ShapeError, TypeError):
                self._loaded[catalogue_hash] = None
        return self._loaded[catalogue_hash]

    def has_other_suites(self, suites: Iterable[str]) -> bool:
        return bool(set(_entries(self.folder)) - {CATALOGUES, *map(safe_name, suites)})

    def has_suite(self, suite: str) -> bool:
        return (self.folder / safe_name(suite)).is_dir()

    def unused(self, declared: Iterable[Key], spared_suites: Iterable[str]) -> list[Path]:
        """Cassettes that no declared trial uses. Other tools' files in the folder are not ours."""
        keys = list(declared)
        used = set(map(cassette_name, keys))
        known = {safe_name(suite) for suite in {key.suite for key in keys}}
        spared = set(map(safe_name, spared_suites))
        unused = []
        for name in self._cassette_names():
            suite = name.partition("/")[0]
            if name in used or suite in spared:
                continue
            if suite in known or Cassette(f"{self.folder}/{name}").recordings:
                unused.append(self.folder / name)
        return sorted(unused)

    def prune(self, cassettes: Iterable[Path]) -> None:
        """Deletes them, and then the catalogues and folders that nothing needs any more."""
        for path in cassettes:
            path.unlink()
        needed = {
            recording.catalogue
            for name in self._cassette_names()
            for recording in Cassette(f"{self.folder}/{name}").recordings.values()
        }
        for path in self.folder.glob(f"{CATALOGUES}/*.json"):
            if path.stem not in needed:
                path.unlink()
        for path in list(self.folder.rglob(f".*{PARTIAL_SUFFIX}")):  # left by a killed process
            path.unlink()
        for folder in [*self.folder.glob("*/*"), *self.folder.glob("*")]:
            if folder.is_dir() and not _entries(folder):
                folder.rmdir()

    def _cassette_names(self) -> Iterator[str]:
        for suite in _entries(self.folder):
            for column in _entries(self.folder / suite):
                files = _entries(self.folder / suite / column)
                yield from (f"{suite}/{column}/{file}" for file in files if file.endswith(".json"))

    def _catalogue_path(self, catalogue_hash: str) -> Path:
        return self.folder / CATALOGUES / f"{re.sub('[^0-9a-f]', '', catalogue_hash)}.json"


def _entries(folder: Path) -> list[str]:
    return [name for name in os.listdir(folder) if name[0] != "."] if folder.is_dir() else []
