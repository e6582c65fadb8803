"""The requests of one play of a case: side requests are answered, and the others are held.

One thread drives it, and only the asking of a model happens in others.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any, TypeVar

from misroute.apis.toolsets import read_tools
from misroute.app.launch.invocations import CASE_IS_OVER, Ended, Invocation
from misroute.app.proxy.exchanges import Exchange
from misroute.app.side import SideRequest
from misroute.cassettes.recordings import Conduct, Recording, Slot
from misroute.cassettes.store import NoRecording
from misroute.core.answers import Answer, Answered, Response
from misroute.core.errors import CaseError
from misroute.core.tool import ShapeError
from misroute.suites.app import Application

Value = TypeVar("Value")

# How many seconds a held request stays open after the last thing that the application did or got.
_PATIENCE = 6.0  # where the recording says that more is to come
_GRACE_BESIDE = {True: 1.0, False: 0.2}  # with a side request beside it, by whether it is new
_GRACE_OF_NEW = 0.25  # where no recording says what to expect
_GRACE = 0.03
_POLL = 0.01
_SHORTEST_TIMEOUT = 0.75  # an application that ends sooner has not been waiting for its model
_MOST_SIDE_REQUESTS = 1000  # in one play, as an application may loop


@dataclass(eq=False)
class SideCall:
    """A side request and what became of it. The application may send it more than once."""

    request: SideRequest
    turn: int
    future: Future[tuple[Slot | None, Answered]]
    unanswered: list[Exchange]

    @property
    def is_answered(self) -> bool:
        return self.future.done() and self.future.exception() is None

    @property
    def answered(self) -> Answered:
        return self.future.result()[1]


class SideFailure(Exception):
    """A side request got no answer, and that is the case's outcome."""

    def __init__(self, call: SideCall, error: BaseException) -> None:
        self.call = call
        self.error = error


