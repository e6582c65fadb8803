"""Answers that came in a batch. Each waits in `.misroute/` until a cassette has taken it."""

import json
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from misroute.core.answers import Response
from misroute.files.disk import write_text
from misroute.files.project import Project


class Batched(NamedTuple):
    response: Response
    time: float  # when the run that waited for it began or, if none did, when it was sent
    is_anew: bool  # a rerecording fetched it


class BatchedAnswers:
    """A file for each answer, under the id that its request had in the batch."""

    def __init__(self, project: Project, is_anew: bool) -> None:
        self.folder = project.scratch / "batches"
        self.may_have_any = self.folder.is_dir()
        self.began = time.time()
        self.saved: set[str] = set()  # in this run's cassettes
        self._is_anew = is_anew

    def put(self, item_id: str, response: Response, sent: float | None) -> None:
        """`sent` is the time of its batch, if this run has no use for the answer."""
        content = [asdict(response), sent or self.began, self._is_anew]
        write_text(self._path(item_id), json.dumps(content))
        self.may_have_any = True

    def find(self, item_id: str) -> Batched | None:
        """A damaged file counts as none."""
        try:
            fields, at, is_anew = json.loads(self._path(item_id).read_bytes())
            return Batched(Response(**fields), float(at), is_anew)
        except (OSError, ValueError, TypeError):
            return None

    def discard_saved(self) -> None:
        """Only for a run that has ended: a rerecording that is taken up again needs them all."""
        with suppress(OSError):
            for item_id in self.saved:
                self._path(item_id).unlink(missing_ok=True)
            self.folder.rmdir()

    def _path(self, item_id: str) -> Path:
        return self.folder / f"{item_id}.answer"
