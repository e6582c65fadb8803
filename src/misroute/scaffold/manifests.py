"""What a project's own files say about installing it: its package manager, and its Python."""

import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from misroute.apis.wire import as_object
from misroute.core.errors import InputError
from misroute.files.disk import read_text

USUAL_PYTHON = "3.13"
_PYTHONS = (USUAL_PYTHON, "3.12", "3.11", "3.14", "3.10", "3.9", "3.8")  # the likeliest first
_PYTHON_FILES = (
    "pyproject.toml",
    "setup.py",
    "Pipfile",
    "*requirements*.txt",
    "requirements/*.txt",
)
_LOCK_FILES = {"uv": "uv.lock", "poetry": "poetry.lock", "pdm": "pdm.lock", "pipenv": "Pipfile"}
_NODE_LOCK_FILES = {
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
}
_NAMES_MISROUTE = re.compile(r"^(?!\s*#).*\bmisroute\b", re.M)


def nearest(folder: Path, top: Path, *patterns: str) -> Path | None:
    """Returns the first such file in this folder, or else in one above it, up to `top`."""
    for each in (folder, *folder.parents):
        if each.is_relative_to(top):
            for pattern in patterns:
                for path in each.glob(pattern):
                    return path
    return None


def text_of(path: Path | None) -> str:
    if path is not None:
        with suppress(InputError):
            return read_text(path)
    return ""


def _toml(path: Path, *keys: str) -> dict[str, Any]:
    try:
        table = tomllib.loads(text_of(path))
    except tomllib.TOMLDecodeError:
        return {}
    for key in keys:
        table = as_object(table.get(key))
    return table


class PythonProject:
    """The Python project in a folder, or the nearest one above it."""

    def __init__(self, folder: Path, top: Path) -> None:
        self.folder = folder
        if found := nearest(folder, top, *_PYTHON_FILES):
            self.folder = found.parent
            if found.match("requirements/*.txt") and found.parent != folder:
                self.folder = found.parent.parent
        self.version_file = nearest(self.folder, top, ".python-version")
        self.workspace = self.folder  # where its lock file and its .venv are
        lock = nearest(self.folder, top, "uv.lock")
        if lock and self._table("project"):
            members = _toml(lock.parent / "pyproject.toml", "tool", "uv", "workspace").get(
                "members"
            )
            if any(self.folder.match(str(member)) for member in members or []):
                self.workspace = lock.parent

    def has(self, name: str) -> bool:
        return (self.workspace / name).is_file()

    @property
    def manager(self) -> str:
        for manager, name in _LOCK_FILES.items():
            if self.has(name):
                return manager
        for manager in _LOCK_FILES:
            if manager in self._table("tool"):
                return manager
        return "pip"

    @property
    def is_package(self) -> bool:
        return bool(self._table("project")) or self.has("setup.py")

    @property
    def pinned_python(self) -> str | None:
        """The version in `.python-version`, such as 3.12."""
        found = re.search(r"^[a-z@-]*(3\.\d+)", text_of(self.version_file), re.M)
        return found[1] if found else None

    @property
    def python(self) -> str:
        """The version that it pins, or else one that it allows."""
        if self.pinned_python:
            return self.pinned_python
        allowed = (
            self._table("project").get("requires-python")
            or self._table("tool", "poetry", "dependencies").get("python")
            or _toml(self.folder / "Pipfile", "requires").get("python_version")
        )
        # Poetry's ^3.10 and ~3.10, and a bare 3.10, in the standard's words.
        allowed = re.sub(r"^~?(3\.\d+)[.\d*]*$", r"==\1.*", str(allowed or "").replace("^", ">="))
        with suppress(InvalidSpecifier):
            for version in _PYTHONS:
                if f"{version}.99" in SpecifierSet(allowed):
                    return version
        return USUAL_PYTHON

    @property
    def misroute_files(self) -> list[str]:
        """The requirements files that list misroute."""
        paths = [*self.folder.glob("*requirements*.txt"), *self.folder.glob("requirements/*.txt")]
        names = []
        for path in sorted(paths):
            if self.manager == "pip" and _NAMES_MISROUTE.search(text_of(path)):
                names.append(path.relative_to(self.folder).as_posix())
        return names

    @property
    def misroute_extra(self) -> str | None:
        return next(iter(self._listing("project", "optional-dependencies")), None)

    @property
    def misroute_group(self) -> str | None:
        groups = self._listing("dependency-groups") + self._listing("tool", "poetry", "group")
        groups += self._listing("tool", "pdm", "dev-dependencies")
        for manager in ("poetry", "uv"):
            if "dev-dependencies" in self._listing("tool", manager):
                groups.append("dev")
        if "misroute" in _toml(self.folder / "Pipfile", "dev-packages"):
            groups.append("dev")
        return next(iter(groups), None)

    @property
    def depends_on_misroute(self) -> bool:
        """Whether the project itself does, so that it can't be installed without."""
        return "dependencies" in self._listing("project") + self._listing(
            "tool", "poetry"
        ) or "misroute" in _toml(self.folder / "Pipfile", "packages")

    @property
    def lists_misroute(self) -> bool:
        is_optional = self.misroute_files or self.misroute_extra or self.misroute_group
        return bool(is_optional) or self.depends_on_misroute

    def _listing(self, *keys: str) -> list[str]:
        """Returns the keys of a table in pyproject.toml under which misroute is named."""
        table = self._table(*keys)
        return [key for key, value in table.items() if _NAMES_MISROUTE.search(str(value))]

    def _table(self, *keys: str) -> dict[str, Any]:
        return _toml(self.folder / "pyproject.toml", *keys)


class NodeProject:
    """The project of a package.json, which may be one of a workspace's."""

    def __init__(self, manifest: Path, top: Path) -> None:
        self.folder = self.workspace = manifest.parent
        self.version_file = nearest(self.folder, top, ".nvmrc", ".node-version")
        self.has_build = bool(re.search(r'"build"\s*:\s*"', text_of(manifest)))
        self.is_locked = False
        self.manager = "npm"
        if named := re.search(r'"packageManager"\s*:\s*"(pnpm|yarn|bun)@', text_of(manifest)):
            self.manager = named[1]
        lock = nearest(self.folder, top, *_NODE_LOCK_FILES)
        if lock and (lock.parent == self.folder or _is_node_workspace(lock.parent)):
            self.workspace = lock.parent
            self.is_locked = True
            self.manager = _NODE_LOCK_FILES[lock.name]


def _is_node_workspace(folder: Path) -> bool:
    has_list = '"workspaces"' in text_of(folder / "package.json")
    return has_list or (folder / "pnpm-workspace.yaml").is_file()
