"""Answers from `.misroute/`, or else from the model. So an experiment pays for nothing twice."""

import threading
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

from misroute.apis.faults import Fault
from misroute.apis.reading import read_answer
from misroute.apis.request import Request
from misroute.cassettes.recordings import Slot
from misroute.core.answers import Answer, Response
from misroute.core.errors import InputError, shown_path
from misroute.core.jsontext import compact, digest
from misroute.core.project import Project
from misroute.core.trials import Setup, Trial
from misroute.engine.answer_source import AnswerSource
from misroute.engine.budget import OutOfBudgetError
from misroute.engine.model_source import ModelSource
from misroute.files.disk import make_scratch, write_text
from misroute.files.jsonfile import read_json


class CacheSource(AnswerSource):
    """An answer is kept under its request, its address and the number of its sample."""

    def __init__(self, project: Project, model: ModelSource, *, dry_run: bool = False) -> None:
        """In a dry run, an answer that is not kept raises OutOfBudgetError."""
        super().__init__()
        self.reused = 0  # answers that came from the cache
        self._project = project
        self._model = model
        self._dry_run = dry_run
        self._tried_urls: set[str] = set()
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._lock = threading.Lock()

    def answer(self, trial: Trial, slot: Slot, request: Request) -> tuple[Response, Answer]:
        return self.ask(trial.setup, slot.sample, request)

    def ask(self, setup: Setup, sample: int, request: Request) -> tuple[Response, Answer]:
        """Answers any request, whether or not a trial made it."""
        path = self._path(sample, request)
        with self._lock_for(path.stem):  # a second thread with this request waits for the answer
            found = _read(path, request)
            if found is None:
                found = self._ask_model(setup, request)
                self._save(path, found[0])
            else:
                with self._lock:
                    self.reused += 1
        return found

    def holds(self, sample: int, request: Request) -> bool:
        return _read(self._path(sample, request), request) is not None

    def stop(self) -> None:
        self._model.stop()

    def close(self) -> None:
        self._model.close()

    def _ask_model(self, setup: Setup, request: Request) -> tuple[Response, Answer]:
        """Asks the model. The first request to an address goes alone, in case its key is wrong."""
        if self._dry_run:
            raise OutOfBudgetError
        with self._lock_for(request.url):
            if request.url not in self._tried_urls:
                self._tried_urls.add(request.url)
                return self._model.ask(setup, request)
        return self._model.ask(setup, request)

    def _path(self, sample: int, request: Request) -> Path:
        name = digest(compact([request.api, request.url, request.identity, sample]))
        return self._project.scratch / "answers" / name[:2] / f"{name}.json"

    def _lock_for(self, name: str) -> threading.Lock:
        with self._lock:
            return self._locks[name]

    def _save(self, path: Path, response: Response) -> None:
        try:
            make_scratch(self._project)
            write_text(path, compact(asdict(response)))
        except OSError as error:
            raise self._model.not_saved(shown_path(path, self._project.root), error) from None
        self._model.saved()


def _read(path: Path, request: Request) -> tuple[Response, Answer] | None:
    """The answer in the file. A damaged file counts as none, and is replaced."""
    try:
        response = Response(**read_json(path))
        return response, read_answer(request, response)
    except (InputError, Fault, TypeError, AttributeError):
        return None
