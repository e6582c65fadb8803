"""The cassettes folder: one cassette a trial, and each tool catalogue once."""

import json
import os
import re
import threading
from collections.abc import Iterable
from pathlib import Path

from misroute.apis.toolsets import read_tools
from misroute.cassettes.cassette import Cassette
from misroute.cassettes.folder import entries, read_or_empty, recording_files
from misroute.cassettes.names import CATALOGUES, CONFIGURATIONS, cassette_name, safe_name
from misroute.cassettes.recordings import secrets_named
from misroute.core.catalogue import Catalogue, Serialised, unfolded
from misroute.core.errors import InputError
from misroute.core.results import Key
from misroute.core.tool import Api, ShapeError
from misroute.files.disk import write_text
from misroute.files.jsonfile import read_json


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._saved: set[str] = set()
        self._loaded: dict[str, Catalogue | None] = {}
        self._lock = threading.Lock()

    def open(self, key: Key) -> Cassette:
        return Cassette(f"{self.folder}/{cassette_name(key)}")

    def save_catalogue(self, serialised: Serialised) -> None:
        """Writes a catalogue's file, unless it is there and whole."""
        with self._lock:
            if serialised.hash in self._saved:
                return
            path = self._catalogue_path(serialised.hash)
            text = format_catalogue(serialised)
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
        """Returns the names of the secrets that were masked in a suite's recordings."""
        folder = f"{self.folder}/{safe_name(suite)}"
        names = set()
        for file in recording_files(folder):
            names |= secrets_named(read_or_empty(f"{folder}/{file}"))
        return names

    def _catalogue_path(self, catalogue_hash: str) -> Path:
        return self.folder / CATALOGUES / f"{re.sub('[^0-9a-f]', '', catalogue_hash)}.json"


def format_catalogue(serialised: Serialised) -> str:
    """Returns the text of a catalogue's file."""
    return json.dumps(json.loads(serialised.text), ensure_ascii=False, indent=1) + "\n"
