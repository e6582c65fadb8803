"""Plays a run's trials in threads, while the caller waits for one result after another."""

import threading
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial

from misroute.core.results import Key, Result
from misroute.core.trials import Trial
from misroute.engine.session import FollowUp, Pending, Session

_LOOK_SECONDS = 0.05


class Background:
    """Starts all trials at once. It has the same methods as `Foreground`.

    It stops the asking once `most_failures` trials have failed, unless that is 0. It does so as
    soon as the run is bound to stop, and not only when the caller gets to those trials.
    """

    def __init__(
        self,
        session: Session,
        trials: Sequence[Trial],
        follow_up: FollowUp,
        fails: Callable[[Trial, Result | None], bool],
        most_failures: int,
    ) -> None:
        self.pending: dict[Key, Pending] = {}
        self._session = session
        self._fails = fails
        self._most_failures = most_failures
        self._ended: list[int] = []  # positions of trials, in the order in which they ended
        self._failed: list[int] = []
        self._count = len(trials)
        self._all_ended = threading.Event()
        for position, pending in enumerate(session.evaluate(trials, follow_up)):
            trial = trials[position]
            self.pending[trial.key] = pending
            pending.add_done_callback(partial(self._on_done, trial, position))

    @property
    def done(self) -> int:
        return len(self._ended)

    def wait(self, keys: Collection[Key], timeout: float) -> bool:
        """Waits for these trials, and returns whether they have all ended.

        It looks only now and then. Waking for every result would hold up the asking threads.
        """
        deadline = time.monotonic() + timeout
        while self.done < self._count and not all(self.pending[key].done() for key in keys):
            if time.monotonic() >= deadline:
                return False
            self._all_ended.wait(_LOOK_SECONDS)
        return True

    def result(self, trial: Trial) -> Result | None:
        """Waits for the trial's result. It has none if the run was stopped first."""
        return self.pending[trial.key].result()

    def result_so_far(self, key: Key) -> Result | None:
        pending = self.pending.get(key)
        if pending and pending.done() and not pending.exception():
            return pending.result()
        return None

    def _on_done(self, trial: Trial, position: int, pending: Pending) -> None:
        self._ended.append(position)
        if self.done == self._count:
            self._all_ended.set()
        if not self._most_failures or pending.exception():
            return
        if self._fails(trial, pending.result()):
            self._failed.append(position)
        if len(self._failed) >= self._most_failures:
            self._session.stop_after(sorted(self._failed)[self._most_failures - 1])
