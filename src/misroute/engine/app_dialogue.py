"""Plays one sample through an application, for as long as the application is in the case."""

from dataclasses import dataclass, replace
from functools import partial

from misroute.apis.conversation import PastAnswer
from misroute.apis.request import Request
from misroute.app.agents import Agents
from misroute.app.framing import Framer, Past
from misroute.app.launch.invocations import Invocation
from misroute.app.proxy.exchanges import Exchange
from misroute.app.side import SideRequest, as_meant, check_servers, read_side, serve
from misroute.app.traffic import SideFailure, Traffic
from misroute.cassettes.recordings import Slot
from misroute.cassettes.side_answers import SideAnswers
from misroute.cassettes.store import AnswerStore, NoRecording
from misroute.core.answers import Answer, Answered, Call, Outcome
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError, InputError
from misroute.core.matchers import Matcher
from misroute.core.models import Model
from misroute.core.results import Key, Shortlist
from misroute.core.steps import Step
from misroute.core.trials import Setup, Trial
from misroute.engine.dialogue import LATER_MESSAGE, Ask, Dialogue, Played, Run
from misroute.judging.output import judge_output
from misroute.judging.progress import StepProgress
from misroute.suites.models import CaseParams
from misroute.suites.trials import Patches

_UNSEEN_BLOCK = (
    "a guardrail runs beside the Agents SDK's `run_streamed`, where misroute can't see it block. "
    "So a case may pass although its prompt is blocked. Check the guardrail's answer with "
    "`output` in each case, or give the guardrail `run_in_parallel=False`."
)


@dataclass(frozen=True)
class Stage:
    """What the samples of one suite and variant share."""

    store: AnswerStore
    side_answers: SideAnswers
    framer: Framer
    agents: Agents
    params: CaseParams
    patches: Patches
    label: Model


@dataclass(frozen=True)
class _Held:
    """A request with tools that the application waits to have answered."""

    exchange: Exchange
    own: Setup  # before the case's settings and the variant's patches
    bare: Setup  # without the earlier turns
    whole: Setup | None  # None if the label's API can't be told those turns as they were sent


class _Withdrawn(Exception):
    """The application no longer waits for the held request, so that doesn't count."""


