"""What the base guaranteed and the head does not: cases now broken, removed or weakened."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from misroute.core.results import Report, Result
from misroute.diffing.broken import is_edited, is_itself_edited
from misroute.diffing.pairing import Group, Pair, Pairing, is_reworded
from misroute.diffing.weakened import weakenings
from misroute.diffing.widened import SUITE_ALLOWS, ToolChanges, widenings
from misroute.reports.columns import Column
from misroute.suites.checks import Checks, edited_functions, read_checks, with_old_sources

BROKEN = "broken"
_REWORDED = "it was reworded while the configuration changed too"
_MOST_HEIRS = 20  # that are tried for one removed case


class Loss(NamedTuple):
    """A guarantee that is gone. `why` starts with `broken`, `removed` or `weakened`."""

    case: str  # its id in the head, if it has one
    why: str


def find_losses(pairing: Pairing) -> dict[Column, list[Loss]]:
    """Returns the cases that the base protects and the head does not, by their group's head."""
    heirs = Heirs(_ambiguous_results(pairing), pairing.base, pairing.head)
    losses: dict[Column, list[Loss]] = {}
    for group in pairing.groups:
        found = losses[group.head] = []
        for pair in group.matched:
            if why := _why_lost(pair, pairing):
                found.append(Loss(pair.head.case, why))
        if not any(SUITE_ALLOWS in loss.why for loss in found):
            found += _widened_known_failures(group)
        for result in group.removed_results:
            is_guarded = result.is_protected or pairing.was_made_draft(result)
            if is_guarded and not heirs.claim(result):
                found.append(Loss(result.case, _why_removed(result, group, pairing)))
    return {column: sorted(found) for column, found in losses.items()}


def ways_weakened(pair: Pair) -> list[str]:
    """Says in which ways the head may check less than the base. pytest asks this too.

    A known failure may check less, except that a suite's wider `allow` is a loss wherever it shows.
    """
    ways = list(dict.fromkeys(_ways_weakened(pair)))
    if pair.base.is_protected:
        return ways
    return [way for way in ways if way.startswith(SUITE_ALLOWS)]


class Heirs:
    """The added cases that have a removed case's messages, where pairing can't tell which is which.

    Nothing is lost if one of them passes and checks as much. Each stands in for one case only.
    """

    def __init__(self, candidates: Iterable[Result], base: Report, head: Report) -> None:
        self._pairing = Pairing(base, head)
        self._waiting: dict[tuple[str, str | None], list[Result]] = defaultdict(list)
        for result in candidates:
            if result.is_protected:
                self._waiting[result.messages_hash or result.prompt, result.variant].append(result)

    def claim(self, removed: Result) -> bool:
        """Takes an heir for a removed case. Returns whether there was one."""
        waiting = self._waiting[removed.messages_hash or removed.prompt, removed.variant]
        for index, heir in enumerate(waiting[:_MOST_HEIRS]):
            if _why_lost(self._pairing.pair(removed, heir), self._pairing) is None:
                del waiting[index]
                return True
        return False


def _widened_known_failures(group: Group) -> Iterator[Loss]:
    """The cases that show a suite's wider `allow`, where it touches none that passed."""
    for pair in group.matched:
        if pair.base.is_protected or pair.base.passed is None or _is_lost_as_known_failure(pair):
            continue
        if ways := ways_weakened(pair):
            yield Loss(pair.head.case, f"weakened: {'; '.join(ways)}")


def _is_lost_as_known_failure(pair: Pair) -> bool:
    return pair.broken and not is_itself_edited(pair.base, pair.head, pair.renames)


def _ambiguous_results(pairing: Pairing) -> list[Result]:
    ambiguous: set[tuple[Column, str]] = set()
    for group in pairing.groups:
        ambiguous.update((group.head, case) for case in group.ambiguous)
    return [each for each in pairing.head.results if (Column.of(each.key), each.case) in ambiguous]


def _why_removed(result: Result, group: Group, pairing: Pairing) -> str:
    if pairing.was_made_draft(result):
        return "weakened: it was made a draft"
    if group.only_in == "base":
        return "removed, with all cases of its suite and model"
    if group.ambiguous:
        return "removed, or renamed while several cases have its messages"
    return "removed"


def _why_lost(pair: Pair, pairing: Pairing) -> str | None:
    if not pair.base.is_protected:  # a known failure guarantees only that it gets no worse
        if _is_lost_as_known_failure(pair):
            return BROKEN
        return None
    parts = []
    if _is_broken(pair):
        parts.append(BROKEN)
    ways = ways_weakened(pair)
    if ways and (tool := _replaced_tool(pair, pairing)):
        ways.append(
            f"the tool {tool} is gone, and the new one is too unlike it to count as a rename"
        )
    if pair.head.is_unconfirmed_fix and not pairing.within:
        ways.append("it is now a known failure that passed by luck")
    if ways:
        parts.append(f"weakened: {'; '.join(ways)}")
    return "; ".join(parts) or None


def _is_broken(pair: Pair) -> bool:
    """Whether it fails, and neither this retest nor the base's puts that down to chance."""
    if pair.head.passed is not False or pair.excused:
        return False
    return pair.broken or is_edited(pair.base, pair.head, pair.renames)


def _ways_weakened(pair: Pair) -> Iterator[str]:
    base, head = pair.base, pair.head
    reconfigured = base.configuration != head.configuration
    if base.critical and not head.critical:
        yield "it lost its `critical` mark"
    if reconfigured and is_reworded(base, head):
        yield _REWORDED
    checks_agree = base.checks is None or head.checks is None or base.checks == head.checks
    tools = ToolChanges(pair.configurations, pair.renames)
    is_unedited = base.expectation_hash == head.expectation_hash and checks_agree
    if is_unedited:
        yield from _of_tools(head, tools)
        return

    for source in edited_functions(base.checks, head.checks):
        yield f"the code of {source} was edited"
    new = read_checks(head.checks and with_old_sources(head.checks, base.checks or {}))
    if new is None:
        yield "its expectation was edited, and the head is too old to tell how"
        return
    new = new.renamed(pair.renames)
    old = read_checks(base.checks)
    if old is None:
        if new.hash != base.expectation_hash:
            yield "its expectation was edited, and the baseline is too old to tell how"
        return
    yield from weakenings(old, new, critical=head.critical, tools=tools)
    if reconfigured and _has_reworded_turn(old, new):
        yield _REWORDED


def _of_tools(result: Result, tools: ToolChanges) -> Iterator[str]:
    """Yields what an unedited case now allows because its tools changed."""
    if tools.may_differ and (checks := read_checks(result.checks)):
        for step in checks.steps:
            yield from widenings(step, step.renamed(tools.renames), tools)


def _has_reworded_turn(old: Checks, new: Checks) -> bool:
    return any(one.user != other.user for one, other in zip(old.steps, new.steps, strict=False))


def _replaced_tool(pair: Pair, pairing: Pairing) -> str | None:
    """Returns a tool that the base expected and that is gone, if the head expects a new one.

    That may be a rename with many edits, but nothing tells it from a wrong tool.
    """
    before = _tool_names(pair.base, pairing.base)
    after = _tool_names(pair.head, pairing.head)
    arrived = after - before - pair.renames.keys()
    gone = before - after - set(pair.renames.values())
    if arrived.isdisjoint(pair.head.expected_tools):
        return None
    return min(gone.intersection(pair.base.expected_tools), default=None)


def _tool_names(result: Result, report: Report) -> set[str]:
    if result.configuration not in report.configurations:
        return set()
    return {tool["name"] for tool in report.configurations[result.configuration].tools}
