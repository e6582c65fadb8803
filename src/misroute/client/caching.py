"""Has a provider cache the prefixes that requests share: marks them, and sends one request first.

A cache entry can be read only once the response that wrote it has begun. Requests that go out
together would each pay to write it.
"""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from misroute.apis.cost.caching import Marks
from misroute.apis.faults import Fault, FaultKind
from misroute.apis.request import Request
from misroute.apis.toolsets import serialise
from misroute.core.answers import Answered
from misroute.core.errors import Location
from misroute.core.jsontext import compact, digest
from misroute.core.models import Model
from misroute.core.text import estimate_tokens

_LIFETIME = 300  # seconds for which every provider keeps an entry that is not read
_UNDERCOUNT = 1.25  # a model may count so many times the tokens that are estimated
_MOST_FAILURES = 2  # requests that go alone and fail, before the others stop waiting
_FEWEST_TO_JUDGE = 3  # requests that should have read the cache

# Given a label's first request with a long prefix, yields those that are still to be sent.
Foresight = Callable[[Request], Iterable[Request]]


@dataclass(frozen=True)
class Prefix:
    """A request's tools, alone or with its system prompt."""

    server: str  # with the model
    tools: str  # a hash
    system: str  # a hash, or "" if it ends after the tools
    tokens: int = field(compare=False)  # an estimate
    firsts: int = field(compare=False)  # as in Caching


def prefixes_of(request: Request) -> list[Prefix]:
    """Returns those that the model can cache, the shorter one first."""
    caching = request.caching
    if caching is None:
        return []
    server, tools, tokens = _server(request), "", 0
    prefixes = []
    if request.tools:
        serialised = serialise(request.tools, request.api)
        tools, tokens = serialised.hash, estimate_tokens(serialised.text)
        if caching.marks_tools:
            prefixes.append(Prefix(server, tools, "", tokens, caching.firsts))
    if system := caching.system(request.body):
        text = compact(system)
        tokens += estimate_tokens(text)
        prefixes.append(Prefix(server, tools, digest(text), tokens, caching.firsts))
    return [each for each in prefixes if each.tokens * _UNDERCOUNT >= caching.shortest]


def worth_caching(prefixes: list[Prefix], uses: Counter[Prefix]) -> list[Prefix]:
    """Returns those that several requests share, and that a longer one doesn't make needless."""
    shared = [prefix for prefix in prefixes if uses[prefix] > 1]
    if len(shared) == 2 and uses[shared[0]] <= uses[shared[1]]:
        return shared[1:]
    return shared


def with_marks(request: Request, shared: list[Prefix]) -> Request:
    """Returns the request with these of its prefixes marked."""
    tools = any(not prefix.system for prefix in shared)
    system = any(prefix.system for prefix in shared)
    key = ""
    if shared:
        key = "misroute-" + (shared[0].tools or shared[0].system)
    return replace(request, marks=Marks(tools, system, key))


