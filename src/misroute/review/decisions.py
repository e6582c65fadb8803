"""What a person can decide about one case, and what each decision would do."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from misroute.core.answers import NO_TOOL, Outcome
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject, compact, digest
from misroute.core.results import Sample
from misroute.core.steps import CallPattern, Step
from misroute.core.tool import Tool
from misroute.core.trials import Trial
from misroute.experiments.generate.drafting import SECOND_LABEL
from misroute.files.editing import EditedFiles
from misroute.files.yamledit import REMOVE, is_same
from misroute.files.yamlfile import block, parse_yaml
from misroute.review.answers import Answered
from misroute.review.expecting import calls_in, expectation_of, shortest
from misroute.review.queue import Need, Queue
from misroute.suites.checks import write_checks
from misroute.suites.editing import CaseEdit, edit_cases
from misroute.suites.matchers import call_pattern

# Any other failure is one whatever the case expects.
_MAY_BE_RIGHT = (
    Outcome.UNWANTED_CALL,
    Outcome.MISSED_CALL,
    Outcome.WRONG_TOOL,
    Outcome.WRONG_ARGUMENTS,
)


@dataclass(frozen=True)
class Decision:
    said: str  # goes on from the case's id
    values: dict[Any, Any] | None = field(default_factory=dict)  # as in CaseEdit


class Subject:
    """The case that a page shows, as its file has it now."""

    def __init__(self, queue: Queue, case_id: str) -> None:
        self._queue = queue
        self._loaded = queue.loaded
        self.case = queue.loaded.cases[case_id]
        self.at = queue.loaded.place(self.case)
        self.entry = queue.loaded.entry(self.case)
        self.answers = queue.answers.of(queue.loaded, [self.case])[case_id]
        needs = [queue.need_of(each) for each in self.answers]
        self.need = next((need for need in Need if need in needs), None)

    @cached_property
    def stamp(self) -> str:
        """Differs once the case or an answer to it does, so that a form can't outlive them."""
        case = self.case
        facts: list[Any] = [case.messages, case.tags, case.draft, case.critical, case.input]
        for each in self.answers:
            turns = each.result.samples[0].steps
            facts += [write_checks(each.trial), [str(turn.calls) for turn in turns]]
        return digest(compact(facts))

    @cached_property
    def tools(self) -> dict[str, Tool]:
        tools: dict[str, Tool] = {}
        for each in self.answers:
            tools = tools | each.tools | tools
        return tools

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.answers[0].trial.steps

    @property
    def step_in_doubt(self) -> int:
        for each in self.answers:
            sample = each.result.typical_sample
            if each.result.passed is False and sample:
                return sample.failed_step or 0
        return 0

    @property
    def second_labels(self) -> list[str]:
        """The tools that a second opinion chose, when the case was drafted."""
        tags = [tag for tag in self.case.tags if tag.startswith(SECOND_LABEL)]
        names = [tag.removeprefix(SECOND_LABEL) for tag in tags]
        return [name for name in names if name == NO_TOOL or name in self.tools]

    def expect(self, step: int) -> Any:
        """Returns a step's `expect` as it is written."""
        return self._written(step).get("expect")

    def expected(self, step: int) -> list[tuple[CallPattern, JsonObject]]:
        """Returns each call that a step expects, as read and as written."""
        return list(zip(self.steps[step].expected, calls_in(self.expect(step)), strict=True))

    def confirming(self) -> Decision:
        return self.expecting({}, "is confirmed")

    def deleting(self) -> Decision:
        return Decision("is deleted", None)

    def agreeing(self, answered: Answered) -> Decision | None:
        """Makes the case expect what a model answered. None if no expectation would pass that."""
        sample = answered.result.typical_sample
        if sample is None or sample.outcome not in _MAY_BE_RIGHT or not sample.steps:
            return None
        step = sample.failed_step or 0
        calls = sample.steps[-1].calls
        if self.steps[step].is_eventual:
            calls = _calls_so_far(sample) + calls
        if any(call.name not in self.tools for call in calls):
            return None
        expect = expectation_of(calls, self.tools, self.expected(step))
        if calls and self.steps[step].is_eventual:
            expect = {"eventually": expect if isinstance(expect, list) else [expect]}
        names = " and ".join(call.name for call in calls) or "no tool"
        return self.expecting({step: expect}, f"now expects the model's answer, {names}")

    def picking(self, name: str, step: int) -> Decision:
        """Makes a step expect one tool, or none. A call of it that was expected stays as it is."""
        if name == NO_TOOL:
            return self.expecting({step: NO_TOOL}, "now expects no tool")
        if name not in self.tools:
            raise InputError(f"this case has no tool `{name}`", "Pick one from the list.")
        if any(call.tool == name and not call.args for call in self.steps[step].forbid):
            remedy = "To expect it, take it out of `forbid` in the file."
            raise InputError(f"this case forbids {name}", remedy, self.at)
        expect = call_pattern(name)
        for pattern, written in self.expected(step):
            if pattern.tool == name and not pattern.optional:
                expect = shortest(written)
                break
        return self.expecting({step: expect}, f"now expects {name}")

    def expecting(self, expects: dict[int, Any], said: str) -> Decision:
        """Gives these steps a new `expect`. Any such decision also confirms a draft."""
        entry = self._editable()
        values: dict[Any, Any] = {}
        for step, expect in expects.items():
            keys: tuple[str | int, ...] = ()
            if entry.get("steps") is not None:
                keys = ("steps", step) if isinstance(entry["steps"], list) else ("steps",)
            if not is_same(self.expect(step), expect):
                values[*keys, "expect"] = expect
            if calls_in(expect) and not self.steps[step].expected and self.steps[step].alternatives:
                values[*keys, "reply"] = REMOVE  # of the answer that had no call
        if self.case.draft:
            values["draft"] = REMOVE
        if any(tag.startswith(SECOND_LABEL) for tag in self.case.tags):
            tags = entry["tags"] if isinstance(entry["tags"], list) else []
            values["tags"] = [tag for tag in tags if not tag.startswith(SECOND_LABEL)] or REMOVE
        return Decision(said, values)

    def loss(self, decision: Decision) -> str:
        """Says why CI would count the decision as a loss, or else returns nothing."""
        if not any(each.is_protected for each in self.answers):
            return ""
        if decision.values is None:
            return "the case would be removed"
        ways = []
        for answered, trial in zip(self.answers, self._trials_after(decision), strict=True):
            ways += self._queue.answers.weakenings(self._loaded, answered, trial)
        return "; ".join(dict.fromkeys(ways)).replace("its `expect`", "what it expects")

    def files_after(self, decision: Decision) -> EditedFiles:
        """Returns the case's file with the decision in it. Raises InputError."""
        self._editable()
        path = self.at.path
        if decision.values is not None and (problem := self._trials_after(decision)[0].problem):
            raise InputError(problem, "Nothing was saved.", self.at)
        files = EditedFiles()
        if files.text(path) != self._loaded.texts[path]:
            raise InputError("the file has just changed", "Try again.", Location(path))
        edit = CaseEdit(self.case.id, decision.values, self.at.line)
        files.new[path] = edit_cases(files.text(path), path, [edit])
        return files

    def _trials_after(self, decision: Decision) -> list[Trial]:
        path = self.at.path.with_suffix(".yaml")
        text = edit_cases(
            block([self._editable()]), path, [CaseEdit(self.case.id, decision.values)]
        )
        try:
            cases = self._loaded.cases_of(parse_yaml(text, path), self.at)
            return self._loaded.trials([case for case in cases if case.id == self.case.id])
        except InputError as error:
            raise InputError(error.problem, error.remedy, self.at) from None

    def _written(self, step: int) -> JsonObject:
        steps = self._editable().get("steps") or self._editable()
        written: JsonObject = steps[step] if isinstance(steps, list) else steps
        return written

    def _editable(self) -> JsonObject:
        if self.entry is None:
            raise InputError("Python code makes this case", "Change it there.", self.at)
        return self.entry


def _calls_so_far(sample: Sample) -> list[Any]:
    """Returns the calls with which the last step's `eventually` went on, before its last answer."""
    calls: list[Any] = []
    for turn in sample.steps[:-1]:
        if turn.advanced:
            calls += turn.calls
        elif not (turn.detour or turn.paused):
            calls = []
    return calls
