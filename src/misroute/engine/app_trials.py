"""Plays the trials of an application's suite, many at once.

Which tools the application has is known only from its cases. So a case that names a tool which it
was not offered waits for all the others, and so do the variants.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from misroute.cassettes.store import AnswerStore, Mode
from misroute.core.catalogue import Catalogue, known_names
from misroute.core.errors import InputError, suggest
from misroute.core.jsontext import compact
from misroute.core.results import Key, Result
from misroute.core.steps import Step
from misroute.core.tool import Tool
from misroute.core.trials import Trial
from misroute.engine.cost.schedule import Schedule, by_prefix
from misroute.engine.player import Player, StoppedError
from misroute.engine.pool import Pool
from misroute.files.project import Project
from misroute.judging.output import wrong_output
from misroute.suites.app import Application
from misroute.suites.names import names_only, unknown_name
from misroute.suites.suite import Suite
from misroute.suites.variants import Variant

REPLAYS_AT_ONCE = 32
_NEVER_OFFERED = (
    "\nThe application offered it in no case. If the name is right, look at what chooses the "
    "tools, such as a router or a guardrail. `misroute diff` shows the edits."
)

Finish = Callable[[Trial, Result], None]  # takes a trial as it was played, and its result


class AppTrials:
    def __init__(self, player: Player, suite: Suite, trials: Sequence[Trial]) -> None:
        """Starts the application. Raises InputError if that can take no case."""
        self.futures: dict[Key, Future[None]] = {trial.key: Future() for trial in trials}
        self._player = player
        self._suite = suite
        self._trials = trials
        self._app = player.start_app(suite)
        self._pool = player.pool
        if not player.store.may_ask:
            self._pool = Pool(REPLAYS_AT_ONCE)
        self._schedule: Schedule | None = None
        self._doubtful: list[tuple[Trial, Result]] = []
        self._idle_forbids: set[str] = set()
        self._variant_problems: dict[str | None, str] = {}
        plain = {trial.case for trial in trials if trial.key.variant is None}
        self._knows_all_tools = len(plain) == len(suite.cases)

    def start(self, finish: Finish, schedule: Schedule | None = None) -> None:
        """Plays them in threads. A trial's future is done once `finish` has returned for it."""
        self._schedule = schedule
        threading.Thread(target=self._lead, args=[finish], daemon=True).start()

    def _lead(self, finish: Finish) -> None:
        try:
            self._play_all([each for each in self._trials if each.key.variant is None], finish)
            variants = [each for each in self._trials if each.key.variant is not None]
            if variants:
                self._learn_variants()
                self._play_all(variants, finish)
        except BaseException as error:  # whoever waits for a future raises it
            for future in self.futures.values():
                if not future.done():
                    future.set_exception(error)

    def _play_all(self, trials: Sequence[Trial], finish: Finish) -> None:
        play = partial(self._play, finish)
        if self._schedule and self._schedule.ranks:
            firsts = [group[0] for group in by_prefix(trials).values()]
            shown = self._pool.map(play, firsts)  # what they send shows the edits
            trials = self._schedule.order([each for each in trials if each not in firsts], shown)
        wait([self._pool.submit(play, trial) for trial in trials])
        doubtful, self._doubtful = self._doubtful, []
        offered = _merged(list(self._app.catalogues))
        for trial, result in doubtful:
            steps = _reached_steps(trial, result)
            own = trial.setup.catalogues
            if not self._knows_all_tools:
                steps = [step for step in steps if names_only(step, [*own, *offered])]
            if problem := unknown_name(steps, [*offered, *own]):
                if not all(names_only(step, [*own, *offered]) for step in steps):
                    problem += _NEVER_OFFERED
                trial, result = self._player.with_problem(trial, problem)
            elif tool := _forbidden_behind_handoff(self._app.agents.app, trial, result):
                self._idle_forbids.add(
                    f"{trial.case.at}: the case ends at a handoff, before any agent has {tool}, so "
                    "its `forbid` tests nothing. Put the handoff in `allow`, or add a step."
                )
            self._pool.submit(partial(self._finish, finish, trial), result)

    def _play(self, finish: Finish, trial: Trial) -> Trial:
        """Returns the trial as far as it was played."""
        if self._schedule:
            self._schedule.wait_to_begin(trial.key)
        if problem := self._variant_problems.get(trial.key.variant):
            self._finish(finish, *self._player.with_problem(trial, problem))
            return trial
        try:
            trial, result = self._player.play_out(trial)
        except StoppedError:
            self._knows_all_tools = False
            self.futures[trial.key].set_result(None)
            return trial
        except BaseException as error:
            self.futures[trial.key].set_exception(error)
            return trial
        app = self._app.agents.app
        if result.passed is None and (trial.setup.asks_nothing or app.run or app.handoffs):
            self._knows_all_tools = False  # it may have offered more, had it got its answers
        if unknown_name(trial.steps, trial.setup.catalogues) and not _is_cut_off(trial, result):
            self._doubtful.append((trial, result))
        else:
            self._finish(finish, trial, result)
        return trial

    def _finish(self, finish: Finish, trial: Trial, result: Result) -> None:
        try:
            finish(trial, result)
        except BaseException as error:
            self.futures[trial.key].set_exception(error)
        else:
            self.futures[trial.key].set_result(None)

    def _learn_variants(self) -> None:
        """A patch may be of a tool that only a case which was not selected is offered."""
        named: set[str] = set()
        for trial in self._trials:
            if trial.key.variant:
                named.update(self._suite.variants[trial.key.variant].patches)
        if not self._knows_all_tools and not named <= known_names(list(self._app.catalogues)):
            label = self._trials[0].key.model
            others = [each for each in plain_trials(self._suite) if each.key.model == label]
            for trial, _ in replay_through_app(self._suite, others, self._player.store.project):
                self._app.catalogues.update(dict.fromkeys(trial.setup.catalogues))
        self._app.learn_variants()
        if self._knows_all_tools:
            known = known_names(list(self._app.catalogues))
            for name in {trial.key.variant for trial in self._trials}:
                try:
                    self._suite.variants.get(name or "", Variant()).knowing(known)
                except InputError as error:
                    self._variant_problems[name] = str(error)

    @property
    def warnings(self) -> Iterator[str]:
        """Says what tests less than it seems to."""
        yield from sorted(self._idle_forbids)
        if not self._knows_all_tools or not all(each.done() for each in self.futures.values()):
            return
        app = self._app.agents.app
        names = sorted(known_names(list(self._app.catalogues)))
        for pattern in app.handoffs:
            if not any(map(replace(app, handoffs=[pattern]).hands_off, names)):
                problem = f"`{pattern}` under `handoffs` matches no tool"
                yield f"{app.at}: {problem}. {suggest(pattern, names)}"


