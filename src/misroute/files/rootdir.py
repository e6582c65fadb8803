"""Finds the project that pytest would find, from any of its folders."""

import configparser
import tomllib
from pathlib import Path
from typing import Any

from misroute.core.errors import InputError, Location
from misroute.core.project import Project
from misroute.files.disk import read_text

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
# it was run, which the others then show.
_MARKERS = (
    ("pyproject.toml",),
    ("setup.py",),
    ("reports/latest.json", "reports/baseline.json", ".git"),
)


def find_project(start: Path | None = None) -> Project:
    here = (start or Path.cwd()).resolve()
    folders = [here, *here.parents]
    for folder in folders:
        if (options := pytest_options(folder)) is not None:
            return _project(folder, options)
    marked = (f for names in _MARKERS for f in folders if any((f / n).exists() for n in names))
    return _project(next(marked, here), {})


def pytest_options(folder: Path) -> dict[str, Any] | None:
    """The ini options of the pytest configuration in this folder, if it has one."""
    for name, section in _SECTIONS.items():
        if (folder / name).is_file():
            options = _read_section(folder / name, section)
            if options is not None or name.lstrip(".").startswith("pytest."):
                return options or {}
    return None


def _project(root: Path, options: dict[str, Any]) -> Project:
    folders = (str(options.get(f"misroute_{name}", name)) for name in ("cassettes", "reports"))
    return Project(root, *(root / folder for folder in folders))


def _read_section(path: Path, section: str) -> dict[str, Any] | None:
    try:
        if path.suffix != ".toml":
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            parser.read_string(read_text(path))
            return dict(parser[section]) if parser.has_section(section) else None
        table: Any = tomllib.loads(read_text(path))
    except (configparser.Error, tomllib.TOMLDecodeError) as error:
        problem = f"can't read pytest's configuration: {str(error).splitlines()[0]}"
        raise InputError(problem, "Mend the file.", Location(path)) from None
    for key in section.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    return dict(table.get("ini_options", table)) if isinstance(table, dict) else None
