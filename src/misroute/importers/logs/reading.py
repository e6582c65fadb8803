"""Goes through a log once, and returns the cases for it with an account of all the rest."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from misroute.apis import wire
from misroute.apis.toolsets import serialise
from misroute.core import limits
from misroute.core.answers import NO_TOOL, Call
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError, InputError, Location
from misroute.core.jsontext import JsonObject, digest
from misroute.core.text import count
from misroute.core.tool import Api
from misroute.importers.drafts import BadRows, Imported, NewCase, split_system
from misroute.importers.logs import budget
from misroute.importers.logs.exchanges import Exchange, NoRoutingError
from misroute.importers.logs.formats import read_record, with_children
from misroute.importers.logs.params import case_params, choice_of, model_params, translated
from misroute.importers.logs.privacy import Privacy
from misroute.importers.logs.records import read_records
from misroute.importers.logs.redaction import Redactor, SlowPatternError
from misroute.importers.logs.routings import Offer, Offers, canonical, chosen_calls
from misroute.importers.logs.sample import (
    LineNumbers,
    LoggedCase,
    RecordCounts,
    Sampler,
    shared_members,
)
from misroute.scaffold.models import ModelOptions, choose_model
from misroute.suites.prompts import read_messages

_NO_TOOLS = "no tools were offered"
_LARGEST_SHARE = 1 / 3  # of the budget, for one case, its tools or its system prompt
_CASE_ITSELF = {"id": "x" * 70, "expect": {"any_of": []}, "tags": ["review"], "comment": "x" * 60}


@dataclass(frozen=True)
class LogOptions:
    with_args: bool = True
    per_tool: int | None = None  # the most cases for one tool
    seed: int = 0
    redact: Sequence[str] = ()
    keep_personal: bool = False
    skip_bad_lines: bool = False
    model: ModelOptions = field(default_factory=ModelOptions)


def read_logs(path: Path, source: Catalogue | None, options: LogOptions) -> Imported:
    """Returns a case for each distinct request. `source` stands in for the logged tools."""
    log = _Log(_budget_for(path), source, options)
    bad = BadRows()
    for found in read_records(path):
        try:
            if isinstance(found, InputError):
                log.records += 1
                raise found
            outermost, at = found
            for record in with_children(outermost):
                log.add_record(record, at)
        except SlowPatternError as error:
            raise InputError(str(error), "Nothing was written.") from None
        except InputError as error:
            if options.skip_bad_lines:
                log.unread["Left out, as the line is bad"].add(error.at or Location(path))
                continue
            with bad.noting():
                remedy = f"{error.remedy} --skip-bad-lines goes on without such lines."
                raise InputError(error.problem, remedy, error.at) from None
    bad.refuse()
    return log.imported()


def _budget_for(path: Path) -> budget.Budget:
    is_small = path.is_file() and path.stat().st_size <= limits.FILE_BYTES
    if is_small and path.suffix != ".gz":
        return budget.WHOLE
    return budget.SAMPLED


class _Log:
    """What is known of a log so far."""

    def __init__(self, most: budget.Budget, source: Catalogue | None, options: LogOptions) -> None:
        self.records = 0
        self.unread = RecordCounts()  # the records that hold no exchange
        self._budget = most
        self._options = options
        self._redactor = Redactor(options.redact)
        self._privacy = Privacy(keep_personal=options.keep_personal)
        self._offers = Offers(self._redactor)
        self._source = None
        if source:
            self._source = Offer("source", source, None, budget.Size())
        self._has_tools = False
        self._before_tools = LineNumbers()
        self._start_over()

    def _start_over(self) -> None:
        self._remarks = RecordCounts()
        self._sample = Sampler(self._budget, self._options.per_tool, self._options.seed)
        self._uses: Counter[tuple[str, Api]] = Counter()  # of each model
        self._agreed: dict[tuple[str, Api], JsonObject] = {}  # its params
        self._varying: dict[tuple[str, Api], set[str]] = {}

    def add_record(self, record: JsonObject, at: Location) -> None:
        self.records += 1
        try:
            for exchange in read_record(record, at):
                try:
                    self._add(exchange)
                except NoRoutingError as reason:
                    self._remarks[f"Left out, as {reason}"].add(at)
        except NoRoutingError as reason:
            self.unread[f"Left out, as {reason}"].add(at)

    def _add(self, exchange: Exchange) -> None:
        offer = self._offer(exchange)
        params = case_params(exchange.fields, exchange.api)
        if choice_of(params) == "fixed":
            raise NoRoutingError("`tool_choice` took the choice from the model")
        calls = chosen_calls(exchange, offer.logged)
        messages = exchange.messages
        if self._redactor:
            messages = self._redactor.messages(messages)
            params = self._redactor.definitions(params)
        self._note_model(exchange)

        rank = self._sample.rank(canonical([offer.key, params, _without_call_ids(messages)]))
        if case := self._sample.find(rank):
            case.add_answer(calls, self._pinned(calls), exchange.at)
            self._remarks["Merged into the case of an earlier, equal request"].add(exchange.at)
            return
        tool = calls[0].name if calls else NO_TOOL
        if self._sample.passes_over(rank, tool):
            return
        read_messages(messages, exchange.at, [])  # refuses what a case file would refuse
        system, messages = split_system(messages)
        pinned = self._pinned(calls)
        size = budget.size_of([_CASE_ITSELF, messages, params, pinned])
        system_bytes = budget.size_of(system).bytes
        for part in (size, offer.size, budget.Size(system_bytes)):
            if self._budget.share(part) > _LARGEST_SHARE:
                raise NoRoutingError("the request alone would fill much of the case file")
        case = LoggedCase(exchange.at, exchange.api, system, messages, params, offer)
        case.add_answer(calls, pinned, exchange.at)
        self._sample.add(rank, tool, case, size, system_bytes)

    def _offer(self, exchange: Exchange) -> Offer:
        """Returns the tools that the request offered, or the source that stands in for them."""
        offer = self._offers.read(exchange.tools, exchange.at)
        if not self._has_tools and not offer.logged:
            self._before_tools.add(exchange.at)
        elif not self._has_tools:
            # In a log that keeps tools, a request without any was really sent without.
            self._has_tools = True
            self._start_over()
            if self._before_tools.count:
                self._remarks[f"Left out, as {_NO_TOOLS}"] = self._before_tools
        if offer.logged:
            return self._source or offer
        if self._source and not self._has_tools and not exchange.keeps_tools:
            return self._source
        raise NoRoutingError(_NO_TOOLS)

    def _pinned(self, calls: list[Call]) -> list[JsonObject]:
        """Returns each call's arguments. One that is redacted is left free."""
        pinned = []
        for call in calls:
            arguments = call.arguments if self._options.with_args else {}
            if self._redactor:
                arguments = shared_members(arguments, self._redactor.data(arguments))
            pinned.append(arguments)
        return pinned

    def _note_model(self, exchange: Exchange) -> None:
        model = (exchange.model, exchange.api)
        params = model_params(exchange.fields)
        self._uses[model] += 1
        self._agreed[model] = shared_members(self._agreed.get(model, params), params)
        self._varying.setdefault(model, set()).update(params)

    def imported(self) -> Imported:
        logged, model_notes = self._commonest_model()
        api = choose_model(self._options.model, logged).settings.api
        drafts = []
        for case in self._protected_cases():
            if draft := self._draft(case, api):
                drafts.append(draft)
        notes = [f"Read {count(self.records, 'record')}."]
        notes += self.unread.notes() + self._remarks.notes() + self._sample_notes() + model_notes
        if drafts:
            notes.append("The cases pin what happened, right or wrong. Read those tagged `review`.")
            notes += self._privacy_notes()
        if self._before_tools.count and not self._has_tools and not self._source:
            notes.append("No request lists `tools`. If the logger drops them, give --tools SOURCE.")
        return Imported(drafts, notes, logged)

    def _protected_cases(self) -> list[LoggedCase]:
        """Returns the sample with its stand-ins, which may make two requests equal."""
        cases: dict[str, LoggedCase] = {}
        for case in self._sample.cases():
            self._privacy.protect(case)
            request = [case.offer.key, case.params, case.system, _without_call_ids(case.messages)]
            first = cases.setdefault(digest(canonical(request)), case)
            if first is not case:
                first.absorb(case)
                self._remarks["Merged into a case that differs only in what was replaced"].add(
                    case.at
                )
        return list(cases.values())

    def _draft(self, case: LoggedCase, api: Api) -> NewCase | None:
        """Returns the case for a model of this API, or None if that can't be given its tools."""
        if case.offer.written and case.api != api:
            try:
                serialise(case.offer.written, api)
            except CaseError:
                self._remarks[f"Left out, as `api: {api}` can't be offered its tools"].add(case.at)
                return None
        params, lost = translated(case.params, case.api, api)
        for key in lost:
            self._remarks[f"Kept without `{key}`, which is not for `api: {api}`"].add(case.at)
        if len(case.ways) > 1:
            remark = "Tagged `inconsistent`, as the request was routed in several ways"
            self._remarks[remark].add(case.at)
        return case.draft(params)

    def _commonest_model(self) -> tuple[JsonObject | None, list[str]]:
        """Returns the commonest model, with the parameters that all its requests share."""
        if not self._uses:
            return None, []
        model = max(self._uses, key=lambda model: (bool(model[0]), self._uses[model]))
        name, api = model
        logged: JsonObject = {}
        notes = []
        if name:
            logged["model"] = name
        if api != "chat":
            logged["api"] = api
        if name and self._agreed[model]:
            logged["params"] = self._redactor.definitions(self._agreed[model])
        if len(self._uses) > 1:
            notes.append(f"The log has {len(self._uses)} models. The suite has one for all cases.")
        if varying := sorted(self._varying[model] - self._agreed[model].keys()):
            notes.append(f"Left out, as the requests disagree: the params {', '.join(varying)}.")
        return logged or None, notes

    def _sample_notes(self) -> list[str]:
        if not self._sample.left_out:
            return []
        start = f"{self._sample.left_out:>9,}  Left out of the sample, which"
        seed = self._options.seed
        if not self._sample.was_full:
            return [f"{start} has up to {self._options.per_tool} for each tool (--seed {seed})."]
        most = f"{self._budget.bytes // limits.MB} MB or {self._budget.values:,} values"
        if self._budget is budget.SAMPLED:
            most = f"{self._budget.cases:,} cases, {most}"
        return [
            f"{start} is even across the tools (--seed {seed}).",
            f"The suite is a sample: an import of this log holds at most {most}.",
        ]

    def _privacy_notes(self) -> list[str]:
        notes = self._privacy.notes()
        for pattern in self._redactor.unmatched:
            notes.append(f"Warning: --redact `{pattern}` matched nothing.")
        return notes


def _without_call_ids(messages: list[JsonObject]) -> list[JsonObject]:
    """Returns the messages without their call ids, which differ from run to run."""
    bare = []
    for message in messages:
        functions = [call.get("function") for call in wire.as_objects(message.get("tool_calls"))]
        bare.append(message | {"tool_call_id": None, "tool_calls": functions})
    return bare
