"""Finds the project that pytest would find, from any of its folders."""

import configparser
import os
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from misroute.core.errors import InputError, Location
from misroute.files.disk import read_text
from misroute.files.project import Project

# pytest's configuration files in its own order, each with the section that makes it count.
_SECTIONS = {
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "pyproject.toml": "tool.pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
# Without one, pytest takes the folder of one of the first two. Else it takes the folder in which
# it was run, which its reports then show.
_MARKERS = (("pyproject.toml",), ("setup.py",), ("reports/latest.json", "reports/baseline.json"))
_NORECURSEDIRS = "*.egg .* _darcs build CVS dist node_modules venv {arch}"  # pytest's default


def find_project(start: Path | None = None) -> Project:
    """Returns the project around a folder. Where nothing marks one, a repository's top will do."""
    here = (start or Path.cwd()).resolve()
    markers = [*_MARKERS[:-1], (*_MARKERS[-1], ".git")]
    return _marked_project(here, markers) or _project(here, {})


def project_of(paths: Sequence[Path]) -> Project:
    """Returns the project that pytest would choose if it were given these absolute paths."""
    here = Path.cwd()
    shared = Path(os.path.commonpath(paths or [here]))
    if project := _marked_project(shared.resolve(), _MARKERS):
        return project
    # Nothing marks a root, so it is the folder that the paths share with the working one.
    root = Path(os.path.commonpath([here, shared]))
    if root == root.parent:
        root = shared
        if not shared.is_dir():
            root = shared.parent
    return project_at(root)


def project_at(root: Path) -> Project:
    """Returns the project whose root is this very folder."""
    if not root.is_dir():
        raise InputError(f"there is no folder {root}", "Give the project's folder as `root`.")
    return _project(root.resolve(), pytest_options(root) or {})


def unsearched_folders(folder: Path) -> list[str]:
    """Returns the patterns of `norecursedirs` that hold in this folder."""
    for parent in (folder, *folder.parents):
        if (options := pytest_options(parent)) is not None:
            patterns = options.get("norecursedirs", _NORECURSEDIRS)
            if isinstance(patterns, list):
                return [str(pattern) for pattern in patterns]
            return [pattern.strip("'\"") for pattern in str(patterns).split()]
    return _NORECURSEDIRS.split()


def _marked_project(start: Path, markers: Sequence[Sequence[str]]) -> Project | None:
    folders = [start, *start.parents]
    for folder in folders:
        if (options := pytest_options(folder)) is not None:
            return _project(folder, options)
    for names in markers:
        for folder in folders:
            if any((folder / name).exists() for name in names):
                return _project(folder, {})
    return None


def pytest_options(folder: Path) -> dict[str, Any] | None:
    """Returns the ini options of the pytest configuration in this folder, if it has one."""
    for name, section in _SECTIONS.items():
        if (folder / name).is_file():
            options = _read_section(folder / name, section)
            if options is not None or name.lstrip(".").startswith("pytest."):
                return options or {}
    return None


def _project(root: Path, options: dict[str, Any]) -> Project:
    cassettes = root / str(options.get("misroute_cassettes", "cassettes"))
    reports = root / str(options.get("misroute_reports", "reports"))
    return Project(root, cassettes, reports)


def _read_section(path: Path, section: str) -> dict[str, Any] | None:
    try:
        if path.suffix != ".toml":
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(read_text(path))
            if not parser.has_section(section):
                return None
            return dict(parser[section])
        table: Any = tomllib.loads(read_text(path))
    except (configparser.Error, tomllib.TOMLDecodeError) as error:
        problem = f"can't read pytest's configuration: {str(error).splitlines()[0]}"
        raise InputError(problem, "Mend the file.", Location(path)) from None
    for key in section.split("."):
        table = table.get(key)
        if not isinstance(table, dict):
            return None
    return dict(table.get("ini_options", table))
