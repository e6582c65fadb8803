"""Goes through a log once, and returns the cases for it with an account of all the rest."""

import sqlite3
from collections import Counter
from collections.abc import Collection
from contextlib import closing
from copy import deepcopy
from itertools import dropwhile
from pathlib import Path

from misroute.apis.wire import as_object, as_objects
from misroute.core.answers import NO_TOOL, Call
from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, suggest
from misroute.core.jsontext import JsonObject, digest
from misroute.core.messages import SYSTEM_ROLES
from misroute.core.text import count, shorten
from misroute.engine.seeing import with_requests
from misroute.importers.logs.decisions import Account, Decision
from misroute.importers.logs.exchanges import Exchange, NoRoutingError, Record
from misroute.importers.logs.making import CaseMaker, LogOptions
from misroute.importers.logs.params import case_params, choice_of, model_params
from misroute.importers.logs.picking import Picker
from misroute.importers.logs.redaction import Redactor, SlowPatternError
from misroute.importers.logs.requests import read_record
from misroute.importers.logs.routings import (
    Offer,
    Offers,
    canonical,
    chosen_calls,
    flaw_in,
    in_suite_names,
    suite_name_of,
)
from misroute.importers.logs.sample import shared_members
from misroute.importers.logs.spool import Spool
from misroute.importers.logs.traces import read_records
from misroute.importers.logs.turns import called_since_user
from misroute.importers.new_cases import BadRows, Imported
from misroute.importers.target import Target
from misroute.suites.prompts import read_messages

_NO_TOOLS = "no tools were offered"
_MOST_NAMED = 20


def read_logs(
    path: Path, source: Catalogue | None, options: LogOptions, target: Target | None = None
) -> Imported:
    """Returns a case for each distinct request. `source` stands in for the logged tools."""
    try:
        with closing(Spool()) as spool:
            log = _Log(spool, source, options, target)
            _read(path, log, skips_bad_lines=options.skip_bad_lines)
            return log.imported(path)
    except SlowPatternError as error:
        raise InputError(str(error), "Nothing was written.") from None
    except sqlite3.OperationalError as error:
        remedy = "Make room for temporary files, or set TMPDIR. Nothing was written."
        raise InputError(f"can't sort the log: {error}", remedy) from None


def _read(path: Path, log: "_Log", *, skips_bad_lines: bool) -> None:
    bad = BadRows()
    for found in read_records(path):
        try:
            if isinstance(found, InputError):
                log.records += 1
                raise found
            record, at = found
            log.add_record(record, at)
        except InputError as error:
            if skips_bad_lines:
                log.account.leave_out(error.at or Location(path), "the line is bad")
                continue
            with bad.noting():
                remedy = f"{error.remedy} --skip-bad-lines goes on without such lines."
                raise InputError(error.problem, remedy, error.at) from None
    bad.refuse()


