"""From two paired runs to a conclusion for each broken case."""

from collections.abc import Sequence

from misroute.core.errors import CaseError, InputError, suggest
from misroute.core.project import Project
from misroute.core.text import count
from misroute.diffing.findings import Findings
from misroute.diffing.pairing import Group, Pair, Pairing
from misroute.experiments.blame.broken_case import BrokenCase
from misroute.experiments.blame.conclusions import Blamed, Conclusion
from misroute.experiments.blame.diagnosis import OUT_OF_BUDGET, Diagnosis
from misroute.experiments.blame.estimate import expected_answers
from misroute.experiments.blame.keeping import keep_finding
from misroute.experiments.blame.schedule import diagnose
from misroute.experiments.blame.search import CONFIRMING
from misroute.experiments.experiment import Experiment
from misroute.experiments.limits import Limits

_REQUESTS_PER_CASE = 50
_SMALLEST_USUAL_BUDGET = 200


def blame(
    pairing: Pairing, project: Project, limits: Limits, *, models: Sequence[str] | None = None
) -> Blamed:
    """Asks the model which edits broke the pairing's broken cases. Raises InputError.

    `models` holds the labels whose cases are wanted.
    """
    broken: list[Pair] = []
    not_compared = 0
    for group in _chosen_groups(pairing, models):
        for pair in group.pairs:
            if pair.broken:
                broken.append(pair)
        not_compared += len(group.not_run) + len(group.reworded)
    edits = pairing.edits(broken)
    usual_budget = max(_SMALLEST_USUAL_BUDGET, _REQUESTS_PER_CASE * len(broken))

    with Experiment(project, limits, usual_budget) as experiment:
        conclusions, diagnoses = _prepare(broken, pairing, experiment)
        if broken and not limits.dry_run:
            experiment.announce(f"{count(len(broken), 'broken case')}, {count(len(edits), 'edit')}")
        diagnose(list(diagnoses.values()), experiment)

    if limits.dry_run:
        _foresee(diagnoses, experiment)
    else:
        findings = Findings(project, pairing)
        for case, diagnosis in diagnoses.items():
            keep_finding(findings, case, diagnosis.conclusion)
    errors = []
    for case in diagnoses:
        if case.error and case.error not in errors:
            errors.append(case.error)
    return Blamed(conclusions, edits, not_compared, errors, experiment.account())


def _chosen_groups(pairing: Pairing, models: Sequence[str] | None) -> list[Group]:
    """The models' groups. As in `diff`, a variant's count only where it is what is compared."""
    labels = []
    chosen = []
    for group in pairing.groups:
        if pairing.within or group.head.variant is None:
            labels.append(group.head.model)
            if not models or group.head.model in models:
                chosen.append(group)
    for label in models or ():
        if label not in labels:
            raise InputError(f"the reports have no model `{label}`", suggest(label, labels))
    if not any(group.pairs for group in chosen):
        remedy = "Record what is stale with `pytest --misroute=record`; `misroute diff` says more."
        raise InputError("no case is scored on both sides, so there is nothing to blame", remedy)
    return chosen


def _prepare(
    broken: list[Pair], pairing: Pairing, experiment: Experiment
) -> tuple[list[Conclusion], dict[BrokenCase, Diagnosis]]:
    """Returns a conclusion for every pair, and the diagnoses that will fill them in."""
    conclusions = []
    diagnoses = {}
    for pair in broken:
        try:
            case = BrokenCase(pair, pairing, experiment)
        except CaseError as error:
            conclusions.append(Conclusion(pair, reason=str(error)))
        else:
            diagnoses[case] = Diagnosis(pair, case.mixer, case.ask, case.unseen_change)
            conclusions.append(diagnoses[case].conclusion)
    return conclusions, diagnoses


def _foresee(diagnoses: dict[BrokenCase, Diagnosis], experiment: Experiment) -> None:
    """After a dry run, estimates the rest of each diagnosis that the cache could not finish."""
    for case, diagnosis in diagnoses.items():
        if diagnosis.conclusion.reason == OUT_OF_BUDGET:
            diagnosis.conclusion.reason = "a dry run sends no request"
            answers = max(expected_answers(case) - diagnosis.search.answers, CONFIRMING)
            experiment.foresee(case.trial, answers * case.trial.usual_turns)
