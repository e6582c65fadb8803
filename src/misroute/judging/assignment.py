"""Optimal pairing of expected and actual calls. First fit would fail answers that are right.

`fits[i]` lists the items on the right that item `i` on the left can pair with.
"""

from collections.abc import Collection, Iterable, Sequence

Fits = Sequence[Sequence[int]]


def pair_up(fits: Fits, order: Iterable[int] | None = None) -> dict[int, int]:
    """A largest pairing, left to right. An item that comes early in `order` is never left out
    for the sake of a later one."""
    pairs: dict[int, int] = {}
    owners: dict[int, int] = {}
    for start in range(len(fits)) if order is None else order:
        reached_from, free = _search(start, fits, owners)
        while free is not None:  # shift every pair along the path that was found
            left = reached_from[free]
            owners[free] = left
            pairs[left], free = free, pairs.get(left)
    return pairs


def _search(start: int, fits: Fits, owners: dict[int, int]) -> tuple[dict[int, int], int | None]:
    reached_from: dict[int, int] = {}
    queue = [start]
    for left in queue:
        for right in fits[left]:
            if right not in reached_from:
                reached_from[right] = left
                if right not in owners:
                    return reached_from, right
                queue.append(owners[right])
    return reached_from, None


def pair_in_order(fits: Fits, rights: int, skippable: Collection[int]) -> dict[int, int] | None:
    """Pairs every item on the right, in order, leaving out only skippable items on the left."""
    ways: dict[int, dict[int, int]] = {0: {}}  # by how many on the right are paired so far
    for left, candidates in enumerate(fits):
        advanced = {
            done + 1: pairs | {left: done} for done, pairs in ways.items() if done in candidates
        }
        ways = ways | advanced if left in skippable else advanced
    return ways.get(rights)


def pairs_in_order(fits: Fits) -> bool:
    """Whether every item on the left can be paired, in order, with others on the right between."""
    position = -1
    for candidates in fits:
        later = [right for right in candidates if right > position]
        if not later:
            return False
        position = min(later)
    return True