class _Log:
    """What is known of a log so far."""

    def __init__(
        self, spool: Spool, source: Catalogue | None, options: LogOptions, target: Target | None
    ) -> None:
        self.records = 0
        self.account = Account()
        self._further_answers = 0  # those after a record's first
        self._spool = spool
        self._source = source
        self._options = options
        self._target = target
        self._redactor = Redactor(options.redact)
        self._offers = Offers(self._redactor)
        self._offer_key = ""  # the one that was last spooled
        self._has_tools = False
        self._names: dict[str, None] = {}  # of the tools that an application's requests show
        self._expect = options.expect
        if options.expect and source is not None:
            self._expect = suite_name_of(options.expect, source)
            _require_tool(self._expect, source.by_name)

    def add_record(self, record: Record, at: Location) -> None:
        self.records += 1
        try:
            for position, exchange in enumerate(read_record(record, at)):
                if position:
                    self._further_answers += 1
                try:
                    self._add(exchange)
                except NoRoutingError as reason:
                    self.account.leave_out(at, reason)
        except NoRoutingError as reason:
            self.account.leave_out(at, reason)

    def _add(self, exchange: Exchange) -> None:
        offer = self._offer(exchange)
        params = case_params(exchange.fields, exchange.api)
        if choice_of(params) == "fixed":
            raise NoRoutingError("`tool_choice` took the choice from the model")
        calls, flaw = self._calls(exchange, offer.logged)
        messages, user_words = exchange.messages, exchange.user_words
        if self._redactor:
            messages = self._redactor.messages(messages)
            params = self._redactor.definitions(params)
            user_words = self._redactor.text(user_words)
        read_messages(messages, exchange.at, [])  # refuses what a case file would refuse
        if self._target:
            messages, params = self._for_suite(messages), {}
        decision = Decision(
            at=exchange.at,
            api=exchange.api,
            model=exchange.model,
            model_params=model_params(exchange.fields),
            messages=messages,
            params=params,
            offer=offer.key if offer.logged else "",
            calls=[Call(call.name, self._pinned(call, exchange.at)) for call in calls],
            argument_counts=[len(as_object(call.arguments)) for call in calls],
            flaw=flaw,
            trace_id=exchange.trace_id,
            record_id=exchange.record_id,
            user_words=user_words,
        )
        if self._expect and offer.logged:
            offered = {
                suite_name_of(tool.name, self._source or offer.logged) for tool in offer.logged
            }
            decision.was_offered = self._expect in {NO_TOOL, *offered}
            self._names |= dict.fromkeys(offered)
        self._spool.add_logged(decision, *self._kinship(decision), exchange.started)

    def _offer(self, exchange: Exchange) -> Offer:
        """Returns the tools that the request offered. If a suite has its own, they may be none."""
        offer = self._offers.read(exchange.tools, exchange.at)
        if offer.logged:
            self._has_tools = True
            if offer.key != self._offer_key:
                self._offer_key = offer.key
                self._spool.add_offer(offer.key, exchange.tools)
        elif self._has_tools or exchange.keeps_tools or not (self._source or self._target):
            raise NoRoutingError(_NO_TOOLS)
        return offer

    def _calls(self, exchange: Exchange, logged: Catalogue) -> tuple[list[Call], str | None]:
        """Returns the calls under the suite's names, and why no case can expect them, if so."""
        calls, flaw = chosen_calls(exchange, logged or self._source or logged)
        if logged:
            flaw = flaw or flaw_in(calls, logged, exchange.at)
        if self._source is not None:
            calls = [in_suite_names(call, self._source) for call in calls]
            # A reply is about the calls before it.
            for name in [call.name for call in calls] or called_since_user(exchange.messages):
                if suite_name_of(name, self._source) not in self._source:
                    flaw = flaw or f"the suite has no tool `{shorten(name, 80)}`"
            if not logged:
                flaw = flaw or flaw_in(calls, self._source, exchange.at)
        return sorted(calls, key=lambda call: (call.name, canonical(call.arguments))), flaw

    def _pinned(self, call: Call, at: Location) -> JsonObject:
        """Returns the arguments to expect: not redacted, and right for today's tool."""
        if not self._options.with_args or (self._source and flaw_in([call], self._source, at)):
            return {}
        arguments = as_object(call.arguments)
        if self._redactor:
            return shared_members(arguments, self._redactor.data(arguments))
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
                if self._source:
                    call["function"]["name"] = suite_name_of(call["function"]["name"], self._source)
        return conversation

    def _kinship(self, decision: Decision) -> tuple[str, str]:
        """Returns the digests of its trace and its opening, as far as a case depends on them."""
        is_incident = self._expect or self._options.picks
        trace = opening = ""
        if decision.trace_id and (is_incident or (self._target and self._target.suite.app)):
            trace = digest(decision.trace_id)
        if is_incident:
            first = next((each for each in decision.messages if each["role"] == "user"), None)
            opening = digest(canonical(first))
        return trace, opening

    def imported(self, path: Path) -> Imported:
        self._check_expected_of_app()
        picker = Picker(self._expect, self._options.picks, self._target, self.account)
        maker = CaseMaker(
            path,
            self._spool,
            self._source,
            self._options,
            self._target,
            self.account,
            self._redactor,
        )
        called: Counter[str] = Counter()
        for logged in self._spool.traces():
            trace = []
            for decision in logged:
                # In a log that keeps tools, a request without any was really sent without.
                if self._has_tools and not decision.offer:
                    self.account.leave_out(decision.at, _NO_TOOLS)
                else:
                    trace.append(decision)
                    called.update(call.name for call in decision.calls)
            if trace:
                for decision in picker.picked(trace):
                    maker.add(decision)
        picker.refuse_unused()

        imported = maker.imported()
        read = f"Read {count(self.records, 'record')}"
        if self._further_answers:
            read += f", and {count(self._further_answers, 'further answer')} within them"
        imported.notes.insert(0, f"{read}.")
        if imported.cases:
            imported.notes += picker.notes
        if self._target:
            imported.notes += _uncovered(called, self._target, maker.covered)
        if f"Left out, as {_NO_TOOLS}" in self.account and not (
            self._has_tools or self._source or self._target
        ):
            imported.notes.append(
                "No request lists `tools`. If the logger drops them, give --tools SOURCE."
            )
        return imported

    def _check_expected_of_app(self) -> None:
        """Starts the application only for a name that neither the log nor a case shows."""
        if not (self._expect and self._target and self._target.suite.app):
            return
        suite = self._target.suite
        for case in suite.cases:
            self._names |= dict.fromkeys(case.expected_tools)
        if self._expect not in {NO_TOOL, *self._names}:
            seen = with_requests(suite, self._target.project, stand_ins=True)
            _require_tool(self._expect, [*self._names, *seen.all_tools.by_name])


def _require_tool(name: str, known: Collection[str]) -> None:
    if name != NO_TOOL and name not in known:
        problem = f"--expect names `{name}`, and the suite has no such tool"
        raise InputError(problem, suggest(name, [*known, NO_TOOL]))


def _uncovered(called: Counter[str], target: Target, newly_covered: set[str]) -> list[str]:
    covered = set(newly_covered)
    for case in target.suite.cases:
        if not case.draft:
            covered.update(map(target.suite.catalogue.name_of, case.expected_tools))
    names = []
    for name, times in called.most_common():
        if name not in covered:
            names.append(f"{shorten(name, 80)} ({count(times, 'call')})")
    if not names:
        return []
    listed = ", ".join(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        listed += f" and {count(len(names) - _MOST_NAMED, 'other')}"
    return [f"The log calls tools that no case covers (a draft covers none): {listed}."]
