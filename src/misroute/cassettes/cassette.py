"""One trial's recordings on disk: its cassette, its journal, and the names of their files."""

import errno
import os
import re
import stat
import threading
from collections.abc import Collection
from pathlib import Path

from misroute.cassettes.recordings import (
    Recording,
    Slot,
    format_cassette,
    format_journal_entry,
    parse_cassette,
    parse_journal,
)
from misroute.core import limits
from misroute.core.jsontext import digest
from misroute.core.results import Key
from misroute.files.disk import write_text

LARGEST_CASSETTE = 4 * limits.RESPONSE_BYTES
TOO_LARGE = f"larger than the limit of {LARGEST_CASSETTE // limits.MB} MB"

# Lower-case ASCII and Chinese characters: no file system folds or normalises these.
_SAFE = "a-z0-9\u4e00-\u9fff"
_PLAIN = re.compile(f"[{_SAFE}][{_SAFE}_-]{{0,59}}")
_UNSAFE_RUN = re.compile(f"[^{_SAFE}]+")
_RESERVED = re.compile(r"con|prn|aux|nul|com\d|lpt\d")
CATALOGUES = "_catalogues"
CONFIGURATIONS = "_configurations"
CASSETTE_SUFFIX = ".json"
PLAN_SUFFIX = ".plan"
JOURNAL_SUFFIX = ".journal"
_RETEST = "\0retest"  # stands in a key where a variant would, and is no variant's name
_START = "\0start"  # likewise for a case


class Cassette:
    """Safe to share between the threads that record a trial's samples.

    Most trials get one answer, so the first is written straight into the cassette. Further ones
    are appended to the journal, and `settle` writes the cassette once more. So each answer is on
    disk as soon as it arrives, and the bytes written grow linearly.
    """

    def __init__(self, path: str, data: bytes | None = None) -> None:
        """`data` is what the cassette's file holds, if it has been read already."""
        self.path = path
        self.recordings: dict[Slot, Recording] = {}
        self.damage: str | None = None
        self._has_journal = False
        self.has_new_answers = False
        self._lock = threading.Lock()
        try:
            self._read_cassette(data)
        except OSError as error:
            self.damage = error.strerror
        except ValueError as error:
            self.damage = str(error)
        try:
            self._read_journal()
        except OSError as error:
            self.damage = f"its journal can't be read: {error.strerror}"

    def save(self, slot: Slot, recording: Recording) -> None:
        """Puts a recording on disk."""
        with self._lock:
            if self.has_new_answers:
                self._append(slot, recording)
            else:
                try:
                    self._write(self.recordings | {slot: recording})
                except OSError:
                    raise
                except Exception:  # vcrpy failed. `settle` tries again, and reports it.
                    self._append(slot, recording)
            self.has_new_answers = True

    def of_sample(self, sample: int) -> dict[Slot, Recording]:
        """Returns a sample's requests to models, without the results of real tools."""
        with self._lock:
            recordings = self.recordings.items()
            return {at: each for at, each in recordings if at.sample == sample and not at.call}

    def settle(self, used: Collection[Slot] | None) -> None:
        """Folds the journal into the cassette. If that fails, the journal stays.

        If `used` is given, the other slots are dropped, as the new answers have outdated them. A
        cassette that got no new answer is left as it is.
        """
        with self._lock:
            if not self.has_new_answers:
                return
            kept = self.recordings
            if used is not None:
                kept = {slot: recording for slot, recording in kept.items() if slot in used}
            is_outdated = self._has_journal or len(kept) < len(self.recordings)
            if is_outdated and self.recordings:
                self._write(kept)
            if self._has_journal:
                Path(journal_of(self.path)).unlink(missing_ok=True)
                self._has_journal = False

    def _read_cassette(self, data: bytes | None) -> None:
        if data is None:
            data = read_file(self.path)
        if data is not None:
            self.recordings = parse_cassette(data)

    def _read_journal(self) -> None:
        """Takes up the answers of a run that was killed."""
        data = read_file(journal_of(self.path))
        if data is not None:
            self.recordings.update(parse_journal(data))
            self._has_journal = True
            self.has_new_answers = True

    def _append(self, slot: Slot, recording: Recording) -> None:
        journal = Path(journal_of(self.path))
        journal.parent.mkdir(parents=True, exist_ok=True)
        with journal.open("ab") as file:
            self._has_journal = True
            file.write(format_journal_entry(slot, recording))
        self.recordings[slot] = recording

    def _write(self, recordings: dict[Slot, Recording]) -> None:
        text = format_cassette(recordings)
        if len(text.encode("utf-8", "backslashreplace")) > LARGEST_CASSETTE:
            raise OSError(errno.EFBIG, TOO_LARGE)
        write_text(Path(self.path), text)
        self.recordings = recordings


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


def safe_name(name: str) -> str:
    """Returns a file name that is safe and distinct on Linux, macOS and Windows.

    That is the name itself, or else its safe part, `~` and a hash.
    No safe name holds a `~`, so the two kinds never meet.
    """
    if _PLAIN.fullmatch(name) and not _RESERVED.fullmatch(name):
        return name
    safe_part = _UNSAFE_RUN.sub("-", name.lower()).strip("-")[:40]
    return f"{safe_part or 'x'}~{digest(name)[:10]}"


def retest_key(key: Key) -> Key:
    """Returns the key under which the answers of a trial's retest are recorded."""
    return key._replace(variant=_RETEST)


def start_key(suite: str) -> Key:
    """Returns the key under which the requests of an application's start-up are recorded."""
    return Key(suite, _START, _START, None)


def cassette_name(key: Key) -> str:
    """Returns `suite/model/case.json`, with `model+variant` or `case.retest` where they apply."""
    if key.case == _START:
        return f"{safe_name(key.suite)}/_app/start{CASSETTE_SUFFIX}"
    column = safe_name(key.model)
    if key.variant == _RETEST:
        return f"{safe_name(key.suite)}/{column}/{safe_name(key.case)}.retest{CASSETTE_SUFFIX}"
    if key.variant is not None:
        column += f"+{safe_name(key.variant)}"
    return f"{safe_name(key.suite)}/{column}/{safe_name(key.case)}{CASSETTE_SUFFIX}"


def journal_of(cassette: str) -> str:
    """Returns the name or the path of the journal that lies beside a cassette."""
    return cassette.removesuffix(CASSETTE_SUFFIX) + JOURNAL_SUFFIX


def plan_of(cassette: str) -> str:
    """Returns the name or the path of the plan that lies beside a retest's cassette."""
    return cassette.removesuffix(CASSETTE_SUFFIX) + PLAN_SUFFIX


def cassette_of(file: str) -> str:
    """Returns the cassette that a journal or a plan belongs to. A cassette belongs to itself."""
    for suffix in (JOURNAL_SUFFIX, PLAN_SUFFIX):
        if file.endswith(suffix):
            return file.removesuffix(suffix) + CASSETTE_SUFFIX
    return file
