"""The one store of paid answers. It finds the answer to a request, or else asks and saves it."""

import contextlib
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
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
from misroute.cassettes.recordings import Conduct, Recording, Slot
from misroute.cassettes.results import RealCall, read_result, response_of
from misroute.cassettes.saving import SaveGuard
from misroute.client.budget import OutOfBudgetError
from misroute.core.answers import Answered, Outcome, Response
from misroute.core.errors import CaseError, shown_path
from misroute.core.jsontext import compact, digest
from misroute.core.messages import ToolResult
from misroute.core.results import Key
from misroute.core.trials import Setup
from misroute.files.project import Project
from misroute.tools.mcp_calls import Servers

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
    share between threads.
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
        self._mode = mode
        self._ask_model = ask_model
        self._may_write = ask_model is not None and mode is not Mode.REPLAY
        self._may_save = self._may_write and saves and mode is not Mode.LIVE
        self._index = Index(project.cassettes)
        if mode is not Mode.REPLAY:
            from misroute.cassettes.archive import Archive

            self._archive = Archive(project, self._index)
        self._open: dict[Key, Cassette] = {}
        self._bought: set[tuple[Key, Slot]] = set()  # in this run
        self._ask_anew: dict[Key, list[Callable[[Earlier], bool]]] = {}
        self._scratch_locks: dict[Path, threading.Lock] = defaultdict(threading.Lock)
        self._also_used: dict[Key, set[Slot]] = defaultdict(set)  # see `note_sample`
        # The side answers of this run, which the variants of a case share.
        self._side_answers: dict[tuple[Key, Question], Answered] = {}
        self._side_locks: dict[tuple[Key, Question], threading.Lock] = defaultdict(threading.Lock)
        self._servers = Servers()
        self._guard = SaveGuard(project.root)
        self._lock = threading.Lock()

    @property
    def may_ask(self) -> bool:
        """Whether an answer may take as long as a model does."""
        return self._may_write

    def answer(self, key: Key | None, slot: Slot, setup: Setup, request: Request) -> Answered:
        """Returns the answer to a request. Raises NoRecording or CaseError if there is none.

        `key` names the cassette that the answer belongs in. An experiment's request has none, and
        its answer is kept in `.misroute/`.
        """
        if key is None:
            return self._answer_from_scratch(slot.sample, setup, request)
        if self._mode is Mode.LIVE:
            return self._buy(key, slot, setup, request)

        cassette = self._cassette(key)
        found = item_id = None
        if self._mode is not Mode.REPLAY and (self.defer or self.batched.may_have_any):
            server = [request.url, self._archive.server_mark(setup, request)]
            item_id = digest(compact([key, slot, request.api, *server, request.identity]))
            found = self._take_batched(item_id, key, slot, setup, request)
        if found is None and self._mode is not Mode.RERECORD:
            replayed = self._replay(cassette, slot, setup, request)
            if replayed and not self._is_unwanted(key, Earlier(slot, replayed, is_own=True)):
                return replayed
            if self._mode is Mode.REPLAY:
                raise self._refusal(key, cassette, slot, setup, request)
            found = self._find_elsewhere(key, slot, setup, request)
        if found is None:
            if self.defer and item_id and key not in self.withheld:
                self.defer(item_id, key, slot, setup, request)
                raise NoRecording(Outcome.UNRECORDED)
            found = self._buy(key, slot, setup, request)
        if self._may_save:
            self._save(key, slot, setup, request, found[0])
            if item_id:
                self.batched.saved.add(item_id)
        return found

    def answer_side(
        self, key: Key, place: Slot, setup: Setup, request: Request, kept: Answered | None = None
    ) -> tuple[Slot, Answered]:
        """Returns the answer to a side request and its slot, or raises as `answer` does.

        It is found by its content, in whichever turn of the sample. `kept` is an answer that it
        has had already. `side_refusal` can say why there is no recording.
        """
        question = Question.of(request, place.sample)
        slot = place._replace(side=digest(request.identity))
        for recorded in self.recorded(key, place.sample):
            if recorded.side != slot.side:
                continue
            if replayed := self._replay(self._cassette(key), recorded, setup, request):
                return recorded, replayed
        if self._mode is Mode.REPLAY:
            # An application may embed its documents in whichever case comes first.
            if kept is None and request.raw:
                kept = read_found(self._index.find(question, key), request)
            if kept is None:
                self._check_whole(self._cassette(key))
                raise NoRecording(Outcome.UNRECORDED)
            return slot, kept
        found = kept or self._shared_side_answer(key, slot, setup, request)
        if self._may_save:
            self._save(key, slot, setup, request, found[0])
        return slot, found

    def result(self, key: Key | None, own_key: Key, sample: int, call: RealCall) -> ToolResult:
        """Returns a real tool's result, and calls the tool if the mode allows. Raises as `answer`.

        `own_key` is the trial's, which differs from `key` in a retest and in an experiment.
        """
        slot = call.slot(sample)
        response = self._earlier_result(key, own_key, slot, call)
        if response is None or read_result(response) is None:
            if not self._may_write or key in self.withheld:
                raise self._no_result(key, slot, call)
            if self._guard.halt:
                raise CaseError(self._guard.halt)
            response = response_of(self._servers.call(call.tool, call.arguments))
            if self._mode is not Mode.LIVE:
                with contextlib.suppress(OSError):  # the cassette matters more
                    self._archive.keep(key, sample, call.recording(response), response)
        if key is not None and self._may_save:
            self._save_result(key, slot, call.recording(response))
        result = read_result(response)
        assert result is not None
        return result

    def side_refusal(
        self, key: Key, sample: int, request: Request, used: Collection[Slot]
    ) -> NoRecording:
        """Says why a side request has no answer. `used` has the slots of those that had one."""
        unused = []
        for slot, recording in sorted(self.recorded(key, sample).items()):
            if slot.side and slot not in used:
                unused.append(recording)
        former = staleness.most_like(request, unused)
        if former is None:
            return NoRecording(Outcome.UNRECORDED, "The application sent a new side request.")
        reason = staleness.explain(former, request, self.folder)
        return NoRecording(Outcome.STALE, f"(a side request, which offers no tools)\n{reason}")

    def recorded(self, key: Key, sample: int) -> dict[Slot, Recording]:
        """Returns those of a sample's recordings that the mode lets answer."""
        if self._mode in (Mode.LIVE, Mode.RERECORD):
            return {}
        return self._cassette(key).of_sample(sample)

    def note_sample(
        self, key: Key, sample: int, used: Collection[Slot], conduct: Mapping[int, Conduct | None]
    ) -> None:
        """Takes the slots that a sample in an application used, and its conduct in some turns."""
        if not self._may_save:
            return
        with self._lock:
            self._also_used[key].update(used)
        cassette = self._cassette(key)
        for slot, recording in cassette.of_sample(sample).items():
            if slot.side and slot not in used:
                cassette.has_new_answers = True  # so that it goes: a replay would wait for it
            elif conduct.get(slot.turn, recording.conduct) != recording.conduct:
                self._preserve(key)
                with self._guard.saving(cassette.path):
                    cassette.save(slot, replace(recording, conduct=conduct[slot.turn]))

    def has_in_scratch(self, sample: int, setup: Setup, request: Request) -> bool:
        """Says whether an experiment has paid for this answer already."""
        return self._archive.find_own(None, sample, setup, request) is not None

    def ask_anew(self, key: Key, when: Callable[[Earlier], bool]) -> None:
        """Has a recording pass over some of the earlier answers that it finds for this cassette."""
        if self._mode is Mode.RECORD:
            self._ask_anew.setdefault(key, []).append(when)

    def _is_unwanted(self, key: Key, earlier: Earlier) -> bool:
        return any(when(earlier) for when in self._ask_anew.get(key, ()))

    def has_bought(self, key: Key, slots: Collection[Slot]) -> bool:
        """Says whether this run has asked the model for all of these."""
        return all((key, slot) in self._bought for slot in slots if not slot.side)

    def finish(self, key: Key, used: Collection[Slot] | None) -> None:
        """Settles a trial's cassette. Raises CaseError if it can't be written.

        `used` has the slots that the result rests on, or is None if they are not known.
        """
        with self._lock:
            cassette = self._open.get(key)
            also_used = self._also_used.pop(key, set())
        if used is not None:
            used = also_used.union(used)
        try:
            if cassette and cassette.has_new_answers and self._may_save:
                self._preserve(key)
                with self._guard.saving(cassette.path):
                    cassette.settle(used)
        finally:
            with self._lock:  # only now, so that `close` waits for a cassette that is being written
                self._open.pop(key, None)

    def close(self) -> None:
        """Settles the cassettes of trials that didn't end. A later answer goes to a journal."""
        self._servers.close()
        with self._lock:
            unfinished = dict(self._open)
        for key, cassette in unfinished.items():
            try:
                self.finish(key, None)
            except CaseError as error:
                self.warnings[cassette.path] = str(error)
        self._index.close()
        if self._mode is not Mode.REPLAY:
            self._archive.close()

    def _ask(self, setup: Setup, request: Request) -> Answered:
        if self._ask_model is None:
            raise NoRecording(Outcome.UNRECORDED)
        if self._guard.halt:
            raise CaseError(self._guard.halt)
        return self._note_server(self._ask_model(setup, request), setup, request)

    def _note_server(self, bought: Answered, setup: Setup, request: Request) -> Answered:
        response, answer = bought
        with contextlib.suppress(OSError):  # the new answer matters more
            self._archive.note_served_by(answer.served_by, setup, request)
        return replace(response, server=self._archive.server_mark(setup, request)), answer

    def _buy(self, key: Key, slot: Slot, setup: Setup, request: Request) -> Answered:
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

    def _take_batched(
        self, item_id: str, key: Key, slot: Slot, setup: Setup, request: Request
    ) -> Answered | None:
        """An answer that an earlier run left lying goes out of date like any other earlier one."""
        batched = self.batched.find(item_id)
        if batched is None or not (found := read_found(batched.response, request)):
            return None
        if batched.time != self.batched.began and item_id not in self.batched.saved:
            if self._archive.was_rerecorded(key, batched.time):
                return None
            if self._mode is Mode.RERECORD:
                if not batched.is_anew:
                    return None
            elif self._archive.has_other_since(batched.time, found[1].served_by, setup, request):
                return None
            else:
                self._count_reuse()
        if self._may_write:
            found = self._note_server(found, setup, request)
            self._keep(key, slot, request, found[0], batched.time)
        return found

    def _keep(
        self, key: Key, slot: Slot, request: Request, response: Response, began: float | None = None
    ) -> None:
        with contextlib.suppress(OSError):  # the cassette matters more
            if self._mode is Mode.RERECORD:
                self._archive.note_rerecorded(key, began)
            if self._mode is not Mode.LIVE:
                self._archive.keep(key, slot.sample, request, response)

    def _earlier_result(
        self, key: Key | None, own_key: Key, slot: Slot, call: RealCall
    ) -> Response | None:
        """A result stays with the answer that made its call, wherever that answer is reused.

        Failing that, a retest or an experiment takes what the case itself was told.
        """
        if self._mode is Mode.LIVE:
            return None
        own = key and self._cassette(key).recordings.get(slot)
        if self._mode is Mode.REPLAY:
            return own.response if own else None
        found = None
        if (key, Slot(slot.sample, slot.turn)) not in self._bought:
            if own and own.identity == call.identity:
                return own.response
            question = call.question(slot.sample)
            found = self._archive.find_result(key, question) or self._index.find(question, own_key)
        if found is None and key != own_key:
            for its_slot, recording in sorted(self.folder.open(own_key).recordings.items()):
                if (its_slot.turn, its_slot.call) == (slot.turn, slot.call):
                    return recording.response
        return found

    def _no_result(self, key: Key | None, slot: Slot, call: RealCall) -> NoRecording:
        reason = f"No result of {call} is recorded."
        if key and Slot(slot.sample, slot.turn + 1) in self._cassette(key).recordings:
            return NoRecording(Outcome.STALE, reason)
        return NoRecording(Outcome.UNRECORDED, reason)

    def _save_result(self, key: Key, slot: Slot, recording: Recording) -> None:
        with self._lock:
            self._also_used[key].add(slot)
        cassette = self._cassette(key)
        if cassette.recordings.get(slot) != recording:
            self._preserve(key)
            with self._guard.saving(cassette.path):
                cassette.save(slot, recording)

    def _shared_side_answer(self, key: Key, slot: Slot, setup: Setup, request: Request) -> Answered:
        """Buys a side answer once for a case, however many variants it has."""
        asked = (key._replace(variant=None), Question.of(request, slot.sample))
        with self._lock:
            lock = self._side_locks[asked]
        with lock:
            if asked not in self._side_answers:
                found = None
                if self._mode is Mode.RECORD:
                    found = self._find_elsewhere(key, slot, setup, request)
                self._side_answers[asked] = found or self._buy(key, slot, setup, request)
            return self._side_answers[asked]

    def _cassette(self, key: Key) -> Cassette:
        with self._lock:
            if key not in self._open:
                self._open[key] = self.folder.open(key)
            return self._open[key]

    def _replay(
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
        self._check_whole(cassette, damage)
        return None

    def _check_whole(self, cassette: Cassette, damage: str | None = None) -> None:
        damage = damage or cassette.damage
        if damage:
            problem = f"the cassette {self._shown(cassette.path)} is damaged: {damage}"
            if self._mode is Mode.REPLAY:
                raise CaseError(f"{problem}\nRestore it, or replace it with --misroute=record.")
            self.warnings[cassette.path] = f"{problem}. It is recorded anew."

    def _refusal(
        self, key: Key, cassette: Cassette, slot: Slot, setup: Setup, request: Request
    ) -> NoRecording:
        """Returns why a replay has no answer, and counts it if another cassette has one."""
        question = Question.of(request, slot.sample)
        if self._has_few_files and read_found(self._index.find(question, key), request):
            self._count_reuse()
        recording = cassette.recordings.get(slot)
        if recording is None:
            return NoRecording(Outcome.UNRECORDED)
        reason = staleness.explain(recording, request, self.folder)
        hints = staleness.find_hints(recording, setup, request, self.folder)
        return NoRecording(Outcome.STALE, "\n".join([reason, *hints]))

    @cached_property
    def _has_few_files(self) -> bool:
        return not self._index.has_more_files_than(_MOST_FILES_FOR_ADVICE)

    def _find_elsewhere(
        self, key: Key, slot: Slot, setup: Setup, request: Request
    ) -> Answered | None:
        """Takes what this cassette once had, else another cassette's, else any earlier answer.

        An answer keeps its sample's number wherever it goes, so none counts twice in a retest.
        """
        cassette = self._cassette(key)
        found = None
        if not cassette.damage:  # else it is not known which answer it held
            found = self._archive.find_own(key, slot.sample, setup, request)
        if found is None:
            found = read_found(self._index.find(Question.of(request, slot.sample), key), request)
            is_stale = slot in cassette.recordings  # else its case may be renamed
            if found and is_stale and self._archive.is_outdated(found, setup, request):
                found = None
        is_retest = key == retest_key(key)  # it takes no experiment's: that picks what went well
        if found is None and not (is_retest or cassette.damage):
            found = self._archive.find_any(key, slot.sample, setup, request)
        if found is None or self._is_unwanted(key, Earlier(slot, found, is_own=False)):
            return None
        self._count_reuse()
        return found

    def _answer_from_scratch(self, sample: int, setup: Setup, request: Request) -> Answered:
        """An experiment gets no recording's answer: it may be the failure that is examined."""
        path = self._archive.path(sample, setup, request)
        with self._lock:
            lock = self._scratch_locks[path]
        with lock:  # a second thread with this request waits for the first one's answer
            if found := self._archive.find_own(None, sample, setup, request):
                self._count_reuse()
                return found
            response, answer = self._ask(setup, request)
            with self._guard.saving(str(path)):
                self._archive.keep(None, sample, request, response)
            return response, answer

    def _count_reuse(self) -> None:
        with self._lock:
            self.reused += 1

    def _preserve(self, key: Key) -> None:
        """Keeps a cassette's old answers for later trials, before it is changed."""
        if self._mode is Mode.RECORD:
            with contextlib.suppress(OSError, ValueError):  # the new answer matters more
                self._index.preserve(key)

    def _save(
        self, key: Key, slot: Slot, setup: Setup, request: Request, response: Response
    ) -> None:
        """Saves the answer, and only then its catalogue, which costs nothing to make again."""
        cassette, request = self._cassette(key), request.stored
        self._preserve(key)
        if self._mode is Mode.RECORD and not cassette.has_new_answers:
            with contextlib.suppress(OSError):  # the new answer matters more
                self._archive.keep_replaced(key, dict(cassette.recordings), setup)
        with self._guard.saving(cassette.path):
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

    def _restore_catalogue(self, recording: Recording, setup: Setup, request: Request) -> None:
        if self._may_save and request.tools:
            catalogue = serialise(setup.catalogue, request.api)
            if recording.catalogue == catalogue.hash:
                with contextlib.suppress(OSError):  # only explanations need the file
                    self.folder.save_catalogue(catalogue)

    def _shown(self, path: str) -> str:
        return shown_path(Path(path), self.project.root)
