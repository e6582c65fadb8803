"""Retests a case that does worse than in the baseline after an edit: real, or chance?"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from misroute.cassettes.cassette import retest_key
from misroute.cassettes.plans import Plan, Plans
from misroute.cassettes.recordings import Slot
from misroute.cassettes.store import Mode
from misroute.core.answers import Outcome
from misroute.core.errors import CaseError, InputError
from misroute.core.results import Configuration, Key, Result, Retest, RetestVerdict
from misroute.core.trials import Trial
from misroute.diffing.broken import Renames, got_worse, may_be_excused
from misroute.diffing.sequential import SequentialTest
from misroute.engine.baseline import Baseline
from misroute.engine.options import Options
from misroute.engine.player import Player, used_slots
from misroute.engine.reconfigure import Reconfigurer
from misroute.reports.files import for_baseline
from misroute.suites.suite import Suite
from misroute.tools.comparing import tool_renames

_OUTSIDE = (
    "the cause lies outside the configuration, in a filter's code, the host or the model itself"
)


def is_due(result: Result, baseline: Baseline, configuration: Configuration) -> bool:
    """Whether a retest against this baseline could excuse the result."""
    known = baseline.known(result.key)
    if known is None:
        return False
    renames = baseline.renames_since(result, configuration)
    if known.configuration == result.configuration:
        return False
    return got_worse(known, result, renames) and may_be_excused(known, result, renames)


def _meets_the_base(answer: Result, plan: Plan, renames: Renames) -> bool:
    """Whether a retest's answer counts: it passes, or is no worse than the base's own failure."""
    if plan.known_failure is None:
        return bool(answer.passed)
    return not got_worse(plan.known_failure, answer, renames)


def _is_against(plan: Plan, known: Result) -> bool:
    """Whether the plan has this result's configuration, and asks as much as it guarantees."""
    return plan.against == known.configuration and known.is_protected == (not plan.known_failure)


