"""Asks a case again before the baseline learns something new of it: real, chance, or drift?"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from misroute.cassettes.cassette import retest_key
from misroute.cassettes.plans import Plan, Plans
from misroute.cassettes.recordings import Slot
from misroute.cassettes.staleness import predates
from misroute.cassettes.store import Earlier, Mode
from misroute.core.answers import Outcome
from misroute.core.configuration import Configuration
from misroute.core.errors import CaseError, InputError
from misroute.core.results import (
    USUAL_PAIRS,
    Key,
    Result,
    Retest,
    RetestKind,
    RetestStop,
    RetestVerdict,
)
from misroute.core.trials import Trial
from misroute.diffing.broken import Renames, got_worse
from misroute.diffing.drift import why_not_outside
from misroute.diffing.sequential import PLAIN_PAIRS, SequentialTest
from misroute.diffing.steadiness import (
    BreakTest,
    Counts,
    verdict_on_first_failure,
    verdict_on_fix,
)
from misroute.engine.baseline import Baseline
from misroute.engine.options import Options
from misroute.engine.player import Player, used_slots
from misroute.engine.reconfigure import Reconfigurer
from misroute.engine.retest_limit import RetestLimit, why_skipped
from misroute.engine.retest_planning import Planner
from misroute.suites.suite import Suite
from misroute.tools.comparing import tool_renames

_REMARKS = {
    (RetestKind.BREAK, RetestVerdict.OUTSIDE): (
        "the old request fails now too, so the model changed, or the pass was luck"
    ),
    (RetestKind.FIRST, RetestVerdict.NOISE): "it mostly passes",
    (RetestKind.FIRST, RetestVerdict.REAL): "it mostly fails",
    (RetestKind.FIX, RetestVerdict.NOISE): "the pass was luck, so it stays a known failure",
    (RetestKind.FIX, RetestVerdict.REAL): "it is fixed",
}


class _CutShortError(CaseError):
    """An answer of a retest has no score."""


@dataclass
class _Side:
    """The answers that a retest has had under one configuration."""

    trial: Trial
    first_number: int  # the base's answers have the odd numbers, and the head's the even ones
    renames: Renames
    counts: Counts = field(default_factory=Counts)
    failures: list[Result] = field(default_factory=list)
    has_old_failure: bool = False  # from before this run
    is_renewed: bool = False  # it takes no answer from before this run


class Retester:
    """Makes the retests of one run. Safe to share between threads."""

    def __init__(
        self,
        options: Options,
        suites: Mapping[str, Suite],
        player: Player,
        baseline: Baseline,
        against: Baseline | None,
        selected: Mapping[Key, Trial],
    ) -> None:
        """`against` is the baseline that --misroute-against names, if it does."""
        self._options = options
        self._player = player
        self._baseline = baseline
        self._plans = Plans(options.project.cassettes)
        self._reconfigurers = {name: Reconfigurer(suite) for name, suite in suites.items()}
        self.under_way: set[Key] = set()  # the trials that are being retested
        self._planner = Planner(options, self._plans, self._reconfigurers, baseline, against)
        self._limit = RetestLimit(options, self._plans, baseline, selected)

    def retest(self, trial: Trial, result: Result) -> Result:
        """Returns the result with its retest, or with the reason why a due one has no verdict."""
        if (
            not trial.case.sampling.retest
            or result.passed is None
            or result.variant
            or result.draft
        ):
            return result
        try:
            chosen = self._planner.choose(trial, result)
            if chosen is None:
                if self._options.mode is Mode.RERECORD:
                    with suppress(OSError):
                        self._plans.discard(trial.key)  # it was about an answer that is gone
                return result
            self.under_way.add(trial.key)
            return self._carry_out(trial, result, *chosen)
        except CaseError as error:
            stop = RetestStop.CUT_SHORT if isinstance(error, _CutShortError) else None
            return replace(result, retest_problem=" ".join(str(error).split()), retest_stop=stop)
        finally:
            self.under_way.discard(trial.key)

    def _carry_out(
        self, trial: Trial, first: Result, plan: Plan, configuration: Configuration | None
    ) -> Result:
        key, store = retest_key(trial.key), self._player.store
        is_renamed = self._baseline.accepted_key(trial.key) != trial.key
        if plan.kind is RetestKind.FIX and not (is_renamed and self._planner.recorded_plan(first)):
            store.ask_anew(key, lambda earlier: not earlier.is_own)
        if plan.steadiness is not None and plan.verdict is None:
            store.ask_anew(key, lambda earlier: predates(earlier.answered, first))
        base = None
        if configuration:
            base = _Side(self._base_trial(trial, configuration), 1, {})
        with self._limit.turn(trial.key, plan) as stop:
            plan = replace(plan, stop=stop, verdict=plan.verdict if stop is None else None)
            self._keep(trial.key, plan, configuration)
            if stop:
                return replace(first, retest_problem=why_skipped(stop), retest_stop=stop)
            own = trial.setup.configuration
            renames = tool_renames(configuration, own) if configuration else {}
            head = _Side(_head_trial(trial, configuration or own), 2, renames)
            retest = self._test(plan, base, head)
            if base and base.has_old_failure and self._is_new_excuse(plan, retest):
                # The model may have recovered since, and then this failure is the edit's.
                base = _Side(base.trial, base.first_number, base.renames, is_renewed=True)
                head = _Side(head.trial, head.first_number, head.renames)
                retest = self._test(plan, base, head)
            if base and configuration and retest.verdict is RetestVerdict.OUTSIDE:
                configurations = configuration, base.trial.setup.configuration, own
                failures = base.failures, [first, *head.failures]
                if why := why_not_outside(plan, *configurations, *failures, renames):
                    retest = replace(retest, verdict=RetestVerdict.REAL, remark=why)
            if plan.steadiness is not None:
                self._keep(trial.key, replace(plan, verdict=retest.verdict), configuration)
            self._limit.note(trial.key, retest.verdict)
        if plan.kind is RetestKind.FIX and head.failures and head.failures[-1].has_unsafe_call:
            # That answer counts in the place of the pass, as no luck excuses such a call.
            retest = replace(retest, kind=RetestKind.BREAK)
            return replace(head.failures[-1], configuration=first.configuration, retest=retest)
        return replace(first, retest=retest)

    def _is_new_excuse(self, plan: Plan, retest: Retest) -> bool:
        is_open = plan.steadiness is not None and plan.verdict is None
        is_excuse = retest.verdict is RetestVerdict.OUTSIDE
        return is_open and is_excuse and self._options.mode is Mode.RECORD

    def _base_trial(self, trial: Trial, configuration: Configuration) -> Trial:
        renames = tool_renames(configuration, trial.setup.configuration)
        try:
            base = self._reconfigurers[trial.key.suite].reconfigure(trial, configuration, renames)
        except InputError as error:
            raise CaseError(f"the baseline's model can't be asked: {error.problem}") from None
        if base.setup.configuration.filter != configuration.filter:
            raise CaseError(f"the baseline's filter, {configuration.filter}, is not in the suite")
        return base

    def _keep(self, key: Key, plan: Plan, base: Configuration | None) -> None:
        if self._options.mode.records:
            try:
                self._plans.save(key, plan, base)
            except OSError as error:
                raise _CutShortError(f"can't save its plan: {error.strerror}") from None

    def _test(self, plan: Plan, base: _Side | None, head: _Side) -> Retest:
        """Asks until the plan's test decides. The first answer is no evidence for it."""
        limit = head.trial.case.sampling.retest
        used: set[Slot] = set()
        verdict = remark = None
        while verdict is None:
            side = head
            if base and _needs_base(plan, limit, base.counts, head.counts):
                side = base
            answer = self._ask(side, plan, used)
            verdict = _verdict(plan, limit, base.counts if base else Counts(), head.counts)
            if side is head and answer.has_unsafe_call:
                verdict = RetestVerdict.REAL
                remark = "asked again, it made a forbidden or an unconfirmed call"
        self._player.store.finish(retest_key(head.trial.key), used)
        if plan.kind is RetestKind.FIRST and not head.counts.passed:
            remark = remark or "it never passed"
        before = base.counts if base else Counts(*plan.steadiness or ())
        return Retest(
            verdict,
            (before.passed, before.asked),
            (head.counts.passed, head.counts.asked),
            plan.against,
            remark or _REMARKS.get((plan.kind, verdict)),
            of_known_failure=plan.known_failure is not None,
            kind=plan.kind,
            anew=plan.anew,
        )

    def _ask(self, side: _Side, plan: Plan, used: set[Slot]) -> Result:
        """Plays a side anew, with all its samples. Raises CaseError if that gives no score."""
        sampling = side.trial.case.sampling
        number = side.first_number + 2 * side.counts.asked
        width = sampling.samples + sampling.recheck
        again = replace(side.trial, first_sample=number * width)
        key, store = retest_key(again.key), self._player.store
        if side.is_renewed:
            samples = range(again.first_sample, again.first_sample + width)

            def is_old(earlier: Earlier) -> bool:
                return earlier.slot.sample in samples and not store.has_bought(key, [earlier.slot])

            store.ask_anew(key, is_old)
        result = self._player.play_samples(again, key)
        if result.passed is None:
            problem = "it was cut short"
            if result.outcome is Outcome.ERROR and result.typical_sample:
                problem += f": {result.typical_sample.reason}"
            command = self._options.command("--misroute=record")
            raise _CutShortError(f"{problem.rstrip('.')}. To go on: {command}")
        slots = used_slots(again, result) or ()
        used.update(slots)
        counts = result.passed
        if plan.known_failure:
            counts = not got_worse(plan.known_failure, result, side.renames)
        side.counts = side.counts.plus(counts)
        if not counts:
            side.failures.append(result)
            side.has_old_failure |= not store.has_bought(key, slots)
        return result


