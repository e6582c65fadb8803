"""Records through batches, a round for each step, before the trials are played for their verdicts.

A round plays the trials as far as there are answers, and sends the requests that they stop at.
What no batch answers is left for the ordinary run, which asks for it directly.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from misroute.apis.batches import Batch, Stage
from misroute.apis.faults import Fault, FaultKind
from misroute.apis.reading import read_answer
from misroute.apis.request import Request
from misroute.apis.table import APIS
from misroute.cassettes.recordings import Slot
from misroute.client.batches.jobs import Job, Note, read_notes, split
from misroute.client.batches.server import BatchServer
from misroute.client.budget import OutOfBudgetError, Reservation
from misroute.client.caching import Prefix, prefixes_of, with_marks, worth_caching
from misroute.client.client import describe
from misroute.client.endpoint import resolved_address
from misroute.core.errors import InputError, shown_path
from misroute.core.jsontext import JsonObject, digest
from misroute.core.models import Model
from misroute.core.results import Key
from misroute.core.text import count
from misroute.core.trials import Setup, Trial
from misroute.engine.models import Models, refuse_bad_schemas
from misroute.engine.options import Options
from misroute.engine.player import Player
from misroute.files.disk import make_scratch, writing

SHARE = 0.5  # of the list price
FIRST_POLL = 0.05  # seconds; each wait is half as long again
LONGEST_POLL = 30.0
_MANY = 50  # requests with one prefix, for which a further round is worth the wait
_PROGRESS_EVERY = 60.0  # seconds
_FAILED_POLLS = 5  # in a row, after which the waiting ends
_WITHOUT = "Record it without --misroute-batch, and choose the rest by path or --misroute-model."


class _Missing(NamedTuple):
    key: Key
    slot: Slot
    setup: Setup
    request: Request


def refuse_unbatchable(trials: Iterable[Trial]) -> None:
    """Raises InputError if one of the trials can't be recorded through a batch."""
    for trial in trials:
        model = trial.setup.model
        if trial.needs_app:
            problem = "a suite with `app` can't use batches, as the application waits for answers"
            raise InputError(problem, _WITHOUT, model.at)
        if model.host:
            raise InputError("a label with a `host` can't use batches", _WITHOUT, model.at)
        if APIS[model.settings.api].batches is None:
            problem = (
                f"{model.label} has `api: {model.settings.api}`, and only OpenAI's and "
                "Anthropic's APIs can use batches"
            )
            raise InputError(problem, _WITHOUT, model.at)


