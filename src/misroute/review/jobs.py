"""Work that waits for a model or an application. It runs in a thread, and a page follows it."""

import secrets
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, Generic, TypeVar

from misroute.apis.request import Request
from misroute.cassettes.store import AnswerStore, Mode
from misroute.client.budget import Budget
from misroute.core.answers import Answered
from misroute.core.errors import CaseError, InputError
from misroute.core.results import Key, Result
from misroute.core.secrets import scrub
from misroute.core.trials import Setup, Trial
from misroute.engine.app_trials import AppTrials
from misroute.engine.cost.foresight import announce
from misroute.engine.host_dialogue import start_hosts
from misroute.engine.models import Models
from misroute.engine.player import Player, StoppedError
from misroute.experiments.experiment import GRACE_SECONDS
from misroute.files.project import Project
from misroute.suites.suite import Suite

_AT_ONCE = 8
_MOST_KEPT = 20  # jobs that have ended; each may hold a loaded suite

Typed = TypeVar("Typed", bound=Hashable)
Value = TypeVar("Value")
Played = dict[Key, tuple[Trial, Result]]


class Job(Generic[Typed, Value]):
    """What a person typed, and what has come of it so far."""

    def __init__(self, jobs: "Jobs", kind: str, typed: Typed) -> None:
        self.id = secrets.token_hex(8)
        self.kind = kind
        self.typed = typed
        self.project = jobs.project
        self.doing = "Reading the suite"
        self.done = self.total = 0  # trials
        self.value: Value | None = None
        self.problem = ""
        self.is_stopped = False
        self.ended = threading.Event()
        self.models = Models()
        self.next: Job[Any, Any] | None = None  # what its page's button has started
        self._jobs = jobs
        self._began = time.monotonic()
        self._requests = Budget()  # unlike that of `models`, it counts no retry
        self._player: Player | None = None
        self._keys: list[Key] = []

    @property
    def progress(self) -> str:
        doing = self.doing
        if self.is_stopped:
            doing = "Stopped. Answers that are on their way are still kept"
        elif self.total > 1:
            doing += f": {self.done:,} of {self.total:,}"
        return f"{doing} ({time.monotonic() - self._began:.0f} s)"

    def limit(self, requests: int, dollars: float | None = None) -> None:
        """A trial that would pass either stays unrecorded."""
        self._requests.most = requests
        self.models.budget.max_cost = dollars

    def look_up(self, suite: Suite, trials: Sequence[Trial], mode: Mode) -> Played:
        """Plays the trials as far as the answers reach that this mode finds. It sends nothing."""
        return self._play(suite, trials, AnswerStore(self.project, mode))

    def ask(self, suite: Suite, trials: Sequence[Trial], *, saves: bool = False) -> Played:
        """Plays the trials as a recording does. Only with `saves` does a cassette change."""
        store = AnswerStore(self.project, Mode.RECORD, self._ask_model, saves=saves)
        announce(trials, self.models.cache, store)
        return self._play(suite, trials, store)

    def stop(self) -> None:
        """Sends nothing more. The answers that are on their way are still kept."""
        if not self.ended.is_set():
            self.is_stopped = True
            self.models.stop()
            if player := self._player:
                player.cancel(self._keys)

    def close(self) -> None:
        """Ends its application, without waiting for a slow model."""
        if player := self._player:
            player.stop()

    def run(self, work: "Callable[[Job[Typed, Value]], Value]") -> None:
        try:
            # An equal job that was stopped may still get the very answer that this one needs.
            with self._jobs.turn_of(self.typed):
                self.value = work(self)
        except StoppedError:
            pass
        except (InputError, CaseError) as error:
            self.problem = scrub(str(error))
        except Exception as error:
            print(scrub(traceback.format_exc()))
            self.problem = (
                f"misroute itself failed ({type(error).__name__}). Its terminal has more."
            )
        finally:
            self.models.close()
            self.ended.set()

    def _ask_model(self, setup: Setup, request: Request) -> Answered:
        self._requests.spend()
        return self.models.ask(setup, request)

    def _play(self, suite: Suite, trials: Sequence[Trial], store: AnswerStore) -> Played:
        """After `stop`, it leaves out the trials that had not begun."""
        played: Played = {}

        def keep(trial: Trial, result: Result) -> None:
            played[trial.key] = (trial, result)
            self.done = len(played)

        self.done, self.total = 0, len(trials)
        self._keys = [trial.key for trial in trials]
        player = Player(store, _AT_ONCE if store.may_ask else 1)
        # An application may have a fixed port, so it runs only once at a time.
        with self._jobs.turn_of(suite.path if suite.app else self.id):
            self._player = player
            try:
                if self.is_stopped:
                    raise StoppedError
                for future in self._start(player, suite, trials, keep):
                    with suppress(StoppedError):
                        future.result()
            finally:
                player.stop(patience=None)
                self._player = None
        return played

    def _start(
        self,
        player: Player,
        suite: Suite,
        trials: Sequence[Trial],
        keep: Callable[[Trial, Result], None],
    ) -> Iterable[Future[None]]:
        if suite.app:
            app_trials = AppTrials(player, suite, trials)
            app_trials.start(keep)
            return app_trials.futures.values()
        start_hosts(trials)
        play = partial(_play_and_keep, player, keep)
        return [player.pool.submit(play, trial) for trial in trials]


def _play_and_keep(player: Player, keep: Callable[[Trial, Result], None], trial: Trial) -> None:
    keep(*player.play_out(trial))


class Jobs:
    """The jobs of one `misroute review`. Safe to share between threads."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.by_id: dict[str, Job[Any, Any]] = {}
        self.lock = threading.RLock()
        self._turns: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)

    def start(
        self, kind: str, typed: Typed, work: Callable[[Job[Typed, Value]], Value]
    ) -> Job[Typed, Value]:
        """Returns at once. If an equal job is under way, as after a double click, it is that."""
        with self.lock:
            for job in self.by_id.values():
                is_under_way = not (job.ended.is_set() or job.is_stopped)
                if is_under_way and (job.kind, job.typed) == (kind, typed):
                    return job
            ended = [job for job in self.by_id.values() if job.ended.is_set()]
            for job in ended[:-_MOST_KEPT]:
                del self.by_id[job.id]
            job = Job(self, kind, typed)
            self.by_id[job.id] = job
            threading.Thread(target=job.run, args=[work], daemon=True).start()
            return job

    def newest_first(self) -> list[Job[Any, Any]]:
        with self.lock:
            return list(reversed(self.by_id.values()))

    def turn_of(self, shared: Hashable) -> threading.Lock:
        with self.lock:
            return self._turns[shared]

    def close(self) -> None:
        """Gives paid answers a moment to arrive, and ends all that the jobs have started."""
        jobs = self.newest_first()
        deadline = time.monotonic() + GRACE_SECONDS
        for job in jobs:
            job.stop()
        try:
            for job in jobs:
                job.ended.wait(deadline - time.monotonic())
        finally:
            for job in jobs:
                job.close()
