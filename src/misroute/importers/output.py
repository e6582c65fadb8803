"""Runs an importer, proves its files with the real loader, and only then puts them in place."""

import bisect
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, shown_path
from misroute.files.yamlfile import as_json, read_yaml
from misroute.importers.drafts import BadRows, Imported
from misroute.importers.layout import Layout, tools_text
from misroute.scaffold.newfiles import create, is_taken, new_folder
from misroute.scaffold.sources import Source, load_source
from misroute.scaffold.texts import ModelChoice, schema_files
from misroute.suites.loading import load_suite

Reader = Callable[[Catalogue | None], Imported]
_LINE_OF_CASE = re.compile(r" \(line \d+\)\. ")


@dataclass(frozen=True)
class Written:
    cases: int
    paths: list[Path]  # the files, and the folder of tools
    notes: list[str]
    model: dict[str, object]


def run_import(
    read: Reader, file: Path, suite: Path, tools: str | None, choice: ModelChoice, root: Path
) -> Written:
    """`read` reads `file`, given the catalogue of `tools`, which is a source as it was typed."""
    folder = suite.parent
    _require_free([suite])
    with new_folder(folder):
        source = load_source(tools, suite, root) if tools else None
        imported = read(source.catalogue if source else None)
        if not imported.drafts:
            remedy = "\n  ".join(imported.notes) or "Add a row below the header."
            raise InputError("there are no cases to import", remedy, Location(file))
        model = choice.settings(imported.model)
        layout = Layout(suite.name.removesuffix(".eval.yaml"), imported.drafts, model)
        _prove(layout, source, file)
        files = layout.files(folder, source.declared if source else None)
        _require_free(list(files))
        create({p: text for p, text in schema_files(folder).items() if not is_taken(p)} | files)
    paths = sorted({path if path.parent == folder else path.parent for path in files})
    return Written(len(imported.drafts), paths, imported.notes, model)


def _require_free(paths: list[Path]) -> None:
    for path in filter(is_taken, paths):
        remedy = "Nothing is overwritten: choose another --out or --name, or remove it."
        raise InputError(f"{shown_path(path)} exists", remedy)


def _prove(layout: Layout, source: Source | None, file: Path) -> None:
    """Loads the files in a scratch folder. A fault is reported at the row that led to it."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        files = layout.files(folder, layout.tools_file if source else None)
        if source:  # it has been loaded once, and may work only from its own place
            files[folder / layout.tools_file] = tools_text(source.catalogue)
        create(files)
        try:
            read_back = read_yaml(folder / layout.case_file)
            suite = load_suite(folder / layout.suite_file, folder)
        except InputError as error:
            raise InputError(error.problem, error.remedy, _origin(error, layout, file)) from None
    bad = BadRows()
    for entry, case, trial in zip(layout.entries, read_back, suite.trials, strict=True):
        with bad.noting():
            if trial.problem:
                problem, hint = _LINE_OF_CASE.split(trial.problem, maxsplit=1)
                raise InputError(problem, hint, entry.draft.at)
            if (as_json(case), trial.setup.system) != (as_json(entry.case), entry.draft.system):
                problem = "a case file can't hold a value here, such as a number of 100 digits"
                raise InputError(problem, "Change it, or remove the line.", entry.draft.at)
    bad.refuse()


def _origin(error: InputError, layout: Layout, file: Path) -> Location:
    if error.at is None or error.at.path.name != layout.case_file or error.at.line is None:
        return Location(file)
    after = bisect.bisect_right(layout.entries, error.at.line, key=lambda entry: entry.line)
    return layout.entries[max(after - 1, 0)].draft.at
