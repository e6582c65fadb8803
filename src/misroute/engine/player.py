"""The one way from a trial to its result, for pytest, the command, Python and every experiment."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path

from misroute.apis.request import Request
from misroute.cassettes.recordings import Slot
from misroute.cassettes.store import Answered, AnswerStore
from misroute.core.answers import Outcome
from misroute.core.errors import CaseError, shown_path
from misroute.core.messages import history
from misroute.core.results import Key, Result, Sample
from misroute.core.trials import Setup, Trial
from misroute.engine.dialogue import play_sample
from misroute.engine.models import cut_prompt_warning
from misroute.engine.pool import Pool
from misroute.judging.samples import needs_recheck, tally
from misroute.suites.checks import expectation_hash, messages_hash, write_checks

_shown_path: Callable[[Path, Path], str] = lru_cache(maxsize=1024)(shown_path)


class StoppedError(Exception):
    """The work was stopped, so a sample that had not begun is not played."""


class Player:
    """Plays trials with the answers of a store. Its methods block, and any thread may call them.

    At most `concurrency` samples are under way at once, and each sends one request at a time.
    """

    def __init__(self, store: AnswerStore, root: Path, concurrency: int = 1) -> None:
        self.store = store
        self.pool = Pool(concurrency)  # callers may put their own work into it
        self._root = root
        self._concurrency = concurrency
        self._in_flight = 0
        self._has_landed = threading.Condition()
        self._cancelled: set[Key] = set()
        self._is_stopped = False

    def play(self, trial: Trial) -> Result:
        """Plays a trial with its own cassette, and settles that."""
        result = self.play_samples(trial, trial.key)
        try:
            self.store.finish(trial.key, used_slots(trial, result))
        except CaseError as error:
            return self._result(trial, [Sample(Outcome.ERROR, [], reason=str(error))])
        return result

    def play_samples(self, trial: Trial, cassette: Key | None) -> Result:
        """Plays the first samples, then any rechecks. `cassette` is as in `AnswerStore.answer`."""
        sampling, first = trial.case.sampling, trial.first_sample
        if trial.is_single:
            return self._result(trial, [self._play_sample(trial, cassette, first)])
        samples = self._play_at_once(trial, cassette, first, sampling.samples)
        if needs_recheck(trial.case, samples):
            samples += self._play_at_once(trial, cassette, first + len(samples), sampling.recheck)
        return self._result(trial, samples)

    def ask(self, setup: Setup, request: Request, sample: int) -> Answered:
        """Answers a request that no trial made, such as a writer's."""
        with self._flight(None):
            return self.store.answer(None, Slot(sample, 0), setup, request)

    def cancel(self, keys: Iterable[Key]) -> None:
        """Begins no further sample of these trials. Playing them raises StoppedError."""
        self._cancelled.update(keys)

    def stop(self, patience: float | None = 0) -> None:
        """Begins nothing more, and closes the store.

        First it waits so many seconds for the answers that are on their way; None is no limit.
        """
        try:
            with self._has_landed:
                self._is_stopped = True
                self._has_landed.wait_for(lambda: not self._in_flight, patience)
        finally:
            self.store.close()

    def _play_at_once(
        self, trial: Trial, cassette: Key | None, first: int, count: int
    ) -> list[Sample]:
        play = partial(self._play_sample, trial, cassette)
        numbers = range(first, first + count)
        if count == 1 or self._concurrency == 1:  # so a replay needs no thread
            return [play(number) for number in numbers]
        return self.pool.map(play, numbers)

    def _play_sample(self, trial: Trial, cassette: Key | None, number: int) -> Sample:
        def ask(setup: Setup, request: Request, turn: int) -> Answered:
            response, answer = self.store.answer(cassette, Slot(number, turn), setup, request)
            if warning := cut_prompt_warning(setup.model, request, answer.usage):
                self.store.warnings.setdefault(f"cut {setup.model.at}", warning)
            return response, answer

        with self._flight(trial.key):
            return play_sample(trial, ask)

    @contextmanager
    def _flight(self, key: Key | None) -> Iterator[None]:
        """Waits for room under the limit, and counts the block against it."""
        with self._has_landed:
            self._has_landed.wait_for(lambda: self._in_flight < self._concurrency)
            if self._is_stopped or key in self._cancelled:
                raise StoppedError
            self._in_flight += 1
        try:
            yield
        finally:
            with self._has_landed:
                self._in_flight -= 1
                self._has_landed.notify_all()

    def _result(self, trial: Trial, samples: list[Sample]) -> Result:
        case = trial.case
        for sample in samples:
            if sample.outcome is Outcome.ERROR and sample.reason:
                sample.reason = _without_machine_paths(sample.reason, self._root)
        return Result(
            *trial.key,
            *tally(case, samples),
            samples=samples,
            prompt=case.prompt,
            expected=[str(step) for step in trial.steps],
            expected_tools=trial.expected_tools,
            tags=case.tags,
            critical=case.critical,
            configuration=trial.setup.hash,
            messages_hash=messages_hash(trial),
            expectation_hash=expectation_hash(trial),
            checks=write_checks(trial),
            location=f"{_shown_path(case.at.path, self._root)}:{case.at.line}",
            history=history(case.messages),
        )


def used_slots(trial: Trial, result: Result) -> set[Slot] | None:
    """Returns the slots that a result rests on, or None if it is unscored or only one sample."""
    if trial.is_single:
        return None
    used = set()
    for number, sample in enumerate(result.samples, trial.first_sample):
        if not sample.outcome.scored:
            return None
        for turn in range(len(sample.steps)):
            used.add(Slot(number, turn))
    return used


def _without_machine_paths(text: str, root: Path) -> str:
    """Shortens the paths that a user's exception may name, as its text goes into the report."""
    for folder, short in ((root, "."), (Path.home(), "~")):
        if len(folder.parts) > 1:
            text = text.replace(str(folder), short)
    return text
