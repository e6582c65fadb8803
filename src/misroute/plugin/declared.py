"""Which suites exist besides the ones that pytest was pointed at."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from misroute.cassettes.store import Store
from misroute.core.errors import InputError, Location, shown_path
from misroute.core.project import Project, is_suite_file, suite_name
from misroute.engine.baseline import Baseline, Declared
from misroute.suites.loading import find_suites
from misroute.suites.suite import Suite


def find_declared(suites: Sequence[Suite], baseline: Baseline, project: Project) -> Declared:
    """Another suite counts if it lies beside a loaded one, or has cassettes or a baseline here.

    So a suite that is only some test's fixture doesn't leave every run incomplete, and the
    project is searched only when something points to a suite that wasn't loaded.
    """
    loaded = {suite.name for suite in suites}
    folders = {suite.path.parent for suite in suites}
    others = {
        suite_name(p) for folder in folders for p in folder.iterdir() if is_suite_file(p.name)
    }
    accepted = {key.suite for key in baseline.results} - loaded
    store = Store(project.cassettes)
    if accepted or store.has_other_suites(loaded):
        found = set(map(suite_name, find_suites(project.root, everywhere=True)))
        others |= {name for name in found if name in accepted or store.has_suite(name)}
    keys = frozenset(trial.key for suite in suites for trial in suite.trials)
    return Declared(keys, frozenset(others - loaded))


def refuse_namesakes(suites: Sequence[Suite], paths: Iterable[Path]) -> None:
    """Two suites of one name would overwrite each other's cassettes and baseline entries."""
    loaded = {suite.name: suite.path for suite in suites}
    for path in paths:
        first = loaded.get(suite_name(path))
        if first and path.exists() and not first.samefile(path):
            problem = f"a second suite is named {suite_name(path)} (the first: {shown_path(first)})"
            raise InputError(problem, "Rename one: they would share cassettes.", Location(path))
