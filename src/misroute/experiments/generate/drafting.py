"""Fills one gap: drafts prompts, drops the poor ones, checks the labels, and keeps the rest."""

import math
from dataclasses import dataclass, field

from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject
from misroute.core.models import Model
from misroute.core.outcomes import NO_TOOL, Outcome
from misroute.core.text import shorten
from misroute.engine.budget import OutOfBudgetError
from misroute.engine.writing import Task, first_json, is_refusal, texts_in
from misroute.experiments.experiment import Experiment
from misroute.experiments.generate.case_file import CaseFile
from misroute.experiments.generate.gaps import Gap
from misroute.experiments.generate.sieve import Dropped, Sieve
from misroute.experiments.generate.tasks import BOUNDARY, MOST_AT_ONCE, Tasks, choose_styles
from misroute.suites.cases import paraphrase_id
from misroute.suites.expecting import call_pattern

SPARE_ATTEMPTS = 2  # for each gap, beyond those that it needs if every draft is kept
TAG = "generated"


@dataclass(frozen=True)
class Draft:
    label: str
    prompt: str  # or, of an answer that held none, its start
    dropped: Dropped | None = None
    relabelled: str | None = None  # what the writer said when it checked, if that differs
    id: str | None = None  # of its case


@dataclass
class Filling:
    """How far one gap has been filled."""

    gap: Gap
    drafts: list[Draft] = field(default_factory=list)
    has_boundary: bool = False
    is_out_of_budget: bool = False
    error: str | None = None  # why the writer could not be asked

    @property
    def lacking(self) -> int:
        return self.gap.wanted - sum(draft.dropped is None for draft in self.drafts)

    @property
    def least_attempts(self) -> int:
        return math.ceil(self.gap.wanted / MOST_AT_ONCE)


@dataclass
class Drafter:
    experiment: Experiment
    writer: Model
    tasks: Tasks
    sieve: Sieve
    file: CaseFile
    known: dict[str, list[str]]  # the suite's prompts, by what they expect
    ids: frozenset[str]  # of the suite's cases; one that was reworded keeps the id of its draft

    def fill(self, filling: Filling) -> None:
        """Drafts until the gap is filled, or the attempts are used up.

        An answer from an earlier run uses up no attempt, or no later run could get past it.
        """
        attempts_left = filling.least_attempts + SPARE_ATTEMPTS
        attempt = 0
        try:
            while filling.lacking and attempts_left:
                task = self._task(filling, attempt)
                if not self.experiment.has_written(self.writer, task):
                    attempts_left -= 1
                self._attempt(filling, task)
                attempt += 1
        except OutOfBudgetError:
            filling.is_out_of_budget = True
        except CaseError as error:
            filling.error = str(error)

    def foresee(self, filling: Filling) -> None:
        """Estimates the requests for a gap, if every draft is kept."""
        gap, experiment = filling.gap, self.experiment
        experiment.foresee_writing(self.writer, self._task(filling, 0), filling.least_attempts)
        experiment.foresee_writing(self.writer, self.tasks.labelling(gap, ""), gap.wanted)

    def _task(self, filling: Filling, attempt: int) -> Task:
        gap = filling.gap
        avoid = list(self.known.get(gap.label, []))
        for draft in filling.drafts:
            if draft.dropped not in (Dropped.UNUSABLE, Dropped.REFUSAL):
                avoid.append(draft.prompt)
        start = len(avoid) + gap.shown.index(gap.tool)  # so that styles vary from tool to tool
        with_boundary = attempt == 0 or (attempt == 1 and not filling.has_boundary)
        styles = choose_styles(gap, start, filling.lacking, with_boundary=with_boundary)
        return self.tasks.drafting(gap, styles, avoid, attempt)

    def _attempt(self, filling: Filling, task: Task) -> None:
        gap = filling.gap
        answer = self.experiment.write(self.writer, task)
        value = first_json(answer.text)
        prompts = list(texts_in(value))
        if not prompts:
            is_refused = answer.flaw is Outcome.BLOCKED or is_refusal(answer.text)
            why = Dropped.REFUSAL if is_refused else Dropped.UNUSABLE
            filling.drafts.append(Draft(gap.label, shorten(answer.text, 200), why))
        for prompt in prompts[: 2 * MOST_AT_ONCE]:
            if not filling.lacking:
                return
            is_boundary = isinstance(value, dict) and str(value.get(BOUNDARY)).strip() == prompt
            draft = self._consider(gap, prompt, is_boundary)
            if is_boundary and draft.dropped is None:
                filling.has_boundary = True
            filling.drafts.append(draft)

    def _consider(self, gap: Gap, prompt: str, is_boundary: bool) -> Draft:
        if objection := self.sieve.objection(prompt, gap):
            return Draft(gap.label, shorten(prompt, 500), objection)
        case = _case(gap, prompt, is_boundary)
        if case["id"] in self.ids:
            return Draft(gap.label, prompt, Dropped.REPEAT)
        label = self._label(gap, prompt)
        if label != gap.label:
            return Draft(gap.label, prompt, Dropped.DISAGREEMENT, label)
        if not self.sieve.admit(prompt):
            return Draft(gap.label, prompt, Dropped.REPEAT)
        self.file.append(case)
        return Draft(gap.label, prompt, id=case["id"])

    def _label(self, gap: Gap, prompt: str) -> str | None:
        """Returns the label that the writer gives a prompt, or None if it gives no single one."""
        text = self.experiment.write(self.writer, self.tasks.labelling(gap, prompt)).text
        said = set(texts_in(first_json(text))) or {text.strip(" \n`\"'.")}
        labels = said & {NO_TOOL, *(tool.name for tool in gap.shown)}
        if len(labels) != 1:
            return None
        return labels.pop()


def _case(gap: Gap, prompt: str, is_boundary: bool) -> JsonObject:
    """Returns a case's entry. The draft stands only under `prompt`, where it is plain text."""
    case: JsonObject = {"id": paraphrase_id(gap.label, prompt), "prompt": prompt}
    tags = [TAG]
    if gap.label == NO_TOOL:
        case["expect"] = NO_TOOL
        tags.append("near-miss")
    else:
        case["expect"] = call_pattern(gap.label)
    if gap.handoffs:
        case["allow"] = list(map(call_pattern, gap.handoffs))
    if is_boundary:
        tags.append(BOUNDARY)
    return case | {"tags": tags}
