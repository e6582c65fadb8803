"""Answers that were paid for earlier: those in `.misroute/`, and the cassettes in git's HEAD.

Only recordings and experiments look here. A replay must give the same report on any machine.
"""

import contextlib
import hashlib
import json
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from misroute.apis.request import Request
from misroute.cassettes.cassette import cassette_name, read_or_empty
from misroute.cassettes.folder import entries
from misroute.cassettes.index import Index, Question, read_found
from misroute.cassettes.recordings import Recording, Slot, parse_cassette
from misroute.client.endpoint import resolved_address
from misroute.client.masking import without_secrets
from misroute.core import limits
from misroute.core.answers import Answered, Response
from misroute.core.jsontext import JsonObject, compact, digest
from misroute.core.models import ModelSettings, server_of
from misroute.core.results import Key
from misroute.core.tool import Api
from misroute.core.trials import Setup
from misroute.files.disk import make_scratch, write_text
from misroute.files.git import CommittedFiles
from misroute.files.project import Project

_EXPERIMENT = ""  # owns the answers that belong in no cassette
_FOLDER_BYTES = 2 * limits.MB  # for each of 256 folders; beyond that, its oldest files go
_BLOCK_BYTES = 4096  # the least that a file takes on disk
_FORM_ERRORS = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class _Kept(NamedTuple):
    time: float
    response: Response


class Archive:
    """Safe to share between threads.

    A file in `.misroute/answers/` holds the answers of one server to one question, by their owner:
    the cassette that each was bought for. It holds neither the request nor the address.
    """

    def __init__(self, project: Project, index: Index) -> None:
        self._project = project
        self._index = index
        self._head = CommittedFiles(project.root)
        self._began = time.time()
        self._bought: set[tuple[Path, str]] = set()  # in this run, with their owners
        self._rerecorded: set[Path] = set()  # in this run
        self._swept: set[Path] = set()
        self._served: dict[Path, dict[str, float]] = {}  # when each `served_by` last answered
        self._last_written: dict[Path, str] = {}  # the `served_by` that each file has last
        self._scanned: set[Path] = set()  # those of `_served` that count the cassettes too
        self._address_of = lru_cache(maxsize=None)(_address)
        self._lock = threading.Lock()

    def server_mark(self, setup: Setup, request: Request) -> str | None:
        """Tells apart the servers that a variable or an application may name. Else it is None."""
        if request.destination:
            return _mark(server_of(request.destination.base_url))
        if setup.model.public_url and "${" not in setup.model.public_url:
            return None
        return _mark(self._address_of(setup.model.settings, request.api))

    def path(self, sample: int, setup: Setup, request: Request) -> Path:
        return self._path(Question.of(request, sample), self.server_mark(setup, request))

    def find_own(
        self, key: Key | None, sample: int, setup: Setup, request: Request
    ) -> Answered | None:
        """Returns the newest answer that this cassette has had, or that an experiment has."""
        path, owner = self.path(sample, setup, request), _owner(key)
        kept = _read(path).get(owner)
        if kept and (path, owner) in self._bought:
            return read_found(kept.response, request)
        candidates = [kept] if kept else []
        if key is not None:
            candidates += self._committed(key, sample, setup, request)
        return self._newest(candidates, key, setup, request)

    def find_any(self, key: Key, sample: int, setup: Setup, request: Request) -> Answered | None:
        """Returns an answer from before this run, so that twins in a run each get their own."""
        path = self.path(sample, setup, request)
        candidates = []
        for owner, kept in _read(path).items():
            if (path, owner) not in self._bought:
                candidates.append(kept)
        return self._newest(candidates, key, setup, request)

    def is_outdated(self, found: Answered, setup: Setup, request: Request) -> bool:
        """Says whether a cassette's answer is known to be of another server, or an older model."""
        response, answer = found
        if response.server and response.server != self.server_mark(setup, request):
            return True
        return self.has_other_since(_time_of(response), answer.served_by, setup, request)

    def find_result(self, key: Key | None, question: Question) -> Response | None:
        """Returns the result of a real tool that this cassette has had, or an experiment."""
        kept = _read(self._path(question, None)).get(_owner(key))
        if kept is None:
            return None
        return kept.response

    def keep(
        self, key: Key | None, sample: int, request: Request | Recording, response: Response
    ) -> None:
        """Keeps an answer that has just been bought. Raises OSError."""
        path = self._path(Question.of(request, sample), response.server)
        self._bought.add((path, _owner(key)))
        self._put(path, _owner(key), _Kept(time.time(), response))

    def keep_replaced(self, key: Key, recordings: Mapping[Slot, Recording], setup: Setup) -> None:
        """Keeps a cassette's answers, which may have been bought on another machine."""
        for slot, recording in recordings.items():
            body = without_secrets(recording.response.body, setup.model.vault.finder)
            kept = _Kept(_time_of(recording.response), replace(recording.response, body=body))
            path = self._path(Question.of(recording, slot.sample), kept.response.server)
            self._put(path, _owner(key), kept)

    def was_rerecorded(self, key: Key, since: float) -> bool:
        return since < _read_times(self._rerecorded_path(key)).get("time", 0)

    def note_rerecorded(self, key: Key, began: float | None = None) -> None:
        """From now on, the case is given no answer from before this run. Raises OSError.

        `began` is the start of an earlier run that this one goes on from.
        """
        path = self._rerecorded_path(key)
        if path not in self._rerecorded:
            self._rerecorded.add(path)
            self._write(path, {"time": began or self._began})

    def note_served_by(self, served_by: str | None, setup: Setup, request: Request) -> None:
        """Notes who has just answered. Raises OSError.

        The file is written only when that changes, as only the order of the names' times counts.
        """
        if not served_by:
            return
        path = self._served_path(setup, request)
        with self._lock:
            self._served.setdefault(path, {})[served_by] = time.time()
            if self._last_written.get(path) != served_by:
                self._write(path, _read_times(path) | {served_by: time.time()})
                self._last_written[path] = served_by

    def close(self) -> None:
        self._head.close()

    def _newest(
        self, candidates: list[_Kept], key: Key | None, setup: Setup, request: Request
    ) -> Answered | None:
        if not candidates:
            return None
        kept = max(candidates, key=lambda each: each.time)
        if key and self.was_rerecorded(key, kept.time):
            return None
        found = read_found(kept.response, request)
        if found is None or self.has_other_since(kept.time, found[1].served_by, setup, request):
            return None
        return found

    def _committed(self, key: Key, sample: int, setup: Setup, request: Request) -> Iterator[_Kept]:
        asked = (Question.of(request, sample), self.server_mark(setup, request))
        try:
            data = self._head.read(self._project.cassettes / cassette_name(key))
            recordings = parse_cassette(data)
        except ValueError:
            return
        for slot, recording in recordings.items():
            if (Question.of(recording, slot.sample), recording.response.server) == asked:
                yield _Kept(_time_of(recording.response), recording.response)

    def has_other_since(
        self, since: float, served_by: str | None, setup: Setup, request: Request
    ) -> bool:
        """Says whether a later answer of this model and server names another `served_by`."""
        if served_by is None:
            return False
        path = self._served_path(setup, request)
        with self._lock:
            times = self._served.setdefault(path, {})
            if path not in self._scanned:
                self._scanned.add(path)
                for name, at in [*_read_times(path).items(), *self._in_cassettes(setup, request)]:
                    times[name] = max(at, times.get(name, 0))
            return any(name != served_by and at >= since for name, at in times.items())

    def _in_cassettes(self, setup: Setup, request: Request) -> Iterable[tuple[str, float]]:
        """Yields who answered for this model and when, as someone else may have recorded since."""
        asked = Question.of(request, 0)
        model = f'"model":{compact(setup.model.settings.model)}'
        servers = (None, self.server_mark(setup, request))
        for question, response in self._index.responses():
            is_same_model = question[:2] == asked[:2] and model in question.identity
            if is_same_model and response.server in servers:
                found = read_found(response, request)
                if found and found[1].served_by:
                    yield found[1].served_by, _time_of(response)

    def _put(self, path: Path, owner: str, kept: _Kept) -> None:
        with self._lock:
            owned = _read(path)
            if owner in owned and owned[owner].time >= kept.time:
                return
            if path.parent not in self._swept:
                self._swept.add(path.parent)
                _sweep(path.parent)
            owned[owner] = kept
            content = {name: [each.time, asdict(each.response)] for name, each in owned.items()}
            self._write(path, content)

    def _write(self, path: Path, content: JsonObject) -> None:
        make_scratch(self._project)
        write_text(path, json.dumps(content))

    def _path(self, question: Question, server: str | None) -> Path:
        name = digest(compact([*question, server]))
        return self._project.scratch / "answers" / name[:2] / f"{name}.json"

    def _served_path(self, setup: Setup, request: Request) -> Path:
        server = [request.api, server_of(request.url), self.server_mark(setup, request)]
        name = digest(compact([*server, setup.model.settings.model]))
        return self._project.scratch / "served" / f"{name}.json"

    def _rerecorded_path(self, key: Key) -> Path:
        name = digest(cassette_name(key._replace(variant=None)))
        return self._project.scratch / "rerecorded" / f"{name}.json"


