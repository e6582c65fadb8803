"""The one store of paid answers. It finds the answer to a request, or else asks and saves it."""

import contextlib
import errno
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from enum import StrEnum
from functools import cached_property, lru_cache
from pathlib import Path

from misroute.apis.faults import Fault
from misroute.apis.reading import read_answer
from misroute.apis.request import Request
from misroute.apis.toolsets import serialise
from misroute.cassettes import staleness
from misroute.cassettes.batched import BatchedAnswers
from misroute.cassettes.cassette import (
    Cassette,
)
from misroute.cassettes.folder import CassetteFolder
from misroute.cassettes.index import Index, Question
from misroute.cassettes.recordings import Conduct, Recording, Slot
from misroute.client.client import FAILURES_TO_STOP
from misroute.client.endpoint import resolved_address
from misroute.core.answers import Answered, Outcome, Response
from misroute.core.errors import CaseError, shown_path
from misroute.core.jsontext import compact, digest
from misroute.core.results import Key
from misroute.core.trials import Setup
from misroute.files.disk import make_scratch
from misroute.files.project import Project

# A replay looks through other cassettes only to give advice, which is not worth a wait.
_MOST_FILES_FOR_ADVICE = 2000
_LASTING_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)

AskModel = Callable[[Setup, Request], Answered]
Defer = Callable[[str, Key, Setup, Request], None]  # takes a request's id in a batch first


class Mode(StrEnum):
    REPLAY = "replay"
    RECORD = "record"
    RERECORD = "rerecord"
    LIVE = "live"


class NoRecording(Exception):
    """The store has no answer to a request, and may not ask the model."""

    def __init__(self, outcome: Outcome, reason: str | None = None) -> None:
        self.outcome = outcome
        self.reason = reason


