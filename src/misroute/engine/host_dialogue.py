"""Plays one sample in a host: the model gets the host's request, and the judge the own names.

The setup holds only the author's tools and skills, and as its system prompt the servers'
instructions. So variants, retests and experiments edit those, and the host words the result.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import zip_longest

from misroute.apis.conversation import Conversation, PastAnswer
from misroute.apis.request import HOST, Request, build_request
from misroute.app.host_names import HostNames, full_name
from misroute.app.host_requests import HostRequest, search_mark
from misroute.app.hosting import Found, driver_of
from misroute.cassettes.store import NoRecording
from misroute.core.answers import Answer, Answered, Call, Outcome
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError, InputError, Location
from misroute.core.jsontext import JsonObject, digest
from misroute.core.messages import ToolResult
from misroute.core.models import Model
from misroute.core.results import Shortlist
from misroute.core.steps import Step, tools_of
from misroute.core.tool import TOOL_SEARCH, Tool
from misroute.core.trials import Confirm, Setup, Trial
from misroute.engine.dialogue import Ask, Dialogue, Run
from misroute.judging.progress import StepProgress
from misroute.judging.steps import Judgement
from misroute.suites.hosts import NamedHost, is_of_host

MOST_LOOKS = 8  # answers in a row that only look around. One more is judged like any other


def start_hosts(trials: Sequence[Trial]) -> None:
    """Raises one InputError if a label's host is missing, or can't be driven."""
    firsts: dict[Location, Setup] = {}
    for trial in trials:
        if trial.setup.model.host:
            firsts.setdefault(trial.setup.model.at, trial.setup)
    for setup in firsts.values():
        _check_offer(setup)


def _check_offer(setup: Setup) -> None:
    """Without the author's tools in the request, a case that forbids them couldn't fail."""
    named = setup.model.host
    assert isinstance(named, NamedHost)
    offer = driver_of(setup).offer(setup, setup.catalogue)
    names = HostRequest(named.host, offer, setup.model, []).names
    is_searchable = names.can_search and any(offer.mentions(each.name) for each in offer.servers)
    if offer.servers and not names.own and not is_searchable:
        raise named.unusable("offers its model none of your tools", "Run `misroute lint`")
    if setup.catalogue.skills and not offer.shown_skills:
        raise named.unusable("offers its model none of your skills", "Check their front matter")


def first_request_of_host(trial: Trial, offered: Catalogue) -> Request:
    """Returns what a trial would send first."""

    def ask(setup: Setup, request: Request, turn: int) -> Answered:
        raise NoRecording(Outcome.UNRECORDED)

    return HostDialogue(trial, ask, None).request(offered)[1]


class HostDialogue(Dialogue):
    def __init__(self, trial: Trial, ask: Ask, run: Run | None) -> None:
        super().__init__(trial, ask, run)
        assert isinstance(trial.setup.model.host, NamedHost)
        self._host = trial.setup.model.host.host
        self._driver = driver_of(trial.setup)
        self._found: list[Found] = []  # by each of its searches
        self._hosts_calls: dict[str, Tool] = {}  # a tool for each of the host's that was called
        # Each answer as it came, with the results of its looks by their ids. By its echo's `id`.
        self._as_came: dict[int, tuple[Answer, dict[str, str]]] = {}
        self._looks_left = MOST_LOOKS
        self._checked: list[str] = []  # a tool that the step expects or forbids is never a look
        self._in_view: set[str] = set()  # the author's tools and skills that the model saw

    def _take(self, step: Step) -> None:
        self._checked = tools_of([*step.expected, *step.forbid])
        super()._take(step)

    def _whole_answer(self, offered: Catalogue, shortlist: Shortlist | None) -> Answer:
        """Asks again for as long as the model only looks around."""
        self._looks_left = MOST_LOOKS
        while True:
            answer = super()._whole_answer(offered, shortlist)
            _, looks = self._as_came[id(answer.echo)]
            if answer.calls or answer.flaw or not looks:
                return answer
            self._looks_left -= 1
            self._conversation.append(PastAnswer(answer, ()))
            self.sample.steps[-1].detour = True

    def _next_answer(self, offered: Catalogue, shortlist: Shortlist | None) -> Answer:
        """Returns the answer in the author's names, and without its looks."""
        searches = len(self._found)
        try:
            setup, request, names = self.request(offered)
            response, came = self._ask(setup, request, len(self.sample.steps))
            answer, looked = self._named_answer(came, request.tools, names, offered)
        except InputError as error:
            raise CaseError(str(error)) from None
        shown = answer
        if not answer.calls:
            shown = replace(answer, calls=tuple(looked))
        self._add_turn((response, shown), shortlist, is_built=False)
        for found in self._found[searches:]:
            self.sample.steps[-1].found += names.own_among(found.all_tools)
        skills = self._driver.offer(self._setup, offered).shown_skills
        self._in_view = {*names.own.values(), *skills}
        return answer

    def _named_answer(
        self, came: Answer, sent: Catalogue, names: HostNames, offered: Catalogue
    ) -> tuple[Answer, list[Call]]:
        answer = replace(came, echo=list(came.echo), namespaces=(), found=[])
        looks: dict[str, str] = {}
        looked, calls, ids = [], [], []
        for call, call_id, namespace in zip_longest(came.calls, came.call_ids, came.namespaces):
            call = replace(call, name=full_name(call, namespace, sent))
            made = names.own_calls(call)
            if not made and call.name not in names.others:
                made = [call]
                if call.name in offered and not answer.flaw:
                    reason = f"{self._host.name} offers `{call.name}` under another name"
                    answer = replace(answer, flaw=Outcome.UNKNOWN_TOOL, flaw_reason=reason)
            elif not made and (result := self._look(call, offered)) is not None:
                looks[call_id] = result
                looked.append(self._of_host(call))
            elif not made:
                made = [self._of_host(call)]
            calls += made
            ids += [call_id] * len(made)
        self._as_came[id(answer.echo)] = (came, looks)
        return replace(answer, calls=tuple(calls), call_ids=tuple(ids)), looked

    def _look(self, call: Call, offered: Catalogue) -> str | None:
        """Returns the result of a harmless call to one of the host's tools, or else None."""
        is_checked = f"{self._host.name}:{call.name}" in self._checked
        if is_checked or not self._looks_left or self._host.skills_in(call):
            return None
        if call.name != self._host.search or not isinstance(call.arguments, dict):
            return self._host.look(call)
        offer = self._driver.offer(self._setup, offered)
        self._found.append(self._driver.search(offer, call))
        return search_mark(len(self._found) - 1)

    def _of_host(self, call: Call) -> Call:
        """Returns a call under a name that shows whose tool, or whose skill, it is."""
        name = f"{self._host.name}:{[*self._host.skills_in(call), call.name][0]}"
        self._hosts_calls[name] = Tool(name)
        return replace(call, name=name)

    def _judge(self, progress: StepProgress, answer: Answer, offered: Catalogue) -> Judgement:
        """What the provider ran counts in the place of a call that was due, or if it is named."""
        alternatives = progress.rest.alternatives
        is_due = bool(alternatives) and all(each.required for each in alternatives)
        calls = list(answer.calls)
        for kind in answer.hosted:
            is_instead = is_due and not answer.calls and kind != TOOL_SEARCH
            if is_instead or f"{self._host.name}:{kind}" in self._checked:
                calls.append(self._of_host(Call(kind, {})))
        judgement = self._judge_with_host(progress, replace(answer, calls=tuple(calls)), offered)
        if not self._looks_left and judgement.outcome is not Outcome.PASS:
            note = f"the model had looked around {MOST_LOOKS} times, which is the most"
            return replace(judgement, reason="; ".join(filter(None, [judgement.reason, note])))
        return judgement

    def _judge_with_host(
        self, progress: StepProgress, answer: Answer, offered: Catalogue
    ) -> Judgement:
        setup = self._setup
        if any(call.name in self._hosts_calls for call in answer.calls):
            offered = Catalogue([*offered, *self._hosts_calls.values()])
            setup = replace(setup, catalogue=offered)
            if policy := setup.confirm:  # it knows only the author's tools
                setup = replace(setup, confirm=replace(policy, holds=partial(_holds, policy)))
        return progress.judge(answer, setup, offered)

    def _explain_search(self, answer: Answer, offered: Catalogue) -> None:
        sample = self.sample
        for expected, _ in sample.steps[-1].routes:
            is_unseen = expected not in self._in_view and not answer.flaw
            if expected and expected in offered and is_unseen:
                note = f"{self._host.name} never showed {expected} to the model"
                if self._found and expected not in offered.skills:
                    note += ": its search didn't find it"
                sample.reason = "; ".join(filter(None, [sample.reason, note]))

    def request(self, offered: Catalogue) -> tuple[Setup, Request, HostNames]:
        """Returns the host's request, which is stored as the author's part of it and a digest."""
        setup = self._setup
        offer = self._driver.offer(setup, offered)
        conversation = self._as_it_went()
        asking = HostRequest(self._host, offer, setup.model, self._found)
        request = asking.request(conversation)
        stored = build_request(setup, conversation, offered)
        host = {"name": self._driver.title, "request": digest(request.text)}
        stored = replace(stored, body=stored.body | {HOST: host})
        return _sent_by(setup, asking.model), replace(request, stored_as=stored), asking.names

    def _as_it_went(self) -> Conversation:
        """Returns the conversation with each answer as it came, looks and all."""
        conversation: Conversation = []
        for entry in self._conversation:
            if isinstance(entry, PastAnswer):
                came, looks = self._as_came[id(entry.answer.echo)]
                results: dict[str, ToolResult] = dict(entry.results_by_id) | looks
                entry = PastAnswer(came, tuple(results[each] for each in came.call_ids))
            conversation.append(entry)
        return conversation


def _holds(policy: Confirm, tool: Tool, arguments: JsonObject) -> bool:
    return is_of_host(tool.name) or policy.holds(tool, arguments)


@lru_cache(maxsize=64)
def _sent_by(setup: Setup, model: Model) -> Setup:
    """Returns the setup with the model that knows the host's own address and parameters."""
    return replace(setup, model=model)
