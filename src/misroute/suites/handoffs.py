"""Warns where a case with handoffs tests less, or something else, than it seems to."""

from collections.abc import Iterable, Iterator, Mapping

from misroute.apis.table import APIS
from misroute.apis.template import handoff_result
from misroute.app.application import Application
from misroute.app.handoffs import CALL_ID_PREFIX
from misroute.core.jsontext import compact
from misroute.core.steps import CallPattern, tools_of
from misroute.core.text import shorten
from misroute.core.trials import Case, Setup


def find_handoff_warnings(app: Application, setups: Mapping[Case, Setup]) -> Iterator[str]:
    """Yields the warnings. `setups` has the first agent of each case."""
    cases_by_agent: dict[str, list[str]] = {}
    for case, setup in setups.items():
        if tool := _forbidden_out_of_reach(app, case, setup):
            yield (
                f"{case.at}: only an agent after a handoff has {tool}, and the case ends at the "
                "handoff, so its `forbid` tests nothing. Put the handoff in `allow`, or add a step."
            )
        for name, agent in setup.agents.items():
            if _loses_history(app, case, name, agent):
                cases_by_agent.setdefault(name, []).append(case.id)
    for name, cases in cases_by_agent.items():
        yield (
            f"{app.at}: the application filters or rewrites the history for the agent {name}, "
            "and misroute can't tell how. In these cases that agent gets only the user's last "
            f"message, which may be less than it would really get: {shorten(', '.join(cases), 200)}"
        )
    namesakes: set[str] = set()
    for setup in set(setups.values()):
        namesakes.update(_namesakes(app, setup))
    for name in sorted(namesakes):
        yield (
            f"{app.at}: several agents have a handoff named {name}, with different descriptions. "
            "Only the first was followed. If they lead to different agents, give each its own name."
        )


def _forbidden_out_of_reach(app: Application, case: Case, setup: Setup) -> str | None:
    """Names a later agent's tool that the case forbids, if a handoff would end and pass it."""
    step = case.steps[0]
    if len(case.steps) > 1 or step.is_eventual:
        return None
    if _has_handoff(app, step.allow):
        return None
    if step.alternatives and not _has_handoff(app, step.expected):
        return None
    if _has_handoff(app, step.forbid):
        return None
    for pattern in step.forbid:
        if pattern.tool in setup.catalogue:
            continue
        if any(pattern.tool in catalogue for catalogue in setup.catalogues):
            return pattern.tool
    return None


def _has_handoff(app: Application, patterns: Iterable[CallPattern]) -> bool:
    return any(map(app.hands_off, tools_of(patterns)))


def _loses_history(app: Application, case: Case, name: str, agent: Setup) -> bool:
    """Whether the case goes on to an agent from which the handoff is hidden, after other turns."""
    frame = agent.frame or {}
    if handoff_result(APIS[agent.model.settings.api], frame) is not None:
        return False
    is_retold = CALL_ID_PREFIX in compact(frame)  # then earlier calls would be retold too
    tool = name.partition("(")[0]
    has_history = len(case.messages) > 1
    for number, step in enumerate(case.steps, start=1):
        calls = tools_of([*step.expected, *step.allow])
        if step.user is not None or (is_retold and not all(map(app.hands_off, calls))):
            has_history = True
        is_allowed = tool in tools_of(step.allow)
        goes_on = number < len(case.steps) or step.is_eventual or is_allowed
        if has_history and tool in calls and goes_on:
            return True
    return False


def _namesakes(app: Application, setup: Setup) -> Iterator[str]:
    descriptions: dict[str, str | None] = {}
    for catalogue in setup.catalogues:
        for tool in catalogue:
            first = descriptions.setdefault(tool.name, tool.description)
            if first != tool.description and app.hands_off(tool.name):
                yield tool.name
