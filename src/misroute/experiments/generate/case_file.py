"""The case file that drafts are appended to. None of its earlier bytes ever changes."""

import re
import textwrap
from pathlib import Path

import yaml

from misroute.core.errors import InputError, Location, shown_path
from misroute.core.jsontext import JsonObject
from misroute.files import yamlfile
from misroute.files.disk import read_bytes, write_together, writing
from misroute.files.project import is_suite_file

_MARK = "model-labelled"
_FIRST_ENTRY = re.compile(r"^\ufeff?( *)-\s", re.MULTILINE)


def check_name(path: Path) -> None:
    if is_suite_file(path.name) or path.suffix.lower() not in (".yaml", ".yml"):
        problem = f"{shown_path(path)} is not the name of a case file"
        raise InputError(problem, "Give --output a name such as cases/generated.yaml.")


class CaseFile:
    def __init__(self, path: Path, writer: str) -> None:
        """Raises InputError unless a case can be appended to the file. It writes nothing."""
        self.path = path
        lines = [
            f"Cases tagged `generated` are {_MARK}: `misroute generate` had {writer} draft them.",
            "Read each, correct what is wrong, and delete its `draft: true` to make it count.",
            "A tag `or:NAME` means that a second opinion expected NAME instead. You decide.",
        ]
        self._header = "".join(map(yamlfile.comment, lines))
        before = self._text()
        sample = {"id": "sample", "prompt": "sample"}
        if _entries(self._with(before, [sample])) != [*(_entries(before) or []), sample]:
            problem = "a case can't be appended to this file"
            remedy = "It must be a list with `- ` before each case. Or choose another --output."
            raise InputError(problem, remedy, Location(path))

    def append(self, cases: list[JsonObject]) -> None:
        """Appends all the cases in one step, to the file as it is now."""
        if not cases:
            return
        remedy = "Mend that, and run it again. No answer is lost."
        with writing(self.path, remedy):
            self.path.parent.mkdir(parents=True, exist_ok=True)
        write_together({self.path: self._with(self._text(), cases)}, remedy)

    def _text(self) -> str:
        """Returns the file as it is, with its BOM and its line ends."""
        if not self.path.exists():
            return ""
        try:
            return read_bytes(self.path).decode()
        except UnicodeDecodeError:
            remedy = "Save it as UTF-8, or choose another --output."
            raise InputError("the file is not UTF-8 text", remedy, Location(self.path)) from None

    def _with(self, before: str, cases: list[JsonObject]) -> str:
        addition = "\n".join(yamlfile.block([case]) for case in cases)
        if first := _FIRST_ENTRY.search(before):
            addition = textwrap.indent(addition, first[1])
        if _MARK not in before:
            addition = f"{self._header}\n{addition}"
        if before.strip():
            addition = "\n" + addition
        if before and not before.endswith("\n"):
            addition = "\n" + addition
        if "\r\n" in before:
            addition = addition.replace("\n", "\r\n")
        return before + addition


def _entries(text: str) -> list[object] | None:
    try:
        content = yaml.load(text, Loader=yaml.CBaseLoader)
    except yaml.YAMLError:
        return None
    if isinstance(content, list):
        return content
    return None
