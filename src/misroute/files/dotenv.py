"""Reads the `.env` files in which an application may keep its secrets."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path

from misroute.core.jsontext import without_none

_NAMES = (".env.local", ".env")


def dotenv_variables(folder: Path) -> Iterator[dict[str, str]]:
    """Yields the variables of each such file in the folder and above it, the nearest first."""
    folder = folder.absolute()
    for holder in (folder, *folder.parents):
        for name in _NAMES:
            with contextlib.suppress(OSError):  # then the application can't read it either
                if (holder / name).is_file():
                    yield _read(holder / name)


def _read(path: Path) -> dict[str, str]:
    from dotenv import dotenv_values

    text = path.read_text("utf-8-sig", errors="replace")
    return without_none(dotenv_values(stream=io.StringIO(text)))
