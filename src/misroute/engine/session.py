"""The one way from trials to results, for pytest, the command, Python and every experiment."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, InvalidStateError
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from misroute.core.results import Result
from misroute.core.trials import Trial
from misroute.engine.answer_source import AnswerSource
from misroute.engine.job import Job, Rounds
from misroute.engine.pool import Pool

# The result of a trial, or None if the session was stopped before the trial ended.
Pending = Future[Result | None]
FollowUp = Callable[[Trial, Result], Rounds]


@dataclass
class _Work:
    """A trial that is being played in the background."""

    position: int
    rounds: Rounds
    pending: Pending
    unfinished: int = 0  # the tasks of its current round


class Session:
    """Plays trials against a source of answers. Safe to share between threads."""

    def __init__(self, source: AnswerSource, root: Path, concurrency: int = 1) -> None:
        self.source = source
        self._root = root
        self._pool = Pool(concurrency)
        self._positions = itertools.count()
        self._last_wanted = float("inf")
        self._lock = threading.Lock()

    def play(self, trial: Trial, follow_up: FollowUp | None = None) -> Result:
        """Plays one trial in the caller's thread, which is quickest for a replay."""
        rounds = self._rounds(trial, follow_up)
        while True:
            try:
                tasks = next(rounds)
            except StopIteration as end:
                result: Result = end.value
                return result
            for task in tasks:
                task()

    def evaluate(self, trials: Iterable[Trial], follow_up: FollowUp | None = None) -> list[Pending]:
        """Starts the trials in the background, the earliest first, and returns at once.

        `follow_up` may ask more about each result, and gives the one that counts.
        """
        results: list[Pending] = []
        for trial in trials:
            work = _Work(next(self._positions), self._rounds(trial, follow_up), Future())
            results.append(work.pending)
            self._advance(work)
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

    def _rounds(self, trial: Trial, follow_up: FollowUp | None) -> Rounds:
        result = yield from Job(trial, self.source, self._root).rounds()
        if follow_up is not None:
            result = yield from follow_up(trial, result)
        return result

    def _advance(self, work: _Work) -> None:
        try:
            tasks = next(work.rounds)
        except StopIteration as end:
            work.pending.set_result(end.value)
            return
        work.unfinished = len(tasks)
        for task in tasks:
            self._pool.submit(work.position, partial(self._run, work, task))

    def _run(self, work: _Work, task: Callable[[], None]) -> None:
        try:
            if work.position > self._last_wanted:
                work.pending.set_result(None)
                return
            task()
            with self._lock:
                work.unfinished -= 1
                was_last = work.unfinished == 0
            if was_last:
                self._advance(work)
        except BaseException as error:  # whoever waits must hear of it, unless already told
            with contextlib.suppress(InvalidStateError):
                work.pending.set_exception(error)
