"""Tells a tool that was renamed and edited from one that made way for another."""

from collections import Counter
from collections.abc import Mapping

from misroute.core.jsontext import JsonObject
from misroute.core.words import FILLER, plain_words

_MOST_PAIRS = 250_000  # of tools to compare. With more, none is taken for another.
_ALIKE_TEXT = 0.6
_ALIKE_PARAMETERS = 0.5
_NAME_FILLER = FILLER - {"get"} | {"by", "id", "v"}
_ONE_VERB = {"search": "get", "look": "get", "check": "get", "abort": "cancel", "void": "cancel"}


class _Wording:
    """The words of a tool's name, description and parameters' names."""

    def __init__(self, definition: JsonObject) -> None:
        self.name = set()
        for word in _words(definition["name"]):
            if word not in _NAME_FILLER and not word.isdecimal():
                self.name.add(word)
        self.text = _words(definition.get("description") or "")
        self.parameters = set()
        match definition:
            case {"parameters": {"properties": dict(properties)}}:
                self.parameters = set(map(str.casefold, properties))
        self.everything = self.name | self.text | _words(" ".join(self.parameters))


def edited_renames(gone: Mapping[str, JsonObject], new: Mapping[str, JsonObject]) -> dict[str, str]:
    """Returns the old name of each new tool that is much like one that is gone, by its new name.

    Each of the two must be more like the other than like any third.
    """
    if not gone or not new or len(gone) * len(new) > _MOST_PAIRS:
        return {}
    before = {name: _Wording(definition) for name, definition in gone.items()}
    scores = {}
    best: dict[str, float] = {}
    for name, definition in new.items():
        after = _Wording(definition)
        for old_name in before:
            if score := _likeness(before[old_name], after):
                scores[name, old_name] = score
                best[name] = max(score, best.get(name, 0))
                best[old_name] = max(score, best.get(old_name, 0))

    claims: Counter[str] = Counter()
    for pair, score in scores.items():
        claims.update(name for name in pair if best[name] == score)
    renames = {}
    for (name, old_name), score in scores.items():
        if best[name] == score == best[old_name] and claims[name] == claims[old_name] == 1:
            renames[name] = old_name
    return renames


def _likeness(old: _Wording, new: _Wording) -> float:
    """Returns how alike two tools are, or 0 if they can't be taken for the same one.

    They must have the same description, or be alike in two of name, description and parameters.
    """
    if old.name - new.everything and (new.name & new.text) - old.everything:
        return 0  # it says that it does something else, as `refund_order` does for `cancel_order`
    text = _overlap(old.text, new.text)
    parameters = 1.0
    if old.parameters or new.parameters:
        parameters = _overlap(old.parameters, new.parameters)
    name = _overlap(old.name, new.name)
    signs = [name == 1, text >= _ALIKE_TEXT, parameters >= _ALIKE_PARAMETERS]
    if text < 1 and sum(signs) < 2:
        return 0
    return name + text + parameters


def _overlap(one: set[str], other: set[str]) -> float:
    """Returns the share of all their members that are in both, or 0 if they have none."""
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def _words(text: str) -> set[str]:
    return {_ONE_VERB.get(word, word) for word in plain_words(text)}
