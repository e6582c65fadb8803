"""Fills one gap: drafts prompts, drops the poor ones, checks the labels, and keeps the rest."""

import math
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum

from misroute.client.budget import OutOfBudgetError
from misroute.core.answers import NO_TOOL, Outcome
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject
from misroute.core.models import Model
from misroute.core.text import shorten
from misroute.core.tool import Tool
from misroute.experiments.experiment import Experiment
from misroute.experiments.generate.tasks import (
    BOUNDARY,
    MOST_AT_ONCE,
    Gap,
    Language,
    Tasks,
    choose_styles,
)
from misroute.experiments.writing import Task, first_json, is_refusal, texts_in
from misroute.suites.cases import paraphrase_id
from misroute.suites.matchers import call_pattern
from misroute.tools.words import FILLER, identifiers, is_unspaced, word_runs, words

_LONGEST = 2000  # characters
_REPEAT = 0.8  # the share of two prompts' words that both have
_ECHO = 0.75  # the share of a prompt's, or of a description's, telling words that the other has
_ECHO_RUN = 6  # words in a row
_PLACEHOLDER = re.compile(r"\[[a-z][a-z _-]+\](?!\()|<[a-z]+[ _][a-z _]+>|\{[a-z_]+\}", re.I)

SPARE_ATTEMPTS = 2  # for each gap, beyond those that it needs if every draft is kept
TAG = "generated"
SECOND_LABEL = "or:"  # starts the tag that holds the label of a second opinion that differs


class Dropped(StrEnum):
    """Why a draft is not kept."""

    UNUSABLE = "unusable"
    REFUSAL = "refusal"
    REPEAT = "repeat"
    NAMES_TOOL = "names_tool"
    ECHO = "echo"
    PLACEHOLDER = "placeholder"
    LANGUAGE = "language"
    DISAGREEMENT = "disagreement"  # the second opinion gave no single label


class DraftFilter:
    """Tells poor drafts, and those that repeat a case. Safe to share between threads."""

    def __init__(self, prompts: Iterable[str], language: Language) -> None:
        self._language = language
        self._sizes: list[int] = []  # of each prompt so far, in different words
        self._prompts_with: dict[str, list[int]] = defaultdict(list)
        self._lock = threading.Lock()
        for prompt in prompts:
            self._remember(set(words(prompt)))

    def objection(self, prompt: str, gap: Gap) -> Dropped | None:
        """Returns why a draft is to be dropped, going by its text and the cases so far."""
        if not words(prompt) or len(prompt) > _LONGEST:
            return Dropped.UNUSABLE
        if is_refusal(prompt):
            return Dropped.REFUSAL
        if _names(prompt, gap):
            return Dropped.NAMES_TOOL
        if _echoes(prompt, gap.tool):
            return Dropped.ECHO
        if _PLACEHOLDER.search(prompt):
            return Dropped.PLACEHOLDER
        if not self._language.fits(prompt):
            return Dropped.LANGUAGE
        with self._lock:
            if self._repeats(set(words(prompt))):
                return Dropped.REPEAT
        return None

    def admit(self, prompt: str) -> bool:
        """Counts a draft as a case, unless another thread has just kept one like it."""
        said = set(words(prompt))
        with self._lock:
            if self._repeats(said):
                return False
            self._remember(said)
        return True

    def _remember(self, said: set[str]) -> None:
        for word in said:
            self._prompts_with[word].append(len(self._sizes))
        self._sizes.append(len(said))

    def _repeats(self, said: set[str]) -> bool:
        shared: Counter[int] = Counter()
        for word in said:
            shared.update(self._prompts_with.get(word, ()))
        for number, common in shared.items():
            if common >= _REPEAT * (len(said) + self._sizes[number] - common):
                return True
        return False


def _names(prompt: str, gap: Gap) -> bool:
    """Whether the prompt holds any tool's name as code would write it, or its own tool's in words.

    A name of one everyday word, such as `weather`, counts only where it is called a tool.
    """
    written = set(map(str.casefold, identifiers(prompt)))
    for tool in gap.shown:
        if len(words(tool.name)) > 1 and tool.name.casefold() in written:
            return True
    name = words(gap.tool.name)
    if len(name) > 1:
        return gap.label != NO_TOOL and tuple(name) in word_runs(words(prompt), len(name))
    escaped = re.escape(gap.tool.name)
    pattern = rf"\b(use|call|run) (the )?{escaped}\b|\b{escaped}(`|\(| (tool|function|skill)\b)"
    return re.search(pattern, prompt, re.IGNORECASE) is not None


def _echoes(prompt: str, tool: Tool) -> bool:
    said, described = words(prompt), words(tool.description or "")
    length = _ECHO_RUN
    if any(map(is_unspaced, said)):
        length *= 2  # such text comes in overlapping pairs of characters
    if word_runs(said, length) & word_runs(described, length):
        return True
    if len(described) > 2 and tuple(described) in word_runs(said, len(described)):
        return True
    own, its = set(said) - FILLER, set(described) - FILLER
    shared = len(own & its)
    return shared >= 3 and shared >= _ECHO * min(len(own), len(its))