class PromptCache:
    """What the providers hold in their caches for one run. Safe to share between threads."""

    def __init__(self) -> None:
        self._foresights: dict[Location, list[Foresight]] = defaultdict(list)  # by the label
        self._foreseen: Counter[Prefix] = Counter()
        self._seen: Counter[Prefix] = Counter()
        self._being_written: set[Prefix] = set()
        self._failures: Counter[Prefix] = Counter()
        self._answered_at: dict[Prefix, list[float]] = defaultdict(list)
        self._takes_marks: set[tuple[str, bool]] = set()  # servers, and whether tools were marked
        self._refusers: dict[str, str] = {}  # by the server: the label that found out
        self._hits: dict[str, list[bool]] = defaultdict(list)  # by label
        self._changed = threading.Condition()

    def expect(self, model: Model, foresight: Foresight) -> None:
        """Takes word of requests to come. It looks at them only if a prefix is long enough."""
        with self._changed:
            self._foresights[model.at].append(foresight)

    def ask(self, model: Model, request: Request, ask: Callable[[Request], Answered]) -> Answered:
        """Calls `ask` with the marked request, when its turn has come."""
        prefixes = prefixes_of(request) if model.settings.cache else []
        if not prefixes:
            return ask(request)
        shared = self._shared(model, request, prefixes)
        with self._turn(shared) as is_cached:
            response, answer = ask(with_marks(request, shared))
        if is_cached and answer.usage and prefixes[0].server not in self._refusers:
            wanted = min(shared[-1].tokens, answer.usage.input)
            self._hits[model.label].append(answer.usage.cached_input > wanted / 4)
        return response, answer

    def send(self, model: Model, request: Request, send: Callable[[Request], Answered]) -> Answered:
        """Makes one attempt. If the marks may be what is rejected, it is made again without."""
        if request.marks is None:
            return send(request)
        server, plain = _server(request), replace(request, marks=None)
        if server in self._refusers:
            return send(plain)
        kind = (server, request.marks.tools)
        try:
            answered = send(request)
        except Fault as fault:
            is_suspect = fault.kind is FaultKind.REJECTED and kind not in self._takes_marks
            names_marks = "cach" in fault.detail.lower()
            if not (names_marks or (is_suspect and not fault.fatal)):
                raise
            if plain.payload == request.payload:
                raise
        else:
            if request.marks.key:
                self._takes_marks.add(kind)
            return answered
        answered = send(plain)
        self._refusers.setdefault(server, model.label)
        return answered

    @property
    def notes(self) -> list[str]:
        """Says where caching saved less than it should have."""
        notes = []
        for label in sorted(set(self._refusers.values())):
            notes.append(
                f"The server of {label} rejects the marks for prompt caching, so it was asked "
                "without them. `cache: false` on that model saves the first try."
            )
        for label, hits in sorted(self._hits.items()):
            if len(hits) >= _FEWEST_TO_JUDGE and sum(hits) < len(hits) / 2:
                notes.append(
                    f"The cached share is low: {label} read {sum(hits):,} of {len(hits):,} "
                    "repeated prompts from its cache. Check that a gateway passes the marks for "
                    "prompt caching on, or set `cache: false` on that model."
                )
        return notes

    def _shared(self, model: Model, request: Request, prefixes: list[Prefix]) -> list[Prefix]:
        """A prefix that nobody foresaw counts as shared when it comes a second time."""
        with self._changed:
            if request.tools:
                for foresight in self._foresights.pop(model.at, []):
                    for coming in foresight(request):
                        self._foreseen.update(dict.fromkeys(prefixes_of(coming), coming.repeats))
            uses: Counter[Prefix] = Counter()
            for prefix in prefixes:
                uses[prefix] = max(self._foreseen[prefix], self._seen[prefix] + request.repeats)
            self._seen.update(prefixes)
        return worth_caching(prefixes, uses)

    @contextmanager
    def _turn(self, shared: list[Prefix]) -> Iterator[bool]:
        """Waits while another request writes one of these. Yields whether all are cached."""
        with self._changed:
            self._changed.wait_for(lambda: self._being_written.isdisjoint(shared))
            cold = [each for each in shared if not self._is_cached(each)]
            own = [each for each in cold if self._failures[each] < _MOST_FAILURES]
            self._being_written.update(own)
        try:
            yield bool(shared) and not cold
        except BaseException:
            with self._changed:
                self._failures.update(own)
            raise
        else:
            with self._changed:
                for prefix in shared:
                    self._answered_at[prefix].append(time.monotonic())
        finally:
            with self._changed:
                self._being_written.difference_update(own)
                self._changed.notify_all()

    def _is_cached(self, prefix: Prefix) -> bool:
        times = self._answered_at[prefix]
        return len(times) >= prefix.firsts and time.monotonic() - times[-1] < _LIFETIME


def _server(request: Request) -> str:
    address = request.destination.base_url if request.destination else ""
    return digest(compact([request.url, address, request.body.get("model")]))
