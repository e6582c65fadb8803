"""Which trials are asked first, which a quick run leaves out, and when `-x` has seen enough.

pytest's tests stay in the order of the files, and so does all that is made of them. Only the asking
goes by this schedule.
"""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from misroute.cassettes.store import Mode
from misroute.core.answers import Outcome
from misroute.core.results import Key, Result
from misroute.core.text import count
from misroute.core.trials import Trial
from misroute.engine.baseline import Baseline
from misroute.engine.options import Options
from misroute.engine.player import Player

_QUICK_SHARE = 1 / 5
_QUICK_FEWEST = 3


class Schedule:
    """Safe to share between threads."""

    def __init__(
        self, options: Options, player: Player, baseline: Baseline, keys: Sequence[Key]
    ) -> None:
        """`keys` are in the order in which their rulings are asked for."""
        self.most_failures = 0  # after which the asking stops, unless it is 0
        self.is_reordered = False
        self.left_out: set[Key] = set()  # by a quick run
        self._options = options
        self._player = player
        self._baseline = baseline
        self._keys = keys
        self._unbegun = set(keys)
        self._failed: set[Key] = set()
        self._suspects = 0  # failures whose retests are under way
        self._has_verdict = threading.Condition()

    @property
    def ranks(self) -> bool:
        """Whether the order may matter, and there is something to go by."""
        asks = self._options.mode is not Mode.REPLAY
        return self._options.quick or (asks and bool(self._baseline.results))

    def may_wait_long(self, trial: Trial) -> bool:
        """Whether trials that come later in the files may be asked before this one."""
        return self.is_reordered or (trial.needs_app and self.ranks)

    def order(self, trials: Sequence[Trial], shown: Sequence[Trial] = ()) -> list[Trial]:
        """Returns the trials in the order to ask them in. A quick run withholds most of them.

        `shown` has, as it was played, one more trial of each model and variant of an application.
        """
        if not self.ranks:
            return list(trials)
        from misroute.engine.cost.ranking import likeliest_first

        examples = {_prefix(trial): trial for trial in shown}
        ordered = []
        has_moved = False
        for prefix, group in by_prefix(trials).items():
            confirmed = [trial for trial in group if not trial.case.draft]
            ranked = likeliest_first(confirmed, self._baseline, examples.get(prefix))
            ranked += [trial for trial in group if trial.case.draft]
            has_moved = has_moved or ranked != group
            ordered += ranked
            if self._options.quick:
                played = int(prefix in examples)
                most = quick_count(len(confirmed) + played)
                self._player.store.withheld.update(trial.key for trial in ranked[most - played :])
        if not has_moved:
            return list(trials)
        self.is_reordered = True
        return sorted(ordered, key=_is_never_red)

    def leaves_out(self, result: Result) -> bool:
        """Notes whether the result lacks an answer only because the run is quick."""
        is_unanswered = result.outcome in (Outcome.STALE, Outcome.UNRECORDED)
        if is_unanswered and result.key in self._player.store.withheld:
            self.left_out.add(result.key)
        return result.key in self.left_out

    @property
    def lines(self) -> list[str]:
        if not self.left_out:
            return []
        skipped = f"{len(self.left_out):,} of {count(len(self._keys), 'case')}"
        mode = Mode.RECORD if self._options.mode is Mode.REPLAY else self._options.mode
        return [
            f"Quick run: skipped {skipped}, the least likely to break. It can't be accepted.",
            f"To ask them all: {self._options.command_to_go_on(mode)}",
        ]

    def wait_to_begin(self, key: Key) -> None:
        """No trial begins while the retests that are under way may end the run."""
        with self._has_verdict:
            self._has_verdict.wait_for(self._is_clear)
            self._unbegun.discard(key)

    @contextmanager
    def suspecting(self, key: Key) -> Iterator[None]:
        """Surrounds the retest of a failure. No more are made at once than could end the run."""
        with self._has_verdict:
            self._has_verdict.wait_for(self._is_clear)
            if self._has_enough and self._player.store.may_ask:
                self._player.cancel([key])
            self._suspects += 1
        try:
            yield
        finally:
            with self._has_verdict:
                self._suspects -= 1
                self._has_verdict.notify_all()

    def note_failure(self, key: Key) -> None:
        """With enough of them, cancels what has not begun, and what pytest won't get to."""
        with self._has_verdict:
            self._failed.add(key)
            if self._has_enough:
                places = [place for place, each in enumerate(self._keys) if each in self._failed]
                self._player.cancel(self._keys[places[self.most_failures - 1] + 1 :])
                if self.is_reordered:
                    self._player.cancel(self._unbegun)
            self._has_verdict.notify_all()

    @property
    def _has_enough(self) -> bool:
        return 0 < self.most_failures <= len(self._failed)

    def _is_clear(self) -> bool:
        if not self._suspects or self._has_enough:
            return True
        return len(self._failed) + self._suspects < self.most_failures


def quick_count(cases: int) -> int:
    """How many of so many cases a quick run asks."""
    return max(_QUICK_FEWEST, math.ceil(cases * _QUICK_SHARE))


def by_prefix(trials: Sequence[Trial]) -> dict[Key, list[Trial]]:
    """Groups the trials whose requests begin alike, so that a provider's cache serves them."""
    groups: dict[Key, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(_prefix(trial), []).append(trial)
    return groups


def _is_never_red(trial: Trial) -> bool:
    return trial.key.variant is not None or trial.case.draft


def _prefix(trial: Trial) -> Key:
    return trial.key._replace(case="")
