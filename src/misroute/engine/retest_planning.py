"""Chooses the retest that a result is due, if any."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from misroute.cassettes.plans import Plan, Plans
from misroute.cassettes.store import Mode
from misroute.core.configuration import Configuration
from misroute.core.errors import CaseError
from misroute.core.results import Result, RetestKind
from misroute.core.trials import Trial
from misroute.diffing.broken import got_worse, is_edited, may_be_excused
from misroute.diffing.drift import server_of_answer, shortlists_of
from misroute.diffing.sequential import SequentialTest
from misroute.diffing.steadiness import record_of
from misroute.engine.baseline import Baseline
from misroute.engine.options import Options
from misroute.engine.reconfigure import Reconfigurer
from misroute.reports.files import for_baseline
from misroute.tools.comparing import host_edit


class Planner:
    """Safe to share between threads."""

    def __init__(
        self,
        options: Options,
        plans: Plans,
        reconfigurers: Mapping[str, Reconfigurer],
        baseline: Baseline,
        against: Baseline | None,
    ) -> None:
        self._options = options
        self._plans = plans
        self._reconfigurers = reconfigurers
        self._baseline = baseline
        self._against = against

    def choose(self, trial: Trial, result: Result) -> tuple[Plan, Configuration | None] | None:
        """The retest to make: against a named revision, as recorded, or against the baseline.

        With the plan comes the base's configuration, if that is to be asked.
        """
        if (result.critical or result.has_unsafe_call) and not result.passed:
            return None
        recorded = self.recorded_plan(result)
        if self._against and self._is_break(trial, result, self._against):
            return self._plan_break(trial, result, self._against, recorded)
        if recorded and not recorded.has_base:
            return recorded, None
        if recorded and (base := self._plans.configuration(recorded)):
            return recorded, base
        if self._is_break(trial, result, self._baseline):
            return self._plan_break(trial, result, self._baseline, recorded)
        if self._options.mode is Mode.REPLAY:
            return None  # what was recorded without a retest counts as it is
        known = self._baseline.known(result.key)
        if known is None or known.messages_hash not in ("", result.messages_hash):
            if result.passed:
                return None
            return self._plan(result, RetestKind.FIRST, result.configuration), None
        renames = self._baseline.renames_since(result, trial.setup.configuration)
        if result.passed and not known.is_protected and not is_edited(known, result, renames):
            return self._plan(result, RetestKind.FIX, known.configuration), None
        return None

    def _is_break(self, trial: Trial, result: Result, reference: Baseline) -> bool:
        """Whether a new answer is worse than the reference's, in a way that a retest may excuse."""
        known = reference.known(result.key)
        if known is None or result.passed:
            return False
        renames = reference.renames_since(result, trial.setup.configuration)
        if not self._options.mode.asks_anew and known.configuration == result.configuration:
            return False
        is_worse = known.is_protected or got_worse(known, result, renames)
        return is_worse and may_be_excused(known, result, renames)

    def recorded_plan(self, result: Result) -> Plan | None:
        """The plan for this very case and configuration, unless the baseline has moved on."""
        known = self._baseline.known(result.key)
        if self._options.mode.asks_anew or (result.passed and _passed_at_once(known)):
            return None
        plan = self._plans.load(result.key)
        if plan is None and known is not None:
            plan = self._plans.load(self._baseline.accepted_key(result.key))  # it was renamed
        subject = (result.configuration, result.messages_hash, result.expectation_hash)
        if plan is None or plan.subject != subject:
            return None
        if result.passed != (plan.kind is RetestKind.FIX):
            return None
        if known is None:
            return plan
        if plan.kind is RetestKind.FIX:
            is_open = not known.is_protected and known.configuration == plan.against
            return plan if is_open or known.configuration == result.configuration else None
        was_accepted = known.configuration == result.configuration and not known.passed
        if plan.kind is RetestKind.FIRST:
            return plan if was_accepted or known.messages_hash != result.messages_hash else None
        if known.configuration == plan.baseline and plan.baseline != plan.against:
            return plan  # it was made with --misroute-against
        return plan if was_accepted or is_against(plan, known) else None

    def _plan_break(
        self, trial: Trial, result: Result, reference: Baseline, recorded: Plan | None
    ) -> tuple[Plan, Configuration | None]:
        """A retest against the reference's configuration. Raises CaseError if there can be none."""
        known = reference.known(result.key)
        assert known is not None  # a retest is due
        base = None
        if known.configuration != result.configuration:
            base = reference.configurations.get(known.configuration)
            if base is None:
                raise CaseError("the baseline lacks its tools and model, so they can't be asked")
            host = host_edit(base, trial.setup.configuration)
            if host.before != host.after:
                had = host.before or "no host"
                raise CaseError(f"the baseline had {had}, so it can't be asked")
            if self._reconfigurers[trial.key.suite].lacks_endpoint(trial, base):
                raise CaseError(
                    "the baseline's model was served elsewhere, so it can't be asked. To retest, "
                    "keep it in the suite under another label"
                )
        if recorded and recorded.kind is RetestKind.BREAK and is_against(recorded, known):
            return recorded, base
        if self._options.mode is Mode.REPLAY:
            raise CaseError(f"not recorded yet. Run: {self._options.command('--misroute=record')}")
        plan = self._plan(result, RetestKind.BREAK, known.configuration)
        plan = replace(
            plan,
            anew=self._options.mode.asks_anew,
            shortlists=shortlists_of(known),
            server=server_of_answer(known),
            has_other_headers=known.sent_with != result.sent_with,
        )
        if known.is_protected:
            passed, asked = record_of(known)
            return replace(plan, steadiness=(passed, asked)), base
        return replace(plan, steadiness=(0, 0), known_failure=for_baseline(known)), base

    def _plan(self, result: Result, kind: RetestKind, against: str) -> Plan:
        own = self._baseline.known(result.key)
        return Plan(
            against=against,
            configuration=result.configuration,
            messages_hash=result.messages_hash,
            expectation_hash=result.expectation_hash,
            baseline=own.configuration if own else None,
            suspects=self._suspects,
            kind=kind,
        )

    @cached_property
    def _suspects(self) -> int:
        """Goes by the baseline's size, so that a verdict doesn't depend on what else was run."""
        results = (self._against or self._baseline).results.values()
        protected = sum(result.is_protected and result.variant is None for result in results)
        return SequentialTest.suspects_among(protected)


def _passed_at_once(known: Result | None) -> bool:
    """Whether a pass needs no look for a plan, which would slow a replay."""
    return known is None or (known.is_protected and not (known.passed and known.retest))


def is_against(plan: Plan, known: Result) -> bool:
    """Whether the plan has this result's configuration, and asks as much as it guarantees."""
    return plan.against == known.configuration and known.is_protected == (not plan.known_failure)
