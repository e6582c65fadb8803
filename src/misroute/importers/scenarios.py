"""Joins the rows of a scenario into one case of several steps."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from misroute.core.errors import InputError
from misroute.core.text import shorten
from misroute.importers.new_cases import BadRows, NewCase

# 2, 2.0, Step 2, B2
_STEP = re.compile(r"\D*?(?:\d+[-_ ]\D*?)?(\d{1,6})(?:[.,]0*)?(?:E\+0+)?\)?", re.I)


@dataclass(frozen=True)
class Turn:
    """A row with a `step`. Its case is what the row would be by itself."""

    scenario: str
    step: str
    case: NewCase

    @property
    def number(self) -> int:
        found = _STEP.fullmatch(self.step)
        if found is None:
            problem = f"`step` is `{shorten(self.step, 60)}`"
            raise InputError(problem, "Number the steps of each scenario 1, 2, 3.", self.case.at)
        return int(found[1])


def conversations(turns: list[Turn], bad: BadRows) -> Iterator[NewCase]:
    """Yields a case for each scenario. A follow-up that names none belongs to the row above."""
    scenarios: dict[str | int, list[Turn]] = {}
    current: list[Turn] = []
    for index, turn in enumerate(turns):
        with bad.noting():
            number = turn.number
            if turn.scenario:
                current = scenarios.setdefault(turn.scenario.casefold(), [])
            elif not current or number <= current[-1].number:
                current = scenarios[index] = []
            current.append(turn)
    for own in scenarios.values():
        with bad.noting():
            yield _joined(sorted(own, key=lambda turn: turn.number))


def _joined(turns: list[Turn]) -> NewCase:
    for number, turn in enumerate(turns, start=min(turns[0].number, 1)):
        if turn.number < number:
            problem = f"the scenario has step {turn.number} twice"
            raise InputError(problem, "Give each conversation its own `scenario`.", turn.case.at)
        if turn.number > number:
            problem = f"step {turn.number} lacks its history, as its scenario has no step {number}"
            raise InputError(problem, "Add that row, or number the steps anew.", turn.case.at)
    first = turns[0].case
    if not first.messages:
        raise InputError("`prompt` is empty", "Fill it in, or remove the row.", first.at)
    if len(turns) == 1:
        return first

    steps = []
    tags: list[str] = []
    comments: list[str] = []
    for turn in turns:
        step = {}
        if turn.case is not first and turn.case.messages:  # or it follows a tool's result
            step["user"] = turn.case.messages[0]["content"]
        for key in ("expect", "forbid"):
            if key in turn.case.checks:
                step[key] = turn.case.checks[key]
        steps.append(step)
        tags += turn.case.checks.get("tags", [])
        comments += turn.case.comments
        if turn.case.id not in (None, first.id):
            comments.append(f"step {turn.number}: {turn.case.id}")
    case = NewCase(first.at, first.messages, {"steps": steps}, first.id)
    case.comments = list(dict.fromkeys(comments))
    if tags:
        case.checks["tags"] = list(dict.fromkeys(tags))
    if any(turn.case.checks.get("critical") for turn in turns):
        case.checks["critical"] = True
    return case
