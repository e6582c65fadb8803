"""Asks a mutant's cases one after another, until one confirms a break."""

from collections.abc import Iterable

from misroute.core.errors import CaseError
from misroute.core.retest import USUAL_PAIRS, RetestVerdict
from misroute.core.trials import Trial
from misroute.diffing.sequential import SequentialTest
from misroute.engine.budget import OutOfBudgetError
from misroute.experiments.experiment import Experiment
from misroute.experiments.mutate.mutants import Mutant

OUT_OF_BUDGET = "the budget was spent"
_FEWEST_PAIRS = 3  # no verdict takes fewer, so these are asked together


def hunt(experiment: Experiment, mutant: Mutant) -> None:
    """Fills in which case catches the mutant, or why that is not known."""
    try:
        for trial in mutant.trials:
            is_caught = _catches(experiment, trial, mutant)
            mutant.asked += 1
            if is_caught:
                mutant.caught_by = trial.key.case
                return
    except OutOfBudgetError:
        mutant.unfinished = OUT_OF_BUDGET
    except CaseError as error:
        mutant.unfinished = str(error)


def _catches(experiment: Experiment, trial: Trial, mutant: Mutant) -> bool:
    """Whether the mutant breaks this case, and a retest confirms that."""
    mutated = experiment.reword(trial, mutant.descriptions)
    try:
        (passed,) = _passes(experiment, [mutated.once(0)])
    except CaseError:
        if trial.setup.filter is None or None not in mutant.descriptions.values():
            raise
        # An application's filter may count on every tool having the key `description`.
        emptied = {name: text or "" for name, text in mutant.descriptions.items()}
        mutated = experiment.reword(trial, emptied)
        (passed,) = _passes(experiment, [mutated.once(0)])
    if passed or not _is_confirmed(experiment, trial, mutated, mutant):
        return False
    if trial.case.sampling.samples == 1:
        return True
    (passed,) = _passes(experiment, [mutated])  # its `pass_rate` may forgive the break
    return not passed


def _is_confirmed(experiment: Experiment, base: Trial, mutated: Trial, mutant: Mutant) -> bool:
    """Runs a retest. The failure that chose the case is no evidence, so its samples start at 1."""
    test = SequentialTest(USUAL_PAIRS, SequentialTest.suspects_among(len(mutant.trials)))
    samples = range(1, 1 + _FEWEST_PAIRS)
    while test.verdict is None:
        mutant_passes = _passes(experiment, map(mutated.once, samples))
        base_passes = _passes(experiment, map(base.once, samples))
        for pair in zip(base_passes, mutant_passes, strict=True):
            test.add(*pair)
        samples = range(samples.stop, samples.stop + 1)
    return test.verdict is RetestVerdict.REAL and not test.is_hopeless


def _passes(experiment: Experiment, trials: Iterable[Trial]) -> list[bool]:
    """Returns whether each trial passes. Raises CaseError if one can't be scored."""
    passes = []
    for result in experiment.play(trials):
        if result.passed is None:
            raise CaseError(result.samples[0].reason or str(result.outcome))
        passes.append(result.passed)
    return passes
