"""Notices that the latest run is judged although its files have changed since."""

import shlex

from misroute.core.errors import InputError, shown_path
from misroute.core.project import Project, is_suite_file
from misroute.core.text import count
from misroute.diffing.revisions import Side
from misroute.files.inputs import changed_inputs

_MOST_NAMES = 5


def why_outdated(side: Side, project: Project) -> InputError | None:
    """Names the latest run's files that have changed, if any. Any other report is meant to age."""
    if side.label != shown_path(project.latest):
        return None
    changed = changed_inputs(side.report.inputs, project.root)
    if not changed:
        return None
    names = ", ".join(changed[:_MOST_NAMES])
    if len(changed) > _MOST_NAMES:
        names += f" and {count(len(changed) - _MOST_NAMES, 'other')}"
    problem = f"files changed since the run in {side.label}, so it is out of date: {names}"
    return InputError(problem, f"Run pytest again first: {_command(side, project)}")


def as_warnings(outdated: InputError | None) -> list[str]:
    """Returns the warning of a command that only shows the run."""
    if outdated is None:
        return []
    return [f"{outdated.problem}. {outdated.remedy}"]


def _command(side: Side, project: Project) -> str:
    """Returns the command that runs the report's suites."""
    folders = set()
    for name in side.report.inputs:
        if is_suite_file(name):
            folders.add(shown_path((project.root / name).parent) + "/")
    return shlex.join(["pytest", *sorted(folders)])
