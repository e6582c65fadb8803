"""What a batch API must tell misroute. An API's folder has its own facts, in `batches.py`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from misroute.core.jsontext import JsonObject

Pieces = Callable[[], Iterable[str]]  # gives a long text anew each time, so that nobody holds it


class Server(Protocol):
    """Each path follows the base URL. Each method raises Fault."""

    def get(self, path: str) -> JsonObject: ...

    def post(self, path: str, body: Pieces, content_type: str) -> JsonObject: ...

    def download(self, path_or_url: str) -> Iterator[JsonObject]:
        """Yields the objects of a file of JSON Lines."""

    def is_own(self, url: str) -> bool: ...


class Stage(StrEnum):
    RUNNING = "running"
    ENDED = "ended"  # though some of its requests may have failed or expired
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Batch:
    """A batch, as its server describes it."""

    id: str
    stage: Stage
    total: int  # requests; 0 until the server has counted them
    done: int
    results: str = ""  # where they are, in the API's own terms; empty if there are none
    upload: str = ""  # the id of the file that it was made of, if it was
    problem: str = ""  # the server's words on why it failed


@dataclass(frozen=True)
class Item:
    """What became of one request of a batch."""

    id: str
    body: JsonObject | None  # the response, unless the request failed or was never run


class BatchApi(ABC):
    most_requests: int
    most_bytes: int  # of all the items, with a separator after each
    path: str  # of the list of batches
    cursor: str  # the parameter that asks for the list's next page

    @abstractmethod
    def item(self, item_id: str, payload: str) -> str:
        """Returns a request as a batch holds it. The payload is JSON already."""

    def upload(self, server: Server, items: Pieces) -> str:
        """Sends the items ahead if the API wants that, which costs nothing. Returns their id."""
        return ""

    @abstractmethod
    def create(self, server: Server, items: Pieces, upload: str) -> JsonObject:
        """Starts the batch, and with it the bill. Returns the server's description of it."""

    @abstractmethod
    def read(self, described: JsonObject) -> Batch: ...

    @abstractmethod
    def results(self, server: Server, batch: Batch) -> Iterator[Item]:
        """Yields them in any order. A request that was never run may have none."""
