"""Asks the model a prompt that somebody typed, and keeps it as a case."""

import json
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from misroute.core.answers import NO_TOOL, Call, Outcome
from misroute.core.errors import CaseError, InputError
from misroute.core.jsontext import JsonObject
from misroute.core.results import Result, Sample
from misroute.core.tool import Tool
from misroute.core.trials import Case, Trial
from misroute.engine.player import StoppedError
from misroute.experiments.choosing import choose_label
from misroute.files.disk import as_if_written
from misroute.files.editing import EditedFiles
from misroute.files.project import Project
from misroute.files.yamlfile import block
from misroute.judging.validation import violation
from misroute.review.desk import Desk
from misroute.review.jobs import Job
from misroute.review.pinning import Pinning
from misroute.suites.case_files import place_for_cases
from misroute.suites.cases import slug
from misroute.suites.editing import append_cases
from misroute.suites.hosts import is_of_host
from misroute.suites.loading import read_suite
from misroute.suites.suite import Suite
from misroute.views import terms

# The outcomes of a usable answer, in a case that expects no tool.
_USABLE = (Outcome.PASS, Outcome.UNWANTED_CALL)


@dataclass(frozen=True)
class NewPrompt:
    """What the person typed."""

    label: str
    prompt: str
    fields: tuple[tuple[str, str], ...] = ()  # of an application's `input`

    def input(self, suite: Suite) -> JsonObject:
        """A field is text if the suite's cases have text there, and else JSON."""
        usual = usual_input(suite)
        values: JsonObject = {}
        for key, text in self.fields:
            try:
                values[key] = text if isinstance(usual.get(key, ""), str) else json.loads(text)
            except (ValueError, RecursionError):
                remedy = f"Write it like this: {json.dumps(usual[key], ensure_ascii=False)}"
                raise InputError(f"`{key}` is not JSON", remedy) from None
        return values


@dataclass(frozen=True)
class Asked:
    """The model's answers to a new prompt: one for each of the suite's samples."""

    trial: Trial
    samples: list[Sample]

    @property
    def tools(self) -> dict[str, Tool]:
        tools: dict[str, Tool] = {}
        for catalogue in self.trial.setup.catalogues:
            tools = catalogue.by_name | tools
        return tools

    @property
    def pinning(self) -> Pinning:
        return Pinning(self.tools, self.trial.case.prompt)

    @property
    def calls(self) -> list[Call]:
        """Those of the first answer."""
        return self.samples[0].steps[-1].calls

    @property
    def flaw(self) -> str | None:
        """Why the first answer would fail whatever a case expects, if it would."""
        sample = self.samples[0]
        if sample.outcome not in _USABLE:
            return sample.reason or terms.OUTCOMES[sample.outcome]
        for call in self.calls:
            if call.name in self.tools:
                if problem := violation(self.tools[call.name], call.arguments):
                    return problem
            elif not is_of_host(call.name):
                return f"there is no tool {call.name}"
        return None


@dataclass(frozen=True)
class CaseToRecord:
    id: str
    label: str | None = None  # if it is given, only answers that are paid for are saved


def usual_input(suite: Suite) -> JsonObject:
    """The first `input` among the suite's cases, which a new one starts from."""
    for case in suite.cases:
        if suite.app and case.input:
            return case.input
    return {}


def same_case(suite: Suite, typed: NewPrompt) -> Case | None:
    """Returns the case that has this prompt already, in whatever spacing or letter case."""
    words, case_input = typed.prompt.casefold().split(), typed.input(suite)
    for case in suite.cases:
        is_plain = len(case.messages) == 1 and not case.overrides
        if is_plain and case.input == case_input and case.prompt.casefold().split() == words:
            return case
    return None


def as_case(
    suite: Suite, project: Project, typed: NewPrompt, expect: Any
) -> tuple[str, EditedFiles]:
    """Returns the new case's id, and the edit that adds it. Raises InputError."""
    taken = {case.id for case in suite.cases}
    case_id = stem = slug(typed.prompt)
    numbers = count(2)
    while case_id in taken:
        case_id = f"{stem}-{next(numbers)}"
    entry: JsonObject = {"id": case_id, "prompt": typed.prompt}
    if case_input := typed.input(suite):
        entry["input"] = case_input
    entry["expect"] = expect
    files = EditedFiles()
    path = place_for_cases(suite.path.resolve(), project)
    files.new[path] = append_cases(files.text(path), path, block([entry]))
    return case_id, files


def ask_prompt(suite: Suite, job: Job[NewPrompt, Asked]) -> Asked:
    """Plays the case that the prompt would be, so that the kept case makes the same request."""
    case_id, files = as_case(suite, job.project, job.typed, NO_TOOL)
    with as_if_written(files.new):
        suite = read_suite(suite.path, job.project.root)
    trial = _trials_of(suite, CaseToRecord(case_id, job.typed.label))[0]
    # A call is no failure here, so it is not asked again.
    case = replace(trial.case, sampling=replace(trial.case.sampling, recheck=0))
    job.doing = "Asking the model"
    played = job.ask(suite, [replace(trial, case=case)])
    if trial.key not in played:
        raise StoppedError
    trial, result = played[trial.key]
    answered = [sample for sample in result.samples if sample.outcome.scored]
    if answered:
        return Asked(trial, answered)
    if job.is_stopped:
        raise StoppedError
    raise CaseError(result.samples[0].reason or "The model gave no answer. Ask again.")


def record_case(desk: Desk, job: Job[CaseToRecord, list[Result]]) -> list[Result]:
    """Saves a case's answers in its cassettes. Returns its result for each model."""
    suite = read_suite(desk.path, job.project.root)
    trials = _trials_of(suite, job.typed)
    job.doing = "Asking the model"
    if job.typed.label is not None:
        job.doing = "Saving the answer"
        job.limit(0)
    played = job.ask(suite, trials, saves=True)
    desk.note_recorded(job.typed.id)
    return [played[trial.key][1] for trial in trials if trial.key in played]


def recording_of(desk: Desk, case_id: str) -> Job[CaseToRecord, list[Result]] | None:
    """Returns the last job that asked every model about this case."""
    for job in desk.jobs.newest_first():
        if job.typed == CaseToRecord(case_id):
            return job
    return None


def _trials_of(suite: Suite, wanted: CaseToRecord) -> list[Trial]:
    labels = list(suite.models)
    if wanted.label is not None:
        labels = [choose_label(suite, wanted.label)]
    trials = []
    for trial in suite.trials:
        if trial.case.id == wanted.id and trial.key.model in labels and not trial.key.variant:
            trials.append(trial)
    if not trials:
        raise InputError(f"the suite has no case `{wanted.id}`", "It may have been taken back.")
    return trials
