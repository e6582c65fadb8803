"""Plays a replay's trials in the caller's thread, a few at a time."""

import time
from collections.abc import Callable, Collection, Iterable

from misroute.core.results import Key, Result
from misroute.core.trials import Trial

_SECONDS_AHEAD = 0.05


class Foreground:
    """Plays each trial once, at the latest when its result is asked for.

    It then goes on for a moment with the trials in `ahead`. Taking turns with pytest after every
    trial is slower, as each pushes the other out of the processor's caches.
    """

    def __init__(self, play: Callable[[Trial], Result], ahead: Iterable[Trial]) -> None:
        self._results: dict[Key, Result] = {}
        self._play = play
        self._ahead = iter(ahead)
        self._errors: dict[Key, Exception] = {}  # each waits for its own trial's turn

    @property
    def done(self) -> int:
        return len(self._results)

    def wait(self, keys: Collection[Key], timeout: float) -> bool:
        """Returns at once, as nothing is played while the caller waits."""
        return True

    def result(self, trial: Trial) -> Result:
        if trial.key in self._errors:
            raise self._errors[trial.key]
        if trial.key not in self._results:
            deadline = time.monotonic() + _SECONDS_AHEAD
            self._results[trial.key] = self._play(trial)
            self._play_ahead(deadline)
        return self._results[trial.key]

    def result_so_far(self, key: Key) -> Result | None:
        return self._results.get(key)

    def _play_ahead(self, deadline: float) -> None:
        while time.monotonic() < deadline and (trial := next(self._ahead, None)):
            if trial.key in self._results:
                continue
            try:
                self._results[trial.key] = self._play(trial)
            except Exception as error:
                self._errors[trial.key] = error
                return