def _needs_base(plan: Plan, limit: int, base: Counts, head: Counts) -> bool:
    if plan.steadiness is None:
        return base.asked == head.asked
    return BreakTest(Counts(*plan.steadiness), limit, plan.suspects).needs_base(base, head)


def _verdict(plan: Plan, limit: int, base: Counts, head: Counts) -> RetestVerdict | None:
    """None while another answer is needed."""
    if plan.kind is RetestKind.FIRST:
        return verdict_on_first_failure(head)
    if plan.kind is RetestKind.FIX:
        return verdict_on_fix(head)
    if plan.steadiness is not None:
        test = BreakTest(Counts(*plan.steadiness), limit, plan.suspects, plan.has_base)
        return test.verdict(base, head)
    if base.asked != head.asked:
        return None
    pairs = PLAIN_PAIRS if limit == USUAL_PAIRS else limit
    return SequentialTest(pairs, plan.suspects, head.asked, base.passed, head.passed).verdict


def _head_trial(trial: Trial, base: Configuration) -> Trial:
    """An application runs afresh, but its unchanged side requests keep their answers."""
    if trial.side_answers is None:
        return trial
    kept = {}
    for request in base.side_requests:
        name = request.hash_with("", {})
        if name in trial.side_answers:
            kept[name] = trial.side_answers[name]
    return replace(trial, needs_app=True, side_answers=kept)
