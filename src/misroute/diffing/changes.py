"""Knows an edit by what it changed, so that cases whose texts differ can share it.

An application builds its system prompt for each case. An edit to one of its sentences is then an
edit to many different texts, and is still listed once.
"""

import difflib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from misroute.core.edits import Edit
from misroute.core.jsontext import compact
from misroute.core.text import sentences, word_diff

_LARGEST_FAMILY = 10  # whose edits are all listed


def edit_identity(edit: Edit) -> str:
    """A text that edits share if they make the same changes to the same part."""
    return compact([_part(edit), sorted(_changes(edit))])


def distinct_edits(by_configuration: Iterable[list[Edit]]) -> list[Edit]:
    """Returns the edits of many configurations, with each change in one edit only.

    Changes to one text stay together as far as they were made in the same configurations.
    """
    edits: list[Edit] = []
    makers: dict[tuple[str, str], list[int]] = defaultdict(list)
    for own in by_configuration:
        first = len(edits)
        for edit in own:
            part = _part(edit)
            for change in _changes(edit):
                places = makers[part, change]
                if not places or places[-1] < first:  # a later request may repeat the first's text
                    places.append(len(edits))
            edits.append(edit)
    groups: dict[tuple[str, tuple[int, ...]], set[str]] = defaultdict(set)
    for (part, change), positions in makers.items():
        groups[part, tuple(positions)].add(change)

    found = []
    for (part, shared), changes in groups.items():
        found.append(_Found(part, edits[shared[0]], changes, len(shared)))
    found = _folded(found, lambda each: (each.part, compact(each.edit.before)))
    found = _folded(found, lambda each: each.part if each.times == 1 else None)
    return [each.narrowed for each in found]


@dataclass
class _Found:
    """Some of an edit's changes, and how many configurations have them."""

    part: str
    edit: Edit
    changes: set[str]
    times: int
    others: int = 0  # that it stands for

    @property
    def narrowed(self) -> Edit:
        """The edit with these changes alone."""
        edit = self.edit
        if self.changes != set(_changes(edit)):
            after = _with_changes(edit.before, edit.after, self.changes.__contains__)
            edit = replace(edit, after=after)
        if self.others:
            edit = replace(edit, others=self.others)
        return edit


def _folded(found: list[_Found], family: Callable[[_Found], Hashable]) -> list[_Found]:
    """Lets the commonest of a large family stand for all of it. None is no family.

    Such families are a text that now differs by case, or one in which each case has a change of
    its own, as when a model rewrites the prompt.
    """
    families: dict[Hashable, list[_Found]] = defaultdict(list)
    for each in found:
        if each.edit.kind in ("system", "frame"):
            families[family(each)].append(each)
    families.pop(None, None)
    hidden: set[int] = set()
    for members in families.values():
        if len(members) > _LARGEST_FAMILY:
            first, *rest = sorted(members, key=lambda each: -each.times)
            first.others += sum(1 + each.others for each in rest)
            hidden.update(map(id, rest))
    return [each for each in found if id(each) not in hidden]


def _part(edit: Edit) -> str:
    """Names the part that an edit touches, whichever agent or side request has it."""
    return compact([edit.kind, edit.tool, edit.side is not None])


def _changes(edit: Edit) -> list[str]:
    """Returns a text for each change that an edit makes, without what stands around it."""
    if edit.kind == "order":  # each case may be offered other tools
        return ["order"]
    if edit.kind == "agent":
        return [compact([edit.agent, edit.after is None])]
    if edit.kind == "side" and edit.side:
        return [compact([edit.side.name, edit.after is None])]
    found: dict[str, None] = {}

    def note(change: str) -> bool:
        found[change] = None
        return True

    if edit.kind in ("system", "frame"):
        _with_changes(edit.before, edit.after, note)
    return list(found) or [compact([edit.before, edit.after])]


def _with_changes(before: Any, after: Any, is_made: Callable[[str], bool]) -> Any:
    """Returns the old value, with those of the changes that `is_made` accepts."""
    if before == after:
        return before
    if isinstance(before, str) and isinstance(after, str):
        text = ""
        for old, new in _aligned(before, after):
            if old != new and is_made(_changed_words(old, new)):
                text += new
            else:
                text += old
        return text
    if isinstance(before, dict) and isinstance(after, dict) and before.keys() == after.keys():
        return {key: _with_changes(before[key], after[key], is_made) for key in before}
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        return [_with_changes(old, new, is_made) for old, new in zip(before, after, strict=True)]
    if is_made(compact([before, after])):
        return after
    return before


def _aligned(before: str, after: str) -> Iterator[tuple[str, str]]:
    """Yields each sentence with what became of it, or several where their number changed."""
    old, new = sentences(before), sentences(after)
    stripped = list(map(str.strip, old)), list(map(str.strip, new))
    for tag, start, end, new_start, new_end in difflib.SequenceMatcher(
        None, *stripped
    ).get_opcodes():
        removed, added = old[start:end], new[new_start:new_end]
        if tag == "equal":
            yield "".join(removed), "".join(removed)
        elif len(removed) == len(added):
            yield from zip(removed, added, strict=True)
        else:
            yield "".join(removed), "".join(added)


def _changed_words(old: str, new: str) -> str:
    runs = []
    for mark, text in word_diff(old.strip(), new.strip()):
        if mark != "same":
            runs.append([mark, text.strip()])
    return compact(runs)
