"""The one store of paid answers. It finds the answer to a request, or else asks and saves it."""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from misroute.apis.faults import Fault
from misroute.apis.reading import read_answer
from misroute.apis.request import Request
from misroute.apis.toolsets import serialise
from misroute.cassettes import staleness
from misroute.cassettes.batched import BatchedAnswers
from misroute.cassettes.cassette import Cassette, retest_key
from misroute.cassettes.folder import CassetteFolder
from misroute.cassettes.index import Index, Question, read_found
from misroute.cassettes.recordings import Recording, Slot
from misroute.cassettes.saving import OpenCassettes
from misroute.client.budget import OutOfBudgetError
from misroute.core.answers import Answered, Outcome, Response
from misroute.core.errors import CaseError, shown_path
from misroute.core.jsontext import compact, digest
from misroute.core.results import Key
from misroute.core.trials import Setup
from misroute.files.project import Project

# A replay looks through other cassettes only to give advice, which is not worth a wait.
_MOST_FILES_FOR_ADVICE = 2000
_OVER_BUDGET = "It was not asked, to stay within --misroute-max-cost."

AskModel = Callable[[Setup, Request], Answered]
Defer = Callable[[str, Key, Slot, Setup, Request], None]  # takes a request's id in a batch first


class Mode(StrEnum):
    REPLAY = "replay"
    RECORD = "record"
    RERECORD = "rerecord"
    LIVE = "live"

    @property
    def records(self) -> bool:
        return self in (Mode.RECORD, Mode.RERECORD)

    @property
    def asks_anew(self) -> bool:
        """Whether it passes over what is recorded."""
        return self in (Mode.RERECORD, Mode.LIVE)


class Earlier(NamedTuple):
    """An answer that need not be asked for, as it has been paid for already."""

    slot: Slot
    answered: Answered
    is_own: bool  # it is in the trial's own cassette


class NoRecording(Exception):
    """The store has no answer to a request, and may not ask the model."""

    def __init__(self, outcome: Outcome, reason: str | None = None) -> None:
        self.outcome = outcome
        self.reason = reason


