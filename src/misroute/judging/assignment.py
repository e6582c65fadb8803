"""Pairs the items of two lists, such as expected calls (left) and the model's calls (right).

`fits[i]` lists the items on the right that item `i` on the left can pair with. Giving each item
the first that fits would fail answers that are right, so these functions search for the best.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TypeVar

Fits = Sequence[Sequence[int]]

_L = TypeVar("_L")
_R = TypeVar("_R")


def find_fits(lefts: Iterable[_L], rights: Sequence[_R], fit: Callable[[_L, _R], bool]) -> Fits:
    """Returns, for each item on the left, the positions of those on the right that fit it."""
    fits = []
    for left in lefts:
        positions = []
        for position, right in enumerate(rights):
            if fit(left, right):
                positions.append(position)
        fits.append(positions)
    return fits


def pair_up(fits: Fits, order: Iterable[int] | None = None) -> dict[int, int]:
    """Returns a largest pairing, from left to right.

    An item that comes early in `order` is never left out for the sake of a later one.
    """
    if order is None:
        order = range(len(fits))
    pairs: dict[int, int] = {}
    owners: dict[int, int] = {}  # the same pairs, from right to left
    for start in order:
        reached_from, free = _path_to_free_item(start, fits, owners)
        while free is not None:  # each item on the path takes the free one, and frees its own
            left = reached_from[free]
            given_up = pairs.get(left)
            pairs[left] = free
            owners[free] = left
            free = given_up
    return pairs


def _path_to_free_item(
    start: int, fits: Fits, owners: dict[int, int]
) -> tuple[dict[int, int], int | None]:
    """Searches for an unpaired item on the right, going on through the owners of paired ones.

    Returns from where each item on the right was reached, and the unpaired one if there is any.
    """
    reached_from: dict[int, int] = {}
    queue = [start]
    for left in queue:
        for right in fits[left]:
            if right in reached_from:
                continue
            reached_from[right] = left
            if right not in owners:
                return reached_from, right
            queue.append(owners[right])
    return reached_from, None


def pair_in_order(fits: Fits, rights: int, skippable: Collection[int]) -> dict[int, int] | None:
    """Pairs every item on the right, in order, or returns None if that can't be done.

    `rights` is their number. On the left, only skippable items may be left out.
    """
    ways: dict[int, dict[int, int]] = {0: {}}  # by how many on the right are paired so far
    for left, candidates in enumerate(fits):
        advanced = {}
        for done, pairs in ways.items():
            if done in candidates:
                advanced[done + 1] = pairs | {left: done}
        if left in skippable:
            ways.update(advanced)
        else:
            ways = advanced
    return ways.get(rights)


def is_subsequence(fits: Fits) -> bool:
    """Says whether every item on the left can be paired in order, skipping items on the right."""
    position = -1
    for candidates in fits:
        later = [right for right in candidates if right > position]
        if not later:
            return False
        position = min(later)
    return True
