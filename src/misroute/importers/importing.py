"""Writes a new suite with an import's cases: all its files, or none."""

import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, shown_path
from misroute.files.disk import Content, as_bytes
from misroute.importers.keys import mask_secrets, project_vault
from misroute.importers.layout import Entry, Layout, grouped, tools_text
from misroute.importers.new_cases import BadRows, Imported
from misroute.importers.proving import note_problems
from misroute.scaffold.init import rooted_project
from misroute.scaffold.models import ModelOptions, NewModel, choose_model
from misroute.scaffold.new_files import create, is_taken, new_folder, schema_files
from misroute.scaffold.sources import Source, load_source
from misroute.suites.loading import read_suite

Reader = Callable[[Catalogue | None], Imported]
_LONGEST_NAME = 60
_PROVED_AT_ONCE = 0.01  # of a full case file; a loaded case takes far more memory than a new one


@dataclass(frozen=True)
class ImportSummary:
    """What an import wrote."""

    cases: int
    paths: list[Path]  # the files, and the folder of tools
    notes: list[str]
    model: NewModel


def import_cases(
    read: Reader,
    file: Path,
    *,
    out: Path,
    name: str | None,
    tools: str | None,
    options: ModelOptions,
) -> ImportSummary:
    """`tools` is a source, as it was typed. `read` is given its catalogue, and reads `file`."""
    name = _suite_name(name or file.stem)
    folder = out.absolute()
    suite = folder / f"{name}.eval.yaml"
    project = rooted_project()
    root = project.root if project else Path.cwd()
    _require_free(suite)
    vault = project_vault(folder, root)
    with new_folder(folder):
        source = None
        if tools:
            source = load_source(tools, suite, root)
            imported = read(source.catalogue)
        else:
            imported = read(None)
        imported.require_cases(file)
        mask_secrets(imported, vault)
        model = choose_model(options, imported.model)
        layout = Layout(name, imported.cases, model.declared)
        _prove(layout, source, file)
        files = layout.files(folder, source.declared if source else None)
        for path, content in files.items():
            if not _is_written(path, content):
                _require_free(path)
        create({**_missing_schemas(folder), **files})

    notes = imported.notes + model.notes
    top_level = {folder / path.relative_to(folder).parts[0] for path in files}
    return ImportSummary(len(layout.entries), sorted(top_level), notes, model)


def _missing_schemas(folder: Path) -> dict[Path, str]:
    """Returns the schemas for editors that no earlier suite has brought."""
    missing = {}
    for path, text in schema_files(folder).items():
        if not is_taken(path):
            missing[path] = text
    return missing


def _suite_name(text: str) -> str:
    """Returns the text as a name that is safe in a file's name."""
    name = re.sub(r"[^\w-]+", "-", text).strip("-")
    return name[:_LONGEST_NAME] or "imported"


def _require_free(path: Path) -> None:
    if is_taken(path):
        remedy = "Nothing is overwritten: choose another --out or --name, or remove it."
        raise InputError(f"{shown_path(path)} exists", remedy)


def _is_written(path: Path, content: Content) -> bool:
    """Whether the very file is there, as after an import that was killed just before its end."""
    return path.is_file() and path.read_bytes() == as_bytes(content)


def _prove(layout: Layout, source: Source | None, file: Path) -> None:
    """Loads the files in a scratch folder. A fault is reported at the row that led to it."""
    bad = BadRows()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        if source:  # it has been loaded once, and may work only from its own place
            files = layout.files_around([layout.case_file], folder, layout.tools_file)
            files[folder / layout.tools_file] = tools_text(source.catalogue)
        else:
            files = layout.files_around([layout.case_file], folder, None)
        create(files)
        for entries in grouped(layout.entries, _PROVED_AT_ONCE):
            cases = folder / layout.case_file
            create({cases: [entry.text for entry in entries]})
            try:
                suite = read_suite(folder / layout.suite_file, folder)
            except InputError as error:
                at = _origin(error, cases, entries) or Location(file)
                raise InputError(error.problem, error.remedy, at) from None
            note_problems(suite, {entry.id: entry.at for entry in entries}, bad)
    bad.refuse()


def _origin(error: InputError, cases: Path, entries: list[Entry]) -> Location | None:
    """Returns the row of the imported file that led to an error in the case file."""
    if error.at is None or error.at.path != cases or error.at.line is None:
        return None
    line = 0
    for entry in entries:
        line += entry.text.count("\n")
        if line >= error.at.line:
            return entry.at
    return None
