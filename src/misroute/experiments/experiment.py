"""What every experiment stands on: the working tree's suites, the engine and a budget."""

import threading
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import wait
from functools import cached_property, partial
from pathlib import Path
from typing import Self, TypeVar

from misroute.apis.request import Request
from misroute.cassettes.store import AnswerStore, Mode
from misroute.client.budget import Budget, OutOfBudgetError
from misroute.core.answers import Answer, Answered, Usage
from misroute.core.configuration import Configuration
from misroute.core.errors import InputError
from misroute.core.models import Model
from misroute.core.results import Key, Result
from misroute.core.text import count, estimate_tokens
from misroute.core.trials import Setup, Trial
from misroute.engine.cost.foresight import announce
from misroute.engine.forecast import estimate_usage
from misroute.engine.models import Models
from misroute.engine.player import Player
from misroute.engine.reconfigure import Reconfigurer
from misroute.engine.seeing import with_requests
from misroute.experiments.limits import Account, Limits, Progress
from misroute.experiments.writing import Task, writing_request
from misroute.files.project import Project, suite_name
from misroute.reports.usage import Spending
from misroute.suites.finding import find_suites
from misroute.suites.loading import read_suite
from misroute.suites.suite import Suite

GRACE_SECONDS = 5.0  # after Ctrl-C, for the answers that are on their way

Item = TypeVar("Item")
Value = TypeVar("Value")


def load_played(path: Path, project: Project, *, drafts: Path | None = None) -> Suite:
    """Reads a suite. If it has an application, its cases are replayed through that once."""
    suite = read_suite(path, project.root, drafts=drafts)
    return with_requests(suite, project, stand_ins=drafts is not None)


def replay(project: Project, suite: Suite, trials: Iterable[Trial]) -> list[Result]:
    """Returns what the trials' cassettes say today. It sends nothing and writes nothing."""
    player = Player(AnswerStore(project, Mode.REPLAY))
    return [suite.replayed.get(trial.key) or player.play(trial) for trial in trials]


