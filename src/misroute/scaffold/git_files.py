"""The lines that `init` adds to .gitignore and .gitattributes."""

import json
from pathlib import Path

from misroute.core.errors import shown_path
from misroute.core.project import Project
from misroute.files.disk import read_bytes
from misroute.scaffold.newfiles import is_taken

_GENERATED = "linguist-generated"


def additions(project: Project) -> dict[Path, bytes]:
    """Returns the bytes to append to each of the two files: none, if it has its line."""
    latest = shown_path(project.latest, project.root)
    cassettes = f"{shown_path(project.cassettes, project.root)}/**"
    if " " in cassettes:
        cassettes = json.dumps(cassettes, ensure_ascii=False)
    ignore, attributes = project.root / ".gitignore", project.root / ".gitattributes"
    return {
        ignore: _addition(ignore, latest),
        attributes: _addition(attributes, cassettes, _GENERATED),
    }


def _addition(path: Path, pattern: str, attribute: str = "") -> bytes:
    """Returns the line in whatever line ends the file has. A line that unsets it is respected."""
    content = read_bytes(path) if is_taken(path) else b""
    for line in content.decode("utf-8-sig", "replace").splitlines():
        line = line.strip().lstrip("/")
        if attribute and line.startswith(pattern) and attribute in line:
            return b""
        if not attribute and line == pattern:
            return b""
    newline = b"\r\n" if b"\r\n" in content else b"\n"
    addition = f"{pattern} {attribute}".strip().encode() + newline
    if content and not content.endswith(b"\n"):
        addition = newline + addition
    return addition
