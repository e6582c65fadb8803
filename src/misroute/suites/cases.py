"""Reads a suite's `cases`: paths, globs and inline cases."""

import glob
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject, digest
from misroute.core.messages import last_prompt
from misroute.core.project import is_suite_file
from misroute.core.steps import Step
from misroute.core.text import shorten
from misroute.core.trials import Case, Sampling
from misroute.files.inputs import note_input
from misroute.files.yamlfile import locate, read_yaml
from misroute.sources.loading import load_catalogue
from misroute.sources.python import PythonSources
from misroute.suites import specs
from misroute.suites.expectations import ExpectationReader, Fields, Placed, entries_of, fields_of
from misroute.suites.history import read_messages
from misroute.suites.system import read_system

_LONGEST_SLUG = 60
_WHOLE_FOLDER = re.compile(r"(?P<folder>.*/)?\*(\.y[a*]?ml)?")


def slug(prompt: str) -> str:
    """Returns a case's default id: the prompt's words, in any script, joined by hyphens."""
    text = unicodedata.normalize("NFKC", prompt).lower()
    letters = list(text)
    for index, char in enumerate(letters):
        if unicodedata.category(char)[0] not in "LNM":  # letters, numbers and marks
            letters[index] = " "
    words = "-".join("".join(letters).split())
    if 0 < len(words) <= _LONGEST_SLUG:
        return words
    ending = f"-{digest(prompt)[:6]}"
    start = words[: _LONGEST_SLUG - len(ending)].rstrip("-") or "case"
    return start + ending


class CaseReader:
    def __init__(self, python: PythonSources, sampling: Sampling) -> None:
        self._python = python
        self._sampling = sampling
        self._expectations = ExpectationReader(python)
        self._catalogues: dict[tuple[Path, str], Catalogue] = {}

    def read_all(self, declared: Any, at: Location) -> list[Case]:
        cases: dict[str, Case] = {}
        derived: list[Case] = []  # the cases that have no `id` of their own
        for entry, where in _case_entries(declared, at):
            case = self._read(entry, where)
            if entry.get("id") is None:
                derived.append(case)
            if case.id in cases:
                raise _repeated_id(cases[case.id], case, derived)
            cases[case.id] = case
        if not cases:
            remedy = "List case files or cases under `cases`, and put a case in them."
            raise InputError("the suite has no cases", remedy, at)
        return list(cases.values())

    def _read(self, entry: Any, at: Location) -> Case:
        spec = specs.CaseSpec.read(entry, at, "a case")
        fields = fields_of(entry, at)
        messages = _messages(spec, fields, at)
        overrides: dict[str, Any] = {}
        if "tools" in fields:
            overrides["catalogue"] = self._catalogue(*fields["tools"])
        if "system" in fields:
            overrides["system"] = read_system(*fields["system"], self._python)
        recheck = spec.recheck
        if recheck is None:
            recheck = self._sampling.recheck
        sampling = Sampling(
            spec.samples or self._sampling.samples,
            spec.pass_rate or self._sampling.pass_rate,
            recheck,
            self._sampling.retest,
            spec.pass_rate is not None or self._sampling.is_rate_written,
        )
        return Case(
            id=spec.id or slug(last_prompt(messages)),
            at=at,
            messages=messages,
            steps=self._expectations.steps(fields, at),
            variant_steps=dict(self._variant_steps(fields)),
            sampling=sampling,
            tags=list(dict.fromkeys(spec.tags)),
            critical=spec.critical,
            overrides=overrides,
        )

    def _variant_steps(self, fields: Fields) -> Iterator[tuple[str, tuple[Step, ...]]]:
        if "variants" not in fields:
            return
        for name, (entry, at) in named_entries(*fields["variants"], "variants").items():
            specs.ExpectationsSpec.read(entry, at, "a case's variant")
            kept = dict(fields)
            if "expect" in entry or "steps" in entry:
                for key in ("expect", "steps", "reply"):
                    kept.pop(key, None)
            yield name, self._expectations.steps(kept | fields_of(entry, at), at)

    def _catalogue(self, declared: Any, at: Location) -> Catalogue:
        key = (at.path.parent, repr(declared))
        if key not in self._catalogues:
            self._catalogues[key] = load_catalogue(declared or [], at, self._python)
        return self._catalogues[key]


