"""Plays one sample of a trial: asks, judges, answers the calls, and goes on to the next step."""

import copy
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from misroute.apis.conversation import Conversation, PastAnswer, as_chat
from misroute.apis.request import Request, build_request
from misroute.apis.table import APIS
from misroute.apis.template import handoff_result, with_arguments
from misroute.apis.toolsets import HOW_TO_ANSWER, is_client_search, search_result
from misroute.cassettes.store import Answered, NoRecording
from misroute.core.answers import Answer, Call, Outcome
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError, suggest
from misroute.core.jsontext import compact, digest
from misroute.core.messages import Computed, Returns, ToolResult, brief_result
from misroute.core.results import Sample, Shortlist, Turn
from misroute.core.steps import DEFAULT_RESULT, Step
from misroute.core.trials import Setup, Trial
from misroute.judging.progress import StepProgress, search_misses
from misroute.judging.steps import Judgement

MOST_PAUSES = 5  # in one answer

# Takes the setup of the agent that is asked, a request, and its number within the sample.
Ask = Callable[[Setup, Request, int], Answered]


def play_sample(trial: Trial, ask: Ask) -> Sample:
    if trial.problem:
        return Sample(Outcome.ERROR, [], reason=trial.problem)
    dialogue = _Dialogue(trial, ask)
    sample = dialogue.sample
    try:
        for number, step in enumerate(trial.steps):
            dialogue.take(step)
            if sample.outcome is not Outcome.PASS:
                sample.failed_step = number
                break
    except NoRecording as missing:
        sample.outcome, sample.reason = missing.outcome, missing.reason
        if dialogue.agent and missing.outcome is Outcome.STALE:
            sample.reason = f"(agent {dialogue.agent})\n{sample.reason}"
    except CaseError as error:
        sample.outcome, sample.reason = Outcome.ERROR, str(error)
    return sample


class _Dialogue:
    def __init__(self, trial: Trial, ask: Ask) -> None:
        self.sample = Sample(Outcome.PASS, [])
        self._first = trial.setup
        self.agent: str | None = None  # who has taken over from the first agent
        self._handoffs: list[Call] = []
        self._ask = ask
        self._conversation: Conversation = list(trial.case.messages)
        # The last answer. Its results are worked out only if the model is asked again.
        self._unanswered: tuple[Answer, tuple[Returns, ...]] | None = None

    @property
    def _setup(self) -> Setup:
        if self.agent is None:
            return self._first
        return self._first.agents[self.agent]

    def take(self, step: Step) -> None:
        self._go_on()
        if step.user is not None:
            self._conversation.append({"role": "user", "content": step.user})
        progress = StepProgress(step)
        while self._take_turn(progress):
            self._go_on()
        if self.sample.outcome is not Outcome.PASS:
            self.sample.calls_made = progress.calls_made

    def _take_turn(self, progress: StepProgress) -> bool:
        """One answer. Returns whether the step is to be asked again."""
        sample = self.sample
        setup = self._setup
        offered, shortlist = apply_filter(setup, progress.rest, self._conversation)
        if shortlist and (withheld := progress.withheld(setup.catalogue, offered)):
            sample.outcome = Outcome.FILTERED_OUT
            sample.reason = f"the filter withheld {', '.join(withheld)}, so no request was sent"
            sample.steps.append(Turn([], "", shortlist=shortlist))
            return False
        answer = self._whole_answer(offered, shortlist)
        judgement = progress.judge(answer, setup, offered)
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
        request = build_request(self._with_arguments(self._setup), self._conversation, offered)
        response, answer = self._ask(self._setup, request, len(self.sample.steps))
        self.sample.steps.append(
            Turn(
                calls=list(answer.calls),
                text=answer.text,
                usage=answer.usage,
                shortlist=shortlist,
                latency=response.latency,
                recorded_at=response.recorded_at,
                agent=self.agent,
                hosted=list(answer.hosted),
                found=list(answer.found),
            )
        )
        return answer

    def _with_arguments(self, setup: Setup) -> Setup:
        """Returns an agent's setup with what the application passes on from the handoffs."""
        if not self._handoffs:
            return setup
        frame, system = with_arguments([setup.frame, setup.system], self._handoffs)
        return replace(setup, frame=frame, system=system)

    def _go_on(self) -> None:
        """Adds the last answer to the conversation. Its first handoff, if any, is carried out."""
        if self._unanswered is None:
            return
        answer, returns = self._unanswered
        self._unanswered = None
        results = tuple(map(self._result, answer.calls, returns))
        self.sample.steps[-1].returned = tuple(map(brief_result, results))
        for position, call in enumerate(answer.calls):
            if agent := self._first.agent_after(call):
                self._hand_off(agent, answer, list(results), position)
                return
        self._conversation.append(PastAnswer(answer, results))

    def _result(self, call: Call, returns: Returns) -> ToolResult:
        """Returns a call's result. That of the application's own search lists tools."""
        result = _result_of(call, returns)
        if is_client_search(call, self._setup.catalogue):
            result, found = search_result(result, self._setup.catalogue)
            self.sample.steps[-1].found += found
        return result

    def _hand_off(
        self, agent: str, answer: Answer, results: list[ToolResult], position: int
    ) -> None:
        self.agent = agent
        self._handoffs.append(answer.calls[position])
        setup = self._with_arguments(self._first.agents[agent])
        result = handoff_result(APIS[setup.model.settings.api], setup.frame or {})
        if result is None:  # the application tells this agent nothing but what the user said last
            said = [entry for entry in as_chat(self._conversation) if entry["role"] == "user"]
            self._conversation = [said[-1]]
            return
        if results[position] == DEFAULT_RESULT:
            results[position] = result
        self._conversation.append(PastAnswer(answer, tuple(results)))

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
    if not isinstance(returns, Computed):
        return returns
    if not isinstance(call.arguments, dict):
        return "error: the arguments are not a JSON object"
    assert returns.function is not None
    return returns.function(call.arguments)


def apply_filter(
    setup: Setup, step: Step, conversation: Conversation
) -> tuple[Catalogue, Shortlist | None]:
    """The tools to offer, in the catalogue's order, and what the filter did.

    The provider's own tools are not the filter's to choose, and are always offered.
    """
    catalogue = setup.catalogue
    if setup.filter is None:
        return catalogue, None
    arguments = copy.deepcopy(as_chat(conversation)), catalogue.as_given()
    started = time.perf_counter()
    names = setup.filter(*arguments)
    seconds = round(time.perf_counter() - started, 6)
    if isinstance(names, str) or not isinstance(names, Iterable):
        names = [None]
    names = list(names)
    for name in names:
        if not isinstance(name, str):
            raise CaseError(f"{setup.filter.source} must return a list of tool names, as text")
        if name not in catalogue and name not in setup.suite_tools:
            hint = suggest(name, catalogue.by_name)
            raise CaseError(f"{setup.filter.source} returned `{name}`, which is no tool. {hint}")
    offered = catalogue.shortlist([*names, *(tool.name for tool in catalogue.hosted)])
    needs = []
    for alternative in step.alternatives:
        needs.append({call.tool for call in alternative.required})
    # Of several ways to be right, the one that the filter served best counts.
    needed = min(needs, key=lambda tools: len(tools - offered.by_name.keys()), default=set[str]())
    kept = len(needed & offered.by_name.keys())
    saved = catalogue.estimated_tokens - offered.estimated_tokens
    names_hash = digest(compact(list(offered.by_name)))
    return offered, Shortlist(len(offered), len(needed), kept, saved, seconds, names_hash)
