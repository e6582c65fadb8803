"""Chooses the decisions that become cases, by `--expect`, `--pick` and the kind of suite."""

from dataclasses import replace

from misroute.core.answers import NO_TOOL, Call
from misroute.core.errors import InputError
from misroute.core.tool import Tool
from misroute.importers.logs.decisions import Decision
from misroute.importers.logs.exchanges import NoRoutingError
from misroute.importers.logs.job import Job
from misroute.importers.logs.turns import (
    Turn,
    first_choices,
    in_users_words,
    suspects,
    told,
    turns_of,
    unclear,
)
from misroute.judging.allowing import fits

_MOST_TOLD = 5


class Picker:
    """Is shown each trace in turn. The decisions are numbered from 1, across the traces."""

    def __init__(self, job: Job) -> None:
        self.notes: list[str] = []
        self._job = job
        self._expect = job.options.expect
        self._picks = job.options.picks
        self._unused = set(self._picks)
        self._seen = 0

    def picked(self, trace: list[Decision]) -> list[Decision]:
        turns = turns_of(trace)
        chosen, reason = self._choose(trace, turns)
        picked = []
        for number, decision in enumerate(trace, self._seen + 1):
            try:
                if not any(each is decision for each in chosen):
                    raise NoRoutingError(reason)
                picked.append(self._prepared(decision, turns))
            except NoRoutingError as error:
                self._job.account.leave_out(decision.at, error)
                continue
            if self._expect and len(self.notes) < _MOST_TOLD:
                self.notes.append(self._told(decision, number, trace))
        self._seen += len(trace)
        return picked

    def refuse_unused(self) -> None:
        if self._unused:
            remedy = f"Give a record's id, or a number up to {self._seen}."
            raise InputError(f"--pick {min(self._unused)} names no decision in the log", remedy)

    def _choose(self, trace: list[Decision], turns: list[Turn]) -> tuple[list[Decision], str]:
        """Returns some of the decisions, and why the others are left out."""
        if self._picks:
            chosen = []
            for number, decision in enumerate(trace, self._seen + 1):
                names = {str(number), decision.record_id}
                if names.intersection(self._picks):
                    self._unused -= names
                    chosen.append(decision)
            return chosen, "--pick names another decision"
        if self._expect:
            chosen = suspects(turns, self._expect, self._is_on_the_way)
            if len(trace) == 1 and not self._job.account:  # no other can be meant
                chosen = trace
            if len(chosen) != 1:
                raise unclear(trace, self._seen + 1, self._expect)
            return chosen, "--expect is about another decision"
        if not self._job.is_for_app:
            return trace, ""
        return first_choices(turns), "a case for an application is the user's whole turn"

    def _is_on_the_way(self, name: str) -> bool:
        target = self._job.target
        if target is None:
            return False
        if target.suite.app and target.suite.app.hands_off(name):
            return True
        tool = target.suite.catalogue.find(name) or Tool(name, None)
        return any(fits(entry, tool) for entry in target.allow)

    def _prepared(self, decision: Decision, turns: list[Turn]) -> Decision:
        if decision.flaw and not self._expect:
            raise NoRoutingError(decision.flaw)
        if self._job.is_for_app:
            decision = in_users_words(decision, turns)
        if self._expect:
            calls = [] if self._expect == NO_TOOL else [Call(self._expect, {})]
            allow = [name for name in decision.allow if name != self._expect]
            decision = replace(decision, calls=calls, argument_counts=[0] * len(calls), allow=allow)
        return decision

    def _told(self, decision: Decision, number: int, trace: list[Decision]) -> str:
        note = f"`{self._expect}` is expected instead of {told(decision)}."
        if decision.tools == [self._expect]:
            note = f"`{self._expect}` is expected, as in {told(decision)}."
        if len(trace) > 1 and not self._picks:
            others = f"{self._seen + 1} to {self._seen + len(trace)}"
            note += f" Of the decisions {others}, that is {number}; --pick N takes another."
        return note
