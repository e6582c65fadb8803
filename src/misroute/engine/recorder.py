"""Gets the answer to a request: from the cassette or from the model, as the mode says."""

import contextlib
import errno
import threading
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path

from misroute.cassettes.recordings import Recording, Slot
from misroute.cassettes.store import Cassette, Store
from misroute.core.answers import Answer, Response, Usage
from misroute.core.errors import CaseError, shown_path
from misroute.core.models import Model
from misroute.core.outcomes import Outcome
from misroute.core.project import Project
from misroute.core.text import estimate_tokens
from misroute.core.trials import Setup
from misroute.engine import staleness
from misroute.engine.dialogue import NoRecording
from misroute.judging.validation import schema_problem
from misroute.providers.apis import read_answer
from misroute.providers.client import FAILURES_TO_STOP, Client
from misroute.providers.faults import Fault
from misroute.providers.pace import Paces
from misroute.providers.request import Request


class Mode(StrEnum):
    REPLAY = "replay"
    RECORD = "record"
    RERECORD = "rerecord"
    LIVE = "live"


class Recorder:
    def __init__(
        self, project: Project, mode: Mode, before_sending: Callable[[], None] = lambda: None
    ) -> None:
        """`before_sending` is called before every attempt at a request, and may raise."""
        self.mode = mode
        self.store = Store(project.cassettes)
        self.spent: list[tuple[Setup, Usage | None]] = []  # one entry for each live answer
        self.warnings: dict[str, str] = {}  # by what they are about, so that each shows once
        self._root = project.root
        self._clients: dict[Model, Client] = {}
        self._paces = Paces()
        self._lock = threading.Lock()
        self._halt: str | None = None
        self._failed_saves = 0  # in a row
        self._before_sending = before_sending

    def answer(
        self, setup: Setup, cassette: Cassette | None, sample: int, request: Request, turn: int
    ) -> tuple[Response, Answer]:
        """`cassette` is None in the mode `live`."""
        slot = Slot(sample, turn)
        found = None
        if cassette and self.mode is not Mode.RERECORD:
            found = self._replay(setup, cassette, slot, request)
        if found is None:
            found = self._ask(setup, request)
            if cassette:
                self._save(setup, cassette, slot, request, found[0])
        self._watch_for_cut_prompt(setup, request, found[1].usage)
        return found

    @property
    def stopped_models(self) -> list[str]:
        """The labels of the models that a fault has stopped."""
        return sorted({model.label for model, client in self._clients.items() if client.gave_up})

    def stop(self) -> None:
        self._halt = self._halt or "the run was stopped"
        for client in list(self._clients.values()):
            client.stop()

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def _replay(
        self, setup: Setup, cassette: Cassette, slot: Slot, request: Request
    ) -> tuple[Response, Answer] | None:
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
            if self.mode is Mode.REPLAY:
                raise CaseError(f"{problem}\nRestore it, or replace it with --misroute=record.")
            self.warnings[cassette.path] = f"{problem}. It is recorded anew."
        if self.mode is not Mode.REPLAY:
            return None
        if recording is None:
            raise NoRecording(Outcome.UNRECORDED)
        raise NoRecording(Outcome.STALE, staleness.explain(recording, request, self.store))

    def _note_reuse(self, setup: Setup, recording: Recording, request: Request) -> None:
        if recording.url != request.url:
            self.warnings[f"url {setup.model.at}"] = (
                f"{setup.model.label} was recorded at {recording.url}, but its base_url now gives "
                f"{request.url}. If that is another model, use --misroute=rerecord."
            )
        if self.mode is Mode.RECORD and request.tools:
            whole = setup.catalogue.serialised(request.api)
            if recording.catalogue == whole.hash:
                with contextlib.suppress(OSError):  # only explanations need the file
                    self.store.save_catalogue(whole)

    def _ask(self, setup: Setup, request: Request) -> tuple[Response, Answer]:
        with self._lock:
            if self._halt:
                raise CaseError(self._halt)
            for tool in request.tools:
                if problem := schema_problem(tool):
                    raise CaseError(f"{problem}\nMend it: no request is sent with it.")
            if setup.model not in self._clients:
                self._clients[setup.model] = Client(setup.model, self._before_sending, self._paces)
        response, answer = self._clients[setup.model].ask(request)
        self.spent.append((setup, answer.usage))
        return response, answer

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
                self.store.save_catalogue(whole)
            cassette.save(slot, recording)
        except OSError as error:
            message = f"can't save {self._shown(cassette)}: {error.strerror}\n"
            self._failed_saves += 1
            is_lasting = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS)
            if is_lasting or self._failed_saves >= FAILURES_TO_STOP:
                # Every further answer would be paid for and lost.
                self._halt = self._halt or f"{message}Stopped asking. Mend that, and record again."
                raise CaseError(self._halt) from None
            raise CaseError(f"{message}Mend that, and record again.") from None
        self._failed_saves = 0

    def _watch_for_cut_prompt(self, setup: Setup, request: Request, usage: Usage | None) -> None:
        """Ollama cuts a prompt to its context, and says nothing."""
        about = f"cut {setup.model.at}"
        if usage and usage.input and about not in self.warnings:
            text = request.identity
            size = request.tools.estimated_tokens + (
                0 if "base64" in text else estimate_tokens(text)
            )
            if size > 1000 and usage.input < size * 0.4:
                self.warnings[about] = (
                    f"{setup.model.label} counted {usage.input:,} input tokens in a request of "
                    f"about {size:,}. The server may have cut the prompt to its context, so the "
                    "model did not see every tool. Raise the context length."
                )

    def _shown(self, cassette: Cassette) -> str:
        return shown_path(Path(cassette.path), self._root)
