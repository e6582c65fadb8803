"""Adds an import's cases to a suite that exists. All of them, or none."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from misroute.core.jsontext import digest
from misroute.experiments.choosing import choose_suite
from misroute.files.disk import as_if_written
from misroute.files.editing import EditedFiles
from misroute.files.rootdir import find_project, project_of
from misroute.importers.keys import mask_secrets, project_vault
from misroute.importers.layout import case_ids, case_text, entry_of
from misroute.importers.new_cases import BadRows, Imported, NewCase, Remarks
from misroute.importers.proving import note_problems
from misroute.importers.target import Target
from misroute.importers.updating import Updates, update_cases
from misroute.suites.case_files import place_for_cases
from misroute.suites.editing import append_cases
from misroute.suites.suite import Suite


@dataclass(frozen=True)
class Added:
    """What an import added to a suite."""

    suite: Path
    files: list[Path]  # those that changed
    cases: dict[str, NewCase]  # by id
    notes: list[str]


def import_into(read: Callable[[Target], Imported], file: Path, suite: Path) -> Added:
    """Appends the cases of `file` that the suite lacks. `suite` is its path or its name."""
    path = choose_suite(suite, find_project()).resolve()
    project = project_of([path])
    # The lock lies outside the project, in which a refusal must leave no file.
    with FileLock(Path(tempfile.gettempdir(), f"misroute-{digest(str(project.root))}.lock")):
        target = Target(path, project, may_be_empty=True)
        imported = read(target)
        imported.require_cases(file)
        mask_secrets(imported, project_vault(path.parent, project.root))
        remarks = Remarks()
        files = EditedFiles()
        updates = Updates(imported.cases)
        if imported.known_cases != "keep":
            updates = update_cases(imported, target, files, remarks)
            imported.notes.insert(0, updates.summary)
        cases = dict(zip(case_ids(updates.lacking, target.cases), updates.lacking, strict=True))
        if cases:
            imported.notes += _lend_input(updates.lacking, target.suite)
            place = place_for_cases(path, project)
            entries = "".join(case_text(entry_of(*each), each[1]) for each in cases.items())
            files.new[place] = append_cases(files.text(place), place, entries)
        changed = []
        if files.new:
            bad = BadRows()
            rows = {case_id: case.at for case_id, case in (cases | updates.updated).items()}
            with as_if_written(files.new):
                note_problems(Target(path, project).suite, rows, bad)
            bad.refuse()
            changed = files.write(project)
    return Added(path, changed, cases, imported.notes + remarks.notes())


def _lend_input(cases: list[NewCase], suite: Suite) -> list[str]:
    """Gives each case the first one's `input`, if the application can't start without any."""
    if not (suite.app and any(name.startswith("input.") for name in suite.app.placeholders)):
        return []
    first = suite.cases[0]
    for case in cases:
        case.checks["input"] = first.input
    return [f"The application needs an `input`, so the new cases have that of `{first.id}`."]
