"""Tells which of a case's side requests became which, and gives each a name."""

import re

from misroute.apis.table import APIS
from misroute.core.configuration import Configuration
from misroute.core.jsontext import texts_in
from misroute.core.text import one_line
from misroute.tools.similarity import overlap

_ALIKE = 0.4  # the share of their words that two versions of one request have in common
_LONGEST_NAME = 40
_PLACEHOLDER = re.compile("⟦[^⟧]*⟧")
_MOST_PAIRS = 400  # of requests to compare. With more, none is taken for another.


def side_name(request: Configuration) -> str:
    """Returns the first words of a chat request, or the kind of any other."""
    if is_chat(request):
        for text in [request.system or "", *texts_in(request.frame)]:
            if " " in text.strip():  # which a role or a type is not
                return f'"{one_line(text, _LONGEST_NAME)}"'
    return f"for {request.model.get('api')}"


def pair_side_requests(base: list[Configuration], head: list[Configuration]) -> dict[int, int]:
    """Returns the position in the head of each of the base's requests that is still made."""
    places: dict[str, list[int]] = {}
    for position, request in enumerate(head):
        places.setdefault(request.hash_with("", {}), []).append(position)
    pairs = {}
    for position, request in enumerate(base):
        if same := places.get(request.hash_with("", {})):
            pairs[position] = same.pop(0)
    gone = [position for position in range(len(base)) if position not in pairs]
    new = sorted(set(range(len(head))) - set(pairs.values()))
    if len(gone) * len(new) > _MOST_PAIRS:
        return pairs

    candidates = []
    for old in gone:
        for position in new:
            if is_chat(base[old]) != is_chat(head[position]):
                continue
            likeness = _likeness(base[old], head[position])
            if likeness >= _ALIKE or len(gone) == len(new):
                candidates.append((-likeness, old, position))
    for _, old, position in sorted(candidates):
        if old not in pairs and position not in pairs.values():
            pairs[old] = position
    return pairs


def is_chat(request: Configuration) -> bool:
    return str(request.model.get("api")) in APIS


def _likeness(one: Configuration, other: Configuration) -> float:
    ours, theirs = _words(one), _words(other)
    if ours == theirs:
        return 1
    return overlap(ours, theirs)


def _words(request: Configuration) -> set[str]:
    text = " ".join([request.system or "", *texts_in(request.frame)])
    return set(_PLACEHOLDER.sub(" ", text).split())
