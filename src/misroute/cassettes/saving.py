"""The cassettes that a run has open. A failure to save one becomes its case's error."""

import errno
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from misroute.cassettes.cassette import Cassette
from misroute.cassettes.folder import CassetteFolder
from misroute.cassettes.index import Index
from misroute.cassettes.recordings import Slot
from misroute.client.client import FAILURES_TO_STOP
from misroute.core.errors import CaseError, shown_path
from misroute.core.results import Key

_LASTING_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


class OpenCassettes:
    """Safe to share between threads."""

    def __init__(self, folder: CassetteFolder, root: Path, index: Index | None) -> None:
        """`index` keeps a cassette's old answers for later trials, before that is changed."""
        self._folder = folder
        self._root = root
        self._index = index
        self._open: dict[Key, Cassette] = {}
        self._also_used: dict[Key, set[Slot]] = defaultdict(set)
        self._halt: str | None = None  # why no further answer is worth paying for
        self._failed_saves = 0  # in a row
        self._lock = threading.Lock()

    def get(self, key: Key) -> Cassette:
        with self._lock:
            if key not in self._open:
                self._open[key] = self._folder.open(key)
            return self._open[key]

    def paths(self) -> dict[Key, str]:
        with self._lock:
            return {key: cassette.path for key, cassette in self._open.items()}

    def note_used(self, key: Key, slots: Iterable[Slot]) -> None:
        """Has `close` keep slots that a result doesn't show: side answers and tools' results."""
        with self._lock:
            self._also_used[key].update(slots)

    def close(self, key: Key, used: Collection[Slot] | None, *, settles: bool) -> None:
        """`used` is as in `Cassette.settle`."""
        with self._lock:
            cassette = self._open.get(key)
            also_used = self._also_used.pop(key, set())
        if used is not None:
            used = also_used.union(used)
        try:
            if cassette and cassette.has_new_answers and settles:
                self._preserve(key)
                with self.saving(cassette.path):
                    cassette.settle(used)
        finally:
            with self._lock:  # only now, so that a run's end waits for one that is being written
                self._open.pop(key, None)

    def check_saving(self) -> None:
        """Raises CaseError if a new answer would be lost."""
        if self._halt:
            raise CaseError(self._halt)

    @contextmanager
    def changing(self, key: Key) -> Iterator[None]:
        """Surrounds a change to a trial's cassette."""
        self._preserve(key)
        with self.saving(self.get(key).path):
            yield

    @contextmanager
    def saving(self, path: str) -> Iterator[None]:
        """Surrounds a change to a file. Whatever goes wrong becomes its case's error."""
        try:
            yield
        except OSError as error:
            is_lasting = error.errno in _LASTING_ERRORS
            raise self._not_saved(path, error.strerror, is_lasting) from None
        except Exception as error:
            raise self._not_saved(path, f"{type(error).__name__}: {error}", False) from None
        self._failed_saves = 0

    def _preserve(self, key: Key) -> None:
        if self._index:
            with suppress(OSError, ValueError):  # the new answer matters more
                self._index.preserve(key)

    def _not_saved(self, path: str, cause: str | None, is_lasting: bool) -> CaseError:
        """Stops the asking if saving seems bound to fail again: each answer would be lost."""
        problem = f"can't save {shown_path(Path(path), self._root)}: {cause}"
        self._failed_saves += 1
        if is_lasting or self._failed_saves >= FAILURES_TO_STOP:
            self._halt = self._halt or f"{problem}\nStopped asking. Mend that, and record again."
            return CaseError(self._halt)
        return CaseError(f"{problem}\nMend that, and record again.")
