"""Spools the decision that each exchange shows, in the terms of the suite that it is for."""

import json
from copy import deepcopy
from itertools import dropwhile

from misroute.apis.wire import as_object, as_objects
from misroute.core.answers import NO_TOOL, Call
from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import JsonObject, digest
from misroute.core.messages import SYSTEM_ROLES
from misroute.core.text import shorten
from misroute.importers.logs.decisions import Decision
from misroute.importers.logs.exchanges import Exchange, NoRoutingError
from misroute.importers.logs.job import Job
from misroute.importers.logs.merging import shared_members
from misroute.importers.logs.params import case_params, choice_of, model_params
from misroute.importers.logs.routings import (
    canonical,
    chosen_calls,
    flaw_in,
    in_suite_names,
    read_offer,
    suite_name_of,
)
from misroute.importers.logs.turns import called_since_user
from misroute.suites.prompts import read_messages

NO_TOOLS = "no tools were offered"


class Decider:
    def __init__(self, job: Job) -> None:
        self.has_tools = False  # whether any request so far lists some
        self.offered: set[str] = set()  # their names, for `--expect`
        self._job = job

    def add(self, exchange: Exchange) -> None:
        """Raises NoRoutingError, or InputError for what a case file would refuse."""
        job, record = self._job, exchange.record
        offer, logged = self._offer(exchange)
        params = case_params(exchange.fields, exchange.api)
        if choice_of(params) == "fixed":
            raise NoRoutingError("`tool_choice` took the choice from the model")
        calls, flaw = self._calls(exchange, logged)
        messages, user_words = exchange.messages, record.user_words
        if job.redactor:
            messages = job.redactor.messages(messages)
            params = job.redactor.definitions(params)
            user_words = job.redactor.text(user_words)
        read_messages(messages, record.at, [])
        if job.target:
            messages, params = self._for_suite(messages), {}
        was_offered = True
        if job.options.expect and logged:
            names = {suite_name_of(tool.name, job.source or logged) for tool in logged}
            was_offered = job.options.expect in {NO_TOOL, *names}
            self.offered |= names
        decision = Decision(
            at=record.at,
            api=exchange.api,
            model=exchange.model,
            model_params=model_params(exchange.fields),
            messages=messages,
            params=params,
            offer=offer,
            calls=[Call(call.name, self._pinned(call)) for call in calls],
            argument_counts=[len(as_object(call.arguments)) for call in calls],
            flaw=flaw,
            trace_id=record.trace_id,
            record_id=record.id,
            user_words=user_words,
            was_offered=was_offered,
        )
        job.spool.add_logged(decision, *self._kinship(decision), record.started)

    def _offer(self, exchange: Exchange) -> tuple[str, Catalogue]:
        """Returns the request's tools with their key. If a suite has its own, they may be none."""
        tools = json.dumps(exchange.tools)
        key, logged = read_offer(tools)
        if logged:
            self.has_tools = True
            self._job.spool.add_offer(key, tools)
            return key, logged
        if self.has_tools or exchange.record.keeps_tools or self._job.writes_logged_tools:
            raise NoRoutingError(NO_TOOLS)
        return "", logged

    def _calls(self, exchange: Exchange, logged: Catalogue) -> tuple[list[Call], str | None]:
        """Returns the calls under the suite's names, and why no case can expect them, if so."""
        source = self._job.source
        calls, flaw = chosen_calls(exchange, logged or source or logged)
        if logged:
            flaw = flaw or flaw_in(calls, logged)
        if source is not None:
            calls = [in_suite_names(call, source) for call in calls]
            # A reply is about the calls before it.
            for name in [call.name for call in calls] or called_since_user(exchange.messages):
                if suite_name_of(name, source) not in source:
                    flaw = flaw or f"the suite has no tool `{shorten(name, 80)}`"
            if not logged:
                flaw = flaw or flaw_in(calls, source)
        return sorted(calls, key=lambda call: (call.name, canonical(call.arguments))), flaw

    def _pinned(self, call: Call) -> JsonObject:
        """Returns the arguments to expect: not redacted, and right for today's tool."""
        source = self._job.source
        if not self._job.options.with_args or (source and flaw_in([call], source)):
            return {}
        arguments = as_object(call.arguments)
        if self._job.redactor:
            return shared_members(arguments, self._job.redactor.data(arguments))
        return arguments

    def _for_suite(self, messages: list[JsonObject]) -> list[JsonObject]:
        """Returns a conversation without its system prompt, and in the suite's names for tools."""
        conversation = list(
            dropwhile(lambda each: each["role"] in SYSTEM_ROLES, deepcopy(messages))
        )
        if not conversation:
            raise NoRoutingError("the request holds nothing but a system prompt")
        for message in conversation:
            for call in as_objects(message.get("tool_calls")):
                if source := self._job.source:
                    call["function"]["name"] = suite_name_of(call["function"]["name"], source)
        return conversation

    def _kinship(self, decision: Decision) -> tuple[str, str]:
        """Returns the digests of its trace and its opening, as far as a case depends on them."""
        is_incident = self._job.options.expect or self._job.options.picks
        trace = opening = ""
        if decision.trace_id and (is_incident or self._job.is_for_app):
            trace = digest(decision.trace_id)
        if is_incident:
            first = next((each for each in decision.messages if each["role"] == "user"), None)
            opening = digest(canonical(first))
        return trace, opening
