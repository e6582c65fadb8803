"""Answers that came in a batch. Each waits in `.misroute/` until a cassette has taken it."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from misroute.core.answers import Response
from misroute.files.disk import write_text
from misroute.files.project import Project


class BatchedAnswers:
    """A file for each answer, under the id that its request had in the batch."""

    def __init__(self, project: Project) -> None:
        self.folder = project.scratch / "batches"
        self.may_have_any = self.folder.is_dir()
        self._saved: set[str] = set()

    def put(self, item_id: str, response: Response) -> None:
        write_text(self._path(item_id), json.dumps(asdict(response)))
        self.may_have_any = True

    def find(self, item_id: str) -> Response | None:
        """A damaged file counts as none."""
        try:
            return Response(**json.loads(self._path(item_id).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def note_saved(self, item_id: str) -> None:
        self._saved.add(item_id)

    def discard_saved(self) -> None:
        """Only for a run that has ended: a rerecording that is taken up again needs them all."""
        with suppress(OSError):
            for item_id in self._saved:
                self._path(item_id).unlink(missing_ok=True)
            self.folder.rmdir()

    def _path(self, item_id: str) -> Path:
        return self.folder / f"{item_id}.answer"