def _repeated_id(first: Case, second: Case, derived: list[Case]) -> InputError:
    """Returns the error for two cases with one id, and says where an unwritten id came from."""
    problem = f"the id `{second.id}` is used twice: here and at {first.at}"
    prompts = []
    for case in derived:
        if case.id == second.id:
            prompts.append(f"`{shorten(last_prompt(case.messages), 60)}`")
    if not prompts:
        return InputError(problem, "Give one of the two cases another `id`.", second.at)
    if len(prompts) == 1:
        problem += f". One of them has no `id`, so it was derived from the prompt {prompts[0]}"
        return InputError(problem, "Add `id:` to that case, with another name.", second.at)
    both = " and ".join(prompts)
    problem += f". Neither has an `id`, so their ids were derived from the prompts {both}"
    remedy = "Add `id:` to one of them. A derived id keeps only letters and digits, in lower case."
    return InputError(problem, remedy, second.at)


def named_entries(value: Any, at: Location, key: str) -> Fields:
    """Returns the entries of the mapping that was written under `key`, each with its place."""
    if value is not None and not isinstance(value, dict):
        raise InputError(f"`{key}` must be a mapping", "Write each one as `name: ...`.", at)
    return fields_of(value or {}, at)


def _messages(spec: specs.CaseSpec, fields: Fields, at: Location) -> tuple[JsonObject, ...]:
    if spec.prompt is not None and "messages" in fields:
        remedy = "Keep one: the prompt can be the last of the messages."
        raise InputError("a case has both `prompt` and `messages`", remedy, at)
    if "messages" in fields:
        return read_messages(*fields["messages"])
    if spec.prompt is None:
        raise InputError("a case needs `prompt` or `messages`", "Add `prompt:`.", at)
    return ({"role": "user", "content": spec.prompt},)


def _case_entries(declared: Any, at: Location) -> Iterator[Placed]:
    seen: set[Path] = set()
    for entry, where in entries_of(declared, at):
        if not isinstance(entry, str):
            yield entry, where
            continue
        for path in _files(entry.replace("\\", "/"), where):
            if path not in seen:
                seen.add(path)
                yield from _file_entries(path, where)


def _files(pattern: str, at: Location) -> list[Path]:
    """Returns the case files that a path, a folder or a glob names."""
    folder = at.path.parent
    if (folder / pattern).is_dir():
        pattern = f"{glob.escape(pattern)}/*.y*ml"
    elif glob.escape(pattern) == pattern or (folder / pattern).exists():
        return [(folder / pattern).resolve()]
    files = []
    _note_folder(pattern, folder)
    for name in sorted(glob.glob(pattern, root_dir=folder, recursive=True)):
        path = folder / name
        if path.is_file() and not is_suite_file(path.name):
            files.append(path.resolve())
    if files:
        return files
    remedy = "Check the pattern: it is relative to this file."
    raise InputError(f"`{pattern}` matches no case file", remedy, at)


def _note_folder(pattern: str, start: Path) -> None:
    """Notes the folder that a pattern takes whole, as a file added to it changes the suite."""
    whole = _WHOLE_FOLDER.fullmatch(pattern)
    if whole is None:
        return
    for name in glob.glob(whole["folder"] or "./", root_dir=start, recursive=True):
        note_input((start / name).resolve())


def _file_entries(path: Path, at: Location) -> Iterator[Placed]:
    content = read_yaml(path, at)
    top = locate(content, default=Location(path, 1))
    if content is not None and not isinstance(content, list):
        raise InputError("a case file must be a list", "Start each case with `- `.", top)
    return entries_of(content, top)