class AnswerStore:
    """Looks in a trial's own cassette, then in the others, and then asks, as the mode allows.

    Without `ask_model` it finds the same recordings, and asks and writes nothing. It is safe to
    share between threads.
    """

    def __init__(self, project: Project, mode: Mode, ask_model: AskModel | None = None) -> None:
        self.folder = CassetteFolder(project.cassettes)
        self.reused = 0  # answers found outside their trial's cassette; a replay only counts them
        self.warnings: dict[str, str] = {}  # by what they are about, so that each shows once
        self.withheld: set[Key] = set()  # trials that get only what is recorded
        self.batched = BatchedAnswers(project)
        self.defer: Defer | None = None  # while it is set, it gets what would be asked
        self.project = project
        self._mode = mode
        self._ask_model = ask_model
        self._may_write = ask_model is not None and mode is not Mode.REPLAY
        self._index = Index(project.cassettes)
        self._open: dict[Key, Cassette] = {}
        self._address_of = lru_cache(maxsize=None)(resolved_address)
        self._scratch_locks: dict[Path, threading.Lock] = defaultdict(threading.Lock)
        self._also_used: dict[Key, set[Slot]] = defaultdict(set)  # see `note_sample`
        # The side answers of this run, which the variants of a case share.
        self._side_answers: dict[tuple[Key, Question], Answered] = {}
        self._side_locks: dict[tuple[Key, Question], threading.Lock] = defaultdict(threading.Lock)
        self._failed_saves = 0  # in a row
        self._halt: str | None = None  # why no further answer is worth paying for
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
        if self._mode in (Mode.LIVE, Mode.RERECORD):
            self._refuse_withheld(key)
        if self._mode is Mode.LIVE:
            return self._ask(setup, request)

        cassette = self._cassette(key)
        found = item_id = None
        if self._mode is not Mode.REPLAY and (self.defer or self.batched.may_have_any):
            address = self._address_of(setup.model.settings)
            item_id = digest(compact([key, slot, request.api, address, request.identity]))
            found = _read(self.batched.find(item_id), request)
        if found is None and self._mode is not Mode.RERECORD:
            if replayed := self._replay(cassette, slot, setup, request):
                return replayed
            if self._mode is Mode.REPLAY:
                raise self._refusal(key, cassette, slot, setup, request)
            found = self._find_elsewhere(key, slot, request)
        if found is None:
            self._refuse_withheld(key)
            if self.defer and item_id:
                self.defer(item_id, key, setup, request)
                raise NoRecording(Outcome.UNRECORDED)
            found = self._ask(setup, request)
        if self._may_write:
            self._preserve(key)
            self._save(cassette, slot, setup, request, found[0])
            if item_id:
                self.batched.note_saved(item_id)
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
                kept = _read(self._index.find(question, key), request)
            if kept is None:
                self._check_whole(self._cassette(key))
                raise NoRecording(Outcome.UNRECORDED)
            return slot, kept
        found = kept or self._shared_side_answer(key, slot, setup, request)
        if self._may_write and self._mode is not Mode.LIVE:
            self._preserve(key)
            self._save(self._cassette(key), slot, setup, request, found[0])
        return slot, found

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
        if not self._may_write or self._mode is Mode.LIVE:
            return
        with self._lock:
            self._also_used[key].update(used)
        cassette = self._cassette(key)
        for slot, recording in cassette.of_sample(sample).items():
            if slot.side and slot not in used:
                cassette.has_new_answers = True  # so that it goes: a replay would wait for it
            elif conduct.get(slot.turn, recording.conduct) != recording.conduct:
                self._preserve(key)
                with self._saving(cassette):
                    cassette.save(slot, replace(recording, conduct=conduct[slot.turn]))

    def has_in_scratch(self, sample: int, setup: Setup, request: Request) -> bool:
        """Says whether an experiment has paid for this answer already."""
        path = self._scratch_path(sample, setup, request)
        return _read_scratch(path, sample, request) is not None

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
            if cassette and cassette.has_new_answers and self._may_write:
                self._preserve(key)
                with self._saving(cassette):
                    cassette.settle(used)
        finally:
            with self._lock:  # only now, so that `close` waits for a cassette that is being written
                self._open.pop(key, None)

    def close(self) -> None:
        """Settles the cassettes of trials that didn't end. A later answer goes to a journal."""
        with self._lock:
            unfinished = dict(self._open)
        for key, cassette in unfinished.items():
            try:
                self.finish(key, None)
            except CaseError as error:
                self.warnings[cassette.path] = str(error)
        self._index.close()

    def _refuse_withheld(self, key: Key) -> None:
        if key in self.withheld:
            raise NoRecording(Outcome.UNRECORDED)

    def _ask(self, setup: Setup, request: Request) -> Answered:
        if self._ask_model is None:
            raise NoRecording(Outcome.UNRECORDED)
        if self._halt:
            raise CaseError(self._halt)
        return self._ask_model(setup, request)

    def _shared_side_answer(self, key: Key, slot: Slot, setup: Setup, request: Request) -> Answered:
        """Buys a side answer once for a case, however many variants it has."""
        asked = (key._replace(variant=None), Question.of(request, slot.sample))
        with self._lock:
            lock = self._side_locks[asked]
        with lock:
            if asked not in self._side_answers:
                found = None
                if self._mode is Mode.RECORD:
                    found = self._find_elsewhere(key, slot, request)
                if found is None:
                    self._refuse_withheld(key)
                self._side_answers[asked] = found or self._ask(setup, request)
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
        if recording and _answers(recording, slot, setup, request):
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
            problem = f"the cassette {self._shown(cassette)} is damaged: {damage}"
            if self._mode is Mode.REPLAY:
                raise CaseError(f"{problem}\nRestore it, or replace it with --misroute=record.")
            self.warnings[cassette.path] = f"{problem}. It is recorded anew."

    def _refusal(
        self, key: Key, cassette: Cassette, slot: Slot, setup: Setup, request: Request
    ) -> NoRecording:
        """Returns why a replay has no answer, and counts it if another cassette has one."""
        if self._has_few_files:
            self._find_elsewhere(key, slot, request)
        recording = cassette.recordings.get(slot)
        if recording is None:
            return NoRecording(Outcome.UNRECORDED)
        reason = staleness.explain(recording, request, self.folder)
        if setup.frame is not None:
            reason = "\n".join([reason, *staleness.find_hints(recording, request, self.folder)])
        return NoRecording(Outcome.STALE, reason)

    @cached_property
    def _has_few_files(self) -> bool:
        return not self._index.has_more_files_than(_MOST_FILES_FOR_ADVICE)

    def _find_elsewhere(self, key: Key, slot: Slot, request: Request) -> Answered | None:
        response = self._index.find(Question.of(request, slot.sample), key)
        found = _read(response, request)
        if found:
            self._count_reuse()
        return found

    def _answer_from_scratch(self, sample: int, setup: Setup, request: Request) -> Answered:
        path = self._scratch_path(sample, setup, request)
        with self._lock:
            lock = self._scratch_locks[path]
        with lock:  # a second thread with this request waits for the first one's answer
            if found := _read_scratch(path, sample, request):
                self._count_reuse()
                return found
            response, answer = self._ask(setup, request)
            cassette = Cassette(str(path))
            recording = Recording(request.api, request.url, request.identity, response)
            with self._saving(cassette):
                make_scratch(self.project)
                cassette.save(Slot(sample, 0), recording)
            return response, answer

    def _scratch_path(self, sample: int, setup: Setup, request: Request) -> Path:
        """Goes by the server that would be asked, as a variable may name another one each time."""
        address = self._address_of(setup.model.settings)
        name = digest(compact([request.api, address, request.identity, sample]))
        return self.project.scratch / "answers" / name[:2] / f"{name}.json"

    def _count_reuse(self) -> None:
        with self._lock:
            self.reused += 1

    def _preserve(self, key: Key) -> None:
        """Keeps a cassette's old answers for later trials, before it is changed."""
        if self._mode is Mode.RECORD:
            with contextlib.suppress(OSError, ValueError):  # the new answer matters more
                self._index.preserve(key)

    def _save(
        self, cassette: Cassette, slot: Slot, setup: Setup, request: Request, response: Response
    ) -> None:
        """Saves the answer, and only then its catalogue, which costs nothing to make again."""
        with self._saving(cassette):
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
        if self._may_write and request.tools:
            catalogue = serialise(setup.catalogue, request.api)
            if recording.catalogue == catalogue.hash:
                with contextlib.suppress(OSError):  # only explanations need the file
                    self.folder.save_catalogue(catalogue)

    @contextlib.contextmanager
    def _saving(self, cassette: Cassette) -> Iterator[None]:
        """Surrounds a change to a cassette. Whatever goes wrong becomes its case's error."""
        try:
            yield
        except OSError as error:
            is_lasting = error.errno in _LASTING_ERRORS
            raise self._not_saved(cassette, error.strerror, is_lasting) from None
        except Exception as error:
            raise self._not_saved(cassette, f"{type(error).__name__}: {error}", False) from None
        self._failed_saves = 0

    def _not_saved(self, cassette: Cassette, cause: str | None, is_lasting: bool) -> CaseError:
        """Stops the asking if saving seems bound to fail again: each answer would be lost."""
        problem = f"can't save {self._shown(cassette)}: {cause}"
        self._failed_saves += 1
        if is_lasting or self._failed_saves >= FAILURES_TO_STOP:
            self._halt = self._halt or f"{problem}\nStopped asking. Mend that, and record again."
            return CaseError(self._halt)
        return CaseError(f"{problem}\nMend that, and record again.")

    def _shown(self, cassette: Cassette) -> str:
        return shown_path(Path(cassette.path), self.project.root)


def _answers(recording: Recording, slot: Slot, setup: Setup, request: Request) -> bool:
    """An application and misroute may write the model's earlier turns differently, to no effect."""
    recorded, asked = Question.of(recording, slot.sample), Question.of(request, slot.sample)
    if recorded == asked:
        return True
    if setup.frame is None or not slot.turn or recorded[:2] != asked[:2]:
        return False
    return staleness.says_the_same(recording, request)


def _read_scratch(path: Path, sample: int, request: Request) -> Answered | None:
    recording = Cassette(str(path)).recordings.get(Slot(sample, 0))
    if recording is None:
        return None
    return _read(recording.response, request)


def _read(response: Response | None, request: Request) -> Answered | None:
    """Reads a response that was found. A damaged one counts as none."""
    if response is None:
        return None
    try:
        return response, read_answer(request, response)
    except Fault:
        return None
