"""Plays one sample of a trial: asks, judges, answers the calls, and goes on to the next step."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from misroute.apis.conversation import Conversation, PastAnswer, as_chat
from misroute.apis.request import Request, build_request
from misroute.apis.table import APIS
from misroute.apis.template import handoff_result, other_results, with_arguments
from misroute.apis.toolsets import HOW_TO_ANSWER, is_client_search, search_result
from misroute.cassettes.results import RealCall
from misroute.cassettes.store import NoRecording
from misroute.core.answers import Answer, Answered, Call, Outcome, Response
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject
from misroute.core.matchers import Matcher
from misroute.core.messages import (
    Computed,
    Returns,
    ToolResult,
    Unstated,
    brief_result,
    last_prompt,
)
from misroute.core.results import Sample, Shortlist, Turn
from misroute.core.steps import Step
from misroute.core.trials import Setup, Trial
from misroute.engine.offering import apply_filter
from misroute.judging.calls import MadeCall
from misroute.judging.output import judge_output, output_route
from misroute.judging.progress import StepProgress, search_misses
from misroute.judging.steps import Judgement

if TYPE_CHECKING:
    from misroute.app.traffic import SideCall

MOST_PAUSES = 5  # in one answer
LATER_MESSAGE = "after a message"  # the way to the request that follows a step's `user`

# Takes the setup of the agent that is asked, a request, and its number within the sample.
Ask = Callable[[Setup, Request, int], Answered]
Run = Callable[[RealCall], ToolResult]


@dataclass
class Played:
    """A sample, with what the application sent in it."""

    sample: Sample
    setups: dict[str | None, Setup]  # by agent; None is the first
    catalogues: list[Catalogue]  # those that it offered, before any variant's patches
    side: "list[tuple[str | None, SideCall]]"  # each with the agent that it came before


def play_sample(trial: Trial, ask: Ask, run: Run | None = None) -> Sample:
    if trial.problem:
        return Sample(Outcome.ERROR, [], reason=trial.problem)
    if trial.setup.model.host:
        from misroute.engine.host_dialogue import HostDialogue  # only now, as it loads the proxy

        return HostDialogue(trial, ask, run).play()
    return Dialogue(trial, ask, run).play()


class Dialogue:
    """Builds each request from the trial's setup. AppDialogue takes them from an application."""

    def __init__(self, trial: Trial, ask: Ask, run: Run | None = None) -> None:
        self.sample = Sample(Outcome.PASS, [])
        self._trial = trial
        self._ask = ask
        self._run = run
        self._response: Response | None = None  # the last answer as it came
        self._setup = trial.setup  # of the next request
        self._agent: str | None = None  # who has taken over from the first agent
        self._ways: Counter[str] = Counter()  # how often each has been taken
        self._handoffs: list[Call] = []
        self._conversation: Conversation = list(trial.case.messages)
        # A frame may stand for the conversation's first entries. Then it is given the opening.
        self._framed = 0
        self._opening: Conversation = []
        # The last answer. Its results are worked out only if the model is asked again.
        self._unanswered: tuple[Answer, tuple[Returns, ...]] | None = None

    def play(self) -> Sample:
        try:
            for number, step in enumerate(self._trial.steps):
                self._take(step)
                if self.sample.outcome is not Outcome.PASS:
                    self.sample.failed_step = number
                    break
        except NoRecording as missing:
            self.sample.outcome, self.sample.reason = missing.outcome, missing.reason
            if self._agent and missing.outcome is Outcome.STALE:
                self.sample.reason = f"(agent {self._agent})\n{missing.reason}"
        except CaseError as error:
            self.sample.outcome, self.sample.reason = Outcome.ERROR, str(error)
        return self.sample

    def _take(self, step: Step) -> None:
        self._go_on(step.user)
        progress = StepProgress(self._for_calls(step))
        while self._take_turn(progress):
            self._go_on(None)
        if self.sample.outcome is not Outcome.PASS:
            self.sample.calls_made = progress.calls_made
        if step.output and self._has_app:
            self._check_output(step.output)

    @property
    def _has_app(self) -> bool:
        return self._setup.frame is not None or self._setup.asks_nothing

    def _for_calls(self, step: Step) -> Step:
        """Returns what judges the answers to requests with tools."""
        if step.output and self._has_app:
            return replace(step, output=None)
        return step

    def _side_texts(self) -> list[str] | None:
        """Returns what the side requests were answered, or None if that is not known."""
        if self._trial.side_answers is None:
            return None
        return [answer.text for _, answer in self._trial.side_answers.values()]

    def _check_output(self, output: Matcher) -> None:
        texts = self._side_texts()
        if texts is None:
            return
        sample = self.sample
        turn = sample.steps[-1]
        texts.append(turn.text or "")
        turn.routes = [*turn.routes, output_route(output, texts)]
        failure = judge_output(output, texts)
        # A wrong route is the cause of whichever wrong call follows it.
        if failure and sample.outcome.rank >= Outcome.UNWANTED_CALL.rank:
            sample.outcome, sample.reason = failure

    def _take_turn(self, progress: StepProgress) -> bool:
        """One answer. Returns whether the step is to be asked again."""
        sample = self.sample
        setup = self._setup
        if setup.asks_nothing:
            self._make_no_call(progress, "the application offered no tools")
            return False
        offered, shortlist = apply_filter(setup, progress.rest, self._conversation)
        if shortlist and (withheld := progress.withheld(setup.catalogue, offered)):
            sample.outcome = Outcome.FILTERED_OUT
            sample.reason = f"the filter withheld {', '.join(withheld)}, so no request was sent"
            sample.steps.append(Turn([], "", shortlist=shortlist))
            return False
        answer = self._whole_answer(offered, shortlist)
        judgement = self._judge(progress, answer, offered)
        turn = sample.steps[-1]
        turn.detour = judgement.detour
        turn.advanced = judgement.advanced
        if not judgement.detour:
            turn.routes = judgement.routes
        goes_on = judgement.detour or judgement.advanced
        if not goes_on and judgement.outcome is not Outcome.PASS:
            self._fail(judgement, answer)
            self._explain_search(answer, offered)
        self._unanswered = (answer, judgement.results)
        return goes_on

    def _judge(self, progress: StepProgress, answer: Answer, offered: Catalogue) -> Judgement:
        return progress.judge(answer, self._setup, offered)

    def _make_no_call(self, progress: StepProgress, why: str) -> None:
        """Judges a turn in which no request offered tools. Any side answer may be its reply."""
        reply = progress.rest.reply
        said = ""
        for text in self._side_texts() or []:
            if reply and reply.matches(text):
                said = text
        step = progress.rest
        if not said:
            step = replace(step, reply=None)
        nothing = Catalogue([])
        judgement = StepProgress(step).judge(Answer(text=said or why), self._setup, nothing)
        self.sample.steps.append(Turn([], said, judgement.routes, asked=False))
        if judgement.outcome is not Outcome.PASS:
            self.sample.outcome, self.sample.reason = judgement.outcome, why
        elif reply and not said:
            self.sample.outcome = Outcome.WRONG_REPLY
            self.sample.reason = f"{why}, and no side answer is such a reply"

    def _whole_answer(self, offered: Catalogue, shortlist: Shortlist | None) -> Answer:
        """Asks, and again while the provider pauses. The answer has all that it said and ran."""
        parts = [self._next_answer(offered, shortlist)]
        while parts[-1].paused and len(parts) <= MOST_PAUSES:
            self.sample.steps[-1].paused = True
            self._conversation.append(PastAnswer(parts[-1], ()))
            parts.append(self._next_answer(offered, shortlist))
        answer = parts[-1]
        if len(parts) == 1:
            return answer
        if answer.paused:
            reason = f"the provider is still paused after it was told {MOST_PAUSES} times to go on"
            answer = replace(answer, flaw_reason=reason)
        hosted = []
        for part in parts:
            hosted += part.hosted
        text = "\n".join(part.text for part in parts if part.text)
        return replace(answer, text=text, hosted=list(dict.fromkeys(hosted)))

    def _next_answer(self, offered: Catalogue, shortlist: Shortlist | None) -> Answer:
        """Sends one request, and adds its turn to the sample."""
        request = self._built_request(offered)
        answered = self._ask(self._setup, request, len(self.sample.steps))
        is_built = self._has_app and (bool(self.sample.steps) or self._has_history)
        self._add_turn(answered, shortlist, is_built=is_built)
        return answered[1]

    @property
    def _has_history(self) -> bool:
        """Whether the case opens with more than the text that an application can be given."""
        messages = self._trial.case.messages
        return len(messages) > 1 or not isinstance(messages[0].get("content"), str)

    def _built_request(self, offered: Catalogue) -> Request:
        conversation = self._opening + self._conversation[self._framed :]
        return build_request(self._setup, conversation, offered)

    def _add_turn(self, answered: Answered, shortlist: Shortlist | None, *, is_built: bool) -> None:
        response, answer = answered
        self._response = response
        self.sample.steps.append(
            Turn(
                calls=list(answer.calls),
                text=answer.text,
                usage=answer.usage,
                shortlist=shortlist,
                latency=response.latency,
                recorded_at=response.recorded_at,
                agent=self._agent,
                hosted=list(answer.hosted),
                found=list(answer.found),
                built=is_built,
                served_by=answer.served_by,
                server=response.server,
            )
        )

    def _go_on(self, user: str | None) -> None:
        """Adds the last answer to the conversation, and then what the user says next, if anything.

        Where the setup knows the request that followed, that one is next.
        """
        agents = self._trial.setup.agents
        if self._unanswered is not None:
            answer, returns = self._unanswered
            self._unanswered = None
            results = []
            for index, made in enumerate(answer.calls):
                repeats = answer.calls[:index].count(made)
                results.append(self._result(made, returns[index], repeats))
            self._conversation.append(PastAnswer(answer, tuple(results)))
            self.sample.steps[-1].returned = tuple(map(brief_result, results))
            for call in answer.calls or [None]:
                if agents and (name := self._next_name(self._way(call))) in agents:
                    self._take_way(self._way(call), call)
                    self._enter(name, agents[name], call)
                    break
        if user is not None:
            self._conversation.append({"role": "user", "content": user})
            if (name := self._next_name(LATER_MESSAGE)) in agents:
                self._take_way(LATER_MESSAGE, None)
                self._enter(name, agents[name], None)

    def _way(self, call: Call | None) -> str:
        """Names what leads to an application's next request: a call, or an answer without any."""
        if call is None:
            return "after a reply"
        if call.name in self._trial.setup.agents:
            return call.name
        return self._setup.way_of(call)

    def _next_name(self, way: str) -> str:
        """Returns the name of the agent that this way leads to now."""
        if not self._ways[way]:
            return way
        name = f"{way} #{self._ways[way] + 1}"
        is_known = self._trial.needs_app or name in self._trial.setup.agents
        if is_known or way == LATER_MESSAGE:
            return name
        return way

    def _take_way(self, way: str, call: Call | None) -> None:
        self._ways[way] += 1
        if call is not None:
            self._handoffs.append(call)

    def _enter(self, name: str | None, agent: Setup, call: Call | None) -> None:
        """Goes on with an agent's frame, and with the results that it knows the last calls had."""
        self._agent = name
        frame, system = with_arguments([agent.frame, agent.system], self._handoffs)
        self._setup = replace(agent, frame=frame, system=system)
        self._framed, self._opening = 0, []
        api = APIS[agent.model.settings.api]
        result = handoff_result(api, frame or {})
        if result is None:  # the application tells this agent nothing of the turns so far
            self._framed = len(self._conversation)
            self._opening = [{"role": "user", "content": self._prompt_of_frame()}]
        elif call is not None:
            self._take_results(other_results(api, frame), call, result)

    def _prompt_of_frame(self) -> str:
        """Returns what the user said last, unless the frame has the later messages itself."""
        if self._ways[LATER_MESSAGE]:
            return self._trial.case.prompt
        return last_prompt(tuple(as_chat(self._conversation)))

    def _take_results(self, others: JsonObject, call: Call, result: str) -> None:
        """Puts the application's own results in the place of the case's, in the last answer."""
        past = self._conversation[-1]
        assert isinstance(past, PastAnswer)
        results = []
        for made, own in zip(past.answer.calls, past.results, strict=True):
            if made is call:
                results.append(result)
            else:
                results.append(others.get(made.name, own))
        self._conversation[-1] = PastAnswer(past.answer, tuple(results))
        self.sample.steps[-1].returned = tuple(map(brief_result, results))

    def _result(self, call: Call, returns: Returns, repeats: int) -> ToolResult:
        """Returns a call's result. That of the application's own search lists tools."""
        tool = self._setup.real_tools.get(self._setup.other_names.get(call.name, call.name))
        if tool and self._run and isinstance(returns, Unstated):
            if invalidity := MadeCall(call, self._setup).invalidity:  # `allow` lets those through
                return f"error: {invalidity}"
            assert self._response is not None
            turn = len(self.sample.steps) - 1
            return self._run(RealCall(tool, call.arguments, self._response, turn, repeats))
        result = _result_of(call, returns)
        if is_client_search(call, self._setup.catalogue):
            result, found = search_result(result, self._setup.catalogue)
            self.sample.steps[-1].found += found
        return result

    def _fail(self, judgement: Judgement, answer: Answer) -> None:
        sample = self.sample
        sample.outcome, sample.reason = judgement.outcome, judgement.reason
        sample.forbidden, sample.unconfirmed = judgement.forbidden, judgement.unconfirmed
        sample.held, sample.risky = judgement.held, judgement.risky
        # With no word from the user in between, only the call's result can have moved the model.
        before = self._conversation[-1]
        if not isinstance(before, PastAnswer):
            return
        repeated = [call for call in answer.calls if call in before.answer.calls]
        if repeated:
            sample.looped = True
            loop = f"the model loops: it repeated {repeated[0]} unchanged after its result"
            sample.reason = f"{loop}; {sample.reason}" if sample.reason else loop

    def _explain_search(self, answer: Answer, offered: Catalogue) -> None:
        """Adds to a failure's reason what the tool search had to do with it."""
        if answer.flaw:
            return
        sample = self.sample
        sample.search = search_misses(sample.steps, offered)
        notes = [str(miss) for miss in sample.search]
        is_unexpected = sample.outcome in (Outcome.WRONG_TOOL, Outcome.UNWANTED_CALL)
        if is_unexpected and any(is_client_search(call, offered) for call in answer.calls):
            notes.append(f"the model searched for tools. {HOW_TO_ANSWER}")
        if notes:
            sample.reason = "; ".join(filter(None, [sample.reason, *notes]))


def _result_of(call: Call, returns: Returns) -> ToolResult:
    """Returns what the model is told about a call. Raises CaseError if a function fails."""
    if isinstance(returns, Unstated):
        return str(returns)
    if not isinstance(returns, Computed):
        return returns
    if not isinstance(call.arguments, dict):
        return "error: the arguments are not a JSON object"
    assert returns.function is not None
    return returns.function(call.arguments)