class Batches:
    """The batches of one run. `say` shows a line of progress at once."""

    def __init__(
        self, options: Options, player: Player, models: Models, say: Callable[[str], None]
    ) -> None:
        self._options = options
        self._player = player
        self._models = models
        self._say = say
        self._answers = player.store.batched
        self._missing: dict[str, _Missing] = {}  # by the id that each has in a batch
        # None goes into a second batch, even if its request differs each time that it is built.
        self._tried: set[tuple[Key, Slot]] = set()
        self._cached: set[Prefix] = set()  # by the rounds so far
        self._reserved: dict[str, Reservation | None] = {}
        self._servers: dict[Model, BatchServer] = {}
        self._jobs: list[Job] = []  # those that are under way
        self._closing = ExitStack()

    def record(self, trials: Sequence[Trial]) -> None:
        """Collects an earlier run's batches, and sends more if asked to. Raises InputError."""
        with self._closing, writing(self._answers.folder, "Mend that, and record again."):
            self._lock()
            try:
                self._take_up(trials)
                if self._options.batch:
                    self._play_rounds(trials)
            except (KeyboardInterrupt, InputError) as error:
                if isinstance(error, InputError) and self._models.spending.requests:
                    self._say(f"asked the model: {self._models.status()}")  # no summary follows
                for job in self._jobs:
                    if job.path.exists():
                        self._say(self._goes_on(job))
                raise

    def _lock(self) -> None:
        lock = FileLock(make_scratch(self._options.project) / "batches.lock")
        try:
            self._closing.enter_context(lock.acquire(timeout=0))
        except Timeout:
            self._say("another run in this project is waiting for a batch; this one waits for it")
            self._closing.enter_context(lock)

    def _take_up(self, trials: Sequence[Trial]) -> None:
        """Collects the batches of earlier runs. It waits only for those that it has a use for."""
        notes = read_notes(self._answers.folder)
        if not notes:
            return
        self._play(trials)
        for path, note in notes.items():
            model = _model_of(note, trials)
            if model is None:  # it is left for a run that asks that server
                continue
            if not self._missing.keys().isdisjoint(note.items):
                self._say(f"taking up an earlier run's {_named(note)}")
                with _reported(model):
                    self._jobs.append(Job(self._server(model), note, path))
            else:
                self._look_at(model, note, path)
        for problem in self._wait():
            self._say(f"{problem}. What it did not answer is asked again.")

    def _look_at(self, model: Model, note: Note, path: Path) -> None:
        try:
            job = Job(self._server(model), note, path)
            if not self._has_ended(job):
                self._say(f"this run needs nothing from an earlier one. {self._goes_on(job)}")
        except Fault as fault:
            self._say(f"can't fetch an earlier run's {_named(note)}: {fault.detail}")

    def _play_rounds(self, trials: Sequence[Trial]) -> None:
        trials = self._play(trials)
        while self._missing:
            try:
                self._send_round()
            except OutOfBudgetError:  # the ordinary run says so
                return
            problems = self._wait()
            trials = self._play(trials)
            if problems:
                remedy = (
                    "What was answered is kept. Record again, with --misroute-batch or without."
                )
                raise InputError("\n".join(problems), remedy)

    def _play(self, trials: Sequence[Trial]) -> list[Trial]:
        """Saves the answers that have come, and finds what is missing. Returns who misses it."""
        self._missing = {}
        self._player.store.defer = self._note_missing
        try:
            for trial in trials:
                self._player.play(trial)
        finally:
            self._player.store.defer = None
        waiting = {missing.key for missing in self._missing.values()}
        return [trial for trial in trials if trial.key in waiting]

    def _note_missing(
        self, item_id: str, key: Key, slot: Slot, setup: Setup, request: Request
    ) -> None:
        refuse_bad_schemas(request.tools)
        if (key, slot) not in self._tried:
            self._missing[item_id] = _Missing(key, slot, setup, request)

    def _send_round(self) -> None:
        """Sends as much of what is missing as the limit on cost allows."""
        for missing in self._missing.values():
            if missing.setup.model not in self._servers:
                self._require_batches(missing.setup.model)
        due = self._due()
        asked = [(missing.setup, missing.request) for missing in due.values()]
        self._reserved = dict(
            zip(due, self._models.budget.reserve_batch(asked, SHARE), strict=False)
        )
        groups: dict[tuple[str, Model], dict[str, Request]] = defaultdict(dict)
        for item_id in self._reserved:
            key, _, setup, request = due[item_id]
            groups[key.suite, setup.model][item_id] = request
        for (suite, model), requests in groups.items():
            server = self._server(model)
            with _reported(model):
                for part in server.once(lambda: list(split(server, requests))):  # noqa: B023
                    note = Note(suite, model.label, model.settings.api, _address(model), list(part))
                    job = Job.new(server, note, self._answers.folder)
                    self._jobs.append(job)
                    job.send(part)
                    self._say(f"sent the {_named(note)}; it may take up to 24 hours")

    def _due(self) -> dict[str, _Missing]:
        """Returns what to send now, with its marks for caching.

        The requests of a batch may all run at once, and each pay to write the cache. So where many
        share a prefix, one goes a round ahead.
        """
        prefixes = {}
        uses: Counter[Prefix] = Counter(self._cached)
        for item_id, (_, _, setup, request) in self._missing.items():
            prefixes[item_id] = prefixes_of(request) if setup.model.settings.cache else []
            uses.update(prefixes[item_id])
        due = {}
        written: set[Prefix] = set()
        for item_id, missing in self._missing.items():
            shared = worth_caching(prefixes[item_id], uses)
            cold = set(shared) - self._cached
            if any(uses[prefix] >= _MANY for prefix in cold & written):
                continue
            written |= cold
            if prefixes[item_id]:
                missing = missing._replace(request=with_marks(missing.request, shared))
            due[item_id] = missing
        self._cached |= written
        return due

    def _require_batches(self, model: Model) -> None:
        """Asks for the list of batches, which a server without a batch API doesn't have."""
        with _reported(model):
            server = self._server(model)
            try:
                server.retrying(lambda: next(server.pages()))
            except Fault as fault:
                if fault.kind in (FaultKind.KEY, FaultKind.NETWORK):
                    raise
                problem = f"the server of {model.label} offers no batches ({fault.detail})"
                raise InputError(problem, _WITHOUT, model.at) from None

    def _server(self, model: Model) -> BatchServer:
        if model not in self._servers:
            self._servers[model] = BatchServer(model)
            self._closing.callback(self._servers[model].close)
        return self._servers[model]

    def _wait(self) -> list[str]:
        """Collects every batch that is under way. Says which failed or were cancelled."""
        problems = []
        delay, failures, shown = FIRST_POLL, 0, time.monotonic()
        while self._jobs:
            time.sleep(delay)
            delay = min(delay * 1.5, LONGEST_POLL)
            failures += 1
            for job in list(self._jobs):
                with _reported(job.server.model, job):
                    try:
                        has_ended = self._has_ended(job)
                    except Fault as fault:
                        if not fault.transient or failures >= _FAILED_POLLS:
                            raise
                        break
                if has_ended:
                    self._jobs.remove(job)
                    problems += _problems(job)
            else:
                failures = 0
            if time.monotonic() - shown >= _PROGRESS_EVERY:
                shown = time.monotonic()
                for job in self._jobs:
                    self._say(f"waiting for the {_named(job.note)}: {_done(job.batch):,} done")
        for reservation in self._reserved.values():
            self._models.budget.release(reservation)
        return problems

    def _has_ended(self, job: Job) -> bool:
        """Asks how a batch stands, and saves its answers if it has ended."""
        batch = job.refresh()
        if batch is None:
            self._say(f"the {_named(job.note)} never reached the server")
            job.discard()
            return True
        answered: set[str] = set()
        if batch.stage is Stage.RUNNING or not job.collect(partial(self._take, job, answered)):
            return False
        job.discard()
        line = f"the {_named(job.note)} has ended: {len(answered):,} answered"
        if batch.stage is Stage.ENDED:
            for item_id in self._missing.keys() & job.note.items:
                self._tried.add((self._missing[item_id].key, self._missing[item_id].slot))
            if left := len(job.note.items) - len(answered):
                line += f"; {left:,} failed or expired, and will be asked directly"
        self._say(line)
        return True

    def _take(self, job: Job, answered: set[str], item_id: str, body: JsonObject) -> None:
        if item_id in answered:  # a download broke off, and began again
            return
        missing = self._missing.get(item_id)
        response = job.server.response(body, missing.request if missing else None)
        self._answers.put(item_id, response, None if missing else job.note.sent)
        answered.add(item_id)
        if missing:
            with suppress(Fault):  # then the store finds no answer in it either
                usage = read_answer(missing.request, response).usage
                self._models.note_batched(missing.setup, usage)
                if usage and item_id not in self._reserved:  # the run that was cut short sent it
                    self._models.budget.count_paid(missing.setup, usage)
                if usage:  # the reservation has the batch's share of the price already
                    usage = replace(usage, tier="")
                self._models.budget.settle(self._reserved.get(item_id), usage)

    def _goes_on(self, job: Job) -> str:
        model = job.server.model
        flags = ["--misroute-quick"] if self._options.quick else []
        cancel = "use the provider's console"
        if job.note.batch:
            address = model.public_url or resolved_address(model.settings).rstrip("/")
            url = APIS[model.settings.api].base_url(address) + job.server.api.path
            cancel += f", or POST with your key to {url}/{job.note.batch}/cancel"
        return (
            f"the {_named(job.note)} goes on at the server, and is paid for.\n"
            f"  To fetch it: {self._options.command_to_go_on(self._options.mode, *flags)}\n"
            f"  To cancel it, {cancel}"
        )


