"""What exists in a project, beside what a run was pointed at."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from misroute.cassettes.folder import CassetteFolder
from misroute.core.errors import InputError, Location, shown_path
from misroute.core.project import Project, is_suite_file, suite_name
from misroute.core.results import Key
from misroute.core.trials import Trial
from misroute.suites.finding import find_suites
from misroute.suites.suite import Suite


@dataclass(frozen=True)
class Declared:
    """What exists in the project, whether or not it was selected to run."""

    keys: frozenset[Key] = frozenset()  # of the suites that were loaded
    other_suites: frozenset[str] = frozenset()  # not loaded, so their cases are unknown
    trials: Sequence[Trial] = ()  # those of `keys`

    @property
    def variants(self) -> dict[str, list[str]]:
        """The names of the variants, by the loaded suite that has them."""
        pairs = {(key.suite, key.variant) for key in self.keys if key.variant is not None}
        names: dict[str, list[str]] = {}
        for suite, variant in sorted(pairs):
            names.setdefault(suite, []).append(variant)
        return names

    @cached_property
    def labels(self) -> dict[str, set[str]]:
        """The labels of the models, by the loaded suite that has them."""
        labels: dict[str, set[str]] = {}
        for key in self.keys:
            labels.setdefault(key.suite, set()).add(key.model)
        return labels

    def has(self, key: Key) -> bool:
        return key in self.keys or key.suite in self.other_suites

    def is_covered_by(self, keys: Collection[Key]) -> bool:
        """Whether these keys leave nothing out. Variants are experiments, and may be left out."""
        if not self.other_suites <= {key.suite for key in keys}:
            return False
        return all(key in keys for key in self.keys if key.variant is None)


def find_declared(suites: Sequence[Suite], accepted: Iterable[Key], project: Project) -> Declared:
    """The loaded suites' trials, and the names of the project's other suites.

    Another suite counts if it lies beside a loaded one, or has cassettes or accepted results. So
    a suite that is only some test's fixture doesn't leave every run incomplete, and the project
    is searched only when something points to a suite that wasn't loaded.
    """
    loaded = {suite.name for suite in suites}
    others = set()
    for folder in {suite.path.parent for suite in suites}:
        for path in folder.iterdir():
            if is_suite_file(path.name):
                others.add(suite_name(path))

    accepted_suites = {key.suite for key in accepted} - loaded
    cassettes = CassetteFolder(project.cassettes)
    if accepted_suites or cassettes.has_other_suites(loaded):
        for path in find_suites(project.root, everywhere=True):
            name = suite_name(path)
            if name in accepted_suites or cassettes.has_suite(name):
                others.add(name)

    trials: list[Trial] = []
    for suite in suites:
        trials += suite.trials
    keys = frozenset(trial.key for trial in trials)
    return Declared(keys, frozenset(others - loaded), trials)


def refuse_namesakes(suites: Sequence[Suite], paths: Iterable[Path]) -> None:
    """Raises InputError for two suites of one name, which would share cassettes and results."""
    loaded = {suite.name: suite.path for suite in suites}
    for path in paths:
        first = loaded.get(suite_name(path))
        if first and path.exists() and not first.samefile(path):
            problem = f"a second suite is named {suite_name(path)} (the first: {shown_path(first)})"
            raise InputError(problem, "Rename one: they would share cassettes.", Location(path))
