"""Which case takes which stage when, so that a short budget goes where it says most.

Every case gets its cause before any has its revert tried, or its sentence found. Cases take a stage
together as far as the budget surely covers them, and otherwise one after another.

Only the search for a cause is always one case after another, as each starts with the culprits of
those before it. So neither timing nor concurrency changes what is asked.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from misroute.diffing.pairing import edit_identity
from misroute.engine.budget import Budget
from misroute.experiments.blame.diagnosis import Diagnosis
from misroute.experiments.experiment import Experiment

# Requests that one case is unlikely to pass: for its first two stages, and for either later one.
_FOR_A_CAUSE = 40
_FOR_A_LATER_STAGE = 15


def diagnose(diagnoses: Sequence[Diagnosis], experiment: Experiment) -> None:
    """Takes every diagnosis through its stages."""
    culprits: set[str] = set()
    for batch in _batches(diagnoses, experiment.budget, _FOR_A_CAUSE):
        experiment.doing = "asking both ends again"
        experiment.map(partial(Diagnosis.attempt, stage=Diagnosis.reproduce), batch)
        experiment.doing = "searching the edits"
        for diagnosis in batch:
            diagnosis.attempt(partial(Diagnosis.find_cause, culprits=culprits))
            culprits.update(map(edit_identity, diagnosis.conclusion.culprits))

    for doing, stage in (
        ("trying the reverts", Diagnosis.try_revert),
        ("narrowing to sentences", Diagnosis.narrow),
    ):
        experiment.doing = doing
        for batch in _batches(diagnoses, experiment.budget, _FOR_A_LATER_STAGE):
            experiment.map(partial(Diagnosis.attempt, stage=stage), batch)


def _batches(
    diagnoses: Sequence[Diagnosis], budget: Budget, requests_each: int
) -> Iterator[list[Diagnosis]]:
    """Yields them in order: each time as many as the budget then covers, and at least one."""
    batch: list[Diagnosis] = []
    for diagnosis in diagnoses:
        if batch and not budget.covers((len(batch) + 1) * requests_each):
            yield batch
            batch = []
        batch.append(diagnosis)
    yield batch
