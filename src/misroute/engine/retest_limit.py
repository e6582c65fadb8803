"""Stops the retests of breaks once ten are confirmed, as more would only cost more."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

from misroute.cassettes.plans import Plan, Plans
from misroute.cassettes.store import Mode
from misroute.core.results import Key, RetestKind, RetestStop, RetestVerdict
from misroute.core.trials import Trial
from misroute.engine.baseline import Baseline
from misroute.engine.options import Options
from misroute.engine.retest_planning import is_against
from misroute.suites.checks import expectation_hash, messages_hash

ENOUGH_CONFIRMED = 10
_CONFIRMED = (RetestVerdict.REAL, RetestVerdict.OUTSIDE)


class RetestLimit:
    """Counts the confirmed breaks of one run. Safe to share between threads."""

    def __init__(
        self, options: Options, plans: Plans, baseline: Baseline, selected: Mapping[Key, Trial]
    ) -> None:
        self._options = options
        self._plans = plans
        self._baseline = baseline
        self._selected = selected
        self._breaks: dict[Key, RetestVerdict | None] = {}  # confirmed, or None while under way
        self._has_ended = threading.Condition()

    @contextmanager
    def turn(self, key: Key, plan: Plan) -> Iterator[RetestStop | None]:
        """Yields why a retest is skipped, if it is. One that could be an eleventh has to wait.

        Which ten come first depends on timing, so a replay goes by what the plan says.
        """
        if self._options.mode is Mode.REPLAY:
            yield plan.stop
            return
        if self._options.accept or plan.kind is not RetestKind.BREAK:
            yield None
            return
        stop = None
        with self._has_ended:
            if plan.stop:
                self._breaks.update(self._confirmed_earlier)
            if plan.verdict is None:  # else it costs nothing
                self._has_ended.wait_for(self._can_tell_if_skipped)
                stop = self._stop()
            if stop is None:
                self._breaks.setdefault(key, None)
        try:
            yield stop
        finally:
            with self._has_ended:
                if self._breaks.get(key) is None:
                    self._breaks.pop(key, None)
                self._has_ended.notify_all()

    def note(self, key: Key, verdict: RetestVerdict) -> None:
        """Takes the verdict of a retest, during its turn."""
        if key in self._breaks and verdict in _CONFIRMED:
            self._breaks[key] = verdict

    def _can_tell_if_skipped(self) -> bool:
        return len(self._breaks) < ENOUGH_CONFIRMED or self._stop() is not None

    def _stop(self) -> RetestStop | None:
        verdicts = list(filter(None, self._breaks.values()))
        if len(verdicts) < ENOUGH_CONFIRMED:
            return None
        if RetestVerdict.OUTSIDE in verdicts and not self._options.mode.asks_anew:
            return RetestStop.TEN_OUTSIDE
        return RetestStop.TEN_REAL

    @cached_property
    def _confirmed_earlier(self) -> dict[Key, RetestVerdict]:
        """The breaks that this run will replay, so that recording twice asks no more than once."""
        confirmed = {}
        for key, trial in list(self._selected.items()):
            if trial.case.draft:
                continue
            plan = self._plans.load(key)
            if plan is None or plan.verdict not in _CONFIRMED or trial.needs_app:
                continue
            known = self._baseline.known(key)
            subject = (trial.setup.hash, messages_hash(trial), expectation_hash(trial))
            if known and plan.subject == subject and is_against(plan, known):
                confirmed[key] = plan.verdict
        return confirmed


def why_skipped(stop: RetestStop) -> str:
    if stop is RetestStop.TEN_OUTSIDE:
        return (
            "skipped after ten cases, as old requests fail now too. Record the main branch "
            "again first, with --misroute=rerecord --misroute-accept, and merge it in"
        )
    return "skipped, as ten other cases are confirmed. Mend those, and record again"
