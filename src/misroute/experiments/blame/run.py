"""From two paired runs to a conclusion for each broken case."""

from collections.abc import Sequence
from functools import partial

from misroute.core.answers import Outcome
from misroute.core.errors import CaseError, InputError, suggest
from misroute.core.results import Result, Sample, Shortlist
from misroute.core.text import count
from misroute.diffing.broken import how_broken, is_edited, lost_its_pass
from misroute.diffing.causes import Finding, Findings
from misroute.diffing.pairing import Group, Pair, Pairing
from misroute.experiments.blame.diagnosis import (
    OUT_OF_BUDGET,
    Blamed,
    Conclusion,
    Diagnosis,
    diagnose,
)
from misroute.experiments.blame.mixtures import NOTHING, Mixer, Mixture, find_renames
from misroute.experiments.blame.search import rank_suspects
from misroute.experiments.experiment import Experiment
from misroute.experiments.limits import Limits
from misroute.files.project import Project
from misroute.suites.checks import expectation_hash, messages_hash
from misroute.tools.comparing import host_edit

_REQUESTS_PER_CASE = 50
_SMALLEST_USUAL_BUDGET = 200
_FEWEST_ANSWERS = 3  # that confirm a cause


class BrokenCase:
    def __init__(self, pair: Pair, pairing: Pairing, experiment: Experiment) -> None:
        """Raises CaseError if the reports or the working tree lack what it takes to play it."""
        base = pairing.base.configurations.get(pair.base.configuration)
        head = pairing.head.configurations.get(pair.head.configuration)
        if base is None or head is None:
            raise CaseError("a report lacks its tools and model, so its edits are not known")
        trial = experiment.trial(pair.head.key)
        if trial is None or pair.head.messages_hash not in ("", messages_hash(trial)):
            raise CaseError("the working tree no longer has this case with these messages")
        self.pair = pair
        self.trial = trial
        self.mixer = Mixer(base, head, find_renames(pairing.edits_of(pair), pair))
        self.error: str | None = None  # why the model could not be asked
        self._experiment = experiment
        self._base = base
        self._is_offered_others = False  # than in the base, though every edit is undone

    def ask(self, mixture: Mixture, samples: range) -> list[bool]:
        """Plays these samples at once, and says of each whether it broke.

        Raises CaseError if one has no score, and OutOfBudgetError.
        """
        experiment = self._experiment
        configuration = self.mixer.configuration(mixture)
        mixed = experiment.reconfigure(self.trial, configuration, self.mixer.renames)
        broke = []
        for result in experiment.play(map(mixed.once, samples)):
            sample = result.samples[0]
            if mixture == NOTHING and _offers_differ(self.pair.base.typical_sample, sample):
                self._is_offered_others = True
            if sample.outcome.scored:
                broke.append(self._is_broken(result))
            elif experiment.lacks_endpoint(self.trial, configuration):
                raise CaseError(
                    "the suite's endpoint does not answer for the earlier model. "
                    "Add it to the suite under another label, with its own endpoint."
                )
            else:
                self.error = sample.reason or f"its outcome is {sample.outcome}"
                raise CaseError(self.error)
        return broke

    def unseen_change(self) -> str | None:
        """A change that no mixture undoes, and could be why the case fails without the edits."""
        base, head = self.pair
        if head.outcome is Outcome.FILTERED_OUT or self._is_offered_others:
            return "the filter has changed what was offered"
        has_other_filter = any(edit.kind == "filter" for edit in self.mixer.edits)
        if has_other_filter and base.model == head.model and base.variant == head.variant:
            return "the filter has changed"
        if head.outcome is Outcome.UNCONFIRMED:
            return "the `confirm` policy or an annotation has changed"
        if is_edited(base, head, self.mixer.renames):
            return "its expectation has changed"
        asked = self._experiment.reconfigure(self.trial, self._base, self.mixer.renames)
        if asked.setup.model.public_url != self._base.model.get("base_url"):
            return "`base_url` has changed"
        host = host_edit(self._base, asked.setup.configuration)
        if host.before != host.after:
            return f"the host has changed: before, it was {host.before or 'none'}"
        return None

    def _is_broken(self, result: Result) -> bool:
        """Whether the result lacks what the case lost: its pass, its selection, or else more."""
        outcome = result.samples[0].outcome
        if lost_its_pass(self.pair.base, self.pair.head):
            return outcome is not Outcome.PASS
        if self.pair.fell:
            return not outcome.selected
        return how_broken(self.pair.base, result, self.mixer.renames) is not None


