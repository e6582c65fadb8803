"""Asks the suite's models about cases under a wording, and counts every answer that it uses."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from misroute.client.budget import OutOfBudgetError
from misroute.core.errors import CaseError
from misroute.core.limits import SAMPLES
from misroute.core.models import Model
from misroute.core.results import Key, Result
from misroute.core.trials import Setup, Trial
from misroute.experiments.experiment import Experiment
from misroute.experiments.writing import Task

Wording = Mapping[str, str]  # new descriptions, by tool
Results = dict[Trial, Result]

_AGAIN = 2 * SAMPLES  # a sample's number that no first answer has


def usual_requests(trials: Iterable[Trial]) -> int:
    return sum(trial.usual_turns * trial.case.sampling.samples for trial in trials)


def has_suite_tools(trial: Trial) -> bool:
    """Whether an edit reaches it: it is no variant's, and has no tools of its own."""
    return trial.key.variant is None and "catalogue" not in trial.case.overrides


def is_guard(trial: Trial) -> bool:
    """Whether it could veto an edit."""
    forbids = any(step.forbid for step in trial.steps)
    return trial.case.critical or forbids


class Router:
    """Asks about cases under a wording, within an allowance of answers.

    Answers from the cache count like new ones, so that a repeated run takes the same steps.
    """

    def __init__(self, experiment: Experiment, recorded: Mapping[Key, Result]) -> None:
        """`recorded` has results for today's wording, which need not be bought again."""
        self.allowance = experiment.max_requests  # the answers that it may still use
        self.ever_passed: set[Trial] = set()
        self.tried: dict[Trial, set[str]] = defaultdict(set)  # the tools that were reworded for it
        self._experiment = experiment
        self._recorded = recorded
        self._known: dict[frozenset[tuple[str, str]], Results] = {}

    def known(self, wording: Wording) -> Results:
        """Returns the results so far under a wording."""
        return self._known.setdefault(frozenset(wording.items()), {})

    def ask(self, wording: Wording, trials: Sequence[Trial]) -> Results:
        """Returns each trial's result. Raises OutOfBudgetError, or CaseError if one has none."""
        known = self.known(wording)
        if not wording:
            for trial in trials:
                if trial.key in self._recorded:
                    known[trial] = self._recorded[trial.key]
        new = [trial for trial in trials if trial not in known]
        known.update(zip(new, self._play(wording, new), strict=True))
        asked = {}
        for trial in trials:
            asked[trial] = known[trial]
            self.tried[trial].update(wording)
            if known[trial].passed:
                self.ever_passed.add(trial)
        return asked

    def passes_again(self, wording: Wording, trial: Trial, number: int) -> bool:
        """Whether a further answer passes. Each number is an answer of its own."""
        (result,) = self._play(wording, [trial.once(_AGAIN + number)])
        return bool(result.passed)

    def write(self, writer: Model, task: Task) -> str:
        """Returns the writer's text. Raises OutOfBudgetError, or CaseError if it is down."""
        if self.allowance < 1:
            raise OutOfBudgetError
        self.allowance -= 1
        try:
            return self._experiment.write(writer, task).text
        except CaseError as error:
            raise CaseError(f"the writer could not be asked: {error}") from None

    def _play(self, wording: Wording, trials: list[Trial]) -> list[Result]:
        if usual_requests(trials) > self.allowance:
            raise OutOfBudgetError
        if wording:
            trials = self._reworded(trials, wording)
        results = self._experiment.play(trials)
        for result in results:
            if result.passed is None:
                sample = result.typical_sample or result.samples[0]
                raise CaseError(sample.reason or str(result.outcome))
            for sample in result.samples:
                self.allowance -= len(sample.steps)
        return results

    def _reworded(self, trials: list[Trial], wording: Wording) -> list[Trial]:
        setups: dict[Setup, Setup] = {}  # most trials share one, so it is reworded once
        reworded = []
        for trial in trials:
            if trial.setup not in setups:
                setups[trial.setup] = self._experiment.reword(trial, wording).setup
            reworded.append(replace(trial, setup=setups[trial.setup]))
        return reworded


@dataclass
class Flips:
    """The trials whose verdict differs between two wordings."""

    fixed: list[Trial] = field(default_factory=list)
    broken: list[Trial] = field(default_factory=list)
    vetoes: list[Trial] = field(default_factory=list)  # what no gain elsewhere makes up for

    @classmethod
    def between(cls, base: Results, head: Results) -> "Flips":
        """Compares the trials of `head`."""
        flips = cls()
        for trial, after in head.items():
            before = base[trial]
            if after.passed and not before.passed:
                flips.fixed.append(trial)
            elif before.passed and not after.passed:
                flips.broken.append(trial)
            if _is_vetoed(before, after):
                flips.vetoes.append(trial)
        return flips

    @property
    def gain(self) -> int:
        return len(self.fixed) - len(self.broken)

    @property
    def harmed_models(self) -> list[str]:
        """The labels of the models that lose more cases than they gain."""
        return list(_by_model(self.broken) - _by_model(self.fixed))

    @property
    def is_better(self) -> bool:
        return self.gain > 0 and not self.vetoes and not self.harmed_models


def case_ids(trials: Iterable[Trial]) -> list[str]:
    return list(dict.fromkeys(trial.key.case for trial in trials))


def _by_model(trials: Iterable[Trial]) -> Counter[str]:
    return Counter(trial.key.model for trial in trials)


def _is_vetoed(before: Result, after: Result) -> bool:
    if after.critical and before.passed and not after.passed:
        return True
    if after.has_forbidden_call and not before.has_forbidden_call:
        return True
    return after.has_unconfirmed_call and not before.has_unconfirmed_call
