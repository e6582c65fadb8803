"""Lays drafts out as files: a suite with what most cases share, the cases, and their tools."""

import json
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError
from misroute.core.jsontext import JsonObject
from misroute.core.messages import text_of
from misroute.importers.drafts import BadRows, Draft
from misroute.scaffold import texts, yamltext
from misroute.suites.cases import slug

T = TypeVar("T", bound=Hashable)


@dataclass(frozen=True)
class Entry:
    """A draft in the case file."""

    draft: Draft
    case: JsonObject
    line: int  # its first


class Layout:
    def __init__(self, name: str, drafts: list[Draft], model: JsonObject) -> None:
        self.suite_file = f"{name}.eval.yaml"
        self.case_file = f"{name}.cases.yaml"
        self.tools_file = f"{name}.tools.json"
        self.entries: list[Entry] = []
        self._tools_folder = f"{name}.tools"
        self._model = model
        self._system = _of_most(draft.system for draft in drafts)
        self._tools = _of_most(
            draft.catalogue.hash if draft.catalogue else None for draft in drafts
        )
        self._files: dict[str, str] = {}
        parts = [texts.schema_header("cases", Path(self.case_file), Path())]
        line = 2
        for draft, case_id in zip(drafts, _ids(drafts), strict=True):
            case = {"id": case_id, **_said(draft), **draft.checks, **self._overrides(draft)}
            self.entries.append(Entry(draft, case, line))
            parts.append("\n" + "".join(map(yamltext.comment, draft.comments)))
            parts[-1] += yamltext.block([case])
            line += parts[-1].count("\n")
        self._files[self.case_file] = "".join(parts)

    def files(self, folder: Path, source: Any = None) -> dict[Path, str]:
        """`source` is the suite's `tools`, where the drafts bring none."""
        tools = source or (self.tools_file if self._tools else None)
        path = folder / self.suite_file
        suite = texts.suite_text(path, tools, self._system, self._model, self.case_file)
        return {folder / name: text for name, text in self._files.items()} | {path: suite}

    def _overrides(self, draft: Draft) -> JsonObject:
        overrides: JsonObject = {} if draft.system == self._system else {"system": draft.system}
        if not draft.catalogue:
            return overrides | ({"tools": []} if self._tools else {})
        file = self.tools_file
        if draft.catalogue.hash != self._tools:
            file = overrides["tools"] = f"{self._tools_folder}/{draft.catalogue.hash}.json"
        if file not in self._files:
            self._files[file] = tools_text(draft.catalogue)
        return overrides


def tools_text(catalogue: Catalogue) -> str:
    """As JSON, in which a schema's `1` and `"1"` stay apart."""
    tools = [tool.shaped("chat") for tool in catalogue]
    return json.dumps(tools, indent=2, ensure_ascii=False) + "\n"


def _of_most(values: Iterable[T]) -> T | None:
    """The value of half of the cases or more, if there is one."""
    counts = Counter(values)
    [(value, number)] = counts.most_common(1)
    return value if 2 * number >= counts.total() else None


def _said(draft: Draft) -> JsonObject:
    prompt = draft.messages[0].get("content")
    is_plain = draft.messages == [{"role": "user", "content": prompt}] and isinstance(prompt, str)
    return {"prompt": prompt} if is_plain and prompt else {"messages": draft.messages}


def _ids(drafts: list[Draft]) -> Iterator[str]:
    """Given ids are kept. The others are slugs, numbered where they would repeat."""
    taken: dict[str, Draft] = {}
    bad = BadRows()
    for draft in drafts:
        with bad.noting():
            if draft.id and (first := taken.setdefault(draft.id, draft)) is not draft:
                problem = f"the id `{draft.id}` is used twice: here and at {first.at}"
                raise InputError(problem, "Give one of the two another id.", draft.at)
    bad.refuse()
    uses: Counter[str] = Counter()
    for draft in drafts:
        said = [each for each in draft.messages if each.get("role") == "user"] or draft.messages
        case_id = stem = draft.id or slug(text_of(said[-1].get("content")))
        while taken.setdefault(case_id, draft) is not draft:
            uses[stem] += 1
            case_id = f"{stem}-{uses[stem] + 1}"
        yield case_id