class AnswerStore:
    """Looks in a trial's own cassette, then for an earlier answer, then asks, as the mode allows.

    Without `ask_model` it finds the same recordings, and asks and writes nothing. Without `saves`
    it changes no cassette, and a later recording finds its answers in `.misroute/`. It is safe to
    share between threads. `SideAnswers` and `ToolResults` keep their recordings in it too.
    """

    def __init__(
        self, project: Project, mode: Mode, ask_model: AskModel | None = None, *, saves: bool = True
    ) -> None:
        self.folder = CassetteFolder(project.cassettes)
        self.reused = 0  # answers found outside their trial's cassette; a replay only counts them
        self.warnings: dict[str, str] = {}  # by what they are about, so that each shows once
        self.withheld: set[Key] = set()  # trials that get only what is recorded
        self.batched = BatchedAnswers(project, is_anew=mode is Mode.RERECORD)
        self.defer: Defer | None = None  # while it is set, it gets what would be asked
        self.project = project
        self.mode = mode
        self._ask_model = ask_model
        self.may_ask = ask_model is not None and mode is not Mode.REPLAY  # so an answer may be slow
        self.may_save = self.may_ask and saves and mode.records
        self.index = Index(project.cassettes)
        # Only a recording looks in other cassettes, so only it needs them as they were.
        self.cassettes = OpenCassettes(
            self.folder, project.root, self.index if mode is Mode.RECORD else None
        )
        if mode is not Mode.REPLAY:
            from misroute.cassettes.archive import Archive

            self.archive = Archive(project, self.index)
        self._bought: set[tuple[Key, Slot]] = set()  # in this run
        self._ask_anew: dict[Key, list[Callable[[Earlier], bool]]] = {}
        self._scratch_locks: dict[Path, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()

    def answer(self, key: Key | None, slot: Slot, setup: Setup, request: Request) -> Answered:
        """Returns the answer to a request. Raises NoRecording or CaseError if there is none.

        `key` names the cassette that the answer belongs in. An experiment's request has none, and
        its answer is kept in `.misroute/`.
        """
        if key is None:
            return self._answer_from_scratch(slot.sample, setup, request)
        if self.mode is Mode.LIVE:
            return self.buy(key, slot, setup, request)

        cassette = self.cassettes.get(key)
        found = item_id = None
        if self.mode is not Mode.REPLAY and (self.defer or self.batched.may_have_any):
            server = [request.url, self.archive.server_mark(setup, request)]
            item_id = digest(compact([key, slot, request.api, *server, request.identity]))
            found = self._take_batched(item_id, key, slot, setup, request)
        if found is None and self.mode is not Mode.RERECORD:
            replayed = self.replay(cassette, slot, setup, request)
            if replayed and not self._is_unwanted(key, Earlier(slot, replayed, is_own=True)):
                return replayed
            if self.mode is Mode.REPLAY:
                raise self._refusal(key, cassette, slot, setup, request)
            found = self.find_elsewhere(key, slot, setup, request)
        if found is None:
            if self.defer and item_id and key not in self.withheld:
                self.defer(item_id, key, slot, setup, request)
                raise NoRecording(Outcome.UNRECORDED)
            found = self.buy(key, slot, setup, request)
        if self.may_save:
            self.save(key, slot, setup, request, found[0])
            if item_id:
                self.batched.saved.add(item_id)
        return found

    def replay(
        self, cassette: Cassette, slot: Slot, setup: Setup, request: Request
    ) -> Answered | None:
        """Returns the answer in the trial's own cassette, or None if it has none."""
        recording = cassette.recordings.get(slot)
        damage = None
        if recording and staleness.still_answers(recording, slot, setup, request):
            try:
                answer = read_answer(request, recording.response)
            except Fault as fault:
                damage = fault.detail
            else:
                self._restore_catalogue(recording, setup, request)
                return recording.response, answer
        self.check_whole(cassette, damage)
        return None

    def check_whole(self, cassette: Cassette, damage: str | None = None) -> None:
        """A damaged cassette raises CaseError in a replay. A recording replaces it, and warns."""
        damage = damage or cassette.damage
        if damage:
            path = shown_path(Path(cassette.path), self.project.root)
            problem = f"the cassette {path} is damaged: {damage}"
            if self.mode is Mode.REPLAY:
                raise CaseError(f"{problem}\nRestore it, or replace it with --misroute=record.")
            self.warnings[cassette.path] = f"{problem}. It is recorded anew."

    def find_elsewhere(
        self, key: Key, slot: Slot, setup: Setup, request: Request
    ) -> Answered | None:
        """Takes what this cassette once had, else another cassette's, else any earlier answer.

        An answer keeps its sample's number wherever it goes, so none counts twice in a retest.
        """
        cassette = self.cassettes.get(key)
        found = None
        if not cassette.damage:  # else it is not known which answer it held
            found = self.archive.find_own(key, slot.sample, setup, request)
        if found is None:
            found = read_found(self.index.find(Question.of(request, slot.sample), key), request)
            is_stale = slot in cassette.recordings  # else its case may be renamed
            if found and is_stale and self.archive.is_outdated(found, setup, request):
                found = None
        is_retest = key == retest_key(key)  # it takes no experiment's: that picks what went well
        if found is None and not (is_retest or cassette.damage):
            found = self.archive.find_any(key, slot.sample, setup, request)
        if found is None or self._is_unwanted(key, Earlier(slot, found, is_own=False)):
            return None
        self._count_reuse()
        return found

    def buy(self, key: Key, slot: Slot, setup: Setup, request: Request) -> Answered:
        """Asks for a trial. One that the budget doesn't cover stays unrecorded."""
        if key in self.withheld:
            raise NoRecording(Outcome.UNRECORDED)
        try:
            bought = self._ask(setup, request)
        except OutOfBudgetError:
            raise NoRecording(Outcome.UNRECORDED, _OVER_BUDGET) from None
        self._bought.add((key, slot))
        self._keep(key, slot, request, bought[0])
        return bought

    def save(
        self, key: Key, slot: Slot, setup: Setup, request: Request, response: Response
    ) -> None:
        """Saves the answer, and only then its catalogue, which costs nothing to make again."""
        cassette, request = self.cassettes.get(key), request.stored
        if self.mode is Mode.RECORD and not cassette.has_new_answers:
            with contextlib.suppress(OSError):  # the new answer matters more
                self.archive.keep_replaced(key, dict(cassette.recordings), setup)
        with self.cassettes.changing(key):
            catalogue = serialise(setup.catalogue, request.api)
            secrets = setup.model.vault.names_to_record(request.identity)
            catalogue_hash = offered = None
            if request.tools:
                catalogue_hash = catalogue.hash
            if request.tools is not setup.catalogue:
                offered = list(request.tools.by_name)
            asked = (request.api, request.url, request.identity)
            cassette.save(slot, Recording(*asked, response, catalogue_hash, offered, secrets))
            if request.tools:
                self.folder.save_catalogue(catalogue)

    def recorded(self, key: Key, sample: int) -> dict[Slot, Recording]:
        """Returns those of a sample's recordings that the mode lets answer."""
        if self.mode.asks_anew:
            return {}
        return self.cassettes.get(key).of_sample(sample)

    def has_in_scratch(self, sample: int, setup: Setup, request: Request) -> bool:
        """Says whether an experiment has paid for this answer already."""
        return self.archive.find_own(None, sample, setup, request) is not None

    def ask_anew(self, key: Key, when: Callable[[Earlier], bool]) -> None:
        """Has a recording pass over some of the earlier answers that it finds for this cassette."""
        if self.mode is Mode.RECORD:
            self._ask_anew.setdefault(key, []).append(when)

    def has_bought(self, key: Key, slots: Collection[Slot]) -> bool:
        """Says whether this run has asked the model for all of these."""
        return all((key, slot) in self._bought for slot in slots if not slot.side)

    def finish(self, key: Key, used: Collection[Slot] | None) -> None:
        """Settles a trial's cassette. Raises CaseError if it can't be written.

        `used` has the slots that the result rests on, or is None if they are not known.
        """
        self.cassettes.close(key, used, settles=self.may_save)

    def close(self) -> None:
        """Settles the cassettes of trials that didn't end. A later answer goes to a journal."""
        for key, path in self.cassettes.paths().items():
            try:
                self.finish(key, None)
            except CaseError as error:
                self.warnings[path] = str(error)
        self.index.close()
        if self.mode is not Mode.REPLAY:
            self.archive.close()

    def _is_unwanted(self, key: Key, earlier: Earlier) -> bool:
        return any(when(earlier) for when in self._ask_anew.get(key, ()))

    def _ask(self, setup: Setup, request: Request) -> Answered:
        if self._ask_model is None:
            raise NoRecording(Outcome.UNRECORDED)
        self.cassettes.check_saving()
        return self._note_server(self._ask_model(setup, request), setup, request)

    def _note_server(self, bought: Answered, setup: Setup, request: Request) -> Answered:
        response, answer = bought
        with contextlib.suppress(OSError):  # the new answer matters more
            self.archive.note_served_by(answer.served_by, setup, request)
        return replace(response, server=self.archive.server_mark(setup, request)), answer

    def _take_batched(
        self, item_id: str, key: Key, slot: Slot, setup: Setup, request: Request
    ) -> Answered | None:
        """An answer that an earlier run left lying goes out of date like any other earlier one."""
        batched = self.batched.find(item_id)
        if batched is None or not (found := read_found(batched.response, request)):
            return None
        if batched.time != self.batched.began and item_id not in self.batched.saved:
            if self.archive.was_rerecorded(key, batched.time):
                return None
            if self.mode is Mode.RERECORD:
                if not batched.is_anew:
                    return None
            elif self.archive.has_other_since(batched.time, found[1].served_by, setup, request):
                return None
            else:
                self._count_reuse()
        if self.may_ask:
            found = self._note_server(found, setup, request)
            self._keep(key, slot, request, found[0], batched.time)
        return found

    def _keep(
        self, key: Key, slot: Slot, request: Request, response: Response, began: float | None = None
    ) -> None:
        with contextlib.suppress(OSError):  # the cassette matters more
            if self.mode is Mode.RERECORD:
                self.archive.note_rerecorded(key, began)
            if self.mode is not Mode.LIVE:
                self.archive.keep(key, slot.sample, request, response)

    def _refusal(
        self, key: Key, cassette: Cassette, slot: Slot, setup: Setup, request: Request
    ) -> NoRecording:
        """Returns why a replay has no answer, and counts it if another cassette has one."""
        question = Question.of(request, slot.sample)
        if self._has_few_files and read_found(self.index.find(question, key), request):
            self._count_reuse()
        recording = cassette.recordings.get(slot)
        if recording is None:
            return NoRecording(Outcome.UNRECORDED)
        reason = staleness.explain(recording, request, self.folder)
        hints = staleness.find_hints(recording, setup, request, self.folder)
        return NoRecording(Outcome.STALE, "\n".join([reason, *hints]))

    @cached_property
    def _has_few_files(self) -> bool:
        return not self.index.has_more_files_than(_MOST_FILES_FOR_ADVICE)

    def _answer_from_scratch(self, sample: int, setup: Setup, request: Request) -> Answered:
        """An experiment gets no recording's answer: it may be the failure that is examined."""
        path = self.archive.path(sample, setup, request)
        with self._lock:
            lock = self._scratch_locks[path]
        with lock:  # a second thread with this request waits for the first one's answer
            if found := self.archive.find_own(None, sample, setup, request):
                self._count_reuse()
                return found
            response, answer = self._ask(setup, request)
            with self.cassettes.saving(str(path)):
                self.archive.keep(None, sample, request, response)
            return response, answer

    def _count_reuse(self) -> None:
        with self._lock:
            self.reused += 1

    def _restore_catalogue(self, recording: Recording, setup: Setup, request: Request) -> None:
        if self.may_save and request.tools:
            catalogue = serialise(setup.catalogue, request.api)
            if recording.catalogue == catalogue.hash:
                with contextlib.suppress(OSError):  # only explanations need the file
                    self.folder.save_catalogue(catalogue)
