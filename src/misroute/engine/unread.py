"""The suites and case files that a run leaves out by mistake. They make it red."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from misroute.cassettes.store import Store
from misroute.core.errors import InputError
from misroute.core.project import Project
from misroute.core.results import Result
from misroute.engine.declared import Declared
from misroute.engine.losses import Gap
from misroute.suites.case_files import files_of
from misroute.suites.finding import find_suites
from misroute.suites.left_out import may_be_misnamed, misnamed_suites, unread_cases
from misroute.suites.suite import Suite

_MOST_PROMPTS = 200  # that a file is searched for
_MOST_FILES = 5  # that a refusal names


def find_misnamed(
    suites: Sequence[Suite],
    passed_over: Iterable[Path],
    declared: Declared,
    removed: Sequence[Result],
    project: Project,
) -> list[Gap]:
    """Looks near the suites, and in all of the project if a suite that it had is gone."""
    seen = [path for path in passed_over if "eval" in f"{path.parent.name}/{path.name}".lower()]
    for folder in {suite.path.parent for suite in suites}:
        seen += folder.glob("*")
    existing = {*declared.labels, *declared.other_suites}
    has_orphans = Store(project.cassettes).has_other_suites(existing)
    if has_orphans or any(result.suite not in existing for result in removed):
        seen += find_suites(project.root, named=may_be_misnamed)
    root = project.root.resolve()
    gaps = []
    for path, error in misnamed_suites(seen).items():
        if not (path.is_relative_to(root) and _is_set_aside(path.relative_to(root))):
            gaps.append(Gap(path, "unread", error))
    return gaps


def find_unread_cases(
    suites: Sequence[Suite], inputs: Collection[Path], removed: Sequence[Result], root: Path
) -> list[Gap]:
    """`inputs` are the files that the suites read. One that another suite reads is not unread."""
    read = {path.resolve() for path in inputs}
    prompts = [result.prompt for result in removed[:_MOST_PROMPTS] if result.prompt]
    unread: dict[Path, InputError] = {}
    for suite in suites:
        for pattern in suite.case_patterns:
            unread = unread_cases(suite.path, pattern, read, prompts) | unread
    if unread:
        for path in find_suites(root, everywhere=True):
            for file in files_of(path):
                unread.pop(file, None)
    return [Gap(path, "unread", unread[path]) for path in sorted(unread)]


def refuse_changes(unread: Sequence[Gap], action: str) -> None:
    """Raises InputError if a file is unread, as its cassettes and results would be deleted."""
    if unread:
        problem = f"{action} was refused, and nothing was changed, as a file is unread"
        remedy = "\n  ".join(f"{g.error.problem}. {g.error.remedy}" for g in unread[:_MOST_FILES])
        raise InputError(problem, remedy)


def _is_set_aside(path: Path) -> bool:
    return any(part.startswith("_") for part in path.parts)