class AppDialogue(Dialogue):
    def __init__(
        self,
        trial: Trial,
        ask: Ask,
        run: Run,
        stage: Stage,
        invocation: Invocation,
        cassette: Key,
        number: int,
    ) -> None:
        super().__init__(trial, ask, run)
        self._stage = stage
        self._app = stage.agents.app
        self._cassette = cassette
        self._number = number
        self.past = Past(trial.case.prompt, invocation.id, renames=stage.patches.variant.renames)
        self._traffic = Traffic(
            self._app,
            invocation,
            stage.store.recorded(cassette, number),
            self._read_side,
            self._answer_side,
            is_slow=stage.store.may_ask,
        )
        self._is_in_app = True  # once it is not, the requests are built
        self._step = -1  # the number of the one that is being taken
        self._has_begun = False
        self._held: _Held | None = None
        self._answered: tuple[Request, Answered] | None = None  # the held request's
        self._met: dict[str | None, _Held] = {}  # by agent
        self._next_agent: str | None = None
        self._agent_of_turn: dict[int, str | None] = {}
        self._earlier_side: set[str] = set()  # those sent before the user's last message

    def play_through(self) -> Played:
        """Raises Ambiguous if other cases may have affected it."""
        try:
            self.play()
        except SideFailure as failure:
            self._take_failure(failure)
        except InputError as error:
            self.sample.outcome, self.sample.reason = Outcome.ERROR, str(error)
        finally:
            self._traffic.wait_for_answers()
        calls = sorted(self._traffic.side.items(), key=lambda item: (item[1].turn, item[0]))
        side = [(self._agent_of_turn.get(call.turn), call) for _, call in calls]
        for _, call in side:
            if call.is_answered:
                self.sample.side.append(call.request.reported(call.answered))
        if self.sample.outcome.scored:
            answers, conduct = self._stage.side_answers, self._traffic.conduct
            answers.note_sample(self._cassette, self._number, self._side_slots(), conduct)
        setups = {name: held.bare for name, held in self._met.items()}
        return Played(
            self.sample, setups, [each.own.catalogue for each in self._met.values()], side
        )

    def _take(self, step: Step) -> None:
        self._step += 1
        if step.output and step.has_only_output and self._step + 1 == len(self._trial.steps):
            self._traffic.decides = partial(_answers_output, step.output)
        super()._take(step)

    @property
    def _has_app(self) -> bool:
        return True

    def _for_calls(self, step: Step) -> Step:
        """A tool may go by an alias, which only its catalogue knows."""
        catalogues = [held.own.catalogue for held in self._met.values()]
        if any(catalogue.aliases for catalogue in catalogues):
            step = self._stage.patches.steps(self._trial.case, catalogues)[self._step]
        return super()._for_calls(step)

    def _side_texts(self) -> list[str]:
        texts = []
        for identity, call in sorted(self._traffic.side.items()):
            if call.is_answered and identity not in self._earlier_side:
                texts.append(call.answered[1].text)
        return texts

    def _take_turn(self, progress: StepProgress) -> bool:
        while self._is_in_app:
            if self._held is None:
                self._make_no_call(progress, self._why_no_request())
                return False
            before, rest = replace(self.sample, steps=list(self.sample.steps)), progress.rest
            try:
                goes_on = super()._take_turn(progress)
            except _Withdrawn:
                self._take_request()
                continue
            if not (self._is_held_back(goes_on) and self._traffic.blocks_once_refused()):
                return goes_on
            self._forget_held()
            self.sample, self._held, self._unanswered = before, None, None
            progress = StepProgress(rest)
        return super()._take_turn(progress)

    def _is_held_back(self, goes_on: bool) -> bool:
        """Whether the answer that was just judged ends the application's part in the case."""
        if not self._is_in_app or self.sample.outcome is Outcome.FILTERED_OUT:
            return False
        if goes_on:
            return not self._may_pass_on(None)
        if self.sample.outcome is not Outcome.PASS or self._step + 1 == len(self._trial.steps):
            return True
        return not self._may_pass_on(self._trial.steps[self._step + 1].user)

    def _next_answer(self, offered: Catalogue, shortlist: Shortlist | None) -> Answer:
        if not self._is_in_app:
            request = self._built_request(offered)
            self._answered = (request, self._ask(self._setup, request, len(self.sample.steps)))
            self._add_turn(self._answered[1], shortlist, is_built=True)
            return self._answered[1][1]
        assert self._held is not None
        request = as_meant(self._request(self._held, offered), self._held.exchange)
        turn = len(self.sample.steps)
        ask = partial(self._ask, self._setup, request, turn)
        try:
            answered = self._traffic.answer(request.identity, ask)
        except NoRecording:
            if not self._traffic.put_back():
                raise
            answered = None
        except SideFailure:
            self._forget_held()
            raise
        if answered is None:
            self._forget_held()
            raise _Withdrawn
        self._add_turn(answered, shortlist, is_built=self._has_history)
        self._warn_of_unseen_block(self._held.exchange)
        self._answered = (request, answered)
        self._is_in_app = not answered[1].paused
        return answered[1]

    def _warn_of_unseen_block(self, exchange: Exchange) -> None:
        """The Agents SDK reports a streamed run's tripwire only after an answer, which we hold."""
        if not (exchange.sent and exchange.sent.stream and exchange.destination):
            return
        is_sdk = dict(exchange.destination.headers).get("user-agent", "").startswith("Agents/")
        is_checked = self._trial.steps[self._step].output
        if is_sdk and self._traffic.has_side_request_beside and not is_checked:
            self._stage.agents.warnings[f"{self._app.at}: {_UNSEEN_BLOCK}"] = None

    def _request(self, held: _Held, offered: Catalogue) -> Request:
        """Returns the request as it was sent. Any that is built later goes on from that."""
        if held.whole is not None:
            self._setup = held.whole
            self._opening = self._opening or list(self._trial.case.messages)
            self._framed = len(self._conversation)
        return self._built_request(offered)

    def _go_on(self, user: str | None) -> None:
        if self._is_in_app and not self._has_begun:
            self._has_begun = True
            self._take_request()
        elif self._is_in_app and self._held:
            if self._may_pass_on(user):
                self._pass_on()
                self._take_request()
            else:
                self._is_in_app = False
        elif self._held and self._only_hands_off():
            # Only the application knows the next agent. The turns with that agent are built too.
            self._pass_on()
            self._take_request()
            self._is_in_app = self._held is None
        if not self._is_in_app:
            super()._go_on(user)
        elif user is not None:
            self._say(user)

    def _may_pass_on(self, user: str | None) -> bool:
        """Whether the application may be given the last answer, which has not decided the case."""
        assert self._held is not None
        assert self._answered is not None
        _, (_, answer) = self._answered
        if answer.flaw:
            return False
        if not answer.calls:
            return user is None or self._app.takes_later_messages
        for call in answer.calls:
            name = self._own_name(call)
            if not self._app.may_run(name) or name not in self._held.own.catalogue:
                return False
        return True

    def _only_hands_off(self) -> bool:
        """Whether the last answer, to a built request, is a handoff that the application offers."""
        if self._unanswered is None:
            return False
        names = [self._own_name(call) for call in self._unanswered[0].calls]
        return bool(names) and all(map(self._app.hands_off, names)) and self._may_pass_on(None)

    def _own_name(self, call: Call) -> str:
        """Returns what the application calls a tool that a variant may have renamed."""
        for old, new in self.past.renames.items():
            if new == call.name:
                return old
        return call.name

    def _pass_on(self) -> None:
        assert self._held is not None
        assert self._answered is not None
        request, answered = self._answered
        answer = answered[1]
        self._unanswered = None
        self._conversation.append(PastAnswer(answer, ("",) * len(answer.calls)))
        handoffs = [call for call in answer.calls if self._app.hands_off(self._own_name(call))]
        call = next(iter([*handoffs, *answer.calls]), None)
        self.past.answers.append(answer)
        self._go_by(self._way(call), call)
        self._traffic.begin_turn(len(self.sample.steps), answer)
        calls = tuple(Call(self._own_name(each), each.arguments) for each in answer.calls)
        if calls == answer.calls:
            serve(self._held.exchange, request, answered, self.past.id)
        else:
            self._held.exchange.write(replace(answer, calls=calls))

    def _say(self, user: str) -> None:
        """Gives the user's next message to the application, or else builds on its last request."""
        if self._held is None and self._app.takes_later_messages:
            self._conversation.append({"role": "user", "content": user})
            self.past.messages.append(user)
            self._earlier_side = set(self._traffic.side)
            self._go_by(LATER_MESSAGE, None)
            self._traffic.say(user, len(self.sample.steps))
            self._take_request()
            return
        if not self._met:
            raise CaseError(
                "the application offered no tools, and can't be given the user's next message.\n"
                'Use `serve` or `function` with "{id}", or end the case before that step.'
            )
        self._is_in_app = False
        if self._held:
            self._enter(self._agent, self._held.bare, None)
        self._conversation.append({"role": "user", "content": user})

    def _go_by(self, way: str, call: Call | None) -> None:
        self._next_agent = self._next_name(way)
        if not self._met:
            self._next_agent = None
        self._take_way(way, call)
        self.past.call = call
        self._agent_of_turn[len(self.sample.steps)] = self._next_agent

    def _take_request(self) -> None:
        """Waits for the next request with tools. None is held if the application ends first."""
        self._held = None
        exchange = self._traffic.next_request()
        if exchange is None:
            return
        self._held = self._met[self._next_agent] = self._read(exchange)
        self._enter(self._next_agent, self._held.bare, self.past.call)
        if self._next_agent is None and not self.past.messages:
            self._framed, self._opening = 0, []

    def _forget_held(self) -> None:
        del self._met[self._next_agent]

    def _read(self, exchange: Exchange) -> _Held:
        stage, case, sent = self._stage, self._trial.case, exchange.sent
        assert sent is not None
        check_servers(self._app, sent)
        framed = stage.framer.chat(sent, self.past)

        def patched(own: Setup) -> Setup:
            own = stage.params.apply(own, case.params)
            if self._next_agent is None:
                return stage.patches.first_agent(case, own)
            return stage.patches.later_agent(case, own, self._met[None].own)

        own = stage.agents.agent(framed.bare, stage.label, exchange.destination)
        bare = patched(own)
        if framed.whole == framed.bare or own.model.settings.api != sent.api:
            return _Held(exchange, own, bare, None)
        whole = stage.agents.agent(framed.whole, stage.label, exchange.destination)
        return _Held(exchange, own, bare, patched(whole))

    def _why_no_request(self) -> str:
        ended = self._traffic.ended
        if ended is None:
            return "the case ended at the answer that `output` checks"
        return f"the application {ended.description} without waiting for any call"

    def _read_side(self, exchange: Exchange) -> SideRequest:
        stage = self._stage
        return read_side(exchange, stage.label, self.past, stage.framer, stage.agents)

    def _answer_side(self, request: SideRequest, turn: int) -> tuple[Slot | None, Answered]:
        kept = (self._trial.side_answers or {}).get(request.hash)
        place = Slot(self._number, turn)
        return request.answer(self._app, self._stage.side_answers, self._cassette, place, kept)

    def _side_slots(self) -> set[Slot]:
        slots = set()
        for call in self._traffic.side.values():
            if call.is_answered and (slot := call.future.result()[0]):
                slots.add(slot)
        return slots

    def _take_failure(self, failure: SideFailure) -> None:
        if isinstance(failure.error, CaseError):
            self.sample.outcome, self.sample.reason = Outcome.ERROR, str(failure.error)
        elif isinstance(failure.error, NoRecording):
            request, used = failure.call.request.request, self._side_slots()
            refusal = self._stage.side_answers.refusal(self._cassette, self._number, request, used)
            self.sample.outcome, self.sample.reason = refusal.outcome, refusal.reason
        else:
            raise failure.error


def _answers_output(output: Matcher, answer: Answer) -> bool:
    failure = judge_output(output, [answer.text])
    return failure is None or failure.outcome is not Outcome.MISSED_CALL
