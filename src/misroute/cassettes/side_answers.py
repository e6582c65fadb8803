"""The answers to an application's side requests, which are found by content and not by turn."""

import threading
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from misroute.apis.request import Request
from misroute.cassettes import staleness
from misroute.cassettes.index import Question, read_found
from misroute.cassettes.recordings import Conduct, Slot
from misroute.cassettes.store import AnswerStore, Mode, NoRecording
from misroute.core.answers import Answered, Outcome
from misroute.core.jsontext import digest
from misroute.core.results import Key
from misroute.core.trials import Setup


class SideAnswers:
    """Safe to share between threads."""

    def __init__(self, store: AnswerStore) -> None:
        self._store = store
        self._shared: dict[tuple[Key, Question], Answered] = {}  # by the variants of a case
        self._locks: dict[tuple[Key, Question], threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()

    def answer(
        self, key: Key, place: Slot, setup: Setup, request: Request, kept: Answered | None
    ) -> tuple[Slot, Answered]:
        """Returns the answer and its slot, or raises as `AnswerStore.answer` does.

        `kept` is an answer that it has had already. `refusal` can say why there is no recording.
        """
        store = self._store
        slot = place._replace(side=digest(request.identity))
        for recorded in store.recorded(key, place.sample):
            if recorded.side != slot.side:
                continue
            if replayed := store.replay(store.cassettes.get(key), recorded, setup, request):
                return recorded, replayed
        if store.mode is Mode.REPLAY:
            # An application may embed its documents in whichever case comes first.
            if kept is None and request.raw:
                question = Question.of(request, place.sample)
                kept = read_found(store.index.find(question, key), request)
            if kept is None:
                store.check_whole(store.cassettes.get(key))
                raise NoRecording(Outcome.UNRECORDED)
            return slot, kept
        found = kept or self._shared_answer(key, slot, setup, request)
        if store.may_save:
            store.save(key, slot, setup, request, found[0])
        return slot, found

    def refusal(
        self, key: Key, sample: int, request: Request, used: Collection[Slot]
    ) -> NoRecording:
        """Says why a side request has no answer. `used` has the slots of those that had one."""
        unused = []
        for slot, recording in sorted(self._store.recorded(key, sample).items()):
            if slot.side and slot not in used:
                unused.append(recording)
        former = staleness.most_like(request, unused)
        if former is None:
            return NoRecording(Outcome.UNRECORDED, "The application sent a new side request.")
        reason = staleness.explain(former, request, self._store.folder)
        return NoRecording(Outcome.STALE, f"(a side request, which offers no tools)\n{reason}")

    def note_sample(
        self, key: Key, sample: int, used: Collection[Slot], conduct: Mapping[int, Conduct | None]
    ) -> None:
        """Takes the slots that a sample in an application used, and its conduct in some turns."""
        if not self._store.may_save:
            return
        cassettes = self._store.cassettes
        cassettes.note_used(key, used)
        cassette = cassettes.get(key)
        for slot, recording in cassette.of_sample(sample).items():
            if slot.side and slot not in used:
                cassette.has_new_answers = True  # so that it goes: a replay would wait for it
            elif conduct.get(slot.turn, recording.conduct) != recording.conduct:
                with cassettes.changing(key):
                    cassette.save(slot, replace(recording, conduct=conduct[slot.turn]))

    def _shared_answer(self, key: Key, slot: Slot, setup: Setup, request: Request) -> Answered:
        """Buys a side answer once for a case, however many variants it has."""
        store = self._store
        asked = (key._replace(variant=None), Question.of(request, slot.sample))
        with self._lock:
            lock = self._locks[asked]
        with lock:
            if asked not in self._shared:
                found = None
                if store.mode is Mode.RECORD:
                    found = store.find_elsewhere(key, slot, setup, request)
                self._shared[asked] = found or store.buy(key, slot, setup, request)
            return self._shared[asked]