def _address(settings: ModelSettings, api: Api) -> str:
    return server_of(resolved_address(replace(settings, api=api)))


@lru_cache(maxsize=64)
def _mark(address: str) -> str:
    """It goes into cassettes, and the address may be secret. So it is short, and slow to guess."""
    data = address.encode("utf-8", "backslashreplace")
    return hashlib.pbkdf2_hmac("sha256", data, b"misroute server", 100_000, dklen=3).hex()


def _owner(key: Key | None) -> str:
    if key is None:
        return _EXPERIMENT
    return cassette_name(key)


def _time_of(response: Response) -> float:
    try:
        return datetime.fromisoformat(response.recorded_at).timestamp()
    except ValueError:
        return 0


def _read(path: Path) -> dict[str, _Kept]:
    """Returns a file's answers by their owner. One that is damaged has none."""
    owned = {}
    with contextlib.suppress(*_FORM_ERRORS):
        for owner, (at, fields) in json.loads(read_or_empty(str(path))).items():
            response = Response(**fields)
            if isinstance(response.status, int) and isinstance(response.body, str):
                owned[owner] = _Kept(float(at), response)
    return owned


def _read_times(path: Path) -> dict[str, float]:
    try:
        return {name: float(at) for name, at in json.loads(read_or_empty(str(path))).items()}
    except _FORM_ERRORS:
        return {}


def _sweep(folder: Path) -> None:
    """Deletes the files that were written longest ago, until the rest fit."""
    with contextlib.suppress(OSError):  # as when another run sweeps too
        room = _FOLDER_BYTES
        for entry in sorted(entries(folder), key=lambda entry: -entry.stat().st_mtime):
            if room < 0:
                Path(entry.path).unlink()
            else:
                room -= max(_BLOCK_BYTES, entry.stat().st_size)
