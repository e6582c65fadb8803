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
from misroute.app.launch.invocations import CASE_IS_OVER, Ambiguous, Ended, Invocation
from misroute.app.launch.probing import Startup, failure, is_of_probe
from misroute.app.launch.process import RUN_IS_OVER, Process, describe_exit
from misroute.app.proxy.exchanges import Exchange
from misroute.core.errors import InputError
from misroute.core.jsontext import JsonObject
from misroute.suites.app import Application

_MOST_MIX_UPS = 3  # after these, cases go one at a time
_MOST_FALSE_SUSPICIONS = 2  # after these, an earlier prompt in a request is taken for an example
_MOST_RETRIES = 20  # of a case that is over, before its process is replaced
_SECONDS_TO_RETURN = 10  # for a call whose requests were refused


class _ResidentInvocation(Invocation):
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
        self._inside: list[_ResidentInvocation] = []
        self._waiting_alone = 0
        self._mix_ups = 0
        self._failure: InputError | None = None
        self._process: Process | None = None
        self._caller: Caller | None = None  # None until the process is ready
        self._is_spent = True  # the next case needs a new process
        self._needing_new_process: set[str] = set()  # prompts
        self._suspects: set[str] = set()  # earlier prompts that turned up in a later request

    @contextmanager
    def invoke(
        self, prompt: str, case_input: JsonObject, *, alone: bool, is_probe: bool = False
    ) -> Iterator[Invocation]:
        invocation = _ResidentInvocation(self, prompt, case_input)
        invocation.is_probe = is_probe
        invocation.is_done.set()
        needs_process = self._admit(invocation, alone or is_probe)
        try:
            if needs_process:
                self._replace_process()
            invocation.process = self._process
            self.call(invocation, prompt)
            yield invocation
        except KeyboardInterrupt:
            self._give_up_on(invocation)
            raise
        finally:
            self._dismiss(invocation)

    def call(self, invocation: _ResidentInvocation, prompt: str) -> None:
        with self._changed:
            caller = self._caller
            if caller is None or not invocation.is_active:
                return  # the process has died, and the invocation has been told
            invocation.is_done.clear()
        try:
            caller.call(invocation, prompt, partial(self._on_end, invocation))
        except InputError:
            invocation.is_done.set()
            raise

    def tell(self, invocation: _ResidentInvocation, text: str) -> None:
        with self._changed:
            self._evidence.tell(invocation.told, text)

    def play_alone(self, invocation: _ResidentInvocation) -> None:
        with self._changed:
            self._mix_up([invocation])

    def close(self) -> None:
        with self._changed:
            self._fail(InputError(RUN_IS_OVER, "Start it again.", self._app.at))
        if self._process:
            self._process.close()

    # Going in and out

    def _admit(self, invocation: _ResidentInvocation, alone: bool) -> bool:
        """Waits until the case may go in. Returns whether it must first start a new process."""
        told = invocation.told
        with self._changed:
            has_clue = self._evidence.is_clue(told.prompt)
            if has_clue:
                told.clues.append(told.prompt)
            invocation.is_alone = alone or not (has_clue or self._evidence.shows_id)
            self._waiting_alone += invocation.is_alone
            try:
                self._changed.wait_for(lambda: self._failure or self._has_room_for(invocation))
            finally:
                self._waiting_alone -= invocation.is_alone
            if self._failure:
                raise self._failure
            needs_process = self._needs_new_process(invocation)
            if needs_process:
                self._caller = None
                self._is_spent = False
                self._needing_new_process.discard(told.prompt)
                self._evidence.forget_past()
            for other in self._inside:
                other.had_company = invocation.had_company = True
            self._inside.append(invocation)
            if invocation.is_alone:
                self._changed.notify_all()
            return needs_process

    def _has_room_for(self, invocation: _ResidentInvocation) -> bool:
        if self._waiting_alone and not invocation.is_alone:
            return False
        if not self._inside:
            return True
        if invocation.is_alone or self._caller is None or self._mix_ups >= _MOST_MIX_UPS:
            return False
        for other in self._inside:
            if other.is_alone or (
                invocation.told.resembles(other.told) and not self._evidence.shows_id
            ):
                return False
        return not self._needs_new_process(invocation)

    def _needs_new_process(self, invocation: _ResidentInvocation) -> bool:
        """With one history for all its users, an application needs a new process for each case.

        It is suspected of that until a new process too sends the earlier prompt.
        """
        if self._is_spent or invocation.told.prompt in self._needing_new_process:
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

    def _dismiss(self, invocation: _ResidentInvocation) -> None:
        """The case stays inside until its call has returned, as it may send more requests."""
        invocation.leave()
        seconds = min(_SECONDS_TO_RETURN, self._app.timeout)
        try:
            if not invocation.is_done.wait(seconds):
                self._give_up_on(invocation)
        finally:
            with self._changed:
                self._inside.remove(invocation)
                self._evidence.remember(invocation.told)
                self._changed.notify_all()

    def _give_up_on(self, invocation: _ResidentInvocation) -> None:
        self._is_spent = True
        invocation.is_done.set()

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
        invocation = self._inside[0]
        if invocation.process is None:
            return not self._is_spent  # or it comes from the process that has just died
        return (
            invocation.is_probe
            and not invocation.has_asked
            and not is_of_probe(exchange, invocation)
        )

    def _owner(self, words: Words) -> _ResidentInvocation | None:
        inside = [invocation.told for invocation in self._inside]
        owners = self._evidence.owners(words, inside)
        past = self._evidence.past_clues(words, inside)
        if owners is None and past:  # a retry, or a background task
            for invocation in self._inside:
                invocation.may_have_lost_request = True
            return None
        candidates = self._inside
        if owners:
            candidates = [invocation for invocation in self._inside if invocation.told in owners]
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

    def _mix_up(self, invocations: list[_ResidentInvocation]) -> None:
        active = [invocation for invocation in invocations if invocation.is_active]
        self._mix_ups += bool(active)
        for invocation in active:
            invocation.interrupt(Ambiguous())

    def _start_afresh(self, invocation: _ResidentInvocation) -> None:
        self._needing_new_process.add(invocation.told.prompt)
        invocation.interrupt(Ambiguous())

    def _on_end(self, invocation: _ResidentInvocation, ended: Ended) -> None:
        with self._changed:
            if invocation.is_active and invocation.may_have_lost_request:
                self._start_afresh(invocation)
            elif invocation.had_company and not ended.well:  # it may not bear two calls at once
                self._mix_up([invocation])
            invocation.is_done.set()
        invocation.end(ended)

    def _on_exit(self, process: Process, status: int) -> None:
        with self._changed:
            if process is not self._process or self._caller is None:
                return
            self._caller = None
            self._is_spent = True
            # An error that nothing catches ends a Node service, and our refusal is such an error.
            printed = process.printed()
            was_refused = any(
                invocation.was_refused or not invocation.is_active for invocation in self._inside
            )
            if not was_refused and CASE_IS_OVER not in printed:
                problem = f"{describe_exit(status)} in the middle of the run"
                remedy = "Mend what made it stop. Answers that were recorded so far are kept."
                self._fail(failure(self._app, problem, printed, remedy))
                return
            self._mix_ups = _MOST_MIX_UPS
            self._mix_up(self._inside)
            for invocation in self._inside:
                invocation.is_done.set()

    def _fail(self, error: InputError) -> None:
        self._failure = self._failure or error
        for invocation in self._inside:
            invocation.interrupt(self._failure)
            invocation.is_done.set()
        self._changed.notify_all()
