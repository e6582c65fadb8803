"""One batch from its sending to its answers, with a note on disk that outlives the process.

The note is written before the batch is created, and removed after its answers are saved. A run
that is killed before it learns the batch's id leaves enough to find the batch in the server's list.
"""

import json
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from misroute.apis.batches import Batch
from misroute.apis.faults import Fault, RateLimited
from misroute.apis.request import Request
from misroute.client.batches.server import BatchServer
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject
from misroute.files.disk import as_bytes, write_text

LISTING_DELAY = 2.0  # seconds that a server may take to list a batch that it is still creating


@dataclass
class Note:
    suite: str
    label: str
    api: str
    address: str  # a hash of it, as a variable may hide it
    items: list[str]  # the requests' ids
    earlier: list[str] = field(default_factory=list)  # the server's newest batches before this one
    upload: str = ""
    batch: str = ""  # its id, once that is certain
    sent: float = field(default_factory=time.time)


def read_notes(folder: Path) -> dict[Path, Note]:
    notes = {}
    for path in sorted(folder.glob("*.json")):
        try:
            notes[path] = Note(**json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError):
            remedy = "Delete it. The requests of that batch are then bought again."
            raise InputError("this note of a batch can't be read", remedy, Location(path)) from None
    return notes


def split(server: BatchServer, requests: Mapping[str, Request]) -> Iterator[dict[str, Request]]:
    """Yields the requests, by their ids, in as few parts as the API's limits allow."""
    part: dict[str, Request] = {}
    size = 0
    for item_id, request in requests.items():
        length = len(as_bytes(server.item(item_id, request))) + 1
        is_full = len(part) == server.api.most_requests or size + length > server.api.most_bytes
        if part and is_full:
            yield part
            part, size = {}, 0
        part[item_id] = request
        size += length
    yield part


class Job:
    """Its methods raise Fault or OSError, and leave the note as the next run needs it."""

    def __init__(self, server: BatchServer, note: Note, path: Path) -> None:
        self.server = server
        self.note = note
        self.path = path
        self.batch: Batch | None = None  # while the note has no id, this is only a likely one
        self._strangers: set[str] = set()  # those that were likely, and turned out to be others'

    @classmethod
    def new(cls, server: BatchServer, note: Note, folder: Path) -> "Job":
        return cls(server, note, folder / f"{uuid.uuid4().hex}.json")

    def send(self, requests: Mapping[str, Request]) -> None:
        server = self.server

        def items() -> Iterator[str]:
            for item_id, request in requests.items():
                yield server.item(item_id, request)

        def create() -> None:
            if self.path.exists() and self._find():  # the last attempt's response was lost
                return
            self._write()
            try:
                self.batch = server.read(server.api.create(server, items, self.note.upload))
            except Fault as fault:
                if isinstance(fault, RateLimited) or not fault.transient:  # it was turned away
                    self.discard()
                raise
            self.note.batch = self.batch.id
            self._write()

        self.note.upload = server.retrying(lambda: server.api.upload(server, items))
        listed = server.retrying(lambda: next(server.pages()))
        self.note.earlier = [batch.id for batch in listed]
        server.retrying(create)

    def refresh(self) -> Batch | None:
        """Asks the server how the batch stands. None means that it was never created."""
        batch_id = self.note.batch
        if self.batch:
            batch_id = self.batch.id
        if batch_id:
            self.batch = self.server.retrying(lambda: self.server.fetch(batch_id))
        else:
            self.server.retrying(self._find)
        return self.batch

    def collect(self, take: Callable[[str, JsonObject], None]) -> bool:
        """Hands over each answer of a batch that has ended. False if it was someone else's."""
        batch, own = self.batch, set(self.note.items)
        assert batch is not None

        def download() -> bool:
            for item in self.server.api.results(self.server, batch):
                if item.id not in own and not self.note.batch:
                    return False
                if item.id in own and item.body is not None:
                    take(item.id, item.body)
            return True

        if not batch.results or self.server.retrying(download):
            return True
        self._strangers.add(batch.id)
        self.batch = None
        return False

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)

    def _find(self) -> bool:
        self.batch = self._likeliest()
        if self.batch is None:
            time.sleep(LISTING_DELAY)
            self.batch = self._likeliest()
        if self.batch and self.note.upload:
            self.note.batch = self.batch.id
            self._write()
        return self.batch is not None

    def _likeliest(self) -> Batch | None:
        """Returns the oldest batch that is newer than the note, and is made as the note says.

        Without an upload there is only its size to go by, until its results show their ids.
        """
        found = None
        others = self._strangers.union(self.note.earlier)
        for page in self.server.pages():
            for batch in page:
                is_alike = batch.upload == self.note.upload
                if not self.note.upload:
                    is_alike = batch.total == len(self.note.items)
                if is_alike and batch.id not in others:
                    found = batch
            if any(batch.id in self.note.earlier for batch in page):
                break
        return found

    def _write(self) -> None:
        write_text(self.path, json.dumps(asdict(self.note)))
