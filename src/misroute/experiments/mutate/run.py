"""From a suite to a finding for each of its tools: is it protected, and if not, why?"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path

from misroute.core.errors import InputError, shown_path
from misroute.core.text import count
from misroute.experiments.choosing import choose_label, choose_suite, choose_tools
from misroute.experiments.experiment import Experiment, load_played, replay
from misroute.experiments.limits import Account, Limits
from misroute.experiments.mutate.search import OUT_OF_BUDGET, Kind, Mutant, Mutator, try_mutant
from misroute.files.project import Project
from misroute.reports.coverage import cases_per_tool

_CONFIRMING = 9  # the requests of a break at the first case: one, and then four pairs
_SPARE_PER_MUTANT = 30
_MORE_CASES = 3  # that the printed command asks for


class Why(StrEnum):
    """Why a tool is not protected."""

    NO_PASSING_CASE = "no_passing_case"
    NAME_ALONE = "name_alone"
    NO_DESCRIPTION = "no_description"
    UNFINISHED = "unfinished"


@dataclass(frozen=True)
class Protection:
    """How well the suite protects one tool."""

    tool: str
    mutants: list[Mutant]
    cases: int  # that expect it
    passing: int  # of those
    command: str  # drafts more cases for it

    @property
    def is_protected(self) -> bool:
        return any(mutant.caught_by for mutant in self._telling)

    @property
    def why(self) -> Why | None:
        if self.is_protected:
            return None
        if not self.passing:
            return Why.NO_PASSING_CASE
        if any(mutant.unfinished for mutant in self._telling):
            return Why.UNFINISHED
        if not any(mutant.trials for mutant in self._telling):
            return Why.NO_DESCRIPTION
        return Why.NAME_ALONE

    @property
    def _telling(self) -> list[Mutant]:
        """The mutants that its own cases are asked about."""
        return [mutant for mutant in self.mutants if mutant.kind is not Kind.GREEDY]


@dataclass(frozen=True)
class Mutated:
    suite: str
    model: str
    tools: list[Protection]
    unrecorded: int  # cases that have no current recording, and so were left out
    account: Account

    @property
    def protected(self) -> int:
        return sum(tool.is_protected for tool in self.tools)

    @property
    def score(self) -> float:
        return self.protected / len(self.tools)

    @property
    def errors(self) -> list[str]:
        """Why the model could not be asked."""
        reasons: list[str] = []
        for tool in self.tools:
            for mutant in tool.mutants:
                if mutant.unfinished and mutant.unfinished != OUT_OF_BUDGET:
                    reasons.append(mutant.unfinished)
        return list(dict.fromkeys(reasons))


def mutate(
    path: Path | None,
    project: Project,
    limits: Limits,
    *,
    tools: Sequence[str],
    model: str | None,
) -> Mutated:
    """Tries each tool's mutants on the cases that pass as recorded. Raises InputError."""
    suite = load_played(choose_suite(path, project), project)
    label = choose_label(suite, model)
    trials = []
    for trial in suite.trials:
        if trial.key.model == label and trial.key.variant is None:
            trials.append(trial)
    passing = {}
    unrecorded = 0
    for trial, result in zip(trials, replay(project, suite, trials), strict=True):
        if result.passed:
            passing[trial] = result.called_in_passing
        elif result.passed is None:
            unrecorded += 1
    if unrecorded == len(trials):
        remedy = f"Record them first: pytest {shown_path(suite.path)} --misroute=record"
        raise InputError(f"no case of {suite.name} has a current recording", remedy)

    mutator = Mutator(suite.all_tools, passing)
    cases = cases_per_tool(trials)
    found = []
    mutants: list[Mutant] = []
    for tool in choose_tools(suite, tools):
        command = _generate_command(suite.path, tool.name, cases[tool.name])
        own = mutator.mutants(tool)
        passes = len(mutator.passing(tool.name))
        found.append(Protection(tool.name, own, cases[tool.name], passes, command))
        for mutant in own:
            if mutant.trials:
                mutants.append(mutant)
    mutants.sort(key=lambda mutant: list(Kind).index(mutant.kind))  # the score's come first

    usual_budget = sum(map(_most_requests, mutants))
    with Experiment(project, limits, usual_budget) as experiment:
        experiment.adopt(suite)
        experiment.doing = "trying spoilt descriptions"
        if mutants and not limits.dry_run:
            experiment.announce(f"{count(len(mutants), 'spoilt description')} to try")
        experiment.map(partial(try_mutant, experiment), mutants)
        if limits.dry_run:
            _foresee(experiment, mutants)
    return Mutated(suite.name, label, found, unrecorded, experiment.account())


def _generate_command(suite: Path, tool: str, cases: int) -> str:
    words = ["misroute", "generate", shown_path(suite)]
    if tool.startswith("-"):
        words.append(f"--tool={tool}")
    else:
        words += ["--tool", tool]
    if cases:
        words += ["--per-tool", str(cases + _MORE_CASES)]
    return shlex.join(words)


def _most_requests(mutant: Mutant) -> int:
    """Returns room for every case, and for the retests that a few chance failures need."""
    turns = max(trial.usual_turns for trial in mutant.trials)
    samples = max(trial.case.sampling.samples for trial in mutant.trials)
    return (2 * len(mutant.trials) + _SPARE_PER_MUTANT + samples - 1) * turns


def _foresee(experiment: Experiment, mutants: list[Mutant]) -> None:
    """Estimates what the cache could not answer: the remaining cases, or else one break."""
    for mutant in mutants:
        if mutant.unfinished:
            trial = mutant.trials[mutant.asked]
            answers = max(len(mutant.trials) - mutant.asked, _CONFIRMING)
            experiment.foresee(trial, answers * trial.usual_turns)
