"""One suite under review: what its files say now, and the changes that the page made to them."""

import itertools
import shlex
import shutil
import sysconfig
import threading
from dataclasses import dataclass, replace
from pathlib import Path

from misroute.core.errors import InputError, shown_path
from misroute.core.text import count
from misroute.files.editing import EditedFiles
from misroute.files.project import Project, suite_name
from misroute.review.jobs import Jobs
from misroute.review.loaded import Loaded
from misroute.review.patches import Patch
from misroute.review.queue import Queue
from misroute.suites.suite import Suite


@dataclass(frozen=True)
class Change:
    number: int  # an Undo button names it, so that a double click undoes only one
    said: str
    patches: list[Patch]
    back: str  # the page to show once it is undone
    case: str | None  # the case that it decided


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
        self._numbers = itertools.count(1)
        self._loaded = Loaded.read(path, project, {})
        self._queue = Queue(project)

    @property
    def loaded(self) -> Loaded:
        """What the files say now. Raises InputError."""
        with self.lock:
            self._loaded = self._loaded.refreshed()
            return self._loaded

    @property
    def suite(self) -> Suite:
        """The suite with the cases that it has now, and no trials. Raises InputError."""
        loaded = self.loaded
        return replace(loaded.suite, cases=list(loaded.cases.values()), trials=[])

    def queue(self) -> Queue:
        """The cases that need a person, as the files have them now. Raises InputError."""
        with self.lock:
            decided = {change.case for change in self.changes if change.case}
            self._queue.update(self.loaded, decided)
            return self._queue

    def command(self, *flags: str) -> str:
        """The command that records this suite, ready to paste into a shell."""
        program = ["misroute", "run"]
        found = shutil.which("pytest")
        if found and Path(found).parent == Path(sysconfig.get_path("scripts")):  # it has our plugin
            program = ["pytest"]
        return shlex.join([*program, shown_path(self.path), "--misroute=record", *flags])

    def way_to_green(self) -> str:
        """Says what to do about the decided cases that now fail, if any does."""
        with self.lock:
            failing = self._queue.failing
        if not failing:
            return ""
        fail, accept = "fail", "them as known failures, which keeps what they expect"
        if len(failing) == 1:
            fail, accept = "fails", "it as a known failure, which keeps what it expects"
        text = (
            f"{count(len(failing), 'case')} that you decided now {fail}. "
            f"Mend the agent and run `{self.command()}` again, "
            f"or add `--misroute-accept` to accept {accept}."
        )
        if any(case.critical for case in failing):
            text += " A critical case can't be accepted."
        return text

    def note_recorded(self, case_id: str) -> None:
        with self.lock:
            self._queue.forget_answers(case_id)

    def write(self, files: EditedFiles, said: str, back: str, case: str | None = None) -> None:
        """Writes a change to files that exist, if the suite loads with it. Raises InputError."""
        with self.lock:
            lines = self._loaded.lines
            self._write(files)
            patches = []
            for path, text in files.new.items():
                if text != files.old[path]:
                    line = lines.get(path, {}).get(case or "")
                    patches.append(Patch.between(path, files.old[path], text, line))
            self.changes.append(Change(next(self._numbers), said, patches, back, case))
            self.status = said

    def undo(self, number: int) -> Change:
        """Takes back the last change, if it has this number. Raises InputError."""
        with self.lock:
            if not self.changes or self.changes[-1].number != number:
                raise InputError("that is no longer the last change", "Nothing was undone.")
            files = EditedFiles()
            for patch in self.changes[-1].patches:
                files.new[patch.path] = patch.undone(files.text(patch.path))
            self._write(files)
            change = self.changes.pop()
            self.status = f"Undone: {change.said}"
            return change

    def _write(self, files: EditedFiles) -> None:
        loaded = self._loaded.refreshed().with_texts(files.new)
        files.write(self.project)
        self._loaded = loaded
