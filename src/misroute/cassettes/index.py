"""Finds a request's recording in any cassette, as the cassettes were when the run began."""

import functools
import itertools
import os
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from misroute.apis.faults import Fault
from misroute.apis.reading import read_answer
from misroute.apis.request import Request
from misroute.cassettes.cassette import (
    JOURNAL_SUFFIX,
    cassette_name,
    cassette_of,
    journal_of,
    read_or_empty,
)
from misroute.cassettes.folder import recording_files
from misroute.cassettes.recordings import Recording, parse_cassette, parse_journal
from misroute.core import limits
from misroute.core.answers import Answered, Response
from misroute.core.models import server_of
from misroute.core.results import Key

_FILES_KEPT_PARSED = 64  # so that a cassette of many answers is parsed once, not once for each
_PRESERVED_IN_MEMORY = 16 * limits.MB


class Question(NamedTuple):
    """What a recording must have in common with a request, to answer it."""

    api: str
    server: str
    identity: str
    sample: int

    @classmethod
    def of(cls, asked: Request | Recording, sample: int) -> "Question":
        return cls(asked.api, server_of(asked.url), asked.identity, sample)


class Index:
    """Safe to share between threads. It reads the folder when it is first used.

    It holds a hash and a file's name for each recording, and reads the file again for the answer.
    So `preserve` must be called before a trial's files are changed.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._is_built = False
        self._holders: dict[int, str] = {}  # the first file that answers a question, by its hash
        self._further_holders: dict[int, str] = {}  # by the hash of a question and a likeness
        self._unchanged: set[str] = set()  # the files with recordings that are not yet preserved
        self._preserved: dict[str, tuple[int, int]] = {}  # a file's start and size in `_copies`
        self._copies: IO[bytes] | None = None
        self._is_closed = False
        self._responses = functools.lru_cache(_FILES_KEPT_PARSED)(self._read_responses)

    def has_more_files_than(self, most: int) -> bool:
        """Says whether the folder is that large, without reading any file."""
        return any(itertools.islice(recording_files(self._folder), most, None))

    def find(self, question: Question, key: Key) -> Response | None:
        """Returns a recorded answer for this trial, or None.

        Of several, it takes one whose cassette's name differs from the trial's in one part only.
        So two labels with the same settings each keep their own answers when a case is renamed.
        """
        with self._lock:
            self._build()
            holder = self._holders.get(hash(question))
            if holder is None or self._is_closed:
                return None
            for likeness in _likenesses(cassette_name(key)):
                if hash((question, likeness)) in self._further_holders:
                    holder = self._further_holders[hash((question, likeness))]
                    break
            return self._responses(holder).get(question)

    def responses(self) -> Iterator[tuple[Question, Response]]:
        """Yields every recorded answer."""
        for name in recording_files(self._folder):
            with self._lock:
                responses = {} if self._is_closed else self._read_responses(name)
            yield from responses.items()

    def preserve(self, key: Key) -> None:
        """Keeps a copy of a trial's files until `close`, as a later trial may need them."""
        cassette = cassette_name(key)
        with self._lock:
            self._build()
            for name in (cassette, journal_of(cassette)):
                if name in self._unchanged and not self._is_closed:
                    self._unchanged.remove(name)
                    self._copy(name)

    def close(self) -> None:
        """Drops the copies. It doesn't wait for the lock, so that Ctrl-C ends a long reading."""
        self._is_closed = True
        if self._copies:
            self._copies.close()

    def _copy(self, name: str) -> None:
        if self._copies is None:
            self._copies = tempfile.SpooledTemporaryFile(_PRESERVED_IN_MEMORY)  # noqa: SIM115
        data = self._read(name)
        start = self._copies.seek(0, os.SEEK_END)
        self._copies.write(data)
        self._preserved[name] = (start, len(data))

    def _build(self) -> None:
        if self._is_built:
            return
        for name in recording_files(self._folder):
            for question in self._read_responses(name):
                self._unchanged.add(name)
                first = self._holders.setdefault(hash(question), name)
                if first != name:
                    self._note_likenesses(question, first)
                    self._note_likenesses(question, name)
        self._is_built = True

    def _note_likenesses(self, question: Question, name: str) -> None:
        for likeness in _likenesses(cassette_of(name)):
            self._further_holders.setdefault(hash((question, likeness)), name)

    def _read_responses(self, name: str) -> dict[Question, Response]:
        """Returns a file's answers. One that is damaged, or isn't ours, has none."""
        parse = parse_cassette
        if name.endswith(JOURNAL_SUFFIX):
            parse = parse_journal
        try:
            recordings = parse(self._read(name))
        except ValueError:
            return {}
        responses = {}
        for slot, recording in recordings.items():
            responses[Question.of(recording, slot.sample)] = recording.response
        return responses

    def _read(self, name: str) -> bytes:
        if self._copies is None or name not in self._preserved:
            return read_or_empty(f"{self._folder}/{name}")
        start, size = self._preserved[name]
        self._copies.seek(start)
        return self._copies.read(size)


def read_found(response: Response | None, request: Request) -> Answered | None:
    """Reads a response that was found. A damaged one counts as none."""
    if response is None:
        return None
    try:
        return response, read_answer(request, response)
    except Fault:
        return None


def _likenesses(cassette: str) -> Iterator[str]:
    """Yields a cassette's name with `*` in place of each part in turn: suite, model and case."""
    parts = cassette.split("/")
    for position in range(len(parts)):
        blanked = parts.copy()
        blanked[position] = "*"
        yield "/".join(blanked)
