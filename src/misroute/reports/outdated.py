"""Warns when the latest run is judged although its files have changed since."""

from misroute.core.errors import shown_path
from misroute.core.project import Project
from misroute.core.text import count
from misroute.files.inputs import changed_inputs
from misroute.reports.revisions import Side

_MOST_NAMES = 5


def outdated_warnings(side: Side, project: Project) -> list[str]:
    """Returns a warning that names the changed files, or none. Any other report is meant to age."""
    if side.label != shown_path(project.latest):
        return []
    changed = changed_inputs(side.report.inputs, project.root)
    if not changed:
        return []
    names = ", ".join(changed[:_MOST_NAMES])
    if len(changed) > _MOST_NAMES:
        names += f" and {count(len(changed) - _MOST_NAMES, 'other')}"
    problem = f"files changed since the run in {side.label}, so it may be out of date: {names}"
    return [f"{problem}. Run pytest again first."]
