"""The files on which a saved capture depends: those that git tracks, or the globs in `watch`."""

import glob
import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from misroute.apis import wire
from misroute.core.errors import InputError, shown_path
from misroute.files.disk import with_slashes
from misroute.files.git import listed_files
from misroute.files.project import Project, is_suite_file
from misroute.files.yamlfile import read_yaml
from misroute.suites.app import Application
from misroute.suites.case_files import files_of
from misroute.suites.finding import find_suites

_OWN_NAMES = (".gitignore", ".gitattributes", "suite.schema.json", "cases.schema.json")
_UNPROPOSED = (".", "readme", "changelog", "license", "test", "pytest.ini", "conftest.py")
_LIBRARIES = ("node_modules", "venv", "__pycache__")


def watched_files(app: Application, project: Project) -> dict[str, str]:
    """Returns the digest of each watched file, by its path from `cwd`."""
    names = _tracked(app)
    if app.watch:
        names = []
        for pattern in app.watch:
            names += _matching(pattern, app)
    digests = {}
    for name in _without_own(names, app, project):
        with suppress(OSError):  # it counts as gone
            digests[name] = _digest(app.cwd / name)
    return digests


def changed_files(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Returns the names of those that are edited, new or gone."""
    return sorted(name for name in {*before, *after} if before.get(name) != after.get(name))


def watch_problem(app: Application, files: Mapping[str, str]) -> str | None:
    """Says why no change to these watched files would prove nothing, if that is so."""
    for pattern in app.watch:
        if not _matching(pattern, app):
            return f"`{pattern}` under `watch` matches no file in {shown_path(app.cwd)}/"
    if not files:
        return f"{shown_path(app.cwd)}/ holds none of its files, and `watch` names none"
    return None


def proposed_watch(app: Application, project: Project) -> list[str]:
    """Returns globs for the application's files, less its tests and the usual notes."""
    patterns = set()
    for name in _without_own(_tracked(app), app, project):
        path = PurePosixPath(name)
        if path.parts[0].lower().startswith(_UNPROPOSED):
            continue
        if len(path.parts) > 1:
            patterns.add(f"{glob.escape(path.parts[0])}/**")
        elif path.suffix in {each.suffix for each in app.files} - {""}:
            patterns.add(f"*{path.suffix}")
        else:
            patterns.add(glob.escape(name))
    return sorted(patterns)


def _tracked(app: Application) -> list[str]:
    """Returns what git tracks under `cwd`, with the application's script if that is still new.

    Where git tracks nothing, it returns what a project would commit.
    """
    names = listed_files(app.cwd, "--recurse-submodules")
    if not names:
        return list(_untracked(app.cwd))
    if app.files:
        names += listed_files(app.cwd, "--others", "--exclude-standard", "--", *map(str, app.files))
    return names


def _untracked(top: Path) -> Iterator[str]:
    for folder, subfolders, files in os.walk(top):
        subfolders[:] = [name for name in subfolders if name[0] != "." and name not in _LIBRARIES]
        for name in files:
            if name[0] != "." and not name.endswith(".log") and os.path.isfile(f"{folder}/{name}"):
                yield shown_path(Path(folder, name), top)


def _matching(pattern: str, app: Application) -> list[str]:
    """Returns the files of a glob, or all those in a folder. It starts at `cwd`, or the suite."""
    for start in (app.cwd, app.at.path.parent):
        written = with_slashes(pattern)
        if (start / written).is_dir():
            written = f"{glob.escape(written)}/**"
        names = []
        for name in glob.glob(written, root_dir=start, recursive=True):
            path = Path(os.path.abspath(start / name))
            if path.is_file() and "__pycache__" not in path.parts:
                names.append(shown_path(path, app.cwd))
        if names:
            return names
    return []


def _without_own(names: Iterable[str], app: Application, project: Project) -> list[str]:
    """Leaves out misroute's own files: suites, cases, cassettes, reports and captures."""
    own = {project.cassettes, project.baseline, project.latest, project.scratch}
    if app.saved:
        own.add(app.saved)
    for suite in {app.at.path, *find_suites(project.root)}:
        own.update(files_of(suite))
        if capture := _capture_of(suite):
            own.add(capture)
    own = {path.resolve() for path in own}
    kept = []
    for name in sorted(set(names)):
        path = Path(os.path.normpath(app.cwd / name))
        is_named_so = is_suite_file(path.name) or path.name in _OWN_NAMES
        if not is_named_so and own.isdisjoint([path, *path.parents]):
            kept.append(name)
    return kept


def _capture_of(suite: Path) -> Path | None:
    try:
        content = read_yaml(suite)
    except InputError:  # which a run of that suite shows
        return None
    if saved := wire.as_object(wire.as_object(content).get("app")).get("saved"):
        return suite.parent / with_slashes(str(saved))
    return None


def _digest(path: Path) -> str:
    """Hashes a file of any size, whatever its line ends."""
    digest = hashlib.sha256()
    with path.open(encoding="latin-1") as file:
        while piece := file.read(1 << 20):
            digest.update(piece.encode("latin-1"))
    return digest.hexdigest()[:16]
