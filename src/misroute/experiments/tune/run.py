"""From a suite to new descriptions, and the verdict on them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from misroute.client.budget import OutOfBudgetError
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError
from misroute.core.text import count
from misroute.core.trials import Setup, Trial
from misroute.experiments.choosing import choose_label, choose_suite, choose_tools, choose_writer
from misroute.experiments.experiment import Experiment, load_played, replay
from misroute.experiments.limits import Limits
from misroute.experiments.tune.applying import apply_mends
from misroute.experiments.tune.candidates import Proposer, showable_prompts
from misroute.experiments.tune.findings import Mend, SearchEnd, Tuned
from misroute.experiments.tune.held_out import (
    FEWEST_FAMILIES,
    HeldOut,
    Part,
    Wear,
    judge,
    requests_for,
    split_cases,
)
from misroute.experiments.tune.router import Router, case_ids, has_suite_tools, usual_requests
from misroute.experiments.tune.search import Search, find_unfixed
from misroute.files.inputs import noting_inputs
from misroute.files.project import Project
from misroute.suites.suite import Suite

_USUAL_RUNS = 15  # the default budget, in runs of the whole suite
_SMALLEST_USUAL_BUDGET = 500
_REQUESTS_PER_CANDIDATE = 20  # about, beside the validation cases: the writer, and a retest


def tune(
    path: Path | None,
    project: Project,
    limits: Limits,
    *,
    tools: Sequence[str],
    models: Sequence[str],
    seed: int,
    apply: bool,
    force: bool,
) -> Tuned:
    """Searches for better descriptions and, with `apply`, writes them. Raises InputError."""
    inputs: dict[Path, str] = {}
    with noting_inputs(inputs):
        suite = load_played(choose_suite(path, project), project)
    names = [tool.name for tool in choose_tools(suite, tools)]
    labels = []
    for label in dict.fromkeys(models or suite.models):
        labels.append(choose_label(suite, label))
    trials = _trials_to_ask(suite, labels)
    usual_budget = max(_SMALLEST_USUAL_BUDGET, _USUAL_RUNS * usual_requests(trials))
    with Experiment(project, limits, usual_budget) as experiment:
        experiment.adopt(suite)
        tuner = _Tuner(experiment, project, suite, trials, names, seed)
        tuned = tuner.estimate(labels) if limits.dry_run else tuner.run(labels)
    tuned.account = experiment.account()
    if apply and not limits.dry_run:
        apply_mends(tuned, suite, project, list(inputs), force=force)
    return tuned


def _trials_to_ask(suite: Suite, labels: list[str]) -> list[Trial]:
    """Returns these models' trials that an edit would reach, and that can be scored.

    Drafts are left out, as a description that is fitted to a wrong label does harm.
    """
    trials = []
    for trial in suite.trials:
        if trial.case.draft:
            continue
        if has_suite_tools(trial) and trial.key.model in labels and not trial.problem:
            trials.append(trial)
    return trials


class _Tuner:
    """Splits the cases, searches on two parts of them, and judges on the third."""

    def __init__(
        self,
        experiment: Experiment,
        project: Project,
        suite: Suite,
        trials: list[Trial],
        tools: list[str],
        seed: int,
    ) -> None:
        self._experiment = experiment
        self._suite = suite
        self._tools = suite.all_tools
        self._seed = seed
        self._wear = Wear(project, suite.name)
        cases = dict.fromkeys(trial.case for trial in trials)
        self._split = split_cases(list(cases), seed)
        self._held_out = self._split.trials(trials, Part.HELD_OUT)
        training = self._split.trials(trials, Part.TRAINING)
        validation = self._split.trials(trials, Part.VALIDATION)
        self._seen = training + validation
        recorded = {}
        for result in replay(project, self._suite, self._seen):
            if result.passed is not None:
                recorded[result.key] = result
        self._set_aside = requests_for(self._held_out)
        self._opening = usual_requests(each for each in self._seen if each.key not in recorded)
        self._router = Router(experiment, recorded)
        shown = showable_prompts(training, validation + self._held_out)
        writer = choose_writer(suite)
        setups = [trial.setup for trial in trials]
        experiment.budget.require_prices([*setups, Setup(writer, Catalogue([]), None)])
        proposer = Proposer(self._router, writer, self._tools, shown)
        self._search = Search(self._router, proposer, tools, training, validation)

    def estimate(self, labels: list[str]) -> Tuned:
        """Makes a dry run, which supposes that two candidates are tried for each tool."""
        tuned = self._begin(labels)
        if tuned.ending is SearchEnd.FINISHED:
            tuned.ending = SearchEnd.DRY_RUN
            candidate = _REQUESTS_PER_CANDIDATE + usual_requests(self._search.validation)
            requests = tuned.least_budget + 2 * candidate * len(self._search.tools)
            share = min(requests, self._experiment.max_requests) // len(labels)
            first_trials: dict[str, Trial] = {}  # by model
            for trial in self._seen:
                first_trials.setdefault(trial.key.model, trial)
            for trial in first_trials.values():
                self._experiment.foresee(trial, share, 1 + 2 * len(self._search.tools))
        return tuned

    def run(self, labels: list[str]) -> Tuned:
        tuned = self._begin(labels)
        if tuned.ending is not SearchEnd.FINISHED:
            return tuned
        cases = count(len(case_ids(self._seen)), "case")
        self._experiment.announce(
            f"Tuning on {cases}, with {len(case_ids(self._held_out)):,} held out"
        )
        try:
            tuned.ending = self._look_for_edits()
            if self._search.kept:
                tuned.held_out = self._judge()
        except CaseError as error:
            tuned.ending = SearchEnd.ERROR
            tuned.errors.append(str(error))
        self._describe(tuned)
        return tuned

    def _begin(self, labels: list[str]) -> Tuned:
        """Returns what is known before the search. Unless it is `FINISHED`, there is to be none."""
        sizes = self._split.sizes
        least_budget = self._set_aside + self._opening
        ending = SearchEnd.FINISHED
        if sizes[Part.HELD_OUT] < FEWEST_FAMILIES or not all(sizes.values()):
            ending = SearchEnd.TOO_FEW_CASES
        elif self._experiment.max_requests <= least_budget:
            ending = SearchEnd.BUDGET_TOO_SMALL
        return Tuned(
            suite=self._suite.name,
            models=labels,
            seed=self._seed,
            sizes=sizes,
            held_out=HeldOut(self._held_out, self._wear.uses),
            account=self._experiment.account(),
            ending=ending,
            least_budget=least_budget,
        )

    def _look_for_edits(self) -> SearchEnd:
        self._experiment.doing = "trying wordings"
        self._router.allowance -= self._set_aside
        self._experiment.budget.most = self._router.allowance
        try:
            if all(result.passed for result in self._router.ask({}, self._seen).values()):
                return SearchEnd.NO_FAILING_CASE
            self._search.run()
        except OutOfBudgetError:
            return SearchEnd.BUDGET_SPENT
        return SearchEnd.FINISHED

    def _judge(self) -> HeldOut:
        self._experiment.doing = "asking the held-out cases"
        self._router.allowance = self._experiment.budget.most = self._experiment.max_requests
        try:
            held_out = judge(self._router, self._search.wording, self._held_out, self._split)
        except OutOfBudgetError:
            problem = "allowed calls and retries used up the requests for the held-out cases"
            raise CaseError(problem) from None
        self._wear.add()
        return replace(held_out, uses=self._wear.uses)

    def _describe(self, tuned: Tuned) -> None:
        """Fills in what the search did. An edit that got no verdict is not handed over."""
        search, proposer = self._search, self._search.proposer
        tuned.tried = search.tried
        tuned.dropped = proposer.dropped
        tuned.is_writer_useless = proposer.unusable_answers > 0 and not proposer.usable_answers
        if tuned.errors:
            return
        tuned.mends = self._mends()
        if search.tried:
            tuned.unfixed = find_unfixed(self._router, search.wording, self._tools)

    def _mends(self) -> list[Mend]:
        mends: dict[str, Mend] = {}
        for candidate, flips in self._search.kept:
            name = candidate.tool
            mend = mends.setdefault(name, Mend(name, self._tools.by_name[name].description))
            mend.after = candidate.text
            mend.origins.append(candidate.origin)
            mend.fixed = list(dict.fromkeys(mend.fixed + case_ids(flips.fixed)))
            mend.broken = list(dict.fromkeys(mend.broken + case_ids(flips.broken)))
            mend.quotes = self._search.proposer.checker.repeated(candidate.text, mend.before or "")
            if not candidate.is_checked:
                mend.is_checked = False
        return [mend for mend in mends.values() if mend.after != mend.before]
