"""What a suite lacks: cases for a tool, and near misses that need no tool."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from misroute.core.catalogue import Catalogue
from misroute.core.look_alikes import find_look_alikes
from misroute.core.neighbours import Neighbours
from misroute.core.outcomes import NO_TOOL
from misroute.core.tool import Tool
from misroute.core.trials import Case, Setup
from misroute.suites.suite import Suite

MOST_SHOWN = 30  # of a larger catalogue, the writer sees a tool and those nearest to it
_TOOLS_PER_NEAR_MISS = 4


@dataclass(frozen=True, eq=False)
class Gap:
    tool: Tool  # for near misses, the one that they come close to
    label: str  # what its cases expect: the tool's name, or `no_tool`
    wanted: int
    shown: tuple[Tool, ...]  # the tools that the writer is told of
    look_alike: Tool | None = None
    handoffs: tuple[str, ...] = ()  # the calls that lead to the tool's agent


def find_gaps(
    suite: Suite, cases: Iterable[Case], tools: Sequence[Tool], per_tool: int, *, near_misses: bool
) -> list[Gap]:
    """Returns the gaps, those of the tools with the fewest cases first."""
    have: Counter[str] = Counter()
    aliases = suite.all_tools.aliases
    for case in cases:
        expected = set()
        for name in case.expected_tools:
            expected.add(aliases.get(name, name))
        have.update(expected)
    setup = suite.trials[0].setup
    homes = [_Home(suite.catalogue, ())]
    for agent in setup.agents.values():
        homes.append(_Home(agent.catalogue, _handoffs(setup)))

    gaps = []
    for tool in sorted(tools, key=lambda tool: have[tool.name]):
        for home in homes:
            if tool.name in home.catalogue and have[tool.name] < per_tool:
                gaps.append(home.gap(tool, tool.name, per_tool - have[tool.name]))
                break
    topics = [tool for tool in tools if tool.name in suite.catalogue]
    if near_misses and topics:
        lacking = max(per_tool, len(tools) // _TOOLS_PER_NEAR_MISS) - have[NO_TOOL]
        for tool, wanted in _spread(lacking, topics).items():
            gaps.append(homes[0].gap(tool, NO_TOOL, wanted))
    return gaps


def _spread(cases: int, tools: list[Tool]) -> Counter[Tool]:
    """Deals so many cases out among the tools, at even distances."""
    step = max(1, len(tools) // max(1, cases))
    dealt: Counter[Tool] = Counter()
    for number in range(cases):
        dealt[tools[number * step % len(tools)]] += 1
    return dealt


def _handoffs(setup: Setup) -> tuple[str, ...]:
    """Returns the tools that lead to the other agents. An agent goes by the call to it."""
    tools = []
    for call in setup.agents:
        tools.append(call.partition("(")[0])
    return tuple(dict.fromkeys(tools))


class _Home:
    """A catalogue in which tools compete: the suite's own, or an agent's."""

    def __init__(self, catalogue: Catalogue, handoffs: tuple[str, ...]) -> None:
        self.catalogue = Catalogue(tool for tool in catalogue if not tool.is_hosted)
        self._handoffs = handoffs
        self._neighbours = Neighbours(self.catalogue)
        self._look_alikes: dict[str, Tool] = {}
        for pair in find_look_alikes(self.catalogue):
            self._look_alikes.setdefault(pair.first.name, pair.second)
            self._look_alikes.setdefault(pair.second.name, pair.first)

    def gap(self, tool: Tool, label: str, wanted: int) -> Gap:
        look_alike = self._look_alikes.get(tool.name)
        near = {tool, look_alike, *self._neighbours.of(tool.name, MOST_SHOWN - 1)}
        shown = tuple(each for each in self.catalogue if each in near)
        return Gap(tool, label, wanted, shown, look_alike, self._handoffs)
