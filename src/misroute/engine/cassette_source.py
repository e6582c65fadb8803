"""Answers from cassettes. When recording, what they lack comes from the model and is saved."""

import contextlib
import threading
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from misroute.apis.faults import Fault
from misroute.apis.reading import read_answer
from misroute.apis.request import Request
from misroute.apis.toolsets import serialise
from misroute.cassettes.cassette import Cassette
from misroute.cassettes.index import Index, Question
from misroute.cassettes.recordings import Recording, Slot
from misroute.cassettes.store import Store
from misroute.core.answers import Answer, Outcome, Response
from misroute.core.errors import CaseError, shown_path
from misroute.core.models import server_of
from misroute.core.project import Project
from misroute.core.results import Key
from misroute.core.text import count
from misroute.core.trials import Setup, Trial
from misroute.engine import staleness
from misroute.engine.answer_source import AnswerSource, NoRecording
from misroute.engine.model_source import ModelSource
from misroute.engine.options import Mode

# A replay looks through other cassettes only to give advice, which is not worth a wait.
_MOST_FILES_FOR_ADVICE = 2000


class CassetteSource(AnswerSource):
    """Tries the trial's own cassette, then the other cassettes, then the model, as the mode allows.

    Without a model it makes a dry run: it finds the same recordings, and asks and writes nothing.
    """

    def __init__(self, project: Project, mode: Mode, model: ModelSource | None) -> None:
        super().__init__()
        self.reused = 0  # answers found in other cassettes; a replay only counts them
        self._store = Store(project.cassettes)
        self._index = Index(project.cassettes)
        self._root = project.root
        self._mode = mode
        self._model = model
        if mode is Mode.REPLAY:
            self._model = None
        self._open: dict[Key, Cassette] = {}
        self._lock = threading.Lock()

    def answer(self, trial: Trial, slot: Slot, request: Request) -> tuple[Response, Answer]:
        cassette = self._cassette(trial.key)
        found = None
        if self._mode in (Mode.REPLAY, Mode.RECORD):
            found = self._replay(trial.setup, cassette, slot, request)
        if found:
            return found
        if self._mode is Mode.REPLAY:
            raise self._refusal(trial.key, cassette, slot, request)
        if self._mode is Mode.RECORD:
            found = self._find_elsewhere(trial.key, slot, request)
        if self._model is None:
            if found is None:
                raise NoRecording(Outcome.UNRECORDED)
            return found

        if found is None:
            found = self._model.answer(trial, slot, request)
        with self._saving(self._model, trial.key, cassette):
            self._save(trial.setup, cassette, slot, request, found[0])
        self._model.saved()
        return found

    def finish(self, trial: Trial, used: Collection[Slot] | None) -> None:
        with self._lock:
            cassette = self._open.get(trial.key)
        try:
            if cassette:
                self._settle(trial.key, cassette, used)
        finally:
            with self._lock:  # only now, so that `close` waits for a cassette that is being written
                self._open.pop(trial.key, None)

    def stop(self) -> None:
        if self._model:
            self._model.stop()

    def close(self) -> None:
        """Settles the cassettes of trials that didn't end. A later answer goes to a journal."""
        with self._lock:
            unfinished = list(self._open.items())
        for key, cassette in unfinished:
            try:
                self._settle(key, cassette, None)
            except CaseError as error:
                self.warnings[cassette.path] = str(error)
        self._index.close()
        if self._model:
            self._model.close()

    def reuse_lines(self) -> list[str]:
        """Returns what the summary says of the answers that were found in other cassettes."""
        if not self.reused:
            return []
        if self._mode is Mode.REPLAY:
            answers = count(self.reused, "missing answer")
            return [f"Other cassettes hold {answers}, which recording copies without a request."]
        return [f"Reused {count(self.reused, 'answer')} from other cassettes, without a request."]

    def _cassette(self, key: Key) -> Cassette:
        with self._lock:
            if key not in self._open:
                self._open[key] = self._store.open(key)
            return self._open[key]

    def _replay(
        self, setup: Setup, cassette: Cassette, slot: Slot, request: Request
    ) -> tuple[Response, Answer] | None:
        """Returns the answer in the trial's own cassette, or None if it has none."""
        recording = cassette.recordings.get(slot)
        damage = cassette.damage
        if (
            recording
            and recording.api == request.api
            and recording.identity == request.identity
            and server_of(recording.url) == server_of(request.url)
        ):
            try:
                answer = read_answer(request, recording.response)
            except Fault as fault:
                damage = fault.detail
            else:
                self._restore_catalogue(setup, recording, request)
                return recording.response, answer
        if damage:
            problem = f"the cassette {self._shown(cassette)} is damaged: {damage}"
            if self._mode is Mode.REPLAY:
                raise CaseError(f"{problem}\nRestore it, or replace it with --misroute=record.")
            self.warnings[cassette.path] = f"{problem}. It is recorded anew."
        return None

    def _refusal(self, key: Key, cassette: Cassette, slot: Slot, request: Request) -> NoRecording:
        """Returns why a replay has no answer, and counts it if another cassette has one."""
        if self._has_few_files:
            self._find_elsewhere(key, slot, request)
        recording = cassette.recordings.get(slot)
        if recording is None:
            return NoRecording(Outcome.UNRECORDED)
        return NoRecording(Outcome.STALE, staleness.explain(recording, request, self._store))

    @cached_property
    def _has_few_files(self) -> bool:
        return not self._index.has_more_files_than(_MOST_FILES_FOR_ADVICE)

    def _find_elsewhere(
        self, key: Key, slot: Slot, request: Request
    ) -> tuple[Response, Answer] | None:
        question = Question(request.api, server_of(request.url), request.identity, slot.sample)
        response = self._index.find(question, key)
        if response is None:
            return None
        try:
            answer = read_answer(request, response)
        except Fault:
            return None
        with self._lock:
            self.reused += 1
        return response, answer

    def _restore_catalogue(self, setup: Setup, recording: Recording, request: Request) -> None:
        if self._model and request.tools:
            whole = serialise(setup.catalogue, request.api)
            if recording.catalogue == whole.hash:
                with contextlib.suppress(OSError):  # only explanations need the file
                    self._store.save_catalogue(whole)

    def _save(
        self, setup: Setup, cassette: Cassette, slot: Slot, request: Request, response: Response
    ) -> None:
        """Saves the answer, and only then its catalogue, which costs nothing to make again."""
        catalogue = None
        if request.tools:
            catalogue = serialise(setup.catalogue, request.api).hash
        offered = None
        if request.tools is not setup.catalogue:
            offered = list(request.tools.by_name)
        secrets = setup.model.vault.names_to_record(request.identity)
        cassette.save(
            slot,
            Recording(
                request.api, request.url, request.identity, response, catalogue, offered, secrets
            ),
        )
        if catalogue:
            self._store.save_catalogue(serialise(setup.catalogue, request.api))

    def _settle(self, key: Key, cassette: Cassette, used: Collection[Slot] | None) -> None:
        if self._model and cassette.has_new_answers:
            with self._saving(self._model, key, cassette):
                cassette.settle(used)

    @contextlib.contextmanager
    def _saving(self, model: ModelSource, key: Key, cassette: Cassette) -> Iterator[None]:
        """Surrounds a change to a trial's files. Whatever goes wrong becomes its CaseError."""
        if self._mode is Mode.RECORD:
            with contextlib.suppress(OSError, ValueError):  # the new answer matters more
                self._index.preserve(key)
        try:
            yield
        except OSError as error:
            raise model.not_saved(self._shown(cassette), error) from None
        except Exception as error:
            failure = OSError(None, f"{type(error).__name__}: {error}")
            raise model.not_saved(self._shown(cassette), failure) from None

    def _shown(self, cassette: Cassette) -> str:
        return shown_path(Path(cassette.path), self._root)