def plain_trials(suite: Suite) -> list[Trial]:
    return [trial for trial in suite.trials if trial.key.variant is None]


def play_through_app(
    player: Player, suite: Suite, trials: Sequence[Trial]
) -> list[tuple[Trial, Result]]:
    """Returns each trial as it was played, with its result. Raises InputError."""
    played = {}

    def keep(trial: Trial, result: Result) -> None:
        played[trial.key] = (trial, result)

    app_trials = AppTrials(player, suite, trials)
    app_trials.start(keep)
    for future in app_trials.futures.values():
        future.result()
    return [played[trial.key] for trial in trials]


def replay_through_app(
    suite: Suite, trials: Sequence[Trial], project: Project
) -> list[tuple[Trial, Result]]:
    """Plays the trials as far as their recordings reach. It sends nothing and writes nothing."""
    player = Player(AnswerStore(project, Mode.REPLAY))
    try:
        return play_through_app(player, suite, trials)
    finally:
        player.stop()


def _is_cut_off(trial: Trial, result: Result) -> bool:
    """Whether it has no score, and never saw any tools."""
    return result.passed is None and trial.setup.asks_nothing


def _forbidden_behind_handoff(app: Application, trial: Trial, result: Result) -> str | None:
    """Names a tool that a case forbids and was never offered, if it passed with a handoff."""
    last_calls = []
    for sample in result.samples:
        if result.passed and sample.steps:
            last_calls += sample.steps[-1].calls
    if not any(app.hands_off(call.name) for call in last_calls):
        return None
    forbidden = {pattern.tool for pattern in trial.steps[-1].forbid}
    return min(forbidden - known_names(trial.setup.catalogues), default=None)


def _reached_steps(trial: Trial, result: Result) -> list[Step]:
    """A step may name a tool of an agent that the model's or a router's mistake kept it from."""
    count = 0
    for sample in result.samples:
        if sample.failed_step is None:
            return list(trial.steps)
        count = max(count, sample.failed_step)
        if not (sample.steps and wrong_output(sample.steps[-1].routes)):
            count = max(count, sample.failed_step + 1)
    return list(trial.steps[:count])


def _merged(catalogues: Sequence[Catalogue]) -> list[Catalogue]:
    """Returns few catalogues that hold each tool once, in an order that no timing changes.

    The first has every name.
    """
    versions: dict[str, dict[str, Tool]] = {}
    for catalogue in catalogues:
        for tool in catalogue:
            versions.setdefault(tool.name, {})[compact(tool.definition)] = tool
    columns = []
    for name in sorted(versions):
        columns.append([tool for _, tool in sorted(versions[name].items())])
    return [Catalogue(filter(None, row)) for row in zip_longest(*columns)]