def _offers_differ(before: Sample | None, now: Sample) -> bool:
    """Whether the filter offered other tools at a turn up to which both made the same calls."""
    if before is None:
        return False
    for old, new in zip(before.steps, now.steps, strict=False):
        if old.shortlist and new.shortlist and _shortlists_differ(old.shortlist, new.shortlist):
            return True
        if old.calls != new.calls:
            break
    return False


def _shortlists_differ(old: Shortlist, new: Shortlist) -> bool:
    if old.names_hash:
        return old.names_hash != new.names_hash
    return (old.offered, old.tokens_saved) != (new.offered, new.tokens_saved)  # an older report


def blame(
    pairing: Pairing, project: Project, limits: Limits, *, models: Sequence[str] | None = None
) -> Blamed:
    """Asks the model which edits broke the pairing's broken cases. Raises InputError.

    `models` holds the labels whose cases are wanted.
    """
    broken: list[Pair] = []
    outside: list[str] = []
    not_compared = 0
    for group in _chosen_groups(pairing, models):
        for pair in group.pairs:
            if pair.outside or (pair.broken and pair.has_outside_cause):
                outside.append(pair.head.case)
            elif pair.broken:
                broken.append(pair)
        not_compared += len(group.not_run) + len(group.reworded)
    edits = pairing.edits(broken)
    usual_budget = max(_SMALLEST_USUAL_BUDGET, _REQUESTS_PER_CASE * len(broken))

    with Experiment(project, limits, usual_budget) as experiment:
        conclusions, diagnoses = _prepare(broken, pairing, experiment)
        experiment.budget.require_prices(case.trial.setup for case in diagnoses)
        if broken and not limits.dry_run:
            experiment.announce(f"{count(len(broken), 'broken case')}, {count(len(edits), 'edit')}")
        diagnose(list(diagnoses.values()), experiment)

    if limits.dry_run:
        _foresee(diagnoses, experiment)
    else:
        findings = Findings(project, pairing)
        for case, diagnosis in diagnoses.items():
            _keep_finding(findings, case, diagnosis.conclusion)
    errors = []
    for case in diagnoses:
        if case.error and case.error not in errors:
            errors.append(case.error)
    return Blamed(conclusions, edits, not_compared, errors, experiment.account(), outside)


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
        raise InputError("no case has an answer in both runs, so there is nothing to blame", remedy)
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
            answers = max(_expected_answers(case) - diagnosis.search.answers, _FEWEST_ANSWERS)
            wordings = answers // _FEWEST_ANSWERS
            experiment.foresee(case.trial, answers * case.trial.usual_turns, wordings)


def _expected_answers(case: BrokenCase) -> int:
    """Counts the answers of a rehearsal, in which the edit of middling suspicion is the cause."""
    ranked, _ = rank_suspects(case.mixer, case.pair.head, culprits=())
    cause = set()
    if ranked:
        cause.add(max(ranked[len(ranked) // 2]))

    def ask(mixture: Mixture, samples: range) -> list[bool]:
        return [cause <= mixture] * len(samples)

    rehearsal = Diagnosis(case.pair, case.mixer, ask)
    rehearsal.attempt(Diagnosis.reproduce)
    rehearsal.attempt(partial(Diagnosis.find_cause, culprits=()))
    rehearsal.attempt(Diagnosis.try_revert)
    rehearsal.attempt(Diagnosis.narrow)
    return rehearsal.search.answers


def _keep_finding(findings: Findings, case: BrokenCase, conclusion: Conclusion) -> None:
    """Keeps a conclusion, unless it was cut short without a cause or is about another case."""
    if conclusion.undecided and (case.error or conclusion.reason == OUT_OF_BUDGET):
        return
    if case.pair.head.expectation_hash != expectation_hash(case.trial):
        return  # the working tree expects something else than the head did
    finding = Finding([], [], conclusion.flaky, conclusion.reason)
    if conclusion.causes:
        for part in conclusion.causes[0]:
            finding.edits += conclusion.mixer.edits_of(part)
            finding.sentences += conclusion.mixer.sentences_of(part)
    findings.keep(case.pair, finding)
