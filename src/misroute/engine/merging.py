"""A git merge's conflicts in cassettes and the baseline, and how they are taken apart."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from misroute.cassettes.cassette import CASSETTE_SUFFIX, read_or_empty
from misroute.core.errors import InputError, shown_path
from misroute.core.results import Report
from misroute.files.disk import locked, write_text
from misroute.files.git import Conflict, Repository
from misroute.files.project import Project
from misroute.reports.files import parse_report, write_report

_LENDERS = "_merging"


class Merge:
    """Works from git's index, which it leaves alone until `stage`. So it can be run again."""

    def __init__(self, project: Project) -> None:
        """Raises InputError while a file that people write holds conflict markers."""
        self._project = project
        self._repository = Repository(project.root, "there is no merge to settle")
        self.conflicts: list[Conflict] = []
        for conflict in self._repository.conflicts():
            if self._is_baseline(conflict) or project.cassettes.resolve() in conflict.path.parents:
                self.conflicts.append(conflict)
            elif _has_markers(conflict.path):
                problem = f"{shown_path(conflict.path)} still holds a merge conflict"
                raise InputError(problem, "Resolve your own files first, then run this again.")

    @contextmanager
    def taken_apart(self) -> Iterator[None]:
        """Removes the conflict markers. Within the block, both sides' answers can be reused."""
        lenders = self._project.cassettes / _LENDERS
        try:
            for number, conflict in enumerate(self.conflicts):
                if self._is_baseline(conflict):
                    self._merge_baseline(conflict)
                else:
                    self._part_cassette(conflict, lenders / "theirs" / f"{number}{CASSETTE_SUFFIX}")
            yield
        finally:
            shutil.rmtree(lenders, ignore_errors=True)

    def stage(self) -> None:
        """Tells git that the cassettes and the baseline are resolved."""
        self._repository.add([self._project.cassettes, self._project.baseline])

    def _is_baseline(self, conflict: Conflict) -> bool:
        return conflict.path == self._project.baseline.resolve()

    def _part_cassette(self, conflict: Conflict, lender: Path) -> None:
        if conflict.ours is None or conflict.theirs is None:
            return  # one side deleted it, and git has left the other's in place
        if _has_markers(conflict.path):
            write_text(conflict.path, self._read(conflict.ours, conflict).decode(errors="replace"))
        write_text(lender, self._read(conflict.theirs, conflict).decode(errors="replace"))

    def _merge_baseline(self, conflict: Conflict) -> None:
        if not _has_markers(conflict.path):
            return
        reports = []
        for blob in (conflict.ancestor, conflict.ours, conflict.theirs):
            if blob is None:
                reports.append(Report(False, []))
            else:
                reports.append(parse_report(self._read(blob, conflict), conflict.path))
        with locked(self._project, "baseline"):
            write_report(conflict.path, merged_baseline(*reports))

    def _read(self, blob: str, conflict: Conflict) -> bytes:
        return self._repository.read(blob, shown_path(conflict.path))


def merged_baseline(ancestor: Report, ours: Report, theirs: Report) -> Report:
    """Returns a baseline that keeps what each side has accepted since they parted.

    Where one side guarantees a case and the other doesn't, the side that changed this wins.
    """
    before = {result.key: result for result in ancestor.results}
    results = {result.key: result for result in ours.results}
    for result in theirs.results:
        key = result.key
        was_protected = key in before and before[key].is_protected
        mine = results.get(key)
        if mine is None or mine == before.get(key) or result.is_protected != was_protected:
            results[key] = result
    configurations = theirs.configurations | ours.configurations
    return Report(ours.complete and theirs.complete, list(results.values()), configurations)


def _has_markers(path: Path) -> bool:
    return b"\n<<<<<<< " in b"\n" + read_or_empty(str(path))
