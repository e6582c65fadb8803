"""Answers from cassettes. When recording, what they lack comes from the model and is saved."""

import contextlib
import threading
from collections.abc import Collection
from pathlib import Path

from misroute.cassettes.recordings import Recording, Slot
from misroute.cassettes.store import Cassette, Store
from misroute.core.answers import Answer, Response
from misroute.core.errors import CaseError, shown_path
from misroute.core.outcomes import Outcome
from misroute.core.project import Project
from misroute.core.results import Key
from misroute.core.trials import Setup, Trial
from misroute.engine import staleness
from misroute.engine.answer_source import AnswerSource, NoRecording
from misroute.engine.model_source import ModelSource
from misroute.engine.options import Mode
from misroute.providers.apis import read_answer
from misroute.providers.faults import Fault
from misroute.providers.request import Request


class CassetteSource(AnswerSource):
    def __init__(self, project: Project, mode: Mode, model: ModelSource) -> None:
        super().__init__()
        self._store = Store(project.cassettes)
        self._root = project.root
        self._mode = mode
        self._model = model
        self._open: dict[Key, Cassette] = {}
        self._lock = threading.Lock()

    def answer(self, trial: Trial, slot: Slot, request: Request) -> tuple[Response, Answer]:
        cassette = self._cassette(trial.key)
        found = None
        if self._mode is not Mode.RERECORD:
            found = self._replay(trial.setup, cassette, slot, request)
        if found is None:
            found = self._model.answer(trial, slot, request)
            self._save(trial.setup, cassette, slot, request, found[0])
        return found

    def finish(self, trial: Trial, used: Collection[Slot] | None) -> None:
        with self._lock:
            cassette = self._open.pop(trial.key, None)
        if cassette and used is not None:
            with contextlib.suppress(OSError):  # what is left over does no harm
                cassette.keep_only(used)

    def stop(self) -> None:
        self._model.stop()

    def close(self) -> None:
        self._model.close()

    def _cassette(self, key: Key) -> Cassette:
        with self._lock:
            if key not in self._open:
                self._open[key] = self._store.open(key)
            return self._open[key]

    def _replay(
        self, setup: Setup, cassette: Cassette, slot: Slot, request: Request
    ) -> tuple[Response, Answer] | None:
        """The recorded answer. None means that the model is to be asked."""
        recording = cassette.recordings.get(slot)
        damage = cassette.damage
        if recording and (recording.api, recording.identity) == (request.api, request.identity):
            try:
                answer = read_answer(request.api, recording.response, request.tools.by_name)
            except Fault as fault:
                damage = fault.detail
            else:
                self._note_reuse(setup, recording, request)
                return recording.response, answer
        if damage:
            problem = f"the cassette {self._shown(cassette)} is damaged: {damage}"
            if self._mode is Mode.REPLAY:
                raise CaseError(f"{problem}\nRestore it, or replace it with --misroute=record.")
            self.warnings[cassette.path] = f"{problem}. It is recorded anew."
        if self._mode is not Mode.REPLAY:
            return None
        if recording is None:
            raise NoRecording(Outcome.UNRECORDED)
        raise NoRecording(Outcome.STALE, staleness.explain(recording, request, self._store))

    def _note_reuse(self, setup: Setup, recording: Recording, request: Request) -> None:
        if recording.url != request.url:
            self.warnings[f"url {setup.model.at}"] = (
                f"{setup.model.label} was recorded at {recording.url}, but its base_url now gives "
                f"{request.url}. If that is another model, use --misroute=rerecord."
            )
        if self._mode is Mode.RECORD and request.tools:
            whole = setup.catalogue.serialised(request.api)
            if recording.catalogue == whole.hash:
                with contextlib.suppress(OSError):  # only explanations need the file
                    self._store.save_catalogue(whole)

    def _save(
        self, setup: Setup, cassette: Cassette, slot: Slot, request: Request, response: Response
    ) -> None:
        whole = setup.catalogue.serialised(request.api) if request.tools else None
        offered = None if request.tools is setup.catalogue else list(request.tools.by_name)
        catalogue = whole.hash if whole else None
        recording = Recording(
            request.api, request.url, request.identity, response, catalogue, offered
        )
        try:
            if whole:
                self._store.save_catalogue(whole)
            cassette.save(slot, recording)
        except OSError as error:
            raise self._model.not_saved(self._shown(cassette), error) from None
        self._model.saved()

    def _shown(self, cassette: Cassette) -> str:
        return shown_path(Path(cassette.path), self._root)
