"""`serve` and `function`: one process holds many cases, and each request is tied to its own.

Cases go in together only if their requests can be told apart. Where a request still can't be
placed, those cases are played again alone.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from misroute.app.launch.callers import Caller, Function, Service, await_ready
from misroute.app.launch.command import NewProcess
from misroute.app.launch.evidence import Evidence, Told, Words
from misroute.app.launch.probing import Startup, failure, is_of_probe
from misroute.app.launch.process import RUN_IS_OVER, Process, describe_exit
from misroute.app.launch.visits import CASE_IS_OVER, Ambiguous, Ended, Visit
from misroute.app.proxy.exchanges import Exchange
from misroute.core.errors import InputError
from misroute.core.jsontext import JsonObject
from misroute.suites.app import Application

_MOST_MIX_UPS = 3  # after these, cases go one at a time
_MOST_FALSE_SUSPICIONS = 2  # after these, an earlier prompt in a request is taken for an example
_MOST_RETRIES = 20  # of a case that is over, before its process is replaced
_SECONDS_TO_RETURN = 10  # for a call whose requests were refused


class _ResidentVisit(Visit):
    def __init__(self, resident: "Resident", prompt: str, case_input: JsonObject) -> None:
        super().__init__(prompt, case_input)
        self.told = Told(self.id, prompt, case_input)
        self.is_probe = False
        self.is_alone = False  # no other case may go in beside it
        self.had_company = False
        self.has_asked = False
        self.may_have_lost_request = False  # the last one was refused as an earlier case's
        self.retries = 0
        self.is_done = threading.Event()  # its call has returned, or is waited for no longer
        self._resident = resident

    def next(self, timeout: float) -> Exchange | Ended | None:
        event = super().next(timeout)
        if event is None and self.had_company and self.idle_seconds >= self._resident.patience:
            self._resident.play_alone(self)  # it may only have been queued behind the others
            return super().next(0)
        return event

    def knows(self, text: str) -> None:
        self._resident.tell(self, text)

    def say(self, text: str) -> None:
        self.knows(text)
        self._resident.call(self, text)


class Resident:
    def __init__(self, app: Application, new_process: NewProcess, startup: Startup) -> None:
        self.patience = app.timeout * 0.9  # the caller's own clock may have started earlier
        self._app = app
        self._new_process = new_process
        self._startup = startup
        self._evidence = Evidence()
        self._changed = threading.Condition()  # guards the evidence, and all below
        self._inside: list[_ResidentVisit] = []
        self._waiting_alone = 0
        self._mix_ups = 0
        self._failure: InputError | None = None
        self._process: Process | None = None
        self._caller: Caller | None = None  # None until the process is ready
        self._is_spent = True  # the next case needs a new process
        self._needing_new_process: set[str] = set()  # prompts
        self._suspects: set[str] = set()  # earlier prompts that turned up in a later request

    @contextmanager
    def visit(
        self, prompt: str, case_input: JsonObject, *, alone: bool, is_probe: bool = False
    ) -> Iterator[Visit]:
        visit = _ResidentVisit(self, prompt, case_input)
        visit.is_probe = is_probe
        visit.is_done.set()
        needs_process = self._admit(visit, alone or is_probe)
        try:
            if needs_process:
                self._replace_process()
            visit.process = self._process
            self.call(visit, prompt)
            yield visit
        except KeyboardInterrupt:
            self._give_up_on(visit)
            raise
        finally:
            self._dismiss(visit)

    def call(self, visit: _ResidentVisit, prompt: str) -> None:
        with self._changed:
            caller = self._caller
            if caller is None or not visit.is_active:
                return  # the process has died, and the visit has been told
            visit.is_done.clear()
        try:
            caller.call(visit, prompt, partial(self._on_end, visit))
        except InputError:
            visit.is_done.set()
            raise

    def tell(self, visit: _ResidentVisit, text: str) -> None:
        with self._changed:
            self._evidence.tell(visit.told, text)

    def play_alone(self, visit: _ResidentVisit) -> None:
        with self._changed:
            self._mix_up([visit])

    def close(self) -> None:
        with self._changed:
            self._fail(InputError(RUN_IS_OVER, "Start it again.", self._app.at))
        if self._process:
            self._process.close()

    # Going in and out

    def _admit(self, visit: _ResidentVisit, alone: bool) -> bool:
        """Waits until the case may go in. Returns whether it must first start a new process."""
        told = visit.told
        with self._changed:
            has_clue = self._evidence.is_clue(told.prompt)
            if has_clue:
                told.clues.append(told.prompt)
            visit.is_alone = alone or not (has_clue or self._evidence.shows_id)
            self._waiting_alone += visit.is_alone
            try:
                self._changed.wait_for(lambda: self._failure or self._has_room_for(visit))
            finally:
                self._waiting_alone -= visit.is_alone
            if self._failure:
                raise self._failure
            needs_process = self._needs_new_process(visit)
            if needs_process:
                self._caller = None
                self._is_spent = False
                self._needing_new_process.discard(told.prompt)
                self._evidence.forget_past()
            for other in self._inside:
                other.had_company = visit.had_company = True
            self._inside.append(visit)
            if visit.is_alone:
                self._changed.notify_all()
            return needs_process

    def _has_room_for(self, visit: _ResidentVisit) -> bool:
        if self._waiting_alone and not visit.is_alone:
            return False
        if not self._inside:
            return True
        if visit.is_alone or self._caller is None or self._mix_ups >= _MOST_MIX_UPS:
            return False
        for other in self._inside:
            if other.is_alone or (visit.told.resembles(other.told) and not self._evidence.shows_id):
                return False
        return not self._needs_new_process(visit)

    def _needs_new_process(self, visit: _ResidentVisit) -> bool:
        """With one history for all its users, an application needs a new process for each case.

        It is suspected of that until a new process too sends the earlier prompt.
        """
        if self._is_spent or visit.told.prompt in self._needing_new_process:
            return True
        return not all(map(self._evidence.is_own_text, self._suspects))

    def _replace_process(self) -> None:
        old, process = self._process, self._new_process(self._on_exchange)
        with self._changed:
            self._process = process
        if old:
            old.close()
        try:
            caller: Caller = (Service if self._app.serve else Function)(self._app, process)
            caller.start(partial(self._on_exit, process))
            await_ready(self._app, caller, process, self._startup)
        except InputError as error:
            with self._changed:
                self._fail(error)
            raise
        with self._changed:
            self._caller = caller
            self._changed.notify_all()
        if process.has_exited() and process.popen:
            self._on_exit(process, process.popen.returncode)

    def _dismiss(self, visit: _ResidentVisit) -> None:
        """The case stays inside until its call has returned, as it may send more requests."""
        visit.leave()
        seconds = min(_SECONDS_TO_RETURN, self._app.timeout)
        try:
            if not visit.is_done.wait(seconds):
                self._give_up_on(visit)
        finally:
            with self._changed:
                self._inside.remove(visit)
                self._evidence.remember(visit.told)
                self._changed.notify_all()

    def _give_up_on(self, visit: _ResidentVisit) -> None:
        self._is_spent = True
        visit.is_done.set()

    # What the application does

    def _on_exchange(self, exchange: Exchange) -> None:
        words = Words(exchange)
        with self._changed:
            is_startup = self._is_startup(exchange)
            if is_startup:
                self._evidence.learn_own(words.lines)
        if is_startup:
            self._startup.take(exchange)
        elif not self._startup.take_if_repeated(exchange):
            with self._changed:
                owner = self._owner(words)
            if owner:
                owner.deliver(exchange)
            else:
                exchange.refuse(CASE_IS_OVER)

    def _is_startup(self, exchange: Exchange) -> bool:
        if len(self._inside) != 1:
            return False
        visit = self._inside[0]
        if visit.process is None:
            return not self._is_spent  # or it comes from the process that has just died
        return visit.is_probe and not visit.has_asked and not is_of_probe(exchange, visit)

    def _owner(self, words: Words) -> _ResidentVisit | None:
        inside = [visit.told for visit in self._inside]
        owners = self._evidence.owners(words, inside)
        past = self._evidence.past_clues(words, inside)
        if owners is None and past:  # a retry, or a background task
            for visit in self._inside:
                visit.may_have_lost_request = True
            return None
        candidates = self._inside
        if owners:
            candidates = [visit for visit in self._inside if visit.told in owners]
        if len(candidates) != 1:
            self._mix_up(candidates)
            return None
        owner = candidates[0]
        owner.has_asked = True
        owner.may_have_lost_request = False
        if not owner.is_active:
            owner.retries += 1
            if owner.retries > _MOST_RETRIES:
                self._give_up_on(owner)
            return None
        inherited = [clue for clue, is_from_user in past.items() if is_from_user]
        if inherited and len(self._suspects) < _MOST_FALSE_SUSPICIONS:
            self._suspects.add(inherited[0])
            self._start_afresh(owner)
            return None
        self._evidence.learn(words, owner.told)
        return owner

    def _mix_up(self, visits: list[_ResidentVisit]) -> None:
        active = [visit for visit in visits if visit.is_active]
        self._mix_ups += bool(active)
        for visit in active:
            visit.interrupt(Ambiguous())

    def _start_afresh(self, visit: _ResidentVisit) -> None:
        self._needing_new_process.add(visit.told.prompt)
        visit.interrupt(Ambiguous())

    def _on_end(self, visit: _ResidentVisit, ended: Ended) -> None:
        with self._changed:
            if visit.is_active and visit.may_have_lost_request:
                self._start_afresh(visit)
            elif visit.had_company and not ended.well:  # it may not bear two calls at once
                self._mix_up([visit])
            visit.is_done.set()
        visit.end(ended)

    def _on_exit(self, process: Process, status: int) -> None:
        with self._changed:
            if process is not self._process or self._caller is None:
                return
            self._caller = None
            self._is_spent = True
            # An error that nothing catches ends a Node service, and our refusal is such an error.
            printed = process.printed()
            was_refused = any(visit.was_refused or not visit.is_active for visit in self._inside)
            if not was_refused and CASE_IS_OVER not in printed:
                problem = f"{describe_exit(status)} in the middle of the run"
                remedy = "Mend what made it stop. Answers that were recorded so far are kept."
                self._fail(failure(self._app, problem, printed, remedy))
                return
            self._mix_ups = _MOST_MIX_UPS
            self._mix_up(self._inside)
            for visit in self._inside:
                visit.is_done.set()

    def _fail(self, error: InputError) -> None:
        self._failure = self._failure or error
        for visit in self._inside:
            visit.interrupt(self._failure)
            visit.is_done.set()
        self._changed.notify_all()
