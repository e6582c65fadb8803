"""The one way from a trial to its result, for pytest, the command, Python and every experiment."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from misroute.apis.request import Request
from misroute.cassettes.recordings import Slot
from misroute.cassettes.results import ToolResults
from misroute.cassettes.store import AnswerStore
from misroute.core.answers import Answered, Outcome
from misroute.core.errors import CaseError, shown_path
from misroute.core.messages import history
from misroute.core.models import HostOfModel
from misroute.core.results import Key, Result, Sample
from misroute.core.trials import Setup, Trial
from misroute.engine.cost.foresight import requests_left
from misroute.engine.dialogue import Played, play_sample
from misroute.engine.models import cut_prompt_warning
from misroute.engine.pool import Pool
from misroute.judging.samples import needs_recheck, tally
from misroute.suites.checks import expectation_hash, messages_hash, write_checks
from misroute.suites.suite import Suite

if TYPE_CHECKING:
    from misroute.engine.applications import StartedApp

_shown_path: Callable[[Path, Path], str] = lru_cache(maxsize=1024)(shown_path)


class StoppedError(Exception):
    """The work was stopped, so a sample that had not begun is not played."""


class Player:
    """Plays trials with the answers of a store. Its methods block, and any thread may call them.

    At most `concurrency` samples ask a model at once.
    """

    def __init__(self, store: AnswerStore, concurrency: int = 1) -> None:
        self.store = store
        self.pool = Pool(concurrency)  # callers may put their own work into it
        self.apps: dict[str, StartedApp] = {}  # by suite
        self._tool_results = ToolResults(store)
        self._hosts: set[HostOfModel] = set()
        self._root = store.project.root
        self._concurrency = concurrency
        self._most_in_flight = concurrency if store.may_ask else math.inf
        self._in_flight = 0
        self._has_landed = threading.Condition()
        self._cancelled: set[Key] = set()
        self._is_stopped = False

    def play(self, trial: Trial) -> Result:
        """Plays a trial with its own cassette, and settles that."""
        return self.play_out(trial)[1]

    def play_out(self, trial: Trial) -> tuple[Trial, Result]:
        """Like `play`. It also returns the trial with what its application sent, if it has one."""
        trial, result = self._play_samples(trial, trial.key)
        try:
            self.store.finish(trial.key, used_slots(trial, result))
        except CaseError as error:
            return trial, self._result(trial, [Sample(Outcome.ERROR, [], reason=str(error))])
        return trial, result

    def play_samples(self, trial: Trial, cassette: Key | None) -> Result:
        """Plays the first samples, then any rechecks. `cassette` is as in `AnswerStore.answer`."""
        return self._play_samples(trial, cassette)[1]

    def start_app(self, suite: Suite) -> "StartedApp":
        """Starts the suite's application, which runs until `stop`. Raises InputError."""
        from misroute.engine.applications import StartedApp  # only now, as it loads the proxy

        if suite.name not in self.apps:
            self.apps[suite.name] = StartedApp(suite, self.store)
            self.apps[suite.name].start()
        return self.apps[suite.name]

    def with_problem(self, trial: Trial, problem: str) -> tuple[Trial, Result]:
        """Returns a trial that turned out to be wrongly written, and its result."""
        trial = replace(trial, problem=problem)
        return trial, self._result(trial, [Sample(Outcome.ERROR, [], reason=problem)])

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
            with ExitStack() as stack:
                stack.callback(self.store.close)
                stack.callback(self._tool_results.close)
                for app in self.apps.values():
                    stack.callback(app.close)
                for host in list(self._hosts):
                    stack.callback(host.close)

    def _play_samples(self, trial: Trial, cassette: Key | None) -> tuple[Trial, Result]:
        sampling, first = trial.case.sampling, trial.first_sample
        plays = self._play_at_once(
            trial, cassette, first, 1 if trial.is_single else sampling.samples
        )
        if not trial.is_single and needs_recheck(trial.case, [each.sample for each in plays]):
            plays += self._play_at_once(trial, cassette, first + len(plays), sampling.recheck)
        if trial.needs_app:
            trial = self.apps[trial.key.suite].as_played(trial, plays)
        return trial, self._result(trial, [each.sample for each in plays])

    def _play_at_once(
        self, trial: Trial, cassette: Key | None, first: int, count: int
    ) -> list[Played]:
        play = partial(self._play_sample, trial, cassette)
        numbers = range(first, first + count)
        if count == 1 or self._concurrency == 1:  # so a replay needs no thread
            return [play(number) for number in numbers]
        return self.pool.map(play, numbers)

    def _play_sample(self, trial: Trial, cassette: Key | None, number: int) -> Played:
        def ask(setup: Setup, request: Request, turn: int) -> Answered:
            if self.store.may_ask:
                request = replace(request, repeats=requests_left(trial, cassette, turn))
            response, answer = self.store.answer(cassette, Slot(number, turn), setup, request)
            if warning := cut_prompt_warning(setup.model, request, answer.usage):
                self.store.warnings.setdefault(f"cut {setup.model.at}", warning)
            return response, answer

        run = partial(self._tool_results.result, cassette, trial.key, number)
        with self._flight(trial.key):
            if trial.setup.model.host:
                self._hosts.add(trial.setup.model.host)
            if not trial.needs_app:
                return Played(play_sample(trial, ask, run), {}, [], [])
            assert cassette is not None  # an experiment's trials have been played already
            return self.apps[trial.key.suite].play(trial, ask, run, cassette, number)

    @contextmanager
    def _flight(self, key: Key | None) -> Iterator[None]:
        """Waits for room under the limit, and counts the block against it."""
        with self._has_landed:
            self._has_landed.wait_for(lambda: self._in_flight < self._most_in_flight)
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
        counted = tally(case, samples)
        return Result(
            *trial.key,
            outcome=counted.outcome,
            passed=counted.passed,
            selected=counted.selected,
            flaky=counted.flaky,
            samples=samples,
            prompt=case.prompt,
            expected=[str(step) for step in trial.steps],
            expected_tools=trial.expected_tools,
            tags=case.tags,
            critical=case.critical,
            draft=case.draft,
            configuration=trial.setup.hash,
            messages_hash=messages_hash(trial),
            expectation_hash=expectation_hash(trial),
            checks=write_checks(trial),
            sent_with=trial.setup.model.sent_with,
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
