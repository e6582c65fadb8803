"""Makes cases of the decisions that were picked: merged, sampled, and new to the suite."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from misroute.apis.toolsets import serialise
from misroute.core import limits
from misroute.core.answers import NO_TOOL
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject, digest
from misroute.core.tool import Api
from misroute.core.trials import Case
from misroute.importers.logs import budget
from misroute.importers.logs.decisions import Account, Decision
from misroute.importers.logs.exchanges import NoRoutingError
from misroute.importers.logs.params import translated
from misroute.importers.logs.privacy import Privacy
from misroute.importers.logs.redaction import Redactor
from misroute.importers.logs.routings import Offer, Offers, canonical
from misroute.importers.logs.sample import LoggedCase, Room, in_turns, shared_members, wording_of
from misroute.importers.logs.spool import Spool
from misroute.importers.new_cases import Imported, NewCase, Remarks, split_system
from misroute.importers.target import Target, conversation_key, request_mark
from misroute.scaffold.models import ModelOptions, choose_model
from misroute.suites.matchers import call_pattern

_HAS_NEAR_COPY = "the suite has a case in nearly the same words"
_MOST_NAMED = 5


@dataclass(frozen=True)
class LogOptions:
    with_args: bool = True
    per_tool: int | None = None  # the most cases for one tool
    seed: int = 0
    redact: Sequence[str] = ()
    keep_personal: bool = False
    skip_bad_lines: bool = False
    expect: str | None = None  # the right answer, in place of the logged one
    picks: Sequence[str] = ()
    is_reviewed: bool = False
    model: ModelOptions = field(default_factory=ModelOptions)

    @property
    def makes_drafts(self) -> bool:
        return not (self.expect or self.is_reviewed)


class CaseMaker:
    def __init__(
        self,
        path: Path,
        spool: Spool,
        source: Catalogue | None,
        options: LogOptions,
        target: Target | None,
        account: Account,
        redactor: Redactor,
    ) -> None:
        self.covered: set[str] = set()  # the tools that the new cases expect, if they are no drafts
        self._spool = spool
        self._source = source
        self._options = options
        self._target = target
        self._account = account
        self._redactor = redactor
        self._remarks = Remarks()
        self._models = _Models()
        self._offers: dict[str, Offer] = {}
        self._unsampled = 0
        self._known: list[Case] = []  # the suite's cases that the log repeats
        self._budget = budget.SAMPLED
        is_small = path.is_file() and path.stat().st_size <= limits.FILE_BYTES
        if is_small and path.suffix != ".gz" and not target:
            self._budget = budget.WHOLE
        # The suite's cases, by a tool that they expect and their wording.
        self._near: dict[tuple[str, str], Case] = {}
        self._imported: set[Case] = set()
        if target and options.per_tool:
            self._imported = set(target.imported.values())
            for case in sorted(target.suite.cases, key=self._imported.__contains__):
                for tool in case.expected_tools:
                    self._near[tool, wording_of(case.messages)] = case

    def add(self, decision: Decision) -> None:
        wording = wording_of(decision.messages)
        near = self._near.get((decision.tools[0], wording))
        # What an import has added keeps its place in the sample, or each would add N more.
        if near and not (near.draft or near in self._imported):
            self._known.append(near)
            self._account.leave_out(decision.at, _HAS_NEAR_COPY)
            return
        self._models.add(decision)
        self._unsampled += 1
        offer = decision.offer if self._has_logged_tools else ""
        request = canonical([offer, decision.params, conversation_key(decision.messages)])
        rank = int(digest(f"{self._options.seed} {request}"), 16) // 2  # SQLite's are signed
        self._spool.add_usable(decision, rank, wording)

    @property
    def _has_logged_tools(self) -> bool:
        return self._source is None and self._target is None

    def imported(self) -> Imported:
        logged = api = None
        model_notes: list[str] = []
        public = ""
        if self._target:
            public = self._target.suite.system or ""
        else:
            logged, model_notes = self._models.commonest(self._redactor)
            api = choose_model(self._options.model, logged).settings.api
        privacy = Privacy(keep_personal=self._options.keep_personal, public=public)
        sample, is_full = self._sample()
        cases = []
        for case in self._protected(sample, privacy):
            try:
                self._require_new(case)
                cases.append(self._new_case(case, api or case.api))
            except NoRoutingError as reason:
                self._account.leave_out(case.at, reason)

        notes = self._account.notes() + self._sample_notes(is_full=is_full)
        notes.append(f"{len(cases):>9,}  Became {'a case' if len(cases) == 1 else 'cases'}.")
        if is_full:
            notes.append(
                f"The suite is a sample: an import of this log holds at most {self._budget}."
            )
        notes += self._remarks.notes() + model_notes
        if self._options.expect:
            for known in self._known[:_MOST_NAMED]:
                notes.append(
                    f"{known.at}: the case `{known.id}` is there, and expects {known.steps[0]}. "
                    "A log never replaces a case, so edit it if that is wrong."
                )
        if cases:
            notes += privacy.notes()
            for pattern in self._redactor.unmatched:
                notes.append(f"Warning: --redact `{pattern}` matched nothing.")
        return Imported(cases, notes, logged, len(self._known))

    def _sample(self) -> tuple[list[LoggedCase], bool]:
        """Returns the cases in the order of the log, and whether the budget kept any out."""
        room = Room(self._budget)
        cases = []
        is_full = False
        for request in in_turns(self._spool, self._options.per_tool, self._budget.cases):
            case = self._merged(request)
            is_too_large = room.is_too_large(case)
            if not is_too_large and not room.takes(case):
                is_full = True
                break
            self._unsampled -= case.lines.count
            for position, decision in enumerate(self._spool.answers_to(request)):
                if is_too_large:
                    reason = "the request alone would fill much of the case file"
                    self._account.leave_out(decision.at, reason)
                elif position:
                    self._account["Merged into the case of an equal request"].add(decision.at)
            if not is_too_large:
                cases.append(case)
        return sorted(cases, key=lambda case: (case.at.line or 0, len(case.messages))), is_full

    def _merged(self, request: int) -> LoggedCase:
        answers = self._spool.answers_to(request)
        first = next(answers)
        system, messages = split_system(first.messages)
        if system:
            system = sys.intern(system)  # most cases share one
        ids = {"trace": first.trace_id, "record": first.record_id}
        origin = ", ".join(f"{kind} {name}" for kind, name in ids.items() if name)
        offer = self._offer(first)
        case = LoggedCase(
            first.at, first.api, system, messages, first.params, offer, origin, first.allow
        )
        for decision in chain([first], answers):
            case.add_answer(decision)
        return case

    def _offer(self, decision: Decision) -> Offer:
        """Returns the tools by which a case is made. Only a new suite may get the logged ones."""
        key = decision.offer if self._source is None else ""
        if key not in self._offers:
            offer = Offer(key, self._source or Catalogue([]), None, budget.Size())
            if key:
                offer = Offers(self._redactor).read(self._spool.offer(key), decision.at)
            if self._target:
                offer = Offer(key, offer.logged, None, budget.Size())
            self._offers[key] = offer
        return self._offers[key]

    def _protected(self, sample: list[LoggedCase], privacy: Privacy) -> list[LoggedCase]:
        """Returns the cases with their stand-ins, which may make two requests equal."""
        cases: dict[str, LoggedCase] = {}
        for case in sample:
            if not (self._target and self._target.case_for(case.messages)):
                privacy.protect(case)
            offer = case.offer.key if self._has_logged_tools else ""
            request = [offer, case.params, case.system, conversation_key(case.messages)]
            first = cases.setdefault(digest(canonical(request)), case)
            if first is not case:
                first.absorb(case)
                self._account["Merged into a case that differs only in what was replaced"].add(
                    case.at
                )
        return list(cases.values())

    def _require_new(self, case: LoggedCase) -> None:
        if self._target is None:
            return
        if same := self._target.case_for(case.messages):
            self._known.append(same)
            raise NoRoutingError("the suite has the case already")
        for tools in case.ways:
            if near := self._near.get((next(iter(tools), NO_TOOL), wording_of(case.messages))):
                self._known.append(near)
                raise NoRoutingError(_HAS_NEAR_COPY)

    def _new_case(self, case: LoggedCase, api: Api) -> NewCase:
        """Returns the case for a model of this API. Raises NoRoutingError."""
        if case.offer.written and case.api != api:
            try:
                serialise(case.offer.written, api)
            except CaseError:
                raise NoRoutingError(f"`api: {api}` can't be offered its tools") from None
        checks = {"expect": case.expectation()}
        if case.allow:
            checks["allow"] = list(map(call_pattern, case.allow))
        if self._options.makes_drafts:
            checks["draft"] = True
        else:
            self.covered.update(*case.ways)
        if len(case.ways) > 1:
            checks["tags"] = ["inconsistent"]
            remark = "Tagged `inconsistent`, as the request was routed in several ways"
            self._remarks.add(remark, case.at)
        params, lost = translated(case.params, case.api, api)
        if params:
            checks["params"] = params
        for key in lost:
            self._remarks.add(f"Kept without `{key}`, which is not for `api: {api}`", case.at)
        comment = f"From {case.origin or case.lines} {request_mark(case.messages)}"
        return NewCase(
            case.at, case.messages, checks, None, case.system, case.offer.written, [comment]
        )

    def _sample_notes(self, *, is_full: bool) -> list[str]:
        if not self._unsampled:
            return []
        kind = f"has up to {self._options.per_tool} for each tool"
        if is_full:
            kind = "is even across the tools"
        seed = self._options.seed
        return [f"{self._unsampled:>9,}  Left out of the sample, which {kind} (--seed {seed})."]


class _Models:
    """The models of a log, each with the parameters that all its requests share."""

    def __init__(self) -> None:
        self._uses: Counter[tuple[str, Api]] = Counter()
        self._agreed: dict[tuple[str, Api], JsonObject] = {}
        self._varying: dict[tuple[str, Api], set[str]] = {}

    def add(self, decision: Decision) -> None:
        model, params = (decision.model, decision.api), decision.model_params
        self._uses[model] += 1
        self._agreed[model] = shared_members(self._agreed.get(model, params), params)
        self._varying.setdefault(model, set()).update(params)

    def commonest(self, redactor: Redactor) -> tuple[JsonObject | None, list[str]]:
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
            logged["params"] = redactor.definitions(self._agreed[model])
        if len(self._uses) > 1:
            notes.append(f"The log has {len(self._uses)} models. The suite has one for all cases.")
        if varying := sorted(self._varying[model] - self._agreed[model].keys()):
            notes.append(f"Left out, as the requests disagree: the params {', '.join(varying)}.")
        return logged or None, notes