@dataclass(frozen=True)
class Draft:
    label: str
    prompt: str  # or, of an answer that held none, its start
    dropped: Dropped | None = None
    relabelled: str | None = None  # what the writer said when it checked, if that differs
    case: JsonObject | None = None  # its entry in the case file, if it is kept


@dataclass(frozen=True)
class BadAnswer:
    """An answer of the writer's that could not be used."""

    text: str
    task: Task


@dataclass
class Filling:
    """How far one gap has been filled."""

    gap: Gap
    drafts: list[Draft] = field(default_factory=list)
    bad_answers: list[BadAnswer] = field(default_factory=list)  # of this run
    passed_over: int = 0  # unusable answers of earlier runs
    has_boundary: bool = False
    is_finished: bool = False  # it is filled, or its attempts are used up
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
    filter: DraftFilter
    known: dict[str, list[str]]  # the suite's prompts, by what they expect
    ids: frozenset[str]  # of the suite's cases; one that was reworded keeps the id of its draft
    input: JsonObject  # what the application needs beside a prompt

    def fill(self, filling: Filling) -> None:
        """Drafts until the gap is filled, or the attempts are used up.

        An answer from an earlier run uses up no attempt, or no later run could get past it.
        """
        attempts_left = filling.least_attempts + SPARE_ATTEMPTS
        attempt = 0
        try:
            while filling.lacking and attempts_left:
                task = self._task(filling, attempt)
                is_new = not self.experiment.has_written(self.writer, task)
                if is_new:
                    attempts_left -= 1
                self._attempt(filling, task, is_new)
                attempt += 1
            filling.is_finished = True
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

    def _attempt(self, filling: Filling, task: Task, is_new: bool) -> None:
        gap = filling.gap
        answer = self.experiment.write(self.writer, task)
        value = first_json(answer.text)
        prompts = list(texts_in(value))
        if not prompts and not is_new:
            filling.passed_over += 1
        elif not prompts:
            filling.bad_answers.append(BadAnswer(answer.text, task))
            is_refused = answer.flaw is Outcome.BLOCKED or is_refusal(answer.text)
            why = Dropped.REFUSAL if is_refused else Dropped.UNUSABLE
            filling.drafts.append(Draft(gap.label, shorten(answer.text, 200), why))
        for prompt in prompts[: 2 * MOST_AT_ONCE]:
            if not filling.lacking:
                return
            is_boundary = isinstance(value, dict) and str(value.get(BOUNDARY)).strip() == prompt
            draft = self._consider(filling, prompt, is_boundary)
            if is_boundary and draft.dropped is None:
                filling.has_boundary = True
            filling.drafts.append(draft)

    def _consider(self, filling: Filling, prompt: str, is_boundary: bool) -> Draft:
        gap = filling.gap
        if objection := self.filter.objection(prompt, gap):
            return Draft(gap.label, shorten(prompt, 500), objection)
        if paraphrase_id(gap.label, prompt) in self.ids:
            return Draft(gap.label, prompt, Dropped.REPEAT)
        label = self._label(filling, prompt)
        if label is None:
            return Draft(gap.label, prompt, Dropped.DISAGREEMENT)
        if not self.filter.admit(prompt):
            return Draft(gap.label, prompt, Dropped.REPEAT)
        case = _case(gap, prompt, is_boundary, self.input)
        if label == gap.label:
            return Draft(gap.label, prompt, case=case)
        case["tags"].append(SECOND_LABEL + label)
        return Draft(gap.label, prompt, relabelled=label, case=case)

    def _label(self, filling: Filling, prompt: str) -> str | None:
        """Returns the label that the writer gives a prompt, or None if it gives no single one.

        It asks anew where every earlier answer was unusable.
        """
        task = self.tasks.labelling(filling.gap, prompt)
        while True:
            is_new = not self.experiment.has_written(self.writer, task)
            text = self.experiment.write(self.writer, task).text
            said = set(texts_in(first_json(text))) or {text.strip(" \n`\"'.")}
            labels = said & {NO_TOOL, *(tool.name for tool in filling.gap.shown)}
            if len(labels) == 1:
                return labels.pop()
            if is_new:
                filling.bad_answers.append(BadAnswer(text, task))
                return None
            filling.passed_over += 1
            task = replace(task, attempt=task.attempt + 1)


def _case(gap: Gap, prompt: str, is_boundary: bool, case_input: JsonObject) -> JsonObject:
    """Returns a case's entry. The draft stands only under `prompt`, where it is plain text."""
    case: JsonObject = {"id": paraphrase_id(gap.label, prompt), "prompt": prompt}
    if case_input:
        case["input"] = case_input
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
    return case | {"draft": True, "tags": tags}
