"""The cases that need a person, in the order in which they are shown."""

from collections import Counter
from enum import StrEnum
from pathlib import Path

from misroute.core.trials import Case
from misroute.engine.rulings import objection
from misroute.files.garbage import garbage_collector_paused
from misroute.files.project import Project
from misroute.review.answers import Answered, Answers
from misroute.review.loaded import Loaded


class Need(StrEnum):
    """Why a case needs a person. The values are nouns."""

    BROKEN = "broken case"
    DRAFT = "draft"
    KNOWN = "known failure"


class Queue:
    """A case that was decided keeps its place, so that one can go back to it."""

    loaded: Loaded
    answers: Answers

    def __init__(self, project: Project) -> None:
        self.order: list[str] = []
        self.needs: dict[str, Need] = {}
        self.decided: set[str] = set()
        self.unrecorded: set[str] = set()  # confirmed cases that have no answer to judge
        self._broken: set[str] = set()  # as they are now, decided or not
        self._project = project
        self._sorted: dict[str, Case] = {}  # each case as it was when its need was found
        self._sources: object = None

    @garbage_collector_paused()
    def update(self, loaded: Loaded, decided: set[str]) -> None:
        """Finds the need of each case that has changed. Raises InputError."""
        project = self._project
        sources = (loaded.inputs, _version(project.latest), _version(project.baseline))
        if sources != self._sources or self._has_other_settings(loaded):
            self.answers = Answers(loaded)
            self._sources, self._sorted = sources, {}
        self.loaded, self.decided = loaded, decided
        changed = []
        for case_id, case in loaded.cases.items():
            if self._sorted.get(case_id) is not case:
                changed.append(case)
        before = self.needs.copy()
        for case_id, answers in self.answers.of(loaded, changed).items():
            self._sort(loaded.cases[case_id], answers)
        for case_id in self._sorted.keys() - loaded.cases.keys() - decided:
            del self._sorted[case_id]
        for case_id in self.needs.keys() - loaded.cases.keys() - decided:
            del self.needs[case_id]
        self.unrecorded &= loaded.cases.keys()
        self._broken &= loaded.cases.keys()
        if self.needs != before:
            self.order = [each for need in Need for each in self.needs if self.needs[each] is need]

    def forget_answers(self, case_id: str) -> None:
        if self._sorted.pop(case_id, None):
            self.answers.forget(case_id)

    @property
    def left(self) -> list[str]:
        return [case_id for case_id in self.order if case_id not in self.decided]

    @property
    def failing(self) -> list[Case]:
        """The cases that were decided, and fail the run as they are now."""
        failing = self._broken & self.decided
        return [self.loaded.cases[case_id] for case_id in sorted(failing)]

    def counts(self) -> Counter[Need]:
        return Counter(self.needs[case_id] for case_id in self.left)

    def after(self, case_id: str) -> str | None:
        """Returns the next case that is left. After the last come those that were skipped."""
        start = self.order.index(case_id) + 1 if case_id in self.needs else 0
        for other in self.order[start:] + self.order[:start]:
            if other != case_id and other not in self.decided:
                return other
        return None

    def before(self, case_id: str | None) -> str | None:
        end = self.order.index(case_id) if case_id in self.needs else len(self.order)
        for other in reversed(self.order[:end]):
            if other in self.loaded.cases:
                return other
        return None

    def need_of(self, answered: Answered) -> Need | None:
        result = answered.result
        if result.draft:
            return Need.DRAFT
        if answered.trial.problem:
            return Need.BROKEN
        if result.passed is not False:
            return None
        renames = self.answers.baseline.renames_since(result, answered.configuration)
        if objection(result, answered.known, renames):
            return Need.BROKEN
        if answered.known is None or answered.is_protected:  # it failed by chance
            return None
        return Need.KNOWN

    def _sort(self, case: Case, answers: list[Answered]) -> None:
        self._sorted[case.id] = case
        needs = [self.need_of(answered) for answered in answers]
        self._broken.discard(case.id)
        if Need.BROKEN in needs:
            self._broken.add(case.id)
        if case.id in self.decided:
            return
        if any(needs):
            self.needs[case.id] = next(need for need in Need if need in needs)
        else:
            self.needs.pop(case.id, None)
        self.unrecorded.discard(case.id)
        if not any(needs) and any(each.result.passed is None for each in answers):
            self.unrecorded.add(case.id)

    def _has_other_settings(self, loaded: Loaded) -> bool:
        """Whether the suite's own file was edited, and in more than some of its cases."""
        path = loaded.suite.path
        is_read_anew = loaded.suite is not self.loaded.suite
        return is_read_anew and loaded.texts[path] != self.loaded.texts[path]


def _version(path: Path) -> int | None:
    if not path.exists():
        return None
    return path.stat().st_mtime_ns
