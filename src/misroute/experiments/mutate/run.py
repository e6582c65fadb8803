"""From a suite to a finding for each of its tools."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from misroute.app.loading import load_suite
from misroute.core.errors import InputError, shown_path
from misroute.core.project import Project
from misroute.core.text import count
from misroute.core.trials import Trial
from misroute.experiments.choosing import choose_label, choose_suite, choose_tools
from misroute.experiments.experiment import Experiment, replay
from misroute.experiments.limits import Limits
from misroute.experiments.mutate.findings import Mutated, Protection
from misroute.experiments.mutate.hunt import hunt
from misroute.experiments.mutate.mutants import Kind, Mutant, Mutator

_CONFIRMING = 9  # the requests of a break at the first case: one, and then four pairs
_SPARE_PER_MUTANT = 30
_MORE_CASES = 3  # that the printed command asks for


def mutate(
    path: Path | None,
    project: Project,
    limits: Limits,
    *,
    tools: Sequence[str],
    model: str | None,
) -> Mutated:
    """Tries each tool's mutants on the cases that pass as recorded. Raises InputError."""
    suite = load_suite(choose_suite(path, project), project.root)
    label = choose_label(suite, model)
    trials = []
    for trial in suite.trials:
        if trial.key.model == label and trial.key.variant is None:
            trials.append(trial)
    passing = {}
    unrecorded = 0
    for trial, result in zip(trials, replay(project, trials), strict=True):
        if result.passed:
            passing[trial] = result.called_in_passing
        elif result.passed is None:
            unrecorded += 1
    if unrecorded == len(trials):
        remedy = f"Record them first: pytest {shown_path(suite.path)} --misroute=record"
        raise InputError(f"no case of {suite.name} has a current recording", remedy)

    mutator = Mutator(suite.all_tools, passing)
    cases = _cases_by_tool(trials)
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
        experiment.doing = "trying mutants"
        if mutants and not limits.dry_run:
            experiment.announce(f"{count(len(mutants), 'mutant')} to try")
        experiment.map(partial(hunt, experiment), mutants)
        if limits.dry_run:
            _foresee(experiment, mutants)
    return Mutated(suite.name, label, found, unrecorded, experiment.account())


def _cases_by_tool(trials: Iterable[Trial]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for trial in trials:
        counts.update(trial.expected_tools)
    return counts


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
