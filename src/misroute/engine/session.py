"""The one way from trials to results, for pytest, the command, Python and every experiment."""

import contextlib
import itertools
from collections.abc import Callable, Iterable
from concurrent.futures import Future, InvalidStateError
from functools import partial
from pathlib import Path

from misroute.core.results import Result
from misroute.core.trials import Trial
from misroute.engine.answer_source import AnswerSource
from misroute.engine.job import Job
from misroute.engine.pool import Pool

# The result of a trial, or None if the session was stopped before the trial ended.
Pending = Future[Result | None]


class Session:
    """Plays trials against a source of answers. Safe to share between threads.

    With a concurrency of 0 it starts no thread: each trial is played when its result is asked
    for, which is quickest for a replay.
    """

    def __init__(self, source: AnswerSource, root: Path, concurrency: int) -> None:
        self.source = source
        self._root = root
        self._concurrency = concurrency
        self._pool = Pool(concurrency)
        self._positions = itertools.count()
        self._last_wanted = float("inf")

    def evaluate(self, trials: Iterable[Trial]) -> list[Pending]:
        """Starts the trials, the earliest first, and returns at once."""
        results: list[Pending] = []
        for trial in trials:
            if self._concurrency == 0:
                results.append(_PlayedOnDemand(partial(self._play_here, trial)))
            else:
                results.append(Future())
                job = Job(trial, self.source, self._root)
                self._advance(next(self._positions), job, results[-1])
        return results

    def stop_after(self, position: int) -> None:
        """Starts nothing more for the trials that came after this one, counted from 0."""
        self._last_wanted = min(self._last_wanted, position)

    def close(self, *, wait: bool = True) -> None:
        """Sends nothing more. Waiting lets the answers that are on their way be saved."""
        self.stop_after(-1)
        self.source.stop()
        try:
            self._pool.close(wait=wait)
        finally:
            self.source.close()

    def _play_here(self, trial: Trial) -> Result:
        job = Job(trial, self.source, self._root)
        while numbers := job.next_round():
            for number in numbers:
                job.play(number)
        return job.finish()

    def _advance(self, position: int, job: Job, pending: Pending) -> None:
        numbers = job.next_round()
        if not numbers:
            pending.set_result(job.finish())
        for number in numbers:
            self._pool.submit(position, partial(self._play, position, job, number, pending))

    def _play(self, position: int, job: Job, number: int, pending: Pending) -> None:
        try:
            if position > self._last_wanted:
                pending.set_result(None)
            elif job.play(number):
                self._advance(position, job, pending)
        except BaseException as error:  # whoever waits must hear of it, unless already told
            with contextlib.suppress(InvalidStateError):
                pending.set_exception(error)


class _PlayedOnDemand(Pending):
    def __init__(self, play: Callable[[], Result]) -> None:
        super().__init__()
        self._play = play

    def result(self, timeout: float | None = None) -> Result | None:
        if not self.done():
            self.set_result(self._play())
        return super().result(timeout)
