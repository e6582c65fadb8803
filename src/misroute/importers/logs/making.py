"""Makes cases of the decisions that were picked: merged, sampled, and new to the suite."""

from collections import Counter

from misroute.apis.toolsets import serialise
from misroute.core.answers import NO_TOOL
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject, digest
from misroute.core.tool import Api
from misroute.core.trials import Case
from misroute.importers.logs.decisions import Decision
from misroute.importers.logs.exchanges import NoRoutingError
from misroute.importers.logs.job import Job
from misroute.importers.logs.merging import LoggedCase, shared_members
from misroute.importers.logs.params import translated
from misroute.importers.logs.privacy import Privacy
from misroute.importers.logs.redaction import Redactor
from misroute.importers.logs.routings import canonical
from misroute.importers.logs.sample import Budget, Sample, wording_of
from misroute.importers.new_cases import Imported, NewCase, Remarks, counted
from misroute.importers.target import conversation_key, request_mark
from misroute.scaffold.models import choose_model
from misroute.suites.matchers import call_pattern

_HAS_NEAR_COPY = "the suite has a case in nearly the same words"
_MOST_NAMED = 5


class CaseMaker:
    def __init__(self, job: Job) -> None:
        self.covered: set[str] = set()  # the tools that the new cases expect, if they are no drafts
        self._job = job
        self._privacy = Privacy(job)
        self._remarks = Remarks()
        self._models = _Models()
        self._decisions = 0
        self._known: list[Case] = []  # the suite's cases that the log repeats
        # The suite's cases, by a tool that they expect and their wording.
        self._near: dict[tuple[str, str], Case] = {}
        self._imported: set[Case] = set()
        if (target := job.target) and job.options.per_tool:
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
            self._job.account.leave_out(decision.at, _HAS_NEAR_COPY)
            return
        self._models.add(decision)
        self._decisions += 1
        if self._job.source is not None:
            decision.offer = ""
        request = canonical(self._identity(decision))
        rank = int(digest(f"{self._job.options.seed} {request}"), 16) // 2  # SQLite's are signed
        self._job.spool.add_usable(decision, rank, wording)

    def _identity(self, request: Decision | LoggedCase) -> list[object]:
        offer = request.offer if self._job.writes_logged_tools else ""
        return [offer, request.params, conversation_key(request.messages)]

    def imported(self, budget: Budget) -> Imported:
        options, account = self._job.options, self._job.account
        logged = api = None
        model_notes: list[str] = []
        if not self._job.target:
            logged, model_notes = self._models.commonest(self._job.redactor)
            api = choose_model(options.model, logged).settings.api
        sample = Sample(self._job, budget)
        cases = []
        for case in self._protected(sample.cases):
            try:
                self._require_new(case)
                cases.append(self._new_case(case, api or case.api))
            except NoRoutingError as reason:
                account.leave_out(case.at, reason)

        notes = account.notes(with_counts=True)
        if unsampled := self._decisions - sample.decisions:
            kind = f"has up to {options.per_tool} for each tool"
            if sample.is_full:
                kind = "is even across the tools"
            note = f"Left out of the sample, which {kind} (--seed {options.seed})."
            notes.append(counted(unsampled, note))
        notes.append(counted(len(cases), "Became a case." if len(cases) == 1 else "Became cases."))
        if sample.is_full:
            notes.append(f"The suite is a sample: an import of this log holds at most {budget}.")
        notes += self._remarks.notes() + model_notes
        if options.expect:
            for known in self._known[:_MOST_NAMED]:
                notes.append(
                    f"{known.at}: the case `{known.id}` is there, and expects {known.steps[0]}. "
                    "A log never replaces a case, so edit it if that is wrong."
                )
        if cases:
            notes += self._privacy.notes()
        return Imported(cases, notes, logged, len(self._known))

    def _protected(self, sample: list[LoggedCase]) -> list[LoggedCase]:
        """Returns the cases with their stand-ins, which may make two requests equal."""
        cases: dict[str, LoggedCase] = {}
        for case in sample:
            if not (self._job.target and self._job.target.case_for(case.messages)):
                self._privacy.protect(case)
            first = cases.setdefault(digest(canonical([case.system, self._identity(case)])), case)
            if first is not case:
                first.absorb(case)
                remark = "Merged into a case that differs only in what was replaced"
                self._job.account.add(remark, case.at)
        return list(cases.values())

    def _require_new(self, case: LoggedCase) -> None:
        if self._job.target is None:
            return
        if same := self._job.target.case_for(case.messages):
            self._known.append(same)
            raise NoRoutingError("the suite has the case already")
        for tools in case.ways:
            if near := self._near.get((next(iter(tools), NO_TOOL), wording_of(case.messages))):
                self._known.append(near)
                raise NoRoutingError(_HAS_NEAR_COPY)

    def _new_case(self, case: LoggedCase, api: Api) -> NewCase:
        """Returns the case for a model of this API. Raises NoRoutingError."""
        tools = self._privacy.tools.get(case.offer)
        if tools and case.api != api:
            try:
                serialise(tools, api)
            except CaseError:
                raise NoRoutingError(f"`api: {api}` can't be offered its tools") from None
        checks = {"expect": case.expectation(self._job.tools(case.offer))}
        if case.allow:
            checks["allow"] = list(map(call_pattern, case.allow))
        if self._job.options.expect or self._job.options.is_reviewed:
            self.covered.update(*case.ways)
        else:
            checks["draft"] = True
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
        return NewCase(case.at, case.messages, checks, None, case.system, tools, [comment])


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
