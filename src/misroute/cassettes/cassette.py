"""One trial's recordings on disk: its cassette and, while it is recorded, its journal."""

import errno
import threading
from collections.abc import Collection
from pathlib import Path

from misroute.cassettes.folder import LARGEST_CASSETTE, TOO_LARGE, read_file
from misroute.cassettes.names import journal_of
from misroute.cassettes.recordings import (
    Recording,
    Slot,
    format_cassette,
    format_journal_entry,
    parse_cassette,
    parse_journal,
)
from misroute.files.disk import write_text


class Cassette:
    """Safe to share between the threads that record a trial's samples.

    Most trials get one answer, so the first is written straight into the cassette. Further ones
    are appended to the journal, and `settle` writes the cassette once more. So each answer is on
    disk as soon as it arrives, and the bytes written grow linearly.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self.recordings: dict[Slot, Recording] = {}
        self.damage: str | None = None
        self._has_journal = False
        self.has_new_answers = False
        self._lock = threading.Lock()
        try:
            self._read_cassette()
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

    def _read_cassette(self) -> None:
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