class Retester:
    """Makes the retests of one run. Safe to share between threads."""

    def __init__(
        self,
        options: Options,
        suites: Mapping[str, Suite],
        player: Player,
        baseline: Baseline,
        against: Baseline | None,
    ) -> None:
        """`against` is the baseline that --misroute-against names, if it does."""
        self._options = options
        self._player = player
        self._baseline = baseline
        self._against = against
        self.under_way: set[Key] = set()  # the trials that are being retested
        self._plans = Plans(options.project.cassettes)
        self._reconfigurers = {name: Reconfigurer(suite) for name, suite in suites.items()}

    def retest(self, trial: Trial, result: Result) -> Result:
        """Returns the result with its retest, or with the reason why a due one has no verdict."""
        if not trial.case.sampling.retest or result.passed is not False or result.variant:
            return result
        if result.critical or result.has_forbidden_call or result.has_unconfirmed_call:
            return result
        try:
            chosen = self._choose(trial, result)
            if chosen is None:
                return result
            plan, configuration = chosen
            base = self._base_trial(trial, configuration)
            self._keep(trial, plan, configuration)
            self.under_way.add(trial.key)
            return self._test(base, self._head_trial(trial, configuration), plan, result)
        except CaseError as error:
            return replace(result, retest_problem=" ".join(str(error).split()))
        finally:
            self.under_way.discard(trial.key)

    def _choose(self, trial: Trial, result: Result) -> tuple[Plan, Configuration] | None:
        """The retest to make: against a named revision, as recorded, or against the baseline."""
        recorded = self._recorded_plan(result)
        configuration = trial.setup.configuration
        if self._against and is_due(result, self._against, configuration):
            return self._plan(trial, result, self._against, recorded)
        if recorded and (base := self._plans.configuration(recorded)):
            return recorded, base
        if is_due(result, self._baseline, configuration):
            return self._plan(trial, result, self._baseline, recorded)
        return None

    def _recorded_plan(self, result: Result) -> Plan | None:
        """The plan for this very case and configuration, unless the baseline has moved on."""
        if self._options.mode is Mode.LIVE:
            return None
        known = self._baseline.known(result.key)
        plan = self._plans.load(result.key)
        if plan is None and known is not None:
            plan = self._plans.load(self._baseline.accepted_key(result.key))  # it was renamed
        if plan is None:
            return None
        subject = (result.configuration, result.messages_hash, result.expectation_hash)
        if (plan.configuration, plan.messages_hash, plan.expectation_hash) != subject:
            return None
        if known is None or _is_against(plan, known):
            return plan
        if known.configuration == plan.baseline and plan.baseline != plan.against:
            return plan  # it was made with --misroute-against
        was_accepted = known.configuration == result.configuration and not known.passed
        return plan if was_accepted else None

    def _plan(
        self, trial: Trial, result: Result, reference: Baseline, recorded: Plan | None
    ) -> tuple[Plan, Configuration]:
        """A retest against the reference's configuration. Raises CaseError if there can be none."""
        known = reference.known(result.key)
        assert known is not None  # a retest is due
        base = reference.configurations.get(known.configuration)
        if base is None:
            raise CaseError("the baseline lacks its configuration, so that can't be asked")
        if self._reconfigurers[trial.key.suite].lacks_endpoint(trial, base):
            raise CaseError(
                "the baseline's model was served elsewhere, so it can't be asked. To retest, keep "
                "it in the suite under another label"
            )
        if recorded and _is_against(recorded, known):
            return recorded, base
        if self._options.mode is Mode.REPLAY:
            raise CaseError(f"not recorded yet. Run: {self._options.command('--misroute=record')}")
        own = self._baseline.known(result.key)
        plan = Plan(
            against=known.configuration,
            configuration=result.configuration,
            messages_hash=result.messages_hash,
            expectation_hash=result.expectation_hash,
            baseline=own.configuration if own else None,
            suspects=self._suspects,
            known_failure=None if known.is_protected else for_baseline(known),
        )
        return plan, base

    @cached_property
    def _suspects(self) -> int:
        """Goes by the baseline's size, so that a verdict doesn't depend on what else was run."""
        results = (self._against or self._baseline).results.values()
        protected = sum(result.is_protected and result.variant is None for result in results)
        return SequentialTest.suspects_among(protected)

    def _base_trial(self, trial: Trial, configuration: Configuration) -> Trial:
        renames = tool_renames(configuration, trial.setup.configuration)
        try:
            base = self._reconfigurers[trial.key.suite].reconfigure(trial, configuration, renames)
        except InputError as error:
            raise CaseError(f"the baseline's model can't be asked: {error.problem}") from None
        if base.setup.configuration.filter != configuration.filter:
            raise CaseError(f"the baseline's filter, {configuration.filter}, is not in the suite")
        return base

    def _head_trial(self, trial: Trial, base: Configuration) -> Trial:
        """An application runs afresh, but its unchanged side requests keep their answers."""
        if trial.side_answers is None:
            return trial
        kept = {}
        for agent in [base, *base.agents.values()]:
            for request in agent.side or []:
                name = request.hash_with("", {})
                if name in trial.side_answers:
                    kept[name] = trial.side_answers[name]
        return replace(trial, needs_app=True, side_answers=kept)

    def _keep(self, trial: Trial, plan: Plan, base: Configuration) -> None:
        if self._options.mode in (Mode.RECORD, Mode.RERECORD):
            try:
                self._plans.save(trial.key, plan, base)
            except OSError as error:
                raise CaseError(f"can't save its plan: {error.strerror}") from None

    def _test(self, base: Trial, head: Trial, plan: Plan, first: Result) -> Result:
        """Asks in pairs until the test decides. The first failure is no evidence for it."""
        test = SequentialTest(head.case.sampling.retest, plan.suspects)
        renames = tool_renames(base.setup.configuration, head.setup.configuration)
        used: set[Slot] = set()
        remark = None
        verdict = None
        while verdict is None:
            before = self._ask(base, 2 * test.pairs + 1, used)
            now = self._ask(head, 2 * test.pairs + 2, used)
            test.add(_meets_the_base(before, plan, {}), _meets_the_base(now, plan, renames))
            verdict = test.verdict
            if now.has_forbidden_call or now.has_unconfirmed_call:
                verdict = RetestVerdict.REAL
                remark = "asked again, it made a forbidden or an unconfirmed call"
            elif test.is_hopeless:
                remark = _OUTSIDE
        self._player.store.finish(retest_key(head.key), used)
        counts = (test.base_passes, test.pairs), (test.head_passes, test.pairs)
        retest = Retest(verdict, *counts, plan.against, remark, plan.known_failure is not None)
        return replace(first, retest=retest)

    def _ask(self, trial: Trial, number: int, used: set[Slot]) -> Result:
        """Plays the trial anew, with all its samples. Raises CaseError if that gives no score."""
        sampling = trial.case.sampling
        first_sample = number * (sampling.samples + sampling.recheck)
        again = replace(trial, first_sample=first_sample)
        result = self._player.play_samples(again, retest_key(trial.key))
        if result.passed is None:
            problem = "it was cut short"
            if result.outcome is Outcome.ERROR and result.typical_sample:
                problem += f": {result.typical_sample.reason}"
            command = self._options.command("--misroute=record")
            raise CaseError(f"{problem.rstrip('.')}. To go on: {command}")
        used.update(used_slots(again, result) or ())
        return result
