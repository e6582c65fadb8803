"""Finds and reads the `.env` files in which an application may keep its secrets."""

import contextlib
import io
import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from misroute.core import limits
from misroute.core.jsontext import without_none

USUAL_NAMES = (".env.local", ".env")

_ANY_NAME = re.compile(r"\.env[._-].+|.*\.env")
_EXAMPLE = re.compile(r"example|sample|template|\.(dist|tpl|tmpl|schema)$", re.I)
_NOT_SEARCHED = {"node_modules", "site-packages", "__pycache__", "cassettes"}
_MOST_FOLDERS = 2000


def dotenv_variables(folder: Path) -> Iterator[dict[str, str]]:
    """Yields the variables of the usual files in the folder and above it, the nearest first."""
    folder = folder.absolute()
    for holder in (folder, *folder.parents):
        for name in USUAL_NAMES:
            if os.path.isfile(holder / name):
                yield read_dotenv(holder / name)


def dotenv_files_around(folder: Path) -> Iterator[Path]:
    """Yields each such file, under whatever name, in the folder, below it and above it."""
    waiting = deque([folder])
    for _ in range(_MOST_FOLDERS):  # level by level, so that the limit cuts off only the deepest
        if not waiting:
            break
        files, folders = _look_in(waiting.popleft())
        yield from files
        waiting += folders
    for parent in folder.parents:
        yield from _look_in(parent)[0]


def read_dotenv(path: Path) -> dict[str, str]:
    """Returns a file's variables. If it can't be read, neither can the application read it."""
    from dotenv import dotenv_values

    with contextlib.suppress(OSError):
        if path.stat().st_size <= limits.MB:
            text = path.read_text("utf-8-sig", errors="replace")
            return without_none(dotenv_values(stream=io.StringIO(text)))
    return {}


def _look_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """Returns a folder's `.env` files, and those of its folders that are worth searching."""
    files, folders = [], []
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name
            if entry.is_dir(follow_symlinks=False):
                if not name.startswith(".") and name not in _NOT_SEARCHED:
                    folders.append(folder / name)
            elif _ANY_NAME.fullmatch(name) and not _EXAMPLE.search(name) and entry.is_file():
                files.append(folder / name)
    return sorted(files), sorted(folders)