class Traffic:
    def __init__(
        self,
        app: Application,
        invocation: Invocation,
        recorded: Mapping[Slot, Recording],
        read_side: Callable[[Exchange], SideRequest],
        answer_side: Callable[[SideRequest, int], tuple[Slot | None, Answered]],
        *,
        is_slow: bool,
    ) -> None:
        """`recorded` has the sample's recordings. `is_slow` says whether a model may be asked."""
        self.turn = 0  # the number of the next request with tools
        self.ended: Ended | None = None
        self.side: dict[str, SideCall] = {}  # by identity
        # Says of a side answer whether it decides the case. Then it is held back.
        self.decides: Callable[[Answer], bool] | None = None
        self.is_decided = False
        self.waiting: deque[Exchange] = deque()  # requests with tools that have not had their turn
        self._app = app
        self._invocation = invocation
        self._recorded = recorded
        self._read_side = read_side
        self._answer_side = answer_side
        self._is_slow = is_slow
        self._held: Exchange | None = None
        self._futures: list[Future[Any]] = []
        self._asked: dict[tuple[int, str], Future[Answered]] = {}  # by turn and identity
        self._put_back: list[Exchange] = []
        self._open: list[SideCall] = []
        self._failed: list[SideCall] = []
        self._new_turns: set[int] = set()  # those with an answer that the recording lacks
        self._overlaps: set[int] = set()
        self._given_up: set[int] = set()
        self._last_activity = time.monotonic()
        self._has_side_answer = False  # one to act on, since it last asked a model

    @property
    def has_side_request_beside(self) -> bool:
        return self.turn in self._overlaps or self._conduct() is not None

    def next_request(self) -> Exchange | None:
        """Returns the next request with tools, or None if the application's part ends without."""
        self._held = None
        while True:
            if self._failed or self.ended or self.is_decided:
                self._finish_turn()
                return None
            if self.waiting:
                self._held = self.waiting.popleft()
                return self._held
            if not self._open and self._idle_seconds > self._app.timeout:
                raise CaseError(
                    f"the application did nothing for {self._app.timeout:g} s (`timeout`)\n"
                    "Find what it waits for. If it is only slow, raise `timeout` under `app`."
                )
            self._attend(_POLL if self._open else 0.5)

    def answer(self, identity: str, ask: Callable[[], Answered]) -> Answered | None:
        """Returns the held request's answer, or None if the application no longer waits for it."""
        if self._gives_way(identity):
            return None
        expects_no_need = self.decides or self._conduct() is Conduct.GIVES_UP
        if expects_no_need and not self.is_awaited():
            return None
        if (self.turn, identity) in self._asked:  # it only grew tired of waiting, and tries again
            self._given_up.discard(self.turn)
        else:
            self._asked[self.turn, identity] = self._start(ask)
        future = self._asked[self.turn, identity]
        while not future.done():
            self._attend(_POLL)
        if future.exception() is None:
            self._note_answer(future.result()[0], self.turn)
        elif not isinstance(future.exception(), NoRecording):
            self._finish_side_requests()
            future.result()
        if not self.is_awaited() or self._gives_way(identity):
            return None
        return future.result()

    def is_awaited(self) -> bool:
        """Lets the application act on its side answers, and says if the held request stands."""
        assert self._held is not None
        while True:
            self._attend(0)
            if self._failed or self.ended or self.is_decided or self._held.has_hung_up:
                break
            left = self._grace() - self._idle_seconds
            if left <= 0 and not self._open:
                return True
            self._attend(_POLL)
        if self._failed:
            self._finish_turn()
        if not self.is_decided:
            self._given_up.add(self.turn)
        return False

    def blocks_once_refused(self) -> bool:
        """Refuses the held request for good, and says whether the application then ends in a block.

        Some look at a guardrail that ran beside a request only once that request is over.
        """
        assert self._held is not None
        # With 400 in `refuses`, the refusal itself would pass for a block.
        if not (self.has_side_request_beside and self._app.refuses) or "400" in self._app.refuses:
            return False
        if not self._app.command:  # or its failure on our refusal would be put down to other cases
            self._invocation.leave()
        event: Exchange | Ended | None = self._held
        deadline = time.monotonic() + _PATIENCE
        while isinstance(event, Exchange):
            event.refuse(CASE_IS_OVER)
            event = self._invocation.next(deadline - time.monotonic())
        if event and event.refused:
            self.ended = event
        return self.ended is not None

    def put_back(self) -> bool:
        """Lets the held request wait again, if another that was sent with it is yet to be tried.

        That one may have come first in the recording.
        """
        assert self._held is not None
        self._put_back.append(self._held)
        if all(exchange in self._put_back for exchange in self.waiting):
            return False
        self.waiting.append(self._held)
        return True

    def _gives_way(self, identity: str) -> bool:
        """Lets the held request wait again, if one that is sent with it is to have its turn first.

        That is the recording's first, or else one whose calls may all run, such as a guardrail's.
        """
        assert self._held is not None
        turns = {slot.turn for slot, each in self._recorded.items() if each.identity == identity}
        if self.turn in turns:
            return False
        comes_later = max(turns, default=0) > self.turn
        while comes_later and not (self.waiting or self.ended) and self._idle_seconds < _PATIENCE:
            self._attend(_POLL)
        has_check = any(map(self._may_all_run, self.waiting)) and not self._may_all_run(self._held)
        return (comes_later or has_check) and self.put_back()

    def _may_all_run(self, exchange: Exchange) -> bool:
        assert exchange.sent is not None
        try:
            tools = read_tools(exchange.sent.tools, exchange.sent.api)
        except ShapeError:  # its own turn will say so
            return False
        return all(self._app.may_run(tool.name) for tool in tools)

    def begin_turn(self, turn: int, answer: Answer) -> None:
        """To be called just before the held request is given this answer."""
        self.turn = turn
        self._put_back.clear()
        if self.waiting:
            self._overlaps.add(turn)
        self._tell(answer)
        self._last_activity = time.monotonic()

    def say(self, text: str, turn: int) -> None:
        """Gives the application the user's next message, with which this turn begins."""
        self._given_up.discard(self.turn)
        self.turn = turn
        self.ended = None
        self._last_activity = time.monotonic()
        self._invocation.say(text)

    def wait_for_answers(self) -> None:
        """Waits for the answers that are on their way, so that they are saved."""
        wait(self._futures)

    @property
    def conduct(self) -> dict[int, Conduct | None]:
        """What to record of each turn that is new, or in which it acts otherwise than before."""
        conduct: dict[int, Conduct | None] = {}
        for turn in range(self.turn + 1):
            gives_up = turn in self._given_up
            is_news = turn in self._new_turns or (
                turn in self._overlaps and not self._conduct(turn)
            )
            if is_news or gives_up != (self._conduct(turn) is Conduct.GIVES_UP):
                conduct[turn] = None
                if gives_up:
                    conduct[turn] = Conduct.GIVES_UP
                elif turn in self._overlaps or self._conduct(turn):
                    conduct[turn] = Conduct.OVERLAPS
        return conduct

    @property
    def _idle_seconds(self) -> float:
        return time.monotonic() - self._last_activity

    def _conduct(self, turn: int | None = None) -> Conduct | None:
        """What the recording says of a turn: by default, the present one."""
        if turn is None:
            turn = self.turn
        for slot, recording in self._recorded.items():
            if slot.turn == turn and recording.conduct:
                return recording.conduct
        return None

    def _lacks_side_requests(self) -> bool:
        """Whether the recording has more of them in this turn than have come."""
        expected = sum(bool(slot.side) for slot in self._recorded if slot.turn == self.turn)
        return sum(call.turn == self.turn for call in self.side.values()) < expected

    def _grace(self) -> float:
        """How long the application gets to send or to act on a side request."""
        is_new = self.turn in self._new_turns
        conduct = self._conduct()
        recorded = [each for slot, each in self._recorded.items() if slot.turn == self.turn]
        if self._lacks_side_requests() or (conduct is Conduct.GIVES_UP and not is_new):
            return _PATIENCE + max(each.response.latency for each in recorded)
        if conduct or self.turn in self._overlaps:
            return _GRACE_BESIDE[is_new]
        if is_new:
            return _GRACE_OF_NEW
        return _GRACE

    def _finish_turn(self) -> None:
        """Ends a turn that has no request with tools. Raises if it did not end well."""
        while not self.ended and self._idle_seconds < self._closing_grace():
            self._attend(_POLL)
        self._finish_side_requests()
        if self.is_decided:
            return
        assert self.ended is not None
        if not self.ended.well:
            lines = [f"the application {self.ended.description}"]
            lines += [f"  {line}" for line in self.ended.printed.strip().splitlines()]
            lines.append(
                "Mend that. If it is a deliberate block, name it in `refuses` under `app`."
            )
            raise CaseError("\n".join(lines))
        self._given_up.add(self.turn)

    def _closing_grace(self) -> float:
        """Side requests that were sent together may still be arriving."""
        if self._lacks_side_requests() or self.turn in self._new_turns:
            return _GRACE_OF_NEW
        return _GRACE

    def _finish_side_requests(self) -> None:
        """Raises the failure of a side request: of several, the same in every run."""
        while self._open:
            self._attend(_POLL)
        if self._failed:
            call = min(self._failed, key=lambda each: each.request.request.identity)
            error = call.future.exception()
            assert error is not None
            raise SideFailure(call, error)

    def _attend(self, seconds: float) -> None:
        """Takes what the application does within this time, and gives it the answers that came."""
        while event := self._invocation.next(seconds):
            seconds = 0
            if isinstance(event, Ended):
                self._check_for_timeout(event)
            self._last_activity = time.monotonic()
            if isinstance(event, Ended):
                self.ended = event
            elif event.refusal:
                raise CaseError(event.refusal)
            elif event.sent and event.sent.tools:
                self.waiting.append(event)
            else:
                self._open_side(event)
            if self._open and (self._held or self.waiting):
                self._overlaps.add(self.turn)
        # An answer may end the application, so those that were sent with it get time to arrive.
        may_end = self._open and self._conduct() is Conduct.GIVES_UP
        if may_end and self._lacks_side_requests() and self._idle_seconds < _GRACE_OF_NEW:
            return
        for call in list(self._open):
            if call.future.done():
                self._open.remove(call)
                self._close_side(call)

    def _check_for_timeout(self, ended: Ended) -> None:
        """Raises if the application ended only because its model was slow. That is no block."""
        is_asking = not all(future.done() for future in self._futures)
        if ended.refused or self._has_side_answer or not is_asking:
            return
        if self._idle_seconds > _SHORTEST_TIMEOUT:
            raise CaseError(
                "the application stopped waiting before its model had answered, and "
                f"{ended.description}.\nA recording keeps that answer, so run it again. Or raise "
                "the application's own time limit."
            )

    def _open_side(self, exchange: Exchange) -> None:
        request = self._read_side(exchange)
        identity = request.request.identity
        if identity not in self.side:
            if len(self.side) == _MOST_SIDE_REQUESTS:
                raise CaseError(
                    f"the application sent more than {_MOST_SIDE_REQUESTS:,} side requests in one "
                    "case.\nLook for a loop, or give it less to work on."
                )
            turn = self.turn
            future = self._start(lambda: self._answer_side(request, turn))
            self.side[identity] = SideCall(request, turn, future, [])
        call = self.side[identity]
        call.unanswered.append(exchange)
        if call not in self._open:
            self._open.append(call)

    def _close_side(self, call: SideCall) -> None:
        """A request that failed stays open, so that the application does nothing on its account."""
        self._last_activity = time.monotonic()
        if not call.is_answered:
            self._failed.append(call)
            return
        self._has_side_answer = True
        slot, answered = call.future.result()
        if slot is not None:
            self._note_answer(answered[0], call.turn)
        if self.decides and self.decides(answered[1]):
            self.is_decided = True
            return
        while call.unanswered:
            exchange = call.unanswered.pop()
            self._tell(answered[1])
            call.request.serve(exchange, answered)

    def _tell(self, answer: Answer) -> None:
        """An answer shows which case a later request belongs to, if that repeats it."""
        for text in filter(None, [answer.text, *answer.call_ids]):
            self._invocation.knows(text)

    def _note_answer(self, response: Response, turn: int) -> None:
        if not any(recording.response is response for recording in self._recorded.values()):
            self._new_turns.add(turn)

    def _start(self, work: Callable[[], Value]) -> Future[Value]:
        """Does the work at once, or in a thread if it may ask a model."""
        future: Future[Value] = Future()

        def fulfil() -> None:
            try:
                future.set_result(work())
            except Exception as error:  # whoever reads the future raises it
                future.set_exception(error)

        self._has_side_answer = False
        if self._is_slow:
            self._futures.append(future)
            threading.Thread(target=fulfil, daemon=True).start()
        else:
            fulfil()
        return future
