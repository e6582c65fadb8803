"""Proves that one matcher accepts no value that another rejects. In doubt, it says no."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from misroute.core.jsontext import compact
from misroute.core.matchers import Matcher
from misroute.judging.assignment import pair_up
from misroute.judging.matching import matches
from misroute.suites.checks import write_matcher

# The kinds that match no value that is absent or null.
_NEED_A_VALUE = (
    "list",
    "object",
    "$between",
    "$contains",
    "$exact",
    "$regex",
    "$text",
    "$unordered",
)


def narrows(new: Matcher | None, old: Matcher | None) -> bool:
    """Whether `old` accepts every value that `new` does. None accepts any value."""
    if old is None:
        return True
    if new is None:
        return False
    if _identity(new) == _identity(old):
        return True
    if old.kind == "all":
        return all(narrows(new, part) for part in old.operand)
    if new.kind == "all":
        return any(narrows(part, old) for part in new.operand)
    if new.kind == "$one_of":
        return all(narrows(choice, old) for choice in _new_choices(new, old))
    if old.kind == "$one_of":
        return any(narrows(new, choice) for choice in old.operand)
    return _narrows_operator(new, old)


def _narrows_operator(new: Matcher, old: Matcher) -> bool:
    match new.kind, old.kind:
        case "object" | "$exact", "object":
            return _narrows_members(new.operand, old.operand)
        case "$exact", "$exact":
            same_keys = new.operand.keys() == old.operand.keys()
            return same_keys and _narrows_members(new.operand, old.operand)
        case "list", "list":
            same_length = len(new.operand) == len(old.operand)
            return same_length and all(map(narrows, new.operand, old.operand))
        case "list" | "$unordered", "$unordered":
            return _narrows_in_any_order(new.operand, old.operand)
        case "$not", "$not":
            return narrows(old.operand, new.operand)
        case "$between", "$between":
            (new_low, new_high), (old_low, old_high) = new.operand, old.operand
            return _is_at_most(old_low, new_low) and _is_at_most(new_high, old_high)
        case "$contains", "$contains":
            return _is_text(old.operand) and narrows(new.operand, old.operand)
        case "$optional", "$optional":
            return narrows(new.operand, old)
        case "$absent", "$optional":
            return bool(new.operand)
        case _, "$optional":
            return narrows(new, old.operand)
        case "scalar", "$absent":
            return (new.operand is None) is old.operand
        case _, "$absent":
            return not old.operand and new.kind in _NEED_A_VALUE
        case "scalar", "$text" | "$contains" | "$between":
            return _is_text(new) and matches(old, new.operand)
    return False


def _identity(matcher: Matcher) -> str:
    """A text that tells `1` from `"1"`, as comparing two matchers does not."""
    return compact(write_matcher(matcher))


def _new_choices(new: Matcher, old: Matcher) -> list[Matcher]:
    """The choices of a `$one_of` that `old` doesn't list, so that a long list compares quickly."""
    listed = set()
    if old.kind == "$one_of":
        listed = set(map(_identity, old.operand))
    return [choice for choice in new.operand if _identity(choice) not in listed]


def _narrows_members(new: dict[str, Matcher], old: dict[str, Matcher]) -> bool:
    return all(narrows(new.get(key), member) for key, member in old.items())


def _narrows_in_any_order(new: Sequence[Matcher], old: Sequence[Matcher]) -> bool:
    if len(new) != len(old):
        return False
    fits = []
    for wider in old:
        fits.append([index for index, element in enumerate(new) if narrows(element, wider)])
    return len(pair_up(fits)) == len(old)


def _is_text(matcher: Matcher) -> bool:
    """Whether it is plain text, or a choice of such. An unquoted number is not."""
    if matcher.kind == "$one_of":
        return all(map(_is_text, matcher.operand))
    return matcher.kind == "scalar" and type(matcher.operand) is str


def _is_at_most(first: Any, second: Any) -> bool:
    """Compares two ends of ranges. Times must be in order by their days too, as dates meet them."""
    if isinstance(first, date) or isinstance(second, date):
        if type(first) is not type(second):
            return False
        if first.toordinal() > second.toordinal():
            return False
    return bool(first <= second)
