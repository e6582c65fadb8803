"""One suite under review: what its files say now, and the changes that the page made to them."""

import threading
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from misroute.cassettes.folder import CassetteFolder
from misroute.core.errors import InputError
from misroute.files.disk import as_if_written
from misroute.files.editing import EditedFiles
from misroute.files.garbage import garbage_collector_paused
from misroute.files.inputs import changed_inputs, from_root, noting_inputs
from misroute.files.project import Project, suite_name
from misroute.review.jobs import Jobs
from misroute.suites.loading import read_suite
from misroute.suites.suite import Suite


@dataclass(frozen=True)
class Change:
    number: int  # an Undo button names it, so that a double click undoes only one
    said: str
    files: EditedFiles
    back: str  # the page to show once it is undone


class Desk:
    """Any thread may use it. Hold `lock` from reading a file's text until `write`."""

    def __init__(self, path: Path, project: Project) -> None:
        self.path = path
        self.project = project
        self.name = suite_name(path)
        self.lock = threading.RLock()
        self.jobs = Jobs(project)
        self.changes: list[Change] = []
        self.status = ""  # what was done last
        self._numbers = count(1)
        self._suite, self._inputs = self._read()

    @property
    def suite(self) -> Suite:
        """The suite as its files have it now. Raises InputError."""
        with self.lock:
            if changed_inputs(self._inputs, self.project.root):
                self._suite, self._inputs = self._read()
            return self._suite

    def write(self, files: EditedFiles, said: str, back: str) -> None:
        """Writes a change if the suite loads with it. Otherwise raises InputError."""
        with self.lock:
            with as_if_written(files.new):
                self._read()
            files.write(self.project)
            self.changes.append(Change(next(self._numbers), said, files, back))
            self.status = said

    def undo(self, number: int) -> Change:
        """Takes back the last change, if it has this number. Raises InputError."""
        with self.lock:
            if not self.changes or self.changes[-1].number != number:
                raise InputError("that is no longer the last change", "Nothing was undone.")
            self.changes[-1].files.undo(self.project)
            change = self.changes.pop()
            self.status = f"Undone: {change.said}"
            return change

    @garbage_collector_paused()
    def _read(self) -> tuple[Suite, dict[str, str]]:
        secrets = CassetteFolder(self.project.cassettes).secrets_of(self.name)
        inputs: dict[Path, str] = {}
        with noting_inputs(inputs):
            suite = read_suite(self.path, self.project.root, recorded_secrets=secrets)
        return suite, from_root(inputs, self.project.root)