@contextmanager
def _reported(model: Model, job: Job | None = None) -> Iterator[None]:
    """Turns a fault into the error that ends the run."""
    try:
        yield
    except Fault as fault:
        problem = f"a call to the batch API failed for {describe(fault, model)}"
        remedy = "Record again, with --misroute-batch or without."
        if job:
            remedy = f"Record again to fetch it. To give it up, delete {shown_path(job.path)}."
        raise InputError(problem, remedy) from None


def _model_of(note: Note, trials: Iterable[Trial]) -> Model | None:
    """Returns the model whose settings lead to a note's server, if one of the trials has it."""
    for model in dict.fromkeys(each.setup.model for each in trials if each.key.suite == note.suite):
        if (model.label, model.settings.api, _address(model)) == (
            note.label,
            note.api,
            note.address,
        ):
            return model
    return None


def _address(model: Model) -> str:
    return digest(resolved_address(model.settings))


def _named(note: Note) -> str:
    name = f"batch of {count(len(note.items), 'request')} to {note.label}"
    if note.batch:
        name += f" ({note.batch})"
    return name


def _done(batch: Batch | None) -> int:
    return batch.done if batch else 0


def _problems(job: Job) -> list[str]:
    if job.batch and job.batch.stage is Stage.FAILED:
        return [f"the {_named(job.note)} failed: {job.batch.problem}"]
    if job.batch and job.batch.stage is Stage.CANCELLED:
        return [f"the {_named(job.note)} was cancelled"]
    return []
