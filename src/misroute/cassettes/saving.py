"""Turns a failure to save an answer into its case's error, and says when to stop asking."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from misroute.client.client import FAILURES_TO_STOP
from misroute.core.errors import CaseError, shown_path

_LASTING_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


class SaveGuard:
    def __init__(self, root: Path) -> None:
        self.halt: str | None = None  # why no further answer is worth paying for
        self._root = root
        self._failed_saves = 0  # in a row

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

    def _not_saved(self, path: str, cause: str | None, is_lasting: bool) -> CaseError:
        """Stops the asking if saving seems bound to fail again: each answer would be lost."""
        problem = f"can't save {shown_path(Path(path), self._root)}: {cause}"
        self._failed_saves += 1
        if is_lasting or self._failed_saves >= FAILURES_TO_STOP:
            self.halt = self.halt or f"{problem}\nStopped asking. Mend that, and record again."
            return CaseError(self.halt)
        return CaseError(f"{problem}\nMend that, and record again.")