class Experiment:
    """Plays trials within one budget, and keeps every answer. Use it in a `with` block.

        with Experiment(project, Limits(), usual_budget=200) as experiment:
            trial = experiment.suite("shop").trials[0]
            edited = experiment.reconfigure(trial, trial.setup.configuration.apply(edits))
            results = experiment.play([edited.once(0), edited.once(1)])

    Load suites from one thread. All else may be called from the threads of `map` too.
    """

    def __init__(self, project: Project, limits: Limits, usual_budget: int) -> None:
        """`usual_budget` is the most requests that it sends, unless `limits` names a number."""
        max_requests = limits.max_requests
        if max_requests is None:
            max_requests = usual_budget
        self.budget = Budget(max_requests, limits.max_cost)
        self.estimate = Spending()  # of the requests that `foresee` was told of
        self.doing = ""  # in a few words, for the progress
        self._project = project
        self.max_requests = max_requests
        self._is_dry_run = limits.dry_run
        self._progress = limits.progress
        self._models = Models(self.budget)
        self._store = AnswerStore(project, Mode.RECORD, self._ask_model)
        self._player = Player(self._store, limits.concurrency)
        self._suites: dict[str, Suite] = {}
        self._trials: dict[Key, Trial] = {}
        self._reconfigurers: dict[str, Reconfigurer] = {}
        self._tried_urls: set[str] = set()
        self._is_closed = False
        self._lock = threading.Lock()
        self._first_request_lock = threading.Lock()
        self._progress_lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Sends nothing more, and gives answers that are paid for a moment to arrive."""
        self._is_closed = True
        self._models.stop()
        try:
            self._player.stop(patience=GRACE_SECONDS)
        finally:
            self._models.close()

    def account(self) -> Account:
        """Returns what it has cost so far or, in a dry run, what it would cost."""
        stopped = None
        if self.budget.is_spent:
            stopped = self.budget.why_stopped("--max-cost")
        return Account(
            requests=self.budget.requests,
            reused=self._store.reused,
            max_requests=self.max_requests,
            spending=self._models.spending,
            estimate=self.estimate if self._is_dry_run else None,
            stopped=stopped,
        )

    def suite(self, name: str) -> Suite:
        """The working tree's suite of this name. Raises InputError unless there is exactly one."""
        if name not in self._suites:
            paths = [path for path in self._suite_paths if suite_name(path) == name]
            if len(paths) != 1:
                problem = f"the working tree has {len(paths) or 'no'} suites named {name}"
                remedy = "Exactly one is needed, for its cases, its endpoint and its key."
                raise InputError(problem, remedy)
            self.adopt(load_played(paths[0], self._project))
        return self._suites[name]

    def adopt(self, suite: Suite) -> None:
        """Takes a suite that is loaded already."""
        self._suites[suite.name] = suite
        self._reconfigurers[suite.name] = Reconfigurer(suite)
        for trial in suite.trials:
            self._trials[trial.key] = trial

    def trial(self, key: Key) -> Trial | None:
        """The working tree's trial with this key, if its suite has it."""
        self.suite(key.suite)
        return self._trials.get(key)

    def reconfigure(
        self, trial: Trial, configuration: Configuration, renames: Mapping[str, str] | None = None
    ) -> Trial:
        """Returns the trial under another configuration, as `Reconfigurer` describes."""
        own = trial.setup
        if own.asks_nothing and configuration.side == own.side:
            return trial  # after these side requests, the application offers no tools
        return self._reconfigurers[trial.key.suite].reconfigure(trial, configuration, renames)

    def reword(self, trial: Trial, descriptions: Mapping[str, str | None]) -> Trial:
        """Returns the trial with these descriptions, by tool. None takes a description away."""
        configuration = trial.setup.configuration
        return self.reconfigure(trial, configuration.apply(configuration.describing(descriptions)))

    def lacks_endpoint(self, trial: Trial, configuration: Configuration) -> bool:
        """Whether the configuration's model was served elsewhere, and has left the suite."""
        return self._reconfigurers[trial.key.suite].lacks_endpoint(trial, configuration)

    def expect(self, trials: Iterable[Trial]) -> None:
        """Takes word of trials to come, so that the first request with their prefix caches it."""
        announce(trials, self._models.cache, self._store, in_scratch=True)

    def play(self, trials: Iterable[Trial]) -> list[Result]:
        """Plays the trials at once. Raises OutOfBudgetError if the budget did not cover them all.

        A sample's number names its answer in `.misroute/`. For a further answer to one request,
        play `trial.once(number)` with a further number.
        """
        trials = list(trials)
        self.budget.require_prices(trial.setup for trial in trials)
        self.expect(trials)
        play = partial(self._player.play_samples, cassette=None)
        futures = [self._player.pool.submit(play, trial) for trial in trials]
        for future in futures:
            wait([future])
            self._report()
        return [future.result() for future in futures]

    def write(self, writer: Model, task: Task) -> Answer:
        """Has a model write JSON. Raises OutOfBudgetError, or CaseError if it can't be asked."""
        setup, request = writing_request(writer, task)
        self.budget.require_prices([setup])
        _, answer = self._player.ask(setup, request, task.attempt)
        self._report()
        return answer

    def has_written(self, writer: Model, task: Task) -> bool:
        """Whether `write` would answer from `.misroute/`."""
        setup, request = writing_request(writer, task)
        return self._store.has_in_scratch(task.attempt, setup, request)

    def foresee_writing(self, writer: Model, task: Task, requests: int) -> None:
        """Adds requests like this task's to `estimate`, as far as the budget would go."""
        setup, request = writing_request(writer, task)
        self._foresee(setup, Usage(estimate_tokens(request.identity), 0, task.tokens), requests)

    def map(self, work: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        """Calls `work` for several items at once. It may call `play` and `write`."""
        return self._player.pool.map(work, list(items))

    def foresee(self, trial: Trial, requests: int, wordings: int = 1) -> None:
        """Adds requests like this trial's first to `estimate`, as far as the budget would go.

        They are spread over so many `wordings`, each of which has to be written to the cache.
        """
        first, later = estimate_usage(trial, self._project, is_shared=requests > wordings)
        self._foresee(trial.setup, first, min(wordings, requests))
        self._foresee(trial.setup, later, requests - wordings)

    def _foresee(self, setup: Setup, usage: Usage, requests: int) -> None:
        with self._lock:
            requests = min(requests, self.max_requests - self.estimate.requests)
            if requests > 0:
                self.estimate.add(setup.configuration, usage, requests)

    def say(self, message: str) -> None:
        """Gives the progress callback a line to show."""
        self._report(message)

    def announce(self, work: str) -> None:
        """Says what is about to be done, and within which budget."""
        self.say(f"{work}. Budget: {count(self.max_requests, 'request')} (--max-requests).")

    def _ask_model(self, setup: Setup, request: Request) -> Answered:
        """The first request to an address goes alone, in case its key is wrong."""
        if self._is_dry_run:
            raise OutOfBudgetError
        with self._first_request_lock:
            if request.url not in self._tried_urls:
                self._tried_urls.add(request.url)
                return self._models.ask(setup, request)
        return self._models.ask(setup, request)

    def _report(self, message: str | None = None) -> None:
        with self._progress_lock:
            if self._progress and not self._is_closed:
                sent, most = self.budget.requests, self.max_requests
                self._progress(Progress(self.doing, sent, self._store.reused, most, message))

    @cached_property
    def _suite_paths(self) -> list[Path]:
        return list(find_suites(self._project.root))
