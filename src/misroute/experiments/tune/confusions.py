"""Which tools are missed, and which draw the requests of others."""

from collections.abc import Collection
from dataclasses import dataclass, field

from misroute.core.answers import NO_TOOL
from misroute.core.results import Result, Route
from misroute.core.trials import Trial
from misroute.experiments.tune.router import Results


@dataclass
class Trouble:
    """One tool's part in the failures."""

    tool: str
    missed: dict[Trial, str | None] = field(default_factory=dict)  # and what was called instead
    drawn: dict[Trial, str | None] = field(default_factory=dict)  # and what was expected

    @property
    def trials(self) -> list[Trial]:
        return list(self.missed | self.drawn)

    @property
    def rivals(self) -> list[str]:
        """The tools that it is confused with."""
        rivals = []
        for name in [*self.missed.values(), *self.drawn.values()]:
            if name and name != NO_TOOL and name not in rivals:
                rivals.append(name)
        return rivals


def find_troubles(results: Results, tools: Collection[str]) -> list[Trouble]:
    """Returns the trouble of each of these tools that has any, the costliest first."""
    troubles = {name: Trouble(name) for name in tools}
    for trial, result in results.items():
        for expected, got in wrong_routes(result):
            if expected and expected in troubles:
                troubles[expected].missed[trial] = got
            if got and got in troubles:
                troubles[got].drawn[trial] = expected
    found = [trouble for trouble in troubles.values() if trouble.trials]
    return sorted(found, key=lambda trouble: -len(trouble.trials))


def trouble_of(tool: str, results: Results) -> Trouble | None:
    """Returns one tool's trouble, or None if it has none."""
    return next(iter(find_troubles(results, [tool])), None)


def wrong_routes(result: Result) -> list[Route]:
    """Returns which tool took the place of which, in the answer that failed."""
    sample = result.typical_sample
    if result.selected or sample is None or not sample.steps:
        return []
    turn = sample.steps[-1]
    if not turn.routes:  # the case only forbids
        return [(None, call.name) for call in turn.calls]
    return [(expected, got) for expected, got in turn.routes if expected != got]
