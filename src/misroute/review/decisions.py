"""What a person can decide about one case, and what each decision would do."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from misroute.core.answers import NO_TOOL
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject, compact, digest
from misroute.core.steps import CallPattern, Step
from misroute.core.tool import Tool
from misroute.core.trials import Trial
from misroute.experiments.generate.drafting import SECOND_LABEL
from misroute.files.editing import EditedFiles
from misroute.files.yamledit import REMOVE, is_same
from misroute.files.yamlfile import block, parse_yaml
from misroute.review.answers import Answered
from misroute.review.expecting import calls_in, shortest
from misroute.review.queue import Need, Queue
from misroute.suites.checks import write_checks
from misroute.suites.editing import CaseEdit, edit_cases
from misroute.suites.matchers import call_pattern


@dataclass(frozen=True)
class Decision:
    said: str  # goes on from the case's id
    values: dict[Any, Any] | None = field(default_factory=dict)  # as in CaseEdit


class Subject:
    """The case that a page shows, as its file has it now."""

    def __init__(self, queue: Queue, case_id: str) -> None:
        self._queue = queue
        self._loaded = queue.loaded
        self.suite = queue.loaded.suite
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
            facts.append(each.result.configuration)  # a form's fields follow the tool's schema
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
        return self.written(step).get("expect")

    def expected(self, step: int) -> list[tuple[CallPattern, JsonObject]]:
        """Returns each call that a step expects, as read and as written."""
        return list(zip(self.steps[step].expected, calls_in(self.expect(step)), strict=True))

    def confirming(self) -> Decision:
        return self.expecting({}, "is confirmed")

    def deleting(self) -> Decision:
        return Decision("is deleted", None)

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
            keys = self.keys_of(step)
            if not is_same(self.expect(step), expect):
                values[*keys, "expect"] = expect
            before = self.steps[step]
            had_no_call = before.alternatives and not before.expected
            if calls_in(expect) and had_no_call and before.reply:
                values[*keys, "reply"] = REMOVE
                said += ", and no longer checks the reply"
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
        for answered, trial in zip(self.answers, self.trials_after(decision), strict=True):
            ways += self._queue.answers.weakenings(self._loaded, answered, trial)
        return "; ".join(dict.fromkeys(ways)).replace("its `expect`", "what it expects")

    def keep_pass(self, answered: Answered, decision: Decision) -> None:
        """For a decision that only adds what this passing answer has, if no sample differs."""
        for sample in answered.result.samples:
            calls = [call for turn in sample.steps for call in turn.calls]
            if list(map(str, calls)) != list(map(str, answered.calls)):
                return
        for trial in self.trials_after(decision):
            if trial.key == answered.trial.key:
                self._queue.answers.keep_pass(answered, trial)

    def files_after(self, decision: Decision) -> EditedFiles:
        """Returns the case's file with the decision in it. Raises InputError."""
        self._editable()
        path = self.at.path
        if decision.values is not None and (problem := self.trials_after(decision)[0].problem):
            raise InputError(problem, "Nothing was saved.", self.at)
        files = EditedFiles()
        if files.text(path) != self._loaded.texts[path]:
            raise InputError("the file has just changed", "Try again.", Location(path))
        edit = CaseEdit(self.case.id, decision.values, self.at.line)
        files.new[path] = edit_cases(files.text(path), path, [edit])
        return files

    def trials_after(self, decision: Decision) -> list[Trial]:
        path = self.at.path.with_suffix(".yaml")
        text = edit_cases(
            block([self._editable()]), path, [CaseEdit(self.case.id, decision.values)]
        )
        try:
            cases = self._loaded.cases_of(parse_yaml(text, path), self.at)
            return self._loaded.trials([case for case in cases if case.id == self.case.id])
        except InputError as error:
            raise InputError(error.problem, error.remedy, self.at) from None

    def keys_of(self, step: int) -> tuple[str | int, ...]:
        """Returns the keys that lead from the case's entry to a step."""
        steps = self._editable().get("steps")
        if steps is None:
            return ()
        if isinstance(steps, list):  # an empty entry is no step
            return ("steps", [index for index, each in enumerate(steps) if each][step])
        return ("steps",)

    def written(self, step: int) -> Any:
        written: Any = self._editable()
        for key in self.keys_of(step):
            written = written[key]
        return written

    def _editable(self) -> JsonObject:
        if self.entry is None:
            raise InputError("Python code makes this case", "Change it there.", self.at)
        return self.entry
