"""Judges a step's answers in turn.

It remembers which calls of an `eventually` were made, and what the model's searches found.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from misroute.core.answers import Answer, Outcome
from misroute.core.catalogue import Catalogue
from misroute.core.results import SearchMiss, SearchVerdict, Turn
from misroute.core.steps import Alternative, Step, tools_of
from misroute.core.text import count
from misroute.core.tool import TOOL_SEARCH
from misroute.core.trials import Setup
from misroute.judging.allowing import allowing
from misroute.judging.calls import MadeCall
from misroute.judging.steps import Judgement, judge, withheld_tools


@dataclass(frozen=True, slots=True)
class _Way:
    """An alternative that no answer has ruled out yet."""

    whole: Alternative
    rest: Alternative  # its calls that are still missing
    made: Sequence[MadeCall] = ()  # one for a pattern at most, however many answers there were


class StepProgress:
    """How far the model has got in one step."""

    def __init__(self, step: Step) -> None:
        self.calls_made = 0  # the most required calls of an `eventually` that any way has got
        self._step = step
        self._detours_left = step.detours
        self._ways = [_Way(each, each) for each in step.alternatives]

    @property
    def rest(self) -> Step:
        """The step, less the calls that were made."""
        if not self._step.is_eventual:
            return self._step
        return replace(self._step, alternatives=tuple(way.rest for way in self._ways))

    def withheld(self, catalogue: Catalogue, offered: Catalogue) -> list[str]:
        """Returns the expected tools that were not offered, if that leaves no way to be right.

        An `eventually` goes on while any call can be made, as a filter may offer the rest later.
        """
        rest = self.rest
        if rest.is_eventual:
            for tool in offered:
                if tool.name in tools_of(rest.expected) or allowing(self._step, tool):
                    return []
        return withheld_tools(rest, catalogue, offered)

    def judge(self, answer: Answer, setup: Setup, offered: Catalogue) -> Judgement:
        """Judges the next answer. If the result is a detour or an advance, the step goes on."""
        if self._step.is_eventual:
            judgement = self._judge_each_way(answer, setup, offered)
        else:
            judgement = judge(self._step, answer, setup, offered)
        if judgement.detour and self._detours_left:
            self._detours_left -= 1
            return judgement
        if self._step.is_eventual and judgement.missing and not judgement.advanced:
            judgement = replace(judgement, reason=self._reason(judgement, setup, offered))
        if judgement.detour:
            return replace(judgement, detour=False)
        return judgement

    def _judge_each_way(self, answer: Answer, setup: Setup, offered: Catalogue) -> Judgement:
        """Returns the best of the judgements, and drops the ways that the answer rules out."""
        judgements = []
        open_ways = []
        for way in self._ways:
            step = replace(self._step, alternatives=(way.whole,))
            judgement = judge(step, answer, setup, offered, way.made)
            judgements.append(judgement)
            made = len(way.whole.required) - len(judgement.missing)
            self.calls_made = max(self.calls_made, made)
            if judgement.advanced:
                rest = replace(way.whole, calls=judgement.missing)
                open_ways.append(_Way(way.whole, rest, judgement.counted))
            elif judgement.detour:
                open_ways.append(way)
        self._ways = open_ways
        return max(judgements, key=_merit)

    def _reason(self, judgement: Judgement, setup: Setup, offered: Catalogue) -> str:
        """Says why the step ended, and which calls it lacks."""
        parts = []
        if judgement.detour:
            limit = count(self._step.detours, "allowed call")
            parts.append(f"the model needs more than {limit}, which `detours` allows")
        elif judgement.outcome is Outcome.MISSED_CALL:
            parts.append("the model replied too early")
        elif judgement.reason:
            parts.append(judgement.reason)
        parts.append(f"still missing: {', '.join(map(str, judgement.missing))}")
        missing = Step((Alternative(judgement.missing),))
        if withheld := withheld_tools(missing, setup.catalogue, offered):
            parts.append(f"the filter withheld {', '.join(withheld)}")
        return "; ".join(parts)


def _merit(judgement: Judgement) -> tuple[bool, bool, bool, int, int]:
    passed = judgement.outcome is Outcome.PASS
    rank = judgement.outcome.rank
    return passed, judgement.advanced, judgement.detour, rank, len(judgement.counted)


def search_misses(turns: Sequence[Turn], offered: Catalogue) -> list[SearchMiss]:
    """Returns why each deferred tool that the last turn should have called was not called."""
    if not offered.has_search:
        return []
    called = _called(turns[-1])
    if TOOL_SEARCH in called:  # the application's own search, which has found nothing yet
        return []
    found: set[str] = set()
    has_searched = False
    for turn in turns:
        found.update(turn.found)
        if TOOL_SEARCH in turn.hosted or TOOL_SEARCH in _called(turn):
            has_searched = True
    misses = []
    for expected, _ in turns[-1].routes:
        tool = offered.by_name.get(expected or "")
        if tool is None or not tool.is_deferred or tool.name in called:
            continue
        verdict: SearchVerdict = "not_searched"
        if tool.name in found:
            verdict = "not_chosen"
        elif has_searched:
            verdict = "not_found"
        misses.append(SearchMiss(tool.name, verdict))
    return list(dict.fromkeys(misses))


def _called(turn: Turn) -> set[str]:
    return {call.name for call in turn.calls}
